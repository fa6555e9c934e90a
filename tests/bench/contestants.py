"""What a load is sent through. Each comes with a shell for clients, in which $KEY is what they send."""

import contextlib
import json
import threading
import time

from bench import daemon, perf, stage
from harness.network import TIMEOUT_S


def _cpu_clock_of(pid):
    """What clock_getcpuclockid(3) gives: the user and system time of all the process's threads."""
    return ~pid << 3 | 2


def cpu_ns_of(pids):
    return sum(time.clock_gettime_ns(_cpu_clock_of(pid)) for pid in pids)


class Client:
    """A `shell`, whose commands reach the origin at `host` and `port`."""

    host, port = stage.ORIGIN, 443

    def __init__(self, workplace, shell):
        self.workplace, self.shell = workplace, shell

    def url(self, path="/v1/messages"):
        return f"https://{self.host}:{self.port}{path}"

    def start_client(self, command):
        self.shell.write(f'{command} </dev/null; echo "ended $?"\n')

    def finish_client(self, timeout=TIMEOUT_S):
        """The lines that the command has yet to print."""
        lines = []
        while not (line := self.shell.read_line(timeout)).startswith("ended "):
            lines.append(line)
        assert line == "ended 0", f"a client failed in {self.shell}"
        return lines

    def run_client(self, command, timeout=TIMEOUT_S):
        self.start_client(command)
        return self.finish_client(timeout)

    def run_h2load(self, options, timeout):
        return self.run_client(f"h2load {options} --tls13-ciphers {stage.CIPHER} --groups {stage.GROUP} "
                               f'-H "x-api-key: $KEY" {self.url()}', timeout)

    def start_script(self, name, *arguments):
        """One of bench/inside."""
        self.start_client(" ".join(map(str, ["python3 -ES", name, *arguments])))

    def run_script(self, name, *arguments, timeout=TIMEOUT_S):
        """The JSON that it prints."""
        self.start_script(name, *arguments)
        return json.loads(self.finish_client(timeout)[-1])


class Contestant(Client, contextlib.ExitStack):
    """`start` sets `shell`, `log`, `pids`, the processes whose time counts, and `shell_pid`, the clients'
    parent. The load is on while `turn` is set, which is for its `share_of_time`."""

    IS_SLOW = False  # then it gets fewer rounds

    def __init__(self, the_stage, origin_port=443, **settings):
        contextlib.ExitStack.__init__(self)
        self.origin_port = origin_port
        self.turn, self.share_of_time = threading.Event(), 1
        self.turn.set()
        self.workplace = self.enter_context(the_stage.workplace())
        self.start(the_stage, **settings)
        stage.pin(stage.family(self.shell), stage.OTHER_CORES)
        stage.pin(self.pids, stage.PROXY_CORES)

    def cpu_ns(self):
        return cpu_ns_of(self.pids)

    def cpu_ns_for_each(self, load):
        """`load` sends requests, and says how many were answered."""
        logged, before_ns = self.count_logged(), self.cpu_ns()
        requests = load()
        spent_ns = self.cpu_ns() - before_ns
        self.require_logged(logged + requests)
        return spent_ns / requests

    def cpu_ns_for_each_during(self, seconds):
        """Of a load that is under way, so without opening and closing. The log tells how many it answered."""
        logged_bytes, before_ns = self.log.stat().st_size, self.cpu_ns()
        time.sleep(seconds)
        spent_ns, end = self.cpu_ns() - before_ns, self.log.stat().st_size
        requests = self.log.read_bytes().count(self.REQUEST_IN_LOG, logged_bytes, end)
        assert requests > 0, f"{self.NAME} took the whole sample to warm up: raise --seconds"
        return spent_ns / requests

    def count_logged(self):
        return self.log.read_bytes().count(self.REQUEST_IN_LOG)

    def require_logged(self, requests):
        """A line may be written just after its answer."""
        assert daemon.wait_until(lambda: self.count_logged() >= requests), (
            f"{self.NAME} logged {self.count_logged()} of {requests} requests")


class Keymoat(Contestant):
    NAME = "keymoat"
    REQUEST_IN_LOG = b'"kind":"response"'

    def start(self, the_stage, hosts=(), rules=(), more_keys=None):
        """The key is also for `hosts`, `rules` come before the origin's, and `more_keys` are by name."""
        self.port = self.origin_port
        self.log = self.workplace.folder / "audit.jsonl"
        keys = {**(more_keys or {}), "KEY": stage.REAL_KEY}
        hosts = [*hosts, f"{stage.ORIGIN}:{self.port}"]
        policy = {"secrets": {name: {"hosts": hosts} for name in keys},
                  "tasks": {"default": {"secrets": list(keys), "allow": [*rules, *hosts],
                                        "env": {"pass": ["OPENSSL_CONF"]}}},
                  "upstream": {"ca": str(the_stage.authority.path)}}
        # Without SSL_CERT_FILE it has the system's whole trust store to deal with, as in real use.
        self.shell = self.workplace.start(["sh"], policy=policy, audit=self.log,
                                          env={**keys, "SSL_CERT_FILE": None})
        assert self.run_client('echo "$KEY"') != [stage.REAL_KEY], "the client has the real key"
        self.shell_pid = self.shell.child("sh")
        self.pids = [pid for pid in stage.family(self.shell) if pid != self.shell_pid]
        self.enter_context(perf.recording(the_stage.profile, self.pids))


class Direct(Contestant):
    """No proxy: the client has the real key."""

    NAME = "direct"

    def start(self, the_stage):
        self.port, self.pids = self.origin_port, []
        self.shell = self.workplace.start_outside(["sh"], env={"KEY": stage.REAL_KEY})
        self.shell_pid = self.shell.pid

    def require_logged(self, requests):
        pass
