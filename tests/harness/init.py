"""Process 1 of the sealed network: furnishes it, runs the command and reaps orphans.

For an ordinary user it alone has capabilities, so it also changes addresses and mounts on request.
"""

import ctypes
import json
import os
import select
import signal
import socket
import subprocess
import sys
from pathlib import Path

NAME = "sealed-init"
SOCKET = "/run/sealed.sock"
RESOLVER_ADDRESS = "203.0.113.53"
HOSTS = "127.0.0.1 localhost\n::1 localhost\n"
RESOLV_CONF = f"nameserver {RESOLVER_ADDRESS}\noptions timeout:1 attempts:1\n"

MS_BIND, MS_REC, MNT_DETACH = 0x1000, 0x4000, 2
libc = ctypes.CDLL(None, use_errno=True)


def check(result, action):
    if result < 0:
        raise OSError(f"cannot {action}: {os.strerror(ctypes.get_errno())}")


def bind(source, target):
    check(libc.mount(os.fsencode(source), os.fsencode(target), None, ctypes.c_ulong(MS_BIND | MS_REC), None),
          f"mount over {target}")


def mount_tmpfs(target, options):
    check(libc.mount(b"tmpfs", os.fsencode(target), b"tmpfs", ctypes.c_ulong(0), options.encode()),
          f"mount a tmpfs on {target}")


def unmount(target):
    check(libc.umount2(os.fsencode(target), MNT_DETACH), f"unmount {target}")


def ip(*arguments):
    done = subprocess.run(["ip", *arguments], capture_output=True, text=True)
    if done.returncode != 0:
        raise OSError(f"ip {' '.join(arguments)}: {done.stderr.strip()}")


REQUESTS = {"ip": ip, "mount_tmpfs": mount_tmpfs, "unmount": unmount}


def make_placeholder(path, is_folder):
    path.parent.mkdir(parents=True, exist_ok=True)
    if is_folder:
        path.mkdir()
    else:
        path.touch()


def replace_shared_folders(scratch):
    """The machine's name services listen in /run. What the tests need stays in view, wherever it lies."""
    needed = [Path(__file__).resolve().parents[2], Path(os.environ["KEYMOAT_BINARY"])]
    handles = [(path, path.is_dir(), os.open(path, os.O_PATH)) for path in needed if path.exists()]
    (scratch / "tmp").mkdir()
    (scratch / "tmp").chmod(0o1777)
    bind(scratch / "tmp", "/tmp")
    mount_tmpfs("/run", "mode=755")
    for path, is_folder, handle in handles:
        if not path.exists():
            make_placeholder(path, is_folder)
            bind(f"/proc/self/fd/{handle}", path)


def replace_file(scratch, path, text):
    target = Path(path).resolve()
    if target.is_relative_to("/run"):
        make_placeholder(target, is_folder=False)
    (scratch / target.name).write_text(text)
    bind(scratch / target.name, target)


def furnish(scratch):
    os.umask(0o022)
    replace_shared_folders(scratch)
    replace_file(scratch, "/etc/hosts", HOSTS)
    replace_file(scratch, "/etc/resolv.conf", RESOLV_CONF)
    ip("link", "set", "lo", "up")
    Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")
    Path("/proc/self/comm").write_text(NAME)


def answer(listener):
    with listener.accept()[0] as client:
        name, *arguments = json.loads(client.recv(65536))
        try:
            REQUESTS[name](*arguments)
        except OSError as error:
            client.send(str(error).encode())


def reap(command_pid):
    """The command's exit status, once it has one."""
    while (ended := os.waitpid(-1, os.WNOHANG))[0] != 0:
        if ended[0] == command_pid:
            status = os.waitstatus_to_exitcode(ended[1])
            return status if status >= 0 else 128 - status
    return None


def supervise(command):
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(SOCKET)
    listener.listen()
    wakeups, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    for number in (signal.SIGHUP, signal.SIGQUIT):  # nohup and & ignore them, and keymoat would do the same
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    child = subprocess.Popen(["setpriv", "--inh-caps=-all", "--ambient-caps=-all", "--", *command])
    while (status := reap(child.pid)) is None:
        ready = select.select([listener, wakeups], [], [])[0]
        if listener in ready:
            answer(listener)
        if wakeups in ready:
            os.read(wakeups, 4096)
    return status


if __name__ == "__main__":
    try:
        furnish(Path(sys.argv[1]))
    except OSError as error:
        sys.exit(f"sealed: {error}")
    sys.exit(supervise(sys.argv[2:]))
