"""Keys that change while a run lasts, and sources that fail for a while."""

import base64
import contextlib
import hashlib
import os
import threading

import pytest

from harness.clock import InsideWithClock
from harness.inside import Inside
from harness.sources import FIRST, SECOND, THIRD, ask, key_sent, policy_from, private, replace
from harness.streams import ConnectProxy
from harness.terminal import wait_until
from harness.world import ADDRESSES, API, OTHER

UNAVAILABLE = (503, "secret-unavailable")
FORMS = {"file:{}": "{}\n", "dotenv:{}": "A=b\nKEY='{}'\n", "json:{}#/a/0": '{{"a": ["{}"]}}'}


def start(keymoat, source, kind=Inside, **secret):
    return kind(keymoat, policy=policy_from(source, task={"allow": [API, OTHER]}, **secret), options=[])


class Vault:
    """A command that prints `stored`, or fails if that is empty, and counts its runs."""

    def __init__(self, keymoat):
        self.stored = private(keymoat, "stored", FIRST)
        self._tally = private(keymoat, "tally", "")
        self.source = f"exec:sh -c 'echo >> {self._tally}; grep . {self.stored}'"

    @property
    def runs(self):
        return len(self._tally.read_text())


@pytest.mark.parametrize("source", FORMS)
def test_the_request_after_a_change_has_the_new_key(keymoat, world, source):
    path = private(keymoat, "keys", FORMS[source].format(FIRST))
    with start(keymoat, source.format(path)) as inside:
        assert key_sent(inside, world) == FIRST
        path.write_text(FORMS[source].format(SECOND))
        assert key_sent(inside, world) == SECOND
        replace(keymoat, path, FORMS[source].format(THIRD))
        assert key_sent(inside, world) == THIRD
        log = inside.finish()
    assert [record["keys"] for record in log if "keys" in record] == [
        {"KEY": hashlib.sha256(key.encode()).hexdigest()[:8]} for key in (FIRST, SECOND, THIRD)]
    assert keymoat.cli("log", "verify", keymoat.folder / "logs" / "1.jsonl").status == 0


@pytest.mark.both_users
def test_a_swapped_symlink_is_followed(keymoat, world):
    folder = private(keymoat, "..1/.env", f"KEY={FIRST}").parent.parent
    (folder / "..data").symlink_to("..1")
    (folder / ".env").symlink_to("..data/.env")
    with start(keymoat, f"dotenv:{folder}/.env") as inside:
        assert key_sent(inside, world) == FIRST
        private(keymoat, "..2/.env", f"KEY={SECOND}")
        (folder / "..next").symlink_to("..2")
        (folder / "..next").rename(folder / "..data")
        assert key_sent(inside, world) == SECOND


def test_rotation_drops_no_request_and_the_old_key_stays_out(keymoat, world):
    world.api.on("/echo")(lambda exchange: exchange.reply(200, f"{FIRST} {THIRD}"))
    path = private(keymoat, "key", FIRST)
    statuses, is_over = [], threading.Event()
    with start(keymoat, f"file:{path}") as inside:
        def keep_asking(client):
            while not is_over.is_set() and len(statuses) < 20000:
                statuses.append(client.ask(headers={"x-api-key": inside.key}).status)

        threads = [threading.Thread(target=keep_asking, args=[inside.http1()]) for _ in range(3)]
        for thread in threads:
            thread.start()
        try:
            for key in (FIRST, SECOND, THIRD):
                path.write_text(key)
                wait_until(lambda: world.api.requests and world.api.requests[-1].headers["x-api-key"] == key)
        finally:
            is_over.set()
            for thread in threads:
                thread.join()
        assert set(statuses) == {200}
        assert {each.headers["x-api-key"] for each in world.api.requests} == {FIRST, SECOND, THIRD}
        assert ask(inside, "/echo").body.decode() == f"{inside.key} {inside.key}"
        ask(inside, f"/{FIRST}")
        assert FIRST not in inside.finish().text


@pytest.mark.parametrize("damage", [os.remove, lambda path: path.write_text(f'{{"k": "{SECOND}')])
def test_a_broken_file_is_borne_for_a_moment_then_refused_until_it_is_mended(keymoat, world, damage):
    path = private(keymoat, "auth.json", f'{{"k": "{FIRST}"}}')
    with start(keymoat, f"json:{path}#/k", InsideWithClock) as inside:
        damage(path)
        assert key_sent(inside, world) == FIRST
        inside.advance(10)
        response = ask(inside)
        assert response.refusal == UNAVAILABLE and b"secret KEY" in response.body
        assert len(world.api.requests) == 1 and inside.http1().ask().status == 200
        replace(keymoat, path, f'{{"k": "{THIRD}"}}')
        assert key_sent(inside, world) == THIRD
        assert SECOND not in inside.finish().text + response.body.decode()


def test_a_pipe_is_read_once(keymoat, world):
    path = keymoat.mkdir(keymoat.folder / "private") / "pipe"
    os.mkfifo(path)
    keymoat.start_outside(f"echo {FIRST} > {path}")
    with start(keymoat, f"file:{path}") as inside:
        assert [key_sent(inside, world), key_sent(inside, world)] == [FIRST, FIRST]
    result = keymoat.run("true", policy=policy_from(f"file:{path}", timeout="0.1s"))
    assert result.status == 125 and "timed out" in result.stderr


def test_a_command_runs_again_after_refresh_and_only_when_a_request_needs_it(keymoat, world):
    vault = Vault(keymoat)
    with start(keymoat, vault.source, InsideWithClock, refresh="5m") as inside:
        vault.stored.write_text(SECOND)
        inside.advance(200)
        assert key_sent(inside, world) == FIRST
        inside.advance(1000)
        assert vault.runs == 1
        calls = [inside.http1().send(headers={"x-api-key": inside.key}) for _ in range(5)]
        assert [call.response().status for call in calls] == [200] * 5 and vault.runs == 2
        assert {each.headers["x-api-key"] for each in world.api.requests[1:]} == {SECOND}


def test_a_failing_command_gives_503_is_spared_a_flood_and_recovers(keymoat, world):
    vault = Vault(keymoat)
    with start(keymoat, vault.source, InsideWithClock, refresh="5m") as inside:
        vault.stored.write_text("")
        for _ in range(5):
            inside.advance(400)
            assert ask(inside).refusal == UNAVAILABLE
        runs = vault.runs
        assert {ask(inside).refusal for _ in range(20)} == {UNAVAILABLE}
        assert vault.runs <= runs + 1 and world.api.requests == []
        vault.stored.write_text(SECOND)
        inside.advance(31)
        assert key_sent(inside, world) == SECOND


def test_one_failure_drops_no_request(keymoat, world):
    tally = private(keymoat, "tally", "")
    source = f"exec:sh -c 'echo >> {tally}; n=$(wc -l < {tally}); test $n != 2 && echo {FIRST}-$n'"
    with start(keymoat, source, InsideWithClock, refresh="5m") as inside:
        inside.advance(400)
        assert key_sent(inside, world) == f"{FIRST}-3"


def test_a_401_has_the_command_run_again_but_not_for_each(keymoat, world):
    world.api.on("/refused")(lambda exchange: exchange.reply(401, "no"))
    vault = Vault(keymoat)
    with start(keymoat, vault.source, InsideWithClock) as inside:
        vault.stored.write_text(SECOND)
        assert key_sent(inside, world) == FIRST and ask(inside, "/refused").status == 401
        assert key_sent(inside, world) == SECOND
        for _ in range(60):
            inside.advance(1)
            assert ask(inside, "/refused").status == 401
        assert vault.runs <= 8


def test_a_slow_command_holds_up_only_the_requests_that_need_its_key(keymoat, world):
    gate, asked = private(keymoat, "gate", "open"), private(keymoat, "asked", "")
    source = f"exec:sh -c 'echo >> {asked}; until test -s {gate}; do sleep 0.02; done; echo {FIRST}'"
    with start(keymoat, source, InsideWithClock, refresh="5m") as inside:
        gate.write_text("")
        inside.advance(400)
        call = inside.http1().send(headers={"x-api-key": inside.key})
        wait_until(lambda: len(asked.read_text()) == 2)
        assert inside.http1(OTHER).ask().status == 200 and world.api.requests == []
        gate.write_text("open")
        assert call.response().status == 200


def test_the_upstream_proxys_login_rotates_too(keymoat, world):
    path = private(keymoat, "proxy.env", f"LOGIN=me:{FIRST}")
    policy = {"tasks": {"default": {"allow": [API, OTHER]}},
              "upstream": {"proxy": "http://10.9.8.7:3128", "proxy_auth": f"dotenv:{path}#LOGIN"}}
    with contextlib.closing(ConnectProxy("10.9.8.7", 3128, dict(ADDRESSES))) as corporate:
        with Inside(keymoat, policy=policy, options=[]) as inside:
            assert inside.http1(API).ask().status == 200
            path.write_text(f"LOGIN=me:{SECOND}")
            assert inside.http1(OTHER).ask().status == 200
        assert [each.headers["proxy-authorization"] for each in corporate.tunnels] == [
            "Basic " + base64.b64encode(f"me:{key}".encode()).decode() for key in (FIRST, SECOND)]
