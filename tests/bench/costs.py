"""What confinement costs at the usual size: a login, everyday work, and an idle supervisor."""

import shlex
import time
from statistics import median
from typing import Callable

import host
from contenders import BUBBLEWRAP, CLASS, CLASS_JOINING, JOINING, LANDLOCK, LOGINS, SANDLOCK
from contenders import UNCONFINED, WORKERS, Contender, time_command
from rounds import Samples, added, heading, ms, ratio, row, take_turns
from support import run, supervisors, wait_until
from support.commands import Job

SPAWNS = "for i in {1..500}; do /bin/true; done"
ALLOCATIONS = """
for _ in range(2):
    table = {number: [str(number)] * 3 for number in range(200_000)}
    blocks = [bytearray(size << 20) for size in (1, 5, 9, 33) for _ in range(3)]
    grown = bytearray()
    for _ in range(400):
        grown += bytes(100_000)
"""
BUILD = "cd project; rm -rf build; make -s -j2 $(ls helper/*/base/*.c | sed 's|^|build/|;s|c$|o|')"
IDLE_SECONDS = 5


def first_login(contender: Contender, others: int) -> float:
    """Waits until only the others' supervisors are left, so that the next login starts its own."""
    took = contender.time_login()
    if contender.module and contender.user == SANDLOCK.user:
        wait_until(lambda: len(supervisors()) == others, "the sandbox to end")
    return took


def hold(contender: Contender) -> Job:
    contender.select()
    return host.hold_login(contender.user)


def logins(rounds: int = 91) -> None:
    held = [hold(JOINING), hold(CLASS_JOINING)]
    others = len(supervisors())
    samples = take_turns(LOGINS, lambda entrant: first_login(entrant, others), rounds)
    host.end_logins(held)

    base = samples[UNCONFINED]
    peer = added(samples[BUBBLEWRAP], base)
    heading("`runuser -u USER true`", "Median", "Added", "Ratio", "Of what bubblewrap adds")
    for entrant, taken in samples.items():
        more = added(taken, base)
        share = f"{more / peer:.2f}" if entrant.module or entrant.wrapper else ""
        row(LOGINS[entrant], ms(median(taken)), ms(more, "+"), f"{ratio(taken, base):.2f}x", share)


def work_heading() -> None:
    heading("Work", *(contender.name for contender in (*WORKERS, LANDLOCK)))


def compare(
    label: str, measure: Callable[[Contender], float], rounds: int, landlock: bool = False
) -> None:
    samples: dict[Contender, Samples] = take_turns(
        WORKERS + (LANDLOCK,) * landlock, measure, rounds
    )
    base = samples.pop(UNCONFINED)
    ratios = [f"{ratio(taken, base):.2f}x" for taken in samples.values()]
    row(label, ms(median(base)), *ratios, *([] if landlock else [""]))


def ssh(rounds: int = 15) -> None:
    def log_in(contender: Contender) -> float:
        contender.select()
        wait_until(lambda: not supervisors(), "the sandbox to end")
        command = shlex.join(["env", "container=lxc", *contender.wrap("true")])
        return time_command(["ssh", "student1@lab", command])

    compare("A whole first login by ssh", log_in, rounds)


def spawn(rounds: int = 35) -> None:
    compare("500 spawns", lambda contender: contender.time_work(SPAWNS), rounds)


def grep(rounds: int = 35) -> None:
    line = "grep -rc sandlock /usr/include || test $? = 1"
    compare("`grep -r` over /usr/include", lambda who: who.time_work(line), rounds, True)


def scratch(rounds: int = 35) -> None:
    line = "cd /dev/shm; head -c 64M /dev/zero | split -b 16K - part; rm part*"
    compare("4,096 files in `/dev/shm`", lambda contender: contender.time_work(line), rounds)


def build(rounds: int = 7) -> None:
    project = "/home/student1/project"
    run(f"mkdir {project}; cp -r /src/{{Makefile,helper}} {project}").ok()
    run(f"chown -R student1 {project}").ok()
    compare("`make -j2`", lambda contender: contender.time_work(BUILD), rounds)


def python(rounds: int = 15) -> None:
    line = f"/usr/bin/python3 -c {shlex.quote(ALLOCATIONS)}"
    compare("Python allocating", lambda contender: contender.time_work(line), rounds)


def sftp(rounds: int = 5) -> None:
    def fetch(contender: Contender) -> float:
        contender.select()
        server = shlex.join(["env", "container=lxc", *contender.wrap("/usr/lib/sftp-server")])
        options = ["-q", "-b/run/batch", "-caes128-gcm@openssh.com", "-s", server]
        return time_command(["sftp", *options, "student1@lab"])

    # Into memory, since a disk's write-back would drown the difference.
    run("head -c 256M /dev/zero > big && sync big", user="student1").ok()
    run("echo get big /dev/shm/big > /run/batch").ok()
    compare("256 MiB by sftp", fetch, rounds)
    run("cmp /home/student1/big /dev/shm/big && rm /home/student1/big /dev/shm/big").ok()


def idle(rounds: int = IDLE_SECONDS) -> None:
    heading("All that an idle login keeps running", "PSS", f"Wake-ups in {rounds} s")
    for contender in (SANDLOCK, CLASS):
        held = hold(contender)
        time.sleep(3)
        ours = supervisors()
        before = host.wake_ups(ours)
        time.sleep(rounds)
        row(contender.name, f"{host.pss_kib(ours)} KiB", host.wake_ups(ours) - before)
        host.end_logins([held])
