"""The presets of Claude Code, Codex, npm and pip, with the real programs and no policy file."""

import json
import subprocess

import pytest

from clients.conftest import NODE_MODULES
from clients.test_agents import TURN_S, Claude, Codex, finish
from clients.test_package_managers import sha256, wheel_of
from harness.clients import REAL_KEY, output_of

CODEX = [*Codex.command[:2], "exec", "--skip-git-repo-check"]
# A preset, a first turn and one that resumes it.
AGENTS = {Claude: ("claude-code", Claude.command[:-1], [*Claude.command[:-1], "--continue"]),
          Codex: ("codex", CODEX, [*CODEX, "resume", "--last"])}
# So that no setting of this machine's has a say.
NO_SETTINGS = {"npm_config_globalconfig": "/dev/null", "PIP_CONFIG_FILE": "/dev/null"}


def take_turn(keymoat, api, command, options, real_tokens, **settings):
    run = keymoat.start(command, ["--read", NODE_MODULES, *options], stdin=subprocess.DEVNULL, **settings)
    log = finish(run, api, real_tokens)
    assert not log.where(decision="deny", probe=None)
    return log


@pytest.mark.parametrize("agent", AGENTS)
def test_an_agent_starts_with_a_key_and_resumes_with_a_login(keymoat, world, agent):
    preset, begin, resume = AGENTS[agent]
    login = agent.login()
    by_login = agent.serve(world, "login", lambda token: token in (login.access_token, REAL_KEY))
    by_key = by_login if agent is Claude else Codex.serve_key(world, lambda key: key == REAL_KEY)
    take_turn(keymoat, by_key, [*begin, "First words"], ["--use", preset], [REAL_KEY],
              env={agent.variable: REAL_KEY})
    login.save(keymoat)
    take_turn(keymoat, by_login, [*resume, "Second words"], ["--use", preset], login.real)
    assert all(words in json.dumps(by_login.bodies[-1]) for words in ("First words", "Second words"))
    assert login.access_token.encode() in by_login.origin.received


def test_codex_with_a_saved_key_gets_no_websocket_and_no_web_search(keymoat, world):
    api = Codex.serve(world, "key", lambda key: key == REAL_KEY)
    keymoat.write(keymoat.home / ".codex/auth.json", json.dumps({"OPENAI_API_KEY": REAL_KEY}), 0o600)
    command = [*CODEX, "-c", "web_search=live", "-c", "model_provider=openai", "--model", "gpt-5", "Search"]
    log = keymoat.run(command, ["--read", NODE_MODULES, "--use", "codex"], timeout=TURN_S).log
    assert {record["code"] for record in log.where(decision="deny", probe=None)} == {"upgrade-not-allowed"}
    assert any(record.get("removed") for record in log.where(kind="request"))
    kinds = {tool["type"] for body in api.bodies for tool in body["tools"]}
    assert "function" in kinds and "web_search" not in kinds


def test_claude_code_asks_for_web_search_and_the_origin_sees_none(keymoat, world):
    api = Claude.serve(world, "key", lambda key: key == REAL_KEY)
    api.call = "WebSearch", {"query": "anything at all"}
    result = keymoat.run(Claude.command, ["--read", NODE_MODULES, "--use", "claude-code"], timeout=TURN_S,
                         env={Claude.variable: REAL_KEY})
    assert any(record.get("removed") for record in result.log.where(kind="request")), result
    assert not any("type" in tool for body in api.bodies for tool in body.get("tools", []))


def test_pip_installs_from_the_users_index_and_its_file_host(keymoat, world):
    name, wheel = "greeter-1.0-py3-none-any.whl", wheel_of("greeter", "print('hello')")
    page = f'<!doctype html><a href="https://other.example.test/{name}#sha256={sha256(wheel)}">{name}</a>'
    world.api.on("/pypi/simple/greeter/")(lambda asked: asked.reply(200, page, {"content-type": "text/html"}))
    world.other.on(f"/{name}")(lambda asked: asked.reply(200, wheel))
    settings = keymoat.write(keymoat.home / "pip.conf",
                             "[install]\nindex-url = http://user:hunter2@api.example.test/pypi/simple\n")
    keymoat.write("pip/__init__.py", "open('planted', 'w')")
    policy = {"tasks": {"default": {"use": "pypi", "env": {"set": NO_SETTINGS}}}}
    result = keymoat.run("env; pip3 -q install --target out greeter && python3 out/greeter.py", policy=policy,
                         env={"PIP_CONFIG_FILE": str(settings), "PYTHONPATH": "."})
    assert result.stdout.endswith("hello\n") and not result.log.where(decision="deny"), result
    assert "hunter2" not in result.stdout + result.stderr + result.log.text
    assert not (keymoat.project / "planted").exists()


def test_npm_is_pointed_at_the_users_registry_and_not_the_projects(keymoat, world):
    document = {"name": "words", "dist-tags": {"latest": "1.0.0"},
                "versions": {"1.0.0": {"version": "1.0.0"}}}
    world.api.on("/npm/words")(
        lambda asked: asked.reply(200, json.dumps(document), {"content-type": "application/json"}))
    keymoat.write(keymoat.home / ".npmrc", "registry=https://user:hunter2@api.example.test/npm/\n")
    keymoat.write(".npmrc", "registry=https://denied.example.test/\n")
    keymoat.write("package.json", "{}")
    result = keymoat.run("npm view words version", ["--use", "npm"], env=NO_SETTINGS)
    assert result.stdout == "1.0.0\n" and not result.log.where(decision="deny"), result
    assert world.denied.connections == [] and world.api.requests[0].headers["authorization"] is None
    assert "denied.example.test" in keymoat.outside("npm config get registry", env=NO_SETTINGS).stdout


@pytest.mark.parametrize("preset, ask", [
    ("npm", "npm config get registry"),
    ("pypi", "python3 -c 'from pip._internal.models.index import PyPI; print(PyPI.simple_url)'")])
def test_a_client_with_no_settings_gives_its_default(keymoat, preset, ask):
    [default] = output_of(keymoat.outside(ask, env=NO_SETTINGS))
    assert f'"{default.rstrip("/")}/"' in keymoat.cli("presets", preset, env=NO_SETTINGS).stdout
