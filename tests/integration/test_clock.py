"""Nothing stored depends on the clock being right.

This host's clock is the machine's, so the stored times are moved instead. tests/vm sets the clock.
"""

import fcntl
import os
import struct
import time
from pathlib import Path

import pytest
from support import run, sandlock, sandlock_json, su, wait_until
from support.history import DAY, STORE, event_line, records, sample, store
from support.sandboxes import MIB
from test_workspace import COURSE, course, needs_loop, sandboxes_end, snapshot  # noqa: F401

YEAR = 365 * DAY
# Each leaves the size and the time of modification of `old` as they were.
DISGUISED = {
    "rewritten": "touch -r old /tmp/$UID && echo new > old && touch -r /tmp/$UID old",
    "replaced": "echo new > x && touch -r old x && mv x old",
    "mode": "chmod 664 old",
    "deleted": "rm old",
    "renamed": "mv old older",
}


def changed(line):
    su("student1", f"cd {COURSE} && {line}").ok()
    sandboxes_end()


def export():
    sandlock("workspace", "student1", "--export", "/srv/out").ok()


def stamp(image, paths, seconds):
    """As if they had been written while the clock was wrong by so much."""
    wait_until(lambda: not run(["losetup", "-j", image]).ok(), "the image to be released")
    when = int(time.time() + seconds)
    lines = [f"sif {path} {field} @{when}\n" for path in paths for field in ("ctime", "mtime")]
    assert "not found" not in run(["debugfs", "-wf-", image], input="".join(lines)).text


@needs_loop
def test_remove_tells_new_work_from_old_whatever_its_time(policy):
    policy.confine(workdir=COURSE, max_disk="8M")
    image = sandlock("workspace", "student1").ok() + "/image"
    changed("echo one > answer")
    export()
    changed("echo two > answer")
    stamp(image, ["upper", "upper/answer"], -600)
    assert "have not been exported" in sandlock("remove", "student1").err
    stamp(image, ["upper", "upper/answer"], YEAR)
    export()
    changed("cat answer README")
    sandlock("remove", "student1").ok()
    assert snapshot("/srv/out") == {"answer": "two\n"}


def test_remove_sees_through_a_disguised_change(policy):
    policy.confine(workdir=COURSE)
    for line in DISGUISED.values():
        changed("echo own > old")
        export()
        changed(line)
        assert "have not been exported" in sandlock("remove", "student1").err, line
    export()
    sandlock("remove", "student1").ok()


@needs_loop
@pytest.mark.parametrize("edited, seconds", [(True, -600), (False, YEAR)])
def test_a_commit_tells_an_edit_from_a_wrong_time(policy, edited, seconds):
    def restamp():
        run(["umount", COURSE]).ok()
        stamp("/srv/disk", ["README"], seconds)
        run(f"mount -o loop /srv/disk {COURSE}").ok()

    run(f"mke2fs -qt ext4 -d {COURSE} /srv/disk 8M && mount -o loop /srv/disk {COURSE}").ok()
    policy.confine(workdir=COURSE)
    if not edited:
        restamp()
    changed("echo mine > README")
    if edited:
        Path(COURSE, "README").write_text("edit\n")
        restamp()
    result = sandlock("workspace", "student1", "--commit")
    assert (result.status, "README has changed" in result.err) == (int(edited), edited)
    assert snapshot(COURSE)["README"] == ("edit\n" if edited else "mine\n")


@pytest.mark.parametrize("line", DISGUISED.values(), ids=DISGUISED)
def test_a_commit_sees_through_a_disguised_change(policy, line):
    policy.confine(workdir=COURSE)
    changed("echo mine >> old")
    run(f"touch -r . /tmp/folder && {line} && touch -r /tmp/folder .", cwd=COURSE).ok()
    changed("true")
    before = snapshot(COURSE)
    result = sandlock("workspace", "student1", "--commit")
    said = "old has changed" if "old" in before else "old may have been deleted"
    assert result.status == 1 and said in result.err and snapshot(COURSE) == before


def test_a_commit_names_a_file_that_came_later_and_went_again(policy):
    policy.confine(workdir=COURSE)
    changed("true")
    Path(COURSE, "late").write_text("hint\n")
    changed("echo mine >> late")
    Path(COURSE, "late").unlink()
    assert "late may have been deleted" in sandlock("workspace", "student1", "--commit").err


def test_a_commit_takes_neither_a_rename_nor_its_own_steps_for_conflicts(policy):
    policy.confine(workdir=COURSE)
    run("ln old second && ln old src/third", cwd=COURSE).ok()
    changed("mv src/main.c main.c && rm old src/third && echo mine > second")
    Path(COURSE, "late").touch()
    sandlock("workspace", "student1", "--commit").ok()
    after = snapshot(COURSE)
    assert (after["main.c"], after["second"], "old" in after) == ("code\n", "mine\n", False)


def test_a_commit_into_a_mount_is_refused_before_it_begins(policy):
    policy.confine(workdir=COURSE)
    changed("mkdir data && echo mine > data/answer")
    run("mkdir data && mount -t tmpfs none data", cwd=COURSE).ok()
    said = sandlock("workspace", "student1", "--commit").err
    assert "data/answer: Invalid cross-device link" in said and "nothing of student1" in said
    run(["umount", f"{COURSE}/data"]).ok()
    sandlock("workspace", "student1", "--commit").ok()


def test_a_login_does_not_go_through_a_folder_that_is_closed_to_it(policy):
    policy.confine(workdir=COURSE)
    run("mkdir -m 700 closed && cd closed && seq 1000 | xargs touch", cwd=COURSE).ok()
    baseline = Path(sandlock("workspace", "student1").ok(), "baseline")
    changed("true")
    changed("true")
    assert baseline.stat().st_size < 1000
    Path(COURSE, "closed").chmod(0o755)
    changed("true")
    assert baseline.stat().st_size > 32000


def test_an_import_notes_a_folder_that_is_opened_later(policy):
    policy.confine(workdir=COURSE)
    run("mkdir -p /srv/in && echo hint > /srv/in/hint && chmod 700 src", cwd=COURSE).ok()
    sandlock("workspace", "student1", "--import", "/srv/in").ok()
    Path(COURSE, "src").chmod(0o755)
    changed("echo mine > src/main.c")
    sandlock("workspace", "student1", "--commit").ok()
    assert snapshot(COURSE)["src/main.c"] == "mine\n"


def test_a_folder_takes_one_export_at_a_time(policy):
    policy.confine(workdir=COURSE)
    changed("echo 42 > answer")
    os.mkdir("/srv/out", 0o700)
    held = os.open("/srv/out", os.O_RDONLY)
    fcntl.flock(held, fcntl.LOCK_EX)
    result = sandlock("workspace", "student1", "--export", "/srv/out")
    os.close(held)
    assert result.status == 1 and "another export is writing" in result.err
    assert "have not been exported" in sandlock("remove", "student1").err
    export()
    assert snapshot("/srv/out") == {"answer": "42\n"}


def test_a_report_counts_what_was_recorded_after_the_clock_went_back(policy):
    policy.confine(max_open_files=99)
    changed("true")
    store_at("behind", DAY, 3 * DAY, YEAR)
    [row] = sandlock_json("report", "behind")
    assert (row["logins"], row["cpu_seconds"]) == (2, 2)


def move_ledger_back(seconds):
    """The clock seems to have leapt ahead since the last expiry."""
    with open(STORE / ".ledger", "r+b") as ledger:
        version, keep, *times = struct.unpack("=8sqqq", ledger.read(32))
        ledger.seek(0)
        ledger.write(struct.pack("=8sqqq", version, keep, *(then - seconds for then in times)))


def store_at(user, *ages):
    times = [time.time() - age for age in ages]
    lines = [event_line(when, f"open service=age{age // DAY}") for when, age in zip(times, ages)]
    store(user, lines, [sample(when, MIB, 100, 1) for when in times])


def stored(user):
    files = [(STORE / user / name).read_bytes() for name in ("events", "samples")]
    samples = [files[1][i : i + 16] for i in range(0, len(files[1]), 16)]
    return files[0].count(b"service=age"), sum(map(any, samples))


def test_a_leap_deletes_no_history_until_it_has_lasted(policy):
    policy.confine(max_open_files=99)
    changed("true")
    store_at("left", YEAR + 100 * DAY, YEAR + 80 * DAY, YEAR + DAY)
    move_ledger_back(YEAR)
    changed("true")
    wait_until(lambda: stored("left") == (2, 2), "the one record that was due to go")
    for _ in range(10):
        sandlock("reload").ok()
    assert stored("left") == (2, 2)
    for _ in range(8):
        move_ledger_back(DAY)
        sandlock("reload").ok()
    assert not (STORE / "left").exists()


def test_records_with_a_wrong_time_neither_block_expiry_nor_hide_others(policy):
    policy.confine(max_open_files=99)
    changed("true")
    store_at("ahead", -YEAR, 100 * DAY, -YEAR, 3 * DAY, DAY)
    store_at("behind", 2 * DAY, YEAR, DAY)
    sandlock("reload").ok()
    assert (stored("ahead"), stored("behind")) == ((3, 3), (3, 3))
    shown = [record["service"] for record in records("ahead", "behind")]
    assert shown == ["age-365", "age3", "age2", "age1", "age1"]
    [row] = sandlock_json("report", "ahead")
    assert (row["logins"], row["cpu_seconds"]) == (3, 3)
