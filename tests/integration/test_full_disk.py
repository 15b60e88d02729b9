"""Logins and root's acts, while the disk of /var has no block and no inode left."""

import shutil
from pathlib import Path

import pytest
from support import run, sandlock, sandlock_json, ssh, supervisors, wait_until
from support.findings import following
from support.history import records
from support.sandboxes import MIB, echoes, hold, make_workdir, status

pytestmark = pytest.mark.skipif(not Path("/dev/loop-control").exists(), reason="no loop devices")
FOLDERS = ("/var/lib/sandlock", "/var/tmp", "/tmp")
DROP_IN = Path("/etc/sandlock.d/students.conf")
STUDENT = Path("/src/etc/examples/student.conf").read_text()


@pytest.fixture(autouse=True)
def disk():
    run("truncate -s 48M /srv/disk && mkfs.ext4 -q -b 4096 -m 0 -N 160 /srv/disk").ok()
    run("mkdir /mnt/disk && mount -o loop /srv/disk /mnt/disk && mkdir /mnt/disk/filler").ok()
    for folder in FOLDERS:
        run(f"mkdir -p /mnt/disk{folder} && chmod --reference={folder} /mnt/disk{folder}").ok()
        run(["mount", "--bind", f"/mnt/disk{folder}", folder]).ok()
    DROP_IN.write_text(STUDENT)
    yield
    run(["umount", "--lazy", *FOLDERS]).ok()


def fill(what="both"):
    """Twice over: ext4 holds blocks back for writes under way, and frees files late."""
    lines = ["cd /mnt/disk/filler; : >> big"]
    for _ in range(2):
        if what != "blocks":
            lines.append("for i in {1..200}; do : >> f$i || break; done")
        if what != "inodes":
            lines.append("cat /dev/zero >> big; sync -f .; dd if=/dev/zero bs=4k >> big; sync -f .")
    assert "No space left" in run("\n".join(lines)).err


def make_room():
    run("find /mnt/disk/filler -type f -delete; sync -f /mnt/disk").ok()


def has_small_machine(user):
    return "1048576 kB" in ssh(user, "head -1 /proc/meminfo").ok()


def edit(script):
    # sed -i would need a second file beside the copy.
    editor = Path("/srv/editor")
    editor.write_text(f'text=$(sed \'{script}\' "$1") && echo "$text" > "$1"\n')
    return sandlock("edit", DROP_IN, env={"EDITOR": f"sh {editor}"})


@pytest.mark.parametrize("what", ["blocks", "both"])
def test_the_first_login_of_a_host(syslog, what):
    fill(what)
    assert has_small_machine("student1") and has_small_machine("student1")
    syslog.wait("the policy was not stored.*No space")
    syslog.wait("cannot record the history of student1.*No space")
    make_room()
    wait_until(lambda: not supervisors(), "the sandbox to end")
    assert has_small_machine("student1") and records("student1", event="open")
    assert ssh("student1", "sandlock history").ok().count("sshd") >= 1


def test_roots_acts(syslog):
    job = hold("student1")
    fill()
    assert has_small_machine("student2")
    syslog.wait("cannot record the history of student2.*No space")
    assert "student1" in sandlock("list").ok() and status("student1")["logins"] == 1
    sandlock("pause", "student1").ok()
    assert status("student1")["state"] == "paused"
    sandlock("resume", "student1").ok()
    assert echoes(job)
    assert "installed" in edit('s/"1G"/"512M"/').err
    assert "not stored" in sandlock("reload").err
    assert status("student1")["limits"]["max_memory"] == 512 * MIB
    for command in ("sweep", "history", "report", "top", "check --login student3"):
        sandlock(*command.split()).ok()
    sandlock("stop", "student1").ok()
    assert job.finish().status == 255
    acts = [record["event"] for record in records("student1")]
    assert [act for act in acts if act in ("pause", "resume", "stop")] == [
        "pause",
        "resume",
        "stop",
    ]
    assert sandlock_json("check")["ok"]
    with following(
        "disk of /var/lib/sandlock is full",
        "make room there; `df` and `df -i` show whether space or files ran out",
    ):
        make_room()


def test_an_edit_loses_nothing_when_the_policy_is_on_that_disk():
    run(f"cp -a {DROP_IN.parent} /mnt/disk && mount -B /mnt/disk/sandlock.d {DROP_IN.parent}").ok()
    try:
        fill("blocks")
        result = edit("$a # more")
        assert result.status == 1 and "No space left" in result.err
        kept = Path(result.err.partition("kept in ")[2].partition(", until the next reboot")[0])
        assert DROP_IN.read_text() == STUDENT and kept.read_text() == f"{STUDENT}# more\n"
        shutil.rmtree(kept.parent)
        assert list(DROP_IN.parent.iterdir()) == [DROP_IN] and has_small_machine("student1")
        make_room()
        assert "installed" in edit("$a # more").err
    finally:
        run(["umount", "--lazy", DROP_IN.parent]).ok()


@pytest.mark.parametrize("cap", [{}, {"max_disk": "8M"}], ids=["plain", "max_disk"])
def test_work_is_reached_exported_and_removed(policy, cap):
    DROP_IN.unlink()
    policy.confine(workdir=make_workdir(), **cap)
    ssh("student1", "echo mine > /srv/course/answer").ok()

    def answer_on_a_full_disk():
        wait_until(lambda: not supervisors(), "the sandbox to end")
        fill()
        return ssh("student1", "cat /srv/course/answer").out

    # An overlay makes files as it is mounted, and only an image has room of its own.
    if cap:
        assert "mine" in answer_on_a_full_disk()
    else:
        # The kernel drops the last overlay in its own time, which can make room after the filling.
        wait_until(lambda: "make room in" in answer_on_a_full_disk(), "the refusal")
    wait_until(lambda: not supervisors(), "the sandbox to end")
    fill()
    assert "No space left" in ssh("student2", "true").text
    assert "answer" in sandlock("workspace", "student1", "--diff").ok()
    assert "have not been exported" in sandlock("remove", "student1").err
    result = sandlock("workspace", "student1", "--export", "/var/tmp/out")
    assert result.status == 1 and "No space left" in result.err
    assert "have not been exported" in sandlock("remove", "student1").err
    sandlock("workspace", "student1", "--export", "/srv/out").ok()
    assert Path("/srv/out/answer").read_text() == "mine\n"
    sandlock("remove", "student1").ok()
    assert sandlock_json("list", "--all") == []
