"""The network's own processes under systemd, on a distribution's kernel and passt."""

from pathlib import Path

import pytest
from support import run, sandlock_json, ssh_argv, start, wait_until
from support.network import MIRROR, OK, OTHER, PROBE, REFUSED, ask, campus_network, named, tables
from support.sandboxes import CUT_OFF

GOOD, BAD = f"{MIRROR}:8001", f"{OTHER}:8001"


def cgroup_of(process):
    return Path(f"/proc/{process.pid}/cgroup").read_text()


@pytest.mark.parametrize("network, second_user", [("host", "student2"), ("private", "student1")])
def test_they_outlast_the_session_that_started_them(policy, files, network, second_user):
    files.append("/etc/hosts", f"{MIRROR} mirror.test\n")
    policy.confine(network=network, net_allow=["mirror.test:8001"], stop_grace=1)
    with campus_network(files):
        first = start(ssh_argv("student1", "echo $XDG_SESSION_ID; exec cat"))
        session = first.read_line()
        assert session.isalnum(), session
        second = start(ssh_argv(second_user, PROBE))
        assert ask(second, GOOD, BAD) == [OK, REFUSED]
        run(["loginctl", "terminate-session", session]).ok()
        assert first.wait(60) == CUT_OFF
        assert ask(second, GOOD, BAD) == [OK, REFUSED]
        for process in named("sandlock-firewa") + named("sandlock-names"):
            assert "/sandlock-" in cgroup_of(process)
        if network == "private":
            (relay,) = named("pas")
            assert "/work" in cgroup_of(relay)
            assert f"'pid': {relay.pid}" in str(sandlock_json("status", "student1"))
        second.finish().ok()
        wait_until(lambda: not named("sandlock-") and not named("pas"), "every process to end")
        assert (
            tables() == [] and not run("systemctl list-units --failed --no-legend 'sandlock*'").ok()
        )
