"""Takes each measure of every contestant in interleaved rounds, or of keymoat alone against its target."""

import argparse
import importlib
import os
import pkgutil
import platform
import re
import shutil
import sys
from pathlib import Path

from bench import measures, peers
from bench.comparison import Comparison
from bench.stage import Stage
from harness import network

REPOSITORY = Path(__file__).resolve().parents[2]
MEASURES = [module.name for module in pkgutil.iter_modules(measures.__path__)]


def parse_arguments():
    parser = argparse.ArgumentParser(prog="make bench BENCH_FLAGS=", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="samples of each contestant (default 5)")
    parser.add_argument("--seconds", type=int, default=2, help="of load for each sample (default 2)")
    parser.add_argument("--only", choices=MEASURES, action="append", help="take just this measure")
    parser.add_argument("--against", choices=peers.BY_NAME, action="append",
                        help="compare with just this proxy, and take only the measures that have a must")
    parser.add_argument("--profile", type=Path, metavar="DIR", help="also profile keymoat with perf")
    parser.add_argument("--sandboxes", type=int, default=500, help="in the fleet measure (default 500)")
    parser.add_argument("--records", type=int, default=1_000_000, help="in the long log (default a million)")
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.seconds, arguments.sandboxes, arguments.records // 10) < 1:
        parser.error("--rounds, --seconds and --sandboxes must be at least 1, and --records 10")
    return arguments


def prepare_profiles(folder):
    if not shutil.which("perf"):
        print("perf is not installed (Debian: linux-perf), so there will be no profiles")
        return None
    folder = folder.resolve()
    is_lost = folder.is_relative_to("/tmp") or folder.is_relative_to("/run")
    assert folder.is_relative_to(REPOSITORY) or not is_lost, (
        f"{folder} would vanish with the sealed network's /tmp and /run. Try --profile build/profiles")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def chosen_measures(arguments):
    chosen = {name: importlib.import_module(f"bench.measures.{name}") for name in arguments.only or MEASURES}
    if arguments.against and not arguments.only:
        return {name: measure for name, measure in chosen.items() if hasattr(measure, "MUST")}
    return chosen


def describe_machine():
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return (f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
            f"Linux {platform.release()}, as {'an ordinary user' if os.geteuid() else 'root'}")


def compare(name, measure, stage, arguments):
    """Gives the labels of the ratios that miss their must."""
    comparison = Comparison(measure, list(dict.fromkeys(arguments.against or peers.BY_NAME)))
    for number in range(arguments.rounds):
        comparison.take_round(number, stage, arguments.seconds)
    missed = comparison.report()
    if arguments.profile:
        comparison.profile(arguments.profile / name, stage, arguments.seconds)
    return missed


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
    arguments.profile = arguments.profile and prepare_profiles(arguments.profile)
    print(describe_machine())
    print(f"Medians (least to most) of {arguments.rounds} rounds of {arguments.seconds} s")
    missed = []
    with Stage() as stage:
        for name, measure in chosen_measures(arguments).items():
            print(f"\n{measure.TITLE}", flush=True)
            labels = (report_figures(measure.figures(stage, arguments)) if hasattr(measure, "figures")
                      else compare(name, measure, stage, arguments))
            missed += [f"{name} ({label})" for label in labels]
    assert not missed, f"targets were missed: {'; '.join(missed)}"


try:
    main()
except AssertionError as error:
    sys.exit(f"bench: {error}")
