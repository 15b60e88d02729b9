"""A whole class at once, and a term's worth of logins. Run it with `make load`."""

import os
import select
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import host
import pytest
from contenders import time_command
from support import all_processes, run, sandlock, sandlock_json, ssh, ssh_argv, start
from support import supervisors, wait_until
from support.network import named
from support.sandboxes import local_time
from support.syslog import Syslog

CLASS_SIZE = int(os.environ.get("ACCOUNTS", 1000))
LOGINS = int(os.environ.get("LOGINS", 3000))
# Below sshd's MaxStartups.
AT_ONCE = 300
# Laid over the shipped class policy. The history is on by default.
COURSE = {
    "groups": ["students"],
    "max_memory": "256M",
    "max_processes": 64,
    "max_cpu": 50,
    # Or the spinner would spend the whole run on its allowance.
    "cpu_burst": 1,
    "managers": ["@staff"],
    "net_allow": ["127.0.0.1:5201", "10.0.0.0/8"],
}
LATER_PROCESSES = 80
CONFINED = """
read -r _ memory _ < /proc/meminfo; ((memory == 262144)) || exit 2
! { true < /srv/outside || true < /dev/tcp/127.0.0.1/22; } 2> /dev/null || exit 3
"""
# A pipeline whose answer is checked, now and then, until a line or the end of the input.
WORK = """
work() { test "$(seq 2000 | sort -rn | tee numbers | wc -l)" = 2000 || exit 1; ((++done)); }
work; echo in
until read -t $((20 + RANDOM % 30)) || (($? < 128)); do work; done
work; echo $done
"""
# Each is bounded by itself: 500 processes, 1 GiB, and all by time.
ABUSE = {
    "student1": "while ((SECONDS < 300)); do sleep 100 | forks bomb 500; done",
    "student2": "while ((SECONDS < 300)); do eat small 1024 < /dev/null; done",
    "student3": "spin 300 4",
}


def write_policy(*more):
    later = {"groups": ["students"], "from": local_time(10), "max_processes": LATER_PROCESSES}
    Path("/etc/sandlock.conf").write_text(host.SHIPPED_POLICY.read_text())
    Path("/etc/sandlock.d/load.conf").write_text(host.rules_text([COURSE, later, *more]))


@pytest.fixture(autouse=True)
def throwaway():
    host.require_throwaway()
    os.chdir("/")
    Path("/srv/outside").write_text("readable by all\n")
    write_policy()
    yield
    sandlock("stop", "--all")


def start_abuse():
    jobs = [
        start(ssh_argv(user, f"echo in; ({line}) &> /dev/null")) for user, line in ABUSE.items()
    ]
    assert [job.read_line() for job in jobs] == ["in"] * len(jobs)
    time.sleep(2)
    return jobs


def stop_abuse(jobs):
    assert [job.poll() for job in jobs] == [None] * len(jobs), "an abuser gave up early"
    for user, job in zip(ABUSE, jobs):
        sandlock("stop", user).ok()
        job.finish()


def await_login(job):
    """select(), which Job.read_line() uses, cannot wait on so many descriptors."""
    poll = select.poll()
    poll.register(job.stdout, select.POLLIN)
    assert poll.poll(180_000), "a login hangs"
    assert job.stdout.readline() == b"in\n", job.finish()


def log_in_everyone(names):
    jobs = []
    for name in names:
        jobs.append(start(ssh_argv(name, CONFINED + WORK)))
        if len(jobs) > AT_ONCE:
            await_login(jobs[-AT_ONCE - 1])
    for job in jobs[-AT_ONCE:]:
        await_login(job)
    return jobs


def test_the_probe_tells_on_a_login_that_is_not_confined():
    assert (ssh("student1", CONFINED).status, ssh("staff1", CONFINED).status) == (0, 2)
    assert ssh("staff1", CONFINED.replace("exit 2", "true")).status == 3


def test_a_class_works_on_beside_a_fork_bomb_a_memory_eater_and_a_spinner():
    *names, newcomer = host.add_students(CLASS_SIZE + 1)
    syslog = Syslog()
    abusers = start_abuse()
    began = time.monotonic()
    students = log_in_everyone(names)
    print(f"\n{CLASS_SIZE:,} logins beside the three: {time.monotonic() - began:.1f} s")
    began = time.monotonic()
    assert {sandbox["name"] for sandbox in sandlock_json("list", user="staff1")} == {*names, *ABUSE}
    print(f"a manager's list: {time.monotonic() - began:.2f} s")
    print(
        f"PSS for each sandbox: {host.pss_kib(supervisors()) / (CLASS_SIZE + len(ABUSE)):.0f} KiB"
    )

    def logins():
        return [time_command(ssh_argv(newcomer, "true")) for _ in range(7)]

    calm, troubled = [], []
    for turn in range(3):
        abusers = start_abuse() if turn else abusers
        troubled += logins()
        stop_abuse(abusers)
        calm += logins()
    wait_until(
        lambda: {row["limits"]["max_processes"] for row in sandlock_json("list")}
        == {LATER_PROCESSES},
        "every sandbox to follow the rule that has started",
    )
    began = time.monotonic()
    for job in students:
        job.send_line()
    done = sum(int(job.finish().ok()) for job in students)
    print(f"all run a pipeline and log out at once: {time.monotonic() - began:.1f} s")
    host.end_logins([])
    recorded = {
        row["user"]: row["logins"] for row in sandlock_json("report", "--all", user="staff1")
    }
    assert [recorded.get(name) for name in names] == [1] * CLASS_SIZE
    slowdown = median(troubled) / median(calm)
    print(f"{done} pipelines, all correct")
    print(f"a new login: {median(calm) * 1000:.0f} ms, and {slowdown:.2f}x that beside the three")

    for user, limit in zip(ABUSE, ("max_processes", "max_memory", "max_cpu")):
        assert syslog.lines(rf"user={user} .*limit={limit}"), f"{user} never met {limit}"
    assert not syslog.lines(r"user=pupil.*(limit=max_(memory|processes)|reason=)|refused user=")
    assert slowdown <= 2


def test_simultaneous_first_logins_make_one_sandbox():
    syslog = Syslog()
    jobs = [start(ssh_argv("student1", "echo in; exec cat")) for _ in range(50)]
    assert [job.read_line() for job in jobs] == ["in"] * 50
    (sandbox,) = sandlock_json("list")
    assert (sandbox["logins"], sandbox["processes"], len(named("sandlock-superv"))) == (50, 50, 1)
    host.end_logins(jobs)
    assert len(syslog.lines(r"sandlock\[\d+\]: .*\bexit\b")) == 1


def leftovers():
    # Loop devices are the whole machine's. This host's are backed by its own disk.
    disk = os.stat("/var/lib/sandlock").st_dev
    backing = run("losetup --list --noheadings --output BACK-MAJ:MIN").ok().split()
    return {
        "processes": {process.pid for process in all_processes()},
        "mounts": Path("/proc/self/mountinfo").read_text(),
        "loop devices": backing.count(f"{os.major(disk)}:{os.minor(disk)}"),
        "run-time files": sorted(Path("/run/sandlock").rglob("*")),
    }


def footprint(pid):
    status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return len(os.listdir(f"/proc/{pid}/fd")), int(status["RssAnon"].split()[0])


def test_thousands_of_logins_leave_nothing():
    os.mkdir("/srv/course")
    workspace = {"users": ["student3"], "workdir": "/srv/course", "max_disk": "16M"}
    write_policy(workspace)
    wait_until(lambda: not supervisors() and not named("sandlock-firewa"), "the last test's end")
    before = leftovers()
    with_workspace = host.hold_login("student3")
    assert leftovers()["loop devices"], "the check for loop devices is blind"
    host.end_logins([with_workspace])
    held = host.hold_login("student1", "echo in; while read -r line; do /bin/echo ran; done")
    supervisor = sandlock_json("status", "student1")["supervisor_pid"]

    def log_in(number):
        """Half join the long-lived sandbox. One in 50 has a workspace, and one in 11 uses ssh."""
        user = "student1" if number % 2 else "student2" if number % 50 else "student3"
        line = f"{CONFINED}/bin/true && echo ran"
        local = ["runuser", "-u", user, "--", "bash", "-c", line]
        assert (run(local, cwd="/") if number % 11 else ssh(user, line)).ok() == "ran"

    def settled(logins):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(log_in, logins))
        wait_until(lambda: sandlock_json("status", "student1")["logins"] == 1, "the logouts")
        # It gives its buffers back when work comes to rest, so that is the state to compare.
        held.send_line()
        assert held.read_line() == "ran"
        time.sleep(2)
        return footprint(supervisor)

    first = LOGINS // 10
    early, late = settled(range(first)), settled(range(first, LOGINS))
    print(f"\ndescriptors and KiB: {early} after {first} logins, {late} after {LOGINS:,}")
    assert late[0] == early[0] and late[1] <= early[1] + 32
    host.end_logins([held])
    wait_until(lambda: not leftovers()["loop devices"], "the loop devices to go")
    wait_until(lambda: not named("sandlock-firewa"), "the firewall to end")
    assert leftovers() == before
