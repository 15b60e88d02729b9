"""The ways in that Debian 13 adds."""

import shutil

import pytest
from support import Terminal, run, sandlock_json, start
from support.hosts import MARK, PROBE, confined
from support.sandboxes import wait_gone


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"this release has no {program}")


@pytest.fixture(autouse=True)
def marked_policy(policy):
    policy.confine(max_open_files=MARK, max_processes=12, max_memory="128M", fs_writable=["~"])


@needs("run0")
def test_run0_confines():
    assert confined(run(["run0", "-u", "student1", "sh", "-c", PROBE]).ok())
    assert not confined(run(["run0", "-u", "staff1", "sh", "-c", PROBE]).ok())
    assert confined(Terminal(["run0", "-u", "student1", "sh", "-c", PROBE]).finish().ok())
    total, error = run("run0 -u student1 /usr/local/bin/forks fill 100").ok().split()
    assert int(total) <= 12 and error == "EAGAIN"
    wait_gone("student1")


# systemd's status for a service to which it could not give its capabilities.
EXIT_CAPABILITIES = 218


def test_a_service_with_a_pam_session_is_confined_and_holds_no_capability():
    service = "systemd-run --quiet --pipe -p PAMName=runuser -p User=student1"
    job = start(f"{service} sh -c 'grep CapPrm /proc/self/status; read line; {PROBE}'")
    assert job.read_line().split() == ["CapPrm:", "0" * 16]
    assert sandlock_json("status", "student1")["processes"] >= 1
    assert confined(job.finish("\n").ok())
    armed = run(f"{service} -p AmbientCapabilities=CAP_NET_RAW grep CapPrm /proc/self/status")
    assert armed.status == EXIT_CAPABILITIES or armed.out.split() == ["CapPrm:", "0" * 16]


@needs("sudo-rs")
def test_sudo_rs_confines():
    line = ["sh", "-c", PROBE]
    assert confined(run(["sudo-rs", "-u", "student1", *line], cwd="/").ok())
    assert confined(Terminal(["sudo-rs", "-u", "student1", *line], cwd="/").finish().ok())
    assert not confined(run(["sudo-rs", "-u", "staff1", *line], cwd="/").ok())
