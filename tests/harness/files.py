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
