"""`sandlock ready` finds beforehand what would spoil an exam."""

from pathlib import Path

import pytest
from support import run, sandlock
from support.sandboxes import echoes, hold, local_time

TERM = {"groups": ["students"], "fs_writable": ["~"]}


def exam(**changes):
    times = {"from": local_time(3600), "not_after": local_time(7200), "until": local_time(20000)}
    limits = {"max_memory": "256M", "max_cpu": 100, "max_disk": "8M", "fs_writable": []}
    return {
        "groups": ["students"],
        "final": True,
        "workdir": "/srv/exam",
        **times,
        **limits,
        **changes,
    }


def ready():
    return sandlock("ready", "--group=students", "--solutions=/srv/exam/key")


@pytest.fixture(autouse=True)
def paper(policy):
    run("mkdir -p /srv/exam/key && cd /srv/exam && touch paper key/1 && chmod 700 key").ok()
    policy.rules(TERM, exam())


def test_a_sound_exam_is_ready_and_nothing_is_left_behind():
    job = hold("student1")
    said = ready().ok()
    assert "Ready for 3 candidates" in said and "the solutions are closed" in said
    assert not list(Path("/var/lib/sandlock").glob("[tw]*")) and echoes(job)
    assert "only root" in sandlock("ready", "student1", user="student1").err


@pytest.mark.parametrize(
    "slip, finding",
    [
        ("chmod 755 /srv/exam/key", "the solution /srv/exam/key/1 can be read during the exam"),
        ("chmod 700 /srv/exam", "/srv/exam"),
        ("usermod -s /usr/sbin/nologin student2", "lets nobody in"),
        ("chage -E 2 student2", "will have expired"),
        ("chage -d 0 student2", "password will have to be changed"),
        ({"max_disk": "900T"}, "has only"),
        ({"until": local_time(5000)}, "the rule ends before its not_after"),
        ({"workdir": "/srv/missing"}, "/srv/missing"),
        ({"deny_login": "closed"}, "deny_login"),
    ],
)
def test_each_slip_is_found(policy, slip, finding):
    run(slip).ok() if isinstance(slip, str) else policy.rules(TERM, exam(**slip))
    result = ready()
    assert result.status == 1 and finding in result.out and "Not ready" in result.out


def test_it_tries_the_walls_of_today_too(policy):
    policy.rules({"groups": ["students"]}, exam())
    assert "/srv/exam/paper can be read before the exam" in ready().ok()
    policy.rules(exam(fs_denied=["/srv/exam/key"]))
    run("chmod 755 /srv/exam/key").ok()
    said = ready().out
    assert "can be read now" in said and "can be read during" not in said
    assert "not confined before the exam" in said


def test_a_sandbox_that_has_not_heard_of_the_exam_is_found(policy):
    policy.rules(TERM)
    hold("student1")
    policy.rules(TERM, exam())
    assert "has not heard of the exam" in ready().out
    sandlock("reload").ok()
    ready().ok()
