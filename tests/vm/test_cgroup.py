"""The `cgroup` setting: where the work is put, and what is written there."""

from pathlib import Path

import pytest
from support import login, processes, run, sandlock, sandlock_json, ssh, ssh_argv, start, su
from support import wait_until
from support.sandboxes import CUT_OFF, HOLD_SLOW_TO_RELEASE, echoes, hold, reload

TREE = Path("/sys/fs/cgroup")
HAS_CONTROLLERS = "memory" in (TREE / "cgroup.controllers").read_text().split()
needs_controllers = pytest.mark.skipif(not HAS_CONTROLLERS, reason="booted without controllers")
WHERE = "sed 's|^0::||; s|/main$||' /proc/self/cgroup"


def cgroup_of(pid):
    return TREE / Path(f"/proc/{pid}/cgroup").read_text().strip().removeprefix("0::/")


def stay(command="sleep 600"):
    """A login that stays, and the cgroup of its work."""
    job = start(ssh_argv("student1", f"{WHERE}; exec {command}"))
    return job, TREE / job.read_line().lstrip("/")


def value(cgroup, name):
    return (cgroup / name).read_text().strip()


def status():
    return sandlock_json("status", "student1")


@needs_controllers
def test_all_the_work_is_in_one_cgroup_and_nothing_else_is(policy):
    policy.confine(max_memory="100M", max_cpu=80, max_tasks=300, cpu_cores=[0])
    _, work = stay()
    assert status()["mode"] == "cgroup"
    assert value(work, "main/memory.max") == str((100 + 10 + 32) << 20)
    assert value(work, "main/pids.max") == "64"
    assert (value(work, "cpu.max"), value(work, "pids.max")) == ("80000 100000", "300")
    assert value(work, "cpuset.cpus") == "0"
    assert TREE / su("student1", WHERE).ok().lstrip("/") == work
    [carrier] = processes("student1", name="sshd")
    assert "session-" in cgroup_of(carrier.pid).name
    assert cgroup_of(status()["supervisor_pid"]) == work.parent / "supervisor"
    assert run(["systemctl", "show", "--value", "-p", "Delegate", work.parent.name]).ok() == "yes"


@needs_controllers
def test_the_bounds_follow_restrict_and_outlast_daemon_reload(policy):
    policy.confine(max_memory="200M", max_cpu=80)
    _, work = stay()
    sandlock("restrict", "student1", "--max-memory", "100M", "--max-cpu", "30").ok()
    run("systemctl daemon-reload && systemctl daemon-reexec").ok()
    assert value(work, "main/memory.max") == str(142 << 20)
    assert value(work, "cpu.max") == "30000 100000"
    assert TREE / ssh("student1", WHERE).ok().lstrip("/") == work


@needs_controllers
@pytest.mark.parametrize(
    "before",
    [{"max_memory": "1G"}, {"max_memory": "50M", "enforce": False}],
    ids=["higher", "unenforced"],
)
def test_a_cap_that_falls_below_the_use_costs_only_the_largest_process(policy, before):
    """Memory takes time to go back, and meanwhile the kernel would kill the next in size."""
    policy.confine(**before)
    small, work = stay("cat")
    for _ in range(3):
        reload(policy, **before)
        large = hold("student1", HOLD_SLOW_TO_RELEASE)
        reload(policy, max_memory="50M")
        assert large.wait(30) == CUT_OFF
        assert echoes(small)
        wait_until(lambda: value(work, "main/memory.max") == str((50 + 5 + 32) << 20))
        assert "oom 0" in value(work, "memory.events").splitlines()


@needs_controllers
def test_the_kernels_line_falls_even_if_no_death_makes_room(policy):
    policy.confine(max_memory="300M")
    _, work = stay()
    start(ssh_argv("student1", None, "-N"))
    wait_until(lambda: status()["logins"] == 2)
    ssh("student1", "fallocate -l 200M /dev/shm/fill").ok()
    reload(policy, max_memory="50M")
    wait_until(lambda: value(work, "main/memory.max") == str((50 + 5 + 32) << 20))


@needs_controllers
def test_the_kernel_throttles_and_nothing_is_traced(policy, syslog):
    policy.confine(max_cpu=20)
    job, work = stay("spin 10 2")
    syslog.wait("limit=max_cpu action=throttled")
    for _ in range(20):
        assert {p.status["TracerPid"] for p in processes("student1", name="spin")} <= {"0"}
    assert "nr_throttled 0" not in value(work, "cpu.stat")
    assert float(job.finish().ok()) <= 22


@needs_controllers
def test_pause_freezes_and_stop_leaves_nothing(policy):
    policy.confine(stop_grace=1)
    _, work = stay("sh -c 'trap \"\" HUP TERM; sleep 600 & sleep 600'")
    sandlock("pause", "student1").ok()
    wait_until(lambda: "frozen 1" in value(work, "cgroup.events"))
    sandlock("resume", "student1").ok()
    assert "frozen 0" in value(work, "cgroup.events")
    sandlock("stop", "student1").ok()
    wait_until(lambda: not work.parent.exists(), "the scope to go")


@needs_controllers
def test_without_systemd_the_cgroup_is_made_and_removed_directly(policy):
    policy.confine(max_memory="100M", cgroup="required")
    script = f"mount -t tmpfs none /run/systemd && runuser -u student1 -- {WHERE}"
    place = run(["unshare", "--mount", "sh", "-c", script], cwd="/").ok()
    assert place.startswith("/sandlock/")
    wait_until(lambda: not (TREE / place.lstrip("/")).exists(), "the cgroup to go")


def test_off_leaves_the_work_in_its_session_but_not_the_supervisor(policy):
    policy.confine(max_memory="100M", cgroup="off")
    _, place = stay()
    assert "session-" in place.name and status()["mode"] == "supervisor"
    assert cgroup_of(status()["supervisor_pid"]).name.startswith("sandlock-")
    assert ssh("student1", "eat malloc 200").ok() == "refused 0"


def test_auto_falls_back_and_required_refuses(policy):
    policy.confine(cgroup="auto")
    shell = login("student1")
    assert status()["mode"] == ("cgroup" if HAS_CONTROLLERS else "supervisor")
    policy.confine(cgroup="required")
    result = ssh("student2", "true")
    assert (result.status == 0) == HAS_CONTROLLERS
    assert ("cannot enforce cgroup" in result.text) != HAS_CONTROLLERS
    shell.run("true").ok()
