"""The ways to confine a login that are compared, and the proof that each does confine."""

import os
import re
import time
from dataclasses import dataclass, replace
from pathlib import Path

from support import run

MODULE = "pam_sandlock.so"
FLOOR_MODULE = str(Path("/src", os.environ.get("BUILD", "build"), "bench/floor.so"))
CLASS_POLICY = Path("/etc/class.conf")
STACKS = (Path("/etc/pam.d/runuser"), Path("/etc/pam.d/common-session"))
LIMITS = Path("/etc/security/limits.d/bench.conf")
OUTSIDE = Path("/srv/outside")
# firejail does nothing in a PID namespace, unless it is told that this is a container.
ENVIRONMENT = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "container": "lxc"}
# What the last command left to the kernel, such as its namespaces, is not the next one's cost.
SETTLE = 0.025
TRAITS = {
    "files": f"! cat {OUTSIDE}",
    "rlimits": "test $(ulimit -n) = 999",
    "filter": "test $(awk '/^Seccomp_filters/ { print $2 }' /proc/self/status) -gt {filters}",
    "memory": "grep -q '^MemTotal: *1048576 ' /proc/meminfo",
    "cores": "test $(nproc) = 1",
}


@dataclass(frozen=True)
class Contender:
    name: str
    traits: tuple[str, ...] = ()
    wrapper: str = ""
    module: str = ""
    limits: bool = False
    user: str = "student1"

    def select(self) -> None:
        """Makes the PAM stacks this contender's."""
        line = f"session required {self.module}\n" if self.module else ""
        for stack in STACKS:
            _update(stack, re.sub(r".*(pam_sandlock|floor)\.so.*\n", "", stack.read_text()) + line)
        limits = ("nproc 128", "as 4194304", "nofile 999") if self.limits else ()
        _update(LIMITS, "".join(f"@students - {limit}\n" for limit in limits))

    def wrap(self, *command: str) -> list[str]:
        return [*self.wrapper.replace("~", f"/home/{self.user}").split(), *command]

    def argv(self, *command: str) -> list[str]:
        return ["/usr/sbin/runuser", "-u", self.user, "--", *self.wrap(*command)]

    def shell(self, line: str) -> str:
        self.select()
        time.sleep(SETTLE)
        argv = self.argv("bash", "-c", line)
        return run(argv, env=ENVIRONMENT, cwd=f"/home/{self.user}", timeout=600).ok()

    def time_login(self) -> float:
        self.select()
        return time_command(self.argv("true"))

    def time_work(self, line: str) -> float:
        """Timed inside the login, so that the cost of starting is not counted twice."""
        clock = "echo $EPOCHREALTIME"
        began, ended = self.shell(f"set -e; {clock}; ({line}) > /dev/null; {clock}").split()
        return float(ended) - float(began)

    def verify(self) -> None:
        """It must show the traits that it claims, and no others."""
        OUTSIDE.write_text("readable by all\n")
        filters = run("awk '/^Seccomp_filters/ { print $2 }' /proc/self/status").ok()
        probes = (f"({test}) &> /dev/null && echo {trait}" for trait, test in TRAITS.items())
        seen = self.shell("; ".join(probes).replace("{filters}", filters) + "; true").split()
        if set(seen) != set(self.traits):
            raise SystemExit(f"{self.name} shows {seen}, and should show {list(self.traits)}")


def _update(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def time_command(argv: list[str]) -> float:
    time.sleep(SETTLE)
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1)]
    began = time.perf_counter()
    _, status = os.waitpid(os.posix_spawnp(argv[0], argv, ENVIRONMENT, file_actions=quiet), 0)
    took = time.perf_counter() - began
    if status != 0:
        raise SystemExit(f"{' '.join(argv)}: wait status {status}")
    return took


UNCONFINED = Contender("unconfined")
# The same again: how far it is from the first is the noise of the run.
CONTROL = Contender("control")
PAM_LIMITS = Contender("pam_limits", ("rlimits",), limits=True)
SANDLOCK = Contender("sandlock", ("files", "filter", "memory", "cores"), module=MODULE)
JOINING = replace(SANDLOCK, user="student2")
UNMATCHED = replace(SANDLOCK, traits=(), user="staff1")
CLASS = replace(SANDLOCK, name="class policy", module=f"{MODULE} conf={CLASS_POLICY}")
CLASS_JOINING = replace(CLASS, user="student3")
FLOOR = Contender("floor", ("files", "filter", "memory"), module=FLOOR_MODULE)
FLOOR_HELPER = replace(FLOOR, module=f"{FLOOR_MODULE} helper")
FLOOR_UNMATCHED = replace(FLOOR, traits=(), user="staff1")
LANDLOCK = Contender("bare Landlock", ("files",), module=f"{FLOOR_MODULE} landlock")
BUBBLEWRAP = Contender(
    "bubblewrap",
    ("files",),
    "bwrap --ro-bind /usr /usr --ro-bind /etc /etc --symlink usr/bin /bin --symlink usr/lib /lib "
    "--symlink usr/lib64 /lib64 --bind ~ ~ --bind /tmp /tmp --proc /proc --dev /dev --unshare-pid",
)
FIREJAIL = Contender(
    "firejail",
    ("files", "filter"),
    "firejail --quiet --noprofile --seccomp --nonewprivs --caps.drop=all --blacklist=/srv",
)
# Those whose logins are timed, each with its row's label.
LOGINS = {
    **{peer: peer.name for peer in (UNCONFINED, CONTROL, PAM_LIMITS, BUBBLEWRAP, FIREJAIL)},
    SANDLOCK: "sandlock, first login",
    JOINING: "sandlock, joining",
    UNMATCHED: "sandlock, no rule matches",
    CLASS: "class policy, first login",
    CLASS_JOINING: "class policy, joining",
    FLOOR: "floor, confined",
    FLOOR_HELPER: "floor, with an empty helper",
    FLOOR_UNMATCHED: "floor, no rule matches",
}
WORKERS = (UNCONFINED, CONTROL, SANDLOCK, CLASS, BUBBLEWRAP)
