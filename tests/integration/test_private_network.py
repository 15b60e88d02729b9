"""network = "private", and the lists in a run. Every server is the test's own."""

import contextlib
import os
import pwd
import signal
from pathlib import Path

import pytest
from support import processes, run, sandlock, sandlock_json, ssh, ssh_argv, start, supervisors
from support import wait_until
from support.network import DROPPED, FAR, HOST, MIRROR, MIRROR6, OK, OTHER, OTHER6, PROBE, REFUSED
from support.network import UNKNOWN, ask, campus_network, named, reaches, serve, tables
from support.walls import as_student, expect, hold, python, run_flags, way_in

GOOD, BAD = f"{MIRROR}:8001", f"{OTHER}:8001"
FILES = {"fs_writable": ["/home/student1"], "fs_base": "full"}
EXAMPLE = Path(__file__).parents[2] / "etc/examples/mirror-only.conf"
NOTEBOOK = """
import socket, sys
server = socket.create_server(("", 8888))
print("ready")
while True:
    with server.accept()[0] as client:
        client.sendall(sys.argv[1].encode())
"""


@pytest.fixture
def campus(files):
    with campus_network(files) as made:
        yield made


def relays():
    return named("pasta") + named("passt")


def nothing_is_left():
    wait_until(lambda: not relays() and not named("sandlock-"), "every process to end")


def confine_by(way, policy, sshd):
    if way == "root-run":
        return lambda **given: lambda line: sandlock("run", *run_flags(given), "bash", "-c", line)
    return way_in(way, policy, sshd)


@pytest.mark.parametrize("way", ["ssh", "run", "root-run"])
def test_there_is_a_way_out_and_the_loopback_of_the_host_is_closed(policy, sshd, campus, way):
    confine = confine_by(way, policy, sshd)
    outside = [GOOD, f"udp:{GOOD}", f"{FAR}:8001", f"[{MIRROR6}]:8001", f"{HOST}:8001"]
    closed = ["127.0.0.1:8001", "[::1]:8001", "udp:127.0.0.1:8001", "169.254.2.2:8001"]
    closed += [f"{MIRROR}:9", f"[{MIRROR6}]:9"]
    shell = confine(network="private")
    reaches(shell, {**dict.fromkeys(outside, OK), **dict.fromkeys(closed, REFUSED)})
    tied = "s = socket(); s.setsockopt(SOL_SOCKET, SO_BINDTODEVICE, b'eth0'); "
    tied += "s.bind(('169.254.2.1', 0)); "
    tied_udp = tied.replace("socket()", "socket(type=SOCK_DGRAM)")
    outcomes = {
        f"{tied_udp} s.sendto(b'?', ('{MIRROR}', 8001))": "ok",
        f"{tied_udp} s.sendto(b'?', ('127.0.0.1', 8001))": DROPPED,
        "socket(AF_PACKET, SOCK_RAW)": "EPERM",
    }
    expect(shell, outcomes)
    assert "not permitted" in shell("ip link set dev eth0 down").err
    nothing_is_left()


@pytest.mark.parametrize("way", ["ssh", "run"])
@pytest.mark.parametrize("server", ["10.77.0.53", "127.0.0.53"])
def test_it_composes_with_the_lists_and_names_resolve(policy, sshd, campus, way, server):
    campus.start_dns(server, mirror=MIRROR, other=OTHER)
    confine = way_in(way, policy, sshd)
    allowed = ["mirror.test:8001", f"[{MIRROR6}]:8001"]
    shell = confine(network="private", net_allow=allowed, **FILES)
    outcomes = {
        "mirror.test:8001": OK,
        "other.test:8001": UNKNOWN,
        BAD: REFUSED,
        f"udp:{BAD}": DROPPED,
    }
    reaches(shell, {**outcomes, f"[{MIRROR6}]:8001": OK, f"[{OTHER6}]:8001": REFUSED})
    expect(shell, {"s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname())": "ok"})
    shell = confine(network="private", net_allow=[*allowed, f"udp:{server}:53"])
    reaches(shell, {"mirror.test:8001": OK, "other.test:8001": REFUSED})
    assert tables() == []
    nothing_is_left()


SINK = """
import socket, sys, time
server = socket.create_server(("", 8003))
print("ready")
client, size = server.accept()[0], 0
while data := client.recv(1 << 20):
    size += len(data)
    time.sleep(float(sys.argv[1]))
print(size)
"""


@pytest.mark.parametrize("size, pause", [(512 << 20, "0"), (48 << 20, "0.005")])
def test_a_large_upload_arrives_whole(policy, campus, size, pause):
    policy.confine(network="private")
    sink = start(f"exec {campus.inside} {python(SINK, pause)}")
    assert sink.read_line() == "ready"
    job = start(ssh_argv("student1", f"head -c {size} /dev/zero > /dev/tcp/{MIRROR}/8003; cat"))
    assert sink.read_line() == str(size)
    job.finish().ok()


def test_each_student_has_the_same_port_and_reaches_only_their_own(policy, campus):
    policy.confine(network="private")
    students = {"student1": 7001, "student2": 7002}
    for name, port in students.items():
        assert start(ssh_argv(name, python(NOTEBOOK, name))).read_line() == "ready"
        hold(name, "true", f"-L{port}:127.0.0.1:8888")
        assert run(f"cat < /dev/tcp/127.0.0.1/{port}").ok() == name
    everywhere = dict.fromkeys(["127.0.0.1:8888", f"{HOST}:8888"], REFUSED)
    reaches(lambda line: ssh("student3", line), everywhere)
    reaches(lambda line: ssh("staff1", line), everywhere)
    answer = sandlock_json("explain", "student1", "--connect", "localhost:8001")
    assert (answer["connect"], answer["setting"]) == (False, "network")
    assert sandlock_json("explain", "student1", "--connect", GOOD)["connect"]


def test_the_relay_is_the_sandbox_s_and_outlasts_its_first_login(policy, campus):
    policy.confine(network="private", max_memory="256M", timeout="1h")
    first, second = hold("student1"), start(ssh_argv("student1", PROBE))
    assert ask(second, GOOD) == [OK]
    (relay,) = relays()
    assert relay.uid == pwd.getpwnam("student1").pw_uid and relay.status["NoNewPrivs"] == "1"
    assert os.readlink(f"/proc/{relay.pid}/ns/user") != os.readlink("/proc/self/ns/user")
    status = sandlock_json("status", "student1")
    assert f"'pid': {relay.pid}" in str(status) and not status["stale"]
    expect(lambda line: run(line, user="student1"), {f"open('/proc/{relay.pid}/mem')": "EACCES"})
    first.finish().ok()
    assert ask(second, GOOD) == [OK] and [process.pid for process in relays()] == [relay.pid]
    sandlock("stop", "student1").ok()
    assert not relays()
    nothing_is_left()


def test_the_relay_counts_against_the_budget(policy, campus):
    def room(network):
        policy.confine(network=network, max_processes=6)
        count = as_student("exec forks fill 18").ok().split()[0]
        nothing_is_left()
        return int(count)

    assert (room("none"), room("private")) == (6, 5)
    hold("student1")
    (relay,) = relays()
    resident = int(relay.status["RssAnon"].split()[0]) * 1024
    assert sandlock_json("status", "student1")["memory_bytes"] >= resident > 0


def test_a_relay_that_has_ended_is_replaced_at_the_next_login(policy, campus, syslog):
    policy.confine(network="private")
    job = start(ssh_argv("student1", PROBE))
    assert ask(job, GOOD) == [OK]
    os.kill(relays()[0].pid, signal.SIGKILL)
    syslog.wait("relay-exited")
    assert ask(job, GOOD) == ["ENETUNREACH"]
    reaches(as_student, {GOOD: OK})
    assert ask(job, GOOD) == [OK]


@pytest.mark.parametrize("victim", ["sandlock-superv", "sandlock-firewa"])
def test_the_relay_does_not_outlast_a_broken_sandbox(policy, campus, victim):
    policy.confine(network="private")
    hold("student1")
    os.kill(named(victim)[0].pid, signal.SIGKILL)
    wait_until(lambda: not processes("student1") and not supervisors(), "the sandbox to end")
    nothing_is_left()


@pytest.mark.parametrize("way", ["run", "root-run"])
def test_the_lists_of_a_run_bind_nothing_but_the_run(policy, sshd, campus, way):
    confine = confine_by(way, policy, sshd)
    outcomes = {GOOD: OK, BAD: REFUSED, "127.0.0.1:8001": OK, "127.0.0.1:8002": REFUSED}
    reaches(confine(net_allow=[GOOD, "localhost:8001"]), outcomes)
    user = "student1" if way == "run" else None
    job = start(["sandlock", "run", f"--net-deny={OTHER}", "sh", "-c", PROBE], user=user)
    assert ask(job, GOOD, BAD) == [OK, REFUSED]
    reaches(lambda line: run(line, user=user), {BAD: OK})


def test_a_run_inside_a_sandbox_is_refused_by_name(policy, campus):
    policy.confine()
    assert "cannot enforce net_deny" in as_student(f"sandlock run --net-deny={OTHER} true").err
    assert "cannot enforce network" in as_student("sandlock run --network=private true").err


def test_it_works_on_a_host_with_no_default_route(policy):
    serve("127.0.0.1")
    policy.confine(network="private")
    reaches(as_student, {"127.0.0.1:8001": REFUSED})
    shell = way_in("run", policy, None)(net_allow=["127.0.0.1:8001"])
    reaches(shell, {"127.0.0.1:8001": OK, "127.0.0.1:8002": REFUSED})


@contextlib.contextmanager
def away(path):
    os.rename(path, f"{path}.away")
    try:
        yield
    finally:
        os.rename(f"{path}.away", path)


def test_what_is_missing_is_named_with_the_fix(policy, files, campus):
    def refused(fix):
        for result in as_student("echo ran"), sandlock("check"):
            assert result.status and "cannot enforce network" in result.text and fix in result.text

    policy.confine(network="private")
    with away("/dev/net/tun"):
        refused("modprobe tun")
        run("cp -a /dev/net/tun.away /dev/net/tun && chmod 600 /dev/net/tun").ok()
        refused("chmod 666")
    with away("/usr/bin/pasta"):
        refused("install the package passt")
        policy.confine(network="private", net_allow=[GOOD], best_effort=["network"])
        reaches(as_student, {GOOD: OK, BAD: REFUSED})
        policy.confine(network="private", best_effort=["network"])
        assert "is allowed" in sandlock("explain", "student1", "--connect", "127.0.0.1:80").ok()
    assert "is refused" in sandlock("explain", "student1", "--connect", "127.0.0.1:80").ok()


def test_the_example(policy, files, campus):
    files.append("/etc/hosts", f"{MIRROR} mirror.example.edu\n")
    run("groupadd mirror-only && usermod -aG mirror-only student1").ok()
    policy.write(EXAMPLE.read_text())
    repository = "git init -q /srv/course && git -C /srv/course -c user.name=a -c user.email=a@b "
    run(
        f"{repository} commit -qm first --allow-empty && git -C /srv/course update-server-info"
    ).ok()
    start(f"exec {campus.inside} python3 -m http.server -d /srv -b 0.0.0.0 80")
    wait_until(lambda: not run(f": < /dev/tcp/{MIRROR}/80").status, "the mirror")
    clone = "git clone -q http://{}/course/.git && git -C course log --format=%s"
    as_student(clone.format(OTHER)).fails(f"Failed to connect to {OTHER}")
    assert run(clone.format(OTHER), user="staff1").ok() == "first"
    assert as_student(clone.format("mirror.example.edu")).ok() == "first"
