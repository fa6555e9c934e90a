"""Usage: steady.py HOST PAUSE_S REQUESTS_A_CONNECTION

Runs in a sandbox, and asks HOST again and again with $KEY. It never retries. For each line of standard input
it waits for one more request to end, and prints what has happened since the line before.
"""

import json
import os
import select
import socket
import ssl
import sys
import time

HOST, PAUSE_S, REQUESTS_A_CONNECTION = sys.argv[1], float(sys.argv[2]), int(sys.argv[3])
REQUEST = f"GET / HTTP/1.1\r\nHost: {HOST}\r\nx-api-key: {os.environ['KEY']}\r\n\r\n".encode()
CONTEXT = ssl.create_default_context(cafile=os.environ["NODE_EXTRA_CA_CERTS"])


def connect():
    plain = socket.create_connection((HOST, 443), timeout=30)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with CONTEXT.wrap_socket(plain, server_hostname=HOST) as tls:
        return tls.makefile("rwb")


def ask(stream):
    stream.write(REQUEST)
    stream.flush()
    status, length = stream.readline(), None
    while (line := stream.readline().lower()).strip():
        if line.startswith(b"content-length:"):
            length = int(line.partition(b":")[2])
    body = stream.read(length or 0)
    if not status.startswith(b"HTTP/1.1 200 ") or len(body) != length:
        raise OSError(f"the answer was {status!r} {body[:300]!r}")


def requests():
    """Yields the outcome of each: its time in ms under `new` or `kept`, or else why it was `lost`."""
    while True:
        began = time.perf_counter()
        try:
            with connect() as stream:
                for number in range(REQUESTS_A_CONNECTION):
                    ask(stream)
                    yield "kept" if number else "new", round((time.perf_counter() - began) * 1000, 3)
                    began = time.perf_counter()
        except OSError as error:
            yield "lost", repr(error)


def main():
    seen = {"new": [], "kept": [], "lost": []}
    is_asked = False
    for kind, value in requests():
        seen[kind].append(value)
        if is_asked:
            print(json.dumps(seen), flush=True)
            seen = {kind: [] for kind in seen}
        if (is_asked := bool(select.select([0], [], [], PAUSE_S)[0])) and not os.read(0, 1):
            return


main()
