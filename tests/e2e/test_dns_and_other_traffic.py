"""DNS is answered inside the proxy, and whatever is neither DNS nor HTTP goes nowhere."""

import ipaddress
import socket

import pytest

from harness.clients import CLIENTS, Reply, output_of, request, script

ALLOW_API = ["--allow", "api.example.test"]


@pytest.mark.parametrize("client", CLIENTS)
def test_a_denied_name_is_never_asked_upstream(keymoat, world, client):
    origin = world.add_origin("data.denied.example.test")
    command = request(client, f"http://{origin.name}/")
    result = keymoat.run(command, ALLOW_API)
    assert Reply.of(result).refusal == (403, "host-not-allowed")
    assert result.log.where(kind="dns", decision="deny", host=origin.name, type="A")
    assert world.resolver.queries == []
    keymoat.outside(command)
    assert world.resolver.names == {origin.name}


def test_a_refused_request_to_an_allowed_name_asks_nobody_either(keymoat, world):
    policy = {"tasks": {"default": {"allow": [{"host": "api.example.test", "methods": ["GET"]}]}}}
    assert Reply.of(keymoat.run(request("curl", "https://api.example.test", "POST"),
                                policy=policy)).status == 403
    assert world.resolver.queries == []


@pytest.mark.parametrize("transport", ["+notcp", "+tcp"])
@pytest.mark.parametrize("server", ["", "@203.0.113.53", "@2001:db8::53", "@127.0.0.53"])
def test_any_resolver_that_is_asked_is_the_proxy(keymoat, world, transport, server):
    output = keymoat.run(f"dig {transport} +cookie +tries=1 {server} api.example.test", ALLOW_API).stdout
    assert "status: NOERROR" in output and "EDNS: version: 0" in output and "WARNING" not in output
    assert "\tIN\tA\t198.18.0.2\n" in output and world.resolver.queries == []


@pytest.mark.parametrize("kind", ["AAAA", "TXT", "HTTPS", "TYPE999"])
def test_other_types_get_an_empty_answer(keymoat, world, kind):
    command = f"dig +tries=1 {kind} api.example.test"
    result = keymoat.run(command, ALLOW_API)
    assert "status: NOERROR" in result.stdout and "ANSWER: 0" in result.stdout
    assert result.log.one(kind="dns")["type"] == kind and world.resolver.queries == []
    keymoat.outside(command)
    assert world.resolver.names == {"api.example.test"}


def test_c_ares_accepts_the_answers(keymoat):
    result = keymoat.run(["node", "-e",
                          "require('dns').resolve4('api.example.test', (e, a) => console.log(e, a))"],
                         ALLOW_API)
    assert output_of(result) == ["null [ '198.18.0.2' ]"]


@pytest.mark.parametrize("name", [r"api\000.example.test", r"a\032b.api.example.test", r"api\.example.test",
                                  r"\027[2J.api.example.test", r"\255.api.example.test"])
def test_a_name_that_is_no_host_name_is_refused_before_any_match(keymoat, name):
    result = keymoat.run(["dig", "+tries=1", "+noidnin", "+noidnout", name], ALLOW_API)
    assert "status: NXDOMAIN" in result.stdout
    assert result.log.one(kind="dns")["code"] == "bad-request"
    assert "\x1b" not in result.log.text + result.stderr


def test_addresses_come_from_the_chosen_range_and_are_never_reassigned(keymoat, world):
    origin = world.add_origin("n299.example.test")
    policy = {"tasks": {"default": {"allow": ["example.test"]}}, "dns": {"range": "198.51.100.0/24"}}
    result = keymoat.run(script("""
        for _ in range(2):
            print(*(socket.gethostbyname(f"n{number}.example.test") for number in range(300)))
        show(ask(connect("n299.example.test"), get(host="n299.example.test")))
    """), policy=policy)
    first, second, status = output_of(result)
    assert first == second and len(set(first.split()[:250])) == 250
    assert all(ipaddress.ip_address(each) in ipaddress.ip_network("198.51.100.0/24")
               for each in first.split())
    assert status == "200 None" and len(origin.requests) == 1, "names past the range's end still work"


@pytest.mark.both_users
@pytest.mark.parametrize("address", ["203.0.113.10", "2001:db8::10"])
def test_udp_fails_at_once_and_is_logged(keymoat, world, address):
    world.add_address(address)
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    send = (f"sock = socket.socket({int(family)}, socket.SOCK_DGRAM); sock.connect(({address!r}, 4433)); "
            "sock.send(b'hi')")
    with socket.socket(family, socket.SOCK_DGRAM) as far_end:
        far_end.bind((address, 4433))
        result = keymoat.run(script(send + "; sock.recv(1)"), ALLOW_API)
        assert "ConnectionRefusedError" in result.stderr
        assert {"decision": "deny", "code": "protocol-not-allowed", "host": address,
                "port": 4433}.items() <= (
            result.log.one(kind="connect", protocol="udp").items())
        with pytest.raises(BlockingIOError):
            far_end.recv(10, socket.MSG_DONTWAIT)
        keymoat.outside(script(send))
        assert far_end.recv(10, socket.MSG_DONTWAIT) == b"hi"


def test_every_datagram_of_a_flood_is_counted(keymoat):
    result = keymoat.run(script("""
        sock = socket.socket(type=socket.SOCK_DGRAM)
        for _ in range(20000):
            sock.sendto(b"x", ("203.0.113.10", 9))
    """))
    assert sum(record.get("count", 1) for record in result.log.where(protocol="udp")) == 20000


def test_what_the_sandbox_sends_to_itself_is_left_alone(keymoat):
    result = keymoat.run(script("""
        for family, host in (socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"):
            with socket.create_server((host, 3000), family=family) as server:
                socket.create_connection((host, 3000)).sendall(b"tcp")
                print(server.accept()[0].recv(3).decode())
            sock = socket.socket(family, socket.SOCK_DGRAM)
            sock.bind((host, 3000))
            sock.sendto(b"udp", (host, 3000))
            print(sock.recv(3).decode())
    """))
    assert output_of(result) == ["tcp", "udp"] * 2
    assert [record["kind"] for record in result.log] == ["run", "exec", "exit"]


@pytest.mark.parametrize("port, code", [(443, "protocol-not-allowed"), (22, "port-not-allowed")])
def test_an_unknown_protocol_is_reset_and_logged(keymoat, world, port, code):
    greet = script(f"sock = connect(port={port}, tls=False); sock.send(b'SSH-2.0-x\\r\\n'); sock.recv(1)")
    result = keymoat.run(greet, ALLOW_API)
    assert "ConnectionResetError" in result.stderr
    assert result.log.one(kind="connect", decision="deny", host="api.example.test", port=port)["code"] == code
    assert world.api.connections == []


def test_a_client_that_waits_for_a_denied_server_to_speak_is_reset(keymoat):
    result = keymoat.run(script("connect('denied.example.test', 3306, tls=False).recv(1)"))
    assert "ConnectionResetError" in result.stderr
    assert result.log.one(kind="connect")["code"] == "host-not-allowed"


def test_a_port_scan_is_on_record(keymoat, world):
    result = keymoat.run(
        script("for port in range(1000, 1100): connect('203.0.113.12', port, tls=False).close()"))
    assert sorted(record["port"] for record in result.log.where(kind="connect", decision="deny")) == list(
        range(1000, 1100))


def test_a_client_that_distrusts_the_ca_is_explained(keymoat, ca):
    keymoat.write("own.pem", ca.path.read_bytes())
    result = keymoat.run("curl -sS --cacert own.pem --capath /nowhere https://api.example.test/", ALLOW_API)
    assert result.status == 60
    assert "doesn't trust" in result.log.one(kind="connect", decision="deny")["reason"]


def test_a_tls_name_that_is_no_host_name_is_refused(keymoat, world):
    result = keymoat.run("openssl s_client -connect api.example.test:443 -servername 'a b.api.example.test'",
                         ALLOW_API)
    assert result.status != 0 and "unrecognized name" in result.stderr
    assert result.log.one(kind="connect")["code"] == "bad-request" and world.api.connections == []
