"""grpc-js calls a grpc-js server."""

import json

import pytest

from clients.hosts import NAME, WITH_KEY
from harness.clients import REAL_KEY, output_of

OK = {"code": "OK", "note": "from the trailers"}
NOT_FOUND = {**OK, "code": "NOT_FOUND"}


def received(*messages):
    return [{"message": message, "authorization": f"Bearer {REAL_KEY}"} for message in messages]


@pytest.mark.parametrize("method, expected", [
    ("shout", ["HELLO", OK]), ("empty", ["", OK]), ("refuse", [NOT_FOUND]),
    ("failLate", ["so far so good", NOT_FOUND])])
def test_a_call_gets_its_reply_status_and_trailers(keymoat, host, kit, method, expected):
    host.start_node("grpc")
    result = keymoat.run(["node", "programs/grpc.js", NAME, method], input="hello\n", cwd=kit, **WITH_KEY)
    assert list(map(json.loads, output_of(result))) == expected
    assert host.node_records == received("hello")


def test_messages_stream_both_ways_in_turn(keymoat, host, kit):
    host.start_node("grpc")
    messages = ["one", "", "large " * 200_000, "four"]
    run = keymoat.start(["node", "programs/grpc.js", NAME, "chat"], cwd=kit, **WITH_KEY)
    for message in messages:
        run.write(message + "\n")
        assert json.loads(run.read_line()) == message.upper()
    assert json.loads(output_of(run.wait())[-1]) == OK
    assert host.node_records == received(*messages)


def test_a_denied_call_ends_with_permission_denied(keymoat, host, kit):
    host.start_node("grpc")
    result = keymoat.run(["node", "programs/grpc.js", NAME, "shout"], input="hello\n", cwd=kit)
    assert list(map(json.loads, output_of(result))) == [{"code": "PERMISSION_DENIED"}]
    assert host.node_records == []
