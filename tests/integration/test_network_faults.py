"""test_faults.py again, for the calls that set up the address rules and the private network."""

import errno

import pytest
from support import sandlock, wait_until
from support.network import named, tables
from test_faults import CAP, WALLS, can_fail, harm, points_of, sample, through_runuser
from test_faults import STAGES, until_the_command, walls  # noqa: F401

NETWORKS = {
    "lists": {"network": "host", "net_allow": ["localhost:80"]},
    # The relay takes one place.
    "private": {"network": "private", "net_allow": ["localhost:80"], "max_processes": CAP + 1},
}


@pytest.fixture(params=NETWORKS)
def points(request, walls, policy, pam):  # noqa: F811
    """The calls from the first fork for the network until the helper is done."""
    policy.confine(**{**WALLS, **NETWORKS[request.param]})
    found = until_the_command(points_of(through_runuser, pam))
    resolver = next(i for i, point in enumerate(found) if point.program == "sandlock-names")
    first = next(i for i, p in enumerate(found) if p.process == found[resolver].process)
    last = max(i for i, point in enumerate(found) if point.program == "sandlock-helper")
    yield found[first : last + 1]
    wait_until(lambda: not any(map(named, ["sandlock-", "pas"])), "every process to end")
    # The table of a firewall that died stays until the next login or command.
    sandlock("list").ok()
    assert tables() == []


def test_any_call_may_fail(points):
    plans = sample([(point, f"fail {errno.ENOMEM}") for point in points if can_fail(point)], 14)
    harmed, refused = harm(through_runuser, plans)
    assert harmed > len(plans) * 0.5 and refused > 0


def test_any_process_may_be_killed(points):
    plans = [(point, f"kill {point.process}") for point in points if point.call in STAGES]
    plans = sample(plans, 6)
    assert harm(through_runuser, plans)[0] > len(plans) * 0.5


@pytest.mark.parametrize("points", ["lists"], indirect=True)
def test_a_table_whose_answer_was_lost_is_removed(points):
    own = [point for point in points if point.program.startswith("sandlock-fire")]
    plans = [(point, f"fail {errno.ENOMEM}") for point in own if point.call.startswith("recv")]
    assert harm(through_runuser, plans[:4])[0] > 0
