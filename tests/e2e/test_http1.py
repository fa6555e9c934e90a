"""HTTP/1.0 and 1.1 as they are rightly spoken: framing, closing and pooling."""

import threading

import pytest

from harness.call import Broken, numbered_blocks, sha256_of
from harness.clients import REAL_KEY
from harness.inside import Inside
from harness.network import TIMEOUT_S
from harness.usage import MIB
from harness.world import API, OTHER

HOST = b"Host: api.example.test\r\n"
plain_and_tls = pytest.mark.parametrize("port", [80, 443])


def answer_and_close(origin, data, **how):
    @origin.on("/closes")
    def _(exchange):
        exchange.send(data)
        exchange.hang_up(**how)


def test_pipelined_requests_are_each_judged_and_answered_in_order(inside, world):
    world.api.on("*")(lambda exchange: exchange.reply(200, exchange.request.path + str(exchange.read_body())))
    client = inside.http1()
    client.raw(b"GET /a HTTP/1.1\r\n" + HOST + b"\r\n"
               b"POST /b HTTP/1.1\r\n" + HOST + b"Content-Length: 2\r\n\r\nhi\r\n"
               b"GET /c HTTP/1.1\r\nHost: denied.example.test\r\n\r\n"
               b"PUT /d HTTP/1.1\r\n" + HOST + b"Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n")
    a, b, c, d = (client.raw().response() for _ in range(4))
    assert (a.body, b.body, c.refusal, d.body) == (b"/ab''", b"/bb'hi'", (421, "host-mismatch"), b"/db'x'")
    assert [each.path for each in world.api.requests] == ["/a", "/b", "/d"]
    assert [(each["path"], each["decision"]) for each in inside.finish().where(kind="request")] == [
        ("/a", "allow"), ("/b", "allow"), ("/c", "deny"), ("/d", "allow")]


def test_the_body_of_a_refused_request_is_never_read_as_the_next_request(inside, world):
    hidden = b"GET /hidden HTTP/1.1\r\n" + HOST + b"\r\n"
    client = inside.http1(port=80)
    call = client.raw(b"POST / HTTP/1.1\r\nHost: denied.example.test\r\nContent-Length: %d\r\n\r\n%s"
                      % (len(hidden), hidden))
    assert call.response().refusal == (403, "host-not-allowed") and client.is_closed()
    inside.finish().one(kind="request")
    assert world.api.connections == world.denied.connections == []


def test_chunks_are_written_afresh_without_their_extensions(inside, world):
    @world.api.on("/")
    def _(exchange):
        exchange.read_body()
        exchange.send(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n04;x=1\r\ndown\r\n0;y\r\n\r\n")

    call = inside.http1().raw(b"POST / HTTP/1.1\r\n" + HOST + b"Transfer-Encoding: Chunked\r\n\r\n"
                              b'00A;name="quoted"\r\n0123456789\r\n0;last\r\n\r\n')
    assert call.response().body == b"down"
    assert world.api.received.endswith(b"chunked\r\n\r\na\r\n0123456789\r\n0\r\n\r\n")
    inside.finish().one(kind="response", sent=10, received=4)


@plain_and_tls
def test_a_request_that_comes_byte_by_byte_is_the_same_request(inside, world, port):
    request = (b"PUT /a?b HTTP/1.1\r\n" + HOST + b"Transfer-Encoding: chunked\r\n\r\n"
               b"2\r\nhi\r\n0\r\nA: b\r\n\r\n")
    client = inside.http1(port=port)
    assert client.raw(request).response().status == 200
    inside.trickle(client.socket, request)
    assert client.raw().response().status == 200
    whole, split = ((each.head, each.body, each.trailers.items()) for each in world.api.requests)
    assert whole == split
    assert len(inside.finish().where(kind="response", sent=2)) == 2


def test_fields_of_one_hop_are_dropped_both_ways(inside, world):
    hop = [("Connection", "x-hop, keep-alive"), ("X-Hop", "1"), ("Keep-Alive", "timeout=5"),
           ("Proxy-Connection", "keep-alive"), ("Connection", "x-second"), ("X-Second", "1"), ("X-Kept", "1")]
    world.api.on("/")(lambda exchange: exchange.reply(200, "", hop))
    response = inside.http1().ask(headers=[*hop, ("Proxy-Authorization", "Basic eDp5"), ("TE", "gzip")])
    assert world.api.requests[0].headers.keys() == ["Host", "X-Kept"]
    assert response.headers.keys() == ["X-Kept", "Content-Length"]


def test_naming_host_or_length_in_connection_does_not_remove_them(inside, world):
    assert inside.http1().ask("/", "POST", {"Connection": "host, content-length"}, b"body").status == 200
    assert (world.api.requests[0].headers["host"], world.api.requests[0].body) == (API, b"body")


@pytest.mark.parametrize("line, target", [
    (b"GET https://api.example.test/a?b", "/a?b"), (b"GET https://API.example.test", "/"),
    (b"GET https://api.example.test?b", "/?b"), (b"OPTIONS *", "*")])
def test_other_forms_of_target_reach_the_origin_in_its_own_form(inside, world, line, target):
    assert inside.http1().raw(line + b" HTTP/1.1\r\n" + HOST + b"\r\n").response().status == 200
    assert world.api.requests[0].target == target
    inside.finish().one(kind="request", path=target.partition("?")[0])


@plain_and_tls
def test_an_http_1_0_client_needs_no_host_and_gets_no_chunks_or_1xx(inside, world, port):
    @world.api.on("/")
    def _(exchange):
        exchange.inform(103)
        exchange.reply(200, [b"a", b"b"])

    response = inside.http1(port=port).raw(b"GET / HTTP/1.0\r\n\r\n").response()
    assert (response.status, response.body, response.headers["transfer-encoding"]) == (200, b"ab", None)
    assert world.api.requests[0].head == b"GET / HTTP/1.1\r\n" + HOST + b"\r\n"
    inside.finish().one(kind="request", host=API, decision="allow")


@plain_and_tls
def test_an_http_1_0_client_can_tell_a_body_that_was_cut(inside, world, port):
    answer_and_close(world.api, b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n")
    with pytest.raises(Broken):
        inside.http1(port=port).raw(b"GET /closes HTTP/1.0\r\n\r\n").response()
    assert "origin" in inside.finish().one(kind="response")["aborted"]


def test_a_connection_is_kept_or_closed_as_the_client_asks(inside, world):
    client = inside.http1()
    response = client.raw(b"GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n").response()
    assert response.headers["connection"] == "keep-alive"
    assert client.ask(headers={"Connection": "close"}).headers["connection"] == "close"
    assert client.is_closed()
    client = inside.http1()
    assert client.raw(b"GET / HTTP/1.0\r\n\r\n").response().status == 200 and client.is_closed()
    assert (len(world.api.requests), len(world.api.connections)) == (3, 1)


def test_an_http_1_0_origins_connection_is_not_used_again(inside, world):
    world.api.on("/")(lambda exchange: exchange.send(b"HTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\nold"))
    assert [inside.http1().ask().body for _ in range(2)] == [b"old", b"old"]
    assert len(world.api.connections) == 2


@plain_and_tls
@pytest.mark.parametrize("version", [b"1.0", b"1.1"])
def test_a_body_may_end_at_the_close(inside, world, port, version):
    answer_and_close(world.api, b"HTTP/%s 200 OK\r\n\r\nall of it" % version, close_notify=True)
    assert inside.http1(port=port).ask("/closes").body == b"all of it"
    inside.finish().one(kind="response", received=9, aborted=None)


def test_without_close_notify_the_client_gets_the_body_and_judges_its_end(inside, world):
    answer_and_close(world.api, b"HTTP/1.1 200 OK\r\n\r\nperhaps all")
    call = inside.http1().send("/closes")
    assert (call.head().status, call.read(11)) == (200, b"perhaps all")
    with pytest.raises(Broken) as broken:
        list(call.pieces)
    assert "EOF" in str(broken.value.__cause__)
    assert "aborted" in inside.finish().one(kind="response", received=11)


@plain_and_tls
def test_a_reset_does_not_pass_for_the_close_that_ends_a_body(inside, world, port):
    answer_and_close(world.api, b"HTTP/1.1 200 OK\r\n\r\nhalf", reset=True)
    with pytest.raises(Broken):
        inside.http1(port=port).ask("/closes")
    assert "reset" in inside.finish().one(kind="response")["aborted"]


@plain_and_tls
def test_an_origin_may_close_straight_after_its_last_byte(inside, world, port):
    body = b"".join(numbered_blocks(8 * MIB))
    answer_and_close(world.api, b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body) + body)
    client = inside.http1(port=port)
    assert sha256_of([client.ask("/closes").body]) == sha256_of([body])
    assert client.ask().status == 200
    inside.finish().one(kind="response", received=len(body), aborted=None)


@plain_and_tls
def test_a_client_that_shuts_its_write_side_gets_the_whole_reply(timed, world, port):
    has_shut = threading.Event()
    world.api.on("/")(lambda exchange: has_shut.wait(TIMEOUT_S) and exchange.reply(200, bytes(MIB)))
    client = timed.http1(port=port)
    call = client.send()
    client.half_close()
    timed.settle()
    has_shut.set()
    assert call.response().body == bytes(MIB) and client.is_closed()
    timed.advance(31)
    world.api.wait_for(lambda: world.api.connections[0].is_closed)
    timed.finish().one(kind="response", received=MIB, aborted=None)


@pytest.mark.parametrize("tokens", [[b"token"], []], ids=["sending", "silent"])
def test_a_client_that_simply_closes_stops_the_origin(inside, world, tokens):
    has_closed = threading.Event()

    @world.api.on("/")
    def _(exchange):
        exchange.begin()
        has_closed.wait(TIMEOUT_S)
        for token in tokens:
            exchange.write(token)
        exchange.await_abort()

    client = inside.http1()
    assert client.send().head().status == 200
    client.close()
    has_closed.set()
    world.api.wait_for(lambda: world.api.requests[0].is_aborted)
    assert "client" in inside.finish().one(kind="response")["aborted"]


def test_an_early_answer_survives_the_reset_of_an_upload_in_full_flow(keymoat, world):
    answer_and_close(world.api, b"HTTP/1.1 413 No\r\nContent-Length: 3\r\nConnection: close\r\n\r\nbig")
    result = keymoat.run("head -c 64M /dev/zero | curl -sS --http1.1 -H Expect: -T - -w ' %{http_code}' "
                         "https://api.example.test/closes", ["--allow", API])
    assert result.stdout == "big 413", result
    assert result.log.one(kind="response", status=413)["sent"] < 64 * MIB


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize("how", [{}, {"close_notify": True}, {"reset": True}], ids=str)
def test_a_pooled_connection_that_the_origin_closed_is_replaced(inside, world, how, method):
    is_pooled = threading.Event()

    @world.api.on("/closes")
    def _(exchange):
        exchange.reply(200)
        is_pooled.wait(TIMEOUT_S)
        exchange.hang_up(**how)

    client = inside.http1()
    assert client.ask("/closes").status == 200
    is_pooled.set()
    world.api.wait_for(lambda: world.api.connections[0].is_closed)
    inside.settle()
    assert client.ask("/", method).status == 200
    assert len(world.api.connections) == 2 and not inside.finish().where(decision="deny")


@pytest.mark.parametrize("method, body, status, times", [
    ("GET", b"", 200, 2), ("POST", b"", 502, 1), ("POST", b"pay", 502, 1), ("PATCH", b"", 502, 1)])
def test_when_a_pooled_connection_dies_only_a_harmless_request_is_repeated(inside, world, method, body,
                                                                           status, times):
    @world.api.on("/second")
    def _(exchange):
        exchange.read_body()
        if exchange.request.connection is world.api.connections[0]:
            exchange.hang_up()
        else:
            exchange.reply(200)

    client = inside.http1()
    assert client.ask().status == 200
    assert client.ask("/second", method, {"x-api-key": inside.key}, body).status == status
    log = inside.finish()
    assert [each.headers["x-api-key"] for each in world.api.requests[1:]] == [REAL_KEY] * times
    assert len(log.where(req=2, code="upstream-protocol")) == (status == 502)


@pytest.mark.parametrize("method, status", [("GET", 200), ("POST", 404)])
def test_a_connection_whose_origin_may_have_ignored_a_body_is_not_used_again(inside, world, method, status):
    world.api.on("/odd")(lambda exchange: (exchange.read_body(), exchange.reply(status)))
    client = inside.http1()
    assert (client.ask("/odd", method, body=b"GET /x").status, client.ask().status) == (status, 200)
    assert len(world.api.connections) == 2


def test_a_request_is_repeated_only_once(inside, world):
    answer_and_close(world.api, b"")
    client = inside.http1()
    assert (client.ask().status, client.ask("/closes").refusal) == (200, (502, "upstream-protocol"))
    assert [each.path for each in world.api.requests] == ["/", "/closes", "/closes"]


def test_a_tls_session_is_resumed_only_for_the_name_that_it_was_made_for(keymoat, world):
    world.resolver.set(OTHER, world.api.address)
    world.api.present("good", [API, OTHER])
    world.api.on("/")(lambda exchange: exchange.reply(200, "", {"connection": "close"}))
    with Inside(keymoat, options=["--allow", API, "--allow", OTHER]) as inside:
        assert [inside.http1(name).ask().status for name in (API, API, OTHER, OTHER, API)] == [200] * 5
    assert [(each.sni, each.is_resumed) for each in world.api.connections] == [
        (API, False), (API, True), (OTHER, False), (OTHER, True), (API, True)]
