"""Starts an nginx with one worker, which is both the origin and a contestant."""

import socket
import time

from harness.network import TIMEOUT_S
from harness.process import descendants

_CONFIGURATION = """
daemon off;
worker_processes 1;
pid nginx.pid;
events {{ worker_connections 1024; }}
http {{
    client_body_temp_path spool; proxy_temp_path spool; fastcgi_temp_path spool;
    scgi_temp_path spool; uwsgi_temp_path spool;
    keepalive_requests 1000000000;
    ssl_protocols TLSv1.3;
    ssl_certificate {leaf};
    ssl_certificate_key {leaf};
    {http}
}}
"""


def start(workplace, leaf, address, http):
    """`http` is the rest of the http block, with a server on port 443 of `address`."""
    configuration = workplace.write("nginx.conf", _CONFIGURATION.format(leaf=leaf, http=http))
    server = workplace.start_outside(
        ["nginx", "-e", "stderr", "-p", workplace.project, "-c", configuration],
        env={"PATH": workplace.env["PATH"] + ":/usr/sbin"})
    deadline = time.monotonic() + TIMEOUT_S
    while not (descendants(server.pid) and _is_listening(address)):
        assert server.status is None and time.monotonic() < deadline, f"nginx did not start: {server}"
        time.sleep(0.01)
    return server


def _is_listening(address):
    with socket.socket() as probe:
        return probe.connect_ex((address, 443)) == 0
