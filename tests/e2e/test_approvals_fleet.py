"""Approvals under `serve`: who may answer, reloads and freezes."""

import contextlib
import json
import os
import signal

import pytest

from harness.approvals import Operator
from harness.control import Control
from harness.gateway import Gateway
from harness.inside import Inside
from harness.namespace import Attacher, Namespace
from harness.process import NOBODY
from harness.terminal import wait_until
from harness.world import API, OTHER

FETCH = f"curl -so /dev/null -w '%{{http_code}}' https://{API}/"
ASKS = {"escalate": [API]}


def policy(**task):
    return {"tasks": {"default": task}}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as several users")
def test_an_owner_may_look_but_only_an_admin_answers(keymoat, world):
    keymoat.project.chmod(0o777)
    server = keymoat.serve({"admins": [4321], **policy(users=["nobody", 4322], **ASKS)})
    admin, owner, neighbour = (Operator(server, user=user) for user in (4321, NOBODY, 4322))
    runs = [server.start(FETCH, user=NOBODY) for _ in range(2)]  # one on each worker
    entries = admin.wait_for(2)
    assert [each["user"] for each in owner.pending()] == ["nobody"] * 2 and neighbour.pending() == []
    for caller in (owner, neighbour, Operator(server)):
        for word in ("approve", "deny"):
            result = caller.cli(word, entries[0]["id"])
            assert result.status == 1 and f"only 'admins' may {word}" in result.stderr
    assert world.api.connections == [] and len(server.log.where(code="caller-not-allowed")) == 6
    for entry in entries:
        assert admin.cli("approve", entry["id"]).status == 0
    results = [run.wait() for run in runs]
    assert [each.stdout for each in results] == ["200"] * 2
    announced = "".join(each.stderr for each in results)
    assert f"keymoat approve --socket {server.socket} {entries[0]['id']}\n" in announced
    assert [each["uid"] for each in server.log.where(kind="approval")] == [4321] * 2


@pytest.mark.parametrize("is_shared", [False, True], ids=["lone", "shared"])
def test_the_sandbox_cannot_answer(keymoat, world, is_shared):
    runtime = keymoat.mkdir(keymoat.folder / "runtime")
    runtime.chmod(0o700)
    keymoat.env["XDG_RUNTIME_DIR"] = str(runtime)
    server = keymoat.serve(policy(**ASKS)) if is_shared else None
    where = f"--socket {server.socket}" if is_shared else ""
    approve = f"XDG_RUNTIME_DIR={runtime} {keymoat.binary} approve {where} $id"
    grants = ["--read", keymoat.binary, "--write", server.socket.parent if is_shared else runtime]
    command = f"{FETCH} & read id; {approve}; echo $?; wait"
    run = (server or keymoat).start(command, grants, **({} if is_shared else {"policy": policy(**ASKS)}))
    operator = Operator(server or keymoat)
    [entry] = operator.wait_for(1)
    run.write(entry["id"] + "\n")
    assert run.read_line() in ("1", "2")
    # Nor could one that did reach the socket.
    in_another_network = keymoat.outside(["unshare", "-Ucn", "sh", "-c", approve], env={"id": entry["id"]})
    assert in_another_network.status == 1 and "own network namespace" in in_another_network.stderr
    assert len(operator.pending()) == 1 and world.api.connections == []
    assert keymoat.outside(approve, env={"id": entry["id"]}).status == 0
    assert run.wait().stdout.endswith("200")


def test_a_reload_keeps_what_still_escalates_and_its_deny_wins(keymoat, world):
    @world.api.on("/stream")
    def _(exchange):
        exchange.begin(200)
        exchange.write(b"begun")
        exchange.stall()

    relay = {"host": "db.example.test", "ports": [5432], "protocol": "tcp"}
    asks = {"escalate": [API, OTHER, relay["host"]], "allow": [relay],
            "commands": [{"run": "touch", "escalate": True}, "python3"]}
    server = keymoat.serve(policy(**asks))
    operator = Operator(server)
    with Inside(server, options=[]) as inside:
        stream = inside.http1().send("/stream")
        operator.answer("approve", "--for-run")
        assert stream.head().status == 200 and stream.read(5) == b"begun"
        held, connection = inside.http1(OTHER).send(), inside.tcp("db.example.test", 5432)
        command = server.start(["touch", "x"])
        waiting = {each["id"] for each in operator.wait_for(3)}

        assert server.reload(policy(**asks, deny=["denied.example.test"]))
        assert {each["id"] for each in operator.pending()} == waiting
        assert server.log.where(kind="response") == []

        assert server.reload(policy(deny=[API, OTHER], commands=["python3"]))
        assert operator.pending() == [] and held.response().refusal == (403, "denied-by-rule")
        with pytest.raises(ConnectionResetError):
            connection.recv(1)
        assert command.wait().status == 126
        assert inside.http1().ask("/stream").refusal == (403, "denied-by-rule")
        assert "reloaded" in server.log.one(kind="response")["aborted"]
    assert set(world.resolver.names) == {API}
    assert {each["approval"] for each in server.log.where(code="approval-withdrawn")} == waiting


def test_an_approval_waits_for_the_thaw(keymoat, world, with_cgroups):
    rules = policy(**ASKS, monitor={"denied_requests": {"action": "freeze"}})
    with Inside(keymoat, options=[], policy=rules) as inside:
        operator = Operator(keymoat)
        call, other = inside.http1().send(), inside.http1(OTHER)
        operator.wait_for(1)
        other.send()
        inside.run.wait_for_record(kind="alert")
        operator.answer("approve")
        assert operator.pending() == [] and world.resolver.queries == []
        assert operator.cli("thaw", inside.run.log[0]["run"]).status == 0
        assert call.response().status == 200


def test_an_attached_run_waits_too(keymoat, world):
    server, box = keymoat.serve(policy(**ASKS)), Namespace(keymoat)
    with contextlib.closing(Attacher(keymoat)) as attach:
        run = attach(box, "--socket", server.socket, server=server)
        fetch = box.start(f"curl -s http://{API}/ --resolve {API}:80:203.0.113.10")
        entry = Operator(server).answer("approve")
        assert fetch.wait().stdout == world.api.greeting
        wait_until(lambda: f"approve --socket {server.socket} {entry['id']}" in run.stderr)


def test_a_token_waits_too_and_a_draining_server_still_takes_the_answer(keymoat, world):
    with Gateway(keymoat, policy(**ASKS)) as gateway:
        token, operator = gateway.token(), Operator(gateway.server)
        plain = gateway.plain().send(f"http://{API}/plain", "POST", token.headers, b"x")
        assert token.text not in json.dumps(operator.answer("deny"))
        assert plain.response().refusal == (403, "approval-denied")
        tunnelled = gateway.http1(token).send("/", "POST", body=b"x")
        operator.wait_for(1)
        gateway.server.signal(signal.SIGTERM)
        gateway.server.wait_to_say("draining")
        operator.answer("approve")
        assert tunnelled.response().status == 200 and len(world.api.requests) == 1


def test_answers_for_the_run_are_bounded(keymoat):
    server = keymoat.serve(policy(**ASKS))
    with Inside(server, options=[]) as inside, Control(server.socket) as control:
        client = inside.http1(port=80)
        for number in range(257):
            call = client.send(f"/{number}")
            wait_until(lambda: control.ask("pending")["pending"])
            approval = control.ask("pending")["pending"][0]["id"]
            reply = control.ask("deny", approval=approval, for_run=True)
            if number == 256:
                assert reply["code"] == "rate-limited"
                reply = control.ask("deny", approval=approval)
            assert reply["ok"] and call.response().refusal == (403, "approval-denied")


def test_the_ops_refuse_what_is_malformed(keymoat):
    server = keymoat.serve({})
    with Control(server.socket) as control:
        assert control.ask("pending").items() >= {"pending": [], "more": []}.items()
        assert control.ask("approve", approval="0" * 20)["code"] == "not-found"
        for op, members in [("approve", {}), ("deny", {"approval": "0" * 20, "for_run": 1}),
                            ("pending", {"approval": 7})]:
            assert control.ask(op, **members)["code"] == "control", json.dumps(members)
