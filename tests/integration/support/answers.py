"""Programs in five languages that use a given share of a limit, and the verdicts that they earn."""

import functools
import json
import os
from dataclasses import dataclass
from pathlib import Path

from .commands import run

FOLDER = "/opt/answers"
CARRIED = "/src/job/carried"
MIB = 1 << 20

# Java's young generation holds all that it allocates, so no collection doubles that for a moment.
# None of its threads may end, since it adds up their CPU time.
LANGUAGES = {
    "C": "answer",
    "C++": "answer++",
    "Python": "/usr/bin/python3 -IS answer.py",
    "Java": "java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData -Xms160m -Xmx160m"
    " -Xmn128m -XX:-UseDynamicNumberOfCompilerThreads Answer",
    "Node": "node --stack-size=65500 answer.js",
}
# Each limit, and what the programs call the thing that it limits.
LIMITS = {
    "max_memory": "memory",
    "max_cpu_time": "cpu",
    "max_total_cpu_time": "total",
    "timeout": "wall",
    "max_file_size": "output",
    "max_processes": "processes",
    "max_stack": "stack",
}
# These limits are no verdict. The program ends by itself, with this verdict, exit code and signal.
OWN_ENDS = {"max_processes": ["exited", 3, None], "max_stack": ["signaled", None, 11]}
# The limits that a program does not aim at are there too, and must not be named.
FLAGS = (
    f"-r {FOLDER} -m 256M -P 32 -t 300 --max-total-cpu-time 60 --max-file-size 8M --stop-grace 0"
    " --max-core-size 0"
)


def install():
    """The virtual machine has no Java, Node or C++ compiler, so there they are carried in."""
    if os.path.exists(CARRIED):
        run(f"mkdir -p {FOLDER} && mount --bind {CARRIED} {FOLDER}").ok()
    else:
        run([Path(__file__).parents[2] / "bench/answers/build", FOLDER], timeout=300).ok()


def as_caller(line, user=None):
    """A student goes through PAM, and so is in a confined login if the policy says so."""
    env = {"PATH": f"{FOLDER}:{FOLDER}/java/bin:{os.environ['PATH']}"}
    if os.path.exists(CARRIED):
        env["LD_LIBRARY_PATH"] = f"{FOLDER}/lib"
    if user == "student1":
        line, user = ["runuser", "-u", user, "--", "bash", "-c", line], None
    return run(line, user, env, FOLDER, timeout=600)


def report_of(line, user=None):
    result = as_caller(f'out=$(mktemp); {line} 3>&1 > "$out"; rm "$out"', user)
    assert result.out, f"{line}: {result.err}"
    return {**json.loads(result.out), "stderr": result.err}


@functools.cache
def start_up_seconds(language):
    """The CPU time that the runtime needs to start, start a child and exit, on this machine."""
    line = f"sandlock run {FLAGS} --report /dev/fd/3 -- {LANGUAGES[language]} total 0"
    return min(report_of(line)["cpu_seconds"] for _ in range(2))


@dataclass(frozen=True)
class Case:
    language: str
    limit: str
    percent: int

    def __str__(self):
        return f"{self.language}-{self.limit}-{self.percent}"

    def size(self):
        """The limit: small, but a tenth of it is more than the program can miss its aim by."""
        if self.limit == "timeout":
            # The program cannot count its own start and exit, which a slow machine stretches.
            slowness = 60 * start_up_seconds("Python")
            return round(max(2, slowness, 15 * start_up_seconds(self.language)), 2)
        if self.limit.endswith("cpu_time"):
            return round(0.1 + 2 * start_up_seconds(self.language), 2)
        memory = 48 * MIB if self.language in ("Java", "Node") else 32 * MIB
        sizes = {"max_memory": memory, "max_file_size": MIB, "max_stack": 10 * MIB}
        return sizes.get(self.limit, 10)

    def line(self, flags=""):
        size = self.size()
        command = f"{LANGUAGES[self.language]} {LIMITS[self.limit]} {size * self.percent / 100}"
        if self.limit == "timeout":
            command = f"bash -c 'exec {command} $EPOCHREALTIME'"
        limit = f"--{self.limit.replace('_', '-')} {size}"
        return f"sandlock run {FLAGS} {flags} {limit} --report /dev/fd/3 -- {command}"

    def is_right(self, report):
        end = [report[key] for key in ("verdict", "exit_code", "signal")]
        if self.percent < 100:
            return end == ["exited", 0, None] and report["limits_hit"] == []
        named = end == OWN_ENDS[self.limit] if self.limit in OWN_ENDS else end[0] == self.limit
        return named and report["limits_hit"] == [self.limit]


CASES = [
    Case(language, limit, percent)
    for language in LANGUAGES
    for limit in LIMITS
    for percent in (90, 110)
    if (language, limit) != ("Java", "max_stack")
]
