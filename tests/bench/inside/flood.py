"""Usage: flood.py ALLOWED_HOST DENIED_HOST

Runs in a sandbox, and floods its proxy in four ways at once, until standard input ends.
"""

import collections
import contextlib
import itertools
import os
import resource
import signal
import socket
import ssl
import struct
import sys

ALLOWED, DENIED = (socket.gethostbyname(name) for name in sys.argv[1:3])
HELD_CONNECTIONS, BURST = 5000, 500


def connect(address, port):
    sock = socket.socket()
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))  # or the ports run out
    sock.settimeout(5)
    try:
        sock.connect((address, port))
    except OSError:
        sock.close()
        raise
    return sock


def connections():
    """Holds more than a run may, lets go of them all, and begins again."""
    with contextlib.ExitStack() as held:
        for _ in range(min(HELD_CONNECTIONS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] - 100)):
            with contextlib.suppress(OSError):
                held.enter_context(connect(ALLOWED, 443))


def make_hello(name):
    outgoing = ssl.MemoryBIO()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=name)
    with contextlib.suppress(ssl.SSLWantReadError):
        tls.do_handshake()
    return outgoing.read()


HELLO = make_hello("n00000000.example.test")
NAMES = (b"n%08d" % number for number in itertools.count(1))


def handshakes():
    """Each costs the client one write, and the proxy a new certificate. A burst of them is ready at once."""
    with contextlib.ExitStack() as held:
        burst = [held.enter_context(connect(ALLOWED, 443)) for _ in range(BURST)]
        for step in (lambda sock: sock.send(HELLO.replace(b"n00000000", next(NAMES))),
                     lambda sock: sock.recv(1)):
            for sock in burst:
                with contextlib.suppress(OSError):
                    step(sock)


def lookups():
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.settimeout(0.1)
        for name in itertools.islice(NAMES, 200):
            sock.sendto(b"\0\1\1\0\0\1\0\0\0\0\0\0\x09%s\7example\4test\0\0\1\0\1" % name, (DENIED, 53))
        for _ in range(100):
            sock.recv(512)


def denied_requests():
    with connect(DENIED, 80) as sock:
        request = f"GET / HTTP/1.1\r\nHost: {sys.argv[2]}\r\n".encode()
        sock.sendall((request + b"\r\n") * BURST + request + b"Connection: close\r\n\r\n")
        collections.deque(iter(lambda: sock.recv(1 << 16), b""), maxlen=0)


def start(flood):
    if child := os.fork():
        return child
    while True:
        with contextlib.suppress(OSError):
            flood()


def main():
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    os.nice(19)  # what is measured is the proxy's sharing, and not that of the clients' core
    children = [start(flood) for flood in (connections, handshakes, lookups, denied_requests)]
    print("flooding", flush=True)
    sys.stdin.read()
    for child in children:
        os.kill(child, signal.SIGKILL)


main()
