"""`run --learn`, and `learn` on the logs of real runs. tests/unit/cli/learn_test.c has the other cases."""
import contextlib
import json
import re
import shlex

import pytest

from harness.streams import StreamServer

KEY = "sk-made-up-0123456789abcdef0123456789"
MAKEFILE = """\
all:
\tmkdir -p out
\tcc -o out/hello hello.c
\t./out/hello
\tcurl -fsS -o /dev/null https://api.example.test/builds/$(ID)/tool-1.$(ID).0.tgz
\tcurl -fsS -o /dev/null -H "x-api-key: $$KEY" -d done https://api.example.test/v1/report
\twhich make
"""


@pytest.mark.both_users
def test_a_build_reruns_under_the_policy_that_was_learned_from_it(keymoat, world):
    keymoat.write(keymoat.project / "Makefile", MAKEFILE)
    keymoat.write(keymoat.project / "hello.c", 'int puts(const char *);\nint main(void) { puts("hi"); }\n')
    env = {"KEY": KEY}
    first = keymoat.run("make -s ID=17", env=env,
                        options=["--learn", "--quiet", "--secret", "KEY@api.example.test"])
    assert first.status == 0, first.stderr
    said = first.stderr.splitlines()
    assert "WARNING: --learn" in said[0] and "WARNING: under --learn" in said[-2]
    assert first.log.one(kind="run")["learn"] is True

    advised = shlex.split(said[-1][said[-1].index("keymoat learn "):])
    policy = keymoat.folder / "learned" / "policy.yaml"
    keymoat.mkdir(policy.parent)
    learned = keymoat.cli(*advised[1:], "-o", str(policy))
    assert (learned.status, learned.stdout, learned.stderr) == (0, "", "")
    text = policy.read_text()
    for part in ["- make\n", "- cc\n", "- which\n", "{under: out}", '"/builds/*/tool-*.tgz"', "wall: "]:
        assert part in text

    options = ["--policy", str(policy)]
    again = keymoat.run("make -s ID=18", options=options, env=env)
    assert (again.status, again.stdout, again.stderr) == (0, first.stdout, "")
    assert again.log.one(kind="exit")["denied"] == 0
    assert "command-gate" in again.log.one(kind="run")["controls"]
    assert world.api.requests[-1].headers["x-api-key"] == KEY

    fetch = "curl -fsS https://denied.example.test/"
    further = keymoat.run(f"{fetch}; id", options=options, env=env)
    assert further.log.one(kind="request")["code"] == "host-not-allowed"
    assert further.log.where(kind="exec", decision="deny")[0]["program"] == "/usr/bin/id"
    assert world.denied.connections == []
    assert keymoat.outside(fetch).stdout == world.denied.greeting
    assert keymoat.cli(*advised[1:], *options).stdout == text


def test_learning_lifts_only_the_lack_of_a_rule(keymoat, world):
    world.resolver.set("inner.example.test", "10.9.8.7")
    world.add_address("203.0.113.40")
    policy = {"version": 1, "secrets": {"KEY": {"hosts": ["keys.example.test"]}},
              "tasks": {"default": {"secrets": ["KEY"], "deny": ["denied.example.test"], "commands": ["sh"],
                                    "otherwise": "escalate"}}}
    raw = r"printf '\0\0\0\10\4\322\26\57' | curl -s telnet://203.0.113.40:5432"
    with contextlib.closing(StreamServer("203.0.113.40", 5432, lambda sock: sock.recv(8))) as database:
        result = keymoat.run(f"""
            curl -s https://api.example.test:8443/a https://denied.example.test/ https://inner.example.test/
            curl -s -H "x-api-key: $KEY" https://other.example.test/
            {raw}""", options=["--learn"], policy=policy, env={"KEY": KEY})
        assert database.connection_count == 0
        keymoat.outside(raw)
        assert database.result()
    log = result.log
    assert log.one(kind="request", host="api.example.test")["rule"] == "--learn"
    assert {record["rule"] for record in log.where(kind="exec", program="/usr/bin/curl")} == {"--learn"}
    assert [record["code"] for record in log.where(kind="request", decision="deny")] == [
        "denied-by-rule", "private-address", "secret-wrong-host"]
    assert log.one(kind="alert")["signal"] == "tripwire"
    assert len(world.api.requests) == 1 and world.denied.connections == world.other.connections == []

    advice = result.stderr[result.stderr.index("keymoat learn "):]
    learned = keymoat.cli(*shlex.split(advice)[1:])
    assert '"api.example.test", "ports": [8443]' in learned.stdout
    assert '"203.0.113.40", "ports": [5432], "protocol": "tcp"' in learned.stdout
    assert json.loads(learned.stdout)["tasks"]["default"]["commands"] == ["sh", "curl"]
    for host in ["denied", "inner", "other"]:
        assert f"left out: task default: GET {host}.example.test:443/" in learned.stderr
    assert "inner." not in learned.stdout and "other." not in learned.stdout


def test_filters_choose_runs_and_a_damaged_line_costs_only_itself(keymoat):
    def request(run, host, **scope):
        return json.dumps({"v": 1, "run": run, "task": "ci", "kind": "request", "decision": "allow",
                           "host": host, "port": 443, "method": "GET", "path": "/", **scope})

    lines = [request("a1", "one.test", tool="x"), "\x1b[2J", request("b2", "two.test", tool="y"),
             request("c3", "no host", tool="y"), request("d4", "three.test", task="other")]
    log = keymoat.write(keymoat.folder / "own.jsonl", "\n".join(lines) + "\n")
    keymoat.write(keymoat.home / ".config/keymoat/policy.yaml", "not read: [")
    for filters, hosts in [([], ["one", "two", "three"]), (["--task", "ci"], ["one", "two"]),
                           (["--tool", "y"], ["two"]), (["--run", "a"], ["one"])]:
        result = keymoat.cli("learn", str(log), *filters)
        assert (result.status, re.findall(r"host: (\w+)\.test", result.stdout)) == (0, hosts)
    whole = keymoat.cli("learn", str(log))
    assert re.findall(r"skipped: .*own.jsonl:(\d+): ", whole.stderr) == ["2", "4"]
    assert keymoat.cli("learn", "-", input="\n".join(reversed(lines)) + "\n").stdout == whole.stdout


def test_a_task_in_an_included_file_gains_nothing_and_the_error_says_what_to_do(keymoat):
    text = "version: 1\ninclude: [ci.yaml]\n"
    policy = keymoat.write(keymoat.folder / "main.yaml", text)
    included = keymoat.write(keymoat.folder / "ci.yaml", "tasks: {ci: {allow: [old.test]}}\n")

    def learn(host):
        record = {"v": 1, "run": "a1", "task": "ci", "kind": "request", "decision": "allow", "host": host,
                  "port": 443, "method": "GET", "path": "/"}
        return keymoat.cli("learn", "-", "--policy", str(policy), "-o", str(policy), "--force",
                           input=json.dumps(record) + "\n")

    assert learn("old.test").status == 0
    result = learn("new.test")
    assert result.status == 2 and "cannot add to task ci, which is in a file that" in result.stderr
    assert "learn it without --policy" in result.stderr
    assert policy.read_text() == text and "new.test" not in included.read_text()


def test_bad_usage_is_named_and_costs_no_file(keymoat):
    log = keymoat.folder / "own.jsonl"
    keymoat.write(log, "not a log\n")
    for arguments, status, message in [
        (["run", "--learn", "--socket", "none.sock", "--", "true"], 125, "--learn can't go with --socket"),
        (["learn"], 2, "learn needs a log"),
        (["learn", "missing.jsonl"], 2, "cannot open the log missing.jsonl"),
        (["learn", str(log)], 2, "own.jsonl:1: not a record\nkeymoat: there is nothing to learn from"),
        (["learn", str(log), "-o", str(log), "--force"], 2, "-o would replace the log"),
    ]:
        result = keymoat.cli(*arguments)
        assert (result.status, result.stdout) == (status, "") and message in result.stderr
    assert log.read_text() == "not a log\n"
