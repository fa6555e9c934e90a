"""`serve --listen`: who gets through the door, and what is done to their traffic."""

import contextlib
import json
import resource
import signal
import socket
import ssl
import threading

import pytest

from harness.call import Broken
from harness.clients import REAL_KEY
from harness.gateway import POLICY, Gateway, basic
from harness.http1 import Http1
from harness.network import TIMEOUT_S
from harness.streams import StreamServer, read_all
from harness.world import API, OTHER

DENIED = "denied.example.test"
MISMATCH = (421, "host-mismatch")


@pytest.fixture
def gateway(keymoat):
    with Gateway(keymoat) as fresh:
        yield fresh


@pytest.mark.both_users
def test_the_main_job_through_a_tunnel(keymoat, gateway, world):
    world.api.on("/echo")(lambda exchange: exchange.reply(200, exchange.request.headers["x-api-key"]))
    token, stranger = gateway.token(), gateway.token()
    headers = {"x-api-key": token.key, "Proxy-Authorization": f"Bearer {token.text}"}
    for client in (gateway.http1(token), gateway.http2(token)):
        assert client.ask("/echo", headers=headers).body == token.key.encode()
    assert [each.headers["x-api-key"] for each in world.api.requests] == [REAL_KEY] * 2
    assert b"proxy-" not in world.api.received.lower()

    assert gateway.http1(token, DENIED).ask(f"/{token.text}").refusal == (403, "host-not-allowed")
    assert gateway.http1(token, OTHER).ask(headers=headers).refusal == (403, "secret-wrong-host")
    assert gateway.http1(stranger).ask(headers=headers).refusal == (403, "foreign-credential")
    assert (len(world.api.requests), world.other.connections, world.denied.connections) == (2, [], [])

    runs = [json.loads(line) for line in gateway.server.cli("ps", "--json").stdout.splitlines()]
    result = gateway.server.stop()
    log = result.log
    start = log.one(kind="run", token=token.id)
    assert {each["run"] for each in runs} == {start["run"], log.one(kind="run", token=stranger.id)["run"]}
    assert (start["uid"], start["task"], list(start["keys"])) == (keymoat.user, "default", ["KEY"])
    assert start["expires"] == log.one(kind="token", token=token.id, uid=keymoat.user)["expires"]
    assert log.one(kind="request", host=DENIED)["path"] == "/[KEYMOAT_TOKEN]"
    assert log.one(kind="connect", host=DENIED)["peer"].startswith("127.0.0.1:")
    assert log.one(kind="exit", run=start["run"])["cause"] == "shutdown"
    assert not any(each in log.text + result.stderr for each in (token.text, token.key, REAL_KEY))
    assert keymoat.cli("log", "verify", gateway.server.log_path).status == 0


def test_without_a_good_token_it_is_407_and_on_record(gateway, world):
    token = gateway.token()
    changed = token.text[:9] + "AB"[token.text[9] == "A"] + token.text[10:]
    cases = [(None, "token-missing"), ("Negotiate abc", "token-missing"), ("Basic !", "token-invalid"),
             (basic("user", "password"), "token-invalid"), (f"Bearer {changed}", "token-invalid"),
             (f"Bearer {token.text[:-1]}", "token-invalid"), (f"Bearer {token.id}", "token-invalid")]
    for credentials, code in cases:
        headers = {"Proxy-Authorization": credentials} if credentials else {}
        posted = gateway.plain().ask(f"http://{API}/", "POST", headers, b"x" * 200_000)
        for response in (gateway.knock(headers), posted):
            assert response.refusal == (407, code)
            assert response.headers["proxy-authenticate"] == 'Basic realm="keymoat"'
            assert json.loads(response.body)["error"]["code"] == code
    half_closed = gateway.plain()
    call = half_closed.begin(f"http://{API}/", "HEAD")
    half_closed.half_close()
    assert call.head().status == 407 and half_closed.is_closed()

    assert gateway.plain().ask("/", headers=token.headers).refusal == (400, "bad-request")
    assert gateway.knock(token.headers, API).refusal == (400, "bad-request")
    assert gateway.plain().raw(b"\x16\x03\x01\x02\x00").response().refusal == (400, "bad-request")
    assert gateway.knock({"x": "y" * 70_000}).refusal == (431, "head-too-large")
    assert world.api.connections == []
    for credentials in (basic(token.text), basic("anyone", token.text), f"bearer  {token.text}"):
        headers = {"Proxy-Authorization": credentials}
        assert gateway.plain().ask(f"http://{API}/", headers=headers).status == 200

    log = gateway.server.stop().log
    refusals = log.where(task="(serve)", kind="connect", decision="deny")
    assert [each["code"] for each in refusals[:2 * len(cases):2]] == [code for _, code in cases]
    assert all(each["peer"].startswith("127.0.0.1:") for each in refusals)
    assert token.text[10:-1] not in log.text


def test_each_plain_request_has_its_own_token_host_and_port(keymoat, world):
    world.other.listen(8080, tls=False)
    tasks = {**POLICY["tasks"], "narrow": {"allow": [f"{OTHER}:8080"]}}
    with Gateway(keymoat, {**POLICY, "tasks": tasks}) as gateway:
        wide, narrow = gateway.token(), gateway.token("--task", "narrow")
        client = gateway.plain()

        def request(token, url, more="", host=None):
            credentials = f"Proxy-Authorization: Bearer {token.text}\r\n" if token else ""
            return (f"POST {url} HTTP/1.1\r\nHost: {host or url.split('/')[2]}\r\n{credentials}{more}"
                    "Proxy-Connection: keep-alive\r\nContent-Length: 4\r\n\r\nbody").encode()

        client.socket.sendall(b"".join([
            request(wide, f"http://{API}:80/1", host=API), request(narrow, f"http://{OTHER}:8080/2"),
            request(wide, f"https://{API}/3", f"x-api-key: {wide.key}\r\n"),
            request(wide, f"http://{OTHER}/4")]))
        assert [client.raw().response().status for _ in range(4)] == [200] * 4
        assert client.raw(request(None, f"http://{API}/5")).response().refusal == (407, "token-missing")

        client = gateway.plain()
        assert client.raw(request(wide, f"http://{API}/6")).response().status == 200
        assert client.raw(request(narrow, f"http://{API}/7")).response().refusal == (403, "host-not-allowed")
        in_the_clear = request(wide, f"http://{API}/8", f"x-api-key: {wide.key}\r\n")
        assert gateway.plain().raw(in_the_clear).response().refusal == (403, "secret-plaintext")
        two_faced = request(wide, f"http://{API}/9", host=OTHER)
        assert gateway.plain().raw(two_faced).response().refusal == MISMATCH

        seen = {each.path: (each.connection.port, each.body)
                for each in world.api.requests + world.other.requests}
        assert seen == {f"/{number}": (port, b"body")
                        for number, port in [(1, 80), (2, 8080), (3, 443), (4, 80), (6, 80)]}
        assert world.api.requests[1].headers["x-api-key"] == REAL_KEY
        assert b"proxy-" not in (world.api.received + world.other.received).lower()
        log = gateway.server.stop().log
        assert [each["path"] for each in log.where(kind="request", task="narrow")] == ["/2", "/7"]


def test_what_goes_through_a_tunnel_must_be_for_its_target(keymoat, world):
    world.add_address("203.0.113.40")
    world.resolver.set("db.example.test", "203.0.113.40")
    allow = [API, {"host": OTHER, "ports": [443], "protocol": "tls"},
             {"host": "db.example.test", "ports": [5432], "protocol": "tcp"}]
    with (Gateway(keymoat, {"tasks": {"default": {"allow": allow}}}) as gateway,
          contextlib.closing(StreamServer("203.0.113.40", 5432, lambda sock: sock.sendall(read_all(sock))))):
        token = gateway.token("--ca-file", "bundle.pem")
        assert gateway.http1(token, API, target=f"{DENIED}:443").ask().refusal == MISMATCH
        assert gateway.http1(token, API, target=f"{OTHER}:443").ask().refusal == MISMATCH
        assert gateway.http1(token, OTHER, target=f"{API}:443").ask().refusal == MISMATCH
        assert Http1(gateway.http1(token).socket, DENIED).ask().refusal == MISMATCH
        assert Http1(gateway.tunnel(token, f"{DENIED}:80"), API).ask().refusal == MISMATCH
        assert Http1(gateway.tunnel(token, f"{API}:53"), API).ask().refusal == (403, "port-not-allowed")
        assert world.api.connections + world.other.connections + world.denied.connections == []

        early = gateway.tunnel(token, f"{API}:80", f"GET / HTTP/1.1\r\nHost: {API}\r\n\r\n".encode())
        assert Http1(early, API).raw().response().status == 200
        database = gateway.tunnel(token, "db.example.test:5432", b"early, ")
        database.sendall(b"late")
        database.shutdown(socket.SHUT_WR)
        assert read_all(database) == b"early, late"

        context = ssl.create_default_context(cafile=token.env["SSL_CERT_FILE"])
        with context.wrap_socket(gateway.tunnel(token, f"{OTHER}:443"), server_hostname=OTHER) as relayed:
            assert "keymoat CA" not in str(relayed.getpeercert()["issuer"])
            assert Http1(relayed, OTHER).ask().body == world.other.greeting.encode()


def test_a_tls_greeting_may_come_with_the_connect(gateway):
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = gateway.context().wrap_bio(incoming, outgoing, server_hostname=API)
    with pytest.raises(ssl.SSLWantReadError):
        tls.do_handshake()
    sock = gateway.tunnel(gateway.token(), early=outgoing.read())
    while tls.version() is None:
        assert incoming.write(sock.recv(1 << 16)) > 0
        with contextlib.suppress(ssl.SSLWantReadError):
            tls.do_handshake()


def test_a_crowd_without_tokens_is_bounded_and_keeps_nobody_out(keymoat):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (512, 512))

    with Gateway(keymoat, preexec_fn=limit) as gateway:
        token = gateway.token()
        established = gateway.http1(token)
        crowd = [gateway.plain() for _ in range(600)]
        for each in crowd[-10:]:
            each.raw(b"CONNECT " + API.encode())
        assert gateway.call(token).status == 200 and established.ask().status == 200
        assert all(each.is_closed() for each in crowd[:400])


def test_a_drain_finishes_what_has_begun(keymoat, world):
    go_on = threading.Event()

    @world.api.on("/slow")
    def slow(exchange):
        exchange.begin(200)
        go_on.wait(TIMEOUT_S)
        exchange.write(b"x" * 500_000)
        exchange.end()

    with Gateway(keymoat, workers=1) as gateway:
        token = gateway.token()
        clients = [gateway.http1(token), gateway.http2(token), gateway.plain()]
        calls = [client.send(url, headers=token.headers)
                 for client, url in zip(clients, ["/slow", "/slow", f"http://{API}/slow"])]
        assert [call.head().status for call in calls] == [200] * 3
        idle = gateway.http1(token)
        assert idle.ask().status == 200
        gateway.server.signal(signal.SIGTERM)
        assert idle.is_closed()
        with pytest.raises(ConnectionRefusedError):
            gateway.tcp()
        go_on.set()
        assert [len(b"".join(call.pieces)) for call in calls] == [500_000] * 3
    result = gateway.server.wait()
    assert result.status == 0 and not any("aborted" in each for each in result.log)
    assert result.log.one(kind="exit", task="default")["cause"] == "shutdown"


def test_a_second_signal_cuts_what_is_left(gateway, world):
    world.api.on("/")(lambda exchange: exchange.stall())
    call = gateway.http1(gateway.token()).send()
    gateway.tcp()
    world.api.wait_for(lambda: world.api.requests)
    assert gateway.server.stop().log.one(kind="exit", task="default")["cause"] == "shutdown"
    with pytest.raises(Broken):
        call.head()
