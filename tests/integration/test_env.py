"""What rules hand to a login: `env`, and the paths of its groups."""

import shutil
from pathlib import Path

import pytest
from support import run, sandlock_json, ssh, ssh_argv, start, su
from support.findings import mentioned
from support.hosts import HOSTS, MARK, PROBE, confined


@pytest.mark.parametrize("host", HOSTS)
def test_env_reaches_the_command_and_no_program_of_roots(policy, pam, files, syslog, host):
    policy.confine(env={"_COURSE": "~/bin:%u"})
    files.write("/srv/dump", "#!/bin/sh\n(echo $PAM_TYPE; env) >> /srv/seen\n", 0o755)
    spy = "session optional pam_exec.so seteuid /srv/dump"
    pam.replace(spy, "session required pam_sandlock.so", spy)
    text = HOSTS[host](files, "student1", "env").text
    if host in ("doas", "at"):
        syslog.wait("env: this program passes no variables on")
    else:
        assert "_COURSE=/home/student1/bin:student1" in text
    seen = Path("/srv/seen").read_text()
    assert "open_session" in seen and "_COURSE" not in seen


def test_env_is_not_in_the_environment_of_the_host(policy):
    policy.confine(env={"COURSE": "x"})
    others = "cat /proc/[0-9]*/environ 2> /dev/null | tr '\\0' '\\n' | grep -c ^COURSE="
    job = start(ssh_argv("student1", "echo $COURSE; read"))
    assert job.read_line() == "x"
    assert run(others).out.strip() == "1"
    assert sandlock_json("explain", "student1")["settings"]["env"]["value"] == {"COURSE": "x"}


def test_env_may_be_larger_than_a_message(policy):
    policy.confine(env={f"BIG{number}": "x" * 4000 for number in range(80)})
    assert su("student1", "env | grep -Ec '^BIG[0-9]+=x{4000}$'").ok() == "80"


def test_one_rule_serves_every_team(policy):
    for team, members in ("team-a", "student1"), ("team-b", "student1,student2"), ("team-c", ""):
        run(f"groupadd {team} && gpasswd -M '{members}' {team} && mkdir -m 777 /srv/{team}").ok()
    policy.rules({"groups": ["team-*"], "fs_writable": ["/srv/%g"]})
    writable = "cd /srv; for t in team-a team-b team-c; do touch $t/$USER && echo $t; done"
    assert ssh("student1", writable).out.split() == ["team-a", "team-b"]
    assert ssh("student2", writable).out.split() == ["team-b"]
    assert len(ssh("student3", writable).out.split()) == 3
    assert not mentioned("does not exist")


def test_a_group_cannot_climb_out_of_its_path(policy, files):
    files.append("/etc/group", "t/../../etc:x:61000:student1\nt:x:61001:student2\n")
    policy.rules({"groups": ["t*"], "fs_writable": ["/srv/%g"]})
    assert "is not a file name" in su("student1", "true").text
    su("student2", "true").ok()


def test_sudo_is_known_by_its_other_name(policy):
    policy.confine(max_open_files=MARK)
    shutil.copy("/usr/bin/sudo", "/srv/sudo.ws")
    parent = "cat /proc/$PPID/status /proc/$PPID/limits; :"
    assert confined(run(["/srv/sudo.ws", "-u", "student1", "sh", "-c", PROBE], cwd="/").ok())
    assert not confined(run(["/srv/sudo.ws", "-u", "student1", "sh", "-c", parent], cwd="/").ok())


def test_an_expiry_that_pam_unix_overlooks_locks_nobody_out(policy, files):
    policy.confine(max_open_files=MARK)
    run("chage --lastday 0 student1").ok()
    assert "expired" in ssh("student1", PROBE).text
    stack = Path("/etc/pam.d/common-account")
    files.write(stack, stack.read_text().replace("pam_unix.so", "pam_unix.so no_pass_expiry"))
    assert confined(ssh("student1", PROBE).ok())
