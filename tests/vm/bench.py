"""Measures cgroup mode under systemd, and prints a Markdown table. Run it with `make bench-vm`."""

import argparse
import os
import pwd
import time
from pathlib import Path
from statistics import median
from typing import Callable

from host import SHIPPED_POLICY
from rounds import heading, ratio, row, take_turns
from sharing import BUFFERED_WRITE, READ, WRITE, Shell, cpu_shares
from support import run, sandlock_json, ssh, start, supervisors, wait_until
from support.config import libconfig

CLASS = {"max_memory": "1G", "max_processes": 128, "max_cpu": 100}


def set_policy(pool: dict | None = None, **users: dict) -> None:
    run("sandlock stop --all").ok()
    wait_until(lambda: not supervisors(), "the sandboxes to end")
    rules = [{"users": [user], "cgroup": "required", **rule} for user, rule in users.items()]
    pools = f"pools = {libconfig({'course': pool})};\n" if pool else ""
    Path("/etc/sandlock.conf").write_text(f"{pools}rules = {libconfig(rules)};\n")


def weights(rounds: int) -> None:
    for where, pool in (("", {}), (" in one pool", {"pool": "course"})):
        rules = {"student1": {"weight": 400, **pool}, "student2": {"weight": 100, **pool}}
        set_policy({"max_memory": "1G"}, **rules)
        shells = [Shell(user) for user in rules]
        more, less = zip(*(cpu_shares(shells, 4) for _ in range(rounds)))
        row(f"CPU at `weight` 400 and 100{where}", f"{ratio(more, less):.2f} : 1", "4 : 1")


def disk(rounds: int) -> None:
    set_policy(student1={"max_io_read": "20M", "max_io_write": "10M"})
    shell = Shell("student1")
    for name, transfer, cap in (
        ("direct write", WRITE, 10),
        ("buffered write and fsync", BUFFERED_WRITE, 10),
        ("direct read", READ, 20),
    ):
        rate = median(shell.rate(transfer, 80) for _ in range(rounds))
        row(f"{name} of 80 MiB", f"{rate:.1f} MiB/s", f"the cap, {cap} MiB/s")


def forks(rounds: int) -> None:
    """The plain scope is delegated, so that both pay for the same controllers."""
    set_policy(student1=CLASS)
    scope = "systemd-run --quiet --scope --slice=user-plain -p Delegate=yes --uid=student2 bash"
    shells = {"confined": Shell("student1"), "plain": Shell("student2", scope.split())}
    for name, loop in (
        ("fork and wait", "forks wait 1000 > /dev/null"),
        ("start a program", "for i in {1..300}; do /bin/true; done"),
    ):
        times = take_turns(shells, lambda key: shells[key].seconds(loop), rounds)
        cost = ratio(times["confined"], times["plain"])
        row(f"{name}, in a loop", f"{cost:.3f}x", "a plain scope")


def time_login(user: str) -> float:
    began = time.monotonic()
    ssh(user, "true").ok()
    return time.monotonic() - began


def login_time(rounds: int) -> float:
    return median(take_turns(["student3"], time_login, rounds)["student3"])


def slices(rounds: int) -> None:
    """The shipped class policy, beside an account whose slice has the same three limits."""
    set_policy()
    Path("/etc/sandlock.conf").write_text(SHIPPED_POLICY.read_text())
    users = ["student1", "staff1"]
    plain = f"user-{pwd.getpwnam('staff1').pw_uid}.slice"
    run(f"systemctl set-property --runtime {plain} MemoryMax=1G TasksMax=128 CPUQuota=100%").ok()

    def first_login(user: str) -> float:
        took, uid = time_login(user), pwd.getpwnam(user).pw_uid
        run(f"systemctl stop user@{uid}.service user-{uid}.slice").ok()
        wait_until(lambda: not supervisors(), "the sandbox to end")
        return took

    def compare(name: str, measure: Callable[[str], float]) -> None:
        times = take_turns(users, measure, rounds)
        row(f"class policy: {name}", f"{ratio(*times.values()):.2f}x", "a plain slice")

    compare("a first ssh login", first_login)
    shells = {user: Shell(user) for user in users}
    assert sandlock_json("status", "student1")["mode"] == "cgroup"
    compare("a further ssh login", time_login)
    for name, line in (
        ("300 spawns", "for i in {1..300}; do /bin/true; done"),
        ("`grep -r`", "grep -rc define /usr/include > /dev/null"),
    ):
        compare(name, lambda user: shells[user].seconds(line))


def pool(rounds: int) -> None:
    """Each member keeps four processes spinning, and asks for 1.5G again whenever it is killed."""
    greed = "spin 120 4 & while ((SECONDS < 120)); do sleep 1 | eat small 1500; done > /dev/null"
    for weight in (100, 50):
        member = {"pool": "course", "stop_grace": 0}
        limits = {"max_memory": "60%", "weight": weight}
        set_policy(limits, student1=member, student2=member, student3=CLASS)
        quiet = login_time(rounds)
        for user in ("student1", "student2"):
            start(["su", user, "-c", greed], cwd="/")
        events = Path("/sys/fs/cgroup/sandlock_course.slice/memory.events")
        wait_until(lambda: events.exists() and "\nmax 0\n" not in events.read_text(), "a full pool")
        slowed = login_time(rounds) / quiet
        row(f"ssh login beside a full pool of `weight` {weight}", f"{slowed:.2f}x", "a quiet host")


def idle(rounds: int) -> None:
    set_policy({"max_memory": "60%"}, student1={**CLASS, "pool": "course", "weight": 200})
    Shell("student1")
    assert sandlock_json("status", "student1")["mode"] == "cgroup"

    def total(file: str, keys: str) -> int:
        paths = [f"/proc/{process.pid}/{file}" for process in supervisors()]
        return int(run(["awk", f"/{keys}/ {{ n += $2 }} END {{ print n }}", *paths]).ok())

    time.sleep(5)
    before = total("status", "ctxt_switches")
    time.sleep(2 * rounds)
    woken = total("status", "ctxt_switches") - before
    size = total("smaps_rollup", "^Pss_Anon:")
    row("an idle sandbox", f"{size} KiB of its own, {woken} wake-ups in {2 * rounds} s", "")


def main() -> None:
    parts = {part.__name__: part for part in (weights, disk, forks, slices, pool, idle)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("only", nargs="*", help=f"any of: {' '.join(parts)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.only) - set(parts):
        parser.error(f"no such part: {' '.join(unknown)}; choose from {' '.join(parts)}")
    if not Path("/src/job/begun").exists():
        parser.error("this rewrites the host: run `make bench-vm`")
    print(f"Linux {os.uname().release}, {run('systemctl --version').ok().splitlines()[0]}")
    heading("What", "Measured", "Against")
    for name in arguments.only or parts:
        parts[name](arguments.rounds)


if __name__ == "__main__":
    main()
