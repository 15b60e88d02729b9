"""The commands of docs/guides/backup.md, taken from there and run."""

import os
import re
from pathlib import Path

import pytest
from support import run, sandlock, sandlock_json, su
from support.documents import TOP
from support.history import STORE, records
from support.sandboxes import local_time, make_workdir, wait_at_rest, wait_gone

PAGE = (TOP / "docs/guides/backup.md").read_text()
BACK_UP, RESTORE, RENUMBER, FINISH = re.findall(r"^```sh\n(.*?)^```", PAGE, re.M | re.S)
WORK = """cd /srv/course; echo $USER > answer; mkdir -m 700 own; echo x > own/x; ln -s answer link
rm gone; mv folder moved; chmod 600 task.txt"""
LOOK = "cd /srv/course; find . -printf '%p %u %m\\n' | sort; cat answer task.txt own/x moved/*"
NAMES = ("alice", "bob", "tutor")


def shell(script):
    return run(["sh", "-ec", script])


def make_host(add_user, uids, gid):
    run(f"groupadd -g {gid} course").ok()
    for name, uid in zip(NAMES, uids):
        add_user(name, "-u", str(uid), *["-G", "course"] * (name != "tutor"))
    make_workdir()
    run("cd /srv/course; echo a > gone; mkdir folder; echo b > folder/b").ok()


def lose_host():
    for name in NAMES:
        wait_gone(name)
    run("rm -r /srv/course /etc/sandlock.conf; find /var/lib/sandlock -mindepth 1 -delete").ok()
    run("for name in alice bob tutor; do userdel -r $name; done; groupdel course").ok()


def overrides(name):
    return re.findall(r".*\bby .*", sandlock("explain", name).ok())


@pytest.mark.parametrize(
    "uids", [(61001, 61002, 61003), (61002, 61003, 61001)], ids=["same", "rotated"]
)
def test_a_new_host_goes_on_where_the_old_one_stopped(policy, pam, add_user, files, uids):
    files.keep("/var/backups/sandlock.tgz")
    pam.arguments("on_error=last_good")
    make_host(add_user, (61001, 61002, 61003), 62001)
    course = dict(workdir="/srv/course", managers=["tutor"], not_after=local_time(9000))
    policy.rules({"groups": ["course"], **course}, {"users": ["bob"], "max_disk": "8M"})
    good = policy.path.read_text()
    seen = {name: su(name, f"{WORK}; {LOOK}").ok() for name in ("alice", "bob")}
    manager = {"SUDO_UID": "61003"}
    sandlock("manage", "extend", "alice", "10m", env=manager).ok()
    sandlock("restrict", "bob", "-P20").ok()
    given = {name: overrides(name) for name in seen}
    assert "tutor" in given["alice"][0] and given["bob"]
    policy.write(good + "}")
    wait_at_rest()
    shell(BACK_UP).ok()
    past = {name: records(name) for name in seen}
    lose_host()

    make_host(add_user, uids, 62001 + (uids[0] != 61001))
    shell(RESTORE).ok()
    if uids[0] != 61001:
        assert shell(RENUMBER).text == ""
    assert su("alice", LOOK).ok() == seen["alice"]
    policy.write(good)
    shell(FINISH).ok()
    assert su("bob", LOOK).ok() == seen["bob"]
    for name, other in (("alice", "bob"), ("bob", "alice")):
        assert overrides(name) == given[name]
        su(name, "cd /srv/course; echo more >> own/x").ok()
        for reader in (name, "tutor"):
            assert records(name, user=reader)[: len(past[name])] == past[name]
        run(["cat", STORE / name / "events"], user=other).fails("Permission denied")
    assert not list(STORE.glob("*~*"))
    (image,) = Path("/var/lib/sandlock/workspaces").glob("bob/*/image")
    assert os.stat(image).st_blocks * 512 >= os.stat(image).st_size
    sandlock("stop", "--all").ok()
    sandlock("remove", "alice").fails("have not been exported")
    sandlock("workspace", "alice", "--commit").fails("gone")
    sandlock("workspace", "--group", "course", "--export", "/srv/saved").ok()
    assert Path("/srv/saved/bob/own/x").read_text() == "x\nmore\n"
    assert sandlock_json("forget", "alice")["removed"]
