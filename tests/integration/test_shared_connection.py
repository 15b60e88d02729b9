"""Sessions that sshd opens on a connection that is already there, without asking PAM."""

from support import login, run, sandlock, ssh, wait_until
from support.sandboxes import echoes, hold, reload, status

SHARED = "-oControlPath=/srv/shared-%r"


def share(user):
    run(["ssh", "-fNM", SHARED, "-l", user, "lab"]).ok()


def test_max_logins_counts_each_session(policy, syslog):
    policy.confine(max_logins=2)
    share("student1")
    for _ in range(3):
        ssh("student1", "true", SHARED).ok()
    first, second = login("student1", SHARED), hold("student1", "echo ready; exec cat", SHARED)
    assert status("student1")["logins"] == 1
    refused = ssh("student1", "echo ran", SHARED)
    refused.fails("session refused: max_logins is reached")
    assert "ran" not in refused.out
    sftp = ["sftp", SHARED, "-b-", "student1@lab"]
    run(sftp, input="ls\n").fails("Connection closed")
    first.run("true").ok()
    syslog.wait("limit=max_logins action=refused cap=2 use=2")
    assert "max_logins is 2 and 2 are open" in ssh("student1", "true").text
    second.finish()
    wait_until(lambda: ssh("student1", "true", SHARED).status == 0, "room for a session")


def test_deny_login_and_new_walls_close_the_connection_to_new_sessions(policy, syslog):
    policy.confine(max_memory="256M")
    share("student1")
    job = hold("student1", "echo ready; exec cat", SHARED)
    for reason, change in (("deny_login", "closed"), ("network", "none")):
        reload(policy, max_memory="256M", **{reason: change})
        refused = ssh("student1", "echo ran", SHARED)
        assert (refused.status, refused.out) == (254, "") and "session refused" in refused.err
        syslog.wait(f"limit={reason.replace('network', 'stale')} action=refused")
        reload(policy, max_memory="128M")
        assert ssh("student1", "echo ran", SHARED).ok() == "ran"
    policy.rules()
    sandlock("reload").ok()
    assert ssh("student1", "echo ran", SHARED).ok() == "ran" and echoes(job)
