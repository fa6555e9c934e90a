"""What the tests of the sandbox's files have in common."""

SECRET = "made-up-key-0123456789abcdef"


def files(**entries):
    return {"tasks": {"default": {"files": entries}}}


def key_policy(path):
    return {"secrets": {"KEY": {"from": f"file:{path}", "hosts": ["api.example.test"]}},
            "tasks": {"default": {"secrets": ["KEY"]}}}


def assert_blocked(keymoat, *attempts, options=(), policy=None, audit=None, **settings):
    """Each attempt fails inside, all in one run, and then succeeds outside."""
    script = "".join(f"({each}) >/dev/null || echo {number}\n" for number, each in enumerate(attempts))
    result = keymoat.run(script, options, policy=policy, **({"audit": audit} if audit else {}), **settings)
    passed = [each for number, each in enumerate(attempts) if str(number) not in result.stdout.split()]
    assert (result.status, passed) == (0, []), result
    for each in attempts:
        assert keymoat.outside(each, **settings).status == 0, each


def assert_stops(result, *causes):
    assert (result.status, result.stdout) == (125, "") and all(each in result.stderr for each in causes), result


def assert_undone(keymoat, path, make=None, **settings):
    """The command makes `path` and waits until it is gone. Its content is kept under another name."""
    make = make or f"mkdir -p $(dirname {path}) && echo planted > {path}"
    result = keymoat.run(f"{make} && while test -e {path}; do sleep 0.01; done", **settings)
    assert result.status == 0 and path in result.stderr, result
    assert path in result.log.one(kind="alert", signal="files", action="alert")["reason"]
    folder = settings.get("cwd", keymoat.project)
    assert not (folder / path).exists() and list(folder.rglob("*.keymoat-*"))
