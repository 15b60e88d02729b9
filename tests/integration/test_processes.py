"""The supervisor, and the cap on processes that it keeps."""

import os
import pwd
import re
import shlex
import signal
from pathlib import Path

import pytest
from support import (
    Process,
    login,
    processes,
    run,
    sandlock_json,
    ssh,
    ssh_argv,
    start,
    su,
    supervisors,
    the_process,
    wait_until,
)
from support.hosts import MARK, confined, probe
from support.modes import IN_CGROUP, needs_cgroup
from support.sandboxes import CUT_OFF

RESERVE = 8
STRESS_PATIENCE = 300
fork_can_be_interrupted = pytest.mark.xfail(
    reason="a counted fork gives EINTR to a handler without SA_RESTART, SIGCHLD's excepted"
)


def hold(user):
    """A login that stays open with one process."""
    job = start(ssh_argv(user, "echo up; exec cat"))
    assert job.read_line() == "up"
    return job


def supervisor_of(user):
    return sandlock_json("status", user)["supervisor_pid"]


def work(user):
    return [process for process in processes(user) if not process.name.startswith("sshd")]


@pytest.fixture(autouse=True)
def default_policy(policy):
    policy.confine(max_open_files=MARK)


def test_a_users_logins_share_one_supervisor_that_goes_with_the_last():
    assert not supervisors()
    first = hold("student1")
    serving = {process.pid for process in supervisors()}
    assert supervisor_of("student1") in serving
    second = hold("student1")
    assert {process.pid for process in supervisors()} == serving

    other = hold("student2")
    assert supervisor_of("student2") not in serving
    other.finish().ok()
    first.finish().ok()
    wait_until(lambda: {p.pid for p in supervisors()} == serving, "student2's supervisor to go")
    second.finish().ok()
    wait_until(lambda: not supervisors(), "the last supervisor to go")


def test_simultaneous_first_logins_start_one_supervisor():
    jobs = [start(["su", "student1", "-c", "echo up; exec cat"], cwd="/") for _ in range(16)]
    assert [job.read_line() for job in jobs] == ["up"] * 16
    (sandbox,) = sandlock_json("list")
    assert (sandbox["logins"], sandbox["processes"]) == (16, 16)


def test_a_login_that_meets_a_departing_supervisor_gets_in():
    line = "for i in {1..100}; do su student1 -c 'ulimit -n' || exit; done"
    jobs = [start(line, cwd="/") for _ in range(2)]
    for job in jobs:
        assert job.finish(timeout=STRESS_PATIENCE).ok().split() == [str(MARK)] * 100


def test_the_supervisor_has_little_privilege_and_nothing_of_the_first_login():
    line = "ulimit -S -t 1000; exec nice -n 9 su student1 -c 'echo up; exec cat' 7> /srv/stray"
    job = start(line, cwd="/srv")
    assert job.read_line() == "up"
    account = pwd.getpwnam("sandlock")
    dac_read_search, kill, sys_ptrace = 1 << 2, 1 << 5, 1 << 19
    on_demand = 1 << 23 | 1 << 40  # CAP_SYS_NICE and CAP_CHECKPOINT_RESTORE
    usual = dac_read_search | kill | sys_ptrace
    assert account.pw_uid < 1000 and supervisors()
    for process in supervisors():
        folder = Path(f"/proc/{process.pid}")
        assert set(process.status["Uid"].split()) == {str(account.pw_uid)}
        assert set(process.status["Gid"].split()) == {str(account.pw_gid)}
        assert int(process.status["CapEff"], 16) & ~usual == 0
        assert int(process.status["CapPrm"], 16) & ~(usual | on_demand) == 0
        assert os.getsid(process.pid) != job.pid
        assert os.getpriority(os.PRIO_PROCESS, process.pid) <= 0
        assert " 1000 " not in (folder / "limits").read_text()
        assert os.readlink(folder / "cwd") != "/srv"
        assert "/srv/stray" not in map(os.readlink, (folder / "fd").iterdir())
    assert all(p.confined for p in supervisors() if p.pid == supervisor_of("student1"))


@pytest.mark.parametrize(
    "attempt",
    [
        "kill -CONT %d",
        "renice -n 5 -p %d",
        "taskset -p -c 0-1023 %d",
        "prlimit --nofile=50 --pid %d",
        "chrt --idle -p 0 %d",
    ],
    ids=lambda attempt: attempt.split()[0],
)
def test_the_user_cannot_disturb_the_supervisor(attempt):
    shell = login("student1")
    shell.run("sleep 60 &")
    shell.run(attempt.replace("%d", "$!")).ok()
    assert supervisors()
    for process in supervisors():
        assert "Operation not permitted" in shell.run(attempt % process.pid).out


def test_the_user_cannot_trace_the_supervisor():
    shell = login("student1")
    target = supervisor_of("student1")
    assert "Operation not permitted" in shell.run(f"timeout 5 strace -p {target}").out
    assert "Permission denied" in shell.run(f"cat /proc/{target}/environ").out
    shell.run("strace -o /dev/null true && cat /proc/$$/environ > /dev/null").ok()


@pytest.mark.parametrize("how", [ssh, su])
@pytest.mark.parametrize("cap", [1, 2, 20])
def test_the_cap_is_exact(policy, how, cap):
    policy.confine(max_processes=cap)
    assert how("student1", "exec forks fill 200").ok() == f"{cap} EAGAIN"


def test_the_default_cap_and_no_cap(policy):
    assert ssh("student1", "exec forks fill 200").ok() == "64 EAGAIN"
    policy.confine(max_processes="unlimited")
    assert ssh("student2", "exec forks fill 200").ok() == "200 ok"


@pytest.mark.parametrize("attempt", range(5))
def test_the_cap_is_exact_under_parallel_forks(policy, attempt):
    policy.confine(max_processes=50)
    assert ssh("student1", "exec forks race 300 16").ok() == "50 EAGAIN"


def test_a_refused_fork_is_logged(policy, syslog):
    policy.confine(max_processes=5)
    assert ssh("student1", "exec forks fill 5").ok() == "5 ok"
    assert not syslog.lines("limit=max_processes")
    assert ssh("student2", "exec forks fill 6").ok() == "5 EAGAIN"
    assert "student2" in syslog.wait("limit=max_processes")


def test_the_cap_is_shared_by_a_users_logins_and_not_between_users(policy):
    policy.confine(max_processes=20)
    first = start(ssh_argv("student1", "exec forks fill 12"))
    assert first.read_line() == "12 ok"
    assert su("student1", "exec forks fill 100").ok() == "8 EAGAIN"
    assert ssh("student2", "exec forks fill 100").ok() == "20 EAGAIN"


def test_slots_are_free_again_when_processes_end(policy):
    policy.confine(max_processes=10)
    shell = login("student1")
    for _ in range(3):
        assert "9 EAGAIN" in shell.run("forks fill 100 < /dev/null").ok()
        wait_until(lambda: len(work("student1")) == 1, "the children to end")


def test_threads_are_free(policy):
    policy.confine(max_processes=1)
    assert ssh("student1", "exec forks threads 500").ok() == "500"


@pytest.mark.parametrize("threads", ["beside 100", "after 100 1000"])
def test_the_cap_is_exact_beside_threads_and_after_them(policy, threads):
    policy.confine(max_processes=10)
    assert ssh("student1", f"exec forks {threads}").ok() == "10 EAGAIN"


def test_the_room_of_ended_threads_cannot_be_kept(policy):
    policy.confine(max_processes=10)
    start(ssh_argv("student1", "exec forks after 100 10")).read_line()
    wait_until(lambda: len(work("student1")) == 10, "the count to be the cap")


@needs_cgroup
def test_in_a_cgroup_no_signal_fails_a_fork_and_no_action_is_altered(policy):
    policy.confine(max_memory="128M", max_cpu=400)
    assert ssh("student1", "forks timer 300").ok() == "0 untouched"


@pytest.mark.parametrize("style", ["nohang", "zombie", "ignore", "killed", "double", "spawn"])
def test_only_living_processes_count(policy, style):
    # In a cgroup, a process that nobody has waited for still counts.
    policy.confine(max_processes=16, cgroup="off" if style == "zombie" else "auto")
    shell = login("student1")
    assert shell.run(f"forks {style} 500").ok() == "0"
    wait_until(lambda: len(work("student1")) == 1, "the children to end")
    assert "15 EAGAIN" in shell.run("forks fill 100 < /dev/null").ok()


def test_detached_processes_count(policy):
    policy.confine(max_processes=10)
    ssh("student1", "for i in 1 2 3 4; do setsid -f sleep 60 <&- >&- 2>&-; done").ok()
    assert ssh("student1", "exec forks fill 100").ok() == "6 EAGAIN"


def test_a_child_that_has_become_another_account_counts(policy, files):
    policy.confine(max_processes=10, no_new_privs=False, drop_capabilities=False)
    files.write("/srv/sleep", "", owner="staff1")
    run("cat /bin/sleep > /srv/sleep && chmod 4755 /srv/sleep").ok()
    ssh("student1", "for i in 1 2 3 4; do setsid -f /srv/sleep 60 <&- >&- 2>&-; done").ok()
    wait_until(lambda: len(run("pgrep -u staff1").out.split()) == 4, "the change of account")
    assert ssh("student1", "exec forks fill 100").ok() == "6 EAGAIN"


def test_the_search_for_children_opens_nothing_of_other_accounts(policy):
    """Each sandbox searches every new pid, so a class's cost would grow with its square."""
    policy.confine(max_processes=16, cgroup="off")
    job = start(ssh_argv("student1", "echo up; read; sleep 60 & echo $!; read; kill $!"))
    assert job.read_line() == "up"
    others = start("echo up; for i in {1..200}; do sleep 60 & echo $!; sleep 0.002; done", "staff1")
    tracer = start(["strace", "-e", "trace=openat", "-p", supervisor_of("student1")])
    assert b"attached" in tracer.stderr.readline() and others.read_line() == "up"
    ssh("student1", "for i in {1..100}; do /bin/true; done").ok()
    job.send_line()
    child = job.read_line()
    assert sandlock_json("status", "student1")["processes"] == 2
    tracer.terminate()
    opened = set(re.findall(r"/proc/(\d+)/", tracer.finish().err))
    assert child in opened and opened.isdisjoint(others.read_line() for _ in range(200))


def test_ten_thousand_short_processes_in_a_row():
    assert ssh("student1", "forks wait 10000", timeout=STRESS_PATIENCE).ok() == "0"


@pytest.mark.parametrize("shell, count", [("dash", 2000), ("bash", 300)])
def test_pipelines_never_fail_to_fork(shell, count):
    script = f"for i in $(seq {count}); do echo x | cat | cat | cat | cat | cat; done"
    result = ssh("student1", shlex.join([shell, "-c", script]), timeout=STRESS_PATIENCE)
    assert (result.status, result.err, result.out.count("x\n")) == (0, "", count)


def test_parallel_make_works(files):
    files.write("/home/student1/Makefile", "$(shell seq 400):\n\t@echo $@ | cat\n")
    result = ssh("student1", "make -j8 {1..400}", timeout=STRESS_PATIENCE)
    assert (sorted(map(int, result.ok().split())), result.err) == (list(range(1, 401)), "")


def has_pending_signal(pid):
    process = Process.read(pid)
    return process and int(process.status["ShdPnd"], 16)


@pytest.mark.parametrize("name", ["CHLD", pytest.param("USR1", marks=fork_can_be_interrupted)])
def test_a_handled_signal_does_not_make_a_fork_fail(policy, name):
    policy.confine(cgroup="off")
    script = f"trap : {name}; echo up; read line; (echo forked); exit"
    job = start(ssh_argv("student1", shlex.join(["exec", "dash", "-c", script])))
    assert job.read_line() == "up"
    (shell,) = processes("student1", "dash")
    # With the supervisor stopped, the signal is sure to find the fork still waiting for it.
    stopped = [process.pid for process in supervisors()]
    run(["kill", "-STOP", *stopped]).ok()
    try:
        job.send_line()
        waits_in = Path(f"/proc/{shell.pid}/wchan")
        wait_until(lambda: "seccomp" in waits_in.read_text(), "the fork")
        os.kill(shell.pid, signal.Signals[f"SIG{name}"])
        wait_until(lambda: not has_pending_signal(shell.pid), "the signal to arrive")
    finally:
        run(["kill", "-CONT", *stopped])
    assert job.finish().ok() == "forked"


def test_changing_every_rlimit_does_not_leave_the_sandbox(policy):
    policy.confine(max_processes=10)
    line = "ulimit -x 5; prlimit --locks=7 --pid $$; exec setsid -w forks fill 100"
    assert ssh("student1", line).ok() in ("9 EAGAIN", "10 EAGAIN")


def test_a_class_logs_in_at_once(policy, add_user):
    policy.confine(max_processes=5)
    users = [add_user(f"pupil{number}", "--groups=students") for number in range(40)]
    jobs = [start(ssh_argv(user, "exec forks fill 100")) for user in users]
    assert [job.read_line() for job in jobs] == ["5 EAGAIN"] * len(users)
    assert {sandbox["user"] for sandbox in sandlock_json("list")} == set(users)


def test_a_fork_bomb_stays_at_the_cap_while_another_user_logs_in(policy):
    policy.confine(max_processes=30)
    bomb = start(ssh_argv("student1", "exec forks bomb 200"))
    assert bomb.read_line() == "refused"
    for _ in range(3):
        assert login("student2").run("echo fine | cat").ok() == "fine"
    peak, refusals = map(int, bomb.finish().ok().split())
    assert 25 <= peak <= 30 and refusals > 30


def test_logins_at_the_cap_share_one_small_reserve(policy):
    policy.confine(max_processes=10)
    full = start(ssh_argv("student1", "exec forks fill 100"))
    assert full.read_line() == "10 EAGAIN"
    assert ssh("student1", "ps -u student1 -o comm= | grep -c forks").ok() == "10"
    wait_until(lambda: len(work("student1")) == 10, "that login to end")
    rescuer = start(ssh_argv("student1", "exec forks fill 100"))
    assert rescuer.read_line() == f"{RESERVE} EAGAIN"
    third = ssh("student1", "true")
    assert third.status != 0 and "max_processes" in third.text


def test_a_user_can_kill_their_own_job_from_another_login(policy):
    policy.confine(fs_writable=["~"])
    job = hold("student1")
    cat = the_process("student1", "cat")
    ssh("student1", f"kill {cat.pid}").ok()
    assert job.finish().status == CUT_OFF


@pytest.mark.parametrize(
    "detach", ["nohup %s > /dev/null 2>&1 < /dev/null &", "tmux new-session -d %s"]
)
def test_a_detached_job_outlives_the_login_and_stays_confined(policy, files, detach):
    policy.confine(max_open_files=MARK, max_processes=20)
    os.mkfifo("/srv/gate")
    script = "read line < /srv/gate; forks fill 100 < /dev/null > ~/result; exit"
    job = files.write("/srv/job", f"#!/bin/sh\n{script}\n", 0o755)
    # That ssh returns while the job waits at the gate shows that nothing holds its streams.
    ssh("student1", detach % job).ok()
    waiting = the_process("student1", "job")
    wait_until(lambda: len(processes("student1")) == len(work("student1")), "the login to end")
    assert confined(probe(waiting.pid)) and supervisors()

    room = 20 - len(work("student1"))
    Path("/srv/gate").write_text("go\n")
    wait_until(lambda: not supervisors(), "the supervisor to go with the job")
    assert Path("/home/student1/result").read_text() == f"{room} EAGAIN\n"


def test_tmux_can_be_attached_from_a_later_login():
    ssh("student1", "tmux new-session -d").ok()
    shell = login("student1")
    shell.sendline("TERM=xterm tmux attach")
    shell.expect(r"student1@lab")
    shell.sendline("echo limit=$(ulimit -n); tmux detach")
    shell.expect("detached")
    assert f"limit={MARK}" in ssh("student1", "tmux capture-pane -p").ok()


@pytest.mark.parametrize("how", [ssh, su])
def test_arguments_status_and_streams_are_untouched(how):
    arguments = ["", "two  words", "-c", "'\"$HOME\\", "new\nline", "é*"]
    line = shlex.join(["printf", "[%s]", *arguments]) + "; cat >&2; exit 42"
    data = os.urandom(300_000).decode(errors="surrogateescape")
    result = how("student1", line, input=data)
    assert (result.status, result.out) == (42, "".join(f"[{word}]" for word in arguments))
    assert result.err == data


def test_a_notice_goes_to_terminals_and_never_into_a_pipe(policy):
    policy.confine(max_processes=10)
    terminal = login("student1")
    result = ssh("student1", "exec forks fill 100")
    assert (result.out, result.err) == ("9 EAGAIN\n", "")
    terminal.expect("sandlock.*(process|max_processes)")


def test_job_control_works():
    shell = login("student1")
    shell.sendline("cat")
    wait_until(lambda: processes("student1", "cat"), "the job")
    shell.sendcontrol("z")
    assert "Stopped" in shell.prompt().out
    shell.sendline("fg")
    wait_until(lambda: processes("student1", "cat")[0].status["State"][0] == "S", "it to resume")
    shell.sendcontrol("c")
    assert shell.prompt().status == 128 + signal.SIGINT


def test_a_killed_supervisor_ends_the_sandbox_and_the_next_login_works(policy):
    policy.confine(max_processes=10)
    ssh("student1", "setsid -f sleep 300 <&- >&- 2>&-").ok()
    hold("student1")
    bystander = hold("student2")
    os.kill(supervisor_of("student1"), signal.SIGKILL)
    wait_until(lambda: not work("student1"), "the sandbox to end")
    assert ssh("student1", "exec forks fill 100").ok() == "10 EAGAIN"
    assert bystander.finish("still here").ok() == "still here"


def test_with_supervisor_and_keeper_both_killed_nothing_is_set_free(policy):
    policy.confine(max_processes=10)
    job = start(ssh_argv("student1", "echo up; read; exec forks fill 100"))
    assert job.read_line() == "up"
    for sent in (signal.SIGSTOP, signal.SIGKILL):
        run(["kill", f"-{sent.value}", *(process.pid for process in supervisors())]).ok()
    wait_until(lambda: not supervisors(), "them to die")
    assert job.finish("\n").out.strip() in ("", "10 EAGAIN" if IN_CGROUP else "1 ENOSYS")
    assert ssh("student1", "exec forks fill 100").ok() == "10 EAGAIN"
