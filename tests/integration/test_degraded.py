"""What a sandbox lacks of its policy is shown. tests/vm has the failures of systemd."""

import json
import re
from pathlib import Path

import pytest
from support import sandlock, ssh, wait_until
from support.documents import TOP
from support.findings import following, levels
from support.sandboxes import HOLD, hold, hold_run, listed, reload

without_cgroups = pytest.mark.skipif(
    Path("/sys/fs/cgroup/cgroup.controllers").exists(), reason="this host has cgroups"
)


def origins(name="student1"):
    entry = listed()[name]
    assert entry["degraded"] == bool(entry["lacks"])
    return {lack["setting"]: lack["origin"] for lack in entry["lacks"]}


def metrics():
    return sandlock("list", "--prometheus").ok().splitlines()


@without_cgroups
def test_what_the_host_can_never_give_shows_and_fails_no_check(policy):
    policy.write((TOP / "etc/examples/student.conf").read_text())
    assert "sandlock_degraded 0" in metrics()
    hold("student1")
    hold("student2")
    dropped = ("pool", "max_swap", "max_io_write")
    assert origins() == dict.fromkeys(dropped, "host")
    table = sandlock("list").ok()
    assert re.search(r"(?m)^student1 .* degraded$", table)
    assert len(table.splitlines()) == 3
    assert "Degraded: it lacks pool: " in ssh("student1", "sandlock status").ok()
    assert len(json.loads(ssh("student1", "sandlock status --json").ok())["lacks"]) == len(dropped)
    assert "sandlock_degraded 2" in metrics()
    assert levels("sandbox lacks") == {"note"} and sandlock("check").status == 0

    policy.confine()
    assert origins() == {} and "degraded" not in sandlock("list").ok()


def test_a_wall_is_lacking_for_as_long_as_the_login_that_began_without_it(policy, sshd):
    policy.confine(max_memory="64M", private_tmp="8M", best_effort=["private_tmp"])
    weak = hold("student1", HOLD, sshd(wrapper=["setpriv", "--bounding-set=-sys_admin"]))
    hold("student1")
    assert origins() == {"private_tmp": "host", "ipc_namespace": "host"}
    weak.finish().ok()
    wait_until(lambda: origins() == {}, "the login to be forgotten")
    assert "sandlock_degraded 0" in metrics()


def test_a_cap_that_reload_cannot_bring_is_lacking(policy):
    policy.confine(max_processes="unlimited", cgroup="off", stop_grace=0)
    hold("student1")
    reload(policy, max_processes=20, cgroup="off", stop_grace=0)
    assert origins() == {"max_processes": "change"}
    assert levels("sandbox lacks") == {"warning"}
    with following("sandbox lacks", "when the work is saved, end it with `sandlock stop NAME`"):
        sandlock("stop", "student1").ok()
        hold("student1")
    assert origins() == {}


def test_a_run_shows_what_it_dropped(policy):
    hold_run("--name=job", "--weight=400", "--best-effort=weight", user="student1")
    assert origins("job") == {"weight": "host"}
    assert "only root can make a cgroup" in sandlock("status", "student1/job").ok()
    assert levels("sandbox lacks") == set()
