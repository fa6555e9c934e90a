"""keymoat doctor, on this machine and with one thing after another taken away."""

import re
import socket
from pathlib import Path

import pytest

from test_sandbox_host import ON_CHANGED_HOST

pytestmark = pytest.mark.both_users

NEEDS = ["kernel", "user namespaces", "nftables redirect", "/proc mount", "Landlock", "seccomp notifications",
         "a whole launch", "overlayfs", "command gate (ptrace)"]
CAPS = {"wall": "1m", "cpu_time": "1m", "cpus": "1", "memory": "1G", "processes": "99", "disk": "1G"}
NETLINK_NETFILTER, READ_ONLY_NOSUID_NODEV = 12, 7


def refusing(call, **arguments):
    """A change that fails a system call with EPERM, or only where `a0=` and so on have these values."""
    compared = [word for name, value in arguments.items() for word in (int(name[1]) | 4 << 32, int(value), 0)]
    return f"""
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(0x7fff0000))
assert seccomp.seccomp_rule_add_array(rules, 0x50001, seccomp.seccomp_syscall_resolve_name(b"{call}"),
                                      {len(arguments)}, (ctypes.c_uint64 * 9)(*{compared})) == 0
assert seccomp.seccomp_load(rules) == 0"""


def examine(keymoat, change=None, **settings):
    """The doctor's status, and each row's verdict and detail by name."""
    result = (keymoat.cli("doctor", **settings) if change is None else
              keymoat.outside(["python3", "-c", ON_CHANGED_HOST, change, keymoat.binary, "doctor"]))
    assert result.stderr == ""
    assert ("\nA sandbox can start." in result.stdout) == (result.status == 0)
    rows = re.sub(r"\n +", " ", result.stdout.partition("\n\n")[0]).splitlines()
    return result.status, {row[6:28].strip(): (row[:5].strip(), row[29:]) for row in rows}


def test_a_fit_machine_passes_and_nothing_is_left(keymoat, world, user):
    scratch = keymoat.mkdir(keymoat.folder / "scratch")
    before = sorted(keymoat.folder.rglob("*")), Path("/proc/self/mountinfo").read_text()
    status, rows = examine(keymoat, env={"TMPDIR": str(scratch)})
    assert status == 0
    assert [rows[name][0] for name in NEEDS] == ["ok"] * len(NEEDS), rows
    assert rows["idmapped mounts"][0] == ("ok" if user == 0 else "-")
    assert (sorted(keymoat.folder.rglob("*")), Path("/proc/self/mountinfo").read_text()) == before
    assert world.resolver.queries == []


def test_what_it_says_of_caps_and_gvisor_is_what_a_run_finds(keymoat):
    _, rows = examine(keymoat)
    for name, amount in CAPS.items():
        result = keymoat.run(["true"], ["--cap", f"{name}={amount}"])
        assert (rows[f"cap {name}"][0], result.status) in [("ok", 0), ("no", 125)], (name, rows, result)
    result = keymoat.run(["true"], policy={"tasks": {"default": {"isolation": "gvisor"}}})
    assert (rows["gVisor (optional)"][0], result.status) in [("ok", 0), ("no", 125)]


@pytest.mark.parametrize("name, change, fix", [
    ("user namespaces", refusing("setdomainname"), "seccomp=unconfined"),
    ("nftables redirect", refusing("socket", a0=socket.AF_NETLINK, a2=NETLINK_NETFILTER), "modprobe"),
    ("/proc mount", "mount('/dev/null', '/proc/uptime')", "systempaths=unconfined"),
    ("Landlock", refusing("landlock_create_ruleset"), "lsm="),
    ("seccomp notifications", refusing("seccomp", a0=1, a1=0x28), "CONFIG_SECCOMP_FILTER"),
], ids=["namespaces", "nftables", "proc", "landlock", "notifications"])
def test_a_missing_need_fails_alone_and_with_its_fix(keymoat, name, change, fix):
    status, rows = examine(keymoat, change)
    assert status == 1
    assert [each for each, (verdict, _) in rows.items() if verdict == "FAIL"] == [name]
    assert fix in rows[name][1]
    assert rows["a whole launch"] == ("-", "not tried")


def test_what_only_one_kind_of_user_needs_is_tried(keymoat, user):
    if user == 0:
        change, name, fix = "mount('x', '.', b'ramfs'); os.chdir(os.getcwd())", "idmapped mounts", "ext4"
    else:
        change, name = "write('/proc/sys/user/max_user_namespaces', '0')", "user namespaces"
        fix = "user.max_user_namespaces"
    status, rows = examine(keymoat, change)
    assert (status, rows[name][0]) == (1, "FAIL") and fix in rows[name][1]


def test_apparmors_restriction_is_answered_with_the_profile(keymoat):
    settings = keymoat.write(keymoat.folder / "kernel/apparmor_restrict_unprivileged_userns", "1\n").parent
    status, rows = examine(keymoat, f"mount('{settings}', '/proc/sys/kernel')" + refusing("setdomainname"))
    profile, = re.findall(r"deploy/\S*keymoat", rows["user namespaces"][1])
    assert status == 1 and "userns," in (Path(__file__).parents[2] / profile).read_text()


@pytest.mark.parametrize("name, change, fix", [
    ("kernel", "libc.personality(0x0020000)", "upgrade to 6.1"),
    ("overlayfs", refusing("mount", a3=READ_ONLY_NOSUID_NODEV), "modprobe overlay"),
    ("command gate (ptrace)", refusing("ptrace"), "ptrace_scope"),
    ("cap cpu_time", "mount('x', '/sys/fs/cgroup', b'tmpfs')", "cgroup"),
], ids=["kernel", "overlay", "ptrace", "cgroups"])
def test_a_sandbox_can_start_without_what_is_optional(keymoat, name, change, fix):
    status, rows = examine(keymoat, change)
    assert (status, rows[name][0]) == (0, "no"), rows
    assert fix in rows[name][1]


def test_it_takes_no_arguments(keymoat):
    assert keymoat.cli("doctor", "all").status == 2
