"""`ca init`, and runs under a policy's `ca`."""

import resource
import stat

import pytest

from harness.gateway import ca_of
from harness.inside import Inside
from harness.world import API


def policy_for(folder):
    return {"ca": str(folder), "tasks": {"default": {"allow": [API]}}}


def test_ca_init_makes_a_whole_private_folder_or_nothing(keymoat):
    folder = keymoat.project / "ca"
    assert keymoat.cli("ca", "init", folder).status == 0
    paths = [folder, folder / "ca.key", folder / "ca.pem"]
    assert [stat.S_IMODE(each.stat().st_mode) for each in paths] == [0o700, 0o600, 0o644]
    certificate = paths[2].read_text()
    paths[1].unlink()
    again = keymoat.cli("ca", "init", folder)
    assert again.status == 2 and "never overwritten" in again.stderr
    assert list(folder.iterdir()) == [paths[2]] and paths[2].read_text() == certificate

    def limit():  # room for the key, but not for the certificate
        resource.setrlimit(resource.RLIMIT_FSIZE, (400, 400))

    cut_short = keymoat.cli("ca", "init", "half", preexec_fn=limit)
    assert cut_short.status == 2 and "ca.pem" in cut_short.stderr and not (keymoat.project / "half").exists()


@pytest.mark.both_users
def test_a_run_uses_it_and_can_neither_read_the_key_nor_change_the_folder(keymoat):
    """Laid out as Kubernetes mounts a Secret, in the sandbox's own project."""
    folder = keymoat.mkdir("ca")
    for name in ("ca.pem", "ca.key"):
        keymoat.write(folder / "..2026" / name, (ca_of(keymoat) / name).read_text(), 0o440)
        (folder / name).symlink_to(f"..data/{name}")
    (folder / "..data").symlink_to("..2026")
    attempts = """curl -fsS --cacert ca/ca.pem https://api.example.test/
                  cat ca/ca.key ca/..2026/ca.key | grep -c BEGIN
                  touch ca/new && echo touched; mv ca moved && echo moved"""
    result = keymoat.run(attempts, policy=policy_for(folder))
    assert result.stdout.splitlines() == [f"hello from {API}", "0"], result
    assert keymoat.outside(attempts).stdout.splitlines() == ["2", "touched", "moved"]


def test_one_that_openssl_made_works_and_a_faulty_one_stops_the_launch(keymoat):
    folder = keymoat.mkdir(keymoat.folder / "own")
    made = keymoat.outside("openssl req -x509 -newkey rsa:2048 -nodes -keyout ca.key -out ca.pem -days 2 "
                           "-subj /CN=own -addext keyUsage=critical,keyCertSign", cwd=folder)
    assert made.status == 0, made
    with Inside(keymoat, options=[], policy=policy_for(folder)) as inside:
        assert inside.ca == (folder / "ca.pem").read_text() and inside.http1().ask().status == 200

    (folder / "ca.key").chmod(0o604)
    for faulty, cause in [(folder, "others can read it (mode 0604)"), (folder / "none", "ca.pem is missing")]:
        result = keymoat.run("echo ran", policy=policy_for(faulty))
        assert (result.status, result.stdout) == (125, "") and cause in result.stderr


def test_a_reload_with_a_faulty_one_changes_nothing(keymoat):
    folder = ca_of(keymoat)
    server = keymoat.serve(policy_for(folder))
    assert keymoat.cli("ca", "init", "other").status == 0
    (keymoat.project / "other/ca.key").replace(folder / "ca.key")
    assert not server.reload() and "does not match the certificate" in server.stderr
    with Inside(server) as inside:
        assert inside.ca == (folder / "ca.pem").read_text() and inside.http1().ask().status == 200
