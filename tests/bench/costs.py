"""What confinement costs at the usual size: a login, everyday work, and an idle supervisor."""

import shlex
import time
from statistics import median
from typing import Callable

import host
from contenders import BUBBLEWRAP, CONTROL, EVERYONE, JOINING, SANDLOCK, UNCONFINED, UNMATCHED
from contenders import Contender, time_command
from rounds import Samples, added, heading, ms, ratio, row, take_turns
from support import run, supervisors, wait_until

SPAWNS = "for i in {1..500}; do /bin/true; done"
ALLOCATIONS = """
for _ in range(3):
    table = {number: [str(number)] * 3 for number in range(200_000)}
    blocks = [bytearray(size << 20) for size in (1, 5, 9, 33) for _ in range(3)]
    grown = bytearray()
    for _ in range(400):
        grown += bytes(100_000)
"""
BUILD = "cd project; rm -rf build; make -s -j2 $(ls helper/*/base/*.c | sed 's|^|build/|;s|c$|o|')"
IDLE_SECONDS = 10


def verdict(value: float, goal: float, text: str) -> str:
    return f"{text}: {'met' if value <= goal else 'MISSED'}"


def first_login(contender: Contender, others: int) -> float:
    """Waits until only the others' supervisors are left, so that this login starts its own."""
    took = contender.time_login()
    if contender is SANDLOCK:
        wait_until(lambda: len(supervisors()) == others, "the sandbox to end")
    return took


def logins(rounds: int = 200) -> None:
    JOINING.select()
    held = host.hold_login(JOINING.user)
    others = len(supervisors())
    entrants = (*EVERYONE, JOINING, UNMATCHED)
    samples = take_turns(entrants, lambda entrant: first_login(entrant, others), rounds)
    host.end_logins([held])

    base = samples[UNCONFINED]
    peer = added(samples[BUBBLEWRAP], base)
    labels = {SANDLOCK: "sandlock, first login", JOINING: "sandlock, joining"}
    labels[UNMATCHED] = "sandlock, no rule matches"
    heading("`runuser -u USER true`", "Median", "Added", "Ratio", "Goal")
    for entrant in sorted(entrants, key=lambda entrant: entrant.module):
        more, times = added(samples[entrant], base), ratio(samples[entrant], base)
        share = f"{more / peer:.2f} of bubblewrap's"
        goal = {
            SANDLOCK: verdict(more, peer, f"{share}, goal 1"),
            JOINING: verdict(more, peer / 2, f"{share}, goal 0.5"),
            UNMATCHED: verdict(times, 1.05, "1.05x"),
        }.get(entrant, "")
        label = labels.get(entrant, entrant.name)
        row(label, ms(median(samples[entrant])), ms(more, "+"), f"{times:.2f}x", goal)


def work_heading() -> None:
    heading("Work", *(contender.name for contender in EVERYONE), "Goal")


def compare(
    label: str, goal: float | None, measure: Callable[[Contender], float], rounds: int
) -> None:
    samples: dict[Contender, Samples] = take_turns(EVERYONE, measure, rounds)
    base = samples.pop(UNCONFINED)
    ratios = {contender: ratio(taken, base) for contender, taken in samples.items()}
    result = verdict(ratios[SANDLOCK], goal, f"{goal:.2f}x") if goal else ""
    if goal and abs(ratios[CONTROL] - 1) > goal - 1:
        result += " (too noisy to tell)"
    row(label, ms(median(base)), *(f"{times:.2f}x" for times in ratios.values()), result)


def ssh(rounds: int = 41) -> None:
    def log_in(contender: Contender) -> float:
        contender.select()
        wait_until(lambda: not supervisors(), "the sandbox to end")
        command = shlex.join(["env", "container=lxc", *contender.wrap("true")])
        return time_command(["ssh", "student1@lab", command])

    compare("A whole first login by ssh", None, log_in, rounds)


def spawn(rounds: int = 41) -> None:
    compare("500 spawns", 1.10, lambda contender: contender.time_work(SPAWNS), rounds)


def grep(rounds: int = 21) -> None:
    line = "grep -rc sandlock /usr/include || test $? = 1"
    compare("`grep -r` over /usr/include", 1.05, lambda who: who.time_work(line), rounds)


def build(rounds: int = 21) -> None:
    project = "/home/student1/project"
    run(f"mkdir {project}; cp -r /src/{{Makefile,helper}} {project}").ok()
    run(f"chown -R student1 {project}").ok()
    compare("`make -j2`", 1.03, lambda contender: contender.time_work(BUILD), rounds)


def python(rounds: int = 21) -> None:
    line = f"/usr/bin/python3 -c {shlex.quote(ALLOCATIONS)}"
    compare("Python allocating", 1.03, lambda contender: contender.time_work(line), rounds)


def sftp(rounds: int = 21) -> None:
    def fetch(contender: Contender) -> float:
        contender.select()
        server = shlex.join(["env", "container=lxc", *contender.wrap("/usr/lib/sftp-server")])
        options = ["-q", "-b/run/batch", "-caes128-gcm@openssh.com", "-s", server]
        return time_command(["sftp", *options, "student1@lab"])

    # Into memory, since a disk's write-back would drown the difference.
    run("head -c 1G /dev/zero > big && sync big", user="student1").ok()
    run("echo get big /dev/shm/big > /run/batch").ok()
    compare("1 GiB by sftp", 1.03, fetch, rounds)
    run("cmp /home/student1/big /dev/shm/big && rm /home/student1/big /dev/shm/big").ok()


def idle(rounds: int = IDLE_SECONDS) -> None:
    SANDLOCK.select()
    held = host.hold_login(SANDLOCK.user)
    time.sleep(3)
    ours = supervisors()
    before = host.wake_ups(ours)
    time.sleep(rounds)
    woken, size = host.wake_ups(ours) - before, host.pss_kib(ours)
    host.end_logins([held])
    heading("An idle supervisor and its keeper", "Measured", "Goal")
    row("PSS", f"{size} KiB", verdict(size, 1024, "1024 KiB"))
    row(f"Wake-ups in {rounds} s", woken, verdict(woken, 0, "0"))
