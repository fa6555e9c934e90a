"""Whether a second worker makes a request dearer. A run lives on one worker, so there are two runs."""

import functools
from pathlib import Path

from bench import perf, stage, tenants, wrk
from bench.contestants import Client, cpu_ns_of

RUNS, CONNECTIONS = 2, 32
TITLE = f"CPU per keep-alive request under `serve` ({RUNS} runs of {CONNECTIONS} connections)"
UNIT = "µs"


def load(clients, seconds):
    for client in clients:
        wrk.start(client, CONNECTIONS, seconds)
    return sum(wrk.finish(client, seconds).requests for client in clients)


def count_busy_threads(pid):
    times = [int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return sum(time > max(times) / 4 for time in times)


def sample(workers, the_stage, seconds):
    with tenants.Tenants(the_stage, workers) as scene:
        clients = [Client(scene.workplace, scene.server.start(["sh"], ["--quiet"])) for _ in range(RUNS)]
        warm_up = load(clients, 1)
        shells = [client.shell.child("sh") for client in clients]
        pids = [pid for process in (scene.server, *(client.shell for client in clients))
                for pid in stage.family(process) if pid not in shells]
        with perf.recording(the_stage.profile, pids):
            before_ns = cpu_ns_of(pids)
            requests = load(clients, seconds)
            spent_ns = cpu_ns_of(pids) - before_ns
        assert count_busy_threads(scene.proxy_pid) == workers, f"the load was not on {workers} workers"
        tenants.finish(client.shell for client in clients)
        logged = scene.count_records(answers=rb'"kind":"response"')["answers"]
    assert logged >= warm_up + requests, f"keymoat logged {logged} of {warm_up + requests} responses"
    return spent_ns / requests / 1000


SAMPLERS = {"one worker": functools.partial(sample, 1), "two workers": functools.partial(sample, 2)}
BASELINE = "one worker"
