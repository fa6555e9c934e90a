"""The steady cost of a request that comes by HTTP/2. It goes on by HTTP/1.1, as nginx knows no other way."""

import re

from bench import stage
from harness.network import TIMEOUT_S

CONNECTIONS, STREAMS = 4, 16
TITLE = f"CPU per HTTP/2 request (1 KiB reply, {CONNECTIONS} connections of {STREAMS} streams)"
UNIT = "µs"
MUST, AIM = 1, 0.7
UNABLE = {"squid": "it has no HTTP/2"}


def load(contestant, extent, timeout):
    """Gives the number of requests that were answered."""
    report = "\n".join(contestant.run_h2load(f"-c {CONNECTIONS} -m {STREAMS} {extent}", timeout))
    answered = re.search(r"(\d+) succeeded, 0 failed, 0 errored, 0 timeout\n.* 0 3xx, 0 4xx, 0 5xx", report)
    assert answered and "Application protocol: h2\n" in report, f"HTTP/2 requests failed: {report}"
    requests, body_bytes = int(answered[1]), int(re.search(r"\((\d+)\) data", report)[1])
    assert body_bytes >= requests * stage.REPLY_BYTES > 0, f"replies are missing: {report}"
    return requests


def measure(contestant, seconds):
    load(contestant, f"-n {4 * CONNECTIONS * STREAMS}", TIMEOUT_S)
    return contestant.cpu_ns_for_each(lambda: load(contestant, f"-D {seconds}", seconds + TIMEOUT_S)) / 1000
