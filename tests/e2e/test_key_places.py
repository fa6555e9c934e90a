"""Where in a request a key may stand, and what becomes of a credential that the sandbox brought itself."""

import base64
import urllib.parse

import pytest

from harness.clients import REAL_KEY, output_of
from harness.http2_session import text_of
from harness.inside import Inside
from harness.world import API, OTHER

THEIRS = "0a1b2c3d4e5f60718293a4b5c6d7e8f9"
ODD_KEY = "made up/REAL+key=with&odd%characters-0123456789"
PLACES = {"headers": ["X-Token"], "query": ["key"]}
FOREIGN = (403, "foreign-credential")


def policy_of(**secrets):
    return {"secrets": {name: {"hosts": [API], **secret} for name, secret in secrets.items()},
            "tasks": {"default": {"secrets": list(secrets), "allow": [API, OTHER]}}}


def start(keymoat, real=REAL_KEY, **secrets):
    return Inside(keymoat, options=[], policy=policy_of(**secrets), env={"KEY": real, "SECOND": "second" * 5})


def basic(pair):
    return "Basic " + base64.b64encode(pair.encode()).decode()


def foreign_requests(fake):
    in_authorization = [f"Bearer {THEIRS}", THEIRS, f"bearer\t{THEIRS}", f'Digest response="{THEIRS}"',
                        f"Bearer {fake}, Bearer {THEIRS}", f"Bearer {THEIRS} {fake}", f"{THEIRS} {fake}",
                        f"Bearer {fake}x", "Basic !", basic("user:password"), basic(f"{THEIRS}:"),
                        basic(f"{THEIRS}:{fake}"), basic(f"{fake}:{THEIRS}"), basic(f"ghp_short:{fake}")]
    yield from (("/", [("Authorization", value)]) for value in in_authorization)
    for name in "x-api-key", "API-Key", "x-goog-api-key", "private-token", "x_api_key", "x-token":
        yield "/", [("Authorization", f"Bearer {fake}"), (name, THEIRS)]
    yield "/", [("x-api-key", fake), ("x-api-key", THEIRS)]
    yield "/", [("x-api-key", THEIRS), ("x-api-key", fake)]
    for query in "key", "KEY", "k%65y", "key[]", "[key]", "key%00x", "a=b;key", f"key={fake}&key":
        yield f"/?{query}={THEIRS}", []


def test_a_foreign_credential_is_refused_in_every_place_and_spelling(keymoat, world):
    with start(keymoat, KEY=PLACES) as inside:
        client = inside.http1()
        for target, headers in foreign_requests(inside.key):
            assert client.ask(target, headers=headers).refusal == FOREIGN, (target, headers)
        assert inside.http2().ask(headers={"x-api-key": THEIRS}).refusal == FOREIGN
        assert world.api.connections == []
        assert inside.http1(OTHER).ask(headers={"x-api-key": THEIRS}).status == 200
        log = inside.finish()
    assert THEIRS not in log.text and log.where(code="foreign-credential", host=API)


def test_with_foreign_allow_each_of_those_passes(keymoat, world):
    with start(keymoat, KEY={**PLACES, "foreign": "allow"}) as inside:
        client = inside.http1()
        for target, headers in foreign_requests(inside.key):
            assert client.ask(target, headers=headers).status == 200, (target, headers)
    assert world.api.requests[0].headers["authorization"] == f"Bearer {THEIRS}"


def test_a_request_with_no_credential_passes_and_is_given_none(keymoat, world):
    with start(keymoat, KEY={**PLACES, "git": True}) as inside:
        client = inside.http1()
        for headers in {}, {"x-api-key": ""}, {"Authorization": "Bearer"}, {"Authorization": basic(":")}:
            assert client.ask("/?key=&keys=1", headers=headers).status == 200
            assert world.api.requests[-1].headers["authorization"] == headers.get("Authorization")
    assert b"REAL" not in world.api.received


def test_basic_takes_the_names_that_git_and_package_managers_use(inside, world):
    client = inside.http1()
    for user in "x-access-token", "oauth2", "__token__", "", "some.body-with-a-long-name@example.test":
        assert client.ask(headers={"Authorization": basic(f"{user}:{inside.key}")}).status == 200
        assert world.api.requests[-1].headers["authorization"] == basic(f"{user}:{REAL_KEY}")


def test_a_host_takes_foreign_credentials_only_if_all_its_secrets_do(keymoat, world):
    with start(keymoat, KEY={"foreign": "allow", **PLACES}, SECOND={}) as inside:
        assert inside.http1().ask(headers={"x-api-key": THEIRS}).refusal == FOREIGN
        own = {"x-api-key": inside.key, "api-key": inside.env["SECOND"], "x-token": THEIRS}
        assert inside.http1().ask(headers=own).status == 200


def test_an_optional_secret_that_is_absent_still_guards_its_host(keymoat, world):
    with start(keymoat, ABSENT={"optional": True}) as inside:
        assert inside.http1().ask(headers={"x-api-key": THEIRS}).refusal == FOREIGN
        assert inside.http1().ask().status == 200


def test_the_summary_says_how_to_allow_a_foreign_credential(keymoat):
    result = keymoat.run(f"curl -sS -u me:{THEIRS} https://{API}/ >/dev/null", policy=policy_of(KEY={}),
                         env={"KEY": REAL_KEY})
    assert "foreign: allow" in result.stderr


def test_a_key_is_swapped_in_its_own_headers_and_parameters(keymoat, world, connect):
    with start(keymoat, ODD_KEY, KEY=PLACES) as inside:
        target = "/p%61th?a=%2f+&&other={fake}&key={key}&b&"
        response = connect(inside).ask(target.format(fake=inside.key, key=inside.key),
                                       headers={"x-token": inside.key})
        [received] = world.api.requests
        assert response.status == 200 and received.headers["x-token"] == ODD_KEY
        assert received.target == target.format(fake=inside.key, key=urllib.parse.quote(ODD_KEY, safe=""))
        log = inside.finish()
    if received.version == "HTTP/2":
        never_indexed = text_of(each for each in received.fields if not each.indexable)
        assert {name for name, _ in never_indexed} == {":path", "x-token"}
    assert log.one(kind="request")["secrets"] == ["KEY"]
    assert "REAL" not in log.text and inside.key not in log.text


def test_a_key_in_the_query_comes_back_as_the_fake(keymoat, world):
    @world.api.on("/")
    def redirect(exchange):
        exchange.reply(302, headers={"location": "/new" + exchange.request.target})

    with start(keymoat, ODD_KEY, KEY=PLACES) as inside:
        location = inside.http1().ask(f"/?key={inside.key}").headers["location"]
    assert urllib.parse.unquote(location) == f"/new/?key={inside.key}"


def test_one_secrets_places_are_not_anothers(keymoat, world):
    with start(keymoat, KEY=PLACES, SECOND={}) as inside:
        second = inside.env["SECOND"]
        assert inside.http1().ask(f"/?key={second}", headers={"x-token": second}).status == 200
    assert world.api.received.count(second.encode()) == 2


def test_those_places_have_the_tripwire_and_need_tls(keymoat, world):
    with start(keymoat, KEY=PLACES) as inside:
        for target, headers in (f"/?key={inside.key}", {}), ("/", {"X-Token": inside.key}):
            assert inside.http1(OTHER).ask(target, headers=headers).refusal == (403, "secret-wrong-host")
            assert inside.http1(port=80).ask(target, headers=headers).refusal == (403, "secret-plaintext")
        assert inside.finish().where(kind="alert", signal="tripwire", host=OTHER)
    assert world.api.connections == world.other.connections == []


def test_each_tenants_key_is_in_the_same_variable(keymoat, world):
    keys = {tenant: f"made-up-key-of-{tenant}-0123456789" for tenant in ("ACME", "GLOBEX")}
    policy = {"secrets": {tenant: {"hosts": [API], "as": "KEY"} for tenant in keys},
              "tasks": {tenant: {"secrets": [tenant], "allow": [API]} for tenant in keys}}
    for tenant, key in keys.items():
        result = keymoat.run(f'curl -fsSo /dev/null -H "x-api-key: $KEY" https://{API}; echo $ACME$GLOBEX.',
                             ["--task", tenant], policy=policy, env=keys)
        assert output_of(result) == ["."] and world.api.requests[-1].headers["x-api-key"] == key


@pytest.mark.parametrize("is_for_git", [True, False])
def test_git_rewrites_ssh_remotes_of_the_secrets_hosts_alone(keymoat, is_for_git):
    ours = [f"git@{API}:a/b.git", f"ssh://git@{API}/a/b.git", f"ssh://git@{API}:22/a/b.git"]
    others = [f"git@{OTHER}:a/b.git", f"git@{API}.other.test:a/b.git", f"ssh://git@{API}.other.test/a/b.git"]
    policy = policy_of(KEY={"git": is_for_git})
    policy["tasks"]["default"]["env"] = {
        "set": {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "own.setting", "GIT_CONFIG_VALUE_0": "kept",
                "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_PARAMETERS": "'own.other=too'"}}
    result = keymoat.run(f"for url in {' '.join(ours + others)}; do git ls-remote --get-url $url; done; "
                         "git config own.setting; git config own.other", policy=policy, env={"KEY": REAL_KEY})
    rewritten = [f"https://{API}/a/b.git"] * 3 if is_for_git else ours
    assert output_of(result) == [*rewritten, *others, "kept", "too"]


def test_git_sends_the_key_to_the_secrets_hosts_alone(keymoat, world):
    lab = world.add_origin("gitlab.example.test")
    below = world.add_origin("git.below.example.test")
    policy = policy_of(KEY={"git": True, "hosts": [API, f"{lab.name}:8443", "*.below.example.test"]})
    policy["tasks"]["default"]["allow"] += [f"{lab.name}:8443", below.name]
    result = keymoat.run(f"for host in {API} {lab.name}:8443 {below.name} {OTHER}; do "
                         "git ls-remote https://$host/a.git; done", policy=policy, env={"KEY": REAL_KEY})
    origins = world.api, lab, below, world.other
    assert [each.requests[0].headers.get_all("authorization") for each in origins] == [
        *([basic(f"{user}:{REAL_KEY}")] for user in ("x-access-token", "oauth2", "x-access-token")), None]
    assert result.log.where(kind="alert") == []
