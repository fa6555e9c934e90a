"""Refused system calls, from inside to the log. The unit tests go through the filter's conditions."""

import ctypes
import errno
import platform
import signal
import socket
import termios

import pytest

from harness.clients import output_of
from harness.gate import put_on_path, tools

pytestmark = pytest.mark.both_users

CLONE_NEWUSER, CLONE_VFORK, INVALID_SOCKET_FLAG, X32_BIT = 0x10000000, 0x4000, 1 << 30, 1 << 30


def call(name, *arguments):
    number = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(name.encode())
    return " ".join(map(str, ["tricks", "call", number, *arguments]))


@pytest.fixture(autouse=True)
def tricks_on_path(keymoat):
    put_on_path(keymoat, tools())


# The arguments make the kernel itself fail each call, with another error, so the control changes nothing.
@pytest.mark.parametrize("name, arguments, failure", [
    ("mount", [0, 0], errno.EPERM),
    ("unshare", [CLONE_NEWUSER | CLONE_VFORK], errno.EPERM),
    ("keyctl", [-1], errno.EPERM),
    ("ioctl", [-1, termios.TIOCSTI], errno.EPERM),
    ("fchmod", [-1, 0o4755], errno.EPERM),
    ("socket", [socket.AF_VSOCK, INVALID_SOCKET_FLAG], errno.EAFNOSUPPORT)], ids=str)
def test_a_refusal_is_logged_each_time_and_summed_up(keymoat, name, arguments, failure):
    attempt = call(name, *arguments)
    result = keymoat.run(f"{attempt}; {attempt}")
    assert output_of(result) == [errno.errorcode[failure]] * 2
    records = result.log.where(kind="syscall", decision="deny", code="syscall-not-allowed", name=name,
                               program=str(tools() / "tricks"))
    assert [each["pid"] for each in records] == [each["pid"] for each in result.log.where(kind="exec")[1:]]
    assert name in result.stderr
    assert output_of(keymoat.outside(attempt)) != [errno.errorcode[failure]]


def test_a_refusal_reaches_the_monitor_and_a_probe_does_not(keymoat):
    policy = {"tasks": {"default": {"monitor": {"denied_syscalls": {"over": 0, "action": "kill"}}}}}
    probes = [call("io_uring_setup"), call("io_uring_setup"), call("clone3"), "tricks call 9999"]
    result = keymoat.run("; ".join(probes), policy=policy)
    assert (output_of(result), result.stderr) == (["ENOSYS"] * 4, "")
    assert [(record["name"], record["probe"]) for record in result.log.where(kind="syscall")] == [
        ("io_uring_setup", True), ("syscall_9999", True)]

    result = keymoat.run(call("bpf"), policy=policy)
    assert (result.status, result.stdout) == (137, "")
    assert result.log.one(kind="alert")["signal"] == "denied_syscalls"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has a second set of calls in reach")
def test_a_call_of_another_architecture_is_logged_and_ends_the_program(keymoat):
    attempt = ["tricks", "call", str(X32_BIT | 39)]
    result = keymoat.run(attempt)
    assert (result.status, result.stdout) == (128 + signal.SIGSYS, "")
    assert "another architecture" in result.log.one(kind="syscall")["reason"]
    assert keymoat.outside(attempt).status == 0
