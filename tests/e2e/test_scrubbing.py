"""A real key that an origin sends back never gets in. The unit tests go through every split and encoding."""

import base64
import gzip
import json
import struct
import threading
import zlib
from urllib.parse import quote, unquote

import brotli
import pytest
import zstandard

from harness.call import Broken
from harness.clients import REAL_KEY, WITH_KEY, output_of
from harness.inside import Inside
from harness.network import TIMEOUT_S
from harness.usage import MIB, is_sanitized, peak_resident_bytes
from harness.websocket import SWITCH, WEBSOCKET, frame, read_frame, read_message

KEY = REAL_KEY.encode()
JSON, FILE = {"content-type": "application/json"}, {"content-type": "application/octet-stream"}
PACKERS = {"gzip": gzip.compress, "deflate": zlib.compress, "zstd": zstandard.compress,
           "br": lambda data: brotli.compress(data, quality=1)}


def policy_with(**secret):
    return {"secrets": {"KEY": {"hosts": ["api.example.test"], **secret}},
            "tasks": {"default": {"secrets": ["KEY"], "allow": ["example.test"]}}}


def answer(origin, body, headers=JSON, status=200):
    origin.on("/")(lambda exchange: exchange.reply(status, body, headers))


def what_arrives(call):
    """The pieces of a body that must break off."""
    arrived = b""
    with pytest.raises(Broken):
        call.head()
        for piece in call.pieces:
            arrived += piece
    return arrived


def test_an_echo_in_headers_body_and_trailers_becomes_the_fake(inside, world, connect):
    @world.api.on("/")
    def _(exchange):
        key = exchange.request.headers["x-api-key"]
        exchange.inform(103, {"link": f"</{key}>"})
        exchange.begin(200, {"x-echo": f"was {key}", "x-request-id": key})
        for byte in f"<{key}>".encode():
            exchange.write(bytes([byte]))
        exchange.end({"x-late": key})

    call = connect(inside).send(headers={"x-api-key": inside.key, "te": "trailers"})
    assert call.head().headers["link"] == f"</{inside.key}>"
    response = call.response()
    assert (response.headers["x-echo"], call.trailers["x-late"]) == (f"was {inside.key}", inside.key)
    assert response.body == f"<{inside.key}>".encode()
    log = inside.finish()
    assert log.one(kind="response")["scrubbed"] == 5 and REAL_KEY not in log.text
    alert = log.where(kind="alert")[0]
    assert (alert["signal"], alert["secrets"], alert["host"]) == ("scrubbed", ["KEY"], "api.example.test")
    assert "sent back the real key of KEY" in inside.run.stderr


@pytest.mark.both_users
def test_curl_sees_the_fake_in_the_status_line_and_the_basic_value_that_keymoat_built(keymoat, world):
    @world.api.on("/")
    def _(exchange):
        value = exchange.request.headers["authorization"].encode()
        exchange.send(b"HTTP/1.1 401 No %s\r\ncontent-length: %d\r\n\r\n%s" % (KEY, len(value), value))

    fetch = 'echo $KEY; curl -sSi --http1.1 -u "me:$KEY" https://api.example.test/'
    fake, status, length, _, body = output_of(keymoat.run(fetch, **WITH_KEY))
    assert (status, length.lower()) == (f"HTTP/1.1 401 No {fake}", f"content-length: {len(body)}")
    assert base64.b64decode(body.split()[1]).decode() == f"me:{fake}"
    assert REAL_KEY in keymoat.outside(fetch).stdout


@pytest.mark.parametrize("real", ["short-key", "made/up+key/with/slashes/0123456789==",
                                  "pass \"wörd\" 🔑 0123456789"])
def test_a_key_that_changes_length_is_replaced_in_a_sized_body(keymoat, world, real):
    def echo(key):
        return [key, quote(key, safe=""), base64.b64encode(f"me:{key}".encode()).decode()]

    answer(world.api, json.dumps(echo(real)).replace("/", "\\/").encode())
    with Inside(keymoat, env={"KEY": real}) as inside:
        client = inside.http1()
        for _ in range(2):
            plain, percent, basic = json.loads(client.ask().body)
            assert [plain, unquote(percent), basic] == [inside.key, *echo(inside.key)[::2]]


@pytest.mark.parametrize("coding", PACKERS)
def test_compressed_text_arrives_decoded_and_clean(inside, world, connect, coding):
    answer(world.api, PACKERS[coding](b"x" * 100_000 + KEY + b"!"), {**JSON, "content-encoding": coding})
    client = connect(inside)
    for _ in range(2):
        response = client.ask()
        assert response.body == b"x" * 100_000 + inside.key.encode() + b"!"
        assert "content-encoding" not in response.headers


def test_a_head_does_not_tell_how_well_a_text_compresses(inside, world, connect):
    client, packed = connect(inside), gzip.compress(KEY)
    answer(world.api, packed, {**JSON, "content-encoding": "gzip"})
    headers = client.ask("/", "HEAD").headers
    assert "content-length" not in headers and "content-encoding" not in headers
    answer(world.api, packed, {**FILE, "content-encoding": "gzip"})
    assert client.ask("/", "HEAD").headers["content-length"] == str(len(packed))


@pytest.mark.parametrize("coding, body", [
    ("GZIP", gzip.compress(KEY[:20]) + gzip.compress(KEY[20:])), ("identity, x-gzip", gzip.compress(KEY)),
    ("deflate", zlib.compress(KEY, wbits=-15)),
    ("zstd", zstandard.compress(KEY[:9]) + zstandard.compress(KEY[9:]))],
    ids=["two members", "other spelling", "bare deflate", "two frames"])
def test_each_form_of_a_coding_is_read(inside, world, coding, body):
    answer(world.api, body, {"content-encoding": coding})
    assert inside.http1().ask().body == inside.key.encode()


@pytest.mark.parametrize("coding, headers", [
    *[(coding, {**JSON, "content-encoding": coding, "content-digest": "sha-256=:x:"}) for coding in PACKERS],
    ("gzip", FILE), ("zstd", FILE)], ids=str)
def test_a_download_passes_unchanged_or_stops_before_its_key(inside, world, coding, headers):
    filler = base64.b64encode(world.api.greeting.encode() + bytes(range(256)) * 2000)
    clean, dirty = PACKERS[coding](filler), PACKERS[coding](filler + b" " + KEY + filler)
    answer(world.api, clean, headers)
    response = inside.http1().ask()
    assert response.body == clean and headers.items() <= set(response.headers.items())
    assert response.headers["content-length"] == str(len(clean))

    answer(world.api, dirty, headers)
    assert len(what_arrives(inside.http1().send())) < len(dirty)
    log = inside.finish()
    assert "real key of KEY" in log.one(kind="response", scrubbed=1)["aborted"] and log.one(kind="alert")


@pytest.mark.parametrize("body", [b"\x1fnot gzip " + KEY, b"(not zstd) " + KEY, gzip.compress(b"cut")[:-4]],
                         ids=len)
def test_a_file_that_only_looks_compressed_is_scanned_as_it_is(inside, world, body):
    answer(world.api, body, FILE)
    assert inside.http1().ask().body == body.replace(KEY, inside.key.encode())


def test_a_hit_that_does_not_fit_the_framing_aborts(keymoat, world):
    answer(world.api, b"before short-key after", FILE)
    with Inside(keymoat, env={"KEY": "short-key"}) as inside:
        assert b"short" not in what_arrives(inside.http1().send())
        assert "can't take its place" in inside.finish().one(kind="response")["aborted"]


@pytest.mark.parametrize("status, coding", [(200, "compress"), (200, "gzip, br"), (206, "gzip")])
def test_an_encoding_that_cannot_be_read_is_refused(keymoat, world, status, coding):
    for origin in world.api, world.other:
        answer(origin, b"unreadable", {"content-encoding": coding}, status)
    with Inside(keymoat, options=[], policy=policy_with()) as inside:
        refused = inside.http1().ask()
        assert refused.refusal == (502, "upstream-protocol") and b"scrub: false" in refused.body
        assert inside.http1("other.example.test").ask().body == b"unreadable"


def test_a_transfer_coding_cannot_hide_a_key(inside, world):
    body = gzip.compress(KEY)
    world.api.on("/")(lambda exchange: exchange.send(
        b"HTTP/1.1 200 OK\r\ntransfer-encoding: gzip, chunked\r\n\r\n"
        b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)))
    assert inside.http1().ask().refusal == (502, "upstream-protocol")


@pytest.mark.parametrize("body", [gzip.compress(b"x" * 99 + KEY, 0)[:-20], gzip.compress(b"x") + b"junk"],
                         ids=len)
def test_a_damaged_compressed_body_stays_visibly_broken(inside, world, body):
    answer(world.api, body, {"content-encoding": "gzip"})
    assert KEY[:14] not in what_arrives(inside.http1().send())


def test_a_request_asks_only_for_what_can_be_read(inside, world):
    client = inside.http1()
    for headers in [{"accept-encoding": "gzip,br;q=0.5"}, {"accept-encoding": "dcz, zstd, *"},
                    {"accept-encoding": "gzip", "range": "bytes=5-"}]:
        client.ask(headers=headers)
    assert [each.headers["accept-encoding"] for each in world.api.requests] == [
        "gzip,br;q=0.5", "zstd", "identity"]


def test_scrub_false_lets_everything_pass(keymoat, world):
    answer(world.api, KEY, {"content-encoding": "compress"})
    with Inside(keymoat, options=[], policy=policy_with(scrub=False)) as inside:
        assert inside.http1().ask().body == KEY


def gzip_stream():
    packer = zlib.compressobj(wbits=31)
    return lambda event: packer.compress(event) + packer.flush(zlib.Z_SYNC_FLUSH)


@pytest.mark.parametrize("headers, event, packer", [
    ({"content-type": "text/event-stream"}, b"data: %s\n\n", lambda: bytes),
    ({"content-type": "text/event-stream", "cache-control": "no-transform", "content-encoding": "gzip"},
     b"data: %s\n\n", gzip_stream),
    (JSON, b'{"text":"%s"}', lambda: bytes),
    ({"content-type": "application/grpc"}, struct.pack(">BI", 0, len(KEY)) + b"%s", lambda: bytes),
    ({"content-type": "application/vnd.amazon.eventstream"}, struct.pack(">I", len(KEY) + 8) + b"%s_crc",
     lambda: bytes)], ids=["events", "gzipped events", "JSON", "gRPC", "AWS events"])
def test_no_event_waits_for_the_next(inside, world, headers, event, packer):
    has_arrived = threading.Semaphore(0)

    @world.api.on("/")
    def _(exchange):
        pack = packer()
        exchange.begin(200, headers)
        for _ in range(2):
            exchange.write(pack(event % KEY))
            assert has_arrived.acquire(timeout=TIMEOUT_S)
        exchange.abort()

    call = inside.http1().send()
    call.head()
    for _ in range(2):
        assert call.read(len(event % KEY)) == event % inside.key.encode()
        has_arrived.release()


def test_compressed_grpc_messages_are_not_asked_for_and_not_let_in(inside, world):
    packed = gzip.compress(KEY)
    answer(world.api, struct.pack(">BI", 1, len(packed)) + packed, {"content-type": "application/grpc"})
    assert what_arrives(inside.http1().send(headers={"grpc-accept-encoding": "identity,gzip"})) == b""
    assert world.api.requests[0].headers["grpc-accept-encoding"] == "identity"


@pytest.mark.parametrize("headers", [JSON, FILE], ids=["decoded", "scanned ahead"])
@pytest.mark.both_builds
def test_a_compression_bomb_streams_in_bounded_memory(inside, world, headers):
    bomb = zstandard.compress(b" " * 16 * MIB) * 16 + zstandard.compress(KEY if headers is JSON else b"")

    @world.api.on("/bomb")
    def _(exchange):
        exchange.reply(200, bomb, {**headers, "content-encoding": "zstd"})
        exchange.hang_up()

    call = inside.http1().send("/bomb")
    call.head()
    assert inside.http1().ask().status == 200
    size, tail = 0, b""
    for piece in call.pieces:
        size, tail = size + len(piece), (tail + piece[-len(KEY):])[-len(KEY):]
    assert (size, tail) == ((256 * MIB + len(KEY), inside.key.encode()) if headers is JSON
                            else (len(bomb), bomb[-len(KEY):]))
    assert is_sanitized() or peak_resident_bytes(inside.run.proxy_pid) < 32 * MIB


def open_websocket(inside, world, *frames, switch=SWITCH):
    world.api.on("/")(lambda exchange: (exchange.send(switch + b"".join(frames)), exchange.stall()))
    client = inside.http1()
    offer = {**WEBSOCKET, "Sec-WebSocket-Extensions": "permessage-deflate"}
    return client, client.send(headers=offer).head()


def test_websocket_messages_are_scrubbed_across_fragments(inside, world):
    fake, filler = inside.key.encode(), b"." * 600_000
    client, _ = open_websocket(
        inside, world, frame(1, b"a " + KEY[:30], is_final=False), frame(9, KEY), frame(0, KEY[30:] + b" z"),
        frame(2, filler + KEY + filler), frame(1, b""), frame(8, b"\x03\xe8" + KEY))
    assert [read_frame(client.reader) for _ in range(3)] == [
        (1, b"a ", False), (9, fake, True), (0, fake + b" z", True)]
    assert [read_message(client.reader) for _ in range(3)] == [
        (2, filler + fake + filler), (1, b""), (8, b"\x03\xe8" + fake)]
    assert "sec-websocket-extensions" not in world.api.requests[0].headers


def test_only_a_websocket_frame_over_256_kib_comes_in_fragments(inside, world):
    largest = b"." * 256 * 1024
    client, _ = open_websocket(inside, world, frame(2, largest), frame(2, largest + b"!"))
    assert [read_frame(client.reader) for _ in range(3)] == [
        (2, largest, True), (2, largest, False), (0, b"!", True)]


def test_websocket_compression_is_refused_when_the_origin_insists(inside, world):
    insists = SWITCH[:-2] + b"Sec-WebSocket-Extensions: permessage-deflate\r\n\r\n"
    assert open_websocket(inside, world, switch=insists)[1].refusal == (502, "upstream-protocol")


def test_a_compressed_websocket_frame_ends_the_connection(inside, world):
    world.api.on("/")(lambda exchange: (exchange.send(SWITCH + frame(0x41, b"packed")), exchange.stall()))
    inside.http1().send(headers=WEBSOCKET)
    response = inside.run.wait_for_record(kind="response")
    assert "compressed" in response["aborted"] and response["received"] == 0
