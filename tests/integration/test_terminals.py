"""max_terminals."""

import pytest
from support import login, run, ssh, ssh_argv, start
from support.walls import CONTAINER, as_student, python, way_in

# It ends by itself, whatever the cap does.
OPEN_ALL = """
import errno, os, sys
held = []
try:
    while len(held) < 100:
        held.append(os.open(sys.argv[1], os.O_RDWR | os.O_NOCTTY))
except OSError as error:
    print(len(held), errno.errorcode[error.errno])
else:
    print(len(held), "ok")
sys.stdin.read()
"""
BY_NAME = """
import ctypes, os
libc = ctypes.CDLL(None)
libc.ptsname.restype = ctypes.c_char_p
for _ in range(3):
    master = libc.posix_openpt(os.O_RDWR | os.O_NOCTTY)
    assert libc.grantpt(master) == 0 and libc.unlockpt(master) == 0
    slave = os.open(libc.ptsname(master), os.O_RDWR | os.O_NOCTTY)
    os.write(slave, b"x")
    assert os.read(master, 1) == b"x" and os.path.samefile(os.ttyname(slave), libc.ptsname(master))
"""
WALLS = [{}, {"fs_writable": ["~", "/tmp"]}, {"fs_writable": ["~"], "fs_base": "full"}]


def count(shell, path="/dev/ptmx"):
    return shell(python(OPEN_ALL, path) + " < /dev/null").ok()


@pytest.mark.parametrize("way", ["ssh", "run"])
def test_the_cap_holds_by_every_name_and_names_lead_to_the_right_terminal(policy, sshd, way):
    shell = way_in(way, policy, sshd)(max_terminals=5)
    for path in ("/dev/ptmx", "/dev/pts/ptmx", "/dev/pts/host/ptmx"):
        assert count(shell, path) == "5 ENOSPC"
    shell(python(BY_NAME)).ok()


def test_logins_share_it_and_others_keep_theirs(policy):
    policy.confine(max_terminals=5)
    greedy = start(ssh_argv("student1", python(OPEN_ALL, "/dev/ptmx")))
    assert greedy.read_line() == "5 ENOSPC"
    assert count(as_student) == "0 ENOSPC"
    assert login("student1").run("tty").ok().startswith("/dev/pts/")
    assert count(lambda line: ssh("student2", line)) == "5 ENOSPC"
    assert count(lambda line: ssh("staff1", line)) == "100 ok"
    policy.confine(max_terminals=8)
    assert count(as_student) == "3 ENOSPC"


@pytest.mark.parametrize("walls", WALLS, ids=str)
def test_the_logins_own_terminal_keeps_its_name(policy, walls):
    policy.confine(max_terminals=5, **walls)
    terminal = login("student1")
    name = terminal.run("tty").ok()
    assert terminal.run("echo $SSH_TTY > $(tty)").ok() == name
    assert run(["stat", "-c%U", name]).ok() == "student1"
    terminal.run(python(f"exec({BY_NAME!r})")).ok()
    terminal.sendline("TERM=xterm tmux new 'echo in $((6 * 7)) > $(tty); cat'")
    terminal.expect("in 42")


def test_it_needs_a_namespace(policy, sshd):
    container = sshd(wrapper=CONTAINER)
    policy.confine(max_terminals=5)
    assert "cannot enforce max_terminals" in as_student("true", container).text
    policy.confine(max_terminals=5, best_effort=["max_terminals"])
    assert count(lambda line: as_student(line, container)) == "100 ok"
