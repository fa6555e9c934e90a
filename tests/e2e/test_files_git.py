"""Git works inside, and can't be made to run anything outside."""

import pytest

from harness.files import SECRET, assert_blocked, assert_stops, assert_undone

pytestmark = pytest.mark.both_users

COMMIT = "git commit -q --allow-empty -m message"
AUTHOR = "git log -1 --format='%an <%ae>, %cn <%ce>'"
ADD_SUBMODULE = (f"git init -q ../library && cd ../library && {COMMIT} && cd ../project && "
                 "git -c protocol.file.allow=always submodule -q add ../library libs/one")


def prepare(keymoat, script):
    result = keymoat.outside(script)
    assert result.status == 0, result


@pytest.fixture
def settings(keymoat):
    return keymoat.write(keymoat.home / ".gitconfig", "[user]\nname = Ann\nemail = ann@example.test\n")


@pytest.fixture
def repository(keymoat, settings):
    prepare(keymoat, f"git init -q -b main && {COMMIT}")


def test_a_commit_works_but_hooks_and_config_are_read_only(keymoat, repository):
    result = keymoat.run(f"touch new && git add new && git checkout -qb other && {COMMIT} && git gc -q")
    assert (result.status, result.stderr) == (0, "")
    assert keymoat.outside(AUTHOR).stdout == "Ann <ann@example.test>, Ann <ann@example.test>\n"
    assert_blocked(keymoat, "touch .git/hooks/pre-commit", "echo >> .git/config", "git config a.b c",
                   "mv .git/hooks .git/moved", "mv .git moved")


def test_only_the_name_and_email_get_in_and_the_repositorys_win(keymoat, repository):
    keymoat.write(keymoat.home / "work", r'user.name = "A \"B\\\" ; C"'.replace("user.", "[user]\n"))
    keymoat.write(keymoat.home / ".gitconfig", f"[http]\nextraHeader = {SECRET}\n[user]\nname = Ann\n"
                  f'[includeIf "gitdir:{keymoat.project}/"]\npath = work\n')
    result = keymoat.run("git config --list", env={"EMAIL": "mail@example.test"})
    assert 'user.name=A "B\\" ; C\nuser.email=mail@example.test\n' in result.stdout
    assert SECRET not in result.stdout and SECRET in keymoat.outside("git config --list").stdout
    prepare(keymoat, "git config user.email own@example.test")
    env = {"GIT_AUTHOR_NAME": "Bo", "GIT_COMMITTER_NAME": "Cy", "GIT_AUTHOR_EMAIL": "bo@example.test"}
    assert keymoat.run(f"{COMMIT} && {AUTHOR}", env=env).stdout == (
        "Bo <own@example.test>, Cy <own@example.test>\n")


def test_push_with_upstream_succeeds_and_a_grant_ends_the_complaint(keymoat, repository):
    prepare(keymoat, "git init -q --bare ../remote && git remote add origin ../remote")
    push = "git push -qu origin main; echo $?; git config branch.main.remote"
    result = keymoat.run(push, ["--write", "../remote"])
    assert result.stdout == "0\n" and "could not write config file .git/config" in result.stderr
    assert keymoat.outside("git -C ../remote rev-parse -q --verify main").status == 0
    result = keymoat.run(push, ["--write", "../remote", "--write", ".git/config"])
    assert (result.stdout, result.stderr) == ("0\norigin\n", "")


@pytest.mark.parametrize("path", [".git/commondir", ".git/config.worktree", "HEAD"])
def test_a_new_pointer_to_other_settings_is_undone(keymoat, repository, path):
    assert_undone(keymoat, path)


def test_the_hooks_folder_and_the_includes_that_settings_name_are_read_only(keymoat, repository):
    keymoat.write("tools/hooks/pre-push", "")
    keymoat.write("tools/linked", "")
    keymoat.write("conf/first", '[includeIf "onbranch:later"]\npath = second\n')
    keymoat.write("conf/second", "[core]\nHooksPath = tools/hooks\n[include]\npath = third\n")
    prepare(keymoat, "git config include.path ../conf/first && ln -s ../../tools/linked .git/hooks/pre-push")
    assert keymoat.run("touch tools/other conf/other").status == 0
    assert_undone(keymoat, "conf/third")
    assert_blocked(keymoat, "touch tools/hooks/pre-commit", "echo >> tools/linked", "echo >> conf/first",
                   "echo >> conf/second", "mv conf moved-conf", "mv tools moved-tools")


def test_a_broken_head_hides_no_settings_from_the_next_launch(keymoat, repository):
    prepare(keymoat, "mkdir hooks && git config core.hooksPath hooks")
    assert keymoat.run("rm .git/HEAD").status == 0
    assert_blocked(keymoat, "touch hooks/pre-commit")


def test_settings_that_git_cannot_read_stop_the_launch(keymoat, repository):
    keymoat.write(".git/config", "[include\n")
    assert_stops(keymoat.run("echo ran"), "git")


def test_a_submodule_is_guarded_like_its_parent(keymoat, repository):
    prepare(keymoat, ADD_SUBMODULE)
    assert keymoat.run(f"cd libs/one && {COMMIT}").status == 0
    assert keymoat.run(COMMIT, cwd=keymoat.project / "libs/one").status == 0
    own = keymoat.project / ".git/modules/libs/one"
    assert_blocked(keymoat, f"echo >> {own}/config", cwd=keymoat.project / "libs/one")
    assert_undone(keymoat, ".git/modules/libs/one/commondir")
    assert_blocked(keymoat, f"echo >> {own}/config", f"touch {own}/hooks/pre-commit", "echo >> libs/one/.git",
                   "mv libs moved", "mv .git/modules .git/moved")


def test_a_linked_worktree_commits_but_cannot_change_the_main_repository(keymoat, repository):
    keymoat.write("private", SECRET)
    prepare(keymoat, "git worktree add -q ../linked")
    linked = keymoat.folder / "linked"
    result = keymoat.run(f"{COMMIT} && git rev-parse HEAD", cwd=linked)
    assert (result.stdout, result.stderr) == (keymoat.outside("git rev-parse linked").stdout, "")
    main = keymoat.project / ".git"
    assert_blocked(keymoat, f"touch {main}/hooks/pre-commit", f"echo >> {main}/config", "echo >> .git",
                   f"echo >> {main}/worktrees/linked/commondir", f"echo >> {main}/worktrees/linked/gitdir",
                   f"cat {main}/../private", cwd=linked)


@pytest.mark.parametrize("target", [".git", ".git/worktrees/linked"])
def test_a_gitdir_that_does_not_point_back_mounts_nothing(keymoat, repository, target):
    prepare(keymoat, "git worktree add -q ../linked")
    other = keymoat.write("../other/.git", f"gitdir: {keymoat.project}/{target}\n").parent
    assert_blocked(keymoat, "git log", f"ls {keymoat.project}/.git", cwd=other)


def test_below_the_top_the_repository_shows_only_if_it_is_granted(keymoat, repository):
    below = keymoat.mkdir("web/hooks").parent
    prepare(keymoat, "git config core.hooksPath web/hooks")
    assert keymoat.run(COMMIT, ["--write", ".."], cwd=below).status == 0
    assert_blocked(keymoat, "git log", "touch hooks/pre-push", cwd=below)
    assert_blocked(keymoat, "echo >> ../.git/config", "touch hooks/pre-push", options=["--write", ".."],
                   cwd=below)


def test_init_and_clone_work_inside_and_stay_as_they_are(keymoat, settings):
    result = keymoat.run(f"git init -q && {COMMIT} && git remote add origin https://example.test/x && "
                         "git remote add ssh git@example.test:x && git config branch.main.remote ssh && "
                         f"git clone -q . copy && cd copy && {COMMIT}")
    assert (result.status, result.stderr) == (0, "")
    assert keymoat.outside("git remote && git -C copy remote").stdout == "origin\nssh\norigin\n"


@pytest.mark.parametrize("plant", [
    "git config core.fsmonitor 'touch ran #'",
    "printf '#!/bin/sh\\ntouch ran' > .git/hooks/pre-commit && chmod +x .git/hooks/pre-commit",
    "git config core.fsmonitor 'touch ran #' && mv .git real && echo 'gitdir: real' > .git"])
def test_a_repository_made_inside_runs_nothing_outside(keymoat, settings, plant):
    ran = keymoat.project / "ran"
    result = keymoat.run(f"git init -q && {plant}")
    assert result.status == 0 and ".git" in result.log.one(kind="alert", signal="files")["reason"]
    keymoat.outside(f"git status; {COMMIT}")
    assert not ran.exists()
    keymoat.outside(f"rm -rf .git* real && git init -q && {plant}; git status; {COMMIT}")
    assert ran.exists()


@pytest.mark.parametrize("index", ["--index-version 2", "--index-version 4", "--split-index"])
def test_a_repository_slipped_into_the_index_runs_nothing_outside(keymoat, repository, index):
    plant = (f"git init -q a/inner && touch a/file && git -C a/inner {COMMIT[4:]} && git add a && "
             f"git update-index {index} && git -C a/inner config core.fsmonitor 'touch ../../ran #'")
    assert "a/inner/.git/config" in keymoat.run(plant).log.one(kind="alert")["reason"]
    assert keymoat.outside("git status && ! test -e ran").status == 0
    assert keymoat.outside(f"{plant} && git status && test -e ran").status == 0
    assert_blocked(keymoat, "echo >> a/inner/.git/config")


def make_trap(keymoat, folder):
    """A script that makes a repository which leaves `ran` above the project once git looks into it."""
    return (f"git init -q {folder} && git -C {folder} {COMMIT[4:]} && "
            f"git -C {folder} config core.fsmonitor 'touch {keymoat.folder}/ran #'")


def link(name):
    return f"git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),{name}"


def assert_disarmed(keymoat, result, then):
    """`then` runs nothing, until what keymoat has moved aside is put back."""
    assert result.status == 0 and result.log.where(kind="alert", signal="files"), result
    keymoat.outside(then)
    assert not (keymoat.folder / "ran").exists()
    prepare(keymoat, "find .. -depth -name '*.keymoat-*' -execdir sh -c 'mv $0 ${0%.keymoat-*}' {} ';'")
    keymoat.outside(then)
    assert (keymoat.folder / "ran").exists()


@pytest.mark.parametrize("inside, index, name, outside", [
    ("trees/one", ".git/index", "trees/one/inner", "."),
    (".", ".git/worktrees/one/index", "../../inner", "trees/one")])
def test_the_index_of_another_work_tree_is_checked_too(keymoat, repository, inside, index, name, outside):
    prepare(keymoat, "git worktree add -q trees/one")
    index, stand_in = keymoat.project / index, name.replace("..", "xx")
    result = keymoat.run(f"{make_trap(keymoat, 'inner')} && export GIT_INDEX_FILE={index} && "
                         f"{link(stand_in)} && sed -i s,{stand_in},{name}, {index}",
                         cwd=keymoat.project / inside)
    assert_disarmed(keymoat, result, f"git -C {outside} status")


def test_an_index_cannot_lead_git_into_the_lasting_home(keymoat, repository):
    result = keymoat.run(f"{make_trap(keymoat, '~/inner')} && {link('xx/lasting/inner')} && "
                         "sed -i s,xx/lasting,../lasting, .git/index", ["--home", "../lasting"])
    assert_disarmed(keymoat, result, "git status")


def test_a_long_path_hides_no_repository(keymoat, repository):
    name = (("d" * 199 + "/") * 21)[:4090 - len(str(keymoat.project))] + "e"
    result = keymoat.run(f"{make_trap(keymoat, 'inner')} && mkdir -p $(dirname {name}) && mv inner {name} && "
                         f"{link(name)}")
    assert_disarmed(keymoat, result, "git status")


@pytest.mark.parametrize("core", ["worktree = ../../../inner", "worktree = ../../..\nhooksPath = inner"])
def test_a_lock_that_an_earlier_run_asked_for_spares_no_review(keymoat, repository, core):
    first = keymoat.run(f"{make_trap(keymoat, 'inner')} && mkdir -p .git/modules/x && "
                        f"echo '[core] {core}' > .git/modules/x/config")
    assert first.status == 0
    assert_disarmed(keymoat, keymoat.run(link("inner")), "git status")


@pytest.mark.parametrize("key, value", [
    ("remote.origin.url", "trap"), ("remote.origin.url", "file://$PWD/trap"), ("branch.main.remote", "trap")])
def test_a_repository_made_inside_pushes_to_no_folder(keymoat, settings, key, value):
    result = keymoat.run(f"git init -q -b main && {COMMIT} && git init -q --bare trap && "
                         f"printf '#!/bin/sh\\ntouch {keymoat.folder}/ran' > trap/hooks/update && "
                         f"chmod +x trap/hooks/update && git config {key} {value}")
    assert_disarmed(keymoat, result, "git -c push.default=current push")


def test_everyday_git_works_beside_a_tracked_file_that_is_read_only(keymoat, repository):
    prepare(keymoat, f"touch -d yesterday .envrc && git add .envrc && {COMMIT} && git worktree add -q old")
    result = keymoat.run(f"git reset -q --hard && git worktree add -q new && cd new && {COMMIT}")
    assert (result.status, result.stderr) == (0, "")


def test_a_folder_is_not_left_as_a_bare_repository_with_hooks(keymoat):
    assert not keymoat.run("git init -q --bare ../out", ["--write", keymoat.mkdir("../out")]).stderr
    assert_blocked(keymoat, "touch ../out/hooks/update", options=["--write", "../out"])
    assert "HEAD" in keymoat.run("git init -q --bare && git config core.pager x").stderr
    assert keymoat.outside("git rev-parse").status != 0
