"""Where a real key is in memory: nowhere in the sandbox, and in the proxy only in locked pages."""

import base64
import contextlib
import gzip
import os
import re
import resource
from pathlib import Path

import pytest

from harness.clients import REAL_KEY, WITH_KEY
from harness.inside import Inside
from harness.process import descendants, ordinary_user
from harness.usage import KIB, is_sanitized

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can read an undumpable process")
needs_plain_build = pytest.mark.skipif(is_sanitized(), reason="ASan maps terabytes of shadow memory")
SECRET_PART = REAL_KEY[13:37].encode()  # its end is the alphabet, which libraries have too
_REGION = re.compile(r"^(\w+)-(\w+) r\S+ .*?^VmFlags:(.*?)$", re.MULTILINE | re.DOTALL)


def regions_with(pid, *texts):
    """The VmFlags of each readable mapping that holds one of these."""
    found = []
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end, flags in _REGION.findall(Path(f"/proc/{pid}/smaps").read_text()):
            with contextlib.suppress(OSError, OverflowError):  # the kernel's own pages
                content = os.pread(memory.fileno(), int(end, 16) - int(start, 16), int(start, 16))
                found += [set(flags.split())] if any(text in content for text in texts) else []
    return found


def parent_of(pid):
    return int(re.search(r"^PPid:\s*(\d+)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)[1])


def echo(exchange):
    value = exchange.request.headers["authorization"]
    in_head = {"x-echo": value} if exchange.request.version == "HTTP/1.1" else {}  # HPACK would keep it
    exchange.reply(200, gzip.compress(value.encode()), {**in_head, "content-encoding": "gzip"})


@needs_root
@needs_plain_build
@pytest.mark.both_users
@pytest.mark.both_builds
def test_no_process_of_the_sandbox_has_a_real_key_init_and_the_launcher_included(keymoat, world):
    world.api.on("/")(echo)
    client = ("import os, sys, urllib.request as u; print(u.urlopen(u.Request('https://api.example.test/', "
              "headers={'authorization': os.environ['KEY']})).read().decode(), flush=True); sys.stdin.read()")
    run = keymoat.start(["sh", "-c", 'python3 -c "$0"; true', client], **WITH_KEY)
    fake = run.read_line().strip().encode()
    init = parent_of(run.child("sh"))  # the launcher also has children that come and go
    assert sorted(descendants(init).values()) == ["python3", "sh"]
    for pid in run.pid, init, *descendants(init):
        assert regions_with(pid, SECRET_PART) == [] and regions_with(pid, fake) != []
    assert regions_with(run.proxy_pid, SECRET_PART) != []


@needs_root
@needs_plain_build
@pytest.mark.parametrize("source", ["env:KEY", "file:../key"])
@pytest.mark.both_builds
def test_the_proxy_keeps_a_key_only_in_locked_undumpable_pages(keymoat, world, connect, source):
    world.api.on("/")(echo)
    keymoat.write(keymoat.folder / "key", REAL_KEY)
    policy = {"secrets": {"KEY": {"from": source, "hosts": ["api.example.test"]}},
              "tasks": {"default": {"secrets": ["KEY"], "allow": ["api.example.test"]}}}
    with Inside(keymoat, options=[], policy=policy) as inside:
        client = connect(inside)
        pair = base64.b64encode(f"me:{inside.key}".encode()).decode()
        for value in f"Bearer {inside.key}", f"Basic {pair}":
            assert client.ask(headers={"authorization": value}).body == value.encode()
        inside.settle()
        basic = base64.b64encode(f"me:{REAL_KEY}".encode())[24:52]
        [flags] = regions_with(inside.run.proxy_pid, SECRET_PART, basic)
        assert {"lo", "dd"} <= flags


@pytest.mark.skipif(is_sanitized(), reason="ASan makes mlock do nothing")
@pytest.mark.parametrize("user", [ordinary_user()])
@pytest.mark.both_builds
def test_a_key_that_cannot_be_locked_stops_the_launch(keymoat):
    def forbid_locking():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))

    result = keymoat.run("true", preexec_fn=forbid_locking, **WITH_KEY)
    assert (result.status, "ulimit -l" in result.stderr) == (125, True)
    assert keymoat.run("true", preexec_fn=forbid_locking).status == 0


@pytest.mark.parametrize("user", [ordinary_user()])
def test_keys_that_outgrow_the_locked_memory_end_the_run_with_the_fix(keymoat):
    def lock_little():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (64 * KIB, 64 * KIB))

    fetch, long_key = "curl -sS https://api.example.test/", {**WITH_KEY, "env": {"KEY": "made-up-" * 1024}}
    run = keymoat.start(fetch, preexec_fn=lock_little, **long_key)
    run.may_be_disturbed = True
    result = run.wait()
    assert (result.status, "ulimit -l" in result.stderr) == (125, True)
    assert keymoat.run(fetch, preexec_fn=lock_little, **WITH_KEY).status == 0
