"""How a rotated refresh token is written back to its file."""

import os
import resource

import pytest

from harness.inside import Inside
from harness.oauth import TOKEN_URL, TokenEndpoint, refresh_token
from harness.sources import ask, private
from harness.world import API

DOTENV = "# mine\r\nexport TOKEN='%s' # note\r\nNAME=Zoë\r\n"


def start(keymoat, source, **tasks):
    secret = {"type": "oauth2", "token_url": TOKEN_URL, "client_id": "app", "refresh_token": source}
    policy = {"secrets": {"KEY": {"hosts": [API], **secret}},
              "tasks": {**tasks, "default": {"secrets": ["KEY"], "allow": [API], **tasks.get("default", {})}}}
    return Inside(keymoat, policy=policy, options=[])


def rotate(keymoat, world, source, next_token=None, **tasks):
    TokenEndpoint(world).fields = {"refresh_token": next_token} if next_token else {}
    with start(keymoat, source, **tasks) as inside:
        assert ask(inside).status == 200
        return inside.finish()


@pytest.mark.parametrize("source, form, encoding", [
    ("dotenv:{}#TOKEN", DOTENV, "utf-16"), ("json:{}#/a/t", '{"n":1.50, "a": {"t" : "%s"}}', "utf-8-sig")])
def test_it_is_replaced_with_its_mode_its_link_and_the_rest_kept(keymoat, world, source, form, encoding):
    path = private(keymoat, "tokens", (form % refresh_token(0)).encode(encoding), 0o640)
    link = path.with_name("link")
    link.symlink_to(path)
    before = path.stat()
    rotate(keymoat, world, source.format(link))
    assert path.read_bytes() == (form % refresh_token(1)).encode(encoding) and link.is_symlink()
    assert path.stat().st_mode == before.st_mode and path.stat().st_ino != before.st_ino
    assert sorted(path.parent.iterdir()) == [link, path]


@pytest.mark.both_users
def test_in_the_project_it_is_written_in_place_so_that_it_stays_covered(keymoat, world):
    path = keymoat.write(".env", DOTENV % refresh_token(0), 0o600)
    before = path.stat()
    assert rotate(keymoat, world, f"dotenv:{path}#TOKEN").where(kind="alert") == []
    assert path.read_bytes().decode() == DOTENV % refresh_token(1) and path.stat().st_ino == before.st_ino


@pytest.mark.parametrize("token", ["short+token", "long+token" * 20], ids=["shorter", "longer"])
def test_in_place_it_may_have_another_length(keymoat, world, token):
    path = keymoat.write(".env", (DOTENV % refresh_token(0)).encode("utf-16"), 0o600)
    rotate(keymoat, world, f"dotenv:{path}#TOKEN", token)
    assert path.read_bytes() == (DOTENV % token).encode("utf-16")


def test_in_place_a_file_that_cannot_grow_stays_whole(keymoat, world):
    content = (DOTENV % refresh_token(0) + "REST=kept\n" * 100).encode()
    path = keymoat.write(".env", content, 0o600)
    TokenEndpoint(world).fields = {"refresh_token": "long+token" * 20}
    with start(keymoat, f"dotenv:{path}#TOKEN") as inside:
        resource.prlimit(inside.run.keeper_pid, resource.RLIMIT_FSIZE, (len(content) + 10,) * 2)
        response = ask(inside)
        assert response.status == 503 and b"can't be saved" in response.body
    assert path.read_bytes() == content


@pytest.mark.parametrize("others, is_renamed", [
    ({}, True), ({"other": {"files": {"hide": ["keys"]}}}, True), ({"other": {}}, False)])
def test_it_is_renamed_only_where_no_task_would_see_the_draft(keymoat, world, others, is_renamed):
    path = keymoat.write("keys/token", refresh_token(0), 0o600)
    before = path.stat()
    rotate(keymoat, world, f"file:{path}", default={"files": {"hide": ["keys"]}}, **others)
    assert (path.read_text(), path.stat().st_ino != before.st_ino) == (refresh_token(1), is_renamed)


def test_one_from_a_pipe_is_used_and_not_saved(keymoat, world):
    path = keymoat.mkdir(keymoat.folder / "private") / "pipe"
    os.mkfifo(path)
    keymoat.start_outside(f"echo {refresh_token(0)} > {path}")
    TokenEndpoint(world)
    with start(keymoat, f"file:{path}") as inside:
        assert ask(inside).status == 200
        inside.finish()
    assert "will be lost" in inside.run.stderr
