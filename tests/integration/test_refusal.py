"""What the policy names is enforced, or the login is refused with the cause; root gets in."""

import pwd
import time
from pathlib import Path

import pytest
from support import Terminal, processes, run, ssh, ssh_argv, start, su, supervisors
from support.hosts import HOSTS, INTERACTIVE_HOSTS, MARK, PROBE, confined

HELPER = "/usr/local/libexec/sandlock/sandlock-helper"
TYPO = 'rules = (\n  { groups = [ "students" ];\n    max_procesess = 10; }\n);\n'
TRACE = Path("/tmp/it-ran")
WORK = f"touch {TRACE}"


def assert_refused(result, syslog, cause):
    assert not TRACE.exists(), "the command ran"
    assert result.status != 0
    assert cause in result.text
    assert any(cause in line for line in syslog.lines("sandlock"))
    syslog.clear()


@pytest.fixture
def refused(files, syslog):
    """Checks that ssh, su and sudo all turn student1 away for this cause, and let root in."""

    def check(cause):
        for host in ("ssh", "su", "sudo"):
            assert_refused(HOSTS[host](files, "student1", WORK), syslog, cause)
        assert not confined(ssh("root", PROBE).ok())

    return check


@pytest.mark.parametrize("host", HOSTS)
def test_no_host_runs_the_command_under_a_broken_policy(policy, files, syslog, host):
    policy.write(TYPO)
    result = HOSTS[host](files, "student1", WORK)
    assert not TRACE.exists()
    assert syslog.lines(r"sandlock\.conf:3: .*max_procesess")
    if host in INTERACTIVE_HOSTS and host != "doas":
        assert "sandlock.conf:3" in result.text


def test_a_broken_policy_frees_nobody_and_mending_it_needs_no_restart(policy, syslog):
    policy.write(TYPO)
    assert_refused(ssh("staff1", WORK), syslog, "max_procesess")
    policy.confine(max_open_files=MARK)
    assert confined(ssh("student1", PROBE).ok())


def test_a_broken_drop_in_refuses(policy, files, refused):
    policy.confine()
    files.write("/etc/sandlock.d/lab.conf", TYPO)
    refused("/etc/sandlock.d/lab.conf:3")


def test_a_missing_policy_refuses(policy, files, refused):
    files.remove(policy.path)
    refused("No such file")


@pytest.mark.parametrize("mode, owner", [(0o666, "root"), (0o644, "student1")])
def test_a_policy_that_others_can_write_refuses(policy, files, refused, mode, owner):
    files.write(policy.path, "rules = ();\n", mode, owner)
    refused("/etc/sandlock.conf")


def test_a_group_that_does_not_resolve_refuses(policy, refused):
    policy.rules({"groups": ["lab users@ad.example"]})
    refused("lab users@ad.example")


def test_missing_ok_forgives_such_a_group(policy):
    policy.rules({"groups": ["lab users@ad.example"], "missing_ok": True, "max_open_files": MARK})
    assert not confined(ssh("student1", PROBE).ok())


@pytest.mark.parametrize(
    "group, others", [("domain users@ad.example", 0), ("everyone", 20000)], ids=["odd", "vast"]
)
def test_directory_groups_do_not_lose_their_limits(policy, files, group, others):
    members = [f"member{number}" for number in range(others)] + ["staff1"]
    files.append("/etc/group", f"{group}:x:61234:{','.join(members)}\n")
    policy.rules({"groups": [group], "max_open_files": MARK})
    assert confined(ssh("staff1", PROBE).ok())
    assert not confined(ssh("student1", PROBE).ok())


def test_a_missing_helper_refuses(policy, files, refused):
    policy.confine()
    files.remove(HELPER)
    refused("sandlock-helper")
    assert not confined(ssh("staff1", PROBE).ok())


def test_accounts_that_no_rule_confines_now_need_no_helper(policy, files, syslog):
    policy.rules(
        {"users": ["student1", "staff1"], "max_open_files": MARK},
        {"users": ["staff1"], "exempt": True},
        {"users": ["student2"], "from": "2099-01-01 00:00", "max_open_files": MARK},
        {"groups": ["gone"], "missing_ok": True, "max_open_files": MARK},
    )
    files.remove(HELPER)
    assert_refused(su("student1", WORK), syslog, "sandlock-helper")
    for user in ("staff1", "student2", "student3"):
        assert not confined(su(user, PROBE).ok())


@pytest.mark.parametrize(
    "body",
    ["kill -SEGV $$", "exit 0", "for fd in 0 1 3; do echo nonsense >&$fd; done"],
    ids=["crash", "silence", "nonsense"],
)
def test_a_failing_helper_refuses(policy, files, refused, body):
    policy.confine()
    files.write(HELPER, f"#!/bin/sh\n{body}\n", 0o755)
    refused("helper")


@pytest.mark.parametrize("host", ["ssh", "sudo"])
def test_a_hanging_helper_refuses_and_is_ended(policy, files, syslog, host):
    policy.confine()
    files.write(HELPER, "#!/bin/sh\nexec sleep 300\n", 0o755)
    assert_refused(HOSTS[host](files, "student1", WORK), syslog, "helper")
    assert not processes("root", "sleep")


def test_a_missing_system_account_refuses(policy, files, refused):
    policy.confine()
    accounts = Path("/etc/passwd").read_text()
    try:
        files.write("/etc/passwd", accounts.replace("\nsandlock:", "\nsomeone-else:"))
        refused("account")
    finally:
        files.write("/etc/passwd", accounts)


def test_a_limit_that_cannot_be_set_refuses(policy, refused):
    policy.confine(cpu_cores=[1000])
    refused("cpu_cores")


@pytest.mark.parametrize(
    "hostile", ["-n 6", "-n 9", "-n 14", "-v 30000", "-f 0", "-x 100", "-s 64"]
)
def test_a_callers_limits_cannot_make_the_module_fail_open(policy, hostile):
    policy.confine(max_processes=3)
    result = run(f"ulimit {hostile}; exec su student1 -c 'exec forks fill 20'", cwd="/")
    assert (result.status == 0, result.out) in ((True, "3 EAGAIN\n"), (False, ""))


def test_a_stopped_supervisor_refuses_the_login_rather_than_hang_it(policy, syslog):
    policy.confine()
    assert start(ssh_argv("student1", "echo up; exec cat")).read_line() == "up"
    stopped = [process.pid for process in supervisors()]
    run(["kill", "-STOP", *stopped]).ok()
    try:
        assert_refused(ssh("student1", WORK), syslog, "refused")
        ssh("student2", "true").ok()
    finally:
        run(["kill", "-CONT", *stopped])
    ssh("student1", "true").ok()


@pytest.mark.parametrize("host", ["su", "sudo", "sudo-pty"])
def test_a_host_that_ignores_the_refusal_still_runs_nothing(policy, pam, files, syslog, host):
    policy.write(TYPO)
    pam.replace("session optional pam_sandlock.so")
    assert_refused(HOSTS[host](files, "student1", WORK), syslog, "max_procesess")


def test_an_earlier_modules_error_does_not_mask_ours_under_sudo(policy, pam, files, syslog):
    policy.write(TYPO)
    masking = "session required pam_debug.so open_session=session_err"
    pam.replace(masking, "session required pam_sandlock.so")
    assert_refused(HOSTS["sudo"](files, "student1", WORK), syslog, "max_procesess")


def test_a_refused_connection_forwards_nothing(policy):
    tunnel = ("-W", "127.0.0.1:22")
    policy.confine()
    assert ssh("student1", None, *tunnel, input="bye\n").out.startswith("SSH-2.0")
    policy.write(TYPO)
    result = ssh("student1", None, *tunnel, input="bye\n")
    assert result.status == 255 and "SSH-2.0" not in result.out


@pytest.mark.parametrize("exempt", ["staff1", "@staff", "nobody,@no-such-group,@staff"])
def test_exempt_accounts_get_in_under_a_broken_policy(policy, pam, syslog, exempt):
    policy.write(TYPO)
    pam.arguments(f"exempt={exempt}")
    assert not confined(ssh("staff1", PROBE).ok())
    assert_refused(ssh("student1", WORK), syslog, "max_procesess")


def test_an_exempt_name_is_matched_whole(policy, pam):
    policy.confine(max_open_files=MARK)
    pam.arguments("exempt=student,student11,student2")
    assert confined(ssh("student1", PROBE).ok())
    assert not confined(ssh("student2", PROBE).ok())


def test_accounts_below_minimum_uid_get_in_under_a_broken_policy(policy, pam, syslog):
    policy.write(TYPO)
    pam.arguments(f"minimum_uid={pwd.getpwnam('student2').pw_uid}")
    assert not confined(ssh("student1", PROBE).ok())
    assert_refused(ssh("student2", WORK), syslog, "max_procesess")


def test_root_is_never_confined(policy):
    policy.rules({"users": ["root", "*"], "max_open_files": MARK})
    assert not confined(ssh("root", PROBE).ok())
    assert confined(ssh("staff1", PROBE).ok())


@pytest.mark.parametrize("argument", ["exemt=student1", "minimum_uid=many"])
def test_a_mistyped_argument_refuses_all_but_root(policy, pam, refused, argument):
    policy.confine()
    pam.arguments(argument)
    refused(argument.partition("=")[0])


def test_conf_names_another_policy(policy, pam, files):
    policy.confine(max_open_files=MARK)
    files.write("/etc/other.conf", policy.path.read_text())
    policy.write(TYPO)
    pam.arguments("conf=/etc/other.conf")
    assert confined(ssh("student1", PROBE).ok())


def test_the_account_hook_drops_the_connection_before_any_session(policy, pam, syslog):
    pam.append("sshd", "account required pam_sandlock.so")
    policy.confine(max_open_files=MARK)
    assert confined(ssh("student1", PROBE).ok())
    assert not confined(ssh("staff1", PROBE).ok())
    syslog.clear()
    policy.write(TYPO)
    result = ssh("student1", WORK, "-oLogLevel=INFO")
    assert result.status == 255 and not syslog.lines("session opened")
    assert_refused(result, syslog, "max_procesess")
    assert not confined(ssh("root", PROBE).ok())


# What a screen locker does, as the account itself.
CHECK_ACCOUNT = """
import ctypes, sys
pam, misc = ctypes.CDLL("libpam.so.0"), ctypes.CDLL("libpam_misc.so.0")
conversation = (ctypes.c_void_p * 2)(ctypes.cast(misc.misc_conv, ctypes.c_void_p))
handle = ctypes.c_void_p()
assert pam.pam_start(b"locker", b"student1", conversation, ctypes.byref(handle)) == 0
sys.exit(pam.pam_acct_mgmt(handle, 0))
"""


AS_THE_ACCOUNT = "setpriv --reuid student1 --regid students --clear-groups"


@pytest.mark.parametrize("caller", [AS_THE_ACCOUNT, "setpriv --bounding-set=-all"])
def test_the_account_hook_needs_no_privilege(policy, files, caller):
    files.write("/etc/pam.d/locker", "account required pam_sandlock.so\n")
    locker = f"{caller} /usr/bin/python3 -"
    policy.confine()
    run(locker, input=CHECK_ACCOUNT, cwd="/").ok()
    policy.confine(deny_login="closed today")
    result = run(locker, input=CHECK_ACCOUNT, cwd="/")
    assert result.status != 0 and "closed today (deny_login)" in result.text


def test_a_limit_on_file_size_that_stops_the_compiler_is_named(policy, files):
    files.write("/etc/pam.d/locker", "account required pam_sandlock.so\n")
    locker = AS_THE_ACCOUNT + " prlimit --fsize=%d /usr/bin/python3 -"
    policy.confine()
    run(locker % 2**20, input=CHECK_ACCOUNT, cwd="/").ok()
    result = run(locker % 200, input=CHECK_ACCOUNT, cwd="/")
    assert result.status != 0 and "raise `ulimit -f`" in result.text


def test_an_expiry_that_pam_unix_overlooks_keeps_no_refused_connection(policy, files, syslog):
    policy.confine(deny_login="closed today")
    run("chage --lastday 0 student1").ok()
    stack = Path("/etc/pam.d/common-account")
    files.write(stack, stack.read_text().replace("pam_unix.so", "pam_unix.so no_pass_expiry"))
    assert ssh("student1", None, "-N").status == 255
    syslog.wait("refused user=student1: closed today")


def test_more_rules_than_a_request_holds_refuse_nobody(policy):
    rules = ['{ users = [ "student1" ]; max_open_files = 99; }'] * 16000
    rules.append('{ users = [ "student1" ]; max_open_files = 111; }')
    policy.write("rules = (%s);" % ",\n".join(rules))
    assert su("student1", "ulimit -Hn").ok() == "111"


@pytest.mark.parametrize("method", ["publickey", "password", "keyboard-interactive"])
def test_an_expired_password_can_be_changed_over_ssh(policy, sshd, method):
    old, new = "first-Day-4821", "quite-Another-9377"
    policy.confine(max_open_files=MARK, fs_writable=["~"])
    run(f"echo student1:{old} | chpasswd && chage --lastday 0 student1").ok()
    server = sshd("KbdInteractiveAuthentication yes")
    options = (server, "-oBatchMode=no", f"-oPreferredAuthentications={method}")

    session = Terminal(ssh_argv("student1", PROBE, "-t", *options))
    dialogue = [("Current password:", old), ("New password:", new), ("Retype new password:", new)]
    for prompt, answer in [("assword:", old)] * (method != "publickey") + dialogue:
        session.expect(prompt)
        session.sendline(answer)
    text = session.finish().text
    assert "Seccomp" not in text or confined(text)

    options = (server, "-oBatchMode=no", "-oPreferredAuthentications=password")
    session = Terminal(ssh_argv("student1", PROBE, *options))
    session.expect("password:")
    session.sendline(new)
    assert confined(session.finish().ok())


def test_an_expired_password_is_no_way_around_the_sandbox(policy):
    policy.confine(max_open_files=MARK)
    run("chage --lastday 0 student1").ok()
    assert "expired" in ssh("student1", WORK).text
    assert not TRACE.exists()
    tunnel = ssh("student1", None, "-W", "127.0.0.1:22", input="bye\n")
    assert tunnel.status == 255 and "SSH-2.0" not in tunnel.out


@pytest.mark.parametrize("age", [9, 10, 11])
def test_a_password_expires_on_the_day_that_pam_unix_says(policy, syslog, age):
    policy.confine()
    today = int(time.time()) // 86400
    for user in ("staff1", "student1"):
        run(["chage", "--lastday", today - age, "--maxdays", 10, "--warndays", 0, user]).ok()
    outside, inside = (ssh(user, "true") for user in ("staff1", "student1"))
    assert inside.status == outside.status
    if outside.status != 0:
        syslog.wait("refused user=student1: the password has expired")


def test_a_nested_login_to_a_confined_account_is_refused(policy, files, syslog):
    policy.confine(no_new_privs=False, drop_capabilities=False)
    files.write("/etc/sudoers.d/test", "student1 ALL=(ALL) NOPASSWD: ALL\n", 0o440)
    assert su("student1", "sudo -u staff1 id -un").ok() == "staff1"
    assert_refused(su("student1", f"sudo -u student2 {WORK}"), syslog, "sandbox")


@pytest.fixture
def old_kernel(sshd):
    """The ssh option for an sshd whose kernel seems never to have heard of Landlock."""
    return sshd(wrapper=["nolandlock"])


def test_a_setting_that_the_kernel_lacks_refuses(policy, syslog, old_kernel):
    policy.confine(fs_writable=["~"])
    result = ssh("student1", WORK, old_kernel)
    assert_refused(result, syslog, "fs_writable")
    assert "Landlock" in result.text


def test_a_policy_that_needs_no_landlock_does_not_miss_it(policy, old_kernel):
    policy.confine(max_open_files=MARK)
    assert confined(ssh("student1", PROBE, old_kernel).ok())


def test_best_effort_drops_only_what_it_names_and_warns(policy, syslog, old_kernel):
    settings = {"max_open_files": MARK, "fs_writable": ["~"], "best_effort": ["fs_writable"]}
    policy.confine(**settings, tcp_bind=[8080])
    assert_refused(ssh("student1", WORK, old_kernel), syslog, "tcp_bind")
    policy.confine(**settings)
    assert "Permission denied" in ssh("student1", WORK).err
    assert confined(ssh("student1", f"{WORK} && {PROBE}", old_kernel).ok())
    assert syslog.lines("sandlock.*fs_writable")


# The last release's module runs the command as its compiler, and reads the answer on descriptor 3.
ASK_FOR_A_POLICY = """
import os, socket
ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
argv, give = ["sandlock-compile", "/etc/sandlock.conf"], (os.POSIX_SPAWN_DUP2, theirs.fileno(), 3)
os.posix_spawnp("sandlock", argv, {}, file_actions=[give])
theirs.close()
print(ours.recv(4096))
"""


def test_a_module_from_before_the_upgrade_is_given_the_cause():
    assert "has just been upgraded" in run("/usr/bin/python3 -", input=ASK_FOR_A_POLICY).ok()
