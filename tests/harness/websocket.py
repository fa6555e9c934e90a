"""Just enough of WebSocket to script either end."""

import struct

WEBSOCKET = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13",
             "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ=="}
SWITCH = b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"


def frame(opcode, payload, is_final=True):
    """As a server sends it, unmasked."""
    size = len(payload)
    length = (bytes([size]) if size < 126 else struct.pack(">BH", 126, size) if size < 1 << 16
              else struct.pack(">BQ", 127, size))
    return bytes([opcode | is_final << 7]) + length + payload


def read_frame(reader):
    """A server's: its opcode, its payload and whether it is final."""
    first, size = reader.read(2)
    if size >= 126:
        size = int.from_bytes(reader.read(2 if size == 126 else 8), "big")
    return first & 0x7f, reader.read(size), first >= 0x80


def read_message(reader):
    opcode, payload, is_final = read_frame(reader)
    while not is_final:
        continuation, more, is_final = read_frame(reader)
        assert continuation == 0
        payload += more
    return opcode, payload
