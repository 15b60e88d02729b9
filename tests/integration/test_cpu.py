"""max_cpu: the share, and that job control and debuggers do not see the throttle.

On a busy host a load gets less, never more. So an upper bound is against the time elapsed, a lower
bound leaves out the time spent waiting for a core, and a test that must meet the throttle is
favoured by the scheduler.
"""

import json
import re
import time

import pytest
from support import Terminal, login, processes, run, sandlock, sandlock_json, ssh, ssh_argv, start
from support import wait_until
from support.cores import Contention, favour
from support.modes import IN_CGROUP
from support.sandboxes import CUT_OFF, hold, hold_run, hung

SHARE = 20

COMPILES = """
echo 'int main(void) { return 0; }' > a.c
TIMEFORMAT=%P
{ time while ((SECONDS < 11)); do gcc -c a.c; done; } 2>&1
"""

LOADS = {
    "one": "spin 10",
    "twenty": "spin 10 20",
    "threads": "spin 10 8 threads",
    "detached": "setsid -f spin 10 > out 2>&1; sleep 10; until test -s out; do sleep .1; done; "
    "cat out",
    "compiles": COMPILES,
    "sigcont": "spin 10 2 sigcont",
    "traced": "spin 10 1 traced",
    "unreaped": "spin 10 1 unreaped",
}


def ready(user, line):
    """A login that runs the line once it is sent one, so that several can start together."""
    return hold(user, f"echo ready; read; {line}")


def assert_share(contention, user, percent, least=0.9):
    assert least * contention.due(user, SHARE, percent) <= percent <= 1.1 * SHARE, user


@pytest.mark.parametrize(
    "names", [list(LOADS)[:3], list(LOADS)[3:6], list(LOADS)[6:]], ids="+".join
)
def test_each_kind_of_load_gets_the_share(policy, names):
    policy.confine(max_cpu=SHARE)
    loads = {f"student{number}": name for number, name in enumerate(names, 1)}
    # What idle time has bought is spent first.
    jobs = [ready(user, f"spin 0.3 > /dev/null; {LOADS[loads[user]]}") for user in loads]
    with Contention(*loads) as contention:
        for job in jobs:
            job.send_line()
        percents = [float(job.finish().ok()) for job in jobs]
    for (user, name), percent in zip(loads.items(), percents):
        # These are charged by an estimate, which errs against them.
        assert_share(contention, user, percent, 0.4 if name == "unreaped" else 0.9)


def test_logins_split_one_share_and_a_run_has_its_own(policy):
    policy.confine(max_cpu=SHARE)
    jobs = [ready("student1", "spin 10") for _ in range(2)]
    jobs.append(hold_run("-c", SHARE, user="student2", line="echo ready; read go; spin 10 3"))
    with Contention("student1", "student2") as contention:
        for job in jobs:
            job.send_line()
        first, second, own = (float(job.finish().ok()) for job in jobs)
    assert_share(contention, "student1", first + second)
    assert_share(contention, "student2", own)


def test_idle_time_buys_a_burst(policy, syslog):
    policy.confine(max_cpu=SHARE)
    shell = login("student1")
    favour("student1")
    time.sleep(1)
    shell.run("spin 0.02").ok()
    assert not syslog.lines("action=throttled")
    shell.sendline("spin 100 4")
    syslog.wait("limit=max_cpu action=throttled")


def worker_of(user):
    """The one child of the account's `spin`."""

    def found():
        spinners = {process.pid: process for process in processes(user, "spin")}
        return [process.pid for process in spinners.values() if process.parent in spinners]

    return wait_until(found, "the worker")[0]


def test_cpu_burst_is_spent_at_full_speed_and_then_the_share_holds(policy, syslog):
    burst = 2
    policy.confine(max_cpu=SHARE, cpu_burst=burst)
    began = time.monotonic()
    shell = login("student1")
    favour("student1")
    shell.run("bash -c 'ulimit -t 1; while :; do :; done'")
    assert not syslog.lines("action=throttled")
    shell.sendline("spin 100")
    syslog.wait("action=throttled")
    assert sandlock_json("status", "student1")["cpu_seconds"] >= burst
    used = 1 + cpu_ticks(worker_of("student1")) / 100
    shell.sendcontrol("c")
    shell.prompt()
    with Contention("student1") as contention:
        percent = float(shell.run("spin 4").ok())
    assert percent >= 0.7 * contention.due("student1", SHARE, percent)
    # Any delay before the last job refills the store, so its rate alone has no upper bound.
    earned = SHARE / 100 * (time.monotonic() - began)
    assert used + percent / 100 * 4 <= burst + earned + 0.3


TRANSFERS = """
import os, signal, socket, subprocess, sys
big = bytes(24 << 20)
halves = [big[:5 << 20], big[5 << 20:]]
ours, theirs = socket.socketpair()
to_socket = subprocess.Popen(["wc", "-c"], stdin=theirs)
to_pipe = subprocess.Popen(["wc", "-c"], stdin=subprocess.PIPE)
random = os.open("/dev/urandom", os.O_RDONLY)
calls = {
    "read": lambda: len(os.read(random, len(big))),
    "getrandom": lambda: len(os.getrandom(len(big))),
    "write": lambda: os.write(to_pipe.stdin.fileno(), big),
    "writev": lambda: os.writev(to_pipe.stdin.fileno(), halves),
    "send": lambda: ours.send(big),
    "sendmsg": lambda: ours.sendmsg(halves),
}
print("short:", *(name for name in 2 * list(calls) if calls[name]() != len(big)), flush=True)
to_pipe.communicate()
ours.close()
to_socket.wait()
"""


def test_the_throttle_cuts_no_transfer_short(policy, syslog, files):
    policy.confine(max_cpu=8)
    script = files.write("/srv/transfers.py", TRANSFERS)
    copy = start(ssh_argv("student2", "dd if=/dev/urandom bs=1M count=100 status=none | wc -c"))
    result = ssh("student1", f"/usr/bin/python3 {script}", timeout=200)
    assert result.ok().split() == ["short:", str(96 << 20), str(96 << 20)]
    assert copy.finish(timeout=200).ok() == str(100 << 20)
    syslog.wait("user=student1 limit=max_cpu action=throttled")


MESSAGES = """
import socket, threading, time
kind = socket.SOCK_%s
ours, theirs = socket.socketpair(type=kind)
size = 100_000 if kind == socket.SOCK_DGRAM else 4 << 20
room = size + (kind == socket.SOCK_DGRAM)
def send():
    while True:
        theirs.sendall(bytes(size))
threading.Thread(target=send, daemon=True).start()
sizes = set()
while time.process_time() < 0.4:
    sizes.add(len(ours.recv(room, socket.MSG_WAITALL)))
print(sizes == {size})
"""


@pytest.mark.parametrize("kind", ["DGRAM", "STREAM"])
def test_the_throttle_neither_splits_nor_joins_what_is_received(policy, files, kind):
    policy.confine(max_cpu=15)
    script = files.write("/srv/messages.py", MESSAGES % kind)
    assert ssh("student1", f"/usr/bin/python3 {script}").ok() == "True"


def test_a_signal_still_ends_a_transfer_that_was_held(policy, syslog):
    policy.confine(max_cpu=10, cgroup="off")
    program = (
        "import os, signal; signal.signal(signal.SIGUSR1, lambda *_: None); r, w = os.pipe(); "
        "print(os.getpid(), flush=True); print(os.write(w, bytes(1 << 20)))"
    )
    job = start(ssh_argv("student1", f"exec /usr/bin/python3 -c '{program}'"))
    pid = job.read_line()
    wait_until(lambda: "pipe_write" in run(["cat", f"/proc/{pid}/wchan"]).out, "the write")
    sandlock("pause", "student1").ok()
    wait_until(lambda: state_of(pid) == "t", "the hold")
    sandlock("resume", "student1").ok()
    wait_until(lambda: "pipe_write" in run(["cat", f"/proc/{pid}/wchan"]).out, "the rest")
    run(["kill", "-USR1", pid]).ok()
    assert job.finish().ok() == "65536"


def test_check_warns_of_what_the_hold_cannot_do(policy):
    def warnings(**settings):
        policy.confine(**settings)
        found = json.loads(sandlock("check", "--json").out)["findings"]
        return " ".join(f["message"] for f in found if f["level"] == "warning")

    assert "can make a long read or write return short" in warnings(max_cpu=50, cgroup="off")
    assert ("ptrace" in warnings(max_cpu=50)) != IN_CGROUP
    assert "ptrace" not in warnings(max_memory="1G", cgroup="off")
    assert "cpu_burst does nothing" in warnings(cpu_burst="1m")
    assert "cpu_burst" not in warnings(cpu_burst="1m", max_cpu=50)


DEBUGGED = """
#include <pthread.h>
#include <signal.h>
static volatile long sum;
void mark(void) {}
static void *count(void *unused) { for (long i = 0; i < 3000000; i++) sum++; return unused; }
static void *work(void *deaf) {
    sigset_t all;
    sigfillset(&all);
    if (deaf) pthread_sigmask(SIG_BLOCK, &all, 0);
    for (int round = 0; round < 10; round++) {
        pthread_t helper;
        pthread_create(&helper, 0, count, 0);
        count(0);
        mark();
        pthread_join(helper, 0);
    }
    return 0;
}
int main(void) {
    pthread_t threads[4];
    for (long i = 0; i < 4; i++) pthread_create(&threads[i], 0, work, (void *)(i % 2));
    for (int i = 0; i < 4; i++) pthread_join(threads[i], 0);
}
"""


def test_a_breakpoint_among_busy_threads_works(policy, files):
    policy.confine(max_cpu=25)
    run(["gcc", "-pthread", "-o", "/srv/job", files.write("/srv/job.c", DEBUGGED)]).ok()
    steps = "-ex 'break mark' -ex 'ignore 1 99' -ex run -ex 'info breakpoints'"
    out = ssh("student1", f"gdb -nx -readnever -batch {steps} /srv/job", timeout=200).text
    assert "received signal" not in out and "exited normally" in out
    # Only a signal can hold a thread that gdb traces, and one that comes just as the thread meets
    # the breakpoint cannot be taken back. gdb may then count that hit again; it never loses one.
    hits = int(re.search(r"hit (\d+) times", out)[1])
    assert hits == 40 if IN_CGROUP else 40 <= hits <= 43


def state_of(pid):
    with open(f"/proc/{pid}/stat") as stat:
        return stat.read().rpartition(")")[2].split()[0]


def cpu_ticks(pid):
    with open(f"/proc/{pid}/stat") as stat:
        return sum(map(int, stat.read().rpartition(")")[2].split()[11:13]))


WAYS_IN = {
    "ssh": ssh_argv("student1"),
    "su": ["su", "-", "student1"],
    "sudo": ["sudo", "-i", "-u", "student1"],
}


@pytest.mark.parametrize("way", WAYS_IN)
def test_job_control_does_not_see_the_throttle(policy, syslog, way):
    policy.confine(max_cpu=SHARE)
    outer = Terminal(["bash", "--norc"]).shell()
    outer.sendline(" ".join(WAYS_IN[way]))
    outer.expect("student1@")
    shell = outer.shell()
    favour("student1")
    assert "Stopped" not in shell.run("spin 1 2").ok()
    assert (
        "Stopped" not in shell.run("end=$((SECONDS + 2)); while ((SECONDS < end)); do :; done").ok()
    )
    syslog.wait("action=throttled")

    shell.sendline("spin 60 1 threads")
    [job] = wait_until(lambda: processes("student1", name="spin"))
    wait_until(lambda: cpu_ticks(job.pid) > 15)
    shell.sendcontrol("z")
    assert "Stopped" in shell.prompt().out
    ticks = cpu_ticks(job.pid)
    shell.run("spin 1").ok()
    assert (state_of(job.pid), cpu_ticks(job.pid)) == ("T", ticks)

    shell.sendline("fg")
    wait_until(lambda: cpu_ticks(job.pid) > ticks + 10)
    shell.sendcontrol("c")
    assert shell.prompt().status == 130
    assert shell.run("id -un").ok() == "student1"


def throttled(line, syslog):
    """A login of student1, once its line has met the throttle."""
    job = ready("student1", line)
    favour("student1")
    job.send_line()
    syslog.wait("action=throttled")
    return job


def test_gdb_attaches_to_a_throttled_job(policy, syslog):
    policy.confine(max_cpu=40)
    throttled("spin 100", syslog)
    worker = worker_of("student1")
    for _ in range(3):
        assert "#0 " in ssh("student1", f"gdb -nx -readnever -batch -p {worker} -ex bt").ok()
    ticks = cpu_ticks(worker)
    wait_until(lambda: cpu_ticks(worker) > ticks)


def test_a_sleeper_is_never_interrupted(policy, syslog):
    policy.confine(max_cpu=SHARE)
    throttled("spin 100 2", syslog)
    program = (
        "import ctypes; libc = ctypes.CDLL(None); events = ctypes.create_string_buffer(16); "
        "print(libc.epoll_wait(libc.epoll_create1(0), events, 1, 2000))"
    )
    assert ssh("student1", f"/usr/bin/python3 -c '{program}'").ok() == "0"


def test_nothing_stays_held_when_the_supervisor_dies(policy, syslog):
    policy.confine(max_cpu=SHARE, cgroup="off")
    job = throttled("spin 100 4", syslog)
    wait_until(lambda: any(state_of(p.pid) == "t" for p in processes("student1", name="spin")))
    run(["kill", "-KILL", sandlock_json("status", "student1")["supervisor_pid"]]).ok()
    assert job.finish().status == CUT_OFF
    wait_until(lambda: not processes("student1"))


def test_a_threaded_program_can_exec_while_it_is_throttled(policy, syslog):
    policy.confine(max_cpu=SHARE)
    assert throttled("spin 6 16 exec", syslog).finish().ok() == "done"
    assert ssh("student1", "echo in").ok() == "in"


def test_much_cpu_time_between_two_polls_is_a_debt_and_no_offence(policy, syslog):
    """A stopped supervisor stands in for a host with many cores."""
    policy.confine(max_cpu=SHARE, cgroup="off")
    job = start(ssh_argv("student1", "echo $$; read; while ((SECONDS < 60)); do :; done"))
    pid = job.read_line()
    favour("student1")
    with hung("student1"):
        job.send_line("go")
        wait_until(lambda: cpu_ticks(pid) > 330, "over three seconds of CPU time", 50)
    wait_until(lambda: job.poll() is not None or state_of(pid) == "t", "the hold")
    assert job.poll() is None and not syslog.lines("action=killed")
    sandlock("stop", "student1").ok()
