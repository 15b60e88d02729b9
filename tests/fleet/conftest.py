"""Three servers, and Debian's Ansible on the host that runs the tests."""

import os

import pytest

pytest.register_assert_rewrite("support", "fleet")

from fleet import Fleet, make_bare, package_file  # noqa: E402
from support.packages import unpacked  # noqa: E402


def pytest_sessionstart():
    if not os.path.exists("/run/sandlock-fleet"):
        raise pytest.UsageError("these tests rewrite four hosts: run `make test-fleet`")


@pytest.fixture(scope="session")
def bare(tmp_path_factory):
    """The servers have never had sandlock."""
    with unpacked("ansible-core"):
        package = package_file(tmp_path_factory.mktemp("package"))
        make_bare(package)
        yield Fleet(tmp_path_factory.mktemp("control"), package)


@pytest.fixture
def fleet(bare):
    """The role has installed the usual policy, and nobody is logged in."""
    bare.set_up()
    yield bare
    bare.end_logins()
