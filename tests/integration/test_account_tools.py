"""account_tools: passwd and crontab work inside, and nothing else gains by it."""

import os
import pwd
import shlex
from pathlib import Path

import pytest
from support import login, processes, run, sandlock, ssh, ssh_argv, start, wait_until
from support.hosts import MARK, PROBE, confined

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
    assert " -echo " not in shell.run("stty -a").out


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
    assert ssh("student1", f"printf '%s\\n' wrong {NEW} {NEW} | passwd").status != 0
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
    assert ssh("student1", "echo nonsense | crontab -").status == 1
    assert "at most 256K" in ssh("student1", "yes '#' | crontab -").err
    assert "your own account" in ssh("student1", "crontab -u student2 -l").err
    assert ssh("student1", "echo n | crontab -ir; crontab -l").out == JOB * 2
    ssh("student1", "crontab -r").ok()
    assert run("crontab -l -u student1").status == 1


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
    assert ssh("student1", f"echo '{JOB}' | crontab -").status != 0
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
    for attempt in ("kill -9 {}", "prlimit -p {} --nofile=3", "ls /proc/{}/fd/"):
        assert run(attempt.format(broker.pid), user="student1").status != 0
    assert "no crontab" in shell.run("crontab -l").out


def test_a_tool_that_changes_no_id_is_not_run(files):
    mode = os.stat("/usr/bin/crontab").st_mode
    try:
        os.chmod("/usr/bin/crontab", 0o755)
        assert "neither setuid nor setgid" in ssh("student1", "crontab -l").err
    finally:
        os.chmod("/usr/bin/crontab", mode)


def test_check_names_the_fix_for_each_tool(policy):
    assert "account_tools" not in sandlock("check").out
    policy.confine(account_tools=["passwd"])
    assert 'add "crontab" to account_tools' in sandlock("check").out
    policy.confine(account_tools=["sudo"])
    assert 'is neither "passwd" nor "crontab"' in sandlock("check").text


def test_the_fix_for_ping_works():
    before = Path("/proc/sys/net/ipv4/ping_group_range").read_text()
    assert ssh("student1", "ping -c1 127.0.0.1").status != 0
    fix = next(part for part in sandlock("check").out.split("`") if "ping_group_range" in part)
    try:
        run(fix).ok()
        ssh("student1", "ping -c1 127.0.0.1").ok()
    finally:
        Path("/proc/sys/net/ipv4/ping_group_range").write_text(before)
