"""A mock HTTP/1.1 origin, plain and TLS, that records all it receives."""

import functools
import socket
import ssl

from harness import certificates
from harness.exchange import Connection, Exchange, Request, read_section, reader_of
from harness.server import Server


def _note_sni(sock, name, _context):
    sock.record.sni = name


@functools.cache
def _context_for(leaf):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(leaf)
    context.set_alpn_protocols(["http/1.1"])
    context.sni_callback = _note_sni
    return context


class Origin(Server):
    """Answers 200 and `greeting` on each path that has no handler. It never echoes a request.

    `connections` and `requests` are lists of records; a request is listed as soon as its head is in.
    """

    def __init__(self, authority, name, address):
        super().__init__()
        self.name = name
        self.address = address
        self.greeting = f"hello from {name}\n"
        self.connections = []
        self.requests = []
        self._authority = authority
        self._handlers = {}
        self.present(certificates.GOOD)

    def listen(self, port, tls, address=None):
        self._listen(address or self.address, port, functools.partial(self._serve, is_tls=tls))

    def present(self, kind, names=None):
        """Changes the certificate: "good", "wrong-name", "expired" or "self-signed"."""
        self._context = _context_for(self._authority.leaf(names or [self.name, self.address], kind))

    def on(self, path):
        """Decorates `handler(exchange)` for a path, without its query, or "*" for all others."""
        def register(handler):
            self._handlers[path] = handler
            return handler

        return register

    @property
    def received(self):
        """What all connections brought, decrypted: the first MiB of each."""
        return b"".join(bytes(connection.received) for connection in self.connections)

    def _serve(self, sock, is_tls):
        connection = Connection(*sock.getsockname()[:2], is_tls)
        self.connections.append(connection)
        self.announce()
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            (self._serve_tls if is_tls else self._serve_requests)(sock, connection)
        finally:
            sock.close()
            connection.is_closed = True
            self.announce()

    def _serve_tls(self, sock, connection):
        with self._owning(self._context.wrap_socket(sock, True, do_handshake_on_connect=False)) as tls:
            tls.record = connection
            try:
                tls.do_handshake()
            except OSError as error:
                connection.tls_error = str(error)
                return
            connection.is_resumed = tls.session_reused
            self._serve_requests(tls, connection)

    def _serve_requests(self, sock, connection):
        reader = reader_of(sock, connection)
        while not self.stopping.is_set():
            request = Request(connection, read_section(reader))
            self.requests.append(request)
            self.announce()
            exchange = Exchange(self, sock, reader, request)
            self._handlers.get(request.path, self._handlers.get("*", self._greet))(exchange)
            if not exchange.keeps_alive:
                return
            exchange.drain()

    def _greet(self, exchange):
        exchange.read_body()
        exchange.reply(200, self.greeting, {"content-type": "text/plain"})
