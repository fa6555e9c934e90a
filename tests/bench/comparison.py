"""Takes a measure's samples in interleaved rounds, and reports their medians, spread and ratios."""

import contextlib
import functools
import statistics

from bench import peers, perf, turns
from bench.contestants import Keymoat

SLOW_ROUNDS = 2


def _samples_of(kinds, measure, stage, seconds):
    """One of each kind, taken side by side."""
    work = {}
    with contextlib.ExitStack() as stack:
        for number, kind in enumerate(kinds):
            # An origin comes first, or Squid takes it for dead.
            origins = ([stack.enter_context(contextlib.closing(measure.Origin(stage, number)))]
                       if hasattr(measure, "Origin") else [])
            contestant = stack.enter_context(kind(stage, *(origin.port for origin in origins)))
            work[contestant] = functools.partial(measure.measure, contestant, seconds * len(kinds), *origins)
        return turns.take(work)


def _sample_of(kind, measure, stage, seconds):
    return _samples_of([kind], measure, stage, seconds)[0]


def _turned(items, number):
    first = number % len(items)
    return items[first:] + items[:first]


def _row(label, values, unit=""):
    digits = 1 if unit and min(values) >= 10 else 2
    median, low, high = (f"{pick(values):.{digits}f}" for pick in (statistics.median, min, max))
    return f"  {label:<40}{median:>9} {unit:<3} ({low} to {high})"


class Comparison:
    """Each of `subjects` is held, within each round, against the one of `bar` whose median is least."""

    def __init__(self, measure, against):
        self.measure = measure
        self.samplers, self.slow, self.unable = dict(getattr(measure, "SAMPLERS", {})), [], {}
        self.side_by_side = []
        if hasattr(measure, "measure"):
            self._enter_proxies(against)
        else:
            self.bar = [measure.BASELINE]
            self.subjects = [name for name in self.samplers if name != measure.BASELINE]
        self.samples = {name: [] for name in self.samplers}

    def _enter_proxies(self, against):
        self.unable = {name: why for name, why in getattr(self.measure, "UNABLE", {}).items()
                       if name in against}
        kinds = [Keymoat, *(peers.BY_NAME[name] for name in against if name not in self.unable)]
        self.samplers = {kind.NAME: functools.partial(_sample_of, kind, self.measure)
                         for kind in kinds} | self.samplers
        self.slow = [kind.NAME for kind in kinds if kind.IS_SLOW]
        self.side_by_side = [kind for kind in kinds if not kind.IS_SLOW]
        self.subjects, self.bar = [Keymoat.NAME], [name for name in peers.TO_BEAT if name in against]

    def take_round(self, number, stage, seconds):
        """The order turns each round, so that drift and going first favour nobody."""
        names = [name for name in self.samplers if number < SLOW_ROUNDS or name not in self.slow]
        taken = self._take_side_by_side(number, stage, seconds) if self.side_by_side else {}
        for name in _turned(names, number):
            self.samples[name].append(taken[name] if name in taken else self.samplers[name](stage, seconds))
        print(f"  round {number + 1}:", "; ".join(f"{name} {self.samples[name][-1]:.4g}" for name in names),
              flush=True)

    def _take_side_by_side(self, number, stage, seconds):
        kinds = _turned(self.side_by_side, number)
        return dict(zip((kind.NAME for kind in kinds), _samples_of(kinds, self.measure, stage, seconds)))

    def profile(self, stem, stage, seconds):
        """Samples of their own, which don't count, since perf slows them."""
        for number, name in enumerate(self.subjects, 1):
            stage.profile = stem.with_name(f"{stem.name}-{number}.data")
            self.samplers[name](stage, seconds)
            print(f"  profile of {name}: {perf.write_report(stage.profile)}")
        stage.profile = None

    def report(self):
        """Gives the labels of the ratios that miss their must."""
        for name, values in self.samples.items():
            print(_row(name, values, self.measure.UNIT))
        for name, why in self.unable.items():
            print(f"  {name:<40}not measured: {why}")
        return [label for subject in self.subjects if self.bar for label in self._report_ratio(subject)]

    def _report_ratio(self, subject):
        """The least of each round would be the luckier sample, which even a copy of the peers loses to."""
        best = min((self.samples[name] for name in self.bar), key=statistics.median)
        ratios = [ours / theirs for ours, theirs in zip(self.samples[subject], best)]
        label = f"{subject} / {'better of ' if len(self.bar) > 1 else ''}{', '.join(self.bar)}"
        limits = {word: getattr(self.measure, word.upper(), None) for word in ("must", "aim")}
        is_met = {word: statistics.median(ratios) <= limit for word, limit in limits.items() if limit}
        verdicts = [f"{word} {limits[word]}: {'met' if is_met[word] else 'MISSED'}" for word in is_met]
        print(_row(label, ratios), *verdicts, sep="  ", flush=True)
        return [] if is_met.get("must", True) else [label]
