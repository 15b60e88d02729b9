"""What an account can start outside its budget: logins, jobs, brokers and their tools."""

import contextlib
import fcntl
import re
import shlex
import struct
import time
from pathlib import Path

import pytest
from support import Terminal, all_processes, login, processes, run, sandlock
from support import ssh, ssh_argv, start, su, wait_until
from support.sandboxes import hold, socket_of, status

ETC = Path(__file__).parents[2] / "etc"
SPOOL = Path("/var/spool/cron/crontabs")
JOB = "0 0 1 1 * true\n"
# The least that is no number of seats.
MANY = 17


@pytest.fixture
def cron():
    """Starts cron on a crontab of student1's that no broker has seen."""

    def cron(line, count):
        run("crontab -u student1 -", input='MAILTO=""\n' + f"@reboot {line}\n" * count).ok()
        Path("/run/crond.reboot").unlink(missing_ok=True)
        return start(["cron", "-f"])

    run(f"install -d -g crontab -m 1730 {SPOOL}").ok()
    yield cron
    run(["rm", "-rf", SPOOL]).ok()


@pytest.fixture
def student_conf(policy):
    policy.write((ETC / "examples/student.conf").read_text())


def tunnels(count):
    return [start(ssh_argv("student1", None, "-N")) for _ in range(count)]


def still_open(jobs):
    return [job for job in jobs if job.poll() is None]


def brokers():
    return processes("sandlock", "sandlock-broker")


def tools():
    parents = {broker.pid for broker in brokers()}
    return [process for process in all_processes() if process.parent in parents]


@contextlib.contextmanager
def login_lock_held():
    socket_of("student1").parent.mkdir(exist_ok=True)
    with open(f"{socket_of('student1')}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@pytest.mark.parametrize("path", sorted(ETC.glob("examples/*.conf")), ids=lambda path: path.stem)
def test_each_shipped_policy_bounds_logins(policy, files, path):
    policy.write((ETC / "sandlock.conf").read_text())
    text = path.read_text().replace('"2099-01-15 09', '"2020-01-15 09')
    files.write("/etc/sandlock.d/example.conf", text)
    for group in re.findall(r"groupadd ([\w-]+)", text):
        run(f"groupadd -f {group} && usermod -aG {group} student1").ok()
    assert re.search(r"max_logins +(16|64|128)\b", sandlock("explain", "student1").ok())


def test_tunnels_past_the_limit_end_and_a_terminal_is_the_way_out(policy, pam, syslog):
    policy.confine(max_logins=MANY)
    jobs = tunnels(MANY + 6)
    wait_until(lambda: len(still_open(jobs)) == MANY, "the others to be disconnected", 60)
    wait_until(lambda: len(processes("student1")) == MANY, "their carriers to end")
    syslog.wait(f"limit=max_logins action=refused cap={MANY} use={MANY}")
    for refused in (su("student1", "echo ran"), ssh("student1", "echo ran")):
        assert "ran" not in refused.out and "max_logins is reached" in refused.err
    ssh("student2", "true").ok()
    wait_until(lambda: status("student1")["logins"] == MANY, "the refused logins to close")
    assert "ran" in Terminal(["su", "student1", "-c", "echo ran"], cwd="/").finish().ok()

    # A slow message of the day does not use up the time in which to ask for a terminal.
    pam.append("sshd", "session optional pam_exec.so type=open_session /bin/sleep 3.5")
    way_in, cure = (shlex.split(words) for words in re.findall("`(.*?)`", refused.err))
    Terminal(ssh_argv("student1", shlex.join(cure), *way_in[1:])).finish().ok()
    wait_until(lambda: not still_open(jobs), "the tunnels to end")
    su("student1", "true").ok()


def test_a_few_seats_are_kept_exactly(policy):
    policy.confine(max_logins=1)
    first = login("student1")
    assert "max_logins is 1 and 1 are open" in Terminal(ssh_argv("student1")).finish().text
    first.run("true").ok()


def test_fifty_first_logins_at_once_get_in(student_conf):
    jobs = [start(ssh_argv("student1", "echo in; exec cat")) for _ in range(50)]
    assert [job.read_line() for job in jobs] == ["in"] * 50


def test_a_job_runs_at_home_without_a_word(student_conf, cron, syslog):
    daemon = cron("pwd > ran", 1)
    ran = Path("/home/student1/ran")
    wait_until(lambda: ran.exists() and ran.read_text() == "/home/student1\n", "the job")
    syslog.wait("event=close user=student1")
    daemon.terminate()
    assert "sandlock" not in daemon.finish().text


def test_jobs_that_use_up_their_logins_leave_the_owner_a_way_in(policy, cron, syslog):
    policy.confine(max_logins=3, account_tools=["crontab"])
    cron("exec sleep 300", 5)
    wait_until(lambda: len(syslog.lines("refused user.*3 cron or at jobs are running")) == 2)
    wait_until(lambda: len(processes("student1", "sleep")) == 3, "the other jobs")
    ssh("student1", "crontab -r && sandlock stop --others").ok()
    assert not processes("student1", "sleep") and not (SPOOL / "student1").exists()


def test_jobs_past_the_queue_are_refused_at_once_and_a_person_is_not(policy, cron, syslog):
    policy.confine(max_logins=128, max_processes=512)
    with login_lock_held():
        cron("true", 110)
        syslog.wait("refused user=student1: 100 cron or at jobs of this account are already wait")
        person = start(ssh_argv("student1", "echo in"))
        ssh("student2", "true").ok()
    assert person.finish().ok() == "in"


def test_jobs_past_the_minutes_allowance_are_refused(policy, cron, syslog):
    policy.confine()
    ssh("student1", "true").ok()
    # The second rate in the account's file: when it is full again, and how many it has denied.
    with open(f"/var/lib/sandlock/.turns/{socket_of('student1').stem}", "wb") as turns:
        turns.write(struct.pack("4q", 0, 0, time.monotonic_ns() + 59 * 10**9, 0))
    cron("true", 40)
    syslog.wait("refused user=student1: an account may start 120 cron or at jobs a minute")
    syslog.wait("event=open user=student1 .*service=cron")


def test_the_account_stack_has_an_allowance_of_jobs_too(policy, pam, cron, syslog):
    policy.confine()
    pam.append("cron", "account required pam_sandlock.so")
    ssh("student1", "true").ok()
    # The fifth rate in the account's file.
    with open(f"/var/lib/sandlock/.turns/{socket_of('student1').stem}", "wb") as turns:
        turns.write(struct.pack("10q", *[0] * 8, time.monotonic_ns() + 59 * 10**9, 0))
    cron("true", 40)
    syslog.wait(r"cron:account\): refused user=student1: an account may start 120 cron or at jobs")
    syslog.wait("event=open user=student1 .*service=cron")


def test_a_flood_of_refusals_is_counted_and_hides_no_other(policy, cron, syslog):
    policy.confine(deny_login="closed")
    daemon = cron("true", 90)
    syslog.wait("flood user=student1: most further refusals are only counted")
    wait_until(lambda: len(syslog.lines("CRON.*Permission denied")) == 90, "the jobs")
    wait_until(lambda: all(p.parent != daemon.pid for p in all_processes()), "the jobs to end")
    assert 50 <= len(syslog.lines("refused user=student1")) < 70
    assert 50 <= sandlock("history", "student1").ok().count("service=cron") < 70
    assert "closed" in ssh("student1", "true").text
    syslog.wait(r"sshd:session\): refused user=student1: .*closed")


def test_a_crontab_has_a_hundred_jobs_and_a_refused_edit_is_kept(student_conf, cron):
    full = "# jobs\n\nMAILTO=''\n" * 100 + JOB * 99 + " \t@daily true\n"
    ssh("student1", "crontab -", input=full).ok()
    for table, jobs in (
        (full + JOB, 101),
        (JOB * 4000, 4000),
        (JOB.replace("\n", "\0") * 200, 200),
    ):
        refused = ssh("student1", "crontab -", input=table)
        assert refused.status == 1 and f"has {jobs} jobs, and may have at most 100" in refused.err
    refused = ssh("student1", "EDITOR='echo @hourly true >>' crontab -e")
    assert refused.status == 1 and "has 101 jobs" in refused.err
    kept = re.search(r"your edits are in (/home/student1/\S+)", refused.err)[1]
    assert ssh("student1", f"cat {kept}").out == full + "@hourly true\n"
    assert ssh("student1", "crontab -l").out == full


def test_an_accounts_logins_run_four_tools_at_a_time(student_conf, cron):
    run("chpasswd", input="student1:old-Secret-17\n").ok()
    prompts = [hold("student1", "echo ready; passwd") for _ in range(4)]
    wait_until(lambda: len(tools()) == 4, "the prompts")
    fifth = hold("student1", "echo ready; crontab -l")
    assert "no crontab" in ssh("student2", "crontab -l").err and fifth.poll() is None
    prompts[0].finish()
    assert "no crontab" in fifth.finish().err


KEEP_FDS = """
import socket, sys
s = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM); s.bind("keep"); print("ready", flush=True)
socket.recv_fds(s, 1, 4); sys.stdin.read()
"""
# Leaves its broker's socket, and the pipe from which passwd reads, with another login.
GIVE_FDS = """
import ctypes, os, socket, struct
link = socket.socket(fileno=ctypes.CDLL(None).syscall(1001))
(r, w), (out, into), (ours, theirs) = os.pipe(), os.pipe(), socket.socketpair()
socket.send_fds(link, [struct.pack("HH", 1, 1)], [r, into, into, theirs.fileno()])
os.read(out, 1)
s = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM); s.connect("keep")
socket.send_fds(s, [b"x"], [link.fileno(), w, out])
"""


def test_a_broker_and_its_tool_end_with_their_login(student_conf):
    run("chpasswd", input="student1:old-Secret-17\n").ok()
    hold("student1", shlex.join(["/usr/bin/python3", "-c", KEEP_FDS]))
    ssh("student1", shlex.join(["/usr/bin/python3", "-c", GIVE_FDS])).ok()
    wait_until(lambda: len(brokers()) == 1 and not processes("student1", "passwd"), "their end")
