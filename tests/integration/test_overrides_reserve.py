"""Root's and managers' acts are kept when the disk that holds state_dir is full."""

import fcntl
import itertools
import os
import pwd
import struct
from pathlib import Path

import pytest
from support import run, sandlock, sandlock_json, ssh
from support.sandboxes import hold, listed, local_time, status, wait_gone

DISK = Path("/srv/disk")
STUDENTS = ["student1", "student2", "student3"]
FILLERS = {
    "blocks": "cat /dev/zero > big; for i in {1..300}; do echo > $i; ((i % 30)) || sync -f .; done",
    "inodes": "touch {1..2000}",
}
EXT4_SHUTDOWN, WITHOUT_FLUSHING = 0x8004587D, 2


@pytest.fixture
def ext4():
    if not os.path.exists("/dev/loop-control"):
        pytest.skip("a small disk needs loop devices")
    run(f"mkdir {DISK} && mkfs.ext4 -q -m0 -N 1000 /srv/image 16M").ok()
    run(f"mount -o loop /srv/image {DISK}").ok()


def begin(policy, **settings):
    """One student has logged in, as whoever fills the disk must have."""
    policy.confine(max_cpu=100, not_after=local_time(3600), **settings)
    policy.write(policy.path.read_text() + f'state_dir = "{DISK}/state";\n')
    run(f"install -d -o student1 {DISK}/filler").ok()
    return hold("student1")


def fill(what):
    assert "No space" in run(FILLERS[what], user="student1", cwd=DISK / "filler").err


def cut_the_power():
    """Whatever has not reached the disk is lost."""
    disk = os.open(DISK, os.O_RDONLY)
    fcntl.ioctl(disk, EXT4_SHUTDOWN, struct.pack("I", WITHOUT_FLUSHING))
    os.close(disk)
    run(f"cp /srv/image /srv/copy && umount -l {DISK} && mount -o loop /srv/copy {DISK}").ok()


def overrides(user):
    """Its extra seconds, and its restrictions of max_cpu."""
    found = sandlock_json("explain", user)
    extra = sum(extension["seconds"] for extension in found["extensions"])
    return extra, [restriction["limits"]["max_cpu"] for restriction in found["restrictions"]]


@pytest.mark.parametrize("what", list(FILLERS))
def test_roots_acts_are_kept(policy, ext4, what):
    job = begin(policy)
    fill(what)
    sandlock("extend", "--group=students", "10m").ok()
    sandlock("restrict", "--group=students", "-c50").ok()
    sandlock("restrict", "--group=students", "-c40", "--for=1h").ok()
    sandlock("restrict", "student3", "--reset").ok()
    assert list(listed()) == STUDENTS[:2]
    job.finish()
    wait_gone("student1")
    cut_the_power()
    assert list(map(overrides, STUDENTS)) == [(600, [50, 40]), (600, [50, 40]), (600, [])]
    hold("student2")
    assert status("student2")["limits"]["max_cpu"] == 40

    run(f"rm -r {DISK}/filler && sync -f {DISK}").ok()
    sandlock("extend", "student1", "student2", "5m").ok()
    assert overrides("student1") == overrides("student2") == (900, [50, 40])
    assert "600" in (DISK / "state/.overrides-reserve").read_text()
    sandlock("extend", "--group=students", "--reset").ok()
    assert list(map(overrides, STUDENTS)) == [(0, [50, 40]), (0, [50, 40]), (0, [])]
    assert not any((DISK / "state/.overrides-reserve").read_bytes())


def test_a_managers_acts_are_kept_on_a_full_tmpfs(policy, syslog):
    run(f"mkdir {DISK} && mount -t tmpfs -o size=1m,nr_inodes=500,mode=755 small {DISK}").ok()
    begin(policy, managers=["staff1"], cpu_burst=1)
    fill("blocks")
    fill("inodes")
    for user in STUDENTS[1:]:
        hold(user)
    syslog.wait("the cpu_burst of student2 starts empty: .*No space")
    for act in ("extend 10m", "restrict -c50", "restrict --reset -c60 --for=1h"):
        ssh("staff1", f"sandlock {act} --all").ok()
    sandlock("stop", "--all").ok()
    assert list(map(overrides, STUDENTS)) == [(600, [60])] * 3


def test_a_restriction_that_cannot_be_stored_says_so_and_binds_the_sandbox(policy):
    begin(policy)
    run(f"mkdir -p {DISK}/state/overrides/{pwd.getpwnam('student1').pw_uid}.new").ok()
    result = sandlock("restrict", "student1", "-c50")
    assert result.status == 1 and "cannot write" in result.err and "only until" in result.err
    assert status("student1")["limits"]["max_cpu"] == 50


@pytest.mark.parametrize("full", [False, True], ids=["room", "full"])
def test_a_killed_writer_leaves_the_old_or_the_new(policy, ext4, full):
    """With room, each change also has a text in the reserve to take over from."""
    begin(policy).finish()
    fill("inodes")
    kills = 0
    sandlock("extend", "student2", "1m").ok()
    for call in ("unlinkat", "fchmod", "write", "pwrite64", "fsync", "renameat"):
        for count in itertools.count(1):
            if not full:
                run(f"touch {DISK}/filler/{{1..9}}")
                sandlock("extend", "student2", "1m").ok()
                run(f"rm -f {DISK}/filler/[1-9]").ok()
            before, _ = overrides("student2")
            kill = f"-e trace={call} -e inject={call}:signal=KILL:when={count}"
            result = run(f"strace -o /dev/null {kill} sandlock extend student2 1m")
            after, _ = overrides("student2")
            if result.status == 0:
                assert after == before + 60
                break
            assert result.status in (-9, 137) and after in (before, before + 60), (call, count)
            kills += 1
    assert kills >= 6
    sandlock("extend", "student2", "--reset").ok()
    assert overrides("student2") == (0, [])
