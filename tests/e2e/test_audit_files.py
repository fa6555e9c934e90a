"""The log's files: rotation, the bound on the default folder, `sync` and `redact`."""

import fcntl
import os
import subprocess
from pathlib import Path

from harness.cgroups import until
from harness.clients import output_of
from harness.inside import Inside
from harness.log import Log
from harness.signing import SigningKey, rechain
from harness.world import API

TASKS = {"default": {"allow": [API]}}


def test_a_server_rotates_by_size_and_its_runs_verify_across_the_files(keymoat, world):
    key = SigningKey(keymoat)
    folder = keymoat.mkdir("logs")
    server = keymoat.serve({"audit": {"rotate": "8K", "sign": str(key.private)}, "tasks": TASKS},
                           ["--audit", folder / "audit.jsonl"])

    def rotated():
        return sorted(folder.glob("audit.jsonl.*Z"))

    with Inside(server) as first, Inside(server) as second:
        clients = first.http1(), second.http1()
        for count in range(3):
            assert [client.ask().status for client in clients * 10] == [200] * 20
            until(lambda: len(rotated()) > count)
        assert server.run("cat logs/*; ls logs").stdout == "", "the folder is hidden"
        first.finish(), second.finish()
    server.stop()
    files = [*rotated(), server.log_path]
    assert all(path.stat().st_size >= 8192 and path.stat().st_mode & 0o777 == 0o600 for path in rotated())
    assert len(Log.read(*files).where(kind="request")) == len(world.api.requests) == 60
    for given in files, sorted(files), [folder]:
        assert "in 4 runs" in output_of(keymoat.cli("log", "verify", "--key", key.public, *given))[-1]
    assert keymoat.cli("log", "verify", *files[1:]).status == 1
    assert keymoat.cli("log", "verify", "--allow-partial", "--key", key.public, *files[1:]).status == 0
    assert keymoat.cli("log", "verify", "--allow-partial", files[0], *files[2:]).status == 1


def chain_at(run, *times):
    """A run's lines, one for each day and time in January."""
    kinds = ["run", *["usage"] * (len(times) - 2), "exit"]
    return rechain(f'{{"v":1,"seq":1,"time":"2001-01-{time}:00.000Z","run":"{run}","task":"t",'
                   f'"kind":"{kind}","prev":"0","seal":""}}' for time, kind in zip(times, kinds))


def test_a_folder_is_verified_in_the_order_of_writing_whatever_its_first_records_say(keymoat):
    server = chain_at("server", "01T10:01", "01T10:00", "02T05:00", "02T06:00")
    files = {"2001-01-01.jsonl.20010101T100200.000Z": server[:1],
             "2001-01-01.jsonl.20010102T050000.000Z": server[1:2], "2001-01-01.jsonl": server[2:3],
             "2001-01-02.jsonl": chain_at("lone", "02T00:10", "02T00:11") + server[3:]}
    for name, lines in files.items():
        folder = keymoat.write(f"logs/{name}", "".join(lines)).parent
    assert output_of(keymoat.cli("log", "verify", folder)) == ["verified: 6 records in 2 runs"]


def test_a_file_that_is_rotated_while_its_folder_is_verified_is_still_read(keymoat):
    first, second, third = chain_at("server", "01T10:00", "01T11:00", "01T12:00")
    # The findings about these overfill the pipe, which holds the verifier in the first file.
    keymoat.write("logs/audit.jsonl.20010101T103000.000Z", first + '{"v":1,"seq":\n' * 20000)
    live = keymoat.write("logs/audit.jsonl", second)
    with subprocess.Popen([keymoat.binary, "log", "verify", "--allow-open", live.parent], env={},
                          stdout=subprocess.PIPE, text=True) as verifier:
        verifier.stdout.readline()
        live.rename(f"{live}.20010101T113000.000Z")
        live.write_text(third)
        assert verifier.stdout.readlines()[-1].startswith("verified: 3 records in 1 run")


def test_sync_works_on_a_file_and_is_refused_on_anything_else(keymoat):
    policy = {"audit": {"sync": True}, "tasks": TASKS}
    assert keymoat.run(f"curl -fsS https://{API}/", policy=policy).log.one(kind="response")["status"] == 200
    result = keymoat.run("echo ran", policy=policy, audit="/dev/null")
    assert (result.status, result.stdout) == (125, "") and "audit.sync" in result.stderr


def test_a_reload_cannot_ask_of_a_pipe_what_only_a_file_can_do(keymoat):
    server = keymoat.serve({"tasks": TASKS}, ["--audit", "/dev/stdout"])
    for setting in {"sync": True}, {"rotate": "1M"}:
        assert not server.reload({"audit": setting, "tasks": TASKS})
    assert server.run(f"curl -fsS https://{API}/").status == 0


def test_a_log_on_the_servers_standard_output_is_hidden_as_the_file_that_it_is(keymoat):
    path = keymoat.write("output", "")
    with path.open("ab") as output:
        server = keymoat.serve({"tasks": TASKS}, ["--audit", "/dev/stdout"], stdout=output)
    assert server.run("cat output; echo ran").stdout == "ran\n" and Log.read(path).where(kind="exec")


def test_the_default_folder_loses_its_oldest_quiet_days(keymoat):
    folder = keymoat.mkdir(keymoat.home / ".local/state/keymoat")
    quiet = '{"path":"\\",\\"kind\\":\\"alert\\""}'.ljust(1024)
    alert = '{"v":1,"kind":"alert"}'.rjust(1 << 20)
    days = {"2001-01-01.jsonl": quiet, "2001-01-01.jsonl.20010101T120000.000Z": quiet,
            "2001-01-02.jsonl": quiet, "2001-01-02.jsonl.20010102T120000.000Z": " " * 10 + alert,
            "2001-01-03.jsonl": quiet, "2001-01-03.keep": "", "2001-01-04.jsonl": quiet,
            "2001-01-05.jsonl": quiet, "2001-01-06.jsonl": quiet, "2001-01-07.jsonl": quiet,
            "2000-notes.jsonl": quiet}
    for name, content in days.items():
        keymoat.write(folder / name, content)

    def missing_after_a_new_day(keep):
        result = keymoat.run("true", policy={"audit": {"keep": keep}}, audit=None)
        max(result.log_paths).unlink()
        missing = sorted(days.keys() - set(os.listdir(folder)))
        assert ("removed the logs" in result.stderr) == bool(missing)
        return missing

    assert missing_after_a_new_day("all") == []
    with open(folder / "2001-01-04.jsonl") as in_use:
        fcntl.flock(in_use, fcntl.LOCK_SH)
        gone = ["2001-01-01.jsonl", "2001-01-01.jsonl.20010101T120000.000Z", "2001-01-05.jsonl"]
        assert missing_after_a_new_day("2K") == gone
    assert (folder / "2001-01-02.keep").exists()
    assert missing_after_a_new_day("1") == sorted([*gone, "2001-01-04.jsonl", "2001-01-06.jsonl"])


def test_a_live_run_holds_its_day(keymoat):
    run = keymoat.start("echo ready; read go", audit=None)
    run.read_line()
    [path] = (keymoat.home / ".local/state/keymoat").glob("*.jsonl")
    assert keymoat.outside(["flock", "--nonblock", path, "true"]).status == 1
    run.wait("\n")
    assert keymoat.outside(["flock", "--wait", "30", path, "true"]).status == 0


def test_a_reason_quotes_no_part_of_a_match_in_a_long_path(keymoat):
    # One match would be cut in the exec's reason, and the other in the alert's.
    program = keymoat.write(keymoat.mkdir("hush" + "a" * 170 + "z") / ("hush" + "a" * 170 + "z"), "", 0o755)
    program.write_bytes(Path("/bin/true").read_bytes())
    task = {"commands": ["sh"], "monitor": {"denied_commands": {"over": 0, "action": "alert"}}}
    log = keymoat.run(str(program), policy={"audit": {"redact": ["husha+z"]}, "tasks": {"default": task}}).log
    assert log.where(kind="exec", decision="deny") and log.where(kind="alert") and "hush" not in log.text


def test_what_redact_matches_is_in_no_field_and_still_reaches_the_origin(keymoat, world):
    policy = {"audit": {"redact": [r"xox[bp]-\w+", "[0-9a-f]{8}"]}, "tasks": TASKS}
    result = keymoat.run(f"curl -s https://{API}/a/xoxb-hush/b https://xoxp-hush.example.test/",
                         ["--label", "note=xoxb-hush"], policy=policy)
    assert "hush" not in result.log.text and world.api.requests[0].path == "/a/xoxb-hush/b"
    assert result.log.one(kind="request", decision="allow")["path"] == "/a/[redacted]/b"
    assert keymoat.cli("log", "verify", *result.log_paths).status == 0
