"""The history of a term, of 300 accounts and of ten times that: its size, and the time to read it.

The term is made up, and written in the stored form. Recording is measured on real logins.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from support import run, sandlock_json
from support.history import DAY, LIMITS, STORE, event_line, sample, store
from support.sandboxes import hold

MIB = 1 << 20
DAYS = 105
SESSIONS_A_DAY = 3
SESSION_MINUTES = 80
CAP = 1024 * MIB
LIMITS_TEXT = f"max_memory={CAP} max_processes=128 max_cpu=200"
RULES = 'rules = ({ groups = ["students"]; max_memory = "1G"; max_processes = 128; });'
# Further accounts repeat these, in files of their own.
DISTINCT = 300


def make_up(name: str, now: int) -> tuple[list[bytes], list[bytes]]:
    """Four hours a day on average, and more as each fortnight's deadline nears."""
    chance = random.Random(name)
    appetite = chance.lognormvariate(5.0, 0.8) * MIB
    events, samples = [], []
    for session in range(DAYS * SESSIONS_A_DAY):
        day, slot = divmod(session, SESSIONS_A_DAY)
        began = now - (DAYS - day) * DAY + slot * 5 * 3600 + chance.randrange(2 * 3600)
        haste = 0.35 + 1.3 * (day % 14) / 13
        minutes = int(SESSION_MINUTES * haste)
        memory = appetite * haste * chance.uniform(0.4, 1.4)
        cpu = min(12000, int(memory / MIB * chance.uniform(2, 14)))
        processes = min(128, 3 + int(memory / MIB / 16))
        events.append(event_line(began, f"open login=1 service=sshd {LIMITS_TEXT}"))
        samples.append(sample(began, CAP, 200, 128, kind=LIMITS))
        for minute in range(1, minutes + 1):
            samples.append(sample(began + 60 * minute, min(memory, CAP), cpu, processes))
        ended = began + 60 * minutes
        if memory > CAP:
            action = chance.choice(("killed", "refused"))
            hit = f"action={action} cap={CAP} use={CAP} amount={MIB} pid=4242 command=python3"
            events.append(event_line(ended, f"limit limit=max_memory {hit} suppressed=0"))
        peaks = f"seconds={60 * minutes} peak_memory={int(memory)} peak_processes={processes}"
        for event in ("close login=1", "exit"):
            events.append(event_line(ended, f"{event} {peaks} cpu_seconds={cpu * minutes / 100}"))
    return events, samples


def grow_to(count: int, now: int) -> None:
    with open("/etc/passwd", "a") as passwd, open("/etc/group", "a") as group:
        for number in range(count):
            name, like = f"term{number}", f"term{number % DISTINCT}"
            if (STORE / name).exists():
                continue
            if name == like:
                store(name, *make_up(name, now))
            else:
                shutil.copytree(STORE / like, STORE / name)
            passwd.write(f"{name}:x:{200000 + number}:{200000 + number % 4}::/:/bin/false\n")
            if number < 4:
                group.write(f"cs10{number + 1}:x:{200000 + number}:\n")


def seconds(argv: list[str]) -> float:
    began = time.perf_counter()
    subprocess.run(argv, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def measure_reading(count: int, rounds: int) -> None:
    rows = sandlock_json("report")
    assert len(rows) == count and all(row["logins"] == DAYS * SESSIONS_A_DAY for row in rows)
    size = int(run(["du", "-s", "--block-size=1", STORE]).ok().split()[0])
    cells = [str(count), f"{size / 1e6:.0f} MB"]
    for words in ("report", "report --html /srv/term.html", "history term1"):
        times = [seconds(["sandlock", *words.split()]) for _ in range(rounds)]
        cells.append(f"{statistics.median(times) * 1000:.0f} ms")
    print("|", " | ".join(cells), "|")


def measure_recording(rounds: int) -> None:
    policy = Path("/etc/sandlock.conf")
    times: dict[str, list[float]] = {"90d": [], "0s": []}
    for _ in range(rounds):
        for keep, taken in times.items():
            policy.write_text(
                f'history = "{keep}"; state_dir = "/var/lib/sandlock/{keep}"; {RULES}'
            )
            taken.append(seconds(["su", "student1", "-c", "true"]))
            time.sleep(0.05)
    on, off = (statistics.median(taken) * 1000 for taken in times.values())
    print(f"\nA first login by su: {on:.2f} ms with history, {off:.2f} ms without: {on / off:.3f}x")


def measure_idling(duration: int) -> None:
    Path("/etc/sandlock.conf").write_text(RULES)
    job = hold("student1")
    status = Path(f"/proc/{sandlock_json('status', 'student1')['supervisor_pid']}/status")

    def wakeups() -> int:
        return int(status.read_text().partition("\nvoluntary_ctxt_switches:")[2].split()[0])

    time.sleep(3)
    before = wakeups()
    time.sleep(duration)
    print(f"Wake-ups of an idle supervisor in {duration} s: {wakeups() - before}")
    job.finish().ok()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--accounts", type=int, nargs="+", default=[300, 3000])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--idle", type=int, default=70, metavar="SECONDS")
    arguments = parser.parse_args()
    if not os.path.exists("/run/sandlock-rig"):
        parser.error("this rewrites the host: run `make bench-history`")
    now = int(time.time())
    Path("/etc/sandlock.conf").write_text(f'history = "{DAYS + 1}d";')
    print("| Accounts | On disk | `report` | `report --html` | one account's `history` |")
    print("|---|---|---|---|---|")
    for count in arguments.accounts:
        grow_to(count, now)
        measure_reading(count, arguments.rounds)
    shutil.rmtree(STORE)
    measure_recording(20 * arguments.rounds)
    measure_idling(arguments.idle)


if __name__ == "__main__":
    main()
