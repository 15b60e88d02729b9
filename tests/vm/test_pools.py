"""Pools: one budget for several accounts, above their own."""

import re

import pytest
from sharing import HAS_CONTROLLERS, MIB, WITHOUT_SYSTEMD, WRITE, Shell, cpu_shares
from support import processes, run, sandlock, sandlock_json, ssh, su, wait_until
from support.config import libconfig
from support.sandboxes import detached, listed, wait_gone

pytestmark = pytest.mark.skipif(not HAS_CONTROLLERS, reason="booted without controllers")
MEMBERS = ("student1", "student2")


def pool(policy, caps, **settings):
    """student1 and student2 share a pool. student3 is confined outside it."""
    rules = [{"groups": ["students"], **settings}, {"users": MEMBERS, "pool": "cs-101"}]
    policy.write(f"pools = {{ cs-101 = {libconfig(caps)}; }};\nrules = {libconfig(rules)};\n")


def shells(*users, way_in=()):
    return [Shell(user, [*way_in, "su", "-", user, "-c", "bash"]) for user in users]


either_host = pytest.mark.parametrize(
    "way_in", [[], WITHOUT_SYSTEMD], ids=["systemd", "no-systemd"]
)


@either_host
def test_members_share_its_memory_and_reload_resizes_it(policy, way_in):
    pool(policy, {"max_memory": "150M"}, max_memory="128M")
    large, small, outside = shells(*MEMBERS, "student3", way_in=way_in)
    assert large.ask("eat small 100") == outside.ask("eat small 100") == "done 100"
    assert small.ask("eat small 70 < /dev/null") == "done 70"
    wait_until(lambda: len(processes("student1", "eat")) < 2, "the largest process to go")
    assert len(processes("student3", "eat")) == 2
    status = [*way_in, "sandlock", "status", "student1"]
    wait_until(lambda: "the pool cs-101 ran out of its 150M" in run(status).ok(), "the cause")

    pool(policy, {"max_memory": "300M"}, max_memory="128M")
    run([*way_in, "sandlock", "reload"]).ok()
    [large] = shells("student1", way_in=way_in)
    assert large.ask("eat small 100") == small.ask("eat small 100") == "done 100"
    assert [len(processes(user, "eat")) >= 2 for user in MEMBERS] == [True, True]


@either_host
def test_members_share_its_cpu_tasks_and_disk(policy, way_in):
    pool(policy, {"max_cpu": 30, "max_tasks": 40, "max_io_write": "2M"}, max_processes=100)
    first, second = shells(*MEMBERS, way_in=way_in)
    run("systemctl daemon-reload").ok()
    assert sum(cpu_shares([first, second], 2)) == pytest.approx(30, rel=0.2)
    assert first.rate(WRITE, 4) < 2.4
    assert first.ask("forks fill 20") == "20 ok"
    count, error = second.ask("forks fill 40").split()
    assert int(count) < 20 and error == "EAGAIN"


def test_its_weight_counts_against_those_outside(policy):
    pool(policy, {"weight": 25})
    member, outside = cpu_shares(shells("student1", "student3"), 1.5)
    assert outside / member == pytest.approx(4, rel=0.25)


def test_it_is_shown(policy):
    pool(policy, {"max_memory": "200M", "max_cpu": 150, "max_io_read": "8M"})
    first, _, _ = shells(*MEMBERS, "student3")
    assert first.ask("eat small 50") == "done 50"

    entries = listed()
    assert [entry["pool"] for entry in entries.values()] == ["cs-101", "cs-101", None]
    use = entries["student2"]["pool_use"]
    assert 50 * MIB < use["memory_bytes"] < 64 * MIB
    assert use["limits"] == {
        "max_memory": 200 * MIB,
        "max_swap": 200 * MIB,
        "max_cpu": 150,
        "max_tasks": None,
        "weight": 100,
        "max_io_read": 8 * MIB,
        "max_io_write": None,
    }
    assert re.search(r"(?m)^cs-101 +2 +\d+ +\S+/200M .* 150% +100$", sandlock("list").ok())
    for text in (sandlock("top").ok(), su("student2", "sandlock status").ok()):
        assert re.search(r"Pool cs-101: memory \S+ of 200M", text)
    assert "Pool" not in sandlock("status", "student3").ok()
    metrics = sandlock("list", "--prometheus").ok().splitlines()
    assert 'sandlock_pool_max_cpu_cores{pool="cs-101"} 1.5' in metrics
    assert 'sandlock_pool_sandboxes{pool="cs-101"} 2' in metrics

    policy.confine()
    sandlock("reload").ok()
    limits = listed()["student1"]["pool_use"]["limits"]
    assert {name for name, cap in limits.items() if cap} == {"weight"}


def test_a_running_sandbox_cannot_enter_one_and_says_so(policy):
    policy.confine(stop_grace=0)
    Shell("student1")
    pool(policy, {"max_memory": "200M"})
    assert sandlock_json("reload")[0]["after_stop"] == ["pool"]
    refused = su("student1", "true")
    assert refused.status != 0 and "began outside that pool" in refused.text
    pool(policy, {"max_memory": "200M"}, best_effort=["pool"], stop_grace=0)
    su("student1", "true").ok()
    sandlock("stop", "student1").ok()
    assert "/sandlock_cs.101.slice/" in Shell("student1").place


def test_a_run_joins_one(policy):
    pool(policy, {"max_memory": "64M"})
    eat = ["--", "eat", "small", "100"]
    assert sandlock("run", *eat).ok() == "done 100"
    assert sandlock("run", "--pool=cs-101", *eat).out.startswith("killed")


def test_logind_still_reaches_a_member(policy):
    pool(policy, {"max_memory": "200M"}, stop_grace=1)
    ssh("student1", detached("sleep 600")).ok()
    run("loginctl kill-user student1").ok()
    wait_gone("student1")


def test_check_misses_a_pool_when_the_caps_add_up_to_far_too_much(policy):
    warning = "no pool bounds them"
    policy.confine(max_memory="1G")
    assert warning not in sandlock("check").out
    policy.confine(max_memory="4G")
    assert "max_memory of 3 accounts adds up to 12G" in sandlock("check").out
    pool(policy, {"max_memory": "80%"}, max_memory="4G")
    assert warning not in sandlock("check").out
