"""The .deb and `make install`, each in a throwaway copy of this machine."""

import pytest

from deploy.machine import REPOSITORY, output_of
from harness.process import NOBODY

POLICY = "/etc/keymoat/policy.yaml"
PROFILE = "/etc/apparmor.d/keymoat"


def assert_demo_runs(machine, binary):
    assert not any(machine.path(REPOSITORY).glob("*")), "the checkout is in view"
    for user in (0, NOBODY):
        assert machine.output_of("command -v keymoat", user) == f"{binary}\n"
        shown = machine.output_of("keymoat demo", user)
        assert "the real key" in shown and "host-not-allowed" in shown


def test_lintian_finds_nothing(package):
    assert output_of("lintian", "--allow-root", "--fail-on", "error,warning", package) == ""


def test_the_installed_package_runs_the_demo(installed):
    assert_demo_runs(installed, "/usr/bin/keymoat")


def test_the_package_enables_nothing_and_its_policy_allows_nothing(installed):
    assert installed.run("systemctl is-enabled keymoat").stdout == "disabled\n"
    assert installed.output_of("getent passwd keymoat").endswith(":/var/lib/keymoat:/usr/sbin/nologin\n")
    assert installed.output_of("stat -c '%U %a' /etc/keymoat/keys") == "root 700\n"
    result = installed.run(f"keymoat explain --policy {POLICY} POST https://api.anthropic.com/v1/messages")
    assert result.status == 1 and result.stdout.startswith("deny")


def test_the_policys_commented_example_works(installed):
    installed.output_of(rf"sed -E 's/^#(\w|  \w|  -|    \w)/\1/' {POLICY} >example.yaml")
    installed.output_of("keymoat check --policy example.yaml")
    installed.output_of("keymoat explain --policy example.yaml POST https://api.anthropic.com/v1/messages")


def test_an_upgrade_keeps_the_policy_and_a_purge_keeps_only_keys_and_logs(machine, package):
    machine.install(package)
    machine.output_of(f"echo '# mine' >>{POLICY}; echo made-up >/etc/keymoat/keys/api")
    machine.output_of("mkdir /var/log/keymoat; echo record >/var/log/keymoat/audit.jsonl")
    machine.output_of("systemctl enable keymoat")
    machine.install(package)
    assert machine.path(POLICY).read_text().endswith("# mine\n")
    machine.output_of("dpkg --purge keymoat")
    left = machine.output_of("find /etc /usr/bin /usr/lib/systemd /var/log -path '*keymoat*' ! -type d")
    assert left.split() == ["/etc/keymoat/keys/api", "/var/log/keymoat/audit.jsonl"]


@pytest.mark.parametrize("version", ["3.0", "4.0"])
def test_the_apparmor_profile_goes_only_where_it_can_be_read(machine, package, version):
    # The copy shares this machine's kernel, into which no profile may be loaded.
    machine.output_of("rm -rf /etc/apparmor.d /usr/bin/aa-enabled /usr/sbin/apparmor_parser")
    machine.output_of(f"mkdir -p /etc/apparmor.d/abi; touch /etc/apparmor.d/abi/{version}")
    machine.install(package)
    assert ("userns," in machine.run(f"cat {PROFILE}").stdout) == (version == "4.0")
    machine.output_of("dpkg --remove keymoat")
    assert not machine.path(PROFILE).is_symlink()


def test_make_install_from_a_fresh_clone_runs_the_demo_and_can_add_the_service(machine):
    if not (REPOSITORY / ".git").exists():
        pytest.skip("this source tree is no git repository, so it can't be cloned")
    output_of("git", "-c", "safe.directory=*", "clone", "--quiet", "--depth", "1", REPOSITORY.as_uri(),
              machine.path("/var/tmp/clone"))
    machine.output_of("make -C clone -j $(nproc) install CFLAGS=-Og; mv clone /root/clone")
    assert_demo_runs(machine, "/usr/local/bin/keymoat")

    machine.output_of(f"mkdir -p /etc/keymoat; echo 'version: 1' >{POLICY}")
    machine.output_of("make -C /root/clone install-service")
    assert machine.path(POLICY).read_text() == "version: 1\n"
    unit = machine.path("/usr/local/lib/systemd/system/keymoat.service")
    assert "=/usr/bin/keymoat" not in unit.read_text()
    assert machine.output_of("systemd-sysusers; systemd-analyze verify keymoat.service 2>&1") == ""
    machine.output_of("make -C /root/clone uninstall")
    assert not unit.exists() and not machine.path("/usr/local/bin/keymoat").exists()
