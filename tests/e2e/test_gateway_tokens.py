"""Tokens: who gets one, how one ends, and what replicas and later runs make of it."""

import contextlib
import os
import re
import resource

import pytest

from harness import aws
from harness.call import Broken
from harness.clients import REAL_KEY
from harness.clock import MINUTE_S, Clock
from harness.control import Control
from harness.gateway import POLICY, Gateway, Token, ca_of
from harness.oauth import TOKEN_URL, CodexLogin, TokenEndpoint
from harness.process import NOBODY
from harness.sources import private
from harness.usage import all_descriptors
from harness.world import API, OTHER

REVOKED = (407, "token-revoked")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as several users")


def policy_with(task=(), secret=(), **more):
    return {"secrets": {"KEY": {"hosts": [API], **dict(secret)}},
            "tasks": {"default": {**POLICY["tasks"]["default"], **dict(task)}}, **more}


def offline(keymoat, policy, *options, **settings):
    return keymoat.cli("token", *options, policy={"ca": str(ca_of(keymoat)), **policy}, **settings)


def open_stream(gateway, token, world):
    world.api.on("/stream")(lambda exchange: (exchange.begin(200), exchange.stall()))
    call = gateway.http1(token).send("/stream")
    assert call.head().status == 200
    return call


def assert_cut(call):
    with pytest.raises(Broken):
        b"".join(call.pieces)


def run_of(gateway, token):
    return gateway.server.log.where(kind="run", token=token.id)[-1]["run"]


def end_of(gateway, token):
    return gateway.server.wait_for_record(kind="exit", run=run_of(gateway, token))


def test_the_lines_that_token_prints(keymoat):
    policy = policy_with({"env": {"set": {"CI": "a b", "NO_PROXY": "own", "HTTPS_PROXY": "elsewhere"}}})
    policy["tasks"].update(broken={"env": {"set": {"TWO": "a\nb"}}}, tooled={"tools": {"t": {}}},
                           gated={"commands": ["ls"]}, lax={"caps": {"wall": "1m", "best_effort": True}})
    with Gateway(keymoat, policy, env={"KEY": "sk-ant-api03-" + "r" * 40}) as gateway:
        token = gateway.token()
        url = f"http://keymoat:{token.text}@{gateway.address}"
        assert re.fullmatch(r"km1\.[\w-]+\.[\w-]{43} [0-9a-f]{16} sk-ant-api03-\w{40}",
                            f"{token.text} {token.id} {token.key}") and "rrrrrrrr" not in token.key
        assert token.env == {
            "HTTP_PROXY": url, "HTTPS_PROXY": url, "http_proxy": url, "https_proxy": url, "NO_PROXY": "own",
            "no_proxy": "localhost,127.0.0.1,::1", "NODE_USE_ENV_PROXY": "1", "CI": "a b", "KEY": token.key,
            "KEYMOAT_TOKEN": token.text, "KEYMOAT_TOKEN_ID": token.id}
        moved = gateway.token("--proxy", "http://[2001:db8::1]:3128/", "--ca-file", "c.pem",
                              "--ca-path", "/c")
        assert moved.env["https_proxy"].endswith("@[2001:db8::1]:3128")
        assert moved.env["SSL_CERT_FILE"] == moved.env["NODE_EXTRA_CA_CERTS"] == "/c"
        assert (keymoat.project / "c.pem").read_text() == (gateway.ca / "ca.pem").read_text()

        for options, status, cause in [
                ("--task broken", 2, "TWO holds a line break"), ("--task gated", 2, "can't apply: commands"),
                ("--task unknown", 1, "no task 'unknown'"), ("--task tooled", 1, "tool"),
                ("--ttl 0s", 2, "more than zero"), ("--ttl 400d", 2, "366d"), ("--ttl 5", 2, "--ttl"),
                ("--proxy host", 2, "HOST:PORT"), ("--proxy https://host:1", 2, "HOST:PORT"),
                ("--policy p.yaml", 2, "not both")]:
            result = gateway.server.cli("token", *options.split())
            assert (result.status, result.stdout) == (status, "") and cause in result.stderr, options

        tooled, lax = gateway.token("--task", "tooled", "--tool", "t"), gateway.token("--task", "lax")
        assert "going without wall" in lax.stderr
        for each in (tooled, lax):
            assert gateway.http1(each).ask().refusal == (403, "host-not-allowed")
        log = gateway.server.log
        assert log.one(kind="run", token=tooled.id)["tool"] == log.one(for_tool="t")["for_tool"]
        assert log.one(kind="cap", task="lax", action="skip")["cap"] == "wall"


def test_a_token_needs_a_lasting_ca_and_an_address(keymoat):
    assert "ca init" in keymoat.cli("token", "--proxy", "p:1", policy=POLICY).stderr
    refused = keymoat.cli("serve", "--socket", "socket", "--listen", "127.0.0.1:18099", policy=POLICY)
    assert refused.status == 2 and "ca init" in refused.stderr
    assert "give --proxy" in offline(keymoat, POLICY).stderr
    server = keymoat.serve({**POLICY, "ca": str(ca_of(keymoat))}, ["--listen", "0.0.0.0:18099"])
    assert "give --proxy" in server.cli("token").stderr
    assert "KEY is not set" in server.cli("token", "--proxy", "p:1").stderr
    assert server.log.where(kind="token") == []


def test_replicas_agree_on_fakes_whatever_shape_their_keys_have(keymoat, world):
    TokenEndpoint(world)
    login = CodexLogin()
    secrets = {"KEY": {}, "AWS": {"type": "aws"}, "ABSENT": {"optional": True},
               "CRM": {"type": "oauth2", "token_url": TOKEN_URL, "client_id": "app"},
               "LOGIN": {"type": "login", "from": f"json:{login.save(keymoat)}#{login.pointer}"}}
    policy = {"secrets": {name: {"hosts": [API], **secret} for name, secret in secrets.items()},
              "tasks": {"default": {"secrets": list(secrets), "allow": [API]}}}
    first = {"KEY": "ghp_" + "a" * 36, "CRM": "client-secret-1", **aws.REAL}
    second = {"KEY": "sk-" + "b" * 70, "CRM": "client-secret-2",
              "AWS_ACCESS_KEY_ID": "AKIASOMEBODYELSE234567", "AWS_SECRET_ACCESS_KEY": "theirs" * 8}

    def check(gateway, token, real):
        client = gateway.http1(token)
        for name, value in [("KEY", real["KEY"]), ("LOGIN", login.access_token), ("CRM", "made-up-ACCESS")]:
            assert client.ask(headers={"x-api-key": token.env[name]}).status == 200
            assert world.api.requests[-1].headers["x-api-key"].startswith(value)
        assert client.ask(headers=aws.Signer(token.env).headers(API)).status == 200
        aws.Signer.check(world.api.requests[-1], real)

    with Gateway(keymoat, policy, env=first) as one:
        token = one.token()
        keyless = Token(offline(keymoat, policy, "--proxy", one.address, env={"HOME": None}))
        assert "ABSENT" not in token.env and token.key.startswith("ghp_") and len(keyless.key) == 48
        assert "secret KEY: its fake lacks" in keyless.stderr and keyless.env["LOGIN"].count(".") == 2
        check(one, token, first)
        check(one, keyless, first)
        login = CodexLogin(10 ** 9)
        login.save(keymoat)
        with Gateway(keymoat, policy, env=second, workers=3) as two:
            check(two, token, second)
            assert run_of(one, token) != run_of(two, token)


def test_a_reload_ends_the_tokens_that_it_voids(keymoat, world):
    policy = {**POLICY, "tasks": {name: POLICY["tasks"]["default"] for name in ("default", "b", "c", "d")}}
    with Gateway(keymoat, policy) as gateway:
        tokens = [gateway.token("--task", name) for name in ("default", "default", "b", "c", "d")]
        kept, *voided = tokens
        client = gateway.http1(kept)
        calls = [open_stream(gateway, each, world) for each in voided]
        task = policy["tasks"]["default"]
        tasks = {"default": task, "b": {**task, "commands": []}, "c": {**task, "users": ["12345"]}}
        gateway.reload({**policy, "revoked": [voided[0].id], "tasks": tasks})
        for token, call, cause in zip(voided, calls, ["is revoked", "commands", "'users'", "no task 'd'"]):
            assert_cut(call)
            response = gateway.knock(token.headers)
            assert response.refusal == REVOKED and cause in response.body.decode()
        assert end_of(gateway, voided[0])["cause"] == "revoked"
        assert gateway.server.wait_for_record(code="token-revoked")["token"] == voided[0].id
        assert client.ask().status == gateway.call(kept).status == 200
        assert len(gateway.server.log.where(kind="run", token=kept.id)) == 1

        gateway.reload(policy)
        call = open_stream(gateway, voided[0], world)
        assert keymoat.cli("ca", "init", "new-ca").status == 0
        gateway.reload({**policy, "ca": str(keymoat.project / "new-ca")})
        assert_cut(call)
        assert gateway.knock(kept.headers).refusal == (407, "token-invalid")


def test_new_sources_get_a_new_run_with_the_same_fake_and_count(keymoat, world):
    caps = {"caps": {"requests": 3}}
    with Gateway(keymoat, policy_with(caps), env={"KEY": REAL_KEY, "NEXT": "another-made-up-key"}) as gateway:
        token = gateway.token()
        assert gateway.call(token).status == 200
        first = run_of(gateway, token)
        gateway.reload(policy_with(caps, {"from": "env:NEXT"}))
        assert gateway.call(token).status == 200
        gateway.reload(policy_with(caps, {"from": "env:NEXT", "hosts": [API, OTHER]}))
        assert gateway.http1(token, OTHER).ask(headers={"x-api-key": token.key}).status == 200
        assert gateway.call(token).refusal == (403, "cap-reached")
        sent = [each.headers["x-api-key"] for each in world.api.requests + world.other.requests]
        assert sent == [REAL_KEY] + ["another-made-up-key"] * 2
        assert gateway.server.wait_for_record(kind="exit", run=first)["cause"] == "reload"


def test_idling_ends_a_run_but_not_its_count_and_expiry_cuts_it(keymoat, world):
    clock = Clock(keymoat)
    policy = policy_with({"caps": {"requests": 2}})
    policy["tasks"]["watched"] = {"allow": [API], "monitor": {"upload": {"over": "1M"}}}
    with Gateway(keymoat, policy, env={"KEY": REAL_KEY, **clock.env}, workers=1) as gateway:
        def wait_for_end(run):
            """Each step stays well within the time that a connection has for its head."""
            with Control(gateway.server.socket) as control:
                for _ in range(60 * 6):
                    if ended := gateway.server.log.where(kind="exit", run=run):
                        return ended[0]["cause"]
                    clock.advance(10)
                    control.ask("hello")
            return gateway.server.wait_for_record(kind="exit", run=run)["cause"]

        token, watched = gateway.token("--ttl", "90m"), gateway.token("--task", "watched", "--ttl", "1d")
        for each in (token, watched):
            with contextlib.closing(gateway.plain()) as client:
                headers = {**each.headers, "Connection": "close"}
                assert client.ask(f"http://{API}/", headers=headers).status == 200 and client.is_closed()
        assert wait_for_end(run_of(gateway, token)) == "idle"
        call = open_stream(gateway, token, world)
        assert gateway.call(token).refusal == (403, "cap-reached")
        clock.advance(90 * MINUTE_S)
        assert gateway.knock(token.headers).refusal == (407, "token-expired")
        assert_cut(call)
        assert end_of(gateway, token)["cause"] == "expired"
        assert gateway.server.log.where(kind="exit", task="watched") == []


def test_coming_again_undoes_no_kill_and_no_freeze(keymoat, world):
    with Gateway(keymoat, policy_with({"monitor": {"tripwire": {"action": "kill"}}})) as gateway:
        killed, thief, frozen = tokens = [gateway.token() for _ in range(3)]
        calls = [open_stream(gateway, each, world) for each in tokens]
        assert gateway.server.cli("kill", run_of(gateway, killed)).status == 0
        with pytest.raises(Broken):
            gateway.http1(thief, OTHER).ask(headers={"x-api-key": thief.key})
        assert gateway.server.cli("freeze", run_of(gateway, frozen)).status == 0
        gateway.reload(policy_with(secret={"hosts": [API, OTHER]}))

        for token, call, cause in zip(tokens, calls, ["operator", "monitor"]):
            assert_cut(call)
            assert gateway.knock(token.headers).refusal == REVOKED
            end = end_of(gateway, token)
            assert (end["cause"], end["status"]) == (cause, 137)
        held = gateway.http1(frozen).send("/held")
        assert gateway.server.wait_for_record(path="/held")["run"] == run_of(gateway, frozen)
        assert len(gateway.server.log.where(kind="run", token=frozen.id)) == 1
        assert len(world.api.requests) == 3
        assert gateway.server.cli("thaw", run_of(gateway, frozen)).status == 0
        assert held.response().status == 200


def test_a_key_that_cannot_be_loaded_stops_only_its_own_tokens(keymoat):
    path = private(keymoat, "key", REAL_KEY)
    policy = policy_with(secret={"from": f"file:{path}"})
    policy["tasks"]["keyless"] = {"allow": [API]}
    with Gateway(keymoat, policy) as gateway:
        token, other = gateway.token(), gateway.token("--task", "keyless")
        away = path.rename(path.with_suffix(".away"))
        assert gateway.knock(token.headers).refusal == (503, "secret-unavailable")
        assert gateway.http1(other).ask().status == 200
        away.rename(path)
        assert gateway.call(token).status == 200
        assert gateway.server.log.one(code="secret-unavailable")["token"] == token.id
        gateway.server.stop()
        assert keymoat.cli("log", "verify", gateway.server.log_path).status == 0


def test_those_who_wait_for_a_key_hold_only_their_runs_share_of_descriptors(keymoat):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))

    path = private(keymoat, "key", REAL_KEY)
    policy = policy_with(secret={"from": f"exec:cat {path}", "timeout": "10m"})
    policy["tasks"]["keyless"] = {"allow": [API]}
    with all_descriptors(), Gateway(keymoat, policy, workers=1, preexec_fn=limit) as gateway:
        neighbour = gateway.token("--task", "keyless")
        assert gateway.http1(neighbour).ask().status == 200
        with Control(gateway.server.socket) as control:
            tokens = [control.ask("token", task="default")["token"] for _ in range(18)]
        path.unlink()
        os.mkfifo(path)
        for token in tokens * 60:
            gateway.tcp().sendall(
                f"CONNECT {API}:443 HTTP/1.1\r\nProxy-Authorization: Bearer {token}\r\n\r\n".encode())
        assert gateway.http1(neighbour).ask().status == 200
        assert "waiting" in gateway.server.wait_for_record(kind="connect", code="rate-limited")["reason"]


@needs_root
def test_a_token_is_its_issuers(keymoat):
    policy = {**POLICY, "tasks": {**POLICY["tasks"], "theirs": {"allow": [API], "users": [str(NOBODY)]}}}
    with Gateway(keymoat, policy) as gateway:
        assert gateway.server.cli("token", user=NOBODY).status == 1
        assert offline(keymoat, policy, "--task", "theirs", "--proxy", "p:1").status == 1
        token = gateway.token("--task", "theirs", user=NOBODY)
        assert gateway.http1(token).ask().status == 200
        assert gateway.server.log.one(kind="run", token=token.id)["uid"] == NOBODY
        assert gateway.server.wait_for_record(kind="control", op="token")["uid"] == NOBODY
