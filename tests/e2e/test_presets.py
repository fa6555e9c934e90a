"""`--use`, `presets`, homes for each project, and how npm and pip are asked. Those two are stand-ins here."""

import json

import pytest

from harness.clients import REAL_KEY, output_of
from harness.gateway import Gateway
from harness.oauth import ClaudeLogin

MIRROR = "https://api.example.test/npm/"
USE_NPM = ["--use", "npm"]
WITH_KEY = {"env": {"ANTHROPIC_API_KEY": REAL_KEY}}
COUNT = "echo x >> ~/runs; wc -l < ~/runs; echo $ANTHROPIC_API_KEY"


def install_npm(keymoat, folder, url=MIRROR):
    """It leaves the folder that it ran in beside itself. Returns the variables that put it on PATH."""
    keymoat.write(folder / "npm", f"""#!/bin/sh
        pwd > "$0.ran"
        printf '; settings\\n; registry = "https://overridden.test/"\\nregistry = "%s"\\n' '{url}'""", 0o755)
    return {"PATH": f"{folder}:{keymoat.env['PATH']}"}


def test_presets_are_listed_and_printed_as_policies(keymoat):
    names = [line.split()[0] for line in output_of(keymoat.cli("presets"))]
    assert names == "anthropic openai gemini claude-code codex github huggingface npm pypi".split()
    output_of(keymoat.cli("presets", "codex", "-o", "codex.yaml"))
    checked = keymoat.cli("check", "--policy", "codex.yaml")
    assert checked.status == 0 and "tests passed" in checked.stdout
    unknown = keymoat.cli("presets", "antropic")
    assert unknown.status == 2 and "did you mean 'anthropic'" in unknown.stderr


def test_a_model_preset_swaps_the_key_and_keeps_web_tools_and_other_endpoints_out(keymoat, world):
    api = world.add_origin("api.anthropic.com")
    keymoat.write("body", json.dumps({"tools": [{"name": "ls"}, {"type": "web_search_20250305"}]}))
    script = """for path in messages files; do curl -so /dev/null -w '%{http_code}\\n' --json @body \
        -H "x-api-key: $ANTHROPIC_API_KEY" https://api.anthropic.com/v1/$path; done"""
    result = keymoat.run(script, ["--use", "anthropic"], **WITH_KEY)
    assert result.stdout.split() == ["200", "403"]
    [request] = api.requests
    assert (request.headers["x-api-key"], json.loads(request.body)) == (REAL_KEY, {"tools": [{"name": "ls"}]})
    assert result.log.one(kind="request", decision="allow")["rule"] == "preset.anthropic.allow[0]"
    assert output_of(keymoat.outside(script, **WITH_KEY)) == ["200", "200"]
    assert b"web_search" in api.requests[1].body


def test_gemini_takes_no_other_key_under_any_of_googles_names_for_one(keymoat, world):
    api = world.add_origin("generativelanguage.googleapis.com")
    script = """for query in key=$GEMINI_API_KEY key=x %24key=x '$key=x' oauth_token=x %24httpHeaders=x; do
        curl -so /dev/null -w '%{http_code}\\n' "https://generativelanguage.googleapis.com/v1/models?$query"
        done"""
    result = keymoat.run(script, ["--use", "gemini"], env={"GEMINI_API_KEY": REAL_KEY})
    assert result.stdout.split() == ["200"] + ["403"] * 5 and len(api.requests) == 1


def test_an_agent_needs_a_key_or_a_login(keymoat):
    result = keymoat.run("echo started", ["--use", "claude-code"])
    assert (result.status, result.stdout) == (125, "")
    assert "$ANTHROPIC_API_KEY" in result.stderr and f"{keymoat.home}/{ClaudeLogin.path}" in result.stderr
    login = ClaudeLogin()
    login.save(keymoat)
    [shown] = output_of(keymoat.run(f"cat ~/{login.path}", ["--use", "claude-code"]))
    assert "accessToken" in shown and not any(token in shown for token in login.real)


@pytest.mark.both_users
def test_each_project_keeps_its_own_home_and_fakes(keymoat):
    def run(*options, **settings):
        return output_of(keymoat.run(COUNT, ["--use", "claude-code", *options], **{**WITH_KEY, **settings}))

    link, namesake = keymoat.folder / "link", keymoat.mkdir(keymoat.folder / "other/project")
    link.symlink_to(keymoat.project)
    first, again, other = run(), run(cwd=link), run(cwd=namesake)
    assert again == ["2", first[1]] and other[0] == "1" and other[1] != first[1]
    homes = list(keymoat.home.glob(".local/state/keymoat-homes/claude-code/project-*"))
    assert [home.stat().st_mode & 0o777 for home in homes] == [0o700] * 2
    assert run("--home", keymoat.folder / "mine")[0] == "1" and (keymoat.folder / "mine/runs").exists()
    assert run(env={**WITH_KEY["env"], "XDG_STATE_HOME": str(keymoat.folder / "state")})[0] == "1"
    assert len(list(keymoat.folder.glob("state/keymoat-homes/claude-code/*/runs"))) == 1


def test_a_projects_home_is_not_another_tasks_and_no_run_can_turn_it_elsewhere(keymoat):
    def run(task, command, *options):
        return keymoat.run(command, ["--task", task, *options], policy=policy)

    agent = {"files": {"home": {"per_project": "agent"}}}
    policy = {"tasks": {"a": agent, "b": {"extends": "a"}, "plain": {}}}
    assert output_of(run("a", "echo talk > ~/talk; ls ~")) == ["talk"]
    assert output_of(run("b", "ls ~")) == []
    [talk] = keymoat.home.glob(".local/state/keymoat-homes/agent@a/*/talk")
    assert run("plain", f"cat {talk} || echo hidden", "--write", keymoat.home).stdout == "hidden\n"
    talk.parent.rename(keymoat.folder / "moved")
    talk.parent.symlink_to(keymoat.folder / "moved")
    refused = run("a", "ls ~")
    assert (refused.status, refused.stdout) == (125, "") and "is a symlink" in refused.stderr


def test_a_seed_is_written_once_and_never_in_the_users_own_home(keymoat):
    def run(command, *options):
        return keymoat.run(command, options, policy=policy)

    policy = {"tasks": {"default": {"files": {"seed": {"a/b": "new"}}}}}
    lasting, outside = ["--home", keymoat.folder / "lasting"], keymoat.mkdir(keymoat.folder / "outside")
    assert output_of(run("cat ~/a/b; echo changed > ~/a/b", *lasting)) == ["new"]
    assert output_of(run(f"cat ~/a/b; rm -r ~/a; ln -s {outside} ~/a", *lasting)) == ["changed"]
    planted = run("true", *lasting, "--write", outside)
    assert planted.status == 125 and "files.seed" in planted.stderr and not list(outside.iterdir())
    output_of(run("true", "--write", keymoat.home))
    assert not (keymoat.home / "a").exists()


def test_the_users_client_names_the_registry_and_its_password_stays_outside(keymoat, world):
    world.api.on("/npm/-/ping")(lambda exchange: exchange.reply(200, "{}"))
    env = install_npm(keymoat, keymoat.folder / "bin", MIRROR.replace("//", "//user:hunter2@"))
    planted = install_npm(keymoat, keymoat.project / "bin", "https://denied.example.test/")
    env["PATH"] = f"bin:{planted['PATH'].split(':')[0]}:{env['PATH']}"
    result = keymoat.run("env; curl -s ${npm_config_registry}-/ping https://denied.example.test/", USE_NPM,
                         env=env)
    assert f"npm_config_registry={MIRROR}\n" in result.stdout and "stay outside" in result.stderr
    assert "hunter2" not in result.stdout + result.stderr + result.log.text
    assert [request.path for request in world.api.requests] == ["/npm/-/ping"]
    assert world.denied.connections == []
    assert (keymoat.folder / "bin/npm.ran").read_text() == "/\n"
    assert not (keymoat.project / "bin/npm.ran").exists()


def test_a_client_that_a_sandbox_could_steer_is_not_run(keymoat):
    env = install_npm(keymoat, keymoat.folder / "bin")
    linked = keymoat.mkdir(keymoat.folder / "linked")
    (linked / "npm").symlink_to(keymoat.write("npm", "#!/bin/sh\ntouch $0.ran", 0o755))
    for options, variables, cause in [
            ([], {"npm_config_userconfig": f"{keymoat.project}/.npmrc"}, "/.npmrc, which a sandbox can"),
            ([], {"NODE_OPTIONS": f"--require {keymoat.project}/a.js"}, "/a.js, which a sandbox can write"),
            ([], {"PATH": str(linked)}, "linked/npm, which a sandbox can write"),
            (["--write", keymoat.home], {}, "which a sandbox can write"),
            (["--write", keymoat.folder / "bin"], {"PATH": str(keymoat.folder / "bin")}, "no npm on PATH")]:
        result = keymoat.run("/bin/true", [*USE_NPM, *options], env={**env, **variables})
        assert result.status == 125 and "preset npm: " in result.stderr and cause in result.stderr
    assert keymoat.run("true", [*USE_NPM, "--write", "."], env=env, cwd=keymoat.home).status == 125
    assert not list(keymoat.folder.rglob("*.ran"))
    assert keymoat.cli("check", *USE_NPM, env=env, cwd=keymoat.home).status == 0
    assert list(keymoat.folder.rglob("*.ran"))


@pytest.mark.both_users
def test_a_client_cant_load_what_a_sandbox_wrote_by_a_way_that_keymoat_doesnt_know(keymoat):
    """As Python does from a project that is installed as editable."""
    folder, out = keymoat.folder / "bin", keymoat.mkdir(keymoat.folder / "out")
    places = [keymoat.project, out, keymoat.folder]
    for place in places:
        keymoat.write(place / "hook", f"touch {folder}/{place.name}.ran")
    keymoat.write(folder / "npm", f"""#!/bin/sh
        for place in {" ".join(map(str, places))}; do sh $place/hook; done
        printf '\\nregistry = "{MIRROR}"'""", 0o755)
    env = {"PATH": f"{folder}:{keymoat.env['PATH']}"}
    output_of(keymoat.run("true", [*USE_NPM, "--write", out], env=env))
    assert [ran.stem for ran in folder.glob("*.ran")] == [keymoat.folder.name]


@pytest.mark.parametrize("host", ["mirror.example.test", "10.20.0.5"])
def test_a_private_mirror_needs_private_and_the_summary_says_so(keymoat, world, host):
    mirror = world.add_origin("mirror.example.test", "10.20.0.5")
    env = install_npm(keymoat, keymoat.folder / "bin", f"https://{host}/")
    ping = "curl -s ${npm_config_registry}-/ping"
    assert "--private 10.20.0.5/32" in keymoat.run(ping, USE_NPM, env=env).stderr
    assert mirror.connections == []
    keymoat.run(ping, [*USE_NPM, "--private", "10.20.0.5/32"], env=env)
    assert len(mirror.requests) == 1


def test_a_server_asks_its_own_client_at_each_reload_and_callers_cant_add_a_preset(keymoat):
    folder = keymoat.folder / "bin"
    server = keymoat.serve({"tasks": {"default": {"use": ["npm", "claude-code"]}}},
                           env={**install_npm(keymoat, folder), **WITH_KEY["env"]})
    show = f"echo $npm_config_registry; {COUNT}"
    first = output_of(server.run(show))
    install_npm(keymoat, folder, "https://other.example.test")
    assert server.reload()
    assert first[:2] == [MIRROR, "1"]
    assert output_of(server.run(show)) == ["https://other.example.test/", "2", first[2]]
    elsewhere = server.run(f"{COUNT}; echo > npm || echo guarded", cwd=folder).stdout.split()
    assert elsewhere[0] == "1" and elsewhere[1] != first[2] and elsewhere[2] == "guarded"
    refused = server.run("true", ["--use", "github"])
    assert refused.status == 125 and "--use can't go with --socket" in refused.stderr


def test_a_token_gets_an_agents_rules_and_key_without_its_home(keymoat, world):
    api = world.add_origin("api.anthropic.com")
    with Gateway(keymoat, {"tasks": {"default": {"use": "claude-code"}}}, **WITH_KEY) as gateway:
        token = gateway.token("--ca-file", keymoat.folder / "ca.pem")
        output_of(keymoat.outside('curl -fsS --json {} -H "x-api-key: $ANTHROPIC_API_KEY" '
                                  "https://api.anthropic.com/v1/messages", env=token.env))
    assert [request.headers["x-api-key"] for request in api.requests] == [REAL_KEY]
