"""A limit never changes a result: neither the throttle's holds, nor a signal at a trapped call."""

import os
import shlex
from pathlib import Path

import pytest
from support import run, sandlock, ssh, ssh_argv, start, wait_until
from support.calls import number
from support.walls import as_student, python, way_in

RECEIVES = [str(number(name)) for name in ("read", "recvmsg", "recvmmsg")]
DEVICES = "read pread readv preadv preadv2 getrandom splice"
CALLS = [
    [f"{name}</dev/urandom" for name in DEVICES.split()]
    + ["preadv</dev/zero", "pwrite>/dev/urandom", "pwritev>/dev/urandom"],
    [f"{name}>stream" for name in "write send sendmsg sendmmsg sendfile".split()]
    + ["write>pipe", "writev>pipe", "pwritev2>pipe"],
    ["recv<stream", "recvmsg<stream", "recvmsg+control<stream"]
    + ["recvmmsg<datagrams", "sendmmsg>datagrams"]
    + ["sendfile>file", "copy_file_range>file"],
]


@pytest.mark.parametrize("program", ["transfers", "transfers-32"])
def test_the_throttle_shortens_no_transfer(policy, syslog, program):
    policy.confine(max_cpu=7, cgroup="off")
    jobs = [
        start(ssh_argv(f"student{index}", shlex.join([program, "30", *calls])))
        for index, calls in enumerate(CALLS, 1)
    ]
    rows = [line.split() for job in jobs for line in job.finish(timeout=300).ok().splitlines()]
    assert len(rows) == sum(map(len, CALLS))
    assert [row for row in rows if row[1] != "0"] == []
    for index in range(1, len(CALLS) + 1):
        syslog.wait(f"user=student{index} limit=max_cpu action=throttled")


WAITS = """
import ctypes, os, socket, struct, sys, termios, threading, tty
libc = ctypes.CDLL(None)
call = sys.argv[1]
ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM if call == "many" else socket.SOCK_STREAM)
def many():
    headers = ctypes.create_string_buffer(2 * struct.calcsize("8P"))
    return libc.recvmmsg(ours.fileno(), headers, 2, 0, None)
def whole():
    return len(ours.recvmsg(2, 0, socket.MSG_WAITALL)[0])
def control():
    return len(ours.recvmsg(2, 64, socket.MSG_WAITALL)[0])
def descriptor():
    data, control = ours.recvmsg(2, 64, socket.MSG_WAITALL)[:2]
    return len(data) + len(control or ours.recvmsg(1, 64)[1])
def low_water():
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, 2)
    return len(os.read(ours.fileno(), 9))
def terminal():
    return len(os.read(ours, 9))
send = lambda data: socket.send_fds(theirs, [data], [0] * (call == "descriptor" and data == b"b"))
if call == "terminal":
    theirs, ours = os.openpty()
    tty.setraw(ours)
    mode = termios.tcgetattr(ours)
    mode[-1][termios.VMIN] = 2
    termios.tcsetattr(ours, termios.TCSANOW, mode)
    send = lambda data: os.write(theirs, data)
send(b"a")
threading.Thread(target=lambda: (input(), send(b"b"))).start()
print(os.getpid(), flush=True)
print(globals()[call]())
"""


def hold_in_call(job, calls):
    task = Path("/proc", job.read_line())
    wait_until(lambda: task.joinpath("syscall").read_text().split()[0] in calls, "the wait")
    sandlock("pause", "student1").ok()
    wait_until(lambda: "tracing stop" in task.joinpath("status").read_text(), "the hold")
    sandlock("resume", "student1").ok()


@pytest.mark.parametrize(
    "call", ["many", "whole", "control", "descriptor", "low_water", "terminal"]
)
def test_a_wait_for_the_rest_goes_on_after_a_hold(policy, call):
    policy.confine(cgroup="off")
    job = start(ssh_argv("student1", f"exec {python(WAITS, call)}"))
    hold_in_call(job, RECEIVES)
    assert job.finish("\n").ok() == "2"


@pytest.mark.parametrize("program", ["handled", "handled-32"])
@pytest.mark.parametrize("stack", ["same", "other"])
def test_a_call_that_a_handler_has_cut_short_stays_so(program, stack):
    line = f"sandlock run --report /dev/null -- {program} {stack}"
    assert run(line, user="student1").ok() == "short 0"


POLLS = """
import ctypes, os, select
poll = select.epoll()
poll.register(0, select.EPOLLIN)
print(os.getpid(), flush=True)
print(ctypes.CDLL(None).epoll_pwait(poll.fileno(), ctypes.create_string_buffer(16), 1, -1, None))
"""


def test_a_wait_for_events_goes_on_after_a_hold(policy):
    policy.confine(cgroup="off")
    job = start(ssh_argv("student1", f"exec {python(POLLS)}"))
    hold_in_call(job, [str(number("epoll_pwait"))])
    assert job.finish("\n").ok() == "1"


ALLOCATES = """
import ctypes, os
allocate, size = ctypes.CDLL(None).posix_fallocate, ctypes.c_long(200 << 20)
file = os.memfd_create("data")
print(allocate(file, ctypes.c_long(0), size), os.fstat(file).st_blocks >> 11)
"""


def test_a_call_that_an_interruption_undoes_still_ends(policy, syslog):
    """In Linux 6.1, tmpfs gives back all that the call has taken if any signal comes."""
    policy.confine(max_cpu=10, cgroup="off")
    assert ssh("student1", python(ALLOCATES), timeout=120).ok() == "0 200"
    syslog.wait("limit=max_cpu action=throttled")


TRUE_ENDS = """
import os, time
data = os.memfd_create("data")
for _ in range(4):
    os.write(data, bytes(1 << 20))
reader, writer = os.pipe()
os.set_blocking(reader, False)
copy = os.memfd_create("copy")
sizes = set()
while time.process_time() < 0.15:
    sizes.add(("full pipe", os.sendfile(writer, data, 0, 1 << 22)))
    sizes.add(("empty pipe", os.splice(reader, copy, 1 << 22, offset_dst=0)))
    os.lseek(copy, 0, os.SEEK_SET)
    sizes.add(("end of file", os.sendfile(copy, data, 3 << 20, 1 << 22)))
print(sorted(sizes))
"""


def test_a_transfer_that_ends_by_itself_is_not_made_longer(policy, syslog):
    policy.confine(max_cpu=7, cgroup="off")
    assert as_student(python(TRUE_ENDS)).ok() == ssh("staff1", python(TRUE_ENDS)).ok()
    syslog.wait("limit=max_cpu action=throttled")


# Python's handlers lack SA_RESTART.
UNDER_A_TIMER = """
import ctypes, os, signal, time
libc = ctypes.CDLL(None)
libc.malloc.restype = libc.realloc.restype = ctypes.c_void_p
def allocate():
    block = libc.realloc(ctypes.c_void_p(libc.malloc(40 << 20)), 80 << 20)
    libc.free(ctypes.c_void_p(block))
    return block is not None
questions = {
    "pages": lambda: os.sysconf("SC_PHYS_PAGES"),
    "free pages": lambda: 0 < os.sysconf("SC_AVPHYS_PAGES") <= os.sysconf("SC_PHYS_PAGES"),
    "CPUs": os.cpu_count,
    "memory": allocate,
}
expected = {name: ask() for name, ask in questions.items()}
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
wrong, end = set(), time.monotonic() + 0.7
while time.monotonic() < end:
    wrong |= {name for name, ask in questions.items() if ask() != expected[name]}
signal.setitimer(signal.ITIMER_REAL, 0)
print("wrong:", *wrong)
"""


@pytest.mark.parametrize("way", ["ssh", "run"])
def test_libc_gives_one_answer_under_a_fast_timer(policy, sshd, way):
    shell = way_in(way, policy, sshd)(max_memory="1G", num_cpus=1)
    assert shell(python(UNDER_A_TIMER)).ok() == "wrong:"


def test_sysinfo_shows_the_budget_where_the_kernel_restarts_trapped_calls():
    argv = ["restarts", "sandlock", "run", "--max-memory", "300M", "--", "getconf", "_PHYS_PAGES"]
    assert int(run(argv, user="student1").ok()) * os.sysconf("SC_PAGE_SIZE") == 300 << 20


def test_the_advice_on_resident_size_can_be_overruled(policy):
    policy.confine(max_memory="100M")
    line = "ulimit -m && ulimit -m unlimited && ulimit -m"
    assert as_student(line).ok().split() == [str(80 << 10), "unlimited"]


def test_sort_sizes_its_buffer_to_the_budget(policy, syslog):
    policy.confine(max_memory="64M")
    line = "seq 3000000 > numbers && LC_ALL=C sort numbers | wc -l"
    assert as_student(line).ok() == "3000000"
    assert not syslog.lines("event=limit")
