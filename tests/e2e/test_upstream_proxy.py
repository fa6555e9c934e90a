"""`upstream.proxy`: all that is allowed goes through a corporate proxy, and nothing goes around it."""

import base64
import contextlib
import os

import pytest

from harness.clients import REAL_KEY, WITH_KEY, Reply, output_of, request, script
from harness.process import descendants, descriptors_of
from harness.streams import ConnectProxy, StreamServer
from harness.world import ADDRESSES
from test_processes import memory_holds

PROXY_ADDRESS, URL = "10.9.8.7", "http://proxy.corp.test:3128"
PASSWORD = "made-up:pass/word-0123456789"
LOGIN = f"someone:{PASSWORD}"
BASIC = base64.b64encode(LOGIN.encode()).decode()
URL_WITH_LOGIN = URL.replace("//", f"//{LOGIN.replace('/', '%2F')}@")
GET_API = request("curl", "https://api.example.test/")


@pytest.fixture
def corporate(world):
    world.resolver.set("proxy.corp.test", PROXY_ADDRESS)
    return world.enter_context(contextlib.closing(ConnectProxy(PROXY_ADDRESS, 3128, dict(ADDRESSES))))


def policy_of(*rules, **upstream):
    return {"tasks": {"default": {"allow": list(rules or ["api.example.test"])}},
            "upstream": {"proxy": URL, **upstream}}


@pytest.mark.both_users
def test_allowed_traffic_goes_through_it_and_denied_traffic_never_reaches_it(keymoat, world, corporate):
    urls = "https://api.example.test api.example.test https://api.example.test:8443 denied.example.test"
    result = keymoat.run(f"for url in {urls}; do curl -so /dev/null -w '%{{http_code}}\\n' $url; done",
                         policy=policy_of("api.example.test", "api.example.test:8443"))
    assert output_of(result) == ["200", "200", "200", "403"]
    assert corporate.lines == [f"CONNECT api.example.test:{port} HTTP/1.1" for port in (443, 80, 8443)]
    assert corporate.tunnels[0].headers["host"] == "api.example.test:443"
    assert "proxy-authorization" not in corporate.tunnels[0].headers
    assert len(world.api.connections) == 3 and world.denied.connections == []


def test_it_sees_no_key_and_the_origin_is_still_verified(keymoat, world, corporate):
    send_key = request("curl", "https://api.example.test/", key_in="x-api-key")
    assert Reply.of(keymoat.run(send_key, policy=policy_of(), **WITH_KEY)).status == 200
    assert world.api.requests[0].headers["x-api-key"] == REAL_KEY
    assert corporate.tunnels[0].carried and REAL_KEY.encode() not in corporate.tunnels[0].carried
    corporate.hosts[world.api.name] = world.other.address
    assert Reply.of(keymoat.run(send_key, policy=policy_of(), **WITH_KEY)).refusal == (502, "upstream-tls")
    assert world.other.requests == []


@pytest.mark.parametrize("url, code", [("http://proxy.corp.test:3129", "upstream-connect"),
                                       ("http://nowhere.corp.test:3128", "upstream-dns")])
def test_when_it_is_down_there_is_no_direct_connection(keymoat, world, corporate, url, code):
    reply = Reply.of(keymoat.run(GET_API, policy=policy_of(proxy=url)))
    assert reply.refusal == (502, code) and "corp.test" in reply.error["message"]
    assert world.api.connections == []
    assert Reply.of(keymoat.run(GET_API, ["--allow", world.api.name])).status == 200


@pytest.mark.parametrize("answer", [
    b"HTTP/1.1 407 Who are you\r\nProxy-Authenticate: Basic\r\nContent-Length: 0\r\n\r\n",
    b"HTTP/1.1 403 No\r\n\r\n", b"HTTP/1.1 302 Found\r\nLocation: http://api.example.test/\r\n\r\n",
    b"SSH-1.99\r\n", b"HTTP/1.1 5", b""], ids=["407", "403", "302", "not-http", "cut-short", "nothing"])
def test_its_refusal_is_a_502_that_names_it(keymoat, world, corporate, answer):
    corporate.answer = answer
    result = keymoat.run(GET_API, policy=policy_of())
    reply = Reply.of(result)
    assert reply.refusal == (502, "upstream-connect") and "proxy.corp.test" in reply.error["message"]
    assert result.log.one(kind="request", decision="deny")["code"] == "upstream-connect"
    assert len(corporate.tunnels) == 1 and world.api.connections == []


@pytest.mark.parametrize("answer", [b"HTTP/1.0 200 OK\r\n\r\n", b"HTTP/1.1 204 Open\r\n\r\n",
                                    b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n",
                                    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"],
                         ids=["1.0", "204", "length", "chunked"])
def test_bytes_straight_after_its_2xx_belong_to_the_origin(keymoat, world, corporate, answer):
    def talk(sock):
        sock.sendall(b"220 ready\n")
        sock.sendall(sock.recv(4).lower())

    world.enter_context(contextlib.closing(StreamServer(world.api.address, 25, talk)))
    corporate.answer, corporate.awaits_greeting = answer, True
    result = keymoat.run(script("""
        sock = connect(port=25, tls=False)
        print(read_until(sock, b"\\n")); sock.sendall(b"QUIT"); print(read_all(sock))
    """), policy=policy_of({"host": "api.example.test:25", "protocol": "tcp"}))
    assert output_of(result) == ["b'220 ready\\n'", "b'quit'"]
    assert corporate.lines == ["CONNECT api.example.test:25 HTTP/1.1"]
    result.log.one(kind="close", sent=4, received=14)


def test_a_tls_relay_goes_through_it(keymoat, world, ca, corporate):
    keymoat.write("ca.pem", ca.path.read_text())
    result = keymoat.run("curl -sS --cacert ca.pem --capath /nowhere https://api.example.test/",
                         policy=policy_of({"host": "api.example.test", "protocol": "tls"}))
    assert result.stdout == world.api.greeting
    assert corporate.lines == ["CONNECT api.example.test:443 HTTP/1.1"]


def test_an_ipv6_address_is_written_in_brackets(keymoat, world, corporate):
    world.add_origin("2001:db8::9")
    result = keymoat.run(request("curl", "https://[2001:db8::9]/"), policy=policy_of("[2001:db8::9]:443"))
    assert Reply.of(result).status == 200 and corporate.lines == ["CONNECT [2001:db8::9]:443 HTTP/1.1"]


def test_names_are_still_checked_here_unless_only_it_resolves(keymoat, world, corporate):
    world.resolver.set(world.api.name, "10.0.0.5")
    assert Reply.of(keymoat.run(GET_API, policy=policy_of())).refusal == (403, "private-address")
    assert corporate.tunnels == []
    world.resolver.queries.clear()
    assert Reply.of(keymoat.run(GET_API, policy=policy_of(resolve="proxy"))).status == 200
    assert world.resolver.names == {"proxy.corp.test"} and len(corporate.tunnels) == 1


def test_an_address_is_checked_even_when_it_resolves(keymoat, world, corporate):
    world.add_origin("10.0.0.5")
    fetch, policy = request("curl", "http://10.0.0.5/"), policy_of("10.0.0.5", resolve="proxy")
    assert Reply.of(keymoat.run(fetch, policy=policy)).refusal == (403, "private-address")
    assert corporate.tunnels == []
    assert Reply.of(keymoat.run(fetch, ["--private", "10.0.0.5"], policy=policy)).status == 200


def test_its_private_address_is_not_opened_to_the_sandbox(keymoat, corporate):
    result = keymoat.run(request("curl", URL), policy=policy_of("proxy.corp.test:3128"))
    assert Reply.of(result).refusal == (403, "private-address") and corporate.tunnels == []


@pytest.mark.parametrize("resolve", ["local", "proxy"])
def test_pinned_hosts_are_dialled_directly_and_checked(keymoat, world, corporate, resolve):
    policy = policy_of(hosts={world.api.name: world.api.address}, resolve=resolve)
    assert Reply.of(keymoat.run(GET_API, policy=policy)).status == 200
    policy = policy_of(hosts={world.api.name: "127.0.0.1"}, resolve=resolve)
    assert Reply.of(keymoat.run(GET_API, policy=policy)).refusal == (403, "private-address")
    assert corporate.tunnels == []


@pytest.fixture(params=["url", "env", "file"])
def with_login(request, keymoat):
    """The settings of a run whose policy, and the file with the login, lie in the project."""
    upstream = {"url": {"proxy": URL_WITH_LOGIN}, "env": {"proxy_auth": "env:LOGIN"},
                "file": {"proxy_auth": "file:login"}}[request.param]
    if request.param == "file":
        keymoat.write("login", LOGIN + "\n")
    policy = keymoat.write_policy(policy_of(**upstream)).rename(keymoat.project / "policy.yaml")
    return {"policy": policy, "env": {"LOGIN": LOGIN} if request.param == "env" else {}}


def shows_login(text):
    return "word-0123456789" in text or BASIC in text


def test_the_login_goes_to_it_alone(keymoat, world, corporate, with_login):
    result = keymoat.run("curl -fsS http://api.example.test/ https://api.example.test/", **with_login)
    assert result.stdout == world.api.greeting * 2
    assert [tunnel.headers["proxy-authorization"] for tunnel in corporate.tunnels] == [f"Basic {BASIC}"] * 2
    assert not shows_login(world.api.received.decode())


def test_the_password_is_in_no_output_and_no_file_inside(keymoat, corporate, with_login):
    corporate.answer = f"HTTP/1.1 407 Not {LOGIN}\r\nX-Got: {BASIC}\r\n\r\n{LOGIN}".encode()
    look = "cat policy.yaml login; env"
    result = keymoat.run(f"{look}; curl -sSi https://api.example.test/", **with_login)
    assert "upstream-connect" in result.stdout
    assert not shows_login(result.stdout + result.stderr + result.log.text)
    for arguments in ["check"], ["explain", "GET", "https://api.example.test/"]:
        answer = keymoat.cli(*arguments, **with_login)
        assert answer.status == 0 and not shows_login(answer.stdout + answer.stderr)
    assert shows_login(keymoat.outside(look, env=with_login["env"]).stdout)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can read an undumpable process")
def test_the_password_is_not_in_the_memory_of_the_launcher_or_the_sandbox(keymoat, with_login):
    run = keymoat.start("echo ready; read go", **with_login)
    run.read_line()
    others = {run.pid, *descendants(run.pid)} - {run.proxy_pid, run.keeper_pid}
    assert len(others) == 3, "the launcher, init and the command"
    assert not any(memory_holds(pid, "word-0123456789") or memory_holds(pid, BASIC) for pid in others)
    assert not any("memfd" in link for pid in others for link in descriptors_of(pid))
    assert memory_holds(run.proxy_pid, "word-0123456789") or memory_holds(run.proxy_pid, BASIC)


@pytest.mark.parametrize("source", ["env:UNSET", "file:missing"])
def test_a_missing_login_stops_the_launch(keymoat, source):
    result = keymoat.run("echo ran", policy=policy_of(proxy_auth=source))
    assert (result.status, result.stdout) == (125, "") and "upstream.proxy_auth" in result.stderr
