"""A client of the control protocol, as docs/control.md has it."""

import contextlib
import json
import socket
import time

from harness.network import TIMEOUT_S


class Control(contextlib.ExitStack):
    """`events` has those that came before a reply."""

    def __init__(self, path):
        super().__init__()
        self.socket = self.enter_context(socket.socket(socket.AF_UNIX))
        self.socket.settimeout(TIMEOUT_S)
        self.socket.connect(str(path))
        self.events = []
        self._lines = self.enter_context(self.socket.makefile("rb"))
        self._last_id = 0

    def ask(self, op, descriptors=(), **members):
        self._last_id += 1
        line = json.dumps({"v": 1, "id": self._last_id, "op": op, **members}).encode() + b"\n"
        socket.send_fds(self.socket, [line], [each.fileno() for each in descriptors])
        while "event" in (message := json.loads(self._lines.readline())):
            self.events.append(message)
        assert message["id"] == self._last_id, message
        return message

    def await_reply(self, op, **members):
        """Asks until the reply has these members."""
        deadline = time.monotonic() + TIMEOUT_S
        while not members.items() <= (reply := self.ask(op)).items():
            assert time.monotonic() < deadline, reply
            time.sleep(0.005)
