"""A small system made of this host's files, for the setting `root`."""

import functools
import re
import shutil
from pathlib import Path

from .commands import run

PROGRAMS = "bash dash cat cp id ls nproc sleep stat touch tty".split()
KINDS = ("folder", "squashfs", "erofs")


@functools.cache
def _host_files():
    programs = [f"/usr/bin/{name}" for name in PROGRAMS]
    libraries = re.findall(r"(/\S+) \(0x", run(["ldd", *programs]).ok())
    return sorted({*programs, *libraries})


def make_system(folder="/srv/system", release="first"):
    """/etc/release tells it from the host. It has no /home, /tmp, /proc or accounts."""
    top = Path(folder)
    for name in ("bin", "lib", "lib64"):
        (top / "usr" / name).mkdir(parents=True)
        (top / name).symlink_to(f"usr/{name}")
    for path in _host_files():
        (top / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, top / path[1:])
    (top / "usr/bin/sh").symlink_to("dash")
    (top / "etc").mkdir()
    (top / "etc/release").write_text(f"{release}\n")
    return top


def pack(folder, kind):
    """The path to give as `root`."""
    image = Path(f"{folder}.{kind}")
    if kind == "squashfs":
        run(["mksquashfs", folder, image, "-quiet", "-noappend", "-comp", "lz4"]).ok()
    elif kind == "erofs":
        run(["mkfs.erofs", "--quiet", image, folder]).ok()
    return folder if kind == "folder" else image


def make_course_image(*programs):
    """What the header of course-image.conf has the administrator make."""
    Path("/srv/cs101").mkdir(exist_ok=True)
    system = make_system("/srv/images/cs101")
    for program in programs:
        shutil.copy(program, system / "usr/bin")
    pack(system, "squashfs").rename("/srv/images/cs101.sqfs")
