"""The log: written first, chained, failing closed."""

import contextlib
import hashlib
import json
import os
import stat

import pytest

from harness import network
from harness.cgroups import until
from harness.clients import CLIENTS, REAL_KEY, WITH_KEY, Reply, output_of, request, script
from harness.log import Log

GET_API = "curl -sS https://api.example.test/v1"
ALLOW_API = ["--allow", "api.example.test"]


def test_a_run_tells_its_whole_story_in_one_chain(keymoat, world):
    world.api.on("/v1")(lambda exchange: exchange.reply(201, "12345", {"x-request-id": "req_7"}))
    result = keymoat.run("curl -4 -sS -d abc -H 'x-note: private' "
                         "'https://api.example.test/v1?token=abc123'; exit 3",
                         [*WITH_KEY["options"], "--label", "team=red", "--trace", "t-1"], env=WITH_KEY["env"])
    log = result.log
    assert [record["kind"] for record in log if record["kind"] != "dns" and not record.get("probe")] == [
        "run", "exec", "exec", "connect", "request", "response", "exit"]
    previous = "0" * 64
    for number, (line, record) in enumerate(zip(log.text.splitlines(), log), 1):
        assert {"v": 1, "seq": number, "run": log[0]["run"], "task": "default", "trace": "t-1",
                "prev": previous}.items() <= record.items()
        previous = hashlib.sha256(line.encode()).hexdigest()
    assert log[0]["labels"] == {"team": "red"} and log[0]["folder"] == str(keymoat.project)
    assert log[0]["keys"] == {"KEY": hashlib.sha256(REAL_KEY.encode()).hexdigest()[:8]}
    assert {"status": 201, "sent": 3, "received": 5, "request_id": "req_7"}.items() <= log.one(
        kind="response").items()
    assert {"status": 3, "requests": 1, "denied": 0, "sent": 3, "received": 5}.items() <= log[-1].items()
    assert "abc123" not in log.text
    assert "private" not in json.dumps([each for each in log if "argv" not in each])


def test_the_record_is_in_the_file_before_the_origin_hears_anything(keymoat, world):
    path = keymoat.folder / "audit.jsonl"
    seen = []

    @world.api.on("*")
    def look(exchange):
        seen.append(len(Log.read(path).where(kind="request", path=exchange.request.path)))
        exchange.reply()

    keymoat.run("curl -sS 'https://api.example.test/[1-50]'", ALLOW_API, audit=path)
    assert seen == [1] * 50


@pytest.mark.both_users
def test_the_default_log_is_the_days_private_file(keymoat):
    keymoat.run("true", audit=None)
    result = keymoat.run("true", audit=None)
    [path] = result.log_paths
    assert path.name == result.log[0]["time"][:10] + ".jsonl" and stat.S_IMODE(path.stat().st_mode) == 0o600
    assert output_of(keymoat.cli("log", "verify", path)) == ["verified: 6 records in 2 runs"]


def test_runs_that_share_a_file_all_verify(keymoat):
    path = keymoat.folder / "shared.jsonl"
    runs = [keymoat.start("curl -sS 'https://api.example.test/[1-40]'", ALLOW_API, audit=path)
            for _ in range(4)]
    assert [run.wait().status for run in runs] == [0] * 4
    assert "in 4 runs" in output_of(keymoat.cli("log", "verify", path))[0]


@pytest.mark.parametrize("tamper", [
    lambda lines: [line.replace('"decision":"deny"', '"decision":"allow"') for line in lines],
    lambda lines: [line for line in lines if '"kind":"request"' not in line],
    lambda lines: [lines[0], lines[2], lines[1], *lines[3:]],
    lambda lines: [*lines[:-1], lines[-1].replace('"status":0', '"status":1')],
    lambda lines: lines[:-1],
    lambda lines: lines[1:],
], ids=["edited", "removed", "reordered", "last-edited", "last-removed", "first-removed"])
def test_a_log_that_was_tampered_with_fails_verification(keymoat, tamper):
    [path] = keymoat.run(GET_API).log_paths
    assert keymoat.cli("log", "verify", path).status == 0
    path.write_text("".join(tamper(path.read_text().splitlines(keepends=True))))
    result = keymoat.cli("log", "verify", path)
    assert result.status == 1 and f"{path}:" in result.stdout


def test_the_sample_of_format_1_verifies(keymoat, pytestconfig):
    sample = keymoat.write("sample.jsonl",
                           (pytestconfig.rootpath / "tests/samples/audit-v1.jsonl").read_bytes())
    assert keymoat.cli("log", "verify", sample).status == 0
    assert {record["kind"] for record in Log.read(sample)} == {
        "run", "dns", "connect", "request", "response", "close", "alert", "exit", "exec", "syscall",
        "failure", "usage", "cap", "thaw"}


@contextlib.contextmanager
def filled(disk, log):
    """Leaves no free block, and no room in the log's own last one."""
    with log.open("ab") as file:
        file.write(b"\n" * (-log.stat().st_size % 4096))
    with contextlib.suppress(OSError), open(disk / "ballast", "wb", buffering=0) as ballast:
        for _ in range(1024):
            ballast.write(bytes(4096))
    yield
    os.remove(disk / "ballast")


def pausing(command):
    """A client's `request` that starts, and then waits for the end of the FIFO `go`."""
    program, option, source, *arguments = command
    pause = {"sh": source.replace("curl ", "curl -K go ", 1), "python3": f"open('go').read(){source}",
             "node": f"require('fs').readFileSync('go');{source}"}
    return [program, option, pause[program], *arguments]


def start_paused_client(keymoat, run):
    """Returns once the client runs, and so needs no more execs. Closing the result lets it go on."""
    def open_far_end():
        with contextlib.suppress(OSError):
            return open(os.open(fifo, os.O_WRONLY | os.O_NONBLOCK), "wb")

    fifo = keymoat.project / "go"
    fifo.unlink(missing_ok=True)
    os.mkfifo(fifo)
    run.write("\n")
    return until(open_far_end)


@pytest.mark.parametrize("client", CLIENTS)
def test_nothing_leaves_while_the_disk_is_full(keymoat, world, client):
    with network.small_disk(keymoat.folder / "disk", 1 << 20) as disk:
        path = disk / "audit.jsonl"
        run = keymoat.start(["sh", "-c", 'while read go; do echo $("$@"); done', "sh",
                             *pausing(request(client, "https://api.example.test/", key_in="x-api-key"))],
                            audit=path, **WITH_KEY)
        with start_paused_client(keymoat, run) as pause, filled(disk, path):
            pause.close()
            answer = run.read_line().strip()
            assert Reply(int(answer[-3:]), answer[:-3]).refusal == (503, "audit-unavailable")
            assert world.api.connections == world.resolver.queries == []
        start_paused_client(keymoat, run).close()
        assert run.read_line().strip().endswith("200"), "it works again once there is room"
        assert "No space left" in run.wait().stderr
        verification = keymoat.cli("log", "verify", path)
        assert verification.status == 0 and "lost" in verification.stdout


def test_nothing_is_executed_while_the_disk_is_full(keymoat):
    with network.small_disk(keymoat.folder / "disk", 1 << 20) as disk:
        path = disk / "audit.jsonl"
        run = keymoat.start("echo ready; while read go; do /bin/echo ran || echo refused; done", audit=path)
        run.read_line()
        with filled(disk, path):
            run.write("\n")
            assert run.read_line() == "refused"
        assert run.wait(b"\n").stdout.endswith("ran\n")


def test_a_pooled_connection_is_no_way_round_a_full_disk(keymoat, world):
    with network.small_disk(keymoat.folder / "disk", 1 << 20) as disk:
        path = disk / "audit.jsonl"
        ask_twice = script("sock = connect(); show(ask(sock, get())); input(); show(ask(sock, get()))")
        run = keymoat.start(ask_twice, ALLOW_API, audit=path)
        run.wait_for_record(kind="response")
        with filled(disk, path):
            result = run.wait("\n")
        assert result.stdout.splitlines()[-1] == "503 audit-unavailable" and len(world.api.requests) == 1
        assert result.status == 125, "the end of the run could not be recorded"


@pytest.mark.parametrize("path", ["/dev/full", "/nowhere/audit.jsonl"])
def test_without_a_log_nothing_runs(keymoat, path):
    result = keymoat.run("echo ran", audit=path)
    assert (result.status, result.stdout) == (125, "") and "audit log" in result.stderr


@pytest.mark.parametrize("link, audit", [("audit.jsonl", "audit.jsonl"), ("logs", "logs/victim")])
def test_the_log_does_not_follow_a_link_that_an_earlier_run_planted(keymoat, link, audit):
    victim = keymoat.write(keymoat.home / "victim", "untouched")
    keymoat.run(["ln", "-s", str(victim if link == audit else keymoat.home), link])
    result = keymoat.run("echo ran", audit=audit)
    assert (result.status, result.stdout) == (125, "") and "symbolic link" in result.stderr
    assert victim.read_text() == "untouched"


def test_the_log_may_go_to_a_pipe_of_its_own(keymoat):
    result = keymoat.outside(f"{keymoat.binary} run --audit /dev/fd/3 -- echo hello 3>&1 >/dev/null | cat")
    assert [json.loads(line)["kind"] for line in output_of(result)] == ["run", "exec", "exit"]


@pytest.mark.parametrize("options", ["--audit /dev/stderr", "--audit ../log >>../log"])
def test_a_log_that_the_command_would_inherit_stops_the_launch(keymoat, options):
    result = keymoat.outside(f"{keymoat.binary} run {options} -- touch ran")
    assert result.status == 125 and "standard" in result.stderr
    assert not (keymoat.project / "ran").exists()


def test_hostile_text_stays_text(keymoat):
    hostile = b'\x1b[2J"}\n{"v":1,\xff\xe2\x80\xae'
    result = keymoat.run(["sh", "-c", """curl -sS -g 'https://api.example.test/"\\{}<b>'""",
                          os.fsdecode(hostile)],
                         ALLOW_API)
    assert result.log.one(kind="request")["path"] == '/"\\{}<b>'
    assert result.log.text.isascii() and "\x1b" not in result.log.text
    assert keymoat.cli("log", "verify", *result.log_paths).status == 0
