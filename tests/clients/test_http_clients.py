"""General HTTP clients download a file from nginx and upload it again."""

import base64
import hashlib
import random
import shutil
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from clients.hosts import NAME, URL, WITH_KEY, demand
from harness.clients import REAL_KEY, output_of

# Past every first HTTP/2 window, and the size from which curl asks for a 100. As hex it is worth gzipping.
CONTENT = random.Random(0).randbytes(1 << 20).hex().encode()
URLS = [f"{URL}/original", f"{URL}/copy"]

_CURL = """
ask() { curl -sS --compressed -H "authorization: Bearer $KEY" "$@"; }
ask -o /tmp/file -w '%{http_code} ' "$1"
ask -T /tmp/file -o /dev/null -w '%{http_code} %{http_version}' "$2"
"""
_WGET = """
ask() { wget -qS --header "authorization: Bearer $KEY" "$@" 2>&1 | awk '/^  HTTP/ { print $2 }'; }
echo $(ask -O /tmp/file "$1") $(ask -O /dev/null --method PUT --body-file /tmp/file "$2")
"""
# Each prints the two statuses, and the protocol if it has a choice.
CLIENTS = {
    "curl": (["sh", "-c", _CURL, "curl"], "200 201 2"),
    "wget": (["sh", "-c", _WGET, "wget"], "200 201"),
    "requests": (["/usr/bin/python3", "programs/copy_requests.py"], "200 201"),
    "httpx": (["/usr/bin/python3", "programs/copy_httpx.py"], "200 201 HTTP/1.1"),
    "httpx-http2": (["/usr/bin/python3", "programs/copy_httpx.py", "--http2"], "200 201 HTTP/2"),
    "fetch": (["node", "programs/copy_fetch.js"], "200 201"),
    "java": (["java", "programs/Copy.java"], "200 201 HTTP_2"),
}


@pytest.fixture
def store(host):
    host.publish("original", CONTENT)
    host.start_nginx(demand(f"Bearer {REAL_KEY}") + "dav_methods PUT;")
    return host


def assert_copied_with_the_real_key(store):
    assert (store.site / "copy").read_bytes() == CONTENT
    assert [(each["method"], each["authorization"]) for each in store.stop_nginx()] == [
        ("GET", f"Bearer {REAL_KEY}"), ("PUT", f"Bearer {REAL_KEY}")]


@pytest.mark.parametrize("client", CLIENTS)
def test_a_file_goes_down_and_up_with_the_real_key(keymoat, store, kit, client):
    command, expected = CLIENTS[client]
    assert output_of(keymoat.run([*command, *URLS], cwd=kit, **WITH_KEY)) == [expected]
    assert_copied_with_the_real_key(store)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_denied_host_gives_the_client_a_403(keymoat, world, kit, client):
    command = [*CLIENTS[client][0], "https://denied.example.test/a", "https://denied.example.test/b"]
    [statuses] = output_of(keymoat.run(command, ["--env", "KEY"], cwd=kit, env={"KEY": "none"}))
    assert statuses.startswith("403 403")
    assert world.denied.connections == []


def test_a_jdk_with_its_own_keystore_needs_no_set_up(keymoat, store, kit, ca):
    tools = Path(shutil.which("javac")).resolve().parent
    runtime = keymoat.folder / "jdk"
    keystore = runtime / "lib/security/cacerts"
    output_of(keymoat.outside([tools / "javac", "-d", ".", kit / "programs/Copy.java"]))
    output_of(keymoat.outside([tools / "jlink", "--add-modules", "java.net.http,jdk.crypto.ec",
                               "--output", runtime], timeout=120))
    keystore.unlink(missing_ok=True)
    output_of(keymoat.outside([tools / "keytool", "-importcert", "-noprompt", "-file", ca.path,
                               "-keystore", keystore, "-storetype", "JKS", "-storepass", "changeit"]))
    settings = {**WITH_KEY, "env": {**WITH_KEY["env"], "PATH": f"{runtime}/bin:{keymoat.env['PATH']}"}}

    on_its_own = keymoat.run(["env", "-u", "JAVA_TOOL_OPTIONS", "java", "Copy", *URLS], **settings)
    assert "SSLHandshakeException" in on_its_own.stderr
    result = keymoat.run(["java", "Copy", *URLS], **settings)
    assert output_of(result) == ["200 201 HTTP_2"] and "Picked up JAVA_TOOL_OPTIONS" in result.stderr
    assert_copied_with_the_real_key(store)


def test_a_musl_client_connects_over_ipv4(keymoat, world, kit):
    output_of(keymoat.outside(["musl-gcc", "-static", "-o", "get", kit / "programs/musl_get.c"]))
    lines = output_of(keymoat.run(["./get", world.api.name], ["--allow", world.api.name]))
    assert lines[:2] == ["IPv4 only", "HTTP/1.1 200 OK"] and lines[-1] == world.api.greeting.strip()
    assert [request.headers["host"] for request in world.api.requests] == [world.api.name]


def test_a_client_that_pins_the_servers_key_needs_protocol_tls(keymoat, host):
    host.publish("file", "pinned\n")
    host.start_nginx()
    key = x509.load_pem_x509_certificate(host.leaf.read_bytes()).public_key()
    pin = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).digest()
    command = ["curl", "-sS", "--pinnedpubkey", f"sha256//{base64.b64encode(pin).decode()}", f"{URL}/file"]

    assert "does not match pinned public key" in keymoat.run(command, ["--allow", NAME]).stderr
    rule = {"host": NAME, "ports": [443], "protocol": "tls"}
    assert output_of(keymoat.run(command, policy={"tasks": {"default": {"allow": [rule]}}})) == ["pinned"]
    assert host.stop_nginx().one()["target"] == "/file"
