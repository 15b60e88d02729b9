"""Telling a throttle from a busy host. Both keep a program from running."""

import contextlib
import os
import threading
from pathlib import Path

from .modes import IN_CGROUP
from .processes import processes

# The weight of six ordinary programs, and still behind the supervisor.
FAVOURED_NICE = -8


def favour(user):
    """Puts the account's logins ahead of other work, so that they can use more than their share."""
    for process in processes(user):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            os.setpriority(os.PRIO_PROCESS, process.pid, FAVOURED_NICE)
            # Where the scheduler groups by session, it is the session's value that counts.
            Path(f"/proc/{process.pid}/autogroup").write_text(str(FAVOURED_NICE))


def milliseconds_waited(pid):
    """How long the process has stood in line for a core, so far."""
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[1]) / 1e6


def _is_runnable(process):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        threads = Path(f"/proc/{process.pid}/task").iterdir()
        return any((t / "stat").read_text().rpartition(")")[2].split()[0] == "R" for t in threads)
    return False


class Contention:
    """Within its block, samples how often each account has a thread that wants a core."""

    def __init__(self, *users):
        self.samples = {user: [] for user in users}
        self.over = threading.Event()
        self.sampler = threading.Thread(target=self._sample)

    def _sample(self):
        while not IN_CGROUP and not self.over.wait(0.047):
            for user, samples in self.samples.items():
                samples.append(any(map(_is_runnable, processes(user))))

    def __enter__(self):
        self.sampler.start()
        return self

    def __exit__(self, *error):
        self.over.set()
        self.sampler.join()

    def due(self, user, share, percent):
        """The share, less its part of the time in which the account, which used `percent`, waited
        for a core. A thread that the throttle holds is not waiting, and excuses nothing."""
        # A cgroup's throttle leaves threads runnable. Its tests have a machine to themselves.
        if IN_CGROUP:
            return share
        runnable = sum(self.samples[user]) / len(self.samples[user])
        return share * (1 - max(runnable - percent / 100, 0))
