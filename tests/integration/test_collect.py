"""What `sandlock manage` leaves behind it, and what it tells a manager."""

import os
import pwd
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support import run, sandlock, ssh, supervisors, wait_until
from support.history import records
from support.sandboxes import make_workdir


@pytest.fixture(autouse=True)
def course(policy, files):
    line = f"%staff ALL = (root) NOPASSWD: {shutil.which('sandlock')} manage *\n"
    files.write("/etc/sudoers.d/sandlock", line, 0o440)
    policy.confine(workdir=make_workdir(), managers=["staff1"])
    ssh("student1", "head -c 2M /dev/urandom > /srv/course/answer").ok()
    wait_until(lambda: not supervisors(), "the sandbox to end")


def manage(arguments):
    return ssh("staff1", f"sudo -n sandlock manage {arguments}")


def test_an_archive_that_never_arrived_does_not_free_the_work_for_removal():
    assert "cannot write the archive" in manage("collect student1 > /dev/full").err
    assert "have not been exported" in sandlock("remove", "student1").err


def test_an_interrupted_collection_leaves_no_copy():
    environment = {**os.environ, "SUDO_UID": str(pwd.getpwnam("staff1").pw_uid)}
    argv = ["sandlock", "manage", "collect", "student1"]
    with subprocess.Popen(argv, env=environment, stdout=subprocess.PIPE) as job:
        assert job.stdout.read(13) == b"manifest.json"
        job.send_signal(signal.SIGTERM)
        assert job.wait(60) == -signal.SIGTERM
    assert not list(Path("/var/tmp").iterdir())


def test_a_manager_learns_nothing_of_a_folder_that_has_no_workspace():
    run("mkdir -m 700 /srv/closed /srv/closed/here").ok()
    here, gone = (
        manage(f"collect student1 --workdir /srv/closed/{name} | tar -xO manifest.json")
        for name in ("here", "gone")
    )
    assert here.text == gone.text and "student1" in here.out


def test_the_history_names_the_manager_and_not_root():
    manage("restrict student1 -P9 --for 1h").ok()
    (act,) = records("student1", event="restrict")
    assert act["by_uid"] == pwd.getpwnam("staff1").pw_uid
