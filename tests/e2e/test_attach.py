"""`keymoat attach` on namespaces that the tests make: the main job, the holder, and what is refused."""

import contextlib
import json
import os
import signal
import socket
from pathlib import Path

import pytest

from harness import tap_guest
from harness.cgroups import until
from harness.keymoat import PROXY
from harness.namespace import PATIENT, Attacher, Namespace, holders, variables_of
from harness.process import descendants, stat_of

KEY = "sk-made-up-0123456789abcdefghijklmnopqrstuv"
SECRET = ("--secret", "KEY@api.example.test")
WITH_KEY = {"env": {"KEY": KEY}}
CALL = 'curl -fsS -H "x-api-key: $KEY" https://api.example.test/'
UDP = """python3 -c '
import socket
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.bind(("", {source}))
udp.connect(("{address}", 4433))
udp.send(b"{text}")
{then}'"""
LISTEN = """exec python3 -c '
import os, socket
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.bind(("", 4433))
print(os.getpid(), flush=True)
print(udp.recv(99).decode(), flush=True)'"""

needs_tun = pytest.mark.skipif(not os.access("/dev/net/tun", os.R_OK | os.W_OK),
                               reason="this user can't open /dev/net/tun")


def udp(address, text="x", source=0, awaits_answer=True):
    return UDP.format(address=address, text=text, source=source, then="udp.recv(1)" * awaits_answer)


@pytest.fixture
def attach(keymoat):
    with contextlib.closing(Attacher(keymoat)) as attacher:
        yield attacher


@pytest.fixture
def box(keymoat):
    return Namespace(keymoat)


@pytest.mark.both_users
def test_a_namespace_does_the_main_job_until_its_process_exits(keymoat, world, attach, box):
    assert box.run(CALL).status != 0
    policy = {"tasks": {"default": {"env": {"set": {"MODE": "two words"}, "pass": ["EDITOR"]}}}}
    run = attach(box, *SECRET, "--label", "job=7", policy=policy, env={"KEY": KEY, "EDITOR": "ed"})
    given = run.variables
    assert (given["MODE"], given["EDITOR"]) == ("two words", "ed")
    assert KEY not in str(given) and "PATH" not in given

    assert box.do(CALL, env=given) == world.api.greeting
    assert world.api.requests[0].headers["x-api-key"] == KEY
    denied = "curl -sS https://denied.example.test/"
    assert "host-not-allowed" in box.do(denied, env=given)
    assert "ConnectionRefusedError" in box.run(udp("203.0.113.12")).stderr
    assert world.denied.connections == []
    assert keymoat.outside(denied).stdout == world.denied.greeting

    namespace = os.readlink(f"/proc/{box.pid}/ns/net")
    box.process.wait()
    log = run.wait()
    first = log.one(kind="run")
    assert first["attached"] == {"pid": str(box.pid), "namespace": namespace}
    assert (first["run"], first["argv"], first["labels"]) == (given["KEYMOAT_RUN"], ["cat"], {"job": "7"})
    assert first["controls"] == ["network-redirect", "network-fence", "link-watch"]
    assert log.one(protocol="udp")["host"] == "203.0.113.12"
    assert log.one(kind="exit", status=0, cause="exit")["requests"] == 2
    assert "denied denied.example.test:443" in run.stderr and "CAP_NET" not in run.stderr
    assert not os.path.exists(given["SSL_CERT_FILE"])


def test_names_resolve_whatever_the_engine_put_in_resolv_conf(keymoat, world, attach, box):
    attach(box, "--allow", "api.example.test")
    settings = keymoat.write("resolv.conf", "")
    box.do(f"mount --bind {settings} /etc/resolv.conf")
    for servers in ([], ["127.0.0.11"], ["127.0.0.53"], ["203.0.113.53"], ["2001:db8::53"], ["::1"]):
        settings.write_text("".join(f"nameserver {server}\n" for server in servers))
        assert box.do("getent ahostsv4 api.example.test").startswith("198.18."), servers
    assert world.resolver.queries == []


def test_the_command_returns_and_its_holder_keeps_nothing_of_the_caller(keymoat, world, box):
    before = holders()
    reader, writer = os.pipe()
    with open(reader, "rb") as pipe:
        result = keymoat.cli("attach", "--pid", str(box.pid), *SECRET, pass_fds=[writer], **WITH_KEY)
        os.close(writer)
        assert (result.status, result.stderr, pipe.read()) == (0, "", b"")
    (holder,) = holders() - before
    assert Path(f"/proc/{holder}/environ").read_bytes() == b""
    assert (os.readlink(f"/proc/{holder}/cwd"), os.getsid(holder)) == ("/", holder)
    assert box.do(CALL, env=variables_of(result.stdout)) == world.api.greeting
    box.process.wait()
    until(lambda: holder not in holders())


def test_in_the_foreground_it_returns_when_the_run_ends(keymoat, box):
    for cause, status in (("signal", 143), ("exit", 0)):
        audit = keymoat.folder / f"{cause}.jsonl"
        held = keymoat.start_outside([keymoat.binary, "attach", "--foreground", "--pid", box.pid,
                                      "--audit", audit])
        while not held.read_line().startswith("KEYMOAT_RUN="):
            assert held.status is None
        held.signal(signal.SIGTERM) if cause == "signal" else box.process.wait()
        assert (held.wait().status, held.stderr) == (0, "")
        assert f'"status":{status},"cause":"{cause}"' in audit.read_text()
        assert keymoat.cli("log", "verify", audit).status == 0


def test_after_any_end_there_is_no_network_until_it_is_attached_again(keymoat, world, attach, box):
    def kill_proxy(run):
        os.kill(next(pid for pid, name in descendants(run.pid).items() if name == PROXY), signal.SIGKILL)
        assert not run.wait().where(kind="exit")
        assert "lost the proxy" in run.stderr and "the namespace has no network" in run.stderr

    def kill_holder(run):
        run.signal(signal.SIGKILL)
        run.wait_for_record(kind="exit", cause="launcher-lost")

    def trip_monitor(run):
        box.run('curl -H "x-api-key: $KEY" https://other.example.test/', env=run.variables)
        assert run.wait().one(kind="exit", status=137, cause="monitor")
        assert "the proxy ended the run" in run.stderr

    policy = {"tasks": {"default": {"allow": ["other.example.test"],
                                    "monitor": {"tripwire": {"action": "kill"}}}}}
    for number, end in enumerate((kill_proxy, kill_holder, trip_monitor), 1):
        run = attach(box, *SECRET, policy=policy, **WITH_KEY)
        assert box.do(CALL, env=run.variables) == world.api.greeting
        end(run)
        direct = f"{CALL} --resolve api.example.test:443:203.0.113.10"
        assert box.run(direct, env=run.variables).status == 7  # it could not connect
        assert len(world.api.requests) == number
    assert keymoat.outside(direct).stdout == world.api.greeting


def test_an_operator_holds_or_cuts_the_traffic_and_the_workload_lives_on(keymoat, world, attach, box):
    @world.api.on("/stream")
    def stream(exchange):
        exchange.begin(200)
        exchange.write(b"first\n")
        exchange.stall()

    def listed():
        return json.loads(keymoat.cli("ps", "--json").stdout)

    run = attach(box, "--allow", "api.example.test")
    name = run.variables["KEYMOAT_RUN"]
    assert keymoat.cli("freeze", name).status == 0
    client = box.start("curl -sSN https://api.example.test/stream", env=run.variables)
    until(lambda: listed()["requests"] == 1)
    assert (listed()["kind"], listed()["state"], world.api.requests) == ("attached", "frozen", [])
    assert keymoat.cli("thaw", name).status == 0
    assert client.read_line() == "first"

    assert keymoat.cli("kill", name).status == 0
    assert client.wait().status in (18, 56)  # cut short, or reset
    assert run.wait().one(kind="exit", status=137, cause="operator")
    assert "held until 'keymoat thaw'" in run.stderr and "goes on" in run.stderr
    assert box.process.status is None


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can mount a namespace at a path here")
def test_a_namespace_at_a_path_is_held_until_the_path_goes(keymoat, world, attach):
    assert keymoat.outside("ip netns add held").status == 0
    try:
        run = attach("/run/netns/held", *SECRET, "--ca-file", "ca.pem", **WITH_KEY)
        assert run.variables["SSL_CERT_FILE"] == str(keymoat.project / "ca.pem")
        fetched = keymoat.outside(["ip", "netns", "exec", "held", "sh", "-c", PATIENT + CALL],
                                  env=run.variables)
        assert fetched.stdout == world.api.greeting
    finally:
        keymoat.outside("ip netns delete held")
    log = run.wait()
    assert log.one(kind="run")["attached"]["path"] == "/run/netns/held"
    assert log.one(kind="exit", status=0) and (keymoat.project / "ca.pem").exists()


def test_the_ca_goes_to_a_plain_file_that_holds_nothing_else(keymoat, ca, attach, box):
    notes = keymoat.write("notes", "mine")
    (keymoat.project / "link").symlink_to("ca.pem")
    assert "something other than certificates" in attach.refusal(box, "--ca-file", notes, status=2)
    assert "symbolic link" in attach.refusal(box, "--ca-file", "link", status=2)
    (keymoat.project / "planted").symlink_to(".")
    for path in ("planted/ca.pem", f"/proc/{box.pid}/root{keymoat.project}/ca.pem"):
        assert "symbolic link" in attach.refusal(box, "--ca-file", path, status=2)
    pair = keymoat.write("pair.pem", ca.path.read_text() + "-----BEGIN PRIVATE KEY-----\n")
    assert "something other than certificates" in attach.refusal(box, "--ca-file", pair, status=2)
    roots = keymoat.write("roots.pem", ca.path.read_text())
    said = attach.refusal(box, "--ca-file", roots, policy={"upstream": {"ca": str(roots)}}, status=2)
    assert "which the proxy reads" in said and roots.read_text() == ca.path.read_text()
    assert notes.read_text() == "mine" and not (keymoat.project / "ca.pem").exists()

    keymoat.write("ca.pem", ca.path.read_text() * 3)
    run = attach(box, "--ca-file", "ca.pem", "--ca-path", "/ca/inside.pem")
    assert run.variables["SSL_CERT_FILE"] == run.variables["NODE_EXTRA_CA_CERTS"] == "/ca/inside.pem"
    written = (keymoat.project / "ca.pem").read_text()
    assert written.startswith("-----BEGIN") and written.count("BEGIN CERTIFICATE") == 1
    assert "attached already" in attach.refusal(box, "--ca-file", "ca.pem")
    assert (keymoat.project / "ca.pem").read_text() == written


@pytest.mark.both_users
def test_another_link_is_refused_by_name_even_when_down(attach, box):
    for name, kind, more in (("eth0", "veth", "peer name eth1"), ("br0", "bridge", "")):
        box.do(f"ip link add {name} type {kind} {more}")
        before = box.state()
        said = attach.refusal(box)
        assert f"another way out: {name[:-1]}" in said and f"({kind})" in said
        assert box.state() == before
        box.do(f"ip link delete {name}")
    attach(box)


def test_only_a_network_namespace_that_is_someone_elses_is_taken(keymoat, attach, box):
    assert "keymoat itself runs in" in attach.refusal(f"/proc/{os.getpid()}/ns/net")
    sandbox = keymoat.start(["cat"])
    sandbox.write("ready\n")
    sandbox.read_line()
    assert "a sandbox of 'keymoat run'" in attach.refusal(f"/proc/{sandbox.child('cat')}/ns/net")
    for path in (f"/proc/{box.pid}/ns/mnt", "/dev/null", "/"):
        assert "not a network namespace" in attach.refusal(path, status=2)
    box.process.wait()
    assert f"cannot find process {box.pid}" in attach.refusal(box)
    for words in ([], ["--pid", "0"], ["--pid", "1x"], ["--pid", "1", "--netns", "/"], ["--pid", "1", "sh"]):
        assert keymoat.cli("attach", *words).status == 2


def test_what_the_workload_holds_already_is_looked_at(keymoat, attach):
    with socket.socket(type=socket.SOCK_DGRAM) as outer:
        holding = Namespace(keymoat, pass_fds=[outer.fileno()])
        assert f"descriptor {outer.fileno()} of process {holding.pid}" in attach.refusal(holding)
    knowing = Namespace(keymoat, env={"COPY": KEY})
    said = attach.refusal(knowing, *SECRET, **WITH_KEY)
    assert "COPY holds the real key of KEY" in said and KEY not in said
    powerful = Namespace(keymoat, under=[])
    assert f"process {powerful.pid} has CAP_NET_ADMIN" in attach(powerful).stderr


@pytest.mark.both_users
def test_a_failed_attach_leaves_the_namespace_as_it_was(keymoat, attach, box):
    before = box.state()
    assert "KEY" in attach.refusal(box, *SECRET)
    assert box.state() == before
    with open("/dev/full", "w") as full:
        assert "standard output" in attach.refusal(box, "--audit", "log", stdout=full)
    assert '"cause":"failure"' in (keymoat.project / "log").read_text()
    assert box.state() == before
    server = box.start(LISTEN.replace("4433", "53"))
    server.read_line()
    assert "port 53: Address already in use" in attach.refusal(box)
    server.kill()
    assert box.state() == before
    attach(box)
    assert box.state() != before


@pytest.mark.both_users
def test_a_link_that_appears_later_carries_nothing_and_ends_the_run(world, attach, box):
    far = box.start('exec unshare --net sh -c "$LISTEN"', env={"LISTEN": LISTEN})
    far_pid = far.read_line()
    run = attach(box, *SECRET, **WITH_KEY)
    run.signal(signal.SIGSTOP)
    until(lambda: stat_of(run.pid)[1][0] == "T")
    box.do(f"ip link add eth0 type veth peer name eth0 netns {far_pid}")
    for pid, address in ((None, "10.9.0.2"), (far_pid, "10.9.0.1")):
        box.do(f"ip address add {address}/24 dev eth0; ip link set eth0 up", pid)
    assert box.run("/usr/sbin/nft delete table ip keymoat").status != 0
    assert "PermissionError" in box.run(udp("10.9.0.1", "meanwhile")).stderr
    assert box.do(CALL, env=run.variables) == world.api.greeting

    run.signal(signal.SIGCONT)
    log = run.wait()
    assert "eth0 (veth)" in log.one(kind="alert", signal="link", action="kill")["reason"]
    assert log.one(kind="exit", status=137, cause="monitor") and "eth0 (veth)" in run.stderr
    assert "PermissionError" in box.run(udp("10.9.0.1", "afterwards")).stderr
    box.do("nft delete table ip keymoat-fence; " + udp("10.9.0.1", "unfenced", awaits_answer=False))
    assert far.read_line() == "unfenced"


def test_a_task_with_controls_that_need_a_launcher_is_refused(attach, box):
    for task, named in (({"commands": ["make"]}, "commands"), ({"files": {"hide": ["x"]}}, "files"),
                        ({"caps": {"memory": "1G"}}, "caps.memory"), ({"isolation": "gvisor"}, "gvisor"),
                        ({"monitor": {"failed_commands": {"over": 1}}}, "monitor.failed_commands")):
        assert named in attach.refusal(box, policy={"tasks": {"default": task}}, status=2)
    run = attach(box, policy={"tasks": {"default": {"caps": {"wall": "1s", "best_effort": True}}}})
    assert run.log.one(kind="cap", action="skip")["cap"] == "wall" and "going without wall" in run.stderr


def test_under_a_server_the_caller_needs_no_key_and_a_reload_is_held_to_the_same(keymoat, world, attach, box):
    task = {"secrets": ["KEY"], "allow": ["api.example.test"]}
    policy = {"secrets": {"KEY": {"hosts": ["api.example.test"]}}, "tasks": {"default": task}}
    server = keymoat.serve(policy, **WITH_KEY)
    shared = ("--socket", server.socket)
    for words, named in ((["--read", "."], "files"), (["--cap", "wall=1m"], "caps.wall"),
                         (["--allow", "denied.example.test"], "--allow")):
        assert named in attach.refusal(box, *shared, *words, status=2)
    run = attach(box, *shared, server=server)
    assert box.do(CALL, env=run.variables) == world.api.greeting
    assert world.api.requests[0].headers["x-api-key"] == KEY

    task["commands"] = ["make"]
    server.reload(policy)
    assert run.wait().one(kind="exit", run=run.variables["KEYMOAT_RUN"])["cause"] == "reload"
    assert "attach can't apply: commands" in run.stderr
    assert box.run(CALL, env=run.variables).status != 0


@needs_tun
def test_a_tap_device_must_be_named_and_must_not_lead_on(attach, box):
    assert "no TAP device called lo" in attach.refusal(box, "--tap", "lo")
    box.do("ip tuntap add tap0 mode tun")
    assert "tap0 (tun)" in attach.refusal(box, "--tap", "tap0")
    box.do("ip link delete tap0; ip tuntap add tap0 mode tap")
    assert "tap0 (tap)" in attach.refusal(box)
    assert "must be up" in attach.refusal(box, "--tap", "tap0")
    box.do("ip address add 10.0.2.100/24 dev tap0; ip link set tap0 up; ip route add default via 10.0.2.2")
    assert "slirp4netns or pasta" in attach.refusal(box, "--tap", "tap0")
    box.do("ip route delete default")
    run = attach(box, "--tap", "tap0")
    assert run.log.one(kind="run")["attached"]["tap"] == "tap0"

    index = box.do("ip -oneline link show tap0").split(":")[0]
    box.do(f"ip link delete tap0; ip link add br0 index {index} type bridge")
    assert "br0 (bridge)" in run.wait().one(kind="alert", signal="link")["reason"]


@needs_tun
def test_a_guest_behind_a_tap_device_reaches_the_proxy_and_nothing_else(world, attach, box):
    guest = box.start(f"exec python3 {tap_guest.__file__}")
    guest.read_line()
    box.do("ip address add 172.16.0.1/30 dev tap0; ip link set tap0 up; ip link set lo up")
    box.do("ip address add 172.16.0.2/30 dev eth0; ip link set eth0 up; ip route add default via 172.16.0.1",
           guest.pid)
    neighbour = box.start(LISTEN)
    neighbour.read_line()
    run = attach(box, "--tap", "tap0", *SECRET, **WITH_KEY)

    assert box.do(CALL, guest.pid, env=run.variables) == world.api.greeting
    assert world.api.requests[0].headers["x-api-key"] == KEY
    assert box.do("dig +short +time=30 +tcp @172.16.0.1 api.example.test", guest.pid).startswith("198.18.")
    assert "host-not-allowed" in box.do("curl -sS http://172.16.0.1/", guest.pid)
    targets = ["203.0.113.12", "172.16.0.1", "192.0.0.8"]
    for address in targets:
        assert "ConnectionRefusedError" in box.run(udp(address, source=53), guest.pid).stderr

    run.signal(signal.SIGTERM)
    assert [record["host"] for record in run.wait().where(protocol="udp", decision="deny")] == targets
    box.do(udp("172.16.0.1", "afterwards", awaits_answer=False), guest.pid)
    assert box.run("curl -sS http://172.16.0.1/", guest.pid).status == 7  # it could not connect
    box.do("nft delete table ip keymoat-fence")
    box.do(udp("172.16.0.1", "unfenced", awaits_answer=False), guest.pid)
    assert neighbour.read_line() == "unfenced"
