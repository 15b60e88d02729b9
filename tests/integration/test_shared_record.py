"""Root enters only the namespaces and mounts that its own record lists for a sandbox."""

import os
import pwd
from pathlib import Path

import pytest
from support import run, sandlock, ssh
from support.sandboxes import echoes, hold

RECORDS = Path("/run/sandlock.shared")
CAUSE = "holds other namespaces or mounts than root gave it"


@pytest.mark.parametrize(
    "walls",
    [{}, {"private_tmp": "8M"}, {"network": "none"}, {"max_memory": "64M", "num_cpus": 1}],
    ids=["ipc", "tmp", "network", "shm"],
)
def test_what_differs_from_the_record_is_not_entered(policy, walls):
    """With another account's record in its place, all that a supervisor holds is foreign."""
    policy.confine(max_processes=20, **walls)
    job = hold("student1")
    (own,) = RECORDS.iterdir()
    assert ssh("student1", "echo in").ok() == "in"
    hold("student2")
    (other,) = set(RECORDS.iterdir()) - {own}
    own.write_bytes(other.read_bytes())

    ssh("student1", "echo in").fails(CAUSE)
    sandlock("reload").fails(CAUSE)
    assert echoes(job) and ssh("student2", "echo in").ok() == "in"
    sandlock("stop", "student1").ok()
    assert ssh("student1", "echo in").ok() == "in"


def test_a_sandbox_without_a_record_is_joined_only_at_a_socket_made_for_it(policy):
    policy.confine(private_tmp="8M")
    hold("student1")
    (record,) = RECORDS.iterdir()
    own, other = (pwd.getpwnam(name).pw_uid for name in ("student1", "student2"))
    socket = f"/run/sandlock/{own}.sock"
    record.unlink()

    os.chown(socket, other, -1)
    ssh("student1", "echo in").fails(f"{socket} was not made for this account's sandbox")
    assert not record.exists()
    os.chown(socket, own, -1)
    assert ssh("student1", "echo in").ok() == "in" and record.exists()


def test_a_supervisor_cannot_remove_a_record(policy):
    policy.confine(private_tmp="8M")
    hold("student1")
    (record,) = RECORDS.iterdir()
    as_supervisor = "setpriv --reuid=sandlock --regid=sandlock --clear-groups"
    run(f"{as_supervisor} rm -f {record}").fails("Permission denied")
    run(f"{as_supervisor} mv {RECORDS} /run/moved").fails("Permission denied")
    assert ssh("student1", "echo in").ok() == "in"
