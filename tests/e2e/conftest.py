"""Fixtures of the end-to-end tests. docs/development.md shows how to use them."""

import contextlib
import os
from pathlib import Path

import pytest

from harness import cgroups, network
from harness.certificates import Authority
from harness.clock import InsideWithClock
from harness.court import Court
from harness.inside import Inside
from harness.keymoat import Keymoat
from harness.process import ordinary_user
from harness.world import World, lasting_addresses


def pytest_configure():
    if fault := network.seal_fault():
        raise pytest.UsageError(f"the network is not sealed: {fault}. Use `tests/sealed pytest-3 ...`")


def pytest_addoption(parser):
    parser.addoption("--shard", default="1-of-1", metavar="N-of-COUNT", help="run every COUNTth test only")
    parser.addoption("--part", choices=["all", "sanitized", "release"], default="all",
                     help="run only the tests that `make test` gives to this build")


def build_of(item):
    """Root runs a `both_users` test twice anyway, so the two builds get one each."""
    user = item.callspec.params.get("user") if item.get_closest_marker("both_users") else None
    is_for_release = item.get_closest_marker("release_build") or (user and os.geteuid() == 0)
    return "release" if is_for_release else "sanitized"


def pytest_collection_modifyitems(config, items):
    part = config.getoption("part")
    items[:] = [each for each in items
                if part in ("all", build_of(each)) or each.get_closest_marker("both_builds")]
    number, count = map(int, config.getoption("shard").split("-of-"))
    items[:] = items[number - 1::count]


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_users"):
        needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can start keymoat as root")
        metafunc.parametrize("user", [pytest.param(0, id="root", marks=needs_root),
                                      pytest.param(ordinary_user(), id="ordinary")])


@pytest.fixture(scope="session")
def ca():
    """The Authority behind the origins' certificates, which SSL_CERT_FILE names."""
    return Authority(Path("/tmp/origins-ca"))


@pytest.fixture(scope="session")
def default_addresses():
    with lasting_addresses():
        yield


@pytest.fixture
def world(ca, default_addresses):
    """A fresh World: `api`, `other`, `denied`, `resolver`, and `add_origin` for more."""
    with World(ca) as fresh:
        yield fresh


@pytest.fixture
def user():
    """The id that starts keymoat: the caller's own, unless the test is marked `both_users`."""
    return os.geteuid()


@pytest.fixture
def keymoat(ca, world, user):
    """A fresh Keymoat: `run`, `start`, `cli` and `outside`."""
    with contextlib.closing(Keymoat(ca, user)) as fresh:
        yield fresh


@pytest.fixture
def inside(keymoat):
    """A run with a key for api.example.test, whose client is the test itself: `http1`, `tcp`, `finish`."""
    with Inside(keymoat) as fresh:
        yield fresh


@pytest.fixture(params=["h1-h1", "h1-h2", "h2-h1", "h2-h2"])
def connect(request, world):
    """Opens a client's connection: `connect(inside)`. The client's version is first, then the origin's."""
    client, origin = request.param.split("-")
    if origin == "h2":
        world.api.offer_http2()
    yield Inside.http2 if client == "h2" else Inside.http1
    assert {each.version for each in world.api.requests} <= {"HTTP/2" if origin == "h2" else "HTTP/1.1"}


@pytest.fixture
def court(keymoat):
    """A mock `judge`, and the `policy` and `inside` that use it."""
    with Court(keymoat) as fresh:
        yield fresh


@pytest.fixture
def timed(keymoat):
    """The same, with `advance(seconds)` to move the proxy's clocks."""
    with InsideWithClock(keymoat) as fresh:
        yield fresh


@pytest.fixture
def with_cgroups():
    if not cgroups.are_ours():
        pytest.skip("freezing and measuring need cgroups that this user may make")
