"""`sandlock forget` leaves nothing of one account, and all of every other."""

import contextlib
import os
import re
import struct
from pathlib import Path

import pytest
from support import run, sandlock, sandlock_json, su
from support.history import STORE, records
from support.sandboxes import (
    assert_ended,
    echoes,
    hold,
    hold_run,
    local_time,
    make_workdir,
    wait_at_rest,
    wait_gone,
)

STATE = Path("/var/lib/sandlock")
PLACES = [STATE, Path("/run/sandlock"), Path("/run/sandlock.shared"), Path("/tmp")]
UID = 61007
RENAME = "sed -i 's/\\balice\\b/bob/' /etc/passwd /etc/shadow /etc/group /etc/gshadow"


def stored():
    """The contents and extended attributes of everything, with no link followed."""
    found = {}
    for path in (path for place in PLACES for path in place.rglob("*")):
        # A process that is ending may still take a lock, or remove its socket.
        with contextlib.suppress(FileNotFoundError):
            data = os.readlink(path).encode() if path.is_symlink() else b""
            if path.is_file() and not data:
                data = path.read_bytes()
            names = os.listxattr(path, follow_symlinks=False)
            if path.suffix != ".lock":
                found[str(path)] = data, b"".join(os.getxattr(path, name) for name in names)
    return found


def traces(name="alice", uid=UID):
    words = re.compile(rf"\b({name}|{uid or name})\b".encode())
    return {
        path
        for path, (data, attributes) in stored().items()
        if words.search(path.encode() + b" " + data)
        or (uid and struct.pack("=I", uid) in attributes)
    }


def of(name):
    uid = run(["id", "-u", name]).ok()
    return {
        path: data for path, (data, _) in stored().items() if re.search(rf"/({name}|{uid})\b", path)
    }


def work(name):
    su(name, "echo mine > /srv/course/answer").ok()
    wait_gone(name)


@pytest.fixture
def confine(policy, add_user):
    run("groupadd tutors").ok()
    add_user("alice", "-G", "students,tutors", "-u", str(UID))
    settings = dict(workdir=make_workdir(), managers=["@tutors"], not_after=local_time(9000))
    policy.confine(**settings, max_cpu=50, cpu_burst="10s")
    return lambda **more: policy.confine(**settings, max_cpu=50, cpu_burst="10s", **more)


@pytest.fixture
def alice(confine):
    work("alice")
    sandlock("restrict", "alice", "-P20").ok()


def test_nothing_is_left_of_a_full_life_and_others_keep_all(confine, add_user, syslog):
    confine(max_disk="8M")
    for name in ("alice", add_user("alice2", "-G", "students")):
        work(name)
        sandlock("run", "--name", "own", "--", "true", user=name).ok()
        sandlock("run", "--user", name, "--workdir=/srv/course", "--", "true").ok()
        sandlock("extend", name, "10m").ok()
        sandlock("restrict", name, "-P20").ok()
    wait_at_rest()
    logged_in, graded = hold("alice"), hold_run("--user", "alice")
    others, held = of("alice2"), traces()
    assert any(".turns" in path for path in held) and f"{STORE}/alice2" in held
    plan = sandlock_json("forget", "alice", "--force", "--dry-run")
    assert traces() == held and echoes(logged_in)
    done = sandlock_json("forget", "alice", "--force")
    # The deputy may have removed its socket by itself.
    for result in (plan, done):
        result["removed"] = [item for item in result["removed"] if item["kind"] != "deputy"]
    assert done == {**plan, "dry_run": False}
    kinds = "sandbox history workspaces overrides balance rates namespaces runs uid"
    assert {item["kind"] for item in done["removed"]} == set(kinds.split())
    assert traces() == set() and of("alice2") == others
    assert not any(Path(item["path"]).exists() for item in done["removed"])
    assert_ended(logged_in, syslog, "alice", "stop")
    assert "the administrator asked for it" in graded.finish().err
    assert syslog.wait("event=forget user=alice ")
    assert sandlock("forget", "alice").ok() == "Nothing is stored under that name."
    assert su("alice", "ls /srv/course").ok() == "task.txt"
    assert len(records("alice", event="open")) == 1
    assert su("alice2", "cat /srv/course/answer").ok() == "mine"


def test_a_refusal_changes_nothing_and_its_advice_works(alice):
    job, before = hold("alice"), traces()
    for arguments in ([], ["--dry-run"]):
        sandlock("forget", "alice", *arguments).fails("sandlock workspace alice --export DIR")
    sandlock("forget", "alice", "--force", user="alice").fails("only root")
    for name in ("../history", ".", "", "alice/x"):
        sandlock("forget", name, "--force").fails("name one account", status=2)
    assert traces() == before and echoes(job)
    sandlock("workspace", "alice", "--export", "/srv/saved").ok()
    said = sandlock("forget", "alice").ok()
    assert f"removed history: {STORE}/alice\n" in said and "Not reached: syslog" in said
    assert traces() == set()


def test_work_that_is_saved_at_the_stop_is_not_lost(confine):
    hold(
        "alice",
        "trap 'echo late > /srv/course/answer; exit' TERM HUP; echo ready; sleep 300 & wait",
    )
    sandlock("forget", "alice").fails("nothing of alice was deleted")
    assert records("alice") and "answer" in sandlock("workspace", "alice", "--diff").ok()


@pytest.mark.parametrize(
    "change",
    [
        "userdel alice",
        "sed -i /^alice:/d /etc/passwd",
        f"userdel alice && useradd -u {UID} alice",
        f"userdel alice && useradd -u {UID + 1} -G students alice && su alice -c true",
    ],
    ids=["deleted", "unnoticed", "made-again", "renumbered"],
)
def test_an_account_that_has_gone(alice, change):
    run(change)
    wait_at_rest()
    sandlock("forget", "alice").fails("have not been exported")
    sandlock("forget", "alice", "--force").ok()
    assert traces() == set()


@pytest.mark.parametrize("noticed", [True, False])
def test_the_next_holder_of_the_uid_keeps_its_own(alice, noticed, syslog):
    job = hold("alice")
    run(f"{RENAME} && gpasswd -d bob tutors").ok()
    if noticed:
        work("bob")
    sandlock("restrict", "bob", "-P10").ok()
    own = hold_run(user="bob")
    before = of("bob")
    sandlock("forget", "alice", "--force").ok()
    assert traces(uid=None) == set() and echoes(own)
    assert_ended(job, syslog, "alice", "stop")
    assert os.readlink(STATE / f".uids/{UID}") == "bob"
    if noticed:
        assert of("bob") == before


def test_an_earlier_account_of_the_name_can_go_alone(alice):
    run(f"userdel alice && useradd -u {UID} -G students alice").ok()
    work("alice")
    before = {path: data for path, data in of("alice").items() if "~" not in path}
    sandlock("forget", f"alice~{UID}", "--force").ok()
    assert of("alice") == before
    run("userdel alice").ok()
    assert sandlock("forget", f"alice~{UID}").ok() == "Nothing is stored under that name."


def test_what_could_not_be_deleted_is_not_left_to_the_next_account(alice):
    run("userdel alice").ok()
    run(f"mount -t tmpfs none {STORE}/alice").ok()
    try:
        sandlock("forget", "alice", "--force").fails("busy")
    finally:
        run(f"umount {STORE}/alice").ok()
    assert os.readlink(STATE / f".uids/{UID}") == ":alice"
    sandlock("forget", "alice").ok()
    assert traces() == set()


def test_overrides_from_before_any_login_go_also_without_a_history(policy, add_user):
    policy.write('history = 0; rules = ({ groups = ["students"]; max_processes = 50; });')
    add_user("alice", "-G", "students", "-u", str(UID))
    sandlock("restrict", "alice", "-P20").ok()
    run("sed -i /^alice:/d /etc/passwd").ok()
    assert "removed overrides" in sandlock("forget", "alice").ok() and traces() == set()


@pytest.mark.parametrize("runs", ["mkdir {0} && ln -s /srv/kept {0}/x", "ln -s /srv/kept {0}"])
def test_no_link_is_followed(confine, files, runs):
    kept = files.write("/srv/kept/file", "kept")
    su("alice", "ln -s /srv/kept /srv/course/link").ok()
    wait_gone("alice")
    run(runs.format(f"/tmp/sandlock-{UID}"), user="alice").ok()
    sandlock("forget", "alice", "--force").ok()
    assert kept.read_text() == "kept" and traces() == set()
