"""WebSocket, and the upgrades that are refused or dropped."""

import pytest

from harness.clients import REAL_KEY
from harness.websocket import SWITCH, WEBSOCKET, frame


def test_a_websocket_gets_the_swap_and_every_frame_passes(timed, world):
    first, masked = b"\x81\x05first", b"\x82\xfe\xff\xff\0\0\0\0" + bytes(0xffff)
    answer = frame(2, bytes(0xffff))

    @world.api.on("/")
    def _(exchange):
        exchange.send(SWITCH + first)
        while exchange.reader.read(len(masked)) == masked:
            exchange.send(answer)
        exchange.send(b"\x88\0")
        exchange.hang_up(close_notify=True)

    client = timed.http1()
    head = client.send(headers={**WEBSOCKET, "Authorization": f"Bearer {timed.key}"}).head()
    assert (head.status, head.headers["upgrade"], client.reader.read(len(first))) == (101, "websocket", first)
    for _ in range(2):
        client.raw(masked)
        assert client.reader.read(len(answer)) == answer
        timed.advance(600)
    [request] = world.api.requests
    assert {**WEBSOCKET, "Authorization": f"Bearer {REAL_KEY}"}.items() <= set(request.headers.items())
    client.close()
    world.api.wait_for(lambda: request.connection.is_closed)
    timed.finish().one(kind="response", status=101, sent=2 * len(masked))


def test_each_direction_of_a_websocket_ends_by_itself(inside, world):
    @world.api.on("/")
    def _(exchange):
        exchange.send(SWITCH)
        exchange.send(frame(1, b"got " + exchange.reader.read()))
        exchange.hang_up()

    client = inside.http1(port=80)
    assert client.send(headers=WEBSOCKET).head().status == 101
    client.raw(b"last")
    client.half_close()
    assert client.reader.read() == frame(1, b"got last")
    inside.finish().one(kind="response", sent=4, received=10, aborted=None)


def test_after_an_upgrade_that_the_origin_declined_requests_are_still_judged(inside, world):
    client = inside.http1()
    call = client.send(headers=WEBSOCKET)
    next_call = client.raw(b"GET /smuggled HTTP/1.1\r\nHost: denied.example.test\r\n\r\n")
    assert (call.response().status, next_call.response().refusal) == (200, (421, "host-mismatch"))
    inside.finish().one(kind="request", path="/smuggled", decision="deny")
    assert b"smuggled" not in world.api.received


@pytest.mark.parametrize("method, protocol, body", [
    ("GET", "SPDY/3.1", b""), ("GET", "TLS/1.3", b""), ("GET", "websocket, h2c", b""),
    ("POST", "websocket", b""), ("GET", "websocket", b"body")])
def test_no_other_upgrade_is_allowed(inside, world, method, protocol, body):
    response = inside.http1().ask("/", method, {"Connection": "upgrade", "Upgrade": protocol}, body)
    assert response.refusal == (426, "upgrade-not-allowed")
    inside.finish().one(kind="request", code="upgrade-not-allowed")
    assert world.api.connections == []


@pytest.mark.parametrize("body", [b"", b"body"])
def test_an_offer_of_h2c_is_dropped(inside, world, body):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}
    client = inside.http1(port=80)
    assert [client.ask("/", "POST", offer, body).status for _ in range(2)] == [200, 200]
    assert [each.body for each in world.api.requests] == [body, body]
    assert b"upgrade" not in world.api.received.lower() and b"AAMAAABk" not in world.api.received
