"""The soft limits that a login brings with it."""

import pytest
from support import run


@pytest.mark.parametrize("flag, setting", [("u", "max_tasks"), ("n", "max_open_files")])
def test_a_soft_limit_is_never_raised(policy, flag, setting):
    policy.confine(**{setting: 500})
    show = f"ulimit -S{flag}; ulimit -H{flag}"
    for soft, wanted in ((150, "150"), (600, "500")):
        through_run = f"sandlock run --{setting.replace('_', '-')}=500 bash -c"
        for way in ("su student1 -c", through_run):
            got = run(f"ulimit -S{flag} {soft}; {way} '{show}'").ok().split()
            assert got == [wanted, "500"], way
