"""`keymoat log` beside jq, and how it and `log verify` grow with the log."""

import statistics

from bench.figure import Figure
from bench.long_log import cost_of, write_log

TITLE = "Reading a long audit log"
MAX_ROUNDS, MAX_GROWTH_MIB, MAX_SLOWDOWN = 3, 2, 1.5

FILTERS = {"--host site-3.example.test": '.host == "site-3.example.test"',
           "--decision deny": '.decision == "deny"',
           "--secret KEY": '.secrets // [] | index("KEY")'}
VIEWS = {"log --json": ["log", "--all", "--json"], "log": ["log", "--all"],
         "log --summary": ["log", "--summary"], "log verify": ["log", "verify"]}


def lines_of(path):
    with open(path, "rb") as lines:
        yield from lines


def require_same_finds(ours, theirs):
    """keymoat also prints each request's response, and the runs that held a key."""
    decisions = (line for line in lines_of(ours) if b'"decision":' in line)
    is_same = [a == b for a, b in zip(decisions, lines_of(theirs), strict=True)]
    assert is_same and all(is_same), "keymoat and jq found different records"


def beside_jq(place, log, rounds):
    ours, theirs = place.folder / "ours", place.folder / "theirs"
    for options, condition in FILTERS.items():
        ratios = []
        for _ in range(rounds):
            our_cost = cost_of([place.binary, "log", "--json", *options.split(), log], ours)
            ratios.append(cost_of(["jq", "-c", f"select({condition})", log], theirs).cpu_s / our_cost.cpu_s)
        require_same_finds(ours, theirs)
        ratio = statistics.median(ratios)
        yield Figure(f"jq / keymoat, {options}", ratio, "x", "at least 1", ratio >= 1)


def growth(place, counts, rounds):
    """`counts` has the records of the short log and of the long one, by path."""
    for name, words in VIEWS.items():
        cpu_us, peak_mib = [], []
        for log, count in counts.items():
            costs = [cost_of([place.binary, *words, log], place.folder / "ours") for _ in range(rounds)]
            cpu_us.append(min(cost.cpu_s for cost in costs) / count * 1e6)
            peak_mib.append(max(cost.peak_mib for cost in costs))
        yield Figure(f"{name}: CPU for a record", cpu_us[1], "µs")
        yield Figure.under(MAX_SLOWDOWN, "  against that in the short log", cpu_us[1] / cpu_us[0], "x")
        yield Figure("  peak memory", peak_mib[1], "MiB")
        yield Figure.under(MAX_GROWTH_MIB, "  more than for the short log", peak_mib[1] - peak_mib[0], "MiB")


def figures(stage, arguments):
    rounds = min(arguments.rounds, MAX_ROUNDS)
    with stage.workplace() as place:
        short, long = place.folder / "short.jsonl", place.folder / "long.jsonl"
        counts = {short: write_log(short, arguments.records // 10), long: write_log(long, arguments.records)}
        yield Figure("Records in the long log", counts[long])
        yield Figure("Records in the short log", counts[short])
        yield from beside_jq(place, long, rounds)
        yield from growth(place, counts, rounds)
