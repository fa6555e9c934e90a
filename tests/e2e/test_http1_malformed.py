"""HTTP/1.1 that two parsers might read differently, from the client and from the origin."""

import threading

import pytest

from harness.call import Broken
from harness.network import TIMEOUT_S

GET = b"GET / HTTP/1.1\r\nHost: api.example.test\r\n"
POST = b"POST / HTTP/1.1\r\nHost: api.example.test\r\n"
CHUNKED = b"Transfer-Encoding: chunked\r\n"
SMUGGLED = b"GET /smuggled HTTP/1.1\r\nHost: api.example.test\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\n"
POISON = OK + b"Content-Length: 6\r\n\r\npoison"

BAD_FIELDS = {
    "both lengths": b"Content-Length: 5\r\n" + CHUNKED,
    "both lengths, chunked first": CHUNKED + b"Content-Length: 5\r\n",
    "two lengths": b"Content-Length: 5\r\nContent-Length: 6\r\n",
    "one length twice": b"Content-Length: 5\r\nContent-Length: 5\r\n",
    **{f"length {value!r}": b"Content-Length: %s\r\n" % value
       for value in (b"5, 5", b"+5", b"-5", b"0x5", b"5 5", b"5.0", b"", b"%d" % 2**63, b"%d" % (2**64 + 5))},
    **{f"coding {value!r}": b"Transfer-Encoding: %s\r\n" % value
       for value in (b"identity", b"xchunked", b"gzip, chunked", b"chunked, gzip", b"chunked, chunked",
                     b'"chunked"', b"chunked;a=b", b"\x0bchunked", b"")},
    "chunked twice": CHUNKED * 2,
    "folded line": b"X: a\r\n b\r\n",
    "folded coding": b"Transfer-Encoding:\r\n\tchunked\r\n",
    "bare CR": b"X: a\rContent-Length: 5\r\n",
    "bare LF": b"X: a\nContent-Length: 5\r\n",
    "bare LF as the empty line": b"X: a\r\n\n",
    "NUL in a value": b"X: a\0b\r\n",
    "NUL in a name": b"X\0: a\r\n",
    "space before the colon": b"Content-Length : 5\r\n",
    "tab before the colon": b"Transfer-Encoding\t: chunked\r\n",
    "no colon": b"Content-Length 5\r\n",
    "no name": b": a\r\n",
}
BAD_HEADS = {
    **{name: POST + fields for name, fields in BAD_FIELDS.items()},
    "chunks in HTTP/1.0": POST.replace(b"1.1", b"1.0") + CHUNKED,
    "no Host": b"GET / HTTP/1.1\r\n",
    "Host twice": GET + b"Host: api.example.test\r\n",
    "two Hosts": GET + b"Host: denied.example.test\r\n",
    **{f"Host {value!r}": b"GET / HTTP/1.1\r\nHost: %s\r\n" % value
       for value in (b"", b"a@api.example.test", b"api.example.test/x", b"api.example.test x",
                     b"api..example.test", b"api.example.test:x")},
    "indented first field": GET.replace(b"Host", b" Host"),
    "bare LF after the request line": GET.replace(b"\r\n", b"\n", 1),
    **{f"target {value!r}": GET.replace(b" / ", b" %s " % value)
       for value in (b"/a b", b"/a\0", b"/a\rb", b"/a\tb", b"/a#b", b"a", b"*", b"ftp://api.example.test/")},
    **{f"version {value!r}": GET.replace(b" HTTP/1.1", value)
       for value in (b"", b" HTTP/2.0", b" HTTP/1.11")},
    "CONNECT": b"CONNECT denied.example.test:443 HTTP/1.1\r\nHost: denied.example.test:443\r\n",
    "CONNECT to the same host": b"CONNECT api.example.test:443 HTTP/1.1\r\nHost: api.example.test\r\n",
}
MISDIRECTED_HEADS = {
    "absolute target": GET.replace(b" / ", b" http://denied.example.test/ "),
    "absolute target with a user": GET.replace(b" / ", b" http://api.example.test@denied.example.test/ "),
    "another port": GET.replace(b".test", b".test:8443"),
}
BAD_CHUNKS = {
    **{f"size {size!r}": size + b"\r\nhello\r\n0\r\n\r\n"
       for size in (b"", b"g", b"-5", b"+5", b"0x5", b" 5", b"1" + b"0" * 15 + b"5")},
    "bare LF after the size": b"5\nhello\r\n0\r\n\r\n",
    "bare LF in an extension": b"5;a\nb\r\nhello\r\n0\r\n\r\n",
    "longer than its size": b"3\r\nhello\r\n0\r\n\r\n",
    "bare LF after the data": b"5\r\nhello\n0\r\n\r\n",
    "NUL in a trailer": b"0\r\nX: a\0b\r\n\r\n",
    "space in a trailer's name": b"0\r\nX : a\r\n\r\n",
    "bare LF in a trailer": b"0\r\nX: a\nY: b\r\n\r\n",
    "folded trailer": b"0\r\nX: a\r\n b\r\n\r\n",
}
BAD_RESPONSE_HEADS = {
    **{name: OK + fields for name, fields in BAD_FIELDS.items()},
    **{f"status line {line!r}": line + b"\r\n"
       for line in (b"SSH-2.0-x", b"HTTP/2.0 200 OK", b"HTTP/1.1 99 Low", b"HTTP/1.1 2000 High",
                    b"HTTP/1.1 abc", b"HTTP/1.1 200 a\0b", b"HTTP/1.1 200 a\rb")},
    "a switch that nobody asked for": b"HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\n",
}
every_way = pytest.mark.parametrize("port, is_split", [(80, False), (443, False), (80, True)],
                                    ids=["plain", "tls", "byte by byte"])


def answer_to(inside, client, request, is_split):
    if is_split:
        inside.trickle(client.socket, request)
    return client.raw(b"" if is_split else request).response().refusal


@every_way
def test_a_malformed_head_is_refused_recorded_and_reaches_nobody(inside, world, port, is_split):
    wanted = {**dict.fromkeys(BAD_HEADS, (400, "bad-request")),
              **dict.fromkeys(MISDIRECTED_HEADS, (421, "host-mismatch"))}
    for name, head in {**BAD_HEADS, **MISDIRECTED_HEADS}.items():
        client = inside.http1(port=port)
        assert answer_to(inside, client, head + b"\r\n", is_split) == wanted[name], name
    assert [each["code"] for each in inside.finish().where(kind="request")] == [
        code for _, code in wanted.values()]
    assert world.api.connections == world.denied.connections == world.resolver.queries == []


def test_nothing_is_read_after_a_head_whose_end_or_length_is_in_doubt(inside, world):
    for name, fields in BAD_FIELDS.items():
        client = inside.http1(port=80)
        response = client.raw(POST + fields + b"\r\n0\r\n\r\n" + SMUGGLED).response()
        assert response.status == 400 and client.is_closed(), name
    assert len(inside.finish().where(kind="request")) == len(BAD_FIELDS)
    assert world.api.connections == []


@every_way
def test_a_malformed_chunk_is_refused_and_the_origin_never_sees_the_body_end(inside, world, port, is_split):
    for name, body in BAD_CHUNKS.items():
        request = POST + CHUNKED + b"\r\n" + body + SMUGGLED
        assert answer_to(inside, inside.http1(port=port), request, is_split) == (400, "bad-request"), name
    assert len(inside.finish().where(kind="request", code="bad-request")) == len(BAD_CHUNKS)
    world.api.wait_for(lambda: all(each.is_closed for each in world.api.connections))
    assert not any(each.body_sha256 for each in world.api.requests) and b"smuggled" not in world.api.received


@pytest.mark.parametrize("sent", [GET, POST + b"Content-Length: 5\r\n\r\nhe"], ids=["head", "body"])
def test_a_request_that_is_cut_short_is_refused(inside, world, sent):
    client = inside.http1(port=80)
    call = client.raw(sent)
    client.half_close()
    assert call.response().refusal == (400, "bad-request")
    assert "cut short" in inside.finish().one(kind="request", decision="deny")["reason"]
    assert not any(each.body_sha256 for each in world.api.requests)


@pytest.mark.parametrize("is_split", [False, True], ids=["whole", "byte by byte"])
def test_a_malformed_response_head_is_a_502_and_its_connection_is_dropped(inside, world, is_split):
    client = inside.http1(port=80)
    for name, head in BAD_RESPONSE_HEADS.items():
        @world.api.on("/bad")
        def _(exchange, head=head + b"\r\n"):
            if is_split:
                inside.trickle(exchange.socket, head)
            exchange.send((b"" if is_split else head) + b"0\r\n\r\n" + POISON)
            exchange.await_abort()

        assert client.ask("/bad").refusal == (502, "upstream-protocol"), name
        assert client.ask().body.decode() == world.api.greeting, name
    world.api.wait_for(lambda: all(each.is_closed for each in world.api.connections[:-1]))
    assert len(inside.finish().where(kind="request", code="upstream-protocol")) == len(BAD_RESPONSE_HEADS)


def test_a_malformed_chunk_in_a_response_breaks_the_transfer(inside, world):
    whole = []
    for name, body in BAD_CHUNKS.items():
        response = OK + CHUNKED + b"\r\n" + body + POISON
        world.api.on("/bad")(lambda exchange, response=response: exchange.send(response))
        try:
            whole.append((name, inside.http1(port=80).ask("/bad")))
        except Broken:
            assert inside.http1(port=80).ask().body.decode() == world.api.greeting, name
    assert whole == []
    assert sum("malformed" in each.get("aborted", "") for each in inside.finish()) == len(BAD_CHUNKS)


@pytest.mark.parametrize("is_late", [False, True], ids=["at once", "when pooled"])
@pytest.mark.parametrize("method, response, body", [
    ("GET", OK + b"Content-Length: 2\r\n\r\nok", b"ok"),
    ("GET", OK + CHUNKED + b"\r\n2\r\nok\r\n0\r\n\r\n", b"ok"),
    ("HEAD", OK + b"Content-Length: %d\r\n\r\n" % len(POISON), b""),
    ("GET", b"HTTP/1.1 204 None\r\nContent-Length: %d\r\n\r\n" % len(POISON), b""),
], ids=["length", "chunks", "HEAD", "204"])
def test_what_follows_a_response_never_answers_the_next(inside, world, method, response, body, is_late):
    is_pooled = threading.Event()

    @world.api.on("/surplus")
    def _(exchange):
        exchange.send(response if is_late else response + POISON)
        if is_late and is_pooled.wait(TIMEOUT_S):
            exchange.send(POISON)
        exchange.await_abort()

    client = inside.http1()
    assert client.ask("/surplus", method).body == body
    is_pooled.set()
    world.api.wait_for(lambda: world.api.requests[0].is_aborted)
    assert client.ask().body.decode() == world.api.greeting
    assert [each["received"] for each in inside.finish().where(kind="response")] == [
        len(body), len(world.api.greeting)]


def test_a_switch_to_another_protocol_than_websocket_is_a_502(inside, world):
    world.api.on("/")(lambda exchange: exchange.inform(101, {"connection": "upgrade", "upgrade": "h2c"}))
    response = inside.http1().ask(headers={"Connection": "upgrade", "Upgrade": "websocket"})
    assert response.refusal == (502, "upstream-protocol")
    world.api.wait_for(lambda: world.api.connections[0].is_closed)
    inside.finish().one(kind="request", code="upstream-protocol")
