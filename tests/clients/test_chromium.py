"""Headless Chromium loads a page whose script uses fetch and a WebSocket."""

import json
import re

from clients.hosts import URL, WITH_KEY
from harness.clients import REAL_KEY, output_of

# Chromium's own sandbox needs new namespaces, which keymoat's refuses to every user.
CHROMIUM = ("chromium --headless --no-sandbox --disable-gpu --disable-quic --no-first-run "
            "--disable-background-networking --disable-component-update --disable-sync "
            "--user-data-dir=/tmp/profile --dump-dom")


def shown(result):
    """The JSON in the page's <pre>."""
    found = re.search(r"<pre[^>]*>(.+?)</pre>", "".join(output_of(result)))
    assert found, result
    return json.loads(found[1])


def test_a_page_its_fetch_and_its_websocket_work(keymoat, host):
    host.start_node("website")
    result = keymoat.run(f'{CHROMIUM} "{URL}/#$KEY"', timeout=90, **WITH_KEY)
    assert shown(result) == {"protocol": "h2", "fetch": "BY FETCH", "socket": "BY SOCKET"}
    assert host.node_records.one(body="by fetch")["authorization"] == f"Bearer {REAL_KEY}"
    assert host.node_records.one(kind="message")["body"] == "by socket"


def test_a_denied_host_shows_the_reason(keymoat, world):
    result = keymoat.run(f"{CHROMIUM} https://denied.example.test/", timeout=90)
    assert shown(result)["error"]["code"] == "host-not-allowed"
    assert world.denied.connections == []
