"""sandlock check: each finding, at its level, and its absence on a healthy host."""

import os
import re

import pytest

from support import Terminal, processes, run, sandlock, ssh_argv, start, wait_until
from support.findings import findings, levels

LINE = "session required pam_sandlock.so"


@pytest.fixture(autouse=True)
def healthy(policy, pam):
    policy.confine(max_memory="512M", fs_writable=["~", "/tmp"])
    pam.arguments("exempt=@staff")


@pytest.mark.parametrize("user", [None, "staff1"])
def test_a_healthy_host_has_no_complaint(user):
    # The throwaway host's disk has no quotas.
    complaints = [f for f in findings(user=user) if f["level"] in ("warning", "problem")]
    assert [f for f in complaints if "no user quota" not in f["message"]] == []
    text = sandlock("check", user=user).ok()
    assert "Landlock ABI" in text and "seccomp notification" in text
    assert re.search("no_new_privs disables.*passwd", text)


def test_every_error_in_the_policy_is_listed(policy):
    policy.write('defaults = {\nmax_memroy = 1;\nnice = "x";\n};')
    result = sandlock("check")
    assert result.status == 1
    assert "sandlock.conf:2: unknown setting" in result.out and "conf:3: nice" in result.out


@pytest.mark.parametrize(
    "rule, pattern, level",
    [
        ({"users": ["nemo"]}, 'unknown account "nemo"', "warning"),
        ({"groups": ["nemo"]}, '"nemo" does not resolve', "problem"),
        ({"groups": ["nemo"], "missing_ok": True}, '"nemo" does not resolve', "note"),
        ({"fs_readable": ["/srv/gone"]}, "conf:2: fs_readable: /srv/gone does not", "warning"),
        ({"fs_writable": ["/srv/%u"]}, "/srv/%u does not exist", "warning"),
        ({"workdir": "/srv/gone"}, "workdir: /srv/gone does not exist", "problem"),
        ({"max_memory": 512}, "max_memory = 512B is too low to log in", "problem"),
        ({"max_processes": 4}, "max_processes = 4 is too low", "warning"),
        ({"users": [], "max_open_files": 3}, "max_open_files = 3 is too low", "problem"),
        ({"cpu_cores": [1023]}, "core 1023", "problem"),
        ({"cpu_cores": [0, 1023], "best_effort": ["cpu_cores"]}, "core 1023", "warning"),
        ({"not_after": "2001-01-01 00:00"}, "has passed", "warning"),
    ],
)
def test_a_valid_rule_that_will_not_work(policy, rule, pattern, level):
    policy.rules({"users": ["student1"], **rule})
    assert levels(pattern) == {level}


def test_many_accounts_make_one_finding(policy):
    policy.confine(fs_writable=["/srv/%u"])
    os.mkdir("/srv/student2")
    (finding,) = [f for f in findings() if "/srv/%u does not" in f["message"]]
    assert finding["accounts"] == ["student1", "student3"] and finding["fix"]


def test_an_exemption_may_mask_the_wildcard_but_not_a_group(policy):
    tutor = {"users": ["student1"], "exempt": True}
    policy.rules({"users": ["*"]}, tutor)
    assert levels("masks") == set()
    policy.rules({"groups": ["students"]}, tutor)
    assert levels("conf:3 masks the confining rule at .*conf:2") == {"warning"}


def test_what_the_host_cannot_enforce(policy):
    def without_namespaces():
        return run("setpriv --bounding-set=-sys_admin sandlock check")

    policy.confine(private_tmp="64M")
    sandlock("check").ok()
    result = without_namespaces()
    assert result.status == 1 and "cannot enforce private_tmp" in result.out
    policy.confine(private_tmp="64M", best_effort=["private_tmp"])
    assert "best_effort drops it" in without_namespaces().ok()


@pytest.mark.parametrize(
    "lines, pattern, level",
    [
        ([f"# {LINE}"], "pam.d/sshd lacks the module", "warning"),
        ([LINE], "no administrator is exempt", "warning"),
        ([f"{LINE} exempt=@nemo"], "unknown group @nemo", "warning"),
        ([f"{LINE} \\", " exmpt=a"], 'bad argument "exmpt=a"', "problem"),
        ([f"{LINE} conf=/etc/other.conf"], "reads /etc/other.conf", "warning"),
        (["session optional pam_sandlock.so"], "is optional", "problem"),
        (["session [success=ok default=ignore] pam_sandlock.so"], "is optional", "problem"),
        (["session requisite pam_sandlock.so"], "is optional", None),
        (["session sufficient pam_permit.so", LINE], "harmful order", "problem"),
        (["session [default=1] pam_permit.so", LINE], "harmful order", "problem"),
        (["session [success=1] pam_succeed_if.so uid = 7", LINE], "harmful order", "warning"),
        ([LINE, "session sufficient pam_permit.so"], "harmful order", None),
        (["session include early", LINE], "harmful order", "problem"),
        (["session substack early", LINE], "harmful order", None),
        ([LINE, "session optional pam_mkhomedir.so"], "wrong order", "warning"),
        (["session required /gone/pam_sandlock.so"], "is not installed", "problem"),
    ],
)
def test_pam_stacks(pam, files, lines, pattern, level):
    files.write("/etc/pam.d/early", "session sufficient pam_permit.so\n")
    for service in "common-session", "common-session-noninteractive", "runuser":
        kept = run(["grep", "-v", "pam_sandlock", f"/etc/pam.d/{service}"]).out
        files.write(f"/etc/pam.d/{service}", kept + "\n".join([*lines, ""]))
    assert levels(pattern) == ({level} if level else set())


def test_a_host_where_it_is_not_enabled_yet_passes(pam):
    pam.replace()
    assert "lacks the module" in sandlock("check").ok()


@pytest.mark.parametrize(
    "config, pattern, level",
    [
        ("usepam=no\nUsePAM yes\n", "config:1: UsePAM no", "problem"),
        ("Port 22\n", r"UsePAM no \(the default", "problem"),
        ("Include d/*.conf\nUsePAM yes\n", "d/off.conf:1: UsePAM no", "problem"),
        ("UsePAM yes\nInclude d/*.conf\n", "UsePAM", "ok"),
        ("UsePAM yes\nMatch User a\n PAMServiceName bare\n", "PAMServiceName bare", "problem"),
        ('UsePAM yes\nPAMServiceName "su"\n', "PAMServiceName su", "ok"),
    ],
)
def test_sshd_settings(files, config, pattern, level):
    files.write("/etc/pam.d/bare", "session required pam_unix.so\n")
    files.write("/etc/ssh/d/off.conf", "UsePAM no\n")
    files.write("/etc/ssh/sshd_config", config)
    assert levels(pattern) == {level}


def test_files_that_include_themselves_or_are_garbage(files):
    garbage = bytes(range(1, 256)) * 40 + b"\nsession [\nsession\n\\\n\\"
    files.write("/etc/pam.d/loop", b"@include loop\n" * 50 + garbage)
    files.write("/etc/ssh/sshd_config", b"UsePAM yes\n" + b"Include sshd_config\n" * 50 + garbage)
    assert "0 problems" in sandlock("check").ok()


def test_dropbear(files):
    files.write("/usr/sbin/dropbear", "#!/bin/sh\necho up; read line\n", mode=0o755)
    assert levels("dropbear") == {"warning"}
    start(["/usr/sbin/dropbear"]).read_line()
    assert levels("dropbear is running") == {"problem"}


def test_a_missing_helper_or_account(files):
    (helper,) = [f["message"].split()[-1] for f in findings() if "the helper" in f["message"]]
    files.remove(helper)
    run("sed -i /^sandlock:/d /etc/passwd").ok()
    found = levels("helper .* is missing"), levels("account sandlock is missing")
    files.restore()  # the clean-up finds supervisors by that account
    assert found == ({"problem"}, {"problem"})


@pytest.mark.parametrize(
    "name, level", [("compiler", "problem"), ("supervisor", "problem"), ("expire", "warning")]
)
def test_a_missing_program(files, name, level):
    (helper,) = [f["message"].split()[-1] for f in findings() if "the helper" in f["message"]]
    assert levels(f"sandlock-{name} is missing") == set()
    files.remove(helper.replace("sandlock-helper", f"sandlock-{name}"))
    assert levels(f"sandlock-{name} is missing") == {level}


def test_processes_outside_a_sandbox():
    start(ssh_argv("student1", "echo in; exec sleep 60")).read_line()
    start(["sleep", "60"], user="staff1")
    assert levels("unconfined process") == set()
    stray = start(["sleep", "60"], user="student2")
    wait_until(lambda: processes("student2", name="sleep"))
    assert levels(rf"student2 has 1 unconfined process: {stray.pid} \(sleep\)") == {"warning"}


def test_a_candidate_is_judged_by_itself(policy, files, pam):
    policy.write("broken")
    pam.replace("session optional pam_sandlock.so")
    draft = files.write("/tmp/draft", "profiles = { p = {}; };", mode=0o666, owner="staff1")
    sandlock("check", "--candidate", draft).ok()
    policy.confine(profile="p")
    sandlock("check", "--candidate", draft, "--as", "/etc/sandlock.d/new.conf").ok()
    files.write(draft, "rules = (")
    assert levels("/tmp/draft:1: syntax error", "--candidate", draft) == {"problem"}


@pytest.mark.parametrize("env, coloured", [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_is_for_terminals(env, coloured):
    env = {"TERM": "xterm", **env}
    assert ("\033[" in Terminal(["sandlock", "check"], env=env).finish().ok()) == coloured
    assert "\033" not in sandlock("check", env=env).ok()
