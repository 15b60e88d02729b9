"""`sandlock run`, as an ordinary user and as root."""

import os
import signal
from pathlib import Path

import pytest
from support import Terminal, all_processes, processes, run, sandlock, ssh, start, wait_until
from support.hosts import MARK, PROBE, confined

CORE = max(os.sched_getaffinity(0))


@pytest.fixture(params=["staff1", "root"])
def user(request):
    return request.param


def sleepers(user):
    return processes(user, "sleep")


def test_it_confines_with_no_policy_file(user, policy, files):
    files.remove(policy.path)
    result = run(f"sandlock run --max-open-files {MARK} -- {PROBE}", user=user)
    assert confined(result.ok()) and result.err == ""


def test_the_command_keeps_its_identity_folder_and_environment(user):
    line = "sandlock run -m 256M -- sh -c 'id -un; pwd -P; echo $KEPT; umask'"
    result = run(f"umask 027; {line}", user=user, cwd="/usr/share", env={"KEPT": "a  b"})
    assert result.ok().splitlines() == [user, "/usr/share", "a b", "0027"]


@pytest.mark.parametrize("flag", ["-P 7", "-P7", "--max-processes 7", "--max-processes=7"])
def test_the_process_cap(user, flag):
    result = run(f"sandlock run {flag} -- forks fill 100", user=user)
    assert result.ok() == "7 EAGAIN"


def test_separate_runs_have_separate_budgets(user):
    jobs = [start("sandlock run -P 5 -- forks fill 100", user=user) for _ in range(2)]
    assert [job.read_line() for job in jobs] == ["5 EAGAIN"] * 2


def test_flags_combine_and_the_command_itself_may_always_run(user, files):
    script = "grep Cpus_allowed_list /proc/$$/status; cat /srv/work/data; exec forks fill 100"
    files.write("/srv/work/compute.sh", f"#!/bin/sh\n{script}\n", 0o755)
    files.write("/srv/work/data", "input\n")
    line = f"sandlock run -P 20 -t 30 --cpu-cores {CORE} -r /usr -r /lib %s -- ./compute.sh"
    result = run(line % "", user=user, cwd="/srv/work")
    assert result.ok().split() == ["Cpus_allowed_list:", str(CORE), "20", "EAGAIN"]
    assert "data: Permission denied" in result.err
    assert "input" in run(line % "-r data", user=user, cwd="/srv/work").ok()


def test_a_command_found_on_the_path_may_run_too(user):
    run("install -D /usr/bin/echo /srv/bin/speak").ok()
    env = {"PATH": f"/srv/bin:{os.environ['PATH']}"}
    assert sandlock("run", "-r", "/usr", "--", "speak", "hi", user=user, env=env).ok() == "hi"


def test_only_writable_paths_can_be_written(user):
    run("mkdir -m 777 /srv/out /srv/in").ok()
    line = "sandlock run -w /srv/out -r /srv/in -- touch /srv/%s/file"
    run(line % "out", user=user).ok()
    assert "Read-only file system" in run(line % "in", user=user).err


def test_a_profile_applies_and_flags_override_it(user, policy):
    policy.write("profiles = { small = { max_open_files = 50; max_cpu_time = 70; }; };\n")
    line = "sandlock run -p small %s -- sh -c 'ulimit -n; ulimit -t'"
    assert run(line % "", user=user).ok().split() == ["50", "70"]
    assert run(line % "--max-open-files 60", user=user).ok().split() == ["60", "70"]


def test_arguments_and_streams_are_untouched(user):
    script = 'printf "[%s]" "$@"; cat >&2; echo extra >&7'
    line = f"sandlock run sh -c '{script}' sh '' -P 'a  b' --help 7> /tmp/extra"
    result = run(line, user=user, input="from\0stdin")
    assert (result.status, result.out, result.err) == (0, "[][-P][a  b][--help]", "from\0stdin")
    assert Path("/tmp/extra").read_text() == "extra\n"


def test_the_command_inherits_nothing_of_ours(user):
    line = "sh -c 'ls /proc/self/fd; grep -E \"^Sig(Blk|Ign)\" /proc/self/status'"
    inside = run(f"trap '' USR1; sandlock run -m 256M -w /tmp -- {line}", user=user)
    assert inside.ok() == run(f"trap '' USR1; {line}", user=user).ok()


@pytest.mark.parametrize(
    "script, status",
    [("exit 0", 0), ("exit 3", 3), ("exit 255", 255), ("kill $$", 143), ("kill -KILL $$", 137)],
)
def test_it_exits_as_the_command_did(user, script, status):
    assert sandlock("run", "--", "sh", "-c", script, user=user).status == status


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        ("-- no-such-command", 127, "no-such-command"),
        ("-- /no/such/command", 127, "No such file"),
        ("-- /etc/passwd", 126, "Permission denied"),
        ("-- /usr", 126, "/usr"),
        ("", 125, "sage"),
        ("--no-such-flag -- true", 125, "no-such-flag"),
        ("-P many -- true", 125, "many"),
        ("-m 5X -- true", 125, "5X"),
        ("-p no-such-profile -- true", 125, "no-such-profile"),
        ("--cpu-cores 1000 -- true", 125, "cpu_cores"),
        ("--max-open-files 3 -- true", 125, "max_open_files"),
    ],
)
def test_its_own_failures_have_their_own_status(user, arguments, status, cause):
    result = run(f"sandlock run {arguments}", user=user)
    assert (result.status, result.out) == (status, "")
    assert cause in result.err


@pytest.mark.parametrize("name", ["HUP", "INT", "QUIT", "TERM", "USR1", "USR2"])
def test_signals_reach_the_command(user, name):
    script = f"trap 'echo caught; exit 9' {name}; sleep 100 >&- 2>&- & echo up; wait"
    job = start(["sandlock", "run", "--", "sh", "-c", script], user=user)
    assert job.read_line() == "up"
    job.send_signal(signal.Signals[f"SIG{name}"])
    result = job.finish()
    assert (result.status, result.out) == (9, "caught\n")


@pytest.fixture
def shell(user):
    return Terminal(["bash", "--norc"], user=user).shell()


def test_the_command_has_the_terminal(shell):
    assert shell.run("sandlock run -- tty").ok() == shell.run("tty").ok()
    shell.sendline("sandlock run -- sh -c 'stty size; read word < /dev/tty; echo got-$word'")
    shell.expect("50 500")
    shell.sendline("it")
    assert "got-it" in shell.prompt().ok()


def test_ctrl_c_reaches_the_command_once(shell, files):
    script = files.write(
        "/srv/count.py",
        "import signal\n"
        "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])\n"
        "print('ready', flush=True)\n"
        "signal.sigwait([signal.SIGINT])\n"
        "print('again' if signal.sigtimedwait([signal.SIGINT], 0.5) else 'once')\n",
    )
    shell.sendline(f"sandlock run -- python3 {script}")
    shell.expect("ready")
    shell.sendcontrol("c")
    assert shell.prompt().ok().endswith("once")


def test_ctrl_z_stops_the_command_and_fg_resumes_it(shell, user):
    def state():
        return "".join(process.status["State"][0] for process in sleepers(user))

    shell.sendline("sandlock run -- sleep 60")
    wait_until(lambda: state() == "S", "the command")
    shell.sendcontrol("z")
    assert "Stopped" in shell.prompt().out
    wait_until(lambda: state() == "T", "it to stop")
    shell.sendline("fg")
    wait_until(lambda: state() == "S", "it to resume")
    shell.sendcontrol("c")
    assert shell.prompt().status == 130


def test_an_interactive_shell_inside_has_job_control(shell):
    shell.sendline("sandlock run --max-open-files 77 -- bash --norc")
    shell.shell()
    assert shell.run("ulimit -n; [[ $- == *m* ]]").ok() == "77"
    shell.sendline("exit 5")
    assert shell.prompt().status == 5


def test_a_timeout_ends_the_whole_tree(user):
    script = "trap '' TERM HUP; setsid -f sleep 100; (sleep 100 &); echo up; sleep 100"
    line = ["sandlock", "run", "-t", "3", "--stop-grace", "1", "--", "sh", "-c", script]
    job = start(line, user=user)
    assert job.read_line() == "up"
    wait_until(lambda: len(sleepers(user)) == 3, "the tree")
    assert job.finish().status == 124
    wait_until(lambda: not sleepers(user), "the tree to end", timeout=5)


def test_a_timeout_lets_the_command_clean_up(user):
    # With many signals to send between the two, a shell that heard after its child would miss it.
    others = "for i in $(seq 40); do sleep 100 & done"
    script = f"trap 'echo cleaned; exit 0' TERM HUP; {others}; wait $!"
    result = sandlock("run", "-t", "2", "--", "sh", "-c", script, user=user)
    assert result.status == 124 and "cleaned" in result.out


def test_a_command_that_ends_in_time_is_not_waited_for(user):
    assert sandlock("run", "-t", "1h", "--", "sh", "-c", "exit 4", user=user).status == 4


def test_a_timeout_holds_when_run_itself_is_killed(user):
    job = start(["sandlock", "run", "-t", "2", "--", "sh", "-c", "echo up; sleep 100"], user=user)
    assert job.read_line() == "up"
    job.kill()
    job.finish()
    wait_until(lambda: not sleepers(user), "the command to end")


def test_nothing_stays_behind(user):
    before = {process.pid for process in all_processes()}
    sandlock("run", "-P", "5", "--", "true", user=user).ok()
    wait_until(lambda: {p.pid for p in all_processes()} <= before, "the supervisor to go")


def test_a_nested_run_narrows_and_never_widens(policy):
    policy.confine(max_open_files=MARK, max_processes=10, fs_writable=["~"])
    ssh("student1", "mkdir inner").ok()
    assert ssh("student1", "sandlock run --max-open-files 50 -- sh -c 'ulimit -n'").ok() == "50"
    assert confined(ssh("student1", f"sandlock run --max-open-files 999 -- {PROBE}").ok())
    ssh("student1", "sandlock run -w inner -- touch inner/file").ok()
    assert "Permission denied" in ssh("student1", "sandlock run -w inner -- touch file").err
    assert "Permission denied" in ssh("student1", "sandlock run -w /tmp -- touch /tmp/file").err
    total, errno = ssh("student2", "sandlock run -- forks fill 100").ok().split()
    assert int(total) < 10 and errno == "EAGAIN"


def test_a_nested_run_keeps_its_timeout(policy):
    policy.confine()
    script = "setsid -f sleep 100; sleep 100"
    assert ssh("student1", f"sandlock run -t 2 -- sh -c '{script}'; echo $?").ok() == "124"
    wait_until(lambda: not sleepers("student1"), "the tree to end", timeout=5)


@pytest.mark.parametrize(
    "flag, setting", [("--cpu-cores 0", "cpu_cores"), ("--idle-timeout 5", "idle_timeout")]
)
def test_a_nested_run_refuses_by_name_what_needs_a_supervisor(flag, setting):
    result = run(f"sandlock run -- sandlock run {flag} -- echo ran", user="staff1")
    assert (result.status, result.out) == (125, "")
    assert setting in result.err
