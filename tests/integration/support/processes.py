"""The throwaway host's processes, as /proc shows them."""

import os
import pwd
from dataclasses import dataclass, field
from pathlib import Path

from .commands import wait_until

SUPERVISOR_ACCOUNT = "sandlock"


@dataclass
class Process:
    pid: int
    name: str
    parent: int
    uid: int
    status: dict = field(repr=False)

    @classmethod
    def read(cls, pid):
        """None if it has ended."""
        try:
            lines = Path(f"/proc/{pid}/status").read_text(errors="replace").splitlines()
        except (FileNotFoundError, ProcessLookupError):
            return None
        status = {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}
        if status["State"][0] in "ZX" and int(status["Threads"]) <= 1:
            return None
        uid = int(status["Uid"].split()[0])
        return cls(int(pid), status["Name"], int(status["PPid"]), uid, status)

    @property
    def confined(self):
        """Whether it is under more seccomp filters than the tests themselves."""
        own = Process.read(os.getpid())
        return int(self.status["Seccomp_filters"]) > int(own.status["Seccomp_filters"])


def all_processes():
    found = (Process.read(name) for name in os.listdir("/proc") if name.isdigit())
    return [process for process in found if process]


def processes(user, name=None):
    """The account's living processes, or those of them with this name."""
    uid = pwd.getpwnam(user).pw_uid
    return [p for p in all_processes() if p.uid == uid and name in (None, p.name)]


def the_process(user, name):
    """Waits until just one has the name: a child bears its parent's until it runs a program."""

    def alone():
        found = processes(user, name)
        return len(found) == 1 and found[0]

    return wait_until(alone, f"one {name} of {user}")


def supervisors():
    """The supervisors and their keepers. Under systemd, each login also has an anchor."""
    return [p for p in processes(SUPERVISOR_ACCOUNT) if p.name != "sandlock-anchor"]
