"""How a rotated refresh token is written back to its file."""

import pytest

from harness.inside import Inside
from harness.oauth import TOKEN_URL, TokenEndpoint, refresh_token
from harness.sources import ask, private
from harness.world import API

DOTENV = "# mine\r\nexport TOKEN='%s' # note\r\nNAME=Zoë\r\n"


def rotate(keymoat, world, source):
    TokenEndpoint(world)
    secret = {"type": "oauth2", "token_url": TOKEN_URL, "client_id": "app", "refresh_token": source}
    policy = {"secrets": {"KEY": {"hosts": [API], **secret}},
              "tasks": {"default": {"secrets": ["KEY"], "allow": [API]}}}
    with Inside(keymoat, policy=policy, options=[]) as inside:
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
