"""The harness itself: other tests' silence means something only if the mocks would have spoken."""

import contextlib
import errno
import hashlib
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from harness import certificates, keymoat as keymoat_module, network
from harness.keymoat import Keymoat
from harness.log import Log
from harness.resolver import NXDOMAIN, SERVFAIL, SILENCE, Query

CURL_PARTIAL_BODY, CURL_BAD_CERTIFICATE = 18, 60


@pytest.mark.parametrize("address", ["198.51.100.1", "2001:db8:ffff::1"])
def test_an_address_without_a_mock_has_no_route(address):
    with socket.socket(network.family_of(address), socket.SOCK_DGRAM) as sock:
        assert sock.connect_ex((address, 9)) in (errno.ENETUNREACH, errno.EADDRNOTAVAIL)


def test_pytest_refuses_a_network_whose_resolver_is_not_the_mock(world):
    Path("/etc/resolv.conf").write_text("nameserver 203.0.113.54\n")
    done = subprocess.run([sys.executable, "-m", "pytest", "--collect-only", __file__], capture_output=True,
                          text=True, timeout=network.TIMEOUT_S)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert "the network is not sealed" in done.stderr


@pytest.mark.both_users
def test_commands_get_the_users_id_and_a_minimal_environment(keymoat, user):
    names = {line.partition("=")[0] for line in keymoat.outside(["env"]).stdout.splitlines()}
    assert names == {"PATH", "HOME", "SSL_CERT_FILE"}
    result = keymoat.outside("touch made ~/made && id -u >/dev/stdout && grep CapPrm /proc/self/status")
    identity, _, capabilities = result.stdout.split()
    assert int(identity) == user
    assert (int(capabilities, 16) != 0) == (user == 0)


@pytest.mark.parametrize("url, port, sni", [("http://api.example.test", 80, None),
                                            ("https://api.example.test", 443, "api.example.test"),
                                            ("https://api.example.test:8443", 8443, "api.example.test")])
def test_origin_records_requests_on_a_kept_connection(keymoat, world, url, port, sni):
    result = keymoat.outside(["curl", "-sS", "-H", "X-Api-Key: made-up", f"{url}/a?q=1", f"{url}/b"])
    assert result.stdout == world.api.greeting * 2
    assert [(each.port, each.sni) for each in world.api.connections] == [(port, sni)]
    first, second = world.api.requests
    assert (first.method, first.target, first.path, second.path) == ("GET", "/a?q=1", "/a", "/b")
    assert first.headers["x-api-key"] == "made-up"
    assert world.api.received == first.head + second.head
    assert world.other.connections == world.denied.connections == []
    assert world.resolver.names == {"api.example.test"}


@pytest.mark.parametrize("framing", ["--data-binary @-", "-T -"])
def test_origin_hashes_sized_and_chunked_bodies(keymoat, world, framing):
    body = os.urandom(3 << 20)
    assert keymoat.outside(f"curl -fsS {framing} https://api.example.test/up", input=body).status == 0
    [request] = world.api.requests
    assert (request.body_size, request.body_sha256) == (len(body), hashlib.sha256(body).hexdigest())


@pytest.mark.parametrize("fault", certificates.FAULTS)
def test_a_faulty_certificate_fails_only_verification(keymoat, world, fault):
    world.api.present(fault)
    assert keymoat.outside("curl -s https://api.example.test").status == CURL_BAD_CERTIFICATE
    assert keymoat.outside("curl -sk https://api.example.test").stdout == world.api.greeting


@pytest.mark.parametrize("address", [None, "10.1.2.3", "127.0.0.1", "2001:db8::7"])
def test_an_origin_can_be_added_on_any_address(keymoat, world, address):
    origin = world.add_origin("new.example.test", address, tls=[9443])
    assert keymoat.outside("curl -sS https://new.example.test:9443").stdout == origin.greeting
    assert origin.connections[0].address == origin.address


def test_an_address_without_a_listener_refuses(keymoat, world):
    world.add_address("203.0.113.77")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("203.0.113.77", 80))


def test_a_handler_can_stream_and_stall(keymoat, world):
    @world.api.on("/events")
    def events(exchange):
        def pieces():
            yield b"first\n"
            exchange.stall()

        exchange.reply(200, pieces())

    client = keymoat.start_outside("curl -sN https://api.example.test/events")
    assert client.read_line() == "first"
    assert client.status is None


def test_a_handler_can_hang_up(keymoat, world):
    @world.api.on("*")
    def cut_short(exchange):
        exchange.send(b"HTTP/1.1 200 OK\r\ncontent-length: 10\r\n\r\nhalf")
        exchange.hang_up(close_notify=True)

    result = keymoat.outside("curl -s https://api.example.test/any")
    assert (result.status, result.stdout) == (CURL_PARTIAL_BODY, "half")
    world.api.wait_for(lambda: world.api.connections[0].is_closed)


def test_a_handlers_failure_fails_the_test(keymoat, world):
    world.api.on("/")(lambda exchange: 1 / 0)
    keymoat.outside("curl -s http://api.example.test/")
    with pytest.raises(AssertionError, match="ZeroDivisionError"):
        world.close()


@pytest.mark.parametrize("transport, option", [("udp", "+notcp"), ("tcp", "+tcp")])
def test_resolver_answers_with_the_records_set(keymoat, world, transport, option):
    world.resolver.set("x.test", "203.0.113.7", "2001:db8::7", ttl=5)
    result = keymoat.outside(f"dig {option} +noall +answer x.test A x.test AAAA")
    assert result.stdout.split() == "x.test. 5 IN A 203.0.113.7 x.test. 5 IN AAAA 2001:db8::7".split()
    assert world.resolver.queries == [Query("x.test", "A", transport), Query("x.test", "AAAA", transport)]


@pytest.mark.parametrize("how, report", [(NXDOMAIN, "status: NXDOMAIN"), (SERVFAIL, "status: SERVFAIL"),
                                         (SILENCE, "timed out")])
def test_resolver_fails_as_told(keymoat, world, how, report):
    world.resolver.fail("api.example.test", how)
    assert report in keymoat.outside("dig +tries=1 +timeout=1 api.example.test").stdout
    assert world.resolver.names == {"api.example.test"}


def test_a_small_disk_fills_up(keymoat):
    with network.small_disk(keymoat.folder / "disk", 8192) as disk:
        with pytest.raises(OSError, match="No space left"):
            (disk / "file").write_bytes(bytes(1 << 20))


def test_a_background_process_can_be_talked_to_and_searched(keymoat):
    process = keymoat.start_outside("cat; exit 3")
    process.write("one\n")
    assert process.read_line() == "one"
    os.kill(process.child("cat"), signal.SIGTERM)
    assert process.wait().status == 3


def test_a_process_that_hangs_is_ended(keymoat):
    process = keymoat.start_outside(["sleep", "600"])
    with pytest.raises(AssertionError, match="still running"):
        process.wait(timeout=0.05)
    assert process.status == -signal.SIGKILL


@pytest.mark.parametrize("script", [
    "kill -SEGV $$",
    "echo '==7==ERROR: AddressSanitizer: heap-use-after-free' >&2",
    "echo 'proxy/run.c:1:2: runtime error: signed integer overflow' >&2",
    "echo '*** stack smashing detected ***: terminated' >&2",
    "echo 'keymoat: lost the proxy' >&2",
    "echo 'keymoat: internal error: something is still open' >&2",
    "echo 'keymoat: keymoat-proxy died of signal 11 (Segmentation fault)' >&2",
    "echo 'keymoat: keymoat-keeper died of signal 9 (Killed)' >&2",
    "echo 'keymoat: keymoat-proxy failed with status 1' >&2",
])
def test_a_crash_or_sanitizer_report_fails_the_test(ca, user, monkeypatch, script):
    monkeypatch.setattr(keymoat_module, "installed_binary", lambda: "/bin/sh")
    with pytest.raises(AssertionError, match="crashed"), contextlib.closing(Keymoat(ca, user)) as keymoat:
        keymoat.cli("-c", script)


def test_log_records_can_be_filtered(keymoat):
    log = Log.read(keymoat.write("log", '{"kind":"dns","seq":1}\n{"kind":"dns","seq":2}\n{"kind":"ex'))
    assert [record["seq"] for record in log.where(kind="dns")] == [1, 2]
    assert log.one(seq=2) == {"kind": "dns", "seq": 2}
    with pytest.raises(AssertionError, match="2 records"):
        log.one(kind="dns")
