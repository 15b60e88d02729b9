"""The programs that open PAM sessions, and a probe that tells whether a process is confined."""

import contextlib
import os
import re
from pathlib import Path

from .commands import run, ssh, ssh_argv, start, su, wait_until
from .processes import Process, all_processes
from .terminal import Terminal

# A limit that no machine has by chance. Give it to the policy as max_open_files.
MARK = 321
PROBE = "cat /proc/self/status /proc/self/limits"


def confined(text):
    """Reads the output of PROBE. Half confined, or no output, is a failure."""
    filters = re.search(r"Seccomp_filters:\s+(\d+)", text)
    limits = re.search(r"Max open files\s+(\d+)\s+(\d+)", text)
    assert filters and limits, f"the probe did not run:\n{text}"
    filtered = int(filters[1]) > int(Process.read(os.getpid()).status["Seccomp_filters"])
    assert filtered == (limits.groups() == (str(MARK), str(MARK))), f"half confined:\n{text}"
    return filtered


def probe(pid):
    """What PROBE would print in that process."""
    return Path(f"/proc/{pid}/status").read_text() + Path(f"/proc/{pid}/limits").read_text()


def _sudo(option):
    def host(files, user, line):
        files.write("/etc/sudoers.d/test", f"Defaults {option}\n", 0o440)
        return Terminal(["sudo", "-u", user, "sh", "-c", line], cwd="/").finish()

    return host


def _doas(files, user, line):
    files.write("/etc/doas.conf", "permit nopass root\n", 0o400)
    return run(["doas", "-u", user, "sh", "-c", line], cwd="/")


def _login(files, user, line):
    files.write(f"/home/{user}/.bash_profile", f"{line}\nexit\n")
    terminal = Terminal(["login", "-f", user])
    result = terminal.finish()
    # util-linux's login first hangs the terminal up, which reads as its end.
    os.set_blocking(terminal.child_fd, False)
    with contextlib.suppress(OSError):
        while rest := os.read(terminal.child_fd, 1 << 16):
            result.out += rest.decode(errors="replace").replace("\r", "")
    return result


def _scheduled(daemon, line):
    """Runs a scheduler whose one job is due at once, until that job is over or refused."""
    log = Path("/var/log/syslog")
    before = log.stat().st_size
    Path("/srv/job").write_text(f"({line}) > /tmp/job.out 2>&1\n")
    job = start([daemon, "-f"])
    wait_until(lambda: f"({daemon}:session)".encode() in log.read_bytes()[before:], "the job")
    wait_until(lambda: all(p.parent != job.pid for p in all_processes()), "the job to end")
    job.terminate()
    job.finish()
    return run(["cat", "/tmp/job.out"])


def _cron(files, user, line):
    # Unlike any time of day, @reboot does not wait for the next minute.
    Path("/run/crond.reboot").unlink(missing_ok=True)
    files.write("/etc/crontab", f'MAILTO=""\n@reboot {user} sh /srv/job\n')
    return _scheduled("cron", line)


def _at(files, user, line):
    run("install -d -o daemon -g daemon -m 1770 /var/spool/cron/{atjobs,atspool}").ok()
    files.write("/var/spool/cron/atjobs/.SEQ", "0\n", 0o600, "daemon")
    run(["at", "-M", "now"], user=user, input="sh /srv/job\n").ok()
    return _scheduled("atd", line)


# Each is called as host(files, user, line), runs the shell line in a session, and gives a Result.
INTERACTIVE_HOSTS = {
    "ssh": lambda _, user, line: ssh(user, line),
    "ssh-t": lambda _, user, line: Terminal(ssh_argv(user, line, "-t")).finish(),
    "su": lambda _, user, line: su(user, line),
    "su-l": lambda _, user, line: su(user, line, "-"),
    "su-s": lambda _, user, line: su(user, line, "-s", "/bin/dash"),
    "su-P": lambda _, user, line: Terminal(["su", "-P", user, "-c", line], cwd="/").finish(),
    "runuser": lambda _, user, line: run(["runuser", "-u", user, "--", "sh", "-c", line], cwd="/"),
    "runuser-l": lambda _, user, line: run(["runuser", "-l", user, "-c", line]),
    "sudo": _sudo("!use_pty"),
    "sudo-pty": _sudo("use_pty"),
    "sudo-i": lambda _, user, line: run(["sudo", "-i", "-u", user, "sh", "-c", line]),
    "doas": _doas,
    "login": _login,
}
HOSTS = {**INTERACTIVE_HOSTS, "cron": _cron, "at": _at}
