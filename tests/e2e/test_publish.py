"""`--publish`: a server inside is reached from the host's loopback, and from nowhere else."""

import contextlib
import hashlib
import os
import random
import resource
import select
import signal
import socket
from pathlib import Path

import pytest

from harness.clients import script
from harness.network import TIMEOUT_S, family_of
from harness.process import descendants, descriptors_of
from harness.streams import read_all, reset

PUBLISH = ["--publish", "3000"]
SERVER = """
import hashlib, threading
def listen(address, port):
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    listener = socket.create_server((address, port), family=family, backlog=1024)
    def accept():
        while True:
            threading.Thread(target=talk, args=(listener.accept()[0],), daemon=True).start()
    threading.Thread(target=accept, daemon=True).start()
"""
GREET = "sock.sendall(b'port %d' % sock.getsockname()[1]); sock.close()"


def server(talk, places=(("127.0.0.1", 3000),)):
    """A command that runs `talk` on each connection, as `sock`, until its input ends."""
    body = "\n".join("    " + line.strip() for line in talk.strip().split("\n"))
    listening = "".join(f"listen({address!r}, {port})\n" for address, port in places)
    return script(f"{SERVER}def talk(sock):\n{body}\n{listening}print('ready', flush=True)\nsys.stdin.read()")


def started(process):
    assert process.read_line() == "ready"
    return process


def connect(port=3000, address="127.0.0.1"):
    return socket.create_connection((address, port), TIMEOUT_S)


def fetch(port=3000, address="127.0.0.1"):
    with connect(port, address) as sock:
        return read_all(sock)


@pytest.mark.both_users
def test_a_dev_server_is_reached_from_the_host(keymoat):
    keymoat.write("index.html", "made inside")
    run = keymoat.start("exec python3 -u -m http.server --bind 127.0.0.1 3000", PUBLISH)
    assert run.read_line().startswith("Serving")
    assert keymoat.outside("curl -fsS http://localhost:3000/").stdout == "made inside"
    assert "publish:3000" in run.log.one(kind="run")["controls"]


@pytest.mark.parametrize("inside", ["127.0.0.1", "::1", "0.0.0.0", "::"])
def test_either_loopback_of_the_host_leads_to_either_inside(keymoat, inside):
    started(keymoat.start(server(GREET, [(inside, 3000)]), PUBLISH))
    assert fetch(address="127.0.0.1") == fetch(address="::1") == b"port 3000"


def test_only_published_ports_are_reached_and_only_on_the_loopback(keymoat, world):
    command = server(GREET, [("0.0.0.0", port) for port in (3000, 3001, 3002)])
    run = started(keymoat.start(command, [*PUBLISH, "--publish", "8080:3001"]))
    assert (fetch(3000), fetch(8080)) == (b"port 3000", b"port 3001")
    assert {"publish:3000", "publish:8080:3001"} <= set(run.log.one(kind="run")["controls"])
    closed = [(3001, "127.0.0.1"), (3002, "127.0.0.1"), (3000, world.api.address)]
    for place in closed:
        with pytest.raises(ConnectionRefusedError):
            fetch(*place)
    assert run.wait().status == 0
    started(keymoat.start_outside(command))
    assert all(fetch(*place).startswith(b"port") for place in closed)


@pytest.mark.parametrize("address", ["127.0.0.1", "::1", "0.0.0.0"])
def test_a_busy_port_stops_the_launch(keymoat, address):
    with socket.create_server((address, 3000), family=family_of(address)):
        result = keymoat.run("echo ran", PUBLISH)
    assert (result.status, result.stdout) == (125, "")
    assert ":3000 (Address already in use)" in result.stderr and "HOST_PORT:3000" in result.stderr
    assert keymoat.run("echo ran", PUBLISH).stdout == "ran\n"


@pytest.mark.parametrize("values, cause", [
    *(([value], "takes PORT or HOST_PORT:PORT") for value in
      ("0", "65536", "http", "80:", ":80", "1:2:3", "0.0.0.0:80:80", "3000/udp", "3000-3005")),
    (["8053:53"], "port 53"), (["3000", "3000:3001"], "3000 twice"), (range(3000, 3065), "at most 64")])
def test_a_bad_value_is_refused(keymoat, values, cause):
    result = keymoat.run("echo ran", [f"--publish={value}" for value in values])
    assert (result.status, result.stdout) == (125, "") and cause in result.stderr


def test_a_client_is_reset_until_the_server_listens(keymoat):
    later = ["sh", "-c", 'echo ready; read go; exec "$@"', "sh", *server(GREET)]
    run = started(keymoat.start(later, PUBLISH))
    with pytest.raises(ConnectionResetError):
        fetch()
    run.write("\n")
    started(run)
    assert fetch() == b"port 3000"


def test_the_client_can_half_close(keymoat):
    started(keymoat.start(server("sock.sendall(read_all(sock).upper()); sock.close()"), PUBLISH))
    with connect() as sock:
        sock.sendall(b"question")
        sock.shutdown(socket.SHUT_WR)
        assert read_all(sock) == b"QUESTION"


def test_the_server_can_half_close(keymoat):
    talk = "sock.sendall(b'bye'); sock.shutdown(socket.SHUT_WR); print(read_all(sock), flush=True)"
    run = started(keymoat.start(server(talk), PUBLISH))
    with connect() as sock:
        assert read_all(sock) == b"bye"
        sock.sendall(b"late")
    assert run.read_line() == "b'late'"


def test_the_servers_reset_reaches_the_client(keymoat):
    started(keymoat.start(server("""
        sock.sendall(b'part'); sock.recv(1)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack('ii', 1, 0)); sock.close()
    """), PUBLISH))
    with connect() as sock, pytest.raises(ConnectionResetError):
        assert sock.recv(4) == b"part"
        sock.sendall(b"x")
        sock.recv(1)


def test_the_clients_reset_reaches_the_server(keymoat):
    run = started(keymoat.start(server("""
        sock.sendall(b'x')
        try: print(read_all(sock), flush=True)
        except OSError as error: print(type(error).__name__, flush=True)
    """), PUBLISH))
    sock = connect()
    sock.recv(1)
    reset(sock)
    assert run.read_line() == "ConnectionResetError"


def test_a_server_that_does_not_read_holds_back_its_client_and_no_other(keymoat):
    run = started(keymoat.start(server("""
        if sock.recv(1) == b'?': return sock.sendall(b'alive')
        os.read(os.open('gate', os.O_RDONLY), 1)
        sock.sendall(hashlib.sha256(read_all(sock)).digest()); sock.close()
    """), PUBLISH))
    os.mkfifo(keymoat.project / "gate")
    data = memoryview(random.Random(1).randbytes(64 << 20))
    with connect() as sock:
        sock.sendall(b"!")
        sent = 0
        while sent < len(data) and select.select([], [sock], [], 0.5)[1]:
            sent += sock.send(data[sent:])
        assert sent < len(data) / 2, "more was taken than the kernel's buffers hold"
        with connect() as other:
            other.sendall(b"?")
            assert other.recv(5) == b"alive"
        (keymoat.project / "gate").write_text("x")
        sock.sendall(data[sent:])
        sock.shutdown(socket.SHUT_WR)
        assert read_all(sock) == hashlib.sha256(data).digest()
    assert run.wait().status == 0


@pytest.mark.parametrize("descriptors, bound", [(1024, 256), (64, 15)])
def test_connections_past_the_bound_wait_their_turn(keymoat, descriptors, bound):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, 1024))

    command = server("sock.sendall(b'x'); read_all(sock); sock.close()")
    started(keymoat.start(command, PUBLISH, preexec_fn=limit))
    with contextlib.ExitStack() as stack:
        *served, waiting = (stack.enter_context(connect()) for _ in range(bound + 1))
        assert all(sock.recv(1) == b"x" for sock in served)
        assert not select.select([waiting], [], [], 0.3)[0]
        served[0].close()
        assert waiting.recv(1) == b"x"


def test_what_the_server_sent_before_it_exited_arrives_and_the_port_closes(keymoat):
    run = started(keymoat.start(script("""
        listener = socket.create_server(("127.0.0.1", 3000))
        print("ready", flush=True)
        listener.accept()[0].sendall(bytes(32 << 20))
        os._exit(7)
    """), PUBLISH))
    assert len(fetch()) == 32 << 20
    assert run.wait().status == 7
    with pytest.raises(ConnectionRefusedError):
        fetch()


def test_a_client_that_does_not_read_cannot_keep_the_run_alive(keymoat):
    run = started(keymoat.start(server("""
        sock.settimeout(0.5)
        try: sock.sendall(bytes(64 << 20))
        except OSError: print('full', flush=True)
    """), PUBLISH))
    with connect() as sock:
        assert run.read_line() == "full" and run.wait().status == 0
        with pytest.raises(ConnectionResetError):
            read_all(sock)


def test_killing_keymoat_resets_its_connections(keymoat):
    run = started(keymoat.start(server("sock.sendall(b'x'); read_all(sock)"), PUBLISH))
    with connect() as sock, pytest.raises(ConnectionResetError):
        sock.recv(1)
        run.signal(signal.SIGKILL)
        sock.recv(1)


def sockets_of(pid):
    return {link[len("socket:["):-1] for link in descriptors_of(pid) if link.startswith("socket:")}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can list the descriptors of init")
def test_only_the_launcher_holds_sockets_of_the_hosts_network(keymoat):
    run = started(keymoat.start(server("sock.sendall(b'x'); read_all(sock)"), PUBLISH))
    with connect() as sock:
        sock.recv(1)
        hosts = {line.split()[9] for table in ("tcp", "tcp6")
                 for line in Path("/proc/net", table).read_text().splitlines()[1:]}
        assert len(sockets_of(run.pid) & hosts) == 3, "two listeners and the connection"
        others = descendants(run.pid)
        assert len(others) == 4 and not any(sockets_of(pid) & hosts for pid in others)


def test_the_hosts_port_is_not_reached_from_inside(keymoat):
    attempt = "curl -s telnet://127.0.0.1:8080 </dev/null; echo $?"
    run = keymoat.start(["sh", "-c", f'{attempt}; exec "$@"', "sh", *server(GREET)],
                        ["--publish", "8080:3000"])
    assert run.read_line() == "7"
    started(run)
    assert fetch(8080) == b"port 3000"
