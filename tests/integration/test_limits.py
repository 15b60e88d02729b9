"""Resource limits, priority and cores."""

import os
import re
import signal

import pytest
from support import processes, run, sandlock, sandlock_json, ssh, start, su
from support.sandboxes import make_workdir

CORES = sorted(os.sched_getaffinity(0))
needs_two_cores = pytest.mark.skipif(len(CORES) < 2, reason="there is only one core to pin to")
ALLOWED = "awk '/^Cpus_allowed_list/ { print $2 }' /proc/self/status"


def limit(text, name):
    """The soft and the hard limit, from the text of /proc/self/limits."""
    return re.search(rf"Max {name}\s+(\w+)\s+(\w+)", text).groups()


@pytest.mark.parametrize("login", [ssh, su])
def test_each_rlimit_is_set_soft_and_hard(policy, login):
    policy.confine(
        max_tasks=300,
        max_open_files=200,
        max_address_space="1.5G",
        max_file_size="10M",
        max_cpu_time="2m",
        max_core_size=0,
    )
    text = login("student1", "cat /proc/self/limits").ok()
    expected = {
        "processes": 300,
        "open files": 200,
        "address space": 3 << 29,
        "file size": 10 << 20,
        "cpu time": 120,
        "core file size": 0,
    }
    assert {name: limit(text, name) for name in expected} == {
        name: (str(value), str(value)) for name, value in expected.items()
    }


def test_only_max_tasks_is_limited_by_default(policy):
    policy.confine()
    inside, outside = (ssh(user, "cat /proc/self/limits").ok() for user in ("student1", "staff1"))
    assert limit(inside, "processes") == ("4096", "4096")
    for name in ("open files", "address space", "file size", "cpu time", "core file size"):
        assert limit(inside, name) == limit(outside, name)


def test_a_limit_can_be_lowered_but_not_raised(policy):
    policy.confine(max_open_files=200)
    assert ssh("student1", "ulimit -n 100 && ulimit -n").ok() == "100"
    assert "Operation not permitted" in ssh("student1", "ulimit -n 201").err


def test_a_limit_is_never_a_grant(policy, files):
    policy.confine(max_open_files=500)
    files.write("/etc/security/limits.d/test.conf", "student1 - nofile 150\n")
    assert limit(ssh("student1", "cat /proc/self/limits").ok(), "open files") == ("150", "150")


def test_pam_limits_does_not_undo_a_limit(policy, files):
    policy.confine(max_open_files=150)
    files.write("/etc/security/limits.d/test.conf", "student1 - nofile 500\n")
    assert limit(ssh("student1", "cat /proc/self/limits").ok(), "open files") == ("150", "150")


def test_max_open_files_gives_emfile(policy):
    policy.confine(max_open_files=40)
    hold = "python3 -c 'held = [open(\"/dev/null\") for _ in range(%d)]'"
    ssh("student1", hold % 30).ok()
    assert "Too many open files" in ssh("student1", hold % 40).err


@pytest.mark.parametrize("login", [ssh, su])
def test_too_few_open_files_to_start_is_reported_as_that(policy, syslog, login):
    policy.confine(max_open_files=3)
    result = login("student1", "echo ran")
    assert result.status != 0 and "ran\n" not in result.out
    assert "max_open_files" in result.text
    assert syslog.lines("max_open_files")


def test_max_file_size_stops_a_file_at_the_limit(policy):
    policy.confine(max_file_size="1M")
    ssh("student1", "head -c 1M /dev/zero > fits").ok()
    result = ssh("student1", "trap '' XFSZ; head -c 2M /dev/zero > large")
    assert "File too large" in result.err
    assert os.path.getsize("/home/student1/large") == 1 << 20


def test_max_address_space_refuses_a_larger_mapping(policy):
    policy.confine(max_address_space="256M")
    reserve = "python3 -c 'import mmap; mmap.mmap(-1, %d << 20)'"
    ssh("student1", reserve % 64).ok()
    assert "Cannot allocate memory" in ssh("student1", reserve % 300).err


def test_max_cpu_time_ends_a_spinner_and_spares_its_shell(policy):
    policy.confine(max_cpu_time=1)
    spin = "python3 -c 'import time\nwhile time.process_time() < 5: pass'; echo $?"
    assert int(ssh("student1", spin).ok()) - 128 in (signal.SIGXCPU, signal.SIGKILL)


def test_max_tasks_counts_threads(policy):
    policy.confine(max_tasks=50)
    assert ssh("student1", "forks threads 30").ok() == "30"
    assert 30 < int(ssh("student1", "forks threads 100").ok()) < 50


@pytest.mark.parametrize("login", [ssh, su])
def test_nice_can_be_raised_but_not_lowered(policy, login):
    policy.confine(nice=10)
    assert login("student1", "nice; nice -n 5 nice").ok() == "10\n15"
    result = login("student1", "nice -n -5 nice")
    assert result.ok() == "10" and "Permission denied" in result.err


@needs_two_cores
@pytest.mark.parametrize("core", CORES[:2])
def test_cpu_cores_pins_the_work(policy, core):
    policy.confine(cpu_cores=[core])
    assert ssh("student1", ALLOWED).ok() == str(core)
    assert ssh("staff1", ALLOWED).ok() == run(ALLOWED).ok()


@needs_two_cores
@pytest.mark.parametrize("virtual_proc", [True, False])
def test_taskset_cannot_leave_the_cores(policy, virtual_proc):
    own, other = CORES[:2]
    policy.confine(cpu_cores=[own], virtual_proc=virtual_proc)
    assert ssh("student1", f"taskset -c {own} {ALLOWED}").ok() == str(own)
    assert ssh("student1", f"taskset -c {own},{other} {ALLOWED}").ok() == str(own)
    assert "Invalid argument" in ssh("student1", f"taskset -c {other} true").err
    assert ssh("student1", f"taskset -pc {other} $$ >&2; {ALLOWED}").ok() == str(own)


@needs_two_cores
def test_taskset_can_narrow_the_cores_and_widen_them_again(policy):
    first, second = CORES[:2]
    policy.confine(cpu_cores=[first, second], virtual_proc=False)
    assert ssh("student1", f"taskset -c {second} {ALLOWED}").ok() == str(second)
    assert ssh("student1", f"taskset -c {second} taskset -c {first} {ALLOWED}").ok() == str(first)


@needs_two_cores
def test_the_callers_cores_do_not_override_the_policy(policy):
    policy.confine(cpu_cores=[CORES[1]])
    line = ["taskset", "-c", CORES[0], "su", "student1", "-c", ALLOWED]
    assert run(line, cwd="/").ok() == str(CORES[1])


@needs_two_cores
@pytest.mark.parametrize("setting", [{"cpu_cores": CORES[:1]}, {"num_cpus": 1}], ids=str)
def test_affinity_calls_work_in_a_pid_namespace(policy, setting):
    policy.confine(allow_syscalls=["unshare"], **setting)
    # Its pid there has to be one that no process has outside.
    program = "import os; me = os.getpid(); own = os.sched_getaffinity(me); "
    program += "os.sched_setaffinity(me, own); print(len(own))"
    inner = f'for i in $(seq 30); do /bin/true; done; python3 -c "{program}"; exit'
    assert ssh("student1", f"unshare -Upf sh -c '{inner}'").ok() == "1"


def test_a_negative_nice_reaches_the_children_of_sshd(policy):
    policy.confine(nice=-5)
    assert ssh("student1", "nice").ok() == "-5"


@needs_two_cores
def test_cpu_cores_pins_even_when_fewer_cpus_are_shown(policy):
    policy.confine(cpu_cores=CORES[:2], num_cpus=1)
    both = run(f"taskset -c {CORES[0]},{CORES[1]} {ALLOWED}").ok()
    result = run(["taskset", "-c", CORES[0], "su", "student1", "-c", f"{ALLOWED}; nproc"], cwd="/")
    assert result.ok().split() == [both, "1"]


@pytest.fixture
def limits_conf(pam, files):
    """Sets a line for pam_limits, with this module last in sshd's stack."""
    pam.replace()
    pam.append("sshd", "session required pam_sandlock.so")
    return lambda line: files.write("/etc/security/limits.d/test.conf", f"@students {line}\n")


@pytest.mark.parametrize("sleepers", [1, 55])
def test_few_descriptors_do_not_blind_the_supervisor(policy, limits_conf, sleepers):
    limits_conf("hard nofile 64")
    policy.confine(max_memory="64M")
    crowd = f"for i in $(seq {sleepers}); do sleep 20 &> /dev/null & done; sleep 1"
    grow = "import time; held = [bytes([1]) * 1000000 for _ in range(200)]; time.sleep(20)"
    result = ssh("student1", f"{crowd}; python3 -c '{grow}'; echo $?")
    assert result.out == "137\n"
    assert "student1" in sandlock("stop", "student1").ok()
    assert not processes("student1", name="sleep")


def test_a_run_that_is_out_of_descriptors_says_so_and_can_be_stopped():
    crowd = "for i in $(seq 60); do sleep 20 & done; sleep 1; echo full; wait"
    job = start(f"ulimit -n 50; exec sandlock run --name=job -- sh -c '{crowd}'", user="staff1")
    assert job.read_line() == "full"
    assert sandlock_json("status", "job", user="staff1")["state"] == "running"
    sandlock("stop", "job", user="staff1").ok()
    assert "limit on open files" in job.finish().err


def test_a_soft_limit_on_file_size_binds_the_user_and_not_the_helper(policy, limits_conf):
    limits_conf("soft fsize 1000")
    policy.confine(workdir=make_workdir(), max_disk="20M")
    assert ssh("student1", "ulimit -f").ok() == "1000"
