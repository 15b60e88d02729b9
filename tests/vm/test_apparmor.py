"""AppArmor as Debian has it, with the packaged profiles; and ours, under Ubuntu's restriction."""

import re
import shutil
import struct
from pathlib import Path

import pytest
from support import Terminal, login, processes, run, sandlock, ssh, ssh_argv, start, wait_until
from support.containers import NESTED, class_policy, needs_containers
from support.findings import following, levels
from support.network import MIRROR, OK, campus_network, named, reaches
from support.ubuntu import SYSCTL, restrict_user_namespaces

PROFILES = Path("/sys/kernel/security/apparmor/profiles")
EXAMPLES = Path("/src/etc/examples")
LABEL = "cat /proc/self/attr/apparmor/current"
# cat fails if it cannot examine its output, where other pagers only leave a line in the log.
READ = "MANWIDTH=60 man -P cat hello && tcpdump -nr /usr/share/one.pcap"

pytestmark = pytest.mark.skipif(
    not PROFILES.exists() or "/usr/bin/man (enforce)" not in PROFILES.read_text(),
    reason="this guest has not loaded AppArmor's packaged profiles",
)
needs_apparmor_4 = pytest.mark.skipif(
    not Path("/etc/apparmor.d/abi/4.0").exists(), reason="our profiles need AppArmor 4"
)


def denials():
    """What AppArmor has refused since the last call."""
    run("apparmor_parser --add", input="profile mark {}\n").ok()
    run("apparmor_parser --remove", input="profile mark {}\n").ok()
    wait_until(lambda: re.search('profile_remove.*"mark"', run("dmesg").out), "the kernel's log")
    return re.findall(r'apparmor="DENIED".*', run("dmesg --read-clear").ok())


@pytest.fixture(autouse=True)
def nothing_is_denied(files):
    files.write("/usr/share/man/man1/hello.1", ".TH HELLO 1\n.SH NAME\nhello \\- greets\n")
    capture = struct.pack("<IHHiIIIIIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1, 0, 0, 14, 14)
    files.write("/usr/share/one.pcap", capture + bytes(12) + b"\x12\x34")
    run("sysctl kernel.printk_ratelimit=0; dmesg --clear").ok()
    yield
    assert denials() == []


def was_read(result):
    return "greets" in result.ok() and "0x1234" in result.out


def test_the_profiles_bind_inside_and_their_denials_are_seen(files):
    class_policy(files, allow=())
    ssh("student1", "cp /usr/share/one.pcap .hidden; tcpdump -r .hidden").fails("Permission denied")
    (denial,) = denials()
    assert 'profile="tcpdump"' in denial and ".hidden" in denial


@pytest.mark.parametrize("example", ["student", "exam", "ide"])
def test_profiled_programs_work_under_a_shipped_policy(policy, example):
    Path("/srv/exam").mkdir(exist_ok=True)
    profiles = re.sub(r"(?ms)^rules = .*", "", (EXAMPLES / f"{example}.conf").read_text())
    name = re.search(r"profiles = {\s*(?:#.*\s*)*(\w+)", profiles)[1]
    rule = f'groups = [ "students" ]; profile = "{name}"; add = {{ best_effort = [ "allow" ]; }};'
    policy.write(f"{profiles}rules = ( {{ {rule} }} );\n")
    shell = login("student1")
    assert was_read(shell.run(READ))
    assert was_read(shell.run(f"script -eqc '{READ}' /dev/null"))
    assert shell.run("tty").ok() == shell.run("echo $SSH_TTY").ok()
    assert shell.run("ls -l /proc/self/fd/ | grep -c 'pts$'").out.strip() == "0"
    assert was_read(ssh("student1", READ))


@pytest.mark.parametrize(
    "user, way_in",
    [
        (None, ["su", "-", "student1", "-c"]),
        (None, ["su", "--pty", "-", "student1", "-c"]),
        (None, ["sudo", "-iu", "student1", "sh", "-c"]),
        (None, ["sandlock", "run", "--user", "staff1", "-r", "/usr", "--", "sh", "-c"]),
        ("staff1", ["sandlock", "run", "-r", "/usr", "--", "sh", "-c"]),
        ("staff1", ["sandlock", "run", "--max-terminals", "4", "--", "sh", "-c"]),
    ],
)
def test_they_work_on_the_terminal_of_each_way_in(files, user, way_in):
    class_policy(files, allow=())
    # As in a login, the terminal is the caller's own.
    become = (
        f'chown {user} "$(tty)"; exec setpriv --reuid={user} --regid={user} --clear-groups "$@"'
    )
    caller = ["sh", "-c", become, "-"] if user else []
    assert was_read(Terminal([*caller, *way_in, READ], cwd="/").finish())


@pytest.mark.parametrize(
    "user, way_in",
    [
        (None, ssh_argv("student1")),
        (None, ["sandlock", "run", "--network", "private", "--", "sh", "-c"]),
        ("staff1", ["sandlock", "run", "--network", "private", "--", "sh", "-c"]),
    ],
)
def test_the_relay_works_under_its_profile(files, user, way_in):
    class_policy(files, allow=(), network="private")
    with campus_network(files):
        job = start([*way_in, "echo ready; cat"], user=user)
        assert job.read_line() == "ready"
        (relay,) = named("pasta") + named("passt")
        assert "(enforce)" in Path(f"/proc/{relay.pid}/attr/apparmor/current").read_text()
        reaches(lambda line: run([*way_in, line], user=user), {f"{MIRROR}:8001": OK})
        job.finish().ok()
        wait_until(lambda: not named("pasta") + named("passt"), "the relay to end")


def test_user_namespaces_that_are_only_roots(policy):
    policy.confine(network="private")
    run("sysctl kernel.unprivileged_userns_clone=0").ok()
    with following("user namespaces", "set the sysctl kernel.unprivileged_userns_clone to 1"):
        refused = sandlock("run", "--private-tmp", "8M", "--", "true", user="staff1")
        logged_in, said = ssh("student1", "true"), levels("cannot enforce network")
        run("sysctl kernel.unprivileged_userns_clone=1").ok()
    refused.fails("the host allows ordinary users none")
    assert logged_in.status == 0 and not said


@pytest.fixture
def ubuntu(files):
    restrict_user_namespaces(files)
    files.keep("/etc/apparmor.d/abstractions/base.d/sandlock")
    yield
    for profile in Path("/etc/apparmor.d").glob("sandlock-*"):
        run(["apparmor_parser", "--remove", profile]).ok()
        profile.unlink()


def load(folder, profile):
    run(
        f"cp -r {folder}/{profile}/* /etc/apparmor.d && systemctl reload apparmor", timeout=300
    ).ok()


@needs_apparmor_4
def test_the_profile_for_runs(ubuntu):
    mounting = ["run", "--private-tmp", "8M", "--"]
    sandlock(*mounting, "true", user="staff1").fails(SYSCTL)
    with following(
        "no user namespaces",
        "under the sysctl kernel.apparmor_restrict_unprivileged_userns, run `cp -r {}/{}/* "
        "/etc/apparmor.d && systemctl reload apparmor`; every account can then get around that "
        "restriction",
    ) as where:
        load(*where)
    assert sandlock(*mounting, *LABEL.split(), user="staff1").ok().startswith("sandlock-run ")
    sandlock(*mounting, "unshare", "-r", "true", user="staff1").fails("Operation not permitted")
    # The run has the profile too, and has to signal a program that has another.
    job = start(["sandlock", *mounting, "tcpdump", "-r", "-"], user="staff1")
    wait_until(lambda: processes("staff1", name="tcpdump"), "tcpdump to start")
    job.terminate()
    assert job.wait(60) in (143, -15)


@needs_apparmor_4
@needs_containers
def test_the_profile_for_containers(ubuntu, files):
    shutil.copy(EXAMPLES / "student.conf", "/etc/sandlock.d")
    files.write(
        "/etc/sandlock.d/zz.conf",
        'rules = ( { users = [ "student1" ]; add = { allow = [ "containers" ]; }; } );\n',
    )
    mount = NESTED + "mount -t tmpfs none /tmp"
    ssh("student1", "true").fails(SYSCTL)
    with following(
        "containers cannot be opened",
        "under the sysctl kernel.apparmor_restrict_unprivileged_userns, run `cp -r {}/{}/* "
        "/etc/apparmor.d && systemctl reload apparmor`; only "
        "kernel.apparmor_restrict_unprivileged_unconfined=1 keeps other accounts from using it",
    ) as where:
        # The login and check have each asked for the profile.
        assert ["label not found" in denial for denial in denials()] == [True, True]
        load(*where)
    shell = login("student1")
    assert shell.run(LABEL).ok().startswith("sandlock-containers ")
    shell.run(mount).ok()
    assert was_read(shell.run(READ))
    shell.run("mkfifo wait; tcpdump -r - <> wait &")
    wait_until(lambda: processes("student1", name="tcpdump"), "tcpdump to start")
    assert shell.run("kill $! && wait $!").status == 143
    run(["su", "-", "student1", "-c", mount]).ok()
    run(f"sandlock run --user student3 --allow containers -- {mount}", cwd="/").ok()
    # Nobody else has gained anything.
    assert ssh("student2", LABEL).ok() == "unconfined"
    run(mount, user="staff1").fails("unshare: ")
    sandlock("run", "--private-tmp", "8M", "--", "true", user="staff1").fails(SYSCTL)
