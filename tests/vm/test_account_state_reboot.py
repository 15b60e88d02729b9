"""Neither a clock that leaps nor a reboot frees an account of what binds it."""

from support import sandlock, sandlock_json, ssh, wait_until
from support.sandboxes import hold, local_time, status, wait_gone
from test_exam import clock
from test_account_state import burn, throttled

YEAR = 365 * 86400


def test_a_clock_that_leaps_earns_no_burst_and_deletes_nothing(policy, syslog):
    policy.confine(max_cpu=1, cpu_burst=1)
    sandlock("restrict", "student1", "-P20", "--for=1d").ok()
    ssh("student1", burn(0.7)).ok()
    wait_gone("student1")
    with clock() as set_ahead:
        set_ahead(YEAR)
        hold("student1")
        assert status("student1")["limits"]["max_processes"] == 64
        sandlock("restrict", "student1", "-m1G", "--for=1h").ok()
    wait_until(lambda: status("student1")["limits"]["max_processes"] == 20, "the restriction")
    assert throttled(syslog)


def test_an_extension_outlasts_a_login_at_the_wrong_time(policy):
    policy.confine(not_after=local_time(3600))
    (given,) = sandlock_json("extend", "student1", "1h")
    with clock() as set_ahead:
        set_ahead(YEAR)
        assert "access ended" in ssh("student1", "true").text
        set_ahead(-YEAR)
        ssh("student1", "true").ok()
        wait_gone("student1")
    assert sandlock_json("explain", "student1")["extensions"] == given["extensions"]


def test_a_reboot_frees_nobody(policy, syslog, reboot):
    if not reboot.done:
        policy.confine(max_cpu=1, cpu_burst=1)
        hold("student1", f"{burn(0.9)}; echo ready; exec cat")
        sandlock("restrict", "student1", "-P20").ok()
        hold("student2")
        sandlock("pause", "student2").ok()
        reboot()
    hold("student1")
    assert status("student1")["limits"]["max_processes"] == 20
    assert throttled(syslog)
    assert "the administrator has paused" in ssh("student2", "true").text
    assert not throttled(syslog, "student3")
