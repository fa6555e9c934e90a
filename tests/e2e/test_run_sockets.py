"""A lone run's control socket: where it is, who can't have it, and that it goes away."""

import json
import os
import signal
import socket
import stat

import pytest

from harness import cgroups
from harness.process import stat_of

WAITING = "echo ready; cat"
PATIENT = ["--timeout", "30s"]


def started(keymoat, command=WAITING, **settings):
    run = keymoat.start(command, **settings)
    assert run.read_line() == "ready"
    return run


def listed(keymoat, **settings):
    result = keymoat.cli("ps", "--json", *PATIENT, **settings)
    assert (result.status, result.stderr) == (0, "")
    return [json.loads(line) for line in result.stdout.splitlines()]


def state_folder(keymoat):
    return keymoat.home / ".local/state/keymoat/runs"


@pytest.mark.both_users
def test_the_socket_is_private_has_any_length_of_path_and_goes_with_the_run(keymoat):
    runtime = keymoat.mkdir(keymoat.folder / ("long" * 40))
    env = {"XDG_RUNTIME_DIR": str(runtime)}
    runs = [started(keymoat, env=env), started(keymoat)]
    for folder in runtime / "keymoat-runs", state_folder(keymoat):
        assert (stat.S_IMODE(folder.stat().st_mode), folder.stat().st_uid) == (0o700, keymoat.user)
        assert [each.is_socket() for each in folder.iterdir()] == [True]
    assert {each["run"] for each in listed(keymoat, env=env)} == {run.log[0]["run"] for run in runs}
    assert runs[0].wait().status == 0
    runs[1].signal(signal.SIGKILL)
    cgroups.until(lambda: not [*(runtime / "keymoat-runs").iterdir(), *state_folder(keymoat).iterdir()])


@pytest.mark.both_users
def test_a_sandbox_that_is_granted_their_parents_can_neither_see_nor_move_the_folders(keymoat):
    runtime = keymoat.mkdir(keymoat.folder / "runtime")
    env = {"XDG_RUNTIME_DIR": str(runtime)}
    others = [started(keymoat, env=env), started(keymoat)]
    folders = [runtime / "keymoat-runs", state_folder(keymoat)]
    look = f"find {runtime} {keymoat.home}/.local -type s"
    assert len(keymoat.outside(look).stdout.splitlines()) == 2
    moves = "".join(f"mv {each} {each}.aside && echo moved; "
                    for each in [*folders, *list(folders[1].parents)[:2]])
    result = keymoat.run(f"{look}; {moves} touch {runtime}/granted {keymoat.home}/.local/granted",
                         ["--write", runtime, "--write", keymoat.home / ".local"], env=env)
    assert (result.status, result.stdout) == (0, "")
    assert len(listed(keymoat, env=env)) == len(others)


def test_a_folder_that_is_not_private_is_not_used_and_without_one_only_some_tasks_run(keymoat):
    runtime = keymoat.mkdir(keymoat.folder / "runtime")
    elsewhere = keymoat.mkdir(keymoat.folder / "elsewhere")
    elsewhere.chmod(0o700)
    (runtime / "keymoat-runs").symlink_to(elsewhere)
    env = {"XDG_RUNTIME_DIR": str(runtime)}
    run = started(keymoat, env=env)
    assert not list(elsewhere.iterdir()) and len(list(state_folder(keymoat).iterdir())) == 1
    state_folder(keymoat).chmod(0o755)
    assert listed(keymoat, env=env) == [] and run.wait().status == 0
    assert keymoat.run("true", env=env).status == 0
    missing = keymoat.folder / "missing"
    assert keymoat.run("true", env={"HOME": str(missing)}).status == 0 and not missing.exists()
    for task in ({"otherwise": "escalate"}, {"escalate": ["api.example.test"]},
                 {"commands": ["sh", {"run": "git", "escalate": True}]},
                 {"monitor": {"tripwire": {"action": "freeze"}}}):
        result = keymoat.run("echo ran", policy={"tasks": {"default": task}}, env=env)
        assert (result.status, result.stdout) == (125, "")
        assert "keymoat-runs is a symbolic link" in result.stderr and "with mode 0700" in result.stderr


def test_only_this_machines_dead_sockets_are_cleared(keymoat):
    run = started(keymoat)
    folder = state_folder(keymoat)
    live, = folder.iterdir()
    names = [f"dead@{os.uname().nodename}.sock", "dead@another-machine.sock", "binding.new", "abandoned.new"]
    for name in names:
        with socket.socket(socket.AF_UNIX) as unheard:
            unheard.bind(str(folder / name))
    os.utime(folder / names[-1], (0, 0))
    assert [each["run"] for each in listed(keymoat)] == [run.log[0]["run"]]
    assert {each.name for each in folder.iterdir()} == {live.name, *names[1:3]}


def test_a_stopped_proxy_does_not_hang_the_commands(keymoat):
    stopped, other = started(keymoat), started(keymoat)
    proxy, other_id = stopped.proxy_pid, other.log[0]["run"]
    os.kill(proxy, signal.SIGSTOP)
    cgroups.until(lambda: stat_of(proxy)[1][0] == "T")
    partial = cgroups.until(
        lambda: other_id in (result := keymoat.cli("ps", "--timeout", "200ms")).stdout and result)
    assert partial.status == 1 and "no answer from the run at" in partial.stderr
    assert stopped.log[0]["run"] not in partial.stdout
    assert "may still do as you asked" in keymoat.cli("approve", "0" * 20, "--timeout", "200ms").stderr
    assert keymoat.cli("kill", other_id, "--timeout", "10m").status == 0
    os.kill(proxy, signal.SIGCONT)
    assert (stopped.wait().status, other.wait().status) == (0, 137)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start a run in another network namespace")
def test_a_run_in_another_network_namespace_refuses_and_spoils_no_other_answer(keymoat):
    apart = keymoat.start_outside(["unshare", "--net", keymoat.binary, "run", "--", "sh", "-c", WAITING])
    assert apart.read_line() == "ready"
    run = started(keymoat)
    partial = keymoat.cli("ps", "--json", *PATIENT)
    assert partial.status == 1 and "own network namespace" in partial.stderr
    name = json.loads(partial.stdout)["run"]
    assert keymoat.cli("kill", name[:8], *PATIENT).status == 0
    assert (run.wait().status, apart.wait().status) == (137, 0)
