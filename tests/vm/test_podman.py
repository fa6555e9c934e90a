"""Real Podman containers, rootless too, and the links that only a distribution's kernel has."""

import contextlib
import subprocess
from pathlib import Path

import pytest

from harness import certificates
from harness.cgroups import until
from harness.log import Log
from harness.manual import examples, make_small_root
from harness.namespace import Attacher, Namespace
from harness.network import TIMEOUT_S
from harness.origin import Origin

KEY = "sk-made-up-0123456789abcdefghijklmnopqrstuv"
IMAGE = "localhost/agent"
# The guest has no journal, and its root is an overlay, on which no other can stand.
SETTINGS = '[containers]\nlog_driver = "k8s-file"\n[engine]\nevents_logger = "file"\n'
STORAGE = '[storage]\ndriver = "vfs"\ngraphroot = "{0}/storage"\nrunroot = "{0}/run"\n'


@pytest.fixture(scope="session")
def tarball():
    root = make_small_root(Path("/var/tmp/image"))
    subprocess.run(["tar", "--create", "--file", f"{root}.tar", "--directory", root, "."], check=True)
    return f"{root}.tar"


@pytest.fixture
def api(ca):
    subprocess.run(["ip", "address", "replace", "203.0.113.10/32", "dev", "lo"], check=True)
    Path("/etc/hosts").write_text("127.0.0.1 localhost\n203.0.113.10 api.example.test\n")
    with contextlib.closing(Origin(ca, "api.example.test", "203.0.113.10")) as origin:
        origin.present(certificates.GOOD)
        origin.listen(443, tls=True)
        yield origin


@pytest.fixture
def shell(keymoat, tarball):
    """Runs commands as the user, who has keymoat on PATH and the image in Podman."""
    storage = keymoat.write("storage.conf", STORAGE.format(keymoat.home))
    keymoat.env.update(CONTAINERS_CONF=str(keymoat.write("containers.conf", SETTINGS)), IMAGE=IMAGE,
                       CONTAINERS_STORAGE_CONF=str(storage),
                       PATH=f"{keymoat.binary.parent}:{keymoat.env['PATH']}:/usr/sbin:/sbin")

    def run(commands, **env):
        result = keymoat.outside(["sh", "-ec", commands], env=env, timeout=4 * TIMEOUT_S)
        assert result.status == 0, result
        return result

    run(f"podman import {tarball} $IMAGE")
    yield run
    run("podman rm --all --force --time 0")


def test_a_container_does_the_main_job_as_the_manual_says(keymoat, api, shell):
    (commands,) = examples("attach.md", "Podman and Docker")
    result = shell(commands, KEY=KEY)
    assert api.greeting in result.stdout and "keymoat:" not in result.stderr
    assert [request.headers["x-api-key"] for request in api.requests] == [KEY]
    assert KEY not in (keymoat.project / "agent.env").read_text()

    (log_path,) = keymoat.home.glob(".local/state/keymoat/*.jsonl")
    until(lambda: Log.read(log_path).where(kind="exit", cause="exit"))
    assert Log.read(log_path).one(kind="run")["argv"] == ["sleep", "infinity"]
    assert keymoat.cli("log", "verify", log_path).status == 0


@pytest.mark.parametrize("keymoat", [4242], indirect=True)
def test_a_container_with_slirp4netns_is_refused_even_as_a_guest(keymoat, shell):
    subprocess.run("modprobe tun && chmod 666 /dev/net/tun", shell=True, check=True)  # the guest has no udev
    shell("podman run --detach --name open --network slirp4netns $IMAGE sleep infinity")
    pid = shell("podman inspect --format '{{.State.Pid}}' open").stdout.strip()
    for options, words in (([], "tap0 (tap)"), (["--tap", "tap0"], "slirp4netns or pasta")):
        result = keymoat.cli("attach", "--pid", pid, *options)
        assert result.status == 1 and words in result.stderr


@pytest.mark.parametrize("keymoat", [0], indirect=True)
def test_the_kernels_fallback_devices_may_stay_while_they_are_down(keymoat):
    modules = ["ipip", "sit", "ip_gre", "ip6_gre", "ip_vti", "ip6_vti"]
    subprocess.run(["modprobe", "--all", *modules], check=True)
    box = Namespace(keymoat)
    present = box.do("ip -brief link | cut -d@ -f1").split()
    assert {"tunl0", "sit0", "gre0", "erspan0", "ip6tnl0"} <= set(present)
    with contextlib.closing(Attacher(keymoat)) as attach:
        for kind, more in (("wireguard", ""), ("ipip", "remote 203.0.113.1")):
            box.do(f"ip link add way type {kind} {more}")
            assert f"way ({kind})" in attach.refusal(box)
            box.do("ip link delete way")
        run = attach(box)
        box.do("ip link set sit0 up")
        assert "sit0 (sit)" in run.wait().one(kind="alert", signal="link")["reason"]
