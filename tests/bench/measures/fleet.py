"""Many sandboxes on one server, each with a key and traffic, while the policy is reloaded."""

import os
import statistics
import time

from bench import stage, tenants
from bench.figure import Figure
from harness.usage import KIB, MIB, peak_resident_bytes, resident_bytes

TITLE = "Sandboxes on one server"
PAUSE_S, REQUESTS_A_CONNECTION = 1, 5
RELOADS, LAUNCHES = 5, 11
AT_ONCE = 2 * len(os.sched_getaffinity(0))


def launch_ms(server):
    """From the start of `keymoat run` to its command's first output."""
    times = []
    for _ in range(LAUNCHES):
        began = time.perf_counter()
        run = server.start(["echo"])
        run.read_line()
        times.append((time.perf_counter() - began) * 1000)
        tenants.finish([run])
    return statistics.median(times)


def start_clients(scene, count, reports):
    clients = []
    while len(clients) < count:
        batch = [scene.start("steady.py", stage.ORIGIN, PAUSE_S, REQUESTS_A_CONNECTION)
                 for _ in range(min(AT_ONCE, count - len(clients)))]
        reports += tenants.hear(batch)
        clients += batch
    return clients


def reload_under_traffic(scene, clients, seconds, reports):
    """Each reload changes the rules, and comes while every sandbox has been told to ask at once."""
    for number in range(RELOADS):
        time.sleep(seconds / RELOADS)
        reports += tenants.hear(
            clients, meanwhile=lambda: scene.reload(tenants.policy(f"host-{number}.example.test")))
    reports += tenants.hear(clients)


def figures(the_stage, arguments):
    count, reports = arguments.sandboxes, []
    with tenants.Tenants(the_stage, workers=None) as scene:
        idle_bytes = resident_bytes(scene.proxy_pid)
        yield Figure("launch, on the empty server", launch_ms(scene.server), "ms")
        began = time.perf_counter()
        clients = start_clients(scene, count, reports)
        yield Figure(f"until {count} have each had an answer", time.perf_counter() - began, "s")
        yield Figure("launch of one more", launch_ms(scene.server), "ms")
        reload_under_traffic(scene, clients, arguments.seconds, reports)
        peak_bytes = peak_resident_bytes(scene.proxy_pid)
        tenants.finish(clients)
        chains = scene.stop()
        logged = scene.count_records(answers=rb'"kind":"response".*"status":200', reloads=rb'"kind":"reload"')
    answered = tenants.count_answered(reports)
    assert logged["answers"] >= answered, f"keymoat logged {logged['answers']} of {answered} responses"
    yield Figure("the proxy's peak memory", peak_bytes / MIB, "MiB")
    yield Figure.under(1024, "of that, for each sandbox", (peak_bytes - idle_bytes) / count / KIB, "KiB")
    yield Figure.exactly(RELOADS * count, f"runs that took each of {RELOADS} reloads, in all",
                         logged["reloads"] - RELOADS)
    yield Figure("requests answered", answered)
    yield tenants.lost_requests("requests lost", reports)
    yield Figure.exactly(count + 2 * LAUNCHES + 1, "chains that verify", chains)
