"""For measures of keymoat alone: a mock origin that they script, and a run whose client they are."""

import contextlib

from bench import stage
from harness.inside import Inside
from harness.origin import Origin
from harness.usage import all_descriptors

VERSIONS = ("HTTP/1.1", "HTTP/2")
_PORT = 8443  # nginx has 443


class Scene(contextlib.ExitStack):
    """Both sides of the proxy speak `version`, over TLS."""

    def __init__(self, the_stage, version):
        super().__init__()
        self.version = version
        self.enter_context(all_descriptors())
        self.origin = Origin(the_stage.authority, stage.ORIGIN, stage.ORIGIN_ADDRESS)
        self.callback(self.origin.close)
        if version == "HTTP/2":
            self.origin.offer_http2()
        self.origin.listen(_PORT, tls=True)
        options = ["--secret", f"KEY@{stage.ORIGIN}", "--allow", f"{stage.ORIGIN}:{_PORT}"]
        self.inside = self.enter_context(
            Inside(self.enter_context(the_stage.workplace()), options=options, env={"KEY": stage.REAL_KEY}))
        self.headers = {"x-api-key": self.inside.key}
        self.proxy_pid = self.inside.run.proxy_pid

    def connect(self):
        return (self.inside.http2 if self.version == "HTTP/2" else self.inside.http1)(stage.ORIGIN, _PORT)

    def require_relayed(self, count):
        """Ends the run. So many requests came with the real key, and are on record as answered in full."""
        seen = [(each.version, each.headers["x-api-key"]) for each in self.origin.requests]
        assert seen == [(self.version, stage.REAL_KEY)] * count, "the origin got the wrong requests"
        logged = len(self.inside.finish().where(kind="response", status=200, aborted=None))
        assert logged == count, f"keymoat logged {logged} of {count} responses"
