"""A process that a test started, with its output collected and a time-out on every wait."""

import contextlib
import os
import re
import signal
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path

from harness.network import TIMEOUT_S

NOBODY = 65534


@dataclass
class Result:
    status: int  # -N if signal N ended it
    stdout: str  # UTF-8; other bytes come back with .encode(errors="surrogateescape")
    stderr: str


def ordinary_user():
    return os.geteuid() or NOBODY


def _text(data):
    return bytes(data).decode(errors="surrogateescape")


def _pipe(stream, user):
    """Our end and the child's. It is the user's, as their shell's would be, so that /dev/stdout opens."""
    reader, writer = (open(end, mode, buffering=0) for end, mode in zip(os.pipe(), ("rb", "wb")))
    if user is not None:
        os.fchown(reader.fileno(), user, -1)
    return (writer, reader) if stream == "stdin" else (reader, writer)


def stat_of(pid):
    """The process's name, and the fields of /proc/PID/stat after it."""
    before, _, after = Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")
    return before.partition("(")[2], after.split()


def descendants(pid):
    """The names of all processes below this one, by id, each after its parent."""
    children = {}
    for entry in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            name, fields = stat_of(entry)
            children.setdefault(int(fields[1]), []).append((int(entry), name))
    found = children.pop(pid, [])
    for child, _ in found:
        found.extend(children.pop(child, []))
    return dict(found)


def is_pending(pid, number):
    return int(re.search(r"ShdPnd:\s(\w+)", Path(f"/proc/{pid}/status").read_text())[1], 16) >> number - 1 & 1


def is_at_rest(pid):
    """Whether no thread of any process below this one has work to do.
    Each is looked at twice, since one can wake another that was seen before it."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        threads = [thread for each in descendants(pid) for thread in os.listdir(f"/proc/{each}/task")]
        return all(stat_of(thread)[1][0] not in "RD" for thread in threads * 2)
    return False


def descriptors_of(pid):
    """What the process's descriptors lead to, less those that it closes meanwhile."""
    links = []
    for fd in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            links.append(os.readlink(fd))
    return links


class Process:
    """Runs in a session of its own. Standard streams are pipes, unless `popen` says otherwise."""

    def __init__(self, argv, user=None, **popen):
        self.argv = [os.fspath(word) if isinstance(word, (bytes, Path)) else str(word) for word in argv]
        is_other_user = user not in (None, os.geteuid())
        settings = {"user": user, "group": user, "extra_groups": []} if is_other_user else {}
        self._pipes = {}
        with contextlib.ExitStack() as far_ends:
            for name in {"stdin", "stdout", "stderr"} - popen.keys():
                self._pipes[name], far_end = _pipe(name, user)
                settings[name] = far_ends.enter_context(far_end)
            self._popen = subprocess.Popen(self.argv, **{"start_new_session": True, **settings, **popen})
        self.pid = self._popen.pid
        self.may_be_disturbed = False  # the test knows a child's id, or has sent a signal
        self._changed = threading.Condition()
        self._output = {"stdout": bytearray(), "stderr": bytearray()}
        self._open = self._output.keys() & self._pipes.keys()
        self._lines_end = 0
        for name in list(self._open):
            threading.Thread(target=self._collect, args=(name,), daemon=True).start()

    @property
    def stdout(self):
        return _text(self._output["stdout"])

    @property
    def stderr(self):
        return _text(self._output["stderr"])

    @property
    def status(self):
        """None while it runs."""
        return self._popen.poll()

    def read_line(self, timeout=TIMEOUT_S):
        """Waits for the next line of standard output, and returns it without its newline."""
        output, start = self._output["stdout"], self._lines_end
        with self._changed:
            self._changed.wait_for(lambda: b"\n" in output[start:] or "stdout" not in self._open, timeout)
            end = output.find(b"\n", start)
        assert end >= 0, f"no further line came from {self}"
        self._lines_end = end + 1
        return _text(output[start:end])

    def write(self, data):
        """Sends text or bytes to standard input. More than a pipe holds belongs in `wait`."""
        self._pipes["stdin"].write(data.encode() if isinstance(data, str) else data)

    def signal(self, number):
        self.may_be_disturbed = True
        self._popen.send_signal(number)

    def child(self, name):
        """The id of the one process of this name below this one."""
        self.may_be_disturbed = True
        found = [pid for pid, other in descendants(self.pid).items() if other == name]
        assert len(found) == 1, f"{len(found)} processes are called {name} below {self}"
        return found[0]

    def wait(self, input=b"", timeout=TIMEOUT_S):
        """Sends `input`, closes standard input, and waits for the end of the process and of its output."""
        feeder = threading.Thread(target=self._feed, args=(input,), daemon=True)
        feeder.start()
        with self._changed:
            has_ended = self._changed.wait_for(lambda: not self._open, timeout)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._popen.wait(timeout if has_ended else 0)
        if not has_ended or self.status is None:
            self.kill()
            raise AssertionError(f"still running, or its output still open, after {timeout} s: {self}")
        feeder.join(1)  # or `kill` could close the pipe under it
        return Result(self.status, self.stdout, self.stderr)

    def kill(self):
        """Ends the process and all below it, if it still runs."""
        if self.status is None:
            self.may_be_disturbed = True
            for pid in [self.pid, *descendants(self.pid)]:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            self._popen.wait(TIMEOUT_S)
        with self._changed:
            self._changed.wait_for(lambda: not self._open, 1)
        self._feed(b"")

    def __repr__(self):
        return (f"{self.argv} (status {self.status})\n"
                f"stdout: {self.stdout[-2000:]!r}\nstderr: {self.stderr[-4000:]!r}")

    def _feed(self, data):
        pipe = self._pipes.get("stdin")
        if pipe is not None and not pipe.closed:
            with contextlib.suppress(BrokenPipeError), pipe:
                if data:
                    self.write(data)

    def _collect(self, name):
        with self._pipes[name] as pipe:
            while block := pipe.read(1 << 16):
                with self._changed:
                    self._output[name] += block
                    self._changed.notify_all()
        with self._changed:
            self._open.remove(name)
            self._changed.notify_all()
