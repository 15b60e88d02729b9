"""Returns the throwaway host to how it was before a test."""

import contextlib
import os
import pwd
import shutil
import signal
import time
from pathlib import Path

from .commands import run, wait_until
from .processes import SUPERVISOR_ACCOUNT, all_processes

ACCOUNTS = ("student1", "student2", "student3", "staff1")
ACCOUNT_FILES = ("/etc/passwd", "/etc/shadow", "/etc/group", "/etc/gshadow")
EMPTIED = (
    "/dev/shm",
    "/etc/sandlock.d",
    "/home",
    "/mnt",
    "/run/sandlock",
    "/run/sandlock.shared",
    "/srv",
    "/tmp",
    "/var/lib/sandlock",
    "/var/spool",
    "/var/tmp",
)
SUPERVISOR_PATIENCE = 20


def _reap_children():
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def end_processes(spared):
    """Kills all that a test started. Returns the supervisors that did not then go by themselves."""
    supervisor = pwd.getpwnam(SUPERVISOR_ACCOUNT).pw_uid
    deadline = time.monotonic() + SUPERVISOR_PATIENCE
    stuck = {}

    def all_gone():
        left = [process for process in all_processes() if process.pid not in spared]
        for process in left:
            if process.uid == supervisor:
                if time.monotonic() < deadline:
                    continue
                stuck[process.pid] = process
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)
        _reap_children()
        return not left

    wait_until(all_gone, "the test's processes to end", 2 * SUPERVISOR_PATIENCE)
    return list(stuck.values())


def empty_folders():
    inside = tuple(f"{folder}/" for folder in EMPTIED)
    points = [line.split()[4] for line in Path("/proc/self/mountinfo").read_text().splitlines()]
    for point in reversed(points):
        if point.startswith(inside):
            run(["umount", "--lazy", point.encode().decode("unicode_escape")])
    present = [folder for folder in EMPTIED if os.path.exists(folder)]
    run(["find", *present, "-mindepth", "1", "-delete"]).ok()
    os.chmod("/srv", 0o755)
    with contextlib.suppress(FileNotFoundError):
        os.rmdir("/run/sandlock")


def make_homes():
    for account in map(pwd.getpwnam, ACCOUNTS):
        home = Path(shutil.copytree("/etc/skel", account.pw_dir))
        for path in (home, *home.rglob("*")):
            os.chown(path, account.pw_uid, account.pw_gid)
