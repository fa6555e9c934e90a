"""What is the same for every contestant: the origin, the key, the TLS settings and the cores."""

import contextlib
import os
import shutil
from pathlib import Path

from bench import nginx
from harness import init
from harness.certificates import Authority
from harness.keymoat import Keymoat
from harness.network import local_address
from harness.process import descendants
from harness.resolver import Resolver

ORIGIN, ORIGIN_ADDRESS = "api.example.test", "203.0.113.10"
REAL_KEY = "made-up-real-key-0123456789abcdefghijklmnopqrstuv"
REPLY_BYTES = 1024

_CORES = sorted(os.sched_getaffinity(0))
PROXY_CORES = _CORES[-1:]
OTHER_CORES = _CORES[:-1] or _CORES

_OPENSSL_CONF = """
openssl_conf = init
[init]
ssl_conf = ssl
[ssl]
system_default = tls
[tls]
MinProtocol = TLSv1.3
Ciphersuites = TLS_AES_128_GCM_SHA256
Groups = X25519
"""

_ORIGIN_SERVER = f"""
access_log off;
server {{
    listen {ORIGIN_ADDRESS}:443 ssl;
    if ($http_x_api_key != "{REAL_KEY}") {{ return 401; }}
    if ($ssl_cipher != TLS_AES_128_GCM_SHA256) {{ return 426; }}
    return 200 "{"x" * REPLY_BYTES}";
}}
"""


def pin(pids, cores):
    for pid in pids:
        for thread in os.listdir(f"/proc/{pid}/task"):
            os.sched_setaffinity(int(thread), cores)


@contextlib.contextmanager
def on_cores(cores):
    """For the processes that this thread starts meanwhile."""
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, _CORES)


def family(process):
    return [process.pid, *descendants(process.pid)]


class Stage(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        self.authority = Authority(Path("/tmp/origins-ca"))
        self.resolver = self.enter_context(contextlib.closing(Resolver(init.RESOLVER_ADDRESS)))
        self.resolver.set(ORIGIN, ORIGIN_ADDRESS, ttl=3600)
        self.enter_context(local_address(ORIGIN_ADDRESS))
        origin = nginx.start(self.enter_context(self.workplace()), self.authority.leaf([ORIGIN]),
                             ORIGIN_ADDRESS, _ORIGIN_SERVER)
        pin(family(origin), OTHER_CORES)

    @contextlib.contextmanager
    def workplace(self):
        """A harness Keymoat, for its folders and processes, which all get the shared OPENSSL_CONF."""
        with contextlib.closing(Keymoat(self.authority, os.geteuid())) as place:
            place.env["OPENSSL_CONF"] = str(place.write("openssl.cnf", _OPENSSL_CONF))
            yield place
        shutil.rmtree(place.folder)
