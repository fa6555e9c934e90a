"""HTTP/2 that is malformed, too large, too slow or too much, from the client and from the origin."""

import contextlib
import ssl

import pytest
from h2.errors import ErrorCodes
from h2.settings import SettingCodes
from hyperframe import frame as frames

from harness.call import Broken
from harness.usage import KIB, MIB, is_sanitized, peak_resident_bytes
from harness.world import API, DENIED

pytestmark = pytest.mark.both_builds

MAX_STREAMS, MAX_FIELDS = 256, 256
GET = {":method": "GET", ":scheme": "https", ":authority": API, ":path": "/"}
POST = {**GET, ":method": "POST"}
SMUGGLED = f"GET /smuggled HTTP/1.1\r\nHost: {API}\r\n\r\n"
# nghttp2 resets the stream for some faults before keymoat can answer.
REFUSED = {(400, "bad-request"), ("reset", "PROTOCOL_ERROR")}


def without(name):
    return [pair for pair in GET.items() if pair[0] != name]


BAD_FIELDS = [
    *(("x", f"a{byte}transfer-encoding: chunked") for byte in ("\r\n", "\n", "\r", "\0")),
    *((name, "a") for name in ("x\r\ny", "x\ny", "x\0", "x y", "x:y", "X", "")),
    ("cookie", "a=1\r\nx: y"), ("connection", "close"), ("keep-alive", "timeout=5"),
    ("proxy-connection", "close"), ("transfer-encoding", "chunked"), ("upgrade", "websocket"), ("te", "gzip"),
    *(("content-length", value) for value in ("+0", "-1", "0, 0", "", "5", str(2**64))),
]
BAD_HEADS = [
    *([*GET.items(), field] for field in BAD_FIELDS),
    *({**GET, ":path": path} for path in ("", "a", "*", "/a b", "/a\tb", "/a#b", "/a\0", f"http://{DENIED}/",
                                          f"/ HTTP/1.1\r\nHost: {API}\r\n\r\nGET /smuggled")),
    *({**GET, ":method": method} for method in ("", "GET /smuggled", "GET\r\n", "get")),
    *({**GET, ":authority": host} for host in ("", f"a@{API}", f"{API}\r\nx: y", f"{API} ", f"{API}/a")),
    *(without(name) for name in GET),
    *([*GET.items(), pair] for pair in GET.items()),
    [*without(":path"), ("x", "y"), (":path", "/")],
    [*GET.items(), (":status", "200")],
    [*GET.items(), ("content-length", "0"), ("content-length", "5")],
    [*without(":authority"), ("host", API), ("host", DENIED)],
    {":method": "CONNECT", ":authority": f"{API}:443"},
    {":method": "CONNECT", ":authority": f"{DENIED}:443"},
    {**GET, ":method": "CONNECT", ":protocol": "websocket"},
]


def data(stream, payload, is_last=True):
    return frames.DataFrame(stream, payload.encode(), flags=["END_STREAM"] if is_last else [])


def send_all(client, batches):
    """Reads nothing, and stops if the proxy hangs up."""
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        for batch in batches:
            client.socket.sendall(batch)


def finish_unharmed(inside):
    """Another client is served, and the proxy is no larger than a run may make it."""
    assert inside.http2().ask("/good").status == 200
    assert is_sanitized() or peak_resident_bytes(inside.run.proxy_pid) < 64 * MIB
    return inside.finish()


def test_a_malformed_head_is_refused_recorded_and_spoils_no_other_stream(inside, world):
    client = inside.frames()
    outcomes = []
    for number, head in enumerate([*BAD_HEADS, GET]):
        client.send(*client.head(2 * number + 1, head))
        outcomes.append(client.outcome(2 * number + 1))
    assert [(head, outcome) for head, outcome in zip(BAD_HEADS, outcomes) if outcome not in REFUSED] == []
    assert outcomes[-1] == (200, None) and len(world.api.requests) == 1
    assert [each["code"] for each in inside.finish().where(kind="request")] == [
        *["bad-request"] * len(BAD_HEADS), "allowed"]


def test_a_host_field_must_agree_with_the_authority_or_stand_in_for_it(inside, world):
    client = inside.frames()
    heads = {1: {**GET, "host": DENIED}, 3: [*without(":authority"), ("host", DENIED)],
             5: {**GET, "host": API}, 7: [*without(":authority"), ("host", API)]}
    for stream, head in heads.items():
        client.send(*client.head(stream, head))
    assert list(map(client.outcome, heads)) == [(421, "host-mismatch")] * 2 + [(200, None)] * 2
    assert [each.headers.get_all("host") for each in world.api.requests] == [[API]] * 2
    assert len(inside.finish().where(kind="request", code="host-mismatch")) == 2


@pytest.mark.parametrize("is_late", [False, True], ids=["with the head", "once the origin has the head"])
def test_a_body_that_belies_its_head_never_ends_at_the_origin(inside, world, is_late):
    client = inside.frames()
    cases = [({"content-length": "2"}, "ab" + SMUGGLED, None), ({"content-length": "100"}, "short", None),
             ({}, "ab", {"x": "a\r\n\r\n" + SMUGGLED}), ({}, "ab", {":path": "/smuggled"})]
    if not is_late:  # by itself its head is a whole request
        cases.append(({"content-length": "0"}, SMUGGLED, None))
    for number, (length, body, trailers) in enumerate(cases):
        stream = 2 * number + 1
        head = client.head(stream, {**POST, **length}, is_last=False)
        if is_late:
            client.send(*head)
            world.api.wait_for(lambda: len(world.api.requests) > number)
        client.send(*([] if is_late else head), data(stream, body, not trailers),
                    *(client.head(stream, trailers) if trailers else []))
        assert client.outcome(stream) in REFUSED, cases[number]
    assert len(inside.finish().where(kind="request", code="bad-request")) == len(cases)
    world.api.wait_for(lambda: all(each.is_closed for each in world.api.connections))
    assert b"smuggled" not in world.api.received and not any(each.body_sha256 for each in world.api.requests)


def test_a_head_past_the_limits_gets_431_and_the_connection_goes_on(inside, world):
    def numbered(count):
        return {**GET, **{f"x-{number}": "a" for number in range(count)}}

    client = inside.frames()
    bomb = [*GET.items(), *[("x", "a" * 4000)] * 200]  # 4 KB on the wire
    heads = {1: {**GET, "x": "a" * 63 * KIB}, 3: numbered(MAX_FIELDS - 1), 5: numbered(MAX_FIELDS + 1),
             7: {**GET, "x": "a" * 32 * KIB, "y": "a" * 32 * KIB}, 9: bomb, 11: GET}
    for stream, head in heads.items():
        client.send(*client.head(stream, head))
    served, refused = (200, None), (431, "head-too-large")
    assert list(map(client.outcome, heads)) == [served, served, refused, refused, refused, served]
    assert len(inside.finish().where(kind="request", code="head-too-large")) == len(world.api.requests) == 3


def test_one_field_past_the_limit_is_refused_and_recorded(inside, world):
    client = inside.frames()
    client.send(*client.head(1, {**GET, "x": "a" * 65 * KIB}))
    assert client.outcome(1) in {(431, "head-too-large"), ("goaway", "COMPRESSION_ERROR")}
    assert inside.finish().where(decision="deny") and world.api.connections == []


@pytest.mark.parametrize("has_agreed", [False, True], ids=["before the settings", "after them"])
def test_a_stream_past_the_256th_is_refused_and_recorded(inside, world, has_agreed):
    world.api.offer_http2()
    world.api.on("/waits")(lambda exchange: exchange.await_abort())
    client = inside.frames()
    client.send(*client.head(1, GET))
    assert client.outcome(1) == (200, None)
    assert client.settings[SettingCodes.MAX_CONCURRENT_STREAMS] == MAX_STREAMS
    inside.run.wait_for_record(kind="response")
    if has_agreed:
        client.send(frames.SettingsFrame(flags=["ACK"]))
    *allowed, surplus = range(3, 3 + 2 * (MAX_STREAMS + 1), 2)
    client.send(*(frame for stream in allowed for frame in client.head(stream, {**GET, ":path": "/waits"})))
    world.api.wait_for(lambda: len(world.api.requests) == 1 + MAX_STREAMS)
    client.send(*client.head(surplus, {**GET, ":path": "/surplus"}))
    assert client.outcome(surplus) in {("reset", "REFUSED_STREAM"), ("goaway", "PROTOCOL_ERROR")}
    assert "streams" in finish_unharmed(inside).one(decision="deny")["reason"]
    assert "/surplus" not in {each.path for each in world.api.requests}


def test_a_flood_of_rapid_resets_is_cut_off_and_nothing_leaves_unrecorded(inside, world):
    world.api.offer_http2()
    client = inside.frames()
    streams = range(1, 10000, 2)
    send_all(client, (b"".join(frame.serialize() for frame in (
        *client.head(stream, GET), frames.RstStreamFrame(stream, ErrorCodes.CANCEL))) for stream in streams))
    assert client.outcome(streams[-1] + 2)[0] in ("goaway", "closed")
    log = finish_unharmed(inside)
    assert len(world.api.requests) <= len(log.where(kind="request", decision="allow")) < len(streams)
    assert log.where(conn=1, decision="deny")


@pytest.mark.parametrize("payload", [b"", b"\0\1x\1y" * 100], ids=["empty", "fields"])
def test_a_flood_of_continuations_is_cut_off_and_recorded(inside, world, payload):
    client = inside.frames()
    client.send(frames.HeadersFrame(1, client.encoder.encode(GET)))
    send_all(client, [frames.ContinuationFrame(1, payload).serialize() * 100] * 100)
    assert client.outcome(1)[0] in ("goaway", "closed")
    assert finish_unharmed(inside).where(conn=1, decision="deny")
    assert [each.path for each in world.api.requests] == ["/good"]


@pytest.mark.parametrize("frame", [frames.PingFrame(opaque_data=bytes(8)), frames.SettingsFrame()],
                         ids=["PING", "SETTINGS"])
def test_a_flood_of_frames_whose_answers_go_unread_is_cut_off_and_recorded(inside, frame):
    client = inside.frames()
    send_all(client, [frame.serialize() * 10000] * 100)
    inside.run.wait_for_record(conn=1, decision="deny")
    assert len(finish_unharmed(inside).where(conn=1, decision="deny")) == 1


@pytest.mark.parametrize("sent", [
    frames.HeadersFrame(1, b"\xff\xff\xff\xff\xff\xff\xff", flags=["END_HEADERS"]).serialize(),
    frames.HeadersFrame(2, b"\x82\x87\x84", flags=["END_HEADERS"]).serialize(),
    frames.DataFrame(1, b"no head").serialize(),
    frames.ContinuationFrame(1, b"").serialize(),
    frames.PushPromiseFrame(1, 2, b"", flags=["END_HEADERS"]).serialize(),
    frames.WindowUpdateFrame(0, 2**31 - 1).serialize(),
    SMUGGLED.encode(),
], ids=["bad HPACK", "even stream", "DATA first", "CONTINUATION first", "push", "overflow", "HTTP/1.1"])
def test_a_frame_that_breaks_the_protocol_ends_the_connection_with_a_record(inside, world, sent):
    client = inside.frames()
    client.socket.sendall(sent)
    kind, code = client.outcome(1)
    assert kind == "goaway" and code != "NO_ERROR"
    assert finish_unharmed(inside).where(conn=1, decision="deny", code="bad-request")
    assert [each.path for each in world.api.requests] == ["/good"]


@pytest.mark.parametrize("cut", [12, None], ids=["in a frame", "between frames"])
def test_a_head_has_30_s_and_an_idle_connection_has_no_limit(timed, world, cut):
    idle, slow = timed.http2(), timed.frames()
    assert idle.ask().status == 200
    sent = frames.HeadersFrame(1, slow.encoder.encode(GET)).serialize()
    slow.socket.sendall(sent[:cut])
    timed.advance(20)
    slow.socket.sendall(sent[cut:cut + 1] if cut else frames.ContinuationFrame(1, b"").serialize())
    assert not timed.run.log.where(decision="deny")
    timed.advance(11)
    assert "30 s" in timed.run.log.where(conn=2, decision="deny").one(kind="connect")["reason"]
    assert slow.outcome(1)[0] == "goaway"
    timed.advance(3600)
    assert idle.ask().status == 200 and len(world.api.requests) == 2


OK = [(":status", "200")]
BAD_RESPONSE_HEADS = [
    *([*OK, field] for field in BAD_FIELDS),
    *([(":status", status)] for status in ("", "20", "2000", "abc", "101", "099")),
    [("x", "no status")], OK * 2, [*OK, (":path", "/")], [*OK, *[("x", "a" * 4000)] * 17],
    [*OK, *[("x", "a")] * (MAX_FIELDS + 1)],
]


@pytest.mark.parametrize("connect", ["h1-h2", "h2-h2"], indirect=True)
def test_a_malformed_response_head_is_a_502_and_spoils_no_other_request(inside, world, connect):
    client = connect(inside)
    for head in BAD_RESPONSE_HEADS:
        world.api.on("/bad")(lambda exchange, head=head: exchange.send_any_head(head))
        assert client.ask("/bad").refusal == (502, "upstream-protocol"), str(head)[:200]
        assert client.ask().body.decode() == world.api.greeting
    assert len(inside.finish().where(kind="request", code="upstream-protocol")) == len(BAD_RESPONSE_HEADS)


@pytest.mark.parametrize("connect", ["h1-h2", "h2-h2"], indirect=True)
@pytest.mark.parametrize("body", [b"a", b"abHTTP/1.1 200 OK\r\n\r\n"], ids=["too short", "too long"])
def test_a_response_body_that_belies_its_length_is_never_whole(inside, world, connect, body):
    world.api.on("/bad")(lambda exchange: (exchange.begin(length=2), exchange.write(body), exchange.end()))
    with contextlib.suppress(Broken):
        assert connect(inside).ask("/bad").refusal == (502, "upstream-protocol")
    log = finish_unharmed(inside).where(req=1)
    assert log.where(code="upstream-protocol") or "origin" in log.one(kind="response")["aborted"]
