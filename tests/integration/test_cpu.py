"""max_cpu: the share, and that job control and debuggers do not see the throttle.

The shares are small, so that a busy machine can still give them in full.
"""

import json
import re
import time

import pytest
from support import Terminal, login, processes, run, sandlock, sandlock_json, ssh, ssh_argv, start
from support import wait_until
from support.modes import IN_CGROUP
from support.sandboxes import hung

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


def within_a_tenth(percent, share=SHARE):
    return 0.9 * share <= float(percent) <= 1.1 * share


@pytest.mark.parametrize(
    "names", [list(LOADS)[:3], list(LOADS)[3:6], list(LOADS)[6:]], ids="+".join
)
def test_each_kind_of_load_gets_the_share(policy, names):
    policy.confine(max_cpu=SHARE)
    # What idle time has bought is spent first.
    lines = {name: f"spin 0.3 > /dev/null; {LOADS[name]}" for name in names}
    jobs = {n: start(ssh_argv(f"student{i}", lines[n])) for i, n in enumerate(names, 1)}
    shares = {name: job.finish().ok() for name, job in jobs.items()}
    # These are charged by an estimate, which errs against them.
    assert 0.4 * SHARE <= float(shares.pop("unreaped", SHARE)) <= 1.1 * SHARE
    assert all(within_a_tenth(share) for share in shares.values()), shares


def test_logins_split_one_share_and_a_run_has_its_own(policy):
    policy.confine(max_cpu=SHARE)
    logins = [start(ssh_argv("student1", "spin 10")) for _ in range(2)]
    own = sandlock("run", "-c", SHARE, "--", "spin", "10", "3", user="student2")
    assert within_a_tenth(own.ok())
    assert within_a_tenth(sum(float(job.finish().ok()) for job in logins))


def test_idle_time_buys_a_burst(policy, syslog):
    policy.confine(max_cpu=SHARE)
    shell = login("student1")
    time.sleep(1)
    shell.run("spin 0.02").ok()
    assert not syslog.lines("action=throttled")
    shell.run("spin 3 4").ok()
    syslog.wait("limit=max_cpu action=throttled")


def test_cpu_burst_is_spent_at_full_speed_and_then_the_share_holds(policy, syslog):
    policy.confine(max_cpu=SHARE, cpu_burst=2)
    shell = login("student1")
    shell.run("bash -c 'ulimit -t 1; while :; do :; done'")
    assert not syslog.lines("action=throttled")
    shell.sendline("spin 100")
    syslog.wait("action=throttled")
    assert sandlock_json("status", "student1")["cpu_seconds"] >= 2
    shell.sendcontrol("c")
    shell.prompt()
    assert 0.7 * SHARE <= float(shell.run("spin 4").ok()) <= 1.4 * SHARE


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


def test_gdb_attaches_to_a_throttled_job(policy):
    policy.confine(max_cpu=40)
    start(ssh_argv("student1", "spin 100"))
    wait_until(lambda: len(processes("student1", name="spin")) == 2)
    worker = max(processes("student1", name="spin"), key=lambda process: process.pid)
    for _ in range(3):
        assert "#0 " in ssh("student1", f"gdb -nx -readnever -batch -p {worker.pid} -ex bt").ok()
    ticks = cpu_ticks(worker.pid)
    wait_until(lambda: cpu_ticks(worker.pid) > ticks)


def test_a_sleeper_is_never_interrupted(policy):
    policy.confine(max_cpu=SHARE)
    start(ssh_argv("student1", "spin 30 2"))
    program = (
        "import ctypes; libc = ctypes.CDLL(None); events = ctypes.create_string_buffer(16); "
        "print(libc.epoll_wait(libc.epoll_create1(0), events, 1, 2000))"
    )
    assert ssh("student1", f"/usr/bin/python3 -c '{program}'").ok() == "0"


def test_nothing_stays_held_when_the_supervisor_dies(policy):
    policy.confine(max_cpu=SHARE, cgroup="off")
    job = start(ssh_argv("student1", "spin 100 4"))
    wait_until(lambda: any(state_of(p.pid) == "t" for p in processes("student1", name="spin")))
    run(["kill", "-KILL", sandlock_json("status", "student1")["supervisor_pid"]]).ok()
    assert job.finish().status != 0
    wait_until(lambda: not processes("student1"))


def test_a_threaded_program_can_exec_while_it_is_throttled(policy):
    policy.confine(max_cpu=SHARE)
    assert ssh("student1", "spin 6 16 exec").ok() == "done"
    assert ssh("student1", "echo in").ok() == "in"


def test_much_cpu_time_between_two_polls_is_a_debt_and_no_offence(policy, syslog):
    """A stopped supervisor stands in for a host with many cores."""
    policy.confine(max_cpu=SHARE, cgroup="off")
    job = start(ssh_argv("student1", "echo $$; read; while ((SECONDS < 60)); do :; done"))
    pid = job.read_line()
    with hung("student1"):
        job.send_line("go")
        wait_until(lambda: cpu_ticks(pid) > 330, "over three seconds of CPU time", 50)
    wait_until(lambda: job.poll() is not None or state_of(pid) == "t", "the hold")
    assert job.poll() is None and not syslog.lines("action=killed")
    sandlock("stop", "student1").ok()
