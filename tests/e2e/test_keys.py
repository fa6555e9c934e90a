"""Where real keys come from, where they go, and where they never appear."""

import base64
import json

import pytest

from harness.clients import CLIENTS, REAL_KEY, WITH_KEY, Reply, output_of, request, script

BOTH_HOSTS = {"options": [*WITH_KEY["options"], "--allow", "other.example.test"], "env": WITH_KEY["env"]}
SEND_KEY = request("curl", "https://api.example.test/", key_in="x-api-key")


def policy_with(**secret):
    return {"secrets": {"KEY": {"hosts": ["api.example.test"], **secret}},
            "tasks": {"default": {"secrets": ["KEY"], "allow": ["api.example.test"]}}}


@pytest.mark.parametrize("name, value", [
    ("Authorization", "Bearer $KEY"), ("authorization", "token  $KEY"), ("Authorization", "$KEY"),
    ("X-API-Key", "$KEY"), ("api-key", "$KEY"), ("x-goog-api-key", "$KEY"), ("PRIVATE-TOKEN", "$KEY")])
def test_the_key_is_swapped_in_each_credential_header(keymoat, world, name, value):
    output_of(keymoat.run(f'curl -fsS -H "{name}: {value}" https://api.example.test/', **WITH_KEY))
    assert world.api.requests[0].headers[name] == value.replace("$KEY", REAL_KEY)


@pytest.mark.parametrize("pair", ["user:$KEY", "$KEY:", "$KEY:x-oauth-basic", "$KEY:$KEY", "ab:$KEY"])
def test_basic_is_decoded_swapped_and_encoded_again(keymoat, world, pair):
    output_of(keymoat.run(f'curl -fsS -u "{pair}" https://api.example.test/', **WITH_KEY))
    encoded = base64.b64encode(pair.replace("$KEY", REAL_KEY).encode()).decode()
    assert world.api.requests[0].headers["authorization"] == f"Basic {encoded}"


def test_two_keys_are_swapped_in_one_request(keymoat, world):
    result = keymoat.run('curl -fsS -H "x-api-key: $KEY" -H "Authorization: Bearer $SECOND" '
                         'https://api.example.test',
                         ["--secret", "KEY@api.example.test", "--secret", "SECOND@api.example.test"],
                         env={"KEY": REAL_KEY, "SECOND": "second-made-up-key"})
    headers = world.api.requests[0].headers
    assert (headers["x-api-key"], headers["authorization"]) == (REAL_KEY, "Bearer second-made-up-key")
    assert sorted(result.log.one(kind="request")["secrets"]) == ["KEY", "SECOND"]


def test_a_fake_anywhere_else_is_left_as_it_is(keymoat, world):
    result = keymoat.run('echo $KEY; curl -fsS -o /dev/null -H "x-note: $KEY" -H "x-api-key: x$KEY" '
                         '-d "$KEY" -H "Authorization: Bearer $KEY, more" '
                         '"https://api.example.test/$KEY?k=$KEY"',
                         policy=policy_with(foreign="allow"), env=WITH_KEY["env"])
    [fake] = output_of(result)
    assert world.api.received.count(fake.encode()) == 6 and REAL_KEY.encode() not in world.api.received
    assert result.log.one(kind="request")["path"] == "/[KEY]" and fake not in result.log.text


@pytest.mark.parametrize("client", CLIENTS)
def test_a_fake_for_another_host_trips_the_wire(keymoat, world, client):
    result = keymoat.run(request(client, "https://other.example.test/", key_in="x-api-key"), **BOTH_HOSTS)
    assert Reply.of(result).refusal == (403, "secret-wrong-host")
    assert {"signal": "tripwire", "host": "other.example.test", "secrets": ["KEY"]}.items() <= result.log.one(
        kind="alert").items()
    assert "alert" in result.stderr and "--secret" not in result.stderr
    assert world.other.connections == []
    assert Reply.of(keymoat.run(request(client, "https://other.example.test/"), **BOTH_HOSTS)).status == 200


def test_a_fake_for_a_denied_host_trips_it_too(keymoat, world):
    result = keymoat.run('curl -sS -u "me:$KEY" https://denied.example.test/', **WITH_KEY)
    assert result.log.one(kind="alert")["host"] == "denied.example.test"
    assert "--allow" not in result.stderr and world.denied.connections == []


def test_a_subdomain_of_the_keys_host_does_not_get_it(keymoat, world):
    below = world.add_origin("files.api.example.test")
    result = keymoat.run(request("curl", f"https://{below.name}/", key_in="x-api-key"), policy=policy_with(),
                         env={"KEY": REAL_KEY})
    assert Reply.of(result).refusal == (403, "secret-wrong-host") and below.connections == []


@pytest.mark.parametrize("client", CLIENTS)
def test_a_key_goes_over_plain_http_only_if_its_secret_says_so(keymoat, world, client):
    command = request(client, "http://api.example.test/", key_in="x-api-key")
    assert Reply.of(keymoat.run(command, **WITH_KEY)).refusal == (403, "secret-plaintext")
    assert world.api.connections == []
    keymoat.run(command, policy=policy_with(plaintext=True), env={"KEY": REAL_KEY})
    assert world.api.requests[0].headers["x-api-key"] == REAL_KEY


def test_plain_http_to_the_tls_port_is_still_plain(keymoat, world):
    command = request("curl", "http://api.example.test:443/", key_in="x-api-key")
    assert Reply.of(keymoat.run(command, **WITH_KEY)).refusal == (403, "secret-plaintext")
    assert world.api.connections == []


def test_trace_would_echo_the_key_and_is_refused(keymoat, world):
    result = keymoat.run(request("curl", "https://api.example.test/", "TRACE", "x-api-key"), **WITH_KEY)
    assert Reply.of(result).refusal == (403, "request-not-allowed") and world.api.connections == []


@pytest.mark.parametrize("command", [
    ["curl", "-sS", "-H", "Host: api.example.test", "-w", "\n%{http_code}", "https://other.example.test/"],
    ["python3", "-c", "import http.client as h; c = h.HTTPSConnection('other.example.test'); "
                      "c.request('GET', '/', headers={'Host': 'api.example.test'}); r = c.getresponse(); "
                      "print(r.read().decode(), r.status, sep='\\n', end='')"],
    ["node", "-e", "require('https').get({host: 'other.example.test', servername: 'other.example.test', "
                   "headers: {host: 'api.example.test'}}, r => r.on('end', () => process.stdout.write("
                   "'\\n' + r.statusCode)).pipe(process.stdout))"]], ids=lambda command: command[0])
def test_a_host_that_differs_from_the_tls_name_is_refused(keymoat, world, ca, command):
    assert Reply.of(keymoat.run(command, **BOTH_HOSTS)).refusal == (421, "host-mismatch")
    assert world.api.connections == world.other.connections == []
    assert Reply.of(keymoat.outside(command, env={"NODE_EXTRA_CA_CERTS": str(ca.path)})).status == 200


def test_also_on_a_reused_connection_and_with_the_key(keymoat, world):
    result = keymoat.run(script("""
        sock = connect("other.example.test")
        show(ask(sock, get(host="other.example.test")))
        show(ask(sock, get(more=f"x-api-key: {KEY.decode()}\\r\\n")))
        show(ask(sock, get(host="other.example.test:8443")))
    """), **BOTH_HOSTS)
    assert output_of(result) == ["200 None", "421 host-mismatch", "421 host-mismatch"]
    assert len(world.other.requests) == 1 and world.api.connections == []


@pytest.mark.parametrize("saved", [
    REAL_KEY + "\n", REAL_KEY + "\r\n", "\ufeff" + REAL_KEY, f"\n  {REAL_KEY} \n\n",
    (REAL_KEY + "\r\n").encode("utf-16"), b"\xfe\xff" + REAL_KEY.encode("utf-16-be")],
    ids=["newline", "crlf", "bom", "blanks", "utf-16", "utf-16-be"])
def test_a_key_as_people_save_it_is_the_same_key(keymoat, world, saved):
    path = keymoat.write(keymoat.folder / "key.txt", saved, 0o600)
    keymoat.run(SEND_KEY, policy=policy_with(**{"from": f"file:{path}"}))
    if isinstance(saved, str):
        keymoat.run(SEND_KEY, policy=policy_with(**{"from": "env:OTHER_NAME"}), env={"OTHER_NAME": saved})
    assert [each.headers["x-api-key"]
            for each in world.api.requests] == [REAL_KEY] * (1 + isinstance(saved, str))


@pytest.mark.parametrize("value, cause", [
    (None, "not set"), ("", "empty"), (" \n", "empty"), (f"{REAL_KEY}\nX-Evil: 1", "line break"),
    (f"{REAL_KEY}\x1b", "control character"), (f"{REAL_KEY}\u200b", "invisible"), ("k" * 16385, "16 KiB")],
    ids=lambda value: str(value)[-12:])
def test_a_key_that_is_no_use_is_named_before_anything_runs(keymoat, value, cause):
    result = keymoat.run("echo ran", WITH_KEY["options"], env={"KEY": value})
    assert (result.status, result.stdout) == (125, "")
    assert "secret KEY" in result.stderr and cause in result.stderr and REAL_KEY not in result.stderr


def test_a_missing_key_file_is_an_error_unless_it_is_optional(keymoat):
    source = {"from": f"file:{keymoat.folder}/absent.key"}
    result = keymoat.run("echo ran", policy=policy_with(**source))
    assert (result.status, result.stdout) == (125, "") and "absent.key" in result.stderr
    for policy in policy_with(optional=True, **source), policy_with(optional=True):
        assert output_of(keymoat.run('echo "${KEY-unset}"', policy=policy)) == ["unset"]


def test_a_key_that_the_outer_shell_expanded_stops_the_launch(keymoat, world):
    result = keymoat.run(["curl", "-H", f"x-api-key: {REAL_KEY}", "https://api.example.test/"], **WITH_KEY)
    assert result.status == 125 and "real key of KEY" in result.stderr
    assert REAL_KEY not in result.stderr + result.log.text and world.api.connections == []


@pytest.mark.parametrize("name, options", [("COPY", ["--env", "COPY"]), ("LC_SNEAKY", [])])
def test_a_variable_that_holds_a_key_stops_the_launch(keymoat, name, options):
    result = keymoat.run("env", WITH_KEY["options"] + options, env={"KEY": REAL_KEY, name: f"a {REAL_KEY} b"})
    assert (result.status, result.stdout) == (125, "")
    assert name in result.stderr and REAL_KEY not in result.stderr


SEARCH = script("""
    import glob, re
    wanted = bytes.fromhex(sys.stdin.readline())

    def contents(path):
        try:
            with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
                return file.read(1 << 20) or b""
        except OSError:
            return b""

    paths = [path for kind in ("environ", "cmdline", "fd/*") for path in glob.glob("/proc/[0-9]*/" + kind)
             if not path.endswith(("fd/0", "fd/1", "fd/2"))]
    for top in os.getcwd() + "/..", "/etc", os.environ["HOME"]:
        paths += [os.path.join(folder, name) for folder, _, names in os.walk(top) for name in names]
    for place in sorted({os.path.basename(path) for path in paths if wanted in contents(path)}):
        print(place)
""")


@pytest.mark.both_users
def test_no_real_key_can_be_found_inside(keymoat):
    policy = policy_with()
    policy["secrets"]["FILED"] = {"from": f"file:{keymoat.write('keys/filed.key', REAL_KEY)}",
                                  "hosts": ["a.test"]}
    search = {"env": {"KEY": REAL_KEY}, "input": REAL_KEY.encode().hex() + "\n"}
    assert output_of(keymoat.run(SEARCH, policy=policy, **search)) == []
    assert output_of(keymoat.outside(SEARCH, **search)) == ["environ", "filed.key"]


def test_no_real_key_is_in_any_output_of_a_run_that_goes_every_way(keymoat, world):
    world.api.on("/id")(lambda exchange: exchange.reply(200, headers={"request-id": f"req {REAL_KEY}"}))
    world.api.on("/drop")(lambda exchange: exchange.hang_up())
    result = keymoat.run("""for url in https://api.example.test/id https://api.example.test/drop \\
            http://api.example.test/ https://other.example.test/ https://$KEY.example.test/; do
        curl -s -o /dev/null -H "x-api-key: $KEY" $url; done; echo $KEY""",
                         [*BOTH_HOSTS["options"], "--label", f"note={REAL_KEY}", "--trace", REAL_KEY],
                         env=BOTH_HOSTS["env"])
    assert len(result.log.where(kind="request")) >= 5
    assert result.log.where(request_id="req [KEY]") and result.log[0]["labels"] == {"note": "[KEY]"}
    for key in REAL_KEY, output_of(result)[0]:
        assert key.lower() not in (result.log.text + result.stderr).lower()


@pytest.mark.parametrize("real, prefix", [("ghp_" + "Z" * 36, "ghp_"), ("Z" * 40, ""), ("ZZZZZZ", ""),
                                          ("custom_" + "Z" * 40, "")])
def test_a_fake_keeps_only_the_length_and_a_known_prefix(keymoat, real, prefix):
    fakes = [output_of(keymoat.run("echo $KEY", WITH_KEY["options"], env={"KEY": real}))[0] for _ in range(2)]
    assert fakes[0] != fakes[1]
    for fake in fakes:
        assert len(fake) == max(len(real), 22) and fake.startswith(prefix) and fake[len(prefix):].isalnum()
        assert "ZZZZZZ" not in fake


@pytest.mark.parametrize("length", range(200, 204))
def test_a_jwt_gets_a_well_formed_fake(keymoat, world, length):
    real = "eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJhbGljZSJ9.".ljust(length, "Z")
    result = keymoat.run('echo $KEY; curl -s -o /dev/null --oauth2-bearer $KEY https://api.example.test',
                         WITH_KEY["options"], env={"KEY": real})
    [fake] = output_of(result)
    header, claims, signature = (base64.urlsafe_b64decode(part + "==") for part in fake.split("."))
    assert len(fake) == length and json.loads(header)["typ"] == "JWT" and len(signature) >= 16
    assert json.loads(claims)["exp"] > 4e9 and b"alice" not in claims
    assert world.api.requests[0].headers["authorization"] == f"Bearer {real}"
