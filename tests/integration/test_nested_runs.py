"""A run inside a login gets none of the login's authority over sandboxes."""

from support import login, ssh
from support.sandboxes import MIB, hold, status

CLASS = {"groups": ["students"], "max_memory": "256M", "stop_grace": 1}


def test_a_run_sees_its_login_and_cannot_change_it(policy):
    policy.rules(CLASS)
    shell = login("student1")
    assert "256M" in shell.run("sandlock run -- sandlock status").ok()
    for line in ("stop", "stop --others", "restrict -m 64M"):
        result = shell.run(f"sandlock run -- sh -c 'ulimit -r 0; sandlock {line}'")
        assert result.status == 1 and "a run cannot change or stop" in result.out
    assert "not permitted" in shell.run("sandlock run -- prlimit --rttime=1 true").out
    assert status("student1")["limits"]["max_memory"] == 256 * MIB
    shell.run("sandlock restrict -m 64M").ok()
    assert status("student1")["limits"]["max_memory"] == 64 * MIB


def test_what_a_confined_manager_runs_is_no_manager(policy):
    policy.rules({**CLASS, "managers": ["@staff"]}, {"groups": ["staff"], "max_memory": "256M"})
    hold("student1")
    assert ssh("staff1", "sandlock run -- sandlock pause student1").status == 1
    assert status("student1")["state"] != "paused"
    ssh("staff1", "sandlock pause student1").ok()
    assert status("student1")["state"] == "paused"
