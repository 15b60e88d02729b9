"""The virtual machine is the server that it stands for."""

from pathlib import Path

from support import run, ssh
from support.hosts import MARK, PROBE, confined


def test_a_login_is_a_logind_session():
    assert "/session-" in ssh("staff1", "cat /proc/self/cgroup").ok()
    assert run("systemctl is-active ssh").ok() == "active"


def test_there_is_only_cgroup_v2_and_no_outside_network():
    assert run("findmnt -n -o FSTYPE -t cgroup,cgroup2").ok() == "cgroup2"
    assert [path.name for path in Path("/sys/class/net").iterdir()] == ["lo"]


def test_the_package_confines_whom_the_policy_names(policy):
    policy.confine(max_open_files=MARK)
    assert confined(ssh("student1", PROBE).ok())
    assert not confined(ssh("staff1", PROBE).ok())


def test_the_policy_binds_after_a_reboot(policy, reboot):
    if not reboot.done:
        policy.confine(max_open_files=MARK)
        Path("/run/before").touch()
        reboot()
    assert not Path("/run/before").exists()
    assert confined(ssh("student1", PROBE).ok())
