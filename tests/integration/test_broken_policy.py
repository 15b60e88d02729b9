"""A fault in the policy frees nobody: not under on_error=last_good, and not by an empty file."""

import os
from pathlib import Path

import pytest
from support import run, sandlock, ssh, su

ETC = Path(__file__).parents[2] / "etc"
STUDENT = (ETC / "examples/student.conf").read_text()
EXAM = (ETC / "examples/exam.conf").read_text()
CLASS_FILE = "/etc/sandlock.d/student.conf"
EXAM_FILE = "/etc/sandlock.d/exam.conf"
GROUPS = 'groups = [ "students" ];'
PROBE = "grep -c 'NoNewPrivs:.1' /proc/self/status; true"


def outcome(user, cause="which the last good policy does not", way=su):
    result = way(user, PROBE)
    if result.status == 0:
        return {"1": "confined", "0": "free"}[result.out.strip()]
    assert "the policy is wrong" in result.text and cause in result.text
    return "refused"


def changed(text, old, new):
    assert old in text
    return text.replace(old, new, 1)


@pytest.fixture
def installed(policy, pam):
    """The last good policy is the one that confines nobody."""
    pam.arguments("on_error=last_good")
    policy.write((ETC / "sandlock.conf").read_text())
    assert outcome("student1") == "free"


@pytest.fixture
def term(installed, files):
    files.write(CLASS_FILE, STUDENT)
    run("groupadd -U student1 exam && mkdir /srv/exam").ok()
    sandlock("reload").ok()


def test_a_new_file_with_a_slip_refuses_those_whom_it_names(installed, files):
    uid = run("id -u student1").ok()
    slips = [
        ("max_memory ", "max_memroy "),
        ('"1G"', "1G"),
        ('"1G"', '"1G'),
        ('profile = "classroom"', 'profile = "class"'),
        ("  };\n};", "};"),
        ("rules = (", "rule = ("),
        ("rules = (", "/* rules = ("),
        ("{ " + GROUPS, GROUPS),
        (GROUPS, 'grops = [ "students" ];'),
        (GROUPS, 'who = "@students";'),
        (GROUPS, 'groups [ "students" ];'),
        (GROUPS, "groups = [ students ];"),
        (GROUPS, 'groups = [ "students ];'),
        (GROUPS, "groups = [ “students” ];"),
        (GROUPS, 'groups = [ "stud*" ];;'),
        (GROUPS, 'users = [ "student2, student1" ];'),
        (GROUPS, f'uid = "{uid}";'),
    ]
    texts = [changed(STUDENT, *slip) for slip in slips] + [STUDENT.encode("utf-16")]
    for slip, text in zip(slips + ["UTF-16"], texts):
        files.write(CLASS_FILE, text)
        assert (outcome("student1"), outcome("staff1")) == ("refused", "free"), slip


def test_the_log_and_the_commands_tell_the_same(installed, files, syslog):
    files.write(CLASS_FILE, changed(STUDENT, "max_memory ", "max_memroy "))
    cause = f"{CLASS_FILE} may be meant to confine this account"
    assert outcome("student1", cause, ssh) == "refused"
    syslog.wait(f"refused user=student1: .*max_memroy.*{cause}")
    assert not syslog.lines("using the last good policy")
    explained = sandlock("explain", "student1")
    assert explained.status == 1 and f"logins of student1 are refused: {cause}" in explained.err
    assert "staff1 is not confined" in sandlock("explain", "staff1").ok()
    assert f"{CLASS_FILE} may concern @students;" in sandlock("check").out
    for command in "check", "reload":
        result = sandlock(command)
        assert result.status == 1 and "or are refused where the broken files" in result.text
    files.write(CLASS_FILE, STUDENT)
    assert outcome("student1", way=ssh) == "confined"


@pytest.mark.parametrize(
    "fault",
    [
        f": > {CLASS_FILE}",
        f"head -c 700 {ETC}/examples/student.conf > {CLASS_FILE}",
        f"ln -s /nowhere {CLASS_FILE}",
        f"truncate -s 5M {CLASS_FILE}",
        "rm /etc/sandlock.conf",
        f"echo '@include \"/root/class\"' > {CLASS_FILE}",
        f"echo 'rules = ({{ groups = [\"studnets\"]; x = 1; }});' > {CLASS_FILE}",
        f"echo 'rules = ({{ max_cpu = 100; }});' > {CLASS_FILE}",
    ],
    ids=["empty", "cut", "unreadable", "large", "missing", "include", "misspelt", "nameless"],
)
def test_a_file_that_does_not_say_whom_it_concerns_frees_nobody(installed, files, fault):
    files.write(
        "/etc/sandlock.d/others.conf",
        'rules = ({ users = ["student2"]; }, { users = ["student3"]; exempt = true; });',
    )
    sandlock("reload").ok()
    run(fault).ok()
    found = [outcome(user) for user in ("student1", "student2", "student3")]
    assert found == ["refused", "confined", "free"]
    assert run("runuser -u daemon true").status == 0


def test_a_slip_in_the_class_file_keeps_the_class_confined(term, files):
    for slip in ("max_memory ", "max_memroy "), (GROUPS, 'grops = [ "students" ];'), ("\n);", ""):
        files.write(CLASS_FILE, changed(STUDENT, *slip))
        assert (outcome("student1"), outcome("staff1")) == ("confined", "free"), slip
    files.write(CLASS_FILE, changed(STUDENT, GROUPS, 'groups = [ "students" "staff" ];'))
    assert (outcome("student1"), outcome("staff1")) == ("confined", "refused")


def test_an_exam_that_does_not_load_refuses_its_candidates_alone(term, files):
    for slip in ("network ", "netwrok "), ("final", "fnal"), ('"exam";\n', '"exam"; };\n'):
        files.write(EXAM_FILE, changed(EXAM.replace("A final rule", "It"), *slip))
        assert outcome("student1", "put this account in an exam") == "refused", slip
        assert (outcome("student2"), outcome("staff1")) == ("confined", "free"), slip
    files.write(EXAM_FILE, EXAM)
    files.write(CLASS_FILE, STUDENT + "}")
    assert (outcome("student1"), outcome("student2")) == ("refused", "confined")


def test_an_exam_that_is_moved_refuses_and_one_that_has_begun_goes_on(term, files):
    begun = changed(EXAM, "2099-01-15 09:00", "2020-01-15 09:00")
    files.write(EXAM_FILE, EXAM)
    sandlock("reload").ok()
    files.write(EXAM_FILE, changed(EXAM, "network ", "netwrok "))
    assert outcome("student1") == "confined"
    files.write(EXAM_FILE, begun + "}")
    assert outcome("student1") == "refused"
    files.write(EXAM_FILE, begun)
    sandlock("reload").ok()
    files.write(EXAM_FILE, changed(begun, "11:00", "11:300"))
    assert ssh("student1", "echo answer > /srv/exam/mine && cat /srv/exam/mine").ok() == "answer"


def test_an_exemption_holds_for_as_long_as_the_files_have_it(installed, policy):
    everyone = {"users": ["*"], "max_cpu": 100}
    admins = {"groups": ["staff"], "exempt": True}
    policy.rules(everyone, admins, {"users": ["student2"], "enforce": False})
    sandlock("reload").ok()
    policy.rules({**everyone, "max_cpuu": 200}, admins)
    found = [outcome(user) for user in ("student1", "student2", "staff1")]
    assert found == ["confined", "refused", "free"]
    policy.rules({**everyone, "max_cpuu": 200})
    assert outcome("staff1") == "refused"


PROFILES = """profiles = {
  free = { exempt = true; }; trial = { enforce = false; }; closed = { deny_login = "Closed."; };
  real = { max_cpu = 100; };
};
"""


def outcomes_after(policy, good, *edits):
    """For each edit, which also breaks the file: the outcomes of student1, student2 and staff1."""
    policy.write(good)
    sandlock("reload").ok()
    for edit in edits:
        policy.write(changed(good, *edit) + "}")
        yield " ".join(outcome(user) for user in ("student1", "student2", "staff1"))


def test_a_change_ends_the_sparing_by_a_profile_or_the_defaults(installed, policy):
    rules = """rules = ({ users = ["student1"]; profile = "free"; },
        { users = ["student2"]; profile = "trial"; });"""
    edits = ('= "free"', '= "real"'), ('= "trial"', '= "rael"'), ("exempt = true;", "")
    found = [row.split() for row in outcomes_after(policy, PROFILES + rules, *edits)]
    assert [[word == "refused" for word in row] for row in found] == [
        [True, False, False],
        [False, True, False],
        [True, False, False],
    ]
    good = 'defaults = { exempt = true; }; rules = ({ groups = ["students"]; });'
    edits = ("true", "flase"), ("});", '}, { users = ["student1"]; exmpt = false; });')
    assert list(outcomes_after(policy, good, *edits)) == [
        "refused refused free",
        "refused free free",
    ]


@pytest.mark.parametrize("whom", ['users = ["*"]', GROUPS[:-1]])
def test_a_change_to_a_profile_concerns_those_who_get_it(installed, policy, whom):
    admins = ', { groups = ["staff"]; profile = "free"; }' * ("*" in whom)
    good = f'{PROFILES} rules = ({{ {whom}; profile = "real"; }}{admins});'
    for slip in "max_memroy = 1;", 'env_kep = ["LC_*", "*"];', 'net_alow = ["*.example.org"];':
        edit = "max_cpu", f"{slip} max_cpu"
        assert list(outcomes_after(policy, good, edit)) == ["confined confined free"], slip


def test_a_closer_sparing_outlasts_a_slip_in_a_trial_for_everyone(installed, policy):
    rules = """rules = ({ users = ["*"]; max_open_files = 99; enforce = false; },
        { groups = ["staff"]; exempt = true; }, { users = ["student1"]; profile = "free"; },
        { groups = ["students"]; exempt = true; }, { users = ["student2"]; exempt = false; });"""
    edit = "max_open_files", "max_open_fils"
    assert list(outcomes_after(policy, PROFILES + rules, edit)) == ["free refused free"]


def test_a_group_does_not_use_the_profile_that_has_its_name(installed, policy):
    good = """profiles = { staff = { max_cpu = 100; }; };
        rules = ({ groups = ["staff"]; exempt = true; },
        { users = ["student1"]; profile = "staff"; exempt = true; });"""
    assert list(outcomes_after(policy, good, ("max_cpu", "max_cpuu"))) == ["refused free free"]


def test_a_closure_counts_wherever_it_is_written(installed, policy):
    good = PROFILES + 'rules = ({ users = ["student1"]; profile = "real"; }, { %s });' % GROUPS
    edits = [
        ("max_cpu", 'deny_login = "Closed."; max_cpu'),
        ("max_cpu", 'not_aftre = "2020-01-01 00:00"; max_cpu'),
        ('= "real"', '= "closed"'),
        ("rules", 'defaults = { deny_login = "Closed."; }; rules'),
        ("rules", "defaults = { max_cpu = 50; }; rules"),
    ]
    assert list(outcomes_after(policy, good, *edits)) == ["refused confined free"] * 3 + [
        "refused refused free",
        "confined confined free",
    ]


@pytest.mark.parametrize("path", ["/etc/sandlock.conf", CLASS_FILE])
def test_an_empty_file_is_an_error_and_a_comment_mends_it(policy, pam, files, path):
    pam.arguments("")
    policy.write("# Nobody.\n")
    cause = f"{path}:1: the file is empty"
    for blank in b"", bytes(4096), b" \r\n\t\n", b"\xef\xbb\xbf\n":
        files.write(path, blank)
        for command in "check", "reload", "edit":
            arguments = [path] if command == "edit" else []
            result = sandlock(command, *arguments, env={**os.environ, "VISUAL": "true"})
            assert result.status == 1 and cause in result.text, (blank, command)
            assert "put a comment (#) in it" in result.text
            if blank:
                break
    files.write(path, b"")
    assert outcome("student1", cause, ssh) == "refused"
    files.write(path, "#")
    assert outcome("student1", way=ssh) == "free"


def test_edit_installs_no_empty_file(policy, files):
    policy.confine(max_cpu=100)
    before = policy.path.read_text()
    editor = files.write("/srv/editor", '#!/bin/sh\n: > "$1"\n', mode=0o755)
    result = sandlock("edit", env={**os.environ, "VISUAL": str(editor)})
    assert result.status == 1 and "the file is empty" in result.err
    assert policy.path.read_text() == before
