"""account_tools: passwd and crontab work inside, and nothing else gains by it."""

import errno
import os
import pwd
import re
import shlex
from pathlib import Path

import pytest
from support import login, processes, run, sandlock, ssh, ssh_argv, start, wait_until
from support.crontab import run_from_crontab
from support.findings import following, levels, mentioned
from support.hosts import HOSTS, MARK, PROBE, confined

OLD, NEW = "old-Secret-17", "quite-Another-93"
JOB = "0 0 1 1 * true\n"
WALLS = {"fs_writable": ["~"], "private_tmp": "16M", "max_open_files": MARK}
# Speaks to the broker without the command's own checks.
CLIENT = """
import ctypes, fcntl, os, socket, struct, sys
broker = ctypes.CDLL(None, use_errno=True).syscall(1001)
if broker < 0:
    sys.exit(os.strerror(ctypes.get_errno()))
link = socket.socket(fileno=broker)
link.send(b"x")
socket.send_fds(link, [struct.pack("HH", 1, 2) + b"-u root"], [0, 1, 2, 2])
table = os.memfd_create("t", os.MFD_ALLOW_SEALING)
os.write(table, b"#\\n" * int(sys.argv[2]))
os.lseek(table, 0, 0)
fcntl.fcntl(table, fcntl.F_ADD_SEALS, int(sys.argv[3]))
ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
socket.send_fds(link, [struct.pack("HH", 1, int(sys.argv[1]))], [table, 1, 2, theirs.fileno()])
print(ours.recv(2000)[8:].strip(b"\\0").decode() or "done")
"""
SEALED, PASSWD, INSTALL = 14, 1, 4


@pytest.fixture(autouse=True)
def tools(policy):
    run("install -d -g crontab -m 1730 /var/spool/cron/crontabs").ok()
    run("chpasswd", input=f"student1:{OLD}\n").ok()
    policy.confine(**WALLS, account_tools=["passwd", "crontab"])
    yield
    run("rm -rf /var/spool/cron/crontabs").ok()


def password_hash():
    return run("getent shadow student1").ok().split(":")[1]


def request(*arguments):
    return ssh("student1", shlex.join(["/usr/bin/python3", "-c", CLIENT, *map(str, arguments)]))


def brokers():
    return processes("sandlock", "sandlock-broker")


def test_passwd_changes_the_password_at_a_terminal_and_shows_none_of_it():
    before, shell = password_hash(), login("student1")
    shell.sendline("passwd")
    for prompt, answer in (("Current", OLD), ("New", NEW), ("Retype new", NEW)):
        shell.expect(f"{prompt} password: ")
        assert OLD not in shell.before and NEW not in shell.before
        shell.sendline(answer)
    assert "updated successfully" in shell.prompt().ok() and password_hash() != before
    assert shell.run("grep NoNewPrivs /proc/self/status").ok().split()[-1] == "1"
    assert " -echo " not in shell.run("stty -a").ok()


def test_an_interrupted_passwd_ends_and_gives_the_terminal_back():
    before, shell = password_hash(), login("student1")
    shell.sendline("passwd")
    shell.expect("Current password: ")
    shell.sendintr()
    assert shell.prompt().status == 130 and " -echo " not in shell.run("stty -a").out
    wait_until(lambda: not processes("student1", "passwd"), "passwd to end")
    assert password_hash() == before


def test_passwd_wants_the_old_password_and_serves_no_other_account(files):
    files.write("/etc/pam.d/passwd", "password required pam_unix.so nodelay\n")
    before = password_hash()
    ssh("student1", f"printf '%s\\n' wrong {NEW} {NEW} | passwd").fails("Authentication failure")
    for arguments in ("root", "-d", "student1 -e"):
        assert "your own password" in ssh("student1", f"passwd {arguments}").err
    assert password_hash() == before
    ssh("student1", f"printf '%s\\n' {OLD} {NEW} {NEW} | passwd student1").ok()
    assert password_hash() != before


def test_crontab_installs_lists_and_removes():
    assert "no crontab" in ssh("student1", "crontab -l").err
    ssh("student1", f"echo -n '{JOB}' > jobs && crontab jobs").ok()
    assert run("crontab -l -u student1").out == JOB
    assert ssh("student1", "(crontab -l; crontab -l) | crontab - && crontab -l").out == JOB * 2
    ssh("student1", "echo nonsense | crontab -").fails("errors in crontab file", status=1)
    assert "at most 256K" in ssh("student1", "yes '#' | crontab -").err
    assert "your own account" in ssh("student1", "crontab -u student2 -l").err
    assert ssh("student1", "echo n | crontab -ir; crontab -l").out == JOB * 2
    ssh("student1", "crontab -r").ok()
    run("crontab -l -u student1").fails("no crontab for student1", status=1)


# What cronie 1.7 does before it replaces or removes a table.
CRONIE = """#!/bin/sh
cache=${XDG_CACHE_HOME-${HOME:+$HOME/.cache}}
if [ -z "$cache" ]; then
    echo "no variable names a folder for the backup" >&2
elif ! { mkdir -p $cache/crontab && touch $cache/crontab/crontab.bak; } 2> /dev/null; then
    echo "cannot write $cache/crontab/crontab.bak" >&2
fi
[ $1 = -r ] || ! grep nonsense >&2
"""


def test_a_crontab_that_keeps_backups_is_quiet_and_writes_none(files):
    files.write("/usr/bin/crontab", CRONIE, 0o4755)
    assert ssh("student1", "crontab - && crontab -r && echo done", input=JOB).text == "done\n"
    assert not os.path.exists("/home/student1/.cache")
    assert ssh("student1", "echo nonsense | crontab -").err == "nonsense\n"


def test_the_editor_and_the_file_are_inside_the_walls(files):
    files.write("/srv/outside", JOB)
    files.write("/home/student1/edit", f"{PROBE}; echo -n '{JOB}' >> $1\n")
    assert confined(ssh("student1", "EDITOR='sh edit' crontab -e").ok())
    assert run("crontab -l -u student1").out == JOB
    assert "Permission denied" in ssh("student1", "crontab /srv/outside").err
    result = ssh("student1", "EDITOR='echo bad >>' crontab -e; cat /tmp/crontab.*")
    assert "your edits are in" in result.err and result.out == JOB + "bad\n"
    assert run("crontab -l -u student1").out == JOB


def test_the_hosts_own_refusal_stands(files):
    files.write("/etc/cron.deny", "student1\n")
    assert "not allowed" in ssh("student1", f"echo '{JOB}' | crontab -").err
    ssh("student2", f"echo '{JOB}' | crontab -").ok()


LINE = "session required pam_sandlock.so"
UNIX = "session required pam_unix.so"
# Cron's stack, the cause and the fix that are named, and the stack once that is carried out.
GAPS = {
    "absent": (UNIX, "cron lacks", "end /etc/pam.d/cron with", f"{UNIX}\n{LINE}"),
    "comment": (f"{UNIX}\n#{LINE}", "cron lacks", "end /etc/pam.d/cron with", f"{UNIX}\n{LINE}"),
    "optional": (
        LINE.replace("required", "optional"),
        "optional",
        f"make that line `{LINE}`",
        LINE,
    ),
    "skipped": (
        f"session sufficient pam_unix.so\n{LINE}",
        "pam_unix.so at /etc/pam.d/cron:1 can skip",
        "move the line at /etc/pam.d/cron:2 above it",
        f"{LINE}\nsession sufficient pam_unix.so",
    ),
    "jumped": (
        f"session [default=1] pam_permit.so\nsession substack runuser\n{UNIX}",
        "pam_permit.so at /etc/pam.d/cron:1 can skip",
        "move the line at /etc/pam.d/runuser",
        f"session substack runuser\nsession [default=1] pam_permit.so\n{UNIX}\n{UNIX}",
    ),
    "policy": (
        f"{LINE} conf=/etc/other.conf",
        "another policy, /etc/other.conf",
        "give that line conf=/etc/sandlock.conf",
        f"{LINE} conf=/etc/sandlock.conf",
    ),
    "exempt": (f"{LINE} exempt=@students", "spares the account", "the same exempt=", LINE),
    "uid": (f"{LINE} minimum_uid=60000", "spares the account", "and minimum_uid=", LINE),
}


def install_job():
    return ssh("student1", f"echo -n '{JOB}' | crontab -")


def write_cron_stack(files, sessions, **how):
    files.write("/etc/pam.d/cron", f"{sessions}\naccount required pam_permit.so\n", **how)


@pytest.mark.parametrize("stack, cause, fix, fixed", GAPS.values(), ids=GAPS)
def test_no_crontab_is_installed_until_its_jobs_would_be_confined(files, stack, cause, fix, fixed):
    write_cron_stack(files, stack)
    result = install_job()
    assert result.status == 1 and re.search(f"unconfined: .*{cause}.*; .*{fix}", result.err)
    assert "no crontab" in run("crontab -l -u student1").err
    assert levels(f"{cause}.*way out") == {"problem"}
    write_cron_stack(files, f"{fixed}\n{UNIX}")
    install_job().ok()
    assert levels("way out") == set()
    assert confined(run_from_crontab("student1", PROBE))


@pytest.mark.parametrize(
    "stack",
    [
        "session include runuser",
        f"session substack early\n{LINE} exempt=student2",
        f"{LINE} exempt=student1\n{LINE}",
        f"session [success=1 default=ignore] pam_succeed_if.so service in cron\n{UNIX}\n{LINE}",
        "# With no session line, those of `other` apply.",
    ],
    ids=["include", "substack", "second", "jump", "other"],
)
def test_any_stack_that_confines_the_job_will_do(files, stack):
    files.write("/etc/pam.d/early", "session sufficient pam_permit.so\n")
    write_cron_stack(files, stack)
    install_job().ok()


def test_an_open_login_meets_the_present_stack_and_can_still_list_and_remove(files, syslog):
    shell = login("student1")
    shell.run("echo '@daily true' | crontab -").ok()
    write_cron_stack(files, UNIX)
    assert "your edits are in" in shell.run("EDITOR='echo @daily id >>' crontab -e").out
    syslog.wait("refused the crontab of uid .* lacks")
    assert shell.run("crontab -l").ok() == "@daily true"
    assert "no crontab" in shell.run("crontab -r; crontab -l").out


def test_cron_must_read_the_policy_that_the_login_came_by(files, pam, policy):
    files.write("/etc/other.conf", policy.path.read_text())
    pam.arguments("conf=/etc/other.conf")
    install_job().ok()
    write_cron_stack(files, LINE)
    assert "give that line conf=/etc/other.conf" in install_job().err


def test_the_stack_of_cronie_counts_too(files, pam):
    files.write("/etc/pam.d/crond", f"{UNIX}\n")
    assert "end /etc/pam.d/crond with" in install_job().err
    pam.append("crond", LINE)
    install_job().ok()


def test_a_stack_that_cannot_be_judged_confines_nothing(files):
    write_cron_stack(files, LINE, mode=0o600)
    assert "/etc/pam.d/cron cannot be read" in install_job().err
    files.remove("/etc/pam.d/cron")
    assert "has no stack for cron" in install_job().err
    write_cron_stack(files, LINE)
    install_job().ok()


@pytest.mark.parametrize("tool, host", [("crontab", "cron"), ("at", "at")])
def test_check_names_a_scheduler_that_setuid_opens(files, pam, policy, tool, host):
    pam.replace()
    pam.append("sshd", LINE)
    policy.confine(max_open_files=MARK)
    assert levels("way out") == set()
    policy.confine(max_open_files=MARK, no_new_privs=False)
    with following(
        f"no_new_privs = false opens {tool},",
        "end /etc/pam.d/{} with the same `session required pam_sandlock.so` line as the other "
        "stacks",
    ) as (service,):
        pam.append(service, LINE)
    assert confined(HOSTS[host](files, "student1", PROBE).ok())


@pytest.mark.parametrize("walls", ["-r /usr", "", "-- sandlock run"])
def test_a_run_has_no_broker_and_its_login_keeps_it(walls):
    before, shell = password_hash(), login("student1")
    shell.run("echo '@daily true' | crontab -").ok()
    raw = "import ctypes; c = ctypes.CDLL(None, use_errno=True); c.syscall(1001); "
    raw += "exit(ctypes.get_errno())"
    for line in ("crontab - < /dev/null", "crontab -l", "setsid -w sh -c 'crontab -r'", "passwd"):
        assert "a run has no broker" in shell.run(f"sandlock run {walls} -- {line}").out
    assert shell.run(f"sandlock run {walls} -- python3 -c '{raw}'").status == errno.EPERM
    assert shell.run("crontab -l").ok() == "@daily true" and password_hash() == before


def test_no_other_program_gains_anything(files):
    files.keep("/usr/local/bin/rootid")
    run("install -m 4755 /usr/bin/id /usr/local/bin/rootid").ok()
    assert ssh("student1", "rootid -un").ok() == "student1"
    assert ssh("staff1", "rootid -un").ok() == "root"


def test_only_the_listed_tools_are_served(policy):
    policy.confine(**WALLS, account_tools=["crontab"])
    assert "does not allow" in request(PASSWD, 0, SEALED).out + request(99, 0, SEALED).out
    assert request(INSTALL, 1, SEALED).ok() == "done"
    assert "at most" in request(INSTALL, 1, 0).out
    assert "at most" in request(INSTALL, 200_000, SEALED).out


def test_crontab_does_not_share_the_senders_offset():
    """One who could move the offset could feed the spool without end."""
    client = CLIENT + "assert os.lseek(table, 0, os.SEEK_CUR) == 0"
    ssh("student1", shlex.join(["python3", "-c", client, *map(str, (INSTALL, 3, SEALED))])).ok()
    assert run("crontab -l -u student1").out == "#\n" * 3


def test_a_login_without_the_setting_has_no_broker_and_cannot_use_anothers(policy):
    job = start(ssh_argv("student1", "echo; cat"))
    job.read_line()
    policy.confine(**WALLS)
    assert "not implemented" in request(INSTALL, 1, SEALED).err
    # The real crontab runs, and has two ways of saying that it cannot reach its spool.
    ssh("student1", f"echo '{JOB}' | crontab -").fails("/var/spool/cron")
    assert len(brokers()) == 1
    job.finish().ok()
    wait_until(lambda: not brokers(), "the broker to end")


def test_the_broker_has_no_privilege_and_is_out_of_the_users_reach():
    shell = login("student1")
    assert "no crontab" in shell.run("crontab -l").out
    (broker,) = brokers()
    uids = [pwd.getpwnam(name).pw_uid for name in ("sandlock", "student1") * 2]
    assert list(map(int, broker.status["Uid"].split())) == uids
    assert int(broker.status["CapPrm"], 16) == 0
    own = start("echo ready; exec cat", user="student1")
    own.read_line()
    for attempt, cause in (
        ("prlimit -p {} --nofile=3", "Operation not permitted"),
        ("ls /proc/{}/fd/", "Permission denied"),
        ("kill -9 {}", "Operation not permitted"),
    ):
        run(attempt.format(broker.pid), user="student1").fails(cause)
        run(attempt.format(own.pid), user="student1").ok()
    assert "no crontab" in shell.run("crontab -l").out


def test_a_tool_that_changes_no_id_is_not_run(files):
    mode = os.stat("/usr/bin/crontab").st_mode
    try:
        os.chmod("/usr/bin/crontab", 0o755)
        assert "neither setuid nor setgid" in ssh("student1", "crontab -l").err
    finally:
        os.chmod("/usr/bin/crontab", mode)


def test_check_names_the_fix_for_each_tool(policy):
    assert not mentioned("account_tools")
    policy.confine(account_tools=["passwd"])
    assert 'add "crontab" to account_tools' in sandlock("check").out
    policy.confine(account_tools=["sudo"])
    assert 'is neither "passwd" nor "crontab"' in sandlock("check").text


def test_the_fix_for_ping_works():
    before = Path("/proc/sys/net/ipv4/ping_group_range").read_text()
    ssh("student1", "ping -c1 127.0.0.1").fails("Operation not permitted")
    fix = next(part for part in sandlock("check").out.split("`") if "ping_group_range" in part)
    try:
        run(fix).ok()
        ssh("student1", "ping -c1 127.0.0.1").ok()
    finally:
        Path("/proc/sys/net/ipv4/ping_group_range").write_text(before)
