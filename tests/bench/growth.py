"""How the costs grow with the size of the policy, of a sandbox and of the class."""

import time
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Callable

import host
from contenders import JOINING, LOGINS, MODULE, SANDLOCK, UNCONFINED, UNMATCHED
from contenders import Contender, time_command
from costs import SPAWNS, first_login
from rounds import added, heading, ms, ratio, row, take_turns
from support import run, supervisors

Figures = dict[str, tuple[float, Callable[[float], str]]]


def table(noun: str, usual: int, measure: Callable[[int], Figures]) -> None:
    small, large = measure(usual), measure(10 * usual)
    heading(noun, f"{usual:,}", f"{10 * usual:,}", "Growth")
    for label, (before, show) in small.items():
        after = large[label][0]
        row(label, show(before), show(after), f"{after / before:.1f}x")


def added_to_login(contender: Contender, rounds: int) -> float:
    others = len(supervisors())
    samples = take_turns((UNCONFINED, contender), lambda who: first_login(who, others), rounds)
    return added(samples[contender], samples[UNCONFINED])


def command(rounds: int, *arguments: str) -> float:
    return median(time_command(["sandlock", *arguments]) for _ in range(rounds))


def users(rounds: int = 21) -> None:
    names, held = host.add_students(300), []

    def measure(count: int) -> Figures:
        SANDLOCK.select()
        held.extend([host.hold_login(name) for name in names[len(held) : count]])
        return {
            "Added to a first login": (added_to_login(SANDLOCK, rounds), ms),
            "`sandlock list`": (command(rounds, "list"), ms),
            "PSS for each sandbox": (host.pss_kib(supervisors()) / count, "{:.0f} KiB".format),
        }

    table("Users logged in", 30, measure)
    host.end_logins(held)


def processes(rounds: int = 5) -> None:
    def spawning() -> float:
        samples = take_turns((UNCONFINED, JOINING), lambda who: who.time_work(SPAWNS), rounds)
        return ratio(samples[JOINING], samples[UNCONFINED])

    def metering() -> float:
        ours = supervisors()
        before, began = host.cpu_seconds(ours), time.monotonic()
        JOINING.shell("spin 2")
        return 100 * (host.cpu_seconds(ours) - before) / (time.monotonic() - began)

    def measure(count: int) -> Figures:
        JOINING.select()
        sleepers = f"for i in $(seq {count - 1}); do sleep 600 > /dev/null 2>&1 & done"
        held = host.hold_login(JOINING.user, sleepers)
        figures: Figures = {
            "Added to a joining login": (added_to_login(JOINING, 5 * rounds), ms),
            "500 spawns, against unconfined": (spawning(), "{:.2f}x".format),
            "Supervisor's share of a core while one spins": (metering(), "{:.2f}%".format),
            "`sandlock status`": (command(rounds, "status", JOINING.user), ms),
        }
        run(["sandlock", "stop", JOINING.user]).ok()
        held.finish()
        host.end_logins([])
        return figures

    host.write_policy(max_processes=1000)
    table("Processes in the sandbox", 50, measure)
    host.write_policy()


def rules(rounds: int = 41) -> None:
    path = Path("/etc/large.conf")
    path.write_text(host.policy({"users": [f"u{n}"], "max_memory": "2G"} for n in range(9999)))
    large = {who: replace(who, module=f"{MODULE} conf={path}") for who in (SANDLOCK, UNMATCHED)}
    for contender in large.values():
        contender.verify()
    host.end_logins([])
    samples = take_turns([*large, *large.values()], lambda who: first_login(who, 0), rounds)
    heading("A whole login", "1 rule", "10,000 rules", "Ratio")
    for who, twin in large.items():
        one, many = samples[who], samples[twin]
        row(LOGINS[who], ms(median(one)), ms(median(many)), f"{ratio(many, one):.2f}x")
