"""`extend` and `restrict --for`: what is stored for an account, with or without a sandbox."""

import pwd
import time
from pathlib import Path

import pytest
from support import login, sandlock, sandlock_json, ssh, wait_until
from support.release import install_release, upgrade
from support.sandboxes import CUT_OFF, MIB, echoes, hold, local_time, status, wait_gone


def stored(user="student1"):
    return Path(f"/var/lib/sandlock/overrides/{pwd.getpwnam(user).pw_uid}")


def deadline(user="student1"):
    return status(user)["limits"]["not_after"]


def test_extend_moves_one_accounts_deadline(policy, syslog):
    policy.confine(not_after=local_time(3600))
    shell, _ = login("student1"), hold("student2")
    end = deadline()
    sandlock("extend", "student1", "30m").ok()
    shell.expect("access now ends at")
    (result,) = sandlock_json("extend", "student1", "10m")
    extension = {"by": "root", "by_uid": 0, "seconds": 2400, "not_after": end + 2400}
    assert result["extension"] == status("student1")["extension"] == extension
    assert sandlock_json("explain", "student1")["extension"] == extension
    assert "Extended: by 40m" in ssh("student1", "sandlock status").ok()
    assert (deadline(), deadline("student2")) == (end + 2400, end)
    syslog.wait("event=extend user=student1 by_uid=0 seconds=2400")
    assert "only root" in ssh("student1", "sandlock extend student1 1h").err

    # A delay for everyone keeps the extra time. Next week's deadline has none.
    for delay, extra in ((600, 2400), (7 * 86400, 0)):
        policy.confine(not_after=local_time(3600 + delay))
        sandlock("reload").ok()
        assert deadline() - deadline("student2") == extra
    sandlock("extend", "student1", "--reset").ok()
    assert not stored().exists()


def test_extend_reopens_an_account_whose_time_is_up(policy, pam, syslog):
    def assert_refused(user):
        assert ssh(user, "true").status == CUT_OFF
        syslog.wait(f"refused user={user}: access ended at")

    pam.append("sshd", "account required pam_sandlock.so")
    policy.confine(not_after=local_time(-3600))
    assert_refused("student1")
    sandlock("extend", "student1", "student3", "10m").ok()
    assert "access ends at" in login("student1").greeting
    assert "refuses" not in sandlock("explain", "student1").ok().splitlines()[0]
    assert_refused("student2")
    sandlock("extend", "--group=students", "--reset").ok()
    wait_gone("student1")
    assert_refused("student3")


def test_extend_before_the_exam_and_not_past_its_rule(policy):
    times = {"from": local_time(3600), "not_after": local_time(7200), "until": local_time(9000)}
    policy.rules({"users": ["student1"], **times}, {"groups": ["students"]})
    assert sandlock_json("extend", "student1", "20m")[0]["extension"]["seconds"] == 1200
    assert "move that rule's `until`" in sandlock("extend", "student1", "20m").err
    assert "nothing to extend" in sandlock("extend", "student2", "20m").err
    for bad, cause in ("30", "a unit"), ("0s", "between"), ("soon", "not a"), ("99999w", "between"):
        sandlock("extend", "student1", bad).fails(cause, status=2)
    assert sandlock_json("explain", "student1")["extension"]["seconds"] == 1200


def exam(start, end):
    times = {"from": start, "not_after": end, "until": end + 1500}
    return {"groups": ["students"], "final": True, **{k: local_time(t) for k, t in times.items()}}


def extra_time():
    """What student1 has more than student2, by their running sandboxes."""
    jobs = [hold(user) for user in ("student1", "student2")]
    extra = deadline() - deadline("student2")
    for job, user in zip(jobs, ("student1", "student2")):
        job.finish()
        wait_gone(user)
    return extra


@pytest.mark.parametrize("ended", [-3 * 3600, -600, 1200])
def test_extra_time_on_a_standing_deadline_does_not_reach_an_exam(policy, ended):
    term = {"groups": ["students"], "not_after": local_time(ended)}
    policy.rules(term)
    sandlock("extend", "student1", "2d").ok()
    by_hand = {"groups": ["students"], "final": True, "not_after": local_time(600)}
    for rules in ([term, exam(-900, 600)], [exam(-900, 600)], [term, by_hand]):
        policy.rules(*rules)
        assert extra_time() == 0
    policy.rules(term, exam(-900, -1))
    assert "access ended" in ssh("student1", "true").text
    assert "not_after refuses every login" in sandlock("explain", "student1").ok()
    policy.rules(term)
    ssh("student1", "true").ok()


def test_one_exams_extra_time_does_not_reach_the_next(policy):
    first = exam(-1800, -900)
    policy.rules(first)
    sandlock("extend", "student1", "5m").ok()
    ssh("student1", "true").ok()
    wait_gone("student1")
    for rules in ([first, exam(-60, 600)], [exam(-60, 600)]):
        policy.rules(*rules)
        assert extra_time() == 0


@pytest.mark.parametrize("running", [False, True])
def test_each_deadline_keeps_its_own_extension(policy, running):
    term = {"groups": ["students"], "not_after": local_time(1000)}
    first, second = exam(2000, 3000), exam(5000, 6000)
    policy.rules(term, first, second)
    job = running and hold("student1")

    def extend(*arguments):
        (result,) = sandlock_json("extend", "student1", *arguments)
        return [extension["seconds"] for extension in result["extensions"]]

    assert extend("2d") == [172800]
    assert extend("10m") == [172800, 600]
    assert extend("5m", "--at", second["from"]) == [172800, 600, 300]
    assert extend("5m") == [172800, 300, 900]
    assert extend("1d", "--at", local_time(0)) == [300, 900, 259200]
    assert sandlock("explain", "student1").ok().count("Extended: by") == 3
    assert extend("--reset", "--at", local_time(0)) == [300, 900]
    sandlock("extend", "student1", "5m", "--at=soon").fails("not a date and time", status=2)
    if job:
        job.finish()
        wait_gone("student1")
    for rule, extra in ((term, 0), (first, 900), (second, 300)):
        policy.rules({**rule, "from": local_time(-60)})
        assert extra_time() == extra
    assert extend("--reset") == [] and not stored().exists()


def test_the_last_releases_extension_keeps_its_meaning(policy, files):
    install_release(files)
    term = {"groups": ["students"], "not_after": local_time(-3 * 3600)}
    policy.rules(term)
    sandlock("extend", "student1", "student3", "2d").ok()
    sandlock("restrict", "student1", "-P9", "--for=1h").ok()
    before = sandlock_json("explain", "student1")
    old = hold("student3")
    assert stored().read_text().startswith("format 1\n")
    upgrade()

    # Its supervisor is joined, extends in its own way, and is understood.
    ssh("student3", "true").ok()
    (result,) = sandlock_json("extend", "student3", "1h")
    assert result["extensions"] == [result["extension"]] and echoes(old)
    assert deadline("student3") == result["extension"]["not_after"] > time.time() + 48.5 * 3600
    assert "was upgraded" in sandlock("extend", "student3", "1h", "--at", local_time(0)).err

    policy.rules(term, exam(-60, 600))
    assert extra_time() == 0
    sandlock("extend", "student1", "10m").ok()
    assert extra_time() == 600
    after = sandlock_json("explain", "student1")
    assert after["extensions"][0] == before["extension"]
    assert after["restrictions"] == before["restrictions"] != []
    policy.rules(term)
    hold("student1")
    assert deadline() == before["extension"]["not_after"]


def test_a_restriction_outlasts_the_sandbox_and_ends_by_itself(policy, syslog):
    policy.confine(max_memory="256M")
    job = hold("student1")
    sandlock("restrict", "--group=students", "-m64M", "--for=1h").ok()
    job.finish()
    wait_gone("student1")
    for user in ("student1", "student2"):
        assert "MemoryError" in ssh(user, "python3 -c 'bytearray(99 << 20)'").err
    job = hold("student1")
    sandlock("restrict", "student1", "-P9", "--for=2s").ok()
    syslog.wait("event=lapse user=student1 max_memory=67108864 max_processes=64")
    (restriction,) = status("student1")["restrictions"]
    assert (restriction["limits"]["max_memory"], restriction["by"]) == (64 * MIB, "root")
    assert "Restricted: max_memory 64M, until" in sandlock("explain", "student2").ok()
    assert "only root" in ssh("student1", "sandlock restrict -P5 --for=1s").err
    assert "never raises" in sandlock("restrict", "student3", "-m1G", "--for=1h").err
    sandlock("restrict", "--group=students", "--reset").ok()
    assert status("student1")["limits"]["max_memory"] == 256 * MIB and echoes(job)
    assert list(stored().parent.iterdir()) == []


@pytest.mark.parametrize(
    "damage", ["format 99\naccount student1\n", "format 1\naccount student1\nx"]
)
def test_a_damaged_file_refuses_only_its_account(policy, damage):
    policy.confine()
    sandlock("restrict", "student1", "-P9", "--for=1h").ok()
    assert "Permission denied" in ssh("student2", f"cat {stored()}").err
    stored().write_text(damage)
    assert f"{stored()} is damaged" in ssh("student1", "true").text
    ssh("student2", "true").ok()
    wait_until(lambda: not Path(f"/run/sandlock/{stored().name}.sock").exists(), "its end")
    stored().write_text("format 1\naccount earlier\nrestriction 9999999999 0 9 0 0\n")
    hold("student1")
    assert status("student1")["limits"]["max_processes"] == 64


@pytest.mark.parametrize("running", [False, True])
def test_a_term_and_an_exam_that_end_together_are_two_deadlines(policy, running):
    paper = exam(600, 1200)
    term = {"groups": ["students"], "not_after": paper["not_after"]}
    policy.rules(term, paper)
    job = running and hold("student1")
    sandlock("extend", "student1", "2d", "--at", local_time(0)).ok()
    (result,) = sandlock_json("extend", "student1", "5m")
    assert [extension["seconds"] for extension in result["extensions"]] == [172800, 300]
    if job:
        assert deadline() == result["extensions"][0]["not_after"]
        job.finish()
        wait_gone("student1")
    policy.rules(term, {**paper, "from": local_time(-60)})
    assert extra_time() == 300
    sandlock("extend", "student1", "--reset", "--at", local_time(0)).ok()
    assert extra_time() == 0
