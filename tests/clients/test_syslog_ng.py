"""The manual's configuration of syslog-ng ships a rotating log to a collector."""

import contextlib
import os
import signal
import ssl
from pathlib import Path

from harness.cgroups import until
from harness.clients import output_of
from harness.inside import Inside
from harness.manual import examples
from harness.signing import SigningKey
from harness.streams import StreamServer
from harness.world import API

ROOT = Path(__file__).resolve().parents[2] / "build/syslog-ng"
COLLECTOR, ADDRESS = "collector.example.test", "203.0.113.60"
CONFIGURATION, VERIFICATION = examples("export.md", "Shipping with syslog-ng")


def start_syslog_ng(keymoat, ca, log):
    """With the manual's paths and user changed for the test's."""
    assert ROOT.is_dir(), f"{ROOT} is missing; `make test-clients` unpacks it"
    [modules] = ROOT.glob("usr/lib/syslog-ng/[0-9]*/")
    user = "--reuid 0 --regid 0 --clear-groups" if os.geteuid() == 0 else ""
    configuration = f"@version: {modules.name}\n{CONFIGURATION}"
    for old, new in [("/var/log/keymoat/audit.jsonl", log), ("/etc/syslog-ng/collector-ca.pem", ca.path),
                     ("--reuid keymoat --regid keymoat --clear-groups keymoat", f"{user} {keymoat.binary}")]:
        assert old in configuration
        configuration = configuration.replace(old, str(new))
    libraries = [modules.parent, *ROOT.glob("usr/lib/*-linux-*"), *ROOT.glob("lib/*-linux-*")]
    return keymoat.start_outside(
        [ROOT / "usr/sbin/syslog-ng", "--foreground", "--stderr", "--no-caps", "--module-path", modules,
         "--cfgfile", keymoat.write("syslog-ng.conf", configuration),
         *(f"--{name}={keymoat.project / name}" for name in ("persist-file", "pidfile", "control"))],
        env={"LD_LIBRARY_PATH": ":".join(map(str, libraries))})


def collector(ca, received):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(ca.leaf([COLLECTOR]))

    def receive(sock):
        with context.wrap_socket(sock.dup(), server_side=True) as tls:
            while block := tls.recv(1 << 16):
                received.extend(block)

    return contextlib.closing(StreamServer(ADDRESS, 6514, receive))


def test_the_shipped_copy_is_the_log_and_verifies(keymoat, world, ca):
    key, folder, received = SigningKey(keymoat), keymoat.mkdir(keymoat.folder / "rotating"), bytearray()
    server = keymoat.serve({"audit": {"rotate": "16K", "sign": str(key.private)},
                            "tasks": {"default": {"allow": [API]}}}, ["--audit", folder / "audit.jsonl"])
    world.resolver.set(COLLECTOR, ADDRESS)
    world.add_address(ADDRESS)

    def rotated():
        return sorted(folder.glob("audit.jsonl.*Z"))

    def rotate_twice(client):
        wanted = len(rotated()) + 2
        until(lambda: client.ask("/a%22b").status == 200 and len(rotated()) >= wanted)

    def has_received(start, expected):
        until(lambda: len(received) - start >= len(expected))
        return received[start:].startswith(expected)

    shipper = start_syslog_ng(keymoat, ca, server.log_path)
    with contextlib.ExitStack() as stack:
        with Inside(server) as inside:
            client = inside.http1()
            rotate_twice(client)
            until(lambda: "connection failed" in shipper.stderr or shipper.status is not None)
            stack.enter_context(collector(ca, received))
            assert shipper.status is None and until(lambda: received), shipper
            assert server.run(["true", "é $HOME `a` \\ ", b"\xff\x1b\n", *["\x01" * 8000] * 16]).status == 0
            rotate_twice(client)
            rotate_twice(client)
            inside.finish()
        server.stop()
        log = b"".join(path.read_bytes() for path in [*rotated(), server.log_path])
        assert has_received(0, log) and max(map(len, log.split(b"\n"))) > 128 << 10

        shipper.signal(signal.SIGTERM)
        shipper.wait()
        shipper = start_syslog_ng(keymoat, ca, server.log_path)
        assert has_received(len(log), log)
        shipper.signal(signal.SIGTERM)
        shipper.wait()

    keymoat.write("audit.pub", key.public.read_bytes())
    lines = bytes(received).splitlines(keepends=True)
    script = VERIFICATION.replace("keymoat", str(keymoat.binary))
    for copy in lines, lines[:20] + lines[30:]:  # the second lost some in flight, before the restart
        keymoat.write("received.jsonl", b"".join(copy))
        assert output_of(keymoat.outside(script))[-1].startswith(f"verified: {len(lines) // 2} records in 3")
    keymoat.write("received.jsonl", bytes(received).replace(b"/a%22b", b"/a%22c"))
    assert keymoat.outside(script).status == 1
