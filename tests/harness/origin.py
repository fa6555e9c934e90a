"""A mock HTTP origin, plain and TLS, that records all it receives."""

import functools
import socket
import ssl

from harness import certificates
from harness.exchange import Connection, Exchange, Request, read_section, reader_of
from harness.http2_exchange import Http2Exchange, request_of
from harness.http2_session import Session
from harness.server import Server


def _note_sni(sock, name, _context):
    sock.record.sni = name


@functools.cache
def _context_for(leaf, offers_http2):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(leaf)
    context.set_alpn_protocols(["h2", "http/1.1"] if offers_http2 else ["http/1.1"])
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
        self._max_streams = None
        self.present(certificates.GOOD)

    def listen(self, port, tls, address=None):
        self._listen(address or self.address, port, functools.partial(self._serve, is_tls=tls))

    def present(self, kind, names=None):
        """Changes the certificate: "good", "wrong-name", "expired" or "self-signed"."""
        self._leaf = self._authority.leaf(names or [self.name, self.address], kind)

    def offer_http2(self, max_streams=1000):
        """By ALPN, and to plain connections that start with its preface. `received` leaves HTTP/2 out."""
        self._max_streams = max_streams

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
            (self._serve_tls if is_tls else self._serve_plain)(sock, connection)
        finally:
            sock.close()
            connection.is_closed = True
            self.announce()

    def _serve_plain(self, sock, connection):
        is_http2 = self._max_streams and sock.recv(3, socket.MSG_PEEK | socket.MSG_WAITALL) == b"PRI"
        (self._serve_streams if is_http2 else self._serve_requests)(sock, connection)

    def _serve_tls(self, sock, connection):
        context = _context_for(self._leaf, self._max_streams is not None)
        with self._owning(context.wrap_socket(sock, True, do_handshake_on_connect=False)) as tls:
            tls.record = connection
            try:
                tls.do_handshake()
            except OSError as error:
                connection.tls_error = str(error)
                return
            connection.is_resumed = tls.session_reused
            is_http2 = tls.selected_alpn_protocol() == "h2"
            (self._serve_streams if is_http2 else self._serve_requests)(tls, connection)

    def _serve_streams(self, sock, connection):
        def on_request(stream):
            request = request_of(connection, stream)
            self._start(self._handle, Http2Exchange(self, sock, session, stream, request))

        session = Session(sock, on_request, self._max_streams)
        session.run()

    def _serve_requests(self, sock, connection):
        reader = reader_of(sock, connection)
        while not self.stopping.is_set():
            request = Request(connection, read_section(reader))
            if not self._handle(Exchange(self, sock, reader, request)):
                return

    def _handle(self, exchange):
        self.requests.append(exchange.request)
        self.announce()
        self._handlers.get(exchange.request.path, self._handlers.get("*", self._greet))(exchange)
        if exchange.keeps_alive:
            exchange.drain()
        return exchange.keeps_alive

    def _greet(self, exchange):
        exchange.read_body()
        exchange.reply(200, self.greeting, {"content-type": "text/plain"})
