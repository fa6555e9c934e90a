"""`isolation: gvisor`. A launch is dear, so most tests check several things in one."""

import contextlib
import os
import re
import resource
import select
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import cgroups
from harness.clients import CLIENTS, REAL_KEY, WITH_KEY, Reply, request
from harness.files import SECRET, assert_blocked, assert_stops, assert_undone, run_on_changed_host
from harness.network import TIMEOUT_S
from harness.process import descendants, is_at_rest, stat_of
from harness.streams import read_all
from harness.terminal import PROMPT, Terminal, wait_until

RUNSC = shutil.which("runsc", path="/usr/local/bin:/usr/bin")
needs_runsc = pytest.mark.skipif(RUNSC is None, reason="runsc is not installed, or not made for this machine")
needs_cgroups = pytest.mark.skipif(not cgroups.are_ours(), reason="needs root, and cgroup controllers")
both_users = pytest.mark.both_users

# Each signal puts a byte in the pipe.
ECHOES = """
import os, signal, sys
signals, noted = os.pipe2(os.O_NONBLOCK)
signal.set_wakeup_fd(noted)
signal.signal(signal.SIGCONT, lambda *_: None)
print("ready")
for line in sys.stdin:
    print("got", line)
print("continued", len(os.read(signals, 100)), "times")
"""


def gvisor(**task):
    return {"tasks": {"default": {"isolation": "gvisor", **task}}}


def started(keymoat, command, options=(), policy=None, **settings):
    run = keymoat.start(command, options, policy=policy or gvisor(), **settings)
    assert run.read_line() == "ready"
    return run


def is_running(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return stat_of(pid)[1][0] != "Z"
    return False


@needs_runsc
@both_users
def test_it_is_gvisors_kernel_and_the_log_says_what_holds(keymoat):
    command = "dmesg; grep ^Cap /proc/self/status"
    result = keymoat.run(command, policy=gvisor())
    control = keymoat.run(command)
    assert "Starting gVisor" in result.stdout and "gVisor" not in control.stdout
    assert {line.split()[1] for line in result.stdout.splitlines() if line[:3] == "Cap"} == {"0" * 16}
    ours, usual = (set(each.log.one(kind="run")["controls"]) for each in (result, control))
    assert (ours - usual, usual - ours) == ({"gvisor"}, {"seccomp"})
    record = result.log.one(kind="exec", decision="allow", unverified=True)
    assert (record["argv"], record["program"]) == (["sh", "-c", command], os.path.realpath("/bin/sh"))


@needs_runsc
@both_users
def test_the_command_finds_what_it_would_without_gvisor(keymoat):
    script = """id -u; id -un; id -g; pwd; uname -n; umask; printf '%s\n' "$1"; cat; echo err > /dev/stderr
        echo "$HOME $USER $GODEBUG"; touch made ~/a /tmp/b /dev/shm/c; stat -c '%U %a' made; rm made
        ls -d /usr; echo /proc/self/fd/*; (true & echo $! > /tmp/orphan)
        while test -e /proc/$(cat /tmp/orphan); do sleep 0.01; done; echo kept > kept; exit 7"""
    env = {"set": {"GODEBUG": "inittrace=1"}}  # it would make runsc chatter
    ours, usual = (keymoat.run(["sh", "-c", script, "sh", b"\xff\n\"'"], input=b"in\n", umask=0o027,
                               policy=gvisor(env=env, isolation=each)) for each in ("gvisor", "namespaces"))
    assert (ours.status, ours.stdout, ours.stderr) == (7, usual.stdout, "err\n")
    assert "in\n" in ours.stdout and "inittrace=1" in ours.stdout
    assert (keymoat.project / "kept").stat().st_uid == keymoat.user


@needs_runsc
@both_users
@pytest.mark.parametrize("command, status, cause, message", [
    ("kill -USR1 $$", 138, "signal", ""), (["no-such-program"], 127, "failure", "not found in the sandbox"),
    (["/etc/passwd"], 126, "failure", "cannot execute /etc/passwd")])
def test_exit_statuses(keymoat, command, status, cause, message):
    result = keymoat.run(command, policy=gvisor())
    assert (result.status, result.log.one(kind="exit")["cause"]) == (status, cause)
    assert message in result.stderr


@needs_runsc
@both_users
def test_files_as_streams_keep_their_offsets_and_order(keymoat):
    keymoat.write("in", "skipped\nread\n")
    run = f"{keymoat.binary} run --policy {keymoat.write_policy(gvisor())} --"
    keymoat.outside(f"(read x; echo a; {run} sh -c 'cat; echo b >&2; seq 30000'; echo c) < in > ../out 2>&1")
    numbers = [str(each) for each in range(1, 30001)]
    assert (keymoat.folder / "out").read_text().split() == ["a", "read", "b", *numbers, "c"]


@needs_runsc
@pytest.mark.parametrize("streams", ["> ../out 2>&1", "2>&1 | cat", "2> /dev/null", "< /dev/null", ""])
def test_the_commands_streams_are_blocking_even_if_they_are_one_file(keymoat, streams):
    keymoat.write("flags", "import os; print(*map(os.get_blocking, range(3)), file=open('seen', 'w'))")
    with contextlib.closing(Terminal()) as terminal:
        run = f"{keymoat.binary} run --policy {keymoat.write_policy(gvisor())} --"
        keymoat.outside(f"{run} python3 -IS flags {streams}", **terminal.settings)
    assert (keymoat.project / "seen").read_text() == "True True True\n"


@needs_runsc
@both_users
def test_the_callers_pipes_and_sockets_stay_blocking(keymoat):
    reader, writer = os.pipe()
    ours, theirs = socket.socketpair()
    with ours, theirs, open(reader), open(writer, "wb", buffering=0) as pipe:
        os.fchown(reader, keymoat.user, -1)
        pipe.write(b"through\n")
        assert keymoat.run(["head", "-n1"], policy=gvisor(), stdin=reader, stdout=theirs).status == 0
        assert ours.recv(100) == b"through\n"
        assert os.get_blocking(reader) and os.get_blocking(theirs.fileno())


@needs_runsc
@both_users
def test_signals_are_passed_on(keymoat):
    names = ["HUP", "INT", "QUIT", "USR1", "USR2", "WINCH"]
    traps = "".join(f"trap 'echo {name}' {name}; " for name in names)
    run = started(keymoat, f"{traps} echo ready; while :; do sleep 0.02; done")
    for name in names:
        run.signal(signal.Signals["SIG" + name])
        assert run.read_line() == name
    run.signal(signal.SIGTERM)
    assert run.wait().status == 143


@needs_runsc
@both_users
def test_a_shell_on_a_terminal_has_job_control(keymoat):
    with contextlib.closing(Terminal()) as terminal:
        terminal.resize(91, 37)
        run = keymoat.start(["sh", "-i"], policy=gvisor(env={"set": {"PS1": PROMPT}}), **terminal.settings)
        terminal.expect(PROMPT)
        terminal.type("stty size; sh -c 'echo $((6 * 7)); read x'\n")
        assert "37 91" in terminal.expect("42")
        terminal.type("\x1a")
        terminal.expect("Stopped")
        terminal.type("kill -9 %1; sh -c 'echo $((7 * 8)); read x'\n")
        terminal.expect("56")
        terminal.type("\x03")
        terminal.expect(PROMPT)
        terminal.type("exit $?\n")
        assert run.wait().status == 130


def suspend_and_resume(keymoat, times, redirect=""):
    """Gives what the command says at the end."""
    with contextlib.closing(Terminal()) as terminal:
        shell = terminal.start_shell(keymoat)
        keymoat.write("echoes", ECHOES)
        policy = keymoat.write_policy(gvisor())
        terminal.type(f"{keymoat.binary} run --policy {policy} -- python3 -uIS echoes {redirect}\n")
        terminal.expect("ready")
        for _ in range(times):
            wait_until(lambda: is_at_rest(shell.pid))  # or a late SIGCONT of runsc's could cancel the key
            terminal.type("\x1a")
            terminal.expect("Stopped")
            terminal.expect(PROMPT)
            terminal.type("fg\nmore\n")  # a key that is waiting makes any stale report of a stop count
            terminal.expect("got more")
        terminal.type("\x04")
        return terminal.expect(PROMPT)


@needs_runsc
@both_users
def test_ctrl_z_suspends_the_job_and_fg_resumes_it(keymoat):
    assert re.search(r"continued \d+ times", suspend_and_resume(keymoat, 3))


@needs_runsc
@both_users
def test_keymoat_sends_one_sigcont_for_each_fg(keymoat):
    """With a stream that is no terminal, runsc adds none of its own."""
    assert "continued 8 times" in suspend_and_resume(keymoat, 8, "2>/dev/null")


@needs_runsc
@both_users
def test_a_signal_from_the_terminal_reaches_the_whole_group(keymoat):
    with contextlib.closing(Terminal()) as terminal:
        run = started(keymoat, "trap : INT; sh -c 'echo ready; exec sleep 99'; echo $?",
                      preexec_fn=terminal.settings["preexec_fn"])
        terminal.type("\x03")
        assert run.read_line() == "130"


@needs_runsc
@both_users
def test_the_only_network_is_the_proxy_and_it_swaps_the_key(keymoat, world):
    denied = f"curl -sS https://denied.example.test/; curl -sS http://{world.denied.address}/"
    result = keymoat.run(f'echo "$KEY"; curl -sS -H "x-api-key: $KEY" https://api.example.test/; {denied}',
                         policy=gvisor(), **WITH_KEY)
    assert [each.headers["x-api-key"] for each in world.api.requests] == [REAL_KEY]
    assert world.api.greeting in result.stdout and REAL_KEY not in result.stdout
    assert result.stdout.count("host-not-allowed") == 2 and world.denied.connections == []
    assert result.log.where(kind="dns", host="api.example.test")
    assert [each["kind"] for each in result.log if "program" in each] == ["exec"]
    keymoat.outside(denied)
    assert len(world.denied.requests) == 2


@needs_runsc
@pytest.mark.parametrize("client", sorted(CLIENTS.keys() - {"curl"}))
def test_other_clients_work_too(keymoat, world, client):
    command = request(client, "https://api.example.test/", key_in="x-api-key")
    assert Reply.of(keymoat.run(command, policy=gvisor(), **WITH_KEY)) == Reply(200, world.api.greeting)
    assert [each.headers["x-api-key"] for each in world.api.requests] == [REAL_KEY]


@needs_runsc
@both_users
def test_a_port_is_published_and_nothing_outlives_sigkill(keymoat):
    server = ("import socket; s = socket.create_server(('127.0.0.1', 3000)); print('ready', flush=True); "
              "s.accept()[0].sendall(b'from inside'); input()")
    run = started(keymoat, ["python3", "-Sc", server], ["--publish", "3000"])
    with socket.create_connection(("127.0.0.1", 3000), TIMEOUT_S) as client:
        assert read_all(client) == b"from inside"
    below = descendants(run.pid)
    assert "runsc" in below.values() and "python3" not in below.values()
    run.signal(signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, below)))


@needs_runsc
def test_the_deputy_and_runsc_can_leave_no_core_file(keymoat):
    most = resource.getrlimit(resource.RLIMIT_CORE)[1]
    if most == 0:
        pytest.skip("core files are off for good here")
    run = started(keymoat, "echo ready; cat",
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (most, most)))
    runsc, = (pid for pid, name in descendants(run.pid).items() if name == "runsc")
    deputy = int(stat_of(runsc)[1][1])
    for pid in (deputy, runsc):
        assert re.search(r"core file size +0 +0 ", Path(f"/proc/{pid}/limits").read_text())
    assert run.wait().status == 0


@needs_runsc
@both_users
def test_the_view_holds(keymoat):
    for path in ("locked/file", "hidden/file", keymoat.home / "private", ".envrc", "program"):
        keymoat.write(path, SECRET)
    os.mkfifo(fifo := keymoat.project / "fifo")
    fifo.chmod(0o666)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener, open(fifo, "r+b", 0) as reader:
        listener.bind(str(keymoat.project / "socket"))
        (keymoat.project / "socket").chmod(0o666)
        assert_blocked(
            keymoat, "echo >> locked/file", "cat hidden/file", "cat ~/private", "echo >> .envrc",
            "chmod u+s program; test -u program", "chmod g+s program; test -g program", "echo once > fifo",
            "python3 -Sc \"from socket import *; socket(AF_UNIX, SOCK_DGRAM).sendto(b'once', 'socket')\"",
            policy=gvisor(files={"read": ["locked"], "hide": ["hidden"]}))
        assert (reader.read(100), listener.recv(100)) == (b"once\n", b"once")
        assert not select.select([listener], [], [], 0)[0]


@needs_runsc
@both_users
def test_a_cover_that_is_placed_during_the_run_holds_too(keymoat):
    keymoat.write("hidden", "old")
    run = started(keymoat, "cat hidden; echo ready; read go; cat hidden; cat shown",
                  policy=gvisor(files={"hide": ["hidden"]}))
    mounts = Path(f"/proc/{run.child('runsc')}/mountinfo")
    for name in ("hidden", "shown"):
        keymoat.write(keymoat.folder / "fresh", f"new {name}").rename(keymoat.project / name)
    wait_until(lambda: f"{keymoat.project}/hidden " in mounts.read_text())
    assert run.wait(b"\n").stdout == "ready\nnew shown"


@needs_runsc
@both_users
def test_a_planted_file_is_moved_aside(keymoat):
    assert_undone(keymoat, ".envrc", policy=gvisor())


@needs_runsc
@both_users
def test_a_rogue_runsc_is_bound_by_the_hosts_kernel(keymoat):
    rogue = keymoat.folder / "rogue"
    subprocess.run(["cc", "-static", "-D_GNU_SOURCE", f'-DPROJECT="{keymoat.project}"', "-o", rogue,
                    Path(__file__).parents[1] / "harness/rogue_runsc.c"], check=True, timeout=TIMEOUT_S)
    rogue.chmod(0o755)
    for folder in ("locked", "hidden"):
        keymoat.mkdir(folder)
    policy = keymoat.write_policy(gvisor(files={"read": ["locked"], "hide": ["hidden"]}))
    result = run_on_changed_host(keymoat, f"mount('{rogue}', '{RUNSC}')", "true", ["--policy", policy])
    assert (result.status, result.stdout.split()) == (125, ["root", "no-variables", "create"])
    assert "runsc could not start gVisor" in result.stderr
    control = keymoat.outside(["unshare", "-Urmpf", "--mount-proc", "sh", "-c",
                               "sleep 30 & mount -t tmpfs -o ro none locked && "
                               f"mount -t tmpfs none hidden && {rogue}"])
    assert control.stdout.split() == ("root create setuid setgid capability unlock uncover "
                                      "deputy-memory deputy-descriptors").split()


@needs_runsc
@both_users
def test_wall_time_ends_the_run(keymoat):
    result = keymoat.run(["sleep", "99"], policy=gvisor(caps={"wall": "1s"}))
    assert (result.status, result.log.one(kind="cap")["cap"]) == (124, "wall")


@needs_runsc
@needs_cgroups
def test_memory_is_capped(keymoat):
    hog = "dd if=/dev/zero of=/dev/null bs=200M count=1 status=none"
    result = keymoat.run(f"echo ready; {hog}", policy=gvisor(caps={"memory": "160M"}))
    assert (result.status, result.stdout, result.log.one(kind="cap")["cap"]) == (137, "ready\n", "memory")
    assert keymoat.run(hog, policy=gvisor(caps={"memory": "512M"})).status == 0


@needs_runsc
@needs_cgroups
def test_the_commands_processor_time_is_throttled_and_counted(keymoat):
    run = started(keymoat, "echo ready; while :; do :; done",
                  policy=gvisor(caps={"cpus": 0.5, "cpu_time": "2s"}))
    folder = cgroups.folder_of(run.child("runsc"), "cpu")
    cgroups.until(lambda: "nr_throttled 0" not in (folder / "cpu.stat").read_text())
    result = run.wait()
    assert (result.status, result.log.one(kind="cap")["cap"]) == (137, "cpu_time")


@needs_runsc
@needs_cgroups
def test_the_monitor_freezes_and_thaws_it(keymoat):
    command = ("(while :; do echo >> beats; done) & until test -s beats; do :; done; "
               "curl -s http://denied.example.test/; kill $!")
    run = keymoat.start(command, policy=gvisor(monitor={"denied_requests": {"action": "freeze"}}))
    wait_until(lambda: "kill -CONT" in run.stderr)
    sizes = [(keymoat.run("true").status, (keymoat.project / "beats").stat().st_size) for _ in range(2)]
    assert sizes[0] == sizes[1]  # each of those runs takes far longer than a beat
    run.signal(signal.SIGCONT)
    result = run.wait()
    assert result.status == 0 and "host-not-allowed" in result.stdout


@needs_runsc
@both_users
def test_best_effort_skips_the_cap_on_processes(keymoat):
    result = keymoat.run("echo ran", policy=gvisor(caps={"processes": 2, "best_effort": True}))
    assert (result.status, result.stdout) == (0, "ran\n")
    assert "under gVisor" in result.log.one(kind="cap", cap="processes", action="skip")["reason"]


@needs_runsc
@both_users
def test_the_disk_cap_covers_the_sandboxs_own_folders(keymoat):
    fill = "for f in /tmp/f /dev/shm/f; do head -c 1M /dev/zero > $f && ! head -c 5M /dev/zero > $f"
    result = keymoat.run(f"{fill} && rm $f && echo full; done", policy=gvisor(caps={"disk": "4M"}))
    assert (result.status, result.stdout) == (0, "full\nfull\n"), result.stderr


@pytest.mark.parametrize("task, name", [
    ({"commands": ["true"]}, "'commands'"),
    pytest.param({"caps": {"processes": 500}}, "cap processes", marks=needs_runsc),
    *(({"monitor": {name: {"over": 500}}}, f"monitor {name}")
      for name in ("denied_commands", "denied_syscalls", "failed_commands", "processes"))])
def test_a_control_that_cannot_hold_refuses_the_launch(keymoat, task, name):
    assert_stops(keymoat.run("echo ran", policy=gvisor(**task)), f"{name} under gVisor", "namespaces")


@both_users
def test_runsc_is_never_taken_from_path(keymoat):
    keymoat.write("bin/runsc", "#!/bin/sh\necho planted", 0o755)
    keymoat.env["PATH"] = f"{keymoat.project}/bin:{keymoat.env['PATH']}"
    change = "[mount('none', each, b'tmpfs') for each in ('/usr/local/bin', '/usr/bin')]"
    result = run_on_changed_host(keymoat, change, "true", ["--policy", keymoat.write_policy(gvisor())])
    assert_stops(result, "apt-get install runsc")


@needs_runsc
@pytest.mark.parametrize("entry, cause", [("write", "could be changed by a sandbox"), ("hide", "is hidden")])
def test_runsc_must_be_a_plain_part_of_the_system(keymoat, entry, cause):
    assert_stops(keymoat.run("echo ran", policy=gvisor(files={entry: [RUNSC]})), RUNSC, cause)
