"""`audit.sign`, and `log verify --key`."""

import re

import pytest

from harness.clients import output_of
from harness.clock import InsideWithClock
from harness.inside import Inside
from harness.manual import examples
from harness.signing import SigningKey, rechain
from harness.world import API


@pytest.fixture
def key(keymoat):
    return SigningKey(keymoat)


def policy_of(key):
    return {"audit": {"sign": str(key.private)}, "tasks": {"default": {"allow": [API]}}}


def unsigned(lines):
    return [re.sub(r',"(signer|sig)":"\w+"', "", line) for line in lines]


def allowed(lines):
    return [line.replace('"decision":"deny"', '"decision":"allow"') for line in lines]


def test_a_forger_who_recomputes_the_chain_is_caught_only_by_the_key(keymoat, key):
    [path] = keymoat.run("curl -s https://denied.example.test/", policy=policy_of(key)).log_paths
    lines = path.read_text().splitlines(keepends=True)
    last = len(lines)
    assert output_of(keymoat.cli("log", "verify", "--key", key.public, path)) == [
        f"verified: {last} records in 1 run, 2 good signatures"]
    forgeries = [
        (allowed(lines), f":{last}: .* false signature"),
        ([line for line in lines if '"kind":"request"' not in line], f":{last - 1}: .* false signature"),
        ([lines[0], lines[2], lines[1], *lines[3:]], f":{last}: .* false signature"),
        ([*lines[:2], *lines[1:]], f":{last + 1}: .* false signature"),
        ([lines[0].replace("curl", "true"), *lines[1:]], ":1: .* false signature"),
        ([*lines[:-1], lines[-1].replace(',"seal"', ',"status":1,"seal"')], f":{last}: .* false signature"),
        ([lines[0], *unsigned(allowed(lines[1:]))], f":{last}: .* is not signed"),
        (unsigned(allowed(lines[:-1])), f":{last - 1}: .* none of its records is signed"),
    ]
    for forged, finding in forgeries:
        path.write_text("".join(rechain(forged)))
        assert keymoat.cli("log", "verify", "--allow-open", path).status == 0
        result = keymoat.cli("log", "verify", "--allow-open", "--key", key.public, path)
        assert result.status == 1 and re.search(finding, result.stdout), result.stdout
    path.write_text("".join(rechain(allowed(lines))[1:-1]))
    result = keymoat.cli("log", "verify", "--allow-open", "--allow-partial", "--key", key.public, path)
    assert result.status == 1 and "nothing here is signed" in result.stdout


def test_the_manual_checks_a_signature_with_openssl_alone(keymoat, key):
    keymoat.run("true", policy=policy_of(key), audit=key.public.with_name("audit.jsonl"))
    [commands] = examples("audit.md", "Checking a signature by hand")
    assert "Verified Successfully" in keymoat.outside(commands, cwd=key.public.parent).stdout


def test_a_checkpoint_follows_soon_and_a_killed_run_is_good_up_to_it(keymoat, key):
    with InsideWithClock(keymoat, options=[], policy=policy_of(key)) as inside:
        inside.advance(11)
        inside.run.wait_for_record(kind="checkpoint")
        for _ in range(1100):
            inside.resolve(API)
        log = inside.finish()
    signed = [record["seq"] for record in log if "sig" in record]
    assert len(signed) >= 4 and max(b - a for a, b in zip(signed, signed[1:])) <= 1001
    cut = keymoat.write("cut.jsonl", "".join(log.text.splitlines(keepends=True)[:signed[1] + 1]))
    assert keymoat.cli("log", "verify", "--key", key.public, cut).status == 1
    result = keymoat.cli("log", "verify", "--allow-open", "--key", key.public, cut)
    assert result.status == 0 and re.search("no signature covers its last 1 record|3 good", result.stdout)


def test_a_reload_changes_the_key_of_live_runs_and_of_the_server(keymoat, key):
    successor = SigningKey(keymoat, "next")
    server = keymoat.serve(policy_of(key))
    with Inside(server) as inside:
        assert server.reload(policy_of(successor))
        successor.private.chmod(0o644)
        assert not server.reload()
        inside.finish()
    log = server.stop().log
    assert len({record["signer"] for record in log.where(kind="exit") + log.where(kind="run")}) == 2
    both = keymoat.cli("log", "verify", "--key", key.public, "--key", successor.public, server.log_path)
    assert both.status == 0 and "in 2 runs" in both.stdout
    one = keymoat.cli("log", "verify", "--key", key.public, server.log_path)
    assert one.status == 1 and f"not given: {log[-1]['signer']}" in one.stdout
    assert "were not checked" in keymoat.cli("log", "verify", server.log_path).stdout


@pytest.mark.both_users
def test_the_sandbox_cannot_read_the_key(keymoat, key):
    key.private = keymoat.write("keys/audit.key", key.private.read_bytes(), 0o600)
    assert "PRIVATE KEY" in keymoat.run("cat keys/audit.key").stdout
    result = keymoat.run("cat keys/audit.key; echo ran", policy=policy_of(key))
    assert "PRIVATE KEY" not in result.stdout and "ran" in result.stdout


def test_a_key_that_cannot_sign_stops_the_launch(keymoat, key):
    pem, public = key.private.read_text(), key.public.read_text()
    other = SigningKey(keymoat, "other", "x25519")
    locked = keymoat.outside(f"openssl pkey -in {key.private} -aes128 -passout pass:made-up").stdout
    for content, mode, cause in [(pem, 0o644, "others can read"), (public, 0o600, "it is a public key"),
                                 (locked, 0o600, "it has a passphrase"), ("", 0o600, "no private key"),
                                 (other.private.read_text(), 0o600, "must be Ed25519")]:
        keymoat.write(key.private, content, mode)
        result = keymoat.run("echo ran", policy=policy_of(key))
        assert (result.status, result.stdout) == (125, "") and cause in result.stderr
    keymoat.write(key.private, "\ufeff" + pem.replace("\n", "\r\n"), 0o600)
    [path] = keymoat.run("true", policy=policy_of(key)).log_paths
    assert keymoat.cli("log", "verify", "--key", key.public, path).status == 0
    assert keymoat.cli("log", "verify", "--key", path, path).status == 2


def test_the_signed_sample_of_format_1_verifies(keymoat, pytestconfig):
    log, public = (keymoat.write(name, (pytestconfig.rootpath / "tests/samples" / name).read_bytes())
                   for name in ("audit-v1-signed.jsonl", "audit-v1-signed.pub"))
    assert "3 good signatures" in output_of(keymoat.cli("log", "verify", "--key", public, log))[-1]
