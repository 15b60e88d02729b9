"""What a release has stored opens whole in the checkout. The release itself writes all of it."""

import os
import re
from pathlib import Path

import pytest
from support import run, sandlock, sandlock_json, ssh, su
from support.history import records
from support.release import departures, each_release, install_release, upgrade
from support.sandboxes import MIB, hold, local_time, make_workdir, status, wait_gone
from support.stored_policy import wait_for_the_stored_policy

EDIT = """cd /srv/course && echo mine >> task.txt && rm gone && mv folder renamed &&
    chmod 600 mode && seq 100000 > big && ln -s task.txt link && ln big same && mkdir empty"""
# Without the sizes of folders, which depend on the file system.
TREE = """cd /srv/course && { find . -mindepth 1 -printf '%p %y %m %u %l\\n';
    find . -type f -printf '%p %n %T@\\n' -exec sha256sum {} +; } | sort"""


TOO_MUCH = "/usr/bin/python3 -c 'bytearray(99 << 20)'"


@each_release
@pytest.mark.parametrize("disk", [{}, {"max_disk": "8M"}], ids=["plain", "max_disk"])
def test_workspaces_open_whole(files, policy, release, disk):
    if disk and not os.path.exists("/dev/loop-control"):
        pytest.skip("max_disk needs loop devices")
    install_release(files, release)
    policy.confine(workdir=make_workdir(), **disk)
    run("mkdir folder && touch gone && echo text | tee mode folder/kept", cwd="/srv/course").ok()
    tree = ssh("student1", f"{EDIT} && {TREE}").ok()
    wait_gone("student1")
    changes = sandlock_json("workspace", "student1", "--diff")
    upgrade()

    assert departures(changes, sandlock_json("workspace", "student1", "--diff")) == []
    assert ssh("student1", TREE).ok() == tree
    ssh("student1", "echo later >> /srv/course/task.txt").ok()
    wait_gone("student1")
    sandlock("workspace", "--all", "--export", "/srv/out").ok()
    assert Path("/srv/out/student1/task.txt").read_text() == "the task\nmine\nlater\n"
    assert Path("/srv/out/student1/renamed/kept").read_text() == "text\n"
    filled = ssh("student1", "head -c 20M /dev/zero > /srv/course/fill")
    assert ("No space left" in filled.err) == bool(disk)


@each_release
def test_remove_wants_a_new_export_of_what_the_release_exported(files, policy, release):
    """The release noted only the time, which cannot tell whether more was written."""
    install_release(files, release)
    policy.confine(workdir=make_workdir())
    for user in ("student1", "student2"):
        ssh(user, "echo mine > /srv/course/answer").ok()
        wait_gone(user)
    sandlock("workspace", "student1", "--export", "/srv/out").ok()
    upgrade()
    assert "have not been exported" in sandlock("remove", "student1").err
    sandlock("workspace", "student1", "--export", "/srv/out").ok()
    sandlock("remove", "student1").ok()
    assert "--force" in sandlock("remove", "student2").err
    assert ssh("student2", "cat /srv/course/answer").ok() == "mine"


@each_release
def test_a_workspace_of_the_release_is_committed_and_nothing_is_lost(files, policy, release):
    install_release(files, release)
    policy.confine(workdir=make_workdir())
    for user in ("student1", "student2"):
        ssh(user, f"echo {user} >> /srv/course/task.txt").ok()
        wait_gone(user)
    upgrade()
    result = sandlock("workspace", "student1", "--commit")
    result.ok()
    [copies] = re.findall(r"were copied to (\S+)", result.err)
    assert Path(copies, "task.txt").read_text() == "the task\n"
    assert "task.txt has changed" in sandlock("workspace", "student2", "--commit").err
    assert Path("/srv/course/task.txt").read_text() == "the task\nstudent1\n"


def counters():
    text = sandlock("list", "--prometheus").ok()
    pattern = r"(?m)^(sandlock_(?:limit_events|refused_logins)_total\S*) (\d+)$"
    return {name: int(count) for name, count in re.findall(pattern, text)}


def test_the_history_opens_whole_and_goes_on(files, policy):
    def use():
        assert "MemoryError" in ssh("student1", TOO_MUCH).err
        assert "Closed" in ssh("student2", "true").text
        wait_gone("student1")

    def look():
        reports = [sandlock_json("report", f"--by={kind}") for kind in ("user", "group", "host")]
        # The release could suggest limits that were too low to work under.
        reports = [[{k: row[k] for k in row if "_p9" not in k} for row in r] for r in reports]
        return [records("--all", "--samples"), records("--samples", user="student1"), *reports]

    install_release(files)
    policy.rules(
        {"groups": ["students"], "max_memory": "64M", "managers": ["staff1"]},
        {"users": ["student2"], "deny_login": "Closed"},
    )
    use()
    hold("student3")
    sandlock("stop", "student3").ok()
    wait_gone("student3")
    before, counted = look(), counters()
    events = {record["event"] for record in before[0]}
    assert events >= {"open", "close", "limit", "sample", "refused", "stop"}
    assert len(counted) == 2 and all(counted.values())
    upgrade()

    assert departures(before, look(), ()) == [] and counters() == counted
    assert sandlock("history", "--all", "--samples").err == ""
    use()
    assert counters() == {name: 2 * count for name, count in counted.items()}
    for reader in (None, "student1", "staff1"):
        now = records("student1", "--samples", user=reader)
        # An old sample may be listed after a new event of the same second.
        for event in {record["event"] for record in before[1]}:
            old, new = ([r for r in listed if r["event"] == event] for listed in (before[1], now))
            assert departures(old, new[: len(old)], ()) == []
        assert sum(record["event"] == "limit" for record in now) == 2


def test_extensions_and_lasting_restrictions_hold(files, policy):
    install_release(files)
    policy.confine(max_memory="256M", not_after=local_time(-60))
    sandlock("extend", "student1", "student2", "1h").ok()
    sandlock("restrict", "student1", "-m64M", "-P20", "-c50", "--for=1h").ok()
    before = [sandlock_json("explain", user) for user in ("student1", "student2")]
    extension = before[0]["extension"]
    assert before[0]["restrictions"] and extension["seconds"] >= 3600
    upgrade()

    after = [sandlock_json("explain", user) for user in ("student1", "student2")]
    assert departures(before, after, ()) == []
    assert "MemoryError" in ssh("student1", TOO_MUCH).err
    ssh("student2", TOO_MUCH).ok()
    assert "not_after" in ssh("student3", "true").text

    # Writing one of the two anew keeps the other.
    sandlock("extend", "student1", "10m").ok()
    hold("student1")
    limits = status("student1")["limits"]
    assert (limits["max_memory"], limits["max_processes"], limits["max_cpu"]) == (64 * MIB, 20, 50)
    assert limits["not_after"] == extension["not_after"] + 600


def test_the_last_good_policy_serves_while_the_files_are_broken(files, pam, policy):
    install_release(files)
    pam.arguments("on_error=last_good")
    policy.confine(max_open_files=111)
    files.write("/etc/sandlock.d/a.conf", 'rules = ({users = ["student2"]; max_open_files = 99;});')
    wait_for_the_stored_policy()
    policy.write(policy.path.read_text().replace("= 111", "111"))
    upgrade()

    limits = [int(su(user, "ulimit -Hn").ok()) for user in ("student1", "student2", "staff1")]
    assert limits[:2] == [111, 99] and limits[2] > 111
    assert "last good policy" in sandlock("check").out
