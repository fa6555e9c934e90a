"""The swap and the rules, with real clients that know nothing of keymoat."""

import pytest

from harness.clients import CLIENTS, REAL_KEY, WITH_KEY, Reply, output_of, request, script

API_URL = "https://api.example.test"
every_client = pytest.mark.parametrize("client", CLIENTS)
RULES = {"tasks": {"default": {
    "allow": [{"host": "api.example.test", "methods": ["GET"], "paths": ["/pub/*"]},
              "other.example.test"],
    "deny": [{"host": "other.example.test", "paths": ["/admin/**"]}]}}}


@pytest.fixture
def control(keymoat, ca):
    """Makes the same request without keymoat."""
    def ask(command):
        return Reply.of(keymoat.outside(command, env={"NODE_EXTRA_CA_CERTS": str(ca.path), "KEY": "any"}))

    return ask


@every_client
@pytest.mark.both_users
def test_the_origin_gets_the_real_key_and_the_command_never_does(keymoat, world, client):
    result = keymoat.run(["sh", "-c", 'echo "$KEY" >&2; exec "$@"', "sh",
                          *request(client, API_URL + "/v1?token=abc123", key_in="x-api-key")], **WITH_KEY)
    assert Reply.of(result) == Reply(200, world.api.greeting)
    assert [each.headers["x-api-key"] for each in world.api.requests] == [REAL_KEY]
    fake = result.stderr.strip()
    assert fake != REAL_KEY and len(fake) == len(REAL_KEY) and fake.startswith("sk-ant-api03-")

    record = result.log.one(kind="request")
    assert {"decision": "allow", "code": "allowed", "host": "api.example.test", "port": 443, "method": "GET",
            "path": "/v1", "secrets": ["KEY"]}.items() <= record.items()
    assert result.log.one(kind="response", req=record["req"], status=200)["address"] == world.api.address
    assert REAL_KEY not in result.log.text and fake not in result.log.text
    assert "abc123" not in result.log.text


@every_client
@pytest.mark.both_users
def test_every_other_host_is_refused_with_a_reason(keymoat, world, control, client):
    command = request(client, "https://denied.example.test/")
    result = keymoat.run(command, **WITH_KEY)
    reply = Reply.of(result)
    assert reply.status == 403
    assert reply.error == {"type": "keymoat_denied", "code": "host-not-allowed",
                           "message": "keymoat: denied.example.test is not allowed for task default. "
                                      "Ask the operator to allow it."}
    assert result.log.one(kind="request")["decision"] == "deny"
    assert "--allow denied.example.test" in result.stderr
    assert world.denied.connections == [] and world.resolver.queries == []
    assert control(command).status == 200


@every_client
@pytest.mark.parametrize("name", ["xapi.example.test", "api.example.test.evil.test"])
def test_a_look_alike_is_refused(keymoat, world, control, client, name):
    origin = world.add_origin(name)
    command = request(client, f"https://{name}/")
    assert Reply.of(keymoat.run(command, ["--allow", "api.example.test"])).refusal == (403,
                                                                                       "host-not-allowed")
    assert origin.connections == []
    assert control(command).status == 200


@every_client
@pytest.mark.parametrize("method, url, code", [
    ("GET", "https://other.example.test:8443/", "port-not-allowed"),
    ("DELETE", API_URL + "/pub/a", "request-not-allowed"),
    ("GET", API_URL + "/private/a", "request-not-allowed"),
    ("GET", API_URL + "/pub/a/b", "request-not-allowed"),
    ("GET", "https://other.example.test/admin/users", "denied-by-rule"),
    ("GET", "http://other.example.test/%61dmin/users", "denied-by-rule"),
])
def test_a_port_method_or_path_outside_the_rules_is_refused(keymoat, world, control, client, method, url,
                                                            code):
    command = request(client, url, method)
    result = keymoat.run(command, policy=RULES)
    assert Reply.of(result).refusal == (403, code)
    assert result.log.one(kind="request", decision="deny")["code"] == code
    assert world.api.connections == world.other.connections == []
    assert control(command).status == 200


@every_client
def test_a_request_within_the_rules_passes_and_names_its_rule(keymoat, world, client):
    result = keymoat.run(request(client, API_URL + "/pub/a..b?q=../x"), policy=RULES)
    assert Reply.of(result).status == 200
    assert world.api.requests[0].target == "/pub/a..b?q=../x"
    assert result.log.one(kind="request")["rule"] == "allow[0]"


DOTTED = ["/pub/../x", "/pub/%2e%2E/x", "/pub/.%2e/x", "/pub/..%2fx", "/pub/./x"]
ASK_DOTTED = script(f"for path in {DOTTED}: show(ask(connect(), get(path)))")


def test_dot_segments_are_refused_where_rules_name_paths(keymoat, world):
    assert output_of(keymoat.run(ASK_DOTTED, policy=RULES)) == ["403 request-not-allowed"] * len(DOTTED)
    assert world.api.connections == []


def test_elsewhere_paths_are_forwarded_byte_for_byte(keymoat, world):
    assert output_of(keymoat.run(ASK_DOTTED, ["--allow", "api.example.test"])) == ["200 None"] * len(DOTTED)
    keymoat.run(request("curl", API_URL + "/@scope%2fname"), ["--allow", "api.example.test"])
    assert [each.target for each in world.api.requests] == DOTTED + ["/@scope%2fname"]


def test_a_method_override_header_is_judged_as_that_method(keymoat, world):
    result = keymoat.run(script("""
        for method in "delete", "GET", "G E T":
            show(ask(connect(), get("/pub/a", more=f"X-HTTP-Method-Override: {method}\\r\\n")))
    """), policy=RULES)
    assert output_of(result) == ["403 request-not-allowed", "200 None", "400 bad-request"]
    assert len(world.api.requests) == 1


TWO_TASKS = {"secrets": {"KEY": {"hosts": ["api.example.test"]},
                         "DOCS_KEY": {"hosts": ["other.example.test"]}},
             "tasks": {"chat": {"secrets": ["KEY"], "allow": ["api.example.test"]},
                       "docs": {"secrets": ["DOCS_KEY"], "allow": ["other.example.test"]}}}


@every_client
def test_a_task_has_only_its_own_hosts(keymoat, world, client):
    def status(task, host):
        return Reply.of(keymoat.run(request(client, f"https://{host}.example.test/"), ["--task", task],
                                    policy=TWO_TASKS, env={"KEY": REAL_KEY, "DOCS_KEY": "docs-key-1"})).status

    assert (status("chat", "other"), status("docs", "api")) == (403, 403)
    assert world.api.connections == world.other.connections == []
    assert (status("chat", "api"), status("docs", "other")) == (200, 200)


def test_a_task_needs_and_gets_only_its_own_secrets(keymoat):
    result = keymoat.run('echo "${KEY:+fake}/${DOCS_KEY:-none}"', ["--task", "chat"], policy=TWO_TASKS,
                         env={"KEY": REAL_KEY})
    assert output_of(result) == ["fake/none"]
    assert {record["task"] for record in result.log} == {"chat"}


def test_one_runs_fake_is_worthless_in_the_next(keymoat, world):
    [old_fake] = output_of(keymoat.run("echo $KEY", **WITH_KEY))
    result = keymoat.run(f'curl -sS -H "x-api-key: {old_fake}" {API_URL}', **WITH_KEY)
    assert result.log.one(kind="request")["code"] == "foreign-credential" and world.api.connections == []


def test_an_unknown_task_runs_nothing(keymoat):
    result = keymoat.run("echo ran", ["--task", "chart"], policy=TWO_TASKS)
    assert (result.status, result.stdout) == (125, "")
    assert "chart" in result.stderr and "chat" in result.stderr


@pytest.mark.parametrize("policy", [None, {}, {"tasks": {"default": {"allow": []}}}])
def test_with_no_rules_everything_is_denied(keymoat, world, policy):
    assert Reply.of(keymoat.run(request("curl", API_URL), policy=policy)).refusal == (403, "host-not-allowed")
    assert world.api.connections == []


def test_a_wrong_or_missing_policy_runs_nothing(keymoat):
    policy = keymoat.write_policy("version: 1\ntasks:\n  default:\n    alow: [a.test]\n")
    result = keymoat.run("echo ran", policy=policy)
    assert (result.status, result.stdout) == (125, "")
    assert result.stderr.startswith(f"{policy}:4:5: ") and "allow" in result.stderr
    result = keymoat.run("echo ran", policy=keymoat.folder / "absent.yaml")
    assert (result.status, result.stdout) == (125, "")
    assert "absent.yaml" in result.stderr


@pytest.mark.parametrize("options", [["--cap", "memory=lots"], ["--bogus"], ["--label", "x"], ["--task"],
                                     ["--label", "a=1", "--label", "a=2"]])
def test_an_option_that_cannot_be_honoured_runs_nothing(keymoat, options):
    result = keymoat.run("echo ran", options)
    assert (result.status, result.stdout) == (125, "")
    assert options[0] in result.stderr


@pytest.mark.parametrize("host", ["API.Example.Test", "api.example.test."])
def test_case_and_a_final_dot_change_no_decision(keymoat, world, host):
    denied = host.replace("API", "DENIED").replace("api", "denied")
    result = keymoat.run(script(f"""
        context = ssl.create_default_context()
        context.check_hostname = False
        for host in {host!r}, {denied!r}:
            show(ask(context.wrap_socket(connect(host, tls=False), server_hostname=host), get(host=host)))
    """), policy={"tasks": {"default": {"allow": ["example.test"], "deny": ["denied.example.test"]}}})
    assert output_of(result) == ["200 None", "403 denied-by-rule"]
    assert world.api.requests[0].headers["host"] == "api.example.test"
    assert {record["host"] for record in result.log if "host" in record} == {
        "api.example.test", "denied.example.test"}


@every_client
def test_a_redirect_is_not_followed_and_its_target_is_judged_afresh(keymoat, world, client):
    world.api.on("/")(lambda exchange: exchange.reply(302,
                                                      headers={"location": "https://denied.example.test/"}))
    result = keymoat.run(request(client, API_URL), **WITH_KEY)
    assert Reply.of(result).status == (302 if client == "curl" else 403)
    assert world.denied.connections == []


def test_git_is_refused_in_words_that_it_shows(keymoat):
    result = keymoat.run("git ls-remote https://denied.example.test/repo.git", ["--quiet"])
    assert result.status != 0
    assert "remote: keymoat: denied.example.test is not allowed for task default." in result.stderr


@pytest.mark.both_users
def test_the_demo_shows_its_story_on_one_screen_and_leaves_nothing(keymoat, world):
    scratch = keymoat.mkdir(keymoat.folder / "scratch")
    lines = output_of(keymoat.cli("demo", env={"TMPDIR": str(scratch)}))
    assert len(lines) <= 24 and max(map(len, lines)) <= 100
    for shown in "I got the real key", "host-not-allowed", "metadata", "verified: ":
        assert any(shown in line for line in lines)
    assert list(scratch.iterdir()) == [] and world.resolver.queries == world.api.connections == []


@pytest.mark.parametrize("command", ["run", "demo", "check", "explain", "log", "log verify"])
def test_every_command_has_help(keymoat, command):
    assert output_of(keymoat.cli(*command.split(), "--help"))[0].startswith(f"Usage: keymoat {command}")
    assert f"  {command} " in keymoat.cli("--help").stdout
