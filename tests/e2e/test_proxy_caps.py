"""The caps that the proxy enforces: `requests`, `upload` and `log`."""

import contextlib

import pytest

from harness.call import Broken
from harness.clients import output_of, script
from harness.inside import Inside
from harness.streams import read_all
from test_http1_upgrades import SWITCH, WEBSOCKET
from test_relay import DB, TCP, client, policy_of, serve  # noqa: F401 (a fixture)

API, CAP_BYTES = "api.example.test", 64 * 1024
CAPPED = (403, "cap-reached")


@pytest.fixture
def capped(keymoat):
    with Inside(keymoat, options=["--allow", API, "--cap", "upload=64K"]) as fresh:
        yield fresh


def count_until_reset(sock):
    total = 0
    with pytest.raises(ConnectionResetError):
        while data := sock.recv(65536):
            total += len(data)
    return total


@pytest.mark.both_users
def test_requests_past_the_cap_are_refused_and_explained_once(keymoat, world):
    result = keymoat.run(script("""
        show(ask(connect("denied.example.test"), get(host="denied.example.test")))
        for _ in range(4):
            show(ask(connect(), get()))
    """), ["--allow", API, "--cap", "requests=2"])
    assert output_of(result) == ["403 host-not-allowed"] + ["200 None"] * 2 + ["403 cap-reached"] * 2
    assert len(world.api.requests) == 2
    result.log.one(kind="cap", cap="requests", limit=2, action="refuse")
    assert result.stderr.count("requests cap of 2") == result.stderr.count("(cap-reached, 2 times)") == 1


def test_an_upload_is_cut_in_mid_body_and_nothing_follows(capped, world, connect):
    assert connect(capped).ask("/", "POST", body=bytes(30000)).status == 200
    call = connect(capped).begin("/", "POST", length=80000)
    call.write(bytes(20000))
    world.api.wait_for(lambda: sum(each.body_size for each in world.api.requests) == 50000)
    call.write(bytes(20000))
    assert call.response().refusal == CAPPED
    assert connect(capped).ask().refusal == CAPPED
    capped.finish().one(kind="cap", cap="upload", limit=CAP_BYTES)
    _, cut = world.api.requests
    assert cut.body_sha256 is None and 30000 + cut.body_size <= CAP_BYTES


@pytest.mark.parametrize("request_", [{"path": "/?" + "q" * 30000}, {"headers": {"x-data": "h" * 30000}}],
                         ids=["url", "header"])
def test_a_head_counts_as_upload(capped, world, request_):
    assert [capped.http1().ask(**request_).status for _ in range(3)] == [200, 200, 403]
    assert len(world.api.requests) == 2


def test_trailers_count_as_upload(capped, world):
    statuses = []
    for _ in range(2):
        call = capped.http1().begin("/", "POST", length=None)
        call.end({"x-data": "t" * 40000})
        statuses.append(call.response().status)
    assert statuses == [200, 403] and world.api.received.count(b"x-data") == 1


def test_a_websocket_is_cut_at_the_cap(capped, world):
    @world.api.on("/")
    def _(exchange):
        exchange.send(SWITCH)
        while data := exchange.reader.read1():
            exchange.send(data)

    socket = capped.http1()
    assert socket.send(headers=WEBSOCKET).head().status == 101
    socket.raw(bytes(60000))
    assert socket.reader.read(60000) == bytes(60000)
    with contextlib.suppress(Broken, OSError):
        socket.raw(b"\xff" * 10000)
        socket.reader.read()
    assert "upload cap" in capped.finish().one(kind="response", status=101)["aborted"]
    assert b"\xff" * 6000 not in world.api.received


def test_a_relay_is_reset_at_the_cap(keymoat, serve):  # noqa: F811
    server = serve(count_until_reset)
    result = keymoat.run(client("""
        sock = db()
        attempt(lambda: sock.sendall(bytes(1 << 20)) or read_all(sock))
        attempt(lambda: read_all(db()))
    """), policy=policy_of(TCP, caps={"upload": "200K"}))
    assert output_of(result) == ["reset", "reset"] and server.connection_count == 1
    assert 0 < server.result() <= result.log.one(kind="close")["sent"] <= 200 * 1024
    result.log.one(kind="connect", host=DB, code="cap-reached")


def test_a_relayed_connection_counts_as_a_request(keymoat, world, serve):  # noqa: F811
    serve(lambda sock: sock.sendall(b"hello"))
    with Inside(keymoat, options=[], policy=policy_of(TCP, API, caps={"requests": 1})) as inside:
        assert read_all(inside.tcp(DB, 5432)) == b"hello"
        assert inside.http1().ask().refusal == CAPPED


@pytest.mark.parametrize("options, status", [([], 0), (["--cap", "log=32K"], 137)])
def test_a_run_that_fills_its_log_is_ended(keymoat, options, status):
    result = keymoat.run(script("""
        sock = connect()
        for _ in range(20):
            ask(sock, get("/" + "p" * 4000))
    """), ["--allow", API, *options])
    assert result.status == result.log[-1]["status"] == status
    if status:
        result.log.one(kind="cap", cap="log", limit=32 * 1024, action="kill")
        assert "log cap of 32K" in result.stderr and len(result.log.text) < 40 * 1024
