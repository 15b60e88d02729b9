"""What the throwaway host's /dev/log has received."""

import re
import socket
import uuid
from pathlib import Path

from .commands import wait_until

LOG = Path("/var/log/syslog")


class Syslog:
    """The lines logged since it was made, or last cleared."""

    def __init__(self):
        self.start = LOG.stat().st_size

    def _read(self):
        with LOG.open("rb") as log:
            log.seek(self.start)
            return log.read().decode(errors="replace")

    def lines(self, pattern=""):
        """The matching lines. A marker sent after them makes sure that none is still queued."""
        marker = f"marker:{uuid.uuid4()}"
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as log:
            log.sendto(marker.encode(), "/dev/log")
        wait_until(lambda: marker in self._read(), "syslog")
        logged = (line for line in self._read().splitlines() if not line.startswith("marker:"))
        return [line for line in logged if re.search(pattern, line)]

    def wait(self, pattern, timeout=30):
        """The first line that matches, once there is one."""
        return wait_until(lambda: self.lines(pattern), f"{pattern!r} in syslog", timeout)[0]

    def clear(self):
        self.lines()
        self.start = LOG.stat().st_size
