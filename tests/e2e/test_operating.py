"""`ps`, `freeze`, `thaw` and `kill`, for lone runs and under `serve`."""

import json
import os
import pwd
import re
import signal
import socket

import pytest

from harness import cgroups, network
from harness.clients import REAL_KEY
from harness.gateway import Gateway
from harness.inside import Inside
from harness.network import TIMEOUT_S
from harness.process import NOBODY, ordinary_user, stat_of
from test_attach import attach, box  # noqa: F401 (fixtures)
from test_audit import filled
from test_caps_machines import no_delegation  # noqa: F401 (a fixture)
from test_monitor import API, DENIED
from test_run_sockets import PATIENT, WAITING, listed, started

OWN_NAME = pwd.getpwuid(os.geteuid()).pw_name
OTHER_USER = 12345
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can call as several users")


def id_of(run):
    return run.wait_for_record(kind="run")["run"]


def told(result):
    """The status, and what is said after the run's id."""
    return result.status, (result.stdout or result.stderr).partition(": ")[2].strip()


def is_frozen(pid):
    """Or on its way there, for which a process needs a turn on a processor."""
    folders = cgroups.folders_of(pid)
    if "" in folders:
        return (folders[""] / "cgroup.freeze").read_text() == "1\n"
    return (folders["freezer"] / "freezer.state").read_text() != "THAWED\n"


class Caller:
    """Speaks the control protocol by hand."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(TIMEOUT_S)
        self.socket.connect(str(path))
        self._lines = self.socket.makefile()

    def ask(self, op, **members):
        self.socket.sendall(json.dumps({"v": 1, "id": 1, "op": op, **members}).encode() + b"\n")
        return next(message for message in map(json.loads, self._lines) if "id" in message)

    def close(self):
        self._lines.close()
        self.socket.close()


def test_ps_shows_a_run_with_its_text_masked_and_harmless(keymoat, world):
    policy = {"secrets": {"KEY": {"hosts": [API]}},
              "tasks": {"ci": {"tools": {"build": {"allow": [API], "secrets": ["KEY"]}}}}}
    fetch = f"curl -so /dev/null http://{API}/ http://{DENIED}/ -o /dev/null; {WAITING}"
    command = ["sh", "-c", fetch, "\x1b[2J\u202e\udcff", "https://u:pw@h/p?q=1", "é" * 2000, "late"]
    options = ["--task", "ci", "--tool", "build", "--label", f"note=a\n{REAL_KEY}", "--trace", "t-1"]
    run = started(keymoat, command, options=options, policy=policy, env={"KEY": REAL_KEY})
    entry, = listed(keymoat)
    expected = {"run": id_of(run), "user": OWN_NAME, "uid": os.geteuid(), "task": "ci", "tool": "build",
                "trace": "t-1", "kind": "sandbox", "state": "running"}
    assert {name: entry[name] for name in expected} == expected
    assert (entry["requests"], entry["pending"], entry["worker"]) == (2, 0, 0) and entry["denied"] > 0
    assert entry["labels"] == {"note": "a\\x0a[KEY]"} and {"usage", "proxy_memory", "age_ms"} <= entry.keys()
    assert entry["argv"][3:5] == ["\\x1b[2J\\xe2\\x80\\xae\\xff", "https://[cut]@h/p?[cut]"]
    assert entry["argv"][-1].startswith("éé") and entry["argv"][-1].endswith("[cut]")
    assert re.fullmatch(r"RUN +USER +TASK +KIND +STATE +AGE +REQUESTS +DENIED +PENDING +COMMAND\n"
                        rf"{id_of(run)}  {OWN_NAME} +ci/build  sandbox  running  "
                        r"\d+[sm] +2 +\d+ +0 +sh -c curl .*\n",
                        keymoat.cli("ps", *PATIENT).stdout)


@pytest.mark.parametrize("arguments, status, words", [
    (["kill"], 2, "needs one run's id"), (["thaw", "a", "b"], 2, "needs one run's id"),
    (["freeze", "../x"], 2, "needs one run's id"), (["kill", ""], 2, "needs one run's id"),
    (["kill", "abc"], 1, "there is no run abc"), (["kill", "0" * 16], 1, "there is no run 0000"),
    (["ps", "--timeout", "soon"], 2, "--timeout needs a time"), (["ps", "x"], 2, "takes only options"),
    (["ps", "--socket", "nothing"], 2, "no answer from the server at nothing")])
def test_a_command_names_what_is_wrong(keymoat, arguments, status, words):
    result = keymoat.cli(*arguments)
    assert (result.status, result.stdout) == (status, "") and words in result.stderr


def test_a_lone_run_is_frozen_thawed_and_killed_on_record(keymoat, world, with_cgroups):
    with Inside(keymoat, options=["--allow", API, "--result", "result.json"]) as inside:
        run, client = inside.run, inside.http1()
        name, command = id_of(run), cgroups.command_of(run, "python3")
        assert told(keymoat.cli("thaw", name, *PATIENT)) == (1, f"run {name} is running, not frozen")
        assert told(keymoat.cli("freeze", name[:3], *PATIENT)) == (
            0, "its processes are frozen and its traffic is held")
        assert is_frozen(command)
        call = client.send("/held")
        run.wait_for_record(kind="request", path="/held")
        assert listed(keymoat)[0]["state"] == "frozen" and not world.api.requests
        assert told(keymoat.cli("thaw", name, *PATIENT)) == (0, "it goes on")
        assert not is_frozen(command) and call.response().status == 200
        assert keymoat.cli("freeze", name, *PATIENT).status == 0
        assert told(keymoat.cli("kill", name, *PATIENT)) == (0, "it is killed")
        assert not os.path.exists(f"/proc/{command}") and run.log[-1]["kind"] == "exit"
        result = run.wait()
    assert result.status == 137 and f"'keymoat thaw {name}'" in result.stderr
    assert f"{OWN_NAME} killed it" in result.stderr and result.log[-1]["cause"] == "operator"
    assert json.loads((keymoat.project / "result.json").read_text())["cause"] == "operator"
    assert [each["kind"] for each in result.log.where(user=OWN_NAME, uid=os.geteuid()) if "by" in each] == [
        "freeze", "thaw", "freeze", "kill"]
    assert keymoat.cli("log", "verify", *result.log_paths).status == 0


@pytest.mark.parametrize("user", [ordinary_user()])
def test_without_a_freezer_only_traffic_is_held(keymoat, world, no_delegation):  # noqa: F811
    command = f"echo ready; read go; echo alive; curl -s http://{API}/"
    run = started(keymoat, command, options=["--allow", API])
    assert told(keymoat.cli("freeze", id_of(run), *PATIENT)) == (
        0, "its traffic is held; its processes go on, as it has no cgroup freezer")
    run.write("\n")
    assert run.read_line() == "alive" and run.wait_for_record(kind="dns")
    assert listed(keymoat)[0]["state"] == "frozen" and not world.api.connections
    keymoat.cli("thaw", id_of(run), *PATIENT)  # which the run's end may overtake
    result = run.wait()
    assert (result.status, len(world.api.requests)) == (0, 1) and "its processes go on" in result.stderr


def test_the_network_is_cut_though_the_launcher_is_stopped(keymoat, world):
    with Inside(keymoat) as inside:
        run, upload = inside.run, inside.http1().begin("/", "PUT", length=8)
        world.api.wait_for(lambda: world.api.requests)
        run.signal(signal.SIGSTOP)
        cgroups.until(lambda: stat_of(run.pid)[1][0] == "T")
        for op, words in ("freeze", "its traffic is held"), ("kill", "its network is cut"):
            assert told(keymoat.cli(op, id_of(run), "--timeout", "50ms")) == (
                1, f"{words}, but its launcher doesn't answer, so its processes may go on")
        upload.write(b"12345678")
        world.api.wait_for(lambda: world.api.connections[0].is_closed)
        assert listed(keymoat)[0]["state"] == "ending"
        assert keymoat.cli("thaw", id_of(run), *PATIENT).status == 1
        run.signal(signal.SIGCONT)
        assert (run.wait().status, world.api.requests[0].body_size) == (137, 0)


def test_without_a_log_a_run_can_be_stopped_but_not_thawed(keymoat, with_cgroups):
    with network.small_disk(keymoat.folder / "disk", 1 << 20) as disk:
        run = started(keymoat, "echo ready; read go", audit=disk / "log")
        name, command = id_of(run), cgroups.command_of(run, "sh")
        with filled(disk, disk / "log"):
            frozen = keymoat.cli("freeze", name, *PATIENT)
            assert frozen.status == 0 and "this freeze is not on record" in frozen.stderr
            refused = keymoat.cli("thaw", name, *PATIENT)
            assert refused.status == 1 and "cannot write the audit log" in refused.stderr
            run.signal(signal.SIGCONT)
            cgroups.until(lambda: "the run stays frozen: cannot write the audit log" in run.stderr)
            assert is_frozen(command)
            killed = keymoat.cli("kill", name, *PATIENT)
            assert killed.status == 0 and "this kill is not on record" in killed.stderr
            assert run.wait().status == 125, "the end of the run could not be recorded"


def test_an_attached_run_has_only_its_traffic_held_and_cut(keymoat, world, attach, box):  # noqa: F811
    run = attach(box, "--allow", API)
    name = run.variables["KEYMOAT_RUN"]
    assert [(each["run"], each["kind"]) for each in listed(keymoat)] == [(name, "attached")]
    assert told(keymoat.cli("freeze", name, *PATIENT)) == (
        0, "its traffic is held; its processes go on, as they are not keymoat's")
    call = box.start(f"curl -s --resolve {API}:80:203.0.113.10 http://{API}/")
    run.wait_for_record(kind="request")
    assert listed(keymoat)[0]["state"] == "frozen" and not world.api.connections
    assert told(keymoat.cli("thaw", name, *PATIENT)) == (0, "its traffic goes on")
    assert call.wait().stdout == world.api.greeting
    assert told(keymoat.cli("kill", name, *PATIENT)) == (
        0, "its network is cut; its processes go on, as they are not keymoat's")
    assert box.run(f"curl -s http://{API}/").status != 0 and len(world.api.requests) == 1
    assert run.wait()[-1]["cause"] == "operator" and box.process.status is None


def test_a_tokens_run_is_held_across_a_reload_and_stays_killed(keymoat, world):
    with Gateway(keymoat) as gateway:
        server, token = gateway.server, gateway.token()
        client = gateway.http1(token)
        assert client.ask().status == 200
        entry = json.loads(server.cli("ps", "--json", *PATIENT).stdout)
        assert (entry["kind"], entry["requests"]) == ("token", 1) and token.text not in str(entry)
        assert told(server.cli("freeze", entry["run"], *PATIENT))[0] == 0
        assert server.reload()
        call = client.send("/held")
        server.wait_for_record(kind="request", path="/held")
        assert "frozen" in server.cli("ps", *PATIENT).stdout and len(world.api.requests) == 1
        assert told(server.cli("thaw", entry["run"], *PATIENT)) == (0, "its traffic goes on")
        assert call.response().status == 200
        assert told(server.cli("kill", entry["run"], *PATIENT))[0] == 0
        assert server.wait_for_record(kind="exit", run=entry["run"])["cause"] == "operator"
        assert gateway.knock(token.headers).status == 407


def test_a_run_that_is_killed_while_it_waits_for_a_key_never_starts(keymoat):
    fifo = keymoat.folder / "key"
    os.mkfifo(fifo)
    policy = {"secrets": {"KEY": {"from": f"exec:cat {fifo}", "hosts": [API]}},
              "tasks": {"default": {"secrets": ["KEY"]}}}
    run = keymoat.start("echo ran", policy=policy)
    entry, = cgroups.until(lambda: listed(keymoat))
    assert entry["state"] == "starting" and keymoat.cli("freeze", entry["run"], *PATIENT).status == 1
    assert told(keymoat.cli("kill", entry["run"], *PATIENT)) == (0, "its command will not start")
    keymoat.outside(f"echo {REAL_KEY} > {fifo}")
    result = run.wait()
    assert (result.status, result.stdout) == (137, "") and f"{OWN_NAME} killed it" in result.stderr
    assert [each["kind"] for each in result.log] == ["run", "kill", "exit"]
    assert keymoat.cli("log", "verify", *result.log_paths).status == 0


def test_a_prefix_must_be_unambiguous_among_the_runs_of_all_workers(keymoat):
    server = keymoat.serve({"tasks": {"default": {}}})
    callers = [Caller(server.socket) for _ in range(17)]  # so two ids begin alike
    names = [caller.ask("open", task="default")["run"] for caller in callers]
    entries = [json.loads(line) for line in server.cli("ps", "--json", *PATIENT).stdout.splitlines()]
    assert {each["run"]: each["state"] for each in entries} == dict.fromkeys(names, "starting")
    assert {each["worker"] for each in entries} == {0, 1}
    shared = next(name[0] for name in names if sum(other[0] == name[0] for other in names) > 1)
    unclear = server.cli("kill", shared, *PATIENT)
    assert unclear.status == 2 and f"runs begin with {shared}" in unclear.stderr
    for worker in 0, 1:
        name = next(each["run"] for each in entries if each["worker"] == worker)
        assert callers[0].ask("kill", run=name)["processes"] == "unstarted"
        assert callers[0].ask("kill", run=name)["code"] == "not-found"
    for op, members in ("kill", {}), ("freeze", {"run": names[1], "wait_ms": -1}), ("ps", {"prefix": 1}):
        assert callers[1].ask(op, **members)["code"] == "control"
    for caller in callers:
        caller.close()
    assert len(server.stop().log.where(kind="kill")) == 2
    assert keymoat.cli("log", "verify", server.log_path).status == 0


@needs_root
def test_under_a_server_a_user_has_only_their_own_runs_and_cannot_lift_an_admins_freeze(keymoat):
    keymoat.project.chmod(0o777)
    server = keymoat.serve({"tasks": {"default": {"users": [NOBODY, OTHER_USER]}}})
    run = server.start(WAITING, user=NOBODY)
    assert run.read_line() == "ready"
    name = server.wait_for_record(kind="run", task="default")["run"]

    def ask(user, op, given=name):
        return server.cli(op, given, *PATIENT, user=user)

    assert [name in server.cli("ps", *PATIENT, user=user).stdout for user in (0, NOBODY, OTHER_USER)] == [
        True, True, False]
    for op in "freeze", "thaw", "kill":
        anothers, nobodys = ask(OTHER_USER, op), ask(OTHER_USER, op, "0" * 16)
        assert (anothers.status, anothers.stderr.replace(name, "0" * 16)) == (1, nobodys.stderr)
    assert [ask(NOBODY, op).status for op in ("freeze", "thaw", "freeze")] == [0, 0, 0]
    assert [ask(0, "freeze").status, ask(NOBODY, "freeze").status] == [0, 0]
    assert told(ask(NOBODY, "thaw")) == (1, f"only an admin may thaw run {name}, and nobody is none")
    assert [ask(0, "thaw").status, ask(NOBODY, "freeze").status, ask(NOBODY, "thaw").status] == [0, 0, 0]
    assert ask(0, "kill").status == 0 and run.wait().status == 137
    assert server.log.one(kind="kill")["uid"] == 0
    assert server.log.one(kind="alert", signal="thaw")["uid"] == NOBODY


def test_under_a_server_sigcont_does_not_lift_the_monitors_freeze(keymoat, world, with_cgroups):
    policy = {"admins": [OTHER_USER],
              "tasks": {"default": {"allow": [API], "monitor": {"denied_requests": {"action": "freeze"}}}}}
    server = keymoat.serve(policy)
    run = server.start(f"curl -so /dev/null http://{DENIED}/; curl -s http://{API}/")
    name = server.wait_for_record(kind="alert", action="freeze")["run"]
    cgroups.until(lambda: f"an admin must run 'keymoat thaw {name} --socket {server.socket}'" in run.stderr)
    run.signal(signal.SIGCONT)
    cgroups.until(lambda: "the run stays frozen: only an admin" in run.stderr)
    assert server.cli("thaw", name, *PATIENT).status == 1 and not server.log.where(kind="thaw")
    command = cgroups.command_of(run, "sh")
    cgroups.until(lambda: is_frozen(command))
    server.cli("thaw", name, *PATIENT, user=OTHER_USER)  # which the run's end may overtake
    assert (run.wait().status, len(world.api.requests)) == (0, 1)
    assert server.log.one(kind="thaw")["uid"] == OTHER_USER
