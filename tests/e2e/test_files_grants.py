"""`files.read`, `write`, `hide` and `home`, and working directories that hold much."""

import os
import stat

import pytest

from harness.files import SECRET, assert_blocked, assert_stops, files, key_policy

pytestmark = pytest.mark.both_users


def test_a_read_entry_shows_a_folder_and_a_file_read_only(keymoat):
    keymoat.write("../data/private", "folder ", 0o600).parent.chmod(0o700)
    keymoat.write("../file", "file", 0o600)
    options = ["--read", "../data", "--read", keymoat.folder / "file"]
    assert keymoat.run("cat ../data/private ../file").stdout == ""
    assert keymoat.run("cat ../data/private ../file", options).stdout == "folder file"
    assert_blocked(keymoat, "touch ../data/new", "echo >> ../file", options=options)


def test_a_write_entry_makes_files_of_the_users(keymoat, user):
    out = keymoat.mkdir(keymoat.folder / "out")
    assert keymoat.run("touch ../out/new").status != 0
    assert keymoat.run("touch ../out/new", ["--write", "../out"]).status == 0
    assert (out / "new").stat().st_uid == user


def test_the_deepest_entry_wins(keymoat):
    for path in ("a/out/kept/file", "secrets/key", "secrets/open/file"):
        keymoat.write(path, path + "\n")
    policy = files(read=[".", "a/out/kept"], write=["a/out", "secrets/open"], hide=["secrets/"])
    result = keymoat.run("touch a/out/new secrets/open/new && cat a/out/kept/file", policy=policy)
    assert (result.status, result.stdout) == (0, "a/out/kept/file\n")
    assert (keymoat.project / "a/out/new").exists() and (keymoat.project / "secrets/open/new").exists()
    assert_blocked(keymoat, "touch new", "touch a/new", "touch a/out/kept/new", "cat secrets/key",
                   "ls secrets", "touch secrets/new", policy=policy)


def test_the_way_to_a_hidden_or_read_only_entry_stays(keymoat):
    keymoat.write("a/secret", SECRET)
    keymoat.write("b/kept/file", "")
    keymoat.write("c/secret", SECRET)
    (keymoat.project / "link").symlink_to("c")
    assert_blocked(keymoat, "cat a/secret", "cat c/secret", "ln a/secret copy", "rm a/secret", "mv a moved-a",
                   "mv b moved-b", "rm link", policy=files(hide=["a/secret", "link/secret"], read=["b/kept"]))


def test_hiding_takes_a_toolchain_or_a_part_of_one_away(keymoat):
    for path in (".one/bin/one", ".two/bin/two", ".two/bin/three"):
        keymoat.write(keymoat.home / path, "#!/bin/sh\n", 0o755)
    settings = {"env": {"PATH": f"{keymoat.home}/.one/bin:{keymoat.home}/.two/bin:/usr/bin:/bin"},
                "policy": files(hide=[f"{keymoat.home}/.one", f"{keymoat.home}/.two/bin/two"])}
    assert keymoat.run("three", **settings).status == 0
    assert_blocked(keymoat, "one", "two", **settings)


def test_keymoats_own_files_stay_guarded_whatever_is_granted(keymoat):
    key = keymoat.write("../keys/key", SECRET)
    tenants = keymoat.mkdir(keymoat.home / ".config/keymoat/tenants")
    policy = keymoat.write_policy(key_policy(key))
    options = [word for path in (key, policy, tenants, policy.parent) for word in ("--write", path)]
    assert_blocked(keymoat, f"cat {key}", f"touch {tenants}/new", f"echo >> {policy}", f"rm {policy}",
                   options=options, policy=policy)


@pytest.mark.parametrize("option, path, cause", [
    ("--read", "missing", "create it"), ("--write", "../missing", "create it"),
    ("--read", "/proc/1", "part of the kernel"), ("--write", "/etc", "its own files")])
def test_an_entry_that_cannot_be_granted_is_named(keymoat, option, path, cause):
    assert_stops(keymoat.run("echo ran", [option, path]), f"({option}) '{path}'", cause)


def test_a_missing_entry_may_be_hidden_or_be_written_in_the_project(keymoat):
    assert keymoat.run("mkdir out", policy=files(write=["out"], hide=["missing", "/missing"])).status == 0


@pytest.mark.parametrize("key", ["read", "write", "home"])
def test_an_entry_that_a_run_turned_into_a_symlink_stops_the_next(keymoat, key):
    keymoat.write(keymoat.home / ".ssh/id", SECRET)
    keymoat.mkdir("out")
    policy = files(**{key: "out" if key == "home" else ["out"]})
    assert keymoat.run("true", policy=policy).status == 0
    assert keymoat.run("rm -r out && ln -s ~/.ssh out", policy=files(write=["out"])).status == 0
    assert_stops(keymoat.run("cat out/id ~/id", policy=policy), f"symlink {keymoat.project}/out")


def test_a_symlink_of_the_users_is_followed_unless_its_folder_is_granted(keymoat):
    keymoat.write("../data/file", "seen")
    (keymoat.mkdir(keymoat.folder / "links") / "link").symlink_to("../data")
    assert keymoat.run("cat ../links/link/file", ["--read", "../links/link"]).stdout == "seen"
    assert_stops(keymoat.run("echo ran", ["--read", "../links/link", "--write", "../links"]), "symlink")


def test_a_planted_symlink_gains_nothing_within_the_project(keymoat):
    keymoat.write("secrets/key", SECRET)
    (keymoat.project / "out").symlink_to("secrets")
    assert_blocked(keymoat, "cat out/key", policy=files(write=["out"], hide=["secrets"]))


def test_a_lasting_home_is_private_and_has_the_toolchains_over_it(keymoat, user):
    keymoat.write(keymoat.home / ".tool/bin/tool", "#!/bin/sh\necho works", 0o755)
    keymoat.write(keymoat.home / "own", SECRET)
    lasting = keymoat.home / "agents/one"
    settings = {"options": ["--home", lasting], "env": {"PATH": f"{keymoat.home}/.tool/bin:/usr/bin:/bin"}}
    assert keymoat.run("echo kept > ~/note", **settings).status == 0
    assert keymoat.run("cat ~/note ~/own; tool", **settings).stdout == "kept\nworks\n"
    assert (stat.S_IMODE(lasting.stat().st_mode), (lasting / "note").stat().st_uid) == (0o700, user)
    assert not (keymoat.home / "note").exists()


def test_what_a_run_plants_in_its_home_redirects_no_later_one(keymoat):
    keymoat.write(keymoat.home / ".tool/bin/tool", "#!/bin/sh\necho true", 0o755)
    (keymoat.home / "current").symlink_to(".tool")
    keymoat.write("bin/tool", "#!/bin/sh\necho planted", 0o755)
    options = ["--home", "../lasting"]
    env = {"PATH": f"{keymoat.home}/current/bin:/usr/bin:/bin"}
    assert keymoat.run("ln -s $PWD ~/current && tool", options, env={"PATH": "/usr/bin"}).status == 127
    assert keymoat.run("tool", options, env=env).stdout == "true\n"
    assert keymoat.run("rm -r ~/.tool && mkdir aim && ln -s $PWD/aim ~/.tool", options).status == 0
    assert_stops(keymoat.run("tool", options, env=env), "remove what a run has left in the way")
    assert os.listdir(keymoat.project / "aim") == []


@pytest.mark.parametrize("home", ["../home", ".", "/tmp"])
def test_a_lasting_home_must_be_a_folder_of_its_own(keymoat, home):
    assert_stops(keymoat.run("echo ran", ["--home", home]), "a folder of its own")


def test_home_as_the_working_directory_needs_a_grant_and_keeps_its_credentials(keymoat):
    for path in (".ssh/id", ".aws/credentials", ".config/gcloud/key", ".bashrc"):
        keymoat.write(keymoat.home / path, SECRET)
    assert_stops(keymoat.run("echo ran", cwd=keymoat.home), "--write .")
    settings = {"options": ["--write", "."], "cwd": keymoat.home}
    assert keymoat.run("touch new", **settings).status == 0 and (keymoat.home / "new").exists()
    assert keymoat.run("cat .ssh/id", ["--write", ".", "--read", ".ssh"], cwd=keymoat.home).stdout == SECRET
    assert_blocked(keymoat, "cat .ssh/id", "cat .aws/credentials", "cat .config/gcloud/key",
                   "touch .config/keymoat/policy.yaml", "mv .config moved", **settings)


def test_credentials_stay_out_of_a_folder_that_is_read(keymoat):
    keymoat.write(keymoat.home / ".config/gcloud/key", SECRET)
    keymoat.write(keymoat.home / ".config/other", "seen")
    options = ["--read", keymoat.home / ".config"]
    assert keymoat.run("cat ~/.config/other ~/.config/gcloud/key", options).stdout == "seen"


def test_the_root_as_the_working_directory_needs_a_grant_and_keeps_the_rest(keymoat):
    keymoat.write(keymoat.home / ".ssh/id", SECRET)
    assert_stops(keymoat.run("echo ran", cwd="/"), "--write .")
    result = keymoat.run("pwd; ls -A /run ~/.ssh; test -d /var/lib && ! test -w /usr/bin && "
                         "grep -q ' /var rw' /proc/self/mountinfo", ["--write", "/"], cwd="/")
    assert (result.status, result.stdout.split()) == (0, ["/", "/run:", "keymoat"]), result


def test_the_scratch_folders_are_one_file_system(keymoat):
    result = keymoat.run("stat -c '%d %a' /tmp /var/tmp /dev/shm ~")
    devices, modes = zip(*map(str.split, result.stdout.splitlines()))
    assert len(set(devices)) == 1 and modes == ("1777", "1777", "1777", "700")


def test_with_a_gate_proc_and_the_way_to_a_toolchain_are_fixed(keymoat):
    keymoat.write(keymoat.home / ".nvm/v1/bin/tool", "", 0o755)
    (keymoat.home / "current").symlink_to(".nvm/v1")
    env = {"PATH": f"{keymoat.home}/current/bin:/usr/bin:/bin"}
    attempts = "true >> /proc/self/mem; echo $?; rm ~/current; echo $?; mv ~/.nvm ~/moved; echo $?; " + (
        f"mv -T {keymoat.folder} /tmp/moved; echo $?")
    gated = {"tasks": {"default": {"commands": ["bash", "mv", "rm"]}}}
    assert keymoat.run(["bash", "-c", attempts], env=env, policy=gated).stdout.split() == ["1"] * 4
    assert keymoat.run(["bash", "-c", attempts], env=env).stdout.split() == ["0"] * 4
