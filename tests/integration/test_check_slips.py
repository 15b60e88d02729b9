"""Slips that leave a valid policy: `check` names each, and keeps quiet about what is meant."""

import re

import pytest
from support import run, sandlock, ssh, su
from support.documents import TOP, policies
from support.findings import levels, matching
from support.hosts import HOSTS, MARK, PROBE, confined

CLASS = {"groups": ["students"], "max_memory": "1G", "max_cpu": 100}
COURSE = {"groups": ["cs101"]}
FINAL = {**COURSE, "final": True}
ONE = {"users": ["student1"]}
LIMITS = "/etc/security/limits.d/old.conf"


@pytest.fixture(autouse=True)
def course():
    run("groupadd -U student1 cs101 && groupadd empty").ok()


def complaints(policy, pattern, *rules):
    policy.rules(*rules)
    return [finding["message"] for finding in matching(pattern)]


def test_a_setting_that_takes_effect_for_nobody(policy):
    more = {**COURSE, "max_memory": "4G"}
    paths = {**CLASS, "fs_writable": ["~"]}
    for name, *rules in [
        ("max_memory", {**more, "max_cpu": 100, "nice": 5}, CLASS),
        ("max_memory", {**more, "from": "2090-01-01 00:00"}, CLASS),
        ("fs_writable", {**COURSE, "add": {"fs_writable": ["/srv"]}}, paths),
        ("max_memory", {**more, "final": True}, {**CLASS, "final": True}),
    ]:
        [message] = complaints(policy, "for nobody", *rules)
        assert re.search(f"conf:2: this rule's {name} takes .* at .*conf:3", message)
    for meant in [
        (CLASS, more),
        ({**ONE, "max_memory": "4G"}, CLASS),
        (more, {**ONE, "max_memory": "8G"}),
        ({"users": ["*"], "max_memory": "2G"}, {**CLASS, "groups": ["students", "staff"]}),
        (more, {**CLASS, "hours": "Mon-Sun 00:00-23:59"}),
        ({**COURSE, "fs_writable": ["/srv"]}, {**CLASS, "add": {"fs_writable": ["~"]}}),
        (more, {**FINAL, "max_memory": "1G"}),
    ]:
        assert complaints(policy, "for nobody", *meant) == [], meant


def test_a_final_rule_that_lifts_a_budget(policy):
    for lifted, *rules in [
        ("max_memory, max_cpu", FINAL),
        ("max_cpu", {**FINAL, "max_memory": "2G", "from": "2090-01-01 00:00"}),
        ("max_memory", {**FINAL, "groups": ["empty"]}),
    ]:
        [message] = complaints(policy, "lifts", CLASS, *rules)
        assert f"conf:3: a final rule stands alone, so this one lifts the {lifted} that" in message
    kept = {**FINAL, "max_memory": "unlimited", "max_cpu": 50}
    for meant in [
        (kept,),
        (kept, {**ONE, "final": True, "nice": 1}),
        ({**FINAL, "exempt": True},),
        ({**FINAL, "until": "2001-01-01 00:00"},),
        ({"groups": ["staff"], "final": True},),
    ]:
        assert complaints(policy, "lifts", CLASS, *meant) == [], meant


def test_no_final_rule_in_the_manual_lifts_the_class_budget(policy, files):
    texts = [text for path in TOP.glob("docs/**/*.md") for text in policies(path)]
    texts = [text for text in texts if "final = true" in text and "exempt" not in text]
    texts.append((TOP / "etc/examples/exam.conf").read_text())
    policy.rules(CLASS)
    for text in texts:
        for group in re.findall(r'groups = \[ "([\w-]+)"', text):
            run(f"groupadd -f {group} && usermod -aG {group} student1").ok()
        files.write("/etc/sandlock.d/exam.conf", text)
        assert matching("lifts") == [], text


@pytest.mark.parametrize(
    "steps, works",
    [
        ("chmod 700 /srv/a/exam", False),
        ("chmod 711 /srv/a/exam", False),
        ("chmod 700 /srv/a", False),
        ("chgrp students /srv/a/exam; chmod 750 /srv/a/exam", True),
        ("chown student1 /srv/a; mv /srv/a/exam /srv/b; ln -s ../b /srv/a/exam", False),
    ],
)
def test_a_workdir_is_judged_as_a_login_does(policy, steps, works):
    run(f"mkdir -p /srv/a/exam; {steps}").ok()
    policy.rules({**ONE, "workdir": "/srv/a/exam"})
    assert (ssh("student1", "true").status == 0) == works
    assert levels("workdir") == (set() if works else {"problem"})


def test_lines_of_limits_conf_are_read_as_pam_limits_reads_them(policy, files):
    policy.rules({**ONE, "max_open_files": 500})
    uid, gid = run("id -u student1; id -g student1").ok().split()
    for text in [
        "* hard nofile 200",
        "@students - nofile 200 # old",
        "@students soft nofile 200",
        "@staff hard nofile 200",
        "student1 hard nofile 900\n@students hard nofile 200",
        "@students hard nofile 900\n@cs101 hard nofile 200",
        "* hard nofile 200\nstudent1 -",
        f"{uid}: hard nofile 200",
        f"1:{int(uid) - 1} hard nofile 200",
        f"@:{gid} hard nofile 200",
    ]:
        files.write(LIMITS, text + "\n")
        wins = su("student1", "ulimit -Hn").ok() == "200"
        assert levels("`nofile` is lower than max_open_files") == ({"warning"} if wins else set())


def test_a_locks_line_is_named_to_the_user(policy, files, sshd):
    container = sshd(wrapper=["setpriv", "--bounding-set=-sys_resource"])
    policy.confine()
    files.write(LIMITS, "# old\nstudent1 hard locks 100\nstudent2 soft locks 100\n")
    refusal = ssh("student1", "echo ran", container)
    assert f"{LIMITS}:2 lowers `locks`" in refusal.text and "take that line out" in refusal.text
    assert refusal.status != 0 and "ran" not in refusal.out.split()
    ssh("student2", "true", container).ok()
    run(["sed", "-i", "/pam_limits/d", files.keep("/etc/pam.d/sshd")]).ok()
    ssh("student1", "true", container).ok()


def test_crontab_is_a_problem_only_where_cron_is_a_way_out(policy, pam, files):
    policy.confine(account_tools=["crontab"], max_open_files=MARK)
    assert levels("way out") == set()
    pam.replace()
    assert levels("way out") == set()
    pam.append("sshd", "session required pam_sandlock.so")
    assert levels("way out") == {"problem"}
    assert levels("way out", "--candidate", policy.path) == {"warning"}
    assert not confined(HOSTS["cron"](files, "student1", PROBE).ok())
    pam.append("cron", "session required pam_sandlock.so exempt=student2")
    assert [finding["accounts"] for finding in matching("way out")] == [["student2"]]
    policy.confine(account_tools=["passwd"])
    assert levels("way out") == set()


def test_the_lines_for_ansible(policy, files):
    main, drop_in = re.findall(
        r"validate: (.*%s.*?)`", (TOP / "docs/reference/commands.md").read_text()
    )
    policy.write('profiles = { p = { max_memory = "1G"; }; };')
    good = files.write("/tmp/source", 'rules = ({ groups = ["students"]; profile = "p"; });')
    bad = files.write("/tmp/bad", "rules = (")
    run(drop_in % good).ok()
    run(main % policy.path).ok()
    run(main % bad).fails("syntax error", status=1)
    run(drop_in % bad).fails("syntax error", status=1)
    assert "--as" in sandlock("check", "--candidate", good).out
