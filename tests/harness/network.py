"""Checks that the network is sealed, and changes it from inside."""

import contextlib
import ipaddress
import json
import os
import socket
import subprocess
from pathlib import Path

from harness import init

SLOWDOWN = int(os.environ.get("TESTS_SLOWDOWN", 1))  # set in the emulated machine of `make test-vm`
TIMEOUT_S = 30 * SLOWDOWN


def _ip_json(*arguments):
    return json.loads(subprocess.check_output(["ip", "-json", *arguments], timeout=TIMEOUT_S))


def seal_fault():
    """Why this is not the sealed network, or None if it is."""
    if Path("/proc/1/comm").read_text().strip() != init.NAME or os.readlink("/proc/self") != str(os.getpid()):
        return "other processes of the machine are in view"
    # The kernel puts a few tunnel devices in every namespace; they are down.
    if [link["ifname"] for link in _ip_json("link", "show", "up") if link] != ["lo"]:
        return "there is a link other than lo"
    if any(route.get("dev") != "lo" for route in _ip_json("route", "show", "table", "all")):
        return "there is a route out"
    if Path("/etc/resolv.conf").read_text() != init.RESOLV_CONF:
        return "/etc/resolv.conf is not the harness's"
    return None


def _ask_init(*request):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
        connection.settimeout(TIMEOUT_S)
        connection.connect(init.SOCKET)
        connection.send(json.dumps(request).encode())
        if error := connection.recv(65536):
            raise OSError(error.decode())


def family_of(address):
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def _is_local(address):
    with socket.socket(family_of(address), socket.SOCK_DGRAM) as probe:
        try:
            probe.bind((address, 0))
        except OSError:
            return False
    return True


@contextlib.contextmanager
def local_address(address):
    """Puts an IPv4 or IPv6 address on lo for a while, unless it is there already."""
    if _is_local(address):
        yield
        return
    interface = str(ipaddress.ip_interface(address))
    _ask_init("ip", "address", "add", interface, "dev", "lo", *(["nodad"] if ":" in address else []))
    try:
        yield
    finally:
        _ask_init("ip", "address", "delete", interface, "dev", "lo")


@contextlib.contextmanager
def small_disk(folder, size_bytes):
    """Mounts a file system of this size, which anyone can write, on a new folder for a while."""
    folder.mkdir()
    _ask_init("mount_tmpfs", str(folder), f"size={size_bytes},mode=777")
    try:
        yield folder
    finally:
        _ask_init("unmount", str(folder))
