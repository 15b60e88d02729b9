"""network = "none", tcp_connect and tcp_bind. Every server here is the test's own, on loopback."""

import os
import socket
import threading

import pytest
from support import run, ssh, ssh_argv, start, wait_until
from support.calls import number
from support.walls import as_student, expect, hold, python, way_in

SERVE = """
import socket, sys
server = socket.create_server(("127.0.0.1", 8080))
print("ready")
while True:
    with server.accept()[0] as client:
        client.sendall(sys.argv[1].encode())
"""


@pytest.fixture
def ports():
    """Two servers on the host, each of which says hello."""

    def serve(server):
        try:
            while True:
                with server.accept()[0] as client:
                    client.sendall(b"hello")
        except OSError:
            server.close()

    servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
    for server in servers:
        threading.Thread(target=serve, args=[server], daemon=True).start()
    yield [server.getsockname()[1] for server in servers]
    for server in servers:
        server.shutdown(socket.SHUT_RDWR)


def connect(port, kind=""):
    return f"socket({kind}).connect(('127.0.0.1', {port}))"


def bind(port):
    return f"create_server(('127.0.0.1', {port})).close()"


def fetch(port, socks_to=None):
    """What the server behind that port says; nothing if a forwarder could not reach it."""
    with socket.create_connection(("127.0.0.1", port), timeout=30) as client:
        if socks_to:
            client.sendall(b"\4\1" + socks_to.to_bytes(2, "big") + b"\x7f\0\0\1\0")
        try:
            return client.makefile("rb").read()[8 if socks_to else 0 :].decode()
        except ConnectionResetError:
            return ""


def through_ssh(port):
    """What -L, -D and -W each get from that port."""
    login = hold("student1", "true", f"-L7001:127.0.0.1:{port}", "-D7002")
    got = [fetch(7001), fetch(7002, socks_to=port), as_student(None, f"-W127.0.0.1:{port}").out]
    login.finish()
    return got


@pytest.mark.parametrize("way", ["ssh", "su", "run"])
def test_none_leaves_only_a_loopback_of_its_own(policy, sshd, ports, way):
    confine = way_in(way, policy, sshd)
    expect(confine(network="host"), {connect(ports[0]): "ok"})
    shell = confine(network="none")
    own = f"s = create_server(('127.0.0.1', {ports[1]})); {connect(ports[1])}"
    expect(shell, {connect(ports[0]): "ECONNREFUSED", own: "ok"})
    assert shell("ip -brief link | cut -d' ' -f1").ok() == "lo"


def test_sys_shows_its_own_devices(policy):
    if run("ip link add probe0 type veth peer name probe1").status:
        pytest.skip("the kernel has no veth devices")
    try:
        policy.confine(network="host")
        assert "probe0" in as_student("ls /sys/class/net").ok()
        policy.confine(network="none", num_cpus=1)
        assert as_student("ls /sys/class/net; getconf _NPROCESSORS_ONLN").ok() == "lo\n1"
    finally:
        run("ip link delete probe0").ok()


def test_two_students_serve_on_one_port_and_each_reaches_their_own(policy):
    policy.confine(network="none")
    students = {"student1": 7001, "student2": 7002}
    for name, port in students.items():
        assert start(ssh_argv(name, python(SERVE, name))).read_line() == "ready"
        hold(name, "true", f"-L{port}:127.0.0.1:8080")
    assert [fetch(port) for port in students.values()] == list(students)
    expect(lambda line: ssh("student3", line), {connect(8080): "ECONNREFUSED"})


@pytest.mark.parametrize("way", ["container", "run-without-namespaces"])
def test_with_no_namespace_internet_sockets_are_refused(policy, sshd, way):
    shell = way_in(way, policy, sshd)(network="none")
    kinds = ["AF_INET", "AF_INET6", "AF_INET, SOCK_DGRAM"]
    expect(shell, {"socket(AF_UNIX)": "ok", **{f"socket({kind})": "EACCES" for kind in kinds}})
    # The kernel ignores the upper half of the family; so must the filter.
    assert shell(f"rawcall {number('socket')} {2 + (1 << 32)} 1 0").out.strip() == "EACCES"


@pytest.mark.parametrize("way", ["ssh", "container", "run"])
def test_port_rules(policy, sshd, ports, way):
    confine = way_in(way, policy, sshd)
    outcomes = {connect(ports[0]): "ok", connect(ports[1]): "EACCES", bind(7001): "ok"}
    expect(confine(tcp_connect=ports[:1]), outcomes)
    outcomes = {bind(7001): "ok", bind(7002): "EACCES", bind(0): "EACCES", connect(ports[1]): "ok"}
    expect(confine(tcp_bind=[7001]), outcomes)
    expect(
        confine(tcp_connect=[], tcp_bind=[]), {connect(ports[0]): "EACCES", bind(7001): "EACCES"}
    )


def test_a_range_of_ports(policy):
    policy.confine(tcp_bind="7000-65535")
    expect(as_student, {bind(6999): "EACCES", bind(7000): "ok", bind(65535): "ok"})


def test_nothing_gets_around_the_port_rules(policy, ports):
    address = f"('127.0.0.1', {ports[1]})"
    ring = ["io_uring_setup", "io_uring_enter", "io_uring_register"]
    policy.confine(allow_syscalls=ring)
    expect(as_student, {f"socket().sendto(b'x', MSG_FASTOPEN, {address})": "ok"})
    assert as_student("rawcall 425 0 0").out == run("rawcall 425 0 0", user="student1").out
    policy.confine(tcp_connect=ports[:1], allow_syscalls=ring)
    expect(
        as_student,
        {
            connect(ports[0], "AF_INET, SOCK_STREAM, IPPROTO_TCP"): "ok",
            "socket(AF_UNIX, SOCK_SEQPACKET)": "ok",
            "socket(AF_INET, SOCK_STREAM, IPPROTO_MPTCP)": "EPROTONOSUPPORT",
            "socket(AF_INET6, SOCK_STREAM, IPPROTO_MPTCP)": "EPROTONOSUPPORT",
            "socket(AF_INET, SOCK_STREAM, IPPROTO_SCTP)": "EPROTONOSUPPORT",
            "socket(AF_INET, SOCK_SEQPACKET)": "EPROTONOSUPPORT",
            f"socket().sendto(b'x', MSG_FASTOPEN, {address})": "ENOTSUP",
            f"socket().sendmsg([b'x'], [], MSG_FASTOPEN, {address})": "ENOTSUP",
        },
    )
    assert as_student("rawcall 425 0 0").out.strip() == "ENOSYS"


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="socketcall is i386's")
def test_32_bit_programs_meet_the_same_rules(policy):
    socketcall, plain, mptcp = "102 1 0", "359 2 1 0", "359 2 1 262"
    line = "; ".join(f"rawcall-32 {call}" for call in (socketcall, plain, mptcp))
    policy.confine()
    assert as_student(line).out.split()[:2] == ["EFAULT", "ok"]
    policy.confine(tcp_connect=[443])
    assert as_student(line).out.split() == ["ENOSYS", "ok", "EPROTONOSUPPORT"]


def test_forwarding_out_obeys_both(policy, ports):
    policy.confine(tcp_connect=ports[:1])
    assert through_ssh(ports[0]) == ["hello"] * 3
    assert through_ssh(ports[1]) == [""] * 3
    policy.confine(network="none")
    assert through_ssh(ports[0]) == [""] * 3


def test_forwarding_in_obeys_both(policy, ports):
    def forward(port):
        return ["-oExitOnForwardFailure=yes", f"-R{port}:127.0.0.1:{ports[0]}"]

    policy.confine(tcp_bind=[7001])
    login = hold("student1", "true", *forward(7001))
    assert wait_until(lambda: fetch(7001)) == "hello"
    login.finish()
    assert "forwarding failed" in as_student("sleep 5", *forward(7002)).err
    policy.confine(network="none")
    hold("student1", "true", *forward(7003))
    expect(as_student, {connect(7003): "ok"})
    expect(run, {connect(7003): "ECONNREFUSED"})


def test_a_kernel_without_port_rules_is_refused_by_name(policy, sshd):
    old = sshd(wrapper=["nolandlock"])
    policy.confine(tcp_bind=[7001])
    assert "cannot enforce tcp_bind" in as_student("true", old).text
    policy.confine(tcp_bind=[7001], best_effort=["tcp_bind"])
    expect(lambda line: as_student(line, old), {bind(7002): "ok"})
