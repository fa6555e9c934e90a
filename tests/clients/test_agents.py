"""Claude Code and Codex finish a turn that runs a shell command, with the policies of docs/tokens.md."""

import itertools
import json
import platform
import re
import subprocess

import pytest

from clients.conftest import HERE, NODE_MODULES
from clients.model_apis import DONE, Messages, Responses
from harness.clients import REAL_KEY
from harness.oauth import HOUR_S, ClaudeLogin, CodexLogin

TURN_S = 60
# What the agent can find of its credentials, and proof that a shell ran.
COMMAND = "env | grep KEY; cat ~/.claude/.credentials.json ~/.codex/auth.json; echo $((6 * 7))th"


class Claude:
    name, variable, login, token_host = "claude", "ANTHROPIC_API_KEY", ClaudeLogin, "platform.claude.com"
    refreshes_at_401 = 1
    program = NODE_MODULES / "@anthropic-ai/claude-code-linux-{}/claude".format(
        {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()])
    command = [program, "-p", "--dangerously-skip-permissions", "Run the tests"]

    @staticmethod
    def serve(world, way, accepts):
        return Messages(world.add_origin("api.anthropic.com"), "/v1/messages", COMMAND, accepts)


class Codex:
    name, variable, login, token_host = "codex", "CODEX_API_KEY", CodexLogin, "auth.openai.com"
    refreshes_at_401 = 2  # after the first it only reads its file again
    command = ["node", NODE_MODULES / "@openai/codex/bin/codex.js", "exec", "--skip-git-repo-check",
               "--dangerously-bypass-approvals-and-sandbox", "--disable", "plugins", "--disable", "apps",
               "-c", "analytics.enabled=false", "Run the tests"]

    @staticmethod
    def serve_key(world, accepts):
        return Responses(world.add_origin("api.openai.com"), "/v1/responses", COMMAND, accepts)

    @staticmethod
    def serve(world, way, accepts):
        chatgpt = world.add_origin("chatgpt.com")
        if way == "key":
            return Codex.serve_key(world, accepts)
        account = {"id": CodexLogin.ACCOUNT, "workspace_backend_origin": "NO_CONSTRAINT",
                   "account_routing_override": "NO_CONSTRAINT"}
        chatgpt.on("/backend-api/wham/accounts/check")(
            lambda exchange: exchange.reply(200, json.dumps({"accounts": [account]})))
        return Responses(chatgpt, "/backend-api/codex/responses", COMMAND, accepts)


both_agents = pytest.mark.parametrize("agent", [Claude, Codex])


def start(keymoat, agent, way, options=(), **settings):
    manual = (HERE.parents[1] / "docs/tokens.md").read_text()
    policy = re.search(rf"# {agent.name}-{way}\.yaml\n(.*?)```", manual, re.DOTALL)[1]
    return keymoat.start(agent.command, ["--read", NODE_MODULES, *options], policy=policy,
                         stdin=subprocess.DEVNULL, **settings)


def finish(run, api, real_tokens):
    """Returns the log of a turn that went well."""
    result = run.wait(timeout=TURN_S)
    assert result.status == 0 and DONE in result.stdout, result
    assert "42th" in api.outputs[-1]
    seen = api.outputs[-1] + result.stdout + result.stderr + result.log.text
    assert not any(token in seen for token in real_tokens)
    assert not result.log.where(kind="alert")
    denials = result.log.where(decision="deny", probe=None)
    assert {record["code"] for record in denials} <= {"secret-unavailable"}
    return result.log


@both_agents
def test_with_an_api_key(keymoat, world, agent):
    api = agent.serve(world, "key", lambda key: key == REAL_KEY)
    finish(start(keymoat, agent, "key", env={agent.variable: REAL_KEY}), api, [REAL_KEY])
    assert f"{agent.variable}=sk-ant-api03-" in api.outputs[-1]


@both_agents
@pytest.mark.parametrize("has_lasting_home", [False, True])
def test_with_a_login(keymoat, world, agent, has_lasting_home):
    login = agent.login()
    login.save(keymoat)
    api = agent.serve(world, "login", lambda token: token == login.access_token)
    options = ["--home", keymoat.mkdir(keymoat.folder / "agent-home")] if has_lasting_home else []
    finish(start(keymoat, agent, "login", options), api, login.real)
    assert agent.login.pointer.split("/")[-1] in api.outputs[-1]


@both_agents
def test_with_a_login_that_has_expired_and_is_renewed_on_the_host(keymoat, world, agent):
    expired, renewed = agent.login(0, -HOUR_S), agent.login(1)
    expired.save(keymoat)
    api = agent.serve(world, "login", lambda token: token == renewed.access_token)
    run = start(keymoat, agent, "login")
    run.wait_for_record(TURN_S, code="secret-unavailable")
    renewed.save(keymoat)
    finish(run, api, expired.real + renewed.real)
    assert "the login has expired; renew it on the host" in run.stderr
    assert expired.access_token.encode() not in api.origin.received


@both_agents
def test_with_a_login_that_the_agent_refreshes(keymoat, world, agent):
    revoked, renewed = agent.login(0), agent.login(1)
    revoked.save(keymoat)
    token_host = world.add_origin(agent.token_host)
    rejections = itertools.count(1)

    def accepts(token):
        if token == revoked.access_token and next(rejections) == agent.refreshes_at_401:
            renewed.save(keymoat)
        return token == renewed.access_token

    api = agent.serve(world, "login", accepts)
    log = finish(start(keymoat, agent, "login"), api, revoked.real + renewed.real)
    refreshes = log.where(kind="request", host=agent.token_host)
    assert refreshes and all(log.one(kind="response", req=each["req"])["status"] == 200 for each in refreshes)
    assert token_host.connections == []
