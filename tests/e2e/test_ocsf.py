"""`keymoat log --format ocsf`."""

import copy
import hashlib
import json
import os
from pathlib import Path

from harness import network, ocsf, records
from harness.approvals import Operator
from harness.clock import Clock
from harness.court import ENV, RETURN
from harness.gate import put_on_path, tools
from harness.gateway import Gateway
from harness.inside import Inside
from harness.log import Log
from harness.signing import SigningKey
from harness.world import API, OTHER
from test_audit import filled
from test_metrics import METRICS, get
from test_monitor import DENIED
from test_operating import NOBODY
from test_run_sockets import PATIENT
from test_syscalls import call

SAMPLE = Path(__file__).resolve().parents[1] / "samples/audit-v1.jsonl"


def export(keymoat, *arguments, **settings):
    """Valid events, which hold nothing that steers a terminal."""
    result = keymoat.cli("log", "--format", "ocsf", *arguments, **settings)
    assert result.status == 0 and result.stdout.replace("\n", "").isprintable(), result
    events = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(faults, each) for each in events if (faults := ocsf.faults_of(each))] == []
    return events


def at(event, path):
    for name in path.split("."):
        event = event[0] if isinstance(event, list) else event
        event = event.get(name) if event is not None else None
    return event


def assert_has(event, expected):
    assert {path: at(event, path) for path in expected} == expected, event


def do_everything(keymoat, court, disk):
    """Has a server write every kind of record, and gives the path of its log."""
    policy = court.policy({"escalate": [{"host": OTHER, "ports": [443], "methods": ["POST"]}],
                           "caps": {"requests": 6}, "monitor": {"failed_commands": {"over": 0}}})
    policy["tasks"]["default"]["allow"].append({"host": OTHER, "ports": [8443], "protocol": "tcp"})
    policy["tasks"]["remote"] = {"allow": [DENIED]}
    policy.update(notify=f"https://{DENIED}:1/", audit={"sign": str(SigningKey(keymoat).private)})
    clock = Clock(keymoat)
    put_on_path(keymoat, tools())
    with Gateway(keymoat, policy, [*METRICS, "--audit", disk / "log"], {**ENV, **clock.env}) as gateway:
        server = gateway.server
        server.run(f"{call('mount', 0, 0)}; /bin/false 'a b'")
        assert keymoat.outside(f"curl -fs http://{RETURN}/").status != 0
        assert gateway.http1(gateway.token("--task", "remote"), DENIED).ask().status == 502
        assert gateway.knock().status == 407
        with Inside(server) as inside:
            assert inside.http1().ask("/judged", headers={"x-api-key": inside.key}).status == 200
            assert inside.http1(DENIED).ask("/steal", headers={"x-api-key": inside.key}).status == 403
            asked = inside.http1(OTHER).send("/asked", "POST", body=b"hello")
            Operator(server).answer("approve")
            assert asked.response().status == 200
            inside.tcp(OTHER, 8443).close()
            run = server.wait_for_record(kind="close")["run"]
            assert [inside.http1(OTHER).ask("/", "PROPFIND").status for _ in range(5)][-1] == 403
            server.wait_for_record(kind="notify", run=run)
            clock.advance(10)
            inside.settle()
            for kind in "usage", "checkpoint":
                server.wait_for_record(kind=kind)
            for op in "freeze", "thaw", "kill":
                assert server.cli(op, run, *PATIENT).status == 0
        if os.geteuid() == 0:
            assert server.cli("token", user=NOBODY).status == 1
        assert server.reload()
        with filled(disk, disk / "log"):
            assert server.run("true").status == 125
        assert get("/healthz")[0] == 200
        server.stop()
    return disk / "log"


def test_every_kind_of_record_becomes_a_valid_event(keymoat, world, court, with_cgroups):
    world.denied.present("expired")
    with network.small_disk(keymoat.folder / "disk", 1 << 20) as disk:
        path = do_everything(keymoat, court, disk)
        lines = [line for line in path.read_bytes().split(b"\n") if line]
        events, stolen = export(keymoat, "--all", path), export(keymoat, "--host", DENIED, path)
    log = Log(map(json.loads, lines))
    only_as_root = set() if os.geteuid() == 0 else {"control"}
    assert {each["kind"] for each in log} == records.documented_kinds() - only_as_root
    fields = {(name, records.type_of(value)) for each in log for name, value in each.items()}
    assert fields <= records.documented_fields().items()
    assert [each["metadata"]["uid"] for each in events] == [hashlib.sha256(x).hexdigest() for x in lines]
    assert stolen and all(each in events for each in stolen)

    def event_of(**fields):
        return events[log.index(log.where(**fields)[0])]

    assert {each["metadata"]["event_code"] for each in events if each["class_uid"] == 0} == {
        "run", "reload", "notify", "usage", "freeze", "thaw", "kill", "checkpoint", "exit", "health", "token",
        "control"} - only_as_root
    asked = log.one(kind="request", path="/asked")
    run, req = asked["run"], asked["req"]
    about = {"type_uid": 400206, "http_request.uid": f"{run}-req-{req}", "http_request.url.path": "/asked",
             "dst_endpoint.hostname": OTHER, "dst_endpoint.port": 443, "metadata.correlation_uid": run}
    assert_has(event_of(path="/asked"), {
        **about, "action_id": 99, "disposition": "Delayed", "firewall_rule.name": "escalate[0]"})
    assert_has(event_of(kind="approval"), {**about, "action": "Allowed", "disposition": "Approved"})
    assert_has(event_of(kind="response", run=run, req=req), {
        **about, "action": None, "http_response.code": 200, "traffic.bytes_out": 5, "status": "Success",
        "traffic.bytes_in": len(world.other.greeting), "dst_endpoint.ip": world.other.address})
    assert_has(event_of(path="/steal"), {
        "type_uid": 400203, "action": "Denied", "disposition": "Blocked", "status_code": "host-not-allowed",
        "unmapped.secrets": ["KEY"], "message": log.one(path="/steal")["reason"]})
    assert_has(event_of(method="PROPFIND"), {"type_uid": 400299, "activity_name": "PROPFIND"})
    assert_has(event_of(code="upstream-tls"), {"action": "Denied", "disposition": "Error"})
    assert_has(event_of(kind="fetched"), {"status": "Failure", "dst_endpoint.hostname": DENIED})
    assert_has(event_of(signal="tripwire"), {
        "type_uid": 200401, "severity": "High", "is_alert": True, "finding_info.title": "tripwire",
        "evidences.dst_endpoint.hostname": DENIED,
        "evidences.http_request.uid": at(event_of(path="/steal"), "http_request.uid")})
    assert_has(event_of(kind="cap"), {"finding_info.title": "requests", "unmapped.limit": 6})
    assert_has(event_of(kind="dns", host=API), {
        "type_uid": 400301, "query.hostname": API, "query.type": "A",
        "answers.rdata": log.where(kind="dns", host=API)[0]["answer"]})
    assert_has(event_of(kind="close"), {"type_uid": 400102, "dst_endpoint.port": 8443})
    assert_has(event_of(kind="connect", task="(serve)"), {"type_uid": 400105, "src_endpoint.ip": "127.0.0.1"})
    assert_has(event_of(kind="return"), {"type_uid": 400105, "connection_info.direction": "Inbound"})
    false = log.one(kind="exec", argv=["/bin/false", "a b"])
    assert_has(event_of(**false), {
        "type_uid": 100701, "process.pid": false["pid"], "actor.process.pid": false["ppid"],
        "process.file.path": false["program"], "process.name": "false",
        "process.cmd_line": "/bin/false 'a b'"})
    assert_has(event_of(kind="failure", pid=false["pid"]), {"type_uid": 100702, "exit_code": 1})
    assert_has(event_of(kind="syscall", name="mount"), {"action": "Denied", "unmapped.name": "mount"})
    assert_has(event_of(kind="kill"), {"actor.user.uid": str(os.geteuid())})


def test_the_validator_refuses_a_broken_event(keymoat):
    [event, *_] = export(keymoat, "--host", API, "--secret", "KEY", "-", input=SAMPLE.read_bytes())
    for path, value, fault in [
            ("time", None, "time is missing"), ("metadata.product", None, "metadata.product is missing"),
            ("time", "now", "time is no timestamp_t"), ("dst_endpoint.ip", API, "dst_endpoint.ip is no ip_t"),
            ("dst_endpoint.port", 65536, "dst_endpoint.port is no port_t"), ("host", API, "host is unknown"),
            ("http_request.verb", "GET", "http_request.verb is unknown"),
            ("metadata.profiles", ["host"], "action_id is unknown"),
            ("action_id", 5, "action_id is not in its enum"),
            ("action_id", 2, "action_id disagrees with its caption"),
            ("device.type", None, "device.type_id is Other, and doesn't say what"),
            ("type_uid", 400206, "type_uid disagrees with activity_id"),
            ("http_request", None, "* breaks at_least_one"),
            ("http_request.url.path", None, "http_request.url.* breaks at_least_one")]:
        broken = copy.deepcopy(event)
        parent, _, name = path.rpartition(".")
        holder = at(broken, parent) if parent else broken
        holder.pop(name) if value is None else holder.update({name: value})
        assert fault in ocsf.faults_of(broken)


def test_a_field_that_does_not_fit_its_attribute_is_kept_aside(keymoat):
    start = {"time": "2026-12-25T09:30:01.250Z", "run": "\x1b[2J"}
    whole = {"decision": "allow", "req": 1, "conn": 1, "pid": 7, "host": API, "path": "/", "method": "GET"}
    fields = sorted(records.documented_fields().keys() - {*start, "kind"})
    misfits = [None, True, "", -1, 1.5, 1e300, [7], {"a": [{}]}]
    texts = ["\x1b]0;\0\x7f\x9b\u202e/", "/", 2**40, 0, "2001:db8::1", "x" + "é" * 4100]
    cases = [{**start, "kind": kind, **dict.fromkeys(fields if len(str(value)) < 99 else ["path"], value),
              **base}
             for value in misfits + texts for base in ({}, whole, {"req": 1, "pid": 7, "decision": "allow"})
             for kind in sorted(records.documented_kinds() | {"\x1bnew"}, reverse=True)]
    cases += [{**start, **whole, "kind": "request", "req": 9, "path": texts[-1]},
              {**start, "kind": "response", "req": 9, "deep": json.loads("[" * 99 + "]" * 99)}]
    log = b'{"time":"\xff"}\n' + "".join(json.dumps(each) + "\n" for each in cases).encode()
    events = export(keymoat, "--all", keymoat.write("log", log))
    assert len(events) == len(cases)
    for case, event in zip(cases[:len(misfits) * (len(cases) // len(misfits + texts))], events):
        kept = {name: value for name, value in case.items() if repr(value) in map(repr, misfits)}
        assert kept.items() <= event["unmapped"].items(), (case, event)
    assert at(events[-1], "http_request.url.path") == texts[-1][:4096]
    assert json.dumps(at(events[-1], "unmapped.deep")) == "[" * 7 + '"[cut]"' + "]" * 7


def test_a_followed_run_is_exported_as_it_goes_with_its_bytes_as_text(keymoat):
    run = keymoat.start(["sh", "-c", 'echo ready; read go; /bin/true "$0"', b"\xff\x1b[2J"])
    assert run.read_line() == "ready"
    follower = keymoat.start_outside([keymoat.binary, "log", "--follow", "--format", "ocsf",
                                      keymoat.folder / "logs"])
    events = [json.loads(follower.read_line())]
    log = run.wait("\n").log
    events += [json.loads(follower.read_line()) for _ in log[1:]]
    assert events == export(keymoat, keymoat.folder / "logs")
    assert r"\xff" in at(events[log.index(log.where(kind="exec")[-1])], "process.cmd_line")


def test_a_format_is_named_once(keymoat):
    def log(*options):
        return keymoat.cli("log", "--all", *options, "-", input=SAMPLE.read_bytes())

    assert log("--format", "json").stdout == log("--json").stdout == SAMPLE.read_text()
    assert log("--format", "text").stdout == log().stdout
    for options, cause in [(["cef"], "text, json or ocsf"), (["ocsf", "--json"], "--json can't"),
                           (["ocsf", "--summary"], "--summary can't")]:
        result = log("--format", *options)
        assert (result.status, result.stdout) == (2, "") and cause in result.stderr
