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
    # The keymoat that runs is a copy, which goes with the sealed /tmp, so its symbols are kept.
    perf = ["perf", "--buildid-dir", path.parent / "symbols"]
    recorder = Process([*perf, "record", "-g", "-o", path, "-p", ",".join(map(str, pids)),
                        "--delay=-1", "--control=fd:0,1"])
    try:
        recorder.write("enable\n")
        recorder.read_line()
        yield
        recorder.signal(signal.SIGINT)
        recorder.wait()
    finally:
        recorder.kill()
    with open(path.with_suffix(".txt"), "wb") as text:
        done = subprocess.run([*perf, "report", "-i", path, "--stdio", "--no-children", "-g", "none",
                               "--sort", "comm,dso,symbol"], stdout=text, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 0, f"perf can't read {path}: {done.stderr}"
