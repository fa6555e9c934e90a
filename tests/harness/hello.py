"""The first flight of TLS 1.2 by hand: cheap to send, and answered with a certificate in the clear."""

import struct

from cryptography import x509

_SERVER_NAME, _GROUPS, _SIGNATURES, _PADDING = 0, 10, 13, 21
_X25519_AND_P256, _ECDSA_SHA256, _ECDHE_ECDSA_AES_128_GCM = b"\0\x1d\0\x17", b"\4\3", b"\xc0\x2b"


def _with_length(size, data):
    return len(data).to_bytes(size, "big") + data


def client_hello(name, record_bytes=4096):
    """2 KB, with the name last, in records of at most this size."""
    extensions = {_GROUPS: _with_length(2, _X25519_AND_P256), _SIGNATURES: _with_length(2, _ECDSA_SHA256),
                  _PADDING: bytes(2000),
                  _SERVER_NAME: _with_length(2, b"\0" + _with_length(2, name.encode()))}
    listed = b"".join(struct.pack("!H", kind) + _with_length(2, data) for kind, data in extensions.items())
    hello = b"\1" + _with_length(3, b"\3\3" + bytes(33) + _with_length(2, _ECDHE_ECDSA_AES_128_GCM) + b"\1\0"
                                 + _with_length(2, listed))
    return b"".join(b"\x16\3\1" + _with_length(2, hello[at:at + record_bytes])
                    for at in range(0, len(hello), record_bytes))


def read_leaf(sock):
    """The certificate in the server's second record."""
    with sock.makefile("rb") as reader:
        _, message = (reader.read(int.from_bytes(reader.read(5)[3:], "big")) for _ in range(2))
    return x509.load_der_x509_certificate(message[10:])
