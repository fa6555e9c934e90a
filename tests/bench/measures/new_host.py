"""The wait for a host that the run has not met: a lookup, a certificate, and a handshake on each side."""

import functools
import statistics

from bench import stage
from bench.contestants import Direct, Keymoat

HOSTS = [stage.NEW_HOSTS.replace("*", f"host-{number}") for number in range(22)]
TITLE = "Time to the first byte from a new host"
UNIT = "ms"


def times_ms(kind, the_stage, hosts):
    for host in hosts:
        the_stage.resolver.set(host, stage.ORIGIN_ADDRESS)
    with kind(the_stage) as contestant, stage.on_cores(stage.OTHER_CORES):
        times = contestant.run_script("one_shot.py", "each", *hosts)
        contestant.require_logged(len(hosts))
    return times


def first(kind, the_stage, _seconds):
    return times_ms(kind, the_stage, HOSTS[:1])[0]


def later(kind, the_stage, _seconds):
    return statistics.median(times_ms(kind, the_stage, HOSTS)[1:])


_KEYMOAT = functools.partial(Keymoat, hosts=[stage.NEW_HOSTS])
SAMPLERS = {"keymoat, a run's first": functools.partial(first, _KEYMOAT),
            "keymoat, a later one": functools.partial(later, _KEYMOAT),
            "direct": functools.partial(later, Direct)}
BASELINE = "direct"
