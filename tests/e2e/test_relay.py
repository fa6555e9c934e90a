"""`protocol: tcp` and `tls` rules, and services on the host's own loopback."""

import contextlib
import hashlib
import random
import socket
import ssl
import textwrap

import pytest

from harness import network
from harness.clients import REAL_KEY, Reply, output_of, request, script
from harness.hello import client_hello
from harness.streams import StreamServer, read_all, reset
from test_audit import filled

DB, DB_ADDRESS = "db.example.test", "203.0.113.40"
TCP = {"id": "db", "host": DB, "ports": [5432], "protocol": "tcp"}
TLS = {"id": "pinned", "host": "other.example.test", "protocol": "tls"}
# Gives `db()`, and `attempt(work)`, which prints what `work` returns or "reset".
_PRELUDE = f"""
import hashlib, random, threading
def db(host={DB!r}, port=5432):
    return connect(host, port, tls=False)
def attempt(work):
    try:
        print(work(), flush=True)
    except (ConnectionError, ssl.SSLEOFError):
        print("reset", flush=True)
def pinned(host="other.example.test", name=None):
    context = ssl.create_default_context(cafile="origins-ca.pem")
    return context.wrap_socket(connect(host, tls=False), server_hostname=name or host)
"""


def client(source):
    return script(_PRELUDE + textwrap.dedent(source))


def policy_of(*rules, **task):
    return {"tasks": {"default": {"allow": list(rules), **task}}}


READ_DB = client("attempt(lambda: read_all(db()))")


@pytest.fixture
def serve(world):
    """`serve(talk)` starts the database."""
    def start(talk, address=DB_ADDRESS):
        world.resolver.set(DB, address)
        return world.enter_context(contextlib.closing(StreamServer(address, 5432, talk)))

    return start


@pytest.fixture(autouse=True)
def pinned_ca(keymoat, ca):
    keymoat.write("origins-ca.pem", ca.path.read_text())


def greet(sock):
    sock.sendall(b"hello")


@pytest.mark.both_users
@pytest.mark.parametrize("address", [DB_ADDRESS, "2001:db8::40"])
def test_the_server_speaks_first_and_the_bytes_are_counted(keymoat, serve, address):
    def talk(sock):
        sock.sendall(b"220 ready\n")
        sock.sendall(sock.recv(4).lower())

    serve(talk, address)
    result = keymoat.run(client("""
        sock = db()
        print(read_until(sock, b"\\n")); sock.sendall(b"QUIT"); print(read_all(sock))
    """), policy=policy_of(TCP))
    assert output_of(result) == ["b'220 ready\\n'", "b'quit'"]
    opened = result.log.one(kind="connect", decision="allow", protocol="tcp", rule="db", host=DB, port=5432)
    closed = result.log.one(kind="close", conn=opened["conn"], address=address, sent=4, received=14)
    assert closed["ms"] >= 0 and keymoat.cli("log", "verify", *result.log_paths).status == 0


def test_the_client_can_half_close(keymoat, serve):
    serve(lambda sock: sock.sendall(read_all(sock).upper()))
    result = keymoat.run(client('sock = db(); sock.sendall(b"ask"); sock.shutdown(1); print(read_all(sock))'),
                         policy=policy_of(TCP))
    assert output_of(result) == ["b'ASK'"]


def test_the_server_can_half_close(keymoat, serve):
    def talk(sock):
        greet(sock)
        sock.shutdown(socket.SHUT_WR)
        return read_all(sock)

    server = serve(talk)
    run = keymoat.start(client("""
        sock = db(); print(read_all(sock)); sock.sendall(b"late"); sock.close(); input()
    """), policy=policy_of(TCP))
    assert server.result() == b"late"
    assert output_of(run.wait("\n")) == ["b'hello'"]


def test_the_servers_reset_reaches_the_client(keymoat, serve):
    def talk(sock):
        greet(sock)
        sock.recv(1)
        reset(sock)

    serve(talk)
    result = keymoat.run(client("""
        sock = db(); sock.recv(5); sock.sendall(b"x"); attempt(lambda: read_all(sock))
    """), policy=policy_of(TCP))
    assert output_of(result) == ["reset"] and result.log.one(kind="close")["received"] == 5


def test_the_clients_reset_reaches_the_server(keymoat, serve):
    server = serve(lambda sock: greet(sock) or read_all(sock))
    keymoat.start(client("""
        sock = db(); sock.recv(5)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)); sock.close(); input()
    """), policy=policy_of(TCP))
    assert isinstance(server.result(), ConnectionResetError)


def test_a_relay_that_is_open_when_the_run_ends_is_on_record(keymoat, serve):
    serve(lambda sock: greet(sock) or read_all(sock))
    result = keymoat.run(client("sock = db(); sock.recv(5); os._exit(0)"), policy=policy_of(TCP))
    assert result.log.one(kind="close")["received"] == 5 and result.log[-1]["kind"] == "exit"


def test_a_big_transfer_both_ways_at_once_arrives_whole(keymoat, serve):
    def echo(sock):
        digest = hashlib.sha256()
        while block := sock.recv(1 << 16):
            digest.update(block)
            sock.sendall(block)
        return digest.hexdigest()

    server = serve(echo)
    result = keymoat.run(client("""
        sock, data = db(), random.Random(1).randbytes(48 << 20)
        threading.Thread(target=lambda: (sock.sendall(data), sock.shutdown(1))).start()
        print(hashlib.sha256(read_all(sock)).hexdigest())
    """), policy=policy_of(TCP))
    expected = hashlib.sha256(random.Random(1).randbytes(48 << 20)).hexdigest()
    assert output_of(result) == [server.result()] == [expected]
    result.log.one(kind="close", sent=48 << 20, received=48 << 20)


def test_an_address_needs_its_own_rule(keymoat, serve):
    server = serve(greet)
    by_address = client(f"s = db({DB_ADDRESS!r}); attempt(lambda: s.sendall(bytes(8)) or read_all(s))")
    result = keymoat.run(by_address, policy=policy_of(TCP))
    assert output_of(result) == ["reset"] and server.connection_count == 0
    result.log.one(kind="connect", decision="deny")
    read_by_address = client(f"print(read_all(db({DB_ADDRESS!r})))")
    result = keymoat.run(read_by_address, policy=policy_of({**TCP, "host": DB_ADDRESS}))
    assert output_of(result) == ["b'hello'"]


@pytest.mark.parametrize("policy", [policy_of({**TCP, "ports": [5433]}), policy_of(TCP, deny=[DB]),
                                    policy_of(TCP, deny=[f"{DB}:5432"]), policy_of(f"{DB}:5432"),
                                    policy_of({**TCP, "protocol": "tls"})],
                         ids=["other-port", "denied-host", "denied-port", "http-rule", "tls-rule"])
def test_plain_bytes_go_nowhere_without_a_tcp_rule(keymoat, serve, policy):
    server = serve(lambda sock: sock.sendall(sock.recv(8)))
    ask = client("sock = db(); attempt(lambda: sock.sendall(bytes(8)) or len(read_all(sock)))")
    result = keymoat.run(ask, policy=policy)
    assert output_of(result) == ["reset"] and server.connection_count == 0
    result.log.one(kind="connect", decision="deny")
    assert output_of(keymoat.outside(ask)) == ["8"]


def test_a_relay_passes_the_address_guard(keymoat, serve):
    server = serve(greet, "10.1.2.3")
    result = keymoat.run(READ_DB, policy=policy_of(TCP))
    assert output_of(result) == ["reset"] and server.connection_count == 0
    allowed, denied = result.log.where(kind="connect")
    assert (allowed["decision"], denied["code"]) == ("allow", "private-address")
    assert denied["conn"] == allowed["conn"]
    assert output_of(keymoat.run(READ_DB, policy=policy_of(TCP, private=["10.1.2.0/24"]))) == ["b'hello'"]


@pytest.mark.parametrize("resolves, code", [(True, "upstream-connect"), (False, "upstream-dns")])
def test_a_failed_dial_is_a_reset_and_a_record(keymoat, world, resolves, code):
    if resolves:
        world.resolver.set(DB, world.api.address)
    result = keymoat.run(READ_DB, policy=policy_of(TCP))
    assert output_of(result) == ["reset"] and result.log.one(kind="connect", decision="deny")["code"] == code


def test_nothing_is_dialled_while_the_log_is_full(keymoat, world, serve):
    server = serve(greet)
    with network.small_disk(keymoat.folder / "disk", 1 << 20) as disk:
        path = disk / "audit.jsonl"
        run = keymoat.start(client(f"""
            address = socket.gethostbyname({DB!r}); print("ready", flush=True)
            for line in sys.stdin:
                attempt(lambda: read_all(db(address)))
                attempt(lambda: ask(pinned(), get()).status)
        """), policy=policy_of(TCP, TLS), audit=path)
        run.read_line()
        with filled(disk, path):
            run.write("\n")
            assert run.read_line() == run.read_line() == "reset"
            assert server.connection_count == 0 and world.other.connections == world.resolver.queries == []
        assert run.wait("\n").stdout.splitlines()[-2:] == ["b'hello'", "200"]


def test_through_a_tls_rule_the_client_sees_the_origins_own_certificate(keymoat, world, ca):
    fetch = client("sock = pinned(); print(sock.getpeercert(True).hex()); print(ask(sock, get()).status)")
    result = keymoat.run(fetch, policy=policy_of(TLS))
    assert output_of(result) == output_of(keymoat.outside(fetch)) and output_of(result)[1] == "200"
    result.log.one(kind="connect", decision="allow", protocol="tls", rule="pinned", host=world.other.name)
    assert result.log.one(kind="close")["sent"] > 0 and not result.log.where(kind="request")
    inspected = keymoat.run(fetch, ["--allow", world.other.name])
    assert ssl.SSLCertVerificationError.__name__ in inspected.stderr


def test_other_hosts_are_still_inspected_and_no_key_is_swapped_in_a_relay(keymoat, world):
    result = keymoat.run(client("""
        more = f"x-api-key: {KEY.decode()}\\r\\n"
        print(ask(connect(), get(more=more)).status, ask(pinned(), get(more=more)).status, KEY.decode())
    """), ["--secret", "KEY@api.example.test"], policy=policy_of(TLS), env={"KEY": REAL_KEY})
    *statuses, fake = result.stdout.split()
    assert statuses == ["200", "200"] and world.api.requests[0].headers["x-api-key"] == REAL_KEY
    assert world.other.requests[0].headers["x-api-key"] == fake != REAL_KEY


@pytest.mark.parametrize("record_bytes, piece_bytes", [(4096, 4096), (4096, 1), (100, 333)])
def test_a_client_hello_in_pieces_is_passed_on_as_it_came(keymoat, serve, record_bytes, piece_bytes):
    server = serve(read_all)
    sent = client_hello(DB, record_bytes) + b"and what follows"
    keymoat.write("hello", sent)
    result = keymoat.run(client(f"""
        sock, data = db("203.0.113.99"), open("hello", "rb").read()
        for at in range(0, len(data), {piece_bytes}):
            sock.sendall(data[at:at + {piece_bytes}])
        sock.shutdown(1); read_all(sock)
    """), policy=policy_of({**TCP, "protocol": "tls"}))
    assert server.result() == sent and result.log.one(kind="close")["sent"] == len(sent)


def test_the_name_in_sni_decides_whatever_the_address(keymoat, world):
    fetch = client('print(ask(pinned("other.example.test", "denied.example.test"), get()).status)')
    assert keymoat.run(fetch, policy=policy_of(TLS)).status != 0
    assert world.other.connections == world.denied.connections == []
    keymoat.outside(fetch)
    assert world.other.connections[0].sni == world.denied.name
    fetch = client('print(ask(pinned("denied.example.test", "other.example.test"), get()).body)')
    assert "hello from other" in keymoat.run(fetch, policy=policy_of(TLS)).stdout
    assert world.denied.connections == []


def test_plain_http_does_not_pass_a_tls_rule(keymoat, world):
    fetch = request("curl", "http://other.example.test/")
    result = keymoat.run(fetch, policy=policy_of({**TLS, "ports": [80]}))
    assert Reply.of(result).refusal == (403, "protocol-not-allowed") and world.other.connections == []
    assert Reply.of(keymoat.outside(fetch)).status == 200


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_a_service_on_the_hosts_loopback_needs_a_name_and_a_grant(keymoat, world, address):
    model = world.add_origin("unlisted.test", address, plain=(11434,), tls=())
    pinned = {"upstream": {"hosts": {"model.test": address}}}
    fetch = request("curl", "http://model.test:11434/")
    refused = keymoat.run(fetch, policy={**policy_of("model.test:11434"), **pinned})
    assert Reply.of(refused).refusal == (403, "private-address")
    granted = {**policy_of("model.test:11434", private=[address]), **pinned}
    assert keymoat.run("curl -sS http://localhost:11434/", policy=granted).status == 7
    assert model.connections == []
    assert Reply.of(keymoat.run(fetch, policy=granted)) == Reply(200, model.greeting)
    assert model.requests[0].headers["host"] == "model.test:11434" and world.resolver.queries == []


def test_a_database_on_the_hosts_loopback_is_relayed(keymoat, world, serve):
    serve(greet, "127.0.0.1")
    policy = {**policy_of(TCP, private=["127.0.0.1"]), "upstream": {"hosts": {DB: "127.0.0.1"}}}
    assert output_of(keymoat.run(READ_DB, policy=policy)) == ["b'hello'"] and world.resolver.queries == []
