"""Commands that take names act on exactly the accounts that are named."""

import json

import pytest
from support import sandlock, sandlock_json, ssh
from support.history import records
from support.sandboxes import hold

STUDENTS = ["student1", "student2", "student3"]
NAMED = ["student3", "student1", "student3"]
COMMANDS = [
    ["list"],
    ["status"],
    ["top"],
    ["report"],
    ["explain"],
    ["reload"],
    ["pause"],
    ["resume"],
    ["restrict", "--max-cpu", "50"],
    ["extend", "10m"],
    ["stop", "--dry-run"],
    ["remove", "--dry-run"],
]


@pytest.fixture
def running(policy):
    policy.confine(max_cpu=100, not_after="2099-01-15 11:00", managers=["staff1"])
    return [hold(user) for user in STUDENTS]


def test_several_names_mean_those_accounts_once_each(running):
    assert [r["user"] for r in records(*NAMED, event="open")] in (NAMED[:2], NAMED[1:])
    for command, *options in COMMANDS:
        found = sandlock_json(command, *NAMED, *options)
        assert sorted(row["user"] for row in found) == ["student1", "student3"], command
    assert [record["event"] for record in records("student2")] == ["open"]
    assert "by student3, student1</" in sandlock("report", *NAMED[:2], "--html", "-").ok()
    managed = json.loads(ssh("staff1", "sandlock report student1 student2 --json").ok())
    assert [row["user"] for row in managed] == STUDENTS[:2]
    mixed = ssh("student1", "sandlock history student1 student2")
    assert (mixed.status, mixed.out) == (1, "") and "the history of student2" in mixed.err


def test_a_slip_among_the_names_stops_the_command(running):
    for command, *options in COMMANDS + [["history"], ["ready"], ["sweep"]]:
        result = sandlock(command, "student1", "nosuch", *options)
        assert result.status == 1 and "nosuch" in result.err, command
        if command != "explain":
            assert result.out == "", command
            both = sandlock(command, "student1", "--group", "students", *options)
            assert both.status == 2 and "give one of" in both.err, command
    assert [record["event"] for record in records("student1")] == ["open"]
    assert "give one of" in sandlock("workspace", "student1", "student2").err
