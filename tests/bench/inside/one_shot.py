"""Usage: one_shot.py repeat HOST SECONDS | one_shot.py each HOST...

Makes one request with $KEY on each connection, always with a full handshake. `repeat` prints how many it
made. `each` prints the milliseconds from looking each host up to the first byte of its answer.
"""

import http.client
import json
import os
import socket
import ssl
import sys
import time
from concurrent.futures import ThreadPoolExecutor

AT_ONCE, REPLY_BYTES = 8, 1024
CONTEXT = ssl.create_default_context()


def ask(host, address=None):
    name = (address or host).encode("idna")  # loads the codec before the clock starts
    began = time.perf_counter()
    plain = socket.create_connection((name, 443), timeout=30)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with CONTEXT.wrap_socket(plain, server_hostname=host) as tls:
        tls.sendall(f"GET / HTTP/1.1\r\nHost: {host}\r\nx-api-key: {os.environ['KEY']}\r\n\r\n".encode())
        with http.client.HTTPResponse(tls) as response:
            response.fp.peek(1)
            first_byte_ms = (time.perf_counter() - began) * 1000
            response.begin()
            body = response.read()
        assert (response.status, len(body)) == (200, REPLY_BYTES), f"{response.status}: {body[:300]}"
        assert not tls.session_reused and tls.version() == "TLSv1.3", "not a full TLS 1.3 handshake"
    return first_byte_ms


def ask_until(host, deadline):
    address = socket.gethostbyname(host)
    count = 0
    while count == 0 or time.monotonic() < deadline:
        ask(host, address)
        count += 1
    return count


def repeat(host, seconds):
    deadline = time.monotonic() + float(seconds)
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return sum(pool.map(ask_until, [host] * AT_ONCE, [deadline] * AT_ONCE))


print(json.dumps(repeat(*sys.argv[2:]) if sys.argv[1] == "repeat" else list(map(ask, sys.argv[2:]))))
