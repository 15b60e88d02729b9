"""The last release, as tests/rig/build-release stages it, and the upgrade to the checkout."""

import os
from pathlib import Path

import pytest

from .commands import run

BUILD = os.environ.get("BUILD", "build")
FOLDER = Path("/src", BUILD, "release")
ROOT = FOLDER / "root"
PROGRAMS = ("pam_sandlock.so", "sandlock-helper", "sandlock")


def programs():
    """Each staged program, and where it is installed."""
    found = [path for path in ROOT.rglob("*") if path.name in PROGRAMS and path.is_file()]
    return {p: Path("/", p.relative_to(ROOT)) for p in found if "share" not in p.parts[-4:]}


def install_release(files):
    """Puts the release in the checkout's place, until upgrade() or the end of the test."""
    if (FOLDER / "unavailable").exists():
        pytest.skip((FOLDER / "unavailable").read_text().strip())
    assert len(programs()) == len(PROGRAMS), "the release is not built: run `make last-release`"
    for staged, installed in programs().items():
        files.write(installed, staged.read_bytes(), staged.stat().st_mode)


def upgrade():
    run(["make", f"BUILD={BUILD}", "install"], cwd="/src", timeout=300).ok()
    for staged, installed in programs().items():
        assert installed.read_bytes() != staged.read_bytes(), f"{installed} was not replaced"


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
