"""git clones from and pushes to git-http-backend, behind nginx."""

import random
import socket

import pytest

from clients.hosts import NAME, WITH_KEY, basic, demand
from harness.clients import output_of

COMMIT = "git -c user.name=Test -c user.email=test@example.test commit -q"


@pytest.fixture
def repository(host):
    """The server's bare repository, with one commit."""
    output_of(host.workplace.outside(f"""set -e
        git init -q -b main seed && cd seed && echo first > README && git add . && {COMMIT} -m First
        git clone -q --bare . ../site/repo.git"""))
    [programs] = output_of(host.workplace.outside("git --exec-path"))
    with socket.create_server(("127.0.0.1", 9000)) as listener:
        host.workplace.start_outside(["/usr/sbin/fcgiwrap"], stdin=listener)
    host.start_nginx(demand(basic("agent")) + f"""
        location / {{
            fastcgi_pass 127.0.0.1:9000;
            include /etc/nginx/fastcgi_params;
            fastcgi_param SCRIPT_FILENAME {programs}/git-http-backend;
            fastcgi_param GIT_PROJECT_ROOT {host.site};
            fastcgi_param GIT_HTTP_EXPORT_ALL 1;
            fastcgi_param PATH_INFO $uri;
        }}""")
    return host.site / "repo.git"


def test_git_clones_and_pushes_with_the_fake_as_its_password(keymoat, host, repository):
    # Past http.postBuffer, so that git probes first and then sends a body of unknown length.
    keymoat.write("large", random.Random(0).randbytes(3 << 20))
    result = keymoat.run(f"""set -e
        GIT_TRACE_CURL=$PWD/trace git clone -q https://agent:$KEY@{NAME}/repo.git
        cd repo && cat README && cp ../large . && git add . && {COMMIT} -m Second
        git push -q && git rev-parse HEAD""", **WITH_KEY)

    readme, pushed = output_of(result)
    assert readme == "first"
    assert output_of(host.workplace.outside(f"cd {repository} && git fsck && git rev-parse main")) == [pushed]
    served = host.stop_nginx().where(status=200)
    assert {each["authorization"] for each in served} == {basic("agent")}
    assert {"/repo.git/git-upload-pack", "/repo.git/git-receive-pack"} <= {each["target"] for each in served}
    assert "Recv header: HTTP/2 200" in (keymoat.project / "trace").read_text()


def test_git_shows_why_a_host_is_denied(keymoat, world):
    result = keymoat.run("git clone https://denied.example.test/repo.git")
    assert result.status == 128 and "remote: keymoat: denied.example.test is not allowed" in result.stderr
    assert world.denied.connections == []
