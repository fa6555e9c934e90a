"""A judge between keymoat's rules and the origin: what it sees, and what its answers become."""

import gzip
import itertools
import threading

import pytest

from harness import aws
from harness.approvals import Operator
from harness.call import Broken, numbered_blocks, sha256_of
from harness.certificates import Authority
from harness.clients import REAL_KEY
from harness.clock import InsideWithClock
from harness.court import ENV, RETURN, message_of
from harness.gateway import Gateway
from harness.judge import BUFFERED_BYTES, TICKET, TOKEN
from harness.network import TIMEOUT_S
from harness.world import API, DENIED, OTHER

DENIAL, UNAVAILABLE = (403, "judge-denied"), (503, "judge-unavailable")
NO_RETURN = {"return": None}


def echo_key(exchange):
    key = exchange.request.headers["x-api-key"]
    exchange.reply(200, gzip.compress(key.encode() + exchange.read_body()),
                   {"x-echo": key, "content-encoding": "gzip", "content-type": "text/plain"})


@pytest.mark.parametrize("way_out", ["direct", "connect"])
def test_the_judge_sees_only_fakes_and_the_origin_the_real_key(court, world, way_out):
    world.api.on("/echo")(echo_key)
    world.api.offer_http2()
    court.judge.way_out = way_out
    inside = court.inside(court.policy({"caps": {"requests": 5, "upload": "250K"}}))
    body = b"." * 70_000
    for client in inside.http1(), inside.http2(), inside.http1(port=8443):
        response = client.ask("/echo?a=%7e", "POST", {"x-api-key": inside.key}, body)
        assert (response.headers["x-echo"], response.body) == (inside.key, inside.key.encode() + body)
        received = world.api.requests[-1]
        assert (received.target, received.headers["x-api-key"]) == ("/echo?a=%7e", REAL_KEY)
    assert inside.http1(port=80).ask("/plain").body.decode() == world.api.greeting
    assert inside.http1(OTHER).ask().status == 200

    assert [case.port for case in court.judge.cases] == [443, 443, 8443, 80]
    assert court.judge.tunnels == [f"{API}:443", f"{API}:8443"]
    assert inside.key.encode() in court.judge.seen and REAL_KEY.encode() not in court.judge.seen
    assert not any(each.headers[TICKET] or each.headers["proxy-authorization"] for each in world.api.requests)
    log = inside.finish()
    first = [each for each in log.where(req=1) if each["kind"] != "alert"]
    assert [each["kind"] for each in first] == ["request", "judge", "response"]
    assert first[0]["judge"] is True and first[1]["secrets"] == ["KEY"]
    assert (first[2]["address"], first[2]["sent"], first[2]["scrubbed"]) == (world.api.address, len(body), 2)
    assert "judge" not in log.one(kind="request", host=OTHER) and log.one(kind="exit")["requests"] == 5
    assert TOKEN not in log.text + str(inside.env) and court.judge.cases[0].ticket not in log.text


def test_what_keymoat_refuses_never_reaches_the_judge(court, world):
    world.resolver.set("inner.example.test", "10.0.0.9")
    inside = court.inside(court.policy({"judge": True, "allow": [API, OTHER, "inner.example.test"]}))
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket"}
    assert inside.http1(DENIED).ask().refusal == (403, "host-not-allowed")
    assert inside.http1("inner.example.test").ask().refusal == (403, "private-address")
    assert inside.http1(OTHER).ask(headers={"x-api-key": inside.key}).refusal == (403, "secret-wrong-host")
    assert inside.http1().ask(headers={TICKET: "1.0." + "0" * 64}).refusal == (400, "bad-request")
    assert inside.http1().ask(headers=upgrade).refusal == (426, "upgrade-not-allowed")
    grpc = inside.http2().ask("/a.B/C", "POST", {"content-type": "application/grpc+proto"}, b"\0" * 5)
    assert grpc.refusal == (403, "request-not-allowed") and "gRPC" in message_of(grpc)
    assert court.judge.seen == b"" and world.api.connections == []
    assert inside.http1().ask("/", "POST", {"content-type": "application/grpc-web"}, b"\0" * 5).status == 200


def test_an_answer_of_the_judges_own_is_a_refusal(court, world, keymoat, ca):
    judge, inside = court.judge, court.inside()

    def refusal_with(cause, **settings):
        response = inside.http1(**settings).ask("/", "POST", {}, b"x")
        assert cause in message_of(response)
        return response.refusal

    for status, expected in [(403, DENIAL), (407, UNAVAILABLE), (429, UNAVAILABLE), (502, UNAVAILABLE)]:
        judge.tunnel_status = status
        assert refusal_with(f"answered {status}") == expected
    judge.tunnel_status = 200
    for status, port in itertools.product([429, 502, 200], [80, 443]):
        judge.decide = lambda _: status
        assert refusal_with(f"answered {status}", port=port) == UNAVAILABLE
    judge.decide = lambda _: 403
    assert refusal_with("the judge denied") == refusal_with("the judge denied", port=80) == DENIAL
    judge.decide, judge.login = lambda _: None, "another:"
    assert refusal_with("judge.auth", port=80) == UNAVAILABLE
    judge.login, own_authority = f"{TOKEN}:", judge.authority
    for judge.authority in ca, Authority(keymoat.folder / "strange-ca"):  # the first is good for origins
        assert refusal_with("judge.ca") == UNAVAILABLE
    judge.authority, judge.decide = own_authority, lambda _: judge.break_off()
    assert refusal_with("the judge broke off without a response") == UNAVAILABLE
    assert world.api.connections == []

    judge.decide, judge.retell = lambda _: None, lambda _: 403
    assert refusal_with("passed the request on") == DENIAL
    judge.retell, judge.way_out, judge.roots = lambda _: None, "origin", ca.path
    assert refusal_with("has not come back") == UNAVAILABLE
    assert len(world.api.requests) == 2
    judge.close()
    assert refusal_with("Connection refused", port=8443) == UNAVAILABLE
    assert len(world.api.connections) == 2


def test_what_happens_beyond_the_judge_reaches_the_sandbox_as_it_is(court, world):
    is_read = threading.Event()
    world.api.on("/forbidden")(lambda exchange: exchange.reply(403))

    @world.api.on("/cut")
    def _(exchange):
        exchange.begin()
        exchange.write(b"a part\n")
        assert is_read.wait(TIMEOUT_S)
        exchange.abort()

    inside = court.inside()
    assert inside.http1().ask("/forbidden").refusal == (403, None)
    call = inside.http1().send("/cut")
    assert call.head().status == 200 and call.read(7) == b"a part\n"
    is_read.set()
    with pytest.raises(Broken):
        list(call.pieces)
    world.api.present("expired")
    assert inside.http1().ask().refusal == (502, "upstream-tls")
    log = inside.finish()
    assert "aborted" in log.one(kind="response", req=2)
    assert [(each["kind"], each["code"]) for each in log.where(req=3)] == [
        ("request", "allowed"), ("judge", "allowed"), ("request", "upstream-tls")]


def test_the_origin_gets_nothing_that_the_judge_was_not_shown(court, world):
    world.api.offer_http2()
    inside = court.inside(court.policy({"allow": [{"host": host, "judge": True} for host in (API, OTHER)]}))
    for client, length in (inside.http2(), 4), (inside.http1(), None):
        call = client.begin("/", "POST", (), length)
        call.write(b"body")
        call.end({"x-aside": "unjudged"})
        assert call.response().status == 200
        received = world.api.requests[-1]
        assert received.body == b"body" and not received.trailers

    offers = {"accept-encoding": "gzip, unjudged", "sec-websocket-extensions": "unjudged"}
    assert inside.http1(OTHER).ask(headers=offers).status == 200
    assert dict(court.judge.cases[-1].headers)["accept-encoding"] == "gzip"
    assert world.other.requests[0].headers["accept-encoding"] == "gzip"
    assert b"unjudged" not in world.other.received


def test_large_uploads_and_empty_bodies_pass(court, world):
    inside = court.inside()
    size = BUFFERED_BYTES + 2_000_000
    call = inside.http1().begin("/", "PUT", {"Expect": "100-continue"}, None)
    assert call.head().status == 100
    for block in numbered_blocks(size):
        call.write(block)
    call.end()
    assert call.response().status == 200
    assert world.api.requests[-1].body_sha256 == sha256_of(numbered_blocks(size))

    court.judge.decide = lambda case: setattr(case, "length", len(case.body))
    for body in b"", b"sized by the judge":
        call = inside.http2().begin("/", "POST", (), None)
        call.write(body)
        call.end()
        assert call.response().status == 200 and world.api.requests[-1].body == body


def test_the_judge_has_a_time_limit_and_the_origin_none(court, world, keymoat):
    may_decide, may_answer, may_go_on = (threading.Event() for _ in range(3))

    @world.api.on("/events")
    def _(exchange):
        assert may_answer.wait(TIMEOUT_S)
        exchange.begin(200, {"content-type": "text/event-stream"})
        exchange.write(b"data: 1\n\n")
        assert may_go_on.wait(TIMEOUT_S)
        exchange.write(b"data: 2\n\n")
        exchange.end()

    with InsideWithClock(keymoat, options=[], policy=court.policy(auth=f"exec:echo {TOKEN}")) as inside:
        events = inside.http1().send("/events")
        world.api.wait_for(lambda: world.api.requests)
        court.judge.decide = lambda _: not may_decide.wait(TIMEOUT_S)
        slow = inside.http1().send("/slow")
        court.judge.wait_for(lambda: len(court.judge.cases) == 2)
        inside.advance(36)
        response = slow.response()
        assert response.refusal == UNAVAILABLE and "within 35 s" in message_of(response)
        may_decide.set()
        assert "expired" in inside.run.wait_for_record(kind="return")["reason"]

        may_answer.set()
        assert events.head().status == 200 and events.read(9) == b"data: 1\n\n"
        inside.advance(600)
        may_go_on.set()
        assert b"".join(events.pieces) == b"data: 2\n\n"
    assert [each.path for each in world.api.requests] == ["/events"]


def test_aws_requests_are_signed_only_once_they_are_back(court, world):
    inside = court.inside(court.policy(secrets={"AWS": {"type": "aws", "hosts": [API]}}), {**ENV, **aws.REAL})
    for service, headers in ("s3", {"X-Amz-Content-SHA256": "UNSIGNED-PAYLOAD"}), ("sqs", {}):
        signed = aws.Signer(inside.env, service).headers(API, "/", "POST", headers, b"data")
        assert inside.http1().ask("/", "POST", signed, b"data").status == 200
        aws.Signer.check(world.api.requests[-1])
        assert dict(court.judge.cases[-1].headers)["Authorization"] == signed["Authorization"]
    assert not any(key.encode() in court.judge.seen for key in aws.REAL.values())


def test_a_person_is_asked_once_and_before_the_judge(court, world, keymoat):
    inside = court.inside(court.policy({"escalate": [{"host": API, "methods": ["POST"]}]}))

    def post():
        return inside.http1().send("/", "POST", {"x-api-key": inside.key}, b"x")

    refused = post()
    Operator(keymoat).answer("deny")
    assert refused.response().refusal == (403, "approval-denied") and court.judge.seen == b""
    approved = post()
    Operator(keymoat).answer("approve", "--for-run")
    assert approved.response().status == 200 and len(court.judge.cases) == 1
    court.judge.decide = lambda _: 403
    assert post().response().refusal == DENIAL
    assert [(each.headers["x-api-key"], each.body) for each in world.api.requests] == [(REAL_KEY, b"x")]


def test_a_client_with_a_token_is_judged_too(court, world, keymoat):
    with Gateway(keymoat, court.policy(), env=ENV) as gateway:
        token = gateway.token()
        assert gateway.call(token).status == 200 and world.api.requests[0].headers["x-api-key"] == REAL_KEY
        court.judge.decide = lambda _: 403
        assert gateway.plain().ask(f"http://{API}/", headers=token.headers).refusal == DENIAL
    assert token.key.encode() in court.judge.seen and TOKEN not in str(token.env)
    assert not any(secret.encode() in court.judge.seen for secret in (REAL_KEY, *token.headers.values()))


def test_a_tokens_run_follows_a_reload_to_the_judges_new_ca(court, keymoat):
    with Gateway(keymoat, court.policy(), env=ENV) as gateway:
        token = gateway.token()
        assert gateway.call(token).status == 200
        successor = Authority(keymoat.folder / "next-judge-ca")
        court.judge.authority.path.write_bytes(successor.path.read_bytes())
        gateway.reload(court.policy())
        assert gateway.call(token).refusal == UNAVAILABLE
        court.judge.authority = successor
        assert gateway.call(token).status == 200


def test_a_trusted_judge_gets_the_real_key_and_its_replies_are_scrubbed(court, world, ca):
    world.api.on("/echo")(echo_key)
    world.api.on("/busy")(lambda exchange: exchange.reply(429, "slow down"))
    judge = court.judge
    judge.way_out, judge.roots, judge.login = "origin", ca.path, f"user:{TOKEN}"
    inside = court.inside(court.policy(trusted=True, timeout="1h", **NO_RETURN),
                          {**ENV, "JUDGE_TOKEN": judge.login})
    assert inside.http2().ask("/echo", headers={"x-api-key": inside.key}).body.decode() == inside.key
    assert dict(judge.cases[0].headers) == {"x-api-key": REAL_KEY}
    busy = inside.http1().ask("/busy")
    assert (busy.refusal, busy.body) == ((429, None), b"slow down")
    for status, expected in (403, DENIAL), (429, UNAVAILABLE), (502, UNAVAILABLE):
        judge.decide = lambda _: status
        assert inside.http1().ask().refusal == expected
    assert len(world.api.requests) == 2


def test_a_judge_with_neither_return_nor_trust_hears_only_requests_without_keys(court, world, ca):
    world.other.on("/")(lambda exchange: exchange.reply(200, f"the judge's {TOKEN}"))
    court.judge.way_out, court.judge.roots = "origin", ca.path
    inside = court.inside(court.policy({"allow": [API, {"host": OTHER, "judge": True}]}, **NO_RETURN))
    assert inside.http1().ask(headers={"x-api-key": inside.key}).status == 200
    response = inside.http1(OTHER).ask()
    assert response.body.startswith(b"the judge's ") and TOKEN.encode() not in response.body
    assert [case.host for case in court.judge.cases] == [OTHER]


def test_a_run_that_cannot_have_its_judge_does_not_start(court, keymoat):
    def failure_of(policy, env=ENV):
        result = keymoat.run("echo started", policy=policy, env=env)
        assert (result.status, result.stdout) == (125, "")
        return result.stderr

    assert "judge.auth" in failure_of(court.policy(), {"KEY": REAL_KEY})
    assert "judge.ca" in failure_of(court.policy(ca=str(keymoat.folder / "missing.pem")))
    court.inside()
    assert "judge.return" in (taken := failure_of(court.policy())) and RETURN in taken
    assert keymoat.run("true", policy=court.policy({"allow": [API]}), env={"KEY": REAL_KEY}).status == 0
