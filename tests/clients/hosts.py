"""The host on which a test starts real servers, and the options that let a sandbox reach it."""

import base64
import signal

from bench import nginx
from harness.clients import REAL_KEY
from harness.log import Log

NAME, ADDRESS = "app.example.test", "203.0.113.20"
URL = f"https://{NAME}"
WITH_KEY = {"options": ["--secret", f"KEY@{NAME}"], "env": {"KEY": REAL_KEY}}

_SITE = """
    log_format records escape=json '{{"method": "$request_method", "target": "$request_uri", '
        '"status": $status, "protocol": "$server_protocol", "authorization": "$http_authorization"}}';
    access_log nginx.jsonl records;
    client_max_body_size 0;
    gzip on;
    gzip_types *;
    types {{ text/html html; }}
    server {{
        listen {address}:80;
        listen {address}:443 ssl http2;
        root site;
        {directives}
    }}
"""


def basic(user):
    return "Basic " + base64.b64encode(f"{user}:{REAL_KEY}".encode()).decode()


def demand(authorization):
    """Directives with which nginx challenges each request that lacks this Authorization."""
    return f"""
        add_header WWW-Authenticate 'Basic realm="test"' always;
        if ($http_authorization != "{authorization}") {{ return 401; }}
    """


class Host:
    """Its servers run as an ordinary user in `folder`, and end with the test."""

    def __init__(self, workplace, world, authority, kit):
        world.add_address(ADDRESS)
        world.resolver.set(NAME, ADDRESS)
        self.workplace = workplace
        self.folder = workplace.project
        self.site = workplace.mkdir("site")
        self.leaf = authority.leaf([NAME])
        self._kit = kit
        self._nginx = None

    def publish(self, path, content):
        return self.workplace.write(self.site / path, content)

    def start_server(self, command, sign):
        """Waits for a line with `sign` among the first that the server prints."""
        server = self.workplace.start_outside(["sh", "-c", 'exec "$@" 2>&1', "sh", *command])
        assert any(sign in server.read_line() for _ in range(50)), server

    def start_nginx(self, directives=""):
        """Serves `site` over HTTP, and over TLS with HTTP/1.1 and HTTP/2."""
        self._nginx = nginx.start(self.workplace, self.leaf, ADDRESS,
                                  _SITE.format(address=ADDRESS, directives=directives))

    def stop_nginx(self):
        """A record of each request. nginx writes it after the reply, so only then are all there."""
        self._nginx.signal(signal.SIGQUIT)
        self._nginx.wait()
        return Log.read(self.folder / "nginx.jsonl")

    def start_node(self, name):
        """Starts servers/NAME.js, and waits until it listens."""
        self.start_server(["node", self._kit / f"servers/{name}.js", ADDRESS, self.leaf], "listening")

    @property
    def node_records(self):
        """What the Node server has received."""
        return Log.read(self.folder / "node.jsonl")
