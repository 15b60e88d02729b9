"""Whole exams: one that is switched on by hand, and the shipped one, which runs by itself."""

from pathlib import Path

from support import exam, login, run, sandlock, sandlock_json, ssh, su, the_process, wait_until
from support.sandboxes import echoes, ends, hold, listed, local_time, make_workdir, wait_gone

TERM_TIME = {"groups": ["students"], "max_memory": "256M"}
REACH_SSHD = "echo > /dev/tcp/127.0.0.1/22"


def exam_until(deadline):
    return {
        "groups": ["exam"],
        "final": True,
        "max_memory": "128M",
        "network": "none",
        "fs_writable": ["/srv/exam"],
        "private_tmp": "16M",
        "workdir": "/srv/exam",
        "max_disk": "32M",
        "stop_grace": 1,
        "not_after": deadline,
    }


def test_an_exam(policy, files, syslog):
    make_workdir("/srv/exam")
    run("groupadd exam && gpasswd --members student1,student2 exam").ok()
    files.write("/home/student1/notes", "crib", owner="student1")

    # Term time: notes and the network, and a tmux that stays.
    policy.rules(TERM_TIME)
    ssh("student1", f"cat notes && {REACH_SSHD} && tmux new -d").ok()
    tmux = the_process("student1", "tmux: server")
    bystander = hold("student3")

    # The switch-over.
    policy.rules(TERM_TIME, exam_until(local_time(3600)))
    waiting = {entry["name"]: entry["next_login"] for entry in sandlock_json("reload")}
    assert {"network", "fs_writable", "workdir"} <= set(waiting["student1"])
    assert waiting["student3"] == []
    assert [name for name, entry in listed().items() if entry["stale"]] == ["student1"]
    first = login("student1")
    first.run("tmux list-sessions").fails("No such file")
    assert [entry["name"] for entry in sandlock_json("stop", "--stale")] == ["student1"]
    assert ends(tmux)

    # The work: each sees only their own, across a lost connection too.
    assert "No such file" in first.run("cat ~/notes").out
    assert "Connection refused" in first.run(REACH_SSHD).out
    assert "not_after" in first.run("sandlock status").ok()
    first.run("cd /srv/exam && echo 42 > answer && echo solved >> task.txt").ok()
    assert ssh("student2", "cd /srv/exam && ls && echo 41 > answer").ok() == "task.txt"
    wait_gone("student2")
    stubborn = "trap '' HUP TERM; grep -q 41 /srv/exam/answer && echo ready; exec sleep 300"
    hold("student2", stubborn)
    first.run("TERM=xterm tmux new -d").ok()

    # The deadline, brought forward.
    policy.rules(TERM_TIME, exam_until(local_time(4)))
    sandlock("reload", "--group", "exam").ok()
    first.expect("save your work")
    first.expect("the time is up")
    for user in ("student1", "student2"):
        wait_gone(user)
        syslog.wait(f"event=end user={user} .*reason=not_after")
        for late in (ssh(user, "echo 43 > /srv/exam/answer"), su(user, "true")):
            assert late.status != 0 and "access ended" in late.text
    assert echoes(bystander)

    # Collection.
    assert [entry["state"] for entry in listed("--group=exam").values()] == ["stopped"] * 2
    sandlock("remove", "--group=exam").fails("not been exported", status=1)
    sandlock("workspace", "--group=exam", "--export=/srv/collected").ok()
    found = (path for path in Path("/srv/collected").rglob("*") if path.is_file())
    assert {str(path.relative_to("/srv/collected")): path.read_text() for path in found} == {
        "student1/answer": "42\n",
        "student1/task.txt": "the task\nsolved\n",
        "student2/answer": "41\n",
    }
    sandlock("remove", "--group=exam").ok()
    assert list(listed()) == ["student3"]
    assert [path.read_text() for path in Path("/srv/exam").iterdir()] == ["the task\n"]

    policy.rules(TERM_TIME)
    assert ssh("student1", "cat notes").ok() == "crib"


def test_thirty_candidates_sit_an_exam_that_starts_and_ends_by_itself(policy, files, syslog):
    early, dropped, slow = exam.CANDIDATES[:3]
    exam.enrol()
    policy.rules()
    exam.schedule(files, 3000, 3600)
    said = sandlock("ready", "--group=exam", "--solutions=/srv/exam/solutions").ok()
    assert "Ready for 31 candidates" in said and "before the exam" not in said
    sandlock("extend", slow, "30m").ok()
    waiting = login(early)
    waiting.run("cat /srv/exam/paper").fails("Permission denied")
    waiting.run("TERM=xterm tmux new -d").ok()
    tmux = the_process(early, "tmux: server")

    exam.schedule(files, 3, 3600)
    waiting.expect("a final rule.*save your work")
    waiting.finish()
    assert ends(tmux)
    exam.each(exam.save)
    expected = {f"{name}/answer": exam.answer(name) for name in exam.CANDIDATES}

    shell = login(dropped)
    assert "This is an exam" in shell.greeting and "access ends at" in shell.greeting
    shell.run("cat solutions/key").fails("Permission denied")
    shell.run("echo first >> paper").ok()
    shell.terminate(force=True)
    shell = login(dropped)
    shell.run("echo second >> paper").ok()
    expected[f"{dropped}/paper"] = "the question\nfirst\nsecond\n"
    jobs = dict(zip(exam.CANDIDATES, exam.each(hold)))
    assert {entry["limits"]["max_cpu"] for entry in listed().values()} == {100}

    # The end is brought forward, to spare the test an hour.
    exam.schedule(files, -600, 3)
    shell.expect("the time is up")
    wait_until(
        lambda: [e["name"] for e in listed().values() if e["logins"] != 0] == [slow], "the end"
    )
    assert "access ended" in ssh(early, "echo late > /srv/exam/answer").text
    assert echoes(jobs[slow])
    exam.save(slow, "extra")
    expected[f"{slow}/extra"] = exam.answer(slow)
    sandlock("extend", slow, "--reset").ok()
    wait_gone(slow)
    exam.collect(expected)
