"""The limits on heads, waiting, connections, descriptors and memory: at each, and past it."""

import contextlib
import functools
import resource
import socket
import struct
import threading
import time

import pytest

from harness.clock import DAY_S
from harness.exchange import lines_of
from harness.hello import client_hello, read_leaf
from harness.http1 import Http1
from harness.inside import Inside
from harness.network import TIMEOUT_S
from harness.usage import KIB, MIB, all_descriptors, is_sanitized, peak_resident_bytes
from harness.world import API, DENIED, OTHER

MAX_HEAD_BYTES, MAX_FIELDS, MAX_CONNECTIONS, MAX_WAIT_S = 64 * KIB, 256, 4096, 30
TOLD_CONNECTIONS = 32  # past the limit, so many get a 429; the rest are reset
GET = b"GET / HTTP/1.1\r\nHost: api.example.test\r\n"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n"
both_measures = pytest.mark.parametrize("measure, limit", [("bytes", MAX_HEAD_BYTES), ("fields", MAX_FIELDS)])


@pytest.fixture
def many_descriptors():
    with all_descriptors() as count:
        if count < 2 * MAX_CONNECTIONS + 200:
            pytest.skip(f"a process here may have only {count} descriptors")
        yield


def head_of(start, measure, size):
    """`start`, which has one field, filled up to a whole head of that many bytes or fields."""
    if measure == "fields":
        return start + lines_of((f"x-{number}", "a") for number in range(size - 1))
    return start + lines_of({"x": "a" * (size - len(start) - len("x: \r\n\r\n"))})


def with_descriptors(count):
    return {"preexec_fn": functools.partial(resource.setrlimit, resource.RLIMIT_NOFILE, (count, count))}


def is_reset(sock):
    with pytest.raises(ConnectionResetError):
        sock.recv(1)
    return True


@both_measures
def test_a_request_head_passes_at_its_limit_and_gets_431_past_it(inside, world, measure, limit):
    client = inside.http1()
    assert [client.raw(head_of(GET, measure, limit)).response().status for _ in range(2)] == [200, 200]
    response = client.raw(head_of(GET, measure, limit + 1)).response()
    assert response.refusal == (431, "head-too-large") and b"64 KiB or 256 fields" in response.body
    inside.finish().one(kind="request", req=3, code="head-too-large")
    assert [each.head for each in world.api.requests] == [head_of(GET, measure, limit)] * 2


@both_measures
def test_a_response_head_passes_at_its_limit_and_is_a_502_past_it(inside, world, measure, limit):
    world.api.on("*")(lambda exchange: exchange.send(head_of(OK, measure, int(exchange.request.path[1:]))))
    client = inside.http1()
    response = client.ask(f"/{limit + 1}")
    assert response.refusal == (502, "upstream-protocol") and b"64 KiB or 256 fields" in response.body
    headers = client.ask(f"/{limit}").headers
    assert lines_of(item for item in headers.items() if item[0] != "Content-Length") == head_of(
        OK, measure, limit).removeprefix(OK)
    inside.finish().one(kind="request", req=1, code="upstream-protocol")
    assert len(world.api.connections) == 2


@both_measures
def test_trailers_have_the_limits_of_a_head(inside, world, measure, limit):
    last_chunk = head_of(b"0\r\nx: a\r\n", measure, 2 * limit)
    call = inside.http1().raw(GET + b"Transfer-Encoding: chunked\r\n\r\n" + last_chunk)
    assert call.response().refusal == (431, "head-too-large")
    inside.finish().one(kind="request", code="head-too-large")
    assert not any(each.body_sha256 for each in world.api.requests)


def test_a_head_has_30_s_in_all_and_an_idle_connection_has_no_limit(timed, world):
    idle, prompt, slow = (timed.http1() for _ in range(3))
    assert idle.ask().status == 200
    for client in prompt, slow:
        client.raw(GET)
    timed.advance(MAX_WAIT_S - 10)
    assert prompt.raw(b"\r\n").response().status == 200
    slow.raw(b"X: still here\r\n")
    timed.advance(11)
    response = slow.raw().response()
    assert response.refusal == (400, "bad-request") and b"30 s" in response.body and slow.is_closed()
    timed.advance(DAY_S)
    assert (idle.ask().status, prompt.ask().status, len(world.api.requests)) == (200, 200, 4)
    assert "30 s" in timed.finish().one(kind="request", decision="deny")["reason"]


def test_an_upstream_connection_is_closed_30_s_after_its_last_use_and_never_in_use(timed, world):
    asked, may_answer = threading.Event(), threading.Event()

    @world.api.on("/slow")
    def slow(exchange):
        asked.set()
        may_answer.wait(TIMEOUT_S)
        exchange.reply()

    client = timed.http1()
    for _ in range(3):
        assert client.ask().status == 200
        timed.advance(MAX_WAIT_S - 10)
    client.raw(GET.replace(b"/ ", b"/slow ") + b"\r\n")
    assert asked.wait(TIMEOUT_S)
    timed.advance(2 * MAX_WAIT_S)
    may_answer.set()
    assert (client.raw().response().status, len(world.api.connections)) == (200, 1)
    timed.advance(MAX_WAIT_S + 1)
    assert (client.ask().status, len(world.api.connections)) == (200, 2)
    timed.advance(MAX_WAIT_S - 10)
    assert (client.ask().status, len(world.api.connections)) == (200, 2)
    for _ in range(2):
        timed.advance(MAX_WAIT_S // 2 + 1)
    assert (client.ask().status, len(world.api.connections)) == (200, 3)


@pytest.mark.parametrize("sent, code", [(b"", "protocol-not-allowed"), (b"GE", "protocol-not-allowed"),
                                        (client_hello(API)[:100], "bad-request")],
                         ids=["nothing", "half a method", "half a hello"])
def test_a_client_has_30_s_to_start(timed, sent, code):
    sock = timed.tcp()
    sock.sendall(sent)
    timed.advance(MAX_WAIT_S - 10)
    assert not timed.run.log.where(kind="connect")
    timed.advance(11)
    assert is_reset(sock)
    assert "30 s" in timed.finish().one(kind="connect", code=code)["reason"]


@pytest.mark.parametrize("accepts", [False, True], ids=["connection", "handshake"])
def test_an_origin_has_30_s_to_start(timed, world, accepts):
    address = "203.0.113.99"
    world.resolver.set(API, address)
    if accepts:
        world.add_address(address)
        world.enter_context(socket.create_server((address, 443)))
    else:
        world.add_silent_port(address, 443)
    call = timed.http1().send()
    world.resolver.wait_for(lambda: len(world.resolver.queries) == 2)
    timed.await_standstill(lambda: len(world.resolver.queries))
    timed.advance(MAX_WAIT_S + 1)
    assert call.response().refusal == (504, "upstream-timeout")
    assert "30 s" in timed.finish().one(kind="request", code="upstream-timeout")["reason"]


def check_connection_limit(inside, world, limit):
    held = [inside.http1(port=80) for _ in range(limit)]
    told = [inside.http1(port=80) for _ in range(TOLD_CONNECTIONS)]
    with pytest.raises(ConnectionResetError):
        inside.tcp(port=80).recv(1)
    for client in told:
        response = client.ask()
        assert response.refusal == (429, "rate-limited") and b"%d connections" % limit in response.body
    assert world.api.connections == []
    assert held[-1].ask().status == 200
    for client in held + told:
        client.close()
    inside.run.wait_for_record(kind="connect", conn=limit - 1)
    assert inside.http1().ask().status == 200
    log = inside.finish()
    assert len(log.where(kind="connect", decision="allow")) == limit + 1
    assert len(log.where(kind="connect", code="rate-limited")) == TOLD_CONNECTIONS + 1
    assert len(log.where(kind="request", code="rate-limited")) == TOLD_CONNECTIONS


def test_past_4096_connections_come_429_and_then_resets_until_some_close(many_descriptors, inside, world):
    check_connection_limit(inside, world, MAX_CONNECTIONS)


def test_with_few_descriptors_the_limit_is_lower(keymoat, world):
    with Inside(keymoat, **with_descriptors(128)) as inside:
        check_connection_limit(inside, world, 24)


def test_with_too_few_descriptors_nothing_runs(keymoat):
    result = keymoat.run("echo ran", **with_descriptors(100))
    assert (result.status, result.stdout) == (125, "") and "ulimit -n" in result.stderr


def test_idle_upstream_connections_give_way_when_descriptors_run_short(keymoat, world):
    names = [f"n{number}.{API}" for number in range(128)]
    for name in names:
        world.resolver.set(name, world.api.address)
    with Inside(keymoat, options=["--allow", API], **with_descriptors(128)) as inside:
        client = inside.http1(port=80)
        for name in names:
            request = GET.replace(API.encode(), name.encode()) + b"\r\n"
            assert client.raw(request).response().status == 200, name
        assert len(inside.finish().where(kind="response")) == len(world.api.requests) == len(names)


def dns_query(name):
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    message = struct.pack("!6H", 1, 0x100, 1, 0, 0, 0) + labels + struct.pack("!BHH", 0, 1, 1)
    return struct.pack("!H", len(message)) + message


@pytest.mark.parametrize("suffix, decision", [(API, "allow"), (DENIED, "deny")])
def test_a_flood_of_names_is_all_on_record_and_crowds_nobody_out(keymoat, world, suffix, decision):
    names = [f"n{number}.{suffix}" for number in range(17000)]  # more than have addresses of their own
    with Inside(keymoat, options=["--allow", API, "--allow", OTHER]) as inside:
        sock = inside.tcp(world.resolver.address, 53)
        with sock.makefile("rb") as reader:
            for start in range(0, len(names), 500):
                sock.sendall(b"".join(map(dns_query, names[start:start + 500])))
                for _ in range(500):
                    assert reader.read(int.from_bytes(reader.read(2), "big"))[6:8] == b"\0\1"
        assert inside.http1(OTHER).ask().body.decode() == world.other.greeting
        assert inside.http1(DENIED).ask().refusal == (403, "host-not-allowed")
        log = inside.finish()
    assert [each["host"] for each in log.where(kind="dns", decision=decision)][:len(names)] == names
    assert world.resolver.names == {OTHER}


def test_a_flood_of_handshakes_is_all_on_record_and_crowds_nobody_out(many_descriptors, timed, world):
    names = [f"n{number}.{DENIED}" for number in range(1100)]  # more than have their leaves cached
    flood = [timed.tcp() for _ in names]
    for sock, name in zip(flood, names):
        sock.sendall(client_hello(name))
    assert timed.http1().ask().status == 200
    assert len({read_leaf(sock).serial_number for sock in flood}) == len(names)
    timed.advance(MAX_WAIT_S + 1)
    assert all(map(is_reset, flood))
    assert timed.http1().ask().status == 200
    denials = timed.finish().where(kind="connect", decision="deny")
    assert sorted(each["host"] for each in denials) == sorted(names)
    assert len(world.api.requests) == 2


@pytest.mark.both_builds
def test_stalled_transfers_stop_at_the_budget_and_can_still_finish(many_descriptors, inside, world):
    body = bytes(256 * KIB)
    world.api.on("/stalls")(lambda exchange: exchange.reply(200, body))
    stalled, refused = [], []
    while not refused:
        assert len(stalled) < MAX_CONNECTIONS / 2, "the budget is never spent"
        clients = [Http1(inside.tcp(port=80, is_narrow=True), API) for _ in range(TOLD_CONNECTIONS)]
        for call in [client.send("/stalls", headers={"x": "a" * 60000}) for client in clients]:
            (stalled if call.head().status == 200 else refused).append(call)
    assert all(b"256 MiB" in b"".join(call.pieces) for call in refused)
    assert 500 < len(stalled) == len(world.api.requests)
    assert is_sanitized() or peak_resident_bytes(inside.run.proxy_pid) < 256 * MIB
    for call in stalled.pop(0), stalled.pop(0):
        assert b"".join(call.pieces) == body
    for call in stalled:
        call.abort()
    last_allowed = max(each["conn"] for each in inside.run.log.where(kind="request", decision="allow"))
    inside.run.wait_for_record(kind="response", conn=last_allowed)
    assert inside.http1().ask().status == 200
    log = inside.finish()
    assert len(log.where(kind="request", code="rate-limited")) == len(refused)
    assert len(log.where(kind="response", status=200)) == len(world.api.requests)


@pytest.mark.both_builds
def test_stalled_http2_streams_stop_at_the_budget_too(inside, world):
    exchanges, written = [], []
    world.api.offer_http2()
    world.api.on("/stalls")(lambda exchange: (exchange.begin(), exchanges.append(exchange)))
    head = {":method": "GET", ":scheme": "https", ":authority": API, ":path": "/stalls"}
    clients, streams = [inside.frames() for _ in range(12)], range(1, 512, 2)  # none ever opens a window
    for client in clients:
        client.send(*(frame for stream in streams for frame in client.head(stream, head)))
        assert set(map(client.outcome, streams)) == {(200, None)}

    def fill_windows():
        with contextlib.suppress(ConnectionError):
            for exchange in exchanges:
                exchange.write(bytes(120 * KIB))
                written.append(exchange)

    threading.Thread(target=fill_windows, daemon=True).start()
    deadline = time.monotonic() + TIMEOUT_S
    while (response := inside.http1(port=80).ask()).status == 200:
        assert time.monotonic() < deadline, f"the budget is not spent after {len(written)} windows"
        inside.await_standstill(lambda: len(written))
    assert response.refusal == (429, "rate-limited") and b"256 MiB" in response.body
    assert 500 < inside.await_standstill(lambda: len(written)) < len(exchanges)
    assert is_sanitized() or peak_resident_bytes(inside.run.proxy_pid) < 256 * MIB
    for client in clients:
        client.socket.close()
    inside.run.wait_for_record(kind="response", req=len(exchanges))
    assert inside.http2().ask().status == 200
    log = inside.finish()
    assert "256 MiB" in log.one(kind="request", decision="deny")["reason"]
    assert len(log.where(kind="response", status=200)) == len(world.api.requests)
