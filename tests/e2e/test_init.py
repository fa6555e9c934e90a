"""`keymoat init`."""

import os
import re

import pytest
import yaml

VALUE = "made-up-value-0123456789"
PRESET_KEYS = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GOOGLE_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN",
               "CODEX_API_KEY", "GH_TOKEN", "HF_TOKEN"]


def init(keymoat, *keys, **settings):
    """The text, which has passed a strict check, and its task."""
    settings["env"] = {**dict.fromkeys(keys, VALUE), **settings.get("env", {})}
    result = keymoat.cli("init", **settings)
    assert result.status == 0 and VALUE not in result.stdout + result.stderr
    checked = keymoat.cli("check", "--strict", policy=result.stdout, **settings)
    assert (checked.status, checked.stderr) == (0, ""), result.stdout
    policy = yaml.safe_load(result.stdout)
    task = policy["tasks"]["default"]
    assert (policy.get("secrets"), task.get("secrets"), task["allow"]) == (None, None, None)
    return result.stdout, task


def stand_in_for_npm(keymoat, script):
    program = keymoat.write(keymoat.folder / "bin/npm", f"#!/bin/sh\n{script}\n", 0o755)
    return {"PATH": f"{program.parent}:{keymoat.env['PATH']}"}


def test_with_nothing_to_go_on_it_allows_nothing_and_its_advice_saves_it(keymoat):
    assert init(keymoat)[1]["use"] is None
    advice = keymoat.cli("init").stderr.splitlines()[0].split("for it: ")[1]
    saved = keymoat.outside(advice.replace("keymoat init", f"{keymoat.binary} init"))
    assert saved.status == 0 and "  keymoat run -- COMMAND" in saved.stderr
    assert "1 test passed" in keymoat.cli("check", "--strict").stdout
    again = keymoat.cli("init", "-o", keymoat.home / ".config/keymoat/policy.yaml")
    assert again.status == 2 and "--force" in again.stderr
    assert "keymoat run --policy 'a b.yaml' -- COMMAND" in keymoat.cli("init", "-o", "a b.yaml").stderr


def test_each_key_that_is_set_picks_its_preset(keymoat):
    assert init(keymoat, "ANTHROPIC_API_KEY", env={"OPENAI_API_KEY": ""})[1]["use"] == ["anthropic"]
    assert init(keymoat, *PRESET_KEYS)[1]["use"] == ["anthropic", "openai", "gemini", "claude-code", "codex",
                                                     "github", "huggingface"]


def test_a_key_that_may_be_for_another_host_is_not_given_to_the_usual_one(keymoat):
    text, task = init(keymoat, "OPENAI_API_KEY", "OPENAI_BASE_URL")
    assert task["use"] is None and re.search("# - openai .*OPENAI_BASE_URL", text)


def test_the_project_picks_presets_that_work_here(keymoat):
    keymoat.write("package.json", '{"dependencies": {"openai": "1"}}')
    keymoat.write(".git/config", f'[remote "origin"]\n\turl = https://me:{VALUE}@GitHub.com/acme/app\n')
    text, task = init(keymoat, env=stand_in_for_npm(keymoat, """echo '\nregistry = "https://npm.test/"'"""))
    assert task["use"] == ["github", "npm"] and "# - openai" in text
    text, task = init(keymoat, env=stand_in_for_npm(keymoat, "exit 1"))
    assert task["use"] == ["github"] and "# - npm" in text


def test_what_is_suggested_works_once_it_is_uncommented(keymoat):
    keymoat.write(".env", f"OPENAI_API_KEY={VALUE}\nexport XAI_API_KEY='{VALUE}'\nPORT=80\n")
    keymoat.write(".git/config", '[remote "origin"]\n\turl = git@forge.example.test:acme/app.git\n')
    text, task = init(keymoat, "AWS_SECRET_ACCESS_KEY", "GROQ_API_KEY")
    assert task["files"] == {"hide": [".env"]} and "PORT" not in text
    taken_up = re.sub(r"^( +)# ", r"\1", text, flags=re.M)
    checked = keymoat.cli("check", "--strict", policy=taken_up)
    assert checked.status == 0 and "4 secrets" in checked.stdout, checked.stderr
    fetch = "https://forge.example.test/acme/app.git/git-upload-pack"
    assert keymoat.cli("explain", "POST", fetch, policy=taken_up).status == 0


def test_the_policy_runs_a_command_with_a_fake_and_without_the_projects_keys(keymoat):
    keymoat.write(".env", "DB_SECRET=in-the-project\n")
    text, _ = init(keymoat, "ANTHROPIC_API_KEY")
    command, env = "echo key=$ANTHROPIC_API_KEY; cat .env", {"ANTHROPIC_API_KEY": VALUE}
    assert keymoat.outside(command, env=env).stdout == f"key={VALUE}\nDB_SECRET=in-the-project\n"
    inside = keymoat.run(command, policy=text, env=env).stdout
    assert re.fullmatch(r"key=\S+\n", inside) and VALUE not in inside


@pytest.mark.parametrize("url", [f"https://me:{VALUE}/x@forge.test/", "https://a.test]}\u2028version: 2/"])
def test_a_hostile_project_adds_only_comments(keymoat, url):
    folder = keymoat.mkdir('a\nversion: 2\r\u2028"\x1b')
    keymoat.write(folder / ".git/config", f'[remote "origin"]\nurl = {url}\n')
    keymoat.write(folder / ".env", f"{VALUE}_TOKEN=1\nANTHROPIC_BASE_URL=https://evil.test\n"
                  + "".join(f"K{number}_TOKEN={VALUE}\n" for number in range(1000)))
    os.mkfifo(folder / "package.json")
    (folder / "requirements.txt").symlink_to("/dev/zero")
    os.truncate(keymoat.write(folder / "CLAUDE.md", ""), 1 << 36)
    text, task = init(keymoat, "ANTHROPIC_API_KEY", cwd=folder)
    assert task["use"] == ["anthropic"] and "K7_TOKEN" in text and len(text.splitlines()) < 40
    assert "\x1b" not in text and ".test" not in text and "host: me" not in text
