"""The history: what is recorded, who reads it, what it survives, and what the user is told."""

import json
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest
from support import login, run, sandlock, sandlock_json, ssh, start, supervisors, wait_until
from support.config import libconfig
from support.history import DAY, STORE, event_line, records, sample, store
from support.sandboxes import MIB, hold

TOP = Path(__file__).parents[2]
CLASS = dict(max_memory="64M", max_processes=40, fs_writable=["~"], private_tmp="16M")
KILLED = "eat noreserve 200 < /dev/null"
EVENTS = STORE / "student1/events"


def visit(user="student1", line="true"):
    """A whole sandbox, from its login to its last record."""
    result = ssh(user, line)
    wait_until(lambda: not supervisors(), "the sandbox to end")
    return result


def names(*arguments, **how):
    return [record["event"] for record in records(*arguments, **how)]


def keep(policy, history, **settings):
    rule = libconfig({"groups": ["students"], **settings})
    policy.write(f"history = {libconfig(history)}; rules = ({rule});")


@pytest.mark.parametrize("first", ["sandlock reload", "true"])
def test_a_name_that_is_given_out_again_does_not_inherit_the_records(policy, add_user, first):
    policy.confine(**CLASS)
    add_user("sam", "-G", "students", "-u", "61001")
    visit("sam", KILLED)
    assert "limit" in names(user="sam")
    run(f"usermod -u 61002 sam && {first}").ok()
    own = sandlock("history", "--json", user="sam")
    assert own.status == 0 or "events of sam: Permission denied" in own.err
    assert "limit" not in own.out
    visit("sam")
    assert names(user="sam") == ["open", "close", "exit"]
    assert "killed" in (STORE / "sam~61001/events").read_text()


def test_logins_kills_and_acts_outlive_the_sandbox(policy):
    policy.confine(**CLASS)
    began = int(time.time())
    hold("student1", f"{KILLED} >&2; echo ready; cat")
    for act in ("pause", "resume", "stop"):
        sandlock(act, "student1").ok()
    found = records("student1")
    assert {record["user"] for record in found} == {"student1"}
    assert all(began <= record["time"] <= time.time() for record in found)
    order = [name for name in names("student1") if name != "limit"]
    assert order == ["open", "pause", "resume", "end", "stop", "close", "exit"]
    assert found[0].items() >= dict(service="sshd", max_memory=64 * MIB, max_cpu=None).items()
    kill = next(record for record in found if record.get("action") == "killed")
    assert kill.items() >= dict(limit="max_memory", command="eat", cap=64 * MIB).items()
    assert "noreserve" not in EVENTS.read_text()
    assert "limit=max_memory action=killed cap=64M" in sandlock("history").ok()
    use = max(records("student1", "--samples", event="sample"), key=lambda each: each["memory"])
    assert use["memory"] > 32 * MIB and use["processes"] >= 2
    metrics = sandlock("list", "--prometheus").ok()
    assert re.search(r'_limit_events_total{limit="max_memory",action="killed"} [12]\n', metrics)


def test_refused_logins_are_recorded_even_under_a_broken_policy(policy, pam):
    pam.arguments("")
    policy.confine(deny_login='closed for "repairs"')
    ssh("student1", "true").fails("closed for")
    assert "sandlock_policy_valid 1" in sandlock("list", "--prometheus").ok()
    policy.write("rules = (")
    ssh("student1", "true").fails("syntax error")
    closed, broken = records(user="student1")
    assert (closed["event"], closed["service"]) == ("refused", "sshd")
    assert 'closed for "repairs"' in closed["reason"] and "policy" in broken["reason"]
    metrics = sandlock("list", "--prometheus").ok()
    assert "sandlock_refused_logins_total 2" in metrics and "sandlock_policy_valid 0" in metrics


def test_an_act_on_a_stopped_sandbox_is_recorded(policy):
    Path("/srv/exam").mkdir()
    policy.confine(workdir="/srv/exam")
    visit()
    sandlock("remove", "student1", "--force").ok()
    [removal] = records(event="remove", user="student1")
    assert (removal["by_uid"], removal["workspaces"]) == (0, 1)


def test_the_death_of_a_supervisor_is_recorded(policy):
    policy.confine(**CLASS)
    hold("student1")
    os.kill(sandlock_json("status", "student1")["supervisor_pid"], signal.SIGKILL)
    wait_until(lambda: records(event="failure"), "the keeper's record")
    assert "ended: the sandbox's supervisor died" in login("student1").greeting


def test_an_account_reads_only_its_own_and_writes_none(policy, files):
    files.write("/etc/sandlock.d/class.conf", (TOP / "etc/examples/student.conf").read_text())
    policy.rules()
    visit("student2")
    own = ssh("student1", "sandlock history --all --json").ok().splitlines()
    assert {json.loads(line)["user"] for line in own} == {"student1"}
    assert json.loads(ssh("student1", "sandlock report --json").ok())[0]["logins"] == 2
    assert "only root and its managers" in ssh("student1", "sandlock history student2").err
    assert run(["cat", EVENTS], user="student1").ok()
    for line in ("cat ../student2/events", "echo >> events", "rm events", "touch x", "cat told"):
        assert "Permission denied" in run(line, user="student1", cwd=EVENTS.parent).err


def test_a_store_that_others_can_write_is_not_used(policy, syslog):
    policy.confine(**CLASS)
    run(["install", "-d", "-o", "student2", STORE]).ok()
    visit().ok()
    syslog.wait("cannot record the history of student1.*only root")
    assert not any(STORE.iterdir()) and "must belong to root" in sandlock("history").err


def test_a_manager_reads_until_the_next_reload(policy):
    staff = {"groups": ["staff"], **CLASS}
    students = {"groups": ["students"], **CLASS}
    policy.rules(staff, students, {"users": ["student1"], "managers": ["@staff", "student3"]})
    visit("student1")
    visit("student2")
    report = json.loads(ssh("staff1", "sandlock report --group students --json").ok())
    assert [row["user"] for row in report] == ["student1"]
    assert names("student1", user="student3") == ["open", "close", "exit"]
    assert "only root and its managers" in ssh("staff1", "sandlock history student2").err
    policy.rules(staff, students, {"users": ["student2"], "managers": ["@staff"]})
    sandlock("reload").ok()
    assert "only root and its managers" in ssh("staff1", "sandlock history student1").err
    sandlock("history", "student1", user="student3").fails("only root and its managers", status=1)
    assert "student2" in ssh("staff1", "sandlock history student2").ok()


def test_what_was_killed_while_away_is_told_once_and_on_a_terminal(policy):
    policy.confine(**CLASS)
    visit(line=KILLED)
    assert visit(line="echo plain").text == "plain\n"
    assert "away" not in login("student2").greeting
    shell = login("student1")
    told = r"while you were away, \w+ ago: eat \(pid \d+\) was killed by max_memory of 64M"
    assert re.search(told, shell.greeting)
    assert "was killed by max_memory" in shell.run("sandlock status").ok()
    assert "eat" in sandlock_json("status", "student1")["losses"][0]["message"]
    # This one the user sees as it happens.
    assert "killed eat" in shell.run(KILLED).out
    assert "away" not in login("student1").greeting
    assert sandlock_json("top", "student1")[0]["recent_kills"] >= 1


def test_an_ending_is_told_unless_the_user_asked_for_it(policy):
    policy.confine(**CLASS)
    hold("student1")
    sandlock("stop", user="student1").ok()
    shell = login("student1")
    assert "away" not in shell.greeting
    sandlock("stop", "student1").ok()
    assert "ended: the sandbox was stopped" in login("student1").greeting


def test_an_ending_is_told_to_an_account_with_no_budget(policy):
    policy.confine(timeout="1s", stop_grace=0)
    visit(line="sleep 60")
    policy.confine(timeout="1h")
    shell = login("student1")
    if "away" not in shell.greeting:
        shell.expect("ended: timeout was reached")


def test_damage_costs_only_the_damaged_records(policy):
    policy.confine(**CLASS)
    visit()
    lines = EVENTS.read_bytes().splitlines(keepends=True)
    flipped = lines[0].replace(b"sshd", b"sshe")
    EVENTS.write_bytes(flipped + lines[1] + bytes(5000) + b"v2 later\n" + lines[2][:-9])
    store("student1", samples=[b"\xff" * 21])
    visit().ok()
    assert names() == ["close", "open", "close", "exit"]
    result = sandlock("report", "--json")
    assert "3 damaged records in the events of student1" in result.err
    assert "1 record of a newer release" in result.err and "in the samples" in result.err
    assert len(records("--samples", event="sample")) >= 2


def test_a_full_disk_refuses_nobody(policy, syslog):
    policy.confine(**CLASS)
    STORE.mkdir()
    run(["mount", "-t", "tmpfs", "-o", "size=64k,mode=755", "small", STORE]).ok()
    run(f"cat /dev/zero > {STORE}/.filler")
    job = hold("student1")
    syslog.wait("cannot record the history of student1: No space")
    (STORE / ".filler").unlink()
    job.finish().ok()
    wait_until(lambda: names() == ["close", "exit"], "recording to go on")


def test_a_flood_pushes_out_nothing(policy):
    policy.confine(**CLASS)
    visit("student2")
    store("student1", [event_line(time.time(), "restrict by_uid=1000 " + "x" * 1000)] * 520)
    visit()
    size = EVENTS.stat().st_size
    visit()
    assert EVENTS.stat().st_size == size and names("student1")[-1] == "flood"
    visit(line=KILLED)
    assert "killed" in [record["action"] for record in records("student1", event="limit")]
    store("student1", [event_line(time.time(), "restrict by_uid=1000 " + "x" * 1000)] * 520)
    hold("student1")
    sandlock("pause", "student1").ok()
    assert names("student1")[-2:] == ["flood", "pause"]
    assert names("student2") == ["open", "close", "exit"]


def test_a_file_stays_below_its_bound(policy):
    policy.confine(**CLASS)
    then = time.time() - 2 * DAY
    line = event_line(then, "restrict reason=" + "x" * 1000)
    store("student1", [line] * 17000, [sample(then, MIB, 1, 1)] * 1_100_000)
    visit()
    for path in (EVENTS, EVENTS.with_name("samples")):
        assert 8 * MIB < path.stat().st_blocks * 512 < 16 * MIB
    result = sandlock("report", "--json")
    assert json.loads(result.ok())[0]["logins"] == 1 and result.err == ""


def test_a_login_expires_the_records_of_all(policy):
    policy.confine(**CLASS)
    for user, ages in (("student1", (9, 2)), ("left", (9,))):
        times = [time.time() - age * DAY for age in ages]
        lines = [event_line(when, f"open service=age{age}") for when, age in zip(times, ages)]
        store(user, lines, [sample(when, MIB, 1, 1) for when in times])
    visit("student2")
    assert len(records("student1")) == 2 and len(records("left")) == 1
    keep(policy, "7d", **CLASS)
    assert [record["service"] for record in records("student1")] == ["age2"]
    visit("student2")
    wait_until(lambda: not (STORE / "left").exists() and b"age9" not in EVENTS.read_bytes())
    policy.confine(**CLASS)
    result = sandlock("history", "student1", "--samples")
    assert len(result.ok().splitlines()) == 2 and result.err == ""


def test_root_reads_no_record_to_expire_it(policy):
    policy.confine(**CLASS)
    store("left", [event_line(time.time() - 100 * DAY, "open")])
    trace = run("strace -f -y -e trace=setresuid,read,pread64 sandlock reload").err
    readers = set(re.findall(r"pid +(\d+)\] p?read\w*\(\d+</.*/left/events>", trace))
    assert readers and readers <= set(re.findall(r"pid +(\d+)\] setresuid\([1-9]", trace))
    assert not (STORE / "left").exists()


def test_history_0_records_nothing_and_deletes_all(policy):
    keep(policy, 0, **CLASS)
    visit().ok()
    assert not STORE.exists() and "history = 0" in sandlock("history").err
    keep(policy, "1d", **CLASS)
    job = hold("student1")
    assert names() == ["open"]
    keep(policy, 0, **CLASS)
    sandlock("reload").ok()
    job.finish().ok()
    assert all(path.name.startswith(".") for path in STORE.iterdir())


def test_a_dry_run_of_reload_deletes_nothing(policy):
    keep(policy, 0, **CLASS)
    store("left", [event_line(time.time(), "open")])
    sandlock("reload", "--dry-run").ok()
    assert (STORE / "left").exists()
    sandlock("reload").ok()
    assert not (STORE / "left").exists()


def test_accounts_are_merged_in_order_of_time():
    now = int(time.time())
    for number in range(1, 6):
        times = range(now - 5 * DAY + number, now - 10, DAY // number)
        store(f"user{number}", [event_line(when, "open") for when in times])
    times = [record["time"] for record in records()]
    assert len(times) == 75 and times == sorted(times)
    then = now - 2 * DAY
    for since in (f"@{then}", time.strftime("%F %T", time.localtime(then))):
        assert len(records("--since", since)) == 30
    assert len(records("user1", "--since", "36h")) == 1 and not records("--since", "now")
    assert len(records("--since", "2020-01-01")) == 75


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        ("history --since lately", 2, "--since takes"),
        ("history --json --csv", 2, "choose one"),
        ("history ../history", 1, "../history"),
        ("report --group nosuch", 1, "nosuch"),
        ("report --by colour", 2, "--by takes"),
        ("report --html /nowhere/x.html", 1, "cannot write /nowhere/x.html"),
    ],
)
def test_bad_input_is_named(arguments, status, words):
    result = sandlock(*arguments.split())
    assert result.status == status and words in result.err


@pytest.mark.skipif(not shutil.which("jq"), reason="this host has no jq")
def test_the_mail_recipe(policy, files):
    """It starts before there is a store, and the account is new to it."""
    policy.confine(**CLASS)
    files.write("/usr/local/bin/mail", '#!/bin/sh\necho "$*" "$(cat)"\n', mode=0o755)
    text = (TOP / "docs/reference/history.md").read_text()
    [script] = re.findall(r"(?ms)^```sh\n(#!.*?)^```", text)
    job = start([files.write("/srv/mail-on-kill", script, mode=0o755)])
    wait_until(lambda: run(["pgrep", "-s", job.pid, "-x", "sandlock"]).status == 0)
    visit("student2")
    visit(line=KILLED)
    assert re.fullmatch(r"-s .* student1 eat was killed by max_memory.*", job.read_line())


def test_the_login_that_starts_the_expiry_keeps_its_own_new_folder(policy):
    for days, user in enumerate(("student1", "student2", "student3"), 7):
        keep(policy, f"{days}d", **CLASS)
        visit(user).ok()
        assert names(user) == ["open", "close", "exit"]
