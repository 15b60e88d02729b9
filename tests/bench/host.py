"""The throwaway host, as the benchmark and the load test set it up and watch it."""

import os
import pwd
import re
import shutil
from pathlib import Path
from typing import Any, Iterable

from support import Process, start, supervisors, wait_until
from support.commands import Job
from support.config import libconfig

FULL_POLICY = {
    "fs_writable": ["~", "/tmp"],
    "max_memory": "1G",
    "max_processes": 128,
    "num_cpus": 1,
    "virtual_proc": True,
}
SHIPPED_POLICY = Path("/src/etc/examples/student.conf")
Rule = dict[str, Any]


def require_throwaway() -> None:
    if not os.path.exists("/run/sandlock-rig"):
        raise SystemExit("this rewrites the host: start it through make")


def describe() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    name = model[1] if model else os.uname().machine
    return f"{name}, {cores} cores, Linux {os.uname().release}, load {os.getloadavg()[0]:.1f}"


def policy(before: Iterable[Rule] = (), **changes: Any) -> str:
    """The full policy for the group `students`, after any other rules."""
    return rules_text([*before, {"groups": ["students"], **FULL_POLICY, **changes}])


def rules_text(rules: Iterable[Rule]) -> str:
    return "rules = (\n" + ",\n".join(map(libconfig, rules)) + "\n);\n"


def write_policy(before: Iterable[Rule] = (), **changes: Any) -> None:
    Path("/etc/sandlock.conf").write_text(policy(before, **changes))


def add_students(count: int) -> list[str]:
    """Many accounts at once. useradd would rewrite the databases for each."""
    first = 1_000_000 + pwd.getpwnam("student1").pw_uid * 100
    names = [f"pupil{number}" for number in range(count)]
    with open("/etc/passwd", "a") as passwd, open("/etc/shadow", "a") as shadow:
        for uid, name in enumerate(names, first):
            passwd.write(f"{name}:x:{uid}:100::/home/{name}:/bin/bash\n")
            shadow.write(f"{name}:*:20000::::::\n")
            os.mkdir(f"/home/{name}", 0o700)
            shutil.chown(f"/home/{name}", uid, 100)
    group = Path("/etc/group")
    group.write_text(re.sub(r"(?m)^students:.*", rf"\g<0>,{','.join(names)}", group.read_text()))
    return names


def hold_login(user: str, line: str = "true") -> Job:
    """A login that runs the line, and then stays until its input ends."""
    job = start(["runuser", "-u", user, "--", "sh", "-c", f"{line}\necho in; exec cat"], cwd="/")
    assert job.read_line() == "in"
    return job


def end_logins(jobs: Iterable[Job]) -> None:
    for job in jobs:
        job.finish().ok()
    wait_until(lambda: not supervisors(), "the supervisors to exit")


def pss_kib(processes: Iterable[Process]) -> int:
    rollups = (Path(f"/proc/{process.pid}/smaps_rollup").read_text() for process in processes)
    return sum(int(re.findall(r"(?m)^Pss:\s+(\d+)", text)[0]) for text in rollups)


def wake_ups(processes: Iterable[Process]) -> int:
    statuses = [Process.read(process.pid).status for process in processes]
    kinds = ("voluntary_ctxt_switches", "nonvoluntary_ctxt_switches")
    return sum(int(status[kind]) for status in statuses for kind in kinds)


def cpu_seconds(processes: Iterable[Process]) -> float:
    stats = (Path(f"/proc/{process.pid}/schedstat").read_text() for process in processes)
    return sum(int(text.split()[0]) for text in stats) / 1e9
