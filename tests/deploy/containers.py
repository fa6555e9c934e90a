"""Real containers, run by runc. All share the sealed network, so nothing here enforces a network's limits."""

import contextlib
import json
import os
import platform
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

from deploy.machine import PATH, new_folder
from harness.keymoat import has_crashed
from harness.network import TIMEOUT_S
from harness.process import Process

FIRST_MAPPED_ID = 1 << 20
PROFILE = Path("/usr/share/containers/seccomp.json")
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]


@dataclass
class Container:
    argv: list
    env: dict
    user: int
    group: int
    mounts: dict  # from a path inside to the one outside, and whether it is read-only
    folder: str = "/"
    groups: list = field(default_factory=list)
    capabilities: list = field(default_factory=list)
    is_read_only: bool = True
    has_filter: bool = True
    has_masked_proc: bool = True
    has_user_namespace: bool = False


def until(condition, process=None):
    """The condition's value, once it is true. An OSError is a no. The process must go on meanwhile."""
    deadline = time.monotonic() + 4 * TIMEOUT_S
    while True:
        with contextlib.suppress(OSError):
            if value := condition():
                return value
        assert process is None or process.status is None, f"{process} has ended"
        assert time.monotonic() < deadline, f"still waiting for {process or condition}"
        time.sleep(0.05)


def default_filter():
    """Podman's default seccomp profile, as it applies to a container with no capabilities."""
    def applies(rule):
        wants = rule.get("includes") or {}
        return not wants.get("caps") and ARCHITECTURE in wants.get("arches", [ARCHITECTURE])

    profile = json.loads(PROFILE.read_text())
    return {**profile, "syscalls": list(filter(applies, profile["syscalls"]))}


def _cgroup_below_ours(name):
    """runc takes a relative path from its own cgroup on v1, but from that one's parent on v2."""
    first = Path("/proc/self/cgroup").read_text().splitlines()[0]
    return os.path.join(first[3:], name) if first.startswith("0::") else name


def _linux(container, name):
    linux = {"namespaces": [{"type": kind} for kind in ("pid", "ipc", "uts", "mount")],
             "cgroupsPath": _cgroup_below_ours(name)}
    if container.has_filter:
        linux["seccomp"] = default_filter()
    if container.has_masked_proc:
        linux.update(maskedPaths=["/proc/kcore", "/proc/keys", "/proc/timer_list"],
                     readonlyPaths=["/proc/sys", "/proc/bus", "/proc/irq"])
    if container.has_user_namespace:
        ids = [{"containerID": 0, "hostID": FIRST_MAPPED_ID, "size": 65536}]
        linux.update(uidMappings=ids, gidMappings=ids, namespaces=[*linux["namespaces"], {"type": "user"}])
    return linux


def _mounts(container, root):
    mounts = [{"destination": "/proc", "type": "proc", "source": "proc"},
              {"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": ["nosuid", "mode=755"]},
              {"destination": "/dev/pts", "type": "devpts", "source": "devpts",
               "options": ["newinstance", "ptmxmode=0666"]}]
    files = {path: (Path(path), True) for path in ("/etc/hosts", "/etc/resolv.conf")}
    for inside, (outside, is_read_only) in {**files, **container.mounts}.items():
        inside = inside.replace("/var/run/", "/run/")
        if outside.is_dir():  # root of a user namespace could not make it
            (root / inside.lstrip("/")).mkdir(parents=True, exist_ok=True)
        mounts.append({"destination": inside, "type": "bind", "source": str(outside),
                       "options": ["bind", "ro" if is_read_only else "rw"]})
    return mounts


class Runtime(contextlib.ExitStack):
    """Starts containers on the files at `root`, with no way to gain privileges."""

    def __init__(self, root):
        super().__init__()
        self._root = root
        self._runc = ["runc", "--root", new_folder("runc-")]

    def start(self, container):
        """Gives the container's Process, which passes signals on, and has `execute(argv)`."""
        bundle = new_folder("container-")
        (bundle / "config.json").write_text(json.dumps({
            "ociVersion": "1.0.2",
            "root": {"path": str(self._root), "readonly": container.is_read_only},
            "process": {"args": container.argv, "cwd": container.folder, "noNewPrivileges": True,
                        "capabilities": dict.fromkeys(("bounding", "permitted", "effective"),
                                                      [f"CAP_{name}" for name in container.capabilities]),
                        "env": [f"{name}={value}" for name, value in {"PATH": PATH, **container.env}.items()],
                        "user": {"uid": container.user, "gid": container.group,
                                 "additionalGids": container.groups}},
            "mounts": _mounts(container, self._root),
            "linux": _linux(container, bundle.name)}))
        process = Process([*self._runc, "run", "--bundle", bundle, bundle.name])
        process.execute = lambda argv: Process([*self._runc, "exec", bundle.name, *argv]).wait()
        self.callback(self._remove, process, bundle.name)
        return process

    def _remove(self, process, name):
        crashed = has_crashed(process)
        subprocess.run([*self._runc, "delete", "--force", name], capture_output=True, timeout=TIMEOUT_S)
        process.kill()
        assert not crashed, process
