"""The seal, as a matrix: each channel of tests/programs/channels.c under each shipped policy.

A row names the channels that are closed, each with its error. All the others have to be open,
which is their allow twin. The broker, cron, mail and exports have files of their own.
"""

import ctypes
import platform
import shutil
import socket
from pathlib import Path

import pytest
from support import Terminal, exam, login, run, sandlock, ssh, ssh_argv, wait_until
from support.containers import NESTED, class_policy, needs_containers
from support.hosts import HOSTS
from support.images import make_course_image
from support.network import MIRROR, campus_network
from support.sandboxes import wait_gone
from support.walls import as_student, expect, python

EXAMPLES = exam.EXAMPLE.parent
ABI = ctypes.CDLL(None).syscall(444, 0, 0, 1)

HOME = ["file", "name", "link", "attribute", "socket"]
TMP = ["tmp", "tmp-socket", "var-tmp"]
IPC = ["queue", "segment", "semaphore", "posix-queue"]
NETWORK = ["abstract", "loopback"]
CHANNELS = [*HOME, *TMP, "lock", "shm", *IPC, *NETWORK]
CHANNELS += ["terminal", "signal", "arguments", "its-root"]


def closed(**groups):
    return {channel: error for error, channels in groups.items() for channel in channels}


# The kernel keeps any account from these of another's.
APART = closed(EPERM=["signal"], EACCES=["its-root"])
CLASS = closed(EACCES=HOME, ENOENT=[*TMP, "lock", "shm", *IPC])
EXAM = closed(
    EACCES=[*HOME, "lock", "terminal"],
    ENOENT=[*TMP, "shm", *IPC, "arguments", "its-root"],
    ECONNREFUSED=NETWORK,
)
# Under containers, which ide.conf allows, a login has its abstract sockets to itself.
SCOPED = closed(EPERM=["abstract"]) if ABI >= 6 else {}
# What each policy closes of another account's.
POLICIES = {
    "student": CLASS,
    "ide": {**CLASS, **SCOPED},
    "systems": {**CLASS, **SCOPED},
    "gpu-lab": CLASS,
    "exam": EXAM,
    "limits-only": closed(ENOENT=["shm", *IPC]),
    "course-image": closed(ENOENT=[*HOME, *IPC]),
    "mirror-only": closed(ENOENT=IPC, ECONNREFUSED=NETWORK),
}


@pytest.fixture(autouse=True)
def hosts_channels():
    yield
    run("ipcrm --all; rm -f /run/lock/note")
    ctypes.CDLL(None).mq_unlink(b"/note")


@pytest.fixture
def install(files, request):
    """Puts student1 and student2 under a shipped policy."""

    def install(name):
        group = "students" if name == "student" else name
        run(f"groupadd -f {group} && gpasswd --members student1,student2 {group}").ok()
        if name == "exam":
            Path("/srv/exam").mkdir()
            return exam.schedule(files, -60, 3600)
        if name == "gpu-lab":
            run("groupadd gpu-team-a && groupadd gpu-team-b").ok()
        if name == "course-image":
            make_course_image("/usr/local/bin/channels")
        if name == "mirror-only":
            request.getfixturevalue("campus")
            files.append("/etc/hosts", f"{MIRROR} mirror.example.edu\n")
        shutil.copy(EXAMPLES / f"{name}.conf", "/etc/sandlock.d")

    return install


@pytest.fixture
def campus(files):
    with campus_network(files) as campus:
        yield campus


class Notes:
    """What a login has left, for as long as it stays."""

    def __init__(self, user):
        self.terminal = Terminal(ssh_argv(user, "channels leave", "-t"))
        self.terminal.expect(r"left: (.*)\r\n")
        self.find = "channels find " + self.terminal.match[1].replace("/pts/host/", "/pts/")

    def closed_to(self, user, prefix=""):
        found = dict(line.split() for line in ssh(user, prefix + self.find).ok().splitlines())
        assert list(found) == CHANNELS
        return {channel: outcome for channel, outcome in found.items() if outcome != "ok"}


def test_every_shipped_policy_has_a_row():
    assert {path.stem for path in EXAMPLES.glob("*.conf")} == {*POLICIES, "sftp-only"}


def test_without_a_policy_every_channel_is_open():
    notes = Notes("student1")
    assert notes.closed_to("student1") == {}
    assert notes.closed_to("student2") == APART


@pytest.mark.parametrize("name", POLICIES)
def test_between_two_accounts(install, name):
    install(name)
    row = {**APART, **POLICIES[name]}
    notes = Notes("student1")
    assert notes.closed_to("student2") == row
    # The account's own logins share the sandbox.
    assert not notes.closed_to("student1").keys() & {*TMP, "shm", *IPC, "loopback", "signal"}
    assert ("abstract" in notes.closed_to("student1")) == (name in ("ide", "systems") and ABI >= 6)


@needs_containers
@pytest.mark.parametrize("prefix", ["", NESTED, NESTED + "--pid --fork " + NESTED])
@pytest.mark.parametrize("other", ["student2", "staff1"])
def test_under_containers(files, prefix, other):
    """From a login, a container, and one inside that, whose pids are its own."""
    class_policy(files)
    row = {**APART, **POLICIES["ide"], **({"signal": "ESRCH"} if "--pid" in prefix else {})}
    notes = Notes(other)
    assert notes.closed_to("student1", prefix) == row


@needs_containers
def test_from_a_container_to_the_account_outside(files):
    notes = Notes("student1")
    class_policy(files)
    row = closed(ENOENT=[*TMP, "lock", "shm", *IPC], EACCES=["its-root"])
    assert notes.closed_to("student1", NESTED) == {**row, **SCOPED}


@pytest.mark.parametrize("name", POLICIES)
def test_from_an_account_that_is_not_confined(install, name):
    install(name)
    assert Notes("staff1").closed_to("student1") == {**APART, **POLICIES[name]}


@pytest.mark.parametrize("name", ["student", "exam"])
def test_to_an_account_that_is_not_confined(install, name):
    """A student can open their home and terminal by their modes, and a candidate cannot."""
    install(name)
    row = {**APART, **closed(ENOENT=[*TMP, "lock", "shm", *IPC])}
    if name == "exam":
        row.update(closed(ENOENT=HOME, EACCES=["terminal"], ECONNREFUSED=NETWORK))
    run("chmod 755 /home/student1").ok()
    assert Notes("student1").closed_to("staff1") == row


def test_the_names_of_keys_do_not_reach_an_exam(install):
    add_key, keyctl = {"x86_64": (248, 250), "aarch64": (217, 219)}[platform.machine()]
    # The key is in the account's keyring, and expires by itself.
    key = f"call({add_key}, b'user', b'crib', b'x', 1, -4)"
    code = f"import ctypes; call = ctypes.CDLL(None).syscall; call({keyctl}, 15, {key}, 120)"
    run(python(code), user="student1").ok()
    assert "crib" in ssh("student1", "cat /proc/keys").ok()
    install("exam")
    expect(as_student, {"open('/proc/keys')": "EACCES"})


@pytest.mark.parametrize("host", ["ssh-t", "sudo-pty", "login"])
def test_a_candidates_terminal_works_and_keeps_its_mode(install, files, host):
    install("exam")
    line = "echo a > $(tty); echo b > /dev/stderr; chmod 666 /proc/self/fd/0"
    if host == "login":
        files.append("/etc/profile", f"{line}; exit\n")
    said = HOSTS[host](files, "student1", line).out
    assert "a\nb\nchmod: " in said and "Read-only file system" in said


def test_su_can_still_give_a_candidate_a_terminal(install, files):
    install("exam")
    assert HOSTS["su-P"](files, "student1", "echo a > $(tty)").ok() == "a"


@pytest.mark.parametrize("name", ["student", "exam", "limits-only"])
def test_nothing_outlives_the_sandbox_but_files(install, name):
    install(name)
    notes = Notes("student1")
    own = {channel for channel, error in POLICIES[name].items() if error == "ENOENT"}
    notes.terminal.sendeof()
    notes.terminal.finish()
    wait_gone("student1")
    for user in ("student1", "staff1"):
        gone = notes.closed_to(user)
        assert {channel: gone.get(channel) for channel in own} == dict.fromkeys(own, "ENOENT")


def test_sftp_only(install, sshd):
    install("sftp-only")
    server = sshd(*(EXAMPLES / "sftp-only.sshd_config").read_text().splitlines())
    Notes("staff1")
    run("touch note && ln -s note link", user="student1").ok()

    def listing(user, path):
        return run(["sftp", server, "-b-", f"{user}@lab"], input=f"ls -l {path}\n")

    for path in ("/home/staff1/link", "/tmp/note", "/var/tmp/note", "/dev/shm/note"):
        listing("staff1", path).ok()
        assert "not found" in listing("student1", path).err
    listing("student1", "link").ok()


@pytest.mark.parametrize("term", [None, *(name for name in POLICIES if name != "exam")])
def test_from_before_an_exam(install, term):
    """With no policy in term time, the login that left the notes even lives on."""
    if term:
        install(term)
    notes = Notes("student1")
    assert not notes.closed_to("student1").keys() & {*HOME, *TMP, "shm", *IPC, "loopback"}
    install("exam")
    if term:
        notes.terminal.expect("save your work")
        notes.terminal.sendeof()
        wait_gone("student1")
    row = {**EXAM, **closed(ENOENT=HOME)}
    found = notes.closed_to("student1")
    if term:
        row.update(signal="ESRCH", terminal="ENOENT")
        found["terminal"] = found["terminal"].replace("EACCES", "ENOENT")
    assert found == row


def test_an_exam_cannot_read_the_history_and_starts_quietly(install):
    install("student")
    ssh("student1", "true").ok()
    wait_until(lambda: "sshd" in ssh("student1", "sandlock history").ok(), "the record")
    install("exam")
    assert "Permission denied" in ssh("student1", "sandlock history").err
    assert "sshd" in sandlock("history", "student1").ok()
    assert ssh("student1", "true").text == ""
    shell = login("student1")
    assert "denied" not in shell.greeting and "chdir" not in shell.greeting
    work = "echo a > $(tty); echo b > /dev/stderr; script -qc 'echo c > $(tty)' /dev/null"
    assert shell.run(work).ok().split() == ["a", "b", "c"]


@pytest.mark.parametrize("name", ["student", "ide", "gpu-lab", "limits-only"])
def test_between_a_login_and_a_run_inside_it(install, name):
    """Such a run can add only Landlock's rules, as docs/reference/run.md says."""
    install(name)
    notes = Notes("student1")
    row = closed(EACCES=["file", "tmp", "var-tmp", "lock", "its-root"])
    if not Path("/dev/mqueue").exists():
        row.update({"posix-queue": "EACCES"})
    if ABI >= 6:
        row.update(signal="EPERM")
    if ABI >= 9:
        row.update(closed(EACCES=["socket", "tmp-socket"]))
    if name == "ide":
        row.update(SCOPED)
    assert notes.closed_to("student1", "sandlock run -r /usr -- ") == row
    wide = notes.closed_to("student1", "sandlock run -w / -- ")
    assert wide.keys() <= {"signal", "its-root", "posix-queue", *row.keys() & SCOPED}


def test_a_run_outside_a_login_has_it_all():
    notes = Notes("student1")
    flags = "-r /usr --network=none --private-tmp=8M --max-memory=64M"
    row = closed(
        EACCES=["file", "lock", "its-root"], ENOENT=[*TMP, "shm", *IPC], ECONNREFUSED=NETWORK
    )
    row.update(closed(EACCES=HOME), **({"signal": "EPERM"} if ABI >= 6 else {}))
    assert notes.closed_to("student1", f"cd / && sandlock run {flags} -- ") == row


@pytest.mark.parametrize("name", ["student", "exam"])
def test_the_hosts_services(install, files, name):
    """Stand-ins listen where D-Bus and the resolver do, unless this host runs the real one."""
    install(name)
    paths = ["/run/dbus/system_bus_socket", "/run/systemd/resolve/io.systemd.Resolve"]
    servers = []
    for path in (path for path in paths if not Path(path).exists()):
        files.keep(path).parent.mkdir(parents=True, exist_ok=True)
        servers.append(socket.create_server(path, family=socket.AF_UNIX))
        Path(path).chmod(0o666)
    connects = [f"socket(AF_UNIX).connect('{path}')" for path in paths]
    expect(lambda line: ssh("staff1", line), dict.fromkeys(connects, "ok"))
    names = "ok" if name == "student" else "EACCES"
    expect(as_student, dict(zip(connects, ["EACCES", names])))
