"""`serve` and `run --socket`."""

import signal

import pytest

from harness.clients import REAL_KEY
from harness.inside import Inside
from harness.world import API

POLICY = {"secrets": {"KEY": {"hosts": [API]}}, "tasks": {"default": {"secrets": ["KEY"], "allow": [API]}}}


@pytest.mark.both_users
def test_the_main_job_with_a_caller_that_has_no_key(keymoat, world):
    server = keymoat.serve(POLICY, env={"KEY": REAL_KEY})
    with Inside(server) as inside:
        client = inside.http1()
        assert client.ask("/", headers={"x-api-key": inside.key}).status == 200
        assert server.reload()
        assert client.ask("/", headers={"x-api-key": inside.key}).status == 200
        assert not server.reload("version: 1\nnonsense: 1")
        inside.finish()
    assert [each.headers["x-api-key"] for each in world.api.requests] == [REAL_KEY] * 2
    server.signal(signal.SIGTERM)
    assert server.wait().status == 0
    assert keymoat.cli("log", "verify", server.log_path).status == 0
