"""The budget where the kernel holds it: who is ended, and what they are told."""

import re
from pathlib import Path

import pytest
from support import Terminal, login, processes, run, sandlock, sandlock_json, ssh, ssh_argv, start
from support import wait_until
from support.modes import needs_cgroup
from support.sandboxes import HOLD, HOLD_SLOW_TO_RELEASE, MIB, echoes, hold, hung

pytestmark = needs_cgroup


def memory_in_use():
    return sandlock_json("status", "student1")["memory_bytes"]


FILLERS = {
    "dd": "dd if=/dev/zero of=/dev/shm/fill bs=1M count=400",
    "fallocate": "fallocate -l 400M /dev/shm/fill",
    "split": "head -c 400M /dev/zero | split -b 1M - /dev/shm/fill",
}


@pytest.mark.parametrize("culprit", FILLERS)
def test_whoever_fills_a_tmpfs_ends_and_the_shell_can_tidy_up(policy, syslog, culprit):
    policy.confine(max_memory="128M", allow=["host_ipc"])
    shell = login("student1")
    shell.run("tmux new-session -d").ok()
    result = shell.run(FILLERS[culprit])
    assert result.status != 0 and f"killed {culprit} (pid" in result.out
    assert "files in memory" in result.out
    held = sum(path.stat().st_blocks * 512 for path in Path("/dev/shm").glob("fill*"))
    assert held <= memory_in_use() <= held + 16 * MIB and held <= 173 * MIB
    assert ssh("student1", "echo in").ok() == "in"
    shell.run("tmux has-session && rm -f /dev/shm/fill*").ok()
    assert "done 100" in shell.run("eat malloc 100 < /dev/null").out
    assert len(syslog.lines("action=killed")) == 1


def test_whoever_fills_socket_buffers_ends_alone(policy, syslog):
    policy.confine(max_memory="128M")
    shell = login("student1")
    shell.run("tmux new-session -d").ok()
    assert "done" in shell.run("eat sockets 50 < /dev/null").out
    assert re.search(r"killed eat \(pid", shell.run("eat sockets 180 < /dev/null").out)
    shell.run("tmux has-session").ok()
    assert len(syslog.lines("action=killed")) == 1


def test_a_private_tmp_and_the_page_cache_are_free(policy, syslog):
    policy.confine(max_memory="64M", private_tmp="150M")
    fill = "head -c 140M /dev/zero > /tmp/a && cp /tmp/a ~/a && eat malloc 50"
    assert ssh("student1", fill).ok() == "done 50"
    assert not syslog.lines("action=killed")


@pytest.mark.parametrize(
    "way",
    [ssh_argv("student1"), ["su", "-", "student1"], ["sudo", "-iu", "student1"]],
    ids=lambda way: way[0],
)
def test_a_login_shell_is_greeted_without_a_trap(policy, way):
    policy.confine(max_memory="64M")
    Terminal(way).expect("sandlock: your limits: 64M of memory")


def test_forks_and_the_cap_need_no_supervisor(policy):
    policy.confine(max_processes=10, max_memory="64M", max_cpu=90)
    job = hold("student1", "echo ready; read; trap : CHLD; exec forks fill 50")
    with hung("student1"):
        job.send_line()
        assert job.read_line() == "10 EAGAIN"


def test_a_job_that_starts_in_a_sleeping_sandbox_is_noticed(policy, syslog):
    policy.confine(max_cpu_time=2)
    job = hold("student1", "echo ready; read; sh -c 'while :; do :; done'; echo $?")
    supervisor = Path(f"/proc/{sandlock_json('status', 'student1')['supervisor_pid']}/syscall")
    wait_until(lambda: supervisor.read_text().split()[3:4] == ["0xffffffff"], "a wait without end")
    job.send_line()
    assert job.read_line() == "137"
    syslog.wait("limit=max_cpu_time action=killed")


def test_threads_start_although_the_cap_was_lowered_beneath_the_count(policy):
    policy.confine(max_processes=20)
    job = hold(
        "student1", "sleep 99 & sleep 99 & sleep 99 & echo ready; read; exec forks threads 20"
    )
    sandlock("restrict", "student1", "--max-processes", "2", "--force").ok()
    job.send_line()
    assert job.read_line() == "20" and len(processes("student1", "sleep")) == 3


def test_when_the_kernel_acts_first_its_victim_is_named(policy, syslog):
    policy.confine(max_memory="64M")
    job = hold("student1", "eat small 20 < <(sleep 99) > /dev/null & echo ready; exec cat")
    wait_until(lambda: memory_in_use() > 20 * MIB)
    place = Path(f"/proc/{processes('student1', 'cat')[0].pid}/cgroup").read_text()[3:].strip()
    Path(f"/sys/fs/cgroup{place}/memory.max").write_text("12M")
    syslog.wait(r"limit=max_memory action=killed .*pid=[1-9]\d* command=eat")
    assert echoes(job)


@pytest.mark.parametrize("cgroup", ["auto", "off"])
def test_when_the_host_runs_out_confined_work_goes_and_is_told_so(policy, syslog, cgroup):
    policy.confine(max_memory="400M", cgroup=cgroup)
    shell = login("student1")
    # Its parent is stopped and does not wait, so that any kernel can say how it died.
    shell.run("eat small 40 < <(sleep 200) > held &")
    wait_until(lambda: run("cat ~student1/held").out == "done 40\n" and memory_in_use() > 40 * MIB)
    shell.run("kill -STOP $!").ok()
    service = start("exec eat small 80")
    assert service.read_line() == "done 80"
    # The kernel then chooses as it does when nothing is left.
    run("echo f > /proc/sysrq-trigger").ok()
    shell.expect(r"sandlock: the host ran out of memory: the kernel killed eat \(pid \d+\)")
    syslog.wait("limit=host_memory action=killed")
    assert len(processes("root", name="eat")) == 2 and not syslog.lines("limit=max_memory")


@pytest.mark.parametrize("cgroup", ["auto", "off"])
def test_the_hosts_victim_is_named_although_it_is_slow_to_die(policy, syslog, cgroup):
    policy.confine(max_memory="600M", cgroup=cgroup)
    beside = "eat small 40 < <(sleep 99) > /dev/null & spin 60 > /dev/null &"
    hold("student1", f"{beside} {HOLD_SLOW_TO_RELEASE}; exec cat")
    (victim,) = processes("student1", "python3")
    wait_until(lambda: memory_in_use() > 340 * MIB)
    # Beside `spin`, it then gets next to no time to give its pages back.
    run(f"chrt --idle -p 0 {victim.pid} && echo f > /proc/sysrq-trigger").ok()
    syslog.wait(f"limit=host_memory action=killed .*pid={victim.pid} command=python3")


def test_two_victims_of_the_host_are_both_named(policy, syslog):
    policy.confine(max_memory="800M", cgroup="off")
    large = "python3 -c 'import time; b = b\"x\" * (200 << 20); time.sleep(99)' & "
    job = hold("student1", large * 2 + HOLD)
    wait_until(lambda: memory_in_use() > 400 * MIB)
    with hung("student1"):
        for left in (1, 0):
            run("echo f > /proc/sysrq-trigger").ok()
            wait_until(lambda left=left: len(processes("student1", "python3")) == left)
    wait_until(lambda: len(syslog.lines("limit=host_memory action=killed")) == 2)
    assert echoes(job)


def test_memory_that_is_being_unmapped_does_not_count_twice(policy):
    """Only a request that comes in the middle of another thread's munmap() can show it."""
    policy.confine(max_memory="256M")
    said = ssh("student1", "for i in {1..12}; do eat churn 100; done").ok()
    assert [line.split()[0] for line in said.splitlines()] == ["done"] * 12
