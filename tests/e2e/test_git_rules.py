"""A `git` rule allows fetches, and a push only to its refs."""

import gzip
import random
import threading

import pytest

from harness.approvals import Operator
from harness.call import numbered_blocks, sha256_of
from harness.clients import output_of
from harness.court import ENV
from harness.git import PUSH_TYPE, GitServer, push_of
from harness.inside import Inside
from harness.network import TIMEOUT_S
from harness.world import API

RULE = {"host": API, "git": {"push": ["refs/heads/agent/*"]}}
URL, PLAIN, PUSH = f"https://{API}/app.git", f"http://{API}/app.git", "/app.git/git-receive-pack"
MINE, MAIN = "refs/heads/agent/x", "refs/heads/main"
AS_GIT = {**PUSH_TYPE, "User-Agent": "git/2"}
PRELUDE = """set -e
    commit() { git -c user.name=Test -c user.email=test@example.test commit -q --allow-empty -m "$1"; }
    refused() { if git "$@" 2>&1; then echo "git $* succeeded" >&2; exit 1; fi; }
"""


def policy_of(*rules, **task):
    return {"tasks": {"default": {"allow": list(rules), **task}}}


def inside_of(keymoat, *rules, **task):
    return Inside(keymoat, policy=policy_of(*rules, **task), options=[])


@pytest.fixture
def server(keymoat, world, tmp_path):
    """It has app.git, whose main has two commits. The project has their source, in `seed`."""
    fresh = GitServer(world.api, tmp_path)
    fresh.create("app.git")
    output_of(keymoat.outside(f"""{PRELUDE}
        git init -q -b main seed && cd seed && commit Zeroth && commit First && git push -q {PLAIN} main"""))
    return fresh


def test_git_pushes_to_its_branch_and_shows_why_all_else_is_refused(keymoat, world, server):
    # Past http.postBuffer, so that git probes first and then sends a body of unknown length.
    keymoat.write("large", random.Random(0).randbytes(2 << 20))
    server.create("new.git", "--object-format=sha256")
    result = keymoat.run(f"""{PRELUDE}
        git clone -q --depth 1 {URL} && cd app && commit Second && git push -q origin HEAD:agent/small
        cp ../large . && git add large && commit Large && git tag v1
        refused push origin main
        refused -c http.version=HTTP/1.1 push origin HEAD:agent/both v1
        git push -q origin HEAD:agent/large
        refused push origin :agent/small
        refused push -o merge origin HEAD:agent/option
        git init -q --object-format=sha256 -b main ../new && cd ../new && commit Long
        git push -q https://{API}/new.git HEAD:refs/heads/agent/long
        refused push https://{API}/new.git main""", policy=policy_of(RULE))

    shown = [" ".join(line.split()) for line in output_of(result) if "[remote rejected]" in line]
    not_allowed = "is not allowed for task default"
    only = f"{not_allowed}, only to refs/heads/agent/*)"
    assert shown == ["! [remote rejected] " + each for each in [
        f"main -> main (keymoat: a push to refs/heads/main {only}",
        f"HEAD -> agent/both (keymoat: a push to refs/tags/v1 {only}",
        f"v1 -> v1 (keymoat: a push to refs/tags/v1 {only}",
        f"agent/small (keymoat: deleting refs/heads/agent/small {not_allowed})",
        f"HEAD -> agent/option (keymoat: this push {not_allowed}: it has push options)",
        f"main -> main (keymoat: a push to refs/heads/main {only}"]]
    assert server.refs("app.git") == {MAIN: "First", "refs/heads/agent/small": "Second",
                                      "refs/heads/agent/large": "Large"}
    assert server.refs("new.git") == {"refs/heads/agent/long": "Long"}
    pushes = [(each["decision"], *sorted(each["refs"])) for each in result.log.where(kind="request")
              if "refs" in each]
    assert pushes[:4] == [("allow", "refs/heads/agent/small"), ("deny", MAIN),
                          ("deny", "refs/heads/agent/both", "refs/tags/v1"),
                          ("allow", "refs/heads/agent/large")]
    assert sum(each.body_size > 1 << 20 for each in world.api.requests) == 1


def test_git_shows_why_a_repository_takes_no_push_and_why_a_signed_one_is_refused(keymoat, server):
    for name in "read.git", "other.git":
        server.create(name)
    server.git("-C", "app.git", "config", "receive.certNonceSeed", "seed")
    output_of(keymoat.outside("""printf '#!/bin/sh\\ncat >/dev/null; echo "\\n[GNUPG:] SIG_CREATED " >&2
        echo -----BEGIN PGP SIGNATURE-----' >sign && chmod +x sign"""))
    rules = API, {**RULE, "paths": ["/app.git/**"]}, {"host": API, "paths": ["/read.git/**"], "git": {}}
    result = keymoat.run(f"""{PRELUDE}
        cd seed && git ls-remote https://{API}/read.git
        refused push https://{API}/read.git main
        refused push https://{API}/other.git main
        refused push https://{API}/app main:new
        refused -c gpg.program=../sign -c user.signingKey=k push --signed {URL} main:agent/signed""",
                         policy=policy_of(*rules))
    shown = "\n".join(output_of(result))
    assert f"remote: keymoat: a push to {API} is not allowed for task default: rule allow[2] allows" in shown
    assert shown.count("no git rule names this repository") == 2
    assert "remote unpack failed: keymoat: this push is not allowed for task default: it is signed" in shown
    assert [server.refs(name) for name in ("app.git", "read.git", "other.git")] == [{MAIN: "First"}, {}, {}]


def test_a_broader_rule_lets_no_push_by_in_any_form(keymoat, world):
    good, bad = push_of(MINE), push_of(MINE, MAIN)
    zipped, form = {**PUSH_TYPE, "Content-Encoding": "gzip"}, {"Content-Type": "multipart/form-data"}
    not_allowed, malformed = (403, "request-not-allowed"), (400, "bad-request")
    with inside_of(keymoat, API, RULE) as inside:
        for path, method, headers, body, refusal in [
                (PUSH, "POST", PUSH_TYPE, bad, not_allowed),
                (PUSH, "POST", zipped, gzip.compress(bad), not_allowed),
                (PUSH, "POST", zipped, gzip.compress(good[:-8]) + gzip.compress(bad[-len(good):]), malformed),
                (PUSH, "POST", zipped, good, malformed),
                (PUSH, "POST", PUSH_TYPE, gzip.compress(good), malformed),
                (PUSH, "POST", {**PUSH_TYPE, "Content-Encoding": "deflate"}, good, malformed),
                (PUSH, "POST", PUSH_TYPE, good[:-6], malformed),
                (PUSH, "POST", zipped, gzip.compress(push_of(*[MINE] * 3000)), (413, "body-too-large")),
                (PUSH, "POST", form, good, not_allowed),
                (PUSH, "POST", {}, bad, not_allowed),
                (PUSH + "?branch=main", "POST", PUSH_TYPE, good, not_allowed),
                (PUSH + "/", "POST", PUSH_TYPE, bad, not_allowed),
                (PUSH, "GET", PUSH_TYPE, bad, not_allowed),
                (PUSH, "GET", {**PUSH_TYPE, "X-HTTP-Method-Override": "POST"}, bad, not_allowed),
                (PUSH, "GET", {"Connection": "upgrade", "Upgrade": "websocket"}, b"",
                 (426, "upgrade-not-allowed")),
                ("/api/files/git-upload-pack", "POST", form, b"0000", not_allowed)]:
            assert inside.http1().ask(path, method, headers, body).refusal == refusal, (path, headers, body)
        assert world.api.connections == []
        for path, method, headers, body in [(PUSH, "POST", zipped, gzip.compress(good)),
                                            ("/src/git-receive-pack.c", "GET", {}, b""),
                                            ("/issues", "POST", form, b"text")]:
            assert inside.http1().ask(path, method, headers, body).status == 200
            assert world.api.requests[-1].body_sha256 == sha256_of([body])


def test_nothing_leaves_before_the_last_ref_and_then_the_pack_streams(keymoat, world, connect):
    start, size = push_of(MINE, MINE + "y"), 1 << 20
    has_begun = threading.Event()

    @world.api.on(PUSH)
    def receive(exchange):
        has_begun.set()
        exchange.drain()
        exchange.reply()

    with inside_of(keymoat, RULE) as inside:
        call = connect(inside).begin(PUSH, "POST", PUSH_TYPE, None)
        for byte in start[:-1]:
            call.write(bytes([byte]))
        inside.settle()
        assert world.api.connections == [] and inside.run.log.where(kind="request") == []
        call.write(start[-1:] + b"...")
        assert has_begun.wait(TIMEOUT_S)
        for block in numbered_blocks(size):
            call.write(block)
        call.end()
        assert call.response().status == 200
    assert world.api.requests[0].body_sha256 == sha256_of([start, b"...", *numbered_blocks(size)])


def test_a_pack_may_be_larger_than_any_body_that_is_held(keymoat, world):
    start, size = push_of(MINE), 65 << 20
    with inside_of(keymoat, RULE) as inside:
        call = inside.http1(port=80).begin(PUSH, "POST", {**PUSH_TYPE, "Expect": "100-continue"},
                                           len(start) + size)
        assert call.head().status == 100
        for block in [start, *numbered_blocks(size)]:
            call.write(block)
        while (status := call.head().status) == 100:
            pass
    assert (status, world.api.requests[0].body_size) == (200, len(start) + size)


def test_a_refused_pack_is_read_to_its_end_for_gits_sake_unless_its_sender_fails(keymoat, world):
    with inside_of(keymoat, RULE) as inside:
        def begin(client):
            call = client.begin(PUSH, "POST", AS_GIT, None)
            call.write(push_of(MAIN))
            inside.settle()
            return call

        ended, garbled = begin(inside.http2()), begin(client := inside.http1())
        for block in numbered_blocks(4 << 20):
            ended.write(block)
        ended.end()
        client.socket.sendall(b"no chunk\r\n")
        assert [call.response().refusal for call in (ended, garbled)] == [(200, "request-not-allowed")] * 2
        begin(inside.http1()).abort()
        begin(inside.http2()).abort()
        begin(inside.http1())
        log = inside.finish()
    assert log.where(kind="response") == log.where(kind="request", decision="allow") == []
    assert world.api.connections == []


def test_a_person_is_asked_only_about_a_push_that_the_rule_allows(keymoat, world):
    with inside_of(keymoat, RULE, escalate=[{"host": API, "methods": ["POST"]}]) as inside:
        assert inside.http1().ask(PUSH, "POST", PUSH_TYPE, push_of(MAIN)).status == 403
        body = push_of(MINE, pack=b"PACK" * 50000)
        replies = []
        for answer in "deny", "approve":
            call = inside.http1().send(PUSH, "POST", AS_GIT, body)
            Operator(keymoat).answer(answer)
            replies.append(call.response())
    assert replies[0].refusal == (200, "approval-denied")
    assert f"ng {MINE} keymoat: ".encode() in replies[0].body
    assert [each.body_sha256 for each in world.api.requests] == [sha256_of([body])]


def test_git_pushes_a_large_pack_past_a_person_and_the_judge(keymoat, world, server, court):
    keymoat.write("seed/large", random.Random(0).randbytes(2 << 20))
    escalated = {"host": API, "paths": ["/**/git-receive-pack"]}
    policy = court.policy({"allow": [{**RULE, "judge": True}], "escalate": [escalated]})
    run = keymoat.start(f"""{PRELUDE}
        cd seed && git add large && commit Large && git push -q {URL} HEAD:agent/large""",
                        policy=policy, env=ENV)
    probe, push = (Operator(keymoat).answer("approve") for _ in range(2))
    output_of(run.wait())
    assert server.refs("app.git") == {MAIN: "First", "refs/heads/agent/large": "Large"}
    assert probe["body"]["sha256"] == sha256_of([b"0000"])
    assert push["body"]["sha256"] == sha256_of([court.judge.cases[-1].body])
    assert push["body"]["sha256"] == world.api.requests[-1].body_sha256


def test_the_judge_hears_only_of_a_push_that_the_rule_allows(world, court):
    inside = court.inside(court.policy({"allow": [{**RULE, "judge": True}]}))
    body = push_of(MINE, pack=b"PACK" * 100000)
    assert inside.http2().ask(PUSH, "POST", AS_GIT, push_of(MAIN)).refusal == (200, "request-not-allowed")
    assert inside.http2().ask(PUSH, "POST", AS_GIT, body).status == 200
    court.judge.decide = lambda _: 403
    assert inside.http2().ask(PUSH, "POST", AS_GIT, body).refusal == (403, "judge-denied")
    assert [case.body for case in court.judge.cases] == [body] * 2
    assert [each.body_sha256 for each in world.api.requests] == [sha256_of([body])]


def test_a_json_rule_beside_a_git_rule_refuses_the_push(keymoat, world):
    with inside_of(keymoat, RULE, {"host": API, "json": {"refuse": {"at": "/x"}}}) as inside:
        for client in inside.http1, inside.http2:
            for pack in b"", b"PACK" * 100000:
                response = client().ask(PUSH, "POST", AS_GIT, push_of(MINE, pack=pack))
                assert response.refusal == (200, "request-not-allowed") and b"as JSON" in response.body
    assert world.api.connections == []


def test_a_reload_decides_a_push_under_way_again(keymoat, world):
    server = keymoat.serve(policy_of(API))
    both = {"host": API, "git": {"push": ["refs/heads/**"]}}

    def begin(start, count):
        call = inside.http1().begin(PUSH, "POST", PUSH_TYPE, None)
        call.write(start)
        world.api.wait_for(lambda: len(world.api.requests) == count)
        return call

    with Inside(server) as inside:
        unread = begin(push_of(MINE), 1)
        assert server.reload(policy_of(both))
        assert b"hasn't seen its refs" in unread.response().body
        unlisted, kept, cut = begin(push_of(MAIN)[:-8], 1), begin(push_of(MINE), 2), begin(push_of(MAIN), 3)
        assert server.reload(policy_of(RULE))
        unlisted.write(b"0000PACK")
        kept.end()
        assert [call.response().status for call in (unlisted, kept, cut)] == [403, 200, 403]
    assert len(world.api.requests) == 3
