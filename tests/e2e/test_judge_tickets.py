"""What comes to `judge.return` gets a key only as the very request that its ticket was issued for."""

import contextlib
import dataclasses
import socket
import ssl

from harness.clients import REAL_KEY
from harness.court import ENV, message_of
from harness.inside import Inside
from harness.judge import RETURN, TICKET, Case
from harness.network import TIMEOUT_S
from harness.world import API, OTHER

UNAVAILABLE, TURNED_AWAY = (503, "judge-unavailable"), (403, "request-not-allowed")
BODY = b"pay 10"
CHANGES = [("host", {"host": OTHER}), ("host", {"server_name": OTHER}), ("port", {"port": 8443}),
           ("scheme", {"is_tls": False}), ("method", {"method": "DELETE"}),
           ("target", {"target": "/pay?to=them"}), ("body", {"body": b"pay 99"}),
           ("body", {"body": b"pay 100", "length": 7}), ("body", {"body": b"", "length": 0}),
           ("body", {"body": b"pay 1", "length": None})]


def pay(inside):
    return inside.http1().send("/pay?to=us", "POST", {"x-api-key": inside.key}, BODY)


def test_a_request_that_comes_back_changed_is_refused_and_spends_its_ticket(court, world):
    inside = court.inside()
    for what, change in CHANGES:
        def tamper(case):
            originals.append(dataclasses.replace(case))
            vars(case).update(change)

        originals, court.judge.decide = [], tamper
        response = pay(inside).response()
        assert response.refusal == UNAVAILABLE and f"its {what} changed" in message_of(response), change
        assert court.judge.present(originals[0]).refusal == TURNED_AWAY
    assert world.other.connections == [] and b"pay " not in world.api.received.replace(b"/pay", b"")
    alerts = inside.finish().where(kind="alert", signal="judge")
    assert [each["req"] for each in alerts] == list(range(1, len(CHANGES) + 1))


def test_the_origin_gets_the_sandboxs_head_whatever_the_judge_makes_of_it(court, world):
    def rewrite(case):
        case.target = "/p%61y?to=us"
        case.headers = [(TICKET, case.ticket), ("x-http-method-override", "DELETE"), ("x-api-key", "theirs")]

    court.judge.decide = rewrite
    assert pay(court.inside()).response().status == 200
    assert world.api.requests[0].head.decode().split("\r\n") == [
        "POST /pay?to=us HTTP/1.1", f"Host: {API}", f"x-api-key: {REAL_KEY}", "Content-Length: 6", "", ""]


def test_a_ticket_is_good_once_and_only_while_its_request_lasts(court, world):
    world.api.on("/held")(lambda exchange: exchange.stall())
    inside = court.inside()
    assert pay(inside).response().status == 200
    assert court.judge.present(court.judge.cases[0]).refusal == TURNED_AWAY
    inside.http1().send("/held")
    world.api.wait_for(lambda: len(world.api.requests) == 2)
    for _ in range(2):  # one alert, or whoever has a ticket could spend the run's log cap
        assert court.judge.present(court.judge.cases[1]).refusal == TURNED_AWAY
    abandoned, case = court.judge.keep(lambda: pay(inside))
    abandoned.abort()
    inside.run.wait_for_record(kind="response", req=3)
    assert court.judge.present(case).refusal == TURNED_AWAY
    assert len(world.api.requests) == 2
    log = inside.finish()
    assert log.one(kind="alert", signal="judge")["req"] == 2 and len(log.where(kind="return", host=API)) == 4


def test_connections_without_a_ticket_are_bounded_and_on_record(court, world):
    inside = court.inside()
    stranger = Case(API, 443, True, "GET", "/", [], b"", 0)
    for ticket in [], [(TICKET, "1.0." + "a" * 64)], [(TICKET, "1.7." + "a" * 64)], [(TICKET, "\x7f")]:
        case = dataclasses.replace(stranger, headers=[("x-api-key", inside.key), *ticket])
        assert court.judge.present(case).status in (400, 403)
    assert court.judge.present(dataclasses.replace(stranger, headers=[("x", "x" * 70_000)])).status == 431
    assert world.api.connections == []

    with contextlib.ExitStack() as crowd:
        silent = [crowd.enter_context(socket.create_connection(RETURN, TIMEOUT_S)) for _ in range(600)]
        assert silent[0].recv(1) == b""
        assert pay(inside).response().status == 200
    log = inside.finish()
    refusals = log.where(kind="return", decision="deny")
    assert refusals[0]["host"] == API and refusals[0]["from"].startswith("127.")
    assert refusals.where(code="rate-limited") and len(refusals) < 80
    assert log.one(kind="exit")["denied"] == 0


def test_one_judge_serves_the_runs_of_all_workers(court, keymoat, world):
    server = keymoat.serve(court.policy(), env=ENV)
    with Inside(server) as first, Inside(server) as second:
        world.api.on("/pay")(lambda exchange: exchange.reply(200, exchange.request.headers["x-api-key"]))
        for court.judge.way_out in "direct", "connect":
            calls = [(inside, pay(inside)) for inside in (first, second) * 3]
            assert all(call.response().body.decode() == inside.key for inside, call in calls)
        assert {case.ticket.split(".")[1] for case in court.judge.cases} == {"0", "1"}
        assert [each.headers["x-api-key"] for each in world.api.requests] == [REAL_KEY] * 12
        assert REAL_KEY.encode() not in court.judge.seen

        ours, our_case = court.judge.keep(lambda: pay(first))
        theirs, their_case = court.judge.keep(lambda: second.http1().send("/theirs"))
        crossed = dataclasses.replace(our_case, headers=[(TICKET, their_case.ticket)])
        assert court.judge.present(crossed).refusal == TURNED_AWAY
        assert theirs.response().refusal == UNAVAILABLE and len(world.api.requests) == 12
        assert court.judge.present(our_case).body.decode() == first.key
        for case in court.judge.cases[:6]:
            assert court.judge.present(case).refusal == TURNED_AWAY
    assert {each["task"] for each in server.stop().log.where(kind="return")} == {"(serve)"}


def test_a_freeze_a_reload_and_a_kill_each_end_a_ticket(court, keymoat, world):
    server = keymoat.serve(court.policy(), env=ENV)
    with Inside(server) as inside:
        def operate(op):
            name = server.log.one(kind="run", task="default")["run"]
            assert server.cli(op, name, "--timeout", "30s").status == 0

        call, case = court.judge.keep(lambda: pay(inside))
        operate("freeze")
        assert court.judge.present(case).refusal == TURNED_AWAY
        operate("thaw")
        assert "frozen" in message_of(call.response())

        call, case = court.judge.keep(lambda: pay(inside))
        _, spared = court.judge.keep(lambda: inside.http1().send("/spared"))
        assert not server.reload(court.policy(**{"return": "127.0.0.3:8443"}))
        assert "judge.return" in server.stderr
        assert server.reload(court.policy({"deny": [{"host": API, "paths": ["/pay"]}]}))
        assert call.response().refusal == (403, "denied-by-rule")
        assert court.judge.present(case).refusal == TURNED_AWAY and court.judge.present(spared).status == 200

        _, case = court.judge.keep(lambda: inside.http1().send("/last"))
        operate("kill")
        assert court.judge.present(case).refusal == TURNED_AWAY
    assert [each.path for each in world.api.requests] == ["/spared"]


def test_a_reload_closes_an_address_that_a_returned_request_is_still_dialling(court, keymoat, world, ca):
    world.resolver.set(API, "127.0.0.5")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(ca.leaf([API]))
    server = keymoat.serve(court.policy({"private": ["127.0.0.5/32"]}), env=ENV)
    with socket.create_server(("127.0.0.5", 443)) as origin, Inside(server) as inside:
        origin.settimeout(TIMEOUT_S)
        call = pay(inside)
        dialled, _ = origin.accept()
        dialled.settimeout(TIMEOUT_S)
        assert server.reload(court.policy())
        with contextlib.suppress(ssl.SSLError, ConnectionError), context.wrap_socket(dialled, True) as tls:
            assert tls.recv(4096) == b""
        assert call.response().refusal == (403, "private-address")


def test_no_reload_gives_a_key_to_a_judge_that_is_not_trusted_with_it(court, keymoat, ca):
    def policy_of(judged, **judge):
        return court.policy({"allow": [{"host": host, "judge": host == judged} for host in (API, OTHER)]},
                            **{"return": None}, **judge)

    court.judge.way_out, court.judge.roots = "origin", ca.path
    server = keymoat.serve(policy_of(OTHER), env=ENV)
    with Inside(server) as before:
        assert server.reload(policy_of(API, trusted=True))
        response = pay(before).response()
        assert response.refusal == UNAVAILABLE and "would see the real key of KEY" in message_of(response)
        assert court.judge.seen == b""
        assert "judge" in server.log.one(kind="reload", task="default")["unapplied"]
        with Inside(server) as after:
            assert pay(after).response().status == 200 and REAL_KEY.encode() in court.judge.seen
