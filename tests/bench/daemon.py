"""Starts another project's server in the foreground, and waits for things that announce nothing."""

import socket
import time

from harness.network import TIMEOUT_S
from harness.process import descendants


def wait_until(condition):
    """False if it did not come true in time."""
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def _is_listening(address):
    with socket.socket() as probe:
        return probe.connect_ex((address, 443)) == 0


def start(workplace, argv, address, children=0, **settings):
    """Returns once it listens on port 443 of `address`, and has so many children."""
    def is_ready():
        assert server.status is None, f"{argv[0]} did not start: {server}"
        return len(descendants(server.pid)) >= children and _is_listening(address)

    server = workplace.start_outside(argv, env={"PATH": workplace.env["PATH"] + ":/usr/sbin"}, **settings)
    assert wait_until(is_ready), f"{argv[0]} does not listen: {server}"
    return server
