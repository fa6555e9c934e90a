"""A mock judge proxy that behaves as CrabTrap is described, and can be made to misbehave."""

import base64
import functools
import itertools
import socket
import ssl
import threading
from dataclasses import dataclass

from harness.call import Broken
from harness.exchange import Connection, Exchange, Request, read_section, reader_of
from harness.http1 import Http1
from harness.network import TIMEOUT_S
from harness.server import Server

ADDRESS, PORT = "127.0.0.1", 8081
RETURN = ("127.0.0.2", 8443)
TOKEN = "made-up-JUDGE-token-0123456789"
TICKET = "x-keymoat-ticket"
BUFFERED_BYTES = 10_000_000
_HOP_BY_HOP = {"host", "connection", "content-length", "transfer-encoding", "proxy-authorization", "expect"}


def _end_to_end(message):
    return [(name, value) for name, value in message.items() if name.lower() not in _HOP_BY_HOP]


@functools.cache
def _context_for(leaf):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(leaf)
    return context


@dataclass
class Case:
    """A request before the judge. What is changed here is what it sends on."""

    host: str
    port: int
    is_tls: bool
    method: str
    target: str
    headers: list
    body: bytes  # as much as is buffered
    length: int  # None for chunks
    rest: object = ()  # of the body
    server_name: str = None  # to send instead of `host`

    @property
    def ticket(self):
        return dict(self.headers)[TICKET]


class Judge(Server):
    """Lists each request in `cases`, and each CONNECT in `tunnels`. `seen` is what it read, either way.

    `decide(case)` returns None to allow, or a status to answer with, as `retell(status)` does for a response.
    `way_out` is "direct" or "connect" to RETURN, which it verifies by `roots`, or "origin".
    """

    def __init__(self, authority, roots):
        super().__init__()
        self.authority = authority
        self.roots = roots
        self.login = f"{TOKEN}:"
        self.way_out = "direct"
        self.tunnel_status = 200
        self.decide = self.retell = lambda _: None
        self.cases = []
        self.tunnels = []
        self._connections = []
        self._replies = []
        self._idle = {}  # connections that any client's request may take
        self._lock = threading.Lock()
        self._listen(ADDRESS, PORT, self._serve)

    @property
    def seen(self):
        return b"".join([*(bytes(each.received) for each in self._connections), *self._replies])

    def close(self):
        super().close()
        for client in itertools.chain(*self._idle.values()):
            client.close()

    def dial(self, case):
        """A new client on the way out."""
        address = (case.host, case.port) if self.way_out == "origin" else RETURN
        sock = socket.create_connection(address, TIMEOUT_S)
        if self.way_out == "connect":
            sock.sendall(f"CONNECT {case.host}:{case.port} HTTP/1.1\r\nHost: {case.host}\r\n\r\n".encode())
            with sock.makefile("rb", 0) as reader:
                assert read_section(reader).startswith(b"HTTP/1.1 200 ")
        if case.is_tls:
            context = ssl.create_default_context(cafile=self.roots)
            context.set_alpn_protocols(["h2", "http/1.1"])
            sock = context.wrap_socket(sock, server_hostname=case.server_name or case.host)
            assert sock.selected_alpn_protocol() == "http/1.1"
        is_usual = case.port == (443 if case.is_tls else 80)
        return Http1(sock, case.host if is_usual else f"{case.host}:{case.port}")

    def break_off(self):
        """For `decide`: closes the client's connection without a word."""
        raise EOFError

    def keep(self, send):
        """Gives what `send()` returns and the case that it brings, on which the judge then never decides."""
        usual, count = self.decide, len(self.cases)
        self.decide = lambda _: self.stopping.wait() and 403
        kept = send(), self.wait_for(lambda: self.cases[count:])[0]
        self.decide = usual
        return kept

    def present(self, case):
        """Sends the case on by itself, as a reader of the judge's store might, and gives the response."""
        client = self.dial(case)
        try:
            return client.ask(case.target, case.method, case.headers, case.body)
        finally:
            client.close()

    def _serve(self, sock):
        for exchange in self._exchanges(sock):
            request = exchange.request
            login = base64.b64encode(self.login.encode()).decode()
            if request.headers["proxy-authorization"] != f"Basic {login}":
                return exchange.reply(407)
            if request.method == "CONNECT":
                return self._serve_tunnel(exchange)
            authority, _, path = request.target.removeprefix("http://").partition("/")
            host, _, port = authority.partition(":")
            self._judge(exchange, host, int(port or 80), f"/{path}")

    def _serve_tunnel(self, opening):
        self.tunnels.append(opening.request.target)
        if self.tunnel_status != 200:
            return opening.reply(self.tunnel_status)
        host, _, port = opening.request.target.rpartition(":")
        with self._lock:
            context = _context_for(self.authority.leaf([host]))
        opening.send(b"HTTP/1.1 200 Connection Established\r\n\r\n")
        with self._owning(context.wrap_socket(opening.socket, True, do_handshake_on_connect=False)) as tls:
            tls.do_handshake()
            for exchange in self._exchanges(tls):
                self._judge(exchange, host, int(port), exchange.request.target)

    def _exchanges(self, sock):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection = Connection(ADDRESS, PORT, isinstance(sock, ssl.SSLSocket))
        self._connections.append(connection)
        reader = reader_of(sock, connection)
        while True:
            yield (exchange := Exchange(self, sock, reader, Request(connection, read_section(reader))))
            if not exchange.keeps_alive:
                return

    def _judge(self, exchange, host, port, target):
        request = exchange.request
        if "expect" in request.headers:
            exchange.inform(100)
        rest, body = exchange.body_blocks(), bytearray()
        while len(body) < BUFFERED_BYTES and (block := next(rest, None)):
            body += block
        headers = request.headers
        length = None if "transfer-encoding" in headers else int(headers["content-length"] or 0)
        case = Case(host, port, request.connection.is_tls, request.method, target, _end_to_end(headers),
                    bytes(body), length, rest)
        decide = self.decide  # whoever sees the case may replace it
        self.cases.append(case)
        self.announce()
        if status := decide(case) or self._pass_on(case, exchange):
            exchange.reply(status)
            exchange.hang_up()

    def _pass_on(self, case, exchange):
        idle = self._idle.setdefault((case.host, case.port, case.is_tls), [])
        try:
            client = idle.pop() if idle else self.dial(case)
        except OSError:
            return 502
        try:
            call = client.begin(case.target, case.method, case.headers, case.length)
            for block in filter(None, itertools.chain([case.body], case.rest)):
                call.write(block)
            call.end()
            response = call.head()
        except (OSError, Broken):
            client.close()
            return 502
        status = self.retell(response.status)
        is_whole = not status and self._relay(response, call, exchange)
        (idle.append if is_whole and response.headers["connection"] != "close" else Http1.close)(client)
        return status

    def _relay(self, response, call, exchange):
        self._replies.append(response.headers.as_bytes())
        exchange.begin(response.status, _end_to_end(response.headers), response.headers["content-length"])
        try:
            for piece in call.pieces:
                self._replies.append(piece)
                exchange.write(piece)
        except Broken:
            exchange.end()  # a careless proxy's way, which makes a part pass for the whole
            return False
        exchange.end()
        return True
