"""An account inherits nothing from the one that had its uid."""

import shutil
from pathlib import Path

import pytest
from support import processes, run, sandlock, sandlock_json, ssh
from support.history import STORE, records
from support.sandboxes import assert_ended, echoes, hold, make_workdir, socket_of, status, wait_gone
from support.stored_policy import wait_for_the_stored_policy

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


def test_a_list_of_holders_that_a_kill_cut_short_is_completed(alice):
    use_rights()
    run("rm -r /var/lib/sandlock/.uids").ok()
    kill = "-e trace=/symlink -e inject=/symlink:signal=KILL"
    assert run(f"strace -o /dev/null {kill} sandlock account-changed alice").status in (-9, 137)
    run(f"{RENAME} && gpasswd -d bob tutors").ok()
    ssh("bob", "true").ok()
    assert_bob_has_nothing()


def test_rights_that_the_policy_gives_the_new_account_stay(alice):
    use_rights()
    run(RENAME).ok()
    ssh("bob", "sandlock history student1").ok()
    assert reaches("bob", "student1") and not reads("bob", "alice")


@pytest.mark.parametrize("change", [RENAME, f"{REPLACE} -G students"], ids=["login", "useradd"])
def test_a_sandbox_that_still_runs_is_not_joined(alice, change, syslog):
    job = hold("alice", "echo secret > /tmp/note; echo ready; exec cat")
    run(change).ok()
    assert ssh("bob", "ls /tmp").ok() == ""
    assert_ended(job, syslog, "alice", "stop")
    assert not processes("bob", "cat")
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


def test_a_login_runs_no_command_that_others_can_write(alice, syslog):
    ssh("alice", "true").ok()
    wait_gone("alice")
    command = Path(shutil.which("sandlock"))
    run(RENAME).ok()
    command.chmod(0o775)
    try:
        assert "run `sandlock account-changed bob`" in ssh("bob", "true").text
    finally:
        command.chmod(0o755)
    assert syslog.wait(f"{command} can be written by others than root")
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


@pytest.mark.parametrize("elsewhere", [False, True], ids=["default", "conf"])
def test_an_account_that_is_made_again_starts_afresh(alice, policy, pam, files, elsewhere, syslog):
    conf = ["--conf", "/etc/other.conf"] * elsewhere
    policy.confine(workdir=make_workdir())
    if elsewhere:
        files.write(conf[1], 'state_dir = "/srv/state";\n' + policy.path.read_text())
        pam.arguments(f"conf={conf[1]}")
    for aside in f"alice~{UID}", f"alice~{UID}~2":
        job = hold("alice", f"echo {aside} > /srv/course/answer; echo ready; exec cat")
        run(f"userdel -f alice && useradd -m -p '*' -u {UID} -G students alice").ok()
        assert_ended(job, syslog, "alice", "stop")
        assert " open " not in sandlock("history", *conf, "alice").ok()
        assert " open " in sandlock("history", *conf, aside).ok()
        assert "No such file" in ssh("alice", "cat /srv/course/answer").err
        assert aside not in sandlock("history", *conf, "--all", user="alice").ok()
        sandlock("workspace", *conf, aside, "--export", f"/srv/{aside}").ok()
        assert Path(f"/srv/{aside}/answer").read_text() == f"{aside}\n"
    job = hold("alice")
    sandlock("remove", *conf, aside).ok()
    assert echoes(job)


SILENT_DIRECTORY = """
#include <errno.h>
#include <nss.h>
#define DOWN { *error = errno = ERROR; return NSS_STATUS_UNAVAIL; }
int _nss_down_getpwnam_r(const char *name, void *account, char *b, long n, int *error) DOWN
int _nss_down_getpwuid_r(int uid, void *account, char *b, long n, int *error) DOWN
"""


@pytest.mark.parametrize("error", ["ENOENT", "EIO"])
def test_a_directory_that_is_down_deletes_no_account(alice, files, error, syslog):
    job = hold("alice")
    sandlock("restrict", "alice", "-P20", "--for=1h").ok()
    library = files.keep("/usr/lib/libnss_down.so.2")
    build = ["gcc", "-shared", "-fPIC", f"-DERROR={error}", "-xc", "-", "-o", library]
    run(build, input=SILENT_DIRECTORY).ok()
    files.write("/etc/nsswitch.conf", "passwd: files down\ngroup: files\n")
    run(f"{RENAME} && cp /etc/passwd /srv/passwd && sed -i /^bob:/d /etc/passwd").ok()
    assert "cannot " in sandlock("account-changed", "alice").err
    run("cp /srv/passwd /etc/passwd").ok()
    assert "cannot tell whether alice still exists" in sandlock("account-changed", "bob").err
    assert echoes(job) and Path(f"/var/lib/sandlock/overrides/{UID}").exists()
    files.write("/etc/nsswitch.conf", "passwd: files\ngroup: files\n")
    sandlock("account-changed", "bob").ok()
    assert_ended(job, syslog, "alice", "stop")


@pytest.fixture
def dead_source(alice, files):
    """As a trailing `sss` without sssd: every lookup that misses ends with an error."""
    library = files.keep("/usr/lib/libnss_down.so.2")
    build = ["gcc", "-shared", "-fPIC", "-DERROR=ENOENT", "-xc", "-", "-o", library]
    run(build, input=SILENT_DIRECTORY).ok()
    files.write("/etc/nsswitch.conf", "passwd: files down\ngroup: files\n")


@pytest.mark.parametrize("name", ["alice", "bob"])
def test_userdel_is_believed_beside_a_source_that_never_answers(dead_source, name):
    use_rights()
    run(f"userdel -f alice && useradd -m -p '*' -u {UID} -G students {name}").ok()
    assert not Path(f"/var/lib/sandlock/overrides/{UID}").exists()
    ssh(name, "true").ok()
    assert not reads(name, f"alice~{UID}" if name == "alice" else "alice")


def test_root_is_believed_beside_a_source_that_never_answers(dead_source):
    use_rights()
    run(f"{RENAME} && gpasswd -d bob tutors").ok()
    assert "run `sandlock account-changed bob`" in ssh("bob", "true").text
    assert "`sandlock account-changed --deleted alice`" in sandlock("account-changed", "bob").err
    sandlock("account-changed", "--deleted", "alice").ok()
    job = hold("bob")
    assert_bob_has_nothing()
    sandlock("account-changed", "--deleted", "bob").ok()
    assert echoes(job) and reads("bob", "bob")


def test_workspaces_that_were_half_set_aside_are_not_inherited(alice, policy):
    policy.confine(workdir=make_workdir())
    ssh("alice", "echo hers > /srv/course/answer").ok()
    wait_gone("alice")
    run("userdel -f alice").ok()
    # As after a kill between the rewriting of the records and the renaming of their folder.
    (record,) = Path("/var/lib/sandlock/workspaces/alice").glob("*/record")
    record.write_text(record.read_text().replace("alice", f"alice~{UID}"))
    run(f"useradd -m -p '*' -u {UID} -G students alice").ok()
    assert "No such file" in ssh("alice", "cat /srv/course/answer").err
    sandlock("workspace", f"alice~{UID}", "--export", "/srv/out").ok()
    assert Path("/srv/out/answer").read_text() == "hers\n"


def test_an_account_that_no_rule_concerns_starts_no_program(alice, syslog):
    def starts_ours():
        trace = run("strace -f -e trace=execve su staff1 -c true", cwd="/")
        assert trace.status == 0
        return "sandlock" in trace.err

    ssh("alice", "true").ok()
    wait_gone("alice")
    wait_for_the_stored_policy()
    assert not starts_ours()
    run("cd /var/lib && rm -r sandlock/.uids && mount --bind -o ro sandlock sandlock").ok()
    try:
        assert not starts_ours()
        syslog.wait("cannot make /var/lib/sandlock/.uids.*Read-only")
        assert "Read-only" in sandlock("account-changed", "staff1").err
    finally:
        run("umount /var/lib/sandlock").ok()
    assert starts_ours() and not starts_ours()
