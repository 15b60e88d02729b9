"""net_allow and net_deny on the host's network. Every server is the test's own."""

import json
import os
import pwd
import signal
import socket
from pathlib import Path

import pytest
from support import processes, run, sandlock, sandlock_json, ssh, ssh_argv, start, supervisors
from support import wait_until
from support.findings import mentioned
from support.hosts import HOSTS
from support.network import DNS, DROPPED, FAR, MIRROR, MIRROR6, OK, OTHER, OTHER6, PROBE, REFUSED
from support.network import UNKNOWN, ask, campus_network, named, reaches, tables
from support.walls import as_student, expect, hold

FIREWALL = "sandlock-firewa"
GOOD, BAD = f"{MIRROR}:8001", f"{OTHER}:8001"


@pytest.fixture
def campus(files):
    with campus_network(files) as made:
        yield made


def prober(user="student1"):
    return start(ssh_argv(user, PROBE))


def explained(target, user="student1"):
    return sandlock_json("explain", user, "--connect", target)


def nothing_is_left():
    wait_until(lambda: not supervisors() and not named("sandlock-"), "every process to end")
    assert tables() == [] and os.listdir("/run/sandlock") == []


CASES = {
    "allow": (
        {
            "net_allow": [
                GOOD,
                f"udp:{OTHER}:8002",
                "tcp:10.78.0.0/16:8002-8010",
                f"[{MIRROR6}]:8002",
                "localhost:8002",
            ]
        },
        {
            GOOD: OK,
            f"udp:{GOOD}": OK,
            f"{MIRROR}:8002": REFUSED,
            f"udp:{MIRROR}:8002": DROPPED,
            f"udp:{OTHER}:8002": OK,
            f"{OTHER}:8002": REFUSED,
            f"{FAR}:8002": OK,
            f"{FAR}:8001": REFUSED,
            f"udp:{FAR}:8002": DROPPED,
            f"[{MIRROR6}]:8002": OK,
            f"udp:[{MIRROR6}]:8002": OK,
            f"[{OTHER6}]:8002": REFUSED,
            f"udp:[{OTHER6}]:8002": DROPPED,
            f"[::ffff:{MIRROR}]:8001": OK,
            f"[::ffff:{OTHER}]:8001": REFUSED,
            "127.0.0.1:8002": OK,
            "127.0.0.1:8001": REFUSED,
            "[::1]:8001": REFUSED,
        },
    ),
    "deny": (
        {"net_deny": [f"::ffff:{OTHER}", "fd77::3/128", "127.0.0.0/8", "udp:*:8002"]},
        {
            GOOD: OK,
            BAD: REFUSED,
            f"udp:{BAD}": DROPPED,
            f"[::ffff:{OTHER}]:8001": REFUSED,
            f"[{MIRROR6}]:8001": OK,
            f"[{OTHER6}]:8001": REFUSED,
            "0.0.0.0:8001": REFUSED,
            "[::1]:8001": OK,
            f"{MIRROR}:8002": OK,
            f"udp:{MIRROR}:8002": DROPPED,
        },
    ),
    "deny-wins": (
        {"net_allow": ["0.0.0.0/0", BAD], "net_deny": [OTHER]},
        {GOOD: OK, BAD: REFUSED, f"[{MIRROR6}]:8001": REFUSED},
    ),
    "empty": ({"net_allow": []}, {GOOD: REFUSED, "udp:127.0.0.1:8001": DROPPED}),
    "ports": (
        {"net_allow": [MIRROR], "tcp_connect": [8001]},
        {GOOD: OK, BAD: REFUSED, f"{MIRROR}:8002": "EACCES", f"udp:{MIRROR}:8002": OK},
    ),
    "none": ({"network": "none", "net_allow": [GOOD]}, {GOOD: "ENETUNREACH"}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_lists_bind_one_account_and_explain_agrees(policy, campus, case):
    settings, outcomes = CASES[case]
    policy.confine(**settings)
    login = hold("student1")
    reaches(as_student, outcomes)
    reaches(lambda line: run(line, user="staff1"), dict.fromkeys(outcomes, OK))
    said = {target: explained(target)["connect"] for target in outcomes}
    assert said == {target: outcome == OK for target, outcome in outcomes.items()}
    login.finish()
    nothing_is_left()


@pytest.mark.parametrize("host", ["su", "cron"])
def test_other_ways_in(policy, files, campus, host):
    policy.confine(net_allow=[GOOD])
    reaches(lambda line: HOSTS[host](files, "student1", line), {GOOD: OK, BAD: REFUSED})


def forwarded(address):
    """What -L, -D and -W each get from port 8001 there."""

    def fetch(port, request=b""):
        with socket.create_connection(("127.0.0.1", port), timeout=30) as client:
            client.sendall(request)
            try:
                return client.makefile("rb").read()[8 if request else 0 :].decode()
            except ConnectionResetError:
                return ""

    login = hold("student1", "true", f"-L7001:{address}:8001", "-D7002")
    socks = b"\4\1" + (8001).to_bytes(2, "big") + socket.inet_aton(address) + b"\0"
    got = [fetch(7001), fetch(7002, socks), as_student(None, f"-W{address}:8001").out]
    login.finish()
    return got


@pytest.mark.parametrize("network", ["host", "private"])
def test_forwarding_obeys_them(policy, campus, network):
    policy.confine(net_allow=[GOOD], network=network)
    assert forwarded(MIRROR) == ["hello"] * 3
    assert forwarded(OTHER) == forwarded("127.0.0.1") == [""] * 3


def test_other_protocols_are_no_way_around(policy):
    policy.confine(net_deny=[OTHER])
    mptcp = "socket(AF_INET, SOCK_STREAM, IPPROTO_MPTCP)"
    expect(as_student, {"socket()": "ok", mptcp: "EPROTONOSUPPORT"})


def test_a_server_of_the_account_still_answers(policy):
    policy.confine(net_allow=[])
    code = "import socket; s = socket.create_server(('', 8003)); print('ready'); "
    job = start(ssh_argv("student1", f"python3 -uc \"{code} s.accept()[0].send(b'hello')\""))
    assert job.read_line() == "ready"
    reaches(run, {"127.0.0.1:8003": OK})


def test_accounts_share_one_hook_and_leave_one_by_one(policy, campus):
    policy.rules(
        {"users": ["student1"], "net_allow": [GOOD]}, {"users": ["student2"], "net_allow": [BAD]}
    )
    first, second = prober(), prober("student2")
    assert ask(first, GOOD, BAD) == [OK, REFUSED] and ask(second, GOOD, BAD) == [REFUSED, OK]
    assert run("nft list ruleset").ok().count("hook output") == 1
    uid = pwd.getpwnam("student1").pw_uid
    chain = f"uid_{uid}"
    assert f"{uid} : goto {chain}" in run("nft list ruleset").ok()
    first.finish().ok()
    wait_until(lambda: chain not in run("nft list ruleset").ok(), "the account's rules to go")
    reaches(lambda line: run(line, user="student1"), {BAD: OK})
    assert ask(second, GOOD, BAD) == [REFUSED, OK]
    second.finish().ok()
    nothing_is_left()


def test_logins_that_race_to_start_and_to_leave_the_firewall_all_get_their_rules(policy):
    policy.confine(net_deny=["127.0.0.1:22"])
    attempt = "true < /dev/tcp/127.0.0.1/22"
    loop = f"for i in {{1..12}}; do runuser -u $0 -- bash -c '{attempt}'; done"
    jobs = [start(["bash", "-c", loop, f"student{n}"], cwd="/") for n in (1, 2, 3)]
    assert [job.finish().err.count("connect: Connection refused") for job in jobs] == [12] * 3
    assert run(attempt, user="staff1").ok() == ""
    nothing_is_left()


def test_the_newest_login_brings_the_policy_to_the_whole_account(policy, campus):
    policy.confine()
    early = prober()
    assert ask(early, GOOD, BAD) == [OK, OK] and not named(FIREWALL) and not tables()
    policy.confine(net_allow=[GOOD])
    as_student("true").ok()
    assert ask(early, GOOD, BAD) == [OK, REFUSED]
    policy.confine()
    reaches(as_student, {GOOD: OK, BAD: OK})


def test_they_and_the_firewall_of_the_site_leave_each_other_alone(policy, campus):
    site = f"""flush ruleset
    table inet site {{
        chain output {{ type filter hook output priority 0; ip daddr {FAR} reject with tcp reset; }}
        chain input {{ type filter hook input priority 0; ct state invalid drop; }}
    }}\n"""
    policy.confine(net_allow=[GOOD, FAR])
    job = prober()
    assert ask(job, GOOD, BAD, f"{FAR}:8001") == [OK, REFUSED, OK]
    try:
        run("nft -f -", input=site).ok()
        assert ask(job, GOOD, BAD, f"{FAR}:8001") == [OK, REFUSED, REFUSED]
        job.finish().ok()
        wait_until(lambda: tables() == ["site"], "only the site's table")
    finally:
        run("nft flush ruleset").ok()


@pytest.mark.parametrize("victim", [FIREWALL, "sandlock-superv"])
def test_the_rules_outlast_every_process_of_the_sandbox(policy, campus, victim):
    policy.confine(net_allow=[GOOD], stop_grace=1)
    loop = f"trap '' HUP TERM; exec 2> /dev/null; until : < /dev/tcp/{OTHER}/8001; do"
    job = start(ssh_argv("student1", f"{loop} ((++n == 99)) && echo on; done; echo > escaped"))
    assert job.read_line() == "on"
    os.kill(named(victim)[0].pid, signal.SIGKILL)
    wait_until(lambda: not processes("student1") and not supervisors(), "the sandbox to end")
    assert not Path("/home/student1/escaped").exists()
    reaches(as_student, {GOOD: OK, BAD: REFUSED})
    nothing_is_left()


def test_only_the_firewall_has_the_capability_and_it_reads_no_names(policy, campus):
    campus.start_dns(mirror=MIRROR)
    policy.confine(net_allow=["mirror.test"])
    hold("student1")
    (firewall,), (resolver,) = named(FIREWALL), named("sandlock-names")
    assert int(firewall.status["CapPrm"], 16) == 1 << 12 and firewall.uid != 0
    assert int(resolver.status["CapPrm"], 16) == 0 and resolver.uid != 0
    assert "not permitted" in run(f"kill -0 {resolver.pid}", "nobody", cwd="/").err
    run(f"kill -0 {resolver.pid}").ok()
    assert "getaddrinfo" not in run(["nm", "-D", f"/proc/{firewall.pid}/exe"]).ok()
    for process in named("sandlock-superv") + named("sandlock-keeper"):
        assert not int(process.status["CapPrm"], 16) & 1 << 12
        assert "nftnl" not in Path(f"/proc/{process.pid}/maps").read_text()
    (path,) = Path("/run/sandlock").glob("firewall*")
    expect(as_student, {f"socket(AF_UNIX, SOCK_SEQPACKET).connect('{path}')": "EACCES"})


def test_names_are_followed_as_they_change(policy, campus, syslog):
    campus.start_dns(mirror=MIRROR, other=OTHER)
    policy.confine(net_allow=["mirror.test:8001", "late.test"])
    job = prober()
    targets = ["mirror.test:8001", "mirror.test:8002", "other.test:8001", f"{FAR}:8001"]
    assert ask(job, *targets) == [OK, REFUSED, REFUSED, REFUSED]
    syslog.wait("net_allow: late.test does not resolve .* closed")
    campus.rename(mirror=OTHER, late=FAR)
    os.kill(named("sandlock-names")[0].pid, signal.SIGHUP)
    wait_until(lambda: ask(job, "late.test:8001") == [OK], "the new addresses")
    assert ask(job, "mirror.test:8001", f"{OTHER}:8002") == [OK, REFUSED]
    job.finish().ok()
    nothing_is_left()


def test_an_allowed_name_cannot_crowd_a_denied_one_out(policy, files, campus):
    crowd = "".join(f"10.99.{n // 250}.{n % 250 + 1} big.test\n" for n in range(1100))
    files.write("/etc/host.conf", "multi on\n")
    files.append("/etc/hosts", f"{crowd}{FAR} other.test\n")
    policy.confine(net_allow=["10.77.0.0/24", "big.test"], net_deny=["other.test"])
    job = prober()
    assert ask(job, GOOD, BAD) == [OK, OK]
    files.append("/etc/hosts", f"{OTHER} other.test\n")
    os.kill(named("sandlock-names")[0].pid, signal.SIGHUP)
    wait_until(lambda: ask(job, GOOD, BAD) == [OK, REFUSED], "the new address to close")


def test_a_denied_name_must_resolve(policy, campus):
    campus.start_dns(other=OTHER)
    policy.confine(net_deny=["other.test"])
    reaches(as_student, {GOOD: OK, BAD: REFUSED})
    policy.confine(net_deny=["typo.test"])
    for refusal in as_student("echo ran"), sandlock("check"):
        assert refusal.status and "net_deny: typo.test does not resolve" in refusal.text
    nothing_is_left()


def test_a_silent_name_server_closes_the_name_and_lets_the_login_in(policy, files, campus, syslog):
    files.write("/etc/resolv.conf", "nameserver 127.0.0.9\noptions timeout:30\n")
    policy.confine(net_allow=["mirror.test", BAD])
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.9", 53))
        reaches(as_student, {GOOD: REFUSED, BAD: OK})
    syslog.wait(r"mirror.test does not resolve \(no answer in time\)")


def test_a_lost_resolver_closes_what_the_names_stood_for(policy, campus, syslog):
    campus.start_dns(mirror=MIRROR, other=OTHER)
    policy.confine(net_allow=["mirror.test", FAR], net_deny=["other.test:8002"])
    job, targets = prober(), [GOOD, f"{FAR}:8001", f"{FAR}:8002"]
    assert ask(job, *targets) == [OK, OK, OK]
    os.kill(named("sandlock-names")[0].pid, signal.SIGKILL)
    syslog.wait("resolver-lost")
    assert ask(job, *targets) == [REFUSED, OK, REFUSED]
    as_student("true").ok()
    assert ask(job, *targets) == [OK, OK, OK]


def test_dns_is_open_only_for_a_list_with_names_and_can_be_closed(policy, files, campus):
    campus.start_dns(mirror=MIRROR, other=OTHER)
    policy.confine(net_allow=[GOOD])
    reaches(as_student, {"mirror.test:8001": UNKNOWN, GOOD: OK})
    policy.confine(net_allow=[GOOD, f"udp:{DNS}:53"])
    reaches(as_student, {"mirror.test:8001": OK})
    assert "leaves DNS open" in sandlock("check").out
    files.append("/etc/hosts", f"{MIRROR} mirror.test\n")
    policy.confine(net_allow=["mirror.test:8001"], net_deny=["*:53"])
    reaches(as_student, {"mirror.test:8001": OK, "other.test:8001": UNKNOWN})
    assert not mentioned("leaves DNS open")


def test_a_host_without_the_capability_refuses_by_name(policy, sshd, campus):
    container = sshd(wrapper=["setpriv", "--bounding-set=-net_admin"])
    policy.confine(net_deny=[OTHER])
    assert "cannot enforce net_deny: address rules need" in as_student("true", container).text
    policy.confine(net_deny=[OTHER], best_effort=["net_deny"])
    reaches(lambda line: as_student(line, container), {BAD: OK})
    answer = run(f"setpriv --bounding-set=-net_admin sandlock explain student1 --connect {BAD}")
    assert "allowed by best_effort" in answer.ok() and not explained(BAD)["connect"]
    policy.confine(net_deny=[OTHER], enforce=False)
    reaches(as_student, {BAD: OK})


def test_the_longest_lists_work_and_a_longer_one_is_refused(policy, campus):
    filler = [f"[fd99::{number:x}]:80" for number in range(255)]
    policy.confine(net_allow=[*filler, "10.77.0.0/24"], net_deny=[*filler, OTHER])
    reaches(as_student, {GOOD: OK, BAD: REFUSED, f"{FAR}:8001": REFUSED})
    policy.confine(net_allow=[*filler, GOOD, BAD])
    for refusal in ssh("student1", "true"), sandlock("check"):
        assert refusal.status and "net_allow has 257 items, and can have 256" in refusal.text


def test_explain_names_the_line(policy, files):
    files.append("/etc/hosts", f"{MIRROR} both.test\n{MIRROR6} both.test\n")
    policy.write(
        f"""rules = (
        {{ groups = [ "students" ]; net_allow = [ "{MIRROR6}" ];
           net_deny = [ "*:25" ]; }},
        {{ users = [ "student1" ]; add = {{ net_allow = [ "10.78.0.0/16" ]; }}; }},
        {{ users = [ "student2" ]; tcp_connect = [ 22 ]; }} );"""
    )

    def verdict(*arguments):
        answer = explained(*arguments)
        return answer["connect"], answer["source"] and answer["source"].split(":")[-1]

    assert verdict(f"{FAR}:80") == (True, "4") and verdict(f"{FAR}:25") == (False, "3")
    assert verdict(BAD) == (False, "2") and verdict("both.test:80") == (True, "2")
    assert verdict(BAD, "student2") == (False, "5") and verdict(BAD, "staff1") == (True, None)
    assert sandlock("explain", "student1", "--connect", f"{FAR}:80").ok() == (
        f"tcp:{FAR}:80 is allowed by net_allow at {policy.path}:4: it is listed as 10.78.0.0/16"
    )
    for target, cause in [(FAR, "one host and one port"), ("absent.test:80", "does not resolve")]:
        result = sandlock("explain", "student1", "--connect", target)
        assert result.status and cause in result.err


def test_check_names_bad_and_useless_items(policy):
    policy.confine(net_allow=["https://mirror.test/debian"])
    assert f"{policy.path}:2" in (text := sandlock("check").text) and "not a URL" in text
    policy.confine(net_allow=[GOOD, f"{FAR}:443"], tcp_connect=[443])
    findings = json.dumps(json.loads(sandlock("check", "--json").out))
    assert f"lists {GOOD}, but tcp_connect" in findings and f"lists {FAR}" not in findings
