"""What the tests of the sandbox's files have in common."""

SECRET = "made-up-key-0123456789abcdef"

# Runs its arguments in a mount namespace of their own, after a line of Python has changed it.
ON_CHANGED_HOST = """
import ctypes, os, sys
MS_BIND, MS_REC, MS_SHARED, CLONE_NEWNS, CLONE_NEWUSER = 1 << 12, 1 << 14, 1 << 20, 1 << 17, 1 << 28
libc = ctypes.CDLL(None)
def write(path, text):
    with open(path, "w") as file:
        file.write(text)
def mount(source, target, kind=None):
    flags = ctypes.c_ulong(0 if kind else MS_BIND | MS_REC)
    assert libc.mount(source.encode(), target.encode(), kind, flags, None) == 0
uid, gid = os.geteuid(), os.getegid()
assert libc.unshare(CLONE_NEWNS | (CLONE_NEWUSER if uid else 0)) == 0
if uid:
    write("/proc/self/setgroups", "deny")
    write("/proc/self/uid_map", f"{uid} {uid} 1")
    write("/proc/self/gid_map", f"{gid} {gid} 1")
exec(sys.argv[1])
os.execvp(sys.argv[2], sys.argv[2:])
"""


def files(**entries):
    return {"tasks": {"default": {"files": entries}}}


def key_policy(path):
    return {"secrets": {"KEY": {"from": f"file:{path}", "hosts": ["api.example.test"]}},
            "tasks": {"default": {"secrets": ["KEY"]}}}


def assert_blocked(keymoat, *attempts, options=(), policy=None, audit=None, **settings):
    """Each attempt fails inside, all in one run, and then succeeds outside."""
    script = "".join(f"({each}) >/dev/null || echo {number}\n" for number, each in enumerate(attempts))
    result = keymoat.run(script, options, policy=policy, **({"audit": audit} if audit else {}), **settings)
    passed = [each for number, each in enumerate(attempts) if str(number) not in result.stdout.split()]
    assert (result.status, passed) == (0, []), result
    for each in attempts:
        assert keymoat.outside(each, **settings).status == 0, each


def assert_stops(result, *causes):
    assert (result.status, result.stdout) == (125, ""), result
    assert all(each in result.stderr for each in causes), result


def assert_undone(keymoat, path, make=None, **settings):
    """The command makes `path` and waits until it is gone. Its content is kept under another name."""
    make = make or f"mkdir -p $(dirname {path}) && echo planted > {path}"
    result = keymoat.run(f"{make} && while test -e {path}; do sleep 0.01; done", **settings)
    assert result.status == 0 and path in result.stderr, result
    assert path in result.log.one(kind="alert", signal="files", action="alert")["reason"]
    folder = settings.get("cwd", keymoat.project)
    assert not (folder / path).exists() and list(folder.rglob("*.keymoat-*"))


def run_on_changed_host(keymoat, change, command, options=()):
    return keymoat.outside(["python3", "-c", ON_CHANGED_HOST, change,
                            keymoat.binary, "run", *options, "--", "sh", "-c", command])
