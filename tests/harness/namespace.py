"""Network namespaces that a test makes, as a container engine would, and `keymoat attach` on them."""

import contextlib
import itertools
import os
import select
import signal
from pathlib import Path

from harness.cgroups import until
from harness.keymoat import has_crashed
from harness.log import Log
from harness.network import TIMEOUT_S
from harness.process import descendants

HOLDER = "keymoat-holder"
PATIENT = "export RES_OPTIONS=timeout:30; "  # the sealed network's resolv.conf waits for a second
NO_POWERS = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


def variables_of(text):
    return dict(line.split("=", 1) for line in text.splitlines())


class Namespace:
    """A process that does nothing in network and mount namespaces of its own. An ordinary user's has a user
    namespace too. `under` is a command that starts it, and `env` its environment."""

    def __init__(self, keymoat, under=NO_POWERS, **settings):
        self._keymoat = keymoat
        self._is_rootless = keymoat.user != 0
        unshare = ["unshare", "--net", "--mount", *["--map-root-user"] * self._is_rootless]
        self.process = keymoat.start_outside([*unshare, *under, "cat"], **settings)
        self.process.write("ready\n")
        assert self.process.read_line() == "ready"
        self.pid = self.process.pid

    def start(self, command, pid=None, **settings):
        """Starts a shell command in it, or in the network of another `pid` there, with all capabilities."""
        user = ["--user", "--preserve-credentials"] * self._is_rootless
        return self._keymoat.start_outside(["nsenter", "--target", pid or self.pid, *user, "--net", "--mount",
                                            "--wd", "sh", "-c", PATIENT + command], **settings)

    def run(self, command, pid=None, **settings):
        return self.start(command, pid, **settings).wait()

    def do(self, command, pid=None, **settings):
        """The output of a command that must succeed."""
        result = self.run(f"PATH=$PATH:/usr/sbin:/sbin; set -e; {command}", pid, **settings)
        assert result.status == 0, result
        return result.stdout

    def state(self):
        """All that `attach` could change."""
        return self.do("ip -brief link; ip -brief address; ip -4 route show table all; nft list ruleset;"
                       "ss -Hlntuw0")


class Attachment:
    """A holder that `keymoat attach` left behind: `variables`, `log`, `stderr`, `pid`, `wait()`."""

    def __init__(self, result, pid, read_log, errors):
        self.variables = variables_of(result.stdout)
        self.pid, self._read_log, self._errors = pid, read_log, errors
        self._handle = os.pidfd_open(pid)

    @property
    def log(self):
        return self._read_log()

    @property
    def stderr(self):
        return self._errors.read_text()

    def wait_for_record(self, **fields):
        until(lambda: self.log.where(**fields))
        return self.log.where(**fields)[0]

    def signal(self, number):
        signal.pidfd_send_signal(self._handle, number)

    def wait(self):
        """Gives the log once the holder is gone."""
        assert select.select([self._handle], [], [], TIMEOUT_S)[0], f"the holder lives on: {self.stderr}"
        return self.log

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            self.signal(signal.SIGTERM)
            self.signal(signal.SIGCONT)
        self.wait()
        os.close(self._handle)


def holders():
    return {pid for pid, name in descendants(1).items() if name == HOLDER}


class Attacher:
    """Runs `keymoat attach`, and at the end stops the holders and checks that nothing crashed."""

    def __init__(self, keymoat):
        self._keymoat = keymoat
        self._numbers = itertools.count(1)
        self._attachments = []

    def __call__(self, target, *options, server=None, **settings):
        """`target` is a Namespace or a path. With `--socket`, `server` is the one behind it."""
        errors = self._keymoat.write(self._keymoat.folder / f"attach-{next(self._numbers)}.err", "")
        audit = errors.with_suffix(".jsonl")
        if server is None:
            options = ["--audit", audit, *options]
        before = holders()
        with errors.open("a") as stream:
            result = self._keymoat.cli("attach", *self._name(target), *options, stderr=stream, **settings)
        assert result.status == 0, errors.read_text()
        (pid,) = holders() - before
        self._attachments.append(Attachment(result, pid, lambda: server.log if server else Log.read(audit),
                                            errors))
        return self._attachments[-1]

    def refusal(self, target, *options, status=1, **settings):
        """What it says when it fails, as it must."""
        result = self._keymoat.cli("attach", *self._name(target), *options, **settings)
        assert (result.status, result.stdout) == (status, ""), result
        return result.stderr

    def close(self):
        for attachment in self._attachments:
            attachment.close()
            attachment.status, attachment.may_be_disturbed = 0, True
            assert not has_crashed(attachment), attachment.stderr

    @staticmethod
    def _name(target):
        return ["--netns", target] if isinstance(target, (str, Path)) else ["--pid", str(target.pid)]
