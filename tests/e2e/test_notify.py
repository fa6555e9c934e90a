"""The `notify` hook."""

import json
import threading

import pytest

from harness.approvals import Operator
from harness.clients import REAL_KEY
from harness.gateway import Gateway
from harness.inside import Inside
from harness.namespace import Namespace
from harness.terminal import wait_until
from harness.world import API, OTHER
from test_attach import attach  # noqa: F401
from test_files_sentry import replace
from test_operating import NOBODY, needs_root
from test_run_sockets import PATIENT, WAITING

HOOK, PATH = "hooks.example.test", "/made-up-hook-secret"


@pytest.fixture
def hook(world):
    """On a private address, which no task here may reach."""
    return world.add_origin(HOOK, "10.9.8.7")


def policy(**task):
    return {"notify": f"https://{HOOK}{PATH}", "secrets": {"KEY": {"hosts": [API]}},
            "tasks": {"default": {"secrets": ["KEY"], "allow": [API, OTHER, HOOK], **task}}}


def messages(hook, count):
    wait_until(lambda: len([each for each in hook.requests if each.body_sha256]) >= count)
    assert {(each.method, each.path, each.headers["content-type"]) for each in hook.requests} == {
        ("POST", PATH, "application/json")}
    return [json.loads(each.body) for each in hook.requests[:count]]


def trip(inside, client):
    assert client.ask(headers={"x-api-key": inside.key}).refusal == (403, "secret-wrong-host")


def test_alerts_and_pending_approvals_are_posted_and_give_nothing_away(keymoat, hook):
    with Inside(keymoat, options=[], policy=policy(escalate=[API])) as inside:
        trip(inside, inside.http1(OTHER))
        target = f"/<!channel>`@here/https://a.test/{inside.key}?q=private"
        inside.http1().send(target, "POST", body=b"private")
        alert, pending = messages(hook, 2)
        [entry] = Operator(keymoat).pending()
        assert inside.http1(HOOK).ask().refusal == (403, "private-address")
        log = inside.finish()
    common = {"v": 1, "run": log[0]["run"], "task": "default", "dropped": 0}
    recorded = {name: log.one(kind="alert")[name] for name in ("signal", "action", "reason")}
    assert alert.items() >= {**common, "event": "alert", **recorded}.items() and "tripwire" in alert["text"]
    assert pending.items() >= {**common, "event": "pending", "approval": entry["id"], "kind": "request",
                               "rule": "escalate[0]", "summary": entry["summary"]}.items()
    assert pending["text"].endswith(
        r": `POST https[:]//api[.]example[.]test/\x3c!channel\x3e\x60\x40here/https[:]//a[.]test/[KEY]`")
    for hidden in ("private", inside.key, REAL_KEY):
        assert hidden not in json.dumps([alert, pending])
    assert PATH not in log.text + inside.run.stderr and len(log.where(kind="fetch", host=HOOK)) == 2


def test_what_the_log_redacts_does_not_reach_the_hook(keymoat, hook):
    redacting = {**policy(escalate=[API]), "audit": {"redact": ["hush-a{200}", "other"]}}
    with Inside(keymoat, options=[], policy=redacting) as inside:
        trip(inside, inside.http1(OTHER))
        inside.http1().send("/hush-" + "a" * 200)  # the match runs past the summary's cut
        alert, pending = messages(hook, 2)
        assert "/hush" in Operator(keymoat).pending()[0]["summary"], "an approver sees all of the request"
    assert "[redacted].example.test" in alert["reason"] and pending["summary"].endswith("/[redacted]")
    assert "hush" not in json.dumps(pending) and "other" not in json.dumps(alert)


def test_a_command_is_announced_without_its_queries(keymoat, hook):
    keymoat.start(["echo", "https://me:private@a.test/b?private"], env={"KEY": REAL_KEY},
                  policy=policy(commands=[{"run": "echo", "escalate": True}]))
    assert messages(hook, 1)[0]["summary"] == "/usr/bin/echo 'https://[cut]@a.test/b?[cut]'"


def test_the_alert_that_kills_a_run_gets_out(keymoat, hook):
    with Inside(keymoat, options=[], policy=policy(monitor={"tripwire": {"action": "kill"}})) as inside:
        inside.http1(OTHER).send(headers={"x-api-key": inside.key})
        result = inside.run.wait()
    assert result.status == 137 and result.log[-1]["kind"] == "exit"
    if result.log.where(kind="notify"):  # the machine stalled for all of the last call
        assert result.log.one(kind="fetched")["ms"] >= 2000
    else:
        assert messages(hook, 1)[0]["action"] == "kill"


def test_the_alert_of_a_freeze_is_neither_held_nor_crowded_out(keymoat, hook, with_cgroups):
    with Inside(keymoat, options=[], policy=policy(monitor={"tripwire": {"action": "freeze"}})) as inside:
        client = inside.frames(OTHER)
        fields = [(":method", "GET"), (":scheme", "https"), (":authority", OTHER), (":path", "/"),
                  ("x-api-key", inside.key)]
        client.send(*(frame for stream in range(1, 120, 2) for frame in client.head(stream, fields)))
        assert messages(hook, 1)[0]["action"] == "freeze"


def test_a_slow_or_failing_hook_delays_nothing_and_its_losses_are_counted(keymoat, hook):
    may_answer = threading.Event()

    @hook.on(PATH)
    def _(exchange):
        exchange.read_body()
        may_answer.wait(60)
        exchange.reply(500)

    with Inside(keymoat, options=[], policy=policy()) as inside:
        client = inside.http1(OTHER)
        for _ in range(40):
            trip(inside, client)
        assert client.ask().status == 200
        may_answer.set()
        inside.run.wait_for_record(kind="notify", reason="the hook answered 500")
        assert messages(hook, 3)[2]["dropped"] > 2
        log = inside.finish()
    assert sum(each["dropped"] for each in log.where(kind="notify")) == len(log.where(kind="alert"))
    assert len(hook.requests) < 40


def test_a_hook_that_never_answers_holds_the_end_only_briefly(keymoat, hook):
    hook.on(PATH)(lambda exchange: exchange.stall())
    with Inside(keymoat, options=[], policy=policy()) as inside:
        client = inside.http1(OTHER)
        for _ in range(8):  # at 10 s each, they would outlast the wait for the run
            trip(inside, client)
        log = inside.finish()
    assert sum(each["dropped"] for each in log.where(kind="notify")) == 8 and log[-1]["kind"] == "exit"


def assert_posted(hook, log, *signals):
    """The log has alerts of just these signals, and the hook has each of them."""
    def facts(alerts):
        return sorted([each[name] for name in ("run", "signal", "action", "reason")] for each in alerts)

    alerts = log.where(kind="alert")
    assert {each["signal"] for each in alerts} == set(signals)
    assert facts(messages(hook, len(alerts))) == facts(alerts)


def test_the_alerts_of_thresholds_origins_judges_and_files_are_posted(keymoat, world, court, hook):
    @world.api.on("/echo")
    def _(exchange):
        exchange.reply(200, exchange.request.headers["x-api-key"].encode())

    keymoat.write(".envrc", "old")
    watching = court.policy({"monitor": {"denied_requests": {"over": 0}}})
    inside = court.inside({**watching, "notify": policy()["notify"]})
    assert inside.http1().ask("/echo", headers={"x-api-key": inside.key}).status == 200
    trip(inside, inside.http1(OTHER))
    court.judge.decide = lambda case: vars(case).update(method="DELETE")
    assert inside.http1().ask().refusal == (503, "judge-unavailable")
    replace(keymoat, ".envrc", "new")
    inside.run.wait_for_record(kind="alert", signal="files")
    assert_posted(hook, inside.run.log, "scrubbed", "tripwire", "denied_requests", "judge", "files")


def test_the_alert_of_a_tokens_run_is_posted(keymoat, hook):
    with Gateway(keymoat, policy()) as gateway:
        token = gateway.token()
        trip(token, gateway.http1(token, OTHER))
        gateway.server.wait_for_record(kind="alert")
        assert_posted(hook, gateway.server.log, "tripwire")


@needs_root
def test_a_refused_thaw_is_posted(keymoat, hook, with_cgroups):
    keymoat.project.chmod(0o777)
    server = keymoat.serve(policy(users=[NOBODY]), env={"KEY": REAL_KEY})
    assert server.start(WAITING, user=NOBODY).read_line() == "ready"
    run = server.wait_for_record(kind="run", task="default")["run"]
    assert server.cli("freeze", run, *PATIENT).status == 0
    assert server.cli("thaw", run, *PATIENT, user=NOBODY).status == 1
    server.wait_for_record(kind="alert")
    assert_posted(hook, server.log, "thaw")


@pytest.mark.parametrize("signal", ["files", "link"])
def test_an_alert_at_the_very_end_is_posted(keymoat, hook, attach, signal):  # noqa: F811
    if signal == "files":
        log = keymoat.run("git init -q && git config core.fsmonitor x", policy=policy(),
                          env={"KEY": REAL_KEY}).log
    else:
        box = Namespace(keymoat)
        run = attach(box, policy=policy(), env={"KEY": REAL_KEY})
        box.do("ip link add br0 type bridge")
        log = run.wait()
    if log.where(kind="notify"):  # the machine stalled for all of the last call
        assert log.where(kind="fetched")[-1]["ms"] >= 2000
    else:
        assert_posted(hook, log, signal)
