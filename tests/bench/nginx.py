"""Starts an nginx with one worker, which is both the origin and a contestant."""

import resource

from bench import daemon

_MAX_CONNECTIONS = 16384
_CONFIGURATION = """
daemon off;
worker_processes 1;
pid nginx.pid;
worker_rlimit_nofile {descriptors};
events {{ worker_connections {descriptors}; }}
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
    descriptors = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], _MAX_CONNECTIONS)
    configuration = workplace.write("nginx.conf",
                                    _CONFIGURATION.format(leaf=leaf, http=http, descriptors=descriptors))
    return daemon.start(workplace, ["nginx", "-e", "stderr", "-p", workplace.project, "-c", configuration],
                        address, children=1)
