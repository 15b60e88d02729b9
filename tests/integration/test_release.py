"""Installing the checkout over the last release disturbs nobody, and opens no wall."""

import fcntl
import json
import os
import re
import shutil
import socket
from functools import partial
from pathlib import Path

import pytest
from support import login, processes, run, sandlock, sandlock_json, ssh, ssh_argv, start, wait_until
from support.hosts import MARK, PROBE, confined
from support.release import FIRST, LAST, departures, install_release, upgrade
from support.sandboxes import (
    MIB,
    alive,
    assert_ended,
    echoes,
    ends,
    hold,
    hold_run,
    leave_job,
    listed,
    local_time,
    make_workdir,
    status,
)
from support.walls import python

CLASS = {
    "fs_writable": ["~"],
    "hide_processes": True,
    "idle_timeout": "12h",
    "max_cpu": 100,
    "max_memory": "256M",
    "max_open_files": MARK,
    "max_processes": 30,
    "num_cpus": 1,
    "private_tmp": "16M",
}


@pytest.fixture(autouse=True)
def released(files, policy):
    install_release(files)
    policy.confine(**CLASS)


def test_logins_and_tmux_go_on_and_new_logins_join_them(files, syslog):
    files.write("/srv/secret", "closed")
    shell = login("student1")
    shell.run("echo before > /tmp/note").ok()
    master = hold("student1", "echo ready; exec cat", "-MS/run/master")
    ssh("student2", "tmux new -d -s work").ok()
    before = listed()
    upgrade()

    assert confined(shell.run(PROBE).ok()) and echoes(master)
    assert confined(ssh("student1", PROBE, "-S/run/master").ok())
    assert ssh("student1", "cat /tmp/note").ok() == "before"
    ssh("student2", "tmux send -t work 'echo $((6 * 7)) > answer' Enter").ok()
    wait_until(lambda: run("cat ~student2/answer").out == "42\n", "the shell in tmux")
    for user in ("student1", "student2", "student3"):
        assert confined(ssh(user, PROBE).ok())
        assert "262144 kB" in ssh(user, "head -1 /proc/meminfo").ok()
        assert "Permission denied" in ssh(user, "cat /srv/secret").err
    assert ssh("staff1", "cat /srv/secret").ok() == "closed"

    sandlock("stop", "--all", "--stale").ok()
    for name, entry in before.items():
        now = status(name)
        assert (now["supervisor_pid"], now["stale"]) == (entry["supervisor_pid"], False)
    assert echoes(master) and processes("student2", "tmux: server")
    assert syslog.lines("refused|event=(end|failure)") == []


def test_old_sandboxes_get_a_deputy_and_login_from(policy):
    rule = {"groups": ["students"], "managers": ["student3"], "not_after": local_time(3600)}
    policy.rules(rule)
    ta, job = login("student3"), hold("student1")
    upgrade()
    policy.rules({**rule, "login_from": ["127.0.0.1", "::1"]})
    ssh("student3", "true").ok()
    ta.run("sandlock extend student1 student2 5m").ok()
    ta.run("sandlock announce student1 Hello").fails("began before sandlock was upgraded")
    ssh("student1", "true", "-4", "-b127.9.9.9").fails("cannot log in from your address")
    ssh("student1", "true").ok()
    assert echoes(job) and listed()["student1"]["stale"]


def test_old_and_new_logins_share_one_budget():
    old = hold("student1", "for i in {1..20}; do sleep 300 & done; echo ready; exec cat")
    upgrade()
    reached, error = ssh("student1", "exec forks fill 100").ok().split()
    assert error == "EAGAIN" and 1 < int(reached) <= 30 - 20
    assert "MemoryError" in ssh("student1", "/usr/bin/python3 -c 'bytearray(300 << 20)'").err
    assert echoes(old) and len(processes("student1", "sleep")) == 20


def test_the_command_sees_old_sandboxes_as_the_release_did():
    hold("student1")
    ssh("student1", "/usr/bin/python3 -c 'bytearray(300 << 20)'")
    hold_run("--name=job", "-m64M", user="staff1")
    wait_until(lambda: status("student1")["logins"] == 1, "the other logins to close")

    def look():
        entries = [status("student1"), status("staff1/job"), status("job", user="staff1")]
        for entry in entries:
            entry["process_list"].sort(key=lambda process: process["pid"])
        return [*entries, listed()]

    before = look()
    assert before[0]["refusals"] and before[0]["memory_bytes"] > 0
    upgrade()
    moving = {"cpu_seconds", "idle_seconds", "memory_bytes", "peak_memory_bytes"}
    assert departures(before, look(), moving | {"read_bytes", "written_bytes"}) == []


def test_the_command_manages_old_sandboxes(policy, syslog):
    held, job = hold("student1"), leave_job("student2")
    supervisor = status("student1")["supervisor_pid"]
    upgrade()

    sandlock("restrict", "student1", "-m", "128M").ok()
    assert "131072 kB" in ssh("student1", "head -1 /proc/meminfo").ok()
    ssh("student1", "sandlock restrict -P 20").ok()
    assert status("student1")["limits"]["max_processes"] == 20
    sandlock("restrict", "student1", "--reset").ok()

    policy.confine(**CLASS | {"max_memory": "512M", "idle_timeout": "1h"})
    assert [entry["next_login"] for entry in sandlock_json("reload")] == [[], []]
    limits = status("student1")["limits"]
    assert (limits["max_memory"], limits["max_processes"]) == (512 * MIB, 30)
    assert limits["idle_timeout"] == 3600

    sandlock("pause", "student1").ok()
    assert status("student1")["state"] == "paused" and "paused" in ssh("student1", "true").text
    sandlock("resume", "student1").ok()
    sandlock("sweep").ok()
    assert echoes(held) and alive(job) and status("student1")["supervisor_pid"] == supervisor

    assert [entry["forced"] for entry in sandlock_json("stop", "--all")] == [False, False]
    ends(job)
    assert_ended(held, syslog, "student1", "stop")
    assert confined(ssh("student1", PROBE).ok())


def test_changed_walls_still_make_an_old_login_stale(policy, syslog):
    old = hold("student1")
    upgrade()
    policy.confine(**CLASS, tcp_connect=[443], best_effort=["tcp_connect"], fs_readable=["/srv"])
    assert status("student1")["stale"]
    new = hold("student1")
    sandlock("stop", "--stale", "student1").ok()
    assert_ended(old, syslog, "student1", "stale")
    assert echoes(new) and not status("student1")["stale"]


@pytest.mark.parametrize("user", [None, "staff1"], ids=["root", "user"])
def test_a_named_run_is_joined_and_not_replaced(user):
    flags = ["--name=job", "-m64M", "--max-open-files", MARK]
    held = hold_run(*flags, user=user)
    upgrade()
    assert confined(sandlock("run", *flags, "--", *PROBE.split(), user=user).ok())
    assert echoes(held) and held.finish().status == 0


def test_a_workspace_in_use_is_joined(policy):
    policy.confine(**CLASS, workdir=make_workdir())
    old = login("student1")
    old.run("echo before >> /srv/course/task.txt").ok()
    upgrade()
    ssh("student1", "echo after >> /srv/course/task.txt").ok()
    assert old.run("cat /srv/course/task.txt").ok().split() == ["the", "task", "before", "after"]
    assert sandlock("workspace", "student1", "--diff").ok() == "M task.txt"
    assert not status("student1")["stale"]


@pytest.mark.parametrize("example", ["student", "ide", "limits-only", "exam"])
def test_a_sandbox_of_an_example_policy_is_joined(policy, example, syslog):
    text = next(LAST.glob(f"root/**/examples/{example}.conf")).read_text()
    text = re.sub(r"groups = \[.*?\]", 'groups = [ "students" ]', text)
    policy.write(re.sub(r'from *= "2099.*?"', 'from = "2001-01-15 09:00"', text))
    make_workdir("/srv/exam")
    if example == "exam" and not os.path.exists("/dev/loop-control"):
        pytest.skip("max_disk needs loop devices")
    old = hold("student1", "echo kept > /tmp/note; echo ready; exec cat")
    before = status("student1")
    upgrade()

    assert ssh("student1", "cat /tmp/note && ipcmk -Q > /dev/shm/note").ok() == "kept"
    ssh("student1", "ipcrm -q $(grep -o '[0-9]*$' /dev/shm/note) && rm /dev/shm/note").ok()
    after = status("student1")
    assert departures(before["limits"], after["limits"]) == []
    assert echoes(old) and after["supervisor_pid"] == before["supervisor_pid"]
    sandlock("stop", "student1").ok()
    assert_ended(old, syslog, "student1", "stop")


def test_address_rules_hold_for_old_and_new_logins(policy):
    def probe(port):
        return python(f"import socket; print(socket.socket().connect_ex(('127.0.0.1', {port})))")

    policy.confine(**CLASS, net_deny=["127.0.0.1:8001"])
    with socket.create_server(("127.0.0.1", 8000)), socket.create_server(("127.0.0.1", 8001)):
        old = login("student1")
        closed = old.run(probe(8001)).ok()
        assert closed != "0"
        upgrade()
        for shell in (old.run, partial(ssh, "student1"), partial(ssh, "student2")):
            assert (shell(probe(8000)).ok(), shell(probe(8001)).ok()) == ("0", closed)


def test_a_private_network_and_its_firewall_are_joined(policy):
    if not shutil.which("pasta") or not os.path.exists("/dev/net/tun"):
        pytest.skip("a private network needs pasta and /dev/net/tun")
    policy.confine(**CLASS, network="private", net_allow=["192.0.2.1:443"])
    old = login("student1")
    network = old.run("readlink /proc/self/ns/net").ok()
    upgrade()
    assert ssh("student1", "readlink /proc/self/ns/net").ok() == network


def test_timed_rules_of_an_old_sandbox_go_on_and_can_be_extended(policy):
    policy.confine(**CLASS, not_after=local_time(3600), managers=["staff1"])
    held = hold("student1")
    end = status("student1")["limits"]["not_after"]
    sandlock("extend", "student1", "10m", user="staff1").ok()
    upgrade()
    assert confined(ssh("student1", PROBE).ok())
    assert status("student1")["limits"]["not_after"] == end + 600
    sandlock("extend", "student1", "5m", user="staff1").ok()
    sandlock("extend", "student1", "5m").ok()
    sandlock("reload").ok()
    assert status("student1")["limits"]["not_after"] == end + 1200 and echoes(held)
    sandlock("stop", "student1").ok()
    assert sandlock_json("explain", "student1")["extension"]["not_after"] == end + 1200


@pytest.mark.parametrize(
    "flag, verdict", [("--timeout=1.5s", "timeout"), ("--max-cpu-time=0.5s", "max_cpu_time")]
)
def test_an_old_supervisor_keeps_a_fraction_of_a_second(flag, verdict, tmp_path):
    flags = ["--name=job", "-m64M", "--stop-grace=9.5s"]
    # max_cpu_time is one of the walls, which must be the same for both commands.
    held = hold_run(*flags, *([flag] if verdict == "max_cpu_time" else []))
    upgrade()
    report = tmp_path / "report"
    spin = ["--", "sh", "-c", "while :; do :; done"]
    sandlock("run", *flags, flag, "--report", report, *spin)
    assert json.loads(report.read_text())["verdict"] == verdict
    ran = sandlock("run", *flags, flag, *spin)
    assert re.search(verdict + " (is|of) " + re.escape(flag.partition("=")[2]), ran.err)
    assert echoes(held)


def test_a_login_that_lacks_much_joins_an_old_sandbox(policy, sshd):
    policy.confine(max_memory="256M", max_open_files=MARK)
    held = hold("student1")
    upgrade()
    # The causes of all these lacks together are more than its supervisor has room for.
    wanted = {
        "account_tools": ["passwd"],
        "binds": ["/usr/share:/mnt"],
        "cgroup": "required",
        "fs_base": "full",
        "fs_denied": ["/srv"],
        "fs_noexec": True,
        "fs_writable": ["~"],
        "gpu_devices": [7],
        "hide_processes": True,
        "max_cpu": 50,
        "max_io_read": "10M",
        "max_io_write": "10M",
        "max_swap": "1M",
        "max_terminals": 8,
        "net_deny": ["192.0.2.1"],
        "network": "private",
        "nice": -1,
        "num_cpus": 1,
        "private_tmp": "8M",
        "root": "/",
        "virtual_proc": True,
        "weight": 50,
        "workdir": make_workdir(),
    }
    policy.confine(max_memory="256M", max_open_files=MARK, **wanted, best_effort=list(wanted))
    weak = sshd(wrapper=["setpriv", "--bounding-set=-sys_admin,-sys_nice,-sys_ptrace,-net_admin"])
    assert confined(ssh("student1", PROBE, weak).ok()) and echoes(held)


def test_a_sandbox_that_cannot_be_joined_runs_on_until_it_is_stopped(files):
    install_release(files, FIRST)
    shell, job = login("student1"), leave_job("student1")
    upgrade()

    cause = "belongs to another version of sandlock; root can end it with `sandlock stop`"
    refused = ssh("student1", "echo ran")
    assert refused.status and cause in refused.text and "ran" not in refused.out.split()
    assert confined(ssh("student2", PROBE).ok())
    assert re.search("student1 .*unresponsive", sandlock("list").out)
    for command in ("status student1", "pause student1", "reload"):
        assert cause in sandlock(*command.split()).text, command
    sandlock("sweep")
    assert confined(shell.run(PROBE).ok()) and alive(job)

    sandlock("stop", "student1").ok()
    ends(job)
    assert confined(ssh("student1", PROBE).ok())


def test_a_host_with_the_old_module_loaded_confines_or_refuses(files, pam):
    held = hold("student1")
    # Each host waits here, with every module of its stack loaded.
    waiting = Path("/srv/waiting")
    waiting.mkdir()
    script = f"#!/bin/sh\n: > {waiting}/$PPID\nexec /usr/bin/flock -s {waiting} /bin/true\n"
    files.write("/srv/wait", script, 0o755)
    pam.replace(
        "session required pam_exec.so type=open_session seteuid /srv/wait",
        "session required pam_sandlock.so",
    )
    lock = os.open(waiting, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # student1 has a supervisor of the release's, and student2 has none.
        hosts = [
            start(argv, cwd="/")
            for user in ("student1", "student2")
            for argv in (
                ssh_argv(user, PROBE),
                ["su", user, "-c", PROBE],
                ["sudo", "-u", user, "sh", "-c", PROBE],
                ["pamhost", user, "exec", PROBE],
            )
        ]
        wait_until(lambda: len(os.listdir(waiting)) == len(hosts), "the hosts", 60)
        upgrade()
        for pid in os.listdir(waiting):
            assert "pam_sandlock.so (deleted)" in Path(f"/proc/{pid}/maps").read_text()
    finally:
        os.close(lock)

    for host in hosts:
        result = host.finish()
        if result.status == 0:
            assert confined(result.out), host.args
        else:
            assert "Seccomp" not in result.text, host.args
            assert re.search("sandlock: login refused: .*(upgrade|version)", result.text), result
    assert echoes(held)
    assert all(confined(ssh(user, PROBE).ok()) for user in ("student1", "student2"))
