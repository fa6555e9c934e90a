"""A mock DNS resolver, on UDP and TCP, that records every query."""

import ipaddress
import socket
import struct
from dataclasses import dataclass

from harness.server import Server

NXDOMAIN, SERVFAIL, SILENCE = "nxdomain", "servfail", "silence"
_CODES = {SERVFAIL: 2, NXDOMAIN: 3}
_TYPES = {1: "A", 16: "TXT", 28: "AAAA"}
_TYPE_OF_VERSION = {4: 1, 6: 28}
_HEADER_BYTES, _MAX_UDP_BYTES = 12, 512
_RESPONSE_FLAGS, _TRUNCATED = 0x8180, 0x0200
_POINTER_TO_QUESTION = 0xc000 | _HEADER_BYTES


@dataclass(frozen=True)
class Query:
    name: str  # in lower case, without the final dot
    type: str  # "A", "AAAA", "TXT" or the number
    transport: str  # "udp" or "tcp"


def _read_question(message):
    """The name, the type and the offset at which the question ends."""
    labels, at = [], _HEADER_BYTES
    while length := message[at]:
        labels.append(message[at + 1:at + 1 + length].decode("latin-1").lower())
        at += 1 + length
    return ".".join(labels), struct.unpack_from("!H", message, at + 1)[0], at + 5


def _record(address, ttl):
    return struct.pack("!HHHIH", _POINTER_TO_QUESTION, _TYPE_OF_VERSION[address.version], 1, ttl,
                       len(address.packed)) + address.packed


class Resolver(Server):
    """Unknown names get NXDOMAIN. An answer too long for UDP is marked as truncated."""

    def __init__(self, address, port=53):
        super().__init__()
        self.address = address
        self.queries = []
        self._zone = {}
        self._listen(address, port, self._serve_tcp)
        self._spawn(self._serve_udp, self._bind(address, port, socket.SOCK_DGRAM))

    def set(self, name, *addresses, ttl=60):
        """Replaces the name's A and AAAA records."""
        self._zone[name.lower()] = ([ipaddress.ip_address(address) for address in addresses], ttl)

    def fail(self, name, how):
        """Answers the name with NXDOMAIN, SERVFAIL or SILENCE."""
        assert how in (NXDOMAIN, SERVFAIL, SILENCE), f"a resolver can't fail with {how}"
        self._zone[name.lower()] = how

    @property
    def names(self):
        """The set of names that were asked for."""
        return {query.name for query in self.queries}

    def _serve_udp(self, sock):
        while (received := sock.recvfrom(65536))[1] is not None:
            if response := self._answer(received[0], "udp"):
                sock.sendto(response, received[1])

    def _serve_tcp(self, sock):
        with sock.makefile("rb") as reader:
            while length := int.from_bytes(reader.read(2), "big"):
                if response := self._answer(reader.read(length), "tcp"):
                    sock.sendall(struct.pack("!H", len(response)) + response)

    def _answer(self, message, transport):
        name, kind, end = _read_question(message)
        entry = self._zone.get(name, NXDOMAIN)
        self.queries.append(Query(name, _TYPES.get(kind, str(kind)), transport))
        self.announce()
        if entry == SILENCE:
            return None
        flags, records = _RESPONSE_FLAGS, []
        if isinstance(entry, str):
            flags |= _CODES[entry]
        else:
            addresses, ttl = entry
            records = [_record(each, ttl) for each in addresses if _TYPE_OF_VERSION[each.version] == kind]
        if transport == "udp" and end + sum(map(len, records)) > _MAX_UDP_BYTES:
            flags, records = flags | _TRUNCATED, []
        header = message[:2] + struct.pack("!5H", flags, 1, len(records), 0, 0)
        return header + message[_HEADER_BYTES:end] + b"".join(records)
