"""What `make` hands to users: a hardened binary, an install, and word of missing packages."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness.network import TIMEOUT_S

REPOSITORY = Path(__file__).parents[2]
BINARY = Path(os.environ["KEYMOAT_BINARY"])


def make(*arguments):
    return subprocess.run(["make", "-C", REPOSITORY, *arguments], capture_output=True, text=True,
                          timeout=TIMEOUT_S)


def readelf(option):
    return subprocess.check_output(["readelf", "--wide", option, BINARY], text=True, timeout=TIMEOUT_S)


def test_binary_is_position_independent_with_full_relro():
    assert re.search(r"\(FLAGS_1\) +Flags: NOW PIE", readelf("--dynamic"))
    assert "GNU_RELRO" in readelf("--program-headers")


def test_stack_is_protected_and_not_executable():
    assert "__stack_chk_fail" in readelf("--dyn-syms")
    assert re.search(r"GNU_STACK .* RW +0x", readelf("--program-headers"))


@pytest.mark.both_builds
def test_release_binary_is_fortified():
    symbols = readelf("--dyn-syms")
    if "__asan_init" in symbols:
        pytest.skip("the sanitized build leaves these checks to ASan")
    assert re.search(r"__\w*printf_chk", symbols)


def test_install_and_uninstall_honour_destdir_and_prefix(tmp_path):
    stage = tmp_path / "a stage"
    settings = [f"--assume-old={BINARY}", f"BUILD={BINARY.parent}", f"DESTDIR={stage}", "PREFIX=/opt/km"]
    done = make("install", *settings)
    assert done.returncode == 0, done.stderr
    installed, schema = sorted(filter(Path.is_file, stage.rglob("*")))
    assert installed == stage / "opt/km/bin/keymoat"
    assert schema == stage / "opt/km/share/keymoat/policy.schema.json"
    starter = subprocess.check_output([installed, "init"], cwd=tmp_path, env={}, timeout=TIMEOUT_S, text=True)
    assert starter.startswith(f"# yaml-language-server: $schema={schema}\n")
    assert installed.stat().st_mode & 0o7777 == 0o755
    assert subprocess.check_output([installed, "--version"], timeout=TIMEOUT_S).startswith(b"keymoat ")
    assert make("uninstall", *settings).returncode == 0
    assert not installed.exists() and not schema.exists()


def test_make_names_missing_packages_before_it_compiles(tmp_path):
    done = make(f"BUILD={tmp_path}", "PKG_CONFIG=false", f"LLHTTP_SOURCES={tmp_path}")
    assert done.returncode != 0
    assert "libuv1-dev" in done.stderr and "libllhttp-dev (or node-llhttp)" in done.stderr
    assert "make packages" in done.stderr
    assert list(tmp_path.iterdir()) == []
