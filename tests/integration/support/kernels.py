"""Other kernels, imitated for every program that starts. docs/reference/systems.md has their
rows."""

import contextlib
import ctypes
from pathlib import Path

import pytest

from .commands import run

PRELOAD = Path("/etc/ld.so.preload")
LANDLOCK_CREATE_RULESET = 444
REAL_ABI = ctypes.CDLL(None).syscall(LANDLOCK_CREATE_RULESET, None, 0, 1)

# The members of the structure in tests/programs/preload/kernel.c.
_EL9 = {"files": 0xFFFF, "ports": 3, "pressure_error": "ENOENT"}
KERNELS = {
    # From 5.14.0-603 to -647 it claims a scope for signals that it does not have.
    "el9-603": {**_EL9, "abi": 6, "scopes": 1},
    "el9.6": {**_EL9, "abi": 5, "pressure_error": "EOPNOTSUPP"},
    "no-landlock": {"landlock_error": "ENOSYS", "pressure_error": "ENOENT", "old_seccomp": 1},
    "landlock-off": {"landlock_error": "EOPNOTSUPP"},
    # No such kernels are known. One has far less than its number says, and one has more.
    "claims-more": {"abi": 9, "files": 0x3FFF},
    "claims-less": {"abi": 1, "files": 0xFFFF, "ports": 3, "scopes": 3},
}


@contextlib.contextmanager
def imitating(name):
    """An sshd that runs already follows too, as it executes itself anew for each connection."""
    if REAL_ABI < 6:
        pytest.skip("this kernel lacks rights that the imitated ones have")
    library = Path(f"/usr/local/lib/kernel-{name}.so")
    members = ",".join(f".{member}={value}" for member, value in KERNELS[name].items())
    if not library.exists():
        source = "/src/tests/programs/preload/kernel.c"
        flags = ["-shared", "-fPIC", "-D_GNU_SOURCE", f"-DKERNEL={members}"]
        run(["gcc", *flags, "-o", library, source]).ok()
    PRELOAD.write_text(f"{library}\n")
    try:
        yield
    finally:
        PRELOAD.unlink()
