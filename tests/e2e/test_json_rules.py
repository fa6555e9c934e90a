"""`json` rules refuse a request by its body, or remove parts of it."""

import gzip
import hashlib
import json
import zlib

import brotli
import zstandard
from h2.errors import ErrorCodes

from harness import aws
from harness.approvals import Operator
from harness.clients import REAL_KEY
from harness.court import Court, message_of
from harness.inside import Inside
from harness.usage import MIB
from harness.websocket import SWITCH, WEBSOCKET
from harness.world import API, OTHER

RULE = {"id": "no-web", "host": API,
        "json": {"remove": [{"at": "/tools/*", "where": {"type": "web_*"}}],
                 "refuse": [{"at": "/mcp_servers"}]}}
SENT = b'{"n": 12345678901234567890123, "tools": [{"type": "web_hush"},{"name": "ls"}], "t": 1.10}'
LEFT = b'{"n": 12345678901234567890123, "tools": [{"name": "ls"}], "t": 1.10}'
FORBIDDEN = b'{"mcp_servers": ["hush"]}'
PACKERS = {"gzip": gzip.compress, "deflate": zlib.compress, "zstd": zstandard.compress, "br": brotli.compress}
REFUSED = (403, "request-not-allowed")


def policy_of(*allow, **task):
    return {"secrets": {"KEY": {"hosts": [API]}},
            "tasks": {"default": {"secrets": ["KEY"], "allow": list(allow), **task}}}


def under(keymoat, policy):
    return Inside(keymoat, options=[], policy=policy, env={"KEY": REAL_KEY})


def test_parts_are_removed_and_all_else_goes_on_as_it_came(keymoat, world, connect):
    with under(keymoat, policy_of(API, RULE)) as inside:
        client = connect(inside)

        def forwarded(body, headers=(), method="POST"):
            headers = {"content-md5": "stale", **dict(headers), "x-api-key": inside.key}
            assert client.ask("/", method, headers, body).status == 200
            request = world.api.requests[-1]
            assert request.headers["x-api-key"] == REAL_KEY
            return request.body, request.headers["content-encoding"], request.headers["content-md5"]

        assert forwarded(SENT) == forwarded(SENT, method="GET") == (LEFT, None, None)
        assert forwarded(LEFT) == (LEFT, None, "stale") and forwarded(b"") == (b"", None, "stale")
        for coding, pack in PACKERS.items():
            packed = pack(LEFT)
            assert forwarded(pack(SENT), {"content-encoding": coding}) == (LEFT, None, None)
            kept = (LEFT, None, None) if coding == "deflate" else (packed, coding, "stale")
            assert forwarded(packed, {"content-encoding": coding}) == kept
        padding = b" " * (MIB // 2)
        assert forwarded(gzip.compress(padding + SENT), {"content-encoding": "gzip"})[0] == padding + LEFT

        call = client.begin("/", "POST", {"expect": "100-continue"}, length=None)
        assert call.head().status == 100
        call.write(SENT[:50])
        call.write(SENT[50:])
        call.end()
        assert call.response().status == 200
        request = world.api.requests[-1]
        assert (request.body, request.headers["content-length"]) == (LEFT, str(len(LEFT)))
        log = inside.finish()
    first, _, unchanged, *_ = log.where(kind="request")
    assert (first["decision"], first["removed"], first["removed_by"]) == ("allow", 1, ["no-web"])
    assert "removed" not in unchanged and "hush" not in log.text
    assert log.where(kind="response")[0]["sent"] == len(LEFT)


def test_a_body_that_is_forbidden_or_cannot_be_read_never_leaves(keymoat, world):
    packed = gzip.compress(LEFT)
    cases = [({}, FORBIDDEN, "rule no-web refuses what this request's body has at /mcp_servers"),
             ({"content-type": "image/png"}, FORBIDDEN, "/mcp_servers"),
             ({"content-encoding": "zstd"}, zstandard.compress(FORBIDDEN), "/mcp_servers"),
             ({}, b'{"hush": 1, "h\\u0075sh": 2}', "repeats a key"),
             ({}, LEFT.decode().encode("utf-16-le"), "not JSON"),
             ({}, packed, "not JSON"),
             ({"content-type": 'application/json; charset=utf-8; Charset="utf-7"'}, LEFT, "charset"),
             ({"content-encoding": "gzip"}, LEFT, "is not compressed as"),
             ({"content-encoding": "gzip"}, packed[:-4], "ends before its compression"),
             ({"content-encoding": "gzip"}, packed + gzip.compress(FORBIDDEN), "goes on after"),
             ({"content_encoding": "deflate"}, LEFT, "spelt with"),
             ({"content.type": "application/json; charset=utf-7"}, LEFT, "spelt with"),
             ({"content-encoding": "compress"}, LEFT, "Content-Encoding"),
             ({"content-encoding": "gzip, gzip"}, gzip.compress(packed), "Content-Encoding"),
             ([("content-encoding", "br"), ("content-encoding", "gzip")], packed, "Content-Encoding")]
    with under(keymoat, policy_of(API, RULE, OTHER)) as inside:
        client, control = inside.http2(), inside.http2(OTHER)
        for headers, body, cause in cases:
            response = client.ask("/", "POST", headers, body)
            assert response.refusal == REFUSED and cause in message_of(response)
            assert control.ask("/", "POST", headers, body).status == 200
        assert inside.http1().ask("/", "GET", WEBSOCKET).refusal == (426, "upgrade-not-allowed")
        too_large = inside.http1().begin("/", "POST", {"expect": "100-continue"}, 64 * MIB + 1)
        assert too_large.response().refusal == (413, "body-too-large")
        log = inside.finish()
    assert world.api.connections == [] and len(world.other.requests) == len(cases)
    records = log.where(kind="request", host=API)
    assert [each["decision"] for each in records] == ["deny"] * (len(cases) + 2)
    assert records[0]["rule"] == "no-web" and "hush" not in log.text


def test_bodies_that_are_refused_or_abandoned_midway_give_back_their_memory(keymoat, world):
    endless = zstandard.compress(b" " * MIB) * 65
    with under(keymoat, policy_of(RULE)) as inside:
        client = inside.http2()
        calls = [client.send("/", "POST", {"content-encoding": "zstd"}, endless) for _ in range(4)]
        inside.settle()
        calls.pop().abort()
        refusals = {call.response().refusal for call in calls}
        assert refusals <= {(413, "body-too-large"), (429, "rate-limited")}
        assert client.ask("/", "POST", {"content-encoding": "zstd"}, endless).status == 413
        client.send("/", "POST", {"content-encoding": "zstd"}, endless)
        inside.finish()
    assert world.api.connections == []


def test_the_origin_is_not_told_to_read_the_body_in_another_way(keymoat, world):
    padded = LEFT.ljust(0x103)
    begins_with_a_space = b"\x20\x10\x10" + padded + b"\x03"  # br, with one block that is not compressed
    with under(keymoat, policy_of(RULE)) as inside:
        client = inside.http1()
        for given, heard in [("application/x-www-form-urlencoded", "application/json"),
                             ("application/yaml", "application/json"),
                             ("application/merge-patch+json; charset=UTF-8", None), ("text/plain", None)]:
            assert client.ask("/", "POST", {"content-type": given}, b'{"a": "&mcp_servers=x&"}').status == 200
            assert world.api.requests[-1].headers["content-type"] == (heard or given)
        assert client.ask("/", "POST", {"content-encoding": "br"}, begins_with_a_space).status == 200
        assert world.api.requests[-1].body == padded


def test_a_post_without_a_type_is_not_left_to_be_read_as_a_form(keymoat, world):
    def fields(count):
        return [(f"x-{number}", "") for number in range(count)]

    with under(keymoat, policy_of(RULE)) as inside:
        client = inside.http2()
        for method, count, heard in ("POST", 254, "application/json"), ("PUT", 255, None):
            assert client.ask("/", method, fields(count), LEFT).status == 200
            assert world.api.requests[-1].headers["content-type"] == heard
        assert "no Content-Type" in message_of(client.ask("/", "POST", fields(255), LEFT))


def test_deflate_goes_on_decompressed_since_one_stream_can_hold_two_bodies(keymoat, world):
    # Without zlib's wrapper the first block ends after "mcp_, and the next five bytes begin the last.
    text = (b'{"mcp_'.rjust(0x200d - 2) + b'A @\xdf\xbfservers": 1}').ljust(0xdff2)
    stream = b"\x48\x0d\x20\xf2\xdf\x0d\x20" + text + b"\x03\x00" + zlib.adler32(text).to_bytes(4, "big")
    assert zlib.decompress(stream) == text
    assert json.loads(zlib.decompress(stream, -zlib.MAX_WBITS)) == {"mcp_servers": 1}
    with under(keymoat, policy_of(RULE)) as inside:
        assert inside.http1().ask("/", "POST", {"content-encoding": "deflate"}, stream).status == 200
    assert (world.api.requests[0].headers["content-encoding"], world.api.requests[0].body) == (None, text)


def test_a_websocket_cannot_stand_in_for_the_posts_that_a_rule_reads(keymoat, world):
    world.api.on("*")(lambda exchange: (exchange.send(SWITCH), exchange.stall()))
    server = keymoat.serve(policy_of(API), env={"KEY": REAL_KEY})
    with Inside(server) as inside:
        calls = [inside.http1().send(path, "GET", WEBSOCKET) for path in ("/chat", "/other")]
        assert [call.head().status for call in calls] == [101, 101]
        server.reload(policy_of(API, {**RULE, "methods": ["POST"], "paths": ["/chat"]}))
        assert inside.http1().send("/chat", "GET", WEBSOCKET).head().status == 426
        assert inside.http1().send("/other", "GET", WEBSOCKET).head().status == 101
        denials = inside.finish().where(kind="request", decision="deny")
    assert [(each["path"], each["code"]) for each in denials] == [("/chat", "request-not-allowed"),
                                                                  ("/chat", "upgrade-not-allowed")]
    assert [each.path for each in world.api.requests].count("/chat") == 1


def test_a_request_that_is_given_up_while_its_body_is_held_is_on_record(keymoat, world):
    with under(keymoat, policy_of(RULE, escalate=[OTHER])) as inside:
        for client in inside.http1(), inside.http2(), inside.http1(OTHER):
            call = client.begin("/given-up", "POST", {"expect": "100-continue"}, len(SENT))
            assert call.head().status == 100
            call.write(SENT[:9])
            call.abort()
        log = inside.finish()
    records = log.where(kind="request", decision="deny", code="bad-request", path="/given-up")
    assert sorted(each["req"] for each in records) == [1, 2, 3] and log.where(kind="response") == []
    assert world.api.connections == world.other.connections == []


def test_what_is_left_is_what_counts_towards_upload(keymoat, world):
    with under(keymoat, policy_of(RULE, caps={"upload": "10K"})) as inside:
        assert inside.http1().ask("/", "POST", body=SENT.replace(b"hush", b"x" * 20000)).status == 200
        swelling = gzip.compress(b" " * 20000 + SENT)
        response = inside.http1().ask("/", "POST", {"content-encoding": "gzip"}, swelling)
        assert response.refusal == (403, "cap-reached")
    assert world.api.requests[0].body == LEFT
    assert sum(len(each.received) for each in world.api.connections) < 10 << 10


def test_what_is_left_is_what_is_signed(keymoat, world):
    policy = aws.policy_for(API)
    policy["tasks"]["default"]["allow"] = [RULE]
    with Inside(keymoat, options=[], policy=policy, env=aws.REAL) as inside:
        for body in (SENT, LEFT):
            for headers in [{}, {"X-Amz-Content-SHA256": hashlib.sha256(body).hexdigest()},
                            {"X-Amz-Content-SHA256": "UNSIGNED-PAYLOAD", "X-Amz-Checksum-Crc32": "stale"}]:
                signed = aws.Signer(inside.env, "s3" if headers else "bedrock").headers(API, "/", "POST",
                                                                                        headers, body)
                assert inside.http1().ask("/", "POST", signed, body).status == 200
                request = world.api.requests[-1]
                aws.Signer.check(request)
                assert request.body == LEFT
                assert request.headers["x-amz-content-sha256"] in (None, "UNSIGNED-PAYLOAD",
                                                                   hashlib.sha256(LEFT).hexdigest())


def test_what_is_left_is_what_is_approved_and_no_approval_lifts_the_rule(keymoat, world):
    with under(keymoat, policy_of(escalate=[RULE])) as inside:
        client = inside.http2()
        assert client.ask("/", "POST", body=FORBIDDEN).refusal == REFUSED
        call = client.send("/", "POST", {"content-encoding": "gzip"}, gzip.compress(SENT))
        shown = Operator(keymoat).answer("approve", "--for-run")
        assert shown["body"]["sha256"] == hashlib.sha256(LEFT).hexdigest()
        assert call.response().status == client.ask("/", "POST", body=SENT).status == 200
        assert client.ask("/", "POST", body=FORBIDDEN).refusal == REFUSED
    assert [each.body for each in world.api.requests] == [LEFT] * 2


def test_what_is_left_is_what_is_judged_and_sent_again(keymoat, world):
    world.api.offer_http2()

    @world.api.on("/")
    def _(exchange):
        exchange.read_body()
        if len(world.api.requests) == 1:
            exchange.abort(ErrorCodes.REFUSED_STREAM)
        else:
            exchange.reply(200)

    with Court(keymoat) as court:
        inside = court.inside(court.policy({"allow": [{**RULE, "judge": True}]}))
        assert inside.http1().ask("/", "POST", {"x-api-key": inside.key}, SENT).status == 200
        assert [each.body for each in court.judge.cases] == [LEFT]
    assert [each.body for each in world.api.requests] == [LEFT] * 2


def test_a_reload_cuts_a_request_only_if_it_asks_something_new(keymoat, world):
    def begin(host, path):
        call = inside.http1(host).begin(path, "POST", {"expect": "100-continue"}, len(SENT))
        assert call.head().status == 100
        return call

    stricter = {"host": API, "paths": ["/stricter"], "json": {"refuse": {"at": "/n"}}}
    server = keymoat.serve(policy_of(RULE, OTHER), env={"KEY": REAL_KEY})
    world.other.on("/new")(lambda exchange: (exchange.inform(100), exchange.stall()))
    with Inside(server) as inside:
        kept, cut, unread = begin(API, "/kept"), begin(API, "/stricter"), begin(OTHER, "/new")
        server.reload(policy_of(RULE, stricter, {**RULE, "id": "new", "host": OTHER}))
        assert cut.response().refusal == unread.response().refusal == REFUSED
        kept.write(SENT)
        assert kept.response().status == 200
    assert [(each.path, each.body) for each in world.api.requests] == [("/kept", LEFT)]


def test_explain_lists_the_conditions_and_check_tries_a_body(keymoat):
    policy = policy_of({"host": API, "rate": "60/m"}, RULE, OTHER)
    url = f"https://{API}/"
    assert keymoat.cli("explain", "POST", url, policy=policy).stdout.splitlines()[4:] == [
        "check:  rate of allow[0]: at most 60 in 60 s",
        'check:  json of no-web: remove "/tools/*" where "type" is "web_*"',
        'check:  json of no-web: refuse "/mcp_servers"']
    answer = json.loads(keymoat.cli("explain", "--json", "POST", url, policy=policy).stdout)
    assert answer["conditions"][2] == {"kind": "json", "rule": "no-web", "text": 'refuse "/mcp_servers"'}

    tests = [{"request": f"POST {url}", "body": body.decode(), **wanted} for body, wanted in [
        (SENT, {"expect": "allow", "removed": 1}), (FORBIDDEN, {"expect": "deny"}),
        (LEFT, {"expect": "allow", "removed": 1}), (FORBIDDEN, {"expect": "allow"})]]
    result = keymoat.cli("check", policy={**policy, "tests": tests})
    assert result.status == 1 and "2 of 4 tests failed" in result.stdout
    assert "expected 1 part of the body to be removed, got 0" in result.stdout
    assert "expected allow, got deny (no-web)" in result.stdout
