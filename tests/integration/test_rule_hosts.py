"""`hosts` in a rule, --host, and the digest by which hosts compare their policies."""

import json
import re
import socket
from pathlib import Path

import pytest
from support import run, sandlock, sandlock_json, ssh, su
from support.findings import findings, levels, matching
from support.sandboxes import hold, local_time, status
from support.stored_policy import wait_for_the_stored_policy

STUDENTS = {"groups": ["students"]}
CLASS = {**STUDENTS, "max_open_files": 99}
GPU = {**STUDENTS, "hosts": ["gpu*"], "max_open_files": 77}
LOOPBACK = "127.0.0.1 localhost lab\n"
DROP_IN = "/etc/sandlock.d/a.conf"


@pytest.fixture
def rename():
    yield socket.sethostname
    socket.sethostname("lab")


def limit(user="student1"):
    return int(su(user, "ulimit -n").ok())


def explained(*options):
    return sandlock_json("explain", "student1", *options)


def metric(name):
    lines = re.findall(rf"(?m)^sandlock_{name}\b(.*)", sandlock("list", "--prometheus").ok())
    return "".join(lines).strip()


def test_a_new_name_counts_at_the_next_login(policy, files, rename):
    policy.rules(CLASS, GPU, {**STUDENTS, "hosts": ["*"], "max_processes": 50})
    wait_for_the_stored_policy()
    assert limit() == 99
    rename("GPU1")
    assert ssh("student1", "ulimit -n").ok() == "77"
    policy.rules(CLASS, {**GPU, "hosts": ["gpu1.a.example"]})
    files.write("/etc/hosts", LOOPBACK + "127.0.1.1 gpu1.b.example gpu1\n")
    wait_for_the_stored_policy()
    assert limit() == 99
    files.write("/etc/hosts", LOOPBACK + "127.0.1.1 gpu1.a.example gpu1\n")
    assert limit() == 77


@pytest.mark.parametrize(
    "kernel, lines, matched, unmatched",
    [
        ("gpu1.a.example", "", "gpu1 GPU1.A.example gpu1* gpu1.a.* g*", "gpu gpu10 gpu1.a pu1*"),
        ("gpu1", "# ::2 gpu1.b gpu1\n::1 localhost.x gpu1\n::2 gpu1 Gpu1.a", "gpu1.a", "gpu1.b"),
        ("gpu1", "::2 gpu10.b\n::3\track7.a gpu1 # gpu1.b\r\n", "rack7.a gpu1", "gpu1.b gpu10.b"),
        ("gpu1", "127.0.0.1 localhost gpu1", "gpu1", "localhost gpu2.a"),
        ("gpu1", "::2 gpu1.b\n::1 gpu1.localdomain gpu1\n::3 gpu1.a gpu1", "gpu1.a", "gpu1.b"),
        ("gpu1.localdomain", "::3 gpu1.a gpu1", "gpu1.a", "gpu1.b"),
    ],
)
def test_names_are_compared_short_and_full(
    policy, files, rename, kernel, lines, matched, unmatched
):
    rename(kernel)
    files.write("/etc/hosts", lines)
    names = [*matched.split(), *unmatched.split()]
    policy.rules(*({**STUDENTS, "hosts": ["other", name]} for name in names))
    applied = [rule["applied"] for rule in explained()["rules"]]
    lines = [int(rule["source"].split(":")[1]) for rule in explained()["rules"]]
    assert [names[line - 2] for line, yes in zip(lines, applied) if yes] == matched.split()


def test_no_name_server_is_asked(policy, files):
    policy.rules(CLASS, {**GPU, "hosts": ["gpu1.a.example"]})
    files.write("/etc/hosts", "")
    files.write("/etc/resolv.conf", "nameserver 127.0.0.1\n")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as server:
        server.bind(("127.0.0.1", 53))
        assert limit() == 99
        with pytest.raises(BlockingIOError):
            server.recv(512)


def test_a_name_in_doubt_refuses_logins_until_it_is_settled(policy, files, rename):
    policy.rules({**CLASS, "hosts": ["lab.a.example"]})
    files.write("/etc/hosts", "127.0.0.1 lab.localdomain lab\n::2 lab.b.example\n")
    su("student1", "true").fails("put its full and short names on one line of /etc/hosts")
    assert metric("policy_valid") == "0"
    files.write("/etc/hosts", "127.0.0.1 lab.a.example lab\n")
    assert limit() == 99
    policy.rules({**CLASS, "hosts": ["lab"]})
    rename("localhost.localdomain")
    su("student1", "true").fails("this host has no name")
    policy.rules(CLASS)
    assert limit() == 99


def test_a_name_in_another_namespace_stays_there(policy):
    policy.rules(CLASS, {**STUDENTS, "hosts": ["free"], "exempt": True})
    apart = "hostname free && su student1 -c 'ulimit -n'"
    wait_for_the_stored_policy()
    assert run(["unshare", "--uts", "sh", "-c", apart]).ok() != "99"
    assert limit() == 99


def test_the_last_good_policy_follows_the_name(policy, pam, files, rename):
    pam.arguments("on_error=last_good")
    policy.rules(CLASS, GPU)
    assert limit() == 99
    policy.write(policy.path.read_text().replace("= 99", '= "slip"'))
    rename("gpu1")
    assert limit() == 77
    files.write(DROP_IN, 'rules = ( { users = [ "staff1" ]; hosts = [ "gpu*" ]; slip = 1; } );')
    su("staff1", "true").fails("may be meant to confine this account")


def test_bad_lists_are_rejected_on_every_host(policy):
    bad = ["", "*gpu", "g*u", "gpu**", "gpu?", "gpu[1-3]", "a b", "a,b", "a.", ".a", "a..b", "!a"]
    lists = [([name], "is not a host's name") for name in [*bad, "a" * 254]]
    lists += [([], "the list is empty"), (["10.0.0.1"], "is an address"), (True, "wrong type")]
    rules = [{**STUDENTS, "hosts": hosts} for hosts, _ in lists]
    rules += [{**GPU, "profile": "none"}, {**GPU, "pool": "none"}]
    policy.rules(*rules)
    causes = [*(cause for _, cause in lists), "unknown profile", "unknown pool"]
    said = [finding["message"] for finding in findings() if finding["level"] == "problem"]
    assert len(said) == len(causes) and all(cause in line for cause, line in zip(causes, said))
    policy.write('defaults = { hosts = [ "a" ]; };')
    sandlock("check").fails("hosts belongs directly in a rule")
    for command in ("check", "explain"):
        sandlock(command, "--host", "gpu*").fails("is not a host's name", status=2)


def test_what_only_another_host_needs_may_be_missing(policy, rename):
    policy.write(
        'profiles = { gpu = { fs_readable = [ "/srv/data" ]; managers = [ "nobody2" ]; }; };\n'
        'rules = ( { groups = [ "students" ]; max_open_files = 99; },\n'
        '{ groups = [ "ml" ]; users = [ "ann" ]; hosts = [ "gpu*" ]; profile = "gpu";\n'
        '  workdir = "/srv/work"; pool = "gpu"; } );\npools = { gpu = { weight = 50; }; };'
    )
    assert limit() == 99 and metric("policy_valid") == "1"
    assert not matching('/srv/|"ml"|"ann"|nobody2')
    assert levels(":3: this rule is skipped on lab") == {"note"}
    there = findings("--host", "gpu1")
    assert {(f["area"], f["level"]) for f in there} == {("policy", "ok"), ("policy", "note")}
    assert 'group "ml" does not resolve here' in sandlock("explain", "student1", "--host=gpu1").err
    rename("gpu1")
    su("student1", "true").fails('group "ml" does not resolve')
    assert levels('/srv/data|"ann"|nobody2', "--host", "gpu1") == {"warning"}


def test_explain_and_check_answer_for_the_named_host(policy, pam):
    policy.rules(CLASS, {**GPU, "max_memory": 512, "max_open_files": 50})
    assert "by group; skipped on lab, as it is only for the hosts gpu*" in (
        sandlock("explain", "student1").ok()
    )
    assert not levels("too low|disagree|for nobody")
    pam.arguments("exempt=student1")
    assert not explained()["confined"] and not explained("--host", "LAB")["confined"]
    there = explained("--host", "gpu2.a.example")
    assert there["settings"]["max_open_files"]["value"] == 50
    assert levels("too low to log in", "--host", "gpu2") == {"problem"}
    assert levels("disagree", "--host", "gpu2") == {"warning"}
    sandlock("explain", "student1", "--host=gpu2", "--path=/").fails("ask on gpu2", status=2)
    sandlock("check", "--host=gpu2", "--login=student1").fails("run it on gpu2", status=2)
    policy.rules(GPU)
    assert levels("no rule is for lab") == {"warning"}


def test_an_exam_and_a_course_hold_only_on_their_hosts(policy, rename):
    exam = {"final": True, "from": local_time(-3600), "not_after": local_time(7200)}
    course = {"at_least": {"max_memory": "2G"}, "add": {"managers": ["staff1"]}}
    policy.rules(
        {**CLASS, "max_memory": "1G"},
        {**STUDENTS, "hosts": ["gpu*"], **course},
        {**STUDENTS, "hosts": ["exam*"], "max_open_files": 55, **exam},
    )
    job = hold("student1")
    sandlock("pause", "student1", user="staff1").fails("only root and its managers")
    rename("gpu1")
    sandlock("reload").ok()
    assert status("student1")["limits"]["max_memory"] == 2 << 30
    for act in ("pause", "resume"):
        sandlock(act, "student1", user="staff1").ok()
    job.finish()
    assert "no final rule holds" in sandlock("ready", "student2").out
    rename("exam1")
    assert limit("student2") == 55
    assert re.search(
        r"(?s)^(?!.*no final rule).*for 1 candidate", sandlock("ready", "student2").out
    )


def test_why_keeps_its_rule_to_the_hosts_of_the_exam(policy, files, rename):
    exam = {**STUDENTS, "hosts": ["lab", "exam*"], "final": True, "fs_writable": ["~"]}
    policy.rules(CLASS, exam)
    files.write("/srv/notes", "text")
    said = ssh("student1", "sandlock why -- cat /srv/notes").err
    files.write(DROP_IN, re.search(r"(?ms)^rules = .*^\);", said)[0])
    assert ssh("student1", "cat /srv/notes").ok() == "text"
    rename("shell1")
    assert limit() == 99


def test_the_digest_follows_the_texts_alone(policy, files, rename):
    def digest(*options):
        return json.loads(sandlock("check", "--json", *options).out).get("digest")

    policy.rules(CLASS, GPU)
    alone = digest()
    files.write(DROP_IN, "history = 1000;")
    both = digest()
    assert re.fullmatch("[0-9a-f]{16}", both) and both != alone
    assert f"digest is {both}" in sandlock("check").out

    run("cp /etc/sandlock.conf /srv/p.conf && cp -r /etc/sandlock.d /srv/p.d").ok()
    run(f"touch -d yesterday {DROP_IN} && echo x > {DROP_IN}.bak").ok()
    sandlock("restrict", "student1", "--max-processes=9").ok()
    rename("gpu1")
    assert both == digest() == digest("--conf=/srv/p.conf") == digest("--host=other")
    assert metric("policy_info") == f'{{digest="{both}"}} 1'
    Path(DROP_IN).write_text("history = 1001;")
    assert digest() not in (alone, both)
    Path(DROP_IN).write_text("broken")
    assert digest() is None and metric("policy_info") == ""


def test_a_bad_argument_of_the_module_makes_the_policy_invalid(policy, pam):
    policy.rules(CLASS)
    assert metric("policy_valid") == "1"
    pam.arguments("on_eror=refuse")
    su("staff1", "true").fails("bad module argument")
    assert metric("policy_valid") == "0"
