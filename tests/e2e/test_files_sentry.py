"""Files that run later outside, and covers that the host takes away in mid-run."""

import contextlib
import os
import signal
import time
from pathlib import Path

import pytest

from harness.files import SECRET, assert_blocked, assert_undone, files, key_policy
from harness.network import TIMEOUT_S

pytestmark = pytest.mark.both_users

TRIGGERS = [".envrc", ".mcp.json", ".vscode/tasks.json", ".claude/settings.json",
            ".claude/settings.local.json"]


def start_waiting(keymoat, then="true", **settings):
    run = keymoat.start(f"echo ready; read go; {then}", **settings)
    assert run.read_line().strip() == "ready"
    return run


def replace(keymoat, path, content):
    keymoat.write(keymoat.folder / "fresh", content).rename(keymoat.project / path)


def test_files_that_run_outside_are_read_only_unless_named(keymoat):
    paths = [*TRIGGERS, ".claude/settings.other.json", ".husky/pre-commit"]
    for path in paths:
        keymoat.write(path, "kept\n")
    assert keymoat.run("cat .envrc && touch .claude/notes").stdout == "kept\n"
    lifted = keymoat.run("sed -i s/kept/new/ .envrc && echo >> .vscode/tasks.json && ! touch .vscode/other",
                         policy=files(write=[".envrc", ".vscode/tasks.json"]))
    assert lifted.status == 0 and not lifted.log.where(kind="alert")
    assert_blocked(keymoat, *(f"echo >> {path}" for path in paths), "rm .envrc", "mv .claude moved")


def test_startup_files_are_guarded_in_a_granted_home(keymoat):
    keymoat.write(keymoat.home / ".bashrc", "")
    settings = {"options": ["--write", "."], "cwd": keymoat.home}
    assert_undone(keymoat, ".ssh", "mkdir .ssh", **settings)
    assert_blocked(keymoat, "echo >> .bashrc", **settings)


@pytest.mark.parametrize("path, make", [
    (".envrc", None), (".vscode", "mkdir .vscode"), (".claude/settings.local.json", None),
    (".gemini/settings.json", "mkdir real && touch real/settings.json && ln -s real .gemini"),
    (".codex/config.toml", "mkdir real && touch real/config.toml && chmod 100 real && mv real .codex")])
def test_a_new_one_is_moved_aside_at_once(keymoat, path, make):
    assert_undone(keymoat, path, make)


def test_what_is_moved_aside_is_kept_and_a_grant_lets_it_be(keymoat):
    assert keymoat.run("echo work > .envrc").status == 0
    assert [each.read_text() for each in keymoat.project.iterdir() if each.name != ".envrc"] == ["work\n"]
    assert not keymoat.run("echo work > .envrc", ["--write", ".envrc"]).log.where(kind="alert")
    assert (keymoat.project / ".envrc").read_text() == "work\n"


def test_a_command_that_keeps_planting_is_killed(keymoat):
    result = keymoat.run("for i in $(seq 3000); do echo > .envrc; sleep 0.005; done")
    assert result.status == 137 and result.log.one(kind="alert", action="kill")
    assert not (keymoat.project / ".envrc").exists()


def await_inotify(run):
    deadline = time.monotonic() + TIMEOUT_S
    while "inotify wd" not in "".join(map(read_if_open, Path(f"/proc/{run.pid}/fdinfo").iterdir())):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def read_if_open(path):
    with contextlib.suppress(FileNotFoundError):
        return path.read_text()
    return ""


def test_a_long_run_is_watched_without_polling(keymoat):
    run = start_waiting(keymoat, "mkdir .claude; read go; touch .claude/settings.json; read go")
    await_inotify(run)
    run.write("\n\n")
    assert ".claude/settings.json" in run.wait_for_record(kind="alert")["reason"]


def test_a_lost_event_is_made_up_for(keymoat):
    limit = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if limit > 100_000:
        pytest.skip("this machine's inotify queue is too long to fill")
    run = start_waiting(keymoat)
    await_inotify(run)
    run.signal(signal.SIGSTOP)
    names = [keymoat.write("a", ""), keymoat.project / "b"]
    for turn in range(limit // 2 + 1):
        os.rename(names[turn % 2], names[1 - turn % 2])
    keymoat.write(".envrc", "")
    run.signal(signal.SIGCONT)
    assert ".envrc" in run.wait_for_record(kind="alert")["reason"]


def test_it_works_without_inotify(keymoat, user):
    if user == 0:
        pytest.skip("root's limits on inotify are the whole machine's")
    limited = ("echo 0 > /proc/sys/user/max_inotify_instances && "
               'exec setpriv --inh-caps=-all --ambient-caps=-all "$@"')
    result = keymoat.outside(["unshare", "--map-current-user", "--keep-caps", "sh", "-c", limited, "-",
                              keymoat.binary, "run", "--", "sh", "-c",
                              "sleep 0.2 && touch .envrc && while test -e .envrc; do sleep 0.01; done"])
    assert result.status == 0 and ".envrc was made" in result.stderr, result


@pytest.mark.parametrize("path, policy, attempt", [
    (".envrc", None, "echo >> .envrc"), ("a/kept", files(read=["a/kept"]), "echo >> a/kept"),
    ("a/secret", files(hide=["a/secret"]), "cat a/secret")])
def test_a_file_that_the_host_replaces_is_covered_again(keymoat, path, policy, attempt):
    keymoat.write(path, "old")
    run = start_waiting(keymoat, f"({attempt}) || echo blocked", policy=policy)
    replace(keymoat, path, "new")
    assert path in run.wait_for_record(kind="alert", signal="files", action="alert")["reason"]
    result = run.wait(b"\n")
    assert (result.status, result.stdout.split()[-1]) == (0, "blocked")
    assert (keymoat.project / path).read_text() == "new" and keymoat.outside(attempt).status == 0


def test_a_folder_that_the_host_replaces_is_covered_again(keymoat):
    keymoat.write("a/secret", "old")
    run = start_waiting(keymoat, "cat a/secret || mv a b || echo blocked", policy=files(hide=["a/secret"]))
    (keymoat.project / "a").rename(keymoat.project / "old")
    keymoat.write("../fresh/secret", SECRET).parent.rename(keymoat.project / "a")
    run.wait_for_record(kind="alert")
    assert run.wait(b"\n").stdout.split()[-1] == "blocked"


def test_a_hidden_entry_that_appears_later_is_hidden(keymoat):
    run = start_waiting(keymoat, "cat late || echo blocked", policy=files(hide=["late"]))
    replace(keymoat, "late", SECRET)
    run.wait_for_record(kind="alert")
    assert run.wait(b"\n").stdout.split()[-1] == "blocked"


def test_a_writer_that_got_in_before_the_cover_ends_the_run(keymoat):
    keymoat.write(".envrc", "old")
    run = start_waiting(keymoat)
    with open(keymoat.write("../fresh", "new"), "a") as writer:
        os.rename(writer.name, keymoat.project / ".envrc")
        assert "opened for writing" in run.wait_for_record(kind="alert", action="kill")["reason"]
    assert run.wait().status == 125


def test_a_key_file_that_the_host_replaces_ends_the_run(keymoat):
    run = start_waiting(keymoat, "cat key", policy=key_policy(keymoat.write("key", SECRET)))
    replace(keymoat, "key", SECRET + "-new")
    assert "holds a key" in run.wait_for_record(kind="alert", signal="files", action="kill")["reason"]
    result = run.wait()
    assert result.status == 125 and SECRET not in result.stdout


def test_a_key_file_behind_a_shut_folder_raises_no_alarm(keymoat):
    key = keymoat.write("../opt/bin/private/key", SECRET)
    key.parent.chmod(0o700)
    result = keymoat.run(f"! cat {key}", policy=key_policy(key), env={"PATH": f"{key.parents[1]}:/usr/bin"})
    assert result.status == 0 and not result.log.where(kind="alert")


def test_sigkill_leaves_nothing_in_the_project(keymoat):
    assert keymoat.outside("git init -q").status == 0
    before = sorted(keymoat.project.rglob("*"))
    run = start_waiting(keymoat, policy=files(hide=["missing"]))
    run.signal(signal.SIGKILL)
    run.wait()
    assert sorted(keymoat.project.rglob("*")) == before
