"""What the last release has stored gives nobody more than they should have."""

from support import run, ssh, su
from support.history import STORE, records
from support.release import install_release, upgrade
from support.sandboxes import echoes, hold, wait_gone
from support.stored_policy import wait_for_the_stored_policy


def test_a_reused_uid_loses_the_history_that_the_release_recorded(files, policy):
    install_release(files)
    policy.confine(managers=["staff1"])
    ssh("student1", "true").ok()
    wait_gone("student1")
    job = hold("student2")
    upgrade()
    run("sed -i 's/^student1:/bob:/' /etc/passwd /etc/shadow").ok()
    ssh("bob", "true").ok()
    assert "Permission denied" in run(["cat", STORE / "student1/events"], user="bob").err
    assert records("student1", event="open") and records("student2", user="staff1")
    ssh("student2", "true").ok()
    assert echoes(job)


def test_a_last_good_policy_with_an_empty_file_opens(files, pam, policy):
    install_release(files)
    pam.arguments("on_error=last_good")
    policy.confine(max_open_files=111)
    files.write("/etc/sandlock.d/empty.conf", "")
    wait_for_the_stored_policy()
    upgrade()
    assert su("student1", "ulimit -Hn").ok() == "111"
    assert int(su("staff1", "ulimit -Hn").ok()) > 111
    files.write("/etc/sandlock.d/new.conf", "")
    assert "new.conf may be meant to confine" in su("staff1", "true").text
