"""Load from wrk, which counts only if every request succeeded."""

import json
from types import SimpleNamespace

from bench import stage
from harness.network import TIMEOUT_S

MARGIN_S = 0.1  # by which a sample ends before its load does


def start(client, connections, seconds, path="/v1/messages"):
    client.start_client(f'wrk -t 1 -c {connections} -d {seconds}s --timeout {TIMEOUT_S}s -s report.lua '
                        f'-H "Host: {client.host}:{client.port}" -H "x-api-key: $KEY" {client.url(path)}')


def finish(client, seconds, reply_bytes=stage.REPLY_BYTES):
    """Gives the `requests` that were answered, and the `bytes` that came."""
    totals = SimpleNamespace(**json.loads(client.finish_client(seconds + TIMEOUT_S)[-1]))
    assert totals.refused == 0, f"requests were refused, or reached the origin without the key: {totals}"
    assert totals.broken == 0, f"connections failed: {totals}"
    assert totals.bytes >= totals.requests * reply_bytes > 0, f"replies are missing: {totals}"
    return totals
