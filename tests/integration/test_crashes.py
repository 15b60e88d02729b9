"""A supervisor and its keeper are killed together, alone or with the network's processes."""

import contextlib
import ctypes
import os
import pwd
import signal
import socket
from pathlib import Path

import pytest
from support import processes, run, sandlock, sandlock_json, ssh, ssh_argv, start, wait_until
from support.network import MIRROR, OK, OTHER, REFUSED, campus_network, named, reaches, tables
from support.processes import Process
from support.release import install_release, upgrade
from support.walls import hold, python

GOOD, BAD = f"{MIRROR}:8001", f"{OTHER}:8001"
PAIR = ["sandlock-superv", "sandlock-keeper"]
EVERY = [*PAIR, "sandlock-firewa", "sandlock-names"]

# It leaves its login or run, and then tries what it is sent through a socket of the test's.
JOB = """
import errno, os, socket
channel = socket.socket(socket.AF_UNIX)
channel.connect("/srv/channel")
if os.fork():
    input()
os.setsid()
os.closerange(0, 3)
channel.sendall(b"%d" % os.getpid())
while host := channel.recv(99):
    with socket.socket() as client:
        channel.sendall(errno.errorcode.get(client.connect_ex((host, 8001)), "ok").encode())
"""


class Job:
    def __init__(self, begin):
        with socket.socket(socket.AF_UNIX) as server:
            server.bind("/srv/channel")
            os.chmod("/srv/channel", 0o666)
            server.listen()
            server.settimeout(60)
            self.starter = begin(python(JOB))
            self.channel = server.accept()[0]
        os.unlink("/srv/channel")
        self.channel.settimeout(60)
        self.pid = int(self.channel.recv(99))

    def reaches(self, *hosts):
        return [self.channel.sendall(h.encode()) or self.channel.recv(99).decode() for h in hosts]

    @property
    def alive(self):
        return bool(Process.read(self.pid))


def in_login(user="student1"):
    return Job(lambda line: start(ssh_argv(user, line)))


def in_run(user, *flags):
    return Job(lambda line: start(["sandlock", "run", *flags, "sh", "-c", line], user=user))


def crash(victims):
    """Stopped first, so that none can tidy up after another."""
    for how in signal.SIGSTOP, signal.SIGKILL:
        for process in victims:
            os.kill(process.pid, how)
    wait_until(lambda: not any(Process.read(p.pid) for p in victims), "them to die")


def all_named(names):
    return [process for name in names for process in named(name)]


def nothing_is_left():
    wait_until(lambda: not named("sandlock-") and not named("pas"), "every process to end")
    assert tables() == [] and not list(Path("/run/sandlock").glob("*"))
    assert not list(Path("/tmp").glob("sandlock-*/*.sock"))
    wait_until(lambda: not list(Path("/sys/fs/cgroup").glob("**/main")), "the cgroups to go")


@pytest.fixture
def campus(files):
    files.append("/etc/hosts", f"{MIRROR} mirror.test\n")
    with campus_network(files) as made:
        yield made


@pytest.mark.parametrize(
    "network, victims, next_one",
    [
        ("host", PAIR, "own login"),
        ("host", PAIR, "list"),
        ("host", EVERY, "another login"),
        ("host", EVERY, "explain staff1"),
        ("private", PAIR, "another login"),
        ("private", EVERY, "run true"),
    ],
)
def test_the_rules_stay_until_a_login_or_command_ends_the_processes(
    policy, campus, syslog, network, victims, next_one
):
    policy.confine(network=network, net_allow=[GOOD, "mirror.test:8002"])
    outsider = start(["sleep", "100"], user="student1")
    job = in_login()
    crash(all_named(victims))
    if network == "private":
        wait_until(lambda: not named("sandlock-firewa"), "the network's firewall to leave")
    assert job.reaches(MIRROR, OTHER) == [OK, REFUSED]
    if next_one.endswith("login"):
        user = "student1" if next_one == "own login" else "student2"
        reaches(lambda line: ssh(user, line), {GOOD: OK, BAD: REFUSED})
    else:
        sandlock(*next_one.split()).ok()
    assert not job.alive and outsider.poll() is None
    assert [p.pid for p in processes("student1", "sleep")] == [outsider.pid]
    syslog.wait(r"event=failure user=student1 reason=supervisor-died processes=[1-9]")
    nothing_is_left()
    assert "supervisor-died" in sandlock("history", "student1", "--json").ok()
    reaches(lambda line: run(line, user="student1"), {BAD: OK})


def test_a_living_sandbox_keeps_its_processes_and_its_rules(policy, campus):
    policy.confine(net_deny=[OTHER])
    doomed = in_login()
    victims = all_named(PAIR)
    spared = in_login("student2")
    crash(victims)
    assert doomed.reaches(MIRROR, OTHER) == [OK, REFUSED]
    sandlock("list", user="student1")
    assert doomed.alive
    assert "ended what was left of 1 sandbox" in sandlock("status", "student2").err
    assert not doomed.alive and spared.reaches(MIRROR, OTHER) == [OK, REFUSED]
    chain = f"uid_{pwd.getpwnam('student1').pw_uid}"
    wait_until(lambda: chain not in run("nft list ruleset").ok(), "its rules to go")
    assert sandlock("status", "student2").err == ""


def test_the_rules_outlast_a_reload_of_the_site_s_firewall_and_then_a_crash(policy, campus):
    policy.confine(net_deny=[OTHER])
    job = in_login()
    run("nft flush ruleset").ok()
    hold("student1")
    crash(all_named(EVERY))
    assert job.reaches(MIRROR, OTHER) == [OK, REFUSED]
    sandlock("sweep").ok()
    nothing_is_left()


@pytest.mark.parametrize("flags, clearer", [([], "student1"), (["--name=job"], None)])
def test_a_run_keeps_its_rules_and_is_ended_too(campus, syslog, flags, clearer):
    job = in_run("student1", *flags, f"--net-deny={OTHER}")
    crash([Process.read(job.starter.pid), *all_named(EVERY)])
    assert job.reaches(MIRROR, OTHER) == [OK, REFUSED]
    sandlock("list", user=clearer).ok()
    assert not job.alive
    syslog.wait(r"event=failure user=student1 run=\S+ reason=supervisor-died processes=")
    nothing_is_left()


def test_a_graded_run_ends_with_its_supervisor(campus, syslog):
    job = in_run(None, "--user=student1", f"--net-deny={OTHER}")
    assert job.reaches(MIRROR, OTHER) == [OK, REFUSED]
    crash([Process.read(job.starter.pid), *all_named(EVERY)])
    assert job.channel.recv(99) == b""
    sandlock("list").ok()
    syslog.wait(r"event=failure user=root run=\S+ reason=supervisor-died processes=")
    nothing_is_left()


def test_a_run_that_is_still_waited_for_ends_its_own_processes():
    job = in_run("student1")
    job.starter.send_signal(signal.SIGSTOP)
    crash(all_named(PAIR))
    job.starter.send_signal(signal.SIGCONT)
    result = job.starter.finish()
    assert result.status == 125 and "the supervisor died" in result.err and not job.alive
    nothing_is_left()


def test_a_dead_run_in_a_user_s_folder_ends_nothing_of_another_account():
    job = in_run("student1")
    limits = Path(f"/proc/{job.pid}/limits").read_text()
    tag = limits.split("Max file locks")[1].split()[0]
    line = "echo ready; exec cat"
    other = start(["prlimit", f"--locks={tag}", "sh", "-c", line], user="student2")
    assert other.read_line() == "ready"
    crash([Process.read(job.starter.pid), *all_named(PAIR)])
    assert [row["state"] for row in sandlock_json("list")] == ["dead"]
    assert not job.alive and other.finish("alive").ok() == "alive"


def test_sandboxes_begun_beside_the_last_release_s_firewall_keep_their_rules(files, policy, campus):
    install_release(files)
    policy.confine(net_deny=[OTHER])
    old = in_login()
    earlier = {process.pid for process in all_named(EVERY)}
    upgrade()
    new = in_login("student2")
    crash([process for process in all_named(PAIR) if process.pid not in earlier])
    assert old.reaches(MIRROR, OTHER) == new.reaches(MIRROR, OTHER) == [OK, REFUSED]

    # The old rules bind the account beside the new ones, until its sandbox is stopped.
    policy.confine(net_deny=[MIRROR])
    reaches(lambda line: ssh("student1", line), {GOOD: REFUSED, BAD: REFUSED})
    assert not new.alive and old.reaches(MIRROR, OTHER) == [REFUSED, REFUSED]
    sandlock("stop", "student1").ok()
    nothing_is_left()
    reaches(lambda line: ssh("student1", line), {GOOD: REFUSED, BAD: OK})


@pytest.mark.parametrize("victims", [PAIR, EVERY], ids=["pair", "every"])
def test_a_runtime_dir_may_lie_in_a_folder_that_only_root_can_enter(policy, campus, victims):
    os.mkdir("/srv/closed", 0o700)
    policy.write(
        'runtime_dir = "/srv/closed/run";'
        f'rules = ({{ groups = ["students"]; net_deny = ["{OTHER}"]; }});'
    )
    job = in_login()
    crash(all_named(victims))
    assert job.reaches(MIRROR, OTHER) == [OK, REFUSED]
    sandlock("sweep").ok()
    nothing_is_left()
    assert os.listdir("/srv/closed/run") == []


@contextlib.contextmanager
def unable_to_exit(pid):
    """Its tracer holds it on its way out, as a dead file server would."""
    seize, detach, stop_at_exit = 0x4206, 17, 0x40
    ptrace = ctypes.CDLL(None).ptrace
    ptrace.argtypes = [ctypes.c_long] * 4
    assert ptrace(seize, pid, 0, stop_at_exit) == 0
    try:
        yield
    finally:
        ptrace(detach, pid, 0, 0)


def test_the_socket_and_the_rules_stay_while_a_process_cannot_be_ended(policy, campus, syslog):
    policy.confine(net_deny=[OTHER])
    job = in_login()
    with unable_to_exit(job.pid):
        crash(named("sandlock-superv"))
        wait_until(lambda: not named("sandlock-keeper"), "the keeper to give up", 30)
        reaches(lambda line: run(line, user="student1"), {GOOD: OK, BAD: REFUSED})
        result = ssh("student1", "true")
        assert result.status != 0 and "have not ended" in result.text
        syslog.wait("have not ended")
        reaches(lambda line: run(line, user="student1"), {GOOD: OK, BAD: REFUSED})
    ssh("student1", "true").ok()
    nothing_is_left()


@pytest.mark.parametrize("victims", [PAIR[:1], PAIR], ids=["keeper", "root"])
def test_another_account_s_process_with_the_mark_keeps_nobody_out(policy, victims):
    policy.confine(max_open_files=99)
    job = in_login()
    tag = Path(f"/proc/{job.pid}/limits").read_text().split("Max file locks")[1].split()[0]
    other = start(["prlimit", f"--locks={tag}", "sh", "-c", "echo $$; exec cat"], user="staff1")
    with unable_to_exit(int(other.read_line())):
        crash(all_named(victims))
        wait_until(lambda: not named("sandlock-keeper"), "the keeper to leave", 30)
        ssh("student1", "true").ok()
        assert not job.alive
    assert other.wait(30) == -signal.SIGKILL


@pytest.mark.parametrize("victims", [PAIR[:1], PAIR], ids=["keeper", "root"])
def test_what_no_scan_finds_ends_with_the_cgroup(policy, victims):
    """A process without the sandbox's mark stands for one that forks and exits too fast."""
    policy.confine(max_processes=30)
    job = in_login()
    cgroup = Path(f"/proc/{job.pid}/cgroup").read_text().split("0::")[-1].strip()
    if "sandlock" not in cgroup:
        pytest.skip("sandboxes have no cgroup on this host")
    doomed = all_named(victims)
    unseen, spared = start(["sleep", "100"], user="student1"), in_login("student2")
    Path(f"/sys/fs/cgroup{cgroup}/cgroup.procs").write_text(str(unseen.pid))
    crash(doomed)
    if victims == PAIR:
        sandlock("list").ok()
    assert unseen.wait(30) == -signal.SIGKILL and spared.alive
