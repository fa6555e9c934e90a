"""A lasting home keeps its fakes from run to run."""

import os

import pytest

from harness.clients import REAL_KEY, WITH_KEY, Reply, request

SEED = ".local/state/keymoat/homes.seed"


def start(keymoat, home, command='echo "$KEY"', **env):
    options = [*WITH_KEY["options"], *(["--home", home] if home else [])]
    return keymoat.start(command, options, env={**WITH_KEY["env"], **env})


def fake_of(run):
    result = run.wait()
    assert result.status == 0, result.stderr
    assert len(result.stdout.strip()) == len(REAL_KEY) and REAL_KEY not in result.stdout
    return result.stdout.strip()


@pytest.mark.both_users
def test_a_fake_saved_by_one_run_works_in_the_next_with_that_home_only(keymoat, world):
    saved = fake_of(start(keymoat, "~/a"))
    command = ["env", f"KEY={saved}", *request("curl", "https://api.example.test/", key_in="x-api-key")]
    for home, status in ("~/a", 200), ("~/b", 403), (None, 403):
        assert Reply.of(start(keymoat, home, command).wait()).status == status
    assert [each.headers["x-api-key"] for each in world.api.requests] == [REAL_KEY]
    assert (keymoat.home / SEED).stat().st_mode & 0o777 == 0o600


def test_launches_that_race_agree_however_they_spell_the_home(keymoat):
    (keymoat.folder / "link").symlink_to("home")
    homes = ["~/new/a", f"{keymoat.home}/new//a/", "../home/new/./a", f"{keymoat.folder}/link/new/a"]
    fakes = [fake_of(run) for run in [start(keymoat, home) for home in homes]]
    assert set(fakes) == {fake_of(start(keymoat, homes[0]))}
    assert sorted(os.listdir((keymoat.home / SEED).parent)) == ["homes.seed", "runs"]
    assert fake_of(start(keymoat, homes[0], XDG_STATE_HOME=str(keymoat.home / "other"))) != fakes[0]


def test_the_sandbox_cannot_read_the_seed(keymoat):
    fake_of(start(keymoat, "~/a"))
    mark = keymoat.write(keymoat.home / ".local/mark", "seen")
    command = f"cat {mark}; cat {keymoat.home / SEED} | wc -c"
    assert keymoat.run(command, ["--read", "~/.local"]).stdout == "seen0\n"
    assert keymoat.outside(command).stdout == "seen32\n"


@pytest.mark.parametrize("damage", [lambda path: path.write_text("short"), os.mkfifo], ids=["short", "fifo"])
def test_a_damaged_seed_stops_the_launch(keymoat, damage):
    keymoat.mkdir((keymoat.home / SEED).parent)
    damage(keymoat.home / SEED)
    result = start(keymoat, "~/a").wait()
    assert (result.status, result.stdout) == (125, "")
    assert "homes.seed is damaged; remove it" in result.stderr
