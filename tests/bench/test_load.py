"""A whole class at once, and a term's worth of logins. Run it with `make load`."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import host
import pytest
from contenders import time_command
from support import all_processes, run, sandlock, sandlock_json, ssh, ssh_argv, start
from support import supervisors, wait_until
from support.syslog import Syslog

CLASS_SIZE = 300
BUDGET = {"max_memory": "256M", "max_processes": 64, "max_cpu": 50}
# A pipeline whose answer is checked, every few seconds, until a line or the end of the input.
WORK = """
work() { test "$(seq 2000 | sort -rn | tee numbers | wc -l)" = 2000 || exit 1; ((++done)); }
work; echo in
until read -t $((5 + RANDOM % 10)) || (($? < 128)); do work; done
work; echo $done
"""
# Each is bounded by itself: 500 processes, 1 GiB, and all by time.
ABUSE = {
    "student1": "while ((SECONDS < 300)); do sleep 100 | forks bomb 500; done",
    "student2": "while ((SECONDS < 300)); do eat small 1024 < /dev/null; done",
    "student3": "spin 300 4",
}


@pytest.fixture(autouse=True)
def throwaway():
    host.require_throwaway()
    os.chdir("/")
    host.write_policy(**BUDGET)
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


def test_a_class_works_on_beside_a_fork_bomb_a_memory_eater_and_a_spinner():
    *names, newcomer = host.add_students(CLASS_SIZE + 1)
    syslog = Syslog()
    abusers = start_abuse()
    began = time.monotonic()
    students = [start(ssh_argv(name, WORK)) for name in names]
    for job in students:
        assert job.read_line(timeout=180) == "in"
    print(f"\n{CLASS_SIZE} logins at once, beside the three: {time.monotonic() - began:.1f} s")
    assert {sandbox["name"] for sandbox in sandlock_json("list")} == {*names, *ABUSE}

    def logins():
        return [time_command(ssh_argv(newcomer, "true")) for _ in range(15)]

    calm, troubled = [], []
    for turn in range(3):
        abusers = start_abuse() if turn else abusers
        troubled += logins()
        stop_abuse(abusers)
        calm += logins()
    done = sum(int(job.finish().ok()) for job in students)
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
    assert (sandbox["logins"], sandbox["processes"], len(supervisors())) == (50, 50, 2)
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


def test_five_thousand_logins_leave_nothing():
    os.mkdir("/srv/course")
    workspace = {"users": ["student3"], "workdir": "/srv/course", "max_disk": "16M"}
    host.write_policy([workspace], private_tmp="8M", **BUDGET)
    before = leftovers()
    with_workspace = host.hold_login("student3")
    assert leftovers()["loop devices"], "the check for loop devices is blind"
    host.end_logins([with_workspace])
    held = host.hold_login("student1")
    supervisor = sandlock_json("status", "student1")["supervisor_pid"]

    def log_in(number):
        """Half join the long-lived sandbox. One in 50 has a workspace, and one in 5 uses ssh."""
        user = "student1" if number % 2 else "student2" if number % 50 else "student3"
        line = "ulimit -u; /bin/true"
        local = ["runuser", "-u", user, "--", "bash", "-c", line]
        assert (run(local, cwd="/") if number % 5 else ssh(user, line)).ok() == "4096"

    def settled(logins):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(log_in, logins))
        wait_until(lambda: sandlock_json("status", "student1")["logins"] == 1, "the logouts")
        time.sleep(1)
        return footprint(supervisor)

    early, late = settled(range(200)), settled(range(200, 5000))
    print(f"\nthe supervisor's descriptors and KiB: {early} after 200 logins, {late} after 5,000")
    assert late[0] == early[0] and late[1] <= early[1] + 32
    host.end_logins([held])
    wait_until(lambda: not leftovers()["loop devices"], "the loop devices to go")
    assert leftovers() == before
