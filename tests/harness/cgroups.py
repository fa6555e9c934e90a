"""Finds cgroups without keymoat's help, and makes them beneath the test's own."""

import contextlib
import os
import tempfile
import time
from pathlib import Path

from harness.network import TIMEOUT_S
from harness.process import descendants

MOUNTS = Path("/sys/fs/cgroup")
IS_V2 = (MOUNTS / "cgroup.controllers").exists()


def folders_of(pid):
    """The process's cgroup by controller. That of v2 is under ""."""
    found = {}
    for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        mount = MOUNTS if IS_V2 else MOUNTS / (controllers or "unified")
        found.update((name, mount / path[1:]) for name in controllers.split(",") if mount.exists())
    return found


def folder_of(pid, controller):
    return folders_of(pid).get("" if IS_V2 else controller)


def are_ours():
    """Whether root can make cgroups with controllers here, without systemd."""
    own = folder_of("self", "memory")
    if os.geteuid() != 0 or own is None or not os.access(own, os.W_OK):
        return False
    return not IS_V2 or {"cpu", "memory", "pids"} <= set((own / "cgroup.subtree_control").read_text().split())


def is_any_delegated_to(user):
    return any(folder.exists() and folder.stat().st_uid == user for folder in folders_of("self").values())


def command_of(run, name):
    """The id of a process of this name inside, once there is one."""
    return until(lambda: next((pid for pid, other in descendants(run.pid).items() if other == name), None))


def made_for(pid):
    """The cgroups of a sandboxed process that the test is not in."""
    return set(folders_of(pid).values()) - set(folders_of("self").values())


def until(condition):
    """For what the kernel announces by no event."""
    deadline = time.monotonic() + TIMEOUT_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.01)
    return value


def _remove(folder):
    for child in filter(Path.is_dir, folder.iterdir()):
        _remove(child)
    until(lambda: not (folder / "cgroup.procs").read_text())
    folder.rmdir()


@contextlib.contextmanager
def enclosure(controller):
    """A new cgroup for a while, and a `preexec_fn` that moves a process there."""
    folder = Path(tempfile.mkdtemp(prefix="test-", dir=folder_of("self", controller)))
    try:
        with open(folder / "cgroup.procs", "wb", buffering=0) as members:
            yield folder, lambda: members.write(b"0")
    finally:
        _remove(folder)
