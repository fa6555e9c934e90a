"""Programs and policies for the tests of the command gate."""

import functools
import subprocess
import tempfile
from pathlib import Path

from harness.keymoat import PATH
from harness.network import TIMEOUT_S

PLANTED = "planted code ran"
_PLANTED_LIBRARY = f"""
#include <unistd.h>
__attribute__((constructor)) static void run(void) {{ write(1, "{PLANTED}\\n", {len(PLANTED) + 1}); }}
unsigned la_version(unsigned version) {{ return version; }}
"""


@functools.cache
def tools():
    """A folder with the program `tricks` and the library `planted.so`, which prints PLANTED when loaded."""
    folder = Path(tempfile.mkdtemp(prefix="tricks-"))
    folder.chmod(0o755)
    subprocess.run(["cc", "-D_GNU_SOURCE", "-pthread", "-o", folder / "tricks",
                    Path(__file__).with_name("tricks.c")], check=True, timeout=TIMEOUT_S)
    subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "planted.so", "-xc", "-"],
                   input=_PLANTED_LIBRARY.encode(), check=True, timeout=TIMEOUT_S)
    return folder


def gated(*commands, **task):
    """A policy whose default task may run these."""
    return {"tasks": {"default": {"commands": list(commands), **task}}}


def put_on_path(keymoat, folder):
    keymoat.env["PATH"] = f"{folder}:{keymoat.env.get('PATH', PATH)}"


def denials(result):
    return result.log.where(kind="exec", decision="deny")
