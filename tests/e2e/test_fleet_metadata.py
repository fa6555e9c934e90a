"""No way into the proxy, and no address in a policy, leads to the metadata service. It is a mock on `lo`."""

import contextlib

import pytest

from harness import judge, tap_guest
from harness.gateway import Gateway
from harness.inside import Inside
from harness.namespace import Attacher, Namespace
from harness.world import API, OTHER
from test_addresses import METADATA, WIDE_OPEN
from test_attach import needs_tun

INNOCENT = "innocent.example.test"
FETCH = f"curl -sS http://{METADATA}/"
REFUSED = (403, "metadata")


@pytest.fixture(autouse=True)
def metadata(keymoat, world):
    """Each test ends with the control: it was never reached, though it can be."""
    service = world.add_origin(INNOCENT, METADATA, plain=(80, judge.PORT))
    yield
    assert service.connections == []
    assert keymoat.outside(FETCH).stdout == service.greeting


def test_no_key_of_a_policy_may_name_it(keymoat):
    for policy in [{"tasks": {"default": {"escalate": [METADATA]}}},
                   {"judge": {"proxy": f"http://{METADATA}:8081"}},
                   {"ca": "ca", "judge": {"proxy": "http://127.0.0.1:8081", "return": f"{METADATA}:443"}},
                   {"notify": f"https://{METADATA}/hook"},
                   {"notify": "https://metadata.google.internal/hook"}]:
        result = keymoat.cli("check", policy=policy)
        assert result.status == 2 and "metadata" in result.stderr, policy


@pytest.mark.parametrize("task", [{"otherwise": "escalate"}, {"escalate": ["*"]}])
def test_nobody_is_asked_to_approve_it(keymoat, task):
    with Inside(keymoat, options=[], policy={"tasks": {"default": task}}) as inside:
        assert inside.http1(METADATA, 80).ask().refusal == REFUSED
        assert inside.finish().where(decision="escalate") == []


def test_an_approval_does_not_lift_the_guard(keymoat):
    task = {"otherwise": "escalate", "private": ["0.0.0.0/0"]}
    with Inside(keymoat, options=[], policy={"tasks": {"default": task}}) as inside:
        call = inside.http1(INNOCENT, 80).send()
        approval = inside.run.wait_for_record(decision="escalate")["approval"]
        assert keymoat.cli("approve", approval).status == 0
        assert call.response().refusal == REFUSED


def test_a_hook_whose_name_leads_there_is_not_called(keymoat):
    policy = {"notify": f"https://{INNOCENT}/hook", "tasks": {"default": {"allow": [OTHER]}}}
    with Inside(keymoat, policy=policy) as inside:
        assert inside.http1(OTHER).ask(headers={"x-api-key": inside.key}).status == 403
        inside.run.wait_for_record(kind="fetch", decision="deny", code="metadata")


def test_a_judge_is_neither_sent_there_nor_looked_for_there(court):
    inside = court.inside(court.policy({"allow": [{"host": INNOCENT, "judge": True}]}))
    assert inside.http1(INNOCENT).ask().refusal == REFUSED
    inside.finish()
    inside = court.inside(court.policy(proxy=f"http://{INNOCENT}:{judge.PORT}"))
    assert inside.http1(API).ask().status in (403, 503)
    assert "metadata" in inside.finish().one(kind="request", decision="deny")["reason"]
    assert court.judge.tunnels == []


def test_a_client_with_a_token_does_not_get_there(keymoat):
    with Gateway(keymoat, WIDE_OPEN) as gateway:
        token = gateway.token()
        for host in METADATA, "0xa9fea9fe", "[::ffff:a9fe:a9fe]", "metadata.google.internal", INNOCENT:
            assert gateway.plain(host).ask(f"http://{host}/", headers=token.headers).refusal == REFUSED
        assert gateway.http1(token, INNOCENT).ask().refusal == REFUSED
        assert gateway.http1(token, METADATA).ask().refusal == REFUSED


def test_an_attached_namespace_does_not_get_there(keymoat):
    box = Namespace(keymoat)
    with contextlib.closing(Attacher(keymoat)) as attach:
        attach(box, policy=WIDE_OPEN)
        assert '"metadata"' in box.do(FETCH) and '"metadata"' in box.do(f"curl -sS http://{INNOCENT}/")


@needs_tun
def test_a_guest_behind_a_tap_device_does_not_get_there(keymoat):
    box = Namespace(keymoat)
    guest = box.start(f"exec python3 {tap_guest.__file__}")
    guest.read_line()
    box.do("ip address add 172.16.0.1/30 dev tap0; ip link set tap0 up; ip link set lo up")
    box.do("ip address add 172.16.0.2/30 dev eth0; ip link set eth0 up; ip route add default via 172.16.0.1",
           guest.pid)
    with contextlib.closing(Attacher(keymoat)) as attach:
        attach(box, "--tap", "tap0", policy=WIDE_OPEN)
        assert '"metadata"' in box.do(FETCH, guest.pid)
