"""Living with a budget: getting out of trouble, being told why, trying it first, and its cost."""

import re
import time

from support import Terminal, login, processes, run, sandlock_json, ssh, ssh_argv, start, su
from support import wait_until
from support.sandboxes import CUT_OFF

RESERVE = 8


def fill(cap):
    job = start(ssh_argv("student1", f"forks fill {2 * cap}"))
    assert job.read_line().split()[0] == str(cap)
    return job


def test_at_the_process_cap_a_new_login_can_look_and_kill(policy):
    policy.confine(max_processes=20)
    fill(20)
    shell = login("student1")
    assert shell.run("ps -C forks -o pid= | wc -l").ok() == "20"
    shell.run("kill $(pgrep -x forks)").ok()
    wait_until(lambda: not processes("student1", name="forks"))


def test_stop_others_frees_a_user_from_a_fork_bomb(policy):
    policy.confine(max_processes=20, stop_grace=1)
    start(ssh_argv("student1", "forks bomb 100"))
    wait_until(lambda: sandlock_json("list") and sandlock_json("list")[0]["processes"] >= 20)
    shell = login("student1")
    shell.run("sandlock stop --others").ok()
    assert not processes("student1", name="forks")
    assert shell.run("echo still here").ok() == "still here"


def test_more_logins_do_not_multiply_the_reserve(policy):
    policy.confine(max_processes=20)
    fill(20)
    first = start(ssh_argv("student1", "forks fill 5"))
    assert first.read_line().split()[0] == "5"
    second = start(ssh_argv("student1", "forks fill 40"))
    assert second.read_line().split()[0] == str(RESERVE - 5)
    for refused in (ssh("student1", "true"), su("student1", "true")):
        assert refused.status != 0 and "the reserve included" in refused.text
    assert len(processes("student1", name="forks")) == 20 + RESERVE


def test_a_login_that_began_with_room_has_no_reserve(policy):
    policy.confine(max_processes=20)
    first = start(ssh_argv("student1", "forks fill 10"))
    first.read_line()
    assert ssh("student1", "forks fill 40").ok().split()[0] == "10"


def test_at_the_memory_cap_a_new_login_kills_nothing_by_arriving(policy, syslog):
    policy.confine(max_memory="64M")
    hog = start(ssh_argv("student1", "eat small 62"))
    assert hog.read_line() == "done 62"
    shell = login("student1")
    assert "done 6" in shell.run("(sleep 1) | eat small 6").ok()
    assert shell.run("ps -C eat -o pid= | wc -l").ok() == "2"
    assert not syslog.lines("action=killed")
    shell.run("pkill -x eat").ok()
    wait_until(lambda: not processes("student1", name="eat"))


def test_with_max_tasks_full_of_threads_a_new_login_is_told_and_can_kill(policy, syslog):
    policy.confine(max_tasks=20)
    program = """import threading, time
try:
    for _ in range(100):
        threading.Thread(target=time.sleep, args=[100], daemon=True).start()
except RuntimeError:
    print("full", flush=True)
time.sleep(100)"""
    assert (
        start(ssh_argv("student1", f"exec /usr/bin/python3 -c '{program}'")).read_line() == "full"
    )
    syslog.wait(r"limit=max_tasks action=refused cap=20 use=20 .*command=python3")
    shell = Terminal(ssh_argv("student1"))
    shell.expect("the sandbox is at its max_tasks")
    shell.shell()
    assert "max_tasks is 20" in shell.run("sandlock status").ok()
    shell.run("kill $(pgrep -x python3)").ok()
    wait_until(lambda: not processes("student1", name="python3"))
    assert ssh("student1", "ulimit -u").ok() == "20"


def test_the_user_is_told_when_max_cpu_time_ends_a_program(policy, syslog):
    policy.confine(max_cpu_time=1)
    shell = login("student1")
    killed = shell.run("sh -c 'sleep 0.3; kill -9 $$'")
    assert killed.status == 128 + 9 and "sandlock" not in killed.out
    shell.sendline("sh -c 'while :; do :; done'")
    shell.expect(r"sandlock: max_cpu_time is 1s: killed sh \(pid \d+\)")
    syslog.wait(r"limit=max_cpu_time action=killed cap=1 .*command=sh")
    assert len(syslog.lines("action=killed")) == 1


def test_every_terminal_is_told_and_no_pipe_is(policy, syslog):
    policy.confine(max_processes=20)
    shells = [login("student1"), login("student1")]
    stranger = login("student2")
    result = ssh("student1", "forks fill 40")
    assert re.fullmatch(r"18 \w+\n", result.text)
    for shell in shells:
        shell.expect(r"sandlock: max_processes is 20 and 20 are running: forks \(pid \d+\) cannot")
    assert "sandlock" not in stranger.run("true").ok()
    syslog.wait(r"limit=max_processes action=refused cap=20 use=20 .*pid=\d+ command=forks")


def test_a_flood_of_refusals_makes_few_lines(policy, syslog):
    policy.confine(max_processes=20)
    result = login("student1").run("sleep 2 | forks bomb 100")
    assert int(result.out.split()[-1]) > 100
    assert 1 <= result.out.count("sandlock: max_processes") <= 4
    assert 1 <= len(syslog.lines("event=limit")) <= 4


def test_a_process_name_cannot_reach_the_terminal_or_forge_a_field(policy, syslog):
    policy.confine(max_memory="64M")
    shell = login("student1")
    result = shell.run(r"""n=$'\e[2J" a=b'; cp $(type -p eat) "$n"; ./"$n" malloc 99 < /dev/null""")
    assert r"more to \x1b[2J" in result.out and "\x1b[2J" not in result.out
    syslog.wait(re.escape(r'command="\x1b[2J\x22 a=b"'))


def test_a_terminal_that_is_busy_for_a_moment_gets_its_line(policy):
    policy.confine(max_memory="64M")
    shell = login("student1")
    script = (
        "import os, termios; termios.tcflow(1, termios.TCOOFF);"
        " os.system('eat malloc 100 < /dev/null > /dev/null 2>&1');"
        " termios.tcflow(1, termios.TCOON)"
    )
    shell.sendline(f'python3 -c "{script}"')
    shell.expect("sandlock: max_memory is 64M")


def test_a_blocked_terminal_stalls_nothing(policy):
    policy.confine(max_memory="64M")
    blocked = login("student1")
    blocked.sendline("yes")
    blocked.expect("y\r\ny")
    blocked.sendcontrol("s")
    for _ in range(3):
        assert ssh("student1", "eat malloc 100; eat small 200").ok().split()[::2] == [
            "refused",
            "killed",
        ]
    assert sandlock_json("status", "student1")["state"] == "running"


def test_without_enforce_nothing_is_refused_and_the_log_shows_it(policy, syslog):
    policy.confine(
        enforce=False,
        max_memory="64M",
        max_processes=10,
        max_cpu=2,
        max_open_files=50,
        fs_readable=["/usr"],
    )
    greed = "sleep 1 | eat malloc 200; sleep 1 | forks fill 30; spin 1 > /dev/null"
    result = login("student1").run(f"{greed}; ulimit -n; touch file")
    words = result.out.split()
    assert words[:3] == ["done", "200", "30"] and "50" not in words
    assert "sandlock" not in result.out
    syslog.wait("limit=max_memory action=would-refuse")
    syslog.wait("limit=max_memory action=would-kill")
    syslog.wait("limit=max_processes action=would-refuse")
    syslog.wait("limit=max_cpu action=would-throttle")
    assert ssh("student1", "test -e file").status == 0
    peaks = re.search(r"peak_memory=(\d+) peak_processes=(\d+)", syslog.wait("event=close"))
    assert int(peaks[1]) > 64 << 20 and int(peaks[2]) >= 30


def wake_ups(pid):
    return sum(map(int, run(f"grep ctxt_switches /proc/{pid}/status | cut -f2").ok().split()))


def test_an_idle_sandbox_wakes_nobody_and_is_still_watched(policy, syslog):
    policy.confine(max_memory="128M", max_cpu=50)
    program = "input(); data = [bytes(1 << 19) + b'x' for _ in range(1000)]"
    job = start(ssh_argv("student1", f'echo ready; exec /usr/bin/python3 -c "{program}"'))
    job.read_line()
    supervisor = sandlock_json("status", "student1")["supervisor_pid"]

    def slept_through():
        before = wake_ups(supervisor)
        time.sleep(2)
        return wake_ups(supervisor) == before

    wait_until(slept_through, "two seconds without a wake-up")
    assert job.finish("\n").status == CUT_OFF
    syslog.wait("limit=max_memory action=killed")


def test_list_and_status_show_use_against_limits(policy):
    policy.confine(max_memory="128M", max_processes=30, max_cpu=50)
    job = start(ssh_argv("student1", "submission 1 0 100 exit:0 > /dev/null; exec eat malloc 60"))
    job.read_line()
    [entry] = sandlock_json("list")
    assert (entry["name"], entry["logins"], entry["processes"]) == ("student1", 1, 2)
    assert 60 << 20 <= entry["memory_bytes"] <= 64 << 20
    assert entry["cpu_seconds"] > 0.05
    limits = sandlock_json("status", "student1")["limits"]
    assert (limits["max_memory"], limits["max_processes"], limits["max_cpu"]) == (128 << 20, 30, 50)
