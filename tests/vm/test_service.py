"""The .deb's service, under a real systemd with all of the unit's limits in force."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from conftest import TESTER
from harness import certificates
from harness.cgroups import until
from harness.clients import REAL_KEY
from harness.log import Log
from harness.network import TIMEOUT_S
from harness.origin import Origin

BINARY = Path(os.environ["KEYMOAT_BINARY"]).resolve()
API = "api.example.test"
SOCKET = "/run/keymoat/control.sock"
LOGS = Path("/var/log/keymoat")
POLICY = """
version: 1
admins: [root]
ca: /var/lib/keymoat/ca
secrets:
  KEY: {from: "file:/run/credentials/keymoat.service/keys_api", hosts: [api.example.test]}
  PRINTED: {from: "exec:cat /run/credentials/keymoat.service/keys_other", hosts: [api.example.test]}
tasks:
  default: {users: [tester, root], secrets: [KEY, PRINTED], allow: [api.example.test], private: [127.0.0.1]}
upstream: {ca: origins.pem, hosts: {api.example.test: 127.0.0.1}}
tests:
  - {request: "GET https://api.example.test/", expect: allow}
"""
DROP_IN = Path("/etc/systemd/system/keymoat.service.d/test.conf")
# The guest has no journal.
SETTINGS = """
[Service]
StandardOutput=append:/run/keymoat.output
EnvironmentFile=-/run/keymoat.options
"""
OPTIONS = "KEYMOAT_OPTIONS=--listen 127.0.0.1:3128 --metrics 127.0.0.1:9464\n"
# With a database of its own, as the host's takes minutes to read from here.
DPKG = "dpkg --admindir /run/dpkg --force-depends"
FETCH = f'echo "$KEY"; curl -sS -H "x-api-key: $KEY" https://{API}/'


def sh(command, user=0, check=True):
    done = subprocess.run(command, shell=True, user=user, cwd="/var/tmp/service", text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=4 * TIMEOUT_S,
                          env={"PATH": "/usr/bin:/usr/sbin", "HOME": "/var/tmp/service-home"})
    if check and done.returncode != 0:
        pytest.fail(f"{command} failed:\n{done.stdout}{subprocess.getoutput('cat /run/keymoat.output')}")
    return done.stdout


def state():
    return sorted(sh("systemctl show --value --property ActiveState,Result keymoat").split())


def in_sandbox(command):
    return sh(f"keymoat run --socket {SOCKET} -- sh -c '{command}'", user=TESTER)


@pytest.fixture
def origin(ca):
    fresh = Origin(ca, API, "127.0.0.1")
    fresh.present(certificates.GOOD)
    fresh.listen(443, tls=True)
    yield fresh
    fresh.close()


@pytest.fixture
def installed():
    for folder in ("/var/tmp/service", "/var/tmp/service-home"):
        os.mkdir(folder)
        os.chown(folder, TESTER, TESTER)
    Path("/usr/sbin/policy-rc.d").unlink(missing_ok=True)  # a container's, which lets no service be stopped
    DROP_IN.parent.mkdir()
    DROP_IN.write_text(SETTINGS)
    [package] = BINARY.parent.glob("keymoat_*.deb")
    sh(f"mkdir -p /run/dpkg/updates; touch /run/dpkg/status; {DPKG} --install {package}")
    yield
    sh(f"{DPKG} --purge keymoat")


def test_the_service_starts_serves_reloads_rotates_and_stops(installed, origin, ca):
    policy = Path("/etc/keymoat/policy.yaml")
    assert "inactive" in state()
    sh("systemctl start keymoat")
    sh(f"keymoat ps --socket {SOCKET}")
    assert "among its 'users'" in sh(f"keymoat run --socket {SOCKET} -- true", user=TESTER, check=False)

    sh(f"umask 077; echo {REAL_KEY} >/etc/keymoat/keys/api; echo made-up-other-key >/etc/keymoat/keys/other")
    sh("runuser -u keymoat -- keymoat ca init /var/lib/keymoat/ca")
    shutil.copy(ca.path, "/etc/keymoat/origins.pem")
    policy.write_text(POLICY)
    Path("/run/keymoat.options").write_text(OPTIONS)
    sh("systemctl restart keymoat")
    shown = in_sandbox(FETCH)
    assert origin.greeting in shown and REAL_KEY not in shown
    assert origin.requests[-1].headers["x-api-key"] == REAL_KEY
    sh("curl -fsS http://127.0.0.1:9464/healthz")
    token = f"keymoat token --socket {SOCKET} --ca-file $PWD/ca.pem"
    assert origin.greeting in sh(f"export $({token}); {FETCH}", user=TESTER)

    denying = POLICY.replace("allow: [api.example.test]", "allow: []")
    policy.write_text(denying)
    assert "failed" in sh("systemctl reload keymoat", check=False)
    assert origin.greeting in in_sandbox(FETCH)
    policy.write_text(denying.replace("expect: allow", "expect: deny"))
    sh("systemctl reload keymoat")
    until(lambda: "host-not-allowed" in in_sandbox(FETCH))

    sh("logrotate --force --state /run/rotated /etc/logrotate.d/keymoat")
    until((LOGS / "audit.jsonl").exists)
    sh("systemctl stop keymoat")
    assert state() == ["inactive", "success"] and not Path(SOCKET).exists()
    [old], new = LOGS.glob("audit.jsonl-*"), LOGS / "audit.jsonl"
    assert Log.read(old).where(kind="request") and Log.read(new).where(kind="exit")
    sh(f"{BINARY} log verify {old} {new}")

    sh(f"systemctl start keymoat && {DPKG} --remove keymoat")
    assert not Path(SOCKET).exists()
