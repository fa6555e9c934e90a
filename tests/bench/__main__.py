"""Takes each measure of every contestant in interleaved rounds, or of keymoat alone against its target."""

import argparse
import importlib
import os
import pkgutil
import platform
import re
import statistics
import sys
from pathlib import Path

from bench import contestants, measures
from bench.stage import Stage
from harness import network

MEASURES = [module.name for module in pkgutil.iter_modules(measures.__path__)]


def parse_arguments():
    parser = argparse.ArgumentParser(prog="make bench BENCH_FLAGS=", description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, help="samples of each contestant (default 7)")
    parser.add_argument("--seconds", type=int, default=5, help="of load for each sample (default 5)")
    parser.add_argument("--only", choices=MEASURES, action="append", help="take just this measure")
    parser.add_argument("--sandboxes", type=int, default=500, help="in the fleet measure (default 500)")
    parser.add_argument("--records", type=int, default=1_000_000, help="in the long log (default a million)")
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.seconds, arguments.sandboxes, arguments.records // 10) < 1:
        parser.error("--rounds, --seconds and --sandboxes must be at least 1, and --records 10")
    return arguments


def describe_machine():
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return (f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
            f"Linux {platform.release()}, as {'an ordinary user' if os.geteuid() else 'root'}")


def take_samples(stage, measure, arguments):
    """The order turns each round, so that drift and going first favour nobody."""
    samples = {kind.NAME: [] for kind in contestants.ALL}
    for number in range(arguments.rounds):
        first = number % len(contestants.ALL)
        for kind in contestants.ALL[first:] + contestants.ALL[:first]:
            with kind(stage) as contestant:
                samples[kind.NAME].append(measure.measure(contestant, arguments.seconds))
        print(f"  round {number + 1}:", ", ".join(f"{name} {samples[name][-1]:.1f}" for name in samples),
              flush=True)
    return samples


def print_row(label, values, digits, unit=""):
    median, low, high = (f"{pick(values):.{digits}f}" for pick in (statistics.median, min, max))
    print(f"  {label:<18}{median:>8} {unit:<3} ({low} to {high})")


def report(samples, unit):
    ours, *peers = samples
    for name, values in samples.items():
        print_row(name, values, 1, unit)
    for peer in peers:
        print_row(f"{ours} / {peer}", [a / b for a, b in zip(samples[ours], samples[peer])], 2)


def report_figures(figures):
    """Gives the labels of those that miss their target."""
    missed = []
    for figure in figures:
        print(figure, flush=True)
        if not figure.is_met:
            missed.append(figure.label)
    return missed


def main():
    arguments = parse_arguments()
    if fault := network.seal_fault():
        sys.exit(f"bench: the network is not sealed: {fault}. Use `make bench`")
    print(describe_machine())
    missed = []
    with Stage() as stage:
        for name in arguments.only or MEASURES:
            measure = importlib.import_module(f"bench.measures.{name}")
            print(f"\n{measure.TITLE}", flush=True)
            if hasattr(measure, "figures"):
                missed += report_figures(measure.figures(stage, arguments))
            else:
                print(f"  Median (least to most) of {arguments.rounds} x {arguments.seconds} s")
                report(take_samples(stage, measure, arguments), measure.UNIT)
    assert not missed, f"targets were missed: {'; '.join(missed)}"


try:
    main()
except AssertionError as error:
    sys.exit(f"bench: {error}")
