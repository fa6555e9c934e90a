"""The caps that need cgroups. tests/vm/test_systemd.py runs these again, in scopes that systemd delegates."""

import os
import re
import signal
import time

import pytest

from harness import cgroups
from harness.cgroups import command_of, until
from harness.process import descendants, stat_of

pytestmark = pytest.mark.skipif(not cgroups.are_ours(), reason="needs root, and cgroup controllers")

HOG = "dd if=/dev/zero of=/dev/null bs=96M count=1 status=none"
SLOWDOWN = int(os.environ.get("TESTS_SLOWDOWN", 1))
SPIN = "while :; do :; done"


def crowd(count):
    return f"i=0; while [ $i -lt {count} ]; do sleep 60 & i=$((i + 1)); done; echo all"


def caps(**named):
    return [word for name, value in named.items() for word in ("--cap", f"{name}={value}")]


def assert_killed_by(result, cap):
    assert result.status == 137, result
    assert result.log.one(kind="cap", cap=cap)["action"] == "kill"
    assert result.log.one(kind="exit")["cause"] == "cap"
    assert f"reached its {cap} cap" in result.stderr


@pytest.mark.parametrize("command", [f"exec {HOG}", f"{HOG}; exit 0", f"{HOG}; sleep 60",
                                     "head -c 96M /dev/zero >/tmp/file"],
                         ids=["command", "child-at-the-end", "child", "tmpfs"])
def test_passing_the_memory_cap_ends_the_run(keymoat, command):
    assert_killed_by(keymoat.run(command, caps(memory="64M")), "memory")


def test_the_same_hog_fits_under_a_higher_memory_cap(keymoat):
    result = keymoat.run(HOG, caps(memory="256M"))
    assert (result.status, result.log.where(kind="cap")) == (0, [])
    assert "cap:memory=256M" in result.log.one(kind="run")["controls"]


def test_the_memory_cap_leaves_no_room_in_swap(keymoat):
    folder = cgroups.folder_of(command_of(keymoat.start(["cat"], caps(memory="64M")), "cat"), "memory")
    name, value = ("memory.swap.max", 0) if cgroups.IS_V2 else ("memory.memsw.limit_in_bytes", 64 << 20)
    assert int((folder / name).read_text()) == value


def test_the_smallest_memory_cap_is_named_whether_or_not_the_sandbox_can_start_under_it(keymoat):
    result = keymoat.run(HOG, caps(memory="1M"))
    assert result.status in (125, 137) and "memory cap of 1M" in result.stderr


def test_a_fork_past_the_process_cap_is_refused_and_told_even_at_the_very_end(keymoat):
    assert keymoat.run(crowd(4), caps(processes=5)).stdout == "all\n"
    result = keymoat.run(crowd(5), caps(processes=5))
    assert result.stdout == ""
    assert result.log.one(kind="cap", cap="processes", limit=5)["action"] == "refuse"
    assert result.log.one(kind="exit")["cause"] == "exit"
    assert "reached its processes cap of 5" in result.stderr


def test_cpu_time_counts_processes_that_have_exited(keymoat):
    assert keymoat.run("/bin/true", caps(cpu_time="20s")).status == 0
    assert_killed_by(keymoat.run("while :; do /bin/true; done", caps(cpu_time="300ms")), "cpu_time")


def test_cpu_time_is_judged_even_if_the_command_ends_before_the_launcher_looks(keymoat):
    spin = f"import time; print(flush=True); input()\nwhile time.process_time() < 0.6 * {SLOWDOWN}: pass"
    run = keymoat.start(["python3", "-ISc", spin], caps(cpu_time=f"{500 * SLOWDOWN}ms"))
    run.read_line()
    init = int(stat_of(command_of(run, "python3"))[1][1])
    run.signal(signal.SIGSTOP)
    run.write("\n")
    until(lambda: stat_of(init)[1][0] == "Z")
    run.signal(signal.SIGCONT)
    assert_killed_by(run.wait(), "cpu_time")


def test_cpus_slows_the_sandbox_down(keymoat):
    def times_throttled(run):
        folder = cgroups.folder_of(command_of(run, "sh"), "cpu")
        return int(re.search(r"nr_throttled (\d+)", (folder / "cpu.stat").read_text())[1])

    start = time.monotonic()
    capped, free = (keymoat.start(SPIN, options) for options in (caps(cpus=0.1), []))
    until(lambda: times_throttled(capped) >= 3)
    assert times_throttled(free) == 0
    free.kill()
    capped.signal(signal.SIGTERM)
    used_ms = capped.wait().log.one(kind="exit")["cpu_ms"]
    assert 0 < used_ms < 100 * (time.monotonic() - start) + 100


def test_only_the_sandbox_is_in_its_cgroups_and_sees_nothing_above_them(keymoat):
    run = keymoat.start("cut -d: -f3 /proc/self/cgroup | sort -u; exec cat")
    assert run.read_line() == "/"
    command = command_of(run, "cat")
    for controller in ("memory", "pids", "cpu"):
        folder = cgroups.folder_of(command, controller)
        members = set(map(int, (folder / "cgroup.procs").read_text().split()))
        assert members == set(descendants(run.pid)) - {run.proxy_pid, run.keeper_pid}
    assert run.wait().stdout == "/\n"


def test_defaults_are_in_force_and_on_record(keymoat):
    run = keymoat.start(["cat"])
    command = command_of(run, "cat")
    controls = " ".join(run.log.one(kind="run")["controls"])
    size, unit = re.search(r"default:memory=(\d+)([MG])", controls).groups()
    name = "memory.max" if cgroups.IS_V2 else "memory.limit_in_bytes"
    memory = cgroups.folder_of(command, "memory") / name
    assert int(memory.read_text()) == int(size) << {"M": 20, "G": 30}[unit]
    processes = int(re.search(r"default:processes=(\d+)", controls)[1])
    assert int((cgroups.folder_of(command, "pids") / "pids.max").read_text()) == processes + 1


def test_a_run_removes_its_cgroups(keymoat):
    run = keymoat.start(["cat"])
    made = cgroups.made_for(command_of(run, "cat"))
    assert made and run.wait().status == 0
    assert not any(folder.exists() for folder in made)


def test_the_next_run_clears_a_killed_runs_cgroups_and_no_live_ones(keymoat):
    killed, live = keymoat.start(["cat"]), keymoat.start(["cat"])
    stale, kept = (cgroups.made_for(command_of(run, "cat")) for run in (killed, live))
    killed.signal(signal.SIGKILL)
    killed.wait()
    until(lambda: keymoat.run("true").status == 0 and not any(folder.exists() for folder in stale))
    assert stale and all(folder.exists() for folder in kept)
    assert live.wait("still here").stdout == "still here"
