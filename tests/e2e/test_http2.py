"""HTTP/2 as it is rightly spoken: many streams on one connection, to the proxy and from it."""

import itertools
import threading

import hpack
import pytest
from h2.errors import ErrorCodes

from harness.call import Broken, numbered_blocks, sha256_of
from harness.clients import REAL_KEY, WITH_KEY
from harness.inside import Inside
from harness.network import TIMEOUT_S
from harness.usage import MIB
from harness.world import API, DENIED, OTHER
from harness.websocket import frame

HOP = {"Connection": "keep-alive", "Keep-Alive": "timeout=5", "Proxy-Connection": "close", "X-Kept": "1"}
CLIENTS = {"h1": Inside.http1, "h2": Inside.http2}
either_client = pytest.mark.parametrize("open_client", CLIENTS.values(), ids=CLIENTS)


@pytest.fixture
def origin(world):
    world.api.offer_http2()
    return world.api


def echo_body(exchange):
    exchange.reply(200, exchange.read_body())


def test_curl_speaks_http2_unasked_and_so_does_the_proxy(keymoat, origin):
    result = keymoat.run(f'curl -sS -H "x-api-key: $KEY" -w "%{{http_version}}" https://{API}/', **WITH_KEY)
    assert result.stdout == origin.greeting + "2"
    assert [(each.version, each.headers["x-api-key"]) for each in origin.requests] == [("HTTP/2", REAL_KEY)]
    result.log.one(kind="request", secrets=["KEY"])


def test_every_stream_of_a_connection_is_judged_by_itself(keymoat, world, origin):
    policy = {"secrets": {"KEY": {"hosts": [API]}},
              "tasks": {"default": {"secrets": ["KEY"], "allow": [API, OTHER],
                                    "deny": [{"host": API, "paths": ["/admin"]}]}}}
    cases = 2 * [("/", API, 200, "allowed"), ("/admin", API, 403, "denied-by-rule"),
                 ("/", OTHER, 421, "host-mismatch"), ("/", DENIED, 421, "host-mismatch"),
                 ("/", API + ":8443", 421, "host-mismatch"), ("/", API.upper() + ".", 200, "allowed")]
    with Inside(keymoat, options=[], policy=policy) as inside:
        client = inside.http2()
        calls = [client.send(path, "POST", {":authority": host, "x-api-key": inside.key}, b"body")
                 for path, host, *_ in cases]
        assert [call.response().status for call in calls] == [status for *_, status, _ in cases]
        assert [each["code"] for each in inside.finish().where(kind="request", conn=1)] == [
            code for *_, code in cases]
    assert [(each.path, each.headers["host"], each.headers["x-api-key"]) for each in origin.requests] == [
        ("/", API, REAL_KEY)] * 4
    assert world.other.connections == world.denied.connections == []


def test_a_denied_host_gets_a_readable_refusal(inside, world):
    response = inside.http2(DENIED).ask()
    assert response.refusal == (403, "host-not-allowed") and b"Ask the operator" in response.body
    inside.finish().one(kind="request", host=DENIED, decision="deny")
    assert world.denied.connections == []


def test_a_scheme_of_https_does_not_make_plain_http2_fit_for_a_key(inside, origin):
    response = inside.http2(port=80).ask(headers={":scheme": "https", "x-api-key": inside.key})
    assert response.refusal == (403, "secret-plaintext")
    inside.finish().one(kind="request", code="secret-plaintext")
    assert origin.connections == []


def test_split_cookies_are_joined_for_http1(inside, world):
    assert inside.http2().ask(headers=[("cookie", "a=1"), ("x", "y"), ("cookie", "b=2")]).status == 200
    assert world.api.requests[0].headers.get_all("cookie") == ["a=1; b=2"]


def test_an_origins_fields_that_http2_forbids_do_not_cross_into_it(inside, world):
    world.api.on("/")(lambda exchange: exchange.reply(200, [b"chunk"], HOP))
    response = inside.http2().ask()
    assert (response.headers.items(), response.body) == ([("x-kept", "1")], b"chunk")


def test_nor_do_a_clients(inside, origin):
    call = inside.http1().begin("/", "POST", {**HOP, "TE": "gzip"}, length=None)
    call.end()
    assert call.response().status == 200 and origin.requests[0].headers.keys() == ["host", "x-kept"]


@either_client
def test_a_real_key_never_enters_the_origins_compression_table(inside, origin, open_client):
    client = open_client(inside)
    headers = {"x-api-key": inside.key, "authorization": f"Bearer {inside.key}"}
    assert [client.ask(headers=headers).status for _ in range(2)] == [200, 200]
    with_key = [field for each in origin.requests for field in each.fields if REAL_KEY.encode() in field[1]]
    assert [type(field) for field in with_key] == [hpack.NeverIndexedHeaderTuple] * 4


@either_client
def test_many_clients_requests_share_one_upstream_connection(inside, origin, open_client):
    all_are_in = threading.Barrier(20)

    @origin.on("/together")
    def _(exchange):
        all_are_in.wait(TIMEOUT_S)
        echo_body(exchange)

    assert open_client(inside).ask().status == 200
    bodies = [b"%d" % number for number in range(all_are_in.parties)]
    calls = [open_client(inside).send("/together", "POST", body=body) for body in bodies]
    assert [call.response().body for call in calls] == bodies
    assert len(origin.connections) == 1
    assert len({each["conn"] for each in inside.finish().where(kind="response")}) == 1 + len(bodies)


def test_a_burst_of_first_requests_does_not_dial_once_for_each(inside, origin):
    client = inside.http2()
    assert [call.response().status for call in [client.send() for _ in range(100)]] == [200] * 100
    assert len(origin.connections) == 1 and len(inside.finish().where(kind="response", status=200)) == 100


def test_streams_to_an_http1_origin_do_not_wait_for_each_other(inside, world):
    all_are_in = threading.Barrier(20)
    world.api.on("/")(lambda exchange: (all_are_in.wait(TIMEOUT_S), exchange.reply(200)))
    client = inside.http2()
    assert [call.response().status for call in [client.send() for _ in range(20)]] == [200] * 20
    assert len(inside.finish().where(kind="response", conn=1)) == len(world.api.connections) == 20


def test_an_origins_limit_on_streams_is_kept_and_holds_nobody_up(inside, world):
    world.api.offer_http2(max_streams=2)  # h2 fails the mock if more are opened
    all_are_in = threading.Barrier(7)
    world.api.on("/")(lambda exchange: (all_are_in.wait(TIMEOUT_S), echo_body(exchange)))
    client = inside.http2()
    calls = [client.send("/", "POST", body=b"%d" % number) for number in range(7)]
    assert [call.response().body for call in calls] == [b"%d" % number for number in range(7)]
    assert len(world.api.connections) >= 4 and not inside.finish().where(decision="deny")


def test_a_download_that_nobody_reads_stalls_its_origin_and_not_its_neighbours(inside, origin):
    sent = []
    origin.on("/stalls")(lambda exchange: exchange.reply(
        200, (sent.append(len(block)) or block for block in numbered_blocks(16 * MIB))))
    origin.on("/flows")(lambda exchange: exchange.reply(200, bytes(4 * MIB)))
    client = inside.http2()
    stalled = client.send("/stalls")
    assert inside.await_standstill(lambda: sum(sent)) < 8 * MIB
    assert client.ask("/flows").body == inside.http1().ask("/flows").body == bytes(4 * MIB)
    assert sum(sent) < 8 * MIB and len(origin.connections) == 1
    assert sha256_of([stalled.response().body]) == sha256_of(numbered_blocks(16 * MIB))
    inside.finish().one(kind="response", received=16 * MIB, aborted=None)


def test_an_upload_that_nobody_reads_stalls_its_client_and_not_its_neighbours(inside, origin):
    may_read, sent = threading.Event(), []
    origin.on("/stalls")(lambda exchange: may_read.wait(TIMEOUT_S) and echo_body(exchange))
    client = inside.http2()
    stalled = client.begin("/stalls", "PUT", length=None)

    def upload():
        for block in numbered_blocks(16 * MIB):
            stalled.write(block)
            sent.append(len(block))
        stalled.end()

    threading.Thread(target=upload, daemon=True).start()
    assert inside.await_standstill(lambda: sum(sent)) < 4 * MIB
    assert client.ask("/flows", "PUT", body=bytes(4 * MIB)).status == 200
    assert sum(sent) < 4 * MIB and len(origin.connections) == 1
    may_read.set()
    assert stalled.response().status == 200
    assert origin.requests[0].body_sha256 == sha256_of(numbered_blocks(16 * MIB))
    inside.finish().one(kind="response", sent=16 * MIB, aborted=None)


def test_trailers_with_no_body_or_in_place_of_a_head_keep_their_form(inside, origin):
    origin.on("/only")(lambda exchange: exchange.stream.send_head({":status": 200, "grpc-status": 5}, True))
    origin.on("/empty")(lambda exchange: (exchange.begin(), exchange.end({"grpc-status": 0})))
    client = inside.http2()
    only, empty = (client.send(path, "POST", {"te": "trailers"}, b"call") for path in ("/only", "/empty"))
    assert (only.response().headers.items(), only.stream.is_only_a_head) == ([("grpc-status", "5")], True)
    assert (empty.response().body, empty.trailers.items()) == (b"", [("grpc-status", "0")])
    assert len(inside.finish().where(kind="response", status=200, received=0, aborted=None)) == 2


def test_a_reset_ends_only_its_own_stream_on_both_sides(inside, origin):
    @origin.on("/")
    def _(exchange):
        exchange.begin()
        for piece in exchange.body_blocks():
            if piece == b"fail":
                return exchange.abort(ErrorCodes.INTERNAL_ERROR)
            exchange.write(piece)
        exchange.end()

    origin.on("/waits")(lambda exchange: (exchange.begin(), exchange.await_abort()))
    client = inside.http2()
    cancelled, failed, kept = (client.begin(path, "POST", length=None) for path in ("/waits", "/", "/"))
    assert [call.head().status for call in (cancelled, failed, kept)] == [200] * 3
    cancelled.abort()
    origin.wait_for(lambda: any(each.is_aborted for each in origin.requests))
    failed.write(b"fail")
    with pytest.raises(Broken):
        list(failed.pieces)
    assert failed.stream.reset_code not in (None, ErrorCodes.NO_ERROR, ErrorCodes.REFUSED_STREAM)
    kept.write(b"fine")
    kept.end()
    assert list(kept.pieces) == [b"fine"] and not origin.connections[0].is_closed
    causes = [each.get("aborted", "") for each in inside.finish().where(kind="response")]
    assert ["client" in causes[0], "origin" in causes[1], causes[2]] == [True, True, ""]


def test_a_body_that_ends_at_the_origins_close_ends_its_stream(inside, world):
    @world.api.on("/")
    def _(exchange):
        exchange.send(b"HTTP/1.0 200 OK\r\n\r\nall of it")
        exchange.hang_up(close_notify=True)

    client = inside.http2()
    assert [client.ask().body for _ in range(2)] == [b"all of it"] * 2
    assert len(inside.finish().where(kind="response", received=9, aborted=None)) == 2


def test_a_websocket_takes_http1_to_an_origin_that_offers_http2(inside, origin):
    @origin.on("/socket")
    def _(exchange):
        exchange.inform(101, {"connection": "upgrade", "upgrade": "websocket"})
        exchange.send(frame(1, exchange.reader.read(4).upper()))
        exchange.hang_up(close_notify=True)

    client = inside.http1()
    assert client.ask().status == 200
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "x-api-key": inside.key}
    assert client.send("/socket", headers=upgrade).head().status == 101
    client.raw(b"ping")
    assert client.reader.read() == frame(1, b"PING") and inside.http1().ask().status == 200
    assert [each.version for each in origin.requests] == ["HTTP/2", "HTTP/1.1", "HTTP/2"]
    assert origin.requests[1].headers["x-api-key"] == REAL_KEY
    inside.finish().one(kind="response", status=101, sent=4, received=6)


def test_plain_http2_by_prior_knowledge_stays_http2_and_http1_stays_http1(inside, world, origin):
    clients = inside.http2(port=80), inside.http1(port=80)
    for client in itertools.chain(clients, clients):
        assert client.ask("/", "POST", body=b"plain").status == 200
    assert clients[0].ask(headers={":authority": DENIED}).refusal == (403, "host-not-allowed")
    assert [(each.version, each.body) for each in origin.requests] == [
        ("HTTP/2", b"plain"), ("HTTP/1.1", b"plain")] * 2
    assert dict(origin.requests[0].fields)[b":scheme"] == b"http" and world.denied.connections == []
    assert len(inside.finish().where(kind="request", port=80)) == 5
