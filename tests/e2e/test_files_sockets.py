"""The host's Unix sockets and FIFOs in folders that the sandbox sees."""

import contextlib
import os
import socket

import pytest

from harness.files import assert_blocked, assert_stops, files, run_on_changed_host

pytestmark = pytest.mark.both_users


def connects(path):
    return f"python3 -ISc 'import socket; socket.socket(socket.AF_UNIX).connect(\"{path}\")'"


@contextlib.contextmanager
def listening(keymoat, path):
    keymoat.mkdir(path.parent)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        os.chown(path, keymoat.user, -1)
        path.chmod(0o777)
        listener.listen()
        listener.setblocking(False)
        yield listener


def count_clients(listener):
    for count in range(100):
        try:
            listener.accept()[0].close()
        except BlockingIOError:
            return count
    raise AssertionError("too many clients")


@pytest.mark.parametrize("shown_by", ["read", "locked-project", "path"])
def test_a_socket_in_a_read_only_folder_needs_a_grant(keymoat, shown_by):
    folder = keymoat.project if shown_by == "locked-project" else keymoat.home / "tool/bin"
    options = [] if shown_by == "path" else ["--read", folder]
    env = {"PATH": f"{folder}:/usr/bin:/bin"} if shown_by == "path" else None
    path = folder / "socket"
    with listening(keymoat, path) as listener:
        assert keymoat.run(f"test -S {path} && ! {connects(path)}", options, env=env).status == 0
        assert count_clients(listener) == 0
        assert keymoat.run(connects(path), [*options, "--write", path], env=env).status == 0
        assert count_clients(listener) == 1
        assert_stops(keymoat.run("echo ran", ["--read", path]), "use --write")


def test_one_that_the_host_opens_in_mid_run_is_out_of_reach_too(keymoat):
    path = keymoat.mkdir(keymoat.folder / "data") / "socket"
    run = keymoat.start(f"echo ready; read go; test -S {path} && ! {connects(path)}", ["--read", path.parent])
    run.read_line()
    with listening(keymoat, path) as listener:
        assert run.wait(b"\n").status == 0 and count_clients(listener) == 0
        assert keymoat.outside(connects(path)).status == 0


def test_a_fifo_in_a_read_only_folder_leads_nowhere(keymoat):
    path = keymoat.mkdir(keymoat.folder / "data") / "fifo"
    os.mkfifo(path)
    path.chmod(0o666)
    with open(os.open(path, os.O_RDWR | os.O_NONBLOCK), "rb", buffering=0) as fifo:
        assert keymoat.run(f"echo inside 1<> {path}", ["--read", path.parent]).status == 0
        assert keymoat.outside(f"echo outside 1<> {path}").status == 0
        assert fifo.read() == b"outside\n"


def test_a_folder_with_mounts_in_it_shows_them_but_no_socket(keymoat):
    data, other = keymoat.folder / "data", keymoat.folder / "other"
    keymoat.write(data / "file", "top ")
    keymoat.write(other / "file", "mounted")
    (data / "link").symlink_to(keymoat.mkdir(data / "a b/mounted"))
    with listening(keymoat, data / "socket") as top, listening(keymoat, other / "socket") as mounted:
        attempts = f"cat {data}/file {data}/link/file; touch {data}/new {data}/link/new 2>&1 | wc -l; " + (
            f"{connects(data / 'socket')}; {connects(data / 'link/socket')}")
        result = run_on_changed_host(keymoat, f"mount('{other}', '{data}/a b/mounted')", attempts,
                                     ["--read", data])
        assert result.stdout == "top mounted2\n", result
        assert (count_clients(top), count_clients(mounted)) == (0, 0)
        assert keymoat.outside(f"{connects(data / 'socket')} && {connects(other / 'socket')}").status == 0


def test_a_socket_that_listens_in_a_system_folder_is_hidden(keymoat):
    path = "/usr/local/socket"
    change = (f"mount('{keymoat.mkdir('../local')}', '/usr/local'); import socket; "
              f"own = socket.socket(socket.AF_UNIX); own.bind('{path}'); os.chmod('{path}', 0o777); "
              "own.listen(); own.set_inheritable(True)")
    assert run_on_changed_host(keymoat, change, f"test -e {path} && ! {connects(path)}").status == 0
    os.unlink(keymoat.folder / "local/socket")
    assert run_on_changed_host(keymoat, change, connects(path), ["--write", path]).status == 0


def test_the_sandboxs_own_sockets_work_and_a_hidden_one_does_not(keymoat):
    assert keymoat.run(["python3", "-ISc", """
import os, socket
for path in "/tmp/socket", "socket", os.path.expanduser("~/socket"), "\\0abstract":
    server = socket.socket(socket.AF_UNIX)
    server.bind(path)
    server.listen()
    socket.socket(socket.AF_UNIX).connect(path)"""]).status == 0
    with listening(keymoat, keymoat.project / "hosts"):
        assert_blocked(keymoat, connects("hosts"), policy=files(hide=["hosts"]))
