"""What a sandbox adds to a tool call, beside the leanest sandbox in wide use, which has no proxy."""

import os
import statistics

from bench import perf, stage, timing
from harness.log import Log

LAUNCHES = 21
TITLE = f"`keymoat run -- true` with a secret, from start to exit (median of {LAUNCHES})"
UNIT = "ms"
MUST, AIM = 3, 1.5


def median_ms(place, argv):
    times = [timing.wall_s(place, argv, KEY=stage.REAL_KEY) for _ in range(LAUNCHES)]
    return statistics.median(times) * 1000


def keymoat(the_stage, _seconds):
    with the_stage.workplace() as place:
        with perf.recording(the_stage.profile, [os.getpid()]):
            sample = median_ms(place, [place.binary, "run", "--secret", f"KEY@{stage.ORIGIN}", "--", "true"])
        log = Log.read(*sorted(place.home.glob(".local/state/keymoat/*.jsonl")))
        assert len(log.where(kind="exit", status=0)) == LAUNCHES, "runs are missing from the log"
        assert all("KEY" in run["keys"] for run in log.where(kind="run")), "a run had no secret"
    return sample


def bubblewrap(the_stage, _seconds):
    system = [word for path in ("/usr", "/etc", "/opt", "/bin", "/sbin", "/lib", "/lib64")
              for word in (("--symlink", os.readlink(path), path) if os.path.islink(path)
                           else ("--ro-bind-try", path, path))]
    with the_stage.workplace() as place:
        return median_ms(place, [
            "bwrap", "--unshare-all", "--unshare-user", "--die-with-parent", "--new-session", *system,
            "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", "/run", "--tmpfs", place.home,
            "--bind", place.project, place.project, "--cap-drop", "ALL", "true"])


SAMPLERS = {"keymoat": keymoat, "bubblewrap": bubblewrap}
BASELINE = "bubblewrap"
