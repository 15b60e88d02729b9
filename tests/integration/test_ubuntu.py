"""What differs on Ubuntu: restricted user namespaces, and snaps. tests/vm loads the profiles."""

import os
from pathlib import Path

import pytest
from support import run, sandlock, sandlock_json, ssh
from support.advice import findings, why
from support.containers import class_policy, needs_containers
from support.findings import following, levels, matching
from support.ubuntu import SYSCTL, restrict_user_namespaces


@pytest.mark.parametrize("sysctl", [True, False])
def test_a_namespace_without_capabilities_is_found_and_named(files, sysctl):
    private = ["run", "--private-tmp", "8M", "--", "true"]
    assert levels("user namespaces") == {"ok"}
    sandlock(*private, user="staff1").ok()
    restrict_user_namespaces(files, sysctl)
    for user in ("root", "staff1"):
        (finding,) = matching("user namespaces", user=user)
        assert finding["level"] == "note" and SYSCTL in finding["fix"]
    assert Path(finding["fix"].split("`")[1].split()[2]).with_name("sandlock-run").is_file()
    refusal = sandlock(*private, user="staff1")
    refusal.fails(SYSCTL, 125)
    refusal.fails("the profile sandlock-run")
    sandlock("run", "--user", "staff1", "--report", "/dev/null", *private[1:], cwd="/").ok()


def test_a_run_that_needs_no_mount_has_its_other_walls(files):
    restrict_user_namespaces(files)
    line = "id -un; stat -c %U /usr; cat /etc/passwd > /dev/null; echo > ~/made"
    result = sandlock("run", "-m", "256M", "-r", "/usr", "--", "sh", "-c", line, user="staff1")
    assert result.out.split() == ["staff1", "root"]
    result.fails("made: Permission denied")


@pytest.mark.skipif(not os.path.exists("/dev/net/tun"), reason="the relay needs /dev/net/tun")
def test_logins_lose_nothing(files):
    os.chmod("/dev/net/tun", 0o666)
    class_policy(files, allow=(), network="private")
    restrict_user_namespaces(files)
    assert "eth0" in ssh("student1", "cat /proc/net/dev").ok()
    assert not levels("cannot enforce network")


@needs_containers
@pytest.mark.parametrize("sysctl", [True, False])
def test_containers_are_refused_without_their_profile(files, sysctl):
    class_policy(files)
    restrict_user_namespaces(files, sysctl)
    refusal = ssh("student1", "true")
    refusal.fails(SYSCTL)
    refusal.fails("without the profile sandlock-containers")
    assert levels(f"{SYSCTL}.*logins are refused") == {"problem"}
    assert SYSCTL in sandlock_json("explain", "student1")["containers_closed"]
    class_policy(files, add={"best_effort": ["allow"]})
    assert "profile sandlock-containers" in "".join(findings(why("unshare -r true")))


@needs_containers
def test_why_names_the_profile_with_its_rule(files):
    class_policy(files, allow=())
    assert "sandlock-containers" not in why("unshare -r true").err
    restrict_user_namespaces(files)
    why("unshare -r true").fails("first load the AppArmor profile sandlock-containers")


def test_snaps_are_named(files, policy):
    files.write("/usr/bin/snap", "#!/bin/sh\necho 'cannot start' >&2; exit 1\n", mode=0o755)
    files.keep("/snap/bin/hello")
    run("mkdir -p /snap/bin; ln -s /usr/bin/snap /snap/bin/hello").ok()
    assert not levels("snaps")
    for walls in ({}, {"fs_base": "full", "fs_writable": ["~"]}):
        policy.confine(max_processes=64, **walls)
        said = findings(why("/snap/bin/hello"))[-1]
        assert "snap /snap/bin/hello" in said and "privileged launcher" in said
    with following(
        "snaps .* do not start in a sandbox: hello$",
        "install those that the accounts need from a package, or in /usr/local",
    ):
        os.unlink("/snap/bin/hello")
        files.write("/usr/local/bin/hello", "#!/bin/sh\necho hi\n", mode=0o755)
    assert ssh("student1", "hello").ok() == "hi"
    assert "snap" not in why("no-such-program", env={"PATH": "/usr/bin:/snap/bin"}).err
