"""What a run holds while its command does nothing."""

import re
from pathlib import Path

from bench.contestants import Keymoat
from bench.figure import Figure

TITLE = "Idle memory of a run, in all of keymoat's processes"
LIMIT_MIB = 12


def sizes_mib(pids, file, field):
    return [int(re.search(rf"^{field}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)[1])
            / 1024 for pid in pids]


def figures_of(pids, when):
    try:
        yield Figure.under(LIMIT_MIB, f"{when}: proportional (PSS)",
                           sum(sizes_mib(pids, "smaps_rollup", "Pss")), "MiB")
    except PermissionError:
        print(f"  {when}: proportional (PSS) is not measured, as only root may read the proxy's")
    yield Figure(f"{when}: anonymous, summed", sum(sizes_mib(pids, "status", "RssAnon")), "MiB")
    yield Figure(f"{when}: resident, summed", sum(sizes_mib(pids, "status", "VmRSS")), "MiB")


def figures(stage, _arguments):
    with Keymoat(stage) as run:
        yield from figures_of(run.pids, "at the start")
        run.run_script("one_shot.py", "each", run.host)
        run.require_logged(1)
        yield from figures_of(run.pids, "after a request")
