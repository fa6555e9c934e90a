"""What comes to `judge.return` gets a key only as the very request that its ticket was issued for."""

import contextlib
import dataclasses
import socket
import threading

import pytest

from harness.clients import REAL_KEY
from harness.court import Court, message_of
from harness.judge import RETURN, TICKET, Case
from harness.network import TIMEOUT_S
from harness.world import API, OTHER

UNAVAILABLE, TURNED_AWAY = (503, "judge-unavailable"), (403, "request-not-allowed")
BODY = b"pay 10"
CHANGES = [("host", {"host": OTHER}), ("host", {"server_name": OTHER}), ("port", {"port": 8443}),
           ("scheme", {"is_tls": False}), ("method", {"method": "DELETE"}), ("target", {"target": "/pay?to=them"}),
           ("body", {"body": b"pay 99"}), ("body", {"body": b"pay 100", "length": 7}),
           ("body", {"body": b"", "length": 0}), ("body", {"body": b"pay 1", "length": None})]


@pytest.fixture
def court(keymoat):
    with Court(keymoat) as fresh:
        yield fresh


def pay(inside):
    return inside.http1().send("/pay?to=us", "POST", {"x-api-key": inside.key}, BODY)


@contextlib.contextmanager
def deliberation(judge):
    """The judge keeps what it gets meanwhile, and then denies it. Gives a way to wait for the next case."""
    is_over = threading.Event()
    judge.decide = lambda _: is_over.wait(TIMEOUT_S) and 403
    counted = iter(range(len(judge.cases), 1000))

    def next_case():
        index = next(counted)
        return judge.wait_for(lambda: judge.cases[index:])[0]

    try:
        yield next_case
    finally:
        is_over.set()


def test_a_request_that_comes_back_changed_is_refused_and_spends_its_ticket(court, world):
    inside = court.inside()
    for what, change in CHANGES:
        originals = []
        court.judge.decide = lambda case: originals.append(dataclasses.replace(case)) or vars(case).update(change)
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
    assert court.judge.present(court.judge.cases[1]).refusal == TURNED_AWAY
    with deliberation(court.judge) as next_case:
        abandoned, case = pay(inside), next_case()
        abandoned.abort()
        inside.run.wait_for_record(kind="response", req=3)
        assert court.judge.present(case).refusal == TURNED_AWAY
    assert len(world.api.requests) == 2
    log = inside.finish()
    assert log.one(kind="alert", signal="judge")["req"] == 2 and len(log.where(kind="return", host=API)) == 3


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
