"""The command on a terminal: its own pty, keys, pipelines, job control, and no typing into the shell."""

import contextlib
import fcntl
import hashlib
import os
import select
import signal
import struct
import termios
import threading
from pathlib import Path
from subprocess import DEVNULL

import pytest

from harness.process import descendants, is_pending, stat_of
from harness.terminal import PROMPT, Terminal, wait_until

both_users = pytest.mark.both_users
ECHOES = 'echo ready; while read -r line; do echo "got $line"; done'
SLEEPS = "echo ready; exec sleep 99"


@pytest.fixture
def terminal():
    with contextlib.closing(Terminal()) as fresh:
        yield fresh


def python(code):
    return ["python3", "-c", code]


def names_below(process, name):
    return [pid for pid, other in descendants(process.pid).items() if other == name]


@both_users
def test_the_command_has_a_controlling_terminal_of_its_own(keymoat, terminal):
    modes = terminal.modes
    modes[6][termios.VERASE] = b"\x08"
    modes[0] ^= termios.IXON
    termios.tcsetattr(terminal.slave, termios.TCSANOW, modes)
    keymoat.outside("stty -g", **terminal.settings)
    users_modes = terminal.expect("\r\n")
    run = keymoat.start("stty -g; tty; ls -1 /dev/pts; echo a > /dev/tty; echo b > /dev/stdout; stty -echo",
                        **terminal.settings)
    assert run.wait().status == 0
    assert terminal.expect("b\r\n").split("\r\n") == [users_modes, "/dev/pts/0", "0", "ptmx", "a", ""]
    assert terminal.modes == modes


@pytest.mark.parametrize("streams", [("stdin",), ("stdout",), ("stderr",), ("stdin", "stdout", "stderr")])
def test_no_process_inside_holds_the_users_terminal(keymoat, terminal, streams):
    if os.geteuid() != 0:
        pytest.skip("only root can list init's descriptors")
    settings = {name: terminal.settings[name] for name in (*streams, "preexec_fn")}
    run = keymoat.start("echo ready > /dev/tty; exec sleep 99", **settings)
    terminal.expect("ready")
    wait_until(lambda: names_below(run, "sleep"))

    def held_by(pid):
        for fd in sorted(os.listdir(f"/proc/{pid}/fd"), key=int):
            with contextlib.suppress(FileNotFoundError):
                yield os.stat(f"/proc/{pid}/fd/{fd}")

    users = os.fstat(terminal.slave)
    assert any(os.path.samestat(users, each) for each in held_by(run.pid))
    for pid in (int(stat_of(run.child("sleep"))[1][1]), run.child("sleep")):
        assert not any(os.path.samestat(users, each) for each in held_by(pid))
    assert [each.st_rdev != 0 for each in held_by(run.child("sleep"))][:3] == [
        name in streams for name in ("stdin", "stdout", "stderr")]
    assert not fcntl.fcntl(terminal.slave, fcntl.F_GETFL) & os.O_NONBLOCK


def test_without_a_terminal_there_is_none_inside(keymoat, terminal):
    opens = "ls /dev/pts; true < /dev/tty"
    assert keymoat.outside(opens, preexec_fn=terminal.settings["preexec_fn"]).status == 0
    result = keymoat.run(opens, preexec_fn=terminal.settings["preexec_fn"])
    assert result.status != 0 and result.stdout == "ptmx\n"


def test_a_terminal_that_is_not_the_controlling_one_works(keymoat, terminal):
    run = keymoat.start(ECHOES, **{**terminal.settings, "preexec_fn": None})
    terminal.expect("ready")
    terminal.type("one\r\x04")
    terminal.expect("got one")
    assert run.wait().status == 0


@both_users
@pytest.mark.parametrize("stdin", ["terminal", "null"])
def test_a_resize_and_ctrl_c_reach_the_whole_process_group(keymoat, terminal, stdin):
    size = "stty size < /dev/tty"
    child = f"trap '{size}' WINCH; trap 'exit 5' INT; sleep 99 & {size}; until wait; do :; done"
    terminal.resize(100, 30)
    redirect = {"stdin": DEVNULL} if stdin == "null" else {}
    run = keymoat.start(["sh", "-c", 'trap : INT; sh -c "$0"; exit $?', child],
                        **{**terminal.settings, **redirect})
    terminal.expect("30 100")
    terminal.resize(120, 40)
    terminal.expect("40 120")
    terminal.type("\x03")
    assert run.wait().status == 5


@pytest.mark.parametrize("key, number", [("\x03", signal.SIGINT), ("\x1c", signal.SIGQUIT)], ids=repr)
def test_a_key_that_kills_gives_its_status(keymoat, terminal, key, number):
    run = keymoat.start("ulimit -c 0; " + SLEEPS, **terminal.settings)
    terminal.expect("ready")
    terminal.type(key)
    assert run.wait().status == 128 + number


@pytest.mark.parametrize("redirect", ["", "< /dev/null"])
def test_ctrl_c_ends_a_scripts_loop_unless_the_command_handles_it(keymoat, terminal, redirect):
    keymoat.write("handles", "trap 'exit 130' INT; echo ready; while :; do sleep 0.05; done")
    keymoat.write("dies", SLEEPS)
    script = f"for job in handles dies handles; do {keymoat.binary} run -- sh $job {redirect}; echo $?; done"
    shell = keymoat.start_outside(["bash", "-c", script], **terminal.settings)
    terminal.expect("ready")
    terminal.type("\x03")
    assert "130" in terminal.expect("ready")
    terminal.type("\x03")
    assert shell.wait().status == -signal.SIGINT
    assert not terminal.is_raw


def test_a_command_cannot_interrupt_the_script_that_runs_it(keymoat, terminal):
    script = f"{keymoat.binary} run -- sh -c 'kill -INT $$'; echo status $?"
    assert keymoat.outside(script, **terminal.settings).status == 0
    terminal.expect("status 130")


def test_what_was_typed_ahead_arrives_with_its_ctrl_d_and_shows_once(keymoat, terminal):
    terminal.type("one\rtwo\r\x04")
    terminal.expect("two\r\n")
    assert keymoat.run("wc -c; echo end", **terminal.settings).status == 0
    assert terminal.expect("end") == "8\r\n"


def test_a_large_paste_arrives_whole(keymoat, terminal):
    paste = bytes(range(256)) * 2048
    run = keymoat.start(f"stty raw -echo; echo ready; head -c {len(paste)} | sha256sum", **terminal.settings)
    terminal.expect("ready")
    threading.Thread(target=os.write, args=(terminal.master, paste), daemon=True).start()
    terminal.expect(hashlib.sha256(paste).hexdigest())
    assert run.wait().status == 0


def test_all_of_a_flood_is_shown_before_the_exit(keymoat, terminal):
    shell = f"{keymoat.binary} run -- seq 100000; echo end"
    keymoat.start_outside(shell, **terminal.settings)
    assert terminal.expect("end").split() == [str(number) for number in range(1, 100001)]


def test_raw_output_passes_unchanged(keymoat, terminal):
    keymoat.start(r"stty -opost; printf 'a\nb\r\nend'; read line", **terminal.settings)
    assert terminal.expect("end") == "a\nb\r\n"


@pytest.mark.parametrize("is_controlling", [True, False])
def test_a_terminal_that_takes_no_output_does_not_halt_the_launcher(keymoat, terminal, is_controlling):
    run = keymoat.start("trap 'touch heard; exit' TERM; yes & wait",
                        **{**terminal.settings, **({} if is_controlling else {"preexec_fn": None})})
    wait_until(lambda: not select.select([], [terminal.slave], [], 0)[1])
    run.signal(signal.SIGTERM)
    assert run.wait().log.one(kind="exit")
    assert (keymoat.project / "heard").exists() and not terminal.is_raw


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGALRM, signal.SIGRTMIN + 1])
def test_the_modes_are_restored_when_a_signal_ends_the_run(keymoat, terminal, number):
    modes = terminal.modes
    run = keymoat.start("stty raw; " + SLEEPS, **terminal.settings)
    terminal.expect("ready")
    assert terminal.is_raw
    wait_until(lambda: stat_of(run.pid)[1][0] == "S")
    run.signal(number)
    assert run.wait().status in (128 + number, -number)
    assert terminal.modes == modes


@pytest.mark.parametrize("command, status", [(SLEEPS, 129), ("trap '' HUP; echo ready; cat; exit 7", 7)])
def test_a_hang_up_reaches_the_command(keymoat, terminal, command, status):
    run = keymoat.start(command, **terminal.settings)
    terminal.expect("ready")
    terminal.hang_up()
    assert run.wait().log.one(kind="exit")["status"] == status


@both_users
def test_a_shell_inside_has_job_control(keymoat, terminal):
    keymoat.write("job", ECHOES)
    run = keymoat.start(["bash", "--norc", "-i"], **terminal.settings)
    terminal.type("sh job\r")
    terminal.expect("ready")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.type("fg; exit 7\r")
    terminal.expect("exit 7")
    terminal.expect("sh job")
    terminal.type("more\r\x04")
    terminal.expect("got more")
    assert run.wait().status == 7


@both_users
@pytest.mark.parametrize("job", ["$run sh job", "$run sh job | cat", "sh -c '$run sh job; true'"])
def test_the_sandbox_is_suspended_and_resumed_as_a_job(keymoat, terminal, job):
    keymoat.write("job", ECHOES)
    modes = terminal.modes
    terminal.start_shell(keymoat)
    terminal.type(f"{job}\r")
    terminal.expect("ready")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.expect(PROMPT)
    assert terminal.modes == modes
    terminal.type("fg; echo status $?\rmore\r\x04")
    terminal.expect("got more")
    terminal.expect("status 0")


def test_a_full_screen_program_suspends_itself_and_learns_the_new_size(keymoat, terminal):
    keymoat.write("job", "stty raw -echo; echo ready; head -c 1; stty -raw; kill -TSTP 0; stty size")
    terminal.start_shell(keymoat)
    terminal.type("$run sh job\r")
    terminal.expect("ready")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.resize(120, 40)
    terminal.type("fg\r")
    terminal.expect("40 120")


def test_sigcont_sets_the_terminals_modes_only_if_a_shell_has_changed_them(keymoat, terminal):
    """Any moment in line mode could add a Ctrl-D to a key. In packet mode, the pty tells of each change."""
    users_modes = terminal.modes
    run = keymoat.start("echo ready; read go; touch heard; exec sleep 99", **terminal.settings)
    terminal.expect("ready\r\n")
    wait_until(lambda: terminal.is_raw)
    fcntl.ioctl(terminal.master, termios.TIOCPKT, struct.pack("i", 1))
    run.signal(signal.SIGCONT)
    wait_until(lambda: not is_pending(run.pid, signal.SIGCONT))
    terminal.type("\r")
    wait_until((keymoat.project / "heard").exists)
    assert select.select([], [], [terminal.master], 0)[2] == []
    termios.tcsetattr(terminal.slave, termios.TCSANOW, users_modes)
    assert select.select([], [], [terminal.master], 0)[2] == [terminal.master]
    run.signal(signal.SIGCONT)
    wait_until(lambda: terminal.is_raw)


def test_the_command_cannot_stop_the_job_unasked(keymoat, terminal):
    terminal.start_shell(keymoat)
    terminal.type("$run sh -c 'kill -STOP $$; exit 7'; echo status $?\r")
    terminal.expect("status 7")
    terminal.type("sh -c 'kill -STOP $$'\r")
    terminal.expect("Stopped")


# A timer sends it SIGCONT whenever it has stood still for 50 ms.
WAKES = """
import ctypes, os, signal, time
libc, timer = ctypes.CDLL(None), ctypes.c_void_p()
assert libc.timer_create(1, (ctypes.c_int * 16)(0, 0, signal.SIGCONT), ctypes.byref(timer)) == 0
signal.signal(signal.SIGCONT, lambda *_: None)
for turn in range(6000):
    assert libc.timer_settime(timer, 0, (ctypes.c_long * 4)(0, 5 * 10**7, 0, 5 * 10**7), None) == 0
    if turn == 0:
        print("ready", flush=True)
    time.sleep(0.01)
    open("ran", "w").close()
"""


@both_users
def test_a_timer_gains_no_lasting_run_while_the_job_is_suspended(keymoat, terminal):
    keymoat.write("wakes.py", WAKES)
    keymoat.write("job", "setsid python3 wakes.py & exec sleep 99")
    control = keymoat.start_outside(["python3", "wakes.py"])
    control.read_line()
    control.signal(signal.SIGSTOP)
    for _ in range(3):
        wait_until((keymoat.project / "ran").exists)
        (keymoat.project / "ran").unlink()
    control.kill()

    shell = terminal.start_shell(keymoat)
    terminal.type("$run sh job\r")
    terminal.expect("ready")
    waker, = names_below(shell, "python3")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    wait_until(lambda: is_frozen_or_gone(waker))
    was_killed = not os.path.exists(f"/proc/{waker}")
    terminal.type("fg\r")
    if was_killed:
        terminal.expect("it kept running while the job was suspended")


def is_frozen_or_gone(pid):
    try:
        groups = [line.split(":", 2) for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines()]
    except (FileNotFoundError, ProcessLookupError):
        return True
    states = {"freezer": ["freezer{}/freezer.state"], "": ["{}/cgroup.events", "unified{}/cgroup.events"]}
    paths = [Path("/sys/fs/cgroup/" + each.format(path)) for _, kind, path in groups
             for each in states.get(kind, [])]
    return any(path.exists() and {"FROZEN", "frozen 1"} & {*path.read_text().splitlines()} for path in paths)


@pytest.mark.parametrize("shell", ["sh", "bash --norc"])
def test_a_job_in_the_background_takes_no_keys_until_fg(keymoat, terminal, shell):
    keymoat.write("job", "stty -echo; " + ECHOES)
    terminal.start_shell(keymoat, shell)
    terminal.type("$run sh job & sh -c 'until [ -e go ]; do sleep 0.01; done; head -n 1 | tr a-z A-Z'\r")
    terminal.expect("ready")
    terminal.type("kept\r")
    terminal.expect("kept")
    assert not terminal.is_raw
    keymoat.write("go", "")
    terminal.expect("KEPT")
    terminal.expect(PROMPT)
    terminal.type("fg; echo status $?\r")
    terminal.expect("sh job")
    wait_until(lambda: terminal.is_raw)
    terminal.type("more\r\x04")
    terminal.expect("got more")
    terminal.expect("status 0")


def test_a_suspended_job_runs_on_after_bg(keymoat, terminal):
    keymoat.write("job", "echo ready; until [ -e go ]; do sleep 0.01; done; echo went; read line")
    terminal.start_shell(keymoat)
    terminal.type("$run bash job\r")
    terminal.expect("ready")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.type("touch go; bg\r")
    terminal.expect("went")
    assert not terminal.is_raw


def test_a_pager_keeps_its_keys_and_modes(keymoat, terminal):
    modes = terminal.modes
    terminal.start_shell(keymoat)
    terminal.type("$run sh -c 'seq 100; read line' | less; echo status $?\r")
    terminal.expect("\n23")
    terminal.type(" ")
    terminal.expect("\n46")
    terminal.type("q")
    wait_until(lambda: not terminal.is_raw)
    terminal.type("\r")
    terminal.expect("status 0")
    assert terminal.modes == modes


def test_a_command_in_a_pipeline_reads_lines_and_passwords_from_the_terminal(keymoat, terminal):
    keymoat.write("job", "cat; exec < /dev/tty; read name; stty -echo; echo password:; read word; stty echo;"
                         'echo "$name has ${#word}"')
    terminal.start_shell(keymoat)
    terminal.type("echo name: | tr a-z A-Z | $run sh job\r")
    terminal.expect("NAME:\r\n")
    assert not terminal.is_raw
    terminal.type("alice\r")
    assert terminal.expect("password:") == "alice\r\n"
    terminal.type("hunter2\r")
    assert terminal.expect("alice has 7") == "\r\n"
    terminal.expect(PROMPT)
    assert not terminal.is_raw


def test_a_command_that_has_other_input_leaves_type_ahead_to_the_shell(keymoat, terminal):
    terminal.type("ahead\r")
    assert keymoat.run("sleep 0.2", **{**terminal.settings, "stdin": DEVNULL}).status == 0
    assert terminal.typed == len("ahead\n")


@both_users
def test_keystrokes_cannot_be_pushed_into_the_terminal(keymoat, terminal):
    push = python("import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b'\\n')")
    if keymoat.outside(push, **terminal.settings).status != 0:
        pytest.skip("this kernel refuses TIOCSTI by itself")
    assert os.read(terminal.slave, 16) == b"\n"
    assert keymoat.run(push, **terminal.settings).status == 1
    terminal.expect("PermissionError")
    assert terminal.typed == 0


@pytest.mark.parametrize("output, is_query", [("\x1b[21t", True), ("\x1bP$qm\x1b\\", True), ("\x05", True),
                                              ("\x9bc", True), ("\x1b[1;31mred\x1b[K", False)])
def test_the_answer_to_a_query_is_not_left_for_the_shell(keymoat, terminal, output, is_query):
    asks = ["sh", "-c", 'printf %s "$0"; cat', output]
    settings = {name: value for name, value in terminal.settings.items() if name != "stdin"}

    def answer_is_left(start):
        process = start(asks, **settings)
        terminal.expect(output)
        terminal.type("answer\r")
        terminal.expect("answer")
        assert process.wait().status == 0
        return terminal.typed > 0 and os.read(terminal.slave, 16) == b"answer\n"

    assert answer_is_left(keymoat.start_outside)
    assert answer_is_left(keymoat.start) != is_query


@pytest.mark.parametrize("commands", [None, ["bash", "stty", "sleep"]], ids=["open", "gated"])
@both_users
def test_tmux_drives_an_interactive_shell(keymoat, commands):
    def tmux(*words):
        result = keymoat.outside(["tmux", "-S", keymoat.folder / "tmux", *words])
        assert result.status == 0, result
        return result.stdout

    def enter(keys, awaited):
        tmux("send-keys", *keys)
        wait_until(lambda: awaited in tmux("capture-pane", "-p"))

    policy = keymoat.write_policy({"tasks": {"default": {"commands": commands} if commands else {}}})
    keymoat.write("job", SLEEPS)
    keymoat.start_outside(["tmux", "-S", keymoat.folder / "tmux", "-D"], env={"SHELL": "/bin/sh"})
    wait_until((keymoat.folder / "tmux").exists)
    tmux("new-session", "-d", "-x", "100", "-y", "30",
         f"{keymoat.binary} run --policy {policy} -- bash --norc; echo status $?; read line")
    enter([], "bash-")
    enter(["stty siXe", "Left", "BSpace", "z", "Enter"], "30 100")
    tmux("resize-window", "-x", "120", "-y", "40")
    enter(["until [[ $(stty size) = 40* ]]; do :; done; stty size", "Enter"], "40 120")
    enter(["bash job", "Enter"], "ready")
    enter(["C-z"], "Stopped")
    enter(["kill -9 %1; echo $HOSTNAME-$((6 * 7))", "Enter"], "keymoat-42")
    enter(["ls; echo ls gave $?", "Enter"], f"ls gave {126 if commands else 0}")
    enter(["exit 7", "Enter", "exit 7", "Enter"], "status 7")


def needs_freezer(keymoat):
    if "ok    freezer" not in keymoat.cli("doctor").stdout:
        pytest.skip("this user has no freezer here")


def test_ctrl_c_ends_a_run_that_the_monitor_has_frozen(keymoat, terminal):
    needs_freezer(keymoat)
    policy = {"tasks": {"default": {"monitor": {"denied_requests": {"over": 0, "action": "freeze"}}}}}
    run = keymoat.start("stty raw; printf busy; curl -so /dev/null http://denied.example.test; sleep 99",
                        policy=policy, **terminal.settings)
    terminal.expect("busy\r\nkeymoat: ")
    terminal.expect("ends it\r\n")
    terminal.type("x" * 100000 + "\x03")
    assert run.wait().status == 137
    assert not terminal.is_raw


@both_users
def test_sigkill_to_a_suspended_job_leaves_nothing(keymoat, terminal):
    keymoat.write("job", SLEEPS)
    shell = terminal.start_shell(keymoat)
    terminal.type("$run sh job\r")
    terminal.expect("ready")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    processes = [open(os.pidfd_open(pid), "rb", buffering=0) for pid in descendants(shell.pid)]
    terminal.type("kill -9 %1\r")
    assert len(processes) >= 5
    for process in processes:
        with process:
            wait_until(lambda: select.select([process], [], [], 0)[0])
