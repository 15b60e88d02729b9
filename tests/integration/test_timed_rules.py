"""Running sandboxes follow rules that start and end, with nobody running `reload`."""

import time
from pathlib import Path

import pytest
from support import login, processes, run, sandlock, ssh, supervisors, wait_until
from support.sandboxes import MIB, assert_ended, detached, echoes, ends, hold, local_time, status

TERM = {"groups": ["students"], "max_memory": "256M", "private_tmp": "8M", "stop_grace": 1}
SHARED = "-oControlPath=/srv/shared"


def exam(**more):
    return {**TERM, "final": True, "max_memory": "128M", "network": "none", **more}


def reload_ahead(policy, rules_at):
    """Reloads the rules for a moment that is still ahead afterwards, however slow the host is."""
    for lead in (2, 4, 8, 16):
        moment = int(time.time()) + lead
        policy.rules(*rules_at(lambda later=0: local_time(moment + later + 0.5 - time.time())))
        sandlock("reload").ok()
        if time.time() < moment:
            return
    pytest.fail("a reload takes too long")


def memory(user="student1"):
    return status(user)["limits"]["max_memory"] // MIB


def test_the_budget_follows_a_rule_from_its_start_to_its_end(policy, syslog):
    policy.rules(TERM)
    job, other = hold("student1"), hold("student2")
    more = {"users": ["student1"], "max_memory": "512M"}
    reload_ahead(policy, lambda at: (TERM, {**more, "from": at(), "until": at(2)}))
    wait_until(lambda: len(syslog.lines("event=rules")) == 2, "both changes")
    first, second = syslog.lines("event=rules")
    assert "student1 max_memory=536870912" in first and "student1 max_memory=268435456" in second
    assert memory() == memory("student2") == 256 and echoes(job) and echoes(other)


def test_a_login_with_no_budget_is_held_to_a_later_rules(policy):
    free = {"groups": ["students"], "max_processes": "unlimited"}
    policy.rules(free, {"users": ["student1"], "from": local_time(2), "max_processes": 3})
    forks = "import os, time\nfor _ in range(9): os.fork() or (time.sleep(9), os._exit(0))"
    job = hold("student1", f"echo ready; read; exec python3 -c '{forks}' > /dev/null")
    wait_until(lambda: status("student1")["limits"]["max_processes"] == 3, "the rule")
    job.send_line()
    wait_until(lambda: status("student1")["refusals"], "a fork to be refused")


def test_hours_are_followed_across_midnight(policy, files, syslog):
    """A time zone in which it is about to be midnight, since the host's clock cannot be set."""
    now = int(time.time())
    offset = (-(now + 4)) % 86400
    files.keep("/etc/localtime")
    zone = Path("/srv/zone")
    zone.write_text(f"Zone Test {offset // 3600}:{offset // 60 % 60:02}:{offset % 60:02} - TST\n")
    run(
        "zic -d /srv/zones /srv/zone && cp --remove-destination /srv/zones/Test /etc/localtime"
    ).ok()
    night = {"users": ["student1"], "hours": "22:00-06:00", "max_processes": 99}
    policy.rules(TERM, night, {"users": ["student1"], "hours": "00:00-01:00", "max_memory": "64M"})
    hold("student1")
    wait_until(lambda: memory() == 64, "midnight")
    assert status("student1")["limits"]["max_processes"] == 99


def test_a_final_rule_warns_and_ends_all_that_began_before_it(policy, syslog):
    policy.rules(TERM)
    shell, bystander = login("student1"), hold("student2")
    shell.run("echo crib > /tmp/notes; TERM=xterm tmux new -d").ok()
    run(["ssh", "-fNM", SHARED, "-l", "student1", "lab"]).ok()
    syslog.wait("event=open user=student1 login=2")
    before = processes("student1")
    policy.rules(TERM, exam(groups=[], users=["student1"], **{"from": local_time(3)}))
    sandlock("reload").ok()
    shell.expect("a final rule.*save your work")
    shell.expect("stopping the sandbox: a final rule has started")
    assert all(map(ends, before)) and "tmux: server" in [process.name for process in before]
    wait_until(lambda: not Path("/srv/shared").exists(), "the shared connection to close")
    syslog.wait("event=end user=student1 .*reason=final")
    assert ssh("student1", "ls /tmp").ok() == "" and echoes(bystander)


@pytest.mark.parametrize("trigger", ["reload", "login"])
def test_a_rule_that_was_written_late_ends_it_too(policy, trigger):
    policy.rules({**TERM, "stop_grace": 1 if trigger == "reload" else 60})
    shell = login("student1")
    shell.run("echo crib > /tmp/notes").ok()
    ssh("student1", "trap '' HUP TERM; " + detached("sleep 300")).ok()
    stubborn = wait_until(lambda: processes("student1", "sleep"), "the job")[0]
    policy.rules(TERM, exam(**{"from": local_time(-60)}))
    if trigger == "reload":
        sandlock("reload").ok()
    else:
        assert wait_until(lambda: ssh("student1", "echo in; ls /tmp").out == "in\n", "a login")
    shell.expect("a final rule has started, which ends all that runs here")
    shell.finish()
    assert ends(stubborn)


def test_work_under_a_final_rule_outlasts_edits_and_further_rules(policy, syslog):
    started = {"from": local_time(-60)}
    policy.rules(TERM, exam(**started))
    job = hold("student1")
    extra = {"users": ["student1"], "final": True, "from": local_time(2), "max_memory": "200M"}
    policy.rules(TERM, exam(**started), extra)
    sandlock("reload").ok()
    wait_until(lambda: memory() == 200, "the second rule")
    policy.rules(TERM, exam(**started, max_open_files=99), extra)
    sandlock("reload").ok()
    assert ssh("student1", "ulimit -n").ok() == "99" and echoes(job)
    assert not syslog.lines("reason=final")


def test_a_deadline_holds_when_its_rule_ends_with_it(policy, syslog):
    policy.rules(TERM)
    job = hold("student1")
    reload_ahead(
        policy, lambda at: (TERM, {"users": ["student1"], "until": at(), "not_after": at()})
    )
    assert_ended(job, syslog, "student1", "not_after")


def test_waiting_for_a_rule_costs_no_wake_ups(policy):
    policy.rules(TERM, exam(**{"from": local_time(86400)}))
    hold("student1")

    def wake_ups():
        return sum(int(process.status["voluntary_ctxt_switches"]) for process in supervisors())

    def is_asleep():
        before = wake_ups()
        time.sleep(0.5)
        return wake_ups() == before

    wait_until(is_asleep, "the supervisor to sleep")


def test_a_login_is_greeted_and_starts_in_its_folder(policy):
    Path("/srv/it's a folder").mkdir()
    policy.confine(
        start_in="/srv/it's a folder", greeting="Good\u202e luck", not_after=local_time(7230)
    )
    shell = login("student1")
    assert "sandlock: Good\\xe2\\x80\\xae luck" in shell.greeting
    assert "access ends at " in shell.greeting and (
        ", in 2h" in shell.greeting or "1h59m" in shell.greeting
    )
    assert shell.run("pwd").ok() == "/srv/it's a folder"
    assert shell.run("cd / && bash -lic pwd").ok() == "/"
    assert ssh("student1", "pwd").ok() == "/home/student1"


def test_check_notes_an_expired_rule_and_an_unknown_manager(policy):
    rules = [{**TERM, "until": local_time(s), "managers": ["staff1", "@tas"]} for s in (-60, 3600)]
    policy.rules(*rules)
    said = sandlock("check").out
    assert "sandlock.conf:2: this rule expired" in said and "conf:3: this rule expired" not in said
    assert 'managers: group "tas" does not resolve' in said and "staff1" not in said
