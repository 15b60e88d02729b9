"""The cgroup of a sandbox whose supervisor and keeper are killed together."""

import signal

import pytest
from sharing import HAS_CONTROLLERS, TREE, WITHOUT_SYSTEMD, Shell
from support import processes, run, supervisors, wait_until

pytestmark = pytest.mark.skipif(not HAS_CONTROLLERS, reason="booted without controllers")


@pytest.mark.parametrize("way_in", [[], WITHOUT_SYSTEMD], ids=["systemd", "no-systemd"])
def test_the_next_command_empties_and_removes_it_though_it_is_frozen(policy, way_in):
    policy.confine(max_memory="100M", cgroup="required")
    shell = Shell("student1", [*way_in, "su", "-", "student1", "-c", "bash"])
    cgroup = (TREE / shell.place.lstrip("/")).parent
    run([*way_in, "sandlock", "pause", "student1"]).ok()
    pids = [process.pid for process in supervisors()]
    for sent in signal.SIGSTOP, signal.SIGKILL:
        run(["kill", f"-{sent.value}", *pids]).ok()
    wait_until(lambda: not supervisors(), "them to die")
    assert processes("student1", "bash") and cgroup.exists()
    run([*way_in, "sandlock", "list"]).ok()
    assert "supervisor-died" in run("sandlock history student1 --json").ok()
    wait_until(lambda: not processes("student1", "bash") and not cgroup.exists(), "both to go")
