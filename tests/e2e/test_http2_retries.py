"""Requests that an HTTP/2 origin turns away are sent again; those that it may have processed never are."""

import threading

import pytest
from h2.errors import ErrorCodes

from harness.clients import REAL_KEY
from harness.inside import Inside
from harness.network import TIMEOUT_S
from harness.usage import MIB


@pytest.fixture
def origin(world):
    world.api.offer_http2()
    return world.api


@pytest.mark.parametrize("open_client", [Inside.http1, Inside.http2])
@pytest.mark.parametrize("method, body", [("GET", b""), ("POST", b"pay"), ("POST", bytes(30000))],
                         ids=["GET", "POST", "POST of 30 kB"])
def test_a_refused_stream_is_sent_again(inside, origin, open_client, method, body):
    @origin.on("/")
    def _(exchange):
        exchange.read_body()
        if len(origin.requests) == 1:
            exchange.abort(ErrorCodes.REFUSED_STREAM)
        else:
            exchange.reply(200)

    assert open_client(inside).ask("/", method, {"x-api-key": inside.key}, body).status == 200
    assert [(each.headers["x-api-key"], each.body) for each in origin.requests] == [(REAL_KEY, body)] * 2
    log = inside.finish()
    assert log.one(kind="request")["code"] == "allowed" and log.one(kind="response")["sent"] == len(body)


def test_an_origin_that_refuses_every_stream_is_a_502(inside, origin):
    origin.on("/")(lambda exchange: exchange.abort(ErrorCodes.REFUSED_STREAM))
    assert inside.http2().ask().refusal == (502, "upstream-protocol")
    assert len(origin.requests) <= 10
    inside.finish().one(kind="request", code="upstream-protocol")


def test_a_refused_upload_too_large_to_keep_is_a_502_and_never_sent_in_part(inside, origin):
    origin.on("/")(lambda exchange: (exchange.read_body(), exchange.abort(ErrorCodes.REFUSED_STREAM)))
    assert inside.http2().ask("/", "POST", body=bytes(8 * MIB)).refusal == (502, "upstream-protocol")
    assert {each.body_size for each in origin.requests} == {8 * MIB}
    inside.finish().one(kind="request", code="upstream-protocol")


def test_after_goaway_earlier_streams_finish_and_later_ones_move(inside, origin):
    all_are_in, has_moved, processed = threading.Barrier(4), threading.Event(), []

    @origin.on("/")
    def _(exchange):
        body = exchange.read_body()
        if exchange.request.connection is origin.connections[0]:
            all_are_in.wait(TIMEOUT_S)
            if exchange.stream.id > 5:
                return
            if exchange.stream.id == 5:
                exchange.go_away(last_stream=5)
            has_moved.wait(TIMEOUT_S)
        processed.append(body)
        exchange.reply(200, body)
        has_moved.set()

    client = inside.http2()
    assert client.ask("/warm").status == 200
    bodies = [b"a", b"b", b"c", b"d"]
    calls = [client.send("/", "POST", body=body) for body in bodies]
    assert [call.response().body for call in calls] == sorted(processed) == bodies
    origin.wait_for(lambda: origin.connections[0].is_closed)
    assert client.ask("/warm").status == 200
    assert len(inside.finish().where(kind="response", status=200, aborted=None)) == 6


def test_an_origin_that_goes_away_every_few_requests_loses_none(inside, origin):
    processed = []

    @origin.on("/")
    def _(exchange):
        if exchange.stream.id == 39:
            exchange.go_away(last_stream=39)
        if exchange.stream.id <= 39:
            processed.append(exchange.read_body())
            exchange.reply(200, exchange.request.body)

    client = inside.http2()
    bodies = [b"%03d" % number for number in range(200)]
    for start in range(0, len(bodies), 8):
        calls = [client.send("/", "POST", body=body) for body in bodies[start:start + 8]]
        assert [call.response().body for call in calls] == bodies[start:start + 8]
    assert sorted(processed) == bodies and not inside.finish().where(decision="deny")


@pytest.mark.parametrize("says_goaway", [False, True], ids=["unannounced", "after GOAWAY"])
def test_a_post_that_may_have_been_processed_is_not_repeated(inside, origin, says_goaway):
    @origin.on("/pay")
    def _(exchange):
        exchange.read_body()
        if says_goaway:
            exchange.go_away(exchange.stream.id)
        exchange.disconnect()

    client = inside.http2()
    assert client.ask().status == 200
    assert client.ask("/pay", "POST", body=b"once").refusal == (502, "upstream-protocol")
    assert client.ask().status == 200
    assert [each.path for each in origin.requests] == ["/", "/pay", "/"]
    inside.finish().one(kind="request", req=2, code="upstream-protocol")
