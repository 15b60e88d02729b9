"""Running commands: as root, as an ordinary user, or through a login."""

import json
import os
import pwd
import select
import subprocess
import time
from dataclasses import dataclass

# How long anything may take. It ends a hang; it is no measure of speed.
PATIENCE = 60


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def text(self):
        """Both streams."""
        return self.out + self.err

    def ok(self):
        """Asserts success, and returns the output without its surrounding white space."""
        assert self.status == 0, f"status {self.status}\n{self.text}"
        return self.out.strip()

    def fails(self, cause, status=None):
        """Asserts a failure that names its cause on either stream, and has that status if given."""
        failed = self.status != 0 if status is None else self.status == status
        assert failed and cause in self.text, f"status {self.status}\n{self.text}"


def wait_until(condition, what="the condition", timeout=30):
    """Polls until condition() is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.02)
    return value


def launch_arguments(command, user=None, env=None, cwd=None):
    """The argv, environment and folder that run a list or a bash command line, without PAM."""
    argv = ["bash", "-c", command] if isinstance(command, str) else [str(a) for a in command]
    account = pwd.getpwnam(user or "root")
    name, home = account.pw_name, account.pw_dir
    if user:
        ids = [f"--reuid={account.pw_uid}", f"--regid={account.pw_gid}", "--init-groups"]
        argv = ["setpriv", *ids, *argv]
    base = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "TERM": "dumb"}
    return argv, {**base, "HOME": home, "USER": name, "LOGNAME": name, **(env or {})}, cwd or home


class Job(subprocess.Popen):
    """A command in the background, with pipes on all three streams."""

    def read_line(self, timeout=PATIENCE):
        """The next line of its output."""
        line = b""
        while not line.endswith(b"\n"):
            assert select.select([self.stdout], [], [], timeout)[0], f"no line yet, only {line}"
            byte = self.stdout.read(1)
            assert byte, f"it ended after {line}: {self.finish()}"
            line += byte
        return line.decode().strip()

    def send_line(self, line=""):
        self.stdin.write(f"{line}\n".encode())

    def finish(self, input="", timeout=PATIENCE):
        """Sends the input, closes the pipe, and waits for the end."""
        try:
            streams = self.communicate(input.encode(errors="surrogateescape"), timeout)
        except subprocess.TimeoutExpired as late:
            self.kill()
            raise AssertionError(f"{late}\nout: {late.stdout}\nerr: {late.stderr}") from None
        return Result(self.returncode, *(s.decode(errors="surrogateescape") for s in streams))


def start(command, user=None, env=None, cwd=None):
    """Starts a Job. The clean-up after each test ends it."""
    argv, env, cwd = launch_arguments(command, user, env, cwd)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return Job(argv, bufsize=0, env=env, cwd=cwd, start_new_session=True, **pipes)


def run(command, user=None, env=None, cwd=None, input="", timeout=PATIENCE):
    return start(command, user, env, cwd).finish(input, timeout)


def ssh_argv(user, command=None, *options):
    return ["ssh", *options, "-l", user, "lab", *([] if command is None else [command])]


def ssh(user, command, *options, **how):
    return run(ssh_argv(user, command, *options), **how)


def su(user, command, *options, **how):
    return run(["su", *options, user, "-c", command], **{"cwd": "/", **how})


def sandlock(*arguments, **how):
    return run(["sandlock", *arguments], **how)


def sandlock_json(*arguments, **how):
    return json.loads(sandlock(*arguments, "--json", **how).ok())
