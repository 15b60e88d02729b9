"""fs_base = "full": installed software works, and what is other people's stays closed."""

import os
import pwd
import shutil
import socket
from pathlib import Path

import pytest
from support import login, run, sandlock, sandlock_json, ssh, su, wait_until
from support.hosts import HOSTS
from support.walls import CONTAINER, as_student, expect, hold, way_in

FULL = {"fs_base": "full", "fs_writable": ["~"]}


@pytest.fixture
def folder():
    """Makes folders outside those that are emptied after each test."""
    made = []

    def make(path, mode=0o755, owner="root"):
        made.append(next(p for p in [*reversed(Path(path).parents), Path(path)] if not p.exists()))
        os.makedirs(path)
        os.chmod(path, mode)
        shutil.chown(path, owner)
        return Path(path)

    yield make
    for path in reversed(made):
        shutil.rmtree(path)


def listening(path):
    server = socket.socket(socket.AF_UNIX)
    server.bind(str(path))
    server.listen()
    os.chmod(path, 0o777)
    return server


def connect(path):
    return f"socket(AF_UNIX).connect('{path}')"


@pytest.mark.parametrize("way", ["ssh", "su", "run"])
def test_software_is_open_and_the_rest_is_closed(policy, sshd, files, way):
    files.write("/opt/tool", "#!/bin/sh\necho tool\n", mode=0o755)
    for path in ("/srv/notes", "/home/student2/notes", "/tmp/notes", "/dev/shm/notes"):
        files.write(path, "theirs", owner="student2")
    os.chmod("/home/student2", 0o755)
    shell = way_in(way, policy, sshd)(**FULL)
    assert shell("/opt/tool; dpkg-query -Wf '${Package}' dpkg").ok().split() == ["tool", "dpkg"]
    assert shell("ls /").ok() == run("ls /").ok()
    outcomes = {
        "open('/home/student1/a', 'w'); open('/tmp/a', 'w'); open('/var/tmp/a', 'w')": "ok",
        "os.openpty(); open('/dev/null', 'w'); open('/var/run/utmp')": "ok",
        "os.listdir('/home')": "EACCES",
        "os.listdir('/home/student2')": "EACCES",
        "open('/home/student2/notes')": "EACCES",
        "os.listdir('/srv')": "EACCES",
        "open('/srv/notes')": "EACCES",
        "os.listdir('/var/log')": "EACCES",
        "open('/tmp/notes')": "ENOENT",
        "open('/dev/shm/notes')": "ENOENT",
        "open('/opt/new', 'w')": "EROFS",
        "os.chmod('/srv', 0o777)": "EROFS",
    }
    expect(shell, outcomes)


def test_true_opens_none_of_it(policy, files):
    files.write("/opt/tool", "")
    policy.confine(fs_base=True, fs_writable=["~"])
    closed = ["open('/opt/tool')", "open('/var/lib/dpkg/status')", "os.listdir('/')"]
    expect(as_student, dict.fromkeys(closed, "EACCES"))


@pytest.mark.parametrize("host", HOSTS)
def test_every_host_gets_in(policy, files, host):
    policy.confine(fs_base="full", fs_writable=["~", "/tmp"], fs_readable=["/srv"], max_terminals=4)
    assert {"usr", "ptmx"} <= set(HOSTS[host](files, "student1", "ls / /dev/pts/own").ok().split())


def test_its_spellings(policy):
    for written, shown in (("full", "full"), (True, True), (False, False)):
        policy.confine(fs_base=written)
        assert sandlock_json("explain", "student1")["settings"]["fs_base"]["value"] == shown
    policy.confine(fs_base="fuller")
    assert '"fuller" is not one of "false", "true", "full"' in sandlock("explain", "student1").err


def test_the_run_time_folder_is_the_sandboxs_own(policy, folder):
    """The host's sockets are absent, so no kernel's Landlock has to govern them."""
    uid = pwd.getpwnam("student1").pw_uid
    runtime = folder(f"/run/user/{uid}", 0o700, "student1")
    system_bus = folder("/run/dbus") / "system_bus_socket"
    with listening(runtime / "bus"), listening(system_bus):
        policy.confine(max_memory="1G")
        expect(as_student, {connect(runtime / "bus"): "ok", connect(system_bus): "ok"})
        for settings in (FULL, {**FULL, "fs_readable": ["/"]}):
            policy.confine(**settings)
            first = hold("student1", f"echo mine > {runtime}/x")
            assert as_student(f"cat {runtime}/*; stat -c %U:%a {runtime}").ok().split() == [
                "mine",
                "student1:700",
            ]
            expect(as_student, {connect(runtime / "bus"): "ENOENT"})
            first.finish()
        policy.confine(**FULL)
        expect(as_student, {f"os.stat('{system_bus}')": "EACCES"})
        policy.confine(fs_base="full", fs_writable=["~", "/run/dbus"])
        expect(as_student, {connect(system_bus): "ok"})


@pytest.mark.parametrize("more", [{}, {"max_terminals": 4}], ids=str)
def test_screen_is_resumed_from_the_next_login(policy, folder, more):
    folder("/run/screen", 0o1777)
    policy.confine(**FULL, **more)
    as_student("screen -dmS work sh -c 'echo still here; exec cat'").ok()
    wait_until(lambda: ".work" in as_student("screen -ls").out, "screen to listen")
    assert os.listdir("/run/screen") == []
    terminal = login("student1")
    terminal.sendline("TERM=xterm screen -r work")
    terminal.expect("still here")


def test_a_run_time_folder_that_the_host_has_yet_to_make(policy):
    policy.confine(**FULL)
    as_student("touch /run/user/$UID/x").ok()
    assert not os.path.exists("/run/user")


def test_ones_own_mail(policy, files):
    letter = "From a@lab Sat Jan  2 10:00:00 2027\nFrom: a@lab\nSubject: marks\n\nWell done\n\n"
    for user in ("student1", "student2"):
        files.write(f"/var/mail/{user}", letter * 2, mode=0o664, owner=user)
        shutil.chown(f"/var/mail/{user}", group="mail")
    policy.confine(**FULL)
    assert "Well done" in as_student("printf 'p 1\\nd 1\\nq\\n' | s-nail -N").text
    assert Path("/var/mail/student1").read_text().count("Subject") == 1
    outcomes = {
        "open('/var/mail/student1.lock', 'x')": "ok",
        "open('/var/mail/student2')": "ENOENT",
    }
    expect(as_student, outcomes)


def test_the_folder_that_pam_tmpdir_names(policy):
    mine = Path(f"/tmp/user/{pwd.getpwnam('student1').pw_uid}")
    mine.mkdir(parents=True)
    policy.confine(**FULL)
    assert as_student(f"TMPDIR={mine} mktemp").ok().startswith(str(mine))


def test_groups_from_a_name_service_that_keeps_its_files_in_var(policy, files):
    entry = "lab-b:x:54321:student1"
    source = f"00 {entry}\n.lab-b {entry}\n=54321 {entry}\n"
    run(["makedb", "-o", files.keep("/var/lib/misc/group.db"), "-"], input=source).ok()
    files.write(
        "/etc/nsswitch.conf", "passwd: files\nshadow: files\ngroup: files db\nhosts: files\n"
    )
    unconfined = as_student("id").ok()
    policy.confine(**FULL)
    assert "lab-b" in unconfined and as_student("id").ok() == unconfined


@pytest.mark.parametrize("writable", [["~"], []], ids=str)
def test_a_forwarded_agent_has_a_place_in_the_home(policy, writable):
    """These are the calls of sshd from 10.1 on."""
    policy.confine(fs_base="full", fs_writable=writable)
    listen = (
        "os.makedirs('.ssh/agent', 0o700, exist_ok=True); s = socket(AF_UNIX); "
        "s.bind('.ssh/agent/s'); s.listen(); socket(AF_UNIX).connect('.ssh/agent/s')"
    )
    expect(as_student, {listen: "ok", "open('.profile')": "ok" if writable else "ENOENT"})
    assert os.path.exists("/home/student1/.ssh/agent/s") == bool(writable)


def test_homes_among_the_software_stay_closed(policy, folder, add_user):
    folder("/opt/home")
    for name in ("ada", "bo"):
        add_user(name, "--groups=students", "--base-dir=/opt/home")
    os.chmod("/opt/home/bo", 0o755)
    policy.confine(**FULL)
    outcomes = {"open('a', 'w'); os.listdir('/opt')": "ok", "open('../bo/.profile')": "ENOENT"}
    expect(lambda line: ssh("ada", line), outcomes)
    run("rm -r /opt/home/ada").ok()
    outcomes = {"os.listdir('/opt')": "ok", "open('/opt/home/bo/.profile')": "ENOENT"}
    expect(lambda line: ssh("ada", line), outcomes)


def test_the_other_settings_hold_in_it(policy):
    run(
        "mkdir -p /srv/data/cs/keys /srv/exam /mnt/links; ln -s /srv/data/cs /mnt/links/cs; "
        "touch /srv/data/cs/{notes,keys/key} /srv/exam/paper; install -do student1 /srv/data/cs/in"
    ).ok()
    policy.confine(
        fs_base="full",
        fs_readable=["/mnt/links/cs"],
        fs_writable=["/srv/data/cs/in"],
        fs_denied=["/srv/data/cs/keys", "/var/lib/dpkg"],
        workdir="/srv/exam",
        max_memory="300M",
        network="none",
        hide_processes=True,
    )
    outcomes = {
        "open('/mnt/links/cs/notes'); open('/mnt/links/cs/in/a', 'w')": "ok",
        "open('/srv/exam/paper', 'a')": "ok",
        "assert ' 307200 kB' in open('/proc/meminfo').readline()": "ok",
        "open('/mnt/links/cs/new', 'w')": "EROFS",
        "open('/mnt/links/cs/keys/key')": "EACCES",
        "open('/var/lib/dpkg/status')": "EACCES",
        "open('/proc/1/stat')": "ENOENT",
    }
    expect(as_student, outcomes)
    assert "300M" in su("student1", "sandlock status").ok()


def test_a_run_stays_in_its_folder_and_root_cannot_write_the_kernels_settings():
    os.makedirs("/srv/job/data")
    line = "pwd; ls -d data; ls . 2>&1; test -w /proc/sys/kernel/hostname || echo closed"
    got = sandlock(
        "run", "--fs-base=full", "-r/srv/job/data", "sh", "-c", line, cwd="/srv/job"
    ).ok()
    assert got.startswith("/srv/job\ndata\n") and got.endswith("Permission denied\nclosed")


def test_without_a_namespace(policy, sshd, files):
    files.write("/opt/tool", "")
    container = sshd(wrapper=CONTAINER)
    policy.confine(**FULL, private_tmp=0)
    assert "cannot enforce fs_base" in as_student("true", container).text
    policy.confine(**FULL, best_effort=["fs_base"])
    outcomes = {"open('/opt/tool')": "ok", "os.listdir('/')": "EACCES"}
    expect(lambda line: as_student(line, container), outcomes)
