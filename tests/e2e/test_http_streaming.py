"""What must hold of an exchange whichever versions of HTTP the client and the origin speak."""

import threading

import pytest

from harness.call import Broken, numbered_blocks, sha256_of
from harness.clients import REAL_KEY
from harness.clock import MINUTE_S
from harness.network import TIMEOUT_S
from harness.usage import MIB, is_sanitized, peak_resident_bytes

LARGE = 64 * MIB
with_and_without_length = pytest.mark.parametrize("is_sized", [True, False], ids=["sized", "unsized"])


def echo(exchange):
    exchange.begin(200, {"content-type": "text/event-stream"})
    for piece in exchange.body_blocks():
        exchange.write(piece)
    exchange.end()
    exchange.hang_up()


def assert_memory_stayed_flat(inside):
    assert is_sanitized() or peak_resident_bytes(inside.run.proxy_pid) < 32 * MIB


def test_each_request_of_a_connection_is_swapped_and_recorded(inside, world, connect):
    client = connect(inside)
    for number in range(3):
        response = client.ask(f"/{number}?q", "POST", {"x-api-key": inside.key}, b"sent")
        assert (response.status, response.body.decode()) == (200, world.api.greeting)
    assert [(each.target, each.headers["x-api-key"], each.body) for each in world.api.requests] == [
        (f"/{number}?q", REAL_KEY, b"sent") for number in range(3)]
    assert len(world.api.connections) == 1
    log = inside.finish()
    assert [each["path"] for each in log.where(kind="request", conn=1, secrets=["KEY"])] == ["/0", "/1", "/2"]
    assert len(log.where(kind="response", status=200, sent=4, received=len(world.api.greeting))) == 3


def test_a_sized_body_counts_as_sent_before_its_stream_ends(inside, world):
    client = inside.http2()
    call = client.begin("/", "POST", length=4)
    call.write(b"sent")
    assert call.head().status == 200
    call.end()
    assert b"".join(call.pieces).decode() == world.api.greeting
    assert client.ask().status == 200 and len(world.api.connections) == 1


def test_each_event_arrives_before_the_next_is_sent(inside, world, connect):
    events = [b"data: %d\n\n" % number for number in range(3)]
    arrived = threading.Semaphore(0)

    @world.api.on("/")
    def _(exchange):
        exchange.begin(200, {"content-type": "text/event-stream"})
        for event in events:
            assert arrived.acquire(timeout=TIMEOUT_S)
            exchange.write(event)
        exchange.end()

    call = connect(inside).send()
    assert call.head().status == 200
    for event in events:
        arrived.release()
        assert call.read(len(event)) == event
    assert list(call.pieces) == []
    inside.finish().one(kind="response", received=len(b"".join(events)), aborted=None)


def test_a_stream_that_is_silent_for_ten_minutes_or_busy_for_an_hour_stays_open(timed, world, connect):
    world.api.on("/")(echo)
    call = connect(timed).begin("/", "POST", length=None)
    assert call.head().status == 200
    for pause_s in [10 * MINUTE_S] + [5 * MINUTE_S] * 12:
        timed.advance(pause_s)
        call.write(b"still here\n")
        assert call.read(11) == b"still here\n"
    call.end()
    assert list(call.pieces) == []
    assert timed.finish().one(kind="response", aborted=None)["ms"] >= 70 * MINUTE_S * 1000


def test_an_origin_may_think_for_ten_minutes(timed, world, connect):
    has_thought = threading.Event()
    world.api.on("/")(lambda exchange: has_thought.wait(TIMEOUT_S) and exchange.reply(200, "42"))
    call = connect(timed).send()
    world.api.wait_for(lambda: world.api.requests)
    timed.advance(10 * MINUTE_S)
    has_thought.set()
    assert call.response().body == b"42"
    assert timed.finish().one(kind="response", status=200)["ms"] >= 10 * MINUTE_S * 1000


@with_and_without_length
def test_an_origin_that_dies_in_mid_body_leaves_a_broken_transfer(inside, world, connect, is_sized):
    arrived = threading.Event()

    @world.api.on("/dies")
    def _(exchange):
        exchange.begin(length=100 if is_sized else None)
        exchange.write(b"half\n")
        arrived.wait(TIMEOUT_S)
        exchange.abort()

    call = connect(inside).send("/dies")
    assert (call.head().status, call.read(5)) == (200, b"half\n")
    arrived.set()
    with pytest.raises(Broken):
        list(call.pieces)
    assert connect(inside).ask().status == 200
    assert "origin" in inside.finish().one(kind="response", req=1, received=5)["aborted"]


def test_an_origin_that_gives_up_before_its_head_is_a_502(inside, world, connect):
    world.api.on("/")(lambda exchange: exchange.abort())
    assert connect(inside).ask("/", "POST", body=b"once").refusal == (502, "upstream-protocol")
    assert len(world.api.requests) == 1
    assert [each["code"] for each in inside.finish().where(kind="request", req=1)] == [
        "allowed", "upstream-protocol"]


@pytest.mark.parametrize("has_begun", [False, True], ids=["before the head", "in mid-body"])
def test_a_client_that_gives_up_on_a_response_stops_the_origin(inside, world, connect, has_begun):
    @world.api.on("/")
    def _(exchange):
        if has_begun:
            exchange.begin()
            exchange.write(b"token\n")
        exchange.await_abort()

    call = connect(inside).send()
    [request] = world.api.wait_for(lambda: world.api.requests)
    if has_begun:
        assert (call.head().status, call.read(6)) == (200, b"token\n")
    call.abort()
    world.api.wait_for(lambda: request.is_aborted)
    assert "client" in inside.finish().one(kind="response")["aborted"]


@with_and_without_length
def test_an_upload_that_is_given_up_never_looks_whole(inside, world, connect, is_sized):
    was_cut = threading.Event()

    @world.api.on("/")
    def _(exchange):
        with pytest.raises((EOFError, OSError)):
            exchange.read_body()
        was_cut.set()
        exchange.hang_up()

    call = connect(inside).begin("/", "PUT", length=100 if is_sized else None)
    call.write(b"half")
    world.api.wait_for(lambda: world.api.requests and world.api.requests[0].body == b"half")
    call.abort()
    assert was_cut.wait(TIMEOUT_S) and world.api.requests[0].body_sha256 is None
    assert "client" in inside.finish().one(kind="response", sent=4)["aborted"]


@with_and_without_length
@pytest.mark.both_builds
def test_a_large_upload_arrives_whole_in_flat_memory(inside, world, connect, is_sized):
    call = connect(inside).begin("/", "PUT", length=LARGE if is_sized else None)
    for block in numbered_blocks(LARGE):
        call.write(block)
    call.end()
    assert call.response().status == 200
    assert world.api.requests[0].body_sha256 == sha256_of(numbered_blocks(LARGE))
    assert world.api.requests[0].headers["content-length"] == (str(LARGE) if is_sized else None)
    assert_memory_stayed_flat(inside)
    inside.finish().one(kind="response", sent=LARGE, aborted=None)


@pytest.mark.both_builds
def test_a_large_download_waits_for_its_reader_and_arrives_whole(inside, world, connect):
    sent = []

    @world.api.on("/")
    def _(exchange):
        exchange.begin()
        for block in numbered_blocks(LARGE):
            exchange.write(block)
            sent.append(len(block))
        exchange.end()

    call = connect(inside).send()
    assert call.head().status == 200
    assert inside.await_standstill(lambda: sum(sent)) < LARGE
    assert sha256_of(call.pieces) == sha256_of(numbered_blocks(LARGE))
    assert_memory_stayed_flat(inside)
    inside.finish().one(kind="response", received=LARGE, aborted=None)


def test_a_client_that_expects_100_gets_it_from_the_origin(inside, world, connect):
    call = connect(inside).begin("/", "PUT", {"expect": "100-continue"}, length=4)
    assert call.head().status == 100
    assert world.api.requests[0].headers["expect"] == "100-continue"
    call.write(b"body")
    call.end()
    assert (call.response().status, world.api.requests[0].body) == (200, b"body")
    inside.finish().one(kind="response", status=200, sent=4)


def test_early_hints_arrive_before_the_response_exists(inside, world, connect):
    hinted = threading.Event()

    @world.api.on("/")
    def _(exchange):
        for name in "ab":
            exchange.inform(103, {"link": f"</{name}.css>; rel=preload"})
        hinted.wait(TIMEOUT_S)
        exchange.reply(200, "page")

    call = connect(inside).send()
    assert [(head.status, head.headers["link"]) for head in (call.head(), call.head())] == [
        (103, "</a.css>; rel=preload"), (103, "</b.css>; rel=preload")]
    hinted.set()
    response = call.response()
    assert (response.status, response.headers["link"], response.body) == (200, None, b"page")
    inside.finish().one(kind="response", status=200)


@pytest.mark.parametrize("headers", [{}, {"expect": "100-continue"}], ids=["sending", "waiting"])
def test_an_answer_that_comes_before_the_upload_ends_reaches_the_client(inside, world, connect, headers):
    @world.api.on("/")
    def _(exchange):
        exchange.reply(401, "who?")
        exchange.hang_up()

    call = connect(inside).begin("/", "PUT", headers, length=LARGE)
    if not headers:
        call.write(bytes(60000))
    response = call.response()
    assert (response.status, response.body) == (401, b"who?")
    inside.finish().one(kind="response", status=401)


def test_responses_without_a_body_leave_the_connection_in_step(inside, world, connect):
    for status in 204, 304:
        world.api.on(f"/{status}")(lambda exchange, status=status: exchange.reply(status))
    client = connect(inside)
    for path, method, status in ("/", "HEAD", 200), ("/204", "GET", 204), ("/304", "GET", 304):
        response = client.ask(path, method)
        assert (response.status, response.body) == (status, b"")
        assert response.headers["content-length"] == (str(len(world.api.greeting)) if path == "/" else None)
        assert client.ask().body.decode() == world.api.greeting
    assert len(world.api.connections) == 1
    assert len(inside.finish().where(kind="response", received=0, aborted=None)) == 3


def test_trailers_pass_both_ways(inside, world, connect):
    @world.api.on("/")
    def _(exchange):
        exchange.read_body()
        exchange.begin()
        exchange.write(b"down")
        exchange.end({"x-status": "done"})

    call = connect(inside).begin("/", "POST", {"te": "trailers"}, length=None)
    call.write(b"up")
    call.end({"x-sum": "abc"})
    assert (call.response().body, call.trailers.items()) == (b"down", [("x-status", "done")])
    [request] = world.api.requests
    assert (request.body, request.trailers.items()) == (b"up", [("x-sum", "abc")])
    assert request.headers["te"] == "trailers"
    inside.finish().one(kind="response", sent=2, received=4)


def test_repeated_fields_stay_apart_and_alt_svc_is_dropped(inside, world, connect):
    cookies = [("set-cookie", "a=1"), ("set-cookie", "b=2")]
    world.api.on("/")(lambda exchange: exchange.reply(200, "", [*cookies, ("alt-svc", 'h3=":443"')]))
    headers = connect(inside).ask(headers=[("accept", "a/b"), ("accept", "c/d")]).headers
    assert (headers.get_all("set-cookie"), headers["alt-svc"]) == (["a=1", "b=2"], None)
    assert world.api.requests[0].headers.get_all("accept") == ["a/b", "c/d"]


def test_a_stream_that_is_open_when_the_run_ends_is_cut_and_recorded(inside, world, connect):
    world.api.on("/")(echo)
    call = connect(inside).begin("/", "POST", length=None)
    assert call.head().status == 200
    inside.finish().one(kind="response", status=200, aborted="the run ended")
    with pytest.raises(Broken):
        list(call.pieces)
    world.api.wait_for(lambda: world.api.connections[0].is_closed)
