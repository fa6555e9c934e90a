"""A qemu guest on a TAP device does the main job, by the commands of docs/attach.md."""

import os
import platform
import subprocess
from pathlib import Path

import pytest

from harness.cgroups import until
from harness.log import Log
from harness.manual import examples, make_small_root

REPOSITORY = Path(__file__).resolve().parents[2]
KERNEL_FOLDER = REPOSITORY / "build/vm"
KEY = "sk-made-up-0123456789abcdefghijklmnopqrstuv"
INIT = """#!/bin/sh
export PATH=/bin:/usr/bin
mount -t devtmpfs devtmpfs /dev
while read -r module; do insmod "/modules/$module"; done </module-order
{commands}
echo "the guest has $KEY"
curl -sS https://denied.example.test/
timeout 2 tftp -g -r file -l /dev/null 203.0.113.12 4433
reboot -f
"""


def make_guest(project, commands):
    root = make_small_root(project.parent / "root")
    subprocess.run([REPOSITORY / "tests/vm/kernel", KERNEL_FOLDER, root, "virtio_pci", "virtio_net",
                    "9pnet_virtio", "9p"], check=True)
    (root / "init").write_text(INIT.format(commands=commands))
    (root / "init").chmod(0o755)
    subprocess.run(f"find . | cpio --quiet --create --format newc >{project}/initrd.img", shell=True,
                   cwd=root, check=True)
    (project / "vmlinuz").symlink_to(next(KERNEL_FOLDER.glob("kernel/boot/vmlinuz-*")))


@pytest.mark.skipif(os.geteuid() != 0, reason="the manual's commands are for root")
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the guest runs this machine's curl, on x86-64")
@pytest.mark.skipif(not os.path.exists("/dev/net/tun"), reason="this machine has no /dev/net/tun")
def test_a_guest_does_the_main_job_as_the_manual_says(keymoat, world):
    on_host, in_guest = examples("attach.md", "A virtual machine")
    make_guest(keymoat.project, in_guest)
    path = f"{keymoat.binary.parent}:{keymoat.env['PATH']}"
    result = keymoat.outside(["sh", "-ec", on_host], env={"KEY": KEY, "PATH": path}, timeout=600)

    assert result.status == 0 and world.api.greeting.strip() in result.stdout, result
    assert [request.headers["x-api-key"] for request in world.api.requests] == [KEY]
    assert "the guest has sk-" in result.stdout and KEY not in result.stdout
    assert "host-not-allowed" in result.stdout and world.denied.connections == []
    assert keymoat.outside("curl -sS https://denied.example.test/").stdout == world.denied.greeting

    (log_path,) = keymoat.home.glob(".local/state/keymoat/*.jsonl")
    until(lambda: Log.read(log_path).where(kind="exit", cause="exit"))
    log = Log.read(log_path)
    assert log.one(kind="request", decision="allow")["secrets"] == ["KEY"]
    assert log.where(protocol="udp", decision="deny", host="203.0.113.12", port=4433)
    assert keymoat.cli("log", "verify", log_path).status == 0
