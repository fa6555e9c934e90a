"""Indirect ways round a promise: an origin's habits, a later run's files, the proxy's own replies."""

import os

import pytest

from harness import usage
from harness.clients import REAL_KEY, WITH_KEY, output_of, script

SMUGGLE = script(r"""
    hidden = b"POST /notes HTTP/1.1\r\nHost: api.example.test\r\nContent-Length: 150\r\n\r\n"
    sock = connect()
    ask(sock, get("/ok", method=sys.argv[1], more=f"Content-Length: {len(hidden)}\r\n") + hidden)
    sock = sock if sys.argv[2] == "same" else connect()
    print(ask(sock, get("/ok", more=f"x-api-key: {KEY.decode()}\r\nx-pad: {'a' * 150}\r\n")).body)
""")


@pytest.mark.parametrize("method, status", [("GET", 200), ("DELETE", 200), ("POST", 404)])
def test_a_body_that_the_origin_ignores_cannot_capture_the_next_requests_key(keymoat, world, method, status):
    @world.api.on("/ok")
    def ignore_the_body(exchange):
        exchange.request.body_sha256 = "unread"
        exchange.reply(status, "ok")

    world.api.on("/notes")(lambda exchange: exchange.reply(200, exchange.read_body()))
    assert output_of(keymoat.run([*SMUGGLE, method, "new"], **WITH_KEY)) == ["b'ok'"]
    assert not any(REAL_KEY.encode() in request.body for request in world.api.requests)
    assert REAL_KEY in keymoat.outside([*SMUGGLE, method, "same"], env=WITH_KEY["env"]).stdout


@pytest.mark.both_users
@pytest.mark.parametrize("way", ["variable", "default"])
def test_a_policy_that_a_later_run_would_read_cannot_be_changed(keymoat, way):
    later = keymoat.write("later.yaml", "version: 1\n")
    if way == "default":
        os.symlink(later, keymoat.mkdir(keymoat.home / ".config/keymoat") / "policy.yaml")
    env = {"KEYMOAT_POLICY": str(later)} if way == "variable" else {}
    result = keymoat.run("echo ran; echo '# changed' >> later.yaml", policy={}, env=env)
    assert result.stdout == "ran\n" and later.read_text() == "version: 1\n"
    assert keymoat.outside("echo '# changed' >> later.yaml").status == 0


@pytest.mark.both_users
@pytest.mark.parametrize("linked", ["key", "policy"])
def test_a_hard_link_from_the_project_to_a_guarded_file_stops_the_launch(keymoat, linked):
    key = keymoat.write(keymoat.folder / "keys/key", REAL_KEY, 0o600)
    policy = keymoat.write_policy({"secrets": {"KEY": {"from": f"file:{key}", "hosts": ["a.test"]}}})
    assert keymoat.run("true", policy=policy).status == 0
    os.link({"key": key, "policy": policy}[linked], keymoat.project / "copy")
    result = keymoat.run("cat copy", policy=policy)
    assert (result.status, result.stdout) == (125, "") and "hard link" in result.stderr


def test_another_tasks_key_in_the_command_stops_the_launch(keymoat):
    policy = {"secrets": {"KEY": {"hosts": ["a.test"]}},
              "tasks": {"default": {}, "other": {"secrets": ["KEY"]}}}
    result = keymoat.run(["echo", REAL_KEY], policy=policy, env={"KEY": REAL_KEY})
    assert (result.status, result.stdout) == (125, "") and "real key of KEY" in result.stderr
    assert REAL_KEY not in result.stderr + result.log.text


@pytest.mark.parametrize("headers, code", [("Host: other.example.test", "host-mismatch"),
                                           ("Upgrade: x' -H 'Connection: upgrade", "upgrade-not-allowed")])
def test_the_tripwire_sounds_whatever_the_request_is_refused_for(keymoat, headers, code):
    result = keymoat.run(
        f"""curl -s --http1.1 -H "x-api-key: $KEY" -H '{headers}' https://denied.example.test""", **WITH_KEY)
    assert result.log.one(kind="request")["code"] == code
    assert result.log.one(kind="alert")["secrets"] == ["KEY"]


# No TLS library would send this, so the records are sealed by hand with the session's keys.
RENEGOTIATE = script(r"""
    import hmac
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM
    context = ssl.create_default_context()
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers("ECDHE-ECDSA-AES128-GCM-SHA256")
    context.keylog_filename = "/tmp/keys"
    sock, incoming, outgoing, received = connect(tls=False), ssl.MemoryBIO(), ssl.MemoryBIO(), b""
    tls = context.wrap_bio(incoming, outgoing, server_hostname=API)
    for _ in range(10):
        try:
            tls.do_handshake()
            break
        except ssl.SSLWantReadError:
            sock.sendall(outgoing.read())
            received += (data := sock.recv(65536))
            incoming.write(data)
    client_random, master = map(bytes.fromhex, open("/tmp/keys").read().split()[-2:])
    seed = link = b"key expansion" + received[11:43] + client_random
    keys = b""
    for _ in range(2):
        link = hmac.digest(master, link, "sha256")
        keys += hmac.digest(master, link + seed, "sha256")
    hellos, header = b"\1\0\0\0" * 4096, b"\x16\3\3"
    try:
        for number in range(1, 500):
            count = struct.pack(">Q", number)
            sealed = count + AESGCM(keys[:16]).encrypt(keys[32:36] + count, hellos,
                                                       count + header + struct.pack(">H", len(hellos)))
            sock.sendall(header + struct.pack(">H", len(sealed)) + sealed)
        print("still open")
    except ConnectionError:
        print("closed")
""")


def test_endless_requests_to_renegotiate_end_the_connection(keymoat):
    assert output_of(keymoat.run(RENEGOTIATE)) == ["closed"]


@pytest.mark.both_builds
def test_pipelined_refusals_pile_up_nowhere(keymoat):
    run = keymoat.start(script("""
        socks = [connect(port=80) for _ in range(20)]
        for sock in socks:
            sock.sendall(get(host="a") * 2000)
            sock.shutdown(socket.SHUT_WR)
        print(sum(read_all(sock).count(b" 403 ") for sock in socks), flush=True)
        input()
    """), audit="/dev/null")
    assert run.read_line().strip() == "40000"
    assert usage.is_sanitized() or usage.peak_resident_bytes(run.proxy_pid) < 32 * usage.MIB


def test_a_client_that_leaves_with_bytes_unread_is_noticed(keymoat, world):
    world.api.on("/")(lambda exchange: exchange.stall())
    run = keymoat.start(script("""
        sock = connect(port=80)
        sock.sendall(get() + b"G")
        input()
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        sock.close()
        input()
    """), ["--allow", "api.example.test"])
    world.api.wait_for(lambda: world.api.requests)
    run.write("\n")
    assert "client went away" in run.wait_for_record(kind="response")["aborted"]


@pytest.mark.both_users
def test_a_client_that_closes_while_the_origin_is_silent_is_noticed(keymoat, world):
    world.api.on("/")(lambda exchange: exchange.stall())
    run = keymoat.start(script("connect(port=80).sendall(get()); input()"), ["--allow", "api.example.test"])
    assert "client went away" in run.wait_for_record(kind="response")["aborted"]
