"""A run inside a login, or inside another run, has a budget and a report of its own."""

import json
import os
import shlex
import signal
from pathlib import Path

import pytest
from support import processes, run, sandlock, sandlock_json, ssh, ssh_argv, start, wait_until
from support.history import records
from support.release import install_release, upgrade

TOP = Path(__file__).parents[2]
MIB = 1 << 20
REPORTED = "sandlock run --report /dev/fd/3 {} 3>&1 >&2"
# The call by which a run speaks to the supervisor, and its requests.
CALLER = """
import ctypes, errno, os
libc = ctypes.CDLL(None, use_errno=True)
def ask(*arguments):
    arguments = [ctypes.c_long(each) for each in (1002, *arguments, 0, 0, 0)]
    return "ok" if libc.syscall(*arguments) >= 0 else errno.errorcode[ctypes.get_errno()]
OPEN, LIMIT, ENTER, CLOSE = range(4)
"""


@pytest.fixture(autouse=True)
def student(policy):
    policy.write((TOP / "etc/examples/student.conf").read_text())


def graded(line, around=""):
    result = ssh("student1", around + REPORTED.format(line))
    assert result.out.startswith("{"), result.text
    return json.loads(result.out), result


def outcome(report):
    return report["verdict"], report["limits_hit"]


def ask(code, around=""):
    return ssh("student1", f"{around} python3 -c {shlex.quote(CALLER + code)}")


@pytest.mark.parametrize("example", ["student", "ide", "limits-only", "exam"])
def test_the_command_of_the_readme(policy, files, example):
    files.write("/srv/exam/paper", "")
    text = (TOP / f"etc/examples/{example}.conf").read_text().partition("rules = (")[0]
    name = text.partition("profiles = {")[2].split("=")[0].split()[-1]
    # As in the rule of ide.conf, for a kernel that is too old for containers.
    rule = f'users = [ "student1" ]; profile = "{name}"; add = {{ best_effort = [ "allow" ]; }};'
    policy.write(text + f"rules = ( {{ {rule} }} );")
    lines = (TOP / "README.md").read_text().splitlines()
    line = next(each for each in lines if each.startswith("sandlock run"))
    make = r"printf '#!/bin/sh\necho ran' > compute.sh; chmod +x compute.sh"
    assert ssh("student1", f"cd /tmp; {make}; {line}").ok().endswith("ran")


@pytest.mark.parametrize(
    "line",
    [
        "-m 64M -P 4 -c 50 -t 50 -- submission 4 8 0 exit:3",
        "-m 32M -- submission 1 256 20000 exit:0",
        "-m 32M -- eat malloc 100",
        "-m 32M -- python3 -c 'bytearray(40 << 20)'",
        "-m 64M -- submission 1 66 0 exit:0",
        "-m 64M -- submission 1 58 0 exit:0",
        '--max-file-size 1M -- python3 -c \'open("big", "w").write("x" * 3000000)\'',
        "--max-stack 64K --max-core-size 0 -- bash -c 'f() { f; }; f'",
        "-P 5 -- forks fill 50",
        "--max-cpu-time 100ms -- submission 1 0 900 exit:0",
        "--max-cpu-time 1 -- sh -c 'submission 1 0 20000 exit:0; true'",
        "--max-total-cpu-time .2 -- submission 4 0 190 exit:0",
        "--max-total-cpu-time 0.9 -- submission 4 0 20 exit:0",
    ],
)
def test_the_report_is_the_same_as_outside(line):
    inside, result = graded(line)
    reference = run(REPORTED.format(line), user="staff1")
    outside = json.loads(reference.out)
    # The exit may come before a limit's kill.
    ending = ["exit_code", "signal"] if outside["verdict"] in ("exited", "signaled") else []
    for key in "verdict", "limits_hit", "peak_processes", *ending:
        assert inside[key] == outside[key], (key, result.text, reference.text)
    assert result.status == reference.status


def test_a_limit_is_told_on_standard_error():
    result = ssh("student1", "sandlock run -m 32M -- submission 1 256 20000 exit:0")
    result.fails("max_memory is 32M", 137)


def test_a_debugger_works_in_a_reported_run(policy):
    policy.confine(max_processes="unlimited")
    assert graded("-- strace -f -o /dev/null sh -c 'true | true'")[0]["exit_code"] == 0


def test_the_figures_are_the_kernels():
    report, result = graded("-m 256M -- submission 3 30 200 exit:0")
    seconds, size = map(float, result.err.split())
    assert report["cpu_seconds"] == pytest.approx(seconds, rel=0.1)
    assert report["peak_memory_bytes"] == pytest.approx(size, rel=0.15)
    assert outcome(report) == ("exited", [])


def test_forks_are_refused_at_the_cap_and_threads_are_free():
    assert ssh("student1", "sandlock run -P 20 -- forks race 100 4").out.split() == ["20", "EAGAIN"]
    assert ssh("student1", "sandlock run -P 2 -- forks threads 30").ok() == "30"


def test_max_cpu():
    report, result = graded("-c 5 -- submission 1 0 150 exit:0")
    assert outcome(report) == ("exited", ["max_cpu"]) and report["wall_seconds"] > 1, result.text


@pytest.mark.parametrize("road", ["malloc", "memfd", "shared"])
def test_the_account_is_not_blamed_and_its_processes_are_no_victims(syslog, road):
    other = start(ssh_argv("student1", "eat malloc 100"))
    assert other.read_line().startswith("done")
    orphan = f"(setsid sh -c 'sleep 9 | eat {road} 200 &' &) | head -n 1"
    report, result = graded(f'-m 32M -- sh -c "{orphan}"')
    assert report["limits_hit"] == ["max_memory"] and "done" not in result.err
    ssh("student1", "sandlock run -P 3 -- forks fill 9").ok()
    assert processes("student1", "eat") and not syslog.lines("event=limit")
    assert not sandlock_json("status", "student1")["refusals"] and not records(event="limit")


def test_the_accounts_budget_binds_a_larger_one(policy, syslog):
    policy.confine(max_memory="64M", max_processes=12)
    report, _ = graded("-m 1G -- submission 1 256 20000 exit:0")
    assert outcome(report) == ("max_memory", ["max_memory"])
    report, result = graded("-P 100 -- forks fill 50")
    assert outcome(report) == ("exited", ["max_processes"]) and int(result.err.split()[0]) < 12
    assert syslog.lines("limit=max_memory") and syslog.lines("limit=max_processes")


def test_runs_side_by_side_are_charged_apart():
    fits = "-m 64M -P 2 --max-total-cpu-time 0.6 -- submission 2 24 200 exit:0"
    jobs = [fits, "-m 32M -- submission 1 256 20000 exit:0", fits, "-P 3 -- forks fill 50"]
    line = "".join(f"sandlock run --report {n} {job} >&2 & " for n, job in enumerate(jobs))
    reports = map(json.loads, ssh("student1", line + "wait; cat 0 1 2 3").out.splitlines())
    assert [each["limits_hit"] for each in reports] == [[], ["max_memory"], [], ["max_processes"]]


@pytest.mark.parametrize("outer", ["", "-m 32M -P 6"])
def test_a_run_in_a_run_only_narrows(outer):
    inner = "-m 1G -P 50" if outer else "-m 32M -P 5"
    line = f"sandlock run {outer} -t 60 -- sandlock run {inner} -- forks fill 50"
    assert ssh("student1", line).out.split() == ["5", "EAGAIN"]
    report, _ = graded(
        f"{outer} -- sh -c 'sandlock run {inner} -- submission 1 256 20000 exit:0; true'"
    )
    assert outcome(report) == ("exited", ["max_memory"] if outer else [])


@pytest.mark.parametrize("outer", ["", "--name box -m 1G"])
def test_inside_a_run(outer):
    line = REPORTED.format("-m 32M -- submission 1 256 20000 exit:0")
    result = run(f"sandlock run {outer} -- sh -c '{line}'", user="staff1")
    assert outcome(json.loads(result.out)) == ("max_memory", ["max_memory"])


def test_inside_a_login_with_no_budget(policy):
    policy.confine(max_processes="unlimited")
    assert outcome(graded("-m 32M -- submission 1 256 20000 exit:0")[0])[0] == "max_memory"
    line = "sandlock run -P 5 -- sh -c 'for i in $(seq 12); do sleep 99 & done; echo in; read x'"
    job = start(ssh_argv("student1", line + " 2>&1"))
    while "max_processes is 5" not in job.read_line():
        pass
    wait_until(lambda: len(processes("student1", "sleep")) <= 4, "the excess to end")


def test_the_run_ends_if_its_front_is_killed():
    script = "setsid -f sleep 99; echo in; exec sleep 99"
    job = start(ssh_argv("student1", f"sandlock run -P 9 -- sh -c '{script}'; read x; echo on"))
    assert job.read_line() == "in"
    os.kill(processes("student1", "sandlock")[0].pid, signal.SIGKILL)
    wait_until(lambda: not processes("student1", "sleep"), "the run to end")
    assert job.finish("\n").ok() == "on"


def test_a_command_cannot_change_its_run():
    code = "print(ask(LIMIT, 0, 1 << 30), ask(ENTER), ask(CLOSE), ask(99), ask(OPEN), ask(OPEN),"
    code += "ask(LIMIT, 99, 1), ask(LIMIT, 0, 0), ask(LIMIT, 0, 1, -1), ask(LIMIT, 1, 99),"
    code += "ask(LIMIT, 1, 100))"
    wanted = "EINVAL EINVAL EINVAL ENOSYS ok EEXIST ENOSYS EINVAL EINVAL ok EINVAL"
    assert ask(code, "sandlock run -m 64M --").ok() == wanted


@pytest.mark.parametrize("around", ["", "sandlock run -P 150 --"])
def test_the_number_of_runs_is_bounded(policy, around):
    policy.confine(max_processes=200)
    code = """
for _ in range(129):
    reader, writer = os.pipe()
    if os.fork() == 0:
        while (answer := ask(OPEN)) == "EAGAIN":
            libc.usleep(5000)
        os.write(writer, answer.encode())
        os.closerange(0, 3)
        os.execvp("sleep", ["sleep", "99"])
    print(os.read(reader, 9).decode(), flush=True)
"""
    script = CALLER + code + "input()"
    job = start(ssh_argv("student1", f"{around} python3 -c {shlex.quote(script)}"))
    assert [job.read_line() for _ in range(129)] == ["ok"] * 128 + ["EUSERS"]
    another = ssh("student1", "sandlock run -P 5 -- true")
    if around:
        another.ok()
    else:
        another.fails("too many runs", 125)


def test_the_depth_of_runs_is_bounded():
    code = """
depth = 0
while (answer := ask(OPEN)) == "ok":
    if os.fork():
        os.wait()
        os._exit(0)
    depth += 1
print(depth, answer)
"""
    assert ask(code).ok() == "16 ELOOP"


def threads_of(name):
    return Path(f"/proc/{processes('student1', name)[0].pid}/task").glob("*/status")


def test_a_pause_holds_threads_that_keep_stopping_for_their_tracer():
    job = start(ssh_argv("student1", "sandlock run --report /dev/null -- excess storm 16"))
    assert job.read_line() == "in"
    sandlock("pause", "student1").ok()

    def switches():
        return [each.read_text().partition("voluntary")[2] for each in threads_of("excess")]

    def is_still():
        before = switches()
        sandlock_json("status", "student1")
        return all(switches() == before for _ in range(200))

    wait_until(is_still, "the threads to be held")
    sandlock("resume", "student1").ok()
    job.finish("\n").ok()


def test_a_run_cannot_take_the_tracer_from_the_run_beside_it(policy):
    policy.confine(max_processes=50)
    attach = "python3 -c 'import ctypes, sys; ctypes.CDLL(None).ptrace(16, int(sys.argv[1]), 0, 0)'"
    line = "sandlock run --report /dev/null -- sh -c 'echo $$; exec sleep 99' |"
    line += f" (read pid; sandlock run -P 5 -- {attach} $pid; echo $pid; read x)"
    job = start(ssh_argv("student1", line))
    status = Path(f"/proc/{job.read_line()}/status").read_text()
    assert "TracerPid:\t0\n" not in status and "(sleeping)" in status


def test_network_none_leaves_no_internet_sockets():
    line = "sandlock run %s -- python3 -c 'import socket; socket.socket()'"
    ssh("student1", line % "").ok()
    ssh("student1", line % "--network none").fails("Permission denied")


def test_a_supervisor_from_before_the_upgrade_is_refused_by_name(policy, files):
    install_release(files)
    policy.confine(max_memory="256M")
    job = start(ssh_argv("student1", "echo in; sh"))
    assert job.read_line() == "in"
    upgrade()
    result = job.finish("sandlock run -m 64M -- true; " + REPORTED.format("-- true"))
    assert "max_memory" in result.err and "upgraded" in result.err
    assert json.loads(result.out)["verdict"] == "exited", result.text
