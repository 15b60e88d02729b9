"""A campus beyond the throwaway host: one more namespace, whose servers are the tests' own."""

import contextlib
import signal
from pathlib import Path

import pytest

from .commands import run, start, wait_until
from .processes import all_processes
from .walls import python

HOST = "10.77.0.1"
MIRROR, OTHER, FAR, DNS = "10.77.0.2", "10.77.0.3", "10.78.0.2", "10.77.0.53"
MIRROR6, OTHER6 = "fd77::2", "fd77::3"
PORTS = (8001, 8002)
NAMES = Path("/run/campus.hosts")

# Every address and port greets a connection, and answers a datagram.
_SERVE = f"""
import select, socket, sys
sockets = []
for host in sys.argv[1:]:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in {PORTS}:
        sockets += [socket.create_server((host, port), family=family)]
        sockets += [socket.socket(family, socket.SOCK_DGRAM)]
        sockets[-1].bind((host, port))
print("ready")
while True:
    for ready in select.select(sockets, [], [])[0]:
        if ready.type == socket.SOCK_DGRAM:
            ready.sendto(b"hello", ready.recvfrom(9)[1])
        else:
            with ready.accept()[0] as client:
                client.send(b"hello")
"""

# For each line of destinations, a line of outcomes.
_PROBE = """
import errno, socket, sys
def attempt(target):
    kind = socket.SOCK_DGRAM if target.startswith("udp:") else socket.SOCK_STREAM
    host, port = target.removeprefix("udp:").rsplit(":", 1)
    try:
        family, *_, address = socket.getaddrinfo(host.strip("[]"), port, type=kind)[0]
        with socket.socket(family, kind) as client:
            client.settimeout(10)
            client.connect(address)
            if kind == socket.SOCK_DGRAM:
                client.send(b"?")
            return "ok" if client.recv(9) == b"hello" else "empty"
    except socket.gaierror:
        return "unknown"
    except OSError as error:
        return errno.errorcode.get(error.errno, "hung")
for line in sys.argv[1:] or sys.stdin:
    print(*map(attempt, line.split()))
"""
PROBE = python(_PROBE)
OK, REFUSED, DROPPED, UNKNOWN = "ok", "ECONNREFUSED", "EPERM", "unknown"


def reaches(shell, outcomes):
    """Tries each HOST:PORT or udp:HOST:PORT through shell(line)."""
    got = shell(python(_PROBE, " ".join(outcomes))).ok().split()
    assert dict(zip(outcomes, got)) == outcomes


def ask(job, *targets):
    """The outcomes in a job that runs PROBE."""
    job.send_line(" ".join(targets))
    return job.read_line().split()


def serve(*addresses, prefix=""):
    assert start(f"exec {prefix} {python(_SERVE, *addresses)}").read_line() == "ready"


def named(name):
    return [process for process in all_processes() if process.name.startswith(name)]


def tables():
    return run(["nft", "list", "tables"]).ok().split()[2::3]


class Campus:
    def __init__(self, files, pid):
        self.files, self.inside = files, f"nsenter -n -t {pid}"

    def start_dns(self, address=DNS, **names):
        """A name server for NAME.test, which asks nobody else. The host is set to use it."""
        self.files.write("/etc/resolv.conf", f"nameserver {address}\n")
        self.files.write(NAMES, "".join(f"{ip} {name}.test\n" for name, ip in names.items()))
        options = "-k -C/dev/null --no-resolv --no-hosts --bind-interfaces --pid-file= --local=/#/"
        where = "" if address.startswith("127.") else self.inside
        self.dns = start(f"exec {where} dnsmasq {options} -H{NAMES} --listen-address={address}")
        wait_until(lambda: f"{address}:53" in run(f"{where} ss -lun").ok(), "the name server")

    def rename(self, **names):
        NAMES.write_text("".join(f"{ip} {name}.test\n" for name, ip in names.items()))
        self.dns.send_signal(signal.SIGHUP)
        for name, ip in names.items():
            wait_until(lambda: ip in run(["getent", "ahosts", f"{name}.test"]).out, "the change")


@contextlib.contextmanager
def campus_network(files):
    """The host's default routes lead there, and nothing leads further."""
    if "default" in run("ip route; ip -6 route").ok():
        pytest.skip("this host has a way out already")
    holder = start(["unshare", "-n", "sh", "-c", "echo ready; exec cat"])
    assert holder.read_line() == "ready"
    campus = Campus(files, holder.pid)
    if run(f"ip link add name uplink type veth peer name campus netns {holder.pid}").status:
        pytest.skip("the kernel has no veth devices")

    def configure(device, four, six, routes, prefix=""):
        lines = [f"address add {address}/24 dev {device}" for address in four]
        lines += [f"address add {address}/64 dev {device} nodad" for address in six]
        lines += ["link set dev lo up", f"link set dev {device} up"]
        lines += [f"route add default via {gateway}" for gateway in routes]
        run(f"{prefix} ip -batch -", input="\n".join(lines) + "\n").ok()

    try:
        six = [MIRROR6, OTHER6, "fe80::2"]
        configure("campus", [MIRROR, OTHER, FAR, DNS], six, [], campus.inside)
        configure("uplink", [HOST], ["fd77::1", "fe80::3"], [MIRROR, MIRROR6])
        serve(MIRROR, OTHER, FAR, MIRROR6, OTHER6, prefix=campus.inside)
        serve("127.0.0.1", "::1", HOST)
        yield campus
    finally:
        run("ip link delete dev uplink").ok()
