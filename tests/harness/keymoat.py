"""Runs the keymoat under test as a user would, in a fresh home and project."""

import functools
import itertools
import json
import os
import re
import shutil
import signal
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from harness.log import Log
from harness.network import TIMEOUT_S
from harness.process import Process, Result

PATH = "/usr/local/bin:/usr/bin:/bin"
PROXY, KEEPER = "keymoat-proxy", "keymoat-keeper"
_FRESH_FILE = object()
_CRASH_SIGNALS = (signal.SIGILL, signal.SIGTRAP, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGSEGV,
                  signal.SIGSYS)
# Confined processes can't write a report file, so standard error is the only witness.
_CRASH_REPORT = re.compile("|".join([
    r"\w+Sanitizer", r": runtime error: ", r"\*\*\* .* \*\*\*: terminated", r"Assertion .* failed",
    r"(malloc|free|realloc)\(\): ", r"double free or corruption", r"keymoat: internal error",
    r"keymoat: .* died of signal (?!9 )"]))
# These are also what a test causes by killing a helper.
_LOST_HELPER = re.compile(
    r"lost the proxy|keeper process has ended|keymoat: .* (died of signal 9 |failed with status)")


@functools.cache
def installed_binary():
    """A copy of $KEYMOAT_BINARY that any user can run."""
    folder = Path(tempfile.mkdtemp(prefix="bin-"))
    folder.chmod(0o755)
    binary = shutil.copyfile(os.environ["KEYMOAT_BINARY"], folder / "keymoat")
    binary.chmod(0o755)
    return binary


def has_crashed(process):
    return bool(-(process.status or 0) in _CRASH_SIGNALS or _CRASH_REPORT.search(process.stderr)
                or (_LOST_HELPER.search(process.stderr) and not process.may_be_disturbed))


def _argv_of(command):
    return ["sh", "-c", command] if isinstance(command, str) else list(command)


@dataclass
class RunResult(Result):
    log_paths: list = field(repr=False)

    @functools.cached_property
    def log(self):
        return Log.read(*self.log_paths)


class Run(Process):
    """A `keymoat run` in the background. Ask for its children once the command has printed something."""

    def __init__(self, argv, find_logs, **settings):
        super().__init__(argv, **settings)
        self._find_logs = find_logs

    @property
    def proxy_pid(self):
        return self.child(PROXY)

    @property
    def keeper_pid(self):
        return self.child(KEEPER)

    @property
    def log(self):
        return Log.read(*self._find_logs())

    def wait_for_record(self, timeout=TIMEOUT_S, **fields):
        """The first record with these values, once there is one."""
        deadline = time.monotonic() + timeout
        while not (found := self.log.where(**fields)):
            assert time.monotonic() < deadline, f"no record has {fields} in:\n{self.log.text}\nof {self}"
            time.sleep(0.01)
        return found[0]

    def wait(self, input=b"", timeout=TIMEOUT_S):
        return RunResult(**vars(super().wait(input, timeout)), log_paths=self._find_logs())


class ServerProcess(Run):
    """A `keymoat serve`, with its `socket`, `policy_path`, `log_path` and `log`."""

    def __init__(self, keymoat, argv, **settings):
        self._keymoat = keymoat
        self.socket, self.policy_path, self.log_path = (
            Path(argv[argv.index(option) + 1]) for option in ("--socket", "--policy", "--audit"))
        super().__init__(argv, lambda: [self.log_path], **settings)

    def start(self, command, options=(), **settings):
        """A run under it. The setting `user` is another caller's id."""
        return self._keymoat.start_under(self, command, options, **settings)

    def run(self, command, options=(), **settings):
        return self.start(command, options, **settings).wait()

    def cli(self, command, *arguments, **settings):
        """An operator's command, such as `ps`, with --socket."""
        return self._keymoat.cli(command, "--socket", self.socket, *arguments, **settings)

    def wait_to_say(self, pattern, times=1):
        def has_said():
            return len(re.findall(pattern, self.stderr)) >= times

        with self._changed:
            self._changed.wait_for(lambda: has_said() or "stderr" not in self._open, TIMEOUT_S)
        assert has_said(), f"no {pattern!r} from {self}"

    def reload(self, policy=None):
        """Rewrites the policy, if one is given, and sends SIGHUP. True if the server took it."""
        outcome = "reloaded the policy|did not reload"
        before = len(re.findall(outcome, self.stderr))
        if policy is not None:
            self._keymoat.write_policy(policy).replace(self.policy_path)
        self.signal(signal.SIGHUP)
        self.wait_to_say(outcome, before + 1)
        return re.findall(outcome, self.stderr)[before] != "did not reload"

    def stop(self):
        """Ends the runs that are left, and the server."""
        self.signal(signal.SIGTERM)
        self.wait_to_say("draining")
        self.signal(signal.SIGTERM)
        return self.wait()


class Keymoat:
    """`folder` holds `home` and `project`, the working directory; all belong to `user`.

    A command is a list of words, or text for `sh -c`. `env` adds to the environment, and a value of None
    removes a variable. Other settings, such as `cwd`, `stdin` or `pass_fds`, go to subprocess.Popen.
    """

    def __init__(self, authority, user):
        self.user = user
        self.folder = self._give(Path(tempfile.mkdtemp(prefix="test-")))
        self.folder.chmod(0o755)
        self.home = self.mkdir(self.folder / "home")
        self.project = self.mkdir(self.folder / "project")
        self.env = {"PATH": PATH, "HOME": str(self.home), "SSL_CERT_FILE": str(authority.path)}
        self._numbers = itertools.count(1)
        self._keymoats = []
        self._controls = []

    @property
    def binary(self):
        return installed_binary()

    def run(self, command, options=(), *, input=b"", timeout=TIMEOUT_S, **settings):
        """`start`, then wait: gives `status`, `stdout`, `stderr` and `log`."""
        return self.start(command, options, **settings).wait(input, timeout)

    def start(self, command, options=(), *, policy=None, audit=_FRESH_FILE, **settings):
        """Starts `keymoat run`. `audit` is the log's path: a new file by default, None for keymoat's own."""
        if audit is _FRESH_FILE:
            audit = self.mkdir(self.folder / "logs") / f"{next(self._numbers)}.jsonl"
        argv = [self.binary, "run", *self._policy_option(policy), *(["--audit", audit] if audit else []),
                *options, "--", *_argv_of(command)]
        self._keymoats.append(Run(argv, lambda: self._logs(audit), **self._settings(**settings)))
        return self._keymoats[-1]

    def serve(self, policy, options=(), *, workers=2, **settings):
        """Starts `keymoat serve`, and gives a ServerProcess once it serves."""
        folder = self.mkdir(self.folder / f"server-{next(self._numbers)}")
        path = policy if isinstance(policy, Path) else self.write_policy(policy)
        argv = [self.binary, "serve", "--policy", path,
                *([] if "--socket" in options else ["--socket", folder / "socket"]),
                *([] if "--audit" in options else ["--audit", folder / "log.jsonl"]),
                *(["--workers", workers] if workers else []), *options]
        self._keymoats.append(ServerProcess(self, argv, **self._settings(**{"cwd": folder, **settings})))
        self._keymoats[-1].wait_to_say("serving on")
        return self._keymoats[-1]

    def start_under(self, server, command, options=(), **settings):
        """Starts `keymoat run --socket`. Its `log` is the server's whole log."""
        argv = [self.binary, "run", "--socket", server.socket, *options, "--", *_argv_of(command)]
        self._keymoats.append(Run(argv, lambda: [server.log_path], **self._settings(**settings)))
        return self._keymoats[-1]

    def cli(self, *arguments, policy=None, input=b"", timeout=TIMEOUT_S, **settings):
        """Runs keymoat with any arguments; a `policy` is named after the first."""
        argv = [self.binary, *arguments[:1], *self._policy_option(policy), *arguments[1:]]
        self._keymoats.append(Process(argv, **self._settings(**settings)))
        return self._keymoats[-1].wait(input, timeout)

    def outside(self, command, *, input=b"", timeout=TIMEOUT_S, **settings):
        """The control: runs a command as the same user in the same place, without keymoat."""
        return self.start_outside(command, **settings).wait(input, timeout)

    def start_outside(self, command, **settings):
        self._controls.append(Process(_argv_of(command), **self._settings(**settings)))
        return self._controls[-1]

    def write(self, path, content, mode=0o644):
        """Makes a file of the user's, and its folders. A relative path starts at the project."""
        path = self.project / path
        self.mkdir(path.parent)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        self._give(path).chmod(mode)
        return path

    def mkdir(self, path):
        path = path if os.path.isabs(path) else self.project / path
        for folder in reversed([Path(path), *Path(path).parents]):
            if not folder.exists():
                folder.mkdir()
                self._give(folder)
        return Path(path)

    def write_policy(self, policy):
        """Writes YAML text, or a dict (which gets `version: 1`), where the sandbox can't reach it."""
        text = json.dumps({"version": 1, **policy}, indent=1) if isinstance(policy, dict) else policy
        return self.write(self.folder / "policies" / f"{next(self._numbers)}.yaml", text)

    def close(self):
        """Ends what still runs, and fails if any process of keymoat crashed or tripped a sanitizer."""
        for process in reversed(self._controls + self._keymoats):  # a run before its server
            process.kill()
        for process in self._keymoats:
            assert not has_crashed(process), f"{process.argv} crashed ({process.status}):\n{process.stderr}"

    def _give(self, path):
        if self.user != os.geteuid():
            os.chown(path, self.user, self.user)
        return path

    def _policy_option(self, policy):
        if policy is None:
            return []
        return ["--policy", policy if isinstance(policy, Path) else self.write_policy(policy)]

    def _logs(self, audit):
        return [self.project / audit] if audit else sorted(self.home.glob(".local/state/keymoat/*.jsonl"))

    def _settings(self, env=None, **popen):
        merged = {name: value for name, value in {**self.env, **(env or {})}.items() if value is not None}
        return {"env": merged, "cwd": self.project, "user": self.user, **popen}
