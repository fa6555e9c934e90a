"""Mocks that speak no HTTP of their own: a plain TCP server, and a corporate proxy that takes CONNECT."""

import contextlib
import socket
import struct
from dataclasses import dataclass, field

from harness.server import Server, shut_down


def read_all(sock):
    return b"".join(iter(lambda: sock.recv(1 << 16), b""))


def reset(sock):
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    sock.close()


class StreamServer(Server):
    """Calls `talk(socket)` for each connection. `results` has what each call returned, or its OSError."""

    def __init__(self, address, port, talk):
        super().__init__()
        self.connection_count = 0
        self.results = []
        self._talk = talk
        self._listen(address, port, self._serve)

    def result(self):
        """Waits for the first."""
        return self.wait_for(lambda: self.results)[0]

    def _serve(self, sock):
        with self._changed:
            self.connection_count += 1
        self.announce()
        try:
            self.results.append(self._talk(sock))
        except OSError as error:
            self.results.append(error)
        self.announce()


@dataclass
class Tunnel:
    head: str
    carried: bytearray = field(default_factory=bytearray)  # from the client, after the head

    @property
    def line(self):
        return self.head.split("\r\n")[0]

    @property
    def headers(self):
        pairs = (line.split(":", 1) for line in self.head.split("\r\n")[1:] if line)
        return {name.lower(): value.strip() for name, value in pairs}


class ConnectProxy(Server):
    """Opens tunnels to the names in `hosts`, a map to addresses, and lists each request in `tunnels`.

    It sends `answer`, and hangs up unless that is a 2xx. With `awaits_greeting` it waits for the origin's
    first bytes, and sends them in one packet with the answer.
    """

    def __init__(self, address, port, hosts):
        super().__init__()
        self.hosts = hosts
        self.tunnels = []
        self.answer = b"HTTP/1.1 200 Connection established\r\n\r\n"
        self.awaits_greeting = False
        self._listen(address, port, self._serve)

    @property
    def lines(self):
        return [tunnel.line for tunnel in self.tunnels]

    def _serve(self, client):
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            if not (byte := client.recv(1)):
                return
            head += byte
        tunnel = Tunnel(head.decode("latin-1"))
        self.tunnels.append(tunnel)
        self.announce()
        if not self.answer[len("HTTP/1.1 "):].startswith(b"2"):
            client.sendall(self.answer)
            return
        host, _, port = tunnel.line.split()[1].rpartition(":")
        with self._owning(socket.create_connection((self.hosts.get(host, host.strip("[]")), port))) as origin:
            client.sendall(self.answer + (origin.recv(1 << 16) if self.awaits_greeting else b""))
            self._spawn(lambda source: self._copy(source, client, bytearray()), origin.dup())
            self._copy(client, origin, tunnel.carried)
            self.stopping.wait()

    @staticmethod
    def _copy(source, sink, record):
        try:
            while block := source.recv(1 << 16):
                record += block
                sink.sendall(block)
        except OSError:
            shut_down(sink)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)
