"""What `sandlock why` prints is carried out as it stands, under the shipped policies."""

import contextlib
import ctypes
import os
import re
import shutil
import socket
from pathlib import Path

import pytest
from support import run, sandlock, sandlock_json, ssh, start, wait_until
from support.advice import RULE, apply_rule, findings, follow, stay_logged_in, why
from support.config import libconfig
from support.containers import BUBBLEWRAP, needs_containers
from support.documents import TOP
from support.exam import schedule
from support.images import make_course_image
from support.mail import Postfix, mail_server
from support.network import MIRROR, OTHER, campus_network
from support.walls import python, stand_in_gpus

ABI = ctypes.CDLL(None).syscall(444, 0, 0, 1)
needs_ports = pytest.mark.skipif(ABI < 4, reason="port rules need Linux 6.7")
POSTGRESQL = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
SITE = """
umask 022; cd /srv; mkdir -p notes tool/{bin,lib} script other exam cs101 datasets build
echo text | tee notes/week{1,2} 'notes/50% "done"' other/secret tool/lib/data cs101/key > exam/paper
printf '#!/bin/sh\\ncat /srv/tool/lib/data\\n' > tool/bin/tool; chmod +x tool/bin/tool
echo 'import sibling' > script/main.py; touch script/sibling.py
printf 'all: part\\n\\tcat part\\n' > build/Makefile; touch build/part
install -d -o student1 team; install -o student1 /dev/null team/old; ln -s notes link
"""


def number(call):
    return ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(call.encode())


def calls(name, *arguments):
    """A program that fails if the sandbox refuses the call."""
    call = ", ".join(map(str, [number(name), *arguments]))
    script = f"import ctypes as c; c.CDLL(None, use_errno=True).syscall({call})"
    return python(f"{script}; exit(c.get_errno() in (1, 38))")


def connects(address, port):
    return f"bash -c 'head -c5 < /dev/tcp/{address}/{port}'"


@pytest.fixture
def install(files):
    """Puts student1 under shipped policies, and under a later rule of the group's with `more`."""

    def install(*names, **more):
        run(SITE).ok()
        for name in names:
            if name != "student":
                run(f"groupadd -f {name} && usermod -aG {name} student1").ok()
            if name == "exam":
                schedule(files, -60, 3600)
            else:
                shutil.copy(TOP / f"etc/examples/{name}.conf", "/etc/sandlock.d")
        if more:
            rule = libconfig({"groups": ["students"], **more})
            files.write("/etc/sandlock.d/tweak.conf", f"rules = ( {rule} );\n")

    return install


def holds(files, command, *expected, home=True):
    """One round opens it for the one account, and neither opens nor closes the rest."""
    rule = follow(files, command)
    assert '{ users = [ "student1" ];' in rule
    for part in expected:
        assert part in rule
    rest = ssh("student1", "cat /srv/other/secret; touch ~/mine && echo writable")
    assert "Permission denied" in rest.err and ("writable" in rest.out) == home


def adds(setting, *items):
    return f"add = {{ {setting} = {libconfig(items)}; }};"


READS = {
    "cat /srv/notes/week1": "/srv/notes/week1",
    "cat /srv/link/week1": "/srv/link/week1",
    "cat '/srv/notes/50% \"done\"'": "/srv/notes",
    "ls -l /srv/notes": "/srv/notes",
    "grep -r text /srv/notes": "/srv/notes",
    "find /srv/notes -name week1": "/srv/notes",
    "tar czf notes.tgz /srv/notes": "/srv/notes",
    "cp -r /srv/notes copy": "/srv/notes",
    "sh -c 'cd /srv/notes && wc week2'": "/srv/notes",
    "dd if=/srv/notes/week2 of=copy": "/srv/notes/week2",
    "make -C /srv/build": "/srv/build",
    "/srv/tool/bin/tool": "/srv/tool",
    "python3 /srv/script/main.py": "/srv/script",
}
WRITES = [
    "touch /srv/team/new",
    "sh -c 'date >> /srv/team/old'",
    "cp .profile /srv/team/",
    "cp .profile /srv/team/renamed",
    "mv .bash_logout /srv/team",
    "mkdir -p /srv/team/week1",
    "git init -q /srv/team/repository",
    "rm /srv/team/old",
    "rsync .profile /srv/team/",
]


@pytest.mark.parametrize("command", READS)
def test_reading(install, files, command):
    install("student")
    holds(files, command, adds("fs_readable", READS[command]))


@pytest.mark.parametrize("command", WRITES)
def test_a_teams_folder(install, files, command):
    install("student")
    holds(files, command, adds("fs_writable", "/srv/team"))


NOEXEC = "sh -c 'cp /usr/bin/true . && ./true'"
LIBRARY = "sh -c 'cp $(cc -print-file-name=libutil.so.1) l.so && python3 -c \"%s\"'"
OTHER_WALLS = {
    "read-only": ({"add": {"fs_readable": ["/srv/team"]}}, "chmod 600 /srv/team/old", "writable"),
    "denied": ({"fs_denied": ["/srv/cs101", "/srv/exam"]}, "cat /srv/cs101/key", '"/srv/exam" ]'),
    "bind": ({"binds": ["/srv/team:/mnt"]}, "touch /mnt/new", '"/srv/team:/mnt:rw"'),
    "noexec": ({"fs_noexec": True}, NOEXEC, "fs_noexec = false;"),
    "library": (
        {"fs_noexec": True},
        LIBRARY % 'import ctypes; ctypes.CDLL(\\"./l.so\\")',
        "fs_noexec = false;",
    ),
    "no-tmp": ({"fs_base": True, "private_tmp": 0}, "mktemp", 'private_tmp = "256M";'),
    "root-folder": ({"fs_base": True}, "ls /", 'fs_base = "full";'),
    "denied-call": ({"deny_syscalls": ["uname", "sync"]}, "uname", 'deny_syscalls = [ "sync" ];'),
    "aio": ({}, calls("io_setup", 0, 0), adds("allow_syscalls", "io_setup")),
    "io_uring": ({}, calls("io_uring_setup", 0, 0), '"io_uring_enter", "io_uring_register"'),
    "perf": ({}, "perf stat -e task-clock:u true", adds("allow", "perf")),
}


@pytest.mark.parametrize("case", OTHER_WALLS)
def test_other_walls(install, files, case):
    more, command, expected = OTHER_WALLS[case]
    if case == "perf" and run(command, user="staff1").status:
        pytest.skip("perf does not work here for an unconfined account")
    install("student", **more)
    holds(files, command, expected)


@needs_containers
@pytest.mark.parametrize(
    "command",
    [BUBBLEWRAP + "true", "unshare -Urm mount -t tmpfs none /tmp", "unshare -Urpf --mount-proc ps"],
    ids=["bubblewrap", "mount", "proc"],
)
def test_containers(install, files, command):
    install("student", allow_syscalls=["unshare", "mount"] if "tmpfs none" in command else [])
    holds(files, command, adds("allow", "containers"))


@needs_containers
def test_fuse_is_mounted_in_a_user_namespace(install, files):
    install("student")
    os.chmod("/dev/fuse", 0o666)
    ssh("student1", "mkdir in on; echo text > in/a; mksquashfs in image -quiet").ok()
    result = why("squashfuse image on")
    (line,) = findings(result)
    assert "no setting lets a login itself mount" in line and "`unshare -rm`" in line
    assert adds("allow", "containers") in apply_rule(files, result)
    again = why("squashfuse image on")
    assert "`unshare -rm`" in findings(again)[0] and not RULE.search(again.err)
    mount = "unshare -rm sh -c 'squashfuse image on && cat on/a && umount on'"
    assert ssh("student1", mount).ok() == "text"


@needs_containers
def test_a_name_that_the_other_walls_rule_out_is_not_proposed(install):
    install("student", hide_processes=True)
    result = why("unshare -Ur true")
    assert "hide_processes" in findings(result)[0] and not RULE.search(result.err)


@contextlib.contextmanager
def listening(path):
    Path(path).parent.mkdir(exist_ok=True)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(path)
        os.chmod(path, 0o666)
        server.listen()
        try:
            yield
        finally:
            os.unlink(path)


@pytest.mark.parametrize(
    "path, expected",
    [
        ("/var/run/mysqld/mysqld.sock", adds("allow", "mysql")),
        ("/run/cups/cups.sock", adds("allow", "printing")),
        ("/run/marks/socket", adds("fs_writable", "/run/marks")),
        ("/tmp/licence.sock", adds("fs_writable", "/tmp/licence.sock")),
    ],
)
def test_a_servers_socket(install, files, path, expected):
    install("student")
    with listening(path):
        holds(files, python(f"import socket; socket.socket(1).connect({path!r})"), expected)


def test_a_name_is_not_proposed_for_what_it_does_not_open(install, files):
    install("student", allow=["postgresql"])
    run("mkdir -p /run/{cups,postgresql}").ok()
    stopped = why(python("import socket; socket.socket(1).connect('/run/postgresql/.s.PGSQL.1')"))
    assert findings(stopped)[0].startswith("cannot tell")
    assert "another for its socket" in findings(why("touch /var/run/postgresql/lock"))[0]
    files.write("/run/cups/printcap", "")
    holds(files, "cat /run/cups/printcap", adds("fs_readable", "/run/cups/printcap"))


def test_the_hosts_ipc(install, files):
    install("student")
    run("umask 0; ipc put segment note").ok()
    command = "sh -c 'ipc get segment | grep note'"
    holds(files, command, adds("allow", "host_ipc"))


def test_an_account_tool(install, files):
    install("ide")
    run("install -d -m 1730 -g crontab /var/spool/cron/crontabs").ok()
    holds(files, "sh -c 'echo @daily true | crontab -'", adds("account_tools", "crontab"))


@pytest.fixture
def kvm():
    """A stand-in with the numbers of /dev/null, closed to all but root."""
    if os.path.exists("/dev/kvm"):
        pytest.skip("this host has a /dev/kvm of its own")
    run("mknod -m 660 /dev/kvm c 1 3").ok()
    yield
    os.unlink("/dev/kvm")


def test_kvm(install, files, kvm):
    install("student")
    os.chmod("/dev/kvm", 0o666)
    holds(files, "sh -c ': <> /dev/kvm'", adds("allow", "kvm"))


def test_a_gpu(install, files):
    run("groupadd gpu-team-a; groupadd gpu-team-b").ok()
    install("gpu-lab")
    with stand_in_gpus():
        holds(files, "head -c0 /dev/nvidia2", adds("gpu_devices", 2))
        ssh("student1", "head -c0 /dev/nvidia1").fails("Permission denied")


# In both, none ends before the last has started.
FORKS = "sh -c 'yes" + " | cat" * 7 + " | head -1'"
THREADS = "import threading as t\n"
THREADS += "for _ in range(35): t.Thread(target=t.Event().wait, daemon=True).start()"
LIMITS = {
    "dd": (
        {"private_tmp": "8M"},
        "dd if=/dev/zero of=/tmp/big bs=1M count=10",
        "private_tmp",
        "16M",
    ),
    "fallocate": ({"private_tmp": "8M"}, "fallocate -l 30M /var/tmp/a", "private_tmp", "48M"),
    "request": ({"max_memory": "48M"}, python("bytearray(60 << 20)"), "max_memory", "96M"),
    "growth": ({"max_memory": "48M"}, "sh -c 'head -c 70M /dev/zero | tail >&-; [ $? != 137 ]'"),
    "forks": ({"max_processes": 8}, FORKS),
    "files": ({"max_open_files": 32}, "paste" + " /dev/null" * 40, "max_open_files", 64),
    "size": ({"max_file_size": "1M"}, "truncate -s 20M big", "max_file_size", "32M"),
    "space": ({"max_address_space": "64M"}, python("bytes(70 << 20)")),
    "threads": ({"max_tasks": 30}, python(THREADS), "max_tasks", 60),
    "terminals": ({}, python("import os; [os.openpty() for _ in range(40)]"), "max_terminals", 64),
}


@pytest.mark.parametrize("case", LIMITS)
def test_limits(install, files, case):
    more, command, *raised = LIMITS[case]
    install("student", **more)
    expected = f"{raised[0]} = {libconfig(raised[1])};" if raised else f"{next(iter(more))} = "
    holds(files, command, expected)


def test_a_table_of_ipc_objects(install, files):
    install("student", max_memory="64M")
    holds(
        files,
        "sh -c 'for i in $(seq 30); do ipcmk -Q || { ipcrm -a; exit 1; }; done'",
        'at_least = { max_memory = "128M"; };',
    )


def test_a_table_that_the_host_bounds_is_not_put_down_to_max_memory(install):
    install("student", max_memory="16G")
    result = why(python("import ctypes as c\nwhile c.CDLL(None).shmget(0, 1, 0o600) >= 0: pass"))
    assert "the host's kernel.shmmni" in findings(result)[0] and not RULE.search(result.err)


def test_a_mapped_file_past_private_tmp(install, files):
    install("student", private_tmp="8M")
    script = "f = os.open('/dev/shm/a', 66); os.ftruncate(f, 9 << 20); m = mmap.mmap(f, 0)"
    holds(files, python(f"import os, mmap; {script}; m[:] = bytes(len(m))"), "private_tmp")


def test_a_larger_workspace_that_is_not_in_force_yet(install, files):
    install("student", "exam")
    stay_logged_in()
    command = "fallocate -l 20M /srv/exam/big"
    apply_rule(files, why(command))
    result = why(command)
    assert "run `sandlock stop`" in findings(result)[0] and not RULE.search(result.err)


def test_a_restriction_is_named_and_not_the_policy(install):
    install("student")
    stay_logged_in()
    command = python("bytearray(80 << 20)")
    sandlock("restrict", "student1", "--max-memory", "64M").ok()
    result = why(command)
    assert "64M under a restriction" in result.err and not RULE.search(result.err)
    run(re.search("`(sandlock restrict .*)`", result.err)[1]).ok()
    ssh("student1", command).ok()
    ssh("student1", "sandlock restrict --max-memory 64M").ok()
    assert "run `sandlock stop`, and log in again" in why(command).err
    ssh("student1", "sandlock stop")
    wait_until(lambda: not sandlock_json("list"), "the sandbox to end")
    ssh("student1", command).ok()


def test_limits_that_did_not_act_are_not_blamed(install):
    install("student", max_open_files=64, max_address_space="2G")
    huge = python("import mmap; mmap.mmap(-1, 2 << 20, mmap.MAP_PRIVATE | 0x40000)")
    for command in huge, "sh -c 'kill -9 $$'", "bash -c 'ulimit -Sn 5; paste /dev/null{,,,}'":
        result = why(command)
        assert "max_" not in "".join(findings(result)) and not RULE.search(result.err)
    assert "`ulimit -n hard`" in result.err


@pytest.fixture
def campus(files):
    with campus_network(files) as campus:
        campus.start_dns(mirror=MIRROR, other=OTHER)
        yield campus


NETWORK = {
    "address": ({"net_allow": [OTHER]}, MIRROR, adds("net_allow", f"tcp:{MIRROR}:8001")),
    "denied": ({"net_deny": [MIRROR, "*:8002"]}, MIRROR, 'net_deny = [ "*:8002" ];'),
    "both-lists": ({"net_deny": [MIRROR], "net_allow": [OTHER]}, MIRROR, "net_deny = [ ];"),
    "port": ({"tcp_connect": [22]}, MIRROR, adds("tcp_connect", 8001)),
    "port-and-address": ({"tcp_connect": [22], "net_allow": [OTHER]}, MIRROR, "tcp_connect"),
    "loopback": ({"network": "none"}, "127.0.0.1", 'network = "host";'),
}


@pytest.mark.parametrize("case", NETWORK)
def test_the_network(install, files, campus, case):
    more, address, expected = NETWORK[case]
    if "tcp_connect" in more and ABI < 4:
        pytest.skip("port rules need Linux 6.7")
    install("student", **more)
    holds(files, connects(address, 8001), expected)
    ssh("student1", connects(address, 8002)).fails("connect: ")


def test_a_name_is_proposed_and_dns_stays_closed(install, files, campus):
    install("student", "mirror-only")
    holds(files, connects("other.test", 8001), adds("net_allow", "other.test"))
    ssh("student1", connects("mirror.test", 8001)).fails("name resolution")


@needs_ports
def test_a_port_to_listen_on(install, files):
    install("student", tcp_bind=[8000])
    command = python("import socket; socket.create_server(('', 8080))")
    holds(files, command, adds("tcp_bind", 8080))


@pytest.mark.parametrize(
    "command, expected",
    [
        ("cat /srv/notes/week1", adds("fs_readable", "/srv/notes/week1")),
        ("cat .profile", adds("fs_readable", "/home/student1/.profile")),
        ("fallocate -l 20M /srv/exam/big", "max_disk = "),
        (connects(MIRROR, 8001), adds("net_allow", f"tcp:{MIRROR}:8001")),
    ],
    ids=["file", "home", "disk", "network"],
)
def test_in_an_exam_the_rule_is_final_and_ends_with_it(install, files, request, command, expected):
    if "/dev/tcp" in command:
        request.getfixturevalue("campus")
    install("student", "exam")
    moments = [("explain", "student1", f"--at={year}-01-01 09:00") for year in (2001, 2098)]
    before = [sandlock_json(*moment)["settings"] for moment in moments]
    holds(files, command, expected, "final = true; from = ", home=False)
    assert [sandlock_json(*moment)["settings"] for moment in moments] == before


def test_a_wall_with_hours_gets_a_rule_with_those_hours(install, policy, files):
    install()
    hours = ["00:00-12:00", "12:00-00:00"]
    timed = {"groups": ["students"], "hours": hours, "fs_writable": ["~"]}
    policy.rules({"groups": ["students"]}, timed)
    holds(files, "cat /srv/notes/week1", '"Sun 00:00-12:00", "Mon 12:00-24:00"')


def test_each_rule_comes_after_those_that_name_the_account(install, files):
    install("student")
    mine = '{ users = [ "student1" ]; fs_readable = [ ]; }'
    files.write("/etc/sandlock.d/zzz.conf", f"rules = ( {mine} );\n")
    for path in "/srv/notes/week1", "/srv/cs101/key":
        follow(files, f"cat {path}")
    ssh("student1", "cat /srv/notes/week1").ok()
    ssh("student2", "cat /srv/notes/week1").fails("Permission denied")


def test_older_walls(install, files):
    install("student")
    old = stay_logged_in("read; sandlock why -- cat /srv/notes/week1; sandlock why -- false")
    follow(files, "cat /srv/notes/week1")
    assert findings(why("cat /srv/notes/week1")) == ["the sandbox stood in the way of nothing"]
    result = old.finish("\n")
    assert "the policy now allows it, but this shell has older walls" in findings(result)[0]
    assert result.err.count("a new login has the new ones") == 2
    assert "adding" not in result.err and not RULE.search(result.err)


def test_older_walls_before_any_new_login(install, files):
    install("student")
    old = stay_logged_in("read; sandlock why -- ls /srv/notes")
    apply_rule(files, why("ls /srv/notes"))
    assert "this shell has older walls" in findings(old.finish("\n"))[0]


@pytest.mark.parametrize(
    "line",
    ["sandlock why -- sandlock run {} -- {}", "sandlock run {} -- sandlock why -- {}"],
    ids=["around", "inside"],
)
def test_the_walls_of_a_run_are_opened_by_a_flag(install, line):
    install("student")
    result = ssh("student1", line.format("-r /usr", "cat .profile"))
    assert result.status == 1 and not RULE.search(result.err)
    flag = re.search("read /home/student1/.profile: .*give that run (.*)", result.err)[1]
    ssh("student1", f"sandlock run -r /usr {flag} -- cat .profile").ok()


def test_a_limit_of_a_run_is_not_put_down_to_the_policy(install):
    install("student")
    result = why("sandlock run -m 32M -- " + python("bytearray(60 << 20)"))
    assert "probably by --max-memory" in result.err and not RULE.search(result.err)


def test_what_best_effort_has_dropped_is_not_blamed(install, files):
    install("student", network="private", add={"best_effort": ["network"]})
    files.keep("/usr/bin/pasta").unlink(missing_ok=True)
    result = why(connects("127.0.0.1", 9))
    assert findings(result)[0].startswith("cannot tell") and not RULE.search(result.err)


def test_a_sandbox_that_only_watches_is_not_blamed(install):
    install("student", enforce=False)
    assert findings(why("sudo -n true")) == [
        "this login is not in a sandbox, or in one with enforce = false"
    ]


def test_a_listed_path_that_was_missing_is_not_proposed_again(install):
    install("student", add={"fs_readable": ["/srv/notes/week9"]})
    result = why("cat /srv/notes/week9")
    assert 'lists "/srv/notes/week9", but this login went without it' in result.err
    assert not RULE.search(result.err)


@pytest.mark.parametrize(
    "command, cause",
    [
        ("cat /etc/shadow", "no setting overrides a mode"),
        ("head -c0 /dev/kvm", 'allow has to list "kvm" too'),
        ("sudo -n true", "no setting lifts it for one program"),
        ("/usr/local/bin/newuidmap", "map only your own id"),
        (calls("swapoff", 0), "only root may do that"),
        (python("import socket; socket.create_server(('', 80))"), "low ports"),
        ("fallocate -l 20M /run/lock/big", "have a fixed size"),
    ],
    ids=["mode", "kvm", "sudo", "newuidmap", "swapoff", "port", "run-time-folder"],
)
def test_no_setting_helps(install, files, kvm, command, cause):
    install("student")
    files.write("/usr/local/bin/newuidmap", Path("/usr/bin/false").read_bytes(), 0o4755)
    result = why(command)
    assert cause in findings(result)[0] and not RULE.search(result.err)


def test_an_image_is_read_only(install):
    make_course_image()
    install("course-image")
    result = why("touch /usr/new")
    assert "no setting" in findings(result)[0] and not RULE.search(result.err)


def test_mail_goes_by_smtp(install, files):
    install("student")
    with mail_server(Postfix, files) as postfix:
        result = why("/usr/sbin/sendmail student2", input="hello\n")
        assert "use SMTP to localhost" in findings(result)[0] and not RULE.search(result.err)
        postfix.configure("postconf -M smtp/inet='127.0.0.1:25 inet n - n - - smtpd'")
        master = start(["/usr/lib/postfix/sbin/master", "-s"])
        wait_until(lambda: ":25 " in run("ss -ltn").ok(), "the mail server")
        send = "import smtplib; smtplib.SMTP('localhost').sendmail('', 'student2@lab', 'hello')"
        ssh("student1", python(send)).ok()
        master.terminate()
        master.finish()


@pytest.mark.skipif(not POSTGRESQL, reason="this host has no PostgreSQL")
def test_a_database_server_of_ones_own_needs_only_another_folder(install):
    install("student")
    run("install -d -m 2775 /run/postgresql").ok()
    ssh("student1", f"{POSTGRESQL}/initdb --no-sync data").ok()
    command = f"{POSTGRESQL}/pg_ctl -D data -l log start"
    result = why(command)
    (line,) = findings(result)
    assert "/run/postgresql/" in line and not RULE.search(result.err)
    ssh("student1", command + " " + re.search("`(.*)`", line)[1]).ok()
