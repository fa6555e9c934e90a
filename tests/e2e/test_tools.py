"""A task's tools: each has its own hosts and keys, and nothing runs without one."""

import pytest

from harness.clients import REAL_KEY, Reply, request

OTHER_KEY = "made-up-key-for-the-other-host-0123456789"
POLICY = {
    "secrets": {"KEY": {"hosts": ["api.example.test"]}, "OTHER": {"hosts": ["other.example.test"]}},
    "tasks": {"default": {
        "allow": ["other.example.test"],
        "secrets": ["OTHER"],
        "env": {"set": {"FROM_TASK": "yes"}},
        "tools": {"call": {"allow": ["api.example.test"], "secrets": ["KEY"]},
                  "offline": {"allow": []},
                  "plain": {}}}}}
SETTINGS = {"policy": POLICY, "env": {"KEY": REAL_KEY, "OTHER": OTHER_KEY}}


@pytest.mark.both_users
def test_a_tool_reaches_its_own_host_with_its_own_key(keymoat, world):
    command = request("curl", "https://api.example.test/", key_in="x-api-key")
    result = keymoat.run(command, ["--tool", "call"], **SETTINGS)
    assert Reply.of(result).status == 200
    assert [each.headers["x-api-key"] for each in world.api.requests] == [REAL_KEY]
    assert result.log.one(kind="request", task="default", tool="call")["rule"] == "tools.call.allow[0]"


@pytest.mark.both_users
def test_a_tools_allow_shuts_out_the_tasks_hosts(keymoat, world):
    command = request("curl", "https://other.example.test/")
    for tool in ("call", "offline"):
        reply = Reply.of(keymoat.run(command, ["--tool", tool], **SETTINGS))
        assert reply.status == 403 and f"task default (tool {tool})" in reply.error["message"]
    assert world.other.connections == []
    assert Reply.of(keymoat.run(command, ["--tool", "plain"], **SETTINGS)).status == 200
    options = ["--tool", "offline", "--allow", "other.example.test"]
    assert Reply.of(keymoat.run(command, options, **SETTINGS)).status == 200


def test_only_the_tools_keys_are_loaded(keymoat):
    command = 'echo "${KEY+key} ${OTHER+other} $FROM_TASK"'
    assert keymoat.run(command, ["--tool", "call"], **SETTINGS).stdout.split() == ["key", "yes"]
    assert keymoat.run(command, ["--tool", "plain"], policy=POLICY).stdout.split() == ["yes"]
    lacking = keymoat.run(command, ["--tool", "call"], policy=POLICY)
    assert lacking.status == 125 and "KEY is not set" in lacking.stderr


def test_the_tasks_real_key_is_refused_in_a_tools_command(keymoat):
    result = keymoat.run(["echo", OTHER_KEY], ["--tool", "call"], **SETTINGS)
    assert (result.status, result.stdout) == (125, "")
    assert "real key of OTHER" in result.stderr and OTHER_KEY not in result.stderr


@pytest.mark.parametrize("policy, options, cause", [
    (POLICY, [], "needs --tool NAME; its tools are call, offline, plain"),
    (POLICY, ["--allow", "api.example.test"], "needs --tool NAME"),
    (POLICY, ["--tool", "Call"], "there is no tool 'Call': task default has call, offline, plain"),
    (None, ["--tool", "call"], "task default has no tools"),
])
def test_without_a_scope_nothing_runs_and_that_is_on_record(keymoat, policy, options, cause):
    result = keymoat.run("echo ran", options, policy=policy)
    assert (result.status, result.stdout) == (126, "")
    assert cause in result.stderr
    assert result.log.one(code="no-scope")["decision"] == "deny"


@pytest.mark.both_users
def test_a_tools_commands_replace_the_tasks(keymoat):
    rule = {"run": "echo", "args": [{"regex": "[a-z]+"}]}
    tools = {"say": {"commands": [rule]}, "plain": {}}
    policy = {"tasks": {"default": {"commands": ["true"], "tools": tools}}}
    for tool, command, status in [("say", ["echo", "hi"], 0), ("say", ["echo", "hi\n"], 126),
                                  ("say", ["true"], 126), ("plain", ["true"], 0), ("plain", ["echo"], 126)]:
        assert keymoat.run(command, ["--tool", tool], policy=policy).status == status
        assert keymoat.cli("explain", "--tool", tool, "--", *command, policy=policy).status == min(status, 1)
