"""These tests need the guest's systemd, so they run outside the sealed network. The guest has no other."""

import contextlib
import os
import socket
from pathlib import Path

import pytest

from harness.certificates import Authority
from harness.keymoat import Keymoat

TESTER = 4242  # see `init`


def pytest_configure():
    if [name for _, name in socket.if_nameindex()] != ["lo"] or not os.path.exists(f"/run/user/{TESTER}/bus"):
        pytest.exit("these tests run only in the guest of `make test-vm`", 2)


@pytest.fixture(scope="session")
def ca():
    return Authority(Path("/tmp/origins-ca"))


@pytest.fixture(params=[0, TESTER], ids=["root", "ordinary"])
def keymoat(ca, request):
    with contextlib.closing(Keymoat(ca, request.param)) as fresh:
        fresh.env["XDG_RUNTIME_DIR"] = f"/run/user/{request.param}"
        yield fresh
