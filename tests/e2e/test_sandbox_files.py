"""What the command can read and change."""

import os
import shutil
import stat
import struct

import pytest

from harness.files import SECRET, assert_blocked, key_policy

pytestmark = pytest.mark.both_users

BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


def test_the_project_is_writable_and_new_files_are_the_users(keymoat, user):
    keymoat.project.chmod(0o700)
    keymoat.write("old", "old ", 0o600)
    result = keymoat.run("pwd && mkdir a && cat old > a/new && echo new >> a/new && rm old", umask=0o077)
    new = keymoat.project / "a/new"
    assert (result.status, result.stdout) == (0, f"{keymoat.project}\n")
    assert new.read_text() == "old new\n"
    assert (new.stat().st_uid, stat.S_IMODE(new.stat().st_mode)) == (user, 0o600)


def test_root_can_work_in_another_users_project(keymoat, user):
    if user != 0:
        pytest.skip("an ordinary user can't enter another user's project")
    os.chown(keymoat.write("of-another-group", ""), 1234, 99)
    os.chown(keymoat.project, 1234, 5678)
    keymoat.project.chmod(0o700)
    assert keymoat.run("touch new && echo more >> of-another-group").status == 0
    new = (keymoat.project / "new").stat()
    assert (new.st_uid, new.st_gid) == (1234, 5678)


def test_home_and_tmp_are_empty_and_not_the_hosts(keymoat):
    keymoat.write(keymoat.home / ".ssh/id", SECRET)
    keymoat.write(keymoat.folder / "neighbour", SECRET)
    assert_blocked(keymoat, "cat ~/.ssh/id")
    assert_blocked(keymoat, "cat ../neighbour")
    result = keymoat.run("ls -A ~ && ls -A /tmp /run && touch ~/left /tmp/left /var/tmp/left /dev/shm/left")
    assert (result.status, result.stdout.split()) == (0, ["/run:", "keymoat", "/tmp:", keymoat.folder.name])
    assert not (keymoat.home / "left").exists() and not os.path.exists("/tmp/left")


def test_only_the_project_and_scratch_folders_are_writable(keymoat):
    mounts = [line.split()[4:6] for line in keymoat.run("cat /proc/self/mountinfo").stdout.splitlines()]
    assert {path for path, options in mounts if options.startswith("rw")} == {
        str(keymoat.project), str(keymoat.home), "/tmp", "/var/tmp", "/dev/shm", "/dev/pts", "/proc"}
    assert all("nosuid" in options and ("nodev" in options or path.startswith("/dev/"))
               for path, options in mounts)


def test_system_folders_keep_their_permissions(keymoat):
    result = keymoat.run("test -r /etc/passwd && ! test -r /etc/shadow && ! cat /proc/keys",
                         env={"PATH": "/etc:/etc/ssl:/usr/bin:/bin"})
    assert result.status == 0


@pytest.mark.parametrize("home", [None, "/", "relative", "/usr/sbin", "/nonexistent/home/"])
def test_any_home_gives_a_writable_one(keymoat, home):
    assert keymoat.run("touch ~/new && ! test -w /usr/sbin", env={"HOME": home}).status == 0


def test_home_can_be_a_symlink(keymoat):
    link = keymoat.folder / "link"
    link.symlink_to("home")
    assert keymoat.run("cd && touch new && pwd", env={"HOME": str(link)}).stdout == f"{link}\n"


@pytest.mark.parametrize("folder", ["home", ".", "/", "/etc", "/usr/bin", "/tmp", "/proc/sys", "/dev/shm"])
def test_a_working_directory_that_holds_too_much_is_refused(keymoat, folder):
    result = keymoat.run("echo ran", cwd=keymoat.folder / folder)
    assert (result.status, result.stdout) == (125, "")
    assert "the working directory" in result.stderr


def test_a_toolchain_works_read_only_and_without_its_neighbours(keymoat):
    keymoat.home.chmod(0o700)
    keymoat.write(keymoat.home / ".tool/bin/tool", '#!/bin/sh\ncat "${0%/*}/../lib/data"', 0o700)
    keymoat.write(keymoat.home / ".tool/lib/data", "works", 0o600)
    keymoat.write(keymoat.home / ".tool/credentials.toml", SECRET)
    (keymoat.home / "current").symlink_to(".tool")
    env = {"PATH": f"{keymoat.home}/current/bin:{keymoat.home}:/usr/bin:/bin"}
    assert keymoat.run(["tool"], env=env).stdout == "works"
    assert_blocked(keymoat, "cat ~/.tool/credentials.toml", env=env)
    assert_blocked(keymoat, "touch ~/.tool/bin/tool", env=env)


def test_root_is_not_made_the_owner_of_a_toolchain_outside_home(keymoat, user):
    private = keymoat.write(keymoat.folder / "opt/bin/private", "seen", 0o600)
    result = keymoat.run(["cat", private], env={"PATH": f"{private.parent}:/usr/bin:/bin"})
    assert ("Permission denied" in result.stderr) if user == 0 else (result.stdout == "seen")


def test_a_symlink_planted_on_path_stops_the_next_launch(keymoat):
    keymoat.write(keymoat.home / ".ssh/id", SECRET)
    env = {"PATH": f"{keymoat.project}/bin:/usr/bin:/bin"}
    assert keymoat.run("ln -s ~/.ssh bin", env=env).status == 0
    result = keymoat.run("cat bin/id", env=env)
    assert (result.status, result.stdout) == (125, "")
    assert f"symlink {keymoat.project}/bin" in result.stderr


@pytest.mark.parametrize("attempt", ["cat keys/key", "echo x > keys/key", "chmod 644 keys/key", "rm keys/key",
                                     "ln keys/key copy", "mv keys moved", "cat logs/audit", "rm -r logs"])
def test_key_files_and_logs_in_the_project_are_hidden(keymoat, attempt):
    key = keymoat.write("keys/key", SECRET, 0o600)
    assert_blocked(keymoat, attempt, policy=key_policy(key), audit=keymoat.mkdir("logs") / "audit")


def test_a_key_file_in_a_toolchain_is_hidden(keymoat):
    key = keymoat.write(keymoat.home / "bin/key", SECRET)
    env = {"PATH": f"{key.parent}:/usr/bin:/bin"}
    assert keymoat.run(["cat", key], env=env).stdout == SECRET
    assert_blocked(keymoat, f"cat {key}", policy=key_policy(key), env=env)


@pytest.mark.parametrize("is_deleted", [False, True], ids=["file", "here-document"])
def test_a_key_file_is_not_inherited_as_standard_input(keymoat, is_deleted):
    key = keymoat.write(keymoat.home / "key", SECRET)
    with open(key) as stdin:
        if is_deleted:
            key.unlink()
        result = keymoat.run("cat", policy=key_policy("/dev/stdin" if is_deleted else key), stdin=stdin)
    assert result.status == 125 and result.stdout == ""
    assert "is its standard input" in result.stderr


@pytest.mark.parametrize("attempt", ["echo >> link/policy", "rm a/b/policy", "touch new; mv new a/b/policy",
                                     "mv a/b a/moved", "mv a moved", "rm link", "ln -sfn . link"])
def test_the_policy_cannot_be_changed_or_moved_aside(keymoat, attempt):
    keymoat.write("a/b/policy", "version: 1\n")
    (keymoat.project / "link").symlink_to("a/b")
    policy = keymoat.project / "link/policy"
    assert keymoat.run("cat link/policy && touch a/b/other", policy=policy).status == 0
    assert_blocked(keymoat, attempt, policy=policy)


@pytest.mark.parametrize("attempt", ["rm -f build/keymoat", "mv build moved", "rm link"])
def test_keymoat_itself_cannot_be_replaced(keymoat, attempt):
    shutil.copy(keymoat.binary, keymoat.mkdir("build"))
    (keymoat.project / "link").symlink_to("build/keymoat")
    inside = keymoat.outside(["./link", "run", "--", "sh", "-c", f"{attempt} || echo blocked"])
    assert inside.stdout == "blocked\n"
    assert keymoat.outside(attempt).status == 0


@pytest.mark.parametrize("mode, bit", [("4755", stat.S_ISUID), ("2755", stat.S_ISGID)])
def test_no_setuid_or_setgid_file_can_be_left(keymoat, mode, bit):
    program = keymoat.write("program", "")
    attempt = f"chmod {mode} program"
    assert "not permitted" in keymoat.run(attempt).stderr and not program.stat().st_mode & bit
    assert keymoat.outside(attempt).status == 0 and program.stat().st_mode & bit


def test_no_file_capability_can_be_left(keymoat):
    program = keymoat.write("program", "")
    no_capabilities = struct.pack("<5I", 0x02000000, 0, 0, 0, 0)
    mark = f"import os; os.setxattr('program', 'security.capability', {no_capabilities})"
    attempts = [["python3", "-c", mark], ["unshare", "--map-root-user", "python3", "-c", mark]]
    assert [keymoat.run(attempt).status for attempt in attempts] == [1, 1]
    assert "security.capability" not in os.listxattr(program)
    assert keymoat.outside(attempts[1]).status == 0 and "security.capability" in os.listxattr(program)


def test_the_runs_ca_is_in_every_usual_place(keymoat):
    verify = "openssl verify -no-CAstore"
    result = keymoat.run(f"cd /etc/ssl/certs && cat {BUNDLE} && test -s java/cacerts && "
                         f"{verify} -no-CAfile -CApath . $NODE_EXTRA_CA_CERTS && "
                         f"{verify} -no-CApath -CAfile $SSL_CERT_FILE $NODE_EXTRA_CA_CERTS")
    assert result.status == 0
    if os.path.exists(BUNDLE):
        with open(BUNDLE) as host_roots:
            assert host_roots.read() in result.stdout
