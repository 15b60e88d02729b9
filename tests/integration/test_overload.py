"""Whatever the work does, `list` answers, others log in, and a rescue or root ends it."""

import time
from pathlib import Path

import pytest
from support import Terminal, control_client, login, processes, sandlock, sandlock_json, ssh
from support import ssh_argv, wait_until
from support.coursework import CLASS_POLICY
from support.modes import IN_CGROUP, needs_cgroup
from support.sandboxes import hold, socket_of

IN_MACHINE = Path("/src/job").exists()
# Only the virtual machine's clock does not feel a busy host. Elsewhere the load has to be ended
# before it ends by itself.
PROMPT = 5 if IN_MACHINE else 45
HEAVY = ("spinners", "threads", "memory")
SHELL_BOMB = "ulimit -u 512; :(){ ((SECONDS < 45)) && :|:& }; echo ready; : 2>&-; read -t 45"
# Each load, and the limit that is logged once it is at its worst.
LOADS = {
    "forks": ("exec overload forks 45", "max_processes"),
    "shell": (SHELL_BOMB, "max_processes"),
    "stubborn": ("exec overload stubborn 45", "max_processes"),
    "replaced": ("exec overload replaced 45", "max_processes"),
    "execs": ("exec overload execs 45", "max_processes"),
    "requests": ("exec overload requests 45 {socket} /etc/request", None),
    "calls": ("exec overload calls 45", "max_memory"),
    "spinners": ("exec overload spinners 45", None),
    "threads": ("exec overload threads 45", "max_tasks"),
    "logs": ("exec overload logs 45", None),
    "memory": ("exec overload memory 45 1024", "max_memory"),
}


@pytest.fixture
def classroom(files):
    files.write("/etc/sandlock.d/student.conf", CLASS_POLICY.read_text())


@pytest.fixture(params=LOADS)
def load(request, classroom, files, syslog):
    if request.param in HEAVY and not IN_MACHINE:
        pytest.skip("it would upset the tests that share this kernel; the virtual machine runs it")
    line, limit = LOADS[request.param]
    detail = control_client.field("with_processes", 1)
    files.write("/etc/request", "")
    Path("/etc/request").write_bytes(control_client.packet(control_client.STATUS, detail))
    hold("student1", line.replace("{socket}", str(socket_of("student1"))))
    if limit:
        syslog.wait(f"limit={limit}")


def promptly(act, *arguments):
    began = time.monotonic()
    result = act(*arguments)
    took = time.monotonic() - began
    print(f"{took:.2f} s: {act.__name__}", *arguments)
    assert took < PROMPT
    return result


def survivors():
    return processes("student1", "overload") + processes("student1", "bash")


def test_list_answers_and_logins_get_in_and_a_rescue_ends_it(load):
    [entry] = promptly(sandlock_json, "list")
    assert entry["state"] == "running"
    assert entry["mode"] == ("cgroup" if IN_CGROUP else "supervisor")
    assert promptly(ssh, "student2", "echo in").ok() == "in"
    assert "ended 1 login" in promptly(ssh, "student1", "sandlock stop --others").ok()
    assert not survivors()


def test_root_ends_it_without_force(load):
    assert "stopped: ended 1 login" in promptly(sandlock, "stop", "student1").ok()
    assert not survivors()


def test_a_bomb_that_is_started_from_the_rescue_is_ended_by_the_next(classroom, syslog):
    hold("student1", "exec overload forks 45")
    syslog.wait("limit=max_processes")
    shell = login("student1")
    shell.run("sandlock stop --others").ok()
    syslog.wait("event=reserve .*action=returned")
    assert "/reserve" not in shell.run("cat /proc/self/cgroup").ok()
    shell.sendline("overload forks 45")
    wait_until(lambda: sandlock_json("list")[0]["processes"] == 128, "the cap, and no reserve")
    promptly(ssh, "student1", "sandlock stop --others").ok()
    assert not survivors()


@pytest.mark.parametrize(
    "step",
    ["(sleep 0.02; echo $i >> saved)", "( (sleep 1; echo $i >> saved) & )"],
    ids=["children", "orphans"],
)
def test_a_job_that_forks_in_order_to_save_its_work_keeps_its_grace(classroom, step):
    save = f"for i in {{1..40}}; do {step}; done; exit"
    hold("student1", f"trap '' HUP; trap '{save}' TERM; echo ready; sleep 45 & wait")
    sandlock("stop", "student1").ok()
    assert len(Path("/home/student1/saved").read_text().split()) == 40


@needs_cgroup
def test_a_rescue_is_not_starved_of_a_small_quota(policy, syslog):
    policy.confine(max_cpu=25, max_processes=128)
    hold("student1", "exec overload forks 45")
    syslog.wait("limit=max_processes")
    assert promptly(sandlock_json, "list")[0]["state"] == "running"
    promptly(ssh, "student1", "sandlock stop --others").ok()
    assert not survivors()


@needs_cgroup
def test_only_a_crowd_of_running_threads_earns_the_reserve(classroom):
    hold("student1", "for i in {1..4}; do spin 45 & done; echo ready; wait")
    assert ssh("student1", "cat /proc/self/cgroup").ok().endswith("/main")
    hold("student1", "exec overload spinners 45")
    shell = Terminal(ssh_argv("student1"))
    shell.expect("the sandbox is overloaded, so this login has a small reserve")
    shell.shell()
    assert shell.run("cat /proc/self/cgroup").ok().endswith("/reserve")
