"""apt, pip and npm fetch packages from repositories that want a key."""

import hashlib
import io
import json
import urllib.request
import zipfile

import pytest

from clients.hosts import NAME, URL, WITH_KEY, basic, demand
from harness.clients import output_of
from harness.network import TIMEOUT_S

DEBS = {f"tool{number}": bytes([number]) * 200_000 for number in range(5)}
VERDACCIO = "http://127.0.0.1:4873"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def publish_apt_repository(host):
    index = "".join(f"Package: {name}\nVersion: 1\nArchitecture: all\nFilename: {name}.deb\n"
                    f"Size: {len(deb)}\nSHA256: {sha256(deb)}\n\n" for name, deb in DEBS.items()).encode()
    host.publish("Packages", index)
    host.publish("Release", "Date: Thu, 01 Jan 2015 00:00:00 UTC\n"
                            f"SHA256:\n {sha256(index)} {len(index)} Packages\n")
    for name, deb in DEBS.items():
        host.publish(f"{name}.deb", deb)


def give_apt_a_root(keymoat, url):
    """The sandbox's /etc is read-only and it has no /var, so apt gets both in the project."""
    for folder in ("etc/apt/apt.conf.d", "etc/apt/preferences.d", "var/lib/apt/lists", "var/cache/apt"):
        keymoat.mkdir(f"root/{folder}")
    keymoat.write("root/etc/apt/sources.list", f"deb [trusted=yes] {url} ./\n")
    keymoat.write("apt.conf", f'Dir "{keymoat.project}/root";\n')


@pytest.mark.parametrize("scheme, authorization", [("http", ""), ("https", basic("agent"))],
                         ids=["http", "https"])
def test_apt_updates_and_downloads(keymoat, host, scheme, authorization):
    publish_apt_repository(host)
    host.start_nginx(demand(authorization))
    give_apt_a_root(keymoat, f"{scheme}://{NAME}")
    output_of(keymoat.run(f"""set -e
        echo "machine {URL} login agent password $KEY" > root/etc/apt/auth.conf
        export APT_CONFIG=apt.conf
        apt-get update --error-on=any && apt-get download {" ".join(DEBS)}""", **WITH_KEY))

    assert {name: (keymoat.project / f"{name}_1_all.deb").read_bytes() for name in DEBS} == DEBS
    served = host.stop_nginx().where(status=200, authorization=authorization)
    assert sorted(each["target"].rpartition("/")[2] for each in served) == [
        "Packages", "Release", *(f"{name}.deb" for name in DEBS)]


def wheel_of(name, source, version="1.0"):
    files = {"METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
             "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n", "RECORD": ""}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as wheel:
        wheel.writestr(f"{name}.py", source)
        for path, text in files.items():
            wheel.writestr(f"{name}-{version}.dist-info/{path}", text)
    return content.getvalue()


def test_pip_installs_with_the_fake_as_its_token(keymoat, host):
    path, wheel = "greeter-1.0-py3-none-any.whl", wheel_of("greeter", "print('hello from the wheel')")
    host.publish(path, wheel)
    host.publish("simple/greeter/index.html",
                 f'<!doctype html><a href="/{path}#sha256={sha256(wheel)}">{path}</a>')
    host.start_nginx(demand(basic("__token__")))
    result = keymoat.run(f"""set -e
        export PIP_CONFIG_FILE=/dev/null  # the machine's may name other indexes
        /usr/bin/python3 -m pip -q install --target . --index-url https://__token__:$KEY@{NAME}/simple greeter
        /usr/bin/python3 -m greeter""", **WITH_KEY)

    assert output_of(result) == ["hello from the wheel"]
    served = host.stop_nginx().where(status=200, authorization=basic("__token__"))
    assert [each["target"] for each in served] == ["/simple/greeter/", f"/{path}"]


def token_of_a_new_user():
    request = urllib.request.Request(
        f"{VERDACCIO}/-/user/org.couchdb.user:agent", method="PUT",
        headers={"content-type": "application/json"},
        data=json.dumps({"name": "agent", "password": "made-up-password"}).encode())
    with urllib.request.urlopen(request, timeout=TIMEOUT_S) as reply:
        return json.load(reply)["token"]


def write_package(keymoat, folder, source, **fields):
    keymoat.write(f"{folder}/package.json", json.dumps({"version": "1.0.0", **fields}))
    keymoat.write(f"{folder}/index.js", source)


def start_verdaccio(host):
    host.start_node("registry")
    host.start_nginx(f"""
        location / {{
            proxy_pass {VERDACCIO};
            proxy_set_header Host $host;
            proxy_set_header X-Forwarded-Proto $scheme;
        }}""")


def test_npm_publishes_and_installs_a_scoped_package(keymoat, host):
    start_verdaccio(host)
    token = token_of_a_new_user()
    write_package(keymoat, "words", "module.exports = 'hello from npm'", name="words")
    write_package(keymoat, "greeter", "console.log(require('words'))", name="@acme/greeter",
                  dependencies={"words": "1"})
    keymoat.write(".npmrc", f"registry={URL}/\n//{NAME}/:_authToken=${{KEY}}\nupdate-notifier=false\n")
    keymoat.write("package.json", "{}")

    # Two runs, so that the second finds nothing in npm's cache.
    settings = {**WITH_KEY, "env": {"KEY": token}, "timeout": 60}
    output_of(keymoat.run("npm publish ./words && npm publish ./greeter", **settings))
    result = keymoat.run("npm install @acme/greeter && node -r @acme/greeter -e ''", **settings)
    assert output_of(result)[-1] == "hello from npm"
    served = host.stop_nginx().where(method="GET", status=200, authorization=f"Bearer {token}")
    assert {each["target"] for each in served} == {
        "/@acme%2fgreeter", "/@acme/greeter/-/greeter-1.0.0.tgz", "/words", "/words/-/words-1.0.0.tgz"}
