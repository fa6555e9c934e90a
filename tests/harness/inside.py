"""Lets a test be the sandbox's client: the command hands out its sockets, which stay in its network."""

import contextlib
import json
import socket
import ssl
import threading
import time

from harness.clients import WITH_KEY
from harness.http1 import Http1
from harness.http2 import Frames, Http2
from harness.keymoat import ServerProcess
from harness.network import TIMEOUT_S
from harness.world import API

_STILL_ROUNDS = 30
_LENDER = """
import json, os, socket
test = socket.socket(fileno=0)
print(json.dumps([dict(os.environ), open(os.environ["NODE_EXTRA_CA_CERTS"]).read()]), flush=True)
for line in test.makefile():
    if line.strip():
        test.sendall(socket.gethostbyname(line.strip()).encode())
    else:
        with socket.socket() as lent:
            socket.send_fds(test, [b"."], [lent.fileno()])
"""


class Inside(contextlib.ExitStack):
    """A run, by default with a key for API. `key` is the fake in `env`, and `ca` the run's CA in PEM.

    Given a ServerProcess in place of `keymoat`, it runs under that server, which has the keys.
    """

    def __init__(self, keymoat, **settings):
        super().__init__()
        self._lender, far_end = socket.socketpair()
        self.enter_context(self._lender).settimeout(TIMEOUT_S)
        with far_end:
            defaults = {} if isinstance(keymoat, ServerProcess) else WITH_KEY
            self.run = keymoat.start(["python3", "-IS", "-c", _LENDER], stdin=far_end,
                                     **{**defaults, **settings})
        self.env, self.ca = json.loads(self.run.read_line())
        self.key = self.env.get("KEY")
        self._lender_lock = threading.Lock()
        self._addresses = {}
        self._contexts = {}

    def resolve(self, name):
        with self._lender_lock:
            self._lender.sendall(name.encode() + b"\n")
            return self._lender.recv(100).decode()

    def settle(self):
        """Returns once the proxy's loop has turned a few times, and so has seen what was sent before."""
        for _ in range(3):
            self.resolve(API)

    def trickle(self, sock, data):
        """Sends byte by byte, with a turn of the proxy's loop for each."""
        for byte in data:
            sock.sendall(bytes([byte]))
            self.resolve(API)

    def await_standstill(self, progress):
        """The value of `progress()` once it is above zero and has stayed the same for many of those turns."""
        seen = []
        deadline = time.monotonic() + TIMEOUT_S
        while not (len(seen) > _STILL_ROUNDS and 0 < seen[-1] == seen[-_STILL_ROUNDS]):
            assert time.monotonic() < deadline, f"no standstill: {seen[-_STILL_ROUNDS:]}"
            self.settle()
            seen.append(progress())
        return seen[-1]

    def tcp(self, host=API, port=443, is_narrow=False):
        """If it is narrow, the kernel holds little of what the test doesn't read."""
        if host not in self._addresses:
            self._addresses[host] = self.resolve(host)
        with self._lender_lock:
            self._lender.sendall(b"\n")
            sock = self.enter_context(socket.socket(fileno=socket.recv_fds(self._lender, 1, 1)[1][0]))
        sock.settimeout(TIMEOUT_S)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if is_narrow:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1000)
        sock.connect((self._addresses[host], port))
        return sock

    def context(self, *protocols):
        """Verifies as strictly as Python 3.13 does, and tells a cut connection from a closed one."""
        if protocols not in self._contexts:
            context = self._contexts[protocols] = ssl.create_default_context(cadata=self.ca)
            context.verify_flags |= ssl.VERIFY_X509_STRICT
            context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
            context.set_alpn_protocols(protocols)
        return self._contexts[protocols]

    def connect(self, host=API, port=443, protocol="http/1.1"):
        """A socket that has TLS, unless the port is 80."""
        sock = self.tcp(host, port)
        if port == 80:
            return sock
        tls = self.enter_context(
            self.context(protocol).wrap_socket(sock, server_hostname=host, suppress_ragged_eofs=False))
        assert tls.selected_alpn_protocol() == protocol
        return tls

    def http1(self, host=API, port=443):
        return self.enter_context(contextlib.closing(Http1(self.connect(host, port), host)))

    def http2(self, host=API, port=443):
        """On port 80 it starts with the preface, by prior knowledge."""
        client = Http2(self.connect(host, port, "h2"), host, "http" if port == 80 else "https")
        return self.enter_context(contextlib.closing(client))

    def frames(self, host=API, port=443):
        return Frames(self.connect(host, port, "h2"))

    def finish(self):
        """Ends the run, with its connections as they are, and returns its log."""
        self._lender.close()
        result = self.run.wait()
        assert result.status == 0 and "internal error" not in result.stderr, result
        return result.log
