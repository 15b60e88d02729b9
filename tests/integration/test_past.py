"""Any past hour: what samples hold, --until, top --at, and the host in the report."""

import csv
import io
import os
import re
import signal
import time
from pathlib import Path

import pytest
from support import login, run, sandlock, sandlock_json, ssh, start, su, wait_until
from support.history import (
    DAY,
    LIMITS,
    STORE,
    details,
    event_line,
    named,
    records,
    sample,
    steady,
    store,
)
from support.release import install_release, upgrade
from support.sandboxes import MIB, hold, status, wait_gone
from test_report import Page

GIB = 1024 * MIB
# A whole hour, two days ago.
THEN = (int(time.time()) // 3600 - 48) * 3600
WRITE = "dd if=/dev/zero of=data bs=1M count=8 status=none"
READ = "dd if=data of=/dev/null bs=1M iflag=direct status=none"


def samples(user="student1"):
    return records(user, "--samples", event="sample")


def frame(when, *arguments, **how):
    rows = sandlock_json("top", "--at", f"@{when}", *arguments, **how)
    return {row["name"]: row for row in rows}


def minutes(start, count, cpu=0, memory=MIB, command="cc1", state=None, **host):
    """Whole minutes of use. The CPU is in percent."""
    host = {"host_cpu": cpu, "available": 30 * GIB, **host}
    found = [sample(start + 59, GIB, 200, 64, kind=LIMITS), named(command), state or steady()]
    for end in range(start + 59, start + 60 * count, 60):
        found += [details(**host), sample(end, memory, 60 * cpu, 3)]
    return found


def lingering_ssh(user, line):
    """An ended login's last figures are read from sshd or su, which here stay a second longer."""
    return ssh(user, line, "-M", "-S/srv/connection", "-oControlPersist=1")


@pytest.mark.parametrize(
    "enter, line",
    [
        (lingering_ssh, f"exec {WRITE}"),
        (su, f"cd && exec {WRITE}"),
        (lingering_ssh, f"{WRITE}; true"),
        (lingering_ssh, f"sh -c '{WRITE}; sleep 0.3'; sleep 0.3; true"),
        (lingering_ssh, f"(sh -c '{WRITE}; sleep 0.5' &) | cat"),
    ],
    ids=["ssh", "su", "child", "grandchild", "orphan"],
)
def test_what_an_ended_process_wrote_counts_once(policy, pam, enter, line):
    pam.append("su", "session optional pam_exec.so type=close_session /bin/sleep 1")
    policy.confine(max_memory="256M")
    enter("student1", line).ok()
    wait_gone("student1")
    assert 8 * MIB <= sandlock_json("report")[0]["written_bytes"] < 9 * MIB


def test_a_child_that_nobody_waits_for_hides_no_later_writes(policy):
    policy.confine(max_memory="256M")
    hold("student1")
    ssh("student1", f"(sh -c '{WRITE}; sleep 0.5' & exec sleep 1); sleep 0.3").ok()
    wait_until(lambda: records("student1", event="close"), "the logout")
    ssh("student1", WRITE + "; sleep 0.3").ok()
    wait_until(lambda: 16 * MIB <= sandlock_json("report")[0]["written_bytes"] < 18 * MIB)


def test_reads_count_from_the_disk_and_not_from_a_pipe(policy):
    policy.confine(max_memory="256M")
    run(f"{WRITE} conv=fsync", user="student1", cwd="/home/student1").ok()
    for line, least in (("head -c 200M /dev/zero | cat > /dev/null", 0), (READ, 8 * MIB)):
        lingering_ssh("student1", line).ok()
        wait_gone("student1")
        [row] = sandlock_json("report")
        assert least <= row["read_bytes"] < 100 * MIB and row["written_bytes"] < MIB


def test_a_commands_name_stays_text_and_its_arguments_are_not_kept(policy):
    policy.confine(max_memory="256M", max_cpu=50)
    name = '=<b>\x1b"\n,5678901'
    Path("/srv", name + "more").symlink_to("/usr/bin/yes")
    job = hold("student1", f"'/srv/{name}more' s3cret > /dev/null & echo ready; cat; kill $!")
    wait_until(lambda: status("student1")["cpu_seconds"] > 0.4)
    job.finish().ok()
    wait_gone("student1")
    busiest = max(samples(), key=lambda each: each["cpu_seconds"])
    assert busiest["command"] == '=<b>\\x1b"\\x0a,5678901'
    assert b"s3cret" not in (STORE / "student1/samples").read_bytes()
    for words in ("history --samples", "history --samples --csv", f"top --at @{busiest['time']}"):
        assert "\x1b" not in sandlock(*words.split()).ok()
    assert "5678901" in sandlock("report").ok() and "\x1b" not in sandlock("report").ok()
    store("student2", samples=minutes(THEN, 1, command="<img src=x>\x1b", cpu=1))
    page = Page(sandlock("report", "--html", "-").ok())
    assert "<img src=x>\\x1b" in page.text and "img" not in page.tags


def test_why_was_it_slow(policy):
    """The walk-through of docs/guides/report.md, with a hog that no rule confines and one in a
    sandbox."""
    policy.confine(max_memory="256M", max_cpu=20)
    began = int(time.time())
    hog = start("timeout --foreground 60 sha1sum /dev/zero", user="staff1")
    job = hold("student1", "md5sum /dev/zero & echo ready; cat; kill $!")
    wait_until(lambda: status("student1")["cpu_seconds"] > 0.5)
    job.finish().ok()
    os.killpg(hog.pid, signal.SIGKILL)
    wait_gone("student1")

    period = ("--since", f"@{began}", "--until", "now")
    assert "everything else, then student1 (md5sum)" in sandlock("report", *period).ok()
    hours = sandlock_json("report", "--by", "host", *period)[0]["worst_hours"]
    hour = max(hours, key=lambda each: each["other_cpu_percent"] or 0)
    assert hour["other_cpu_percent"] > 50 and hour["other_memory_bytes"] > hour["memory_bytes"]
    busiest = max(samples(), key=lambda each: each["cpu_seconds"])
    assert busiest["host_cores"] == os.cpu_count() and busiest["host_load"] >= 0
    assert 0 < busiest["host_available_memory"] < busiest["host_memory"]
    row = frame(busiest["time"])["student1"]
    assert row["busiest_command"] == "md5sum" and row["logins"] == 1 and row["cpu_percent"] > 0
    assert row["limits"].items() >= dict(max_memory=256 * MIB, max_cpu=20).items()
    hold("student1")
    [live] = sandlock_json("top")
    assert list(row) == list(live) and list(row["limits"]) == list(live["limits"])
    assert records("student1", *period)[0]["event"] == "open"


def test_a_login_that_only_types_shows_roots_hog_and_needs_no_pressure_figures(policy):
    if len(os.sched_getaffinity(0)) < os.cpu_count():
        pytest.skip("the hog cannot reach all of the host's cores")
    policy.confine(max_memory="256M")
    hidden = os.path.isdir("/proc/pressure")
    if hidden:
        run("mount -t tmpfs none /proc/pressure").ok()
    try:
        shell = login("student1")
        first = wait_until(samples)[0]
        hogs = start("timeout --foreground 60 sha1sum /dev/zero & " * (os.cpu_count() // 2 + 1))

        def typed():
            shell.run("/bin/true").ok()
            time.sleep(0.4)
            return [each for each in samples() if each.get("host_cpu_percent", 0) > 50]

        wait_until(typed, "a sample before the logout")
        os.killpg(hogs.pid, signal.SIGKILL)
        shell.sendline("exit")
        wait_gone("student1")
    finally:
        if hidden:
            run("umount -l /proc/pressure").ok()
    assert first["host_load"] >= 0 and first["host_available_memory"] > 0
    assert not any("host_cpu_pressure" in each for each in samples())
    assert sandlock_json("report", "--by=host")[0]["worst_hours"][0]["io_pressure"] is None


def test_a_frame_has_its_minutes_figures_in_tops_order(policy):
    policy.confine()
    kill = "limit limit=max_memory action=killed suppressed=1"
    kills = [event_line(THEN + age, kill) for age in (-3700, -600, 200)]
    busy = minutes(THEN, 3, cpu=150, memory=9 * MIB, written=60 * MIB, host_cpu=700, load=9.5)
    store("student1", kills, busy + minutes(THEN + 180, 1, cpu=1, command="vim"))
    store("student2", samples=minutes(THEN, 2, cpu=10, memory=GIB, host_cpu=700, load=9.5))
    store("student3", samples=[sample(THEN + 119, 5 * MIB, 3000, 2)])
    rows = frame(THEN + 70)
    assert list(rows) == ["student1", "student3", "student2"]
    wanted = dict(cpu_percent=150, memory_bytes=9 * MIB, processes=3, logins=1, recent_kills=2)
    wanted |= dict(written_bytes_per_second=MIB, busiest_command="cc1", supervisor_pid=None)
    assert rows["student1"].items() >= wanted.items()
    old = dict(cpu_percent=50, logins=None, busiest_command=None, read_bytes_per_second=None)
    assert rows["student3"].items() >= old.items()
    assert list(frame(THEN + 70, "--sort", "memory", "-r")) == ["student3", "student1", "student2"]
    assert frame(THEN + 180)["student1"]["busiest_command"] == "vim"
    text = sandlock("top", "--at", time.strftime("%F %R", time.localtime(THEN + 60))).ok()
    assert "Host: memory: 2G of 32G, CPU: 700% of 800%, load: 9.50" in text
    assert re.search(r"student1 +running +1 +150%/200% .* 1M +2 +cc1", text)
    assert frame(THEN - 60) == {} and "not recorded" in sandlock("top", "--at=3d").ok()


def test_an_idle_sandbox_shows_until_it_ends_and_its_memory_is_not_anothers(policy):
    policy.confine()
    holding = steady(idle=(1, 8 * GIB, 2))
    store("student1", samples=minutes(THEN, 1, cpu=99, memory=9 * GIB, state=holding))
    store("student1", samples=minutes(THEN + 7200, 1))
    # This one crashed: its next sample is another sandbox's.
    store("student3", samples=minutes(THEN, 1, state=holding))
    store("student3", samples=minutes(THEN + 7200, 1, state=steady(sandbox=2)))
    store("student2", samples=minutes(THEN + 3600, 1, available=22 * GIB, load=20))
    rows = frame(THEN + 3600)
    assert sorted(rows) == ["student1", "student2"] and not frame(THEN + 9000)
    assert rows["student1"].items() >= dict(cpu_percent=0, memory_bytes=8 * GIB).items()
    hour = sandlock_json("report", "--by=host")[0]["worst_hours"][0]
    assert (hour["memory_bytes"], hour["other_memory_bytes"]) == (8 * GIB + MIB, 2 * GIB - MIB)
    assert hour["most_memory"]["user"] == "student1"


def test_the_worst_hours_name_who_led(policy):
    policy.confine()
    store("student1", samples=minutes(THEN, 60, cpu=600, command="make", host_cpu=700, load=7))
    store("student2", samples=minutes(THEN, 60, cpu=50, memory=GIB, host_cpu=700, read=MIB))
    for hour in range(1, 9):
        load = dict(host_cpu=800, load=30, pressures=(80, 0, 5)) if hour == 4 else {}
        store("student2", samples=minutes(THEN + hour * 3600 + 600, 1, cpu=2, **load))
    hours = sandlock_json("report", "--by=host")[0]["worst_hours"]
    assert len(hours) == 5 and [hour["time"] for hour in hours[:2]] == [THEN + 4 * 3600, THEN]
    wanted = dict(load=30, cpu_percent=2, other_cpu_percent=798, cpu_pressure=80, cores=8)
    assert hours[0].items() >= dict(wanted, worst_minute=THEN + 4 * 3600 + 600).items()
    assert (hours[1]["cpu_percent"], hours[1]["other_cpu_percent"]) == (650, 50)
    assert hours[1]["most_cpu"] == dict(user="student1", command="make")
    assert hours[1]["most_memory"]["user"] == hours[1]["most_io"]["user"] == "student2"
    for text in (sandlock("report").ok(), Page(sandlock("report", "--html=-").ok()).text):
        assert re.search(r"2% \+ 798%.*everything else, then student2", text)
        assert "650% + 50%" in text and "then student1" not in text
    [row] = csv.DictReader(io.StringIO(sandlock("report", "--by=host", "--csv").ok()))
    assert row["read_bytes"] == str(60 * MIB) and None not in row
    assert (row["other_cpu_seconds"], row["peak_other_memory_bytes"]) == (
        "2279",
        str(2 * GIB - MIB),
    )


def test_a_user_sees_no_other_account_in_the_past(policy):
    policy.confine()
    for user in ("student1", "student2"):
        ssh(user, "true").ok()
        wait_gone(user)
        store(user, samples=minutes(THEN, 1, cpu=9))
    assert list(frame(THEN, user="student1")) == ["student1"] and len(frame(THEN)) == 2
    assert "only root" in sandlock("top", "student2", f"--at=@{THEN}", user="student1").err
    assert "student2" not in sandlock("report", "--all", user="student1").ok()


def test_until_ends_the_records_and_the_sums(policy):
    policy.confine()
    store("student1", [event_line(THEN + age, "open") for age in (0, 60, 61)], minutes(THEN, 3, 10))
    store("student1", samples=[sample(THEN + 999, 2 * GIB, 0, 0, kind=LIMITS)])
    until = ("--until", f"@{THEN + 60}")
    assert [each["time"] - THEN for each in records("--samples", *until)] == [0, 59, 60]
    [row] = sandlock_json("report", *until)
    assert row.items() >= dict(logins=2, cpu_seconds=6, max_memory=GIB).items()
    assert len(records("--follow", *until)) == 2 and len(records("--until=2100-01-01")) == 3
    assert sandlock("report", "--until=3d").ok() == "No records."


@pytest.mark.parametrize(
    "words, code, cause",
    [
        ("history --since 1h --until 2h", 2, "is before --since"),
        ("report --until tuesday", 2, "--until takes a time ago"),
        ("report --until 91d", 1, "have expired"),
        ("top --at 91d", 1, "have expired"),
        ("top --at 2100-01-01", 2, "is in the future"),
        ("top --at 1h -n 2", 2, "one frame"),
        ("top --state-dir /var/lib/sandlock", 2, "needs --at"),
    ],
)
def test_a_time_that_cannot_be_shown_is_refused(policy, words, code, cause):
    policy.confine()
    result = sandlock(*words.split())
    assert result.status == code and cause in result.err and not result.out


def test_an_hour_that_the_clocks_repeat_needs_its_offset():
    berlin = "mount --bind /usr/share/zoneinfo/Europe/Berlin /etc/localtime"
    top = f"unshare -m sh -c '{berlin} && sandlock top --state-dir /var/lib/sandlock --at \"$0\"'"
    store("student1", samples=minutes(1729989000, 1, command="first"))
    store("student1", samples=minutes(1729992600, 1, command="second"))
    assert "ambiguous" in run(f"{top} '2024-10-27 02:30'").err
    assert "first" in run(f"{top} '2024-10-27 02:30 +0200'").ok()
    assert "second" in run(f"{top} '2024-10-27 02:30 +0100'").ok()
    assert "no such time" in run(f"{top} '2024-03-31 02:30'").err


def test_a_minute_is_found_among_wrong_dates_and_without_reading_all(policy):
    policy.confine()
    first = THEN - 20 * DAY
    parts = [(first + day * DAY, f"day{day}") for day in range(20)]
    # The clock was set back by ten hours, was years ahead, and was in 1970.
    parts[15:15] = [(first + 14 * DAY - 36000, "back"), (THEN + 999 * DAY, "ahead"), (60, "1970")]
    for began, command in parts:
        store("student1", samples=minutes(began, 500, cpu=1, command=command))
    for began, command in parts[:16] + parts[18:]:
        assert frame(began + 6000)["student1"]["busiest_command"] == command
    trace = run(f"strace -y -e pread64 sandlock top --at @{first + 5 * DAY}").err
    read = sum(map(int, re.findall(r"/samples>.* = (\d+)", trace)))
    assert 0 < read < (STORE / "student1/samples").stat().st_size / 2


def test_a_torn_or_damaged_sample_misnames_no_other(policy):
    policy.confine()
    damaged = bytearray(named("second"))
    damaged[0] ^= 1
    store("student1", samples=minutes(THEN, 1, command="first"))
    store("student1", samples=[damaged, details(), sample(THEN + 119, MIB, 1, 1), details()[:9]])
    ssh("student1", "true").ok()
    wait_gone("student1")
    found = samples()
    assert [each.get("command") for each in found[:2]] == ["first", None]
    assert found[2]["host_cores"] == os.cpu_count()
    assert "2 damaged records" in sandlock("top", f"--at=@{THEN}").err


def test_a_supervisor_of_the_release_and_a_later_one_share_a_file(files, policy):
    install_release(files)
    policy.confine(max_memory="256M")
    job = hold("student1")
    upgrade()
    ssh("student1", "true").ok()
    job.finish().ok()
    wait_gone("student1")
    old = samples()
    ssh("student1", "true").ok()
    wait_gone("student1")
    both = samples()
    assert old and both[: len(old)] == old and not any("host_load" in each for each in old)
    assert both[len(old) :] and all("host_load" in each for each in both[len(old) :])
    assert "student1" in frame(old[0]["time"])
    # What the release reads to expire it.
    install_release(files)
    assert [each["memory"] for each in samples()] == [each["memory"] for each in both]


def test_suggested_limits_pass_check_without_a_warning(policy):
    policy.confine()
    store("student1", samples=[sample(THEN, 0, 0, 0)])
    for limits in re.findall(r"9[59]%: (.*)", sandlock("report").ok()):
        policy.write(f'rules = ({{ groups = ["students"]; {limits} }});')
        assert "too low" not in sandlock("check", "--candidate", policy.path).ok()
    assert limits == 'max_memory = "32M"; max_cpu = 10; max_processes = 8;'
