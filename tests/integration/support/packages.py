"""Debian packages that would change this machine, unpacked on the throwaway host for a while."""

import contextlib
import os
from pathlib import Path

import pytest

from .commands import run
from .documents import TOP

PACKAGES = TOP / os.environ.get("BUILD", "build") / "packages"
UNWANTED = "--exclude=./usr/share/doc/* --exclude=./usr/share/man/*"


def is_installed(package):
    return run(["dpkg-query", "-Wf", "${db:Status-Status}", package]).out == "installed"


@contextlib.contextmanager
def unpacked(*packages):
    """Their files, without their scripts. They go again, so that no other test meets them.

    A package that is installed, as in the site's virtual machine, is left as it is.
    """
    archives = {}
    for package in packages:
        if is_installed(package):
            continue
        found = sorted((PACKAGES / package).glob("*.deb"))
        if not found:
            pytest.skip(f"{package} is not downloaded: `make test-packages site-packages`")
        archives.update({archive.name: archive for archive in found})
    added = []
    try:
        for archive in archives.values():
            tar = f"dpkg-deb --fsys-tarfile {archive} | tar -C / {UNWANTED}"
            paths = [Path("/", name) for name in run(f"{tar} -t").ok().splitlines()]
            added += [path for path in paths if not os.path.lexists(path)]
            run(f"{tar} -x --skip-old-files --keep-directory-symlink").ok()
        yield
    finally:
        run(["xargs", "-0", "rm", "-rf"], input="\0".join(map(str, added))).ok()
