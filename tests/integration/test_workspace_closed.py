"""What leaves a workspace is only what its account could read, and all of what it wrote."""

import json
import os
import pwd
import re
import shutil
import struct
from pathlib import Path

import pytest
from support import run, sandlock, ssh
from support.sandboxes import local_time
from support.walls import expect, hold
from test_workspace import COURSE, course, sandboxes_end, settings, snapshot, work  # noqa: F401
from test_workspace_transfer import both_stores, changed, commit, plain  # noqa: F401

# Each of these leaves the contents in the folder.
TRICKS = (
    "ln key linked && mv old moved && chmod +x README && touch -c readonly && mv src code && "
    "mv dir/file out && echo own | tee own code/own > dir/own"
)
OWN = {"own": "own\n", "code/own": "own\n", "dir/own": "own\n"}
FILES = "key old README readonly"


@pytest.fixture(autouse=True)
def more_files(course):  # noqa: F811
    run("mkdir dir && echo open | tee key dir/file dir/gone", cwd=COURSE).ok()


def set_acl(user, rights, *names, kind="access"):
    """Gives an account these rights (4 to read) on files of the folder, and keeps the others'."""
    for path in (Path(COURSE, name) for name in names):
        owner, group, other = (path.stat().st_mode >> shift & 7 for shift in (6, 3, 0))
        entries = [(1, owner, -1), (2, rights, pwd.getpwnam(user).pw_uid), (4, group, -1)]
        entries += [(16, group | rights, -1), (32, other, -1)]
        value = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
        os.setxattr(path, f"system.posix_acl_{kind}", value)


def fill():
    run(f"echo hush | tee {FILES} src/main.c src/hushed dir/file dir/hushed", cwd=COURSE).ok()


def export(*options):
    """The result, the files and the manifest's entry."""
    run("rm -rf /srv/out").ok()
    result = sandlock("workspace", "student1", "--export=/srv/out", "--manifest=/srv/m", *options)
    return result, snapshot("/srv/out"), json.loads(Path("/srv/m").read_text())["accounts"][0]


def assert_only_own_work_leaves(*options):
    for full in ([], ["--full"]):
        result, files, manifest = export(*full, *options)
        assert result.status == 0 and files.items() >= OWN.items()
        assert "hush" not in f"{result.text} {files} {manifest}"
        assert {entry["path"] for entry in manifest["files"]} == set(files)
        for name in ("linked", "moved", "README", "readonly", "out"):
            assert name in manifest["closed"]
            assert re.search(f"left out {name}: .* is closed to the account", result.err)
        assert "dir/gone" in manifest["deleted"]
    listing = sandlock("workspace", "student1", "--diff", *options)
    assert "A own" in listing.ok() and "hush" not in listing.text
    before = snapshot(COURSE)
    refusal = sandlock("workspace", "student1", "--commit", *options)
    assert refusal.status == 1 and "left out linked" in refusal.err
    assert snapshot(COURSE) == before


@pytest.mark.parametrize(
    "closing",
    [
        f"chmod 600 {FILES} && chmod 700 src dir",
        f"chmod 600 {FILES} && chmod 711 src dir",
        f"chgrp students {FILES} src dir && chmod g= {FILES} src dir",
        None,
        "chmod 700 .",
        "chmod 700 ..",
    ],
    ids=["mode", "unlisted", "group", "acl", "top", "above"],
)
def test_what_root_closes_later_does_not_leave(plain, closing):  # noqa: F811
    changed(f"{TRICKS} && rm dir/gone")
    fill()
    assert export()[1]["linked"] == "hush\n"
    try:
        if closing:
            run(closing, cwd=COURSE).ok()
        else:
            set_acl("student1", 0, *FILES.split(), "src", "dir")
        assert_only_own_work_leaves()
    finally:
        os.chmod("/srv", 0o755)


@both_stores
def test_nor_while_the_account_is_logged_in():
    hold("student1", f"cd {COURSE} && {TRICKS}")
    run(f"chmod 600 {FILES} && chmod 700 src dir", cwd=COURSE).ok()
    fill()
    result, files, manifest = export()
    assert files == OWN and "code" in manifest["closed"]
    assert "left out part of code: the folder that it came from is closed" in result.err


def test_denied_paths_do_not_leave_nor_open_under_another_name(plain, policy):  # noqa: F811
    changed(f"{TRICKS} && rm dir/gone")
    fill()
    os.symlink(COURSE, "/srv/current")
    os.rename(f"{COURSE}/src/hushed", f"{COURSE}/src/late")
    names = f"{FILES} src/main.c src/late dir".split()
    policy.confine(workdir=COURSE, fs_denied=[f"/srv/current/{name}" for name in names])
    assert_only_own_work_leaves()
    assert_only_own_work_leaves("--workdir", COURSE)
    read = work("cat linked moved out code/*")
    assert "hush" not in read.out and "code/late: Permission denied" in read.err
    expect(work, {"open('code/late')": "EACCES", "open('code/own')": "ok"})
    sandboxes_end()

    # The rule has gone, as an exam's does. What it denied stays out.
    policy.confine()
    assert_only_own_work_leaves()
    policy.confine(workdir=COURSE)
    assert export()[1]["linked"] == work("cat linked").out == "hush\n"


def test_a_denial_that_is_lifted_opens_in_the_next_login(policy):
    policy.confine(workdir=COURSE)
    changed("mv old moved")
    policy.confine(workdir=COURSE, fs_denied=[f"{COURSE}/key"])
    hold("student1")
    expect(work, {"open('key')": "EACCES"})
    assert "key" not in export("--full")[1]
    policy.confine(workdir=COURSE)
    assert work("cat key").ok() == "open"


def test_after_an_exam_its_closed_folder_is_collected_whole(policy):
    standing = {"groups": ["students"], "fs_denied": [COURSE]}
    exam = {"groups": ["students"], "final": True, "workdir": COURSE}
    policy.rules(standing, exam)
    changed("mv key answer")
    policy.rules(standing, exam | {"until": local_time(-60)})
    result, files, _ = export("--full")
    assert result.status == 0 and (files["answer"], files["README"]) == ("open\n", "task\n")


def test_before_the_first_login_a_whole_export_has_only_what_is_open(policy):
    policy.confine(workdir=COURSE, fs_denied=[f"{COURSE}/dir"])
    set_acl("student1", 0, "key")
    assert set(export("--full")[1]) == {"README", "link", "old", "readonly", "src/main.c", "team"}


def test_a_file_whose_original_is_gone_fails_the_export_by_name(plain):  # noqa: F811
    changed("mv key moved && echo own > own")
    os.unlink(f"{COURSE}/key")
    result, files, _ = export()
    assert result.status == 1 and "moved: it was never written, and its original is" in result.err
    assert files == {"own": "own\n"}


def test_what_the_account_has_locked_or_put_in_a_closed_files_place_is_its_own(plain):  # noqa: F811
    changed("mv dir locked && echo own > locked/own && chmod 0 locked/own locked")
    changed("rm -f solution && touch solution")
    wanted = {"locked/own": "own\n", "locked/file": "open\n", "locked/gone": "open\n"}
    assert export()[1] == wanted | {"solution": ""}


@pytest.mark.parametrize(
    "theirs, said",
    [
        ("echo x > dir/new", "dir/new would be put where they have no access"),
        ("rm dir/gone", "dir/gone would be lost"),
        ("echo x >> key", "key would be lost"),
        ("rm -r open", "open/key would be lost"),
    ],
)
@pytest.mark.parametrize("by", ["acl", "fs_denied"])
def test_a_commit_changes_nothing_that_is_closed(plain, policy, theirs, said, by):  # noqa: F811
    run("mkdir open && touch open/key", cwd=COURSE).ok()
    changed(theirs)
    closed = [f"{COURSE}/{name}" for name in ("dir", "key", "open/key")]
    if by == "acl":
        set_acl("student1", 0, *closed)
    else:
        policy.confine(workdir=COURSE, fs_denied=closed)
    before, result = snapshot(COURSE), commit()
    assert result.status == 1 and said in result.err and snapshot(COURSE) == before


def test_a_commit_opens_nothing_to_more_readers(plain):  # noqa: F811
    run(
        "chgrp staff . && cp -p team renamed && chown staff1 team && chmod 600 key", cwd=COURSE
    ).ok()
    set_acl("student3", 4, ".", kind="default")
    set_acl("student1", 4, "key")
    set_acl("student2", 0, "old")

    def permissions():
        names = ["team", "key", "old", "readonly"]
        paths = [Path(COURSE, name) for name in names]
        acls = [[os.getxattr(path, name) for name in os.listxattr(path)] for path in paths]
        return run(["stat", "-c%a %U:%G", *paths]).ok(), acls

    before = permissions()
    changed(
        "echo mine | tee -a team key old readonly README > new && chmod 644 team key new && "
        "chmod +x README && ln team second && mv renamed moved"
    )
    commit().ok()
    assert permissions() == before and snapshot(COURSE)["key"] == "open\nmine\n"
    modes = run("stat -c '%a %U:%G' README new moved", cwd=COURSE).ok().splitlines()
    assert modes == ["755 root:root", "644 root:staff", "600 root:staff"]


@pytest.mark.parametrize("mode", [0o664, 0o666, 0o775])
def test_a_commit_takes_no_right_from_a_files_other_writers(plain, mode):  # noqa: F811
    for name in ("key", "old"):
        os.chmod(f"{COURSE}/{name}", mode)
    set_acl("student2", 6, "old")
    acl = os.getxattr(f"{COURSE}/old", "system.posix_acl_access")
    changed("echo mine | tee -a key old README && chmod 666 README")
    commit().ok()
    assert os.getxattr(f"{COURSE}/old", "system.posix_acl_access") == acl
    assert run("stat -c %a key README", cwd=COURSE).ok().split() == [f"{mode:o}", "644"]


def write_to_late_entries(making, writing):
    """Root adds to the folder during a login. The overlay copies such entries up as root's."""
    held = hold("student1")
    making()
    work(writing).ok()
    held.finish()
    sandboxes_end()


@both_stores
def test_work_in_what_was_added_late_outlasts_the_accounts_group():
    def add():
        run(
            "install -d -m 2770 -g students part2 && mkdir -m 1733 drop && echo late > late && "
            "echo hush | tee part2/task > drop/other && chgrp students late && chmod 660 late",
            cwd=COURSE,
        ).ok()

    write_to_late_entries(add, "echo own | tee -a part2/answer drop/answer late")
    run("gpasswd -d student1 students").ok()
    result, files, _ = export()
    assert result.status == 0
    assert files == {"part2/answer": "own\n", "drop/answer": "own\n", "late": "late\nown\n"}
    assert "hush" not in str(export("--full")[1])
    refusal = commit()
    assert refusal.status == 1 and "part2/answer would be put where" in refusal.err
    assert export()[1] == files


@pytest.mark.parametrize("by", ["mode", "acl"])
def test_a_file_that_was_written_but_never_readable_is_kept_back_and_kept(plain, by):  # noqa: F811
    def add():
        run(f"echo hush > log && chmod {622 if by == 'mode' else 660} log", cwd=COURSE).ok()
        if by == "acl":
            set_acl("student1", 2, "log")

    write_to_late_entries(add, "echo own | tee -a log own && ! cat log")
    result, files, _ = export()
    assert result.status == 1 and files == {"own": "own\n"}
    assert "left out log: the account wrote to it, but may not read it" in result.err
    refusal = commit()
    assert refusal.status == 1 and "left out log" in refusal.err
    assert "have not been exported" in sandlock("remove", "student1").err
    stored = Path(sandlock("workspace", "student1").ok(), "data/upper/log")
    assert stored.read_text() == "hush\nown\n"


def test_a_policy_that_fails_gives_out_only_what_was_written(policy):
    rule = {"users": ["student1"], "workdir": COURSE}
    denying = rule | {"fs_denied": [f"{COURSE}/%u.key"]}
    broken = {"groups": ["gone"], "max_processes": 9}
    run("echo open > student1.key", cwd=COURSE).ok()
    policy.rules(rule)
    changed("echo own | tee own README")
    written = {"own": "own\n", "README": "own\n"}
    policy.rules(rule, broken)
    result, files, _ = export("--workdir", COURSE)
    assert result.status == 0 and files == written and "gone" in result.err
    export("--workdir", COURSE, "--full")[0].fails("is incomplete", status=1)
    refusal = sandlock("workspace", "student1", "--workdir", COURSE, "--commit")
    assert refusal.status == 1 and "mend the policy" in refusal.err

    # No login has seen this denial, so the workspace has not stored it.
    policy.rules(rule)
    changed("ln student1.key linked")
    run("echo hush > student1.key", cwd=COURSE).ok()
    policy.rules(denying, broken)
    result, files, _ = export("--workdir", COURSE)
    assert result.status == 1 and files == written and "left out linked" in result.err
    policy.rules(rule)
    assert export()[1]["linked"] == "hush\n"


def test_an_account_that_has_become_exempt_keeps_its_last_denials(policy):
    rule = {"users": ["student1"], "workdir": COURSE}
    policy.rules(rule)
    changed("ln key linked")
    policy.rules(rule | {"fs_denied": [f"{COURSE}/key"]})
    changed("true")
    policy.rules(rule | {"exempt": True})
    assert export()[2]["closed"] == ["key", "linked"]


def test_a_manager_collects_no_more(policy, files):
    line = f"%staff ALL = (root) NOPASSWD: {shutil.which('sandlock')} manage *\n"
    files.write("/etc/sudoers.d/sandlock", line, 0o440)
    policy.confine(workdir=COURSE, managers=["staff1"])
    changed(TRICKS)
    run(f"chmod 600 {FILES} && chmod 700 src dir", cwd=COURSE).ok()
    fill()
    result = ssh("staff1", "sudo -n sandlock manage collect student1 > all.tar && tar xf all.tar")
    assert result.status == 0 and "left out linked" in result.err
    assert snapshot("/home/staff1/work") == OWN
