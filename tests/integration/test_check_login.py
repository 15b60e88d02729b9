"""sandlock check --login: a real session, and what bound it."""

import json
import os
from pathlib import Path

import pytest
from support import processes, run, sandlock, sandlock_json, ssh, supervisors, wait_until
from support.findings import levels
from support.sandboxes import echoes, hold, status

MIB = 1 << 20
LINE = "session required pam_sandlock.so"


def trial(user="student1", *options):
    result = sandlock("check", "--login", user, "--json", *options)
    answer = json.loads(result.out)
    assert result.status == (not answer["ok"])
    return {**answer["login"], "ok": answer["ok"]}


def test_it_reports_what_an_ssh_login_gets(policy, syslog):
    policy.confine(max_memory="256M", max_open_files=99, fs_writable=["~"], network="none")
    seen = trial()
    assert (seen["ok"], seen["confined"], seen["service"]) == (True, True, "sshd")
    assert seen["limits"]["max_memory"] == 256 * MIB and seen["limits"]["max_cpu"] is None
    assert seen["limits"]["max_open_files"] == int(ssh("student1", "ulimit -Hn").ok()) == 99
    assert all(seen["walls"].values())
    for key, line in {
        "write_home": "touch ~/a",
        "write_tmp": "touch /tmp/a",
        "read_homes": "ls /home",
        "read_root": "ls /",
    }.items():
        assert seen["access"][key] == (ssh("student1", line).status == 0), key
    assert seen["access"]["write_home"] and not seen["access"]["write_tmp"]
    text = sandlock("check", "--login", "student1").ok()
    assert f"max_memory = 256M ({policy.path}:2)" in text and "cannot write in /tmp" in text


def test_the_session_is_real_and_leaves_nothing(policy, pam, files, syslog):
    policy.confine(max_open_files=99)
    files.write("/home/student1/.bashrc", "touch ~/ran\n")
    hook = files.write("/srv/hook", "#!/bin/sh\necho $PAM_TYPE $(ulimit -n) >> /srv/log\n", 0o755)
    pam.append("sshd", f"session optional pam_exec.so stdout {hook}")
    before = sorted(os.listdir("/home/student1"))
    assert trial()["confined"] and not trial()["walls"]["landlock"]
    syslog.wait(r"sshd:session\): session closed for user student1")
    steps = [line.split() for line in Path("/srv/log").read_text().splitlines()]
    assert [step for step, _ in steps] == ["open_session", "close_session"] * 2
    assert "99" not in [limit for _, limit in steps]
    wait_until(lambda: not processes("student1") and not supervisors(), "the sandbox to end")
    assert sorted(os.listdir("/home/student1")) == before


def test_it_joins_a_running_sandbox_and_disturbs_nothing(policy):
    policy.confine(max_memory="256M", on_logout="stop")
    job = hold("student1")
    sandlock("restrict", "student1", "--max-memory", "128M").ok()
    assert levels("max_memory = 128M, though the policy has 256M", "--login=student1") == {
        "warning"
    }
    wait_until(lambda: status("student1")["logins"] == 1, "the trial's login to close")
    assert echoes(job)


@pytest.mark.parametrize("user", ["staff1", "student2", "root"])
def test_an_account_that_is_meant_to_be_free(policy, pam, user):
    policy.confine()
    pam.arguments("exempt=student2")
    seen = trial(user)
    assert seen["ok"] and seen["opened"] and not seen["confined"] and "limits" not in seen


def test_only_the_named_stack_is_tried(policy, pam):
    policy.confine()
    pam.replace()
    pam.append("su", LINE)
    seen = trial()
    assert not seen["ok"] and seen["opened"] and not seen["confined"]
    assert trial("student1", "--service", "su")["confined"]


@pytest.mark.parametrize(
    "settings, step, cause",
    [
        ({"deny_login": "Closed \x1b[2J"}, "true", "Closed"),
        ({"workdir": "/srv/gone"}, "true", "workdir: cannot open /srv/gone"),
        ({"max_memroy": 1}, "true", "the policy is wrong"),
        ({}, "chage -E 1 student1", "account stack says: Your account has expired"),
    ],
)
def test_a_refusal_is_reported_with_its_cause(policy, settings, step, cause):
    policy.confine(**settings)
    if "deny_login" in settings:
        policy.write(policy.path.read_text().replace(r"\u001b", r"\x1b"))
    run(step).ok()
    seen = trial()
    assert not seen["ok"] and not seen["opened"]
    assert "deny_login" in settings or cause in seen["refusal"]
    text = sandlock("check", "--login", "student1").out
    assert "is refused by sshd" in text and "\x1b" not in text


def test_what_the_rest_of_the_stack_adds_is_seen(policy, files):
    policy.confine(max_open_files=500)
    files.write("/etc/security/limits.d/old.conf", "@students hard nofile 200\n")
    assert levels("max_open_files = 200, though .* has 500", "--login=student1") == {"warning"}


def test_a_sandbox_that_only_measures(policy):
    policy.confine(enforce=False, max_open_files=99, fs_writable=[])
    seen = trial()
    assert seen["ok"] and seen["enforce"] is False and seen["access"]["write_home"]


def test_the_stack_chooses_the_policy(files, pam):
    other = files.write("/etc/other.conf", 'rules = ({ users = ["staff1"]; max_cpu = 30; });')
    pam.arguments(f"conf={other}")
    assert levels(rf"max_cpu = 30% \({other}:1\)", "--login=staff1") == {"ok"}


def test_a_module_that_crashes_takes_only_the_trial_with_it(pam, files):
    crash = files.write("/srv/crash", "#!/bin/sh\nkill -9 $PPID\n", 0o755)
    pam.append("sshd", f"session optional pam_exec.so {crash}")
    result = sandlock("check", "--login", "student1")
    assert result.status == 1 and "a module of the sshd stack has crashed" in result.err


@pytest.mark.parametrize(
    "arguments, user, code, text",
    [
        ("--login nemo", None, 1, "nemo"),
        ("--login student1 --service ../passwd", None, 1, "has no service"),
        ("--login student1", "student1", 1, "only root"),
        ("--service su", None, 2, "needs --login"),
        ("--login student1 --candidate /etc/sandlock.conf", None, 2, "no other"),
    ],
)
def test_misuse(arguments, user, code, text):
    result = sandlock("check", *arguments.split(), user=user)
    assert result.status == code and text in result.err and result.out == ""


def test_no_other_use_of_the_command_loads_libpam():
    traced = {"LD_DEBUG": "files"}
    assert "libpam" not in sandlock("check", env=traced).err
    assert "libpam" in sandlock("check", "--login", "staff1", env=traced).err
    assert "login" not in sandlock_json("check")
