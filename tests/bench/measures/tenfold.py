"""Whether a request costs the same with ten times the connections, the rules or the secrets."""

import functools
import hashlib
import re

from bench import daemon, stage, wrk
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


def wait_for_answers(log, connections):
    """Until so many connections have each had one."""
    def have_all_had_one():
        records = log.read() + log.readline()
        answered.update(re.findall(rb'"kind":"response".*?"conn":(\d+),', records))
        return len(answered) >= connections

    answered = set()
    assert daemon.wait_until(have_all_had_one), f"{len(answered)} of {connections} connections had an answer"


def sample(the_stage, seconds, connections, rules, secrets):
    """The handshakes are left out, or they would pass for a cost of having many connections."""
    seconds += 1 + connections // 500
    with all_descriptors(), Keymoat(the_stage, rules=rules_that_miss(rules - 1),
                                    more_keys=other_keys(secrets - 1)) as run, open(run.log, "rb") as log:
        wrk.start(run, connections, seconds)
        wait_for_answers(log, connections)
        return run.cpu_ns_for_each_from_now(lambda: wrk.finish(run, seconds).requests) / 1000


SAMPLERS = {"base": functools.partial(sample, **BASE),
            **{f"{10 * count} {what}": functools.partial(sample, **{**BASE, what: 10 * count})
               for what, count in BASE.items()}}
BASELINE = "base"
