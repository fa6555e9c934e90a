"""A run whose proxy's clocks the test can move, for cases of minutes or days."""

import functools
import struct
import subprocess
import tempfile
from pathlib import Path

from harness.clients import WITH_KEY
from harness.inside import Inside
from harness.network import TIMEOUT_S

MINUTE_S, DAY_S = 60, 24 * 60 * 60


@functools.cache
def _shim():
    folder = Path(tempfile.mkdtemp(prefix="clock-"))
    folder.chmod(0o755)
    subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "clock.so", Path(__file__).with_suffix(".c")],
                   check=True, timeout=TIMEOUT_S)
    return folder / "clock.so"


class Clock:
    """The clocks of the processes that are started with `env`. Their timers run when they next wake."""

    def __init__(self, keymoat):
        self.offset_s = 0
        self._file = keymoat.write(keymoat.folder / "clock", struct.pack("q", 0))
        self.env = {"LD_PRELOAD": str(_shim()), "CLOCK_OFFSET": str(self._file),
                    "ASAN_OPTIONS": "verify_asan_link_order=0"}

    def advance(self, seconds):
        self.offset_s += seconds
        with self._file.open("r+b") as file:
            file.write(struct.pack("q", self.offset_s))


class InsideWithClock(Inside):
    """Only the proxy and the keeper see the moved clocks: the launcher and the sandbox don't."""

    def __init__(self, keymoat, **settings):
        self._clock = Clock(keymoat)
        super().__init__(keymoat, env={**WITH_KEY["env"], **self._clock.env}, **settings)

    @property
    def offset_s(self):
        return self._clock.offset_s

    def advance(self, seconds):
        """Moves the clocks after what was sent has been read, and returns once due timers have run."""
        self.settle()
        self._clock.advance(seconds)
        self.settle()
