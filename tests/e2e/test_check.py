"""`keymoat check`, and how every command finds its policy."""

from pathlib import Path

import pytest

from harness.process import ordinary_user

ROOT = Path(__file__).resolve().parents[2]
USUAL = ".config/keymoat/policy.yaml"


def test_the_sample_passes_without_keys_once_its_ca_can_be_read(keymoat, ca):
    policy = keymoat.write("conf/policy.yaml", (ROOT / "tests/samples/policy-v1.yaml").read_text())
    keymoat.write("conf/tenants/acme.yaml", (ROOT / "tests/samples/tenants/acme.yaml").read_text())
    missing = keymoat.cli("check", policy=policy)
    assert missing.status == 2 and f"upstream.ca {policy.parent}/corp.pem" in missing.stderr
    keymoat.write("conf/corp.pem", "not a certificate")
    damaged = keymoat.cli("check", policy=policy)
    assert damaged.status == 2 and "corp.pem" in damaged.stderr
    keymoat.write("conf/corp.pem", ca.path.read_text())
    result = keymoat.cli("check", "--policy", "conf/policy.yaml")
    assert (result.status, result.stdout) == (0, f"{policy} is valid: 5 tasks, 10 secrets; 13 tests passed\n")


def test_the_judges_ca_must_be_readable(keymoat):
    result = keymoat.cli("check", policy={"judge": {"proxy": "http://judge.test", "ca": "gone.pem"}})
    assert result.status == 2 and "cannot open judge.ca" in result.stderr


def test_each_failed_test_is_shown_with_its_place(keymoat):
    policy = keymoat.write_policy("version: 1\n"
                                  "tasks: {default: {allow: a.test}}\n"
                                  "tests:\n"
                                  "- {request: GET https://a.test/, expect: deny}\n"
                                  "- {request: GET https://a.test/, expect: allow}\n"
                                  "- {request: GET https://b.test/, expect: allow}\n")
    result = keymoat.cli("check", policy=policy)
    first, second, summary = result.stdout.splitlines()
    assert result.status == 1
    assert first.startswith(f"{policy}:4:3: GET https://a.test/: expected deny, got allow (allow[0])")
    assert second.startswith(f"{policy}:6:3: GET https://b.test/: expected allow, got deny")
    assert summary.endswith("2 of 3 tests failed")


def test_a_test_is_of_its_tool_or_else_of_the_task_itself(keymoat):
    task = {"allow": "a.test", "commands": "sh", "tools": {"list": {"allow": [], "commands": "ls"}}}
    tests = [{**asked, **tool, "expect": "allow"}
             for asked in ({"request": "GET https://a.test/"}, {"command": ["sh", "-c", ":"]})
             for tool in ({}, {"tool": "list"})]
    result = keymoat.cli("check", policy={"tasks": {"default": task}, "tests": tests})
    first, second, summary = result.stdout.splitlines()
    assert "GET https://a.test/: expected allow, got deny (host-not-allowed)" in first
    assert "sh -c :: expected allow, got deny (command-not-allowed)" in second
    assert "(tool list)" in first and "(tool list)" in second
    assert result.status == 1 and summary.endswith("2 of 4 tests failed")


def test_warnings_come_in_the_order_of_their_places_and_fail_only_a_strict_check(keymoat):
    keymoat.write("more.yaml", "secrets: {IDLE: {hosts: a.test}}")
    keymoat.write("p.yaml", "version: 1\ninclude: more.yaml\ntasks:\n  default:\n"
                            '    commands: ["/\\e[2J/sh"]\n    allow: [a.test, a.test]\n')
    lenient = keymoat.cli("check", "--policy", "p.yaml")
    strict = keymoat.cli("check", "--strict", "--policy", "p.yaml")
    assert (lenient.status, strict.status) == (0, 1) and lenient.stderr == strict.stderr
    places = [line.split(": warning: ")[0] for line in strict.stderr.splitlines()]
    assert [Path(place).name for place in places] == ["more.yaml:1:11", "p.yaml:5:16", "p.yaml:6:21"]
    assert r"/\x1b[2J/sh" in strict.stderr and "3 warnings" in strict.stdout


def test_options_for_a_task_with_tools_need_the_tool_as_they_do_in_a_run(keymoat):
    policy = {"tasks": {"default": {"tools": {"build": {}}}}}
    assert keymoat.cli("check", policy=policy).status == 0
    result = keymoat.cli("check", "--cap", "memroy=1G", policy=policy)
    assert result.status == 2 and "needs --tool" in result.stderr


def test_an_error_is_one_line_that_cannot_steer_a_terminal(keymoat):
    keymoat.write("p.yaml", 'version: 1\n"\\e[2J\\n": 1\n')
    result = keymoat.cli("check", "--policy", "p.yaml")
    assert (result.status, result.stdout) == (2, "")
    assert result.stderr.startswith(r"p.yaml:2:1: unknown key '\x1b[2J\x0a'")
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize("arguments, cause", [
    (["policy.yaml"], "--policy FILE"),
    (["--task", "ci"], "there is no task 'ci'"),
    (["--tool", "build"], "there is no tool 'build'"),
    (["--cap", "memory"], "--cap: expected NAME=VALUE"),
    (["--cap", "memroy=1G"], "did you mean 'memory'?"),
    (["--stirct"], "did you mean '--strict'?"),
    (["--cap", "wall=10"], "such as 90s"),
    (["--read=~root"], "--read: only ~/"),
    (["--allow", "https://a.test"], "keymoat: --allow: "),
    (["--policy", "gone.yaml"], "gone.yaml: No such file"),
    (["--policy", "."], "Is a directory"),
    (["--policy", "/dev/zero"], "larger than the limit"),
])
def test_bad_usage_names_its_cause(keymoat, arguments, cause):
    result = keymoat.cli("check", *arguments)
    assert result.status == 2 and cause in result.stderr


def test_the_option_beats_the_variable_which_beats_the_config_folder(keymoat):
    usual, moved, named, given = (keymoat.write(keymoat.home / name, "version: 1")
                                  for name in (USUAL, "xdg/keymoat/policy.yaml", "named.yaml", "given.yaml"))
    env = {"XDG_CONFIG_HOME": str(keymoat.home / "xdg"), "KEYMOAT_POLICY": str(named)}
    assert keymoat.cli("check", policy=given, env=env).stdout.startswith(f"{given} ")
    assert keymoat.cli("check", env=env).stdout.startswith(f"{named} ")
    assert keymoat.cli("check", env={**env, "KEYMOAT_POLICY": ""}).stdout.startswith(f"{moved} ")
    assert keymoat.cli("check").stdout.startswith(f"{usual} ")
    assert keymoat.cli("check", env={"KEYMOAT_POLICY": "/gone.yaml"}).status == 2


def test_the_working_directory_never_supplies_the_policy(keymoat):
    for name in ("policy.yaml", "keymoat.yaml", "keymoat/policy.yaml", USUAL):
        keymoat.write(name, "version: 1")
    result = keymoat.cli("check", env={"XDG_CONFIG_HOME": "."})
    assert result.status == 0 and "no policy file" in result.stdout


@pytest.mark.parametrize("link", [USUAL, ".config/keymoat", ".config"])
def test_a_dangling_symlink_is_not_an_absent_policy(keymoat, link):
    keymoat.mkdir((keymoat.home / link).parent)
    (keymoat.home / link).symlink_to("gone")
    result = keymoat.cli("check")
    assert result.status == 2 and USUAL in result.stderr


@pytest.mark.parametrize("user", [pytest.param(ordinary_user(), id="ordinary")])
@pytest.mark.parametrize("closed", [USUAL, ".config/keymoat"])
def test_an_unreadable_policy_is_not_an_absent_one(keymoat, closed):
    keymoat.write(keymoat.home / USUAL, "version: 1")
    (keymoat.home / closed).chmod(0)
    result = keymoat.cli("check")
    (keymoat.home / closed).chmod(0o700)
    assert result.status == 2 and "Permission denied" in result.stderr


def test_the_policy_can_be_a_pipe(keymoat):
    result = keymoat.cli("check", "--policy", "/dev/stdin", input="version: 1")
    assert (result.status, result.stdout) == (0, "/dev/stdin is valid: 1 task, 0 secrets; no tests\n")


@pytest.mark.parametrize("policy", [{}, {"tasks": {}}])
def test_a_policy_with_no_tasks_has_a_default_one_that_denies(keymoat, policy):
    tests = [{"request": "GET https://api.example.test/", "expect": "deny", "task": "default"}]
    assert keymoat.cli("check", "--task", "default", policy={**policy, "tests": tests}).status == 0
    assert keymoat.cli("check", "--task", "other", policy=policy).status == 2


@pytest.mark.parametrize("option", ["--policy", "--audit"])
def test_the_result_never_replaces_the_policy_or_the_log(keymoat, option):
    kept = keymoat.write("kept", "version: 1")
    result = keymoat.cli("run", option, kept, "--result", "./kept", "--", "true")
    assert result.status == 125 and "--result would replace" in result.stderr
    assert kept.read_text() == "version: 1"
