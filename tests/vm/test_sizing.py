"""Programs size themselves to the budget in a cgroup, whose true limit lies above it."""

import os
from pathlib import Path

import pytest
from support import run, sandlock, ssh, ssh_argv, start, wait_until

CARRIED = Path("/src/job/carried")
LIMIT = "cat /sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/memory.max"
NODE = "console.log(os.totalmem() >> 20, v8.getHeapStatistics().heap_size_limit >> 20)"


@pytest.fixture(params=["auto", "off"])
def small(request, policy):
    """The private /tmp puts the kernel's limit far above the budget."""
    walls = {"fs_base": "full", "fs_writable": ["~"], "private_tmp": "2G"}
    policy.confine(max_memory="256M", num_cpus=1, cgroup=request.param, **walls)


def test_the_cgroup_shows_the_budget(small):
    first = start(ssh_argv("student1", f"while read; do {LIMIT}; done"))

    def limit():
        first.send_line()
        return int(first.read_line())

    assert limit() == int(ssh("student1", LIMIT).ok()) == 256 << 20
    sandlock("restrict", "student1", "--max-memory", "100M").ok()
    wait_until(lambda: limit() == 100 << 20, "the lower cap")


@pytest.mark.skipif(not CARRIED.exists(), reason="only `make test-vm` brings the runtimes")
def test_java_node_go_and_sort_fit(small, syslog):
    if not os.path.exists("/opt/carried"):
        run(["cp", "-r", CARRIED, "/opt"]).ok()

    def numbers(line):
        done = ssh("student1", f"cd /opt/carried && {line}", timeout=400)
        return [int(word) for word in done.ok().split()]

    cpus, heap = numbers("java/bin/java Heap")
    assert cpus == 1 and heap <= 128
    total, heap = numbers(f"LD_LIBRARY_PATH=lib ./node -e '{NODE}'")
    # V8 gives its old objects at least 256M on any machine; the host's size would give 1.5G.
    assert total == 256 and heap < 300
    assert numbers("./threads 2>&1") == [1]
    assert numbers("yes | head -6000000 > ~/lines && LC_ALL=C sort ~/lines | wc -l") == [6000000]
    assert not syslog.lines("event=limit")
