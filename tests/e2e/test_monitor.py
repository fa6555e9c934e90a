"""The monitor's signals and actions."""

import os
import signal

import pytest

from harness import cgroups
from harness.clients import REAL_KEY, output_of, script
from harness.clock import InsideWithClock
from harness.inside import Inside
from harness.process import is_pending, stat_of
from harness.streams import read_all
from test_relay import DB, TCP, serve  # noqa: F401 (a fixture)

API, DENIED = "api.example.test", "denied.example.test"
DENIED_THRICE = script(f"""
    for _ in range(3):
        try:
            show(ask(connect({DENIED!r}, 80), get(host={DENIED!r})))
        except OSError:
            print("woke", flush=True)
    show(ask(connect(), get()))
""")


def watching(task=None, **signals):
    return {"tasks": {"default": {"allow": [API], "monitor": signals, **(task or {})}}}


def test_a_flood_of_denials_raises_one_alert_in_each_window_by_default(timed):
    client = timed.http1(DENIED, 80)
    for count in 20, 45, 21:
        for _ in range(count):
            assert client.ask().status == 403
        timed.advance(11)
    log = timed.finish()
    alerts = log.where(kind="alert", signal="denied_requests", action="alert", over=20, within_ms=10000)
    assert [log[alert["seq"] - 2]["req"] for alert in alerts] == [41, 86]
    assert timed.run.stderr.count("alert: denied_requests reached 21") == 2


@pytest.mark.both_users
@pytest.mark.parametrize("action", ["alert", "kill"])
def test_a_kill_comes_before_the_offender_hears_its_refusal(keymoat, world, action):
    result = keymoat.run(DENIED_THRICE, policy=watching(denied_requests={"over": 2, "action": action}))
    alert = result.log.one(kind="alert", signal="denied_requests", action=action, seen=3)
    assert DENIED in alert["reason"] and alert["reason"] in result.stderr
    if action == "alert":
        assert output_of(result) == ["403 host-not-allowed"] * 3 + ["200 None"]
    else:
        assert (result.status, result.stdout) == (137, "403 host-not-allowed\n" * 2)
        assert result.log.one(kind="exit", status=137, cause="monitor") and not world.api.requests


def test_an_origin_that_fails_is_no_denied_request(keymoat, world):
    result = keymoat.run(script("show(ask(connect(port=444), get()))"), ["--allow", f"{API}:444"],
                         policy=watching(denied_requests={"action": "kill"}))
    assert output_of(result) == ["502 upstream-connect"]


def test_every_trip_of_the_tripwire_alerts_and_one_too_many_kills(keymoat):
    policy = {"secrets": {"KEY": {"hosts": [API]}},
              **watching({"secrets": ["KEY"]}, tripwire={"over": 1, "action": "kill"})}
    result = keymoat.run(f'for i in 1 2 3; do curl -so /dev/null -H "x-api-key: $KEY" http://{DENIED}; '
                         'echo $i; done', policy=policy, env={"KEY": REAL_KEY})
    assert (result.status, result.stdout) == (137, "1\n")
    alerts = result.log.where(kind="alert", signal="tripwire", host=DENIED, secrets=["KEY"])
    assert [alert["action"] for alert in alerts] == ["alert", "kill"]


def test_a_kill_for_upload_stops_the_bytes_that_pass_it(keymoat, world):
    result = keymoat.run(f"head -c 4M /dev/zero | curl -sT - https://{API}/; echo went on",
                         policy=watching(upload={"over": "256K", "action": "kill"}))
    assert (result.status, result.stdout) == (137, "")
    assert sum(request.body_size for request in world.api.requests) <= 256 * 1024


@pytest.mark.both_users
@pytest.mark.parametrize("name, task, attempt, kind", [
    ("denied_commands", {"commands": ["sh"]}, "/bin/true", "exec"),
    ("failed_commands", {}, "/bin/false", "failure"),
    ("denied_syscalls", {}, "/usr/sbin/pivot_root . .", "syscall")])
def test_a_kill_comes_before_a_process_goes_on(keymoat, name, task, attempt, kind):
    result = keymoat.run(f"for i in 1 2 3; do {attempt}; echo $i; done",
                         policy=watching(task, **{name: {"over": 1, "action": "kill"}}))
    assert (result.status, result.stdout) == (137, "1\n")
    alert = result.log.one(kind="alert", signal=name, action="kill", seen=2)
    cause = result.log[alert["seq"] - 2]
    assert (cause["kind"], cause["pid"], cause["program"]) == (kind, alert["pid"], alert["program"])
    assert result.log[-1]["denied"] == (0 if kind == "failure" else 2)


@pytest.mark.parametrize("name, over, hog", [("memory", "100M", "held = b'x' * (150 << 20)"),
                                             ("processes", 5, "os.fork(), os.fork(), os.fork()"),
                                             ("cpu", 0.01, "while time.process_time() < 5: pass"),
                                             ("disk", "1M", "open('/tmp/f', 'wb').write(bytes(4 << 20))")])
def test_a_measured_signal_kills(keymoat, with_cgroups, name, over, hog):
    result = keymoat.run(["python3", "-IS", "-c", f"import os, time\n{hog}\ntime.sleep(15)"],
                         policy=watching(**{name: {"over": over, "action": "kill"}}))
    alert = result.log.one(kind="alert", signal=name, action="kill")
    assert result.status == 137 and alert["seen"] > alert["over"]


def test_usage_is_on_record_now_and_then_and_at_the_end(keymoat, with_cgroups):
    with InsideWithClock(keymoat) as timed:
        timed.advance(10)
        sample = timed.run.wait_for_record(kind="usage")
        last = timed.finish()[-1]
    assert 0 < sample["cpu_ms"] <= last["cpu_ms"] and 0 < sample["memory"] <= last["memory_peak"]


def start_frozen(keymoat):
    run = keymoat.start(DENIED_THRICE, policy=watching(denied_requests={"over": 2, "action": "freeze"}))
    cgroups.until(lambda: "kill -CONT" in run.stderr)
    assert f"kill -CONT {run.pid}" in run.stderr
    return run


def test_a_frozen_run_goes_on_after_sigcont(keymoat, world, with_cgroups):
    run = start_frozen(keymoat)
    assert [run.read_line(), run.read_line()] == ["403 host-not-allowed"] * 2 and not world.api.requests
    run.signal(signal.SIGCONT)
    result = run.wait()
    assert output_of(result)[-2:] == ["403 host-not-allowed", "200 None"]
    frozen, thawed = result.log.one(kind="alert", action="freeze"), result.log.one(kind="thaw")
    assert thawed["by"] == os.getpid()
    assert frozen["seq"] < thawed["seq"] < result.log.one(kind="dns", host=API, type="A")["seq"]


def test_the_sigcont_that_ends_a_stop_does_not_undo_a_freeze_that_came_meanwhile(keymoat, with_cgroups):
    with Inside(keymoat, options=[], policy=watching(denied_requests={"action": "freeze"})) as inside:
        run = inside.run
        client, late = inside.http1(DENIED, 80), inside.http1()
        run.signal(signal.SIGSTOP)
        cgroups.until(lambda: stat_of(run.pid)[1][0] == "T")
        client.send()
        run.wait_for_record(kind="alert")
        late.send("/late")  # by its record, the proxy has told the launcher
        run.wait_for_record(kind="request", path="/late")
        run.signal(signal.SIGCONT)
        cgroups.until(lambda: "kill -CONT" in run.stderr and not is_pending(run.pid, signal.SIGCONT))
        run.signal(signal.SIGTERM)
        result = run.wait()
    assert (result.status, result.log.where(kind="thaw")) == (137, [])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_frozen_run_without_thawing_it(keymoat, world, with_cgroups, number):
    run = start_frozen(keymoat)
    run.signal(number)
    result = run.wait()
    assert (result.status, result.stdout) == (137, "403 host-not-allowed\n" * 2) and not world.api.requests
    result.log.one(kind="exit", cause="monitor")


def test_a_frozen_process_does_not_run(keymoat, with_cgroups):
    run = keymoat.start("/bin/true; echo > went-on", policy=watching(
        {"commands": ["sh"]}, denied_commands={"action": "freeze"}))
    cgroups.until(lambda: "kill -CONT" in run.stderr)
    assert keymoat.run("true").status == 0  # far longer than it would need
    assert not (keymoat.project / "went-on").exists()
    run.signal(signal.SIGCONT)
    assert run.wait().status == 0 and (keymoat.project / "went-on").exists()


def test_what_a_frozen_run_had_queued_waits_for_the_thaw(keymoat, world, with_cgroups, serve):  # noqa: F811
    server = serve(read_all)
    policy = watching({"allow": [API, TCP]}, denied_requests={"action": "freeze"})
    with Inside(keymoat, options=[], policy=policy) as inside:
        relay, late, upload = inside.tcp(DB, 5432), inside.http1(), inside.http1().begin("/", "PUT", length=8)
        world.api.wait_for(lambda: world.api.requests)
        server.wait_for(lambda: server.connection_count)
        refused = inside.http1(DENIED, 80).send()
        inside.run.wait_for_record(kind="alert")
        for piece in b"1234", b"5678":  # a read that was under way still goes
            upload.write(piece)
            relay.sendall(piece)
            world.api.wait_for(lambda: world.api.requests[0].body_size)
        relay.close()
        call = late.send("/late")
        inside.run.wait_for_record(kind="request", path="/late")
        assert [each.body for each in world.api.requests] == [b"1234"] and not server.results
        inside.run.signal(signal.SIGCONT)
        assert [each.response().status for each in (refused, call, upload)] == [403, 200, 200]
        assert server.result() == b"12345678"
