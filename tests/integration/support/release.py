"""The releases, as tests/rig/build-release stages them, and the upgrade to the checkout."""

import os
from pathlib import Path

import pytest

from .commands import run

BUILD = os.environ.get("BUILD", "build")
# An upgrade is tested from the last release. What the first one stored must still open.
LAST, FIRST = (Path("/src", BUILD, "release", name) for name in ("last", "first"))
each_release = pytest.mark.parametrize("release", [LAST, FIRST], ids=["last", "first"])


def programs(release):
    """Each staged program, and where it is installed."""
    patterns = ("**/pam_sandlock.so", "usr/local/bin/*", "usr/local/libexec/sandlock/*")
    found = [path for pattern in patterns for path in (release / "root").glob(pattern)]
    return {path: Path("/", path.relative_to(release / "root")) for path in found}


def install_release(files, release=LAST):
    """Puts the release in the checkout's place, until upgrade() or the end of the test."""
    if (release / "unavailable").exists():
        pytest.skip((release / "unavailable").read_text().strip())
    if not release.exists() and not Path("/src/.git").exists():
        pytest.skip("this copy of the checkout has no history to build the release from")
    assert list(release.glob("built-*")), "the release is not built: run `make last-release`"
    for staged, installed in programs(release).items():
        files.write(installed, staged.read_bytes(), staged.stat().st_mode)


def upgrade():
    run(["make", f"BUILD={BUILD}", "install"], cwd="/src", timeout=300).ok()
    for installed in programs(LAST).values():
        built = Path("/src", BUILD, installed.name)
        assert installed.read_bytes() == built.read_bytes(), f"{installed} was not replaced"


def before_and_after(observe):
    """What observe() returns under the release, and then under the checkout."""
    before = observe()
    upgrade()
    return before, observe()


# JSON fields whose values differ from one moment to the next, or are prose. Their types must stay.
VARYING = set(
    "count cpu_percent cpu_seconds error idle_seconds login memory_bytes message peak_memory_bytes "
    "peak_processes pid read_bytes read_bytes_per_second started supervisor_pid time "
    "written_bytes written_bytes_per_second".split()
)


def _same_type(one, other):
    """To isinstance(), true is a number."""
    return one.__class__ is other.__class__


def departures(old, new, varying=VARYING, path=""):
    """Where `new` does not say what `old` says. An object may have gained fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        found = [f"{path}/{key} is gone" for key in old if key not in new]
        for key in old.keys() & new.keys():
            if key not in varying or not _same_type(old[key], new[key]):
                found += departures(old[key], new[key], varying, f"{path}/{key}")
        return found
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return departures(dict(enumerate(old)), dict(enumerate(new)), varying, path)
    return [] if _same_type(old, new) and old == new else [f"{path} was {old!r}, is {new!r}"]
