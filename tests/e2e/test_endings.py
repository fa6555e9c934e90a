"""Unusual ways for a message, a connection or a run to end."""

import contextlib
import threading
import time

import pytest
from h2.errors import ErrorCodes

from harness import usage
from harness.clients import output_of, script
from harness.http2 import Frames
from harness.streams import StreamServer

ALLOW_API = ["--allow", "api.example.test"]


def test_an_http_2_response_that_ends_at_its_head_has_a_length_in_http_1(keymoat, world):
    world.api.offer_http2()
    world.api.on("/")(lambda exchange: exchange.stream.send_head([(":status", 200)], True))
    lines = output_of(keymoat.run("curl -sSi -m 10 --http1.1 https://api.example.test/", ALLOW_API))
    assert lines[:2] == ["HTTP/1.1 200 OK", "Content-Length: 0"]


def test_a_request_that_a_live_origin_resets_is_not_sent_again(keymoat, world):
    world.api.offer_http2()
    world.api.on("/item")(lambda exchange: exchange.abort(ErrorCodes.INTERNAL_ERROR))
    result = keymoat.run("curl -s https://api.example.test/; curl -s -X DELETE https://api.example.test/item",
                         ALLOW_API)
    assert "upstream-protocol" in result.stdout
    assert [request.method for request in world.api.requests] == ["GET", "DELETE"]


def test_a_client_that_tries_again_is_spared_the_connection_that_fell_silent(keymoat, world):
    world.api.offer_http2()
    is_over = threading.Event()

    @world.api.on("/ask")
    def fall_silent_once(exchange):
        if exchange.request.connection is not world.api.connections[0]:
            return exchange.reply(200, "answered\n")
        with exchange.session.lock:  # nothing more is sent on this connection, not even the answer to a ping
            is_over.wait(30)

    result = keymoat.run("curl -s https://api.example.test/; curl -s -m 1 https://api.example.test/ask; "
                         "curl -s -m 10 https://api.example.test/ask", ALLOW_API)
    is_over.set()
    assert output_of(result)[-1] == "answered"


def test_trailers_for_a_refused_stream_are_no_unfinished_head(timed, world):
    may_answer = threading.Event()
    world.api.on("/slow")(lambda exchange: may_answer.wait(30) and exchange.reply(200))

    def head(method, path, host):
        return [(":method", method), (":scheme", "https"), (":authority", host), (":path", path)]

    frames = Frames(timed.connect(protocol="h2"))
    frames.send(*frames.head(1, head("GET", "/slow", "api.example.test")),
                *frames.head(3, head("POST", "/", "x.example.test"), False))
    frames.outcome(3)
    world.api.wait_for(lambda: world.api.requests)
    timed.settle()
    frames.send(*frames.head(3, [("late", "trailer")]))
    timed.settle()
    timed.advance(31)
    may_answer.set()
    assert timed.run.wait_for_record(kind="response").get("status") == 200


def test_the_log_doubts_a_body_that_ended_without_the_closing_alert(keymoat, world):
    world.api.on("/")(lambda exchange: (exchange.send(b"HTTP/1.0 200 OK\r\n\r\nabc"), exchange.hang_up()))
    result = keymoat.run("curl -s https://api.example.test/", ALLOW_API)
    assert result.stdout == "abc" and "closing alert" in result.log.one(kind="response")["aborted"]


@pytest.mark.parametrize("size", [5, 3_000_000])
def test_what_a_command_sends_on_a_relay_just_before_it_exits_arrives(keymoat, world, size):
    received = []

    def read_slowly(sock):
        count = 0
        while data := sock.recv(65536):
            count += len(data)
            time.sleep(0.005)
        received.append(count)
        server.announce()

    policy = {"tasks": {"default": {"allow": [{"host": "api.example.test", "ports": [5432],
                                               "protocol": "tcp"}]}}}
    with contextlib.closing(StreamServer(world.api.address, 5432, read_slowly)) as server:
        result = keymoat.run(["bash", "-c", f"head -c {size} /dev/zero >/dev/tcp/api.example.test/5432"],
                             policy=policy)
        server.wait_for(lambda: received)
    assert received == [size] and "aborted" not in result.log.one(kind="close", sent=size)


@pytest.mark.parametrize("rules", [[], [{"host": "other.example.test", "protocol": "tls"}]],
                         ids=["ended", "relayed"])
@pytest.mark.both_builds
def test_an_oversized_greeting_is_refused_and_not_kept(keymoat, rules):
    run = keymoat.start(script(r"""
        hello = b"\1\2\0\0\3\3".ljust(3 * 16384, b"\0")
        records = b"".join(b"\x16\3\1\x40\0" + hello[at:at + 16384] for at in range(0, len(hello), 16384))
        for _ in range(200):
            sock = connect(tls=False)
            try:
                sock.sendall(records)
                read_all(sock)
            except ConnectionError:
                pass
        print(flush=True)
        input()
    """), ALLOW_API, policy={"tasks": {"default": {"allow": rules}}})
    run.read_line()
    assert sum("32 KiB" in record["reason"]
               for record in run.log.where(kind="connect", decision="deny")) == 200
    assert usage.is_sanitized() or usage.peak_resident_bytes(run.proxy_pid) < 20 * usage.MIB


def test_curl_reads_a_refusal_that_comes_before_its_upload(keymoat):
    """A reset straight after the refusal would be an error to curl."""
    keymoat.write("body", "x" * 1_000_000)
    upload = ("curl -sS --http2 -o /dev/null -w '%{http_code}\\n' --data-binary @body "
              "https://denied.example.test/")
    assert output_of(keymoat.run(f"for try in $(seq 20); do {upload}; done")) == ["403"] * 20
