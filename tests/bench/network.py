"""What the address rules and the private network cost. Every server is the benchmark's own."""

import argparse
import json
import shlex
import time
from statistics import median

import host
from contenders import time_command
from rounds import added, heading, ms, ratio, row, take_turns, verdict
from support import Process, run, start, supervisors, wait_until
from support.commands import Job
from support.config import Files
from support.network import MIRROR, campus_network, named

ADDRESSES = ["127.0.0.1:5201", "10.0.0.0/8", "[2001:db8::1]:443", "udp:10.0.0.53:53"]
PASTA = "pasta -f -q --config-net -t none -u none -T none -U none --no-map-gw --".split()
# As in a sandbox. Without it, Debian 12's pasta does not finish the upload.
PASTA += ["sh", "-c", 'echo 4096 16384 131072 > /proc/sys/net/ipv4/tcp_wmem && exec "$@"', "sh"]
RUNUSER = ["/usr/sbin/runuser", "-u"]


def start_server(prefix: str = "") -> Job:
    server = start(f"exec {prefix} iperf3 --server --logfile /dev/null")
    wait_until(lambda: ":5201" in run(f"{prefix} ss -ltn").ok(), "iperf3")
    return server


def gigabits(prefix: list[str], address: str, size: str) -> float:
    # The server takes one client at a time, and a moment between two.
    time.sleep(0.1)
    argv = [*prefix, "iperf3", "--json", "-c", address, "-n", size]
    report = json.loads(run(argv, cwd="/").ok())
    if "error" in report:
        raise SystemExit(f"{shlex.join(argv)}: {report['error']}")
    return float(report["end"]["sum_received"]["bits_per_second"]) / 1e9


def loopback(rounds: int) -> None:
    """An account with rules here, and in a namespace with no table: the two take turns."""
    bare = start("exec unshare -n sh -c 'ip link set lo up; echo ready; exec cat'")
    bare.read_line()
    twin = start("exec unshare -n sh -c 'ip link set lo up; echo ready; exec cat'")
    twin.read_line()
    places = {"no rules": bare.pid, "control": twin.pid, "rules": 1}
    servers = [start_server(f"nsenter -n -t {pid}") for pid in places.values()]
    become = "setpriv --reuid=pupil0 --regid=100 --clear-groups"
    if run(f"{become} bash -c ': < /dev/tcp/127.0.0.1/22'").status == 0:
        raise SystemExit("the rules do not bind")

    def measure(place: str) -> float:
        return gigabits(shlex.split(f"nsenter -n -t {places[place]} {become}"), "127.0.0.1", "2G")

    samples = take_turns(places, measure, rounds)
    heading("TCP over loopback", "Median", "Ratio", "Goal")
    for place, taken in samples.items():
        share = ratio(taken, samples["no rules"])
        goal = verdict(1 - share, 0.02, "0.98x") if place == "rules" else ""
        row(place, f"{median(taken):.1f} Gbit/s", f"{share:.3f}x", goal)
    for job in [*servers, bare, twin]:
        job.kill()


def logins(rounds: int) -> None:
    kinds = {
        "no rules": {},
        "addresses": {"net_allow": ADDRESSES},
        "addresses and a name": {"net_allow": [*ADDRESSES, "localhost:80"]},
        "a private network": {"network": "private"},
    }
    others = len(supervisors())

    def measure(kind: str) -> float:
        host.write_policy(**kinds[kind])
        took = time_command([*RUNUSER, "student1", "--", "true"])
        wait_until(lambda: len(supervisors()) == others, "the sandbox to end")
        return took

    samples = take_turns(kinds, measure, rounds)
    heading("A first login", "Median", "Added", "Goal")
    for kind, taken in samples.items():
        more = added(taken, samples["no rules"])
        goal = verdict(more, 0.002, "2 ms") if kind.startswith("addresses") else ""
        row(kind, ms(median(taken)), ms(more, "+"), goal)


def relays() -> list[Process]:
    return named("pasta") + named("passt")


def private(rounds: int, inside: str) -> None:
    host.write_policy(network="private")
    server = start_server(inside)
    become = "setpriv --reuid=student1 --regid=student1 --clear-groups".split()
    ways = {"bare pasta": [*become, *PASTA], "sandlock": [*RUNUSER, "student1", "--"]}
    samples = take_turns(ways, lambda way: gigabits(ways[way], MIRROR, "1G"), rounds)
    heading("A private network", "TCP out", "Ratio", "PSS of the relay", "PSS of its firewall")
    for way, prefix in ways.items():
        wait_until(lambda: not relays() and not supervisors(), "the last relay to end")
        line = f"iperf3 -c {MIRROR} -n 1G > /dev/null && echo done && exec cat"
        job = start([*prefix, "sh", "-c", line], cwd="/")
        job.read_line()
        sizes = [f"{host.pss_kib(found)} KiB" for found in (relays(), named("sandlock-firewa"))]
        job.finish()
        share = ratio(samples[way], samples["bare pasta"])
        row(way, f"{median(samples[way]):.1f} Gbit/s", f"{share:.2f}x", *sizes)
    server.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, help="replaces each table's own count")
    parser.add_argument("--accounts", type=int, default=300, help="whose rules are loaded")
    options = parser.parse_args()
    host.require_throwaway()
    print(f"{host.describe()}; the rules of {options.accounts} accounts")
    host.write_policy(net_allow=ADDRESSES)
    held = [host.hold_login(name) for name in host.add_students(options.accounts)]
    loopback(options.rounds or 31)
    with campus_network(Files()) as campus:
        logins(options.rounds or 101)
        host.end_logins(held)
        private(options.rounds or 11, campus.inside)


if __name__ == "__main__":
    main()
