"""The recipe for disk quotas, and what `check`, `status` and `why` say of them."""

import json
import re
from pathlib import Path

import pytest
from support import reset, run, sandlock, ssh
from support.documents import FENCE
from support.findings import following, levels
from support.sandboxes import MIB, hold, make_workdir, status, wait_gone

SECTION = Path("/src/docs/guides/recipes.md").read_text().partition("## Disk quotas")[2]
RECIPE = FENCE.findall(SECTION)[0]
STUDENT = Path("/src/etc/examples/student.conf").read_text()
STACKS = ("/etc/pam.d/common-session", "/etc/pam.d/common-session-noninteractive")
EXCEEDED = "Disk quota exceeded"


@pytest.fixture(autouse=True)
def homes(policy, files):
    """/home is a disk of its own. It is sparse, and larger than the recipe's quota."""
    for stack in STACKS:
        files.keep(stack)
    run("mkfs.ext4 -qF /dev/vdc && mount /dev/vdc /mnt && truncate -s 3G /mnt/homes").ok()
    run("mkfs.ext4 -q -O ^has_journal -E nodiscard /mnt/homes").ok()
    device = run("losetup --find --show /mnt/homes").ok()
    files.append("/etc/fstab", f"{device} /home ext4 defaults,noinit_itable 0 2\n")
    run("mount /home").ok()
    reset.make_homes()
    policy.write(STUDENT)
    yield device
    run(f"sandlock stop --all; umount --lazy /home; losetup -d {device}; umount --lazy /mnt").ok()


def turn_on():
    run(["sh", "-ec", RECIPE.partition("echo")[0]]).ok()


def set_limits(pam, limits):
    pam.append("common-session", f"session optional pam_setquota.so fs=/home {limits}")


def test_the_recipe():
    with following(
        "^/home .ext4. has no user quota",
        'turn user quotas on there, as "Disk quotas" in recipes.md shows',
    ):
        run(["sh", "-ec", RECIPE], timeout=120).ok()
    assert levels("quota") == levels("pam_setquota should set it") == {"note"}
    assert EXCEEDED in ssh("student1", "fallocate -l 2100M big").err
    result = ssh("student1", "sandlock why -- mkdir more; sandlock status")
    assert EXCEEDED in result.err and "mkdir could not store more: the account's disk" in result.err
    assert re.search(r"(?m)^/home/student1 +2G +2G: full$", result.out)
    assert re.search(r"(?m)^/home/student1 +100000 files +\d+ files$", result.out)
    ssh("student2", "fallocate -l 100M big").ok()

    job = hold("student1", "rm big && mkdir more && fallocate -l 5M small && echo ready && cat")
    (outside,) = status("student1")["quotas"]
    (inside,) = json.loads(ssh("student1", "sandlock status --json").ok())["quotas"]
    assert outside == {**inside, "path": "/home"} and 5 * MIB < inside["bytes"]["used"] < 6 * MIB
    assert (inside["bytes"]["limit"], inside["files"]["limit"]) == (2048 * MIB, 100000)
    assert inside["files"]["used"] == len(run("find /home/student1").ok().splitlines())
    job.finish().ok()
    wait_gone("student1")
    result = sandlock("status", "student1")
    assert "no running sandbox" in result.err and re.search(r"(?m)^/home +2G +5", result.out)
    assert levels("quota bounds") == {"ok"}


def test_an_account_without_a_limit(pam, homes):
    run(f"umount /home && tune2fs -Q usrquota {homes} && mount /home").ok()
    # That counts the use, and enforces nothing.
    assert levels("^/home .ext4. has no user quota") == {"warning"}
    turn_on()
    assert levels("no hard limit on space") == {"warning"}
    set_limits(pam, "bsoftlimit=1024 bhardlimit=4096")
    result = ssh("student1", "fallocate -l 2M big; sandlock status")
    assert re.search(r"4M +2\S*M: past the soft limit of 1M, \w+ left", result.ok())
    with following(
        "no hard limit on files",
        "add `session optional pam_setquota.so fs={} bsoftlimit=2097152 bhardlimit=2097152 "
        "isoftlimit=100000 ihardlimit=100000 overwrite=1` to the session stacks that have "
        "pam_sandlock.so, with your own limits (in KiB and files)",
    ):
        set_limits(pam, "bsoftlimit=4096 bhardlimit=4096 isoftlimit=30 ihardlimit=30 overwrite=1")
        for student in ("student1", "student2", "student3"):
            ssh(student, "true").ok()
    result = ssh("student1", "touch f{1..40}; sandlock status")
    assert EXCEEDED in result.err and re.search(r"30 files +30 files: full", result.out)
    assert levels("quota", user="staff1") == {"note"}


def test_a_workspace_is_no_way_around_it(pam, policy):
    turn_on()
    set_limits(pam, "bsoftlimit=4096 bhardlimit=4096 isoftlimit=50 ihardlimit=50")
    rule = f'rules = ({{ groups = ["students"]; workdir = "{make_workdir()}"; }});'
    policy.write(f'state_dir = "/home/state"; {rule}')
    assert EXCEEDED in ssh("student1", "head -c 8M /dev/zero >> /srv/course/task.txt").err
    assert EXCEEDED in ssh("student1", "head -c 8M /dev/zero > big").err
    wait_gone("student1")
    assert EXCEEDED in ssh("student1", "cd /srv/course; : > task.txt; touch f{1..60}").err
    wait_gone("student1")
    ssh("student1", "rm /srv/course/f*; echo mine > /srv/course/answer").ok()
    sandlock("workspace", "student1", "--export", "/srv/out").ok()
    assert Path("/srv/out/answer").read_text() == "mine\n"
