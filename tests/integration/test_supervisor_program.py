"""The supervisor is a program of its own, which the helper and `sandlock run` must find."""

import os
import shutil
from pathlib import Path

import pytest
from support import run, sandlock, ssh, supervisors
from support.walls import hold

PROGRAM = Path("/usr/local/libexec/sandlock/sandlock-supervisor")
FOLDER = Path("/srv/build")
BESIDE = FOLDER / PROGRAM.name


@pytest.fixture
def uninstalled(files):
    """Returns a run by a copy of the command, with the only supervisor beside it."""
    FOLDER.mkdir(0o755)
    shutil.copy(shutil.which("sandlock"), FOLDER)
    shutil.copy(PROGRAM, FOLDER)
    files.remove(PROGRAM)
    return lambda **how: run([FOLDER / "sandlock", "run", "--", "echo", "ran"], cwd="/", **how)


def test_it_inherits_neither_the_helpers_code_nor_an_environment(policy):
    policy.confine(max_processes=20)
    hold("student1")
    assert {os.readlink(f"/proc/{each.pid}/exe") for each in supervisors()} == {str(PROGRAM)}
    assert {Path(f"/proc/{each.pid}/environ").read_bytes() for each in supervisors()} == {b""}


def test_it_does_nothing_for_a_person():
    run(f"{PROGRAM} < /dev/null").fails("the command is `sandlock`")


def test_without_it_logins_and_runs_are_refused(policy, files):
    policy.confine(max_processes=20)
    files.remove(PROGRAM)
    cause = f"install sandlock again: cannot run {PROGRAM}: No such file"
    ssh("student1", "echo ran").fails(cause)
    sandlock("run", "--", "echo", "ran").fails(cause)
    assert f"{PROGRAM} is missing" in sandlock("check").text
    assert not os.listdir("/run/sandlock")


def test_one_of_another_release_refuses(policy, files):
    policy.confine(max_processes=20)
    release = sandlock("--version").ok().split()[1]
    # The compiler may keep the number in pieces of four bytes.
    other = "9" + release[1:]
    changed = PROGRAM.read_bytes().replace(release[:4].encode(), other[:4].encode())
    files.write(PROGRAM, changed, 0o755)
    cause = f"is of release {other}, and its caller of {release}"
    ssh("student1", "echo ran").fails(cause)
    sandlock("run", "--", "echo", "ran").fails(cause)


@pytest.mark.parametrize("user", ["root", "student1"])
def test_a_command_that_is_not_installed_finds_it_beside_itself(uninstalled, user):
    assert uninstalled(user=user).ok() == "ran"
    for path in (FOLDER, FOLDER / "sandlock", BESIDE):
        shutil.chown(path, "student1")
    assert uninstalled(user=user).ok() == "ran"


@pytest.mark.parametrize(
    "spoil",
    [
        f"chown student1 {BESIDE}",
        f"chown student1 {FOLDER}",
        f"chmod g+w {BESIDE}",
        f"chmod 1777 {FOLDER}",
        f"mv {BESIDE} /srv/real && ln -s /srv/real {BESIDE}",
    ],
)
def test_root_runs_none_that_others_could_have_replaced(uninstalled, spoil):
    run(spoil).ok()
    uninstalled().fails(f"others could have replaced {BESIDE}")
