"""The cap of 1 GiB of log a day. It needs no real client, but is too slow for `make test`."""

import pytest

from harness.call import Broken
from harness.clock import DAY_S, InsideWithClock
from harness.usage import MIB
from harness.world import DENIED

BATCH = 50
REQUEST = b"GET /%s HTTP/1.1\r\nHost: %s\r\n\r\n" % (b"a" * 8000,
                                                     DENIED.encode())  # the log cuts at 8 KiB


def ask_batch(client):
    client.raw(REQUEST * BATCH)
    assert [client.raw().response().status for _ in range(BATCH)] == [403] * BATCH


def test_a_run_that_writes_a_gib_of_log_in_one_day_is_ended(keymoat, inside):
    ask_batch(inside.http1(DENIED, 80))
    lines = inside.finish().text.splitlines(keepends=True)
    batch_bytes = sum(len(line) for line in lines if '"kind":"request"' in line)

    with InsideWithClock(keymoat, audit="/dev/null") as unheard:
        client = unheard.http1(DENIED, 80)
        for _ in range(64 * MIB // batch_bytes):  # counts against the day before
            ask_batch(client)
        unheard.advance(DAY_S)
        with pytest.raises((Broken, ConnectionError)):
            for answered in range(1100 * MIB // batch_bytes):
                ask_batch(client)
        # Either run's records may lack the program's name, which is a best effort.
        assert answered * batch_bytes == pytest.approx(1024 * MIB, rel=0.015)
        result = unheard.run.wait()
    assert result.status == 137 and "log cap of 1G a day" in result.stderr, result.stderr
