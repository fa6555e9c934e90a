"""The proxies that are compared. Each comes with a shell for clients, in which $KEY is not the real key."""

import contextlib
import time

from bench import nginx, stage
from harness.network import TIMEOUT_S, local_address


def _cpu_clock_of(pid):
    """What clock_getcpuclockid(3) gives: the user and system time of all the process's threads."""
    return ~pid << 3 | 2


class Contestant(contextlib.ExitStack):
    """`start` sets `shell`, `url`, `log` and `pids`, the processes whose time counts."""

    def __init__(self, the_stage):
        super().__init__()
        self.workplace = self.enter_context(the_stage.workplace())
        self.start(the_stage)
        stage.pin(stage.family(self.shell), stage.OTHER_CORES)
        stage.pin(self.pids, stage.PROXY_CORES)

    def run_client(self, command, timeout):
        """The lines that a shell command prints."""
        self.shell.write(f'{command} </dev/null; echo "ended $?"\n')
        lines = []
        while not (line := self.shell.read_line(timeout)).startswith("ended "):
            lines.append(line)
        assert line == "ended 0", f"`{command}` failed in {self.shell}"
        return lines

    def cpu_ns(self):
        return sum(time.clock_gettime_ns(_cpu_clock_of(pid)) for pid in self.pids)

    def require_logged(self, requests):
        logged = self.log.read_bytes().count(self.REQUEST_IN_LOG)
        assert logged >= requests, f"{self.NAME} logged {logged} of {requests} requests"


class Keymoat(Contestant):
    NAME = "keymoat"
    REQUEST_IN_LOG = b'"kind":"request"'

    def start(self, _stage):
        self.url = f"https://{stage.ORIGIN}/v1/messages"
        self.log = self.workplace.folder / "audit.jsonl"
        options = ["--secret", f"KEY@{stage.ORIGIN}", "--env", "OPENSSL_CONF"]
        self.shell = self.workplace.start(["sh"], options, audit=self.log, env={"KEY": stage.REAL_KEY})
        assert self.run_client('echo "$KEY"', TIMEOUT_S) != [stage.REAL_KEY], "the client has the real key"
        client = self.shell.child("sh")
        self.pids = [pid for pid in stage.family(self.shell) if pid != client]


class Nginx(Contestant):
    NAME = "nginx"
    REQUEST_IN_LOG = b'"GET '
    ADDRESS = "203.0.113.20"

    def start(self, the_stage):
        self.url = f"https://{self.ADDRESS}/v1/messages"
        self.log = self.workplace.project / "access.log"
        self.enter_context(local_address(self.ADDRESS))
        server = nginx.start(self.workplace, the_stage.authority.leaf([stage.ORIGIN]), self.ADDRESS, f"""
            access_log {self.log};
            upstream origin {{
                server {stage.ORIGIN_ADDRESS}:443;
                keepalive 256;
                keepalive_requests 1000000000;
            }}
            server {{
                listen {self.ADDRESS}:443 ssl;
                location / {{
                    proxy_pass https://origin;
                    proxy_http_version 1.1;
                    proxy_set_header Connection "";
                    proxy_set_header Host {stage.ORIGIN};
                    proxy_set_header x-api-key {stage.REAL_KEY};
                    proxy_buffer_size 64k;
                    proxy_buffers 4 64k;
                    proxy_ssl_protocols TLSv1.3;
                    proxy_ssl_server_name on;
                    proxy_ssl_name {stage.ORIGIN};
                    proxy_ssl_verify on;
                    proxy_ssl_trusted_certificate {the_stage.authority.path};
                }}
            }}""")
        self.pids = stage.family(server)
        self.shell = self.workplace.start_outside(["sh"], env={"KEY": "f" * len(stage.REAL_KEY)})


ALL = (Keymoat, Nginx)
