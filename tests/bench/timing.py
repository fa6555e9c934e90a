"""Times a whole command, without the harness's threads and polling."""

import os
import select
import subprocess
import time

_PATIENCE_S = 300


def wall_s(workplace, argv, **env):
    """It gets the system's trust store, not the tests' small one."""
    env = {name: value for name, value in {**workplace.env, **env}.items() if name != "SSL_CERT_FILE"}
    with open(workplace.folder / "output", "w+") as output:
        began = time.perf_counter()
        child = subprocess.Popen(argv, env=env, cwd=workplace.project, stdin=subprocess.DEVNULL,
                                 stdout=output, stderr=output, start_new_session=True)
        with open(os.pidfd_open(child.pid)) as end:
            select.select([end], [], [], _PATIENCE_S)
        spent_s = time.perf_counter() - began
        child.kill()
        output.seek(0)
        assert child.wait() == 0, f"{argv} failed: {output.read()}"
    return spent_s
