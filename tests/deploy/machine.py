"""A copy of a machine's files, in which a test may install things and leave the original as it is."""

import contextlib
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness.network import TIMEOUT_S
from harness.process import Process

REPOSITORY = Path(__file__).resolve().parents[2]
DEPLOY = REPOSITORY / "deploy"
LONG_S = 20 * TIMEOUT_S
PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"

# A chroot would not do: it may make no user namespaces.
_ENTER = """
    cd "$1"; user=$2; shift 2
    mount -t proc proc proc; mount --rbind /dev dev; mount --rbind /sys sys
    pivot_root . .; umount --lazy .; cd /var/tmp
    exec setpriv --reuid "$user" --regid "$user" --clear-groups "$@"
"""


def output_of(*argv, **settings):
    """The output of a command that must succeed."""
    result = Process(argv, **settings).wait(timeout=LONG_S)
    assert result.status == 0, f"{argv} failed:\n{result.stdout}{result.stderr}"
    return result.stdout


def conda_program(name):
    path = REPOSITORY / f"build/conda/{name}/bin/{name}"
    assert path.exists(), f"{path} is missing; `make test-deploy` installs it"
    return path


def new_folder(prefix):
    folder = Path(tempfile.mkdtemp(prefix=prefix))
    folder.chmod(0o755)
    return folder


class Machine(contextlib.ExitStack):
    """An overlay on `original`, mounted at `root`. The checkout is not in it."""

    def __init__(self, original):
        super().__init__()
        folder = new_folder("machine-")
        self._mount(folder, "-t", "tmpfs", "-o", "mode=755", "tmpfs")
        self.root, upper, work = (folder / name for name in ("root", "upper", "work"))
        for each in (self.root, upper, work):
            each.mkdir()
        self._mount(self.root, "-t", "overlay", "-o", f"lowerdir={original},upperdir={upper},workdir={work}",
                    "overlay")
        for covered in (self.path(REPOSITORY), self.path("/run"), self.path("/tmp")):
            if covered.exists():
                self._mount(covered, "-t", "tmpfs", "tmpfs")
        # Root's sandboxes need a folder that can be idmapped, as an overlay can't.
        disk = new_folder("disk-")
        disk.chmod(0o1777)
        self._mount(self.path("/var/tmp"), "--bind", disk)

    def path(self, inside):
        return self.root / Path(inside).relative_to("/")

    def run(self, command, user=0):
        """Runs text with `sh -e` inside, from /var/tmp."""
        argv = ["unshare", "--mount", "sh", "-ec", _ENTER, "sh", self.root, user, "sh", "-ec", command]
        return Process(argv, env={"PATH": PATH, "HOME": "/var/tmp"}).wait(timeout=LONG_S)

    def output_of(self, command, user=0):
        result = self.run(command, user)
        assert result.status == 0, f"{command} failed:\n{result.stdout}{result.stderr}"
        return result.stdout

    def install(self, package):
        shutil.copy(package, self.path("/var/tmp/keymoat.deb"))
        self.output_of("dpkg --force-confold --install keymoat.deb")

    def trust(self, authority):
        """Makes the mock origins' CA one of the machine's roots."""
        certificates = self.path("/etc/ssl/certs")
        name = output_of("openssl", "x509", "-noout", "-subject_hash", "-in", authority.path).strip()
        shutil.copy(authority.path, certificates / f"{name}.0")
        with open(certificates / "ca-certificates.crt", "a") as bundle:
            bundle.write(authority.path.read_text())

    def _mount(self, target, *source):
        output_of("mount", *source, target)
        self.callback(subprocess.run, ["umount", "--lazy", target], check=True)
