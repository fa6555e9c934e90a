"""`keymoat compile` against a scripted endpoint."""

import base64
import contextlib
import json
import socket

import pytest

from harness.manual import examples
from harness.model import ScriptedModel
from harness.streams import ConnectProxy
from harness.world import ADDRESSES

KEY = "made-up-model-key-0123456789"
WITH_KEY = {"env": {"MODEL_KEY": KEY, "ANTHROPIC_API_KEY": KEY + "-a", "OPENAI_API_KEY": KEY + "-o"}}
INTENT, COMMAND, POLICY = examples("compile.md", "An example")
APP = "https://api.example.test/repos/acme/app"

READ = {"sentence": 2, "allow": {"host": "api.example.test", "methods": ["GET"], "paths": ["/repos/acme/**"]}}
ASK = {"sentence": 3, "escalate": {"host": "api.example.test", "methods": ["POST"]}}
ALL = {"sentence": 2, "allow": {"host": "api.example.test"}}
RULES = {"rules": [READ, ASK]}


def scenario(sentence, request, expect):
    return {"sentence": sentence, "request": request, "expect": expect}


SCENARIOS = {"scenarios": [scenario(2, f"GET {APP}", "allow"),
                           scenario(2, "GET https://api.example.test/repos/other/app", "deny"),
                           scenario(3, f"POST {APP}/issues", "escalate")]}


@pytest.fixture
def model(world):
    return ScriptedModel(world.other)


@pytest.fixture
def compile_(keymoat, model):
    keymoat.write("intent.md", INTENT)

    def run(*answers, options=(), url=None, **settings):
        model.script(*answers)
        return keymoat.cli("compile", "intent.md", "--llm", url or model.url, "--model", "MODEL", *options,
                           **{**WITH_KEY, **settings})

    return run


def assert_passes_check(keymoat, result, test_count):
    assert result.status == 0, result
    checked = keymoat.cli("check", policy=result.stdout)
    assert checked.status == 0 and f"{test_count} tests passed" in checked.stdout, (result, checked)


@pytest.mark.parametrize("api, header, credential", [("anthropic", "x-api-key", KEY + "-a"),
                                                     ("openai", "authorization", f"Bearer {KEY}-o")])
def test_the_manuals_example_in_each_api(keymoat, world, api, header, credential):
    model = ScriptedModel(world.add_origin(f"api.{api}.com"), api)
    if api == "anthropic":
        model.origin.offer_http2()
    model.script(SCENARIOS, f"Here {{you}} are:\n```json\n{json.dumps(RULES, indent=1)}\n```\nEnjoy!")
    keymoat.write("intent.md", INTENT)
    words = COMMAND.replace("https://api.anthropic.com/v1/messages", model.url).split()[1:]
    result = keymoat.cli(*words, **WITH_KEY)
    assert (result.status, result.stdout) == (0, ""), result
    assert (keymoat.project / "policy.yaml").read_text() == POLICY
    assert keymoat.cli("check", "--policy", "policy.yaml").status == 0
    assert 'no rule came of line 3: "Keep the summary short."' in result.stderr and KEY not in result.stderr

    assert [request.headers[header] for request in model.origin.requests] == [credential] * 2
    assert model.prompts[0] == model.prompts[1] and "[3] Ask me before it posts there.\n" in model.prompts[0]
    assert "/repos/other" not in json.dumps(model.asked[1]), "the rules' writer saw the scenarios"
    if api == "anthropic":
        assert model.origin.requests[0].headers["anthropic-version"] == "2023-06-01"
        assert set(model.asked[0]) == {"model", "max_tokens", "system", "messages"}
    else:
        assert [message["role"] for message in model.asked[0]["messages"]] == ["system", "user"]


def test_three_repairs_are_asked_for_with_the_faults(keymoat, model, compile_):
    never = {"sentence": 3, "deny": {"host": "uploads.example.test"}}
    late = scenario(3, "PUT https://uploads.example.test/", "deny")
    result = compile_("I'd be glad to.", SCENARIOS, {"rules": [ALL, ASK]}, {"rules": [READ, ASK, never]},
                      {"rules": [READ, ASK, never], "scenarios": [*SCENARIOS["scenarios"], late]})
    assert_passes_check(keymoat, result, 4)
    assert 'no JSON object with "scenarios"' in model.prompts[1]
    assert "/repos/other/app" in model.prompts[3] and "got allow (intent-1)" in model.prompts[3]
    assert "intent-3, deny {host: uploads.example.test}, decides no scenario" in model.prompts[4]
    roles = [message["role"] for message in model.asked[4]["messages"]]
    assert roles == ["system", "user", "assistant", "user", "assistant", "user"]
    assert result.stdout.count("(written with the rules)") == 1


def test_a_failing_scenario_can_be_neither_flipped_nor_dropped(keymoat, model, compile_):
    flipped = scenario(2, "GET https://api.example.test/repos/other/app", "allow")
    respelt = scenario(2, "GET https://API.example.test/repos/other/app", "allow")
    old = keymoat.write("policy.yaml", "as it was")
    result = compile_(SCENARIOS, {"rules": [ALL, ASK], "scenarios": [flipped]},
                      {"rules": [ALL, ASK], "scenarios": []}, {"rules": [ALL, ASK], "scenarios": [respelt]},
                      {"rules": [ALL, ASK]}, RULES, options=["-o", "policy.yaml", "--force"])
    assert (result.status, result.stdout, old.read_text()) == (1, "", "as it was")
    assert len(model.asked) == 5 and "can't be changed" in model.prompts[2]
    assert "scenario for line 2, GET https://api.example.test/repos/other/app: expected deny" in result.stderr


def test_it_cant_bring_in_a_key_or_a_private_range(model, compile_):
    result = compile_(SCENARIOS, {**RULES, "secrets": {"K": {"from": "env:HOME", "hosts": ["a.test"]}}},
                      {"rules": [READ, ASK, {"sentence": 2, "private": ["10.0.0.0/8"]}]},
                      {"rules": [READ, ASK, {"sentence": 2, "use": ["openai"]}]},
                      {"rules": [READ, {"sentence": 3, "escalate": {**ASK["escalate"], "\x1b[2J": 1}}]})
    assert (result.status, result.stdout, len(model.asked)) == (1, "", 5)
    assert "can't write the key \"\\x1b[2J\"" in result.stderr and "\x1b" not in result.stderr


def test_commands_and_conditions_count_as_exercised(keymoat, compile_):
    rules = [READ, ASK, {"sentence": 2, "allow": {**READ["allow"], "rate": "60/m"}},
             {"sentence": 3, "commands": {"run": "sh"}},
             {"sentence": [3, 4], "commands": {"run": "ls", "args": [{"regex": "-[la]"}, "\n# x: }"]}}]
    commands = [{"sentence": 4, "command": ["ls", "-l", "\n# x: }"], "expect": "allow"},
                {"sentence": 4, "command": ["sh"], "expect": "allow"},
                {"sentence": 4, "command": ["cat"], "expect": "deny"}]
    result = compile_({"scenarios": SCENARIOS["scenarios"] + commands}, {"rules": rules},
                      options=["--task", "notes"])
    assert_passes_check(keymoat, result, 6)
    assert "keymoat: warning: " in result.stderr and "pin what it runs" in result.stderr
    assert '# "Ask me before it posts there." "Keep the summary short."\n' in result.stdout
    assert "no rule came" not in result.stdout and "{task: notes, command: [cat]" in result.stdout


def test_git_registry_and_json_rules_are_tried_by_the_engine(keymoat, model, compile_):
    def rules(tool):
        return {"rules": [
            {"sentence": 2, "allow": {"host": "git.example.test", "git": {}}},
            {"sentence": 2, "allow": {"host": "npm.example.test",
                                      "registry": {"type": "npm", "deny": "bad"}}},
            {"sentence": 2, "allow": {"host": "llm.example.test",
                                      "json": {"remove": {"at": "/tools/*", "where": {"type": tool}}}}}]}

    scenarios = [scenario(2, "POST https://git.example.test/a.git/git-upload-pack", "allow"),
                 scenario(2, "POST https://git.example.test/a.git/git-receive-pack", "deny"),
                 scenario(2, "GET https://npm.example.test/good", "allow"),
                 scenario(2, "GET https://npm.example.test/bad", "deny"),
                 {**scenario(2, "POST https://llm.example.test/", "allow"),
                  "body": json.dumps({"tools": [{"type": "web_search"}]}), "removed": 1}]
    assert_passes_check(keymoat, compile_({"scenarios": scenarios}, rules("other"), rules("web_*")), 5)
    assert "another number of parts was removed" in model.prompts[2]


BASE = """\
# Mine.
version: 1
secrets:
  API_TOKEN: {hosts: [api.example.test]}  # and this
notify: "https://hooks.example.test/made-up-hook"
upstream: {proxy: "http://someone:made-up-password@proxy.corp.test:3128"}
tasks:
  default:
    secrets: [API_TOKEN]
    allow:
      - {id: intent-7, host: docs.example.test}
tests:
  - {request: "GET https://api.example.test/repos/acme/keys?token=made-up-query", expect: deny}
  - {request: "POST https://hooks.example.test/made-up-hook", expect: deny}
"""


@pytest.fixture
def corporate(world):
    world.resolver.set("proxy.corp.test", "10.9.8.7")
    return world.enter_context(contextlib.closing(ConnectProxy("10.9.8.7", 3128, dict(ADDRESSES))))


def test_a_proxy_may_resolve_the_name_but_gets_no_key_in_the_clear(world, model, compile_, corporate):
    policy = {"upstream": {"proxy": "http://proxy.corp.test:3128", "resolve": "proxy",
                           "proxy_auth": "exec:echo a:b"}}
    settings = {"policy": policy, "options": ["--llm-key", "MODEL_KEY"]}
    assert "plain HTTP" in compile_(url=model.url.replace("https", "http"), **settings).stderr
    assert corporate.tunnels == []
    assert compile_(SCENARIOS, RULES, **settings).status == 0
    assert corporate.tunnels[0].headers["proxy-authorization"] == "Basic YTpi"
    assert world.resolver.names == {"proxy.corp.test"}


def test_the_users_policy_is_kept_tested_obeyed_and_not_sent(keymoat, model, compile_, corporate):
    anywhere = {"sentence": 3, "escalate": {"host": "*", "methods": ["POST"]}}
    keys = {"sentence": 2, "deny": {"host": "api.example.test", "paths": ["/repos/acme/keys"]}}
    result = compile_(SCENARIOS, {"rules": [READ, anywhere]}, {"rules": [READ, ASK, keys]}, policy=BASE)
    assert_passes_check(keymoat, result, 5)
    lines = iter(result.stdout.splitlines())
    assert all(line in lines for line in BASE.splitlines()) and "{id: intent-8, " in result.stdout
    assert f"test GET {APP[:-4]}/keys, which expects deny, got allow" in model.prompts[2]
    assert "test POST (withheld), which expects deny, got escalate" in model.prompts[2]
    assert b"made-up" not in model.origin.received and b"API_TOKEN" not in model.origin.received
    login = "Basic " + base64.b64encode(b"someone:made-up-password").decode()
    assert [tunnel.headers["proxy-authorization"] for tunnel in corporate.tunnels] == [login] * 3


def test_a_policy_in_json_or_utf16_gets_its_quotations_too(keymoat, compile_):
    own = {"version": 1, "tests": [{"request": f"DELETE {APP}", "expect": "deny"}]}
    from_windows = f"version: 1\r\ntests: {own['tests']}\r\n".encode("utf-16")
    for saved in json.dumps(own, indent=1).encode(), from_windows:
        result = compile_(SCENARIOS, RULES, policy=keymoat.write("own", saved))
        assert_passes_check(keymoat, result, 4)
        assert result.stdout.count('# "Ask me before it posts there."') == 2


def test_the_usual_policy_gives_only_its_upstream(keymoat, world, compile_):
    usual = keymoat.write_policy({"upstream": {"hosts": {world.other.name: world.other.address},
                                               "ca": keymoat.env["SSL_CERT_FILE"]}})
    result = compile_(SCENARIOS, RULES, env={"KEYMOAT_POLICY": str(usual), "SSL_CERT_FILE": None})
    assert result.stdout == POLICY and not world.resolver.names


def test_a_key_goes_only_where_the_user_sends_it(world, model, compile_):
    def echo(exchange):
        credential = exchange.request.headers.get("authorization")
        exchange.reply(401, json.dumps({"error": {"message": f"\x1b[1m{credential}"}}))

    named = ["--llm-key", "MODEL_KEY"]
    result = compile_(echo)
    assert result.status == 2 and "401 (no key was sent" in result.stderr
    result = compile_(url=model.url.replace("https", "http"), options=named)
    assert result.status == 2 and "plain HTTP only to this machine's loopback" in result.stderr
    model.origin.present("wrong-name")
    result = compile_(options=named)
    assert result.status == 2 and "no verified TLS" in result.stderr
    assert KEY.encode() not in model.origin.received and len(model.origin.requests) == 1

    local = ScriptedModel(world.add_origin("127.0.0.1", plain=(11434,), tls=()))
    local.script(echo)
    result = compile_(url="http://127.0.0.1:11434/v1/chat/completions?v=1", options=named)
    assert local.origin.requests[0].target == "/v1/chat/completions?v=1"
    assert local.origin.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert "answered 401: \\x1b[1mBearer [MODEL_KEY]" in result.stderr and KEY not in result.stderr


def test_an_endpoint_that_fails_is_named_and_not_asked_again(world, model, compile_):
    elsewhere = {"location": "https://api.example.test/"}
    cut_short = {"choices": [{"message": {"content": json.dumps(SCENARIOS)}, "finish_reason": "length"}]}
    for answer, status, cause in [
            (lambda exchange: exchange.reply(307, "", elsewhere), 2, "redirects"),
            (lambda exchange: exchange.reply(200, " " * (2 << 20)), 2, "over the limit of 1 MiB"),
            (lambda exchange: exchange.hang_up(), 2, "closed"),
            (lambda exchange: exchange.reply(200, json.dumps(cut_short)), 1, "cut off")]:
        result = compile_(answer)
        assert (result.status, result.stdout, len(model.asked)) == (status, "", 1) and cause in result.stderr
    with socket.create_server((world.other.address, 81)):  # which never accepts
        result = compile_(url=f"http://{world.other.address}:81/v1/messages", options=["--timeout", "100ms"])
    assert result.status == 2 and "no whole answer within 100ms" in result.stderr
    assert world.api.connections == []


def test_bad_input_is_refused_before_the_model_is_asked(keymoat, model, compile_):
    keymoat.write("more.yaml", "tasks: {default: {}}")
    including = keymoat.write("main.yaml", "version: 1\ninclude: [more.yaml]\n")
    for settings, cause in [({"url": "https://other.example.test/v1"}, "/chat/completions"),
                            ({"options": ["--llm-key", KEY]}, "name of a variable"),
                            ({"options": ["-o", "intent.md"]}, "--force"),
                            ({"policy": "version: 1\nsecret: 1\n"}, ".yaml:2:1: "),
                            ({"policy": including}, "cannot add to task default")]:
        result = compile_(**settings)
        assert result.status == 2 and cause in result.stderr and KEY not in result.stderr, result
    keymoat.write("intent.md", f"It may call the API.\nUse {KEY} there.")
    result = compile_(options=["--llm-key", "MODEL_KEY"])
    assert "line 2 of intent.md holds the key in MODEL_KEY" in result.stderr and KEY not in result.stderr
    assert model.origin.connections == []
