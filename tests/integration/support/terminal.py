"""Programs on a terminal."""

import re
import sys

import pexpect

from .commands import PATIENCE, Result, launch_arguments, ssh_argv

# The digits tell the prompt from the echo of the line that sets it.
PROMPT = re.compile(r"<<(\d+)>> ")
# After an edit of the policy this comes at any moment, even in the middle of an echo.
OLD_WALLS = re.compile(r"\nsandlock: the policy has changed, and this shell keeps .*\n")


class Terminal(pexpect.spawn):
    """A command on a new terminal. A failed test shows everything that it printed."""

    def __init__(self, command, user=None, env=None, cwd=None):
        argv, env, cwd = launch_arguments(command, user, env, cwd)
        how = {"encoding": "utf-8", "codec_errors": "replace", "dimensions": (50, 500)}
        super().__init__(argv[0], argv[1:], PATIENCE, env=env, cwd=cwd, **how)
        self.delaybeforesend = None
        self.logfile_read = sys.stdout

    def shell(self):
        """Waits for the shell and gives it a known prompt. What came before is in `greeting`."""
        self.expect(r"[$#] $")
        self.greeting = self.before
        self.run("unset PROMPT_COMMAND HISTFILE; PS1='<<$?>> '")
        return self

    def prompt(self, timeout=PATIENCE):
        """Waits for the next prompt. The Result has the shell's $? and what was printed."""
        self.expect(PROMPT, timeout)
        return Result(int(self.match[1]), self.before.replace("\r", ""), "")

    def run(self, line, timeout=PATIENCE):
        """Types a line at the shell. The Result leaves out its echo, and OLD_WALLS."""
        self.sendline(line)
        result = self.prompt(timeout)
        result.out = OLD_WALLS.sub("", result.out).partition("\n")[2]
        return result

    def finish(self, timeout=PATIENCE):
        """Waits for the command to end."""
        self.expect(pexpect.EOF, timeout)
        status = self.wait()
        status = -self.signalstatus if status is None else status
        return Result(status, self.before.replace("\r", ""), "")


def login(user, *options):
    """An interactive ssh login, at its prompt."""
    return Terminal(ssh_argv(user, None, *options)).shell()
