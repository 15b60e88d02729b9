"""The fixtures of tests/integration, for a host that runs systemd.

It is a pytest plugin that stands in for that folder's conftest.py, so that the tests there and
those here run in one session.
"""

from pathlib import Path

import pytest
from conftest import *  # noqa: F401,F403
from support import all_processes, run

KERNEL_THREADS = 2
# The machine's own services, which may fork or restart at any time.
SERVICES = ("/init.scope", "/system.slice/systemd-", "/system.slice/dbus.service")


class HostProcesses:
    """Holds the pids that are not a test's to end."""

    def __init__(self):
        self.first = {process.pid for process in all_processes()}

    def __contains__(self, pid):
        if pid in self.first:
            return True
        try:
            parent = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
            cgroup = Path(f"/proc/{pid}/cgroup").read_text().strip().removeprefix("0::")
        except (FileNotFoundError, ProcessLookupError):
            return True
        is_listener = parent == 1 and cgroup == "/system.slice/ssh.service" and is_sshd(pid)
        return parent == KERNEL_THREADS or cgroup.startswith(SERVICES) or is_listener


def is_sshd(pid):
    return run("systemctl show --value -p MainPID ssh").ok() == str(pid)


@pytest.fixture(scope="session")
def host_pids():
    return HostProcesses()


@pytest.fixture(autouse=True)
def logind(files):
    """After each test, and before its processes are killed, systemd forgets its logins."""
    yield
    for lingering in Path("/var/lib/systemd/linger").glob("*"):
        run(["loginctl", "disable-linger", lingering.name])
    run("systemctl kill -s KILL user.slice; systemctl stop 'user-*.slice'; systemctl reset-failed")


def pytest_runtest_logreport(report):
    """A run is long, and may be cut short: give the gist of a failure at once."""
    if report.failed:
        errors = [line for line in report.longreprtext.splitlines() if line.startswith("E ")]
        print("", *errors[:6], sep="\n", flush=True)
