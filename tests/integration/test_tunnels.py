"""Address rules judge what an account sends, and not the packets that a tunnel wraps it in."""

import shutil

import pytest
from support import run, ssh, start
from support.network import DROPPED, HOST, MIRROR, MIRROR6, OK, REFUSED
from support.network import campus_network, reaches, serve
from support.walls import python

NEAR, BEHIND, CLOSED = "10.79.0.1", "10.79.0.2", "10.79.0.3"
SECRET = "enc cbc(aes) 0x" + "11" * 16 + " auth hmac(sha256) 0x" + "22" * 32


def device(kind):
    return [f"link add name tunnel type {kind}"]


def ipsec(wrapping=""):
    ways = (("{own}", "{far}", "out"), ("{far}", "{own}", "in"))
    lines = ["link add name tunnel type veth peer name unused"]
    for source, target, way in ways:
        ends = f"src {source} dst {target} proto esp"
        lines += [f"xfrm state add {ends} spi 7 mode tunnel {SECRET} {wrapping}"]
        lines += [f"xfrm policy add dst 10.79.0.0/24 dir {way} tmpl {ends} mode tunnel"]
    return lines


TUNNELS = {
    "vxlan": device("vxlan id 7 dstport 4789 local {own} remote {far}"),
    "vxlan-ipv6": device("vxlan id 7 dstport 4789 local {own6} remote {far6}"),
    "geneve": device("geneve id 7 remote {far}"),
    "gre": device("gre local {own} remote {far}"),
    "ipip": device("ipip local {own} remote {far}"),
    "ipsec": ipsec(),
}


@pytest.fixture
def campus(files):
    with campus_network(files) as made:
        yield made
    run("ip link delete dev tunnel; ip xfrm state flush; ip xfrm policy flush")


def connect(campus, lines):
    ends = (
        ("", {"own": HOST, "far": MIRROR, "own6": "fd77::1", "far6": MIRROR6}, [NEAR]),
        (
            campus.inside,
            {"own": MIRROR, "far": HOST, "own6": MIRROR6, "far6": "fd77::1"},
            [BEHIND, CLOSED],
        ),
    )
    for prefix, names, addresses in ends:
        made = run(f"{prefix} ip -batch -", input="\n".join(lines).format(**names) + "\n")
        if "Unknown device type" in made.err or "not found" in made.err:
            pytest.skip(f"this kernel lacks the tunnel: {made.err.splitlines()[0]}")
        made.ok()
        for address in addresses:
            run(f"{prefix} ip address add {address}/24 dev tunnel").ok()
        run(f"{prefix} ip link set dev tunnel up").ok()
    serve(BEHIND, CLOSED, prefix=campus.inside)


def assert_only_what_is_behind_is_open(policy):
    outcomes = {f"{BEHIND}:8001": OK, f"udp:{BEHIND}:8001": OK}
    for closed in (CLOSED, MIRROR, f"[{MIRROR6}]"):
        outcomes |= {f"{closed}:8001": REFUSED, f"udp:{closed}:8001": DROPPED}
    outcomes |= {f"udp:{MIRROR}:{port}": DROPPED for port in (4789, 4500, 6081, 51820)}
    for rules in ({"net_allow": [BEHIND]}, {"net_deny": [CLOSED, MIRROR, MIRROR6]}):
        policy.confine(**rules)
        reaches(lambda line: ssh("student1", line), outcomes)


@pytest.mark.parametrize("kind", TUNNELS)
def test_an_address_behind_a_tunnel_is_reached_and_its_end_is_not(policy, campus, kind):
    connect(campus, TUNNELS[kind])
    assert_only_what_is_behind_is_open(policy)


def test_ipsec_in_udp(policy, campus):
    connect(campus, ipsec("encap espinudp 4500 4500 0.0.0.0"))
    unwrap = python(
        "import socket; end = socket.socket(type=socket.SOCK_DGRAM); end.bind(('', 4500));"
        " end.setsockopt(socket.SOL_UDP, 100, 2); print('ready'); input()"
    )
    for prefix in ("", campus.inside):
        assert start(f"exec {prefix} {unwrap}").read_line() == "ready"
    assert_only_what_is_behind_is_open(policy)


def test_wireguard(policy, campus, files):
    connect(campus, device("wireguard"))
    if not shutil.which("wg"):
        pytest.skip("wireguard-tools is not installed")
    keys = [run("wg genkey").ok() for _ in range(2)]
    for prefix, own, other, far in (("", *keys, MIRROR), (campus.inside, *keys[::-1], HOST)):
        files.write("/run/tunnel.key", own, 0o600)
        peer = f"peer {run('wg pubkey', input=other).ok()} endpoint {far}:51820"
        own = "listen-port 51820 private-key /run/tunnel.key"
        run(f"{prefix} wg set tunnel {own} {peer} allowed-ips 10.79.0.0/24").ok()
    assert_only_what_is_behind_is_open(policy)
