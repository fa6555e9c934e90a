"""A made-up log of any length that verifies, and the cost of a program that reads it."""

import hashlib
import itertools
import json
import os
import subprocess
from dataclasses import dataclass
from datetime import datetime, timedelta

RUNS_AT_ONCE, REQUESTS_A_RUN = 8, 500
_START = datetime(2026, 1, 1)
_COMPACT = json.JSONEncoder(separators=(",", ":")).encode


def _decision(kind, host, is_allowed):
    verdict = ({"decision": "allow", "code": "allowed", "rule": "allow[0]"} if is_allowed
               else {"decision": "deny", "code": "host-not-allowed"})
    reason = f"{host} is {'' if is_allowed else 'not '}allowed"
    return {"kind": kind, **verdict, "reason": reason, "host": host}


def _records_of_a_run():
    """Of 100 requests, 80 go to one host with a key, 18 to nine others, and 2 are denied."""
    yield {"kind": "run", "user": "ci", "argv": ["python3", "agent.py"], "keys": {"KEY": "0123abcd"}}
    for req in range(1, REQUESTS_A_RUN + 1):
        has_key, is_allowed = req % 5 != 0, req % 50 != 0
        host = "api.example.test" if has_key else f"site-{req % 50 // 5}.example.test"
        ids = {"conn": req // 5 + 1, "pid": 4242, "program": "/usr/bin/python3.11"}
        if not has_key:
            yield {**_decision("dns", host, is_allowed), "type": "A", "answer": "198.18.0.2"}
            yield {**_decision("connect", host, is_allowed), **ids, "protocol": "https", "port": 443}
        yield {**_decision("request", host, is_allowed), **ids, "req": req, "port": 443, "method": "POST",
               "path": f"/v1/items/{req}", **({"secrets": ["KEY"]} if has_key else {})}
        if is_allowed:
            yield {"kind": "response", **ids, "req": req, "status": 200, "address": "203.0.113.10",
                   "sent": 900, "received": 4000 + req, "ms": 85}
    yield {"kind": "exit", "status": 0, "cause": "exit", "requests": REQUESTS_A_RUN}


def _lines_of_a_run(number, times):
    run, prev = hashlib.sha256(b"%d" % number).hexdigest()[:16], "0" * 64
    for seq, fields in enumerate(_records_of_a_run(), 1):
        line = _COMPACT({"v": 1, "seq": seq, "time": next(times), "run": run, "task": "default", **fields,
                         "prev": prev}).encode()
        if fields["kind"] == "exit":
            line = b'%s,"seal":"%s"}' % (line[:-1], hashlib.sha256(line[:-1]).hexdigest().encode())
        prev = hashlib.sha256(line).hexdigest()
        yield line + b"\n"


def write_log(path, at_least):
    """Whole runs, whose records alternate. Gives the number of records."""
    times = ((_START + timedelta(milliseconds=ms)).isoformat(timespec="milliseconds") + "Z"
             for ms in itertools.count())
    count, numbers = 0, itertools.count()
    with open(path, "wb") as log:
        while count < at_least:
            for lines in zip(*(_lines_of_a_run(next(numbers), times) for _ in range(RUNS_AT_ONCE))):
                log.writelines(lines)
                count += len(lines)
    return count


@dataclass
class Cost:
    cpu_s: float
    peak_mib: float


def cost_of(argv, output):
    """A child of this process would report this process's peak size as its own, hence GNU time."""
    report = output.with_suffix(".time")
    with open(output, "wb") as out:
        child = subprocess.Popen(["/usr/bin/time", "-f", "%M", "-o", report, *argv], stdout=out,
                                 stderr=subprocess.DEVNULL)
    _, child.returncode, usage = os.wait4(child.pid, 0)
    assert child.returncode == 0, f"{argv} failed"
    return Cost(usage.ru_utime + usage.ru_stime, int(report.read_text()) / 1024)
