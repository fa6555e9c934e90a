"""What one run or caller may take of a server, and what is then left for the others."""

import contextlib
import fcntl
import os
import resource
import signal
import socket
import time

import pytest

from harness.clients import REAL_KEY
from harness.control import Control
from harness.hello import client_hello
from harness.inside import Inside
from harness.network import TIMEOUT_S
from harness.oauth import TOKEN_URL, TokenEndpoint, refresh_token
from harness.process import NOBODY, descendants, stat_of
from harness.sources import ask, key_sent, private
from harness.usage import KIB, MIB
from harness.world import API, DENIED

MIN_CONNECTIONS, MAX_ASKED_OF_SOURCE = 6, 16
USERS = sorted({os.geteuid(), NOBODY})
TASK = {"secrets": ["KEY"], "allow": [API], "users": USERS}
HUGE_KEY = "made-up-huge-key/+" * (16 * KIB // 18)


def serve(keymoat, limits=(), secrets=(), **settings):
    """With one worker. Each of `secrets` has a task of its name."""
    def set_limits():
        for kind, amount in dict(limits).items():
            resource.setrlimit(kind, (amount, amount))

    return keymoat.serve(policy_with(dict(secrets)), env={"KEY": REAL_KEY, "HUGE": HUGE_KEY},
                         preexec_fn=set_limits, **{"workers": 1, **settings})


def policy_with(secrets, task=TASK):
    return {"secrets": {name: {"hosts": [API], **more} for name, more in {"KEY": {}, **secrets}.items()},
            "tasks": {"default": task, **{name: {**TASK, "secrets": [name]} for name in secrets}}}


def until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.005)


def hold_streams(inside, most):
    """Each has a socket on both sides of the proxy. Gives their number, and the refusal if there was one."""
    for count in range(most):
        call = inside.http1(port=80).send("/stream")
        if call.head().status != 200:
            return count, b"".join(call.pieces).decode()
    return most, None


def ask_until_refused(stack, server, op, **members):
    """Each on a connection of its own. Gives those that were not refused, and the refusal."""
    granted = []
    for _ in range(100):
        control = stack.enter_context(Control(server.socket))
        with contextlib.suppress(ConnectionError, ValueError):  # one too many is heard for only 2 s
            if not (reply := control.ask(op, **members))["ok"]:
                control.close()
                return granted, reply
            granted.append(control)
    raise AssertionError("there is no limit")


def admits_another_user(keymoat, server):
    """Only root can be two users."""
    keymoat.project.chmod(0o777)
    return os.geteuid() != 0 or server.run("echo ran", user=NOBODY).stdout == "ran\n"


def test_floods_of_connections_leave_an_idle_run_and_a_new_one_their_minimum(keymoat, world):
    @world.api.on("/stream")
    def _(exchange):
        exchange.begin(200)
        exchange.stall()

    server = serve(keymoat, {resource.RLIMIT_NOFILE: 400})
    with Inside(server) as idle, contextlib.ExitStack() as flooders:
        held = []
        for _ in range(3):
            flooder = flooders.enter_context(Inside(server))
            count, refusal = hold_streams(flooder, 200)
            assert f"its limit of {count} connections" in refusal
            held.append(count)
            for _ in range(150):  # together, more than the server has
                with contextlib.suppress(ConnectionResetError):
                    flooder.tcp(port=80)
        assert held[0] > held[1] > held[2] > MIN_CONNECTIONS
        with Inside(server) as new:
            for each in (idle, new):
                assert hold_streams(each, MIN_CONNECTIONS) == (MIN_CONNECTIONS, None)
            new.finish()
        flooders.close()
        until(lambda: len(idle.run.log.where(kind="exit")) == 4)
        assert hold_streams(idle, held[1] - MIN_CONNECTIONS)[1] is None


def test_no_user_gets_every_run_or_every_control_connection(keymoat):
    server = serve(keymoat, {resource.RLIMIT_NOFILE: 400})
    with contextlib.ExitStack() as stack:
        runs, refusal = ask_until_refused(stack, server, "open", task="default")
        assert len(runs) == (400 - 48 - 16) * 7 // 8 // 28 and refusal["code"] == "rate-limited"
        result = server.run("echo ran")
        assert (result.status, result.stdout) == (125, "")
        assert "this user's runs have their full share of the server's descriptors" in result.stderr
        assert server.wait_for_record(kind="control", code="rate-limited")["for_task"] == "default"
        assert server.cli("ps").status == 0

        callers, refusal = ask_until_refused(stack, server, "ps")
        assert 0 < len(callers) <= 16 * 7 // 8 and "control connections without a run" in refusal["message"]
        assert admits_another_user(keymoat, server)
    until(lambda: server.run("echo ran").stdout == "ran\n")


def test_unfinished_messages_hold_no_descriptors_and_only_so_much_memory(keymoat):
    server = serve(keymoat)
    with contextlib.ExitStack() as stack:
        ours, passed = (stack.enter_context(each) for each in socket.socketpair())
        caller = stack.enter_context(Control(server.socket))
        with contextlib.suppress(PermissionError):  # from Linux 6.16
            socket.send_fds(caller.socket, [b"{"], [passed.fileno()])
        passed.close()
        ours.settimeout(TIMEOUT_S)
        assert ours.recv(1) == b""

        hogs = []
        with pytest.raises(ConnectionError):
            while len(hogs) < 16:
                hogs.append(stack.enter_context(Control(server.socket)))
                assert hogs[-1].ask("open", task="default")["ok"]
                hogs[-1].socket.sendall(b" " * (9 * MIB))
        assert len(hogs) > 4 and hogs[0].ask("ps")["ok"] and server.run("echo ran").stdout == "ran\n"


def test_keys_that_would_fill_the_locked_memory_are_refused_and_stop_nobody_else(keymoat, world):
    endpoint = TokenEndpoint(world)
    endpoint.fields["access_token"] = HUGE_KEY
    saved = private(keymoat, "refresh", refresh_token(0))
    minted = {"type": "oauth2", "token_url": TOKEN_URL, "client_id": "app", "refresh_token": f"file:{saved}"}
    server = serve(keymoat, {resource.RLIMIT_MEMLOCK: 2 * MIB}, {"HUGE": {}, "MINTED": minted})
    with Inside(server, options=["--task", "HUGE"]) as first, Inside(server) as modest:
        first.key = first.env["HUGE"]
        assert key_sent(first, world) == HUGE_KEY
        result = server.run("echo ran", ["--task", "HUGE"])
        assert result.status == 125 and "KiB of the server's locked memory" in result.stderr

        with Inside(server, options=["--task", "MINTED"]) as renewing:
            renewing.key = renewing.env["MINTED"]
            response = ask(renewing)
            assert response.refusal == (503, "secret-unavailable") and b"locked memory" in response.body
            assert saved.read_text().strip() == refresh_token(endpoint.issued)
        assert key_sent(modest, world) == REAL_KEY


def test_the_keys_of_one_runs_tls_connections_leave_locked_memory_for_the_others(keymoat, world):
    server = serve(keymoat, {resource.RLIMIT_MEMLOCK: 64 * KIB})
    with Inside(server) as other, Inside(server) as flooder:
        responses = (flooder.http1().ask() for _ in range(1000))
        assert next(each for each in responses if each.status != 200).refusal == (429, "rate-limited")
        assert key_sent(other, world) == REAL_KEY


def test_abandoned_launches_leave_few_key_commands_running_and_hold_up_no_other_key(keymoat, world):
    key_file = private(keymoat, "key", REAL_KEY)
    server = serve(keymoat, secrets={"SLOW": {"from": f"exec:flock -s {key_file} cat {key_file}"},
                                     "QUICK": {"from": f"exec:cat {key_file}"}})
    keeper = server.keeper_pid
    with open(key_file) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for _ in range(3 * MAX_ASKED_OF_SOURCE):
            with Control(server.socket) as control:
                control.socket.sendall(b'{"v": 1, "id": 0, "op": "open", "task": "SLOW"}\n')
                assert "out of turn" in control.ask("open")["message"]
        assert server.run("echo ran", ["--task", "QUICK"]).stdout == "ran\n"
        until(lambda: list(descendants(keeper).values()).count("flock") >= MAX_ASKED_OF_SOURCE)
        until(lambda: list(descendants(keeper).values()).count("keymoat-keeper") == MAX_ASKED_OF_SOURCE)
        assert list(descendants(keeper).values()).count("flock") == MAX_ASKED_OF_SOURCE
        waiting = server.start("echo ran", ["--task", "SLOW"])
    assert waiting.wait().stdout == "ran\n"


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        until(lambda: all(stat_of(thread)[1][0] == "T" for thread in os.listdir(f"/proc/{pid}/task")))
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def test_a_request_overtakes_another_runs_flood_which_is_still_all_on_record(keymoat, world):
    server = serve(keymoat)
    with Inside(server) as flooder, Inside(server) as other:
        client = other.http1()
        assert client.ask().status == 200
        names = [f"n{number}.{DENIED}" for number in range(200)]
        flood = [(flooder.tcp(), client_hello(name) + b"no record") for name in names[::2]]
        flood += [(flooder.tcp(port=80), f"GET / HTTP/1.1\r\nHost: {name}\r\n\r\n".encode())
                  for name in names[1::2]]
        flooder.settle()
        with stopped(server.proxy_pid):
            for sock, message in flood:
                sock.sendall(message)
            call = client.send("/last")
        assert call.head().status == 200
        until(lambda: set(names) <= {each.get("host") for each in server.log.where(decision="deny")})
    log = server.log
    ahead = log[:log.index(log.one(kind="request", path="/last"))]
    assert len({each.get("host") for each in ahead} & set(names)) < len(names) * 0.4


def test_no_request_is_lost_to_reloads_and_every_chain_verifies(keymoat, world):
    server = serve(keymoat, workers=2)
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(Inside(server)) for _ in range(4)]
        clients = [(run, connect()) for run in runs for connect in (run.http1, run.http2)]
        for number in range(5):
            calls = [client.begin("/", "POST", {"x-api-key": run.key}, None) for run, client in clients]
            assert server.reload(policy_with({}, {**TASK, "allow": [API, f"n{number}.example.test"]}))
            for call in calls:
                call.end()
                assert call.head().status == 200 and b"".join(call.pieces)
    assert [each.headers["x-api-key"] for each in world.api.requests] == [REAL_KEY] * 5 * len(clients)
    assert len(server.stop().log.where(kind="reload", task="default")) == 5 * len(runs)
    assert keymoat.cli("log", "verify", server.log_path).status == 0
