"""The command on a terminal: keys, resizing, job control, and no typing into the outer shell."""

import fcntl
import os
import select
import signal
import struct
import termios
import time

import pytest

from harness.network import TIMEOUT_S
from harness.process import descendants, stat_of

pytestmark = pytest.mark.both_users


class Terminal:
    """A pty of the test's own. `settings` make it a process's controlling terminal and standard streams."""

    def __init__(self):
        self.master, self.slave = os.openpty()
        self.settings = {"stdin": self.slave, "stdout": self.slave, "stderr": self.slave,
                         "preexec_fn": self._take_over}
        self._unread = b""

    @staticmethod
    def _take_over():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        for number in (signal.SIGINT, signal.SIGTSTP):
            signal.signal(number, signal.SIG_DFL)

    def type(self, text):
        os.write(self.master, text.encode())

    def resize(self, columns, rows):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def expect(self, text):
        while text.encode() not in self._unread:
            assert select.select([self.master], [], [], TIMEOUT_S)[0], f"no {text!r} in {self._unread}"
            self._unread += os.read(self.master, 4096)
        self._unread = self._unread.partition(text.encode())[2]


@pytest.fixture
def terminal():
    fresh = Terminal()
    yield fresh
    os.close(fresh.master)
    os.close(fresh.slave)


def wait_until_stopped(pids):
    deadline = time.monotonic() + TIMEOUT_S
    while any(stat_of(pid)[1][0] != "T" for pid in pids):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_resize_and_ctrl_c_reach_the_whole_process_group(keymoat, terminal):
    child = "trap 'stty size' WINCH; trap 'exit 5' INT; sleep 99 & stty size; until wait; do :; done"
    terminal.resize(100, 30)
    run = keymoat.start(["sh", "-c", 'trap : INT; sh -c "$0"; exit $?', child], **terminal.settings)
    terminal.expect("30 100")
    terminal.resize(120, 40)
    terminal.expect("40 120")
    terminal.type("\x03")
    assert run.wait().status == 5


def test_the_sandbox_is_suspended_and_resumed_as_a_job(keymoat, terminal):
    keymoat.write("job", 'setsid sh -c "echo ready; exec sleep 99" &\n'
                         'while read -r line; do echo "got $line"; done')
    shell = keymoat.start_outside(["sh", "-i"], env={"PS1": "prompt>"}, **terminal.settings)
    terminal.expect("prompt>")
    terminal.type(f"{keymoat.binary} run -- sh job\n")
    terminal.expect("ready")
    inside = [pid for pid, name in descendants(shell.pid).items() if not name.startswith("keymoat")]
    terminal.type("\x1a")
    terminal.expect("Stopped")
    assert len(inside) == 2
    wait_until_stopped(inside)
    terminal.type("fg; echo status $?\nmore\n\x04")
    terminal.expect("got more")
    terminal.expect("status 0")


def test_the_command_cannot_hand_the_terminal_back_by_stopping_itself(keymoat, terminal):
    keymoat.start_outside(["sh", "-i"], env={"PS1": "prompt>"}, **terminal.settings)
    terminal.expect("prompt>")
    terminal.type(f"{keymoat.binary} run -- sh -c 'kill -STOP $$; exit 7'; echo status $?\n")
    terminal.expect("status 7")
    terminal.type("sh -c 'kill -STOP $$'\n")
    terminal.expect("Stopped")


def test_keystrokes_cannot_be_pushed_into_the_terminal(keymoat, terminal):
    push = ["python3", "-c", "import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b'\\n')"]
    if keymoat.outside(push, **terminal.settings).status != 0:
        pytest.skip("this kernel refuses TIOCSTI by itself")
    assert os.read(terminal.slave, 16) == b"\n"
    assert keymoat.run(push, **terminal.settings).status == 1
    terminal.expect("PermissionError")
    assert select.select([terminal.slave], [], [], 0)[0] == []


def test_the_sandbox_has_its_own_ptys(keymoat, terminal):
    opens = ["python3", "-c", "import os; os.openpty(); print(*sorted(os.listdir('/dev/pts')))"]
    assert len(keymoat.outside(opens).stdout.split()) > 2
    assert keymoat.run(opens).stdout == "0 ptmx\n"
