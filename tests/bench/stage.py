"""What is the same for every contestant: the origin, the key, the TLS settings and the cores."""

import base64
import contextlib
import os
import random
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
NEW_HOSTS = "*.new.example.test"
# Where the other proxies listen.
FRONTS = {f"{name}.example.test": f"203.0.113.{number}"
          for number, name in enumerate(["nginx", "haproxy", "squid", "mitmproxy"], 20)}
REPLY_BYTES, DOWNLOAD_BYTES = 1024, 4_000_000
CIPHER, GROUP = "TLS_AES_128_GCM_SHA256", "X25519"

_CORES = sorted(os.sched_getaffinity(0))
PROXY_CORES = _CORES[-1:]
OTHER_CORES = _CORES[:-1] or _CORES

_OPENSSL_CONF = f"""
openssl_conf = init
[init]
ssl_conf = ssl
[ssl]
system_default = tls
[tls]
MinProtocol = TLSv1.3
Ciphersuites = {CIPHER}
Groups = {GROUP}
NumTickets = 1
"""

_ORIGIN_SERVER = f"""
access_log off;
server {{
    listen {ORIGIN_ADDRESS}:443 ssl;
    if ($http_x_api_key != "{REAL_KEY}") {{ return 401; }}
    if ($ssl_cipher != {CIPHER}) {{ return 426; }}
    location / {{ return 200 "{"x" * REPLY_BYTES}"; }}
    location /download {{ root .; }}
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
        self.profile = None  # while set, the file into which keymoat is profiled
        for name, address in {ORIGIN: ORIGIN_ADDRESS, **FRONTS}.items():
            self.resolver.set(name, address, ttl=3600)
            self.enter_context(local_address(address))
        place = self.enter_context(self.workplace())
        place.write("download", base64.b64encode(random.Random(0).randbytes(DOWNLOAD_BYTES * 3 // 4)))
        # For an HTTP/2 client, mitmproxy asks the origin for the name that the client asked for.
        self.origin_leaf = self.authority.leaf([ORIGIN, NEW_HOSTS, *FRONTS])
        origin = nginx.start(place, self.origin_leaf, ORIGIN_ADDRESS, _ORIGIN_SERVER)
        pin(family(origin), OTHER_CORES)

    @contextlib.contextmanager
    def workplace(self):
        """A harness Keymoat, for its folders and processes, which all get the shared OPENSSL_CONF."""
        with contextlib.closing(Keymoat(self.authority, os.geteuid())) as place:
            place.env["OPENSSL_CONF"] = str(place.write("openssl.cnf", _OPENSSL_CONF))
            for script in (Path(__file__).parent / "inside").glob("*.*"):
                place.write(script.name, script.read_bytes())
            yield place
        shutil.rmtree(place.folder)
