"""The commands of the manual, and the smallest root file system that can follow them."""

import re
import shutil
import subprocess
import textwrap
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"


def examples(page, heading):
    """The indented blocks under one heading of a page."""
    section = (DOCS / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return [textwrap.dedent(block) for block in re.findall(r"(?:^    .*\n)+", section, re.MULTILINE)]


def make_small_root(root):
    """Fills a new folder with busybox, curl and its libraries. It has no CA bundle and no resolv.conf."""
    libraries = re.findall(r"(/\S+) \(", subprocess.check_output(["ldd", "/usr/bin/curl"], text=True))
    for path in ["/bin/busybox", "/usr/bin/curl", *libraries]:
        copy = root / path.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    for name in set(subprocess.check_output(["/bin/busybox", "--list"], text=True).split()) - {"busybox"}:
        (root / "bin" / name).symlink_to("busybox")
    for name in ("dev", "etc", "mnt"):
        (root / name).mkdir()
    return root
