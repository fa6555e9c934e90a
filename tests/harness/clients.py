"""Real clients, unchanged, behind one interface; and a raw one for what no real client would send."""

import json
from dataclasses import dataclass

REAL_KEY = "sk-ant-api03-made-up-REAL-0123456789abcdefghijklmnopqrstuvwxyz"
WITH_KEY = {"options": ["--secret", "KEY@api.example.test"], "env": {"KEY": REAL_KEY}}

# Each takes METHOD URL [HEADER], where the header's value is $KEY, and prints the body and then the status.
_CURL = 'curl -sS --path-as-is -g -X "$1" ${3:+-H "$3: $KEY"} -w "\\n%{http_code}" "$2"'
_URLLIB = """
import os, sys, urllib.error, urllib.request
method, url, *header = sys.argv[1:]
request = urllib.request.Request(url, method=method, headers={name: os.environ["KEY"] for name in header})
try:
    reply = urllib.request.urlopen(request)
except urllib.error.HTTPError as error:
    reply = error
print(reply.read().decode(), reply.status, sep="\\n", end="")
"""
_FETCH = """
const [method, url, header] = process.argv.slice(1);
fetch(url, {method, headers: header ? {[header]: process.env.KEY} : {}})
    .then(async reply => process.stdout.write(`${await reply.text()}\\n${reply.status}`));
"""
CLIENTS = {"curl": ["sh", "-c", _CURL, "curl"], "urllib": ["python3", "-c", _URLLIB],
           "fetch": ["node", "-e", _FETCH]}


def request(client, url, method="GET", key_in=None):
    """The command with which `client` makes this request."""
    return [*CLIENTS[client], method, url, *([key_in] if key_in else [])]


@dataclass
class Reply:
    status: int
    body: str

    @classmethod
    def of(cls, result):
        assert result.status == 0, result
        body, _, status = result.stdout.rpartition("\n")
        return cls(int(status), body)

    @property
    def error(self):
        return json.loads(self.body)["error"]

    @property
    def refusal(self):
        """The status and keymoat's code."""
        return self.status, self.error["code"]


_PRELUDE = """
import http.client, os, socket, ssl, struct, sys, time
socket.setdefaulttimeout(20)
API = "api.example.test"
KEY = os.environ.get("KEY", "").encode()

def connect(host=API, port=443, name=None, tls=None, alpn=None):
    sock = socket.create_connection((host, port))
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if not (port != 80 if tls is None else tls):
        return sock
    context = ssl.create_default_context()
    if alpn:
        context.set_alpn_protocols(alpn)
    return context.wrap_socket(sock, server_hostname=name or host, suppress_ragged_eofs=False)

def get(path="/", host=API, method="GET", more=""):
    return f"{method} {path} HTTP/1.1\\r\\nHost: {host}\\r\\n{more}\\r\\n".encode("latin-1")

def reply(sock, method="GET"):
    response = http.client.HTTPResponse(sock, method=method)
    response.begin()
    response.body = response.read()
    response.code = response.getheader("x-keymoat-code")
    return response

def ask(sock, data, method="GET"):
    sock.sendall(data)
    return reply(sock, method)

def show(response):
    print(response.status, response.code, flush=True)

def read_all(sock):
    return b"".join(iter(lambda: sock.recv(65536), b""))

def read_until(sock, end):
    data = b""
    while not data.endswith(end):
        byte = sock.recv(1)
        assert byte, data
        data += byte
    return data
"""


def script(source):
    """A Python command that has `connect`, `get`, `ask`, `reply`, `show`, `read_all` and `read_until`."""
    lines = source.strip("\n").split("\n")
    indent = len(lines[0]) - len(lines[0].lstrip())
    return ["python3", "-c", _PRELUDE + "\n".join(line[indent:] for line in lines)]


def output_of(result):
    """The lines that a command printed; it must have succeeded."""
    assert result.status == 0, result
    return result.stdout.splitlines()
