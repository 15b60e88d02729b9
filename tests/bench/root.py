"""What root, binds and fs_noexec add to a login. Usage: root.py [ROUNDS]"""

import os
import sys
from statistics import median
from typing import Any

import host
from contenders import time_command
from rounds import added, heading, ms, row, take_turns, verdict
from support import supervisors, wait_until
from support.images import KINDS, make_system, pack


def main() -> None:
    host.require_throwaway()
    os.chdir("/")
    print(host.describe())
    system = make_system()
    images = {f"root, {kind}": {"root": pack(system, kind)} for kind in KINDS}
    kinds: dict[str, dict[str, Any]] = {
        "none of these": {},
        **images,
        "one bind": {"binds": ["/usr/share:/mnt"]},
        "fs_noexec": {"fs_noexec": True},
    }
    # Classmates keep the images mounted.
    held = []
    for name, settings in zip(host.add_students(len(images)), images.values()):
        host.write_policy(**settings)
        held.append(host.hold_login(name))
    others = len(supervisors())

    def measure(kind: str) -> float:
        host.write_policy(**kinds[kind])
        took = time_command(["/usr/sbin/runuser", "-u", "student1", "--", "/bin/sh", "-c", ":"])
        wait_until(lambda: len(supervisors()) == others, "the sandbox to end")
        return took

    samples = take_turns(kinds, measure, int(sys.argv[1]) if sys.argv[1:] else 101)
    heading("A first login", "Median", "Added", "Goal")
    for kind, taken in samples.items():
        more = added(taken, samples["none of these"])
        goal = verdict(more, 0.003, "3 ms") if kind in images else ""
        row(kind, ms(median(taken)), ms(more, "+"), goal)
    host.end_logins(held)


if __name__ == "__main__":
    main()
