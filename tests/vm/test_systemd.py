"""Caps on cgroup v2, where keymoat starts among other processes and gets a scope from systemd."""

import os
import subprocess

import pytest

import test_caps
from harness import cgroups
from harness.cgroups import command_of, until
from test_caps import HOG, caps

globals().update((name, test) for name, test in vars(test_caps).items() if name.startswith("test_"))


def test_the_scope_is_the_users_own_and_goes_with_the_run(keymoat):
    run = keymoat.start(["cat"])
    scope = cgroups.folder_of(command_of(run, "cat"), "memory").parent
    assert scope.name == f"keymoat-{run.log.one(kind='run')['run']}.scope"
    assert (f"user@{keymoat.user}.service" in scope.parts) == (keymoat.user != 0)
    assert cgroups.folder_of(run.proxy_pid, "memory") == cgroups.folder_of("self", "memory")
    assert run.wait().status == 0
    until(lambda: not scope.exists())


def test_the_move_to_a_scope_is_no_way_out_of_an_enclosing_limit(keymoat):
    hog = HOG.replace("96M", "320M")
    assert keymoat.run(hog, caps(memory="1G")).status == 0
    service = ["systemctl", "set-property", "--runtime", "tests.service"]
    subprocess.run([*service, "MemoryMax=300M"], check=True)
    try:
        assert keymoat.run(hog, caps(memory="1G")).status == 137
        assert "default:memory=225M" in keymoat.run("true").log.one(kind="run")["controls"]
    finally:
        subprocess.run([*service, "MemoryMax=infinity"], check=True)


@pytest.mark.parametrize("keymoat", [4242], indirect=True)
@pytest.mark.parametrize("folder, words", [(None, "XDG_RUNTIME_DIR is not set"),
                                           ("/run", "cannot reach systemd")])
def test_without_a_user_manager_the_refusal_names_the_fix(keymoat, folder, words):
    result = keymoat.run("true", caps(memory="1G"), env={"XDG_RUNTIME_DIR": folder})
    assert result.status == 125
    assert all(each in result.stderr for each in ("memory cgroup controller", words, "enable-linger"))
    assert keymoat.run("true", env={"XDG_RUNTIME_DIR": folder}).status == 0


@pytest.mark.parametrize("keymoat", [0], indirect=True)
def test_from_another_pid_namespace_systemd_is_not_asked_and_what_v2_has_built_in_still_works(keymoat):
    def run(options, command):
        return keymoat.outside(["unshare", "--pid", "--fork", "--mount-proc", keymoat.binary, "run",
                                "--audit", keymoat.folder / "log", *options, "--", "sh", "-c", command])

    refused = run(caps(memory="1G"), "true")
    assert refused.status == 125 and "outside this PID namespace" in refused.stderr
    assert run(caps(cpu_time="300ms"), test_caps.SPIN).status == 137
    assert (cgroups.folder_of(os.getpid(), "memory") / "cgroup.subtree_control").read_text() == ""
