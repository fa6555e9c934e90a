"""keymoat log: which files it reads, following them, and the terminal. Filters and views have unit tests."""

import json
import os
import re
import subprocess
from datetime import datetime, timedelta, timezone

import pytest

from harness.terminal import Terminal, wait_until

KEY = "made-up-real-key-0123456789abcdef"
STATE = ".local/state/keymoat"
ROTATED = ".20260101T000000.000Z"


def record(run, seq, kind="note", time="2026-01-01T10:00:00.000Z", task="default", **fields):
    members = {"v": 1, "seq": seq, "time": time, "run": run, "task": task, "kind": kind, **fields}
    return json.dumps(members, separators=(",", ":")) + "\n"


def name_of(line):
    return "{run}{seq}".format(**json.loads(line))


def found(keymoat, *arguments, **settings):
    result = keymoat.cli("log", "--json", *arguments, **settings)
    assert result.status == (0 if result.stdout else 1), result
    return " ".join(map(name_of, result.stdout.splitlines()))


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


@pytest.fixture
def terminal():
    made = Terminal()
    yield made
    made.close()


def test_real_runs_are_shown_searched_and_summed_up(keymoat, world):
    def run(*urls, trace):
        return keymoat.run(f'curl -s -H "x-api-key: $KEY" -d hello {" ".join(urls)}',
                           ["--secret", "KEY@api.example.test", "--trace", trace], env={"KEY": KEY},
                           audit=None)

    run("https://api.example.test/first", trace="one")
    log = run("https://api.example.test/second", "https://denied.example.test/", trace="two").log
    assert (len(world.api.requests), world.denied.connections) == (2, [])

    shown = keymoat.cli("log").stdout
    assert re.search(r"allow request +POST api.example.test/second  key KEY  -> 200 .* sent 5 B", shown)
    assert re.search(r"DENY +request +POST denied.example.test/ .*\n +host-not-allowed: ", shown)
    assert re.search(r"allow exec +/usr/bin/curl -s", shown) and re.search("ALERT alert +tripwire", shown)
    assert "/first" not in shown and "allow dns" not in shown and "\x1b" not in shown

    assert keymoat.cli("log", "--all", "--json").stdout == log.text
    result = keymoat.cli("log", "--json", "--trace", "one", "--secret", "KEY", "--host", "API.example.test.")
    assert [json.loads(line)["kind"] for line in result.stdout.splitlines()] == ["request", "response"]
    assert result.stderr.startswith(f"keymoat: found 2 of {len(log.where())} records in ")

    summary = keymoat.cli("log", "--summary", "--secret", "KEY").stdout
    assert re.search(r"Secret KEY: used in 2 requests of 2 runs, .*; 1 tripwire", summary)
    assert f"fingerprints: {log.where(kind='run')[0]['keys']['KEY']}\n" in summary
    assert re.search(r"api.example.test +default +2 +- +10 B", summary)
    assert re.search(r"denied.example.test +default +- +1 .*TRIPWIRE", summary)


def test_the_latest_run_is_read_across_days_and_rotation(keymoat):
    def at(time, *record_of, **fields):
        return record(*record_of, time=f"2026-01-{time}:00.000Z", **fields)

    folder = keymoat.home / STATE
    day = keymoat.write(folder / "2026-01-01.jsonl", at("02T00:05", "b", 2) + at("02T09:00", "a", 2))
    keymoat.write(f"{day}{ROTATED}", at("01T10:00", "a", 1, "run") + at("01T23:59", "b", 1, "run"))
    keymoat.write(folder / "2026-01-02.jsonl",
                  at("02T00:10", "b", 3) + at("02T10:00", "s", 1, "run", task="(serve)"))
    keymoat.write(folder / "2026-01-01.keep", "no log")
    keymoat.write(folder / "old.jsonl.1.gz", "packed")

    assert found(keymoat) == found(keymoat, folder) == "b1 b2 b3"
    assert found(keymoat, "--audit", day) == found(keymoat, day, f"{day}{ROTATED}", day) == "b1 b2"
    assert found(keymoat, day) == found(keymoat, "-", input=day.read_bytes()) == "a2"
    assert found(keymoat, "--since", "2026-01-02T01:10+01:00") == "a2 b3 s1"
    assert found(keymoat, "--run", "x") == ""
    said = keymoat.cli("log", "--run", "a").stderr
    assert "old.jsonl.1.gz is left out" in said and "damaged" not in said
    assert f"2 of 6 records in 3 files of {folder}, spanning 2026-01-01 10:00:00 to 2026-01-02 10:00" in said


def test_since_counts_back_from_now(keymoat):
    times = [datetime.now(timezone.utc) - timedelta(hours=hours) for hours in (30, 5, 1)]
    log = keymoat.write("log", "".join(record("a", n, time=at.isoformat()) for n, at in enumerate(times)))
    assert found(keymoat, "--since", "2d", log) == "a0 a1 a2"
    assert found(keymoat, "--since", "3h", log) == "a2"
    assert found(keymoat, "--since", f"{times[1]:%H:%M}", log) == "a1 a2"


def test_damage_is_named_by_line_and_the_rest_is_read(keymoat):
    lines = [record("a", 1), "\x1b[2J\n", record("a", 2)[:30] + record("a", 3), "x" * (2 << 20) + "\n",
             "{}\n", record("a", 4)]
    log = keymoat.write("odd\x1b.jsonl", "".join(lines))
    result = keymoat.cli("log", "--json", log)
    assert (result.status, list(map(name_of, result.stdout.splitlines()))) == (0, ["a1", "a3", "a4"])
    assert re.findall(r"odd\\x1b.jsonl:(\d): (torn|damaged)", result.stderr) == [
        ("2", "damaged"), ("3", "torn"), ("4", "damaged"), ("5", "damaged")]
    assert "4 damaged lines left out" in result.stderr and "\x1b" not in result.stderr


@pytest.mark.both_users
def test_mistakes_are_named_and_no_log_is_no_match(keymoat):
    log = keymoat.write("logs/a.jsonl", record("a", 1))
    mistakes = {"--since soon": "--since needs", "--host a.test:443": "--host needs",
                "--decision denied": "allow, deny or escalate", "--secret KEY@a.test": "--host",
                "--summary --follow": "can't go with", "missing": "cannot open the log missing"}
    for arguments, cause in mistakes.items():
        result = keymoat.cli("log", *arguments.split(), log)
        assert (result.status, result.stdout) == (2, "") and cause in result.stderr, result
    result = keymoat.cli("log")
    assert (result.status, result.stdout) == (1, "") and "no run among 0 records in 0 files" in result.stderr
    with open("/dev/full", "w") as full:
        result = keymoat.cli("log", log, stdout=full)
    assert result.status == 2 and "No space left" in result.stderr
    if keymoat.user != 0:
        keymoat.write("logs/b.jsonl", record("b", 1), mode=0)
        result = keymoat.cli("log", "--json", "--all", "logs")
        assert (result.status, result.stdout) == (2, log.read_text())
        assert "b.jsonl: Permission" in result.stderr


@pytest.mark.parametrize("is_named", [False, True])
def test_follow_gets_each_record_once_through_rotation_and_truncation(keymoat, is_named):
    def expect(*names):
        assert [name_of(follower.read_line()) for _ in names] == list(names)

    unfinished = record("b", 2)
    log = keymoat.write(keymoat.home / STATE / "2026-01-01.jsonl",
                        record("a", 1, "run") + record("b", 1, "run") + unfinished[:40])
    follower = keymoat.start_outside([keymoat.binary, "log", "--follow", "--json", *[log] * is_named])
    expect("b1")
    append(log, unfinished[40:] + record("a", 2))
    expect("b2", "a2")

    append(log, record("a", 3))
    log.rename(f"{log}{ROTATED}")
    keymoat.write(log, record("a", 4))
    assert sorted(name_of(follower.read_line()) for _ in range(2)) == ["a3", "a4"]

    log.write_text(record("c", 1) + record("c", 2))  # longer than what it held
    expect("c1", "c2")
    append(log if is_named else log.with_name("2026-01-02.jsonl"), record("d", 1) + record("d", 2))
    expect("d1", "d2")
    wait_until(lambda: follower.stderr)
    assert follower.stderr.startswith("keymoat: the latest run has 1 of 2")
    assert follower.stderr.count("\n") == 1


def test_follow_shows_a_pipe_as_it_comes_and_ends_with_it(keymoat):
    follower = keymoat.start_outside([keymoat.binary, "log", "--follow", "-"])
    follower.write(record("a", 1, "request", decision="allow", req=1, host="a.test", path="/slow"))
    assert follower.read_line() == "2026-01-01 UTC" and follower.read_line().endswith("a.test/slow")
    follower.write(record("a", 2, "response", req=1, status=200))
    assert follower.read_line().endswith("a.test/slow  -> 200")
    assert follower.wait().status == 0


@pytest.mark.parametrize("options, count", [(["--follow"], 1), (["--all"], 5000)])
def test_it_ends_quietly_when_its_reader_does(keymoat, options, count):
    log = keymoat.write("log", "".join(record("a", seq, number=seq) for seq in range(count)))
    reader, writer = os.pipe()
    process = keymoat.start_outside([keymoat.binary, "log", *options, log], stdout=writer)
    os.close(writer)
    with open(reader) as output:
        assert output.readline() == "2026-01-01 UTC\n"
    result = process.wait()
    assert result.status == 0 and re.fullmatch("(keymoat: the latest run has .*\n)?", result.stderr), result


def test_colour_and_folding_are_for_a_terminal_that_wants_them(keymoat, terminal):
    log = keymoat.write("log", record("a", 1, "request", decision="deny", host="a.test", path="/" + "x" * 99))
    terminal.resize(70, 24)
    for env, has_colour in [({"TERM": "xterm"}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)]:
        assert keymoat.cli("log", log, env=env, **terminal.settings).status == 0
        shown = terminal.expect("keymoat: the latest run")
        assert ("\x1b[0;1;31mDENY" in shown, "\x1b" in shown) == (has_colour, has_colour)
        assert f"\n{' ' * 30}{'x' * 40}\r\n" in shown


@pytest.mark.parametrize("command", [["log", "--run", "a"], ["log", "verify"]])
def test_a_long_read_shows_its_progress_only_on_a_terminal(keymoat, terminal, command):
    short = keymoat.write("short", record("a", 1))
    long = keymoat.write("long", "x" * (17 << 20) + "\n" + record("a", 1))

    def shown_on_terminal(log):
        keymoat.cli(*command, log, stdin=subprocess.DEVNULL, stdout=terminal.slave, stderr=terminal.slave)
        os.write(terminal.slave, b"(over)")
        return terminal.expect("(over)")

    assert "%" not in shown_on_terminal(short) + keymoat.cli(*command, long).stderr
    shown = shown_on_terminal(long)
    assert re.search(r"\r\w+ \[[# ]{20}\] +\d+% of 17 MiB", shown)
    assert not re.search("MiB(?!\r)", shown), "the bar was not cleared"
