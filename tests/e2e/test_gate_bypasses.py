"""Attempts to get a denied program past the command gate. Each also runs ungated, where it must work."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness.clients import output_of
from harness.gate import PLANTED, denials, gated, put_on_path, tools

pytestmark = pytest.mark.both_users

ECHO = os.path.realpath("/bin/echo")
HELPERS = ["sh", "cp", "ln", "mv", "mkdir", "chmod", "env", "true", "tricks"]


def mapped(name):
    return re.search(rf"/\S*/{name}\S*", Path("/proc/self/maps").read_text()).group()


LOADER, LIBC = mapped("ld-linux"), mapped(r"libc\.so")


@pytest.fixture(autouse=True)
def tricks_on_path(keymoat):
    put_on_path(keymoat, tools())


def assert_stopped(keymoat, attempt, commands, sign="ran"):
    result = keymoat.run(attempt, policy=gated(*commands))
    assert sign not in result.stdout and denials(result), result
    assert sign in keymoat.run(attempt).stdout
    return denials(result)[0]


@pytest.mark.parametrize("attempt", [
    pytest.param(f"cp {ECHO} /tmp/true; /tmp/true ran", id="renamed copy"),
    pytest.param(f"ln -s {ECHO} /tmp/true; /tmp/true ran", id="symlink"),
    pytest.param(f"cp {ECHO} /tmp/true; PATH=/tmp:$PATH env true ran", id="PATH"),
    pytest.param(f"tricks named {ECHO} true ran", id="false first argument"),
    pytest.param(f"{LOADER} {ECHO} ran", id="loader"),
    pytest.param(f"tricks memfd {ECHO} ran", id="memfd"),
    pytest.param(f"tricks descriptor {ECHO} ran", id="execveat of a file"),
    pytest.param("tricks folder /bin echo ran", id="execveat in a folder"),
    pytest.param(f"/proc/self/fd/3 ran 3<{ECHO}", id="descriptor in /proc"),
    pytest.param(f"tricks threads {ECHO} ran", id="other threads"),
    pytest.param(f"tricks undumpable {ECHO} ran", id="undumpable caller"),
    pytest.param(f"echo '#!{ECHO} ran' >/tmp/s; chmod +x /tmp/s; /tmp/s", id="shebang"),
    pytest.param("printf '#!/bin/sh\\necho ran' >/tmp/s; chmod +x /tmp/s; /tmp/s", id="own script"),
])
def test_a_denied_program_stays_denied(keymoat, attempt):
    assert_stopped(keymoat, attempt, HELPERS)


@pytest.mark.parametrize("attempt, sign, reason", [
    pytest.param(f"{LOADER} {ECHO} ran", "ran", "loader", id="loader"),
    pytest.param(LIBC, "GNU C Library", "library", id="libc"),
    pytest.param(f"tricks memfd {ECHO} ran", "ran", "in memory", id="memfd"),
    pytest.param(f"cp {ECHO} /tmp/e; exec 3</tmp/e; rm /tmp/e; /dev/fd/3 ran", "ran", "no path",
                 id="deleted"),
    pytest.param(f"cp {ECHO} /tmp/e; chmod 111 /tmp/e; /tmp/e ran", "ran", "can't be read", id="unreadable"),
])
def test_some_files_match_no_rule_however_wide(keymoat, attempt, sign, reason):
    assert reason in assert_stopped(keymoat, attempt, [{"run": {"under": "/"}}], sign)["reason"]


def test_a_script_in_an_allowed_folder_does_not_bring_in_its_interpreter(keymoat):
    keymoat.write("build/script", f"#!{ECHO} ran\n", 0o755)
    assert_stopped(keymoat, "build/script", ["sh", {"run": {"under": "build"}}])


def test_a_named_script_brings_no_interpreter_by_a_way_that_could_be_swapped(keymoat):
    script = keymoat.write(keymoat.home / "tools/bin/say", f"#!{ECHO} ran\n", 0o755)
    put_on_path(keymoat, script.parent)
    assert "ran" in keymoat.run("say", policy=gated("sh", "say")).stdout
    assert_stopped(keymoat, f"ln -s {script} /tmp/say; /tmp/say", ["sh", "ln", "say"])
    assert_stopped(keymoat, f"{ECHO} ran /dev/fd/3 3<{script}", ["sh", "say"])
    moved = keymoat.run("mv ~/tools ~/other || echo pinned", policy=gated("sh", "mv", "say"))
    assert moved.stdout == "pinned\n"


def test_a_symlink_from_an_earlier_run_changes_no_rule(keymoat):
    (keymoat.mkdir("bin") / "make").symlink_to(ECHO)
    put_on_path(keymoat, keymoat.project / "bin")
    assert_stopped(keymoat, ["make", "ran"], ["make"])

    (keymoat.project / "build").symlink_to("/usr/bin")
    result = keymoat.run(["echo", "ran"], policy=gated({"run": {"under": "build"}}))
    assert result.status == 125 and "symlink" in result.stderr and result.stdout == ""


def test_a_named_program_that_is_rewritten_through_a_hard_link_is_another(keymoat):
    tool = keymoat.write(keymoat.home / "tools/bin/tool", Path("/bin/true").read_bytes(), 0o755)
    os.link(tool, keymoat.project / "link")
    put_on_path(keymoat, tool.parent)
    assert_stopped(keymoat, f"tool && cp {ECHO} link && tool ran", ["sh", "cp", "tool"])


def test_a_rule_with_arguments_holds_for_a_program_that_goes_by_its_name(keymoat):
    attempt = "tricks named /usr/bin/git git-check-ref-format --branch ran"
    assert_stopped(keymoat, attempt, ["sh", "tricks", {"run": "git", "args": ["--branch", "..."]}])


def test_a_git_hook_is_gated_like_any_exec(keymoat):
    attempt = ("git init -q /tmp/r; cd /tmp/r; printf '#!/bin/sh\\necho ran' >.git/hooks/pre-commit; "
               "chmod +x .git/hooks/*; git -c user.name=a -c user.email=a@b commit --allow-empty -qm m 2>&1")
    denial = assert_stopped(keymoat, attempt, ["sh", "git", "chmod"])
    assert denial["script"] == "/tmp/r/.git/hooks/pre-commit"


@pytest.mark.parametrize("setting", [
    "LD_PRELOAD=$PWD/planted.so", "LD_PRELOAD='libm.so.6 ./planted.so'", "LD_AUDIT=$PWD/planted.so",
    "LD_PRELOAD=/dev/stdin", "LD_PRELOAD=/proc/self/cwd/planted.so", "LD_LIBRARY_PATH=/dev LD_PRELOAD=stdin",
    "LD_LIBRARY_PATH=$PWD LD_PRELOAD=planted.so", "LD_LIBRARY_PATH=/usr/lib: LD_PRELOAD=planted.so",
    "LD_PRELOAD='$ORIGIN'/../..$PWD/planted.so"])
def test_the_loader_takes_no_code_from_a_writable_place(keymoat, setting):
    shutil.copy(tools() / "planted.so", keymoat.project)
    denial = assert_stopped(keymoat, f"{setting} /bin/true <planted.so", HELPERS, PLANTED)
    assert denial["reason"].startswith("LD_")


def test_the_loader_takes_code_from_read_only_and_allowed_folders(keymoat):
    shutil.copy(tools() / "planted.so", keymoat.mkdir("build"))
    result = keymoat.run(f"LD_PRELOAD={tools()}/planted.so /bin/true; "
                         "LD_LIBRARY_PATH=/usr/lib:$PWD/build LD_PRELOAD=planted.so /bin/true",
                         policy=gated("sh", "true", {"run": {"under": "build"}}))
    assert output_of(result) == [PLANTED, PLANTED]


@pytest.mark.parametrize("race, sign", [
    pytest.param(["fine", "evil", ECHO, "?"], "evil", id="argument"),
    pytest.param(["/bin/true", "/bin/echo", "?", "evil"], "evil", id="path"),
    pytest.param(["A=1", "LD_PRELOAD=./planted.so", "/bin/true"], PLANTED, id="environment")])
def test_a_thread_that_rewrites_the_call_never_wins(keymoat, race, sign):
    shutil.copy(tools() / "planted.so", keymoat.project)
    result = keymoat.run(["tricks", "race", *race],
                         policy=gated("tricks", "true", {"run": "echo", "args": ["fine"]}))
    assert result.status == 0 and sign not in result.stdout
    assert any("the process was killed" in denial["reason"] for denial in denials(result))
    assert sign in keymoat.outside(["tricks", "race", *race]).stdout


def test_no_process_can_write_to_the_memory_of_one_that_was_admitted(keymoat):
    assert output_of(keymoat.run(["tricks", "memory"], policy=gated("tricks"))) == ["EROFS"]
    assert output_of(keymoat.run(["tricks", "memory"])) == ["OK"]
    traced = keymoat.run(["strace", "echo", "ran"], policy=gated("strace", "echo"))
    assert traced.stdout == "" and traced.log.where(kind="syscall", name="ptrace")
