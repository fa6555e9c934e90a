"""`serve` and `run --socket`: who may run what, what runs share, and how a server starts and ends."""

import json
import os
import signal
import socket
import stat

import pytest

from harness.clients import REAL_KEY, Reply, request
from harness.control import Control
from harness.inside import Inside
from harness.network import TIMEOUT_S
from harness.process import NOBODY, descendants
from harness.sources import private
from harness.world import API

OTHER = "other.example.test"
SECRETS = {"KEY": {"hosts": [API]}}
WITH_KEY = {"secrets": ["KEY"], "allow": [API]}
POLICY = {"secrets": SECRETS, "tasks": {"default": WITH_KEY}}
ENV = {"KEY": REAL_KEY}
CALL = request("curl", f"https://{API}/", key_in="x-api-key")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as several users")


def keys_sent(world):
    return [each.headers["x-api-key"] for each in world.api.requests]


@pytest.mark.both_users
def test_the_main_job_for_a_caller_that_has_no_key(keymoat, world):
    server = keymoat.serve(POLICY, env=ENV)
    assert Reply.of(server.run(CALL)).status == 200
    denied = server.run(request("curl", "https://denied.example.test/"))
    assert Reply.of(denied).refusal == (403, "host-not-allowed") and "--allow" not in denied.stderr
    assert keys_sent(world) == [REAL_KEY] and world.denied.connections == []

    server.signal(signal.SIGTERM)
    result = server.wait()
    assert result.status == 0 and not server.socket.exists()
    assert [each["uid"] for each in result.log.where(kind="run")] == [keymoat.user] * 3
    assert result.log[-1] == result.log.one(kind="exit", task="(serve)", cause="shutdown")
    assert REAL_KEY not in result.log.text + result.stderr
    assert keymoat.cli("log", "verify", server.log_path).status == 0


def test_runs_are_spread_over_every_core_and_share_no_fake_or_ca(keymoat, world):
    server = keymoat.serve(POLICY, env=ENV, workers=None)
    assert len(os.listdir(f"/proc/{server.proxy_pid}/task")) == 1 + len(os.sched_getaffinity(0))
    with Inside(server) as first, Inside(server) as second:
        assert first.key != second.key and first.ca != second.ca
        assert second.http1().ask(headers={"x-api-key": first.key}).refusal == (403, "foreign-credential")
        for each in (first, second):
            assert each.http1().ask(headers={"x-api-key": each.key}).status == 200
    assert keys_sent(world) == [REAL_KEY] * 2 and len(world.api.connections) == 2


@needs_root
def test_a_task_is_only_for_its_users_and_the_keys_only_for_the_server(keymoat, world):
    keymoat.project.chmod(0o777)
    key_file = private(keymoat, "key", REAL_KEY)
    key_file.parent.chmod(0o700)
    server = keymoat.serve({
        "secrets": {"KEY": {"hosts": [API], "from": f"file:{key_file}"},
                    "OTHER": {"hosts": [API], "from": f"exec:cat {key_file}"}},
        "tasks": {"default": WITH_KEY, "named": {**WITH_KEY, "users": ["nobody", "no-such-user"]},
                  "numbered": {**WITH_KEY, "users": [NOBODY]}}})
    assert "no-such-user" in server.stderr
    for task in ("named", "numbered"):
        assert Reply.of(server.run(CALL, ["--task", task], user=NOBODY)).status == 200
    assert keys_sent(world) == [REAL_KEY] * 2

    attempts = [("default", NOBODY), ("missing", NOBODY), ("named", 0), ("named", 4321)]
    for task, user in attempts:
        result = server.run("echo ran", ["--task", task], user=user)
        assert (result.status, result.stdout) == (125, "")
        assert f"the server has no task '{task}' with" in result.stderr and "numbered" not in result.stderr
    log = server.stop().log
    assert [(each["for_task"], each["uid"]) for each in log.where(code="caller-not-allowed")] == attempts
    assert log.one(kind="run", task="named")["user"] == "nobody"


def test_a_caller_can_narrow_a_task_but_not_widen_it(keymoat, world):
    task = {"allow": [API], "caps": {"requests": 5, "wall": "10m"}, "files": {"read": ["locked"]}}
    server = keymoat.serve({"tasks": {"default": task}})
    for options, cause in [
        (["--allow", OTHER], "--allow can't go with --socket"),
        (["--secret", f"HOME@{API}"], "--secret can't go with --socket"),
        (["--private", "10.0.0.0/8"], "--private can't go with --socket"),
        (["--policy", server.policy_path], "--policy can't go with --socket"),
        (["--audit", "log"], "--audit can't go with --socket"),
        (["--cap", "best_effort=true"], "would loosen"),
        (["--cap", "requests=6"], "--cap requests=6 is above the 5 of task default"),
        (["--cap", "wall=1h"], "--cap wall=1h is above the 10m of task default"),
        (["--cap", "log=2G"], "--cap log=2G is above the 1G"),
        (["--write", "locked"], "has locked read-only"),
    ]:
        result = server.run("echo ran", options)
        assert (result.status, result.stdout) == (125, "") and cause in result.stderr, options

    keymoat.mkdir("locked")
    shown = keymoat.write(keymoat.folder / "shown" / "note", "seen")
    fetch = f"curl -so /dev/null -w '%{{http_code}} ' https://{API}/"
    result = server.run(f"{fetch}; {fetch}; cat {shown}; echo $COLOUR; touch locked/x",
                        ["--cap", "requests=1", "--read", shown, "--env", "COLOUR"], env={"COLOUR": "red"})
    assert result.stdout == "200 403 seenred\n" and "Read-only" in result.stderr


def test_a_lasting_home_keeps_its_fakes_and_no_other_home_has_them(keymoat):
    server = keymoat.serve({"secrets": SECRETS, "tasks": {"default": WITH_KEY, "second": WITH_KEY}}, env=ENV)

    def fake(home, *options):
        return server.run("echo $KEY", ["--home", keymoat.home / home, *options]).stdout

    assert fake("a") == fake("a") != "\n"
    assert len({fake("a"), fake("b"), fake("a", "--task", "second")}) == 3


def test_one_tenants_bad_key_stops_nobody_else(keymoat, world):
    dotenv = keymoat.write(".env", f"KEY={REAL_KEY}\nPORT=1\n", mode=0o600)
    secrets = {"KEY": {"hosts": [API], "from": f"dotenv:{dotenv}"}, "UNSET": {"hosts": [API]},
               "SLOW": {"hosts": [API], "from": "exec:sleep 600", "timeout": "10m"},
               "ODD": {"hosts": [API], "from": "exec:sh -c 'cd /tmp && cut -d / -f 2 key'"}}
    tasks = {"unset": {"secrets": ["UNSET"]}, "slow": {"secrets": ["SLOW"]},
             "default": {"tools": {"a": {}, "b": WITH_KEY}}}
    server = keymoat.serve({"secrets": secrets, "tasks": tasks}, workers=1)
    waiting = server.start("true", ["--task", "slow"])
    failed = server.run("true", ["--task", "unset"])
    assert failed.status == 125 and "secret UNSET: the variable UNSET is not set" in failed.stderr
    assert Reply.of(server.run(CALL, ["--tool", "b"])).status == 200 and keys_sent(world) == [REAL_KEY]
    fake, shown = server.run("echo $KEY; cat .env", ["--tool", "b"]).stdout.split("\n", 1)
    assert shown == f"KEY={fake}\nPORT=1\n"
    assert server.run("true").status == 126 and waiting.status is None


def test_a_sandbox_can_reach_neither_the_socket_nor_what_steers_the_server(keymoat):
    tools = keymoat.mkdir(keymoat.folder / "bin")
    policy = {"secrets": {"KEY": {"hosts": [API], "from": "exec:echo made-up"}}, "tasks": {"default": {}}}
    server = keymoat.serve(policy, env={"PATH": f"{tools}:/usr/bin"})
    knock = ["python3", "-c", f"import socket; socket.socket(socket.AF_UNIX).connect('{server.socket}')"]
    granted = ["--write", server.socket.parent, "--write", server.policy_path.parent]
    assert keymoat.outside(knock).status == 0
    assert "Error" in server.run(knock, granted).stderr
    result = server.run(f"cat {server.log_path}; echo x >> {server.policy_path}", granted)
    assert result.stdout == "" and json.loads(server.policy_path.read_text())
    planted = server.run(f"echo x > {tools}/echo", ["--write", tools])
    assert planted.status == 125 and not (tools / "echo").exists()


def test_a_harness_speaks_the_protocol_but_cannot_lie_about_its_user(keymoat):
    server = keymoat.serve(POLICY, env=ENV)
    with Control(server.socket) as control:
        assert control.ask("hello")["admin"] is True
        assert "no such op" in control.ask("nonsense")["message"]
        plan = control.ask("open", task="default", caps={"wall": 1000})
        assert plan["caps"] == {"wall": 1000} and REAL_KEY not in json.dumps(plan)
        with socket.create_server(("127.0.0.1", 0)) as inlet:
            assert control.ask("start", [inlet], argv=["x"], user="forged", machine="m", folder="/",
                               sockets=["tcp"])["ok"]
        assert control.ask("finish", status=3, cause="exit")["totals"]["requests"] == 0
    assert server.log.one(kind="run", run=plan["run"])["uid"] == os.geteuid()
    assert "forged" not in server.log.text
    for wrong in ({"caps": {"nonsense": 1}}, {"caps": []}, {"files": {"read": "x"}}, {"pass": [1]}):
        with Control(server.socket) as control:
            assert "wrong type" in control.ask("open", task="default", **wrong)["message"]


def test_an_operator_must_be_in_the_servers_network_namespace(keymoat):
    server = keymoat.serve({})
    ask = ["python3", "-c", f"""if True:
        import socket
        control = socket.socket(socket.AF_UNIX)
        control.connect("{server.socket}")
        control.sendall(b'{{"v": 1, "id": 1, "op": "hello"}}\\n')
        print(control.makefile().readline())"""]
    assert json.loads(keymoat.outside(ask).stdout)["ok"]
    assert json.loads(keymoat.outside(["unshare", "-Un", *ask]).stdout)["code"] == "caller-not-allowed"


def test_a_server_that_cannot_start_says_why_and_harms_no_other(keymoat):
    server = keymoat.serve({})
    assert stat.S_IMODE(server.socket.stat().st_mode) == 0o666
    precious = keymoat.write("precious", "kept")
    free = keymoat.folder / "socket"
    for options, cause in [
        ([], "serve needs --socket PATH"),
        (["--socket", server.socket], "a server is listening on"),
        (["--socket", precious], "exists, and is not a socket"),
        (["--socket", keymoat.folder / ("x" * 108)], "at most 107 bytes"),
        (["--socket", free, "--workers", "0"], "--workers is a number from 1"),
        (["--socket", free, "--drain", "5"], "--drain"),
        (["--socket", free, "--metrics", "9090"], "--metrics needs ADDRESS:PORT"),
        (["--socket", free, "--listen", "127.0.0.1:3128"], "keymoat ca init"),
        (["--socket", free, "--audit", keymoat.folder / "missing" / "log"], "cannot open the audit log"),
        (["--socket", free, "--policy", precious], "precious:1:1:"),
        (["--socket", free, "--allow", API], "serve has no option --allow"),
    ]:
        result = keymoat.cli("serve", *options)
        assert result.status == 2 and cause in result.stderr, options
    assert precious.read_text() == "kept" and not free.exists() and server.run("true").status == 0
    absent = keymoat.cli("run", "--socket", free, "--", "true")
    assert absent.status == 125 and "no server is listening" in absent.stderr


def test_sigterm_takes_no_new_run_and_lets_the_others_finish(keymoat, world):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(keymoat.folder / "notify"))
        manager.settimeout(TIMEOUT_S)
        server = keymoat.serve(POLICY, ["--drain", "10m"],
                               env={**ENV, "NOTIFY_SOCKET": manager.getsockname()})
        assert server.reload()
        with Inside(server) as inside, Control(server.socket) as control:
            server.signal(signal.SIGTERM)
            control.await_reply("hello", draining=True)
            late = server.run("echo ran")
            assert (late.status, late.stdout) == (125, "") and "shutting down" in late.stderr
            assert inside.http1().ask(headers={"x-api-key": inside.key}).status == 200
            inside.finish()
        assert server.wait().status == 0
        assert [manager.recv(100).split(b"\n")[0] for _ in range(4)] == [
            b"READY=1", b"RELOADING=1", b"READY=1", b"STOPPING=1"]


@pytest.mark.parametrize("way", ["time", "second signal", "supervisor killed", "keeper killed"])
def test_runs_that_outlast_the_server_are_ended_and_told(keymoat, way):
    server = keymoat.serve({}, ["--drain", "1ms" if way == "time" else "10m"])
    run = server.start("echo ready; read go")
    run.read_line()
    if way == "second signal":
        server.stop()
    elif way == "keeper killed":
        os.kill(server.keeper_pid, signal.SIGKILL)
    else:
        server.signal(signal.SIGTERM if way == "time" else signal.SIGKILL)
    status = {"supervisor killed": -signal.SIGKILL, "keeper killed": 1}.get(way, 0)
    assert server.wait().status == status
    result = run.wait()
    assert result.status == 125 and "server is shutting down" in result.stderr
    assert result.log.one(kind="exit", task="default")["cause"] == "shutdown"
    assert keymoat.cli("log", "verify", server.log_path).status == 0


def test_after_a_crash_the_sandboxes_end_and_a_new_server_takes_the_socket(keymoat):
    server = keymoat.serve({})
    run = server.start("echo ready; exec sleep 600")
    run.read_line()
    inside = descendants(run.pid)
    run.may_be_disturbed = True
    proxy = server.proxy_pid
    server.signal(signal.SIGSTOP)
    os.kill(proxy, signal.SIGKILL)
    result = run.wait()
    assert result.status == 125 and "lost the proxy" in result.stderr
    assert inside and not any(os.path.exists(f"/proc/{pid}") for pid in inside)

    server.kill()
    assert server.socket.exists()
    second = keymoat.serve({}, ["--socket", server.socket])
    os.kill(second.proxy_pid, signal.SIGKILL)
    result = second.wait()
    assert result.status == 1 and "keymoat-proxy died of signal 9" in result.stderr
