"""A rule's `rate` holds a task to so many requests in any period."""

from harness.approvals import Operator
from harness.clock import InsideWithClock
from harness.gateway import Gateway
from harness.inside import Inside
from harness.websocket import SWITCH, WEBSOCKET
from harness.world import API, OTHER


def policy_of(*rules, **task):
    return {"tasks": {"default": {"allow": list(rules), **task}}}


def test_a_request_past_the_rate_is_told_how_long_to_wait(keymoat, world):
    policy = policy_of(API, {"id": "slow", "host": API, "paths": ["/v1/**"], "rate": "2/h"})
    with InsideWithClock(keymoat, policy=policy, options=[]) as inside:
        client = inside.http2()
        assert client.ask("/v1/a").status == 200
        inside.advance(1800)
        assert client.ask("/v1/b").status == 200
        refused = client.ask("/V1//c")
        wait_s = int(refused.headers["retry-after"])
        assert (refused.status, refused.headers["x-keymoat-code"]) == (429, "rate-limited")
        assert 1500 < wait_s <= 1800
        assert f"the rate of rule slow, 2 in 1h. Try again in {wait_s} s.".encode() in refused.body
        assert client.ask("/free").status == 200
        inside.advance(wait_s)
        assert [inside.http1().ask(path).status for path in ("/v1/d", "/v1/e")] == [200, 429]
        denials = inside.finish().where(decision="deny")
    assert [(each["code"], each["rule"]) for each in denials] == [("rate-limited", "slow")] * 2
    assert [each.path for each in world.api.requests] == ["/v1/a", "/v1/b", "/free", "/v1/d"]


def test_a_request_that_is_refused_for_another_reason_uses_nothing(keymoat, world):
    policy = policy_of({"host": "example.test", "rate": "2/h"}, deny=[{"host": API, "paths": ["/no"]}],
                       escalate=[{"host": API, "paths": ["/ask"]}])
    with Inside(keymoat, policy=policy, options=[]) as inside:
        assert inside.http1().ask("/no").status == 403
        assert inside.http1("missing.example.test").ask().status == 502
        for answer, status in ("deny", 403), ("approve", 200):
            call = inside.http1().begin("/ask")
            Operator(keymoat).answer(answer)
            assert call.head().status == status
        assert inside.http1(OTHER).ask().status == 200
        assert inside.http1().ask("/ask").status == 429  # and nobody is asked
    assert len(world.api.requests) == len(world.other.requests) == 1


def test_a_websocket_is_one_request_whatever_the_rules_methods(keymoat, world):
    world.api.on("*")(lambda exchange: (exchange.send(SWITCH), exchange.stall()))
    policy = policy_of(API, {"host": API, "methods": ["POST"], "paths": ["/chat"], "rate": "2/h"})
    with Inside(keymoat, policy=policy, options=[]) as inside:
        calls = [inside.http1().send("/chat", "GET", WEBSOCKET) for _ in range(3)]
        assert sorted(call.head().status for call in calls) == [101, 101, 429]
        assert inside.http1().send("/other", "GET", WEBSOCKET).head().status == 101
    assert [each.path for each in world.api.requests] == ["/chat", "/chat", "/other"]


def test_a_servers_runs_and_tokens_share_a_count_that_outlives_a_reload(keymoat, world):
    rule = {"host": API, "rate": "3/h"}
    with Gateway(keymoat, policy_of(rule), workers=2) as gateway:
        with Inside(gateway.server) as first, Inside(gateway.server) as second:
            clients = [first.http1(), second.http1(), gateway.http1(gateway.token())]
            assert [client.ask().status for client in clients * 2] == [200] * 3 + [429] * 3
            gateway.reload(policy_of(OTHER, rule))
            assert first.http1().ask().status == 429
            gateway.reload(policy_of({**rule, "rate": "4/h"}))
            assert [second.http1().ask().status for _ in range(2)] == [200, 429]
    assert len(world.api.requests) == 4
