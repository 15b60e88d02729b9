"""Measurements of how a machine is shared, for the tests and the benchmark."""

import time
from pathlib import Path

from support import start

TREE = Path("/sys/fs/cgroup")
HAS_CONTROLLERS = "io" in (TREE / "cgroup.controllers").read_text().split()
MIB = 1 << 20
# Put before a command, which then finds no systemd.
WITHOUT_SYSTEMD = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs - /run/systemd && exec "$@"', "-"]

WRITE = "dd if=/dev/zero of=data bs=256K count={} oflag=direct status=none"
BUFFERED_WRITE = "dd if=/dev/zero of=data bs=256K count={} conv=fsync status=none"
READ = "dd if=data of=/dev/null bs=256K count={} iflag=direct status=none"


class Shell:
    """A login, by su unless told otherwise, that runs the lines that it is sent."""

    def __init__(self, user: str, way_in: list[str] | None = None) -> None:
        self.job = start(way_in or ["su", "-", user, "-c", "exec bash"], cwd="/")
        self.place = self.ask("cut -d: -f3 /proc/self/cgroup")

    def ask(self, line: str) -> str:
        """The one line that the command prints."""
        self.job.send_line(line)
        return self.job.read_line()

    def seconds(self, line: str) -> float:
        began = time.monotonic()
        assert self.ask(f"{line}; echo $?") == "0"
        return time.monotonic() - began

    def rate(self, transfer: str, mebibytes: int) -> float:
        """MiB a second."""
        return mebibytes / self.seconds(transfer.format(4 * mebibytes))


def cpu_shares(shells: list[Shell], seconds: float) -> list[float]:
    """The percent of a core that each gets while all spin on the first."""
    for shell in shells:
        shell.job.send_line(f"taskset -c 0 spin {seconds}")
    return [float(shell.job.read_line()) for shell in shells]
