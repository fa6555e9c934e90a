"""What the command gate adds to a real build: that of keymoat's own base/."""

import os
from pathlib import Path

from bench import perf, timing
from harness.log import Log

TITLE = "A C build under the command gate, from start to exit"
UNIT = "s"
MUST, AIM = 1.1, 1.03

_REPOSITORY = Path(__file__).resolve().parents[3]
_SOURCES = sorted(path.relative_to(_REPOSITORY) for path in _REPOSITORY.glob("base/**/*.[ch]"))
_OBJECTS = [str(path.with_suffix(".o")) for path in _SOURCES if path.suffix == ".c"]
_MAKEFILE = f"""
CFLAGS = -std=gnu11 -D_GNU_SOURCE -iquote . -O2 -g
base.a: {" ".join(_OBJECTS)}
\tar rc $@ $^
"""
_POLICY = {"tasks": {"default": {"commands": ["make", "cc", "as", "ar", {"run": {"under": "/usr/lib/gcc"}},
                                              {"run": {"under": "/usr/libexec"}}]}}}


def build_s(place, wrapper=()):
    place.write("Makefile", _MAKEFILE)
    for path in _SOURCES:
        place.write(path, (_REPOSITORY / path).read_bytes())
    spent_s = timing.wall_s(place, [*wrapper, "make"])
    assert len(place.outside("ar t base.a").stdout.split()) == len(_OBJECTS), "the library is incomplete"
    return spent_s


def gated(stage, _seconds):
    with stage.workplace() as place:
        log, policy = place.folder / "audit.jsonl", place.write_policy(_POLICY)
        with perf.recording(stage.profile, [os.getpid()]):
            sample = build_s(place, [place.binary, "run", "--policy", policy, "--audit", log, "--"])
        execs = len(Log.read(log).where(kind="exec", decision="allow"))
        assert execs >= 3 * len(_OBJECTS), f"the gate logged {execs} commands for {len(_OBJECTS)} objects"
    return sample


def outside(stage, _seconds):
    with stage.workplace() as place:
        return build_s(place)


SAMPLERS = {"keymoat": gated, "outside": outside}
BASELINE = "outside"
