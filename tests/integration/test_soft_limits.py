"""The soft limits that a login brings with it."""

import pytest
from support import run, ssh


@pytest.mark.parametrize("soft, wanted", [(150, "150"), (600, "500")])
def test_a_soft_limit_is_lowered_and_never_raised(policy, files, soft, wanted):
    show, both = "ulimit -Su; ulimit -Sn; ulimit -Hu; ulimit -Hn", [wanted, wanted, "500", "500"]
    files.write("/etc/security/limits.d/soft.conf", f"* soft nproc {soft}\n* soft nofile {soft}\n")
    policy.confine(max_tasks=500, max_open_files=500)
    assert ssh("student1", show).ok().split() == both
    confine = "sandlock run --max-tasks=500 --max-open-files=500"
    line = f"ulimit -Su {soft} -Sn {soft}; {confine} bash -c '{show}'"
    assert run(line, user="staff1").ok().split() == both
