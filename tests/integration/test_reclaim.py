"""Deadlines, on_logout, max_logins, deny_login, stop, remove and sweep."""

import fcntl
import os
import signal
import time
from pathlib import Path

import pytest
from support import login, run, sandlock, sandlock_json, ssh, ssh_argv, start, su, wait_until
from support.processes import Process, processes, supervisors
from support.sandboxes import (
    alive,
    assert_ended,
    detached,
    echoes,
    ends,
    hold,
    hung,
    leave_job,
    listed,
    local_time,
    make_workdir,
    reload,
    socket_of,
    status,
    wait_gone,
)

# The tests set the scene first and bring the deadline in with `reload`, so that a slow machine
# cannot make it pass too early.
IDLE = 3
STUBBORN = "trap '' HUP TERM; echo ready; exec sleep 300"


@pytest.fixture
def student(add_user):
    return lambda name: add_user(name, "--groups=students")


def outlast(user, keep_busy=lambda: None):
    """Waits until that sandbox has been stopped, and a little longer."""
    wait_until(lambda: keep_busy() or not socket_of(user).exists(), f"{user} to be stopped")
    end = time.monotonic() + 1
    wait_until(lambda: keep_busy() or time.monotonic() > end)


def test_idle_timeout_warns_and_stops_only_the_idle(policy, student, syslog):
    policy.confine(max_cpu=20)
    prompt = login("student1")
    leave_job("student2")
    editor = login(student("editor"))
    editor.sendline("echo open$?; cat")
    editor.expect("open0")
    typist = login(student("typist"))
    hold(student("remote"))
    leave_job(student("builder"), "spin 60")

    reload(policy, max_cpu=20, idle_timeout=IDLE)
    outlast("student1", lambda: typist.send(" \b") and None)
    prompt.expect(r"idle: the sandbox stops in \ds unless it is used")
    prompt.expect(rf"it has been idle for {IDLE}s")
    prompt.finish()
    wait_gone("student2")
    assert list(listed()) == ["builder", "editor", "remote", "typist"]
    syslog.wait("event=end user=student1 .*reason=idle_timeout")


def test_a_forgotten_editor_is_idle_if_commands_are_not_spared(policy, student):
    policy.confine()
    editor = login("student1")
    editor.sendline("echo open$?; cat")
    editor.expect("open0")
    watcher = login(student("watcher"))
    watcher.sendline("python3 -c 'import time\nfor i in range(300): print(i); time.sleep(0.2)'")
    watcher.expect(r"\n1\r")
    upload = hold(student("uploader"), "echo ready; exec cat > /dev/null")

    reload(policy, idle_timeout=IDLE, idle_spares_commands=False)
    outlast("student1", lambda: upload.send_line("x" * 4000))
    editor.expect("idle: the sandbox stops in")
    assert list(listed()) == ["uploader", "watcher"]


def test_a_transfer_is_not_idle_but_an_open_sftp_login_is(policy):
    policy.confine()
    Path("/srv/large").write_bytes(bytes(8 << 20))
    start(["sftp", "student1@lab"])
    copy = start(["scp", "-l", "2000", "/srv/large", "student2@lab:"])
    wait_until(lambda: socket_of("student1").exists() and Path("/home/student2/large").exists())
    wait_until(lambda: status("student1")["processes"], "the sftp server")
    reload(policy, idle_timeout=IDLE)
    outlast("student1")
    assert copy.poll() is None and list(listed()) == ["student2"]


def test_use_after_the_warning_keeps_the_sandbox(policy):
    policy.confine()
    terminal = login("student1")
    leave_job("student2")
    reload(policy, idle_timeout=8)
    terminal.expect("idle: the sandbox stops in")
    terminal.run("true").ok()
    outlast("student2")
    assert terminal.run("echo here").ok().endswith("here")


def test_max_lifetime_waits_for_the_command_in_flight(policy, syslog):
    policy.confine()
    build = hold("student1")
    job = leave_job("student1")
    prompt = login("student2")
    reload(policy, max_lifetime=1)
    outlast("student2")
    prompt.expect("max_lifetime")
    assert echoes(build) and alive(job)
    assert build.finish().status == 0
    wait_gone("student1")
    syslog.wait("event=end user=student1 .*reason=max_lifetime")
    policy.confine(max_lifetime="1h")
    ssh("student1", "true").ok()


def test_timeout_ends_one_busy_login_and_what_it_started(policy, syslog):
    policy.confine(timeout=5, max_cpu=20)
    first = login("student1")
    first.run(detached("sleep 300")).ok()
    first.sendline("spin 60")
    first.expect(r"this login ends in \ds \(timeout\)")
    second = hold("student1")
    first.expect("its timeout of 5s has passed")
    # So that the second one's own timeout cannot overtake the checks.
    reload(policy, max_cpu=20)
    first.finish()
    wait_until(lambda: not processes("student1", "sleep") and not processes("student1", "spin"))
    assert echoes(second)
    assert len(syslog.lines("event=end user=student1 .*reason=timeout")) == 1


def test_not_after_warns_stops_and_refuses(policy):
    policy.confine()
    terminal = login("student1")
    terminal.sendline("sleep 300")
    leave_job("student2")
    reload(policy, not_after=local_time(4))
    terminal.expect(r"access ends in \ds \(not_after\)")
    terminal.expect("the time is up")
    wait_gone("student1")
    wait_gone("student2")
    for result in (ssh("student3", "echo in"), su("student1", "echo in")):
        assert result.status != 0 and "access ended at" in result.text
    policy.confine(not_after=local_time(3600))
    assert ssh("student1", "echo in").ok() == "in"


def test_deny_login_suspends_one_account(policy):
    policy.confine()
    before = hold("student1")
    policy.rules({"groups": ["students"]}, {"users": ["student1"], "deny_login": "See the dean"})
    for result in (ssh("student1", "touch in"), su("student1", "touch ~/in")):
        assert result.status != 0 and "See the dean" in result.text
    assert not Path("/home/student1/in").exists()
    ssh("student2", "true").ok()
    assert echoes(before)


@pytest.mark.parametrize("on_logout", ["keep", "stop"])
def test_on_logout_acts_after_the_last_login(policy, syslog, on_logout):
    policy.confine(on_logout=on_logout)
    last = hold("student1")
    job = leave_job("student1")
    syslog.wait("event=close user=student1 login=2")
    assert status("student1")["state"] == "running" and alive(job)
    last.finish().ok()
    syslog.wait("event=close user=student1 login=1")
    if on_logout == "stop":
        wait_gone("student1")
    else:
        assert status("student1")["state"] == "running" and alive(job)


def test_max_logins_counts_sessions_and_not_panes(policy, syslog):
    policy.confine(max_logins=2)
    hold("student1", "tmux new -d \\; split-window \\; new-window; echo ready; cat")
    ssh("student1", "true").ok()
    syslog.wait("event=close user=student1 login=2")
    tunnel = start(ssh_argv("student1", None, "-N"))
    wait_until(lambda: status("student1")["logins"] == 2, "the tunnel")
    for result in (ssh("student1", "true"), su("student1", "true")):
        assert result.status != 0 and "max_logins is 2 and 2 are open" in result.text
    syslog.wait("event=limit user=student1 limit=max_logins action=refused")
    ssh("student2", "true").ok()
    tunnel.terminate()
    wait_until(lambda: status("student1")["logins"] == 1, "the tunnel to close")
    ssh("student1", "true").ok()


def test_stop_warns_signals_waits_and_kills(policy, syslog):
    policy.confine(stop_grace=2, workdir=make_workdir())
    terminal = login("student1")
    notes = "trap 'echo HUP >> /srv/course/heard' HUP; trap 'echo TERM >> /srv/course/heard' TERM"
    hold("student1", f"{notes}; echo ready; while [ $SECONDS -lt 100 ]; do read -t 0.1; done")
    tunnel = start(ssh_argv("student1", None, "-N"))
    other = hold("student2")
    wait_until(lambda: status("student1")["logins"] == 3, "the tunnel")

    began = time.monotonic()
    assert sandlock("stop", "student1").ok() == "student1: stopped: ended 3 logins and 2 processes"
    assert time.monotonic() - began >= 2
    assert all(map(ends, processes("student1"))) and not socket_of("student1").exists()
    terminal.expect("stopping the sandbox: the administrator asked for it")
    assert_ended(tunnel, syslog, "student1", "stop")
    assert echoes(other)
    assert sandlock("stop", "student1").ok() == "Nothing to stop."
    assert sorted(ssh("student1", "cat /srv/course/heard").ok().split()) == ["HUP", "TERM"]


def test_stop_of_a_misspelt_or_missing_name_stops_nothing(policy):
    policy.confine()
    job = hold("student1")
    result = sandlock("stop", "studnet1")
    assert result.status == 1 and "studnet1" in result.err
    sandlock("stop").fails("name a sandbox", status=2)
    sandlock("stop", "--others", "student1").fails("spares the caller's login", status=2)
    assert echoes(job)


def test_nothing_survives_not_even_a_fork_bomb_that_ignores_signals(policy, syslog):
    policy.confine(max_processes=30, stop_grace=1, nice=19)
    # It never has more than 100 processes, and ends with its input or after two minutes.
    bomb = start(ssh_argv("student1", "trap '' HUP TERM INT; setsid -w forks bomb 100"))
    wait_until(lambda: len(processes("student1", "forks")) > 10, "the bomb")
    sandlock("stop", "student1").ok()
    assert not socket_of("student1").exists()
    wait_until(lambda: not processes("student1"), "the last to leave /proc", 5)
    assert_ended(bomb, syslog, "student1", "stop")


def test_stop_acts_on_a_group_at_once(policy):
    policy.rules({"groups": ["students", "staff"], "stop_grace": 3})
    students = ["student1", "student2", "student3"]
    for user in students:
        hold(user, STUBBORN)
    staff = hold("staff1")
    stop = start(["sandlock", "stop", "--group", "students"])
    wait_until(lambda: all(listed().get(user, {}).get("state") == "stopping" for user in students))
    assert len(stop.finish().ok().splitlines()) == 3
    assert list(listed()) == ["staff1"] and echoes(staff)


def test_stop_others_frees_an_account_at_its_process_cap(policy):
    policy.confine(max_processes=10)
    full = start(ssh_argv("student1", "forks fill 40"))
    assert full.read_line().split()[0] == "10"
    rescue = login("student1")
    assert "ended 1 login and 10 processes" in rescue.run("sandlock stop --others").ok()
    assert all(map(ends, processes("student1", "forks")))
    rescue.sendline("sandlock stop")
    rescue.expect("you asked for it")
    wait_gone("student1")


def test_root_stops_a_sandbox_whose_supervisor_hangs(policy, syslog):
    policy.confine()
    job = leave_job("student1")
    other = hold("student2")
    with hung("student1") as pid, hung("student2"):
        # Neither the owner nor any other command uses force.
        gentle = [start(["sandlock", "stop"], user="student2"), start("sandlock pause student2")]
        assert sandlock_json("stop", "student1")[0]["forced"]
        assert ends(job) and not Process.read(pid)
        for command in gentle:
            assert "does not answer" in command.finish().err
    syslog.wait(f"event=stop user=student1 by_uid=0 scope=all killed_supervisor={pid}")
    assert echoes(other)
    ssh("student1", "true").ok()


def test_remove_keeps_work_that_was_never_exported(policy):
    policy.confine(workdir=make_workdir(), max_disk="32M")
    jobs = [hold(f"student{n}", "echo > /srv/course/answer; echo ready; cat") for n in (1, 2, 3)]
    result = sandlock("remove", "student1")
    assert result.status == 1 and "not been exported" in result.err and "--force" in result.err
    sandlock("remove", "student1", "--force", user="student1").fails("only root", status=1)
    assert echoes(jobs[0])

    sandlock("workspace", "student1", "--export", "/srv/saved").ok()
    assert sandlock("remove", "student1").ok() == "student1: removed, with 1 workspace"
    sandlock("remove", "student2", "--force").ok()
    assert list(listed()) == ["student3"] and all(map(ends, processes("student1")))
    for gone in ("student1", "never-there"):
        assert sandlock("remove", gone).ok() == "Nothing to remove."
    assert ssh("student2", "ls /srv/course").ok() == "task.txt"


def test_remove_keeps_what_is_saved_during_the_stop(policy):
    policy.confine(workdir=make_workdir())
    hold("student1", "trap 'echo > /srv/course/saved; exit' HUP TERM; echo ready; read -t 100")
    assert "not been exported" in sandlock("remove", "student1").err
    assert sandlock("workspace", "student1", "--diff").ok() == "A saved"


def test_remove_reaches_deleted_accounts_and_damaged_workspaces(policy, student):
    policy.confine(workdir=make_workdir())
    for user in (student("leaver"), "student1"):
        ssh(user, "echo > /srv/course/answer").ok()
        wait_gone(user)
    run("userdel leaver").ok()
    damaged = Path(sandlock("workspace", "student1").ok())
    for record in filter(Path.is_file, damaged.iterdir()):
        record.write_text("nonsense")
    assert listed()["leaver"]["state"] == "stopped"
    for user in ("leaver", "student1"):
        assert "1 workspace" in sandlock("remove", user, "--force").ok()
    assert not damaged.exists() and not listed()


def test_sweep_prints_what_it_stopped_and_retired(policy, syslog):
    policy.confine(stop_grace=4)
    for user in ("student1", "student2"):
        ssh(user, "trap '' HUP TERM; " + detached("sleep 300")).ok()
    kept = hold("student3")
    assert sandlock("sweep").ok() == "Nothing to sweep."
    policy.rules(
        {"groups": ["students"], "stop_grace": 4},
        {"users": ["student1"], "not_after": local_time(-60)},
        {"users": ["student2"], "max_lifetime": 1},
    )
    assert run("sleep 1; sandlock reload > /dev/null; sandlock sweep").ok().splitlines() == [
        "student1: stopped (not_after): ended 0 logins and 1 process",
        "student2: retired (max_lifetime): ended 0 logins and 1 process",
    ]
    assert list(listed()) == ["student3"] and echoes(kept)
    syslog.wait("event=sweep user=student2 by_uid=0 action=retired")


def test_sweep_clears_what_a_crash_left(policy, syslog):
    policy.confine()
    job = leave_job("student1")
    # Both at once, so that the keeper cannot tidy up.
    crashed = supervisors()
    for how in (signal.SIGSTOP, signal.SIGKILL):
        for process in crashed:
            os.kill(process.pid, how)
    wait_until(lambda: not supervisors())
    left, held = (Path(f"{socket_of(user)}.lock") for user in ("student2", "student3"))
    left.touch()
    assert "would end" in sandlock("stop", "student1", "--dry-run").ok() and alive(job)

    with held.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert sandlock("sweep").ok().splitlines() == [
            "student1: cleared (supervisor-died): ended 0 logins and 1 process",
            f"{left}: cleared",
        ]
    assert ends(job) and list(held.parent.iterdir()) == [held]
    syslog.wait("event=sweep user=student1 by_uid=0 action=cleared")
