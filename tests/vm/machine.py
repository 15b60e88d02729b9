"""The fixtures of tests/integration, for a host that runs systemd.

It is a pytest plugin that stands in for that folder's conftest.py, so that the tests there and
those here run in one session.
"""

import pickle
import re
import shutil
from pathlib import Path

import pytest
from conftest import *  # noqa: F401,F403
from support import all_processes, run

KERNEL_THREADS = 2
# The machine's own services, which may fork or restart at any time.
SERVICES = ("/init.scope", "/system.slice/systemd-", "/system.slice/dbus.service")
SLICES = "'user-*.slice' 'sandlock_*.slice'"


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
    return Path("/run/sshd.pid").read_text().strip() == str(pid)


@pytest.fixture(scope="session")
def host_pids():
    return HostProcesses()


@pytest.fixture(autouse=True)
def logind(files):
    """After each test, and before its processes are killed, systemd forgets its logins."""
    yield
    for lingering in Path("/var/lib/systemd/linger").glob("*"):
        run(["loginctl", "disable-linger", lingering.name])
    run(f"systemctl kill -s KILL user.slice; systemctl stop {SLICES}; systemctl reset-failed")
    # That killed the firewall too, whose table is made to outlast it.
    for table in re.findall(r"sandlock_\w+", run("nft list tables").out):
        run(["nft", "delete", "table", "inet", table])
    # What was set on a slice would outlast it.
    shutil.rmtree("/run/systemd/system.control", ignore_errors=True)


class Progress:
    """What this run has done so far. It outlasts a reboot."""

    path = Path("/src/job/progress")

    def __init__(self):
        self.finished, self.failed, self.rebooted, self.kept = set(), [], None, {}
        if self.path.exists():
            vars(self).update(pickle.loads(self.path.read_bytes()))
            self.path.unlink()
        self.failed_earlier = list(self.failed)


progress = Progress()


class Reboot:
    def __init__(self, test, files):
        self.test, self.files = test, files
        self.done = progress.rebooted == test
        if self.done:
            files.saved.update(progress.kept)

    def __call__(self, orderly=False):
        progress.rebooted, progress.kept = self.test, self.files.saved
        progress.path.write_bytes(pickle.dumps(vars(progress)))
        run(["/src/tests/vm/reboot", *(["--orderly"] if orderly else [])], timeout=600).ok()


@pytest.fixture
def reboot(request, files):
    """reboot() resets the machine. The test then begins again, with reboot.done true."""
    return Reboot(request.node.nodeid, files)


@pytest.hookimpl(trylast=True, specname="pytest_collection_modifyitems")
def pytest_go_on_after_a_reboot(items):
    items[:] = [item for item in items if item.nodeid not in progress.finished]


def pytest_sessionfinish(session):
    if progress.failed_earlier:
        print("\nFailed before the reboot:", *progress.failed_earlier, sep="\n")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_runtest_logreport(report):
    """A run is long, and may be cut short: give the gist of a failure at once."""
    if report.when == "teardown":
        progress.finished.add(report.nodeid)
    if report.failed:
        progress.failed.append(report.nodeid)
        errors = [line for line in report.longreprtext.splitlines() if line.startswith("E ")]
        print("", *errors[:6], sep="\n", flush=True)
