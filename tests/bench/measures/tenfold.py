"""Whether a request costs the same with ten times the connections, the rules or the secrets."""

import functools
import hashlib
import re
import time

from bench import stage, wrk
from bench.contestants import Keymoat
from harness.usage import all_descriptors

BASE = {"connections": 64, "rules": 20, "secrets": 3}
TITLE = f"CPU per keep-alive request, from a base of {', '.join(f'{n} {what}' for what, n in BASE.items())}"
UNIT = "µs"
AIM = 1.1


def rules_that_miss(count):
    """Half are for other hosts, and half for other paths of the origin."""
    return [{"host": stage.ORIGIN, "paths": [f"/v1/other-{number}/**"]} if number % 2
            else f"host-{number}.example.test" for number in range(count)]


def other_keys(count):
    return {f"KEY_{number}": hashlib.sha256(b"%d" % number).hexdigest() for number in range(count)}


def sample(the_stage, seconds, connections, rules, secrets):
    """The handshakes are left out, or they would pass for a cost of having many connections."""
    warm_up_s = 1 + connections // 250
    with all_descriptors(), Keymoat(the_stage, rules=rules_that_miss(rules - 1),
                                    more_keys=other_keys(secrets - 1)) as run:
        wrk.start(run, connections, warm_up_s + seconds)
        time.sleep(warm_up_s - wrk.MARGIN_S)
        each_ns = run.cpu_ns_for_each_during(seconds)
        run.require_logged(wrk.finish(run, seconds).requests)
        used = set(re.findall(rb'"kind":"response".*?"conn":(\d+),', run.log.read_bytes()))
    assert len(used) == connections, f"{len(used)} of {connections} connections had an answer"
    return each_ns / 1000


SAMPLERS = {"base": functools.partial(sample, **BASE),
            **{f"{10 * count} {what}": functools.partial(sample, **{**BASE, what: 10 * count})
               for what, count in BASE.items()}}
BASELINE = "base"
