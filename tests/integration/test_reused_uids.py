"""An account inherits nothing from the one that had its uid."""

from pathlib import Path

import pytest
from support import processes, run, sandlock, sandlock_json, ssh
from support.history import STORE, records
from support.sandboxes import echoes, hold, make_workdir, socket_of, status, wait_gone

STUDENT = Path(__file__).parents[2] / "etc/examples/student.conf"
UID = 61001
# As a directory would do it: no hook runs, and processes do not stand in the way.
RENAME = "sed -i 's/\\balice\\b/bob/' /etc/passwd /etc/shadow /etc/group /etc/gshadow"
REPLACE = f"userdel -f alice && useradd -m -p '*' -u {UID} bob"


@pytest.fixture
def alice(policy, files, add_user):
    files.write("/etc/sandlock.d/student.conf", STUDENT.read_text())
    policy.rules({"users": ["student1"], "managers": ["@tutors"]})
    run("groupadd tutors").ok()
    add_user("alice", "-G", "students,tutors", "-u", str(UID))


def reads(user, whose):
    result = run(["cat", STORE / whose / "events"], user=user)
    assert result.status == 0 or "Permission denied" in result.err
    return result.status == 0


def reaches(user, whose):
    return run(["test", "-w", socket_of(whose)], user=user).status == 0


def use_rights():
    ssh("alice", "true").ok()
    wait_gone("alice")
    job = hold("student1")
    sandlock("restrict", "alice", "-P20", "--for=1h").ok()
    assert reads("alice", "alice") and reads("alice", "student1") and reaches("alice", "student1")
    return job


def assert_bob_has_nothing():
    assert not (reads("bob", "alice") or reads("bob", "student1") or reaches("bob", "student1"))
    assert not Path(f"/var/lib/sandlock/overrides/{UID}").exists()
    assert records("alice", event="open") and reads("student1", "student1")


@pytest.mark.parametrize(
    "change",
    [REPLACE, f"userdel alice && echo 'bob:x:{UID}:100::/:/bin/sh' >> /etc/passwd"],
    ids=["useradd", "by-hand"],
)
def test_before_the_first_login(alice, change):
    job = use_rights()
    run(change).ok()
    assert_bob_has_nothing()
    assert echoes(job)


@pytest.mark.parametrize("standing", ["confined", "free", "spared", "unlisted"])
def test_a_login_notices_what_no_hook_has(alice, pam, standing, syslog):
    use_rights()
    if standing == "unlisted":
        run("rm -r /var/lib/sandlock/.uids").ok()
    run(f"{RENAME} && gpasswd -d bob tutors").ok()
    if standing == "free":
        run("gpasswd -d bob students").ok()
    pam.arguments("exempt=bob" * (standing == "spared"))
    assert "alice" not in sandlock("history", "--all", user="bob").ok()
    assert "alice" not in ssh("bob", "sandlock history --all").ok()
    assert_bob_has_nothing()
    ssh("bob", "true").ok()
    assert len(syslog.lines(f"event=account-changed uid={UID} ")) == 1


def test_rights_that_the_policy_gives_the_new_account_stay(alice):
    use_rights()
    run(RENAME).ok()
    ssh("bob", "sandlock history student1").ok()
    assert reaches("bob", "student1") and not reads("bob", "alice")


@pytest.mark.parametrize("change", [RENAME, f"{REPLACE} -G students"], ids=["login", "useradd"])
def test_a_sandbox_that_still_runs_is_not_joined(alice, change):
    job = hold("alice", "echo secret > /tmp/note; echo ready; exec cat")
    run(change).ok()
    assert ssh("bob", "ls /tmp").ok() == ""
    assert job.finish().status != 0 and not processes("bob", "cat")
    assert records("alice", event="stop") and not records("bob", event="stop")


def test_a_second_name_for_a_uid_ends_nothing(alice):
    job = hold("alice")
    run(f"useradd -o -u {UID} -p '*' -G students -d /home/alice bob").ok()
    ssh("bob", "true").ok()
    assert echoes(job) and reads("alice", "alice")


def test_a_uid_that_cannot_be_cleared_is_refused_until_it_is(alice):
    use_rights()
    run(f"{RENAME} && mount --bind -o ro {STORE} {STORE}").ok()
    assert "run `sandlock account-changed bob`" in ssh("bob", "true").text
    assert "Read-only file system" in sandlock("account-changed", "bob").err
    assert "only root" in sandlock("account-changed", "bob", user="bob").err
    run(["umount", STORE]).ok()
    sandlock("account-changed", "bob").ok()
    ssh("bob", "true").ok()


def test_workspaces_and_commands_keep_the_two_apart(alice, policy):
    policy.confine(workdir=make_workdir(), not_after="2099-01-15 11:00")
    ssh("alice", "echo hers > /srv/course/answer").ok()
    wait_gone("alice")
    run(f"{REPLACE} -G students").ok()
    for names in ["--group", "students"], ["bob", "student1"]:
        extended = [row["user"] for row in sandlock_json("extend", *names, "10m")]
        assert "bob" in extended and "alice" not in extended
    assert "No such file" in ssh("bob", "cat /srv/course/answer").err
    job = hold("bob")
    assert [row["user"] for row in sandlock_json("list", "bob", "student1")] == ["bob"]
    assert [row["user"] for row in sandlock_json("list", "alice", "student1")] == ["alice"]
    assert "alice has no running sandbox" in sandlock("extend", "alice", "1h").err
    sandlock("workspace", "alice", "--export", "/srv/out").ok()
    assert Path("/srv/out/answer").read_text() == "hers\n"
    sandlock("remove", "alice").ok()
    assert echoes(job) and status("bob")["extension"]["seconds"] == 1200
