"""How long a client waits for an answer when nothing else is going on."""

from bench import wrk
from bench.contestants import Direct

TITLE = "Median latency on one connection (1 KiB reply)"
UNIT = "µs"
MUST, AIM = 1.1, 0.9


def measure(contestant, seconds):
    totals = wrk.load(contestant, 1, seconds)
    contestant.require_logged(totals.requests)
    return totals.median_us


def direct(stage, seconds):
    with Direct(stage) as contestant:
        return measure(contestant, seconds)


SAMPLERS = {Direct.NAME: direct}
