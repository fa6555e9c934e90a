"""`include`, on real folders, and what `~` means under a server."""

import os

import pytest

from harness.clients import REAL_KEY
from harness.process import ordinary_user
from harness.world import API


def tenant(name):
    return f"tasks:\n  {name}: {{allow: {name}.test}}\n"


def check(keymoat, pattern):
    keymoat.write("c[1]/policy.yaml", f"version: 1\ninclude: {pattern}\ntasks: {{main: }}")
    return keymoat.cli("check", "--policy", "c[1]/policy.yaml")


@pytest.mark.parametrize("pattern, tasks", [
    ("t/*.yaml", 2), ("[./t/a.yaml, t/?.yaml]", 2), ("'t/[b-z].yaml'", 1), ("t/*/p.yaml", 1),
    ("['*.yaml', t/a.yaml]", 1), ("[t/a.yaml, none/*.yaml]", 1), ("[~/h.yaml, t/a.yaml]", 2),
])
def test_patterns_start_at_the_policys_folder(keymoat, pattern, tasks):
    for path, name in (("t/a.yaml", "a"), ("t/b.yaml", "b"), ("t/sub/p.yaml", "sub")):
        keymoat.write(f"c[1]/{path}", tenant(name))
    keymoat.write(keymoat.home / "h.yaml", tenant("h"))
    keymoat.mkdir("c[1]/t/empty")
    for passed_over in ("c[1]/t/.a.yaml", "c[1]/t/a.yaml~", "t/in-the-working-directory.yaml"):
        keymoat.write(passed_over, "not: valid")
    result = check(keymoat, pattern)
    assert result.status == 0 and f"valid: {1 + tasks} tasks" in result.stdout


def test_files_are_read_in_order_and_named_as_the_policy_is(keymoat):
    for name in ("b", "B", "a"):
        keymoat.write(f"c[1]/t/{name}.yaml", tenant("same"))
    assert check(keymoat, "t/*.yaml").stderr == (
        "c[1]/t/a.yaml:2:3: the task same is already defined at c[1]/t/B.yaml:2:3\n")
    tested = keymoat.write("c[1]/u.yaml",
                           "tests:\n- {task: main, request: GET https://a.test/, expect: escalate}")
    result = check(keymoat, "u.yaml")
    assert result.status == 1
    assert result.stdout.startswith(f"{tested}:2:3: GET https://a.test/: expected escalate, got deny")


@pytest.mark.parametrize("user", [pytest.param(ordinary_user(), id="ordinary")])
@pytest.mark.parametrize("pattern, cause", [
    ("gone.yaml", "gone.yaml: No such file"), ("dangling*", "dangling: No such file"),
    ("open", "is a folder"), ("fifo*", "not a regular file"), ("closed/*.yaml", "Permission denied"),
    ("clo*/p.yaml", "Permission denied"),
])
def test_what_cannot_be_read_is_never_passed_over(keymoat, pattern, cause):
    folder = keymoat.mkdir("c[1]/open").parent
    (folder / "dangling").symlink_to("gone")
    os.mkfifo(folder / "fifo")
    keymoat.mkdir("c[1]/closed").chmod(0)
    result = check(keymoat, pattern)
    (folder / "closed").chmod(0o700)
    assert result.status == 2 and result.stderr.startswith("c[1]/policy.yaml:2:10: ")
    assert cause in result.stderr


def test_a_sandbox_cannot_change_what_a_later_run_includes(keymoat):
    policy = keymoat.write("policy.yaml", "version: 1\ninclude: [t/*.yaml, u/*/p.yaml]")
    keymoat.write("t/a.yaml", tenant("default"))
    keymoat.mkdir("u")
    paths = ["t/a.yaml", "t/new.yaml", "u/new/p.yaml", "other/new.yaml"]
    script = "".join(f"mkdir -p $(dirname {path}) && echo >> {path} && echo {path}; " for path in paths)
    result = keymoat.run(script, policy=policy)
    assert result.stdout.split() == ["other/new.yaml"], result.stderr
    assert keymoat.outside(script).stdout.split() == paths


@pytest.mark.parametrize("pattern, missing", [("later/*.yaml", "later"), ("u/*/p.yaml", "elsewhere/p.yaml")])
def test_a_launch_stops_if_the_sandbox_could_create_a_match(keymoat, pattern, missing):
    policy = keymoat.write("policy.yaml", f"version: 1\ninclude: {pattern}")
    (keymoat.mkdir("u") / "link").symlink_to(keymoat.mkdir("elsewhere"))
    result = keymoat.run("true", policy=policy)
    assert result.status == 125 and f"from creating {keymoat.project / missing}" in result.stderr


def test_a_launch_stops_if_an_included_file_would_show_a_key(keymoat):
    included = keymoat.write("k.yaml", f"secrets: {{KEY: {{hosts: [{API}], from: 'exec:echo {REAL_KEY}'}}}}")
    policy = {"include": str(included), "tasks": {"default": {"secrets": ["KEY"]}}}
    result = keymoat.run("cat k.yaml", policy=policy)
    assert (result.status, result.stdout) == (125, "") and f"its key is in {included}" in result.stderr


def test_a_reload_finds_a_new_tenant(keymoat):
    policy = keymoat.write_policy({"include": "t/*.yaml"})
    keymoat.write(policy.parent / "t/a.yaml", tenant("a"))
    server = keymoat.serve(policy)
    assert server.run("true", ["--task", "b"]).status == 125
    keymoat.write(policy.parent / "t/b.yaml", "tasks: {b: {extends: a, env: {set: {WHO: b}}}}")
    assert server.reload()
    assert server.run("echo $WHO", ["--task", "b"]).stdout == "b\n"


def test_under_a_server_the_home_is_the_callers(keymoat):
    servers_home = keymoat.mkdir(keymoat.folder / "servers-home")
    for home in (keymoat.home, servers_home):
        for name in ("open", "private"):
            keymoat.write(home / "notes" / name, f"{name} in {home.name}\n")
        for name in ("bin/named", "tools/any", "bin/unnamed"):
            keymoat.write(home / name, f"#!/bin/sh\necho {name}\n", 0o755)
    task = {"files": {"read": ["~/notes", "~/bin", "~/tools"], "hide": "~/notes/private"},
            "commands": ["sh", "~/bin/named", {"run": {"under": "~/tools"}},
                         {"run": "cat", "args": [{"under": "~/notes"}]}]}
    server = keymoat.serve({"tasks": {"default": task}}, env={"HOME": str(servers_home)})
    result = server.run("cat ~/notes/open; cat ~/notes/private; ~/bin/named; ~/tools/any; ~/bin/unnamed; "
                        f"cat ~/bin/named; cat {servers_home}/notes/open")
    assert result.stdout.splitlines() == ["open in home", "bin/named", "tools/any"], result.stderr
