"""A strict HTTP/1.1 client that goes step by step, and can send any bytes."""

import socket
import struct

from harness.call import BLOCK_BYTES, Broken, Call, Client, Response, message_of, pairs_of
from harness.exchange import lines_of, read_section


def _fields_of(lines):
    return message_of(line.split(": ", 1) for line in lines if line)


class Http1Call(Call):
    def __init__(self, client, method, is_chunked=False):
        self.trailers = None
        self.pieces = iter(())
        self._client = client
        self._method = method
        self._is_chunked = is_chunked

    def write(self, data):
        self._client.socket.sendall(b"%x\r\n%s\r\n" % (len(data), data) if self._is_chunked else data)

    def end(self, trailers=()):
        if self._is_chunked:
            self._client.socket.sendall(b"0\r\n" + lines_of(trailers))

    def abort(self):
        """With a reset: a FIN alone could be a half-close."""
        self._client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self._client.close()

    def head(self):
        line, *lines = self._section()
        version, status, _ = line.split(" ", 2)
        assert version == "HTTP/1.1", line
        response = Response(int(status), _fields_of(lines))
        if self._method != "HEAD" and response.status not in (100, 101, 103, 204, 304):
            self.pieces = self._body(response.headers)
        return response

    def _section(self):
        try:
            return read_section(self._client.reader).decode("latin-1").split("\r\n")
        except TimeoutError:
            raise
        except (EOFError, OSError) as error:
            raise Broken from error

    def _body(self, headers):
        try:
            if "transfer-encoding" in headers:
                assert "content-length" not in headers
                yield from self._chunks()
            elif "content-length" in headers:
                yield from self._bytes(int(headers["content-length"]))
            else:
                yield from iter(lambda: self._client.reader.read1(BLOCK_BYTES), b"")
        except TimeoutError:
            raise
        except OSError as error:
            raise Broken from error

    def _chunks(self):
        while (line := self._client.reader.readline()) != b"0\r\n":
            if not line:
                raise Broken
            yield from self._bytes(int(line, 16))
            assert b"".join(self._bytes(2)) == b"\r\n"
        self.trailers = _fields_of(self._section())

    def _bytes(self, size):
        while size > 0:
            if not (piece := self._client.reader.read1(min(size, BLOCK_BYTES))):
                raise Broken
            size -= len(piece)
            yield piece


class Http1(Client):
    def __init__(self, sock, host):
        self.socket = sock
        self.reader = sock.makefile("rb", buffering=4096)
        self._host = host

    def begin(self, path="/", method="GET", headers=(), length=0):
        fields = [("Host", self._host), *pairs_of(headers)]
        if length != 0:
            fields.append(("Content-Length", length) if length else ("Transfer-Encoding", "chunked"))
        self.socket.sendall(f"{method} {path} HTTP/1.1\r\n".encode() + lines_of(fields))
        return Http1Call(self, method, is_chunked=length is None)

    def raw(self, data=b"", method="GET"):
        """Sends bytes as they are. The call reads the next response."""
        self.socket.sendall(data)
        return Http1Call(self, method)

    def half_close(self):
        """Sends a FIN, and goes on reading."""
        socket.socket.shutdown(self.socket, socket.SHUT_WR)

    def is_closed(self):
        """Waits for the next byte, or the connection's end."""
        try:
            return self.reader.read(1) == b""
        except ConnectionResetError:
            return True

    def close(self):
        self.reader.close()
        self.socket.close()
