"""For measures of `keymoat serve`: a server with a key for the origin, and sandboxes that use it."""

import collections
import contextlib
import json
import re

from bench import stage
from bench.figure import Figure
from harness.usage import all_descriptors

_PATIENCE_S = 300


def policy(*more_hosts):
    return {"secrets": {"KEY": {"hosts": [stage.ORIGIN]}},
            "tasks": {"default": {"secrets": ["KEY"], "allow": [stage.ORIGIN, *more_hosts],
                                  "env": {"pass": ["OPENSSL_CONF"]}, "caps": {"log": "100G"}}}}


class Tenants(contextlib.ExitStack):
    def __init__(self, the_stage, workers):
        super().__init__()
        self.enter_context(all_descriptors())
        self.workplace = self.enter_context(the_stage.workplace())
        self.server = self.workplace.serve(policy(), workers=workers, env={"KEY": stage.REAL_KEY})
        self.proxy_pid = self.server.proxy_pid

    def start(self, script, *arguments):
        """A sandbox that runs a script of bench/inside."""
        return self.server.start(["python3", "-IS", script, *map(str, arguments)], ["--quiet"])

    def reload(self, new_policy):
        assert self.server.reload(new_policy), f"the server refused a policy: {self.server}"

    def stop(self):
        """Stops the server, and gives the number of chains in its log, all of which verify."""
        assert self.server.stop().status == 0, f"the server failed: {self.server}"
        verdict = self.workplace.cli("log", "verify", self.server.log_path, timeout=_PATIENCE_S)
        assert verdict.status == 0, f"the log does not verify: {verdict}"
        return self.count_records(exits=rb'"kind":"exit"')["exits"]

    def count_records(self, **patterns):
        """How many match each pattern. A flood's log is too large to parse."""
        counts = collections.Counter()
        with open(self.server.log_path, "rb") as log:
            while block := log.read(1 << 24) + log.readline():
                counts.update({name: len(re.findall(pattern, block)) for name, pattern in patterns.items()})
        return counts


def hear(clients, meanwhile=lambda: None):
    """What each steady.py has seen since it was last heard: at least one request."""
    for client in clients:
        client.write("\n")
    meanwhile()
    return [json.loads(client.read_line(_PATIENCE_S)) for client in clients]


def finish(runs):
    for run in runs:
        result = run.wait(timeout=_PATIENCE_S)
        assert result.status == 0, f"a sandbox failed: {result}"


def count_answered(reports):
    return sum(len(report["new"]) + len(report["kept"]) for report in reports)


def lost_requests(label, reports):
    causes = collections.Counter(cause for report in reports for cause in report["lost"])
    for cause, count in causes.most_common(3):
        print(f"  {count} lost: {cause}")
    return Figure.exactly(0, label, causes.total())
