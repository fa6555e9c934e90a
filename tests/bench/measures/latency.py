"""How long a client waits for an answer when nothing else is going on."""

import statistics

from bench.contestants import Direct
from harness.network import TIMEOUT_S

TITLE = "Median latency on one connection (1 KiB reply)"
UNIT = "µs"
MUST, AIM = 1.1, 0.9


def measure(contestant, seconds):
    """Not by wrk, which makes up slow requests for the time that it was paused."""
    times = contestant.workplace.write("times", "", mode=0o666)
    contestant.run_h2load(f"--h1 -c 1 -D {seconds} --log-file {times.name}", seconds + TIMEOUT_S)
    requests = [line.split() for line in times.read_text().splitlines()]
    assert {status for _, status, *_ in requests} == {"200"}, f"requests to {contestant.NAME} failed"
    contestant.require_logged(len(requests))
    return statistics.median(int(time_us) for _, _, time_us, *_ in requests)


def direct(the_stage, seconds):
    with Direct(the_stage) as contestant:
        return measure(contestant, seconds)


SAMPLERS = {Direct.NAME: direct}
