"""`--result`: what it says of each ending, and that no sandbox can forge or redirect it."""

import json
import os
import signal

import pytest

FORGED = '{"status": 0, "cause": "exit"}'
RESULT = ["--result", "out/result.json"]


@pytest.fixture
def path(keymoat):
    """It starts out stale."""
    return keymoat.write("out/result.json", FORGED)


@pytest.mark.parametrize("command, options, task, status, cause, explanation", [
    ("exit 3", [], {}, 3, "exit", None),
    ("kill -TERM $$", [], {}, 143, "signal", None),
    ("sleep 20", ["--cap", "wall=100ms"], {}, 124, "cap", "wall"),
    (["no-such-command"], [], {}, 127, "failure", "no-such-command"),
    (["true"], [], {"commands": ["false"]}, 126, "denied", "true"),
    (["true"], [], {"tools": {"build": {}}}, 126, "denied", "tool"),
    ("curl http://denied.example.test", [], {"monitor": {"denied_requests": {"action": "kill"}}}, 137,
     "monitor", "denied_requests"),
    (["true"], ["--secret", "UNSET@api.example.test"], {}, 125, "failure", "UNSET"),
    (["true"], [], {"no_such_key": 1}, 125, "failure", "no_such_key")])
def test_every_ending_is_told(keymoat, path, command, options, task, status, cause, explanation):
    run = keymoat.run(command, [*RESULT, *options], policy={"tasks": {"default": task}})
    told = json.loads(path.read_text())
    assert (run.status, told["status"], told["cause"]) == (status, status, cause)
    assert told["run"] == (run.log[0]["run"] if run.log else None)
    assert told["explanation"] is None if explanation is None else explanation in told["explanation"]
    assert isinstance(told["denials"], list) and isinstance(told["usage"], dict)


def test_denials_and_usage_are_told_even_when_quiet(keymoat, path):
    keymoat.write(os.fsdecode(b"\xff\x1b"), "#!/bin/sh\n", 0o755)
    keymoat.run("curl -d abc api.example.test denied.example.test denied.example.test; ./??",
                [*RESULT, "--quiet"],
                policy={"tasks": {"default": {"allow": ["api.example.test"], "commands": ["sh", "curl"]}}})
    told = json.loads(path.read_text())
    assert [(each["code"], each["target"], each["count"]) for each in told["denials"]] == [
        ("host-not-allowed", "denied.example.test:80", 2),
        ("command-not-allowed", f"{keymoat.project}/\\xff\\x1b", 1)]
    assert (told["usage"]["requests"], told["usage"]["sent"]) == (3, 3)


@pytest.mark.parametrize("victim", ["launcher", "proxy"])
def test_a_killed_keymoat_leaves_no_stale_result(keymoat, path, victim):
    run = keymoat.start("echo ready; sleep 20", RESULT)
    run.read_line()
    run.may_be_disturbed = True
    os.kill(run.pid if victim == "launcher" else run.proxy_pid, signal.SIGKILL)
    run.wait()
    assert path.read_text() == "" if victim == "launcher" else json.loads(path.read_text())["status"] == 125


@pytest.mark.both_users
@pytest.mark.parametrize("attempt", [
    "echo forged > out/result.json", "rm out/result.json", "ln -sf /tmp/x out/result.json",
    "ln out/result.json alias", "mv out aside"])
def test_the_sandbox_cannot_touch_it(keymoat, path, attempt):
    assert keymoat.run(f"{attempt} || exit 9", RESULT).status == 9
    assert json.loads(path.read_text())["status"] == 9
    assert keymoat.run(attempt).status == 0


@pytest.mark.both_users
def test_a_folder_that_the_sandbox_locks_does_not_stop_it(keymoat, path):
    assert keymoat.run("chmod 0 out && exit 9", RESULT).status == 9
    path.parent.chmod(0o755)
    assert json.loads(path.read_text())["status"] == 9


@pytest.mark.both_users
@pytest.mark.parametrize("plant", [os.symlink, os.link, lambda _, at: os.mkfifo(at)],
                         ids=["symlink", "hard link", "fifo"])
def test_what_an_earlier_run_planted_is_replaced(keymoat, path, plant):
    victim = keymoat.write(keymoat.home / "victim", "untouched")
    path.unlink()
    plant(victim, path)
    assert keymoat.run("exit 9", RESULT).status == 9
    assert json.loads(path.read_text())["status"] == 9 and victim.read_text() == "untouched"


def test_a_file_that_was_replaced_from_outside_is_made_again(keymoat, path):
    run = keymoat.start("echo ready; read go; exit 9", RESULT)
    run.read_line()
    keymoat.write("other", FORGED).replace(path)
    assert run.wait(b"go\n").status == json.loads(path.read_text())["status"] == 9


@pytest.mark.parametrize("name, cause", [("link/victim", "symbolic link"), ("missing/r", "No such file"),
                                         ("out", "Is a directory")])
def test_a_path_that_cannot_be_written_stops_the_launch(keymoat, path, name, cause):
    victim = keymoat.write(keymoat.home / "victim", "untouched")
    (keymoat.project / "link").symlink_to(keymoat.home)
    result = keymoat.run("echo ran", ["--result", name])
    assert (result.status, result.stdout) == (125, "") and cause in result.stderr
    assert victim.read_text() == "untouched"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a device")
def test_a_device_is_not_replaced(keymoat):
    device = keymoat.folder / "null"
    os.mknod(device, 0o20666, os.makedev(1, 3))
    result = keymoat.run("true", ["--result", device])
    assert result.status == 125 and "is a device" in result.stderr and device.is_char_device()
