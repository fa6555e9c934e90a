"""The rendered chart, judged by a real kube-apiserver."""

import copy
import json

import pytest
import yaml

from deploy.cluster import CHART, helm, pod_of, with_values
from deploy.machine import DEPLOY

EVERYTHING = {
    "image": {"digest": "sha256:" + "0" * 64, "pullSecrets": ["login"]},
    "agents": {"sandboxes": {"tasks": ["default", "Team_A.review"],
                             "podSelector": {"matchLabels": {"a": "b"}}}},
    "gateway": {"autoscaling": {"enabled": True}, "metricsFrom": [{"podSelector": {}}],
                "podAnnotations": {"a": "b"}, "nodeSelector": {"a": "b"},
                "tolerations": [{"operator": "Exists"}]},
    "tokens": {"shapeFakes": True}}
WITH_JOB = {"job": {"enabled": True, "logVolume": {"persistentVolumeClaim": {"claimName": "logs"}}}}
LEAST = {"agents": None, "keys": None}


def render(values, release="trial"):
    result = helm("template", release, CHART, *with_values(values)).wait()
    assert result.status == 0, result.stderr
    return list(filter(None, yaml.safe_load_all(result.stdout)))


def one(manifests, kind, namespace="keymoat"):
    [found] = (each for each in manifests
               if each["kind"] == kind and each["metadata"]["namespace"] == namespace)
    return copy.deepcopy(found)


@pytest.fixture(scope="module")
def example():
    return render(WITH_JOB)


def test_helm_lints_it():
    result = helm("lint", "--strict", CHART, *with_values(WITH_JOB)).wait()
    assert result.status == 0, result.stdout


@pytest.mark.parametrize("values, release, count", [(LEAST, "trial", 5), (WITH_JOB, "trial", 15),
                                                    (EVERYTHING, "x" * 40, 19)])
def test_the_server_accepts_every_object(cluster, values, release, count):
    manifests = render(values, release)
    assert len(manifests) == count
    for manifest in manifests:
        status, answer = cluster.try_out(manifest)
        assert status == 201, answer


@pytest.mark.parametrize("change, words", [({"hostUser": False}, "unknown field"),
                                           ({"volumes": []}, "Not found")])
def test_it_refuses_a_broken_one(cluster, example, change, words):
    deployment = one(example, "Deployment")
    deployment["spec"]["template"]["spec"].update(change)
    status, answer = cluster.try_out(deployment)
    assert status in (400, 422) and words in answer


def test_all_pods_but_the_example_jobs_meet_the_restricted_level(cluster, example):
    cluster.add_namespace("restricted", "restricted")
    cluster.call("POST", "/api/v1/namespaces/restricted/serviceaccounts",
                 {"metadata": {"name": "trial-issuer"}})
    for kind in ("Deployment", "CronJob", "Job"):
        pod = pod_of(one(example, kind))
        pod["metadata"]["namespace"] = "restricted"
        assert cluster.try_out(pod)[0] == 201
        del pod["spec"]["securityContext"]["seccompProfile"]
        status, answer = cluster.try_out(pod)
        assert status == 403 and "violates PodSecurity" in answer
    agent = yaml.safe_load((DEPLOY / "helm/example-agent.yaml").read_text())
    assert cluster.try_out(agent, "agents")[0] == 201


def test_the_example_job_needs_the_privileged_level_and_its_user_namespace(cluster, example):
    pod = pod_of(one(example, "Job", "sandboxes"))
    assert cluster.try_out(pod)[0] == 201
    cluster.add_namespace("baseline", "baseline")
    status, answer = cluster.try_out({**pod, "metadata": {"name": "job"}}, "baseline")
    assert status == 403 and "seccompProfile" in answer and "AppArmor" in answer
    del pod["spec"]["hostUsers"]
    status, answer = cluster.try_out(pod)
    assert status == 422 and "procMount" in answer


def test_agents_may_reach_the_gateways_port_and_nothing_else(example):
    gateway = one(example, "Deployment")["spec"]["selector"]
    port = [{"protocol": "TCP", "port": one(example, "Service")["spec"]["ports"][0]["port"]}]

    def pods(namespace, selector):
        return [{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
                 "podSelector": selector}]

    assert one(example, "NetworkPolicy", "agents")["spec"] == {
        "podSelector": {}, "policyTypes": ["Ingress", "Egress"],
        "egress": [{"ports": port, "to": pods("keymoat", gateway)}]}
    assert one(example, "NetworkPolicy")["spec"] == {
        "podSelector": gateway, "policyTypes": ["Ingress"],
        "ingress": [{"ports": port, "from": pods("agents", {})}]}
    assert not one(render(LEAST), "NetworkPolicy")["spec"]["ingress"]


def test_the_issuer_gets_real_keys_only_if_asked(example):
    assert "api-keys" not in json.dumps(one(example, "CronJob"))
    assert "api-keys" in json.dumps(one(render(EVERYTHING), "CronJob"))


@pytest.mark.parametrize("values, words", [
    ({"image": {"repository": ""}}, "image.repository"),
    ({"gateway": {"replica": 3}}, "replica"),
    ({"gateway": {"port": 443}}, "port"),
    ({"policy": ""}, "policy"),
    ({"files": {"keys": "text"}}, "keys"),
    ({"keys": {"../ca/ca.key": {"secret": "a", "key": "b"}}}, "../ca/ca.key"),
    ({"agents": {"keymoat": {"tasks": ["default"]}}}, "a namespace of their own"),
    ({"agents": {"agents": {"tasks": ["a_b", "A-b"]}}}, "would share the Secret"),
    ({"agents": {"agents": {"tasks": ["a\nb: c"]}}}, "tasks"),
    ({"tokens": {"renewHours": 12}}, "three times"),
    ({"job": {"enabled": True, "namespace": "agents"}}, "in their reach"),
    ({"job": {"enabled": True, "command": []}}, "job.command")])
def test_bad_values_are_refused_by_name(values, words):
    result = helm("template", "trial", CHART, *with_values(values)).wait()
    assert result.status == 1 and words in result.stderr
