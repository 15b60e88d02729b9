"""The shipped class policy with one thing opened, and a login that outlasts changes on the host."""

import shlex

from .commands import Result, ssh_argv, start
from .config import libconfig
from .documents import TOP
from .images import make_system

# Runs each line of its input, and then prints the status.
_LOOP = 'echo ready; while read -r line; do bash -c "$line" 2>&1 < /dev/null; echo "\n=$?"; done'


def image_of_the_host():
    """Settings for a root image that borrows the host's programs, and has its own /etc."""
    image = make_system()
    (image / "var").mkdir()
    (image / "var/run").symlink_to("/run")
    return {"root": image, "binds": ["/usr:/usr"]}


def the_class(policy, **settings):
    """student.conf, and these settings in a rule of their own for the same group."""
    text = (TOP / "etc/examples/student.conf").read_text()
    more = libconfig({"groups": ["students"], **settings})
    policy.write(text.removesuffix(");\n") + f", {more}\n);\n")


def shell_under(wrapper=None, *options, user="student1", env=None):
    """Logs in, or runs the wrapper's command. Returns shell(line), whose `job` is that process."""
    line = f"bash -c {shlex.quote(_LOOP)}"
    if wrapper:
        job = start(f"{wrapper} {line}", user=user)
    else:
        job = start(ssh_argv(user, line, *options), env=env)
    assert job.read_line() == "ready"

    def shell(line):
        job.send_line(line)
        lines = []
        while not (said := job.read_line()).startswith("=") or not said[1:].isdigit():
            lines.append(said)
        return Result(int(said[1:]), "\n".join(lines), "")

    shell.job = job
    return shell
