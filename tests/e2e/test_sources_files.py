"""dotenv: and json: files: how they are read, how they show inside, and the warnings about keys in view."""

import json

import pytest

from harness.clients import output_of
from harness.files import assert_blocked, assert_stops
from harness.sources import FIRST, SECOND, THIRD, key_read, policy_from, private
from harness.world import API

ENV = f"# settings\r\nDEBUG=1\r\nexport KEY = \"{FIRST}\" # mine\r\nURL=https://me:{FIRST}@db/é\r\n"


def shown(keymoat, path, policy, **settings):
    """The fake, and the file's bytes inside."""
    fake, *digits = output_of(keymoat.run(f"echo $KEY; od -An -v -tx1 {path}", policy=policy, **settings))
    return fake, bytes.fromhex("".join(digits))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_dotenv_file_gives_its_key_and_shows_with_only_that_changed(keymoat, world, encoding):
    path = keymoat.write(".env", ENV.encode(encoding))
    policy = policy_from(f"dotenv:{path}")
    assert key_read(keymoat, world, policy) == FIRST
    fake, content = shown(keymoat, ".env", policy)
    assert content == ENV.replace(FIRST, fake).encode(encoding) and path.read_bytes() == ENV.encode(encoding)


@pytest.mark.both_users
def test_a_program_that_loads_the_file_works_and_cannot_get_at_the_real_one(keymoat, world):
    policy = policy_from(f"dotenv:{keymoat.write('.env', f'TOKEN={FIRST}', 0o600)}#TOKEN")
    output_of(keymoat.run(f'. ./.env; curl -fsS -H "x-api-key: $TOKEN" https://{API}/', policy=policy))
    assert world.api.requests[0].headers["x-api-key"] == FIRST
    assert_blocked(keymoat, f"grep -r {FIRST[:-1]} .", "echo >> .env", "mv .env aside", policy=policy)


def test_no_key_of_the_policy_shows_in_it(keymoat, world):
    path = keymoat.write(".env", f"KEY=old-{FIRST[::-1]}\nKEY={FIRST}\nTHEIRS='{SECOND}'\n# was {SECOND}\n"
                                 f"COPY={THIRD}\nREST=kept\n")
    (keymoat.folder / "alias").symlink_to(path)
    others = {"THEIRS": f"dotenv:{keymoat.folder}/alias", "ENV": "env:ENV"}
    policy = policy_from(f"dotenv:{path}", others=others)
    _, content = shown(keymoat, ".env", policy, env={"ENV": THIRD})
    assert not any(key.encode() in content for key in (FIRST, FIRST[::-1], SECOND, THIRD))
    assert content.count(b"\n") == 6 and content.endswith(b"\nREST=kept\n")
    output_of(keymoat.run(f'. ./.env; curl -sS -H "x-api-key: $THEIRS" https://{API}/', policy=policy))
    assert SECOND.encode() not in world.api.received


@pytest.mark.both_users
@pytest.mark.parametrize("home", [None, "lasting"])
def test_a_file_in_the_users_home_shows_alone_as_a_copy_that_can_be_rewritten(keymoat, home):
    text = '{\n\t"n": 1.50, "login": {"accessToken": "%s", "refreshToken":"%s"}, "note": "\\u00e9"}'
    path = keymoat.write(keymoat.home / ".agent" / "auth.json", text % (FIRST, SECOND), 0o600)
    keymoat.write(path.with_name("history"), "private")
    task = {"files": {"home": str(keymoat.folder / home)}} if home else None
    policy = policy_from(f"json:{path}#/login/accessToken", task)
    result = keymoat.run("cd ~/.agent; ls -A; stat -c %a auth.json; echo > new; mv new auth.json",
                         policy=policy)
    assert (output_of(result), result.stderr) == (["auth.json", "600"], "")
    fake, content = shown(keymoat, path, policy)
    other_fake = json.loads(content)["login"]["refreshToken"]
    assert content.decode() == text % (fake, other_fake) and other_fake not in (SECOND, fake)
    assert path.read_text() == text % (FIRST, SECOND)


@pytest.mark.parametrize("planted", [".agent", ".agent/auth.json"])
def test_a_symlink_in_a_lasting_home_leads_the_copy_nowhere(keymoat, planted):
    path = keymoat.write(keymoat.home / ".agent" / "auth.json", json.dumps({"k": FIRST}))
    target = keymoat.write("target/auth.json", "untouched")
    link = keymoat.folder / "lasting" / planted
    keymoat.mkdir(link.parent)
    link.symlink_to(target if planted.endswith("json") else target.parent)
    result = keymoat.run("true", ["--home", keymoat.folder / "lasting"],
                         policy=policy_from(f"json:{path}#/k"))
    assert result.status == (0 if planted.endswith("json") else 125) and target.read_text() == "untouched"


def test_it_shows_through_a_symlink_a_read_grant_and_a_granted_home(keymoat):
    path = keymoat.write(keymoat.home / ".codex" / "auth.json", json.dumps({"k": FIRST}))
    link = keymoat.mkdir(keymoat.folder / "links") / "auth.json"
    link.symlink_to(path)
    for options in ([], ["--read", path.parent], ["--read", keymoat.home]):
        fake, content = shown(keymoat, link, policy_from(f"json:{link}#/k"), options=options)
        assert json.loads(content) == {"k": fake}


def test_a_file_that_is_hidden_or_only_another_tasks_does_not_show(keymoat):
    ours, theirs = keymoat.write("secrets/.env", f"KEY={FIRST}"), keymoat.write("b.env", f"THEIRS={SECOND}")
    policy = policy_from(f"dotenv:{ours}", {"files": {"hide": ["secrets"]}}, {"THEIRS": f"dotenv:{theirs}"})
    assert_blocked(keymoat, f"cat {ours}", f"cat {theirs}", policy=policy)


@pytest.mark.parametrize("source, content, cause", [
    ("dotenv:{}", f"OTHER={FIRST}", "KEY is missing or empty"),
    ("dotenv:{}", f'KEY="{FIRST}\nmore"', "line break"),
    ("json:{}#/k", f'{{"k": {FIRST}}}', "not JSON at line 1"),
    ("json:{}#/k", f'{{"k": ["{FIRST}"]}}', "/k is not a string")])
def test_a_file_that_is_no_use_is_named_and_never_quoted(keymoat, source, content, cause):
    path = private(keymoat, "keys", content)
    result = keymoat.run("echo ran", policy=policy_from(source.format(path)))
    assert_stops(result, "secret KEY", str(path), cause)
    assert "made-up" not in result.stderr + result.log.text


def warnings_of(keymoat, *options, **settings):
    result = keymoat.run("true", options, **settings)
    assert result.status == 0 and "made-up" not in result.stderr, result
    return result.stderr.splitlines()


def test_a_key_file_in_a_folder_that_shows_gets_a_warning(keymoat):
    path = keymoat.write("keys/key", FIRST)
    [warning] = warnings_of(keymoat, policy=policy_from(f"file:{path}"))
    assert f"warning: the key file {path}" in warning
    assert warnings_of(keymoat, policy=policy_from(f"file:{path}", {"files": {"hide": ["keys"]}})) == []
    assert warnings_of(keymoat, policy=policy_from(f"file:{private(keymoat, 'key', FIRST)}")) == []


def test_an_undeclared_dotenv_file_gets_a_warning(keymoat):
    for name in (".env", ".env.local", ".env.example", ".env.hidden", "env.py", "venv.env/file"):
        keymoat.write(name, f"KEY={FIRST}")
    policy = policy_from(f"dotenv:{keymoat.project}/.env.local", {"files": {"hide": [".env.hidden"]}})
    [warning] = (line for line in warnings_of(keymoat, policy=policy) if "the key file" not in line)
    assert f"warning: the command can read {keymoat.project}/.env," in warning


@pytest.mark.parametrize("setting, count", [
    (f"remote.origin.url https://me:{FIRST}@git.test/a", 1),
    (f"remote.origin.url https://{FIRST}@git.test", 1),
    (f"http.https://git.test/.extraheader 'AUTHORIZATION: basic {FIRST}'", 1),
    ("remote.origin.url https://me@git.test/a:b@c", 0), ("remote.origin.url ssh://git@git.test:22/a", 0)])
def test_a_token_in_the_repositorys_config_gets_a_warning(keymoat, setting, count):
    output_of(keymoat.outside(f"git init -q && git config {setting}"))
    assert [".git/config" in line for line in warnings_of(keymoat)] == [True] * count


@pytest.mark.parametrize("source, content", [("dotenv:{}", f"KEYY={FIRST}"),
                                             ("json:{}#/logn/k", json.dumps({"login": {"k": FIRST}}))])
def test_a_file_in_which_an_optional_key_is_not_found_stays_hidden(keymoat, source, content):
    for folder in (keymoat.project, keymoat.home):
        path = keymoat.write(folder / "keys", content)
        policy = policy_from(source.format(path), optional=True)
        assert_blocked(keymoat, f"grep made-up {path}", policy=policy)


def test_the_tokens_of_other_logins_in_a_json_file_do_not_show(keymoat):
    rest = {"names": ["accessToken", "kept"], "idToken": None, "id_token": "", "refreshToken": {"a": "b"}}
    servers = [{"accessToken": SECOND, "client_secret": THIRD}]
    path = private(keymoat, "auth.json", json.dumps({"k": FIRST, "servers": servers, "rest": rest}))
    fake, content = shown(keymoat, path, policy_from(f"json:{path}#/k"))
    document = json.loads(content)
    assert b"made-up" not in content and (document["k"], document["rest"]) == (fake, rest)


@pytest.mark.both_users
@pytest.mark.parametrize("kind", ["dotenv", "file"])
def test_a_symlink_that_a_sandbox_could_have_made_chooses_no_key_file(keymoat, world, kind):
    target = private(keymoat, "other.env", f"KEY={FIRST}")
    output_of(keymoat.run(f"ln -s {target} .env"))
    result = keymoat.run("cat .env", policy=policy_from(f"{kind}:{keymoat.project}/.env"))
    assert_stops(result, f"symlink {keymoat.project}/.env", str(target))
    assert key_read(keymoat, world, policy_from(f"{kind}:{target}")).endswith(FIRST)
    keymoat.write("local.env", f"KEY={SECOND}")
    output_of(keymoat.run("ln -sf local.env .env"))
    assert key_read(keymoat, world, policy_from(f"{kind}:{keymoat.project}/.env")).endswith(SECOND)
