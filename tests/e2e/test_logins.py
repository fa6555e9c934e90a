"""`type: login`: a program's credentials file shows fakes, and only the host renews the real tokens."""

import contextlib
import json
import urllib.parse
from pathlib import Path

import pytest

from harness.clients import output_of
from harness.clock import InsideWithClock
from harness.oauth import AUTH, HOUR_S, TOKEN_URL, ClaudeLogin, CodexLogin, TokenEndpoint
from harness.process import descendants
from harness.world import API

both_kinds = pytest.mark.parametrize("kind", [ClaudeLogin, CodexLogin])


def policy_of(keymoat, kind, allow=(), **secret):
    secret = {"type": "login", "from": f"json:{keymoat.home / kind.path}#{kind.pointer}", "hosts": [API],
              "token_url": TOKEN_URL, **secret}
    return {"secrets": {"LOGIN": {name: value for name, value in secret.items() if value is not None}},
            "tasks": {"default": {"secrets": ["LOGIN"], "allow": [API, *allow]}}}


class LoggedIn(InsideWithClock):
    """`fakes` are the tokens in the sandbox's file, in the order of `login.real`."""

    def __init__(self, keymoat, kind=CodexLogin, life_s=HOUR_S, **settings):
        self.login = kind(life_s=life_s)
        path = self.login.save(keymoat)
        super().__init__(keymoat, options=[], policy=policy_of(keymoat, kind, **settings))
        [command] = [pid for pid, name in descendants(self.run.pid).items() if name == "python3"]
        shown = json.loads(Path(f"/proc/{command}/root{path}").read_text())
        self.fakes = list(shown[kind.pointer.split("/")[1]].values())[:len(self.login.real)]

    def call_api(self, path="/"):
        return self.http1().ask(path, headers={"authorization": f"Bearer {self.fakes[0]}"})

    def refresh(self, encode=json.dumps, path="/oauth/token", client=None, **parameters):
        body = encode({"grant_type": "refresh_token", "refresh_token": self.fakes[1], **parameters})
        return (client or self.http1(AUTH)).ask(path, "POST", body=body.encode())


@pytest.fixture
def start(keymoat):
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **settings: stack.enter_context(LoggedIn(keymoat, *arguments, **settings))


@pytest.fixture
def endpoint(world):
    return TokenEndpoint(world)


@both_kinds
@pytest.mark.parametrize("secret", [{}, {"type": None, "token_url": None}], ids=["login", "plain"])
def test_the_file_shows_no_token_though_only_one_is_named(keymoat, kind, secret):
    login = kind()
    command = f"cat {login.save(keymoat)}; echo; env"
    assert all(token in keymoat.outside(command).stdout for token in login.real)
    result = keymoat.run(command, policy=policy_of(keymoat, kind, **secret))
    assert json.loads(output_of(result)[0]).keys() == login.document.keys()
    assert not any(token in result.stdout for token in login.real)


@both_kinds
def test_a_token_renewed_on_the_host_is_used_with_no_restart(keymoat, start, world, endpoint, kind):
    inside = start(kind)
    assert inside.call_api().status == 200
    inside.advance(HOUR_S)
    for _ in range(2):
        response = inside.call_api()
        assert response.refusal == (503, "secret-unavailable")
        assert b"secret LOGIN: the login has expired; renew it on the host" in response.body
    renewed = kind(1, 2 * HOUR_S)
    renewed.save(keymoat)
    inside.advance(1)
    assert inside.call_api().status == 200
    assert [request.headers["authorization"] for request in world.api.requests] == [
        f"Bearer {login.access_token}" for login in (inside.login, renewed)]
    log = inside.finish()
    assert inside.run.stderr.count("keymoat: secret LOGIN: the login has expired") == 1
    assert not any(token in log.text for token in inside.login.real + renewed.real)
    assert endpoint.origin.connections == []


def test_a_401_tells_the_user_what_to_do(start, world):
    world.api.on("/")(lambda exchange: exchange.reply(401))
    inside = start()
    assert [inside.call_api().status for _ in range(2)] == [401, 401]
    inside.finish()
    assert inside.run.stderr.count("got a 401; if that goes on, renew it on the host") == 1


@pytest.mark.parametrize("encode", [json.dumps, urllib.parse.urlencode])
@pytest.mark.parametrize("version", ["http1", "http2"])
def test_a_refresh_gets_only_fakes_and_reaches_nobody(keymoat, start, world, endpoint, encode, version):
    inside = start()
    response = inside.refresh(encode, client=getattr(inside, version)(AUTH), scope='a "b"')
    assert json.loads(response.body) == {
        **dict(zip(["access_token", "refresh_token", "id_token"], inside.fakes)),
        "token_type": "Bearer", "expires_in": 365 * 24 * HOUR_S, "scope": 'a "b"'}
    assert not set(inside.fakes) & set(inside.login.real)
    log = inside.finish()
    assert endpoint.origin.connections == [] and AUTH not in [query.name for query in world.resolver.queries]
    assert "sends nothing" in log.one(kind="request", decision="allow", host=AUTH)["reason"]
    assert log.one(kind="response")["status"] == 200 and not log.where(decision="deny")
    assert json.loads((keymoat.home / CodexLogin.path).read_text()) == inside.login.document


def test_anything_else_at_the_endpoint_is_refused(start, endpoint):
    inside = start(allow=[AUTH, f"{AUTH}:8443"], hosts=[API, AUTH])
    assert inside.refresh(grant_type="authorization_code").refusal == (403, "denied-by-rule")
    for token in ("another", inside.fakes[0], 5):
        assert inside.refresh(refresh_token=token).refusal == (403, "foreign-credential")
    assert inside.refresh(padding="x" * 70000).refusal == (413, "body-too-large")
    for path in ("/oauth/token/", "//oauth/%74oken", "/OAuth/Token;x", "/x/../oauth/token",
                 "/oauth/token.json"):
        assert inside.refresh(path=path).refusal == (403, "denied-by-rule"), path
    assert inside.refresh(client=inside.http1(AUTH, 8443)).refusal == (403, "denied-by-rule")
    for method in ("GET", "POST"):
        assert inside.http1(AUTH).ask("/oauth/token?grant_type=x", method).refusal == (403, "denied-by-rule")
    assert endpoint.origin.connections == []
    assert inside.refresh(path="/oauth/tokens").body.decode() == endpoint.origin.greeting
    assert not any(token.encode() in endpoint.origin.received for token in inside.login.real)


def test_the_rest_of_the_token_host_needs_a_rule(start, endpoint):
    assert start().http1(AUTH).ask().refusal == (403, "host-not-allowed")
    assert endpoint.origin.connections == []


def test_a_refresh_that_is_given_up_halfway_leaves_nothing_behind(start):
    inside = start()
    calls = [inside.http1(AUTH).begin("/oauth/token", "POST", length=100) for _ in range(2)]
    inside.settle()
    calls[0].abort()
    assert inside.refresh().status == 200
    assert len(inside.finish().where(kind="response")) == 3


def test_the_fake_refresh_token_is_never_swapped(start, world):
    inside = start(foreign="allow")
    assert inside.http1().ask(headers={"authorization": f"Bearer {inside.fakes[1]}"}).status == 200
    assert world.api.requests[0].headers["authorization"] == f"Bearer {inside.fakes[1]}"


def test_every_token_of_the_login_is_scrubbed(start, world):
    inside = start()
    world.api.on("/")(lambda exchange: exchange.reply(200, iter([" ".join(inside.login.real).encode()])))
    assert inside.call_api().body.decode().split() == inside.fakes


@pytest.mark.parametrize("method, deny, decision", [("POST", [], "allow"), ("GET", [], "deny"),
                                                    ("POST", [AUTH], "deny")])
def test_explain_knows_that_a_refresh_is_answered(keymoat, method, deny, decision):
    policy = policy_of(keymoat, CodexLogin)
    policy["tasks"]["default"]["deny"] = deny
    assert keymoat.cli("explain", method, TOKEN_URL, policy=policy).stdout.split()[0] == decision
