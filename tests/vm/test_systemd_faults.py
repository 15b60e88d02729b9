"""systemd or D-Bus fails, or the site sets limits of its own: what a login gets, and what shows."""

import contextlib
import json
import pwd
import re
import time
from pathlib import Path

import pytest
from sharing import HAS_CONTROLLERS, MIB, TREE, Shell
from support import login, run, sandlock, start, wait_until
from support.documents import TOP
from support.findings import following, levels
from support.sandboxes import listed, socket_of, wait_gone

pytestmark = pytest.mark.skipif(not HAS_CONTROLLERS, reason="booted without controllers")
POOL = "sandlock_classroom.slice"
SOCKETS = ("/run/systemd/private", "/run/dbus/system_bus_socket")


@pytest.fixture
def classroom(policy):
    policy.write((TOP / "etc/examples/student.conf").read_text())


def shell(user="student1"):
    """runuser's stack lacks pam_systemd, which would wait for systemd in our place."""
    return Shell(user, ["runuser", "-u", user, "--", "bash"])


def slice_of(user):
    return f"user-{pwd.getpwnam(user).pw_uid}.slice"


def lacks(user="student1"):
    return {lack["setting"]: lack for lack in listed()[user]["lacks"]}


def degraded():
    return int(
        re.search(r"(?m)^sandlock_degraded (\d+)$", sandlock("list", "--prometheus").ok())[1]
    )


def pool_memory():
    return (TREE / POOL / "memory.max").read_text().strip()


def scopes():
    return run("systemctl list-units --all --plain --no-legend 'sandlock-*'").ok().splitlines()


def is_whole(member):
    assert f"/{POOL}/" in member.place and pool_memory() != "max"
    return lacks() == {} and degraded() == 0 and len(scopes()) == 1


@contextlib.contextmanager
def moved_away(*sockets):
    for path in sockets:
        Path(path).rename(f"{path}.away")
    try:
        yield
    finally:
        for path in sockets:
            Path(f"{path}.away").rename(path)


@pytest.mark.parametrize("verb", ["daemon-reexec", "daemon-reload"])
def test_a_first_login_waits_for_a_busy_systemd(classroom, files, verb):
    generator = "#!/bin/sh\ntouch /run/generating; sleep 1; rm /run/generating\n"
    files.write("/run/systemd/system-generators/slow", generator, mode=0o755)
    busy = start(["systemctl", verb])
    wait_until(Path("/run/generating").exists, "systemd to be busy")
    member = shell()
    busy.finish().ok()
    assert is_whole(member)


@pytest.mark.parametrize(
    "harm, mend",
    [
        ("kill -s STOP dbus.service", "kill -s CONT dbus.service"),
        ("stop dbus.socket dbus.service", "restart dbus.socket dbus.service systemd-logind"),
    ],
    ids=["hung", "stopped"],
)
def test_a_first_login_needs_no_dbus(classroom, harm, mend):
    run(f"systemctl {harm}").ok()
    try:
        member = shell()
    finally:
        run(f"systemctl {mend}").ok()
    assert is_whole(member)


def test_the_bus_serves_where_the_direct_socket_is_missing(classroom):
    with moved_away(SOCKETS[0]):
        member = shell()
    assert is_whole(member)


def test_a_lasting_failure_shows_everywhere(classroom, syslog):
    with moved_away(*SOCKETS):
        first = shell()
    assert scopes() == []
    # It has used up none of the next login's patience.
    with moved_away(*SOCKETS):
        late = start("runuser -u student2 -- cat /proc/self/cgroup")
        time.sleep(2)
    assert f"/{POOL}/" in late.finish().ok()
    wait_gone("student2")
    assert f"/{POOL}/" in shell("student3").place
    # The cause outlasts the login that met it.
    second = shell()
    first.job.finish().ok()

    found = lacks()
    assert set(found) == {"cgroup", "pool", "max_swap", "max_io_write"}
    for lack in found.values():
        assert lack["origin"] == "failure" and "cannot reach systemd" in lack["cause"]
    assert degraded() == 1 and not listed()["student3"]["degraded"]
    assert re.search(r"(?m)^student1 .* degraded$", sandlock("list").ok())
    assert "cannot reach systemd" in second.ask("sandlock status | grep 'lacks pool'")
    syslog.wait("event=degraded user=student1 setting=pool .*cannot reach systemd")
    assert levels("sandbox lacks pool") == {"problem"}
    with following("sandbox lacks", "when the work is saved, end it with `sandlock stop NAME`"):
        sandlock("stop", "student1").ok()
        assert f"/{POOL}/" in shell().place
    assert degraded() == 0


def test_a_login_that_has_spent_its_time_in_the_queue_starts_no_degraded_sandbox(classroom):
    lock = Path(f"{socket_of('student1')}.lock")
    lock.parent.mkdir(exist_ok=True)
    with moved_away(*SOCKETS):
        holder = start(["flock", lock, "sh", "-c", "echo held; sleep 5"])
        assert holder.read_line() == "held"
        run("runuser -u student1 true").fails("no time was left to get a cgroup")
    assert is_whole(shell())


def test_a_further_login_does_not_ask_systemd_for_its_weight_again(policy):
    policy.confine(weight=50)
    shell()
    with moved_away(*SOCKETS):
        run("strace -fo /run/calls -e trace=connect runuser -u student1 true").ok()
    calls = Path("/run/calls").read_text()
    assert socket_of("student1").name in calls and SOCKETS[0] not in calls


def test_a_scope_that_cannot_start_is_not_waited_for(policy):
    policy.write('pools = { full = {}; }; rules = ({ groups = [ "students" ]; pool = "full"; });')
    shell("student2")
    (TREE / "sandlock_full.slice/cgroup.max.descendants").write_text("0")
    began = time.monotonic()
    refused = run("runuser -u student1 true")
    assert time.monotonic() - began < 3
    assert refused.status != 0 and "cannot enforce pool for now" in refused.text
    wait_gone("student1")
    assert len(scopes()) == 1


def test_a_cap_that_reload_cannot_write_shows_and_holds_back_no_other(policy):
    def write(size):
        policy.write(
            f'pools = {{ classroom = {{ max_memory = "{size}M"; }}; }}; rules = ({{ groups = '
            f'[ "students" ]; pool = "classroom"; weight = {size}; max_memory = "{size}M"; }});'
        )

    write(300)
    shell()
    write(200)
    with moved_away(*SOCKETS):
        failed = sandlock("reload")
    assert failed.status == 1 and "cannot reach systemd" in failed.err
    assert listed()["student1"]["limits"]["max_memory"] == 200 * MIB
    assert set(lacks()) == {"pool", "weight"} and "max_memory is 300M" in lacks()["pool"]["cause"]
    with following("sandbox lacks", "run `sandlock reload`"):
        sandlock("reload").ok()
    assert pool_memory() == str(200 * MIB) and degraded() == 0


@pytest.fixture
def site(files):
    """Sets limits as an administrator would, until the next boot and beyond."""
    yield lambda unit, *limits: run(["systemctl", "set-property", unit, *limits]).ok()
    run("rm -rf /etc/systemd/system.control; systemctl daemon-reload").ok()


def test_what_systemctl_does_to_a_pool_is_named(classroom, site, syslog):
    shell()
    ours = pool_memory()
    run(["systemctl", "revert", POOL]).ok()
    # With systemd 257 the kernel may still hold the cap.
    run(["systemctl", "set-property", "--runtime", POOL, "MemoryMax=infinity"]).ok()
    wait_until(lambda: pool_memory() == "max", "the cap to be lifted")
    assert degraded() == 1
    assert levels("sandbox lacks pool: .*max_memory is unlimited") == {"warning"}
    shell()
    assert pool_memory() == ours and degraded() == 0
    syslog.wait("classroom's max_memory is unlimited, and the policy gives")

    site(POOL, "MemoryMax=500M")
    assert "max_memory is 500M" in lacks()["pool"]["cause"]
    shell()
    with following(
        "50-MemoryMax.conf sets MemoryMax=524288000 on the pool classroom",
        "run `systemctl revert {}`, then `sandlock reload`; a pool's caps belong in the policy",
    ) as (unit,):
        run(["systemctl", "revert", unit]).ok()
        sandlock("reload").ok()
    run("systemctl daemon-reload").ok()
    assert pool_memory() == ours and degraded() == 0


def test_check_names_the_limits_that_a_pool_leads_out_of(classroom, policy, site, files):
    assert levels("takes the account out of") == set()
    site("user.slice", "CPUQuota=700%")
    site(slice_of("student2"), "TasksMax=500")
    files.write("/etc/systemd/system/user-.slice.d/site.conf", "[Slice]\n MemoryMax = 200M\n")
    for limit in ("CPUQuota=700", "TasksMax=500"):
        assert levels(f"takes the account out of .*{limit}") == {"warning"}
    with following(
        "takes the account out of user-.slice, .*site.conf sets MemoryMax=200M",
        "put the limit in the policy; remove that line unless accounts outside the pool need it",
    ):
        policy.write(policy.path.read_text().replace('"1G"', '"200M"'))
        files.write("/etc/systemd/system/user-.slice.d/site.conf", "[Slice]\n")
    assert shell().ask("eat malloc 300") == "refused 0"
    policy.confine()
    assert levels("takes the account out of") == set()


@pytest.mark.parametrize("cgroup", ["auto", "off"])
def test_the_sites_limits_are_recorded_as_they_acted(policy, syslog, cgroup):
    policy.confine(enforce=False, max_memory="60M", max_processes=100, cgroup=cgroup)
    limits = ["MemoryMax=200M", "TasksMax=30"]
    run(["systemctl", "set-property", "--runtime", slice_of("student1"), *limits]).ok()
    terminal = login("student1")
    terminal.sendline("eat small 300")
    terminal.expect(r"sandlock: a memory limit of 200M .* the kernel killed eat")
    syslog.wait(f"limit=slice_memory action=killed cap={200 * MIB} .*command=eat")
    assert re.search(r"ago: a memory limit of 200M", sandlock("status", "student1").ok())
    events = map(json.loads, sandlock("history", "--json", "student1").ok().splitlines())
    kills = [(e["limit"], e["cap"]) for e in events if e.get("action") == "killed"]
    assert kills == [("slice_memory", 200 * MIB)]

    if cgroup == "off":
        return
    terminal.sendline("forks fill 50")
    terminal.expect("sandlock: a limit of 30 processes and threads")
    syslog.wait("limit=slice_tasks action=refused cap=30 ")
    assert not syslog.lines("limit=max_processes|host_memory")
