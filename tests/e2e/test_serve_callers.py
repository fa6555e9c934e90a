"""Callers of a server who are slow, wrong or out of turn, and what a caller can learn."""

import json
import os
import signal
import socket

import pytest

from harness.clients import REAL_KEY
from harness.control import Control
from harness.process import NOBODY, stat_of
from harness.sources import private
from harness.terminal import wait_until
from harness.world import API

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as several users")


def start(control):
    with socket.create_server(("127.0.0.1", 0)) as inlet:
        return control.ask("start", [inlet], argv=["x"], user="u", machine="m", folder="/", sockets=["tcp"])


@needs_root
def test_another_user_sees_nothing_of_the_servers_key_files(keymoat):
    keymoat.project.chmod(0o777)
    dotenv = private(keymoat, "keys.env", f"KEY={REAL_KEY}\nFORMER_TENANT=made-up-key-that-no-secret-names\n")
    server = keymoat.serve({"secrets": {"KEY": {"hosts": [API], "from": f"dotenv:{dotenv}"}},
                            "tasks": {"default": {"secrets": ["KEY"], "users": [0, NOBODY]}}})
    command = f'test -n "$KEY" && echo has a fake; cat {dotenv}'
    assert "no-secret-names" in server.run(command).stdout  # its own user can read the file anyway
    assert server.run(command, user=NOBODY).stdout == "has a fake\n"


def test_open_refuses_what_it_cannot_read_or_would_have_to_keep(keymoat):
    server = keymoat.serve({})
    many = ["x"] * 1001
    mistyped = [{"tool": 1}, {"trace": []}, {"files": []}, {"attached": "yes"}]
    too_long = [{"pass": many}, {"files": {"read": many}}, {"files": {"write": many}}]
    for wrong in mistyped + too_long:
        with Control(server.socket) as control:
            reply = control.ask("open", task="default", **wrong)
            assert ("wrong type" if wrong in mistyped else "at most 1000") in reply.get("message", ""), wrong
    with Control(server.socket) as control, pytest.raises((ConnectionError, json.JSONDecodeError)):
        control.ask("open", task="default", trace="x" * 160_000)
    assert server.run(["true", *["x" * 100_000] * 3]).status == 0


def test_a_caller_who_ignores_the_log_cap_cannot_fill_the_log(keymoat):
    server = keymoat.serve({"tasks": {"default": {"caps": {"log": "64K"}}}})
    with Control(server.socket) as control:
        assert control.ask("open", task="default")["ok"] and start(control)["ok"]
        replies = [control.ask("syscall", name="x" * 8000) for _ in range(300)]
        assert [each["cause"] for each in control.events if each["event"] == "end"] == ["cap"]
        assert replies[20]["ok"] and replies[-1].get("code") == "cap-reached"
        assert control.ask("finish", status=0, cause="exit")["ok"]
    assert server.log_path.stat().st_size < 1_300_000


def test_a_reload_between_open_and_start_is_on_record_as_any_other(keymoat):
    server = keymoat.serve({"tasks": {"default": {}}})
    with Control(server.socket) as control:
        launched_under = control.ask("hello")["policy"]
        run = control.ask("open", task="default")["run"]
        assert server.reload({"tasks": {"default": {"commands": ["ls"]}}})
        assert start(control)["ok"]
        first, second = server.log.where(run=run)
        assert (first["policy"], second["unapplied"]) == (launched_under, ["commands"])
        assert second["policy"] != launched_under
        assert "launched with for: commands" in control.events[0]["message"]


def test_a_run_that_is_over_is_neither_listed_nor_waited_for(keymoat):
    server = keymoat.serve({"secrets": {"UNSET": {"hosts": [API]}},
                            "tasks": {"default": {}, "keyless": {"secrets": ["UNSET"]}}}, ["--drain", "10m"])
    with Control(server.socket) as operator:
        for steps in ([("open", {"task": "keyless"})], [("open", {"task": "default", "tool": "unknown"})],
                      [("open", {"task": "default", "caps": []})],
                      [("open", {"task": "default"}), ("finish", {"status": 125, "cause": "failure"})]):
            caller = operator.enter_context(Control(server.socket))
            for op, members in steps:
                caller.ask(op, **members)
            assert operator.ask("ps")["runs"] == []
        caller = operator.enter_context(Control(server.socket))
        assert caller.ask("open", task="default")["ok"] and start(caller)["ok"]
        assert caller.ask("finish", status=0, cause="exit")["ok"]
        server.signal(signal.SIGTERM)
        assert operator.socket.recv(1) == b""
    assert server.wait().status == 0


def test_a_second_signal_that_comes_too_late_is_no_failure(keymoat):
    server = keymoat.serve({}, ["--drain", "10m"])
    proxy = server.proxy_pid
    with Control(server.socket) as control:
        assert control.ask("open", task="default")["ok"]
        server.signal(signal.SIGTERM)
        with Control(server.socket) as operator:
            operator.await_reply("hello", draining=True)
        server.signal(signal.SIGSTOP)
        wait_until(lambda: stat_of(server.pid)[1][0] == "T")
    wait_until(lambda: stat_of(proxy)[1][0] == "Z" and len(os.listdir(f"/proc/{proxy}/task")) == 1)
    server.signal(signal.SIGTERM)
    server.signal(signal.SIGCONT)
    assert server.wait().status == 0
