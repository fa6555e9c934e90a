"""`keymoat explain`."""

import json

import pytest

POLICY = {
    "secrets": {"KEY": {"hosts": ["api.example.test"]}},
    "tasks": {
        "default": {
            "secrets": ["KEY"],
            "allow": [{"id": "read", "host": "api.example.test", "methods": ["GET"], "paths": ["/v1/**"]},
                      "local.test", "10.0.0.1", {"id": "db", "host": "db.test:5432", "protocol": "tcp"}],
            "deny": [{"host": "api.example.test", "paths": ["/v1/admin/**"]}],
        },
        "local": {"allow": ["local.test"], "private": ["127.0.0.0/8"]},
    },
    "upstream": {"hosts": {"local.test": "127.0.0.1"}},
}


def test_the_decision_comes_first_and_needs_no_key_or_network(keymoat, world):
    result = keymoat.cli("explain", "GET", "https://api.example.test/v1/models", policy=POLICY)
    assert (result.status, result.stderr) == (0, "")
    assert result.stdout.splitlines() == ["allow", "rule:   read", "code:   allowed",
                                          "reason: api.example.test is allowed for task default"]
    assert world.resolver.queries == [] and world.api.connections == []


@pytest.mark.parametrize("words, code, rule", [
    ("get HTTPS://API.example.test.:443/v1/x?a=/../b#c", "allowed", "read"),
    ("GET https://api.example.test?/v1/x", "request-not-allowed", None),
    ("POST https://api.example.test/v1/x", "request-not-allowed", None),
    ("GET https://api.example.test/v1/%41dmin", "denied-by-rule", "deny[0]"),
    ("GET https://api.example.test:8443/v1/x", "port-not-allowed", None),
    ("GET https://other.example.test/", "host-not-allowed", None),
    ("--allow other.example.test GET https://other.example.test", "allowed", "--allow"),
    ("GET http://0xa9fea9fe/", "metadata", None),
    ("GET http://10.0.0.1/", "private-address", None),
    ("GET http://local.test/", "private-address", None),
    ("CONNECT tcp://db.test:5432", "allowed", "db"),
    ("CONNECT tls://api.example.test", "protocol-not-allowed", None),
    ("--task local GET http://local.test/", "allowed", "allow[0]"),
    ("--task local GET https://api.example.test/v1/x", "host-not-allowed", None),
])
def test_json_has_the_decision_code_and_rule(keymoat, words, code, rule):
    result = keymoat.cli("explain", "--json", *words.split(), policy=POLICY)
    answer = json.loads(result.stdout)
    assert (result.status, answer["decision"]) == ((0, "allow") if code == "allowed" else (1, "deny"))
    assert (answer["code"], answer["rule"]) == (code, rule)


@pytest.mark.parametrize("words, code, told", [
    ("--tool list GET https://a.test/", "allowed", "a.test is allowed for task default (tool list)"),
    ("GET https://a.test/", "no-scope", "needs --tool NAME; its tools are list, any"),
    ("--tool lst -- ls", "no-scope", "there is no tool 'lst'"),
    ("--task other -- ls", "command-not-allowed", "there is no task 'other'"),
    ("--tool any -- touch ran", "allowed", "any may run"),
    ("--tool any -- no-such-program", "command-not-allowed", "no-such-program is not on PATH"),
    ("--tool list -- ls -l tests/a", "allowed", "/bin/ls is allowed"),
    ("--tool list -- ls -l tests/../..", "command-not-allowed", "argument 2 must be a path under 'tests'"),
    ("--tool list -- ls -R tests", "command-not-allowed", "argument 1 must match '-[la]'"),
    ("--tool list -- touch ran", "command-not-allowed", "/bin/touch to 'commands'"),
    ("--tool list -- tests/a", "command-not-allowed", "{run: {under: DIR}}"),
    ("--tool list -- build/b", "command-not-allowed", "its interpreter"),
])
def test_a_tool_and_a_command_are_explained_and_nothing_runs(keymoat, words, code, told):
    commands = [{"run": "ls", "args": [{"regex": "-[la]"}, {"under": "tests"}]}, {"run": {"under": "build"}}]
    policy = {"tasks": {"default": {"allow": "a.test", "tools": {"list": {"commands": commands}, "any": {}}}}}
    for script in ("tests/a", "build/b"):
        keymoat.write(script, "#!/bin/sh\ntouch ran\n", mode=0o755)
    result = keymoat.cli("explain", "--json", *words.split(), policy=policy)
    answer = json.loads(result.stdout)
    assert (result.status, answer["code"]) == (0 if code == "allowed" else 1, code)
    assert told in answer["reason"]
    assert not (keymoat.project / "ran").exists()


def test_an_unknown_task_is_denied_and_its_name_stays_text(keymoat):
    words = ["--task", 'a"\n\x1b', "GET", "https://api.example.test/v1/x"]
    text = keymoat.cli("explain", *words, policy=POLICY)
    assert text.status == 1
    assert text.stdout.splitlines()[0] == "deny" and r'a"\x0a\x1b' in text.stdout
    answer = json.loads(keymoat.cli("explain", "--json", *words, policy=POLICY).stdout)
    assert answer["reason"] == "there is no task 'a\"\n\x1b': the policy has default, local"


@pytest.mark.parametrize("words, cause", [
    (["https://a.test/"], "a method and a URL"),
    (["https://a.test/", "GET"], "a method and a URL"),
    (["GET", "a.test"], "https:// or http://"),
    (["GET", "https://user:hunter2@a.test/"], "user name"),
    (["GET", "https://a.test:0/"], "1 to 65535"),
    (["GET", "https://a.test\\.b.test/"], "host name"),
    (["GET", "https://bücher.test/"], "xn--"),
    (["GET", "https://a.test/a b"], "a space"),
    (["git", "push", "origin"], "or -- and a command"),
    (["--"], "or -- and a command"),
    (["--policy", "gone.yaml", "GET", "https://a.test/"], "gone.yaml"),
])
def test_bad_usage_is_neither_an_allow_nor_a_deny(keymoat, words, cause):
    result = keymoat.cli("explain", *words)
    assert (result.status, result.stdout) == (2, "")
    assert cause in result.stderr and "hunter2" not in result.stderr


def test_what_is_escalated_is_no_yes_and_the_judge_is_named(keymoat):
    policy = {"judge": {"proxy": "http://judge.test"}, "tasks": {"default": {
        "allow": [{"host": "a.test", "judge": True}], "escalate": [{"host": "a.test", "methods": "POST"}],
        "commands": ["ls", {"run": "ls", "args": ["-R", "..."], "escalate": True}]}}}
    result = keymoat.cli("explain", "POST", "https://a.test/", policy=policy)
    assert result.status == 1 and result.stdout.splitlines() == [
        "escalate", "rule:   escalate[0]", "code:   approval-needed",
        "reason: this request to a.test needs approval for task default",
        "judge:  is asked too, and may refuse"]
    result = keymoat.cli("explain", "--json", "GET", "https://a.test/", policy=policy)
    assert result.status == 0 and json.loads(result.stdout)["judge"] is True
    result = keymoat.cli("explain", "--", "ls", "-R", policy=policy)
    assert result.status == 1 and result.stdout.startswith("escalate\nrule:   commands[1]\n")
