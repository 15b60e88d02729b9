"""fs_noexec: what the sandbox can write does not run, and installed software does."""

import os
import shutil
from pathlib import Path

import pytest
from support import processes, run, sandlock, sandlock_json, ssh, start, wait_until
from support.walls import CONTAINER, as_student, expect, hold, way_in

FILES = {
    "no-list": {},
    "everything": {"fs_writable": ["/"]},
    "list": {"fs_writable": ["~", "/tmp", "/var/tmp"]},
    "full": {"fs_writable": ["~"], "fs_base": "full"},
}
LOADER = next(word for word in run("ldd /bin/true").out.split() if "/ld-" in word)
MAP = "import mmap; file = open('{}'); mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, 5)"
SPAWN = "import subprocess; subprocess.run('{}', check=True)"


@pytest.mark.parametrize(
    "way, files_", [*(("ssh", name) for name in FILES), ("run", "no-list"), ("run", "full")]
)
@pytest.mark.parametrize("noexec", [True, False])
def test_what_can_be_written_does_not_run(policy, sshd, way, files_, noexec):
    os.mkdir("/srv/course")
    os.chmod("/srv/course", 0o777)
    workdir = {"workdir": "/srv/course"} if way == "ssh" else {}
    shell = way_in(way, policy, sshd)(fs_noexec=noexec, **FILES[files_], **workdir)
    outcomes = {SPAWN.format("/usr/bin/true"): "ok", MAP.format("/usr/bin/true"): "ok"}
    for folder in ["/home/student1", "/tmp", "/var/tmp", "/dev/shm", *workdir.values()]:
        outcomes[f"import shutil; shutil.copy('/usr/bin/true', '{folder}')"] = "ok"
        outcomes[SPAWN.format(f"{folder}/true")] = "EACCES" if noexec else "ok"
        outcomes[MAP.format(f"{folder}/true")] = "EPERM" if noexec else "ok"
    outcomes["os.memfd_create('a')"] = "ENOSYS" if noexec else "ok"
    outcomes[f"assert (os.system('{LOADER} ~/true 2>&-') != 0) == {noexec}"] = "ok"
    expect(shell, outcomes)


def test_an_interpreter_still_runs_a_script(policy):
    policy.confine(fs_noexec=True)
    result = as_student("echo echo ran > job; chmod +x job; ./job; sh job")
    assert result.ok() == "ran" and "Permission denied" in result.err


def test_a_readable_folder_runs_and_explain_agrees(policy, files):
    for folder in ("/srv/tools", "/home/student1"):
        files.write(f"{folder}/tool", "#!/bin/sh\necho ran\n", 0o755)
    lists = {"fs_readable": ["/srv/tools"], "fs_writable": ["~"]}
    for settings, runs in ((lists, ["/srv/tools/tool"]), ({}, [])):
        policy.confine(fs_noexec=True, **settings)
        for path in ("/srv/tools/tool", "/home/student1/tool", "/usr/bin/true"):
            answer = sandlock_json("explain", "student1", "--path", path)
            allowed = path in [*runs, "/usr/bin/true"]
            assert answer["execute"] == allowed == (as_student(path).status == 0)
            assert allowed or answer["reasons"]["execute"]["setting"] == "fs_noexec"
    assert "fs_noexec" in as_student("sandlock why -- sh -c ./tool").err


def test_software_cannot_be_written_but_a_home_among_it_can(policy, add_user):
    os.makedirs("/opt/site/open")
    try:
        os.chmod("/opt/site/open", 0o777)
        add_user("resident", "--home-dir=/opt/site/resident", "--groups=students")
        for noexec in (False, True):
            policy.confine(fs_noexec=noexec)
            outcomes = {
                "open('/opt/site/open/a', 'w')": "EROFS" if noexec else "ok",
                "import shutil; shutil.copy('/usr/bin/true', '.')": "ok",
                SPAWN.format("./true"): "EACCES" if noexec else "ok",
            }
            expect(lambda line: ssh("resident", line), outcomes)
    finally:
        shutil.rmtree("/opt/site")


@pytest.mark.parametrize("noexec", [True, False])
def test_a_later_mount_and_another_process_give_no_way_to_run(policy, files, noexec):
    os.mkdir("/srv/later")
    files.write("/home/student1/tool", Path("/usr/bin/true").read_bytes(), 0o755)
    start(["cat"], user="student1")
    outside = wait_until(lambda: processes("student1", "cat"), "cat")[0].pid
    policy.confine(fs_noexec=noexec, hide_processes=False, private_tmp="1M")
    tries = f"/srv/later/true && echo mount; /proc/{outside}/cwd/tool && echo process; true"
    job = hold("student1", f"{{ echo ready; read; {tries}; }}")
    run("mount -t tmpfs later /srv/later && cp /usr/bin/true /srv/later").ok()
    assert job.finish("\n").ok().split() == [*([] if noexec else ["mount", "process"]), "ready"]


def test_it_is_refused_by_name_where_it_cannot_be_enforced(policy, sshd):
    container = sshd(wrapper=CONTAINER)
    policy.confine(fs_noexec=True)
    assert "cannot enforce fs_noexec" in as_student("echo ran", container).text
    assert "cannot enforce fs_noexec" in run("nolandlock sandlock run --fs-noexec true").err
    policy.confine(fs_noexec=True, best_effort=["fs_noexec"])
    assert as_student("echo ran", container).ok() == "ran"
    assert sandlock("run", "--fs-noexec", "--", "echo", "ran").ok() == "ran"


def test_crontab_does_without_a_memfd(policy):
    run("install -d -g crontab -m 1730 /var/spool/cron/crontabs").ok()
    policy.confine(fs_noexec=True, account_tools=["crontab"])
    table = ("#" * 99 + "\n") * 900 + "0 0 * * * true"
    assert ssh("student1", "crontab - && crontab -l", input=f"{table}\n").ok() == table
