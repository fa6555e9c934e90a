"""SIGHUP: what a reload keeps, what it cuts, and what it refuses."""

import contextlib
import os
import threading

import pytest

from harness.call import Broken
from harness.clients import REAL_KEY
from harness.inside import Inside
from harness.process import descendants, descriptors_of
from harness.sources import private
from harness.streams import StreamServer
from harness.terminal import wait_until
from harness.world import API

OTHER, DB, DB_ADDRESS = "other.example.test", "db.example.test", "10.20.0.5"
ENV = {"KEY": REAL_KEY}


def policy_of(*allow, key=None, **task):
    return {"secrets": {"KEY": {"hosts": [API, OTHER], **(key or {})}},
            "tasks": {"default": {"secrets": ["KEY"], "allow": list(allow), **task}}}


def echo(exchange):
    exchange.begin(200, {"content-type": "text/event-stream"})
    for piece in exchange.body_blocks():
        exchange.write(piece)
    exchange.end()
    exchange.hang_up()


def open_stream(client, path="/echo", headers=()):
    call = client.begin(path, "POST", headers, length=None)
    call.write(b"first\n")
    assert call.head().status == 200 and call.read(6) == b"first\n"
    return call


def flows(call):
    try:
        call.write(b"more\n")
        return call.read(5) == b"more\n"
    except (Broken, OSError):
        return False


def test_streams_that_are_still_allowed_go_on_and_the_others_are_cut(keymoat, world, connect):
    for path in ("/kept", "/dropped", "/denied", "/escalated"):
        world.api.on(path)(echo)
    world.api.on("/unanswered")(lambda exchange: exchange.stall())
    server = keymoat.serve(policy_of(API), env=ENV)
    with Inside(server) as inside:
        calls = {path: open_stream(connect(inside), path, {"x-api-key": inside.key})
                 for path in ("/kept", "/dropped", "/denied", "/escalated")}
        unanswered = connect(inside).send("/unanswered")
        world.api.wait_for(lambda: len(world.api.requests) == 5)
        assert server.reload(policy_of({"host": API, "paths": ["/kept", "/denied"]}, OTHER,
                                       deny=[{"host": API, "paths": ["/denied"]}],
                                       escalate=[{"host": API, "paths": ["/escalated"]}]))
        assert {path for path in calls if flows(calls[path])} == {"/kept"}
        assert unanswered.response().refusal == (403, "request-not-allowed")
        assert inside.http1(OTHER).ask(headers={"x-api-key": inside.key}).status == 200
        log = inside.finish()
    assert {each["path"]: each["code"] for each in log.where(kind="request", decision="deny")} == {
        "/dropped": "request-not-allowed", "/denied": "denied-by-rule", "/escalated": "approval-needed",
        "/unanswered": "request-not-allowed"}
    assert sum("policy was reloaded" in each.get("aborted", "") for each in log.where(kind="response")) == 3
    servers, runs = log.where(kind="reload")
    assert (servers["task"], runs["task"], runs["policy"]) == ("(serve)", "default", servers["policy"])


@pytest.mark.parametrize("change, code", [
    ({"allow": []}, "host-not-allowed"), ({"private": []}, "private-address"),
    ({"allow": [f"{DB}:5432"]}, "protocol-not-allowed")])
def test_a_relayed_connection_is_decided_again(keymoat, world, change, code):
    def talk(sock):
        while data := sock.recv(10):
            sock.sendall(data)

    world.resolver.set(DB, DB_ADDRESS)
    task = {"allow": [{"host": DB, "ports": [5432], "protocol": "tcp"}], "private": [DB_ADDRESS]}
    server = keymoat.serve({"tasks": {"default": task}})
    with contextlib.closing(StreamServer(DB_ADDRESS, 5432, talk)), Inside(server) as inside:
        sock = inside.tcp(DB, 5432)
        for policy in ({**task, "deny": [OTHER]}, {**task, **change}):
            sock.sendall(b"x")
            assert sock.recv(1) == b"x"
            assert server.reload({"tasks": {"default": policy}})
        with pytest.raises(ConnectionResetError):
            sock.recv(1)
        log = inside.finish()
    assert log.one(kind="connect", decision="deny")["code"] == code
    assert "reloaded" in log.one(kind="close")["aborted"]


def test_a_key_goes_only_where_both_the_launch_and_the_reload_send_it(keymoat, world):
    world.other.on("/echo")(echo)
    new_key = private(keymoat, "key", "made-up-second-key-0123456789")
    server = keymoat.serve(policy_of(API, OTHER, "denied.example.test"), env=ENV)
    with Inside(server) as inside:
        def ask(host, run=inside):
            return run.http1(host).ask(headers={"x-api-key": run.key})

        stream = open_stream(inside.http1(OTHER), headers={"x-api-key": inside.key})
        assert server.reload(policy_of(API, OTHER, "denied.example.test",
                                       key={"hosts": [API, "denied.example.test"]}))
        assert not flows(stream) and ask(API).status == 200
        assert ask(OTHER).refusal == ask("denied.example.test").refusal == (403, "secret-wrong-host")

        assert server.reload(policy_of(API, key={"from": f"file:{new_key}"}))
        assert ask(API).refusal == (503, "secret-unavailable")
        with Inside(server) as later:
            assert ask(API, later).status == 200
        assert server.reload(policy_of(API, secrets=[]))
        assert ask(API).refusal == (503, "secret-unavailable")
        assert inside.finish().where(kind="reload", task="default")[-1]["unapplied"] == ["secrets"]
    assert [each.headers["x-api-key"] for each in world.api.requests] == [REAL_KEY, new_key.read_text()]
    assert world.denied.connections == []


def test_caps_and_commands_follow_and_the_run_is_told_what_cannot(keymoat, world):
    server = keymoat.serve(policy_of(API, caps={"requests": 2}, commands=["sh", "curl", "id"]), env=ENV)
    run = server.start(f"""while read go; do
        curl -so /dev/null -w '%{{http_code}} ' https://{API}/; id > /dev/null 2>&1; echo $?; done""")

    def step(**task):
        assert server.reload(policy_of(API, **task))
        run.write("\n")
        return run.read_line()

    run.write("\n")
    assert run.read_line() == "200 0"
    assert step(caps={"requests": 1}, commands=["sh", "curl", "id"]) == "403 0"
    assert "keeps what it was launched with" not in run.stderr
    assert step(caps={"wall": "1h"}, commands=["sh", "curl"], files={"hide": ["x"]}) == "200 126"
    assert "keeps what it was launched with for: files, commands, caps" in run.wait().stderr


def test_a_run_ends_when_it_loses_its_task_its_tool_or_its_user(keymoat):
    tasks = {"kept": {}, "removed": {}, "moved": {}, "narrowed": {}}
    server = keymoat.serve({"tasks": tasks})
    runs = {name: server.start("echo ready; read go", ["--task", name]) for name in tasks}
    for run in runs.values():
        run.read_line()
    assert server.reload({"tasks": {"kept": {}, "moved": {"users": [4321]}, "narrowed": {"tools": {}}}})
    for name, run in runs.items():
        result = run.wait(b"\n")
        ending = (result.status, result.log.one(kind="exit", task=name)["cause"])
        assert ending == ((0, "exit") if name == "kept" else (125, "reload")), result
        assert ("the policy was reloaded" in result.stderr) == (name != "kept")


def test_a_bad_policy_leaves_the_old_one_in_force_and_says_why(keymoat, world):
    server = keymoat.serve(policy_of(API), env=ENV)
    not_a_certificate = keymoat.write("corp.pem", "nonsense")
    with Inside(server) as inside:
        for policy, cause in [("version: 1\ntasks: {default: {alow: []}}", ":2:19: unknown key 'alow'"),
                              ({"upstream": {"ca": str(not_a_certificate)}}, "corp.pem")]:
            assert not server.reload(policy)
            assert cause in server.stderr and cause in server.log.where(kind="reload")[-1]["failed"]
        server.policy_path.unlink()
        assert not server.reload() and "No such file" in server.stderr
        with Inside(server) as later:
            for run in (inside, later):
                assert run.http1().ask(headers={"x-api-key": run.key}).status == 200
    assert len({each["policy"] for each in server.log if "policy" in each}) == 1


def test_sighup_reopens_the_log_and_the_chains_span_both_files(keymoat, world):
    server = keymoat.serve(policy_of(API), env=ENV)
    rotated = [server.log_path.with_suffix(f".{number}") for number in (2, 1)]
    with Inside(server) as inside:
        for path, policy in zip(rotated, [None, "a bad policy"]):
            server.log_path.rename(path)
            assert server.reload(policy) == (policy is None)
            assert inside.http1().ask(f"/after{path.suffix}").status == 200
        inside.finish()
    assert [each["path"] for each in server.stop().log.where(kind="request")] == ["/after.1"]
    assert keymoat.cli("log", "verify", *rotated, server.log_path).status == 0
    assert keymoat.cli("log", "verify", rotated[0], server.log_path).status == 1


@pytest.mark.both_builds
def test_no_request_is_lost_across_reloads_and_they_leave_nothing_behind(keymoat, world):
    server = keymoat.serve(policy_of(API), env=ENV)
    proxy = server.proxy_pid
    statuses, is_over = [], threading.Event()

    def keep_asking(inside):
        client = inside.http1()
        while not is_over.is_set():
            statuses.append(client.ask(headers={"x-api-key": inside.key}).status)

    assert server.reload()
    held = len(descriptors_of(proxy)) if os.geteuid() == 0 else None
    with Inside(server) as first, Inside(server) as second:
        askers = [threading.Thread(target=keep_asking, args=(each,)) for each in (first, second)]
        for asker in askers:
            asker.start()
        for number in range(12):
            before = len(statuses)
            assert server.reload(policy_of(API, f"n{number}.example.test"))
            wait_until(lambda: len(statuses) > before)
        assert all(asker.is_alive() for asker in askers)
        is_over.set()
        for asker in askers:
            asker.join()
        first.finish(), second.finish()
    assert set(statuses) == {200} and len(world.api.requests) == len(statuses)
    wait_until(lambda: list(descendants(server.pid).values()).count("keymoat-keeper") <= 2)
    if held is not None:  # only root can list them
        wait_until(lambda: len(descriptors_of(proxy)) <= held)
