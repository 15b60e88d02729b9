"""Grades programs at 90% and 110% of each limit, four at once beside a spinner."""

import argparse
import json
import random
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import answers

CPU_TOLERANCE = 0.05
MEMORY_TOLERANCE = 0.10
# Who runs sandlock in each mode, and with which flags. The student does so in a confined login.
CALLERS = {
    "off": [(None, "--cgroup off"), (None, "--cgroup off --user nobody"), ("staff1", "")],
    "required": [(None, "--cgroup required"), (None, "--cgroup required --user nobody")],
}
STUDENT = "student1", ""
POLICY = 'rules = ({ users = ["student1"]; max_memory = "1G"; cgroup = "%s"; });\n'
# Programs that print the kernel's figures for themselves, and their verdict, exit code and signal.
MEASURED = {
    "1 16 {} exit:0": ["exited", 0, None],
    "1 32 {} exit:124": ["exited", 124, None],
    "1 16 {} signal:11": ["signaled", None, 11],
    "1 48 {} signal:9": ["signaled", None, 9],
    "4 12 {} exit:0": ["exited", 0, None],
}


def complain(user: str | None, line: str, report: dict) -> None:
    print(f"wrong, as {user or 'root'}: {line}\n  {json.dumps(report)}", file=sys.stderr)


def is_wrong(case: answers.Case, user: str | None, flags: str) -> bool:
    line = case.line(flags)
    report = answers.report_of(line, user)
    if not case.is_right(report):
        complain(user, line, report)
    return not case.is_right(report)


def measure(program: str, user: str | None, flags: str) -> tuple[bool, float, float]:
    """Whether the verdict is wrong, and how far the CPU time and the peak memory are off."""
    # Its own figure leaves out its exit, so on a slow machine it has to work for longer.
    work = program.format(max(200, round(10000 * answers.start_up_seconds("Python"))))
    line = f"sandlock run {answers.FLAGS} {flags} --report /dev/fd/3 -- submission {work}"
    printed, text = answers.as_caller(f"{line} 3>&1", user).out.splitlines()
    seconds, size = map(float, printed.split())
    report = json.loads(text)
    got = [report[key] for key in ("verdict", "exit_code", "signal", "limits_hit")]
    if wrong := got != [*MEASURED[program], []]:
        complain(user, line, report)
    return wrong, report["cpu_seconds"] / seconds - 1, report["peak_memory_bytes"] / size - 1


def deal(kinds: list, count: int, callers: list) -> list[tuple]:
    """Every kind comes once before any comes again, and then with the next caller."""
    shuffler = random.Random(0)
    jobs: list[tuple] = []
    for turn in range(count // len(kinds) + 1):
        batch = [(kind, *callers[(i + turn) % len(callers)]) for i, kind in enumerate(kinds)]
        jobs += shuffler.sample(batch, len(batch))
    return jobs[:count]


def print_table(cases: list[answers.Case], wrong: list[bool]) -> None:
    runs = Counter((case.limit, case.language) for case in cases)
    faults = Counter((case.limit, case.language) for case, bad in zip(cases, wrong) if bad)
    print(f"| Wrong verdicts | {' | '.join(answers.LANGUAGES)} |")
    print("|---" * (len(answers.LANGUAGES) + 1) + "|")
    for limit in answers.LIMITS:
        keys = [(limit, language) for language in answers.LANGUAGES]
        cells = [f"{faults[key]} of {runs[key]}" if runs[key] else "" for key in keys]
        print(f"| `{limit}` | {' | '.join(cells)} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cgroup", choices=CALLERS, default="off")
    parser.add_argument("runs", type=int)
    parser.add_argument("only", nargs="*", help="languages or limits")
    arguments = parser.parse_args()
    cases = answers.CASES
    for names in answers.LANGUAGES, answers.LIMITS:
        if chosen := set(arguments.only) & set(names):
            cases = [case for case in cases if chosen & {case.language, case.limit}]
    if unknown := set(arguments.only) - {*answers.LANGUAGES, *answers.LIMITS}:
        parser.error(f"no such language or limit: {' '.join(unknown)}")
    if not (Path("/run/sandlock-rig").exists() or Path("/src/job/begun").exists()):
        parser.error("this rewrites the host: run `make bench-verdicts`")
    Path("/etc/sandlock.conf").write_text(POLICY % arguments.cgroup)
    callers = [*CALLERS[arguments.cgroup], STUDENT]
    answers.install()
    for language in {"Python", *(case.language for case in cases)}:
        answers.start_up_seconds(language)
    jobs = deal(cases, arguments.runs, callers)
    others = deal(list(MEASURED), max(len(MEASURED), arguments.runs // 50), callers)
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as spinner:
        try:
            with ThreadPoolExecutor(4) as pool:
                wrong = list(pool.map(is_wrong, *zip(*jobs)))
                also_wrong, *errors = zip(*pool.map(measure, *zip(*others)))
        finally:
            spinner.kill()
    cpu, memory = (max(column, key=abs) for column in errors)
    print_table([job[0] for job in jobs], wrong)
    print(f"\n{sum(wrong)} of {len(wrong)} verdicts at a limit are wrong.")
    print(f"{sum(also_wrong)} of {len(others)} are wrong for programs that exit, crash or fork.")
    print(f"Their CPU time is at worst {cpu:+.1%} off, and their peak memory {memory:+.1%}.")
    inexact = abs(cpu) > CPU_TOLERANCE or abs(memory) > MEMORY_TOLERANCE
    return 1 if any(wrong) or any(also_wrong) or inexact else 0


if __name__ == "__main__":
    sys.exit(main())
