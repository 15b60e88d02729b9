"""`check` names the shared file systems that lack a quota. tests/vm/test_quotas.py turns one on."""

import re
from pathlib import Path

import pytest
from support import run, sandlock, sandlock_json, ssh
from support.findings import findings, following, matching
from support.sandboxes import hold, make_workdir

STUDENT = Path("/src/etc/examples/student.conf").read_text()


def disks(**how):
    return [finding for finding in findings(**how) if finding["area"] == "disks"]


def named(**how):
    """The places through which a file system can be filled."""
    return {f["message"].partition(" through ")[2] for f in disks(**how) if f["level"] == "warning"}


def mount_tmpfs(path, options="mode=755"):
    run(f"mkdir -p {path} && mount -t tmpfs -o size=1M,{options} small {path}").ok()


def test_the_class_policy_opens_only_the_homes(policy):
    policy.write(STUDENT)
    (finding,) = disks()
    assert finding["level"] == "warning" and finding["account_count"] == 3
    assert re.match(r"/\w* \S+ has no user quota .* the homes$", finding["message"])
    assert "Disks\n  warning" in sandlock("check").ok()
    assert matching("quota", "--candidate", policy.path) == []
    hold("student1")
    assert sandlock_json("status", "student1")["quotas"] == []


@pytest.mark.parametrize(
    "settings, wanted",
    [
        ({"fs_writable": ["/srv/in/%u/new"]}, {"/srv/in/%u/new"}),
        ({"fs_writable": ["/srv/link/%u"]}, {"/srv/link/%u"}),
        ({"fs_readable": ["/srv/in"]}, set()),
        ({"fs_readable": ["~"], "binds": ["/srv/in:/mnt:rw"]}, {"/srv/in"}),
        ({"fs_readable": ["~"], "binds": ["/srv/in:/mnt:ro"]}, set()),
        ({"fs_writable": ["/srv/frozen"]}, set()),
        ({}, {"the homes", "/srv/scratch"}),
        ({"fs_denied": ["/srv/scratch"]}, {"the homes"}),
        ({"enforce": False}, set()),
    ],
    ids=str,
)
def test_it_follows_the_policy(policy, settings, wanted):
    mount_tmpfs("/srv/in")
    mount_tmpfs("/srv/frozen", "ro")
    mount_tmpfs("/srv/scratch", "mode=1777")
    Path("/srv/link").symlink_to("../srv/in")
    policy.confine(private_tmp="8M", **settings)
    assert named() == wanted
    assert all("/srv/in (tmpfs) has" in f["message"] for f in matching("through /srv/(in|link)"))


def test_a_mailbox_counts_once_there_is_one(policy, files):
    policy.confine(fs_base="full", fs_readable=["~"], private_tmp="8M")
    assert disks() == []
    files.write("/var/mail/student2", "", owner="student2")
    assert [f["accounts"] for f in matching("quota.* /var/mail/%u")] == [["student2"]]


def test_the_fix_for_temporary_folders(policy):
    policy.confine(fs_writable=["/tmp"])
    assert named() == {"/tmp", "/dev/shm"}
    with following("no user quota", 'set private_tmp, as in private_tmp = "256M"'):
        policy.confine(fs_writable=["/tmp"], private_tmp="256M")
    assert "No space left" in ssh("student1", "fallocate -l 300M /tmp/big").err


@pytest.mark.skipif(not Path("/dev/loop-control").exists(), reason="no loop devices")
def test_the_fix_for_a_workspace(policy):
    settings = {"workdir": make_workdir(), "fs_readable": ["~"], "private_tmp": "8M"}
    policy.confine(**settings)
    with following("its workspace", 'set max_disk, as in max_disk = "100M"'):
        policy.confine(**settings, max_disk="100M")
    assert "No space left" in ssh("student1", "fallocate -l 120M /srv/course/big").err


def test_the_fix_for_a_folder_in_memory(policy):
    mount_tmpfs("/srv/in", "mode=1777")
    policy.confine(fs_writable=["/srv/in"], private_tmp="8M")
    ssh("student1", "touch /srv/in/mine").ok()
    with following("tmpfs", "keep that folder on a disk with quotas, or close it"):
        policy.confine(fs_readable=["/srv/in"], private_tmp="8M")
    assert "Read-only" in ssh("student1", "touch /srv/in/more").err


def test_a_file_server_is_not_asked(policy, files):
    """The table of mounts is a stand-in: it has the folder on NFS."""
    policy.confine(fs_writable=["/srv/far/%u"], private_tmp="8M")
    table = Path("/proc/self/mounts").read_text() + "server:/x /srv/far nfs4 rw 0 0\n"
    files.write("/srv/mounts", table)
    script = 'mount --bind /srv/mounts /proc/$$/mounts && exec "$@"'
    traced = ["strace", "-o", "/srv/calls", "-e", "trace=/readlink"]
    (finding,) = disks(under=[*traced, "unshare", "-m", "sh", "-c", script, "sh"])
    assert finding["level"] == "note" and finding["account_count"] == 3
    assert "cannot be seen from here, on nfs4" in finding["message"]
    assert '"/srv/far' not in Path("/srv/calls").read_text()
