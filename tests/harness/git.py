"""git-http-backend behind a mock origin, and pushes made by hand."""

import hashlib
import subprocess

from harness.network import TIMEOUT_S

PUSH_TYPE = {"Content-Type": "application/x-git-receive-pack-request"}
NO_ID, AN_ID = "0" * 40, "1" * 40


def packet(text):
    return b"%04x%s" % (len(text) + 4, text.encode())


def push_of(*refs, capabilities="report-status", pack=b"PACK"):
    first, *others = (f"{NO_ID} {AN_ID} {ref}" for ref in refs)
    return b"".join(map(packet, [f"{first}\0{capabilities}", *others])) + b"0000" + pack


class GitServer:
    """Serves the repositories in `folder`, to anyone, at every path of the origin."""

    def __init__(self, origin, folder):
        self._folder = folder
        self._env = {"PATH": "/usr/bin:/bin", "GIT_PROJECT_ROOT": str(folder), "GIT_HTTP_EXPORT_ALL": "1",
                     "REMOTE_USER": "test"}
        origin.on("*")(self._serve)

    def git(self, *arguments, body=b"", env=()):
        return subprocess.run(["git", *arguments], input=body, env={**self._env, **dict(env)}, check=True,
                              cwd=self._folder, stdout=subprocess.PIPE, timeout=TIMEOUT_S).stdout

    def create(self, name, *options):
        self.git("init", "-q", "--bare", "-b", "main", *options, name)
        for setting in "advertisePushOptions", "shallowUpdate":
            self.git("-C", name, "config", f"receive.{setting}", "true")

    def refs(self, name):
        """The subject of each ref's commit."""
        lines = self.git("-C", name, "for-each-ref", "--format=%(refname) %(subject)").decode().splitlines()
        return dict(line.split(" ", 1) for line in lines)

    def _serve(self, exchange):
        request = exchange.request
        fields = {"CONTENT_TYPE": "content-type", "HTTP_CONTENT_ENCODING": "content-encoding",
                  "GIT_PROTOCOL": "git-protocol"}
        env = {"REQUEST_METHOD": request.method, "PATH_INFO": request.path,
               "QUERY_STRING": request.target.partition("?")[2],
               **{name: request.headers.get(field, "") for name, field in fields.items()}}
        sent = b"".join(exchange.body_blocks())  # `read_body` would keep only its start
        request.body_size, request.body_sha256 = len(sent), hashlib.sha256(sent).hexdigest()
        head, _, body = self.git("http-backend", body=sent, env=env).partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        headers.pop("Content-Length", None)
        exchange.reply(int(headers.pop("Status", "200")[:3]), body, headers)
