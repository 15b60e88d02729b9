"""An assistant who is confined as a student can do all that a manager can."""

import io
import json
import os
import pwd
import signal
import tarfile
from pathlib import Path

import pytest
from support import all_processes
from support import control_client as wire
from support import exam, login, run, sandlock, sandlock_json, ssh, ssh_argv, start, wait_until
from support.documents import TOP
from support.images import make_system
from support.sandboxes import assert_ended, echoes, ends, hold, local_time, make_workdir
from support.sandboxes import socket_of, wait_gone

TA = "student3"
MANAGED = {"users": ["student1", "student2", TA], "managers": ["@ta"]}
IN_ROOM, AT_HOME = ("-4", "-b127.1.2.3"), ("-4", "-b127.9.9.9")
NO_RIGHTS = "no rights as a manager"
# Sends each argument, in hexadecimal, as a request, and prints the deputy's last word.
# 00 is sent with a descriptor, and ff00 by another process.
RAW = f"""
import os, socket, struct, sys
for data in sys.argv[1:]:
    link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    link.connect(f"/run/sandlock/{{os.getuid()}}.mgr")
    answer, pipes, _, _ = socket.recv_fds(link, 9999, 2)
    if pipes:
        packet = struct.pack("HH", 2, {wire.TYPES.index("MANAGE") + 1}) + bytes.fromhex(data)
        if data == "ff00" and os.fork() == 0:
            link.send(packet)
            os._exit(0)
        elif data != "ff00":
            socket.send_fds(link, [packet], [1] * (data == "00"))
        try:
            answer = link.recv(9999)
        except ConnectionResetError:
            answer = link.recv(9999)
    print(answer[8:].rstrip(bytes(1)).decode())
"""


@pytest.fixture(autouse=True)
def assistant(files):
    files.write("/etc/sandlock.d/a.conf", (TOP / "etc/examples/student.conf").read_text())
    run(["groupadd", "--users", TA, "ta"]).ok()


def deputies():
    return [process for process in all_processes() if process.name == "sandlock-deputy"]


def extensions(user):
    return [(e["seconds"], e["by"]) for e in sandlock_json("explain", user)["extensions"]]


def unpacked(path):
    with tarfile.open(fileobj=io.BytesIO(Path(path).read_bytes())) as archive:
        found = {m.name: archive.extractfile(m).read() for m in archive if m.isfile()}
    return json.loads(found.pop("manifest.json")), found


def schedule_exam(files, start):
    """The shipped exam, with its optional lines switched on."""
    exam.schedule(files, start, 3600)
    path = Path("/etc/sandlock.d/exam.conf")
    text = path.read_text().replace("10.1.2", "127.1.2").replace("proctors", "ta")
    path.write_text(text.replace("# login_from", "login_from").replace("# managers", "managers"))
    sandlock("reload").ok()


def test_an_exam_with_a_confined_assistant(policy, files, syslog):
    policy.write("defaults = { stop_grace = 1; };")
    make_workdir("/srv/exam")
    run("groupadd --users student1,student2 exam").ok()
    schedule_exam(files, 1800)
    ta = login(TA)
    assert "no new privileges" in ta.run("sudo -n true").out
    assert "for 2 candidates" in ta.run("sandlock ready --group exam").out
    assert "30m later" in ta.run("sandlock extend student1 30m").ok()
    syslog.wait(f"event=extend user=student1 by_uid={pwd.getpwnam(TA).pw_uid}")
    from_home = hold("student1", "echo ready; exec cat", *AT_HOME)

    schedule_exam(files, -1)
    wait_gone("student1")
    assert_ended(from_home, syslog, "student1", "final")
    ssh("student1", "true", *AT_HOME).fails("cannot log in from your address")
    candidate = login("student1", *IN_ROOM)
    assert extensions("student1") == [(1800, TA)]
    told = ta.run("sandlock announce --group exam 'Skip question 2'").ok()
    assert told == "student1: shown on 1 terminal"
    candidate.expect(f"message from {TA}: Skip question 2")
    candidate.run("echo 42 > /srv/exam/answer").ok()
    ta.run("sandlock stop --group exam").ok()

    ta.run("sandlock manage collect --group exam").fails("add `> answers.tar`", status=2)
    ta.run("sandlock manage collect --group exam > answers.tar").ok()
    manifest, found = unpacked(f"/home/{TA}/answers.tar")
    assert manifest["absent"] == ["student2"] and found == {"work/student1/answer": b"42\n"}
    assert Path(f"/home/{TA}/answers.tar").owner() == TA


@pytest.mark.parametrize("walls", ["network", "root"])
def test_every_act_works_behind_other_walls(policy, walls):
    more = {"network": "private"} if walls == "network" else {"root": make_system()}
    work = {"workdir": make_workdir(), "not_after": local_time(3600), "stop_grace": 1}
    policy.rules({**MANAGED, "users": ["student1", "student2"], **work}, {"users": [TA], **more})
    hold("student1", "echo 42 > /srv/course/answer; echo ready; exec cat")
    Path(f"/home/{TA}/here").symlink_to("/srv/course")
    ta = hold(TA, "echo ready; exec sh 2>&1")
    for line, said in (
        ("list --group students", "student1"),
        ("status student1", "running"),
        ("top -n1", "student1"),
        ("history student1", "open"),
        ("report --group students", "student1"),
        ("restrict --group students -m 200M", "student2: restricted"),
        ("extend --group students 5m --json", '"seconds": 300'),
        ("announce Hello", "student1: not shown"),
        ("pause student1", "paused"),
        ("manage resume --all", "resumed"),
        ("stop student1", "stopped"),
        ("manage collect student1 --workdir /srv/course/ > work.tar", "exported 1 file"),
        ("manage collect --workdir=here student1 > work.tar", "exported 1 file"),
    ):
        ta.send_line(f"sandlock {line}; echo status $?")
        lines = [ta.read_line()]
        while not lines[-1].startswith("status "):
            lines.append(ta.read_line())
        assert said in "\n".join(lines) and lines[-1] == "status 0", lines
    assert unpacked(f"/home/{TA}/work.tar")[1] == {"work/answer": b"42\n"}


def test_only_a_manager_has_a_deputy_and_it_ends_with_the_sandbox(policy):
    policy.rules({**MANAGED, "not_after": local_time(3600)})
    student = login("student1")
    assert not deputies()
    student.run("sandlock manage collect student2 > x").fails("only root and managers", status=1)
    first, second = hold(TA), login(TA)
    (deputy,) = deputies()
    first.finish()
    second.run("sandlock extend student2 1m").ok()
    connect = "import socket; socket.socket(1, 5).connect(input())"
    path = Path(f"/run/sandlock/{pwd.getpwnam(TA).pw_uid}.mgr")
    ssh("student1", f"python3 -c '{connect}'", input=str(path)).fails("Permission denied")

    wait_until(lambda: len(deputies()) == 1, "the command to end")
    os.kill(deputy.pid, signal.SIGKILL)
    ends(deputy)
    second.run("sandlock extend student2 1m").fails("log in again", status=1)
    ssh(TA, "sandlock extend student2 1m").ok()
    sandlock("stop", TA).ok()
    wait_until(lambda: not deputies() and not path.exists(), "the deputy to end")


def test_a_deputy_does_only_what_the_policy_allows_now(policy, files):
    rule = {**MANAGED, "not_after": local_time(3600), "workdir": make_workdir()}
    policy.rules(rule, {"users": ["staff1"], "not_after": local_time(3600)})
    ssh("student1", "echo 42 > /srv/course/answer").ok()
    run("mkdir -m 700 /srv/closed && ln -s /srv/course /srv/closed/link").ok()
    ta = login(TA)
    for line, cause in (
        (f"extend {TA} 1h", "only root and the account's managers"),
        (f"manage extend {TA} 1h", "only root and its managers"),
        (f"manage restrict {TA} --reset", "only root and its managers"),
        (f"manage collect {TA} > x", f"not a manager of {TA}"),
        ("extend staff1 1h", "only root and its managers"),
        ("manage collect staff1 > x", "not a manager of staff1"),
        ("manage extend student1 1h --conf /etc/sandlock.conf", "cannot choose the policy"),
        ("manage ready student1 --conf /etc/sandlock.conf", "cannot choose the policy"),
        ("ready student1 --solutions /srv/closed", "nor give --solutions"),
        ("manage reload", "choose one of"),
        ("run -- sandlock extend student1 1h", NO_RIGHTS),
        ("run -- sandlock manage collect student1 > x", NO_RIGHTS),
    ):
        ta.run(f"sandlock {line}").fails(cause)
    ta.run("sandlock manage collect student1 --workdir /srv/closed/link > x").ok()
    assert unpacked(f"/home/{TA}/x")[1] == {}
    sandlock("run", "--user", TA, "--", "sandlock", "manage", "resume", "student1").fails("deputy")
    ta.run("sandlock extend --group students 1m && sandlock restrict -P 100").ok()
    assert extensions("student1") == [(60, TA)] and extensions(TA) == []

    # No reload is needed, and the shell still has the group.
    run(f"gpasswd -d {TA} ta").ok()
    ta.run("sandlock extend student1 1m").fails("nobody's manager", status=1)


def test_a_broken_policy_leaves_the_running_sandboxes_in_reach(policy):
    policy.rules({**MANAGED, "not_after": local_time(3600)})
    hold("student1")
    ta = login(TA)
    policy.write("rules = (")
    assert "5m later" in ta.run("sandlock extend student1 5m").ok()
    ta.run("sandlock manage collect student1 > x").fails("under a valid policy", status=1)


def test_an_assistant_who_sits_an_exam_is_no_manager(policy, files):
    managed = {**MANAGED, "not_after": local_time(3600)}
    policy.rules(managed)
    job, earlier = hold("student1"), login(TA)
    earlier.run("sandlock pause student1 && sandlock resume student1").ok()
    policy.rules(managed, {"users": [TA], "final": True, "not_after": local_time(3600)})
    earlier.run("sandlock extend student2 1m").fails(NO_RIGHTS, status=1)
    for line in ("extend student1 1m", "manage collect --all > x", "announce 42", "pause student1"):
        ssh(TA, f"sandlock {line}").fails(NO_RIGHTS, status=1)
    ask = f"python3 {wire.install(files)} {socket_of('student1')} ask {wire.STATUS}"
    assert ssh(TA, ask).ok() == "closed" and earlier.run(ask).ok() == "answered"
    assert "running" in ssh(TA, "sandlock status").ok()
    assert echoes(job) and extensions("student1") == []


def test_requests_are_bounded(policy, files):
    policy.rules({**MANAGED, "not_after": local_time(3600)})
    files.write("/etc/raw.py", RAW)
    ta = login(TA)
    requests = ["''", "41", "4100" * 1025, "41" * 33000, "00", "ff00"]
    answers = ssh(TA, f"python3 /etc/raw.py {' '.join(requests)}").ok().splitlines()
    assert answers.pop() == "the request is not from the process that connected"
    assert answers[:2] == ["the request is garbled"] * 2 and "1024 words" in answers[2]
    assert all("cannot read the request" in answer for answer in answers[3:]) and len(answers) == 5
    ssh(TA, f"sandlock extend {'x' * 33000} 1m").fails("longer than 32K", status=1)

    stall = (
        "import os, socket; links = [socket.socket(1, 5) for _ in range(4)]; "
        '[(s.connect(f"/run/sandlock/{os.getuid()}.mgr"), s.recv(9)) for s in links]; '
        'input("ready\\n")'
    )
    wait_until(lambda: len(deputies()) == 1, "the commands to end")
    stalled = start(ssh_argv(TA, f"python3 -uc '{stall}'"))
    assert stalled.read_line() == "ready"
    ta.run("sandlock extend student1 1m").fails("4 such commands at a time", status=1)
    stalled.send_line("")
    wait_until(lambda: ta.run("sandlock extend student1 1m").status == 0, "a free place")
