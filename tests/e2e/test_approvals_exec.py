"""Commands that wait for a person."""

import contextlib
import os
import re
import shutil
import signal

import pytest

from harness.approvals import Operator
from harness.gate import gated
from harness.terminal import Terminal

POLICY = gated("sh", "echo", "python3", {"run": "touch", "escalate": True})


@pytest.fixture
def operator(keymoat):
    return Operator(keymoat)


def made(keymoat):
    return sorted(path.name for path in keymoat.project.iterdir())


def codes(log):
    return [each["code"] for each in log.where(kind="approval")]


@pytest.mark.both_users
def test_a_command_runs_only_once_it_is_approved(keymoat, operator):
    run = keymoat.start("touch 'a b' \"$(printf 'c\\033')\"; touch d; echo $?; touch d; touch d; echo $?",
                        policy=POLICY)
    [entry] = operator.wait_for(1)
    assert entry.items() >= {"kind": "exec", "program": "/usr/bin/touch", "argv": ["touch", "a b", "c\x1b"],
                             "folder": str(keymoat.project), "rule": "commands[3]"}.items()
    assert "touch 'a b' $'c\\x1b'\n" in operator.cli("pending").stdout and made(keymoat) == []
    operator.answer("approve")
    operator.answer("deny")  # and the shell's search of PATH doesn't ask again
    assert run.read_line() == "126" and made(keymoat) == ["a b", "c\x1b"]
    for_run = operator.answer("approve", "--for-run")
    result = run.wait()
    assert result.stdout == "126\n0\n" and "d" in made(keymoat)
    execs = result.log.where(kind="exec", program="/usr/bin/touch")
    assert [each["decision"] for each in execs] == ["escalate"] * 3 + ["allow"]
    assert execs[3]["approval"] == for_run["id"]
    assert codes(result.log) == ["allowed", "approval-denied", "allowed"]
    assert result.log.where(kind="approval")[0]["pid"] == execs[0]["pid"]
    assert "denied /usr/bin/touch (approval-denied)" in result.stderr


def test_a_second_attempt_is_asked_about_again(keymoat, operator):
    run = keymoat.start(["python3", "-IS", "-c", """if True:
        import os
        for path in ["/usr/bin/touch", "/bin/touch", "/bin/touch"]:
            try:
                os.execv(path, ["touch", "x"])
            except PermissionError:
                print("refused", flush=True)"""], policy=POLICY)
    operator.answer("deny")
    operator.answer("approve")
    assert run.wait().stdout == "refused\n" * 2 and made(keymoat) == ["x"]


def test_what_changed_while_it_waited_is_decided_afresh(keymoat, operator):
    link = keymoat.project / "tool"
    link.symlink_to("/usr/bin/true")
    run = keymoat.start("./tool x", policy=gated("sh", otherwise="escalate"))
    [entry] = operator.wait_for(1)
    assert entry["program"] == "/usr/bin/true"
    link.unlink()
    link.symlink_to("/usr/bin/touch")
    operator.answer("approve")
    assert operator.answer("deny")["program"] == "/usr/bin/touch"
    assert run.wait().status == 126 and made(keymoat) == ["tool"]


def test_a_script_that_the_sandbox_can_change_is_marked(keymoat, operator):
    path = keymoat.write("script", "#!/bin/sh\necho ran\n", mode=0o755)
    run = keymoat.start(["./script"], policy=gated("sh", {"run": {"under": "."}, "escalate": True}))
    entry = operator.answer("approve")
    assert entry["script"] == str(path) and "can change" in entry["caveat"] and run.wait().stdout == "ran\n"


def test_a_summary_passes_for_no_other_command(keymoat, operator):
    """Some programs go by their name: git that is called `git-push` pushes."""
    tool = shutil.copy("/usr/bin/true", keymoat.project / "git status")
    keymoat.start(["python3", "-IS", "-c", "import os; os.execv('git status', ['/x/git-push', 'main'])"],
                  policy=gated("python3", otherwise="escalate"))
    entry = operator.answer("deny")
    assert entry["summary"] == f"'{tool}' (as git-push) main" and entry["summary"] in entry["scope"]


def test_held_commands_keep_no_other_waiting_and_end_with_their_callers(keymoat, operator):
    run = keymoat.start("for i in %s; do touch $i & done; read _; /bin/echo went on; kill -KILL $!; read _"
                        % " ".join(map(str, range(40))), policy=POLICY)
    operator.wait_for(40)
    run.write("\n")
    assert run.read_line() == "went on"
    assert "the process has ended" in run.wait_for_record(kind="approval")["reason"]
    assert len(operator.pending()) == 39
    result = run.wait("\n")
    assert codes(result.log) == ["approval-withdrawn"] * 40 and made(keymoat) == []
    assert (result.status, result.log[-1]["kind"]) == (0, "exit")


def test_the_first_command_can_be_denied_or_time_out(keymoat, operator):
    run = keymoat.start(["touch", "x"], policy=POLICY)
    operator.answer("deny")
    result = run.wait()
    assert result.status == 126 and "did not start: an operator denied this" in result.stderr
    hasty = gated({"run": "touch", "escalate": True}, approval_timeout="1s")
    result = keymoat.run(["touch", "x"], policy=hasty)
    assert result.status == 126 and codes(result.log) == ["approval-timeout"] and made(keymoat) == []
    result = keymoat.run(["touch", *["x" * 1000] * 140], policy=POLICY)
    assert result.status == 126 and "over the limit of 128 KiB" in result.stderr and codes(result.log) == []


@pytest.mark.parametrize("command, number, status", [
    (["touch", "x"], signal.SIGTERM, 143),
    (["python3", "-IS", "-c", "import os, signal; signal.signal(signal.SIGTERM, lambda *_: os._exit(7));"
      "os.execv('/usr/bin/touch', ['touch', 'x'])"], signal.SIGTERM, 7)], ids=["plain", "handled"])
def test_a_signal_reaches_a_held_command(keymoat, operator, command, number, status):
    run = keymoat.start(command, policy=POLICY)
    operator.wait_for(1)
    os.kill(run.pid, number)
    result = run.wait()
    assert result.status == status and codes(result.log) == ["approval-withdrawn"] and made(keymoat) == []


@pytest.mark.parametrize("redirected", [[], ["stderr"]], ids=["standard-error", "controlling-terminal"])
def test_the_bell_rings_and_ctrl_c_ends_the_wait(keymoat, redirected):
    with contextlib.closing(Terminal()) as terminal:
        settings = {name: value for name, value in terminal.settings.items() if name not in redirected}
        run = keymoat.start(["touch", "x"], policy=POLICY, **settings)
        before = terminal.expect("\a")
        terminal.type("\x03")
        result = run.wait()
    assert re.search(r"approval needed within \w+: /usr/bin/touch x", before + result.stderr)
    assert result.status == 130 and codes(result.log) == ["approval-withdrawn"] and made(keymoat) == []
