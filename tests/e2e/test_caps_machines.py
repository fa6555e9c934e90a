"""Caps on machines that offer less: no delegation, no cgroups, only v1, or a limit on keymoat itself."""

import contextlib
import ctypes
import errno
import fcntl
import os
import re
import resource
import signal
import tempfile
from pathlib import Path

import pytest

from harness import cgroups, init
from harness.cgroups import command_of, until
from harness.process import ordinary_user, stat_of
from test_caps import HOG, SLOWDOWN, SPIN, assert_killed_by, caps, crowd

CLONE_NEWNS, CLONE3, SECCOMP_ALLOW, SECCOMP_ERRNO = 0x20000, 435, 0x7fff0000, 0x50000
WALL_S = 2 * SLOWDOWN  # long enough for the command to get going

needs_cgroups = pytest.mark.skipif(not cgroups.are_ours(), reason="needs root, and cgroup controllers")
needs_v1 = pytest.mark.skipif(cgroups.IS_V2 or not cgroups.are_ours(), reason="needs root, and cgroup v1")
undelegated = pytest.mark.parametrize("user", [pytest.param(ordinary_user(), id="ordinary")])


def without(mount):
    """A `preexec_fn` for root that takes a mount out of view."""
    def hide():
        init.check(ctypes.CDLL(None).unshare(CLONE_NEWNS), "make a mount namespace")
        if mount.exists():
            init.unmount(mount)
    return hide


def refuse_clone3():
    """A `preexec_fn` that does as container engines do."""
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(SECCOMP_ALLOW))
    assert seccomp.seccomp_rule_add(rules, SECCOMP_ERRNO | errno.ENOSYS, CLONE3, 0) == 0
    assert seccomp.seccomp_load(rules) == 0


def is_dead(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return stat_of(pid)[1][0] == "Z"
    return True


@pytest.fixture
def no_delegation(user):
    if cgroups.is_any_delegated_to(user):
        pytest.skip("this user has a delegated cgroup")


@pytest.mark.both_users
def test_wall_time_ends_the_run_with_124(keymoat):
    assert keymoat.run("kill -ALRM 1; sleep 0.2", caps(wall="1m")).status == 0
    result = keymoat.run("trap '' TERM; sleep 60", caps(wall="200ms"))
    assert result.status == 124
    assert result.log.one(kind="cap", cap="wall", limit=200)["action"] == "kill"
    assert "reached its wall cap of 200ms" in result.stderr


@pytest.mark.both_users
def test_wall_time_holds_while_the_launcher_is_stopped(keymoat):
    run = keymoat.start(f"echo started; {SPIN}", caps(wall=f"{WALL_S}s"))
    run.read_line()
    command = command_of(run, "sh")
    run.signal(signal.SIGSTOP)
    until(lambda: is_dead(command))
    run.signal(signal.SIGCONT)
    result = run.wait()
    assert (result.status, result.log.one(kind="cap")["cap"]) == (124, "wall")


@pytest.mark.both_users
@pytest.mark.parametrize("slow_down", ["chrt --idle -p 0", "renice -n 19 -p", "taskset -p -c $cpu",
                                       "ionice -c 3 -p"], ids=["policy", "nice", "affinity", "io"])
def test_init_cannot_be_kept_from_the_processor_on_which_it_ends_the_sandbox(keymoat, slow_down):
    result = keymoat.run(f"cpu={min(os.sched_getaffinity(0))}; {slow_down} $$ && ! {slow_down} 1")
    assert result.status == 0 and "not permitted" in result.stderr


def test_the_users_right_to_higher_priorities_is_not_passed_on(keymoat):
    raised, show = ["prlimit", "--rtprio=5", "--nice=30"], ["prlimit", "-re", "--noheadings", "-o", "HARD"]
    control = keymoat.outside([*raised, *show])
    if control.status != 0:
        pytest.skip("this user can't raise those limits")
    assert sorted(control.stdout.split()) == ["30", "5"]
    assert keymoat.outside([*raised, keymoat.binary, "run", "--", *show]).stdout.split() == ["0", "0"]


@needs_v1
@pytest.mark.both_users
def test_a_kill_does_not_wait_for_init_to_get_its_turn(keymoat):
    run = keymoat.start(["cat"])
    command = command_of(run, "cat")
    with cgroups.enclosure("freezer") as (folder, _):
        (folder / "cgroup.procs").write_text(stat_of(command)[1][1])
        try:
            (folder / "freezer.state").write_text("FROZEN")
            until(lambda: "FROZEN" in (folder / "freezer.state").read_text())
            os.kill(run.proxy_pid, signal.SIGKILL)
            until(lambda: is_dead(command))
        finally:
            (folder / "freezer.state").write_text("THAWED")
    assert run.wait().status == 125


@undelegated
@pytest.mark.parametrize("task, words", [
    ({"caps": {"memory": "1G"}}, "cannot cap memory: the memory cgroup controller"),
    ({"caps": {"processes": 9}}, "cannot cap processes: the pids cgroup controller"),
    ({"caps": {"cpus": 1}}, "cannot cap cpus: the cpu cgroup controller"),
    ({"caps": {"cpu_time": "1m"}}, "cannot cap cpu_time: the cpuacct cgroup controller"),
    ({"monitor": {"memory": {"over": "1G"}}}, "cannot monitor memory: the memory cgroup controller"),
    ({"monitor": {"denied_requests": {"over": 1, "action": "freeze"}}}, "the freezer cgroup controller"),
], ids=["memory", "processes", "cpus", "cpu_time", "signal", "freeze"])
def test_what_cannot_be_enforced_stops_the_launch_unless_best_effort(keymoat, no_delegation, task, words):
    refused = keymoat.run("echo ran", policy={"tasks": {"default": task}})
    assert (refused.status, refused.stdout) == (125, "")
    assert words in refused.stderr and "as root" in refused.stderr

    lenient = {**task, "caps": {**task.get("caps", {}), "best_effort": True}}
    result = keymoat.run("echo ran", policy={"tasks": {"default": lenient}})
    assert (result.status, result.stdout) == (0, "ran\n")
    assert words in result.stderr and words in result.log.one(kind="cap", action="skip")["reason"]
    assert not [name for name in result.log.one(kind="run")["controls"] if name.startswith("cap:")]


@undelegated
def test_without_cgroups_an_rlimit_bounds_the_processes(keymoat, no_delegation):
    policy = {"tasks": {"default": {"caps": {"processes": 5, "best_effort": True}}}}
    assert keymoat.run(crowd(4), policy=policy).stdout == "all\n"
    assert keymoat.run(crowd(5), policy=policy).stdout == ""

    result = keymoat.run("ulimit -Hp")
    assert f"rlimit:processes={int(result.stdout) - 1}" in result.log.one(kind="run")["controls"]
    assert int(result.stdout) != resource.getrlimit(resource.RLIMIT_NPROC)[1]


@needs_cgroups
def test_root_without_cgroups_is_refused_a_cap_and_gets_the_rlimit(keymoat):
    hide = without(cgroups.MOUNTS)
    refused = keymoat.run("true", caps(memory="1G"), preexec_fn=hide)
    assert refused.status == 125 and "memory cgroup controller is not mounted" in refused.stderr
    policy = {"tasks": {"default": {"caps": {"processes": 5, "best_effort": True}}}}
    assert keymoat.run(crowd(4), policy=policy, preexec_fn=hide).stdout == "all\n"
    assert keymoat.run(crowd(5), policy=policy, preexec_fn=hide).stdout == ""


@needs_cgroups
def test_caps_hold_where_clone3_is_refused(keymoat):
    result = keymoat.run(f"cut -d: -f3 /proc/self/cgroup | sort -u; {SPIN}",
                         caps(cpu_time=f"{WALL_S * 150}ms"), preexec_fn=refuse_clone3)
    assert_killed_by(result, "cpu_time")
    assert result.stdout == "/\n"


@needs_v1
def test_the_default_stops_a_memory_hog_short_of_the_enclosing_limit(keymoat):
    with cgroups.enclosure("memory") as (folder, enter):
        (folder / "memory.limit_in_bytes").write_text("400M")
        result = keymoat.run(f"{HOG} && {HOG.replace('96M', '320M')}; echo $?", preexec_fn=enter)
    assert (result.status, result.stdout) == (0, "137\n")
    assert result.log.one(kind="cap", cap="memory")["limit"] == 300 << 20
    assert "reached its default memory cap of 300M" in result.stderr


@needs_v1
def test_the_default_stops_a_crowd_short_of_the_enclosing_limit(keymoat):
    with cgroups.enclosure("pids") as (folder, enter):
        (folder / "pids.max").write_text("40")
        assert keymoat.run(crowd(19), preexec_fn=enter).stdout == "all\n"
        result = keymoat.run(crowd(30), preexec_fn=enter)
    assert result.stdout == "" and "reached its default processes cap of 20" in result.stderr


@needs_v1
@undelegated
def test_an_ordinary_user_can_use_a_v1_cgroup_that_was_given_to_them(keymoat):
    with cgroups.enclosure("memory") as (folder, enter):
        os.chown(folder, keymoat.user, keymoat.user)
        assert_killed_by(keymoat.run(HOG, caps(memory="64M"), preexec_fn=enter), "memory")


@needs_cgroups
def test_the_sweep_spares_an_empty_cgroup_that_a_launch_holds(keymoat):
    def make_and_lock():
        """Until it is locked, a run of another suite may sweep it."""
        made = Path(tempfile.mkdtemp(prefix="keymoat-sandbox-", dir=cgroups.folder_of("self", "pids")))
        with contextlib.suppress(FileNotFoundError):
            lock = os.open(made, os.O_RDONLY)
            locks.callback(os.close, lock)
            fcntl.flock(lock, fcntl.LOCK_EX)
        return made.exists() and made

    with contextlib.ExitStack() as locks:
        folder = until(make_and_lock)
        assert keymoat.run("true").status == 0 and folder.exists()
    assert keymoat.run("true").status == 0
    until(lambda: not folder.exists())


@needs_cgroups
@pytest.mark.parametrize("hidden", ["nothing", "unified"])
@pytest.mark.parametrize("ending", ["sigkill", "wall"])
def test_a_frozen_sandbox_still_dies(keymoat, hidden, ending):
    task = {"monitor": {"denied_requests": {"over": 0, "action": "freeze"}},
            "caps": {"wall": f"{WALL_S}s"} if ending == "wall" else {}}
    if hidden == "unified" and cgroups.IS_V2:
        pytest.skip("needs cgroup v1")
    run = keymoat.start("exec curl -s --retry 99 --retry-all-errors -f http://denied.example.test/",
                        policy={"tasks": {"default": task}}, preexec_fn=without(cgroups.MOUNTS / hidden))
    command = command_of(run, "curl")
    states = [path for folder in cgroups.made_for(command) for name in ("freezer.state", "cgroup.events")
              if (path := folder / name).exists()]
    until(lambda: any(re.search("FROZEN|frozen 1", path.read_text()) for path in states))
    if ending == "sigkill":
        run.signal(signal.SIGKILL)
    assert run.wait().status == {"sigkill": -9, "wall": 124}[ending]
    until(lambda: is_dead(command))
