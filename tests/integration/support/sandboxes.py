"""Sandboxes to manage, and ways of looking at them."""

import contextlib
import os
import pwd
import signal
import time
from pathlib import Path

from .commands import run, sandlock, sandlock_json, ssh, ssh_argv, start, wait_until
from .processes import Process, processes, supervisors

MIB = 1 << 20
# The status of ssh when a signal has ended its command or its connection.
CUT_OFF = 255
# Its status when PAM would not open the session.
NO_SESSION = 254
# Says that it runs, and stays until its input ends.
HOLD = "echo ready; exec cat"
HOLD_SLOW_TO_RELEASE = """python3 -uc '
import mmap
pages = mmap.mmap(-1, 300 << 20, mmap.MAP_PRIVATE)
pages.madvise(mmap.MADV_NOHUGEPAGE)
pages[::4096] = bytes(len(pages) // 4096)
input("ready\\n")'"""


def hold(user, line=HOLD, *options):
    """A login in the background, once its command has said `ready`."""
    job = start(ssh_argv(user, line, *options))
    assert job.read_line() == "ready"
    return job


def hold_run(*arguments, user=None, line=HOLD):
    """The same for `sandlock run`."""
    job = start(["sandlock", "run", *arguments, "--", "sh", "-c", line], user=user)
    assert job.read_line() == "ready"
    return job


def echoes(job):
    """Whether the command of hold() still works."""
    job.send_line("there")
    return job.read_line() == "there"


def assert_ended(job, syslog, user, reason):
    """The supervisor has ended the login of this ssh client, for that reason."""
    syslog.wait(rf"event=end user={user} login=\d+ reason={reason} ")
    assert job.finish().status == CUT_OFF


def detached(command):
    """A shell line that leaves the command behind, in a session of its own."""
    return f"setsid -f {command} < /dev/null > /dev/null 2>&1"


def leave_job(user, command="sleep 300"):
    """Logs in and out, and returns the job that stays."""
    ssh(user, detached(command)).ok()
    return wait_until(lambda: processes(user, command.split()[0]), "the job")[0]


def alive(process):
    return Process.read(process.pid) is not None


def ends(process):
    """A process that is on its way out stays in /proc for a moment."""
    return wait_until(lambda: not alive(process), f"{process.name} to end", 5)


def listed(*arguments, **how):
    """`sandlock list`, by name."""
    return {entry["name"]: entry for entry in sandlock_json("list", *arguments, **how)}


def status(name, **how):
    """`sandlock status`, once the supervisor has answered in time."""

    def answered():
        entry = sandlock_json("status", name, **how)
        return entry if entry["state"] != "unresponsive" else None

    return wait_until(answered, "an answer")


def socket_of(user):
    return Path(f"/run/sandlock/{pwd.getpwnam(user).pw_uid}.sock")


def wait_gone(user):
    """Until neither a process nor the supervisor of the account's logins is left."""
    wait_until(lambda: not socket_of(user).exists() and not processes(user), f"{user} to end")


def wait_at_rest():
    """Until nothing writes to the state folder. The kernel unmounts an image in its own time."""
    wait_until(lambda: not supervisors(), "all sandboxes to end")
    for image in Path("/var/lib/sandlock/workspaces").glob("*/*/image"):
        wait_until(lambda: not run(["losetup", "-j", image]).ok(), "the image to be released")


def reload(policy, **settings):
    policy.confine(**settings)
    return sandlock("reload").ok()


def local_time(seconds_ahead):
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(time.time() + seconds_ahead))


def make_workdir(path="/srv/course"):
    Path(path).mkdir()
    Path(path, "task.txt").write_text("the task\n")
    return path


@contextlib.contextmanager
def hung(name, **how):
    """Stops a sandbox's supervisor for the time being. Yields its pid."""
    pid = status(name, **how)["supervisor_pid"]
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: Process.read(pid).status["State"][0] == "T", "the supervisor to stop")
        yield pid
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)
