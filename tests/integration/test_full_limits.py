"""Limits that the kernel holds by itself are told of like the others."""

import re
import shlex
import time
from pathlib import Path

import pytest
from support import login, run, sandlock, ssh, supervisors, wait_until
from support.sandboxes import status

TMP = "files in /tmp, /var/tmp and /dev/shm"
FULL = f"private_tmp is 16M and {TMP} take 16M: no room is left there"
NO_SPACE = "No space left on device"
FILL = "dd if=/dev/zero bs=64K count=9999 status=none of="


def python(program):
    return f"/usr/bin/python3 -Sc {shlex.quote(program)}"


MAP = python(
    "import mmap, os; fd = os.open('/dev/shm/x', os.O_CREAT | os.O_RDWR);"
    " os.ftruncate(fd, 1 << 25); area = mmap.mmap(fd, 0); area[::4096] = bytes(8192)"
)


def make(call, count):
    """Prints how many it got, and the errno of the next."""
    return python(
        "import ctypes, os; c = ctypes.CDLL(None, use_errno=True);"
        " small = (ctypes.c_long * 8)(0, 1, 1);"
        f" got = next((n for n in range({count}) if c.{call} < 0), {count});"
        " print(got, os.strerror(ctypes.get_errno()))"
    )


def refusals():
    return [event["message"] for event in status("student1")["refusals"]]


def assert_told(shell, syslog, line, failure, sentence, limit):
    """On the terminal, in `status`, in the log and in the history."""
    seen = shell.run(line).out
    assert failure in seen
    if not re.search(f"sandlock: {sentence}", seen):
        shell.expect(f"sandlock: {sentence}")
    assert re.fullmatch(sentence, refusals()[-1])
    syslog.wait(f"event=limit user=student1 limit={limit} action=refused")
    assert f"limit={limit} action=refused" in sandlock("history", "student1").ok()


@pytest.mark.parametrize(
    "line, failure, sentence",
    [
        (f"{FILL}/var/tmp/x", NO_SPACE, FULL),
        (MAP, "Bus error", FULL),
        (
            "fallocate -l 1G /dev/shm/x",
            NO_SPACE,
            rf"private_tmp is 16M and {TMP} take 0B?: refused 1G more to fallocate \(pid \d+\)",
        ),
        (
            "(cd /tmp && touch {1..4096} 2>&1 | tail -1)",
            NO_SPACE,
            "private_tmp is 16M, which allows 4096 files and folders in .*: no more can be made",
        ),
    ],
    ids=["write", "mapping", "fallocate", "inodes"],
)
def test_private_tmp_is_told_of(policy, syslog, line, failure, sentence):
    policy.confine(private_tmp="16M")
    assert_told(login("student1"), syslog, line, failure, sentence, "private_tmp")


def test_what_just_fits_is_not_told_of(policy, syslog):
    policy.confine(private_tmp="16M", max_terminals=3)
    shell = login("student1")
    # The second request is for room that the file has already.
    shell.run("fallocate -l 16380K /tmp/x && fallocate -l 16380K /tmp/x").ok()
    use = status("student1")
    assert (use["refusals"], use["tmp_bytes"], use["terminals"]) == ([], 16380 << 10, 0)
    assert re.search(r"private_tmp +16M +16\.?0?M", shell.run("sandlock status").ok())
    assert not syslog.lines("event=limit")


@pytest.mark.parametrize("folder", ["/tmp", "/tmp/made/long/ago"])
def test_a_file_that_is_deleted_at_once_is_noticed(policy, syslog, folder):
    policy.confine(private_tmp="16M")
    shell = login("student1")
    shell.run(f"mkdir -p {folder}").ok()
    line = python(
        f"import os; fd = os.open('{folder}', os.O_TMPFILE | os.O_WRONLY); block = bytes(1 << 20)\n"
        "try: [os.write(fd, block) for _ in range(99)]\nfinally: os.close(fd)"
    )
    # On a busy host the supervisor may get no core in those milliseconds.
    for _ in range(4):
        time.sleep(0.3)
        ssh("student1", line).fails(NO_SPACE)
        if refusals():
            break
    assert refusals() == [FULL]
    assert status("student1")["tmp_bytes"] == 0


def test_a_command_without_a_terminal_and_a_run_leave_a_record(policy, syslog):
    policy.confine(private_tmp="16M")
    result = ssh("student1", f"exec {FILL}/tmp/x")
    result.fails(NO_SPACE)
    assert "sandlock" not in result.text
    syslog.wait("limit=private_tmp action=refused cap=16777216 use=16777216 .* lacking=space")
    assert "cap=16M use=16M" in sandlock("history", "student1").ok()
    sandlock("run", "--private-tmp", "16M", "--", *f"{FILL}/tmp/x".split()).fails(FULL)


def test_a_full_tmp_wakes_nobody_while_nothing_runs(policy):
    policy.confine(private_tmp="1M", max_terminals=2)
    shell = login("student1")
    shell.run(f"{FILL}/tmp/x").fails(NO_SPACE)

    def sleeps_for_a_while():
        before = [one.status["voluntary_ctxt_switches"] for one in supervisors()]
        time.sleep(0.5)
        return before == [one.status["voluntary_ctxt_switches"] for one in supervisors()]

    wait_until(sleeps_for_a_while, "the supervisor to rest")


def test_the_other_file_systems_are_told_of(policy, syslog):
    policy.confine(max_memory="64M")
    shell = login("student1")
    sentence = r"max_memory is 64M and files in /dev/shm take 0B?: refused 60M more to .*"
    assert_told(shell, syslog, "fallocate -l 60M /dev/shm/x", NO_SPACE, sentence, "max_memory")
    sandlock("stop", "student1").ok()

    policy.confine(fs_base="full", fs_writable=["~"])
    sentence = "fs_base gives 16M and files in the account's run-time folders take 16M: no room.*"
    line = f"{FILL}/run/user/$UID/x"
    assert_told(login("student1"), syslog, line, NO_SPACE, sentence, "fs_base")


@pytest.mark.parametrize("size", ["4K", "1M"])
def test_a_full_workspace_is_told_of(policy, syslog, size):
    if not Path("/dev/loop-control").exists():
        pytest.skip("this host has no loop devices")
    run("mkdir /srv/work").ok()
    policy.confine(workdir="/srv/work", max_disk="8M")
    shell = login("student1")
    shell.run("head -c 7M /dev/zero > /srv/work/x").ok()
    assert not refusals()
    sentence = "max_disk is 8M and files in the workspace take [78][.0-9]*M: no room is left there"
    assert_told(shell, syslog, f"{FILL}/srv/work/y bs={size}", NO_SPACE, sentence, "max_disk")


@pytest.mark.parametrize(
    "line",
    [
        python("import os; [os.openpty() for _ in range(3)]"),
        "exec 5<> /dev/ptmx 6<> /dev/ptmx; true <> /dev/ptmx; sleep 0.1",
        "tmux new -d 'sleep 99' \\; neww 'sleep 99' \\; neww 'sleep 99'",
    ],
    ids=["openpty", "open", "tmux"],
)
def test_terminals_are_told_of(policy, syslog, line):
    policy.confine(max_terminals=2)
    shell = login("student1")
    shell.run(python("import os; os.openpty()")).ok()
    assert not refusals()
    sentence = "max_terminals is 2 and all are in use: no more can be opened"
    assert_told(shell, syslog, line, NO_SPACE, sentence, "max_terminals")


@pytest.mark.parametrize(
    "call, most, allowed",
    [
        ("shmget(n + 1, 1, 0o1600)", 512, "512 System V segments"),
        ("semget(n + 1, 1, 0o1600)", 512, "512 semaphore sets"),
        ("semget(n + 1, 30000, 0o1600)", 2, "65536 semaphores"),
        ("msgget(n + 1, 0o1600)", 12, "12 System V message queues"),
        ("mq_open(b'/%d' % n, os.O_CREAT, 0o600, small)", 51, "51 POSIX message queues"),
    ],
    ids=["segments", "sets", "semaphores", "queues", "posix"],
)
def test_ipc_is_told_of(policy, syslog, call, most, allowed):
    policy.confine(max_memory="32M")
    shell = login("student1")
    # The second time they exist, and a call that only finds them needs no room.
    for _ in range(2):
        assert shell.run(make(call, most)).ok().startswith(f"{most} ")
    assert not refusals()
    sentence = rf"max_memory is 32M, which allows {allowed}: refused more to python3 \(pid \d+\)"
    assert_told(shell, syslog, make(call, most + 1), f"{most} {NO_SPACE}", sentence, "max_memory")


def test_a_lower_limit_of_the_host_is_not_blamed_on_max_memory(policy, syslog):
    policy.confine(max_memory="1G")
    sysctl = Path("/proc/sys/kernel/msgmni")
    before = sysctl.read_text()
    sysctl.write_text("3")
    try:
        shell = login("student1")
    finally:
        sysctl.write_text(before)
    sentence = "the host's kernel.msgmni allows a sandbox 3 System V message queues: refused .*"
    line = make("msgget(0, 0o600)", 9)
    assert_told(shell, syslog, line, f"3 {NO_SPACE}", sentence, "kernel.msgmni")
