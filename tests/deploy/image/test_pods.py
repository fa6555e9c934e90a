"""Helm installs the chart, and its pods' own commands, volumes and security contexts do the main job."""

import json
import re
import signal
import threading
import urllib.request

import pytest
import yaml

from deploy.cluster import CHART, EXAMPLE_VALUES, path_of, pod_of, with_values
from deploy.containers import until
from deploy.kubelet import Pod
from deploy.machine import DEPLOY, LONG_S, new_folder, output_of
from harness.clients import REAL_KEY
from harness.keymoat import installed_binary
from harness.network import TIMEOUT_S

JOBS = "/apis/batch/v1/namespaces/{}/jobs"
DEPLOYMENT = "/apis/apps/v1/namespaces/keymoat/deployments/keymoat"
CRON_JOB = "/apis/batch/v1/namespaces/keymoat/cronjobs/keymoat-issuer"
AGENT = yaml.safe_load((DEPLOY / "helm/example-agent.yaml").read_text())
POLICY = yaml.safe_load(EXAMPLE_VALUES.read_text())["policy"]
WITH_JOB = {"job": {"enabled": True}}


class Release:
    """The release `keymoat`, with the test in the place of the cluster's controllers."""

    def __init__(self, cluster, runtime):
        self.cluster, self._runtime = cluster, runtime

    def pod(self, manifest):
        return Pod(self.cluster, self._runtime, manifest)

    def apply(self, values):
        """Installs or upgrades, which Helm ends only when the hook that issues tokens has."""
        helm = self.cluster.helm("upgrade", "--install", "keymoat", CHART, *with_values(values))
        [job] = until(lambda: [each for each in self.jobs("keymoat") if not each["status"]], helm)
        result = self.pod(pod_of(job)).start().wait()
        assert result.status == 0, result
        now = job["metadata"]["creationTimestamp"]
        conditions = [{"type": kind, "status": "True"} for kind in ("SuccessCriteriaMet", "Complete")]
        self.cluster.call("PATCH", JOBS.format("keymoat") + "/keymoat-issuer/status", {
            "status": {"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions}})
        assert helm.wait(timeout=LONG_S).status == 0, helm

    def jobs(self, namespace):
        return self.cluster.call("GET", JOBS.format(namespace))["items"]

    def start_gateway(self):
        """A new replica's Pod and process, once it passes its own probes."""
        pod = self.pod(pod_of(self.cluster.call("GET", DEPLOYMENT)))
        process = pod.start()
        [container] = pod.spec["containers"]
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        for probe in (container["readinessProbe"]["httpGet"], container["livenessProbe"]["httpGet"]):
            url = f"http://{self.address}:{ports[probe['port']]}{probe['path']}"
            until(lambda: urllib.request.urlopen(url, timeout=TIMEOUT_S).read(), process)
        return pod, process

    def agent(self):
        return self.pod({**AGENT, "metadata": {"generateName": "agent-", "namespace": "agents"}})

    @property
    def address(self):
        return self.cluster.call("GET", "/api/v1/namespaces/keymoat/services/keymoat")["spec"]["clusterIP"]

    @property
    def variables(self):
        return self.cluster.secret("agents", "keymoat-token-default")


@pytest.fixture(scope="module")
def secrets(cluster):
    folder = new_folder("ca-") / "ca"
    output_of(installed_binary(), "ca", "init", folder)
    cluster.add_secret("keymoat", "keymoat-ca", {path.name: path.read_text() for path in folder.iterdir()})
    for namespace in ("keymoat", "sandboxes"):
        cluster.add_secret(namespace, "api-keys", {"production": REAL_KEY})


@pytest.fixture
def release(cluster, secrets, runtime, world):
    fresh = Release(cluster, runtime)
    fresh.apply(WITH_JOB)
    world.add_address(fresh.address)
    return fresh


def assert_main_job(result, world, real_key=REAL_KEY):
    assert result.status == 0, result
    assert re.fullmatch(r"my key: \S{20,}\n" + re.escape(world.api.greeting), result.stdout)
    assert real_key not in result.stdout + result.stderr
    assert world.api.requests[-1].headers["x-api-key"] == real_key


def test_an_agent_pod_does_the_main_job_and_holds_no_real_key(release, world):
    _, gateway = release.start_gateway()
    assert_main_job(release.agent().start().wait(), world)
    assert release.address in release.variables["HTTPS_PROXY"]  # so it needs no DNS
    assert not re.search(f"{REAL_KEY}|PRIVATE KEY", json.dumps(release.variables))
    assert gateway.execute(["keymoat", "ps", "--socket", "/tmp/control.sock"]).status == 0

    gateway.signal(signal.SIGTERM)
    log = new_folder("log-") / "audit.jsonl"
    log.write_text(gateway.wait().stdout)
    assert '"secrets":["API_KEY"]' in log.read_text()
    output_of(installed_binary(), "log", "verify", log)


def test_a_stopping_replica_finishes_its_request(release, world):
    has_begun, may_end = threading.Event(), threading.Event()

    @world.api.on("/")
    def slowly(exchange):
        has_begun.set()
        may_end.wait(LONG_S)
        exchange.reply(200, world.api.greeting)

    def is_unready():
        try:
            return not urllib.request.urlopen("http://127.0.0.1:9464/healthz", timeout=TIMEOUT_S).read()
        except OSError:
            return True

    _, gateway = release.start_gateway()
    agent = release.agent().start()
    until(has_begun.is_set, agent)
    gateway.signal(signal.SIGTERM)
    until(is_unready, gateway)
    may_end.set()
    assert_main_job(agent.wait(), world)
    assert gateway.wait().status == 0


def test_a_changed_secret_reaches_a_replica_that_runs(release, world):
    def set_key(key):
        release.cluster.call("PATCH", "/api/v1/namespaces/keymoat/secrets/api-keys",
                             {"stringData": {"production": key}})

    pod, gateway = release.start_gateway()
    agent, new_key = release.agent(), REAL_KEY[:-4] + "next"
    assert_main_job(agent.start().wait(), world)
    set_key(new_key)
    pod.refresh_volumes()
    set_key(REAL_KEY)
    until(lambda: '"kind":"reload"' in gateway.stdout, gateway)
    assert_main_job(agent.start().wait(), world, new_key)


def test_the_schedule_renews_the_token_and_a_new_policy_revokes_the_old_one(release, world):
    before = release.variables
    old_agent = release.agent()
    assert release.pod(pod_of(release.cluster.call("GET", CRON_JOB))).start().wait().status == 0
    assert release.variables["KEYMOAT_TOKEN_ID"] != before["KEYMOAT_TOKEN_ID"]

    _, gateway = release.start_gateway()
    assert_main_job(old_agent.start().wait(), world)
    gateway.signal(signal.SIGTERM)
    gateway.wait()

    generation = release.cluster.call("GET", DEPLOYMENT)["metadata"]["generation"]
    release.apply({**WITH_JOB, "policy": f"{POLICY}revoked: ['{before['KEYMOAT_TOKEN_ID']}']\n"})
    assert release.cluster.call("GET", DEPLOYMENT)["metadata"]["generation"] > generation
    _, gateway = release.start_gateway()
    assert old_agent.start().wait().status != 0 and len(world.api.requests) == 1
    until(lambda: "revoked" in gateway.stdout, gateway)
    assert_main_job(release.agent().start().wait(), world)


def test_the_policy_can_name_further_files(release, world, ca):
    head, _, rest = POLICY.partition("secrets:")
    body, _, tests = rest.partition("tests:")
    policy = f"{head}upstream: {{ca: corp.pem}}\ninclude: ['tenant-*.yaml']\ntests:{tests}"
    files = {"corp.pem": ca.path.read_text(), "tenant-a.yaml": f"version: 1\nsecrets:{body}"}
    release.apply({**WITH_JOB, "policy": policy, "files": files})
    release.start_gateway()
    assert_main_job(release.agent().start().wait(), world)


def test_a_policy_that_fails_its_tests_starts_no_replica(release):
    release.apply({**WITH_JOB, "policy": POLICY.replace("expect: allow", "expect: deny")})
    result = release.pod(pod_of(release.cluster.call("GET", DEPLOYMENT))).start().wait()
    assert result.status == 1 and "https://api.example.test/" in result.stdout + result.stderr


def test_the_issuer_can_touch_no_other_secret(release):
    cluster = release.cluster
    token = cluster.account_token("keymoat", "keymoat-issuer")
    cluster.add_secret("agents", "another", {"a": "b"})
    ours = path_of({"apiVersion": "v1", "kind": "Secret"}, "agents")
    change = {"metadata": {"labels": {"a": "b"}}}
    assert cluster.ask("PATCH", f"{ours}/keymoat-token-default", change, token)[0] == 200
    assert cluster.ask("PATCH", f"{ours}/another", change, token)[0] == 403
    assert cluster.ask("POST", ours, {"metadata": {"name": "new"}}, token)[0] == 403
    assert cluster.ask("GET", "/api/v1/namespaces/keymoat/secrets/api-keys", None, token)[0] == 403


def test_the_example_job_does_the_main_job_and_could_not_under_a_masked_proc(release, world):
    [job] = release.jobs("sandboxes")
    pod = release.pod(pod_of(job))
    assert_main_job(pod.start().wait(), world)
    output_of(installed_binary(), "log", "verify", pod.volumes["log"] / "audit.jsonl")

    [container] = pod.spec["containers"]
    container["args"] = ["sh", "-c", "test ! -e /run/keymoat/keys"]
    result = pod.start().wait()
    assert (result.status, result.stderr) == (0, "")

    del container["securityContext"]["procMount"]
    result = pod.start().wait()
    assert result.status == 125 and "/proc" in result.stderr


def test_agents_stay_shut_in_when_the_release_is_removed(release):
    assert release.cluster.helm("uninstall", "keymoat", "--namespace", "keymoat").wait().status == 0
    assert release.cluster.ask("GET", DEPLOYMENT)[0] == 404
    release.cluster.call("GET", "/apis/networking.k8s.io/v1/namespaces/agents/networkpolicies/keymoat-agents")
