"""The steady cost of a request, once connections are open on both sides."""

from bench import wrk

CONNECTIONS = 64
TITLE = f"CPU per keep-alive request (1 KiB reply, {CONNECTIONS} connections)"
UNIT = "µs"


def measure(contestant, seconds):
    warm_up = wrk.load(contestant, CONNECTIONS, seconds=1)
    before_ns = contestant.cpu_ns()
    requests = wrk.load(contestant, CONNECTIONS, seconds)
    spent_ns = contestant.cpu_ns() - before_ns
    contestant.require_logged(warm_up + requests)
    return spent_ns / requests / 1000
