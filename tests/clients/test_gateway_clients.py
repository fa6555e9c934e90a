"""Real clients with a token, through `serve --listen`; and two replicas behind HAProxy."""

import concurrent.futures
import signal
import socket
import threading
import time
from pathlib import Path

import pytest

from clients.hosts import NAME, basic
from clients.test_git import COMMIT, serve_repository
from harness.clients import REAL_KEY, output_of
from harness.gateway import Gateway, new_address
from harness.network import TIMEOUT_S
from harness.world import API

PROGRAMS = Path(__file__).with_name("programs")
CALL = f'curl -fsS -H "x-api-key: $KEY" https://{API}'
HAPROXY = """
defaults
    mode tcp
    timeout connect 30s
    timeout client 1h
    timeout server 1h
    retries 3
    option redispatch 1
listen keymoat
    bind {}
    server a {}
    server b {}
"""


@pytest.fixture
def gateway(keymoat):
    with Gateway(keymoat) as fresh:
        yield fresh


def as_client(keymoat, token, command):
    """Away from the world's own CA, so that only what came through the gateway is trusted."""
    return output_of(keymoat.outside(command, env=token.env))


def test_curl_requests_and_npm_need_only_the_printed_variables(keymoat, gateway, world):
    world.api.on("/-/ping")(lambda exchange: exchange.reply(200, "{}", {"content-type": "application/json"}))
    token = gateway.token("--ca-file", "ca.pem")
    assert as_client(keymoat, token, f"""set -e
        {CALL}/curl -w '%{{http_version}}\\n'
        {CALL}/anyauth --proxy-anyauth
        curl -fsS --proxy-anyauth -d body http://{API}/plain
        /usr/bin/python3 {PROGRAMS}/copy_requests.py https://{API}/from https://{API}/to
        npm ping --registry https://{API} --//{API}/:_authToken=$KEY --no-update-notifier""") == [
            f"hello from {API}", "2", f"hello from {API}", f"hello from {API}", "200 200"]
    keys = {each.path: each.headers["x-api-key"] or each.headers["authorization"]
            for each in world.api.requests}
    assert keys == {"/curl": REAL_KEY, "/anyauth": REAL_KEY, "/plain": None,
                    **dict.fromkeys(["/from", "/to", "/-/ping"], f"Bearer {REAL_KEY}")}
    log = gateway.server.stop().log
    assert len(log.where(code="token-missing")) == 2 and len(log.where(kind="request")) == 6


def test_java_answers_the_407(keymoat, gateway):
    assert as_client(keymoat, gateway.token("--ca-file", "ca.pem"), f"""set -e
        keytool -importcert -noprompt -file ca.pem -keystore trust.jks -storetype jks -storepass changeit
        java -Djavax.net.ssl.trustStore=trust.jks -Djdk.http.auth.tunneling.disabledSchemes= \
            {PROGRAMS}/ViaProxy.java https://{API}/ http://{API}/""") == [f"hello from {API}"] * 2
    log = gateway.server.stop().log
    assert log.where(code="token-missing") and len(log.where(kind="request", decision="allow")) == 2


def test_git_clones_and_pushes(keymoat, host):
    repository = serve_repository(host, "x-access-token")
    policy = {"secrets": {"KEY": {"hosts": [NAME], "git": True}},
              "tasks": {"default": {"secrets": ["KEY"], "allow": [NAME]}}}
    with Gateway(keymoat, policy) as gateway:
        [pushed] = as_client(keymoat, gateway.token("--ca-file", "ca.pem"), f"""set -e
            git clone -q git@{NAME}:repo.git && cd repo && {COMMIT} --allow-empty -m Second
            git push -q && git rev-parse HEAD""")
    assert output_of(host.workplace.outside(f"cd {repository} && git rev-parse main")) == [pushed]
    assert {each["authorization"] for each in host.stop_nginx()} == {basic("x-access-token")}


def test_two_replicas_behind_haproxy_serve_one_token_and_a_drain_loses_nothing(keymoat, world):
    go_on = threading.Event()
    world.callback(go_on.set)
    world.api.on("/slow")(lambda exchange: (go_on.wait(TIMEOUT_S), exchange.reply(200, "late\n")))
    front = new_address()
    with Gateway(keymoat) as a, Gateway(keymoat) as b, concurrent.futures.ThreadPoolExecutor() as pool:
        config = keymoat.write("haproxy.cfg", HAPROXY.format("fd@0", a.address, b.address))
        with socket.create_server(("127.0.0.1", int(front.split(":")[1]))) as listener:
            keymoat.start_outside(["/usr/sbin/haproxy", "-db", "-f", config], stdin=listener)
        token = a.token("--proxy", front, "--ca-file", "ca.pem")

        def call(path, times):
            return as_client(keymoat, token, f"set -e; for _ in $(seq {times}); do {CALL}{path}; done")

        assert call("/before", 6) == [f"hello from {API}"] * 6
        slow = []
        while not all(each.server.log.where(path="/slow") for each in (a, b)):
            assert len(slow) < 4
            slow.append(pool.submit(call, "/slow", 1))
            world.api.wait_for(lambda: len(world.api.requests) == 6 + len(slow))
        a.server.signal(signal.SIGTERM)
        await_refusal(a)
        assert call("/during", 6) == [f"hello from {API}"] * 6
        go_on.set()
        assert [each.result() for each in slow] == [["late"]] * len(slow)
        assert a.server.wait().status == 0
        assert call("/after", 2) == [f"hello from {API}"] * 2
        logs = [a.server.log, b.server.stop().log]

    assert [each.headers["x-api-key"] for each in world.api.requests] == [REAL_KEY] * (14 + len(slow))
    runs = [log.one(kind="run", token=token.id)["run"] for log in logs]
    assert runs[0] != runs[1]
    for log, run, replica in zip(logs, runs, (a, b)):
        assert log.where(run=run, path="/before", secrets=["KEY"])
        assert keymoat.cli("log", "verify", replica.server.log_path).status == 0
    assert len(logs[1].where(path="/during")) == 6


def await_refusal(gateway):
    deadline = time.monotonic() + TIMEOUT_S
    while True:
        try:
            gateway.tcp().close()
        except ConnectionError:
            return
        assert time.monotonic() < deadline
        time.sleep(0.01)
