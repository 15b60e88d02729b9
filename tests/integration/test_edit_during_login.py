"""The policy is edited and reloaded after a login has read it, and before that login is in."""

import contextlib
import fcntl
from pathlib import Path

import pytest
from support import processes, run, sandlock, ssh, ssh_argv, start, wait_until
from support.sandboxes import MIB, assert_ended, echoes, hold, hung, listed, local_time, socket_of
from support.sandboxes import status, wait_gone
from support.stored_policy import wait_for_the_stored_policy

BEFORE = {"groups": ["students"], "max_memory": "256M", "max_open_files": 321}
AFTER = {**BEFORE, "max_memory": "128M", "max_open_files": 123}


@contextlib.contextmanager
def login_on_its_way(line="ulimit -n; exec cat"):
    """Holds the lock that a login's helper takes before it joins the sandbox."""
    path = Path(f"{socket_of('student1')}.lock")
    path.parent.mkdir(exist_ok=True)
    wait_until(lambda: not processes("root", "sandlock-helper"), "earlier logins")
    with path.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        job = start(ssh_argv("student1", line))
        wait_until(lambda: processes("root", "sandlock-helper"), "the helper")
        yield job


@pytest.mark.parametrize("stored", [False, True], ids=["compiled", "stored"])
@pytest.mark.parametrize("first", [False, True], ids=["joining", "first"])
def test_the_login_gets_the_new_policy(policy, first, stored):
    policy.rules(BEFORE)
    if stored:
        wait_for_the_stored_policy()
    if not first:
        hold("student1")
    with login_on_its_way() as job:
        policy.rules(AFTER)
        sandlock("reload").ok()
    assert job.read_line() == "123"
    sandbox = status("student1")
    assert sandbox["limits"]["max_memory"] == 128 * MIB
    assert sandbox["logins"] == (1 if first else 2)


def test_a_final_rule_is_not_forgotten(policy, syslog):
    policy.rules(BEFORE)
    earlier = hold("student1")
    with login_on_its_way():
        policy.rules(BEFORE, {**AFTER, "final": True, "from": local_time(2), "stop_grace": 1})
        sandlock("reload").ok()
    assert_ended(earlier, syslog, "student1", "final")


def test_a_login_that_is_now_denied_leaves_the_reload_standing(policy):
    policy.rules(BEFORE)
    earlier = hold("student1")
    with login_on_its_way("echo in") as job:
        policy.rules({**AFTER, "deny_login": "closed today"})
        sandlock("reload").ok()
    refused = job.finish()
    assert refused.status != 0 and "closed today" in refused.text
    assert status("student1")["limits"]["max_memory"] == 128 * MIB and echoes(earlier)


def test_an_account_that_is_no_longer_named_comes_in_free(policy):
    policy.rules({**BEFORE, "env": {"COURSE": "old"}})
    with login_on_its_way("echo $(ulimit -n) $COURSE") as job:
        policy.rules({**BEFORE, "groups": [], "users": ["student2"]})
    assert job.finish().ok() == ssh("staff1", "ulimit -n").ok()
    wait_until(lambda: not listed(), "the unused sandbox to go")


def test_a_reload_without_an_edit_does_not_repeat_the_login(policy, syslog):
    policy.rules(BEFORE)
    hold("student1")
    with login_on_its_way() as job:
        sandlock("reload").ok()
    assert job.read_line() == "321"
    syslog.wait("event=open user=student1 login=2")
    assert len(syslog.lines("event=open")) == 2


def test_a_change_of_group_is_an_edit_too(policy):
    policy.rules(BEFORE, {**AFTER, "groups": ["examined"]})
    run("groupadd examined").ok()
    with login_on_its_way() as job:
        run("gpasswd -a student1 examined").ok()
        sandlock("reload").ok()
    assert job.read_line() == "123"
    assert status("student1")["limits"]["max_memory"] == 128 * MIB


def test_another_accounts_change_of_group_does_not_repeat_the_login(policy, syslog):
    policy.rules(BEFORE)
    with login_on_its_way() as job:
        run("gpasswd -a student2 staff").ok()
    assert job.read_line() == "321"
    assert status("student1")["logins"] == 1
    assert len(syslog.lines("event=open")) == 1


@pytest.mark.parametrize("more", [{}, {"managers": ["@staff"]}], ids=["plain", "managed"])
def test_a_sandbox_that_ends_during_a_reload_is_no_failure(policy, more):
    """The reload has heard from the one that leaves, and is still waiting for the other."""
    policy.rules({**BEFORE, **more})
    leaving = hold("student1")
    hold("student2")
    policy.rules({**AFTER, **more})
    with hung("student2"):
        job = start(["sandlock", "reload"])
        wait_until(lambda: "poll" in Path(f"/proc/{job.pid}/wchan").read_text(), "the questions")
        status("student1")
        leaving.finish().ok()
        wait_gone("student1")
    assert job.finish().ok().startswith("student2: reloaded: max_memory 128M")


def test_a_reload_does_not_apply_a_file_that_is_being_saved(policy):
    def has_read_it():
        policy.path.touch()
        return "nanosleep" in Path(f"/proc/{job.pid}/wchan").read_text()

    policy.rules(BEFORE)
    hold("student1")
    policy.write("")
    job = start(["sandlock", "reload"])
    wait_until(has_read_it, "reload to wait")
    with policy.path.open("a") as saving:
        saving.write('rules = ({ groups = ["students"]; max_memory = "128M"; });')
    job.finish().ok()
    assert status("student1")["limits"]["max_memory"] == 128 * MIB


def test_a_file_that_is_empty_while_it_is_saved_lets_nobody_in_free(policy):
    def is_being_read():
        policy.path.touch()
        return job.poll() is not None or processes("root", "sandlock-compil")

    policy.write("")
    job = start(ssh_argv("student1", "ulimit -n"))
    wait_until(is_being_read, "the compiler")
    with policy.path.open("a") as saving:
        saving.write('rules = ({ groups = ["students"]; max_open_files = 123; });')
    assert job.finish().ok() == "123"
