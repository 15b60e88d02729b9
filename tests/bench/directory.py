"""Logins and `check` with 600 accounts in slapd, behind sssd. Usage: directory.py [ROUNDS]"""

import os
import sys
from pathlib import Path
from statistics import median

import host
from contenders import time_command
from rounds import added, heading, ms, row, take_turns, verdict
from support import run, supervisors, wait_until
from support.config import Files
from support.packages import unpacked
from support.site.directory import PACKAGES, Directory

STACK = Path("/etc/pam.d/runuser")
GROUPS = {"pupil0": "students", "s001": "enrolled"}
CHECK = ["sh", "-c", "sandlock check --conf /etc/enrolled.conf > /run/findings; true"]


def logins(directory: Directory, rounds: int) -> None:
    plain = "".join(line for line in STACK.open() if "pam_sandlock" not in line)

    def measure(kind: tuple[str, bool]) -> float:
        user, confined = kind
        ours = f"session required pam_sandlock.so conf=/etc/{GROUPS[user]}.conf\n"
        STACK.write_text(plain + ours * confined)
        took = time_command(["/usr/sbin/runuser", "-u", user, "--", "/bin/sh", "-c", ":"])
        wait_until(lambda: not supervisors(), "the sandbox to end")
        return took

    kinds = [(user, confined) for user in GROUPS for confined in (True, False)]
    take_turns(kinds, measure, 1)
    before = len(directory.searches())
    samples = take_turns(kinds, measure, rounds)
    searches = len(directory.searches()) - before
    local, remote = (added(samples[user, True], samples[user, False]) for user in GROUPS)
    heading("Added to a first login", "Local account", "Directory account", "Goal")
    goal = verdict(remote / local, 1.2, f"{remote / local:.2f}x, against 1.2x")
    row("Time", ms(local, "+"), ms(remote, "+"), goal)
    row("Searches of the directory", "", searches, verdict(searches, 0, "none"))


def check(directory: Directory) -> None:
    def cold(command: list[str]) -> float:
        directory.configure(cold=True)
        return time_command(command)

    heading("600 accounts", "Time", "Goal")
    row(
        "`getent initgroups`, with an empty cache",
        ms(cold(["getent", "initgroups", *directory.students])),
        "",
    )
    times = {"an empty": cold(CHECK), "a warm": median(time_command(CHECK) for _ in range(3))}
    assert "it confines 600 of" in Path("/run/findings").read_text()
    for cache, took in times.items():
        row(f"`sandlock check`, with {cache} cache", ms(took), verdict(took, 5, "5 s"))


def main() -> None:
    host.require_throwaway()
    os.chdir("/")
    print(host.describe())
    for group in GROUPS.values():
        text = host.SHIPPED_POLICY.read_text().replace('"students"', f'"{group}"')
        Path(f"/etc/{group}.conf").write_text(text)
    with unpacked(*PACKAGES):
        # As by default, sssd remembers that it does not have the local account.
        directory = Directory(Files(), nss={"entry_negative_timeout": 15})
        check(directory)
        host.add_students(600)
        run("id pupil0 s001").ok()
        logins(directory, int(sys.argv[1]) if sys.argv[1:] else 101)


if __name__ == "__main__":
    main()
