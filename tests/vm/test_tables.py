"""The host's tables: what one account can take of each, and what that leaves for the others."""

import contextlib
import re
import shlex
from pathlib import Path

from support import run, sandlock, ssh, ssh_argv, start, wait_until
from support.sandboxes import status, wait_gone

STUDENT = Path("/src/etc/examples/student.conf").read_text()
# take(NAME, MOST) gives how many it got, and the error that stopped it.
TAKE = """
import ctypes, errno, fcntl, os, resource, select, socket, struct, sys
libc, held = ctypes.CDLL(None, use_errno=True), []
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
def check(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "")
IO_SETUP = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(b"io_setup")
def aio(): check(libc.syscall(IO_SETUP, 16, ctypes.byref(ctypes.c_ulong())))
def inotify(): check(libc.inotify_init())
def fanotify(): check(libc.fanotify_init(0x200, 0))
def timers(): check(libc.timer_create(1, None, ctypes.byref(ctypes.c_void_p())))
def terminals(): os.openpty()
def ports(): held.append(socket.create_server(("0.0.0.0", 0)))
def locks():
    if len(held) % 100 == 0:
        locks.file = os.memfd_create("locked")
    fcntl.lockf(locks.file, fcntl.LOCK_EX, 1, len(held) * 2)
    held.append(None)
def take(name, most):
    for count in range(most):
        try:
            globals()[name]()
        except OSError as error:
            return f"{count} {errno.errorcode[error.errno]}"
    return f"{most} ok"
for line in sys.stdin:
    print(take(line.split()[0], int(line.split()[1])), flush=True)
"""
TAKER = shlex.join(["python3", "-IS", "-c", TAKE])


def take(job, name, most=100_000):
    job.send_line(f"{name} {most}")
    count, outcome = job.read_line().split()
    return int(count), outcome


def taker(user):
    return start(TAKER if user == "root" else ssh_argv(user, TAKER))


def student_conf(policy, more=""):
    policy.write(STUDENT.replace("num_cpus ", f"{more} num_cpus "))


@contextlib.contextmanager
def sysctl(name, value):
    path = Path("/proc/sys", name)
    before = path.read_text()
    path.write_text(value)
    try:
        yield
    finally:
        path.write_text(before)


def test_one_account_leaves_the_next_its_share(policy):
    student_conf(policy)
    first, second = taker("student1"), taker("student2")
    ends = {"inotify": "EMFILE", "fanotify": "EMFILE", "timers": "EAGAIN", "terminals": "ENOSPC"}
    for name, error in ends.items():
        assert (name, take(first, name)[1]) == (name, error)
        assert take(second, name, 1) == (1, "ok")


def test_aio_contexts_are_left_to_the_host_unless_the_policy_gives_them(policy):
    root = taker("root")
    with sysctl("fs/aio-max-nr", "256"):
        student_conf(policy)
        assert take(taker("student1"), "aio") == (0, "ENOSYS")
        assert take(root, "aio", 1) == (1, "ok")
        student_conf(policy, 'allow_syscalls = [ "io_setup" ];')
        count, error = take(taker("student2"), "aio")
        assert count > 0 and error == "EAGAIN" and take(root, "aio", 1) == (0, "EAGAIN")


def test_only_a_network_of_its_own_keeps_an_account_from_the_hosts_ports(policy):
    student_conf(policy)
    root, shared = taker("root"), taker("student1")
    assert take(shared, "ports", 0) == (0, "ok")
    policy.write(STUDENT.replace("# network", "network"))
    private = taker("student2")
    assert take(private, "ports", 0) == (0, "ok")
    with sysctl("net/ipv4/ip_local_port_range", "50000 50499"):
        assert take(private, "ports", 1000) == (1000, "ok")
        assert take(root, "ports", 1) == (1, "ok")
        assert take(shared, "ports")[1] == "EADDRINUSE"
        assert take(root, "ports", 1) == (0, "EADDRINUSE")


def kernel_memory():
    return int(re.search(r"SUnreclaim: +(\d+)", Path("/proc/meminfo").read_text())[1]) << 10


def test_file_locks_are_charged_to_nobody(policy):
    student_conf(policy)
    job = taker("student1")
    take(job, "locks", 1)
    cgroup = Path(run("find /sys/fs/cgroup -path '*sandlock*' -name work").ok().split()[0])
    charged, taken = int((cgroup / "memory.current").read_text()), kernel_memory()
    assert take(job, "locks", 20_000) == (20_000, "ok")
    charged, taken = int((cgroup / "memory.current").read_text()) - charged, kernel_memory() - taken
    assert taken > 3 << 20 and charged < taken / 3


FLOOD = """
import os, syslog
os.fork(), os.fork()
os.write(1, b"ready\\n")
for _ in range(200_000):
    syslog.syslog("x")
"""


def test_a_flood_of_the_journal_loses_no_record_of_another_account(policy):
    student_conf(policy)
    since = run("journalctl -n0 --show-cursor").ok().split()[-1]
    flood = start(ssh_argv("student2", shlex.join(["python3", "-IS", "-c", FLOOD])))
    assert flood.read_line() == "ready"
    for _ in range(2):
        ssh("student1", "true").ok()
        wait_gone("student1")
    assert status("student2")["state"] == "running"
    sandlock("stop", "student2").ok()
    records = ["journalctl", "--after-cursor", since, "-t", "sandlock"]
    kept = r"event=(?:open|close|exit) user=student1"
    wait_until(lambda: len(re.findall(kept, run(records).out)) == 6, "the records")
