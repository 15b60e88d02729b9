"""Ten hosts' histories of a term, merged; one past minute; and what the samples' details cost."""

import os
import random
import shutil
import subprocess
import time
from pathlib import Path
from statistics import median

import term
from rounds import heading, ms, ratio, row, take_turns, verdict
from support import run, sandlock_json
from support.history import DAY, USE, details, named, steady

COPIES = Path("/srv/copies")
HOSTS, ACCOUNTS = 10, 300
# Further accounts repeat these, in files of their own.
DISTINCT = 30
COMMANDS = ("bash", "vim", "cc1", "python3", "java", "make", "node", "gdb")


def with_details(samples: list[bytes], chance: random.Random) -> list[bytes]:
    """The busiest command changes in one minute of eight, and so does what is held while idle."""
    minutes = [
        details(
            n << 16, n << 14, 50 + n * 7, (20 << 30) - (n << 27), n / 9, (n // 3, n // 9, n // 5)
        )
        for n in range(100)
    ]
    names = [named(command) for command in COMMANDS]
    states = [steady(idle=(1, n << 24, 3)) for n in range(1, 9)]
    out, fresh = [], True
    for record in samples:
        if record[14] == USE:
            out += [
                chance.choice(kind) for kind in (names, states) if fresh or chance.random() < 1 / 8
            ]
            out.append(chance.choice(minutes))
        fresh = record[14] != USE
        out.append(record)
    return out


def write(folder: str, accounts: list[tuple[bytes, bytes]]) -> int:
    """Returns what it takes on the disk."""
    store = COPIES / folder / "history"
    for number in range(ACCOUNTS):
        (store / f"term{number}").mkdir(parents=True)
        for file, data in zip(("events", "samples"), accounts[number % DISTINCT]):
            (store / f"term{number}" / file).write_bytes(data)
    (store / ".host").write_text(f"{folder}\n")
    return int(run(["du", "-s", "--block-size=1", store]).ok().split()[0])


def measure(words: list[str]) -> tuple[float, float, int]:
    """Seconds elapsed, seconds of CPU time, and the most bytes of memory."""
    began = time.perf_counter()
    # A child that Python forks would start out with Python's own peak.
    argv = ["/usr/bin/time", "-f", "%U %S %M", "sandlock", *words]
    said = subprocess.run(
        argv, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ).stderr
    user, system, kib = said.split()
    return time.perf_counter() - began, float(user) + float(system), int(kib) << 10


def compare(now: int, rounds: int) -> None:
    every = [f"--state-dir={COPIES}/shell{number}" for number in range(HOSTS)]
    rows = sandlock_json("report", *every, timeout=300)
    assert len({(each["host"], each["user"]) for each in rows}) == HOSTS * ACCOUNTS
    assert all(each["logins"] == term.DAYS * term.SESSIONS_A_DAY for each in rows)
    busy = f"--at=@{now - 50 * DAY + 2 * 3600}"
    assert sandlock_json("top", busy, *every)
    heading("A term of 300 accounts", "1 host", "10 hosts", "CPU time", "Memory", "Growth", "Goals")
    for words in (["report"], ["report", "--html=-"], ["top", busy]):
        taken = take_turns((1, HOSTS), lambda count: measure([*words, *every[:count]]), rounds)
        one, ten = ([each[0] for each in taken[count]] for count in (1, HOSTS))
        cpu, memory = (median(each[i] for each in taken[HOSTS]) for i in (1, 2))
        goals = [verdict(median(ten), 8, "8 s"), verdict(memory, 300e6, "300 MB")]
        if words[0] == "top":
            goals[0] = "; ".join(
                verdict(median(times), 0.3, f"0.3 s for {n}")
                for times, n in ((one, 1), (ten, HOSTS))
            )
        goals.append(verdict(ratio(ten, one), 12, "12x"))
        label = " ".join(word.partition("=")[0] for word in words)
        cells = ms(median(one)), ms(median(ten)), ms(cpu), f"{memory / 1e6:.0f} MB"
        row(f"`{label}`", *cells, f"{ratio(ten, one):.1f}x", "; ".join(goals))


def fleet(rounds: int = 5) -> None:
    now, chance = int(time.time()), random.Random(0)
    made = [term.make_up(f"term{number}", now) for number in range(DISTINCT)]
    plain = [(b"".join(events), b"".join(samples)) for events, samples in made]
    detailed = [(b"".join(events), b"".join(with_details(use, chance))) for events, use in made]
    try:
        before = write("release", plain)
        size = max(write(f"shell{number}", detailed) for number in range(HOSTS))
        os.sync()
        compare(now, rounds)
    finally:
        shutil.rmtree(COPIES)
    heading("On disk", "In the format of 0.1.0", "Today", "Growth", "Goal")
    sizes = (f"{each / 1e6:.0f} MB" for each in (before, size))
    row("One host's term", *sizes, f"{size / before:.2f}x", verdict(size / before, 2.5, "2.5x"))
