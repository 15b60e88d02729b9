"""sandlock edit: a broken policy is never installed, and edits are never lost."""

import re
from pathlib import Path

import pytest

from support import Terminal, run, sandlock, start

GOOD = "sed -i s/99/77/"
BAD = "sed -i s/max_open_files/max_opn_files/"


@pytest.fixture(autouse=True)
def before(policy):
    policy.confine(max_open_files=99)
    return policy.path.read_text()


def edit(editor, *arguments, **how):
    return sandlock("edit", *arguments, env={"EDITOR": editor}, **how)


def kept_edits(result):
    assert result.status == 1
    return Path(re.search(r"edits are kept in (\S+)", result.text)[1]).read_text()


def test_a_valid_edit_keeps_owner_and_mode_and_leaves_nothing(policy, before):
    run(f"chgrp staff {policy.path}; chmod 640 {policy.path}").ok()
    edit(GOOD).ok()
    assert policy.path.read_text() == before.replace("99", "77")
    assert run(["stat", "-c", "%U:%G %a", policy.path]).ok() == "root:staff 640"
    assert [*Path("/etc").glob(".sandlock*"), *Path("/var/tmp").glob("sandlock*")] == []


@pytest.mark.parametrize(
    "editor, cause, typed",
    [
        (BAD, "did you mean max_open_files", "max_opn_files"),
        ("sed -i s/students/studnets/", "does not resolve", "studnets"),
        ('f() { echo "# half" >> $1; false; }; f', "the editor", "# half"),
    ],
)
def test_a_bad_edit_is_kept_aside(policy, before, editor, cause, typed):
    result = edit(editor)
    assert cause in result.err and typed in kept_edits(result)
    assert policy.path.read_text() == before


def test_no_change_installs_nothing(policy):
    inode = policy.path.stat().st_ino
    result = sandlock("edit", env={"VISUAL": "true", "EDITOR": "false"})
    assert result.status == 0 and "unchanged" in result.err
    assert policy.path.stat().st_ino == inode


def test_a_terminal_may_try_again(policy):
    editor = (
        f'f() {{ if grep -q opn "$1"; then {GOOD}\\;s/opn/open/ "$1"; else {BAD} "$1"; fi; }};f'
    )
    for answer, status, limit in ("n", 1, "99"), ("", 0, "77"):
        terminal = Terminal(["sandlock", "edit"], env={"EDITOR": editor})
        terminal.expect("Edit it again")
        terminal.sendline(answer)
        assert terminal.finish().status == status
        assert f"max_open_files = {limit}" in policy.path.read_text()


def test_a_drop_in_is_checked_with_the_rest(policy):
    policy.write("profiles = { p = {}; };")
    path = Path("/etc/sandlock.d/new.conf")
    rule = """echo 'rules = ({ users = ["student1"]; profile = "%s"; });' >"""
    edit(rule % "q", path).fails("unknown profile", status=1)
    assert not path.exists()
    edit(rule % "p", path).ok()
    assert path.stat().st_mode & 0o777 == 0o644


def test_a_link_stays_a_link(policy, files, before):
    real = files.write("/srv/policy", before)
    policy.path.unlink()
    policy.path.symlink_to(real)
    edit(GOOD).ok()
    assert policy.path.is_symlink() and "77" in real.read_text()


def test_two_editors_do_not_overwrite_each_other(policy):
    first = start(["sandlock", "edit"], env={"EDITOR": f"echo open; read go; {GOOD}"})
    first.read_line()
    second = edit(GOOD)
    assert second.status == 1 and "being edited by someone else" in second.err
    policy.confine(max_open_files=55)
    assert "77" in kept_edits(first.finish("\n"))
    assert "55" in policy.path.read_text()


def test_an_ordinary_user_edits_only_their_own_files(policy, files, before):
    result = edit(GOOD, user="staff1")
    assert result.status == 1 and "Permission denied" in result.err
    own = files.write("/home/staff1/own.conf", before, owner="staff1")
    run(["chgrp", "staff", own]).ok()
    edit(GOOD, own, user="staff1").ok()
    assert "77" in own.read_text() and policy.path.read_text() == before
