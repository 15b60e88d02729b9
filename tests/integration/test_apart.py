"""A graded run touches nothing but itself: other runs, stored answers, and closed files."""

import json
import os
import shlex
from pathlib import Path

import pytest
from support import run, sandlock, ssh, wait_until
from test_workspace import needs_loop

WAYS = [("root", "--user nobody"), ("staff1", "--report /dev/null")]
HOLDER = """
import ctypes, os, socket, sys, threading, time
libc = ctypes.CDLL(None)
assert libc.shmget(4711, 1 << 20, 0o1600) >= 0 and libc.mq_open(b'/held', 0o102, 0o600, 0) >= 0
open('/dev/shm/held', 'w')
for _ in range(20):
    threading.Thread(target=time.sleep, args=(99,), daemon=True).start()
print('held', flush=True)
sys.stdin.read()
print(os.nice(0))
"""
VISITOR = """
import ctypes, errno, os, resource, signal, sys, threading
def tried(call, *arguments):
    try:
        call(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
    return 'ok'
libc = ctypes.CDLL(None)
signal.signal(signal.SIGTERM, signal.SIG_IGN)
for pid in map(int, sys.argv[1:]):
    assert tried(os.kill, pid, 0) == tried(os.pidfd_open, pid) == 'ESRCH'
    assert tried(os.setpriority, os.PRIO_PROCESS, pid, 5) == 'ESRCH'
    assert tried(resource.prlimit, pid, resource.RLIMIT_CORE, (0, 0)) in ('ESRCH', 'EPERM')
tried(os.kill, -1, signal.SIGTERM)
tried(os.kill, 0, signal.SIGTERM)
tried(os.setpriority, os.PRIO_PGRP, 0, 5)
tried(os.setpriority, os.PRIO_USER, 0, 5)
assert [name for name in os.listdir('/proc') if name.isdigit()] == [str(os.getpid())]
assert libc.ptrace(16, 1, 0, 0) == -1 and tried(os.kill, os.getpid(), 0) == 'ok'
assert libc.shmget(4711, 0, 0) == libc.mq_open(b'/held', 2) == -1
assert os.listdir('/dev/shm') == [] and tried(open, '/dev/shm/own', 'w') == 'ok'
threading.Thread().start()
print('apart')
"""


def write(path, text, mode=0o755):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    os.chmod(path, mode)


@pytest.mark.parametrize("walls", ["", "-r /srv -m 64M --network none"])
@pytest.mark.parametrize("user, flags", WAYS)
def test_runs_side_by_side_do_not_meet(user, flags, walls):
    write("/srv/holder", HOLDER)
    write("/srv/visitor", VISITOR)
    start = f"sandlock run {flags} {walls}"
    # Both are started from one process group, as by xargs.
    script = f"""
        coproc {start} -- python3 /srv/holder
        read -r line <&${{COPROC[0]}} && exec 8<&${{COPROC[0]}} || exit
        {start} --max-tasks 10 -- python3 /srv/visitor $(pgrep -f '/srv/holde[r]|sandlock-sup')
        exec {{COPROC[1]}}>&-; cat <&8
    """
    result = run(f"setsid -w bash -c {shlex.quote(script)}", user=user, cwd="/")
    assert result.ok().split() == ["apart", str(os.nice(0))], result.text
    wait_until(lambda: run("pgrep -x -r R,S,D sandlock-init").status == 1)


@pytest.mark.parametrize("user, flags", WAYS)
def test_the_command_is_an_ordinary_process(user, flags):
    def status(line):
        return run(f"sandlock run {flags} -- {line}", user=user, cwd="/").status

    assert status("sh -c 'kill $$; sleep 9'") == 143
    assert status("sh -c 'exit 7'") == 7 and status("no-such-command") == 127


@pytest.mark.parametrize("flags", ["--network private", "--cgroup required -m 64M"])
def test_the_namespace_goes_with_other_walls(flags):
    if run(f"sandlock run {flags} -- true").status != 0:
        pytest.skip(f"this host has no {flags}")
    assert run(f"sandlock run --user nobody {flags} -- sh -c 'echo $PPID'", cwd="/").ok() == "0"


def test_another_accounts_run_sees_true_owners_and_groups():
    line = "id; stat -c %u /etc/passwd /home/student2"
    inside = sandlock("run", "--user", "student1", "--", "sh", "-c", line)
    assert inside.ok() == run(line, user="student1").ok()


@pytest.mark.parametrize("user, flags", WAYS)
def test_the_supervisor_knows_a_thread_by_its_number_in_the_run(user, flags):
    core = min(os.sched_getaffinity(0))
    cores = ",".join(map(str, os.sched_getaffinity(0)))
    line = f"sleep 99 & taskset -pc {core} $! > /dev/null; grep Cpus_allowed_list /proc/$!/status"
    result = run(f"sandlock run {flags} --cpu-cores {cores} -- sh -c '{line}'", user, cwd="/")
    assert result.ok().split()[1] == str(core)
    # A tracer that attaches to its parent, as LeakSanitizer's does.
    attach = "os._exit(os.wait()[1] != 0 if os.fork() else libc.ptrace(0x4206, os.getppid(), 0, 0))"
    code = f"import ctypes, os; libc = ctypes.CDLL(None); libc.prctl(0x59616d61, -1); {attach}"
    run(f"sandlock run --report /dev/null {flags} -- python3 -c '{code}'", user, cwd="/").ok()


def test_a_submission_of_another_account_opens_no_path(solution):
    solution("student1")
    write("/srv/work/main", "#!/srv/closed/solution\n")
    line = "sandlock run -r /srv/work -- /srv/work/main"
    assert run(line, user="staff1").ok() == "/srv/work/main"
    run("chown student1 /srv/work/main").ok()
    assert run(line, user="staff1").status in (126, 127)


@pytest.mark.parametrize("user, flags", WAYS)
def test_a_link_that_a_student_handed_in_opens_no_path(solution, user, flags):
    def mark(line):
        return run(f"sandlock run {flags} {line}", user=user, cwd="/")

    solution("student1")
    run("ln -s /srv/closed/solution main; ln -s /srv/closed in", "student1", cwd="/srv/work").ok()
    assert mark("-r /srv/work -- /srv/work/main ran").status in (126, 127)
    assert mark("-r /srv/work -r /srv/closed -- /srv/work/main ran").ok() == "ran"
    assert "cat: /srv/closed/key" in mark("-r /srv/work/in -- cat /srv/closed/key").err
    os.symlink("closed", "/srv/roots")
    assert mark("-r /srv/roots -- cat /srv/roots/key").ok() == "secret"
    assert mark("-r /srv/work -- /srv/roots/solution ran").ok() == "ran"


def test_a_host_without_user_namespaces_still_gives_a_report():
    line = (
        "sysctl -qw user.max_user_namespaces=0; setpriv --bounding-set=-all --securebits=+noroot "
        "sandlock run --report /dev/stdout -r /usr -- false"
    )
    result = run(["unshare", "-Ur", "sh", "-c", line], user="staff1", cwd="/")
    assert json.loads(result.out)["exit_code"] == 1


def test_orphans_count_for_the_report():
    line = "(submission 1 40 200 exit:0 &) | cat; (submission 1 0 200 exit:0 &) | cat"
    result = sandlock("run", "--report", "/dev/stdout", "--", "sh", "-c", line, user="staff1")
    report = json.loads(result.ok().splitlines()[-1])
    assert report["cpu_seconds"] >= 0.39 and report["peak_memory_bytes"] >= 40 << 20


def test_a_run_inside_a_sandbox_leaves_the_priorities_and_limits_of_others_alone():
    def inner(flags, line):
        return run(f"sandlock run -- sh -c 'sandlock run {flags} -- {line}; exit $?'", "staff1")

    for line in "renice -n 19 -p $$", "prlimit --core=0 --pid $$", "chrt -i -p 0 $$":
        assert "not permitted" in inner("--report /dev/null", line).err
        inner("", line).ok()
    assert inner("--report /dev/null", "nice -n 19 nice").ok() == "19"


@pytest.fixture
def solution():
    """A closed program, which prints its arguments; and a folder that the account owns."""

    def make(user):
        run("install -D /bin/echo /srv/closed/solution && mkdir /srv/work").ok()
        write("/srv/closed/key", "secret")
        run(f"chown -R {'nobody' if user == 'root' else user} /srv/work").ok()

    return make


@pytest.mark.parametrize("user, flags", WAYS + [("staff1", "")])
def test_a_submission_opens_no_path(solution, user, flags):
    def step(line, more=""):
        return run(f"sandlock run {flags} -w . {more} -- {line}", user=user, cwd="/srv/work")

    def plant(line):
        step(f"sh -c {shlex.quote(line + '; chmod -f +x main; true')}").ok()

    solution(user)
    for line in (
        "echo '#!/srv/closed/solution' > main",
        "echo '#!/usr/bin/env /srv/closed/solution' > main",
        "echo '#!/srv/work/second' > main; ln -s /srv/closed/solution second",
        "ln -sf /srv/closed/solution main",
    ):
        plant(line)
        assert step("./main").status in (126, 127), line
        step("./main", "-r /srv/closed").ok()
    plant("rm main; ln -s /srv/closed in; printf '#!/bin/sh\\necho honest' > main")
    assert step("./main").ok() == "honest"
    assert step("cat in/key", "-r /srv/closed").ok() == "secret"
    for flag in "-r in", "-w in", "-r in/key":
        result = step("cat /srv/closed/key", flag)
        assert result.status == 1 and "cat: /srv/closed/key" in result.err


def test_roots_copy_of_a_submission_opens_no_path(solution):
    solution("root")
    write("/srv/copy/main", "#!/srv/closed/solution\n")
    os.symlink("/srv/closed", "/srv/link")
    line = "sandlock run --user nobody -r /srv/copy"
    assert run(f"{line} -- ./main", cwd="/srv/copy").status in (126, 127)
    assert run(f"{line} -r /srv/link -- ./main", cwd="/srv/copy").ok() == "./main"


def test_a_link_as_the_command_brings_nothing_into_the_private_tmp(solution):
    solution("root")
    run("cp /bin/echo /tmp/solution && ln -s /tmp/solution /srv/work/main").ok()
    line = "sandlock run --user nobody --private-tmp 8M -w . --"
    assert run(f"{line} ./main", cwd="/srv/work").status == 127
    assert run(f"{line} /tmp/solution hello", cwd="/srv/work").ok() == "hello"


def test_an_elf_interpreter_opens_no_path(solution):
    solution("root")
    program = Path("/bin/true").read_bytes()
    loader = program[program.index(b"/lib") :].partition(b"\0")[0]
    run(f"cp -L {loader.decode()} /srv/closed/ld && cp /bin/true /srv/work/main").ok()
    closed = b"/srv/closed/ld".ljust(len(loader), b"\0")
    Path("/srv/work/main").write_bytes(program.replace(loader, closed, 1))
    line = "sandlock run --user nobody -w ."
    assert run(f"{line} -- ./main", cwd="/srv/work").status in (126, 127)
    run(f"{line} -r /srv/closed -- ./main", cwd="/srv/work").ok()


def test_a_plain_run_follows_its_callers_links():
    run("mkdir data bin && echo 1 > data/n && ln -s data link", user="staff1").ok()
    run("ln -s /bin/cat bin/show", user="staff1").ok()
    assert run("sandlock run -r link -- bin/show link/n", user="staff1").ok() == "1"


def test_the_report_goes_through_no_planted_link_or_pipe(solution):
    solution("root")
    run("runuser -u nobody -- sh -c 'ln -s /srv/closed out; mkfifo pipe'", cwd="/srv/work").ok()
    refused = run("sandlock run --user nobody --report out/key -- true", cwd="/srv/work")
    assert refused.status == 125 and "symbolic link" in refused.err
    assert Path("/srv/closed/key").read_text() == "secret"
    run("sandlock run --user nobody --report pipe -- true", cwd="/srv/work").ok()
    assert json.loads(Path("/srv/work/pipe").read_text())["verdict"] == "exited"


@pytest.mark.parametrize("cap", [{}, pytest.param({"max_disk": "16M"}, marks=needs_loop)])
def test_marking_changes_no_stored_answer(policy, cap):
    def mark(user, line, flags=""):
        return run(f"sandlock run --user {user} --workdir /srv/exam {flags} -- sh -c '{line}'")

    for name in "task", "old", "key":
        write(f"/srv/exam/{name}", name, 0o644)
    policy.confine(workdir="/srv/exam", fs_denied=["/srv/exam/key"], **cap)
    answer = "cd /srv/exam; echo 42 > answer; mv old new; (setsid sleep 99 &> /dev/null &)"
    ssh("student1", answer).ok()
    changes = sandlock("workspace", "student1", "--diff").ok()
    line = "cd /srv/exam; ls; cat answer new; echo 0 > answer; cat answer; rm new task; > made"
    for _ in "while logged in", "afterwards":
        assert mark("student1", line).ok().split() == "answer key new task 42 old0".split()
        assert "denied" in mark("student1", "cat /srv/exam/key", "--fs-denied /srv/exam/key").err
        full = mark("student1", "head -c 2M /dev/zero > /srv/exam/big", "--max-disk 1M")
        assert "No space left" in full.err
        assert sandlock("workspace", "student1", "--diff").ok() == changes
        assert ssh("student1", "cat /srv/exam/answer").ok() == "42"
        sandlock("stop", "student1")
    assert mark("student2", "echo 1 > /srv/exam/answer; cat /srv/exam/answer").ok() == "1"
    assert os.listdir("/var/lib/sandlock/workspaces") == ["student1"]
