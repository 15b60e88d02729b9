"""Managers look after their accounts without root, and reach nothing else."""

import json
import pwd
import re
import shutil
import tarfile
from pathlib import Path

import pytest
from support import control_client as wire
from support import login, run, sandlock, ssh
from support.sandboxes import MIB, assert_ended, echoes, hold, local_time, make_workdir
from support.sandboxes import socket_of, status

GUIDE = Path("/src/docs/guides/courses.md")
CLASS = {"groups": ["students"], "max_memory": "256M", "stop_grace": 1}
WALLED_TA = {"groups": ["staff"], "fs_writable": ["~"], "hide_processes": True, "network": "none"}


def course(**more):
    return {"users": ["student1", "student2", "staff1"], "managers": ["@staff"], **more}


def as_ta(line):
    return ssh("staff1", f"sandlock {line}")


def raw(user, kind, prefix=""):
    shutil.copy(wire.__file__, "/srv/client.py")
    return ssh("staff1", f"{prefix} python3 /srv/client.py {socket_of(user)} ask {kind}").ok()


@pytest.mark.parametrize("confined", [False, True])
def test_a_manager_looks_after_their_accounts(policy, syslog, confined):
    managed = {**course(not_after=local_time(3600)), "users": ["student1", "student2"]}
    policy.rules(CLASS, managed, *[WALLED_TA] * confined)
    first, _, other = (hold(f"student{n}") for n in (1, 2, 3))
    for command in ("list", "top", "status"):
        seen = json.loads(as_ta(f"{command} --group students --json").ok())
        assert sorted(entry["name"] for entry in seen) == ["student1", "student2"]
    assert "student1" in as_ta("list").ok() and "student3" not in as_ta("list").ok()

    as_ta("restrict student1 -m 100M").ok()
    assert "never raises" in as_ta("restrict student1 --reset -m 300M").err
    as_ta("restrict student1 --reset -m 200M --for 1h").ok()
    as_ta("extend student1 student2 15m").ok()
    as_ta("pause --group students").ok()
    after = status("student1")
    assert (after["state"], after["limits"]["max_memory"]) == ("paused", 200 * MIB)
    assert after["extension"]["by"] == after["restrictions"][0]["by"] == "staff1"
    as_ta("resume --all").ok()
    assert echoes(first)
    as_ta("stop --group students").ok()
    assert_ended(first, syslog, "student1", "stop")
    assert echoes(other)
    for event in ("restrict", "reset", "extend", "pause", "resume", "stop"):
        syslog.wait(f"event={event} user=student1 by_uid={pwd.getpwnam('staff1').pw_uid}")
    assert "pause" in as_ta("history student1").ok()
    as_ta("history student3").fails("only root and its managers", status=1)
    assert "student2" in as_ta("report --group students").ok()
    if confined:
        as_ta("restrict student1 -m 150M --for 1h").ok()
    else:
        as_ta("extend student1 5m").fails("sudo sandlock manage extend", status=1)
    assert sandlock("explain", "student1").ok().count("set by staff1") == 2


def test_a_manager_reaches_nothing_else(policy):
    policy.rules(CLASS, course(not_after=local_time(3600)))
    jobs = [hold(user) for user in ("student1", "student3", "staff1")]
    for line in ("status student3", "stop student3", "pause staff1", "extend staff1 1h", "reload"):
        assert "only root" in as_ta(line).err
    assert "only root" in sandlock("remove", "student1", "--force", user="staff1").err
    assert raw("student1", wire.STATUS) == "answered" and raw("student3", wire.STATUS) == "EACCES"
    assert raw("staff1", wire.PAUSE).startswith("error: only root")
    for kind in ("JOIN", "RELOAD"):
        assert raw("student1", wire.TYPES.index(kind) + 1) == "error: only root can do that"
    # A submission that they mark is not a manager, and a student cannot shut them out.
    line = ["python3", "/srv/client.py", socket_of("student1"), "ask", wire.STOP]
    assert sandlock("run", "--", *line, user="staff1").ok() == "closed"
    ssh("student1", f"chmod 600 {socket_of('student1')}").fails("Operation not permitted")
    assert all(map(echoes, jobs))


def test_the_right_comes_and_goes_with_reload(policy):
    policy.rules(CLASS)
    job, ta = hold("student1"), login("staff1")
    policy.rules(CLASS, course())
    assert "sandlock reload" in ta.run("sandlock status student1").out
    sandlock("reload").ok()
    ta.run("sandlock status student1 && sandlock history student1").ok()
    # Their shell keeps the group's gid.
    run("gpasswd -d staff1 staff").ok()
    sandlock("reload").ok()
    shutil.copy(wire.__file__, "/srv/client.py")
    assert (
        ta.run(f"python3 /srv/client.py {socket_of('student1')} ask {wire.STOP}").ok() == "EACCES"
    )
    ta.run("sandlock history student1").fails("only root and its managers", status=1)
    ta.run("sandlock stop student1").fails("only root and its managers", status=1)
    assert echoes(job)


def test_the_sudoers_line_allows_their_own_accounts_and_no_more(policy, files, syslog):
    (line,) = re.findall(r"(?m)^%cs101-ta .*", GUIDE.read_text())
    line = line.replace("cs101-ta", "staff").replace("/usr/bin/sandlock", shutil.which("sandlock"))
    files.write("/etc/sudoers.d/sandlock", line + "\n", 0o440)
    work = {**CLASS, "workdir": make_workdir()}
    managed = {**course(), "users": ["student1", "student2"]}
    policy.rules(work, managed)
    for user in ("student1", "student3"):
        ssh(user, f"echo {user} > /srv/course/answer").ok()
    policy.rules({**work, "not_after": local_time(-5)}, managed)

    def sudo(arguments):
        return ssh("staff1", f"sudo -n sandlock {arguments}")

    sudo("manage extend --group students 10m").ok()
    syslog.wait(f"event=extend user=student2 by_uid={pwd.getpwnam('staff1').pw_uid}")
    assert "access ended" in ssh("student3", "true").text
    sudo("manage restrict student1 -P9 --for 1h").ok()
    sudo("manage collect --group students > answers.tar").ok()
    with tarfile.open("/home/staff1/answers.tar") as archive:
        found = {m.name: archive.extractfile(m).read() for m in archive if m.isfile()}
    assert json.loads(found.pop("manifest.json"))["absent"] == ["student2"]
    assert found == {"work/student1/answer": b"student1\n"}
    ssh("student1", "true").ok()

    files.write("/home/staff1/own.conf", 'rules = ({ users = ["*"]; managers = ["staff1"]; });')
    for arguments, cause in (
        ("manage extend student3 1h", "only root and its managers"),
        ("manage extend staff1 1h", "only root and its managers"),
        ("manage extend root 1h", "only root and its managers"),
        ("manage extend student3 1h --conf own.conf", "cannot choose the policy"),
        ("manage restrict student3 -P5 --for 1h", "only root and its managers"),
        ("manage restrict -P5", "name a sandbox"),
        ("manage collect student3 > other.tar", "not a manager of student3"),
        ("manage collect student3 --conf own.conf > other.tar", "cannot choose the policy"),
        ("manage collect student1 --export /etc > other.tar", "unknown option --export"),
        ("manage run id", "choose one of"),
        ("run id", "a password is required"),
    ):
        result = sudo(arguments)
        result.fails(cause)
        assert result.out == "", arguments
    assert Path("/home/staff1/other.tar").read_bytes() == b""
    assert len(list(Path("/var/lib/sandlock/overrides").iterdir())) == 2
    assert not list(Path("/var/tmp").iterdir())


@pytest.mark.parametrize("running", [False, True])
def test_a_manager_moves_only_the_deadlines_of_their_own_rules(policy, files, running):
    def exam(start, manager):
        times = {"from": start, "not_after": start + 600, "until": start + 1800}
        rule = {"groups": ["students"], "final": True, "managers": [manager]}
        return rule | {key: local_time(seconds) for key, seconds in times.items()}

    def extend(arguments):
        return ssh("staff1", f"{'' if running else 'sudo -n '}{command} student1 {arguments}")

    def extended():
        explained = json.loads(sandlock("explain", "student1", "--json").ok())
        return [extension["seconds"] for extension in explained["extensions"]]

    program = shutil.which("sandlock")
    files.write("/etc/sudoers.d/sandlock", f"staff1 ALL = NOPASSWD: {program} manage *\n", 0o440)
    command = "sandlock extend" if running else "sandlock manage extend"
    standing = {**CLASS, "managers": ["@staff"]}
    theirs, own = exam(1000, "student3"), exam(9000, "staff1")
    policy.rules(standing, theirs, own)
    job = running and hold("student1")
    sandlock("extend", "student1", "1m").ok()
    for arguments in ("5m", "--reset"):
        assert "do not manage" in extend(f"{arguments} --at '{theirs['from']}'").err
    extend("5m").ok()
    extend(f"5m --at '{own['from']}'").ok()
    assert extended() == [60, 600]
    assert "1 that you do not manage" in extend("--reset").ok()
    assert extended() == [60]

    policy.rules(standing, theirs)
    sandlock("reload").ok()
    assert "do not manage" in extend("5m").err and extended() == [60]
    sandlock("extend", "student1", "--reset").ok()
    assert extended() == [] and (not job or echoes(job))
