"""What one run's flood does to another run on the same worker."""

import statistics
import time

from bench import stage, tenants
from bench.figure import Figure

TITLE = "A run beside a flooding one, on one worker"
PAUSE_S, REQUESTS_A_CONNECTION = 0.002, 4
DENIED = "denied.example.test"
FLOODS = {"connections refused at its limit": rb'"kind":"connect".*"code":"rate-limited"',
          "handshakes for new names": rb'"kind":"connect".*"host":"n\d+\.example',
          "lookups of new names": rb'"kind":"dns".*"n\d+\.example',
          "denied requests": rb'"kind":"request".*"code":"host-not-allowed"'}


def watch(client, seconds):
    before = tenants.hear([client])
    time.sleep(seconds)
    return before + tenants.hear([client])


def slowest_hundredth(times):
    return sorted(times)[len(times) * 99 // 100]


def compare(quiet, flooded):
    for kind, name in (("kept", "kept-alive request"), ("new", "request on a new connection")):
        assert quiet[kind] and flooded[kind], f"no {name} was answered: {flooded['lost'][:3]}"
        yield Figure(f"{name}, quiet", statistics.median(quiet[kind]), "ms")
        for measure, pick in (("median", statistics.median), ("99th percentile", slowest_hundredth)):
            yield Figure(f"  flooded / quiet, {measure}", pick(flooded[kind]) / pick(quiet[kind]), "x")
    yield Figure("slowest request, flooded", max(flooded["kept"] + flooded["new"]), "ms")


def figures(the_stage, arguments):
    with tenants.Tenants(the_stage, workers=1) as scene:
        stage.pin([scene.proxy_pid], stage.PROXY_CORES)
        with stage.on_cores(stage.OTHER_CORES):
            client = scene.start("steady.py", stage.ORIGIN, PAUSE_S, REQUESTS_A_CONNECTION)
            quiet = watch(client, arguments.seconds)
            flooder = scene.start("flood.py", stage.ORIGIN, DENIED)
            flooder.read_line()
            flooded = watch(client, arguments.seconds)
        tenants.finish([flooder])
        reports = quiet + flooded + tenants.hear([client])
        tenants.finish([client])
        chains = scene.stop()
        floods = scene.count_records(**FLOODS)
    for name in FLOODS:
        yield Figure.some(f"the flood: {name}", floods[name])
    yield Figure("the other run: requests answered meanwhile", tenants.count_answered(flooded[1:]))
    yield tenants.lost_requests("the other run: requests lost", reports)
    yield from compare(quiet[1], flooded[1])
    yield Figure.exactly(3, "chains that verify", chains)
