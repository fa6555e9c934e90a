"""mitmproxy is the judge, set up as docs/judge.md says, with its way out by CONNECT to `judge.return`."""

import json
import re
import shlex

import pytest

from harness.clients import REAL_KEY
from harness.court import message_of
from harness.inside import Inside
from harness.judge import TICKET, TOKEN
from harness.manual import DOCS, examples
from harness.world import API

MANUAL = (DOCS / "judge.md").read_text()
WITNESS = """
import json

def response(flow):
    with open("seen.jsonl", "a") as seen:
        print(json.dumps(repr([flow.request.get_state(), flow.response.get_state()])), file=seen)
"""


def block_of(language):
    return re.search(f"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1]


@pytest.fixture
def inside(keymoat):
    folder = keymoat.folder / "judging"
    policy = block_of("yaml").replace("api.github.com", API).replace("GITHUB_TOKEN", "KEY")
    policy = keymoat.write(folder / "policy.yaml", policy)
    keymoat.write(folder / "judge.py", block_of("python") + WITNESS)
    assert keymoat.cli("ca", "init", folder / "ca").status == 0
    command = examples("judge.md", "mitmproxy")[0]
    judge = keymoat.start_outside(f"cd {shlex.quote(str(folder))} && exec 2>&1 && exec {command}",
                                  env={"JUDGE_TOKEN": TOKEN, "PYTHONUNBUFFERED": "1"})
    assert any("listening" in judge.read_line() for _ in range(10)), judge
    keymoat.write(folder / "judge.pem", (folder / "mitm/mitmproxy-ca-cert.pem").read_bytes())
    with Inside(keymoat, options=[], policy=policy, env={"KEY": REAL_KEY, "JUDGE_TOKEN": TOKEN}) as fresh:
        yield fresh


def test_mitmproxy_judges_requests_and_sees_no_real_key(inside, keymoat, world):
    @world.api.on("/echo")
    def _(exchange):
        key = exchange.request.headers["authorization"] or "none"
        exchange.reply(200, [key.encode(), exchange.read_body()[:5]], {"x-echo": key})

    bearer = {"authorization": f"Bearer {inside.key}"}
    for client in inside.http1(), inside.http2():
        for body in b"hello", b"hello" * 1_000_000:
            response = client.ask("/echo", "POST", bearer, body)
            assert (response.status, response.body) == (200, f"Bearer {inside.key}hello".encode())
            received = world.api.requests[-1]
            assert received.headers["authorization"] == f"Bearer {REAL_KEY}"
            assert received.body_size == len(body)
            assert TICKET not in received.headers
    assert inside.http1(port=80).ask("/echo", "POST", (), b"plain").body == b"noneplain"
    for port in 443, 80:
        denied = inside.http1(port=port).ask("/echo", "POST", (), b"delete everything")
        assert denied.refusal == (403, "judge-denied"), message_of(denied)
    assert len(world.api.requests) == 5

    seen = "".join(map(json.loads, (keymoat.folder / "judging/seen.jsonl").read_text().splitlines()))
    assert "x-echo" in seen and inside.key in seen and REAL_KEY not in seen
    log = inside.finish()
    assert len(log.where(kind="judge")) == 5 and log.where(kind="return") == []
