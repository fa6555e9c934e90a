"""The command gate as its users meet it: what runs, what is refused, and what the log and messages say."""

import json
import os

import pytest

from harness.clients import output_of
from harness.gate import denials, gated, put_on_path, tools

SH, TOUCH = os.path.realpath("/bin/sh"), os.path.realpath("/usr/bin/touch")


@pytest.mark.both_users
def test_without_commands_every_exec_runs_and_is_logged_with_its_parent(keymoat):
    result = keymoat.run("env touch 'a b'; true")
    assert result.status == 0 and (keymoat.project / "a b").exists()
    shell, env, touch = result.log.where(kind="exec", decision="allow")
    assert (shell["program"], touch["program"], touch["argv"]) == (SH, TOUCH, ["touch", "a b"])
    assert (touch["pid"], touch["ppid"], touch["folder"]) == (env["pid"], shell["pid"], str(keymoat.project))
    assert "unverified" not in touch


@pytest.mark.both_users
@pytest.mark.parametrize("command", [["sh", "-c", "sh -c 'touch made'"], ["env", "env", "touch", "made"],
                                     ["make", "-s"]], ids=lambda command: command[0])
def test_an_allowed_program_cannot_start_a_denied_one(keymoat, command):
    keymoat.write("Makefile", "all:\n\ttrue && touch made\n")
    result = keymoat.run(command, policy=gated("sh", "env", "make"))
    assert result.status != 0 and not (keymoat.project / "made").exists()
    denial, = denials(result)
    assert (denial["code"], denial["program"]) == ("command-not-allowed", TOUCH)
    assert denial["argv"] == ["touch", "made"] and TOUCH in result.stderr

    assert keymoat.run(command, policy=gated("sh", "env", "make", "touch")).status == 0
    assert (keymoat.project / "made").exists()


@pytest.mark.both_users
def test_the_command_itself_is_denied_with_126_and_missing_with_127(keymoat):
    for policy in gated("sh"), gated():
        result = keymoat.run(["touch", "made"], policy=policy)
        assert result.status == 126 and TOUCH in result.stderr and "commands" in result.stderr
        assert result.log.one(kind="exit")["cause"] == "denied"
    assert not (keymoat.project / "made").exists()
    result = keymoat.run(["no-such-program"], policy=gated("no-such-program"))
    assert result.status == 127 and "no-such-program in 'commands' is not in the sandbox" in result.stderr


@pytest.mark.parametrize("first", ["os.execve(NAME, ARGV, {'LD_PRELOAD': '/tmp/x.so'})",
                                   "os.chdir('/tmp'); os.execve(NAME, ARGV, {})"])
def test_a_denial_does_not_carry_over_to_an_exec_that_differs(keymoat, first):
    program = (f"import os\nNAME, ARGV, project = '/bin/./echo', ['echo', 'x'], os.getcwd()\ntry: {first}\n"
               "except PermissionError: os.chdir(project); os.execve('/bin/echo', ARGV, {})")
    result = keymoat.run(["python3", "-c", program],
                         policy=gated("python3", {"run": "echo", "args": [{"under": "."}]}))
    assert (result.stdout, len(denials(result))) == ("x\n", 1)


def test_a_miss_on_path_is_no_denial(keymoat):
    keymoat.write("plain/true", "not executable")
    keymoat.env["PATH"] = f"/nowhere:{keymoat.project}/plain:/usr/share:/etc/passwd:/usr/bin"
    result = keymoat.run(["env", "true"], policy=gated("env", "true"))
    assert (result.status, result.stderr) == (0, "")
    assert [record["decision"] for record in result.log.where(kind="exec")] == ["allow", "allow"]


@pytest.mark.both_users
def test_arguments_are_matched(keymoat):
    keymoat.mkdir("out")
    (keymoat.project / "out/away").symlink_to("..")
    rule = {"run": "touch", "args": [{"regex": "-[am]"}, {"under": "out"}]}
    attempts = ["-a out/1", "-m ./out/../out/2", "-c out/3", "-a 4", "-a out/../5", "-a out/away/6",
                "-a out/7 8", "-a outer", "-a out/missing/../../9"]
    result = keymoat.run("; ".join(f"touch {words}" for words in attempts) + "; cd out; touch -a --help",
                         policy=gated("sh", rule))
    assert sorted(os.listdir(keymoat.project / "out")) == ["1", "2", "away"]
    assert os.listdir(keymoat.project) == ["out"] and len(denials(result)) == 8 and result.stdout == ""


@pytest.mark.both_users
def test_a_name_means_the_file_whatever_leads_to_it(keymoat):
    folder = keymoat.mkdir(keymoat.home / "tools/bin")
    (folder / "stamp").symlink_to(TOUCH)
    (keymoat.project / "alias").symlink_to(TOUCH)
    put_on_path(keymoat, folder)
    result = keymoat.run("stamp 1; touch 2; ./alias 3; /bin/../bin/touch 4", policy=gated("sh", "stamp"))
    assert denials(result) == [] and {"1", "2", "3", "4"} <= set(os.listdir(keymoat.project))


@pytest.mark.both_users
@pytest.mark.parametrize("first_line", ["#!/bin/sh", "#!/usr/bin/env sh", "#! /bin/sh  -e ",
                                        "#!/usr/bin/env -S A=1 sh -e"])
def test_a_named_script_brings_its_interpreter_along_for_itself_alone(keymoat, first_line):
    script = keymoat.write(keymoat.home / "tools/lib/greet.sh", f'{first_line}\necho "hello $1"\n', 0o755)
    (keymoat.mkdir(keymoat.home / "tools/bin") / "greet").symlink_to("../lib/greet.sh")
    put_on_path(keymoat, keymoat.home / "tools/bin")
    policy = gated("xargs", {"run": "greet", "args": ["you"]})
    for command in ["greet", "you"], [script, "you"]:
        assert output_of(keymoat.run(command, policy=policy)) == ["hello you"]
    for command in ["greet", "me"], ["sh", "-c", "echo hello"], ["sh", "-c", script, "you"]:
        assert keymoat.run(command, policy=policy).status == 126


@pytest.mark.both_users
def test_what_the_sandbox_builds_runs_only_under_a_folder_that_is_named(keymoat):
    steps = "mkdir -p build; cp /bin/echo build/; cp /bin/echo .; build/echo inside; ./echo beside"
    result = keymoat.run(steps, policy=gated("sh", "mkdir", "cp", {"run": {"under": "build"}}))
    assert result.stdout == "inside\n" and "under" in denials(result)[0]["reason"]


def test_a_name_that_the_sandbox_can_write_is_explained_and_works_once_locked(keymoat):
    keymoat.write("scripts/check", "#!/bin/sh\necho checked\n", 0o755)
    result = keymoat.run(["scripts/check"], policy=gated("scripts/check"))
    assert result.status == 126 and "lock it with 'files.read'" in result.stderr
    locked = gated("scripts/check", files={"read": ["scripts"]})
    assert output_of(keymoat.run(["scripts/check"], policy=locked)) == ["checked"]


def test_a_pyenv_shim_says_which_program_to_name(keymoat):
    real = keymoat.write(keymoat.home / ".pyenv/versions/3.9/bin/snake", "#!/bin/sh\necho hiss\n", 0o755)
    shim = keymoat.write(keymoat.home / ".pyenv/shims/snake", f"#!/bin/sh\nuname && exec {real}\n", 0o755)
    put_on_path(keymoat, shim.parent)
    assert f"name and run the real one instead, such as {real}" in keymoat.run(
        ["snake"], policy=gated("snake")).stderr
    assert output_of(keymoat.run([real], policy=gated(str(real)))) == ["hiss"]


def test_a_rustup_shim_works(keymoat):
    real = keymoat.write(keymoat.home / ".rustup/toolchains/1.0/bin/cargo", "#!/bin/sh\necho built\n", 0o755)
    rustup = keymoat.write(keymoat.home / ".cargo/bin/rustup", f"#!/bin/sh\nexec {real}\n", 0o755)
    rustup.with_name("cargo").symlink_to("rustup")
    put_on_path(keymoat, rustup.parent)
    assert output_of(keymoat.run(["cargo"], policy=gated("cargo"))) == ["built"]


@pytest.mark.both_users
@pytest.mark.parametrize("policy", [None, gated("tricks", "echo")], ids=["open", "gated"])
@pytest.mark.parametrize("trick", [["descriptor", "/bin/echo"], ["folder", "/bin", "echo"],
                                   ["undumpable", "/bin/echo"], ["threads", "/bin/echo"]],
                         ids=lambda trick: trick[0])
def test_an_allowed_program_starts_in_every_way(keymoat, policy, trick):
    put_on_path(keymoat, tools())
    result = keymoat.run(["tricks", *trick, "ran"], policy=policy)
    assert output_of(result) == ["ran"]
    assert result.log.where(kind="exec", decision="allow", program=os.path.realpath("/bin/echo"))


def test_a_program_can_execute_itself_again(keymoat):
    assert output_of(keymoat.run("exec /proc/self/exe -c 'echo again'", policy=gated("sh"))) == ["again"]


@pytest.mark.both_users
def test_a_tracer_works_without_a_gate_and_the_log_says_what_is_unconfirmed(keymoat):
    result = keymoat.run(["strace", "-o", "/dev/null", "echo", "traced"])
    assert output_of(result) == ["traced"]
    assert result.log.one(kind="exec", unverified=True)["argv"] == ["echo", "traced"]


@pytest.mark.both_users
def test_many_execs_at_once_are_all_decided(keymoat):
    result = keymoat.run("seq 120 | xargs -P 60 -n 1 echo", policy=gated("sh", "seq", "xargs", "echo"))
    assert sorted(map(int, output_of(result))) == list(range(1, 121))
    assert len(result.log.where(kind="exec", decision="allow")) == 123


@pytest.mark.both_users
def test_a_c_project_builds_and_runs_its_test(keymoat):
    keymoat.write("main.c", '#include <stdio.h>\nint main(void) { puts("built inside"); }\n')
    keymoat.write("Makefile", "test: build/main\n\t$<\nbuild/main: main.c\n\tmkdir -p build && cc -o $@ $<\n")
    commands = ["make", "sh", "mkdir", "cc", "as", "ld", {"run": {"under": "/usr/lib/gcc"}},
                {"run": {"under": "/usr/libexec/gcc"}}, {"run": {"under": "build"}}]
    result = keymoat.run(["make", "-s"], policy=gated(*commands))
    assert (output_of(result), result.stderr) == (["built inside"], "")
    assert result.log.where(decision="deny") == []


@pytest.mark.both_users
def test_an_npm_project_runs_its_tests(keymoat):
    keymoat.write("package.json", json.dumps({"scripts": {"test": "node sum.test.js"}}))
    keymoat.write("sum.test.js", "require('assert').equal(1 + 1, 2); console.log('passed')")
    policy = gated({"run": "npm", "args": ["test", "..."]}, "sh", {"run": "node", "args": [{"under": "."}]},
                   env={"set": {"npm_config_update_notifier": "false"}})
    result = keymoat.run(["npm", "test", "--silent"], policy=policy)
    assert output_of(result) == ["passed"]
    assert denials(result) == [] and result.log.where(kind="alert") == []
    assert keymoat.run(["npm", "publish"], policy=policy).status == 126
