"""sandlock explain: the settings of an account, and where they come from."""

import json

from support import run, sandlock, sandlock_json, ssh

POLICY = """defaults = { max_processes = 128; };
profiles = { student = {
  max_memory = "512M";
  fs_writable = [ "~" ];
}; };
rules = (
  { users = [ "student2" ]; max_memory = "2G"; max_open_files = 77; },
  { groups = [ "students" ]; profile = "student"; max_open_files = 99; },
  { users = [ "student3" ]; exempt = true; }
);
"""


def test_each_setting_has_its_value_and_line(policy, files):
    policy.write(POLICY)
    files.write(
        "/etc/sandlock.d/course.conf",
        'rules = ({ groups = ["students"];\nadd = { fs_writable = ["/srv/%u"]; }; });',
    )
    answer = sandlock_json("explain", "student1")
    settings = answer["settings"]
    assert (answer["user"], answer["confined"]) == ("student1", True)
    assert settings["max_memory"] == {"value": 512 << 20, "source": "/etc/sandlock.conf:3"}
    assert settings["stop_grace"] == {"value": 10, "source": "default"}
    assert settings["max_cpu"]["value"] is None
    assert settings["fs_writable"] == {
        "value": ["/home/student1", "/srv/student1"],
        "source": "/etc/sandlock.conf:4, /etc/sandlock.d/course.conf:2",
    }
    lines = [line.split() for line in sandlock("explain", "student2").ok().splitlines()]
    assert ["max_memory", "2G", "/etc/sandlock.conf:7"] in lines


def test_it_agrees_with_a_login(policy):
    policy.write(POLICY)
    for user, limit in ("student1", 99), ("student2", 77):
        assert sandlock_json("explain", user)["settings"]["max_open_files"]["value"] == limit
        assert ssh(user, "ulimit -n").ok() == str(limit)


def test_it_says_why_an_account_is_not_confined(policy, pam):
    policy.write(POLICY)
    pam.arguments("exempt=student2")
    reasons = {
        "root": "always exempt",
        "staff1": "no rule matches",
        "student2": "module's arguments at /etc/pam.d/",
        "student3": "exempt = true at /etc/sandlock.conf:9",
    }
    for user, reason in reasons.items():
        answer = sandlock_json("explain", user)
        assert not answer["confined"] and reason in answer["reason"]
    assert sandlock_json("explain", "student1")["confined"]


def test_what_would_refuse_a_login_is_an_error(policy):
    policy.confine()
    assert "no account named" in sandlock("explain", "nemo").err
    sandlock("explain").fails("name an account or a group", status=2)
    policy.path.chmod(0o666)
    result = sandlock("explain", "student1")
    assert result.status == 1 and "chmod go-w" in result.err
    policy.rules({"groups": ["studnets"]})
    result = sandlock("explain", "student1")
    assert result.status == 1 and 'conf:2: group "studnets" does not resolve' in result.err


def test_primary_huge_and_oddly_named_groups_match(policy, files):
    members = ",".join(f"member{n}" for n in range(20000))
    files.append("/etc/group", f"domain users@ad.example:x:61000:{members},student1\n")
    policy.rules({"groups": ["domain users@ad.example", "student2"]})
    confined = [sandlock_json("explain", f"student{n}")["confined"] for n in (1, 2, 3)]
    assert confined == [True, True, False]


def test_thousands_of_groups_match_as_a_few_do(policy, files):
    groups = "".join(f"g{n}:x:{100000 + n}:{'student1' * (n == 7)}\n" for n in range(3000))
    files.append("/etc/group", groups + "g7:x:99:\n")
    rules = [{"groups": [f"g{n}"], "max_tasks": 100 + n} for n in range(3000)]
    policy.rules(*rules)
    assert sandlock_json("explain", "student1")["settings"]["max_tasks"]["value"] == 107
    assert not sandlock_json("explain", "student2")["confined"]
    policy.rules(*rules, {"groups": ["g3000"]})
    assert '"g3000" does not resolve' in sandlock("explain", "student1").err


def test_the_wildcard_starts_at_uid_min(policy, files):
    policy.rules({"users": ["*"]})
    files.write("/etc/login.defs", f"UID_MIN\t{run('id -u student2').ok()}\n")
    assert not sandlock_json("explain", "student1")["confined"]
    assert sandlock_json("explain", "student2")["confined"]


def test_text_from_the_policy_cannot_drive_the_terminal(policy):
    policy.write(b'rules = ({ groups = ["students"]; deny_login = "\xc2\x9b2J\\n\xff"; });')
    assert r"\xc2\x9b2J\x0a\xff" in sandlock("explain", "student1").ok()
    assert sandlock_json("explain", "student1")["settings"]["deny_login"]["value"].isascii()


def test_oneself_several_accounts_and_a_group(policy):
    policy.write(POLICY)
    assert ssh("student2", "sandlock explain").ok().startswith("student2 is confined")
    assert sandlock_json("explain", user="staff1")["user"] == "staff1"
    run("usermod -g students staff1 && usermod -g students student1").ok()
    members = [entry["user"] for entry in sandlock_json("explain", "--group", "students")]
    assert sorted(members) == ["staff1", "student1", "student2", "student3"]
    result = sandlock("explain", "--json", "nemo", "student1")
    first, second = json.loads(result.out)
    assert result.status == 1 and "no account" in first["error"] and second["confined"]


def test_a_candidate_stands_for_the_main_file_or_a_drop_in(policy, files):
    policy.write(POLICY)
    draft = files.write("/srv/draft", 'rules = ({ users = ["student1"]; nice = 3; });', 0o666)
    for place, files_limit in ([], None), (["--as", "/etc/sandlock.d/new.conf"], 99):
        settings = sandlock_json("explain", "student1", "--candidate", draft, *place)["settings"]
        assert settings["nice"] == {"value": 3, "source": "/srv/draft:1"}
        assert settings["max_open_files"]["value"] == files_limit


def test_another_time(policy):
    policy.confine(not_after="2090-01-15 11:00")
    assert "refuses" not in sandlock("explain", "student1", "--at", "2090-01-15 10:59").ok()
    assert "not_after refuses" in sandlock("explain", "student1", "--at", "2090-01-15 11:00").ok()
    sandlock("explain", "student1", "--at", "2090-02-30 11:00").fails("no such time", status=2)
