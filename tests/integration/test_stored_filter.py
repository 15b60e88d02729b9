"""A login's seccomp filter is compiled once, and the stored copy is never trusted blindly."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support import run, su, supervisors, wait_until

FOLDER = Path("/var/lib/sandlock/.filters")
# mkdir is in deny_syscalls or not; unshare is always in the built-in list.
PROBE = "mkdir made 2>&1 && rmdir made && echo made; unshare -U true 2>&1; nproc"
REFUSED = "Operation not permitted"


def copies():
    return {copy.name: (copy.stat().st_ino, copy.stat().st_ctime_ns) for copy in FOLDER.iterdir()}


def log_in():
    """Whether mkdir works. The rest of the filter must hold."""
    made, unshared, cores = su("student1", f"cd; {PROBE}").ok().splitlines()
    assert REFUSED in unshared and cores == "1" and (made == "made" or REFUSED in made)
    wait_until(lambda: not supervisors(), "the sandbox to end")
    return made == "made"


@pytest.fixture
def confine(policy):
    def confine(*denied):
        policy.confine(fs_writable=["~"], num_cpus=1, cpu_cores=[0], deny_syscalls=denied)

    shutil.rmtree(FOLDER, ignore_errors=True)
    yield confine
    shutil.rmtree(FOLDER, ignore_errors=True)


def test_it_is_stored_once_and_an_edit_binds_the_next_login(confine):
    confine()
    assert log_in()
    stored = copies()
    assert len(stored) == 1 and log_in() and copies() == stored
    run(["ls", FOLDER], user="student1").fails("Permission denied")
    confine("mkdir", "mkdirat")
    assert not log_in()
    confine()
    assert log_in()


def test_a_copy_that_is_damaged_or_of_other_rules_is_made_again(confine):
    confine()
    assert log_in()
    (lenient,) = (copy.read_bytes() for copy in FOLDER.iterdir())
    shutil.rmtree(FOLDER)
    confine("mkdir", "mkdirat")
    assert not log_in()
    (copy,) = FOLDER.iterdir()
    good = copy.read_bytes()
    flipped = good[:-2] + bytes([good[-2] ^ 0x7A]) + good[-1:]
    for damaged in (b"", good[:-8], good + bytes(8), flipped, lenient):
        copy.write_bytes(damaged)
        assert not log_in() and copy.read_bytes() == good


def test_only_a_copy_that_is_roots_alone_is_used(confine):
    confine()
    assert log_in()
    (copy,) = FOLDER.iterdir()
    for spoil in (lambda: shutil.chown(copy, "sandlock"), lambda: copy.chmod(0o666)):
        spoil()
        assert log_in() and (copy.stat().st_uid, copy.stat().st_mode & 0o777) == (0, 0o600)
    shutil.chown(FOLDER, "sandlock")
    os.unlink(copy)
    assert log_in() and not copies()


def test_each_login_draws_its_own_key(confine):
    confine()
    keys = set()
    for _ in range(3):
        line = "strace -f -qq -e trace=seccomp -v -o /dev/stdout runuser -u student1 true"
        filters = [call for call in run(line, cwd="/").ok().splitlines() if "NEW_LISTENER" in call]
        keys.add(frozenset(re.findall(r"BPF_JEQ, (0x[0-9a-f]+)", "".join(filters))))
    assert len(keys) == 3 and len(copies()) == 1
