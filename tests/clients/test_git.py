"""git clones from and pushes to git-http-backend, behind nginx."""

import random
import socket

from clients.hosts import NAME, WITH_KEY, basic, demand
from harness.clients import output_of

COMMIT = "git -c user.name=Test -c user.email=test@example.test commit -q"


def serve_repository(host, user):
    """The server's bare repository, with one commit. `user` logs in with the real key."""
    output_of(host.workplace.outside(f"""set -e
        git init -q -b main seed && cd seed && echo first > README && git add . && {COMMIT} -m First
        git clone -q --bare . ../site/repo.git"""))
    [programs] = output_of(host.workplace.outside("git --exec-path"))
    with socket.create_server(("127.0.0.1", 9000)) as listener:
        host.workplace.start_outside(["/usr/sbin/fcgiwrap"], stdin=listener)
    host.start_nginx(demand(basic(user)) + f"""
        location / {{
            fastcgi_pass 127.0.0.1:9000;
            include /etc/nginx/fastcgi_params;
            fastcgi_param SCRIPT_FILENAME {programs}/git-http-backend;
            fastcgi_param GIT_PROJECT_ROOT {host.site};
            fastcgi_param GIT_HTTP_EXPORT_ALL 1;
            fastcgi_param PATH_INFO $uri;
        }}""")
    return host.site / "repo.git"


def test_git_clones_and_pushes_with_the_fake_as_its_password(keymoat, host):
    repository = serve_repository(host, "agent")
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


def test_with_git_true_an_ssh_remote_just_works_where_only_git_may_run(keymoat, host):
    repository = serve_repository(host, "x-access-token")
    [programs] = output_of(keymoat.outside("git --exec-path"))

    def git(*arguments, is_set=True):
        task = {"secrets": ["KEY"], "allow": [NAME], "commands": ["git", {"run": {"under": programs}}]}
        policy = {"secrets": {"KEY": {"hosts": [NAME], "git": is_set}}, "tasks": {"default": task}}
        return keymoat.run(["git", *arguments], policy=policy, env=WITH_KEY["env"])

    assert "Username" in git("clone", f"https://{NAME}/repo.git", is_set=False).stderr
    output_of(git("clone", f"git@{NAME}:repo.git"))
    output_of(git("-C", "repo", *COMMIT.split()[1:], "--allow-empty", "-m", "Second"))
    for remote, branch in ("origin", "main"), (f"ssh://git@{NAME}/repo.git", "other"):
        result = git("-C", "repo", "push", remote, f"HEAD:refs/heads/{branch}")
        assert result.status == 0 and result.log.where(decision="deny") == []
        subject = host.workplace.outside(f"git -C {repository} log -1 --format=%s {branch}")
        assert output_of(subject) == ["Second"]
    assert f"url = git@{NAME}:repo.git" in (keymoat.project / "repo/.git/config").read_text()


def test_git_shows_why_a_host_is_denied(keymoat, world):
    result = keymoat.run("git clone https://denied.example.test/repo.git")
    assert result.status == 128 and "remote: keymoat: denied.example.test is not allowed" in result.stderr
    assert world.denied.connections == []
