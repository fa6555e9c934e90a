"""Stands in for a virtual machine: holds the TAP device tap0, and moves to a new network namespace whose eth0
is wired to it. Prints a line when it is ready."""

import contextlib
import ctypes
import fcntl
import os
import select
import struct

TUNSETIFF, IFF_TAP, IFF_NO_PI, CLONE_NEWNET = 0x400454CA, 0x2, 0x1000, 0x40000000


def open_tap(name):
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", name, IFF_TAP | IFF_NO_PI))
    return device


def main():
    outer = open_tap(b"tap0")
    assert ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0
    inner = open_tap(b"eth0")
    print("ready", flush=True)
    while 0 not in (ready := select.select([0, outer, inner], [], [])[0]):
        for source in ready:
            with contextlib.suppress(OSError):  # the other end is down
                os.write(inner if source == outer else outer, os.read(source, 65536))


if __name__ == "__main__":
    main()
