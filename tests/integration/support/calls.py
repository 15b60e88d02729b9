"""The numbers of system calls, which differ by architecture."""

import ctypes
import platform
import shutil

import pytest

X86_64 = platform.machine() == "x86_64"
LIBSECCOMP = ctypes.CDLL("libseccomp.so.2")
needs_32_bits = pytest.mark.skipif(not shutil.which("rawcall-32"), reason="no 32-bit build here")


def number(name, bits=64):
    compat = LIBSECCOMP.seccomp_arch_resolve_name(b"x86" if X86_64 else b"arm")
    found = LIBSECCOMP.seccomp_syscall_resolve_name_arch(compat * (bits == 32), name.encode())
    assert found >= 0, name
    return found
