"""Grades programs whose fate is known, four at once, and holds the figures against the kernel's."""

import json
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from support import run

CPU_TOLERANCE = 0.05
MEMORY_TOLERANCE = 0.10


@dataclass(frozen=True)
class Kind:
    name: str
    flags: str
    program: str
    verdict: str
    exit_code: int | None = None
    signal: int | None = None
    limit: str | None = None


KINDS = [
    Kind("right", "", "1 16 200 exit:0", "exited", 0),
    Kind("exits with 124", "", "1 32 200 exit:124", "exited", 124),
    Kind("crashes", "", "1 16 200 signal:11", "signaled", None, 11),
    Kind("kills itself", "--max-cpu-time 5", "1 48 200 signal:9", "signaled", None, 9),
    Kind("forks", "", "4 12 100 exit:0", "exited", 0),
    Kind("forks too much", "-P 8", "50 0 0 exit:0", "exited", 3, None, "max_processes"),
    Kind("sleeps", "-t 0.3", "1 0 0 sleep", "timeout", None, 1),
    Kind("slow", "--max-cpu-time 0.25", "1 0 9000 exit:0", "max_cpu_time", None, 9),
    Kind(
        "slow together",
        "--max-total-cpu-time 0.3",
        "3 0 9000 exit:0",
        "max_total_cpu_time",
        None,
        9,
    ),
    Kind("slow for a second", "--max-cpu-time 1", "1 0 9000 exit:0", "max_cpu_time", None, 9),
    Kind("greedy", "", "1 512 2000 exit:0", "max_memory", None, 9),
    Kind("writes too much", "--max-file-size 1M", "1 16 200 write", "max_file_size", None, 25),
]


@dataclass
class Grade:
    kind: Kind
    fault: str | None
    cpu_error: float | None = None
    memory_error: float | None = None


def grade(number: int) -> Grade:
    kind = KINDS[number % len(KINDS)]
    result = run(
        f"sandlock run -m 96M -t 50 --max-core-size 0 {kind.flags} --report /dev/fd/3"
        f" -- submission {kind.program} 3>&1",
        user="staff1" if number // len(KINDS) % 2 else None,
    )
    *printed, line = result.out.splitlines()
    report = json.loads(line)
    limit = kind.limit or (None if kind.verdict in ("exited", "signaled") else kind.verdict)
    wanted = [kind.verdict, kind.exit_code, kind.signal, [limit] if limit else []]
    got = [report[key] for key in ("verdict", "exit_code", "signal", "limits_hit")]
    graded = Grade(kind, None if got == wanted else line)
    if printed and kind.verdict != "timeout":
        seconds, size = map(float, printed[0].split())
        graded.cpu_error = report["cpu_seconds"] / seconds - 1
        graded.memory_error = report["peak_memory_bytes"] / size - 1
    return graded


def worst(errors: list[float | None]) -> float | None:
    return max((error for error in errors if error is not None), key=abs, default=None)


def main(count: int) -> int:
    by_kind: dict[Kind, list[Grade]] = defaultdict(list)
    with ThreadPoolExecutor(4) as pool:
        for graded in pool.map(grade, range(count)):
            by_kind[graded.kind].append(graded)
    failed = False
    print("| Program | Runs | Wrong verdicts | Worst CPU time | Worst peak memory |")
    print("|---|---|---|---|---|")
    for kind, grades in by_kind.items():
        faults = [graded.fault for graded in grades if graded.fault]
        cpu = worst([graded.cpu_error for graded in grades])
        memory = worst([graded.memory_error for graded in grades])
        errors = " | ".join("" if error is None else f"{error:+.1%}" for error in (cpu, memory))
        print(f"| {kind.name} | {len(grades)} | {len(faults)} | {errors} |")
        for fault in faults[:3]:
            print(f"{kind.name}: {fault}", file=sys.stderr)
        failed |= (
            bool(faults) or abs(cpu or 0) > CPU_TOLERANCE or abs(memory or 0) > MEMORY_TOLERANCE
        )
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
