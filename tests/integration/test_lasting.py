"""`extend` and `restrict --for`: what is stored for an account, with or without a sandbox."""

import pwd
from pathlib import Path

import pytest
from support import login, sandlock, sandlock_json, ssh, wait_until
from support.sandboxes import MIB, echoes, hold, local_time, status, wait_gone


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


def test_extend_reopens_an_account_whose_time_is_up(policy, pam):
    pam.append("sshd", "account required pam_sandlock.so")
    policy.confine(not_after=local_time(-3600))
    assert ssh("student1", "true").status != 0
    sandlock("extend", "student1", "student3", "10m").ok()
    assert "access ends at" in login("student1").greeting
    assert "refuses" not in sandlock("explain", "student1").ok().splitlines()[0]
    assert ssh("student2", "true").status != 0
    sandlock("extend", "--group=students", "--reset").ok()
    wait_gone("student1")
    assert ssh("student3", "true").status != 0


def test_extend_before_the_exam_and_not_past_its_rule(policy):
    times = {"from": local_time(3600), "not_after": local_time(7200), "until": local_time(9000)}
    policy.rules({"users": ["student1"], **times}, {"groups": ["students"]})
    assert sandlock_json("extend", "student1", "20m")[0]["extension"]["seconds"] == 1200
    assert "move that rule's `until`" in sandlock("extend", "student1", "20m").err
    assert "nothing to extend" in sandlock("extend", "student2", "20m").err
    for bad in ("30", "0s", "soon", "99999w"):
        assert sandlock("extend", "student1", bad).status == 2
    assert sandlock_json("explain", "student1")["extension"]["seconds"] == 1200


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
    "damage", ["format 2\naccount student1\n", "format 1\naccount student1\nx"]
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
