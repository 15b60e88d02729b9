"""restrict, on_exec, reload, stale walls, pause and resume."""

import json
import shutil
import time
from pathlib import Path

import pytest
from support import login, processes, run, sandlock, sandlock_json, ssh, wait_until
from support.file_server import dead_file_server, needs_fuse
from support.sandboxes import (
    CUT_OFF,
    MIB,
    alive,
    detached,
    echoes,
    ends,
    hold,
    leave_job,
    listed,
    reload,
    status,
    wait_gone,
)

TAKE_100M = "python3 -c 'bytearray(100 << 20)'"
HOLD_100M = 'python3 -c \'b = b"x" * (100 << 20); print("ready", flush=1); input()\''


def budget(user="student1"):
    limits = status(user)["limits"]
    return limits["max_memory"], limits["max_processes"], limits["max_cpu"]


def test_restrict_from_outside_binds_and_outlasts_logins_and_reload(policy):
    policy.confine(max_memory="256M")
    hold("student1")
    hold("student2")
    ssh("student1", TAKE_100M).ok()
    said = sandlock("restrict", "student1", "--max-memory=64M", "--max-processes=10").ok()
    assert "max_memory 64M, max_processes 10" in said
    assert "MemoryError" in ssh("student1", TAKE_100M).err
    assert ssh("student1", "forks fill 40").ok().split()[0] == "9"
    sandlock("reload").ok()
    assert budget() == (64 * MIB, 10, None)
    assert "64M (restricted from 256M)" in sandlock("status", "student1").ok()
    ssh("student2", TAKE_100M).ok()

    assert "only root" in ssh("student1", "sandlock restrict --reset").err
    sandlock("restrict", "student1", "--reset").ok()
    ssh("student1", TAKE_100M).ok()


@pytest.mark.parametrize("how", ["login", "run"])
def test_a_program_gives_up_its_headroom(policy, how):
    policy.confine(max_memory="256M")
    line = f"{TAKE_100M} && sandlock restrict --max-memory 64M && {TAKE_100M}"
    if how == "login":
        result = ssh("student1", line)
    else:
        result = sandlock("run", "-m", "256M", "--", "sh", "-c", line, user="staff1")
    assert "restricted to max_memory 64M" in result.out and "MemoryError" in result.err


def test_restrict_throttles_a_sandbox_that_had_no_cpu_limit(policy):
    policy.confine()
    said = ssh("student1", "sandlock restrict --max-cpu 5 && spin 4 && sandlock status").ok()
    assert "max_cpu is 5%: the sandbox wanted more" in said
    assert float(said.splitlines()[1]) < 50


def test_restrict_never_widens(policy):
    policy.confine(max_memory="256M", max_processes=20, max_cpu=50)
    hold("student1")
    for flag in ("-m1G", "-P21", "-c51", "--max-memory=unlimited", "--max-processes=0"):
        result = sandlock("restrict", "student1", flag, "--force")
        assert result.status != 0 and "never raises" in result.err
    # One limit that would rise refuses the whole request.
    ssh("student1", "sandlock restrict -m 128M -P 21").fails("never raises", status=1)
    sandlock("restrict", "student1", "-m", "lots").fails("is not a size", status=2)
    assert budget() == (256 * MIB, 20, 50)
    sandlock("restrict", "--group=students", "-m128M", "-P19", "-c49").ok()
    assert budget() == (128 * MIB, 19, 49)


def test_restrict_below_the_use_needs_force(policy, syslog):
    policy.confine(max_memory="256M")
    small, large = hold("student1"), hold("student1", HOLD_100M)
    result = sandlock("restrict", "student1", "-m", "50M", "--json")
    assert result.status == 1 and "--force" in json.loads(result.out)[0]["error"]
    assert large.poll() is None
    sandlock("restrict", "student1", "-m", "50M", "--force").ok()
    assert large.wait(30) == CUT_OFF
    syslog.wait("limit=max_memory action=killed")
    assert echoes(small)


def test_a_reload_that_starts_enforcing_reaches_a_sandbox_that_sleeps(policy, syslog):
    policy.confine(max_memory="50M", enforce=False)
    small, large = hold("student1"), hold("student1", HOLD_100M)
    time.sleep(1)
    assert large.poll() is None
    reload(policy, max_memory="50M")
    assert large.wait(30) == CUT_OFF
    syslog.wait("limit=max_memory action=killed")
    assert echoes(small)


def test_an_accounts_own_restriction_ends_with_the_sandbox(policy):
    policy.confine(max_memory="256M")
    ssh("student1", "sandlock restrict -m 64M").ok()
    wait_gone("student1")
    ssh("student1", TAKE_100M).ok()


def test_on_exec_narrows_when_its_program_starts_and_never_widens(policy, syslog):
    for name in ("grader", "generous"):
        shutil.copy("/usr/bin/true", f"/srv/{name}")
    Path("/srv/link").symlink_to("grader")
    policy.confine(
        max_memory="256M",
        on_exec=[
            {"program": "/srv/grader", "max_memory": "64M", "max_processes": 10},
            {"program": "/srv/generous", "max_memory": "1G", "max_processes": 500},
        ],
    )
    hold("student1")
    ssh("student1", f"/usr/bin/true; /srv/generous; {TAKE_100M}").ok()
    assert budget() == (256 * MIB, 64, None)
    ssh("student1", "cd /srv && ./link").ok()
    syslog.wait("event=on_exec user=student1 program=/srv/grader")
    assert "MemoryError" in ssh("student1", f"/srv/generous; {TAKE_100M}").err
    assert budget() == (64 * MIB, 10, None)


@needs_fuse
def test_on_exec_does_not_wait_for_a_dead_file_server(policy):
    def waits():
        places = (Path(f"/proc/{p.pid}/wchan").read_text() for p in processes("student1", "env"))
        return any("fuse" in place or "request" in place for place in places)

    run("mkdir /srv/dead").ok()
    policy.confine(on_exec=[{"program": "/srv/grader", "max_processes": 10}])
    with dead_file_server("/srv/dead"):
        job = hold("student1", "echo ready; read; exec env /srv/dead/program")
        job.send_line()
        wait_until(waits, "the supervisor to let the program go on")
        shutil.copy("/usr/bin/true", "/srv/grader")
        ssh("student1", "ln -s /srv/grader link && ./link").ok()
        assert budget()[1] == 10


def test_reload_raises_and_lowers_for_a_login_that_is_open(policy):
    policy.confine(max_memory="64M")
    terminal = login("student1")
    assert "MemoryError" in terminal.run(TAKE_100M).out
    said = reload(policy, max_memory="256M", max_processes=30)
    assert said == "student1: reloaded: max_memory 256M, max_processes 30, max_cpu unlimited"
    terminal.run(TAKE_100M).ok()
    reload(policy, max_memory="80M")
    assert "MemoryError" in terminal.run(TAKE_100M).out
    assert not status("student1")["stale"]


def test_reload_says_what_waits_for_the_next_login(policy):
    policy.confine(max_processes="unlimited", max_open_files=200)
    hold("student1")
    assert sandlock_json("reload")[0]["next_login"] == []
    rule = {"program": "/usr/bin/true", "max_processes": 5}
    policy.confine(
        max_memory="1G", max_open_files=99, network="none", idle_timeout="1h", on_exec=[rule]
    )
    waiting = sandlock_json("reload")[0]["next_login"]
    assert waiting == ["max_memory", "max_processes", "max_open_files", "network", "on_exec"]
    assert "from the next login: max_processes, max_open_files, network" in sandlock("reload").ok()
    assert status("student1")["limits"]["idle_timeout"] == 3600


def test_reload_of_a_policy_that_a_login_would_refuse_changes_nothing(policy):
    policy.confine(max_memory="64M")
    hold("student1")
    policy.confine(max_memory="1G", max_procs=1)
    result = sandlock("reload")
    assert result.status == 1 and "max_procs" in result.err and "nothing has changed" in result.err
    policy.rules({"groups": ["students"], "max_memory": "1G"}, {"groups": ["nowhere"]})
    assert "does not resolve" in sandlock("reload").err
    policy.confine(max_memory="1G")
    policy.path.chmod(0o666)
    sandlock("reload").fails("writable by others than root", status=1)
    policy.path.chmod(0o644)
    assert "only root" in sandlock("reload", user="student1").err
    assert budget() == (64 * MIB, 64, None)


@pytest.mark.parametrize("freed_by", ["policy", "module"])
def test_reload_lifts_the_limits_of_an_account_that_is_no_longer_confined(policy, pam, freed_by):
    limits = {"groups": ["students"], "max_memory": "64M", "idle_timeout": "1h"}
    policy.rules(limits)
    terminal = login("student1")
    hold("student2")
    if freed_by == "policy":
        policy.rules(limits, {"users": ["student1"], "exempt": True})
    else:
        pam.arguments("exempt=student1")
    assert "student1: no longer confined" in sandlock("reload").ok()
    assert budget() == (None, None, None)
    assert status("student1")["limits"]["idle_timeout"] is None
    terminal.run(TAKE_100M).ok()
    assert budget("student2") == (64 * MIB, 64, None)


def test_a_login_gets_new_walls_and_stop_stale_ends_the_old(policy):
    policy.confine(max_open_files=200)
    old = leave_job("student1")
    assert sandlock("stop", "--stale").ok() == "Nothing to stop."
    policy.confine(max_open_files=99)
    # Before its supervisor has heard of the edit.
    assert listed()["student1"]["stale"]
    assert ssh("student1", "ulimit -n").ok() == "99"
    new, other = hold("student1"), hold("student2")
    marks = {p["command"]: p["stale"] for p in status("student1")["process_list"]}
    assert marks == {"sleep": True, "cat": False}
    assert [line.endswith("stale") for line in sandlock("list").ok().splitlines()[1:]] == [1, 0]

    assert sandlock("stop", "--stale").ok() == "student1: ended 0 logins and 1 process"
    assert ends(old) and echoes(new) and echoes(other)
    assert not status("student1")["stale"]


def test_stale_follows_the_policy_when_an_edit_is_undone(policy):
    policy.confine(max_open_files=200)
    first = hold("student1")
    policy.confine(max_open_files=99)
    second = leave_job("student1")
    policy.confine(max_open_files=200)
    marks = {p["command"]: p["stale"] for p in status("student1")["process_list"]}
    assert marks == {"sleep": True, "cat": False}
    sandlock("stop", "--stale", "student1").ok()
    assert ends(second) and echoes(first)


def test_pause_holds_the_work_and_resume_lets_it_go_on(policy):
    policy.confine()
    counting = "sh -c 'for i in $(seq 3000); do echo $i >> count; sleep 0.02; done'"
    terminal = login("student1")
    terminal.run(detached(counting)).ok()
    hold("student2", f"{detached(counting)}; echo ready; cat")

    def count(user):
        path = Path(f"/home/{user}/count")
        return len(path.read_text().split()) if path.exists() else 0

    def wait_for_progress(user):
        before = count(user)
        wait_until(lambda: count(user) > before + 20, "progress")

    wait_for_progress("student1")
    assert "only root" in sandlock("pause", user="student1").err
    sandlock("pause", "student1").ok()
    terminal.expect("the administrator has paused")
    assert listed()["student1"]["state"] == "paused"
    wait_for_progress("student2")
    held = count("student1")
    assert "paused" in ssh("student1", "true").text
    assert "only root" in sandlock("resume", user="student1").err
    run(["kill", "-CONT", *(process.pid for process in processes("student1"))], user="student1")
    wait_for_progress("student2")
    assert count("student1") == held

    sandlock("resume", "student1").ok()
    wait_for_progress("student1")
    numbers = Path("/home/student1/count").read_text().split()[: held + 20]
    assert numbers == [str(number + 1) for number in range(held + 20)]
    assert "Stopped" not in terminal.run("jobs; echo fine").ok()


def test_a_paused_sandbox_is_not_idle_and_can_be_stopped(policy):
    policy.confine()
    paused = leave_job("student1")
    leave_job("student2")
    sandlock("pause", "student1").ok()
    reload(policy, idle_timeout=1)
    wait_gone("student2")
    time.sleep(1)
    assert alive(paused)
    sandlock("stop", "student1").ok()
    assert ends(paused)
