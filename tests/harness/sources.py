"""What the tests of key sources have in common."""

from harness.world import API

FIRST, SECOND, THIRD = (f"made-up-{word}-key-0123456789abcdefghij" for word in ("first", "second", "third"))


def policy_from(source, task=None, others=None, **secret):
    """KEY is the default task's secret. `others` maps the secrets of no task to their sources."""
    secrets = {name: {"from": each, "hosts": [API]} for name, each in (others or {}).items()}
    return {"secrets": {"KEY": {"from": source, "hosts": [API], **secret}, **secrets},
            "tasks": {"default": {"secrets": ["KEY"], "allow": [API], **(task or {})}}}


def private(keymoat, name, content, mode=0o600):
    """A file of the user's, where no sandbox sees anything."""
    return keymoat.write(keymoat.folder / "private" / name, content, mode)


def replace(keymoat, path, content):
    keymoat.write(path.with_name("draft"), content, 0o600).rename(path)


def ask(inside, path="/"):
    return inside.http1().ask(path, headers={"x-api-key": inside.key})


def key_sent(inside, world):
    """The key that the origin gets for the run's fake."""
    assert ask(inside).status == 200
    return world.api.requests[-1].headers["x-api-key"]


def key_read(keymoat, world, policy, **settings):
    """The same, in a run of its own."""
    result = keymoat.run(f'curl -fsS -H "x-api-key: $KEY" https://{API}/', policy=policy, **settings)
    assert result.status == 0, result
    return world.api.requests[-1].headers["x-api-key"]
