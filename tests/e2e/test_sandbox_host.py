"""The sandbox beside the host's sockets, and on hosts that are laid out or restricted differently."""

import os
import shutil
import socket

import pytest

from harness.files import ON_CHANGED_HOST, run_on_changed_host
from harness.init import RESOLVER_ADDRESS
from harness.process import descriptors_of

pytestmark = pytest.mark.both_users


def connects(address):
    family = "AF_INET" if isinstance(address, tuple) else "AF_UNIX"
    return ["python3", "-c", f"import socket; socket.socket(socket.{family}).connect({address!r})"]


@pytest.mark.parametrize("kind", ["abstract", "path", "loopback"])
def test_the_hosts_sockets_cannot_be_reached(keymoat, kind):
    address = {"abstract": f"\0{keymoat.folder}", "path": f"{keymoat.home}/socket",
               "loopback": ("127.0.0.1", 0)}
    with socket.socket(socket.AF_INET if kind == "loopback" else socket.AF_UNIX) as listener:
        listener.bind(address[kind])
        listener.listen()
        listener.setblocking(False)
        if kind == "path":
            os.chmod(address[kind], 0o777)
        assert keymoat.run(connects(listener.getsockname())).status == 1
        with pytest.raises(BlockingIOError):
            listener.accept()
        assert keymoat.outside(connects(listener.getsockname())).status == 0
        listener.accept()[0].close()


@pytest.mark.parametrize("address", ["127.0.0.1", "127.3.2.1", "192.0.0.8", "::1"])
def test_a_server_inside_is_reached_directly(keymoat, address):
    if address == "::1" and not os.path.exists("/proc/net/if_inet6"):
        pytest.skip("this kernel has no IPv6")
    result = keymoat.run(["python3", "-c", f"""
import socket
family = socket.AF_INET6 if ":" in "{address}" else socket.AF_INET
server = socket.create_server(("", 3000), family=family)
socket.create_connection(("{address}", 3000)).send(b"direct")
print(server.accept()[0].recv(9))"""])
    assert result.stdout == "b'direct'\n"


def test_the_proxys_sockets_are_in_no_other_process(keymoat):
    if os.geteuid() != 0:
        pytest.skip("only root can list init's descriptors")
    run = keymoat.start("cat /proc/net/tcp /proc/net/udp /proc/net/raw > sockets; echo ready; cat")
    run.read_line()
    rows = [line.split() for line in (keymoat.project / "sockets").read_text().splitlines()]
    sockets = {f"socket:[{row[9]}]" for row in rows if row[0] != "sl"}

    assert len(sockets) == 3 and sockets <= set(descriptors_of(run.proxy_pid))
    assert not sockets & {*descriptors_of(run.pid), *descriptors_of(run.child("keymoat"))}


@pytest.mark.parametrize("layout", ["symlinks", "missing"])
def test_etc_is_made_up_whatever_the_host_has(keymoat, layout):
    etc = keymoat.mkdir(keymoat.folder / "etc")
    keymoat.write(etc / "kept/file", "kept\n")
    (etc / "link").symlink_to("kept")
    if layout == "symlinks":
        for name in ("resolv.conf", "hosts", "hostname", "nsswitch.conf", "passwd", "group"):
            (etc / name).symlink_to(f"../run/systemd/{name}")
        (keymoat.mkdir(etc / "ssl") / "certs").symlink_to("/var/lib/certs")
        keymoat.write(etc / "ssl/cert.pem", "")
    policy = keymoat.write_policy({"upstream": {"dns": [RESOLVER_ADDRESS]}})
    result = run_on_changed_host(
        keymoat, f"mount('{etc}', '/etc')",
        "cat /etc/link/file /etc/hostname && whoami && getent hosts localhost && ! touch /etc/new && "
        "grep -q CERTIFICATE $SSL_CERT_FILE && ! grep -Ls CERTIFICATE /etc/ssl/*.pem | grep . && "
        "getent ahostsv4 api.example.test",
        ["--allow", "api.example.test", "--policy", policy])
    assert result.status == 0, result
    assert result.stdout.startswith("kept\nkeymoat\n")


def test_a_log_is_hidden_under_another_name_for_the_project(keymoat):
    alias = keymoat.mkdir(keymoat.folder / "alias")
    result = run_on_changed_host(keymoat, f"mount('.', '{alias}')", "ls; cat audit",
                                 ["--audit", alias / "audit"])
    assert (result.status, result.stdout) == (1, "audit\n")
    assert keymoat.outside("cat audit").stdout != ""


def test_mounts_do_not_spread_to_a_host_that_shares_its_own(keymoat):
    share = "assert libc.mount(None, b'/', None, ctypes.c_ulong(MS_SHARED | MS_REC), None) == 0"
    count = "wc -l < /proc/self/mountinfo"
    result = keymoat.outside(["python3", "-c", ON_CHANGED_HOST, share, "sh", "-c",
                              f"{count} && {keymoat.binary} run --audit audit -- true && {count}"])
    before, after = result.stdout.split()
    assert before == after


def test_a_restricted_host_is_told_the_fix(keymoat, user):
    if user == 0:
        change, fix = "mount('x', '.', b'ramfs'); os.chdir(os.getcwd())", "start keymoat as an ordinary user"
    else:
        change, fix = "write('/proc/sys/user/max_user_namespaces', '0')", "user.max_user_namespaces"
    result = run_on_changed_host(keymoat, change, "echo ran")
    assert (result.status, result.stdout) == (125, "")
    assert fix in result.stderr


def test_a_masked_proc_is_told_the_fix(keymoat):
    result = run_on_changed_host(keymoat, "mount('/dev/null', '/proc/uptime')", "echo ran")
    assert (result.status, result.stdout) == (125, "")
    assert "systempaths=unconfined" in result.stderr


def test_a_seccomp_filter_is_named_as_the_cause(keymoat):
    shutil.copy(keymoat.binary, keymoat.project)
    result = keymoat.run("./keymoat run -- echo ran")
    assert (result.status, result.stdout) == (125, "")
    assert "seccomp" in result.stderr
