"""Nothing that a candidate has arranged beforehand runs on into the exam, or starts in it."""

from pathlib import Path

import pytest
from support import exam, processes, run, sandlock, sandlock_json, ssh, start, wait_until
from support.hosts import HOSTS
from support.sandboxes import detached, ends, local_time

TERM = {"groups": ["students"], "private_tmp": "8M"}
REFUSED = "refused user=student1: cron and at jobs do not run under the final rule at /etc/sandlock"


@pytest.fixture
def shipped(files):
    """The class policy, and student1 as a candidate of an exam that is still to come."""
    files.write("/etc/sandlock.conf", exam.EXAMPLE.with_name("student.conf").read_text())
    run("groupadd --users student1 exam && mkdir /srv/exam && echo question > /srv/exam/paper").ok()
    exam.schedule(files, 3000, 3600)


def start_cron():
    """Its @reboot jobs are due at once."""
    Path("/run/crond.reboot").unlink(missing_ok=True)
    return start(["cron", "-f"])


def install_crontab(user, command):
    run("install -d -g crontab -m 1730 /var/spool/cron/crontabs").ok()
    run(["crontab", "-u", user, "-"], input=f'MAILTO=""\n@reboot {command}\n').ok()


def test_a_crontab_writes_into_the_exam_only_if_the_rule_allows_cron(shipped, files, syslog):
    install_crontab("student1", "echo crib > /srv/exam/notes")
    install_crontab("student2", "touch ran")
    exam.schedule(files, -60, 3600)
    cron = start_cron()
    syslog.wait(REFUSED + r"\.d/exam.conf:\d+, which has dates or hours")
    wait_until(Path("/home/student2/ran").exists, "the job of one who is no candidate")
    assert ssh("student1", "ls /srv/exam").ok() == "paper"
    assert not syslog.lines("refused user=student2|no conversation function")
    assert "Its cron and at jobs do not run" in sandlock("explain", "student1").ok()
    assert sandlock_json("explain", "student1")["jobs_refused"]
    assert not sandlock_json("explain", "student2")["jobs_refused"]
    cron.terminate()
    cron.finish()

    conf = Path("/etc/sandlock.d/exam.conf")
    conf.write_text(conf.read_text().replace("final = true;", 'final = true; allow = [ "cron" ];'))
    assert "cron and at jobs" not in sandlock("explain", "student1").ok()
    start_cron()
    wait_until(lambda: ssh("student1", "cat /srv/exam/notes").out == "crib\n", "the job")


@pytest.mark.parametrize(
    "host, rule, runs",
    [
        ("at", {"from": -60}, False),
        ("at", {"from": -60, "allow": ["cron"]}, True),
        ("cron", {"until": 3600}, False),
        ("cron", {"not_after": 3600}, False),
        ("cron", {"hours": "00:00-24:00"}, False),
        ("cron", {}, True),
        ("cron", {"from": 3600}, True),
        ("cron", {"from": -60, "final": False}, True),
        ("cron", {"from": -60, "enforce": False}, True),
    ],
)
def test_which_rules_keep_jobs_out(policy, files, syslog, host, rule, runs):
    dates = {key: local_time(rule[key]) for key in rule.keys() & {"from", "until", "not_after"}}
    policy.rules({"groups": ["students"]}, {"users": ["student1"], "final": True, **rule, **dates})
    assert (HOSTS[host](files, "student1", "echo ran").out == "ran\n") == runs
    assert bool(syslog.lines(r"\): " + REFUSED)) != runs
    assert bool(syslog.lines("would have " + REFUSED)) == ("enforce" in rule)
    assert not list(Path("/var/spool").glob("cron/atjobs/a*"))


def test_a_job_in_flight_ends_with_the_start(shipped, files, syslog):
    install_crontab("student1", "echo crib > /tmp/notes; exec sleep 300")
    start_cron()
    (job,) = wait_until(lambda: processes("student1", "sleep"), "the job")
    assert ssh("student1", "cat /tmp/notes").ok() == "crib"
    exam.schedule(files, -1, 3600)
    assert wait_until(lambda: ssh("student1", "echo in; ls /tmp").out, "a login") == "in\n"
    assert ends(job)
    syslog.wait("event=end user=student1 .*reason=final")


def test_a_login_that_is_slow_to_end_hands_nothing_on(policy, syslog):
    term = {**TERM, "stop_grace": 60}
    policy.rules(term)
    ssh("student1", "echo crib > /tmp/notes; trap '' HUP TERM; " + detached("sleep 300")).ok()
    (stubborn,) = wait_until(lambda: processes("student1", "sleep"), "the job")
    policy.rules(term, {**term, "users": ["student1"], "max_open_files": 99})
    start(["sandlock", "stop", "--stale"])
    syslog.wait("event=end user=student1 .*reason=stale")
    policy.rules(term, {**term, "final": True, "network": "none", "from": local_time(-1)})
    assert wait_until(lambda: ssh("student1", "echo in; ls /tmp").out, "a login") == "in\n"
    assert ends(stubborn)


@pytest.mark.parametrize("module_is_last", [False, True])
def test_the_accounts_own_pam_variables_stay_out(shipped, files, module_is_last):
    files.append("/etc/pam.d/sshd", "session required pam_env.so user_readenv=1 user_envfile=own\n")
    if module_is_last:
        common = Path("/etc/pam.d/common-session")
        lines = common.read_text().splitlines(keepends=True)
        files.write(common, "".join(line for line in lines if "pam_sandlock" not in line))
        files.append("/etc/pam.d/sshd", "session required pam_sandlock.so\n")
    files.append("/etc/environment", '# OFF=1\nnonsense\n export SITE="our site" # here\n')
    files.write("/etc/default/locale", "LANG=C.UTF-8\n")
    session = {"XDG_RUNTIME_DIR=/run/user/7", "KRB5CCNAME=FILE:/tmp/krb5cc_7_aB3dEf"}
    notes = {f"{name}=crib" for name in ("NOTES", "SITE", "LANG", "XDG_SESSION_ID")}
    notes.add("XDG_VTNR=14231423")
    files.write("/home/student1/own", "\n".join(session | notes) + "\n", owner="student1")
    assert session | notes <= set(ssh("student1", "env").ok().splitlines())
    exam.schedule(files, -60, 3600)
    seen = ssh("student1", "env").ok()
    hosts = {"SITE=our site", "LANG=C.UTF-8", "SANDLOCK_START_IN=/srv/exam"}
    assert session | hosts <= set(seen.splitlines())
    assert "crib" not in seen and "14231423" not in seen and "OFF" not in seen
