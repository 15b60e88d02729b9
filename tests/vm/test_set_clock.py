"""Work and history outlast a clock that really is set wrongly."""

import time
from pathlib import Path

import pytest
from support import sandlock, su
from support.history import DAY, records
from support.sandboxes import make_workdir, wait_gone


@pytest.fixture
def leap():
    """leap(seconds) moves the clock. It is put right afterwards."""
    right = time.time() - time.monotonic()
    yield lambda seconds: time.clock_settime(time.CLOCK_REALTIME, time.time() + seconds)
    time.clock_settime(time.CLOCK_REALTIME, right + time.monotonic())


def visit(line="true", user="student1"):
    su(user, line).ok()
    wait_gone(user)


def test_remove_keeps_work_that_was_written_after_the_clock_went_back(policy, leap):
    policy.confine(workdir=make_workdir())
    visit("echo one > /srv/course/answer")
    sandlock("workspace", "student1", "--export", "/srv/out").ok()
    leap(-600)
    visit("echo two > /srv/course/answer")
    assert "have not been exported" in sandlock("remove", "student1").err
    sandlock("workspace", "student1", "--export", "/srv/out").ok()
    leap(-600)
    sandlock("remove", "student1").ok()
    assert Path("/srv/out/answer").read_text() == "two\n"


def test_a_commit_names_an_edit_from_after_the_clock_went_back_and_no_other(policy, leap):
    policy.confine(workdir=make_workdir())
    task = Path("/srv/course/task.txt")
    visit(f"echo mine >> {task}")
    leap(-600)
    task.write_text("edited\n")
    assert "task.txt has changed" in sandlock("workspace", "student1", "--commit").err
    leap(-600)
    visit(f"echo theirs >> {task}", "student2")
    leap(DAY)
    sandlock("workspace", "student2", "--commit").ok()
    assert task.read_text() == "edited\ntheirs\n"


def test_history_outlasts_a_year_ahead_and_expires_after_a_summer(policy, leap):
    policy.confine(max_open_files=99)
    visit()
    before = records("student1")
    leap(365 * DAY)
    for _ in range(2):
        visit(user="student2")
        sandlock("reload").ok()
        leap(3600)
    leap(-365 * DAY - 7200)
    assert before and records("student1") == before
    leap(100 * DAY)
    for _ in range(16):
        sandlock("reload").ok()
        leap(DAY)
    assert not Path("/var/lib/sandlock/history/student1").exists()
