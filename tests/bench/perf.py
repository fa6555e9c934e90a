"""For --profile: records where processes spend their time."""

import contextlib
import signal
import subprocess

from harness.process import Process


@contextlib.contextmanager
def recording(path, pids):
    """Also of the children that they start meanwhile. Does nothing if `path` is None."""
    if path is None:
        yield
        return
    recorder = Process(["perf", "record", "-g", "-o", path, "-p", ",".join(map(str, pids)),
                        "--no-buildid", "--delay=-1", "--control=fd:0,1"])
    try:
        recorder.write("enable\n")
        recorder.read_line()
        yield
        recorder.signal(signal.SIGINT)
        recorder.wait()
    finally:
        recorder.kill()


def write_report(path):
    """Only once the processes have ended, or perf looks for their code in their own, empty, root. And before
    the benchmark ends, since the keymoat that ran is a copy in the sealed /tmp."""
    with open(path.with_suffix(".txt"), "wb") as text:
        for detail in (["--no-children", "-g", "none"], ["--children", "--percent-limit", "1"]):
            done = subprocess.run(["perf", "report", "-i", path, "--stdio", "--sort", "comm,dso,symbol",
                                   *detail], stdout=text, stderr=subprocess.PIPE, text=True)
            assert done.returncode == 0, f"perf can't read {path}: {done.stderr}"
    has_samples = b"# Samples" in path.with_suffix(".txt").read_bytes()
    return path.with_suffix(".txt") if has_samples else "none, as perf left no samples; try again"
