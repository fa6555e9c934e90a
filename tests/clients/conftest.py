"""Fixtures that add real servers and npm packages to those of the end-to-end tests."""

import contextlib
import shutil
import subprocess
from pathlib import Path

import pytest

from clients.hosts import Host
from e2e.conftest import *  # noqa: F401, F403 (pytest finds fixtures and hooks by their names here)
from harness.keymoat import Keymoat
from harness.process import ordinary_user

HERE = Path(__file__).resolve().parent
NODE_MODULES = HERE.parents[1] / "build/npm/node_modules"


@pytest.fixture(scope="session")
def kit():
    """A project that any user can read, with `programs`, `servers` and `node_modules`."""
    assert NODE_MODULES.is_dir(), f"{NODE_MODULES} is missing; `make test-clients` installs it"
    folder = Path("/tmp/kit")
    folder.mkdir()
    subprocess.run(["cp", "-r", "--no-preserve=mode", HERE / "programs", HERE / "servers", folder],
                   check=True)
    # The agents' programs are 700 MB, and run from where they are.
    shutil.copytree(NODE_MODULES, folder / "node_modules", symlinks=True,
                    ignore=shutil.ignore_patterns("claude-code-*", "codex-*"))
    subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
    return folder


@pytest.fixture
def host(ca, world, kit):
    """The machine behind app.example.test, with no server on it yet."""
    with contextlib.closing(Keymoat(ca, ordinary_user())) as workplace:
        yield Host(workplace, world, ca, kit)
