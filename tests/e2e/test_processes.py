"""The proxy and the keeper: confined, and safe to lose."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness import usage
from harness.clients import CLIENTS, REAL_KEY, WITH_KEY, request, script
from test_audit import pausing, start_paused_client

WAIT = "echo ready; read go"
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can read an undumpable process")


def status_of(pid):
    return dict(line.split(":\t", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines()
                if ":\t" in line)


@pytest.mark.both_users
def test_the_proxy_is_unprivileged_filtered_and_undumpable(keymoat, user):
    run = keymoat.start(WAIT, **WITH_KEY)
    run.read_line()
    status = status_of(run.proxy_pid)
    assert int(status["CapPrm"], 16) == int(status["CapEff"], 16) == 0
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert "0" not in status["Uid"].split() + status["Gid"].split()
    for pid in run.proxy_pid, run.keeper_pid:
        assert user == 0 or keymoat.outside(f"head -c1 /proc/{pid}/environ").status != 0
    assert keymoat.outside("head -c1 /proc/$$/environ").status == 0


@needs_root
def test_started_by_root_the_proxy_and_the_command_have_different_ids(keymoat):
    run = keymoat.start("cat /proc/self/uid_map; read go")
    assert run.read_line().split()[1] not in ("0", *status_of(run.proxy_pid)["Uid"].split())


def memory_holds(pid, wanted):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end in re.findall(r"^(\w+)-(\w+) rw", Path(f"/proc/{pid}/maps").read_text(), re.M):
            size = int(end, 16) - int(start, 16)
            if size < 1 << 26:  # larger ones are a sanitizer's shadow
                memory.seek(int(start, 16))
                if wanted.encode() in memory.read(size):
                    return True
    return False


@needs_root
@pytest.mark.skipif(usage.is_sanitized(), reason="ASan keeps a copy of the environment for itself")
@pytest.mark.both_builds
def test_only_the_keeper_has_the_users_environment_and_only_the_proxy_the_key_besides(keymoat):
    run = keymoat.start(WAIT, WITH_KEY["options"],
                        env={"KEY": REAL_KEY, "UNRELATED": "made-up-unrelated-value"})
    run.read_line()
    everyone = [int(entry.name) for entry in Path("/proc").glob("[0-9]*")
                if status_of(entry.name)["Name"] != "pytest-3"
                and int(entry.name) >= run.pid]
    assert len(everyone) >= 5, "launcher, keeper, proxy, init and the command"
    assert {pid for pid in everyone if memory_holds(pid, "made-up-unrelated-value")} == {run.keeper_pid}
    assert {pid for pid in everyone if memory_holds(pid, REAL_KEY)} == {run.keeper_pid, run.proxy_pid}


@pytest.mark.both_users
@pytest.mark.parametrize("client", CLIENTS)
def test_once_the_proxy_is_killed_nothing_leaves(keymoat, world, client):
    """The launcher would end the sandbox at once, so it is held still: the network must fail by itself."""
    run = keymoat.start(["sh", "-c", 'while read go; do "$@" >/dev/null 2>&1; echo $?; done', "sh",
                         *pausing(request(client, f"http://{world.api.address}/"))],
                        ["--allow", world.api.address])
    start_paused_client(keymoat, run).close()
    assert run.read_line().strip() == "0" and len(world.api.requests) == 1
    with start_paused_client(keymoat, run):
        run.signal(signal.SIGSTOP)
        os.kill(run.proxy_pid, signal.SIGKILL)
    assert run.read_line().strip() != "0"
    assert len(world.api.requests) == len(world.api.connections) == 1
    run.signal(signal.SIGCONT)


def test_the_launcher_ends_the_sandbox_when_the_proxy_dies(keymoat):
    run = keymoat.start("echo ready; exec sleep 60")
    run.read_line()
    os.kill(run.proxy_pid, signal.SIGKILL)
    result = run.wait()
    assert result.status == 125 and "proxy" in result.stderr
    assert keymoat.cli("log", "verify", *result.log_paths).status == 1
    assert keymoat.cli("log", "verify", "--allow-open", *result.log_paths).status == 0


def test_without_the_keeper_no_address_can_be_checked_so_none_is_dialled(keymoat, world):
    run = keymoat.start(script("print(flush=True); input(); show(ask(connect(), get()))"), **WITH_KEY)
    run.read_line()
    os.kill(run.keeper_pid, signal.SIGKILL)
    assert "502 upstream-dns" in run.wait("\n").stdout and world.api.connections == []


def test_when_the_launcher_is_killed_the_proxy_closes_the_record(keymoat, world):
    world.api.on("/")(lambda exchange: exchange.stall())
    run = keymoat.start("curl -sS https://api.example.test/", **WITH_KEY)
    world.api.wait_for(lambda: world.api.requests)
    run.signal(signal.SIGKILL)
    assert run.wait_for_record(kind="exit")["cause"] == "launcher-lost"
    assert "aborted" in run.log.one(kind="response")
    assert keymoat.cli("log", "verify", *run.wait().log_paths).status == 0
