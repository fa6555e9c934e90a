"""One HTTP/1.1 request at a mock origin: its record, and the ways a handler can answer it."""

import contextlib
import email.parser
import hashlib
import http.client
import io
import socket
import struct
from dataclasses import dataclass, field

KEPT_BYTES = 1 << 20
_BLOCK_BYTES = 1 << 18


@dataclass
class Connection:
    address: str  # the origin's end
    port: int
    is_tls: bool
    sni: str = None
    tls_error: str = None
    is_resumed: bool = False  # from an earlier TLS session
    received: bytearray = field(default_factory=bytearray, repr=False)  # the first MiB read, decrypted
    is_closed: bool = False


class Request:
    """`head` is the bytes as sent; `headers` ignores case; `body` is the first MiB, without chunk framing."""

    def __init__(self, connection, head):
        line, _, fields = head.partition(b"\n")
        self.connection = connection
        self.head = head
        self.method, self.target, self.version = (line.decode("latin-1").strip().split(" ") + ["", ""])[:3]
        self.path = self.target.partition("?")[0]
        self.headers = _parse_fields(fields)
        self.body = b""
        self.body_size = 0
        self.body_sha256 = None  # in hex, once the whole body has come
        self.trailers = None
        self.is_aborted = False  # set by `await_abort`

    def __repr__(self):
        return f"Request({self.head[:500]!r})"


def _parse_fields(fields):
    # Not http.client.parse_headers, which takes fewer fields than keymoat does.
    return email.parser.Parser(_class=http.client.HTTPMessage).parsestr(fields.decode("latin-1"), True)


class _Recorder(io.RawIOBase):
    def __init__(self, sock, received):
        self._socket = sock
        self._received = received

    def readable(self):
        return True

    def readinto(self, buffer):
        count = self._socket.recv_into(buffer)
        self._received += buffer[:min(count, KEPT_BYTES - len(self._received))]
        return count


def reader_of(sock, connection):
    return io.BufferedReader(_Recorder(sock, connection.received), _BLOCK_BYTES)


def _read_line(reader):
    line = reader.readline(KEPT_BYTES)
    if not line.endswith(b"\n"):
        raise EOFError
    return line


def read_section(reader):
    """Lines up to and including an empty one: a head, or trailers."""
    lines = [_read_line(reader)]
    while lines[-1] not in (b"\r\n", b"\n"):
        lines.append(_read_line(reader))
    return b"".join(lines)


def lines_of(fields):
    """A dict or pairs as a section's lines, with the empty one."""
    pairs = fields.items() if isinstance(fields, dict) else fields
    return "".join([*(f"{name}: {value}\r\n" for name, value in pairs), "\r\n"]).encode("latin-1")


def _head_of(status, fields):
    return f"HTTP/1.1 {status} {http.client.responses.get(status, 'Mock')}\r\n".encode() + lines_of(fields)


class Exchange:
    """A handler's view of `request`. It may use `socket` and `reader` as it likes.

    When the handler returns, the rest of the body is read and the connection serves the next request.
    """

    def __init__(self, origin, sock, reader, request):
        self.socket = sock
        self.reader = reader
        self.request = request
        self.keeps_alive = request.headers.get("connection", "").lower() != "close"
        self._origin = origin
        self._is_chunked = True

    def read_body(self):
        """Reads the whole body into the request's record, after a 100 if the client expects one."""
        if self.request.body_sha256 is None:
            if self.request.headers.get("expect", "").lower() == "100-continue":
                self.inform(100)
            self.drain()
        return self.request.body

    def drain(self):
        """Like `read_body`, but sends nothing."""
        request = self.request
        if request.body_sha256 is not None:
            return
        digest = hashlib.sha256()
        for block in self.body_blocks():
            digest.update(block)
            request.body += block[:KEPT_BYTES - len(request.body)]
            request.body_size += len(block)
            self._origin.announce()
        request.body_sha256 = digest.hexdigest()
        self._origin.announce()

    def reply(self, status=200, body=b"", headers=()):
        """Bytes or text go with a length; any other iterable goes chunked, each piece as it is yielded."""
        body = body.encode() if isinstance(body, str) else body
        is_sized = isinstance(body, bytes)
        fields = list(headers.items() if isinstance(headers, dict) else headers)
        if status not in (204, 304):
            fields.append(("content-length", len(body)) if is_sized else ("transfer-encoding", "chunked"))
        head = _head_of(status, fields)
        if self.request.method == "HEAD" or status in (204, 304):
            self.send(head)
        elif is_sized:
            self.send(head + body)
        else:
            self.send(head)
            for piece in filter(None, body):
                self.write(piece)
            self.end()

    def inform(self, status, headers=()):
        """Sends a 1xx response."""
        self.send(_head_of(status, headers))

    def begin(self, status=200, headers=(), length=None):
        """Sends a head. `write` sends the body's pieces, and `end` or `abort` what follows them."""
        self._is_chunked = length is None
        framing = {"transfer-encoding": "chunked"} if self._is_chunked else {"content-length": length}
        self.send(_head_of(status, {**dict(headers), **framing}))

    def write(self, piece):
        self.send(b"%x\r\n%s\r\n" % (len(piece), piece) if self._is_chunked else piece)

    def end(self, trailers=()):
        if self._is_chunked:
            self.send(b"0\r\n" + lines_of(trailers))

    def abort(self):
        """Gives up in the way that looks most like a proper end."""
        self.hang_up(close_notify=True)

    def await_abort(self):
        """Reads on until the peer gives up, and notes that in the request's record."""
        self.keeps_alive = False
        self._read_to_the_end()
        self.request.is_aborted = True
        self._origin.announce()

    def send(self, data):
        self.socket.sendall(data)

    def stall(self):
        """Reads and sends nothing until the test ends."""
        self.keeps_alive = False
        self._origin.stopping.wait()

    def hang_up(self, close_notify=False, reset=False):
        """Closes when the handler returns: with a bare FIN, unless TLS's goodbye or an RST is asked for."""
        self.keeps_alive = False
        if reset:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        elif close_notify and self.request.connection.is_tls:
            self.socket.settimeout(1)  # the peer need not answer
            with contextlib.suppress(OSError):
                self.socket.unwrap()

    def body_blocks(self):
        """The body as it arrives, for a handler that reads it itself and then hangs up."""
        if "chunked" not in self.request.headers.get("transfer-encoding", "").lower():
            yield from self._blocks(int(self.request.headers.get("content-length", 0)))
            return
        while size := int(_read_line(self.reader).partition(b";")[0], 16):
            yield from self._blocks(size)
            _read_line(self.reader)
        self.request.trailers = _parse_fields(read_section(self.reader))

    def _read_to_the_end(self):
        with contextlib.suppress(OSError):
            while self.reader.read1():
                pass

    def _blocks(self, size):
        while size > 0:
            block = self.reader.read1(min(size, _BLOCK_BYTES))
            if not block:
                raise EOFError
            size -= len(block)
            yield block
