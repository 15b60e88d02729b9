"""Several names for one command, dry runs, and commands that meet a login or a busy host."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import processes, sandlock, sandlock_json, ssh, ssh_argv, start, supervisors
from support import wait_until
from support.sandboxes import echoes, hold, hold_run, hung, listed, make_workdir, socket_of, status
from support.sandboxes import local_time


def names(entries):
    return [entry["name"] for entry in entries]


def foretold(*arguments):
    """Runs the command dry, and returns what it said in the form of a real run."""
    before = listed()
    said = sandlock_json(*arguments, "--dry-run")
    assert said and all(entry.pop("dry_run") for entry in said)
    for key in ("state", "limits", "workdirs", "logins"):
        assert [entry[key] for entry in listed().values()] == [e[key] for e in before.values()]
    return said


def test_several_names_for_one_command(policy):
    policy.confine(max_memory="256M")
    jobs = [hold(f"student{n}") for n in (1, 2, 3)]
    hold_run("--name=job")
    assert list(listed("student3", "job", "student1")) == ["job", "student1", "student3"]
    assert names(sandlock_json("status", "student1", "student1", "student2")) == [
        "student1",
        "student2",
    ]
    slip = sandlock("stop", "student1", "studnet2")
    assert slip.status == 1 and "studnet2" in slip.err and echoes(jobs[0])
    assert names(sandlock_json("stop", "student1", "student2")) == ["student1", "student2"]
    partly = sandlock("pause", "student1", "student3")
    assert partly.status == 1 and "student1: it has no running sandbox" in partly.err
    assert status("student3")["state"] == "paused"
    assert "only root" in sandlock("stop", "student1", "student3", user="student1").err


def test_a_dry_run_says_what_the_real_one_does(policy, syslog):
    workdir = make_workdir()
    policy.confine(max_memory="256M", max_cpu=50, workdir=workdir)
    first = hold("student1", f"echo work > {workdir}/answer; echo ready; exec cat")
    hold("student2")
    sandlock("restrict", "student1", "--max-cpu=20").ok()
    policy.confine(max_memory="512M", max_cpu=80, workdir=workdir, max_open_files=99)
    syslog.clear()
    reload = foretold("reload")
    assert "would be reloaded: max_memory 512M" in sandlock("reload", "--dry-run").ok()
    assert not syslog.lines("event=reload") and reload == sandlock_json("reload")

    second = hold("student2")
    assert foretold("stop", "--stale", "student2") == sandlock_json("stop", "--stale", "student2")
    assert echoes(second)
    assert foretold("stop", "student2") == sandlock_json("stop", "student2")
    refused = sandlock("remove", "student1", "--dry-run")
    assert refused.status == 1 and "not been exported" in refused.err
    removal = foretold("remove", "student1", "--force")
    assert echoes(first) and removal == sandlock_json("remove", "student1", "--force")


def status_from_a_slow_first_login():
    """With cgroup off, the helper fetches the filter before it joins, and is held there."""
    delay = "-P /var/lib/sandlock/.filters -e inject=openat:delay_enter=3s:when=1"
    job = start(
        f"strace -fo /dev/null {delay} runuser -u student1 -- sandlock status --json", cwd="/"
    )
    wait_until(supervisors, "the supervisor")
    return job


def test_a_reload_before_the_first_login_has_joined_keeps_the_extension(policy, syslog):
    policy.confine(not_after=local_time(3600), cgroup="off")
    (extended,) = sandlock_json("extend", "student1", "30m")
    job = status_from_a_slow_first_login()
    sandlock("reload").ok()
    assert (
        json.loads(job.finish().ok())["limits"]["not_after"] == extended["extension"]["not_after"]
    )
    assert "reload" in syslog.lines("event=(open|reload)")[0]


def test_a_restriction_waits_for_the_first_login_to_join(policy):
    policy.confine(max_cpu=100, cgroup="off")
    job = status_from_a_slow_first_login()
    sandlock("restrict", "student1", "--max-cpu", "50").ok()
    job.finish().ok()
    assert json.loads(ssh("student1", "sandlock status --json").ok())["limits"]["max_cpu"] == 50


def test_a_login_that_is_stopped_as_it_starts_is_told_so(policy, files, syslog):
    """Making a workspace's image runs mkfs, which here waits until the stop is over."""
    policy.confine(workdir=make_workdir(), max_disk="8M")
    real = Path("/usr/sbin/mke2fs")
    files.write("/usr/sbin/mke2fs.real", real.read_bytes(), 0o755)
    wait = "touch /run/waits; for _ in $(seq 100); do [ -e /run/waits ] && sleep 0.05; done"
    files.write(real, f'#!/bin/bash\n{wait}\nexec -a "$0" {real}.real "$@"\n', 0o755)
    job = start(ssh_argv("student1", "true"))
    wait_until(Path("/run/waits").exists, "mkfs")
    syslog.wait("event=open user=student1")
    sandlock("stop", "student1").ok()
    os.unlink("/run/waits")
    result = job.finish()
    assert result.status != 0 and "stopped while this login was starting" in result.text
    files.write(real, Path(f"{real}.real").read_bytes(), 0o755)
    wait_until(lambda: not socket_of("student1").exists(), "the supervisor to go")
    ssh("student1", "true").ok()


def test_a_login_that_is_stopped_after_its_session_opened_is_told_so(policy, pam, syslog):
    policy.confine()
    wait = "/usr/bin/timeout 9 /bin/sh -c [until test -e /srv/go; do sleep 0.02; done]"
    pam.append("sshd", f"session optional pam_exec.so type=open_session {wait}")

    def is_told():
        """On a crowded host the login may take longer than a stop waits for it."""
        Path("/srv/go").unlink(missing_ok=True)
        syslog.clear()
        job = start(ssh_argv("student1", "echo ran"))
        syslog.wait("event=open user=student1")
        stop = start(["sandlock", "stop", "student1"])
        syslog.wait("event=stop user=student1")
        Path("/srv/go").touch()
        result = job.finish()
        stop.finish().ok()
        assert "ran" not in result.out
        return "session refused: the sandbox was stopped while this login" in result.err

    wait_until(is_told, "the cause")


def test_list_waits_longer_while_supervisors_are_busy(policy):
    """One is held back, and a spinner of the same name stands for its want of a core."""
    policy.confine(max_memory="256M")
    hold("student1")
    with hung("student1"):
        assert listed()["student1"]["state"] == "unresponsive"
        spinner = start([shutil.copy(shutil.which("spin"), "/srv/sandlock-superv"), "9"])
        wait_until(lambda: processes("root", "sandlock-superv"), "the spinner")
        late = start(["sandlock", "list"])
        with pytest.raises(subprocess.TimeoutExpired):
            late.wait(1.2)
    assert "running" in late.finish().ok()
    spinner.kill()
