"""The throwaway host and the fixtures, on which every other test rests."""

from pathlib import Path

import pytest
from support import login, processes, run, ssh, ssh_argv, start, su


def test_each_way_to_run_a_command_is_that_user():
    assert ssh("student1", "id -un").ok() == "student1"
    assert su("student2", "id -un").ok() == "student2"
    assert run("id -Gn", user="staff1").ok() == "staff1 staff"
    assert login("student3").run("id -un").ok() == "student3"


def test_a_terminal_reports_status_and_output():
    result = login("staff1").run("echo one; echo two; (exit 3)")
    assert (result.status, result.out) == (3, "one\ntwo\n")


def test_syslog_is_recorded(syslog):
    run("logger hello from a test", user="student1").ok()
    assert len(syslog.lines("hello from a test")) == 1


def test_a_second_sshd_has_its_own_settings(sshd):
    assert ssh("staff1", "echo asked", sshd("ForceCommand echo forced")).ok() == "forced"
    assert ssh("staff1", "echo asked").ok() == "asked"


@pytest.mark.parametrize("attempt", ["first", "second"])
def test_nothing_is_left_of_the_test_before(files, add_user, attempt):
    assert not processes("staff1")
    assert not Path("/etc/leftover").exists()
    assert not Path("/home/staff1/leftover").exists()
    add_user("leftover")
    files.write("/etc/leftover", attempt)
    assert start(ssh_argv("staff1", "touch leftover; echo up; sleep 60")).read_line() == "up"
