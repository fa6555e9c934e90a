"""What a process holds, and what it may."""

import contextlib
import functools
import re
import resource
from pathlib import Path

from harness.keymoat import installed_binary

KIB, MIB = 1 << 10, 1 << 20


def _status_number(pid, name):
    return int(re.search(rf"^{name}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)[1])


def resident_bytes(pid):
    return _status_number(pid, "VmRSS") * KIB


def peak_resident_bytes(pid):
    return _status_number(pid, "VmHWM") * KIB


@functools.cache
def is_sanitized():
    """ASan keeps freed memory aside, so there a process's size says nothing."""
    return b"__asan_init" in installed_binary().read_bytes()


@contextlib.contextmanager
def all_descriptors():
    """Lifts this process's soft limit on descriptors for a while, and gives the hard one."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    try:
        yield hard
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
