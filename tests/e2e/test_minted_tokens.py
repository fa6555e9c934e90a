"""`type: oauth2`: the proxy gets and renews the tokens, and the sandbox has one fake for them all."""

import base64
import contextlib
import fcntl
import json
import signal

import pytest

from harness.clients import REAL_KEY, Reply, output_of, request
from harness.clock import InsideWithClock
from harness.oauth import AUTH, HOUR_S, TOKEN_URL, TokenEndpoint, access_token, refresh_token
from harness.process import ordinary_user
from harness.streams import ConnectProxy
from harness.world import API

UNAVAILABLE = (503, "secret-unavailable")
CALL_API = request("curl", f"https://{API}/", key_in="x-api-key")


@pytest.fixture
def endpoint(world):
    return TokenEndpoint(world)


def policy_of(task=(), **secret):
    """Unless it has a refresh token, the client's secret is in $KEY."""
    secret = {"type": "oauth2", "token_url": TOKEN_URL, "client_id": "the app", "hosts": [API], **secret}
    return {"secrets": {"KEY": secret},
            "tasks": {"default": {"secrets": ["KEY"], "allow": [API], **dict(task)}}}


@pytest.fixture
def start(keymoat):
    with contextlib.ExitStack() as stack:
        yield lambda **settings: stack.enter_context(
            InsideWithClock(keymoat, options=[], policy=policy_of(**settings)))


@pytest.fixture
def token_file(keymoat):
    return keymoat.write(keymoat.home / "tokens/refresh", refresh_token(0) + "\n", 0o600)


def send(inside, path="/"):
    return inside.http1().send(path, headers={"authorization": f"Bearer {inside.key}"})


def ask(inside, path="/"):
    return send(inside, path).response()


def token_used(inside, world):
    """The number of the token that the API gets with one more request."""
    assert ask(inside).status == 200
    numbered = [f"Bearer {access_token(n)}" for n in range(99)]
    return numbered.index(world.api.requests[-1].headers["authorization"])


def message_of(response):
    assert response.refusal == UNAVAILABLE
    return json.loads(response.body)["error"]["message"]


def test_client_credentials_are_traded_once_for_many_requests(start, world, endpoint):
    inside = start(scope=["read", "a:b"])
    assert endpoint.origin.connections == []
    endpoint.hold()
    calls = [send(inside) for _ in range(8)]
    endpoint.await_requests(1)
    inside.settle()
    endpoint.release()
    assert [call.response().status for call in calls] == [200] * 8
    assert token_used(inside, world) == 1
    assert endpoint.forms == [{"grant_type": "client_credentials", "scope": "read a:b"}]
    basic = base64.b64encode(f"the%20app:{REAL_KEY}".encode()).decode()
    assert endpoint.origin.requests[0].headers["authorization"] == f"Basic {basic}"
    log = inside.finish()
    fetch = log.one(kind="fetch", decision="allow", host=AUTH, method="POST", path="/oauth/token")
    assert fetch["secrets"] == ["KEY"] and log.one(kind="fetched", fetch=fetch["fetch"])["status"] == 200
    assert REAL_KEY not in log.text and access_token(1) not in log.text


def test_the_client_can_be_named_in_the_body(start, world, endpoint):
    assert token_used(start(client_auth="body"), world) == 1
    assert endpoint.forms == [
        {"grant_type": "client_credentials", "client_id": "the app", "client_secret": REAL_KEY}]
    assert "authorization" not in endpoint.origin.requests[0].headers


def test_the_request_is_on_record_before_it_arrives(start, endpoint):
    inside = start()
    endpoint.hold()
    send(inside)
    endpoint.await_requests(1)
    assert inside.run.log.where(kind="fetch") and not inside.run.log.where(kind="fetched")


def test_requests_go_on_with_the_old_token_while_it_is_renewed(start, world, endpoint):
    inside = start()
    assert token_used(inside, world) == 1
    inside.advance(HOUR_S - 50)
    endpoint.hold()
    assert [token_used(inside, world) for _ in range(3)] == [1, 1, 1]
    endpoint.await_requests(2)
    endpoint.release()
    inside.run.wait_for_record(kind="fetched", fetch=2)
    assert token_used(inside, world) == 2
    inside.advance(HOUR_S)
    assert token_used(inside, world) == 3 and len(endpoint.forms) == 3


@pytest.mark.parametrize("expires_in, life_s", [(None, 300), (0, 300), (-5, 300), ("soon", 300), ("600", 600),
                                                (600.5, 600), (10 ** 30, 24 * HOUR_S)])
def test_an_odd_lifetime(start, world, endpoint, expires_in, life_s):
    endpoint.fields["expires_in"] = expires_in
    inside = start()
    assert token_used(inside, world) == 1
    inside.advance(life_s - 100)
    assert token_used(inside, world) == 1
    inside.advance(100)
    assert token_used(inside, world) == 2


def test_a_401_brings_a_new_token_but_many_do_not_flood_the_endpoint(start, world, endpoint):
    world.api.on("/no")(lambda exchange: exchange.reply(401))
    inside = start()
    assert token_used(inside, world) == 1
    assert ask(inside, "/no").status == 401
    assert token_used(inside, world) == 2
    for _ in range(30):
        assert ask(inside, "/no").status == 401
        inside.advance(10)
    assert 4 <= len(endpoint.forms) <= 9


def test_a_failing_endpoint_is_left_alone_for_longer_and_longer(start, world, endpoint):
    endpoint.failure = 401, json.dumps({"error": "invalid_client", "error_description": REAL_KEY})
    inside = start()
    for _ in range(30):
        assert message_of(ask(inside)) == (
            "keymoat: secret KEY: the token endpoint answered 401, invalid_client.")
        inside.advance(2)
    assert 4 <= len(endpoint.forms) <= 8 and world.api.connections == []
    endpoint.failure = None
    inside.advance(60)
    assert token_used(inside, world) == 1


def test_retry_after_is_heeded_and_a_valid_token_outlasts_a_failed_renewal(start, world, endpoint):
    inside = start()
    assert token_used(inside, world) == 1
    endpoint.failure = 429, "", {"retry-after": "200"}
    inside.advance(HOUR_S - 50)
    assert token_used(inside, world) == 1
    inside.run.wait_for_record(kind="fetched", status=429)
    assert token_used(inside, world) == 1
    inside.advance(100)
    assert "429" in message_of(ask(inside)) and len(endpoint.forms) == 2


@pytest.mark.parametrize("failure, words", [
    ((302, "", {"location": "https://other.example.test/"}), "no redirect is followed"),
    ((200, f"<p>{REAL_KEY}"), "not in JSON"),
    ((200, "[]"), "no access_token"),
    ((400, json.dumps({"error": REAL_KEY})), "answered 400."),
    ((200, json.dumps({"access_token": "made-up\r\nx-more: 1"})), "line break"),
    ((200, json.dumps({"access_token": "x" * 200000})), "over the limit of 128 KiB"),
])
def test_an_answer_that_is_no_use(start, world, endpoint, failure, words):
    endpoint.failure = failure
    inside = start()
    message = message_of(ask(inside))
    assert words in message and "made-up" not in message + inside.finish().text
    assert world.api.connections == world.other.connections == []


def test_a_silent_endpoint_times_out(start, endpoint):
    inside = start()
    endpoint.hold()
    call = send(inside)
    endpoint.await_requests(1)
    inside.advance(16)
    assert "no whole answer within 15 s" in message_of(call.response())


def test_the_endpoint_is_verified(start, endpoint):
    endpoint.origin.present("wrong-name")
    assert "no verified TLS" in message_of(ask(start()))
    assert endpoint.origin.received == b""


def test_the_endpoint_passes_the_address_guard(start, world):
    endpoint = TokenEndpoint(world, world.add_origin(AUTH, "10.9.8.7"))
    inside = start()
    assert "private address" in message_of(ask(inside))
    assert endpoint.origin.connections == []
    assert inside.finish().one(kind="fetch", decision="deny")["code"] == "private-address"
    assert token_used(start(task={"private": ["10.9.8.7/32"]}), world) == 1


def test_the_endpoint_is_never_a_metadata_address(keymoat, start, world):
    endpoint = TokenEndpoint(world, world.add_origin(AUTH, "169.254.169.254"))
    inside = start(task={"private": ["0.0.0.0/0"]})
    assert ask(inside).refusal == (503, "secret-unavailable") and endpoint.origin.connections == []
    assert inside.finish().one(kind="fetch", decision="deny")["code"] == "metadata"
    assert keymoat.outside(f"curl -sS https://{AUTH}/").stdout == endpoint.origin.greeting


def test_the_endpoint_is_reached_through_the_upstream_proxy(keymoat, world, endpoint):
    hosts = {API: world.api.address, AUTH: endpoint.origin.address}
    corporate = world.enter_context(contextlib.closing(ConnectProxy("10.9.8.7", 3128, hosts)))
    policy = {**policy_of(), "upstream": {"proxy": "http://10.9.8.7:3128"}}
    assert Reply.of(keymoat.run(CALL_API, policy=policy, env={"KEY": REAL_KEY})).status == 200
    assert corporate.lines == [f"CONNECT {host}:443 HTTP/1.1" for host in (AUTH, API)]


def test_the_endpoint_may_speak_http2(start, world, endpoint):
    endpoint.origin.offer_http2()
    assert token_used(start(), world) == 1
    assert endpoint.origin.requests[0].version == "HTTP/2"


def test_the_sandbox_gets_no_way_to_the_token_host(start, world, endpoint):
    inside = start()
    assert token_used(inside, world) == 1
    assert inside.http1(AUTH).ask().refusal == (403, "host-not-allowed")
    assert len(endpoint.origin.requests) == 1


def test_no_token_or_secret_comes_back_in(start, world, endpoint, token_file):
    real = [REAL_KEY, access_token(1), access_token(2), *map(refresh_token, range(3))]
    world.api.on("/echo")(lambda exchange: exchange.reply(200, iter([" ".join(real).encode()])))
    inside = start(**{"from": "env:KEY", "refresh_token": f"file:{token_file}"})
    assert token_used(inside, world) == 1
    inside.advance(HOUR_S)
    echoed = ask(inside, "/echo").body.decode().split()
    assert echoed[1:3] == [inside.key] * 2 and len(echoed) == len(real) and not set(echoed) & set(real)


def test_the_other_tokens_in_a_refresh_token_s_file_stay_out_too(keymoat, world, endpoint):
    saved = {"refresh_token": refresh_token(0), "access_token": access_token(0), "user": "someone"}
    path = keymoat.write(keymoat.home / "tokens/all.json", json.dumps(saved))
    world.api.on("/")(lambda exchange: exchange.reply(200, iter([access_token(0).encode()])))
    result = keymoat.run(f'cat {path}; curl -sf -H "x-api-key: $KEY" https://{API}',
                         policy=policy_of(refresh_token=f"json:{path}#/refresh_token"))
    assert result.status == 0 and "someone" in result.stdout and "made-up" not in result.stdout
    assert json.loads(path.read_text()) == {**saved, "refresh_token": refresh_token(1)}
    assert keymoat.cli("log", "verify", *result.log_paths).status == 0


def test_a_source_that_fails_stops_the_launch(keymoat, endpoint):
    for secret in ({}, {"refresh_token": f"file:{keymoat.home}/missing"}):
        result = keymoat.run("echo ran", policy=policy_of(**secret))
        assert (result.status, result.stdout) == (125, "") and "secret KEY" in result.stderr
    assert output_of(keymoat.run('echo "[$KEY]"', policy=policy_of(optional=True))) == ["[]"]


def test_a_rotated_refresh_token_is_saved_before_the_access_token_is_used(start, world, endpoint, token_file):
    seen = []
    world.api.on("/")(lambda exchange: (seen.append(token_file.read_text()), exchange.reply(200)))
    inside = start(refresh_token=f"file:{token_file}")
    assert token_used(inside, world) == 1
    inside.advance(HOUR_S)
    assert token_used(inside, world) == 2
    assert seen == [refresh_token(1) + "\n", refresh_token(2) + "\n"]
    assert endpoint.forms[0] == {"grant_type": "refresh_token", "refresh_token": refresh_token(0),
                                 "client_id": "the app"}


def test_a_refresh_token_that_is_not_rotated_is_left_alone(start, world, endpoint, token_file):
    endpoint.fields["refresh_token"] = refresh_token(0)
    inode = token_file.stat().st_ino
    assert token_used(start(refresh_token=f"file:{token_file}"), world) == 1
    assert token_file.stat().st_ino == inode


def test_concurrent_runs_take_turns_with_a_refresh_token(start, endpoint, token_file):
    runs = [start(refresh_token=f"file:{token_file}") for _ in range(3)]
    endpoint.hold()
    calls = [send(inside) for inside in runs]
    endpoint.await_requests(1)
    with token_file.open() as file, pytest.raises(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    endpoint.release()
    assert [call.response().status for call in calls] == [200] * 3
    assert [form["refresh_token"] for form in endpoint.forms] == [refresh_token(n) for n in range(3)]


@pytest.mark.parametrize("ending", ["exit", "cap", "launcher-lost"])
def test_a_run_that_ends_in_mid_renewal_still_saves_the_token(keymoat, world, endpoint, token_file, ending):
    endpoint.hold()
    command = f'curl -s -H "x-api-key: $KEY" https://{API} & read path; curl -s https://{API}/$path'
    policy = policy_of({"caps": {"log": "30K"}}, refresh_token=f"file:{token_file}")
    run = keymoat.start(command, policy=policy)
    endpoint.await_requests(1)
    if ending == "launcher-lost":
        run.signal(signal.SIGKILL)
    else:
        run.write(b"[1-999]\n" if ending == "cap" else b"\n")
    run.wait_for_record(kind="response", req=1)  # its network is gone
    endpoint.release()
    assert run.wait_for_record(kind="exit")["cause"] == ending
    assert token_file.read_text() == refresh_token(1) + "\n"
    run.wait()


@pytest.mark.parametrize("user", [ordinary_user()])
def test_a_refresh_token_that_cannot_be_saved_is_kept_until_it_can(start, world, endpoint, token_file):
    inside = start(refresh_token=f"file:{token_file}")
    token_file.parent.chmod(0o500)
    assert "can't be saved" in message_of(ask(inside))
    inside.advance(60)
    assert "can't be saved" in message_of(ask(inside))
    assert len(endpoint.forms) == 1 and world.api.connections == []
    token_file.parent.chmod(0o700)
    inside.advance(60)
    assert token_used(inside, world) == 2
    assert token_file.read_text() == refresh_token(2) + "\n"


def test_a_rotated_token_from_a_command_lasts_for_the_run_with_a_warning(start, world, endpoint, token_file):
    inside = start(refresh_token=f"exec:cat {token_file}")
    assert token_used(inside, world) == 1
    inside.advance(HOUR_S)
    assert token_used(inside, world) == 2
    inside.finish()
    assert inside.run.stderr.count("will be lost when this run ends") == 1
