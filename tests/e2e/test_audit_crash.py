"""What the log holds after the proxy is killed, or the disk fills."""

import json
import os
import random
import signal
import time

import pytest

from harness import network
from harness.cgroups import until
from harness.clients import output_of
from harness.inside import Inside
from harness.world import API

ALLOW_API = ["--allow", API]
PAGE = 4096


def whole_records(path):
    return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]]


@pytest.mark.release_build
@pytest.mark.parametrize("seed", range(4))
def test_whenever_the_proxy_is_killed_what_the_origin_got_is_on_record(keymoat, world, seed):
    moments = random.Random(seed)
    paths = [keymoat.folder / f"{number}.jsonl" for number in range(25)]
    for number, path in enumerate(paths):
        load = f"echo ready; read go; exec curl -sZ --parallel-max 8 'http://{API}/{number}/[1-2000]'"
        run = keymoat.start(load, ALLOW_API, audit=path)
        run.read_line()
        proxy = run.proxy_pid
        awaited = len(world.api.requests) + moments.randint(1, 24)
        run.write("\n")
        world.api.wait_for(lambda: len(world.api.requests) >= awaited)
        time.sleep(moments.uniform(0, 0.002))
        os.kill(proxy, signal.SIGKILL)
        assert run.wait().status == 125
    world.api.wait_for(lambda: all(each.is_closed for each in world.api.connections))
    recorded = {record["path"] for path in paths for record in whole_records(path)
                if (record["kind"], record.get("decision")) == ("request", "allow")}
    assert {request.path for request in world.api.requests} <= recorded
    assert keymoat.cli("log", "verify", *paths).status == 1
    assert "25 unfinished runs" in output_of(keymoat.cli("log", "verify", "--allow-open", *paths))[-1]


def fill(disk):
    with pytest.raises(OSError), open(disk / "ballast", "wb", buffering=0) as ballast:
        for _ in range(1024):
            ballast.write(bytes(PAGE))


def test_eight_runs_in_one_file_verify_after_a_short_write(keymoat, world):
    with network.small_disk(keymoat.folder / "disk", 1 << 20) as disk:
        path = disk / "audit.jsonl"
        insides = [Inside(keymoat, options=ALLOW_API, audit=path) for _ in range(8)]
        clients = [inside.http1() for inside in insides]
        assert [client.ask().status for client in clients] == [200] * 8
        until(lambda: path.read_text().count('"kind":"response"') == 8)
        with path.open("ab") as log:  # the last block keeps some room, but less than the next record needs
            log.write(b"\n" * (-path.stat().st_size % PAGE + 1))
        fill(disk)
        assert clients[3].ask("/" + "x" * PAGE).refusal == (503, "audit-unavailable")
        assert len(world.api.requests) == 8
        os.remove(disk / "ballast")
        assert [inside.http1().ask().status for inside in insides] == [200] * 8
        for inside in insides:
            inside.close()
            assert inside.run.wait().status == 0
        findings = output_of(keymoat.cli("log", "verify", path))
    assert "in 8 runs" in findings[-1] and "torn fragment" in findings[-1]
