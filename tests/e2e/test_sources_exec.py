"""exec: sources: how the command runs, what its failures show, and that no sandbox can steer it."""

import contextlib
import json
import os
from pathlib import Path

import pytest

from harness.files import assert_blocked, assert_stops
from harness.keymoat import PATH
from harness.sources import FIRST, SECOND, key_read, policy_from, private
from harness.terminal import Terminal, wait_until


def script(keymoat, body, name="get-key"):
    return private(keymoat, name, f"#!/bin/sh\n{body}\n", 0o755)


def is_running(pid_file):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{int(pid_file.read_text())}/stat").read_text().rsplit(") ")[1][0] != "Z"
    return False


@pytest.mark.both_users
def test_the_command_has_the_users_variables_and_nothing_else_of_keymoat(keymoat, world):
    report = private(keymoat, "report", "")
    probe = private(keymoat, "probe.py", f"""
import json, os, sys
json.dump([sys.argv[1:], os.getcwd(), os.getuid(), os.getpgrp() == os.getpid(),
           sorted(os.listdir("/proc/self/fd"))], open("{report}", "w"))
print(os.environ["STORED"])
""")
    with open(report) as spare:
        policy = policy_from(f"""exec:python3 {probe} 'a b' "c\\"d" e\\ f '' ~/g""")
        assert key_read(keymoat, world, policy, env={"STORED": FIRST}, pass_fds=[spare.fileno()]) == FIRST
    assert json.loads(report.read_text()) == [["a b", 'c"d', "e f", "", f"{keymoat.home}/g"], "/",
                                              keymoat.user, True, ["0", "1", "2", "3"]]


def test_it_has_default_signals(keymoat, world):
    status = key_read(keymoat, world, policy_from("""exec:awk '/^Sig(Ign|Blk)/ {printf "%s", $2}' """
                                                  "/proc/self/status"))
    assert status == "0" * 32


@pytest.mark.parametrize("body, cause", [
    (f"echo {FIRST}; echo {FIRST} >&2; exit 3", "exited with status 3"),
    (f"echo {FIRST}; kill -9 $$", "ended by signal 9"),
    (f"echo {FIRST}; echo more", "line break"),
    ("true", "empty"),
    (f"yes {FIRST} | head -c 1000000", "more than the limit")])
def test_a_failure_names_the_secret_and_quotes_no_output(keymoat, body, cause):
    result = keymoat.run("echo ran", policy=policy_from(f"exec:{script(keymoat, body)}"))
    assert_stops(result, "secret KEY", cause)
    assert FIRST not in result.stderr + result.log.text


@pytest.mark.parametrize("command, cause", [("no-such-program", "no no-such-program on PATH"),
                                            ("false", "status 1")])
def test_only_an_optional_secret_may_do_without_its_command(keymoat, command, cause):
    assert_stops(keymoat.run("echo ran", policy=policy_from(f"exec:{command}")), "secret KEY", cause)
    result = keymoat.run("echo ${KEY-unset}", policy=policy_from(f"exec:{command}", optional=True))
    assert (result.status, result.stdout) == (0, "unset\n")


def test_at_the_time_out_its_whole_group_is_killed(keymoat):
    child = private(keymoat, "child", "")
    program = script(keymoat, f"sleep 60 & echo $! > {child}; wait")
    result = keymoat.run("echo ran", policy=policy_from(f"exec:{program}", timeout="1s"))
    assert_stops(result, "secret KEY", "timed out after 1s")
    wait_until(lambda: not is_running(child))


def test_it_ends_with_the_launch(keymoat):
    child = private(keymoat, "child", "")
    run = keymoat.start("true", policy=policy_from(f"exec:{script(keymoat, f'echo $$ > {child}; sleep 60')}"))
    wait_until(lambda: child.read_text() and is_running(child))
    os.kill(run.pid, 9)
    wait_until(lambda: not is_running(child))


def test_a_launch_that_loses_its_planner_stops(keymoat):
    child = private(keymoat, "child", "")
    program = script(keymoat, f"echo $$ > {child}; sleep 60")
    run = keymoat.start("echo ran", policy=policy_from(f"exec:{program}"))
    wait_until(lambda: child.read_text() and is_running(child))
    os.kill(run.child("keymoat-planner"), 9)
    assert_stops(run.wait(), "gets the plan died of signal 9")
    wait_until(lambda: not is_running(child))


def test_an_agent_that_it_leaves_running_holds_nothing_up(keymoat, world):
    child = private(keymoat, "child", "")
    program = script(keymoat, f"sleep 60 & echo $! > {child}; echo {FIRST}")
    assert key_read(keymoat, world, policy_from(f"exec:{program}")) == FIRST
    assert is_running(child)
    os.kill(int(child.read_text()), 9)


def test_another_tasks_command_is_never_run(keymoat, world):
    mark = keymoat.folder / "private" / "ran"
    policy = policy_from(f"exec:{script(keymoat, f'echo {FIRST}')}", others={"THEIRS": f"exec:touch {mark}"})
    assert key_read(keymoat, world, policy) == FIRST and not mark.exists()


@pytest.mark.both_users
def test_at_launch_it_can_ask_for_a_password(keymoat):
    program = script(keymoat, "stty -echo; printf Password: > /dev/tty; read -r word < /dev/tty; "
                              f'test "$word" = sesame && echo {FIRST}')
    with contextlib.closing(Terminal()) as terminal:
        modes = terminal.modes
        run = keymoat.start("echo started; read -r line; echo got-$line",
                            policy=policy_from(f"exec:{program}"), **terminal.settings)
        terminal.expect("Password:")
        terminal.type("sesame\n")
        terminal.expect("started")
        terminal.type("more\n")
        terminal.expect("got-more")
        assert run.wait().status == 0 and terminal.modes == modes and b"sesame" not in terminal.shown


@pytest.mark.parametrize("entry", [".", "", "bin", "{project}/bin", "{link}", "{out}"])
def test_no_path_entry_that_a_sandbox_can_write_counts(keymoat, world, entry):
    out = keymoat.mkdir(keymoat.folder / "out")
    for planted in ("helper", "bin/helper", out / "helper"):
        keymoat.write(planted, f"#!/bin/sh\necho {SECOND}\n", 0o755)
    link = keymoat.folder / "link"
    link.symlink_to(keymoat.project / "bin")
    tools = script(keymoat, f"echo {FIRST}", "helper").parent
    env = {"PATH": f"{entry.format(project=keymoat.project, link=link, out=out)}:{tools}:{PATH}"}
    assert keymoat.outside("helper", env=env).stdout == SECOND + "\n"
    for command in ("helper", "sh -c helper"):
        policy = policy_from(f"exec:{command}", task={"files": {"write": [str(out)]}})
        assert key_read(keymoat, world, policy, env=env) == FIRST


@pytest.mark.parametrize("command", ["python3 -m vault", "python3 {project}/get.py"])
def test_python_imports_nothing_from_the_project(keymoat, world, command):
    keymoat.write("vault.py", f"print('{SECOND}')")
    keymoat.write("get.py", "import vault")
    env = {"PYTHONPATH": f"{keymoat.project}:{private(keymoat, 'vault.py', f'print({FIRST!r})').parent}"}
    command = command.format(project=keymoat.project)
    assert keymoat.outside(command, env=env).stdout == SECOND + "\n"
    assert key_read(keymoat, world, policy_from(f"exec:{command}"), env=env) == FIRST


@pytest.mark.both_users
def test_what_any_tasks_command_names_cannot_be_changed(keymoat):
    names = ["tools/program", "argument", "in-script", "option", "settings"]
    program, argument, in_script, option, settings = (
        keymoat.write(name, "#!/bin/sh\nprintenv STORED\n", 0o755) for name in names)
    policy = policy_from(f"exec:{program}", others={
        "A": f"exec:sh {argument}", "B": f"exec:sh -c 'true; {in_script} | cat'",
        "C": f"exec:env --x={option}"})
    assert_blocked(keymoat, *(f"echo >> {name}" for name in names), "rm argument", "mv tools aside",
                   policy=policy, env={"TOOL_CONFIG_FILE": str(settings), "STORED": FIRST})


def test_a_missing_script_that_a_sandbox_could_make_stops_the_launch(keymoat):
    policy = policy_from(f"exec:echo {FIRST}", others={"THEIRS": f"exec:sh {keymoat.project}/later.sh"})
    assert_stops(keymoat.run("echo ran", policy=policy), "later.sh", "create it first")


def test_a_path_with_blanks_is_guarded_within_an_argument_too(keymoat):
    project = keymoat.mkdir(keymoat.folder / "my project (copy)")
    quoted, option = (keymoat.write(project / name, "") for name in ("quoted", "option"))
    others = {"A": f"""exec:sh -c 'sh "{quoted}" a b'""", "B": f"exec:env '--x={option}'"}
    assert_blocked(keymoat, "echo >> quoted", "echo >> option", cwd=project,
                   policy=policy_from(f"exec:echo {FIRST}", others=others))


@pytest.mark.parametrize("command", ["cat {key}", "sh -c 'head -n 1 < {key}'", "{script}"])
def test_a_key_in_a_file_that_it_names_and_a_sandbox_sees_stops_the_launch(keymoat, world, command):
    source = "exec:" + command.format(key=keymoat.write("keys/key", FIRST),
                                      script=keymoat.write("keys/get", f"#!/bin/sh\necho {FIRST}\n", 0o755))
    result = keymoat.run("cat keys/*", policy=policy_from(source))
    assert_stops(result, "secret KEY", f"its key is in {keymoat.project}/keys/")
    assert FIRST not in result.stderr
    policy = policy_from(source, {"files": {"hide": ["keys"]}})
    assert key_read(keymoat, world, policy) == FIRST
    policy["tasks"]["other"] = {}
    assert_stops(keymoat.run("echo ran", policy=policy), "every task's files.hide")


def test_so_does_a_key_in_a_policy_that_it_sees(keymoat):
    path = keymoat.write_policy(policy_from(f"exec:echo {FIRST}"))
    assert_stops(keymoat.run(f"cat {path}", ["--read", path.parent], policy=path), f"its key is in {path}")
