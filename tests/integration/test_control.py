"""The control socket: who may ask what, and that a bad request harms nobody."""

import os
import pwd
import shlex
import shutil
from pathlib import Path

import pytest
from support import control_client as wire
from support import run, sandlock, sandlock_json, ssh, start, wait_until
from support.sandboxes import echoes, hold, hold_run, listed, socket_of, status

CLIENT = "/srv/control_client.py"
STATUS = ("ask", wire.STATUS)
STOP = ("ask", wire.STOP)
RESET = ("ask", wire.RESTRICT, wire.field("reset", 1).hex())


def client(*arguments, at=None):
    return shlex.join(map(str, ["python3", CLIENT, at or socket_of("student1"), *arguments]))


@pytest.fixture
def victim(policy):
    """A login of student1 that has to come through unharmed."""
    shutil.copy(wire.__file__, CLIENT)
    policy.confine(max_memory="256M")
    job = hold("student1")
    before = status("student1")
    yield job
    after = status("student1")
    for key in ("supervisor_pid", "state", "limits"):
        assert after[key] == before[key]
    assert echoes(job)


@pytest.mark.parametrize("user", ["student2", "staff1"])
def test_the_command_keeps_an_account_to_its_own(victim, user):
    assert "student1" not in ssh(user, "sandlock list; sandlock top; sandlock sweep").ok()
    for target in ("student1", "--all", "--group students"):
        commands = ["list", "status", "top", "restrict -P5", "pause", "stop", "remove", "sweep"]
        result = ssh(user, "; ".join(f"sandlock {c} {target}; echo $?" for c in commands))
        assert result.out.split() == ["1"] * len(commands)
        assert result.err.count("only root") == len(commands)
    assert list(listed(user="student1")) == ["student1"]


def test_the_supervisor_goes_by_peer_credentials(victim):
    assert ssh("student2", client(*STATUS)).ok() == "EACCES"
    # Its owner can open the socket to everyone, and that changes nothing.
    ssh("student1", f"chmod 666 {socket_of('student1')}").ok()
    for user in ("student2", "staff1"):
        assert ssh(user, f"{client(*STATUS)}; {client(*STOP)}").ok().split() == ["closed"] * 2
    for result in (ssh("student1", client(*STATUS)), run(client(*STATUS))):
        assert result.ok() == "answered"


def test_root_inside_a_sandbox_is_no_administrator(victim):
    assert sandlock("run", "--", "sh", "-c", client(*STOP)).ok() in ("EACCES", "closed")
    inside = ["run", "--drop-capabilities=false", "--"]
    assert sandlock(*inside, "sh", "-c", client(*STOP)).ok() == "closed"
    sandlock(*inside, "sandlock", "pause", "student1").fails("it has no running sandbox", status=1)


def test_the_owner_cannot_ask_what_only_root_may(victim):
    for request in (("ask", wire.PAUSE), ("ask", wire.RESUME), RESET):
        for result in (ssh("student1", client(*request)), run(client(*request), user="student1")):
            assert result.ok().startswith("error: only root")
    assert run(client(*RESET)).ok() == run(client("ask", wire.RESUME)).ok() == "answered"


def test_an_unknown_field_is_skipped_unless_it_is_essential(victim):
    assert run(client(*STATUS, wire.field("later", 1).hex())).ok() == "answered"
    answer = run(client(*STOP, wire.field("later", 1, essential=True).hex())).ok()
    assert "cannot take later; end it with `sandlock stop`" in answer


def test_a_setting_that_the_supervisor_does_not_know_is_refused_by_name(victim):
    body = wire.field("terms", wire.field("of", wire.field("max_later", 1, essential=True)))
    for kind in ("RELOAD", "JOIN"):
        answer = run(client("ask", wire.TYPES.index(kind) + 1, body.hex())).ok()
        assert "cannot take max_later" in answer


@pytest.mark.parametrize("user", [None, "student1"])
def test_garbled_and_oversized_requests_are_refused(victim, user):
    fds = Path(f"/proc/{status('student1')['supervisor_pid']}/fd")

    # Not the folders that it watches for a lack of room, which it opens when it has the time.
    def count():
        return sum(not os.path.isdir(fd) for fd in fds.iterdir())

    before = count()
    assert run(client("garble"), user=user).ok() == "0"
    wait_until(lambda: count() <= before, "the descriptors to be closed")


@pytest.mark.parametrize("user", [None, "student1"])
def test_stalled_clients_hold_up_nobody(victim, user):
    assert start(client("stall"), user=user).read_line() == "ready"
    assert status("student1")["state"] == "running"
    assert "MemoryError" in ssh("student1", "python3 -c 'bytearray(400 << 20)'").err
    assert ssh("student1", "seq 3 | sort | wc -l").ok() == "3"


def test_root_does_not_believe_a_users_own_supervisor(victim):
    uid, other = (pwd.getpwnam(user).pw_uid for user in ("staff1", "student2"))
    folder = f"/tmp/sandlock-{uid}"
    hold_run("--name=real", user="staff1")
    for file in (f"{uid}-fake", f"{other}-planted", f"{uid}", f"{uid}-\x1b[2J"):
        line = client("serve", f"{folder}/{uid}-real.sock", at=f"{folder}/{file}.sock")
        assert start(line, user="staff1").read_line() == "ready"
    run(["ln", "-s", socket_of("student1"), f"{folder}/{uid}-link.sock"], user="staff1").ok()
    run(["ln", "-s", folder, f"/tmp/sandlock-{other}"], user="staff1").ok()

    assert [(entry["user"], entry["name"]) for entry in sandlock_json("list")] == [
        ("staff1", r"\x1b[2J"),
        ("staff1", "fake"),
        ("staff1", "real"),
        ("student1", "student1"),
    ]
    assert status("staff1/fake")["memory_bytes"] > 1 << 50
    for command in (["list"], ["list", "--prometheus"], ["top"], ["status", "--all"]):
        assert "\x1b" not in sandlock(*command).ok()
