"""The budget binds containers, and what they mount or make for themselves."""

import shlex
import time
from pathlib import Path

import pytest
from support import processes, sandlock, sandlock_json, wait_until
from support.containers import BUBBLEWRAP, NESTED, class_policy, in_bubblewrap
from support.containers import needs_containers, nested
from support.modes import IN_CGROUP, needs_cgroup
from support.walls import as_student, expect, hold, python

pytestmark = needs_containers
BEATS = Path("/home/student1/beats")
FILL = "for i in $(seq {}); do head -c 1M /dev/zero > {}/$i; done; echo filled"


def test_processes(files, syslog):
    class_policy(files, max_processes=12)
    code = (
        "import os, time\nfor n in range(30):\n try: os.fork() or (time.sleep(60), os._exit(0))\n"
    )
    assert 4 <= int(in_bubblewrap(python(code + " except OSError: break\nprint(n)")).ok()) < 12
    syslog.wait("limit=max_processes action=refused")


def test_memory(files):
    class_policy(files, max_memory="100M")
    in_bubblewrap(python("bytearray(40 << 20)")).ok()
    in_bubblewrap(python("bytearray(150 << 20)")).fails("MemoryError")


def test_a_tmpfs_ends_its_container_and_spares_the_login(files, syslog):
    class_policy(files, max_memory="100M")
    assert in_bubblewrap(FILL.format(40, "/tmp")).ok() == "filled"
    line = f"{BUBBLEWRAP} bash -c '{FILL.format(400, '/tmp')}'; echo $?"
    assert as_student(line).ok() == "137"
    syslog.wait("limit=max_memory action=killed")


@pytest.mark.parametrize("mount", ["x 'a b'; cd 'a b'", "x 'a b'; cd 'a b'; mount -t tmpfs y ."])
def test_a_tmpfs_counts_wherever_it_is(files, syslog, mount):
    class_policy(files, max_memory="100M")
    fill = "for i in $(seq 400); do head -c 1M /dev/zero; done > file; echo filled"
    assert "filled" not in nested(f"mkdir 'a b'; mount -t tmpfs {mount}; {fill}").out
    syslog.wait("limit=max_memory action=killed")


def test_a_tmpfs_counts_once_and_can_be_unmounted(files):
    class_policy(files, max_memory="100M")
    code = "import mmap; f = open('/opt/f', 'w+'); f.truncate(60 << 20)\n"
    code += "m = mmap.mmap(f.fileno(), 0); m[::4096] = bytes(15360); print('ready'); input()"
    script = f"mount -t tmpfs x /opt && {python(code)} && umount /opt && echo freed"
    job = hold("student1", NESTED + "bash -c " + shlex.quote(script))
    wait_until(lambda: sandlock_json("status", "student1")["memory_bytes"] > 60 << 20, "the use")
    assert job.finish("\n").ok().split() == ["freed", "ready"]


def test_there_is_no_ramfs(files):
    class_policy(files)
    nested("mount -t ramfs x /tmp").fails("unknown filesystem type 'ramfs'")


@pytest.mark.skipif(IN_CGROUP, reason="in a cgroup the kernel counts these")
@pytest.mark.parametrize("kind", ["--shmem 10M", "--semaphore 32000", "--queue"])
def test_system_v_objects(files, syslog, kind):
    class_policy(files, max_memory="100M")
    for _ in range(2):
        made = in_bubblewrap(f"for i in $(seq 40); do ipcmk {kind} || exit; done")
        made.fails("No space left on device")
        assert 2 <= len(made.out.splitlines()) < 25
    syslog.wait("limit=max_memory action=refused.*in containers")


@pytest.mark.skipif(IN_CGROUP, reason="in a cgroup the kernel counts these")
def test_system_v_objects_count_towards_the_cap(files):
    class_policy(files, max_memory="200M")
    take = python("import mmap; mmap.mmap(-1, 160 << 20, mmap.MAP_PRIVATE)")
    in_bubblewrap(take).ok()
    in_bubblewrap(f"ipcmk --shmem 48M && {take}").fails("Cannot allocate memory")


def test_terminals(files, syslog):
    class_policy(files, max_terminals=4)
    hold("student1", python("import os; os.openpty(); print('ready'); input()"))
    expect(in_bubblewrap, {"[os.openpty() for _ in range(3)]": "ok", "os.openpty()": "ENOSPC"})
    syslog.wait("limit=max_terminals action=refused")


def beats():
    before = BEATS.stat().st_size
    time.sleep(0.3)
    return BEATS.stat().st_size > before


def test_pause_stop_and_the_tag(files):
    class_policy(files, stop_grace="0.1s")
    work = "ulimit -x 5; trap '' TERM; echo ready; while :; do echo >> ~/beats; sleep .02; done"
    hold("student1", f'{BUBBLEWRAP} setsid bash -c "{work}"')
    wait_until(BEATS.exists, "the first beat")
    sandlock("pause", "student1").ok()
    wait_until(lambda: not beats(), "the work to stand still")
    sandlock("resume", "student1").ok()
    wait_until(beats, "the work to go on")
    sandlock("stop", "student1").ok()
    wait_until(lambda: not processes("student1"), "the container to end")


@needs_cgroup
def test_a_cgroup_namespace_leads_out_of_no_limit(files):
    class_policy(files)
    line = "mount -t cgroup2 x /opt && cd /opt && cat pids.max && "
    said = as_student(f"{NESTED} --cgroup sh -c '{line} echo max > pids.max; mkdir own'")
    assert said.out.strip().isdigit() and said.err.count("Permission denied") == 2
