"""A pty that stands for the user's terminal, with the test as its screen and keyboard."""

import fcntl
import os
import select
import signal
import struct
import termios
import time

from harness.network import TIMEOUT_S

PROMPT = "prompt>"


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Terminal:
    """`settings` make it a process's controlling terminal and standard streams."""

    def __init__(self):
        self.master, self.slave = os.openpty()
        self.settings = {"stdin": self.slave, "stdout": self.slave, "stderr": self.slave,
                         "preexec_fn": self._take_over}
        self.shown = b""
        self._unread = b""

    def _take_over(self):
        fcntl.ioctl(self.slave, termios.TIOCSCTTY, 0)
        for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU):
            signal.signal(number, signal.SIG_DFL)

    @property
    def modes(self):
        return termios.tcgetattr(self.slave)

    @property
    def is_raw(self):
        return not self.modes[3] & termios.ICANON

    @property
    def typed(self):
        """How many bytes wait for a reader; of a terminal that edits lines, only whole lines count."""
        select.select([self.slave], [], [], 0)
        return struct.unpack("i", fcntl.ioctl(self.slave, termios.FIONREAD, bytes(4)))[0]

    def start_shell(self, keymoat, shell="sh"):
        """An interactive shell outside, in which `$run` stands for `keymoat run --`."""
        env = {"PS1": PROMPT, "TERM": "vt100", "run": f"{keymoat.binary} run --"}
        process = keymoat.start_outside([*shell.split(), "-i"], env=env, **self.settings)
        self.expect(PROMPT)
        return process

    def type(self, text):
        os.write(self.master, text.encode())

    def resize(self, columns, rows):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def expect(self, text):
        """Waits for the text, and returns what came before it."""
        while text.encode() not in self._unread:
            assert select.select([self.master], [], [], TIMEOUT_S)[0], f"no {text!r} in {self.shown[-2000:]}"
            piece = os.read(self.master, 1 << 16)
            self._unread += piece
            self.shown += piece
        before, _, self._unread = self._unread.partition(text.encode())
        return before.decode(errors="replace")

    def hang_up(self):
        os.close(self.master)
        self.master = None

    def close(self):
        if self.master is not None:
            self.hang_up()
        os.close(self.slave)
        assert b"Sanitizer" not in self.shown and b": runtime error: " not in self.shown, self.shown[-4000:]
