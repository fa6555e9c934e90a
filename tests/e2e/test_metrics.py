"""`serve --metrics`: Prometheus's text format, and the health check."""

import collections
import contextlib
import http.client
import re
import signal
import socket
import time

from prometheus_client.parser import text_string_to_metric_families

from harness import cgroups, network
from harness.network import TIMEOUT_S
from test_audit import filled
from test_monitor import API, DENIED
from test_run_sockets import PATIENT, WAITING

ADDRESS = "127.0.0.1", 9464
METRICS = ["--metrics", "127.0.0.1:9464"]
POLICY = {"tasks": {"default": {"allow": [API], "monitor": {"denied_requests": {"over": 1}}}, "idle": {}}}


def get(path, method="GET", body=None):
    with contextlib.closing(http.client.HTTPConnection(*ADDRESS, timeout=TIMEOUT_S)) as client:
        client.request(method, path, body)
        response = client.getresponse()
        return response.status, response.read().decode()


class Scrape:
    def __init__(self):
        status, self.text = get("/metrics")
        assert status == 200
        families = text_string_to_metric_families(self.text)
        self.samples = [each for family in families for each in family.samples]
        assert len({(each.name, *each.labels.items()) for each in self.samples}) == len(self.samples)

    def __call__(self, name, **labels):
        found = [each.value for each in self.samples
                 if each.name == f"keymoat_{name}" and labels.items() <= each.labels.items()]
        assert found, f"no {name} {labels} in:\n{self.text}"
        return sum(found)


def test_the_metrics_agree_with_the_log_and_hold_nothing_that_a_sandbox_chose(keymoat, world):
    world.api.on("/missing")(lambda exchange: exchange.reply(404, b"no"))
    began = int(time.time())
    server = keymoat.serve(POLICY, METRICS)
    fetch = f"curl -s -d 12345 http://{API}/missing http://{API}/ http://{DENIED}/chosen http://chosen.test/"
    runs = [server.start(f"{fetch} >/dev/null; {WAITING}") for _ in range(2)]
    assert [run.read_line() for run in runs] == ["ready"] * 2
    cgroups.until(lambda: len(server.log.where(kind="response")) == 4)
    name = server.log.where(kind="run", task="default")[0]["run"]
    assert server.cli("freeze", name, *PATIENT).status == 0
    busy = Scrape()
    assert [busy("runs", task="default", kind="sandbox"), busy("runs"), busy("frozen_runs")] == [2, 2, 1]
    assert busy("open_connections", side="upstream") == 2 and busy("charged_memory_bytes", task="default") > 0
    assert server.cli("kill", name, *PATIENT).status == 0
    assert sorted(run.wait().status for run in runs) == [0, 137]
    assert server.reload({"tasks": {"idle": {}}}) and not server.reload("nonsense")

    done, log = Scrape(), server.log
    labels = "task", "kind", "decision", "code"
    assert {tuple(map(each.labels.get, labels)): each.value for each in done.samples
            if each.name == "keymoat_decisions_total"} == collections.Counter(
                tuple(map(each.get, labels)) for each in log if "decision" in each)
    assert done("decisions_total", kind="request", decision="deny", code="host-not-allowed") == 4
    assert [done("responses_total", **{"class": each}) for each in ("2xx", "4xx", "5xx")] == [2, 2, 0]
    assert done("transferred_bytes_total", direction="sent") == 20
    responses = log.where(kind="response")
    assert done("transferred_bytes_total", direction="received") == sum(
        each["received"] for each in responses)
    for bound in "0.005", "0.1", "+Inf":
        assert done("request_duration_seconds_bucket", le=bound) == sum(
            each["ms"] / 1000 <= float(bound) for each in responses)
    assert round(done("request_duration_seconds_sum") * 1000) == sum(each["ms"] for each in responses)
    assert done("alerts_total", signal="denied_requests") == done("alerts_total") == 2
    assert [done(each) for each in ("runs", "runs_opened_total", "pending_approvals")] == [0, 2, 0]
    assert done("workers") == 2
    assert [done("reloads_total", result=each) for each in ("success", "failure")] == [1, 1]
    assert done("policy_info", hash=log.where(kind="reload")[0]["policy"]) == done("build_info") == 1
    assert began <= done("policy_loaded_timestamp_seconds") <= time.time()
    assert "chosen" not in done.text and "example" not in done.text


def test_health_follows_the_log_and_a_drain(keymoat):
    with network.small_disk(keymoat.folder / "disk", 1 << 20) as disk:
        server = keymoat.serve(POLICY, [*METRICS, "--audit", disk / "log", "--drain", "10m"])
        assert get("/healthz") == (200, "ok\n")
        with filled(disk, disk / "log"):
            assert server.run("true").status == 125
            status, cause = get("/healthz")
            assert status == 503 and "cannot write the audit log" in cause
            assert Scrape()("log_write_failures_total") == 2
        assert [get("/healthz"), get("/healthz")] == [(200, "ok\n")] * 2
        assert re.findall(r'"kind":"health".*"failures":(\d+)', server.log_path.read_text()) == ["2"]
        run = server.start(WAITING)
        assert run.read_line() == "ready"
        server.signal(signal.SIGTERM)
        assert cgroups.until(lambda: (answer := get("/healthz"))[0] != 200 and answer) == (
            503, "the server is draining\n")
        assert Scrape()("draining") == 1
        assert (run.wait().status, server.wait().status) == (0, 0)


def test_the_endpoint_bounds_its_clients_and_is_out_of_a_sandboxs_reach(keymoat):
    policy = {"tasks": {"default": {"allow": ["127.0.0.1:9464", "metrics.test:9464"]}},
              "upstream": {"hosts": {"metrics.test": "127.0.0.1"}}}
    server = keymoat.serve(policy, METRICS)
    assert [get("/")[0], get("/metrics", "POST", b"x")[0], get("/healthz?x", "HEAD")] == [404, 405, (200, "")]
    with contextlib.ExitStack() as stack:
        malformed = stack.enter_context(socket.create_connection(ADDRESS, TIMEOUT_S))
        malformed.sendall(b"\0\r\n\r\n")
        assert malformed.makefile("rb").read().startswith(b"HTTP/1.1 400 ")
        idle = [stack.enter_context(socket.create_connection(ADDRESS, TIMEOUT_S)) for _ in range(40)]
        for _ in range(80):  # these take their answers, and stay
            idle.append(stack.enter_context(socket.create_connection(ADDRESS, TIMEOUT_S)))
            idle[-1].sendall(b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")
            assert idle[-1].recv(12) == b"HTTP/1.1 200"
        with contextlib.suppress(ConnectionResetError):
            assert idle[0].recv(1) == b""
        result = server.run("curl -s http://127.0.0.1:9464/metrics http://metrics.test:9464/metrics")
        assert "private-address" in result.stdout and "keymoat_build_info" not in result.stdout
        assert server.stop().status == 0
