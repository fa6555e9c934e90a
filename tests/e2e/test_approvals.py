"""Requests and relayed connections that wait for a person."""

import base64
import contextlib
import hashlib
import json
import os
import re
import ssl

import pytest

from harness import aws, network
from harness.approvals import Operator
from harness.call import numbered_blocks
from harness.clients import REAL_KEY
from harness.clock import InsideWithClock
from harness.court import Court
from harness.inside import Inside
from harness.streams import StreamServer
from harness.terminal import Terminal
from harness.world import API, OTHER

POSTS = {"host": API, "methods": ["POST"]}
DB = "db.example.test"


def policy(**task):
    return {"secrets": {"KEY": {"hosts": [API]}},
            "tasks": {"default": {"secrets": ["KEY"], "allow": [API], "escalate": [POSTS], **task}}}


def inside_with(keymoat, kind=Inside, **task):
    return kind(keymoat, options=[], policy=policy(**task))


@pytest.fixture
def operator(keymoat):
    return Operator(keymoat)


def outcomes(log):
    return [(each["decision"], each["code"]) for each in log.where(kind="approval")]


@pytest.mark.both_users
def test_the_main_job_from_a_second_terminal(keymoat, world, operator):
    post = f'curl -sS -H "x-api-key: $KEY" -d private-body "https://{API}/v1?to=private-query"'
    run = keymoat.start(f"{post}; {post}", policy=policy(), env={"KEY": REAL_KEY})
    [first] = operator.wait_for(1)
    assert world.resolver.queries == [] and world.api.connections == []
    assert operator.cli("approve", first["id"]).stdout == f"approved {first['id']}: POST https://{API}/v1\n"
    approved = run.log.one(kind="approval")  # it is there before the reply
    second = operator.answer("deny")
    result = run.wait()

    [sent] = world.api.requests
    assert (sent.headers["x-api-key"], sent.body) == (REAL_KEY, b"private-body")
    assert result.stdout.startswith(world.api.greeting) and '"code": "approval-denied"' in result.stdout
    assert f"keymoat approve {first['id']}\n" in result.stderr and "\a" not in result.stderr
    assert f"denied {API}:443 (approval-denied)" in result.stderr
    assert [(each["decision"], each["approval"]) for each in result.log.where(kind="request")] == [
        ("escalate", first["id"]), ("escalate", second["id"])]
    assert outcomes(result.log) == [("allow", "allowed"), ("deny", "approval-denied")]
    assert approved.items() >= {"approval": first["id"], "uid": keymoat.user, "user": first["user"], "req": 1,
                                "scope": "once", "rule": "escalate[0]"}.items()
    assert "private-" not in json.dumps([each for each in result.log if "argv" not in each]) + result.stderr
    assert keymoat.cli("log", "verify", *result.log_paths).status == 0


def test_what_is_shown_is_whole_masked_and_harmless(keymoat, world, operator):
    with inside_with(keymoat) as inside:
        body = b"\x1b[2Jone\n  note  fine\xff " + inside.key.encode() + b"." * 4050 + inside.key.encode() * 20
        login = "Basic " + base64.b64encode(f"me:{inside.key}".encode()).decode()
        call = inside.http1().send(f"/a%2Fb?key={inside.key}&x=1", "POST", {
            "Authorization": login, "Content-Type": "text/plain", "X-Note": f"\x9b{inside.key}"}, body)
        [entry] = operator.wait_for(1)
        assert entry.items() >= {
            "kind": "request", "task": "default", "rule": "escalate[0]", "method": "POST", "host": API,
            "port": 443, "path": "/a%2Fb", "query": "key=[KEY]&x=1", "secrets": ["KEY"],
            "content_type": "text/plain", "run": inside.run.log[0]["run"]}.items()
        assert entry["age_ms"] + entry["left_ms"] == 5 * 60 * 1000
        assert f"Authorization: [credential, {len(login)} bytes]" in entry["headers"]
        shown = entry["body"]
        assert (shown["size"], shown["sha256"]) == (len(body), hashlib.sha256(body).hexdigest())
        assert shown["cut"] and shown["preview"].startswith("\x1b[2Jone\n  note  fine\\xff [KEY]...")

        text = operator.cli("pending", entry["id"]).stdout
        assert "    | \\x1b[2Jone\n    |   note  fine\\xff [KEY]." in text and "preview is cut" in text
        for output in (text, operator.cli("pending", "--json").stdout):
            assert re.fullmatch(r"[ -~\n]+", output) and inside.key[-12:] not in output
            assert inside.key[:16] not in output and login[6:] not in output

        operator.answer("approve")
        assert call.response().status == 200 and world.api.requests[0].body == body
        for command in ("approve", "deny", "pending"):
            for unknown in (entry["id"], "nonsense"):
                result = operator.cli(command, unknown)
                assert result.status == 1 and f"no approval {unknown} is pending" in result.stderr
        assert operator.cli("approve").status == operator.cli("deny", "--ttl", "1h", entry["id"]).status == 2


def test_nothing_hides_in_plain_sight_or_wraps_into_a_line_of_its_own(keymoat, world, operator):
    unseen = "".join(chr(0xE0000 + ord(each)) for each in "secret") + "\u200b\ufe0f"
    forged = "x".ljust(80 - len("  header     x-note: ")) + "  method     GET"
    with inside_with(keymoat) as inside, contextlib.closing(Terminal()) as terminal:
        inside.http1().send("/" + "a" * 300, "POST", {"x-note": forged, "x-http-method": "DELETE"},
                            f"hello{unseen}".encode())
        [entry] = operator.wait_for(1)
        terminal.resize(80, 24)
        assert keymoat.cli("pending", stdout=terminal.slave).status == 0
        rows = terminal.expect("and body").splitlines()
    assert entry["summary"].startswith("POST (as DELETE) https://") and entry["summary"].endswith("a[cut]")
    assert max(map(len, rows)) <= 80 and "    >   method     GET" in rows
    assert "".join(rows).isascii() and "    | hello\\xf3\\xa0\\x81\\xb3" in "".join(rows)


def test_a_body_is_whole_before_it_is_shown_and_other_requests_go_on(keymoat, world, operator, connect):
    body = b"".join(numbered_blocks((1 << 20) + 1000))
    with inside_with(keymoat) as inside:
        client = connect(inside)
        call = client.begin("/upload", "POST", {"expect": "100-continue"}, None)
        assert call.head().status == 100
        call.write(body)
        inside.settle()
        assert operator.pending() == []
        call.end()
        [entry] = operator.wait_for(1)
        assert entry["body"]["sha256"] == hashlib.sha256(body).hexdigest()
        neighbour = client if connect is Inside.http2 else connect(inside)
        assert neighbour.ask("/other", "PUT", body=body).status == 200
        assert [each.path for each in world.api.requests] == ["/other"]
        operator.answer("approve")
        while (response := call.head()).status == 100:
            pass
        assert response.status == 200 and world.api.requests[1].body_sha256 == entry["body"]["sha256"]


def test_an_answer_for_the_run_covers_its_scope_and_no_more(keymoat, world, operator):
    with inside_with(keymoat) as inside, inside_with(keymoat) as another:
        client, key = inside.http2(), {"x-api-key": inside.key}
        calls = [client.send(path, "POST", key, b"x") for path in ("/a?1", "/a?2")]
        first, second = operator.wait_for(2)
        result = operator.cli("approve", "--for-run", first["id"])
        assert f"POST https://{API}/a with KEY, whatever its query" in result.stdout
        assert first["scope"] in result.stdout and second["id"] in result.stdout
        assert [call.response().status for call in calls] == [200, 200]
        assert client.ask("/a?3", "POST", key, b"other").status == 200

        outside_scope = [(client, "/a/", key), (client, "/a", {}),
                         (client, "/a", {**key, "x-http-method-override": "DELETE"}),
                         (client, "/a", {**key, "x_http_method_override": "PUT"}),
                         (another.http1(), "/a", {"x-api-key": another.key})]
        for each, path, headers in outside_scope:
            call = each.send(path, "POST", headers)
            operator.answer("deny", "--for-run")
            assert call.response().refusal == (403, "approval-denied")
        assert client.ask("/a/", "POST", key).refusal == (403, "approval-denied")
        log = inside.finish()
    assert len(world.api.requests) == 3
    assert log.one(kind="approval", approval=second["id"])["covered_by"] == first["id"]
    assert log.one(kind="request", decision="allow")["approval"] == first["id"]
    assert log.one(kind="request", decision="deny")["approval"] == log.where(kind="approval")[2]["approval"]


def test_what_would_be_refused_anyway_is_put_to_nobody(keymoat, world, operator):
    with inside_with(keymoat, otherwise="escalate", deny=[{"host": API, "methods": ["DELETE"]}],
                     caps={"upload": "1M"}) as inside:
        key = {"x-api-key": inside.key}
        assert inside.http1(OTHER).ask("/", "POST", key).refusal == (403, "secret-wrong-host")
        assert inside.http1(port=80).ask("/", "POST", key).refusal == (403, "secret-plaintext")
        assert inside.http1().ask("/", "POST", {"x-api-key": "theirs"}).refusal == (403, "foreign-credential")
        for name in ("x-http-method", "X_HTTP_Method_Override", "x.method_override"):
            assert inside.http1().ask("/", "GET", {name: "delete"}).refusal == (403, "denied-by-rule")
        huge = inside.http1().begin("/", "POST", length=65 << 20)
        assert huge.response().refusal == (413, "body-too-large")
        world.add_origin("inner.example.test", "10.1.2.3")
        assert inside.http1("10.1.2.3", 80).ask().refusal == (403, "private-address")
        assert inside.run.log.where(decision="escalate") == []

        call = inside.http1("inner.example.test").send()
        assert "rule" not in operator.answer("approve")
        assert call.response().refusal == (403, "private-address")
        call = inside.http1().send("/", "PUT", {"x-http-method-override": "post"})
        assert operator.answer("approve")["summary"] == f"PUT (as post) https://{API}/"
        assert call.response().status == 200
        assert inside.http2().ask("/", "POST", body=bytes(2 << 20)).refusal == (403, "cap-reached")
        log = inside.finish()
    assert len(log.where(decision="escalate")) == 2 and log.one(kind="alert")["signal"] == "tripwire"
    assert len(world.api.requests) == 1 and world.other.connections == []


def test_only_what_is_approved_counts_towards_a_cap(keymoat, world, operator):
    with inside_with(keymoat, caps={"requests": 1}) as inside:
        client = inside.http2()
        calls = [client.send(f"/{number}", "POST") for number in range(3)]
        entries = sorted(operator.wait_for(3), key=lambda entry: entry["path"])
        for entry, word in zip(entries, ["deny", "approve", "approve"]):
            assert operator.cli(word, entry["id"]).status == 0
        assert [call.response().refusal for call in calls] == [
            (403, "approval-denied"), (200, None), (403, "cap-reached")]


def test_an_aws_signature_is_checked_first_and_made_anew_after(keymoat, world, operator):
    rules = aws.policy_for(API)
    rules["tasks"]["default"]["escalate"] = [POSTS]
    with Inside(keymoat, options=[], policy=rules, env=aws.REAL) as inside:
        headers = aws.Signer(inside.env, service="sqs").headers(API, "/", "POST", body=b"signed")
        assert inside.http1().ask("/", "POST", headers, b"forged").status == 403
        call = inside.http1().send("/", "POST", headers, b"signed")
        assert operator.answer("approve")["body"]["preview"] == "signed"
        assert call.response().status == 200
        assert len(inside.finish().where(decision="escalate")) == 1
    aws.Signer.check(world.api.requests[0])


def test_the_judge_is_asked_only_after_the_person(keymoat, world, operator):
    with Court(keymoat) as court:
        inside = court.inside(court.policy({"escalate": [POSTS]}))
        call = inside.http1().send("/", "POST", {"x-api-key": inside.key}, b"held")
        operator.answer("approve")
        assert call.response().status == 200 and world.api.requests[0].body == b"held"
        kinds = [each["kind"] for each in inside.finish() if each["kind"] in ("approval", "judge")]
    assert kinds == ["approval", "judge"]


def test_time_runs_out_and_a_stream_is_refused(keymoat, world, operator):
    with inside_with(keymoat, InsideWithClock, approval_timeout="1h") as inside:
        client = inside.http2()
        whole, stream = client.send("/whole", "POST"), client.begin("/stream", "POST", length=None)
        stream.write(b"the first message")
        [entry] = operator.wait_for(1)
        inside.advance(31)
        refusal = stream.response()
        assert refusal.refusal == (403, "approval-timeout") and b"its body did not end" in refusal.body
        assert operator.pending()[0]["age_ms"] >= 31000
        inside.advance(3600)
        assert whole.response().refusal == (403, "approval-timeout")
        assert operator.cli("approve", entry["id"]).status == 1
        log = inside.finish()
    assert outcomes(log) == [("deny", "approval-timeout")] and "user" not in log.one(kind="approval")
    assert world.api.connections == []


def test_a_client_that_goes_or_a_run_that_ends_withdraws_it(keymoat, world, operator):
    with inside_with(keymoat) as inside:
        http1, http2 = inside.http1(), inside.http2()
        for client, leave in [(http1, lambda call: http1.close()), (http2, lambda call: call.abort())]:
            call = client.send("/", "POST", body=b"x")
            [entry] = operator.wait_for(1)
            leave(call)
            inside.run.wait_for_record(kind="approval", approval=entry["id"])
            assert operator.cli("approve", entry["id"]).status == 1
        http2.send("/", "POST")
        operator.wait_for(1)
        log = inside.finish()
    assert outcomes(log) == [("deny", "approval-withdrawn")] * 3 and log[-1]["denied"] == 0
    assert world.api.connections == [] and log[-1]["kind"] == "exit"


def test_a_flood_is_bounded_and_hides_nothing(keymoat, world, operator):
    with inside_with(keymoat) as inside:
        clients = [inside.http1(port=80) for _ in range(65)]
        for client in clients[:64]:  # together they are too long for one reply
            client.send("/", "POST", {"x-filler": "\xff" * 33000})
        inside.run.wait_for_record(decision="escalate", req=64)
        assert len({entry["id"] for entry in operator.wait_for(64)}) == 64
        assert clients[64].ask("/", "POST").refusal == (429, "rate-limited")
        assert inside.http1().ask().status == 200
        log = inside.finish()
    assert 8 <= inside.run.stderr.count("approval needed") <= 8 + log[-1]["ms"] // 2000


def test_a_websocket_says_what_is_not_shown(keymoat, world, operator):
    with inside_with(keymoat, escalate=[API]) as inside:
        inside.http1().send("/live", headers={"Connection": "Upgrade", "Upgrade": "websocket"})
        entry = operator.answer("approve")
        assert entry["summary"] == f"GET wss://{API}/live" and "neither shown nor held" in entry["caveat"]
        world.api.wait_for(lambda: world.api.requests)


def test_a_relayed_connection_waits_too(keymoat, world, operator):
    world.resolver.set(DB, "203.0.113.40")
    rules = [{"host": DB, "ports": [5432], "protocol": "tcp"},
             {"host": OTHER, "ports": [443], "protocol": "tls"}]
    database = StreamServer("203.0.113.40", 5432, lambda sock: sock.sendall(sock.recv(100).upper()))
    with contextlib.closing(database), inside_with(keymoat, allow=rules, escalate=[DB, OTHER]) as inside:
        refused = inside.tcp(DB, 5432)
        entry = operator.answer("deny")
        assert entry.items() >= {"kind": "connect", "protocol": "tcp", "host": DB, "port": 5432}.items()
        with pytest.raises(ConnectionResetError):
            refused.recv(1)
        with inside.tcp(DB, 5432) as impatient:
            impatient.sendall(b"unread")
            operator.wait_for(1)
        assert "closed its connection" in inside.run.wait_for_record(code="approval-withdrawn")["reason"]
        assert world.resolver.queries == []

        approved = inside.tcp(DB, 5432)
        approved.sendall(b"first")
        operator.answer("approve", "--for-run")
        covered = inside.tcp(DB, 5432)
        covered.sendall(b"second")
        assert (approved.recv(100), covered.recv(100)) == (b"FIRST", b"SECOND")
        approved.close()
        covered.close()

        hello = ssl.MemoryBIO()
        with pytest.raises(ssl.SSLWantReadError):
            inside.context("h2").wrap_bio(ssl.MemoryBIO(), hello, server_hostname=OTHER).do_handshake()
        inside.tcp(OTHER).sendall(hello.read())
        assert operator.wait_for(1)[0]["protocol"] == "tls"
        log = inside.finish()
    decisions = [each["decision"] for each in log.where(kind="connect")]
    assert decisions == ["escalate"] * 3 + ["allow", "escalate"]
    assert [code for _, code in outcomes(log)] == [
        "approval-denied", "approval-withdrawn", "allowed", "approval-withdrawn"]
    assert world.other.connections == [] and "undelivered" not in inside.run.stderr


def test_an_answer_that_cannot_be_recorded_lets_nothing_through(keymoat, world, operator):
    with network.small_disk(keymoat.folder / "disk", 1 << 20) as disk:
        with Inside(keymoat, options=[], policy=policy(), audit=disk / "log") as inside:
            client = inside.http1()
            call = client.send("/", "POST")
            [entry] = operator.wait_for(1)
            with open(disk / "log", "ab", buffering=0) as log, contextlib.suppress(OSError):
                size = log.tell()
                for _ in range(1024):
                    log.write(b" " * 4096)
            result = operator.cli("approve", "--for-run", entry["id"])
            assert result.status == 1 and "not on record" in result.stderr
            assert call.response().refusal == (503, "audit-unavailable")
            os.truncate(disk / "log", size)
            inside.http1().send("/", "POST")
            assert operator.wait_for(1)[0]["id"] != entry["id"]
            inside.finish()
    assert world.api.connections == []
