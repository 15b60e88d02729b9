"""Each way out that the manual gives is read from its page, and pasted into a rule of the class."""

import ctypes
import re
import shutil
from pathlib import Path

import pytest
from support import run, sandlock, sandlock_json, ssh
from support.config import libconfig
from support.containers import BUBBLEWRAP, needs_containers
from support.documents import TOP
from support.exam import schedule
from support.mail import Postfix, mail_server
from support.network import DNS, MIRROR, OTHER, campus_network
from support.sandboxes import wait_gone
from support.walls import python

# What a class may have been given already. No advice may take any of it away.
EARLIER = {
    "allow": ["printing"],
    "allow_syscalls": ["modify_ldt"],
    "fs_readable": ["/var/tmp"],
    "best_effort": ["weight"],
}


def advice(page, context):
    """The first setting in backquotes from those words on, in their paragraph or row."""
    text = (TOP / page).read_text()
    words = r"\s+".join(map(re.escape, context.split()))
    found = re.search(rf"{words}(?:(?!\n[\n|]).)*?`+\s*(\w+ = [^`]+?);?\s*`", text, re.S)
    assert found, f"{page} gives no setting after: {context}"
    return found[1] + ";"


def lists():
    settings = sandlock_json("explain", "student1")["settings"]
    values = {name: setting["value"] for name, setting in settings.items()}
    return {name: set(map(str, value)) for name, value in values.items() if type(value) is list}


@pytest.fixture
def paste(files):
    """The class's policy with `walls`. Returns a function that adds a later rule with the text."""

    def begin(**walls):
        shutil.copy(TOP / "etc/examples/student.conf", "/etc/sandlock.d")
        rule = libconfig({"groups": ["students"], **walls, "add": EARLIER})
        files.write("/etc/sandlock.d/tweak.conf", f"rules = ( {rule} );\n")
        return follow

    def follow(text):
        # A sandbox outlasts its last ssh client by a moment, and keeps what its logins share.
        wait_gone("student1")
        before = lists()
        files.write("/etc/sandlock.d/zz.conf", f'rules = ({{ groups = ["students"]; {text} }});\n')
        after = lists()
        assert all(before[name] <= after[name] for name in before), text

    return begin


def calls(name):
    number = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(name.encode())
    script = f"import ctypes as c; c.CDLL(None, use_errno=True).syscall({number}, 0, 0)"
    return python(f"{script}; exit(c.get_errno() in (1, 38))")


SHARED = "umask 0; ipc put segment note"
SIZE = "test $(df --output=size -BG /dev/shm | tr -dc 0-9) -ge 16"
# The page, the words before the setting, the walls in the way, root's preparation, and the job.
WAYS_OUT = [
    ("reference/budget", "To put 16G there, set", {}, "", SIZE),
    ("changelog", "accounts share System V objects", {}, SHARED, "ipc get segment"),
    ("changelog", "needs Linux's native AIO", {}, "", calls("io_setup")),
    ("reference/systems", "fio needs an engine", {}, "", calls("io_setup")),
    ("reference/systems", "| uses io_uring", {}, "", calls("io_uring_setup")),
    ("reference/systems", "It lists `/`.", {"fs_base": True}, "", "ls /"),
    (
        "reference/walls",
        "thread pools by it.",
        {},
        "",
        "! grep -q 'MemTotal: *1048576' /proc/meminfo",
    ),
    ("reference/walls", "| `/srv`, `/mnt`", {}, "mkdir /srv/data", "ls /srv/data"),
    (
        "reference/walls",
        "To have the host's folder,",
        {},
        "touch /run/lock/host",
        "ls /run/lock/host",
    ),
    ("guides/teaching-server", "| the class, and go on measuring", {}, "", "ls /srv"),
]


@pytest.mark.parametrize("page, context, walls, setup, job", WAYS_OUT, ids=[w[1] for w in WAYS_OUT])
def test_a_way_out(paste, page, context, walls, setup, job):
    follow = paste(**walls)
    run(setup).ok()
    statuses = [ssh("student1", job).status]
    follow(advice(f"docs/{page}.md", context))
    after = ssh("student1", f"{job} && touch mine")
    assert statuses != [0] and after.status == 0, after.text


@pytest.mark.parametrize(
    "page, context, item",
    [
        ("guides/exams", "If the rule is not an exam's,", "cron"),
        ("changelog", "is not an exam's", "cron"),
        ("changelog", "should set their own forwarding", "mail_forwarding"),
        ("reference/logins", "put this in the accounts' rule: `", "mail_forwarding"),
        ("reference/walls", "| the host's database servers and printing", "postgresql"),
        ("guides/containers", "Both name the cause", "allow"),
        ("reference/budget", "To introduce a pool on a busy host,", "pool"),
    ],
)
def test_a_name_is_added_and_takes_none_away(paste, page, context, item):
    """Their effects need a server, cgroups or an older kernel, and are tested with those."""
    paste()(advice(f"docs/{page}.md", context))
    assert item in lists()["best_effort" if item in ("pool", "allow") else "allow"]


@needs_containers
def test_a_user_namespace(paste):
    follow = paste()
    ssh("student1", BUBBLEWRAP + "true").fails("namespace")
    follow(advice("docs/reference/systems.md", "| makes a user namespace"))
    ssh("student1", BUBBLEWRAP + "touch ~/mine").ok()


def test_sudo(paste, files):
    follow = paste()
    files.write("/etc/sudoers.d/student", "student1 ALL=(ALL) NOPASSWD: ALL\n", 0o440)
    ssh("student1", "sudo -n id -u").fails("no new privileges")
    follow(advice("docs/reference/logins.md", "`sudo` works inside only"))
    assert ssh("student1", "sudo -n id -u").ok() == "0"


def test_a_setgid_mailer(paste, files):
    follow = paste()
    with mail_server(Postfix, files):
        send = "echo hello | timeout 20 /usr/sbin/sendmail student2"
        ssh("student1", send).fails("/var/spool/postfix")
        follow(
            advice("docs/reference/logins.md", "Postfix's setgid mailer")
            + advice("docs/reference/logins.md", "and under an allow-list also")
        )
        ssh("student1", send).ok()
        assert run("ls /var/spool/postfix/maildrop").ok()


def test_freeing_one_account(paste, files):
    paste()
    text = (TOP / "docs/guides/teaching-server.md").read_text()
    rule = re.search(r"\| one account \| add the rule `(.*?)`", text)[1]
    files.write("/etc/sandlock.d/a.conf", f"rules = ( {rule.replace('NAME', 'student1')} );\n")
    ssh("student1", "ls /srv").ok()
    ssh("student2", "ls /srv").fails("Permission denied")


def connect(host, port=8001):
    return ssh("student1", f"head -c5 < /dev/tcp/{host}/{port}")


@pytest.fixture
def campus(files):
    with campus_network(files) as campus:
        campus.start_dns(mirror=MIRROR, other=OTHER)
        yield campus


def test_only_the_mirror(paste, campus):
    text = advice("docs/reference/network.md", "| only the course's mirror")
    paste()(text.replace("mirror.example.edu:443", "mirror.test:8001"))
    assert connect("mirror.test").ok() == "hello"
    connect("other.test").fails("refused")


def test_closing_the_campus_or_dns_leaves_other_denials(paste, campus):
    follow = paste(net_deny=["127.0.0.1:8002"])
    follow(advice("docs/reference/network.md", "| everything but the campus"))
    connect(MIRROR).fails("refused")
    connect("127.0.0.1", 8002).fails("refused")
    assert connect("127.0.0.1").ok() == "hello"
    Path("/etc/sandlock.d/zz.conf").unlink()
    follow(advice("docs/reference/network.md", "To close it in every case,"))
    connect("mirror.test").fails("name resolution")
    assert connect(MIRROR).ok() == "hello"


def test_opening_dns_and_ones_own_servers(paste, campus):
    follow = paste(net_allow=[MIRROR])
    connect("mirror.test").fails("name resolution")
    follow(
        advice("docs/reference/network.md", "To open it, list the server").replace("10.0.0.53", DNS)
    )
    assert connect("mirror.test").ok() == "hello"
    connect("127.0.0.1").fails("refused")
    Path("/etc/sandlock.d/zz.conf").unlink()
    follow(advice("docs/reference/network.md", "account's own servers,"))
    assert connect("127.0.0.1").ok() == "hello"


def test_a_private_network(paste, campus):
    paste()(advice("docs/reference/network.md", "| notebook servers that classmates cannot reach"))
    connect("127.0.0.1").fails("refused")
    assert connect(MIRROR).ok() == "hello"


def uncomment(path, start):
    """Takes the # from the line that starts so, and from those that continue it."""
    text = Path(path).read_text()
    pattern = rf"(?m)^( *)# ({re.escape(start)}.*\n)((?:\1#    .*\n)*)"
    text, count = re.subn(pattern, lambda m: m[2] + m[3].replace("#", ""), text)
    assert count == 1, start
    Path(path).write_text(text)


def test_the_comments_of_the_class_policy(paste, campus):
    paste()
    run("groupadd -U student1 cs101; mkdir /srv/cs101").ok()
    run("install -d -o student1 /srv/handin/student1").ok()
    for start in ', { groups = [ "cs101" ]', 'network = "private"':
        uncomment("/etc/sandlock.d/student.conf", start)
    ssh("student1", "ls /srv/cs101 && touch mine /srv/handin/student1/essay").ok()
    ssh("student2", "ls /srv/cs101").fails("Permission denied")
    connect("127.0.0.1").fails("refused")


def test_the_comments_of_the_exam(files):
    run("groupadd -U student1 exam; mkdir /srv/exam").ok()
    files.write("/opt/compiler", "")
    schedule(files, -60, 3600)
    ssh("student1", "cat /opt/compiler").fails("Permission denied")
    uncomment("/etc/sandlock.d/exam.conf", "fs_readable = ")
    ssh("student1", "cat /opt/compiler && touch /srv/exam/answer").ok()
    ssh("student1", "cat .profile").fails("No such file")


def test_the_comments_of_the_installed_policy(policy):
    policy.write((TOP / "etc/sandlock.conf").read_text())
    run("groupadd -U student1 cs101; install -d -o student1 /srv/handin/student1 /srv/course").ok()
    settings = ["fs_readable = ", "private_tmp = ", "network  ", "idle_timeout = "]
    for start in *settings, '{ groups = [ "students" ]', '{ groups = [ "cs101" ]':
        uncomment(policy.path, start)
    assert "student1 is confined" in sandlock("explain", "student1").ok()
    ssh("student1", "ls /srv/course && touch mine /tmp/mine /srv/handin/student1/essay").ok()
    ssh("student1", "ls /home/student2").fails("Permission denied")
