"""Accounts in several courses, and courses that end. tests/site has the same with a directory."""

import re

import pytest
from support import run, sandlock, sandlock_json, ssh, su
from support.findings import following, levels, matching
from support.sandboxes import hold

CLASS = {"groups": ["students"], "max_open_files": 100}
OS, DB = {"groups": ["os"]}, {"groups": ["db"]}
GIB = 1 << 30


@pytest.fixture(autouse=True)
def courses():
    run(
        "groupadd -g 61001 -U student1,student2 os && groupadd -g 61002 -U student1,student3 db"
    ).ok()


def open_files(user):
    return su(user, "ulimit -n").ok()


def metrics():
    text = sandlock("list", "--prometheus").ok()
    return dict(re.findall(r"(?m)^sandlock_policy_(valid|lapsed_groups) (\d+)", text))


def test_two_courses_never_lower_each_other(policy):
    policy.rules(
        {**OS, "at_least": {"max_open_files": 400, "max_memory": "4G"}},
        {**DB, "at_least": {"max_open_files": 150, "max_memory": "1500M"}},
        {**CLASS, "max_memory": "1G"},
    )
    assert [open_files(user) for user in ("student1", "student3")] == ["400", "150"]
    memory = sandlock_json("explain", "student1")["settings"]["max_memory"]
    assert memory == {"value": 4 * GIB, "source": f"{policy.path}:2"}
    assert not matching("disagree")
    hold("student1")
    sandlock("restrict", "student1", "--max-memory=64M").ok()
    sandlock("reload").ok()
    assert sandlock_json("status", "student1")["limits"]["max_memory"] == 64 << 20


def test_at_least_is_part_of_the_last_good_policy(policy, pam, files):
    pam.arguments("on_error=last_good")
    policy.rules(CLASS, {**OS, "at_least": {"max_open_files": 400}})
    assert open_files("student1") == "400"
    policy.rules(CLASS, {**OS, "at_least": {"max_open_files": "plenty"}})
    assert open_files("student1") == "400"
    assert int(open_files("staff1")) > 400


def test_check_names_the_accounts_for_which_two_rules_disagree(policy):
    first = {**OS, "max_memory": "4G", "managers": ["staff1"]}
    second = {**DB, "max_memory": "1500M", "managers": ["student3"]}
    policy.rules(first, second)
    memory, managers = matching("disagree")
    for finding, values in ((memory, "4G.*1.5G"), (managers, "staff1.*student3")):
        assert (finding["level"], finding["accounts"]) == ("warning", ["student1"])
        assert re.search(rf"conf:2 and \S+conf:3 .*({values})", finding["message"])
    with following(
        "disagree.*max_memory",
        "for the higher to count in any order, repeat it in at_least = { } in its rule",
    ):
        first["at_least"] = {"max_memory": "4G"}
        policy.rules(first, second)
    with following("disagree", "for both to count, move the second into add = { } in its rule"):
        second["add"] = {"managers": second.pop("managers")}
        policy.rules(first, second)
    settings = sandlock_json("explain", "student1")["settings"]
    assert settings["max_memory"]["value"] == 4 * GIB
    assert settings["managers"]["value"] == ["staff1", "student3"]


def test_which_disagreements_are_warnings(policy):
    term, next_term = {"until": "2090-01-01 00:00"}, {"from": "2090-01-01 00:00"}
    high, low = {"max_processes": 200}, {"max_processes": 100}
    for first, second, wanted in [
        (low, high, {"note"}),
        (high, high, set()),
        ({**high, **term}, {**low, **term}, {"warning"}),
        ({**high, **term}, {**low, **next_term}, set()),
        (high, {**low, "hours": "Sun"}, {"note"}),
        (high, {**low, "users": ["student1"]}, set()),
        ({"add": {"managers": ["staff1"]}}, {"managers": ["student3"]}, {"warning"}),
        ({"cpu_cores": [0]}, {"cpu_cores": "0-1"}, {"warning"}),
    ]:
        policy.rules({**OS, **first}, {**DB, **second})
        assert levels("disagree", "--candidate", policy.path) == wanted, (first, second)


def test_a_deleted_group_lapses_loudly(policy, syslog):
    policy.rules(CLASS, {**OS, "max_open_files": 400})
    assert open_files("student1") == "400"
    run("groupdel os").ok()
    assert open_files("student1") == "100" and int(open_files("staff1")) > 400
    syslog.wait(r'conf:3: group "os" no longer exists, and has lapsed')
    assert metrics() == {"valid": "1", "lapsed_groups": "1"}
    assert "student1 is confined" in sandlock("explain", user="student1").ok()
    policy.rules({**CLASS, "fs_writable": ["~"]}, {**OS, "max_open_files": 400})
    assert "student1 is confined" in ssh("student1", "sandlock explain").ok()
    with following("has lapsed", "give the rule the group's present name, or take the group out"):
        assert levels("has lapsed") == {"warning"}
        policy.rules(CLASS)
    assert open_files("student1") == "100"
    policy.rules(CLASS, {**OS, "max_open_files": 400})
    su("staff1", "true").fails('group "os" does not resolve')
    assert metrics() == {"valid": "0", "lapsed_groups": "0"}


def test_a_group_that_comes_back_binds_again(policy):
    policy.rules({**OS, "max_open_files": 50})
    assert open_files("student1") == "50"
    run("groupdel os").ok()
    assert int(open_files("student1")) > 400
    run("groupadd -U student1 os").ok()
    assert open_files("student1") == "50"


def test_a_renamed_group_frees_nobody(policy):
    policy.rules({**OS, "max_open_files": 50})
    assert open_files("student1") == "50"
    run("groupmod -n os-2027 os").ok()
    su("student1", "true").fails('group "os" does not resolve')
    assert int(open_files("student3")) > 400
    assert matching('"os-2027" has its gid')


def test_a_new_account_that_gets_the_gid_is_no_member(policy, add_user):
    policy.rules({**OS, "max_open_files": 50})
    assert open_files("student1") == "50"
    run("groupdel os && groupadd -g 61001 newcomer").ok()
    assert int(open_files(add_user("newcomer", "-g", "newcomer"))) > 400


def test_an_emptied_group_file_frees_nobody(policy, files):
    policy.rules(CLASS)
    assert open_files("student1") == "100"
    files.write("/etc/group", "")
    su("student1", "true").fails('group "students" does not resolve')


def test_an_exemption_that_does_not_resolve_exempts_and_refuses_nobody(policy, syslog):
    policy.rules(CLASS, {"groups": ["tutros"], "exempt": True})
    assert open_files("student1") == "100" and int(open_files("staff1")) > 400
    syslog.wait('"tutros" does not resolve, and exempts nobody')
    assert levels("exempts nobody") == {"problem"}


def test_a_lapse_under_the_last_good_policy(policy, pam, files):
    pam.arguments("on_error=last_good")
    policy.rules(CLASS, {**OS, "max_open_files": 400})
    assert open_files("student1") == "400"
    run("groupdel os").ok()
    files.write("/etc/sandlock.d/slip.conf", 'rules = ({ users = ["student3"]; nice = ; });')
    assert open_files("student1") == "100"
