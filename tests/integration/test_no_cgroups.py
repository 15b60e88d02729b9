"""The settings that need cgroups, on a host without them. tests/vm has the host with them."""

import json
from pathlib import Path

import pytest
from support import sandlock, sandlock_json, ssh
from support.config import libconfig

pytestmark = pytest.mark.skipif(
    Path("/sys/fs/cgroup/cgroup.controllers").exists(), reason="this host has cgroups"
)
SETTINGS = {"pool": "all", "weight": 400, "max_swap": 0, "max_io_read": "1M", "max_io_write": "1M"}


def confine(policy, **settings):
    rules = libconfig([{"groups": ["students"], **settings}])
    policy.write(f'pools = {{ all = {{ max_memory = "80%"; }}; }};\nrules = {rules};\n')


@pytest.mark.parametrize("name", SETTINGS)
def test_each_is_refused_by_name(policy, name):
    confine(policy, **{name: SETTINGS[name]})
    flag = f"--{name.replace('_', '-')}={SETTINGS[name]}"
    for refusal in (ssh("student1", "true"), sandlock("check"), sandlock("run", flag, "true")):
        assert refusal.status != 0 and f"cannot enforce {name}" in refusal.text


def test_best_effort_drops_them(policy, syslog):
    confine(policy, **SETTINGS, best_effort=list(SETTINGS))
    assert sandlock_json("explain", "student1")["settings"]["weight"]["value"] == 400
    assert json.loads(ssh("student1", "sandlock status --json").ok())["pool"] is None
    assert len(syslog.lines("is not enforced")) == len(SETTINGS)
    assert sandlock("check").ok().count("best_effort drops it") == len(SETTINGS)


def test_the_default_weight_needs_none_and_others_have_a_range(policy):
    confine(policy, weight=100)
    ssh("student1", "true").ok()
    for weight in (0, 10001):
        confine(policy, weight=weight)
        sandlock("check").fails("sandlock.conf:2: weight")
        ssh("student1", "true").fails("sandlock.conf:2: weight")


def test_a_pool_that_is_dropped_bounds_nothing(policy):
    confine(policy, max_memory="90%", pool="all", best_effort=["pool"])
    assert "max_memory of 3 accounts adds up to" in sandlock("check").ok()
    confine(policy, max_memory="50%")
    assert "adds up to" not in sandlock("check").ok()
