"""The Compose example: Compose itself reads it, and runc then starts each service as it is described."""

import dataclasses
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from deploy.containers import Container, Runtime, until
from deploy.machine import DEPLOY, conda_program, new_folder
from harness.clients import REAL_KEY
from harness.process import Process

GITHUB = "api.github.com"


def read_by_compose(folder):
    return Process([conda_program("docker-compose"), "config", "--format", "json"], cwd=folder,
                   env={"HOME": str(new_folder("home-"))}).wait()


@pytest.fixture
def folder():
    """A copy of the example, with a key."""
    copy = shutil.copytree(DEPLOY / "compose", new_folder("example-") / "compose",
                           ignore=shutil.ignore_patterns("keys"))
    (copy / "keys").mkdir(mode=0o700)
    (copy / "keys/github").write_text(REAL_KEY)
    for path in filter(Path.is_file, copy.rglob("*")):
        path.chmod(0o644)
    return copy


@pytest.fixture
def project(folder):
    result = read_by_compose(folder)
    assert (result.status, result.stderr) == (0, "")
    return json.loads(result.stdout)


def container_of(service, project, volumes, image_settings):
    mounts = {each["target"]: (volumes.get(each["source"]) or Path(each["source"]), each.get("read_only"))
              for each in service["volumes"]}
    for secret in service.get("secrets", []):
        mounts[secret["target"]] = Path(project["secrets"][secret["source"]]["file"]), True
    for path in service.get("tmpfs", []):
        mounts[path] = new_folder("tmpfs-"), False
        os.chmod(mounts[path][0], 0o1777)
    words = (service.get("entrypoint") or image_settings["Entrypoint"]) + service["command"]
    env = dict(each.split("=", 1) for each in image_settings["Env"]) | service.get("environment", {})
    assert service["cap_drop"] == ["ALL"]
    return Container([word.replace("$$", "$") for word in words], env, *map(int, service["user"].split(":")),
                     mounts, is_read_only=service["read_only"], capabilities=service.get("cap_add", []))


def test_compose_refuses_a_misspelt_copy(folder):
    path = folder / "compose.yaml"
    path.write_text(path.read_text().replace("internal:", "infernal:"))
    result = read_by_compose(folder)
    assert result.status != 0 and "infernal" in result.stderr


def test_only_keymoat_has_the_key_and_a_way_out(project):
    for name, service in project["services"].items():
        is_shut_in = all(project["networks"][each].get("internal") for each in service.get("networks", []))
        assert is_shut_in == ("secrets" not in service) == (name != "keymoat")
    agent = project["services"]["agent"]
    assert list(agent["networks"]) == ["agents"]
    assert [each["source"] for each in agent["volumes"]] == ["agent"]


def test_the_services_do_the_main_job_through_the_judge(project, runtime, image_settings, installed, world):
    github = world.add_origin(GITHUB)
    volumes = {name: new_folder("volume-") for name in project["volumes"]}
    for address in re.findall(r'"ipv4_address": "(.*?)"', json.dumps(project)):
        world.add_address(address)
    containers = {name: container_of(service, project, volumes, image_settings)
                  for name, service in project["services"].items()}

    def run(name, **changes):
        result = runtime.start(dataclasses.replace(containers[name], **changes)).wait()
        assert result.status == 0, result
        return result.stdout

    def start(name, runtime):
        process = runtime.start(containers[name])
        check = project["services"][name]["healthcheck"]["test"][1:]
        until(lambda: process.execute(check).status == 0, process)

    with Runtime(installed.root) as with_mitmproxy:  # Debian's, in place of the judge's image
        run("setup")
        start("judge", with_mitmproxy)
        run("keymoat", argv=["keymoat", "check"])
        start("keymoat", runtime)
        for _ in range(2):  # as for each `docker compose run`
            run("setup")
            run("token")
            shown = run("agent")
            assert github.greeting in shown and "judge-denied" in shown and REAL_KEY not in shown
    assert [(each.path, each.headers["authorization"]) for each in github.requests] == [
        ("/user", f"Bearer {REAL_KEY}")] * 2
