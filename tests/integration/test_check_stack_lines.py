"""The line that `check` advises for a PAM stack has the arguments of the other stacks."""

import re
from pathlib import Path

import pytest
from support import run, ssh
from support.findings import advice, findings, following
from support.hosts import MARK, PROBE, confined

BARE = "session required pam_sandlock.so"
USUAL = f"{BARE} exempt=@staff minimum_uid=1000 on_error=last_good"
RUNUSER = Path("/etc/pam.d/runuser")


@pytest.fixture(autouse=True)
def host(policy, pam):
    policy.confine(max_open_files=MARK, account_tools=["crontab"])
    pam.replace(USUAL)


def set_runuser(files, line):
    files.write(RUNUSER, re.sub(r".*pam_sandlock.*", line, RUNUSER.read_text()))


def runuser(user, command):
    return run(["runuser", "-u", user, "--", *command.split()], cwd="/")


def advised_lines(*arguments):
    fixes = [finding["fix"] or "" for finding in findings(*arguments)]
    return [line for fix in fixes for line in re.findall(r"`(session .*?sandlock.*?)`", fix)]


@pytest.mark.parametrize("line", ["", BARE, "session optional pam_sandlock.so"])
def test_a_typo_stops_no_system_account_after_the_fix(files, policy, line):
    set_runuser(files, line)
    (fixed,) = set(advised_lines())
    set_runuser(files, "")
    files.append(RUNUSER, f"{fixed}\n")
    assert fixed == USUAL and advised_lines() == []
    assert confined(runuser("student1", PROBE).ok())
    policy.write("rules = ( typo")
    assert runuser("daemon", "id -un").ok() == "daemon"


def test_every_kind_of_fix_has_them(files, pam):
    pam.replace()
    pam.append("login", USUAL)
    files.write("/etc/pam.d/bare", "session required pam_unix.so\n")
    files.append("/etc/ssh/sshd_config", "PAMServiceName bare\n")
    advice("PAMServiceName", "add `{}` to /etc/pam.d/bare")
    advice("way out", "end /etc/pam.d/cron with the same `{}` line{}")
    assert set(advised_lines()) == set(advised_lines("--login=student1")) == {USUAL}


def test_the_line_of_sshd_is_taken_with_its_brackets(files, pam):
    common = f"{BARE} [exempt=@staff,@domain admins]"
    pam.replace(common)
    set_runuser(files, "")
    files.write("/etc/pam.d/aaa", f"{BARE} exempt=staff1 debug\n")
    assert set(advised_lines()) == {common}


def test_a_line_that_is_only_optional_keeps_its_own(files):
    set_runuser(files, "session optional pam_sandlock.so exempt=staff1")
    assert advised_lines() == [f"{BARE} exempt=staff1"]


def test_a_line_too_long_to_print_is_not_cut_short(files, pam):
    pam.replace(f"{BARE} exempt=@staff{',staff1' * 80}")
    set_runuser(files, "")
    assert all(re.fullmatch(rf"{BARE} <the arguments at \S+:\d+>", x) for x in advised_lines())
    assert advised_lines()


def test_the_first_line_is_that_of_the_package(pam):
    pam.replace()
    profile = Path("/src/packaging/pam-configs/sandlock").read_text().splitlines()[-1]
    with following("sshd lacks", "add `{}` at the end of it{}") as (line, _):
        pam.append("sshd", line)
    assert line.split() == ["session", *profile.split()] and confined(ssh("student1", PROBE).ok())
