"""A restriction, a pause and the balance of CPU time bind the account, and not one sandbox."""

import os
import pwd
import signal
import time
from pathlib import Path

import pytest
from support import login, run, sandlock, sandlock_json, ssh, ssh_argv, start, wait_until
from support.coursework import CLASS_POLICY
from support.sandboxes import hold, listed, local_time, socket_of, status, wait_gone

STATE = Path("/var/lib/sandlock")


def burn(seconds):
    """A job of that much CPU time, however long it has to wait for it."""
    return f"python3 -ISc 'import time\nwhile time.process_time() < {seconds}: pass'"


def max_cpu(user="student1"):
    """That of a new sandbox."""
    wait_gone(user)
    job = hold(user)
    limit = status(user)["limits"]["max_cpu"]
    job.finish()
    wait_gone(user)
    return limit


def kill_supervisor(user="student1"):
    os.kill(status(user)["supervisor_pid"], signal.SIGKILL)
    wait_gone(user)


def throttled(syslog, user="student1"):
    """Whether a new login meets the throttle within 0.55 s of CPU time."""
    syslog.clear()
    job = start(ssh_argv(user, burn(0.55)))

    def met():
        return bool(syslog.lines(f"user={user} limit=max_cpu action=throttled"))

    wait_until(lambda: job.poll() is not None or met(), "the job's end, or the throttle")
    result = met()
    assert result or job.poll() == 0
    sandlock("stop", user).ok()
    wait_gone(user)
    return result


def test_roots_restriction_lasts_until_it_is_reset(policy, files):
    files.write("/etc/sandlock.d/student.conf", CLASS_POLICY.read_text())
    policy.rules()
    hold("student1")
    # A lower limit of the account's own does not keep root's out.
    ssh("student1", "sandlock restrict --max-cpu 9").ok()
    assert sandlock("restrict", "student1", "--max-cpu", "10").ok().endswith("until it is reset")
    assert "only root" in ssh("student1", "sandlock restrict --reset").err
    ssh("student1", "sandlock stop")
    wait_gone("student1")

    shown = "Restricted: max_cpu 10%, until it is reset, set by root"
    assert shown in sandlock("status", "student1").ok()
    assert shown in sandlock("explain", "student1").ok()
    assert status("student1")["restrictions"][0]["until"] is None
    assert sandlock("list").ok().splitlines()[1].split()[::8] == ["student1", "restricted"]
    hold("student1")
    sandlock("reload").ok()
    assert status("student1")["limits"]["max_cpu"] == 10
    kill_supervisor()
    assert (max_cpu(), max_cpu("student2")) == (10, 100)
    sandlock("restrict", "--all", "--reset").ok()
    assert max_cpu() == 100 and not listed()


def test_an_absent_account_is_restricted_also_under_a_final_rule(policy):
    policy.confine(max_cpu=100)
    sandlock("restrict", "student1", "-c", "30").ok()
    assert "never raises" in sandlock("restrict", "student1", "-c", "40").err
    assert "does not confine" in sandlock("restrict", "staff1", "-c", "40").err
    assert listed()["student1"]["restricted"] and not listed("student2")
    policy.confine(final=True, max_cpu=200, **{"from": local_time(-60)})
    assert max_cpu() == 30
    sandlock("restrict", "student1", "--reset", "-c", "40").ok()
    assert max_cpu() == 40


def test_the_first_command_sees_the_restricted_memory(policy):
    policy.confine(max_memory="256M")
    sandlock("restrict", "student1", "-m64M").ok()
    assert ssh("student1", "head -1 /proc/meminfo").ok().split()[1] == str(64 << 10)
    assert ssh("student2", "head -1 /proc/meminfo").ok().split()[1] == str(256 << 10)


def test_a_restriction_of_a_starting_sandbox_is_measured_against_the_policy(policy):
    """Until its first login has joined, a supervisor has the default of 64 processes."""
    policy.confine(max_processes=200)
    # This holds back the message with which the first login brings the terms.
    late = "-e trace=sendmsg -e inject=sendmsg:delay_enter=200ms:when=1"
    job = start(f"strace -f -o /dev/null {late} runuser -u student1 true", cwd="/")
    wait_until(socket_of("student1").exists, "the supervisor")
    sandlock("restrict", "student1", "-P100").ok()
    job.finish().ok()
    assert status("student1")["restrictions"][0]["limits"]["max_processes"] == 100


@pytest.mark.parametrize("number, kind", [(1, ""), (2, " 1")])
def test_earlier_formats_open_whole(policy, number, kind):
    policy.confine(not_after=local_time(3600))
    sandlock("extend", "student1", "1m").ok()
    sandlock("restrict", "student1", "-m64M", "-P20", "-c50", "--for=1h").ok()
    before = sandlock_json("explain", "student1")
    end, until = before["extension"]["not_after"] - 60, before["restrictions"][0]["until"]
    (STATE / f"overrides/{pwd.getpwnam('student1').pw_uid}").write_text(
        f"format {number}\naccount student1\nextension {end} 60 0{kind}\n"
        f"restriction {until} 67108864 20 50 0\n"
    )
    assert sandlock_json("explain", "student1") == before
    sandlock("restrict", "student1", "-c10", "--for=1m").ok()
    after = sandlock_json("explain", "student1")
    assert after["extensions"] == before["extensions"]
    assert after["restrictions"][:1] == before["restrictions"]


def test_a_pause_lasts_until_resume_or_roots_stop(policy, syslog):
    policy.confine(on_logout="stop", managers=["staff1"], stop_grace=1)
    terminal = login("student1")
    ssh("staff1", "sandlock pause student1").ok()
    terminal.close(force=True)
    wait_gone("student1")
    assert "the administrator has paused" in ssh("student1", "true").text
    wait_gone("student1")
    syslog.wait("refused.*has paused")
    assert len(syslog.lines("event=exit user=student1")) == 1
    assert "Paused: until it is resumed, set by staff1" in sandlock("status", "student1").ok()
    assert listed()["student1"]["paused"]
    assert "only root" in sandlock("resume", "student1", user="student1").err
    assert "sudo sandlock manage resume" in ssh("staff1", "sandlock resume student1").err
    as_sudo = {"SUDO_UID": str(pwd.getpwnam("staff1").pw_uid)}
    assert run("sandlock manage resume student1", env=as_sudo).ok() == "student1: resumed"
    assert "no running sandbox" in sandlock("resume", "student1").err

    hold("student1")
    sandlock("pause", "student1").ok()
    sandlock("stop", "student1").ok()
    ssh("student1", "true").ok()


def test_three_logins_get_no_more_than_one_and_time_away_earns_it_back(policy, syslog):
    policy.confine(max_cpu=20, cpu_burst=1)
    began = time.monotonic()
    for _ in range(3):
        ssh("student1", burn(0.7)).ok()
        wait_gone("student1")
    # The last job may leave an overdraft.
    assert time.monotonic() - began >= (3 * 0.7 - 1 - 0.3) / 0.2
    # As if the last sandbox had ended five seconds earlier.
    balance = STATE / f".balances/{pwd.getpwnam('student1').pw_uid}"
    fields = balance.read_text().split(" ")
    fields[4] = str(int(fields[4]) - 5 * 10**9)
    balance.write_text(" ".join(fields))
    assert not throttled(syslog)


@pytest.mark.parametrize("end", ["kill", "policy"])
def test_a_spent_burst_stays_spent(policy, syslog, end):
    policy.confine(max_cpu=1, cpu_burst=1)
    hold("student1", f"{burn(0.85)}; echo ready; exec cat")
    if end == "kill":
        kill_supervisor()
    else:
        for settings in ({}, {"max_cpu": 1, "cpu_burst": 60}, {"max_cpu": 1, "cpu_burst": 1}):
            sandlock("stop", "student1").ok()
            policy.confine(**settings)
            ssh("student1", "true").ok()
            wait_gone("student1")
    assert throttled(syslog)
    assert end == "policy" or not throttled(syslog, "student2")


def test_a_new_account_does_not_inherit_a_spent_burst(policy, syslog, add_user):
    policy.confine(max_cpu=1, cpu_burst=1)
    add_user("alice", "-G", "students", "-u", "61001")
    ssh("alice", burn(0.7)).ok()
    wait_gone("alice")
    run("userdel -f alice && useradd -m -p '*' -u 61001 -G students alice").ok()
    assert not throttled(syslog, "alice")
