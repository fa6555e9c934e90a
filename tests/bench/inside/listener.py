"""Usage: listener.py HOST PORT STREAMS EVENTS

Opens event streams with $KEY. It prints `open` when each has had a first event, `heard` when each has had
EVENTS more, and ends when they all have. An event is known by its one `}`, which no chunking can split.
"""

import asyncio
import os
import ssl
import sys

HOST, (PORT, STREAMS, EVENTS) = sys.argv[1], map(int, sys.argv[2:])
REQUEST = f"GET /events HTTP/1.1\r\nHost: {HOST}:{PORT}\r\nx-api-key: {os.environ['KEY']}\r\n\r\n".encode()
CONTEXT = ssl.create_default_context()


async def open_stream():
    reader, writer = await asyncio.open_connection(HOST, PORT, ssl=CONTEXT)
    writer.write(REQUEST)
    status = await reader.readline()
    assert status.startswith(b"HTTP/1.1 200 "), status
    await reader.readuntil(b"}")
    return reader, writer


async def hear(reader):
    for _ in range(EVENTS):
        await reader.readuntil(b"}")


async def main():
    streams = await asyncio.gather(*(open_stream() for _ in range(STREAMS)))
    print("open", flush=True)
    await asyncio.gather(*(hear(reader) for reader, _ in streams))
    print("heard", flush=True)
    await asyncio.gather(*(reader.readuntil(b"\r\n0\r\n\r\n") for reader, _ in streams))


asyncio.run(main())
