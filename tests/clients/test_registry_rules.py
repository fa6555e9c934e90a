"""npm and pip under `registry` rules: what they install, and what they print when they can't."""

import base64
import json
import urllib.request

from clients.hosts import NAME, URL
from clients.test_package_managers import VERDACCIO, sha256, start_verdaccio, token_of_a_new_user, wheel_of
from harness.network import TIMEOUT_S
from harness.registries import OLD, SIMPLE_JSON, hours_ago
from harness.world import API, OTHER


def sections_of(result):
    """The output of each step of a script, by its name."""
    return dict(section.split("\n", 1) for section in result.stdout.split("== ")[1:])


def script_of(**steps):
    return "\n".join(f"echo '== {name}'; {command} 2>&1; echo status $?" for name, command in steps.items())


def publish(keymoat, host, token, name, times):
    """verdaccio takes no date from a publisher, so they are written into its storage."""
    for version in times:
        keymoat.write("package/package.json", json.dumps({"name": name, "version": version}))
        keymoat.outside("tar czf package.tgz package")
        file = f"{name}-{version}.tgz"
        document = {
            "name": name, "dist-tags": {"latest": version},
            "versions": {version: {"name": name, "version": version,
                                   "dist": {"tarball": f"{URL}/{name}/-/{file}"}}},
            "_attachments": {file: {
                "data": base64.b64encode((keymoat.project / "package.tgz").read_bytes()).decode()}}}
        headers = {"content-type": "application/json", "authorization": f"Bearer {token}"}
        request = urllib.request.Request(f"{VERDACCIO}/{name}", json.dumps(document).encode(), headers,
                                         method="PUT")
        urllib.request.urlopen(request, timeout=TIMEOUT_S).close()
    stored = host.folder / f"storage/{name}/package.json"
    stored.write_text(json.dumps({**json.loads(stored.read_text()), "time": times}))


def test_npm_falls_back_to_an_old_version_and_says_why_it_gets_no_other(keymoat, host):
    start_verdaccio(host)
    token = token_of_a_new_user()
    publish(keymoat, host, token, "words", {"1.0.0": OLD, "1.1.0": hours_ago(1)})
    publish(keymoat, host, token, "wordz", {"1.0.0": OLD})
    keymoat.write(".npmrc", f"registry={URL}/\n//{NAME}/:_authToken=${{KEY}}\nupdate-notifier=false\n")
    keymoat.write("package.json", "{}")
    needs = {"dependencies": {"words": "1.1.0"}}
    keymoat.write("locked/.npmrc", (keymoat.project / ".npmrc").read_text())
    keymoat.write("locked/package.json", json.dumps(needs))
    pinned = {"version": "1.1.0", "resolved": f"{URL}/words/-/words-1.1.0.tgz"}
    keymoat.write("locked/package-lock.json",
                  json.dumps({"lockfileVersion": 3, "packages": {"": needs, "node_modules/words": pinned}}))
    keymoat.write("mine/package.json", json.dumps({"name": "words", "version": "2.0.0"}))
    rule = {"host": NAME, "registry": {"type": "npm", "min_age": "2d", "allow": ["words"]}}
    policy = {"secrets": {"KEY": {"hosts": [NAME]}},
              "tasks": {"default": {"secrets": ["KEY"], "allow": [rule]}}}

    said = sections_of(keymoat.run(
        script_of(locked="(cd locked && npm ci)", old="npm install words", new="npm install words@1.1.0",
                  unlisted="npm install wordz", publish="npm publish ./mine"),
        policy=policy, env={"KEY": token}, timeout=90))

    assert [name for name, text in said.items() if text.endswith("status 0\n")] == ["old"], said
    assert json.loads((keymoat.project / "node_modules/words/package.json").read_text())["version"] == "1.0.0"
    assert "words@1.1.0 is too new" in said["locked"] and "words@1.1.0 is too new" in said["new"]
    assert "keymoat: the package wordz is not on the allow list" in said["unlisted"]
    assert "publishing and other changes are refused" in said["publish"]
    served = host.stop_nginx()
    assert {each["target"] for each in served.where(method="GET")} == {"/words", "/words/-/words-1.0.0.tgz"}
    assert not served.where(method="PUT")


def offer(world, name, times):
    """The index is on one host and its files on another."""
    files = []
    for version, time in times.items():
        file, wheel = f"{name}-{version}-py3-none-any.whl", wheel_of(name, f"print('{version}')", version)
        world.other.on(f"/files/{file}")(lambda exchange, wheel=wheel: exchange.reply(200, wheel))
        files.append({"filename": file, "url": f"https://{OTHER}/files/{file}", "upload-time": time,
                      "hashes": {"sha256": sha256(wheel)}})
    page = json.dumps({"meta": {"api-version": "1.1"}, "name": name, "files": files}).encode()
    world.api.on(f"/simple/{name.replace('_', '-')}/")(
        lambda exchange: exchange.reply(200, page, {"content-type": SIMPLE_JSON}))


def test_pip_falls_back_to_an_old_version_and_says_why_it_gets_no_other(keymoat, world):
    offer(world, "greeter", {"1.0": OLD, "2.0": hours_ago(1)})
    offer(world, "greeter_fresh", {"1.0": hours_ago(1)})
    offer(world, "greter", {"1.0": OLD})
    rule = {"host": API, "registry": {"type": "pypi", "min_age": "2d", "allow": ["greeter*"]}}
    install = ("PIP_CONFIG_FILE=/dev/null /usr/bin/python3 -m pip install --disable-pip-version-check "
               f"--target . --index-url https://{API}/simple")

    result = keymoat.run(
        script_of(old=f"{install} greeter && /usr/bin/python3 -m greeter", fresh=f"{install} Greeter_Fresh",
                  unlisted=f"{install} greter",
                  direct=f"{install} https://{OTHER}/files/greeter-2.0-py3-none-any.whl")
        + f"\n{install} greeter==2.0", policy={"tasks": {"default": {"allow": [rule]}}}, timeout=90)

    said = sections_of(result)
    assert said["old"].endswith("1.0\nstatus 0\n"), said
    assert "keymoat: no release of greeter-fresh is old enough" in said["fresh"]
    assert "keymoat: the package greter is not on the allow list" in said["unlisted"]
    assert "403 Client Error: keymoat: greeter-2.0-py3-none-any.whl is too new" in said["direct"]
    assert result.status == 1 and "hidden: greeter-2.0-py3-none-any.whl is too new" in result.stderr
    assert [request.path for request in world.other.requests] == ["/files/greeter-1.0-py3-none-any.whl"]
    assert "/simple/greter/" not in [request.path for request in world.api.requests]
