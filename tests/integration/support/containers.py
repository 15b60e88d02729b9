"""allow = ["containers"] on top of the class policy, and ways into a container."""

import ctypes
import os
import shlex
import shutil

import pytest

from .config import libconfig
from .walls import as_student

ABI = ctypes.CDLL(None).syscall(444, 0, 0, 1)
needs_containers = pytest.mark.skipif(ABI < 4, reason="containers need Linux 6.7")
NESTED = "unshare --map-root-user --mount "
BUBBLEWRAP = (
    "bwrap --unshare-all --die-with-parent --ro-bind /usr /usr --ro-bind /etc /etc "
    "--symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 "
    "--proc /proc --dev /dev --tmpfs /tmp --bind ~ ~ "
)


def class_policy(files, allow=("containers",), **settings):
    """The shipped class policy, and a later rule with these settings."""
    shutil.copy("/src/etc/examples/student.conf", "/etc/sandlock.d")
    rule = {"groups": ["students"], **settings}
    rule["add"] = {"allow": list(allow), **settings.get("add", {})}
    files.write("/etc/sandlock.d/zz-containers.conf", f"rules = ( {libconfig(rule)} );\n")
    # With the mode that udev gives it.
    if os.path.exists("/dev/fuse"):
        os.chmod("/dev/fuse", 0o666)


def nested(line):
    """Runs the line as root of a user namespace inside a login, where it may mount."""
    return as_student(NESTED + shlex.join(["bash", "-c", line]))


def in_bubblewrap(line):
    return as_student(BUBBLEWRAP + shlex.join(["bash", "-c", line]))
