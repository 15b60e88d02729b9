"""Where net_allow leaves DNS closed, no question gets out, and the allowed names still resolve."""

import os
import signal
from pathlib import Path

import pytest
from support import run, sandlock, sandlock_json, ssh, ssh_argv, start, wait_until
from support.findings import mentioned
from support.images import make_system
from support.network import DNS, DROPPED, MIRROR, MIRROR6, OK, OTHER, PROBE, REFUSED, UNKNOWN
from support.network import ask, campus_network, named, reaches
from support.walls import as_student, expect, python, way_in

EXAMPLES = Path(__file__).parents[2] / "etc/examples"
CLOSED = {
    "private": {"network": "private"},
    "host": {"net_deny": ["*:53"]},
    "tree": {"network": "private", "fs_writable": ["~"], "fs_base": "full"},
}
SOCKETS = [
    "/run/nscd/socket",
    "/run/systemd/resolve/io.systemd.Resolve",
    "/run/avahi-daemon/socket",
    "/run/dbus/system_bus_socket",
]
# It stands in for those daemons, and hangs up on each caller.
DAEMONS = """
import os, select, socket, sys
servers = [socket.socket(socket.AF_UNIX) for _ in sys.argv[1:]]
for server, path in zip(servers, sys.argv[1:]):
    os.makedirs(os.path.dirname(path))
    server.bind(path)
    os.chmod(path, 0o666)
    server.listen()
print("ready")
while True:
    select.select(servers, [], [])[0][0].accept()[0].close()
"""


@pytest.fixture
def campus(files):
    with campus_network(files) as made:
        yield made


@pytest.fixture
def daemons():
    folders = [os.path.dirname(path) for path in SOCKETS]
    if any(map(os.path.exists, folders)):
        pytest.skip("this host runs one of the daemons that the test stands in for")

    def restart():
        run(["rm", "-rf", *folders]).ok()
        assert start(f"exec {python(DAEMONS, *SOCKETS)}").read_line() == "ready"

    restart()
    yield restart
    run(["rm", "-rf", *folders]).ok()
    run(["rmdir", "--ignore-fail-on-non-empty", "/run/systemd"]).ok()


def use_the_example(policy):
    run("groupadd mirror-only && usermod -aG mirror-only student1").ok()
    text = (EXAMPLES / "mirror-only.conf").read_text()
    policy.write(text.replace("mirror.example.edu", "mirror.test").replace(":443", ":8001"))


def connections(outcome):
    return {f"socket(AF_UNIX).connect('{path}')": outcome for path in SOCKETS}


@pytest.mark.parametrize("server, inside", [(DNS, DNS), ("127.0.0.53", "169.254.2.3")])
def test_the_mirror_is_the_only_way_out_of_the_example(policy, campus, server, inside):
    campus.start_dns(server, mirror=MIRROR, other=OTHER)
    use_the_example(policy)
    outcomes = {"mirror.test:8001": OK, "other.test:8001": UNKNOWN}
    reaches(as_student, {**outcomes, f"{inside}:53": REFUSED, f"udp:{inside}:53": DROPPED})
    reaches(lambda line: run(line, user="student1"), {"other.test:8001": OK})
    for target in f"{server}:53", f"udp:{server}:53", f"udp:{inside}:53":
        assert not sandlock_json("explain", "student1", "--connect", target)["connect"]
    assert sandlock_json("explain", "student1", "--connect", "mirror.test:8001")["connect"]
    assert not mentioned("DNS")
    assert as_student("getent hosts mirror.test").ok().split() == [MIRROR, "mirror.test"]
    expect(as_student, {"open('/etc/hosts', 'a')": "EACCES"})


@pytest.mark.parametrize("case", CLOSED)
def test_the_names_follow_their_addresses_in_every_login(policy, files, campus, case):
    campus.start_dns(mirror=MIRROR, other=OTHER)
    policy.confine(net_allow=["mirror.test:8001", "late.test"], **CLOSED[case])
    look = "while read name; do echo $(getent ahosts $name | awk '/STREAM/ { print $1 }'); done"
    first = start(ssh_argv("student1", look))
    assert ask(first, "mirror.test") == [MIRROR] and ask(first, "late.test") == []
    second = start(ssh_argv("student1", PROBE))
    assert ask(second, "mirror.test:8001", "other.test:8001") == [OK, UNKNOWN]
    campus.rename(mirror=OTHER, late=MIRROR6)
    files.append("/etc/hosts", "10.1.2.3 local.test\n")
    wait_until(lambda: len(named("sandlock-names")) == 1, "the first resolver to leave")
    os.kill(named("sandlock-names")[0].pid, signal.SIGHUP)
    wait_until(lambda: ask(first, "mirror.test") == [OTHER], "the new address")
    assert ask(first, "local.test") == ["10.1.2.3"]
    wait_until(lambda: ask(second, "mirror.test:8001", "late.test:8002") == [OK, OK], "the rules")


@pytest.mark.parametrize("way", ["ssh", "run"])
def test_no_daemon_asks_for_the_sandbox(policy, sshd, campus, daemons, way):
    campus.start_dns(mirror=MIRROR)
    confine = way_in(way, policy, sshd)
    for settings in {"network": "private", "net_allow": ["mirror.test"]}, {"net_allow": [MIRROR]}:
        expect(confine(**settings), connections("EACCES"))
    expect(confine(net_allow=["mirror.test", f"{DNS}:53"]), connections("ok"))


def test_a_daemon_that_restarts_stays_closed(policy, campus, daemons):
    campus.start_dns(mirror=MIRROR)
    use_the_example(policy)
    each = f"for s in {' '.join(SOCKETS)}; do test -S $s && echo open || echo closed; done"
    assert run(each, user="student1").ok().split() == ["open"] * len(SOCKETS)
    job = start(ssh_argv("student1", f"echo ready; read; {each}"))
    assert job.read_line() == "ready"
    daemons()
    assert job.finish("\n").ok().split() == ["closed"] * len(SOCKETS)


def test_a_list_that_allows_any_address_keeps_dns(policy, campus):
    campus.start_dns(mirror=MIRROR, other=OTHER)
    policy.confine(network="private", net_allow=["mirror.test", "tcp:*:8002"])
    reaches(as_student, {"other.test:8002": OK, "other.test:8001": REFUSED})
    assert "leaves DNS open" in sandlock("check").out


def test_the_example_laid_over_the_class_policy(policy, files, campus, daemons):
    campus.start_dns(mirror=MIRROR, other=OTHER)
    use_the_example(policy)
    files.write("/etc/sandlock.d/mirror-only.conf", policy.path.read_text())
    policy.write((EXAMPLES / "student.conf").read_text())
    outcomes = {"mirror.test:8001": OK, "other.test:8001": UNKNOWN, f"udp:{DNS}:53": DROPPED}
    reaches(as_student, outcomes)
    found = f"for s in {' '.join(SOCKETS)}; do test -S $s && echo $s; done; true"
    assert as_student(found).ok() == "" and SOCKETS[0] in ssh("student2", found).ok()


@pytest.mark.parametrize("walls", ["none", "tree", "root"])
def test_a_host_whose_resolv_conf_is_systemd_resolved_s(policy, files, campus, daemons, walls):
    stub = "/run/systemd/resolve/stub-resolv.conf"
    campus.start_dns("127.0.0.53", mirror=MIRROR, other=OTHER)
    run(f"mv /etc/resolv.conf {stub} && ln -s {stub} /etc/resolv.conf").ok()
    settings = {"root": make_system()} if walls == "root" else CLOSED.get(walls, {})
    settings = {**settings, "network": "private"}
    attempt = "for n in mirror other; do cat < /dev/tcp/$n.test/8001; done"
    policy.confine(net_allow=["mirror.test", OTHER], **settings)
    result = as_student(attempt)
    assert result.out == "hello" and "other.test: Temporary failure in name" in result.err
    policy.confine(net_allow=["mirror.test", OTHER, "127.0.0.53:53"], **settings)
    assert as_student(f"{attempt}; test -S {SOCKETS[0]}").ok() == "hello" * 2
