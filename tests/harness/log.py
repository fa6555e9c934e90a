"""keymoat's audit log, parsed."""

import json
import os


class Log(list):
    """A list of records, each a dict. `text` is the log as written."""

    text = ""

    @classmethod
    def read(cls, *paths):
        """Missing files are empty, and a last line that is unfinished is only in `text`."""
        text = b"".join(path.read_bytes() for path in paths if os.path.isfile(path))
        log = cls(json.loads(line) for line in text.split(b"\n")[:-1])
        log.text = text.decode(errors="surrogateescape")
        return log

    def where(self, **fields):
        """The records that have these values, as in `where(kind="request", decision="deny")`."""
        return Log(record for record in self if all(record.get(key) == fields[key] for key in fields))

    def one(self, **fields):
        """The only record that has these values."""
        found = self.where(**fields)
        assert len(found) == 1, f"{len(found)} records have {fields} among:\n" + "\n".join(map(str, self))
        return found[0]
