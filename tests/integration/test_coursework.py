"""A sample of the jobs that `make compat` does under the class policy and unconfined."""

import pytest
from support.coursework import CLASS_POLICY, do_job


@pytest.mark.parametrize("name", ["gcc", "python3", "gdb", "git", "tmux", "man", "dpkg"])
def test_it_gives_the_same_result(files, name):
    files.write("/etc/sandlock.d/student.conf", CLASS_POLICY.read_text())
    assert do_job("student1", name) == do_job("staff1", name)
