"""A server with --listen, its tokens, and a client that asks it as one asks a proxy."""

import base64
import contextlib
import itertools
import socket
import ssl

from harness.clients import REAL_KEY
from harness.exchange import read_section
from harness.http1 import Http1
from harness.http2 import Http2
from harness.network import TIMEOUT_S
from harness.world import API, OTHER

POLICY = {"secrets": {"KEY": {"hosts": [API]}},
          "tasks": {"default": {"secrets": ["KEY"], "allow": [API, OTHER]}}}
# Below the ports that the kernel hands out, and new each time.
_ports = itertools.count(18100)


def new_address():
    return f"127.0.0.1:{next(_ports)}"


def ca_of(keymoat):
    """The test's CA folder, made at the first call."""
    folder = keymoat.folder / "lasting-ca"
    if not folder.exists():
        assert keymoat.cli("ca", "init", folder).status == 0
    return folder


def basic(user, password=""):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


class Token:
    """What `keymoat token` printed: `env`, and from it `text`, `id` and `key`, the fake in KEY."""

    def __init__(self, result):
        assert result.status == 0, result
        self.stderr = result.stderr
        self.env = dict(line.split("=", 1) for line in result.stdout.splitlines())
        self.text, self.id = self.env["KEYMOAT_TOKEN"], self.env["KEYMOAT_TOKEN_ID"]
        self.key = self.env.get("KEY")
        self.headers = {"Proxy-Authorization": basic("keymoat", self.text)}


class Gateway(contextlib.ExitStack):
    """`server` is its ServerProcess. The policy gets the test's `ca`."""

    def __init__(self, keymoat, policy=POLICY, options=(), env=None, **settings):
        super().__init__()
        self.ca = ca_of(keymoat)
        self.address = new_address()
        self.server = keymoat.serve(self._with_ca(policy), ["--listen", self.address, *options],
                                    env={"KEY": REAL_KEY} if env is None else env, **settings)

    def token(self, *options, **settings):
        return Token(self.server.cli("token", *options, **settings))

    def reload(self, policy):
        assert self.server.reload(self._with_ca(policy)), self.server.stderr

    def tcp(self):
        host, port = self.address.split(":")
        return self.enter_context(socket.create_connection((host, int(port)), TIMEOUT_S))

    def plain(self, host=API):
        """Its requests take a whole URL for a path, and a token's `headers`."""
        return self.enter_context(contextlib.closing(Http1(self.tcp(), host)))

    def knock(self, headers=(), target=f"{API}:443"):
        """The response to a CONNECT that is refused."""
        return self.plain(target).ask(target, "CONNECT", headers)

    def tunnel(self, token, target=f"{API}:443", early=b""):
        """A socket after the 200. `early` is sent in one piece with the CONNECT."""
        sock = self.tcp()
        sock.sendall(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n"
                     f"Proxy-Authorization: Bearer {token.text}\r\n\r\n".encode() + early)
        with sock.makefile("rb", buffering=0) as reader:
            head = read_section(reader)
        assert head.startswith(b"HTTP/1.1 200 "), head
        return sock

    def context(self, protocol="http/1.1"):
        context = ssl.create_default_context(cafile=self.ca / "ca.pem")
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        context.set_alpn_protocols([protocol])
        return context

    def http1(self, token, host=API, target=None):
        return self.enter_context(contextlib.closing(Http1(self._tls(token, host, target, "http/1.1"), host)))

    def http2(self, token, host=API):
        client = Http2(self._tls(token, host, None, "h2"), host, "https")
        return self.enter_context(contextlib.closing(client))

    def call(self, token):
        """One request to API with the token's fake, on a new connection."""
        with contextlib.closing(self.http1(token)) as client:
            return client.ask(headers={"x-api-key": token.key})

    def _tls(self, token, host, target, protocol):
        sock = self.tunnel(token, target or f"{host}:443")
        return self.enter_context(self.context(protocol).wrap_socket(sock, server_hostname=host))

    def _with_ca(self, policy):
        return {"ca": str(self.ca), **policy}
