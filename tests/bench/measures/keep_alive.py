"""The steady cost of a request, once connections are open on both sides."""

import time

from bench import wrk

CONNECTIONS = 64
TITLE = f"CPU per keep-alive request (1 KiB reply, {CONNECTIONS} connections)"
UNIT = "µs"
MUST, AIM = 1, 0.7


def measure(contestant, seconds):
    warm_up_s = 2 if contestant.IS_SLOW else round(1 / contestant.share_of_time)
    wrk.start(contestant, CONNECTIONS, warm_up_s + seconds)
    time.sleep(warm_up_s - wrk.MARGIN_S)
    each_ns = contestant.cpu_ns_for_each_during(seconds)
    contestant.require_logged(wrk.finish(contestant, seconds).requests)
    return each_ns / 1000
