"""The other proxies. Each stands in front of the origin, ends TLS, puts the real key in, and logs."""

import secrets
from pathlib import Path

from bench import daemon, nginx, stage
from bench.contestants import Contestant
from bench.stage import CIPHER, GROUP, ORIGIN, ORIGIN_ADDRESS, REAL_KEY


class Peer(Contestant):
    """`serve` starts the proxy, given its certificate with the key, and the CA that the origin's is from."""

    REQUEST_IN_LOG = b'"GET '

    def start(self, the_stage):
        self.host = f"{self.NAME}.example.test"
        self.address = stage.FRONTS[self.host]
        self.log = self.workplace.write("access.log", "", mode=0o666)  # Squid opens it as another user
        self.pids = stage.family(self.serve(the_stage.authority.leaf([self.host]), the_stage.authority.path))
        self.shell = self.workplace.start_outside(["sh"], env={"KEY": "f" * len(REAL_KEY)})
        self.shell_pid = self.shell.pid

    def start_logging_to_stdout(self, argv):
        with open(self.log, "ab") as log:
            return daemon.start(self.workplace, argv, self.address, stdout=log)


class Nginx(Peer):
    NAME = "nginx"

    def serve(self, leaf, ca):
        return nginx.start(self.workplace, leaf, self.address, f"""
            access_log {self.log};
            upstream origin {{
                server {ORIGIN_ADDRESS}:{self.origin_port};
                keepalive 256;
                keepalive_requests 1000000000;
            }}
            server {{
                listen {self.address}:443 ssl http2;
                location / {{
                    proxy_pass https://origin;
                    proxy_http_version 1.1;
                    proxy_set_header Connection "";
                    proxy_set_header Host {ORIGIN};
                    proxy_set_header x-api-key {REAL_KEY};
                    proxy_buffer_size 64k;
                    proxy_buffers 4 64k;
                    proxy_max_temp_file_size 0;
                    proxy_ssl_protocols TLSv1.3;
                    proxy_ssl_server_name on;
                    proxy_ssl_name {ORIGIN};
                    proxy_ssl_verify on;
                    proxy_ssl_trusted_certificate {ca};
                }}
            }}""")


class Haproxy(Peer):
    NAME = "haproxy"

    def serve(self, leaf, ca):
        tls = f"ssl ssl-min-ver TLSv1.3 ciphersuites {CIPHER}"
        upstream = f"{tls} verify required ca-file {ca} sni str({ORIGIN}) verifyhost {ORIGIN}"
        configuration = self.workplace.write("haproxy.cfg", f"""
            global
                nbthread 1
                maxconn 400
                tune.bufsize 65536
                log stdout format raw local0
            listen front
                mode http
                log global
                option httplog
                timeout connect 30s
                timeout client 60s
                timeout server 60s
                bind {self.address}:443 {tls} curves {GROUP} crt {leaf} alpn h2,http/1.1
                http-reuse always
                http-request set-header x-api-key {REAL_KEY}
                server origin {ORIGIN_ADDRESS}:{self.origin_port} {upstream}\n""")
        return self.start_logging_to_stdout(["haproxy", "-db", "-f", configuration])


class Squid(Peer):
    NAME = "squid"
    IS_SLOW = True
    REQUEST_IN_LOG = b" GET "

    def serve(self, leaf, ca):
        upstream = f"no-query no-digest no-netdb-exchange originserver tls tls-cafile={ca} ssldomain={ORIGIN}"
        configuration = self.workplace.write("squid.conf", f"""
            https_port {self.address}:443 accel tls-cert={leaf}
            cache_peer {ORIGIN_ADDRESS} parent {self.origin_port} 0 {upstream}
            never_direct allow all
            http_access allow all
            request_header_access x-api-key deny all
            request_header_add x-api-key {REAL_KEY} all
            cache deny all
            cache_mem 0
            read_ahead_gap 64 KB
            access_log stdio:{self.log}
            cache_log /dev/null
            pid_filename none
            pinger_enable off
            visible_hostname squid.example.test\n""")
        service = f"bench{secrets.token_hex(8)}"  # names its shared memory apart from any other Squid's
        self.callback(self.remove_shared_memory, service)
        return daemon.start(self.workplace, ["squid", "-N", "-d1", "-n", service, "-f", configuration],
                            self.address)

    @staticmethod
    def remove_shared_memory(service):
        for segment in Path("/dev/shm").glob(f"{service}-*"):
            segment.unlink()


class Mitmproxy(Peer):
    NAME = "mitmproxy"
    IS_SLOW = True
    REQUEST_IN_LOG = b" GET "
    _ADDON = f"""
def requestheaders(flow):
    flow.request.headers["x-api-key"] = "{REAL_KEY}"

def responseheaders(flow):
    flow.response.stream = True
"""

    def serve(self, leaf, ca):
        return self.start_logging_to_stdout([
            "mitmdump", "--mode", f"reverse:https://{ORIGIN}:{self.origin_port}",
            "--listen-host", self.address, "--listen-port", "443", "--certs", leaf,
            "--scripts", self.workplace.write("addon.py", self._ADDON),
            "--set", f"ssl_verify_upstream_trusted_ca={ca}", "--set", "connection_strategy=lazy",
            "--set", "upstream_cert=false", "--set", "block_global=false"])


BY_NAME = {peer.NAME: peer for peer in (Nginx, Haproxy, Squid, Mitmproxy)}
TO_BEAT = (Nginx.NAME, Haproxy.NAME)
