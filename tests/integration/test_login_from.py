"""login_from takes logins only from the listed addresses."""

import re
from pathlib import Path

import pytest
from support import Terminal, sandlock, sandlock_json, ssh, su
from support.findings import following
from support.hosts import HOSTS, MARK, PROBE, confined
from support.sandboxes import NO_SESSION, assert_ended, echoes, hold, listed, local_time

ROOM = ["127.1.2.0/24"]
IN_ROOM, AT_HOME = ("-4", "-b127.1.2.3"), ("-4", "-b127.9.9.9")
ELSEWHERE = "cannot log in from your address"
STUDENTS = {"groups": ["students"]}


def test_only_the_listed_addresses_get_in(policy, syslog):
    policy.confine(login_from=ROOM)
    assert ssh("student1", "echo in", *IN_ROOM).ok() == "in"
    ssh("student1", "echo in", *AT_HOME).fails(ELSEWHERE, status=NO_SESSION)
    ssh("staff1", "true", *AT_HOME).ok()
    syslog.wait("event=login-from user=student1 service=sshd from=127.9.9.9")
    assert "login_from allows (/etc/sandlock.conf:2)" in sandlock("history", "student1").ok()
    stored = Path("/var/lib/sandlock/history/student1/events").read_bytes()
    assert b"127." not in stored
    su("student1", "true").fails('login_from lacks "local"')
    assert re.search(r"login_from +127.1.2.0/24", sandlock("explain", "student1").ok())


def test_local_is_a_login_without_an_address(policy, files):
    policy.confine(login_from=["local"], max_open_files=MARK)
    for host in ("su", "sudo", "runuser", "login", "cron"):
        assert confined(HOSTS[host](files, "student1", PROBE).text)
    ssh("student1", "true").fails(ELSEWHERE)
    assert not sandlock_json("explain", "student1")["jobs_refused"]


def test_jobs_need_local(policy, syslog):
    policy.confine(login_from=ROOM)
    assert sandlock_json("explain", "student1")["jobs_refused"]
    sandlock("check", "--login", "student1", "--service", "cron").fails("is refused by cron")
    syslog.wait('cron and at jobs do not run, as login_from at .* lacks "local"')
    policy.confine(login_from=[*ROOM, "local"])
    sandlock("check", "--login", "student1", "--service", "cron").ok()


def test_neither_a_name_nor_a_variable_is_believed(policy, files, sshd, syslog):
    policy.confine(login_from=ROOM)
    files.append("/etc/hosts", "127.1.2.3 room.test\n127.9.9.9 home.test\n127.1.2.4 home.test\n")
    forged = 'SSH_CONNECTION="127.1.2.3 1 127.0.0.1 22"\nPAM_RHOST=127.1.2.3\n'
    files.write("/home/student1/.pam_environment", forged, owner="student1")
    named = sshd("UseDNS yes")
    ssh("student1", "true", named, *IN_ROOM).ok()
    ssh("student1", "true", named, *AT_HOME).fails(ELSEWHERE)
    syslog.wait("event=login-from user=student1 service=sshd from=home.test")
    ssh("student1", "true", *AT_HOME).fails(ELSEWHERE)


@pytest.mark.parametrize(
    "remote, answer",
    [
        ("::ffff:10.1.2.3", "WELCOME"),
        ("fe80::7%eth0", "WELCOME"),
        ("::ffff:10.1.3.3", ELSEWHERE),
        ("::10.1.2.3", ELSEWHERE),
        ("10.1.2.3.evil.test", "login gave none"),
        ("local", "login gave none"),
    ],
)
def test_the_forms_of_an_address(policy, files, remote, answer):
    policy.confine(login_from=["10.1.2.0/24", "fe80::/64", "local"])
    files.write("/home/student1/.bash_profile", "echo WELCOME; exit\n")
    Terminal(["login", "-h", remote, "-f", "student1"]).expect(answer)


def test_the_account_stack_refuses_too(policy, pam, syslog):
    policy.confine(login_from=ROOM)
    pam.append("sshd", "account required pam_sandlock.so")
    ssh("student1", "true", *IN_ROOM).ok()
    assert ssh("student1", "echo in", *AT_HOME).out == ""
    syslog.wait(f"sshd:account.*{ELSEWHERE}")


def test_add_an_empty_list_and_watching(policy, syslog):
    extra = {"users": ["student1"], "add": {"login_from": ["127.9.9.9"]}}
    policy.rules({**STUDENTS, "login_from": ROOM}, extra, {"users": ["student3"], "login_from": []})
    for origin in (IN_ROOM, AT_HOME):
        ssh("student1", "true", *origin).ok()
        ssh("student3", "true", *origin).fails(ELSEWHERE)
    ssh("student2", "true", *AT_HOME).fails(ELSEWHERE)
    policy.confine(login_from=ROOM, enforce=False)
    ssh("student2", "true", *AT_HOME).ok()
    syslog.wait(f"would have refused user=student2: .*{ELSEWHERE}")


@pytest.mark.parametrize(
    "item, complaint",
    [
        *((item, "is no address") for item in ("lab.test", "*", "10.1.2.*", "10.1.2.3:22", "")),
        ("fe80::1%eth0", "is no address"),
        ("tcp:10.1.2.0/24", "is no address"),
        ("10.1.2.3/24", "starts at 10.1.2.0"),
        ("10.1.2.0/33", "from 0 to 32"),
    ],
)
def test_what_cannot_be_listed(policy, item, complaint):
    policy.confine(login_from=[item])
    sandlock("explain", "student1").fails(complaint, status=1)


def test_a_connection_from_before_the_list_is_stale(policy, syslog):
    policy.confine(stop_grace=1)
    shared = ("-oControlMaster=auto", "-oControlPath=/run/shared-connection", *AT_HOME)
    job = hold("student1", "echo ready; exec cat", *shared)
    policy.confine(stop_grace=1, login_from=ROOM)
    sandlock("reload").ok()
    ssh("student1", "true", *shared).fails("policy has changed", status=NO_SESSION)
    assert listed()["student1"]["stale"] and echoes(job)
    sandlock("stop", "--stale").ok()
    assert_ended(job, syslog, "student1", "stale")


def test_check_and_ready_judge_the_list(policy):
    policy.confine(login_from=[])
    with following("login_from is empty", "list the addresses, or take login_from out"):
        policy.confine(login_from=["127.0.0.0/8"])
    with following("own address 127.0.0.1", "list addresses and ranges that leave it out"):
        policy.confine(login_from=ROOM)
    assert "it is confined" in sandlock("check", "--login", "student1").ok()
    policy.confine(login_from=[], final=True, not_after=local_time(3600))
    sandlock("ready", "student1").fails("login_from is empty", status=1)
