"""The managed policy by which Chromium and Chrome trust the run's CA."""

import json
import os

import pytest

from harness.clients import output_of

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can mount a private /etc for the test")

MANAGED = "/etc/chromium/policies/managed"
# Prints what a browser would make of a folder of policies, in which the last file has the last word.
READ = """
import json, pathlib, sys
merged = {}
for path in sorted(pathlib.Path(sys.argv[1]).glob("*")):
    merged.update(json.loads(path.read_text().replace(",}", "}")))
ca = "".join(open("/etc/ssl/certs/keymoat-ca.pem").read().splitlines()[1:-1])
print(json.dumps(merged).replace(ca, "RUN"))
"""


@pytest.fixture
def policy_after(keymoat):
    """Runs `setup` on a private copy of /etc that has no browser, and gives the policy seen inside."""
    def read(setup, folder=MANAGED):
        layers = keymoat.mkdir(keymoat.folder / "layers")
        prepare = (f"mount -t tmpfs none {layers}; mkdir {layers}/up {layers}/work; "
                   f"mount -t overlay -o lowerdir=/etc,upperdir={layers}/up,workdir={layers}/work none /etc; "
                   f"rm -rf /etc/chromium /etc/opt/chrome; {setup}")
        inside = ["sh", "-c", 'python3 -c "$0" "$1" && ! touch "$1/x"', READ, folder]
        result = keymoat.outside(["unshare", "--mount", "sh", "-ec", f'{prepare}\nexec "$@"', "sh",
                                  keymoat.binary, "run", "--", *inside])
        return json.loads(*output_of(result))

    return read


def write(name, text, folder=MANAGED):
    return f"mkdir -p {folder}; echo '{text}' > {folder}/{name}; "


def test_without_a_browser_no_policy_is_made(policy_after):
    assert policy_after("") == {}


@pytest.mark.parametrize("folder", ["/etc/chromium", "/etc/chromium/policies", MANAGED])
def test_with_chromium_the_policy_names_the_ca(policy_after, folder):
    assert policy_after(f"mkdir -p {folder}") == {"CACertificates": ["RUN"]}


def test_with_chrome_the_policy_names_the_ca(policy_after, keymoat):
    extra = keymoat.write(keymoat.folder / "bin/google-chrome", "").parent
    assert policy_after(f"mount -t overlay -o lowerdir={extra}:/usr/bin none /usr/bin",
                        "/etc/opt/chrome/policies/managed") == {"CACertificates": ["RUN"]}


def test_the_hosts_policies_and_certificates_stay_in_force(policy_after):
    setup = (write("a.json", '{"CACertificates": ["overridden"], "URLBlocklist": ["x.test"]}')
             + write("z.json", '{"CACertificates": ["corporate"]}') + write("zz.json", '{"Loose": true,}'))
    assert policy_after(setup) == {"CACertificates": ["corporate", "RUN"], "URLBlocklist": ["x.test"],
                                   "Loose": True}


def test_policies_behind_a_symlink_stay_in_force(policy_after):
    setup = write("a.json", '{"Kept": 1}', "/etc/shared/managed") + "mkdir /etc/chromium; "
    setup += "ln -s ../shared /etc/chromium/policies"
    assert policy_after(setup) == {"Kept": 1, "CACertificates": ["RUN"]}


def test_certificates_that_cannot_be_carried_over_are_not_overridden(policy_after):
    setup = write("a.json", '{"CACertificates": ["corporate"],}')
    assert policy_after(setup) == {"CACertificates": ["corporate"]}
