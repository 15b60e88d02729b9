"""test_faults.py again, for the calls that make root, binds and fs_noexec."""

import errno
import shutil

import pytest
from support import run, wait_until
from support.images import make_system, pack
from test_faults import PROBE, WALLS, can_fail, harm, points_of, sample, through_runuser
from test_faults import until_the_command, walls  # noqa: F401

MORE = """
true 2>&- >> /mnt/notes && echo breach:bind
[[ -x /home/student1/program ]] && echo breach:noexec
"""


@pytest.fixture(params=["root", "host"])
def points(request, walls, policy, pam, files):  # noqa: F811
    """The calls of the process that builds the walls."""
    files.write("/srv/data/notes", "bound\n", 0o666)
    files.write("/home/student1/program", "", 0o755)
    settings = {**WALLS, "binds": ["/srv/data:/mnt"], "fs_noexec": True}
    probe = PROBE.replace("exec forks", f"{MORE}exec forks")
    files.write("/usr/probe", probe)
    if request.param == "root":
        system = make_system()
        shutil.copy(shutil.which("forks"), system / "usr/bin")
        (system / "usr/probe").write_text(probe)
        files.write("/usr/probe", "echo ran; echo breach:image\n")
        settings["root"] = pack(system, "squashfs")
    policy.confine(**settings)
    found = until_the_command(points_of(through_runuser, pam))
    builder = next(point.process for point in found if point.call == "move_mount")
    yield [point for point in found if point.process == builder]
    wait_until(lambda: not run("losetup -j /srv/system.squashfs").out, "the device to go")


def test_any_call_may_fail_and_the_builder_may_be_killed(points):
    plans = sample([(point, f"fail {errno.ENOMEM}") for point in points if can_fail(point)], 16)
    plans += sample([(p, f"kill {p.process}") for p in points if p.call == "move_mount"], 3)
    harmed, refused = harm(through_runuser, plans)
    assert harmed > len(plans) * 0.5 and refused > 0


@pytest.mark.parametrize("points", ["host"], indirect=True)
def test_a_lookup_that_fails_is_not_taken_for_a_missing_path(points):
    plans = [(point, f"fail {errno.ENOMEM}") for point in points if point.call == "openat2"]
    assert harm(through_runuser, plans[:16])[1] > 0
