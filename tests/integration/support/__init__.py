"""What the integration tests are written with. The fixtures are in conftest.py."""

from .commands import Result, run, sandlock, sandlock_json, ssh, ssh_argv, start, su, wait_until
from .processes import Process, all_processes, processes, supervisors, the_process
from .terminal import Terminal, login

__all__ = [
    "Process",
    "Result",
    "Terminal",
    "all_processes",
    "login",
    "processes",
    "run",
    "sandlock",
    "sandlock_json",
    "ssh",
    "ssh_argv",
    "start",
    "su",
    "supervisors",
    "the_process",
    "wait_until",
]
