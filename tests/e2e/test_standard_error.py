"""The launcher shares standard error with the sandbox, which must gain no hold on it by that."""

import json
import os
import resource
import signal

import pytest

from harness.terminal import wait_until

pytestmark = pytest.mark.both_users

# While it waits for the socket, the call holds the pipe's lock, and no signal frees another writer.
LOCKS_THE_PIPE = """
import os, socket, threading, time
silent, peer = socket.socketpair()
holder = threading.Thread(target=os.splice, args=(silent.fileno(), 2, 1), daemon=True)
holder.start()
arguments = [hex(silent.fileno()), "0x0", "0x2"]
while open(f"/proc/self/task/{holder.native_id}/syscall").read().split()[1:4] != arguments:
    time.sleep(0.01)
for attempt in os.chroot, os.chroot, lambda _: os.execv("/bin/true", ["true"]):
    try:
        attempt("/")
    except PermissionError:
        pass
"""


def test_a_pipe_that_the_sandbox_keeps_locked_does_not_halt_the_launcher(keymoat):
    result = keymoat.run(["python3", "-ISc", LOCKS_THE_PIPE], ["--cap", "wall=10s"])
    assert result.status == 0 and "alert: denied_syscalls" in result.stderr


@pytest.mark.parametrize("ending", ["read", "signal"])
def test_a_full_pipe_holds_up_neither_the_record_nor_the_result_nor_a_signal(keymoat, ending):
    path = keymoat.project / "result.json"
    fill = ("import os; os.set_blocking(2, False); os.write(2, bytes(1 << 20)); os.set_blocking(2, True); "
            "os.chroot('/')")
    policy = {"tasks": {"default": {"monitor": {"denied_syscalls": {"action": "kill"}}}}}
    reader, writer = os.pipe()
    with open(reader, "rb") as pipe:
        run = keymoat.start(["python3", "-ISc", fill], ["--result", path], stderr=writer, policy=policy)
        os.close(writer)
        run.wait_for_record(kind="exit", cause="monitor")
        wait_until(lambda: path.read_text().endswith("\n"))
        assert json.loads(path.read_text())["cause"] == "monitor"
        if ending == "signal":
            run.signal(signal.SIGTERM)
        else:
            assert b"the proxy ended the run" in pipe.read()
        assert run.wait().status == 137


def test_an_offset_past_the_limit_on_file_size_does_not_kill_the_launcher(keymoat):
    with open(keymoat.folder / "errors", "wb") as errors:
        result = keymoat.run(
            ["python3", "-ISc", "import os; os.lseek(2, 1 << 30, 0); os.chroot('/')"], stderr=errors,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 29, 1 << 29)))
    assert result.log.one(kind="alert") and result.log.one(kind="exit")["cause"] == "exit"
