"""An exam through a reboot, and rules on a clock that is set. Only a machine's clock can be."""

import contextlib
import json
import pwd
import time

from support import exam, login, processes, run, sandlock, ssh, wait_until
from support.sandboxes import MIB, echoes, hold, local_time, status, wait_gone

SLOW = {"timeout": 600}


@contextlib.contextmanager
def clock():
    """Yields set(seconds), which puts the clock that far from the true time."""
    offset = time.time() - time.monotonic()

    def set_ahead(seconds):
        time.clock_settime(time.CLOCK_REALTIME, time.monotonic() + offset + seconds)

    try:
        yield set_ahead
    finally:
        set_ahead(0)


def test_rules_follow_a_clock_that_is_set(policy):
    more = {"users": ["student1"], "from": local_time(3600), "until": local_time(7200)}
    policy.rules({"groups": ["students"], "max_memory": "256M"}, {**more, "max_memory": "512M"})
    job = hold("student1")
    with clock() as set_ahead:
        for seconds, memory in ((3700, 512), (7300, 256), (3700, 512), (0, 256)):
            set_ahead(seconds)
            wait_until(lambda: status("student1")["limits"]["max_memory"] == memory * MIB)
    assert echoes(job)


def test_ready_finds_a_lingering_manager_and_no_confined_login(policy, files):
    def problems():
        found = json.loads(sandlock("ready", "--group=exam", "--json", **SLOW).out)["findings"]
        return [finding for finding in found if finding["level"] == "problem"]

    manager = f"user@{pwd.getpwnam('student1').pw_uid}.service"
    run("groupadd --users student1,student2 exam && mkdir /srv/exam").ok()
    run(f"loginctl enable-linger student1 && systemctl start {manager}").ok()
    policy.write(exam.EXAMPLE.with_name("student.conf").read_text())
    exam.schedule(files, 3600, 7200)
    shell, job = login("student2"), hold("student2")
    (problem,) = problems()
    assert problem["accounts"] == ["student1"] and "(systemd)" in problem["message"]
    run(problem["fix"])
    wait_until(lambda: not processes("student1"), "the manager to end")
    run(f"systemctl reset-failed {manager}; systemctl start {manager}")
    assert problems() == [] and not processes("student1")
    assert echoes(job) and shell.run("true").status == 0

    files.write("/etc/pam.d/systemd-user", "session required pam_unix.so\n")
    (problem,) = problems()
    assert "lingering services and timers" in problem["message"]
    run(problem["fix"].replace("NAME", *problem["accounts"])).ok()
    assert problems() == []


def test_thirty_candidates_lose_nothing_in_a_reboot(policy, files, reboot):
    early, slow = exam.CANDIDATES[:2]
    if not reboot.done:
        exam.enrol()
        policy.rules()
        exam.schedule(files, 3600, 7200)
        waiting = login(early)
        exam.schedule(files, 10, 7200)
        waiting.expect("a final rule has started")
        run("sync").ok()
        exam.each(lambda name: exam.save(name, **SLOW), at_once=2)
        sandlock("extend", slow, "1h").ok()
        sandlock("restrict", early, "--max-cpu=50", "--for=1d").ok()
        hold(early)
        reboot()

    assert ssh(early, "cat /srv/exam/answer").ok() == exam.answer(early)
    jobs = {name: hold(name) for name in (early, slow)}
    assert status(early)["limits"]["max_cpu"] == 50
    end = status(early)["limits"]["not_after"] - time.time()
    with clock() as set_ahead:
        set_ahead(end - 3)
        wait_gone(early)
        assert "access ended" in ssh(early, "true").text and echoes(jobs[slow])
        exam.save(slow, "extra")
        set_ahead(end + 3600)
        wait_gone(slow)
    expected = {f"{name}/answer": exam.answer(name) for name in exam.CANDIDATES}
    exam.collect({**expected, f"{slow}/extra": exam.answer(slow)}, **SLOW)
