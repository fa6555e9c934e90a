"""Load from wrk, which counts only if every request succeeded."""

import json

from bench import stage
from harness.network import TIMEOUT_S

# With only `done` defined, wrk runs no Lua for each request.
_REPORT = """
function done(summary)
    local e = summary.errors
    io.write(string.format('{"requests":%d,"bytes":%d,"refused":%d,"broken":%d}\\n', summary.requests,
                           summary.bytes, e.status, e.connect + e.read + e.write + e.timeout))
end
"""


def load(contestant, connections, seconds):
    """Sends requests through the contestant for a while, and returns how many were answered."""
    script = contestant.workplace.write("report.lua", _REPORT)
    lines = contestant.run_client(
        f'wrk -t 1 -c {connections} -d {seconds}s --timeout {TIMEOUT_S}s -s {script} '
        f'-H "Host: {stage.ORIGIN}" -H "x-api-key: $KEY" {contestant.url}', timeout=seconds + TIMEOUT_S)
    totals = json.loads(lines[-1])
    assert totals["refused"] == 0, f"requests were refused, or reached the origin without the key: {totals}"
    assert totals["broken"] == 0, f"connections failed: {totals}"
    assert totals["bytes"] >= totals["requests"] * stage.REPLY_BYTES > 0, f"replies are missing: {totals}"
    return totals["requests"]
