"""The person in the second terminal."""

import json

from harness.terminal import wait_until


class Operator:
    """Uses the `cli` of a Keymoat, for lone runs, or of a ServerProcess."""

    def __init__(self, owner, **settings):
        self._owner, self._settings = owner, settings

    def cli(self, *arguments):
        return self._owner.cli(*arguments, **self._settings)

    def pending(self):
        result = self.cli("pending", "--json")
        assert result.status == 0, result
        return [json.loads(line) for line in result.stdout.splitlines()]

    def wait_for(self, count):
        """What is pending, oldest first, once there are exactly so many."""
        found = []

        def has_count():
            found[:] = self.pending()
            return len(found) == count

        wait_until(has_count)
        return found

    def answer(self, *words):
        """Gives `approve` or `deny`, with any options, to the one pending approval, and returns that."""
        [entry] = self.wait_for(1)
        result = self.cli(*words, entry["id"])
        assert result.status == 0, result
        return entry
