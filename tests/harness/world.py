"""The hosts that a test finds in the sealed network, and the means to add more."""

import contextlib
import ipaddress
import socket
from pathlib import Path

from harness import certificates, init, network
from harness.origin import Origin
from harness.resolver import Resolver

API, OTHER, DENIED = "api.example.test", "other.example.test", "denied.example.test"
ADDRESSES = {API: "203.0.113.10", OTHER: "203.0.113.11", DENIED: "203.0.113.12"}


@contextlib.contextmanager
def lasting_addresses():
    """Keeps the default addresses on lo, which spares each World the time to add them."""
    with contextlib.ExitStack() as stack:
        for address in [init.RESOLVER_ADDRESS, *ADDRESSES.values()]:
            stack.enter_context(network.local_address(address))
        yield


def _is_address(name):
    try:
        return bool(ipaddress.ip_address(name))
    except ValueError:
        return False


class World(contextlib.ExitStack):
    """`resolver`, which /etc/resolv.conf names, and the origins `api`, `other` and `denied`."""

    def __init__(self, authority):
        super().__init__()
        self._authority = authority
        self._spare_addresses = (f"203.0.113.{host}" for host in range(100, 200))
        self.callback(Path("/etc/hosts").write_text, init.HOSTS)
        self.callback(Path("/etc/resolv.conf").write_text, init.RESOLV_CONF)
        self.resolver = self.add_resolver(init.RESOLVER_ADDRESS)
        self.api, self.other, self.denied = (self.add_origin(*host) for host in ADDRESSES.items())

    def add_origin(self, name, address=None, plain=(80,), tls=(443, 8443), certificate=certificates.GOOD,
                   authority=None):
        """An origin on these ports, which `name` resolves to. `name` may be the address itself."""
        address = address or (name if _is_address(name) else next(self._spare_addresses))
        origin = Origin(authority or self._authority, name, address)
        self.callback(origin.close)
        origin.present(certificate)
        for port in (*plain, *tls):
            origin.listen(port, tls=port in tls)
        self.resolver.set(name, address)
        return origin

    def add_resolver(self, address, port=53):
        return self.enter_context(contextlib.closing(Resolver(address, port)))

    def add_address(self, address):
        """Puts an address on lo with nothing listening, so that connections to it are refused."""
        self.enter_context(network.local_address(address))

    def add_silent_port(self, address, port):
        """A port that neither accepts nor refuses, as its queue of connections is full."""
        self.add_address(address)
        self.enter_context(socket.create_server((address, port), backlog=0))
        self.enter_context(socket.create_connection((address, port)))
