"""Ways into a sandbox and probes of its walls."""

import base64
import contextlib
import shlex

from .commands import run, ssh, ssh_argv, start, su

# Root without CAP_SYS_ADMIN, as in a plain container.
CONTAINER = ["setpriv", "--bounding-set=-sys_admin"]
# The kernel gives no user namespace to a process in a chroot.
CHROOT = ["unshare", "-m", "sh", "-c", 'mount --rbind / /mnt && exec chroot /mnt "$@"', "-"]

_ATTEMPTS = """
import errno, os, sys
from socket import *
for statement in sys.argv[1:]:
    try:
        exec(statement)
        print("ok")
    except OSError as error:
        print(errno.errorcode[error.errno])
"""


def python(code, *arguments):
    """A shell line that runs Python code."""
    return shlex.join(["/usr/bin/python3", "-uc", code, *map(str, arguments)])


def attempts(shell, statements):
    """Runs each Python statement through shell(line). Its outcome is "ok" or an errno's name."""
    program = base64.b64encode(_ATTEMPTS.encode()).decode()
    # On one line, so that it can be typed at a terminal.
    return (
        shell(python(f"import base64; exec(base64.b64decode('{program}'))", *statements))
        .ok()
        .split()
    )


def expect(shell, outcomes):
    assert dict(zip(outcomes, attempts(shell, outcomes))) == outcomes


def as_student(line, *options):
    return ssh("student1", line, *options)


def hold(user, line="true", *options):
    """A login that runs the line, and then stays until its input is closed."""
    job = start(ssh_argv(user, f"{line} && echo ready && exec cat", *options))
    assert job.read_line() == "ready"
    return job


def run_flags(settings):
    flags = []
    for key, value in settings.items():
        if isinstance(value, list) and key.startswith(("cpu", "tcp", "gpu")):
            value = ",".join(map(str, value)) or "none"
        for item in value if isinstance(value, list) else [value]:
            text = str(item).lower() if isinstance(item, bool) else item
            flags.append(f"--{key.replace('_', '-')}={text}")
    return flags


def way_in(way, policy, sshd):
    """Returns confine(**settings), which returns a shell(line) for student1 with those settings."""

    def confine(**settings):
        if not way.startswith("run"):
            policy.confine(**settings)
        if way == "su":
            return lambda line: su("student1", line, "-")
        if way in ("ssh", "container"):
            options = [sshd(wrapper=CONTAINER)] if way == "container" else []
            return lambda line: as_student(line, *options)
        argv = ["sandlock", "run", *run_flags(settings), "--", "bash", "-c"]
        if way == "run":
            return lambda line: run([*argv, line], user="student1")
        become = ["setpriv", "--reuid=student1", "--regid=student1", "--init-groups"]
        return lambda line: run([*CHROOT, *become, "env", "HOME=/home/student1", *argv, line])

    return confine


@contextlib.contextmanager
def stand_in_gpus():
    """Four NVIDIA cards, as nodes that are really /dev/null. Yields every node's name."""
    names = ["nvidiactl", "nvidia-uvm"]
    for n in range(4):
        names += [f"nvidia{n}", f"dri/card{n}", f"dri/renderD{128 + n}"]
    run(f"mkdir dri && for name in {' '.join(names)}; do cp -a null $name; done", cwd="/dev").ok()
    try:
        yield names
    finally:
        run("rm -r /dev/dri /dev/nvidia*").ok()


def gpus_seen(shell):
    """The GPU nodes that can be opened, for reading or for writing."""
    line = "cd /dev; for n in nvidia{ctl,-uvm,{0..3}} dri/{card{0..3},renderD{128..131}}; do "
    return set(shell(line + "(true < $n || true >> $n) 2>&- && echo $n; done; true").ok().split())
