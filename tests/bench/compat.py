"""Runs course programs, and other people's tests, inside a login and outside: `make compat`.

A test that differs even once is repeated, and reported with its rates. That fails the comparison,
unless docs/reference/systems.md names the test, or all that it did inside it also did outside.
"""

import re
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable
from xml.etree import ElementTree

import host
from support import Result, run, ssh
from support.coursework import CLASS_POLICY, JOBS, do_job

INSIDE, OUTSIDE = "student1", "staff1"
MANUAL = Path("/src/docs/reference/systems.md")
MODULES = (
    "os signal subprocess threading mmap pty "
    "multiprocessing_fork multiprocessing_forkserver multiprocessing_spawn"
).split()
# Each with the options that bound it where there is no sandbox to do so.
STRESSORS = {
    "fork": "--fork-max 16",
    "vfork": "--vfork-max 16",
    "clone": "--clone-max 16",
    "zombie": "--zombie-max 16",
    "pthread": "--pthread-max 64",
    "vm": "--vm-bytes 16M",
    "vm-rw": "--vm-rw-bytes 16M",
    "malloc": "--malloc-bytes 8M --malloc-max 64",
    "mmap": "--mmap-bytes 64M",
    "mremap": "--mremap-bytes 32M",
    **dict.fromkeys("daemon spawn wait vm-segv vm-splice mmapaddr mmapfixed mprotect".split(), ""),
    **dict.fromkeys("kill sigabrt sigchld sigfd sigfpe sigio signal signest".split(), ""),
    **dict.fromkeys("sigpending sigpipe sigq sigrt sigsegv sigsuspend sigtrap".split(), ""),
}
# Its own check of the results fails at random, with or without a sandbox.
UNVERIFIED = {"zombie"}
# How often a test that differed is run in all, on each side.
RUNS = 20
Outcomes = dict[str, str]


def login(user: str, line: str) -> Result:
    result = ssh(user, f"grep MemTotal /proc/meminfo; {line}", timeout=1000)
    assert (" 1048576 kB" in result.out) == (user == INSIDE), f"the wrong one is confined: {result}"
    return result


def cpython(user: str, module: str, only: list[str]) -> Outcomes:
    report = Path(f"/home/{user}/{module}.xml")
    report.unlink(missing_ok=True)
    matches = "".join(f" -m '*.{name}'" for name in only if name != module)
    result = login(
        user, f"timeout 900 /usr/bin/python3 -m test --junit-xml {report}{matches} {module}"
    )
    if not report.exists():
        return {module: f"no report: {result.text[-500:]}"}
    outcomes = {}
    for case in ElementTree.parse(report).iter("testcase"):
        name = ".".join(case.get("name", module).split(".")[-2:])
        marks = [mark for mark in case if mark.tag in ("skipped", "failure", "error")]
        reasons = [
            f"{mark.tag}: {(mark.get('message') or mark.text or '').strip()}" for mark in marks
        ]
        outcomes[name] = reasons[0][:300] if reasons else "passed"
    return outcomes


def stress(user: str, name: str, only: list[str]) -> Outcomes:
    verify = "" if name in UNVERIFIED else "--verify"
    options = f"--{name} 1 {STRESSORS[name]} --timeout 2 {verify} --metrics-brief"
    result = login(user, f"timeout -k 5 60 stress-ng {options}")
    complaints = re.findall(r"(?m)^stress-ng: (?:fail|error|warn): .*", result.text)
    if result.status != 0 or complaints:
        return {name: f"failure: status {result.status} {complaints[:2]}"}
    worked = re.search(rf"\] {name} +[1-9]", result.text)
    return {name: "passed" if worked else f"skipped: {result.text[-300:]}"}


def kind(outcomes: Outcomes, name: str) -> str:
    return outcomes.get(name, "absent").partition(":")[0]


def explained(name: str) -> bool:
    return f"\n| `{name}` |" in MANUAL.read_text()


def report(name: str, runs: list[tuple[Outcomes, Outcomes]]) -> bool:
    """Prints a difference with its rates. True if the test did something only inside."""
    differing = [pair for pair in runs if kind(pair[0], name) != kind(pair[1], name)]
    print(f"  {name} differs in {len(differing)} of {len(runs)} runs")
    inside, outside = (Counter(kind(outcomes, name) for outcomes in side) for side in zip(*runs))
    for side, counts, first in zip(("inside", "outside"), (inside, outside), differing[0]):
        rates = ", ".join(f"{what} {count}" for what, count in counts.most_common())
        print(f"    {side}: {rates}; first difference: {first.get(name, 'absent')}")
    return bool(inside.keys() - outside.keys())


def compare(suite: str, runner: Callable[[str, str, list[str]], Outcomes]) -> list[str]:
    """Prints a row, and returns the differences that the manual does not explain."""

    def both(only: list[str]) -> tuple[Outcomes, Outcomes]:
        with ThreadPoolExecutor() as pool:
            inside, outside = pool.map(lambda user: runner(user, suite, only), (INSIDE, OUTSIDE))
        return inside, outside

    inside, outside = both([])
    passed = [list(outcomes.values()).count("passed") for outcomes in (outside, inside)]
    print(f"{suite}: {len(outside)} tests, {passed[0]} pass outside, {passed[1]} inside")
    if not passed[0]:
        print(f"  nothing to compare with: {next(iter(outside.values()), 'no tests')}")
        return [suite]
    differing = [n for n in sorted(inside | outside) if kind(inside, n) != kind(outside, n)]
    runs = [(inside, outside), *(both(differing) for _ in range(RUNS - 1) if differing)]
    return [name for name in differing if report(name, runs) and not explained(name)]


def same_result(name: str) -> bool:
    try:
        inside, outside = (do_job(user, name) for user in (INSIDE, OUTSIDE))
        assert inside == outside, f"{inside!r} inside, {outside!r} outside"
    except AssertionError as error:
        print(f"  {name}: {error}")
        return False
    return True


def do_coursework(names: list[str]) -> list[str]:
    """Prints a row, and returns the jobs that failed or differed under the class policy."""
    Path("/etc/sandlock.conf").write_text(CLASS_POLICY.read_text())
    run("install -d -m 1777 -g utmp /run/screen").ok()
    for user in (INSIDE, OUTSIDE):
        login(user, "true")
    failed = [name for name in names if not same_result(name)]
    print(f"coursework: {len(names)} jobs, {len(names) - len(failed)} with the same result")
    return failed


def main() -> None:
    suites = {f"test_{module}": cpython for module in MODULES} | dict.fromkeys(STRESSORS, stress)
    known = ["coursework", *JOBS, *suites]
    chosen = sys.argv[1:] or known
    if unknown := set(chosen) - set(known):
        raise SystemExit(f"no such suite: {' '.join(unknown)}; choose from {' '.join(known)}")
    host.require_throwaway()
    jobs = [name for name in JOBS if name in chosen or "coursework" in chosen]
    if jobs and (failed := do_coursework(jobs)):
        raise SystemExit(f"not the same under the class policy: {' '.join(failed)}")
    chosen = [name for name in chosen if name in suites]
    if not chosen:
        return
    host.write_policy()
    # Unpacking compiles nothing, so each spawned interpreter would compile its whole test anew.
    run("/usr/bin/python3 -m compileall -qq -j0 /usr/lib/python3*/test", timeout=600)
    unexplained = [name for suite in chosen for name in compare(suite, suites[suite])]
    if unexplained:
        raise SystemExit(f"not explained in docs/reference/systems.md: {' '.join(unexplained)}")


if __name__ == "__main__":
    main()
