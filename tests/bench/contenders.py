"""The ways to confine a login that are compared, and the proof that each does confine."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from support import run

MODULE_LINE = "session required pam_sandlock.so\n"
STACKS = (Path("/etc/pam.d/runuser"), Path("/etc/pam.d/common-session"))
LIMITS = Path("/etc/security/limits.d/bench.conf")
OUTSIDE = Path("/srv/outside")
# firejail does nothing in a PID namespace, unless it is told that this is a container.
ENVIRONMENT = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "container": "lxc"}
TRAITS = {
    "files": f"! cat {OUTSIDE}",
    "rlimits": "test $(ulimit -n) = 999",
    "filter": "test $(awk '/^Seccomp_filters/ { print $2 }' /proc/self/status) -gt {filters}",
    "view": "grep -q '^MemTotal: *1048576 ' /proc/meminfo && test $(nproc) = 1",
}


@dataclass(frozen=True)
class Contender:
    name: str
    traits: tuple[str, ...] = ()
    wrapper: str = ""
    module: bool = False
    limits: bool = False
    user: str = "student1"

    def select(self) -> None:
        """Makes the PAM stacks this contender's."""
        for stack in STACKS:
            _update(stack, stack.read_text().replace(MODULE_LINE, "") + MODULE_LINE * self.module)
        limits = ("nproc 128", "as 4194304", "nofile 999") if self.limits else ()
        _update(LIMITS, "".join(f"@students - {limit}\n" for limit in limits))

    def wrap(self, *command: str) -> list[str]:
        return [*self.wrapper.replace("~", f"/home/{self.user}").split(), *command]

    def argv(self, *command: str) -> list[str]:
        return ["/usr/sbin/runuser", "-u", self.user, "--", *self.wrap(*command)]

    def shell(self, line: str) -> str:
        self.select()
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
    # What the last command left to the kernel, such as its namespaces, is not this one's cost.
    time.sleep(0.03)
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
SANDLOCK = Contender("sandlock", ("files", "filter", "view"), module=True)
JOINING = Contender("sandlock", SANDLOCK.traits, module=True, user="student2")
UNMATCHED = Contender("sandlock", module=True, user="staff1")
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
EVERYONE = (UNCONFINED, CONTROL, PAM_LIMITS, SANDLOCK, BUBBLEWRAP, FIREJAIL)
