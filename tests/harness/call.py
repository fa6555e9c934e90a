"""What the test's own clients have in common, whichever version of HTTP they speak."""

import hashlib
import http.client
from dataclasses import dataclass

BLOCK_BYTES = 1 << 18


class Broken(Exception):
    """The response stopped in a way that no client would take for its end."""


def pairs_of(fields):
    return list(fields.items() if isinstance(fields, dict) else fields)


def message_of(pairs):
    message = http.client.HTTPMessage()
    for name, value in pairs:
        message[name] = value
    return message


def numbered_blocks(size):
    """`size` bytes in blocks that all differ, so that a hash shows any that is lost, repeated or moved."""
    pattern = hashlib.shake_128(b"").digest(min(size, BLOCK_BYTES))
    for start in range(0, size, BLOCK_BYTES):
        yield (start.to_bytes(8, "big") + pattern[8:])[:size - start]


def sha256_of(blocks):
    digest = hashlib.sha256()
    for block in blocks:
        digest.update(block)
    return digest.hexdigest()


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes = None

    @property
    def refusal(self):
        """The status and keymoat's code."""
        return self.status, self.headers["x-keymoat-code"]


class Call:
    """One request. A subclass has `write`, `end`, `abort`, `head`, `pieces` and, after those, `trailers`."""

    def read(self, size):
        """Exactly the next `size` bytes of the body, which must end with a piece."""
        data = b""
        while len(data) < size:
            data += next(self.pieces)
        return data

    def response(self):
        """The next head, and the whole body."""
        response = self.head()
        response.body = b"".join(self.pieces)
        return response


class Client:
    """One connection. A subclass has `begin(path, method, headers, length)`: None is a length not known."""

    def send(self, path="/", method="GET", headers=(), body=b""):
        call = self.begin(path, method, headers, len(body))
        if body:
            call.write(body)
            call.end()
        return call

    def ask(self, *arguments, **settings):
        return self.send(*arguments, **settings).response()
