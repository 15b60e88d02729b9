"""Fixtures, and the clean-up after each test. docs/internals/testing.md describes them."""

import os

import pytest

pytest.register_assert_rewrite("support")

from support import all_processes, config, reset, run  # noqa: E402
from support.syslog import Syslog  # noqa: E402

# Fixtures and files that compile once for all their tests. Each is kept to one shard.
SHARED_BUILDS = ("deb", "test_install.py", "runtimes", "built_answers")


def pytest_sessionstart():
    if not os.path.exists("/run/sandlock-rig"):
        raise pytest.UsageError("these tests rewrite the host: run `make test-integration`")


def pytest_addoption(parser):
    parser.addoption(
        "--shard", default="1/1", metavar="K/N", help="run every Nth test, from the Kth"
    )


def pytest_collection_modifyitems(config, items):
    first, step = map(int, config.getoption("shard").split("/"))

    def place(index, item):
        names = {item.path.name, *item.fixturenames}
        return next((n for n, name in enumerate(SHARED_BUILDS) if name in names), index)

    items[:] = [item for i, item in enumerate(items) if place(i, item) % step == first - 1]


@pytest.fixture(scope="session")
def host_pids():
    return {process.pid for process in all_processes()}


@pytest.fixture(autouse=True)
def files(host_pids):
    """Undoes the test: its processes, its files, the accounts and the product's state."""
    files = config.Files()
    for path in (*reset.ACCOUNT_FILES, config.Policy.path):
        files.keep(path)
    yield files
    stuck = reset.end_processes(spared=host_pids)
    files.restore()
    reset.empty_folders()
    reset.make_homes()
    assert not stuck, "a supervisor outlived its sandbox"


@pytest.fixture(autouse=True)
def syslog():
    return Syslog()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and report.when == "call":
        lines = item.funcargs["syslog"].lines(r"^(?!.*(pam_env|pam_unix|Accepted|isconnect))")
        report.sections.append(("syslog", "\n".join(lines[-30:])))


@pytest.fixture
def policy(files):
    return config.Policy(files)


@pytest.fixture
def pam(files):
    return config.Pam(files)


@pytest.fixture
def sshd():
    return config.start_sshd


@pytest.fixture
def add_user():
    def add(name, *useradd_options):
        options = ["--create-home", "--no-log-init", "--shell=/bin/bash", "--password=*"]
        run(["useradd", *options, *useradd_options, name]).ok()
        return name

    return add
