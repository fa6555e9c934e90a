"""Fixtures that add a package, a container runtime and a cluster to those of the end-to-end tests."""

import json
import os
from pathlib import Path

import pytest

from deploy.cluster import Cluster
from deploy.containers import Runtime
from deploy.machine import REPOSITORY, Machine, output_of
from e2e.conftest import *  # noqa: F401, F403 (pytest finds fixtures and hooks by their names here)
from harness.keymoat import installed_binary

IMAGE = REPOSITORY / "build/image"


@pytest.fixture(scope="session")
def package():
    """The .deb that lies beside the binary under test."""
    version = output_of(installed_binary(), "--version").split()[1]
    architecture = output_of("dpkg", "--print-architecture").strip()
    path = Path(os.environ["KEYMOAT_BINARY"]).with_name(f"keymoat_{version}_{architecture}.deb")
    assert path.exists(), f"{path} is missing; `make test-deploy` builds it"
    return path


@pytest.fixture(scope="session")
def as_root():
    if os.geteuid() != 0:
        pytest.skip("only root can lay an overlay on this machine's files, and start containers there")


@pytest.fixture
def machine(as_root):
    """A throwaway copy of this machine."""
    with Machine("/") as fresh:
        yield fresh


@pytest.fixture(scope="session")
def installed(as_root, package, ca):
    """A copy that has the package, and that tests share."""
    with Machine("/") as fresh:
        fresh.install(package)
        fresh.trust(ca)
        yield fresh


@pytest.fixture(scope="session")
def image(as_root, ca):
    """A copy of the image that deploy/Containerfile makes."""
    assert (IMAGE / "image.json").exists(), f"{IMAGE} is missing; `make test-deploy` builds it"
    with Machine(IMAGE / "root") as fresh:
        fresh.trust(ca)
        yield fresh


@pytest.fixture(scope="session")
def image_settings(image):
    return json.loads((IMAGE / "image.json").read_text())["OCIv1"]["config"]


@pytest.fixture
def runtime(image):
    with Runtime(image.root) as fresh:
        yield fresh


@pytest.fixture(scope="session")
def cluster(ca):
    with Cluster(ca) as fresh:
        fresh.start()
        fresh.add_namespace("keymoat", "restricted")
        fresh.add_namespace("agents", "restricted")
        fresh.add_namespace("sandboxes", "privileged")
        yield fresh
