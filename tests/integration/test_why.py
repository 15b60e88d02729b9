"""`sandlock why`, in real logins."""

import ctypes
import re
import shutil
import signal
import socket
from pathlib import Path

import pytest
from support import advice, login, processes, run, sandlock, ssh, start, wait_until

TOP = Path(__file__).parents[2]
LANDLOCK_ABI = ctypes.CDLL(None).syscall(444, 0, 0, 1)
NOTHING = ["the sandbox stood in the way of nothing"]
CONNECT = "python3 -c 'import socket; socket.create_connection((\"%s\", %d), 5)'"


@pytest.fixture
def classroom(policy):
    shutil.copy(TOP / "etc/examples/student.conf", policy.path)


def findings(command, options=""):
    return advice.findings(ssh("student1", f"sandlock why {options} -- {command}"))


def only(command):
    (line,) = (line for line in findings(command) if not line.startswith("it is not certain"))
    return line


def test_following_its_advice_allows_the_thing(policy, files):
    files.write("/srv/notes/week1", "text\n")
    files.write("/srv/tools/tool", "#!/bin/sh\necho tool\n", 0o755)
    run("install -d -o student1 /srv/handin").ok()
    policy.confine(fs_writable=["~"])
    script = (
        "sh -c 'cat /srv/notes/week1 /srv/notes/week1; /srv/tools/tool; echo > /srv/handin/essay'"
    )
    settings = {"fs_readable": [], "fs_writable": ["~"]}
    lines = findings(script)
    assert [line.partition(":")[0] for line in lines] == [
        "cat could not read /srv/notes/week1",
        "sh could not run /srv/tools/tool",
        "sh could not create /srv/handin/essay",
    ]
    for line in lines:
        path, setting = re.search(r'adding "(.*)" to (\w+)', line).groups()
        settings[setting].append(path)
    policy.confine(**settings)
    assert findings(script) == NOTHING
    assert ssh("student1", script).ok().split() == ["text", "text", "tool"]


def test_a_mode_is_not_blamed_on_the_sandbox(classroom):
    ssh("student1", "touch mine; mkdir -p shut/in; chmod 0 mine; chmod 600 shut").ok()
    for command, culprit in [
        ("cat mine", "/home/student1/mine has mode 0000 and belongs to student1"),
        ("cat /etc/shadow", "/etc/shadow has mode 0640 and belongs to root"),
        ("touch shut/in/x", "/home/student1/shut has mode 0600"),
    ]:
        first, *_, last = findings(command)
        assert f"file permissions deny it: {culprit}" in first and "fs_" not in first
        assert last == NOTHING[0] + " else"


def test_the_stand_ins_of_a_closed_folder_are_not_taken_for_its_mode(classroom, files):
    files.write("/srv/notes/week1", "")
    for command in ("ls /home", "cat /srv/notes/week1", "touch /srv/x"):
        assert "allow-list lacks it" in only(command)


def test_a_failure_that_only_probes_explain(classroom):
    assert "--all shows" in only("env PATH=/srv/bin tool")


def test_both_a_mode_and_a_wall(policy):
    policy.confine(fs_writable=["~"])
    line = findings("sh -c 'echo >> /etc/passwd'")[0]
    assert "mode 0644" in line and "fs_writable would keep it closed too" in line


def test_a_denied_path(policy, files):
    files.write("/srv/exam/answers", "")
    policy.confine(fs_denied=["/srv/exam"])
    for command in ("cat /srv/exam/answers", "ls /srv/exam/answers", "ls /srv/exam"):
        assert re.search(r'fs_denied \(.*:\d+\) has "/srv/exam"', only(command))


@pytest.mark.skipif(not shutil.which("java"), reason="this host has no java")
def test_ordinary_work_shows_nothing(classroom, files):
    files.write("/usr/lib/python3/dist-packages/uncached.py", "")
    work = "ls -l; id; ps aux; git init -q; git status; /usr/bin/python3 -c 'import uncached'"
    work += "; echo 'int main(){}' > a.c; cc a.c; ./a.out; man -w ls; nosuch; java -version"
    files.write("/home/student1/work", f"PATH=/root/bin:$PATH; {work}", owner="student1")
    assert findings("bash -l work") == NOTHING
    assert any(
        "__pycache__" in line for line in findings("/usr/bin/python3 -c 'import uncached'", "--all")
    )


@pytest.mark.skipif(LANDLOCK_ABI < 4, reason="port rules need Linux 6.7")
def test_ports(policy):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        policy.confine(tcp_connect=[1], tcp_bind=[1])
        assert f"adding {port} to tcp_connect" in only(CONNECT % ("127.0.0.1", port))
        bind = "python3 -c 'import socket; socket.socket().bind((\"\", 8123))'"
        assert "adding 8123 to tcp_bind" in only(bind)
        policy.confine(tcp_connect=[port])
        assert findings(CONNECT % ("127.0.0.1", port)) == NOTHING


def test_addresses(policy):
    with socket.create_server(("127.0.0.9", 0)) as server:
        port = server.getsockname()[1]
        connect = CONNECT % ("127.0.0.9", port)
        policy.confine(net_deny=["127.0.0.9"])
        assert re.search(r'net_deny \(.*\) has "127.0.0.9"', only(connect))
        policy.confine(net_allow=["127.0.0.8"])
        assert f'adding "tcp:127.0.0.9:{port}" to net_allow' in only(connect)
        policy.confine(net_allow=[f"tcp:127.0.0.9:{port}"])
        assert findings(connect) == NOTHING


def test_a_failure_without_a_refusal_does_not_clear_the_sandbox(classroom):
    assert only("false").startswith("cannot tell why it failed")


def test_a_network_of_its_own(policy):
    policy.confine(network="none")
    with socket.create_server(("127.0.0.1", 0)) as server:
        line = only(f"bash -c ': < /dev/tcp/127.0.0.1/{server.getsockname()[1]}'")
    assert "the host's loopback is closed" in line and 'network = "host"' in line
    own = "import socket as s; a = s.create_server((str(), 0)); s.socket().connect(a.getsockname())"
    assert findings(f"python3 -c '{own}'") == NOTHING


@pytest.mark.parametrize(
    "send", ["sendto(b, to)", "sendmsg([b], [], 0, to)", "connect(to); s.send(b)"]
)
def test_datagrams(policy, send):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.9", 0))
        port = server.getsockname()[1]
        policy.confine(net_allow=["127.0.0.8"])
        script = f'import socket; s = socket.socket(type=2); b = b"x"; to = "127.0.0.9", {port}'
        assert f'adding "udp:127.0.0.9:{port}"' in only(f"python3 -c '{script}; s.{send}'")


def test_a_mount_that_refuses_is_named(policy):
    run("mount -m -t tmpfs -o noexec none /mnt/m && cp /bin/true /mnt/m").ok()
    run("mount -o remount,ro /mnt/m").ok()
    policy.confine()
    assert "noexec" in findings("/mnt/m/true")[-1] and "read-only" in only("touch /mnt/m/x")


def test_system_calls_limits_and_setuid(policy, files):
    policy.confine(deny_syscalls=["sync"], max_processes=8, max_open_files=64)
    assert "deny_syscalls (" in only("sync")
    aio = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(b"io_setup")
    assert 'adding "io_setup" to allow_syscalls' in only(f"rawcall {aio} 0 0")
    assert re.search(r"another process: max_processes \(.*\) is 8", only("forks fill 20"))
    run("install -m 4755 /usr/bin/true /srv/privileged").ok()
    assert "no_new_privs" in only("/srv/privileged")


def test_with_a_policy_that_the_account_cannot_read(policy, files):
    files.write("/srv/notes", "")
    policy.confine(fs_writable=["~"])
    Path(policy.path).chmod(0o600)
    assert 'probably fs_readable lacks "/srv/notes"' in findings("cat /srv/notes")[0]


def test_names_stay_text_and_a_flood_is_cut(policy):
    run("mkdir /srv/many; cd /srv/many; touch $'\\e[2J' $(seq 60)").ok()
    policy.confine(fs_writable=["~"])
    assert "\\x1b[2J" in only("cat $'/srv/many/\\e[2J'")
    assert findings("cat /srv/many/{1..60}")[40:] == ["and 20 more; --all shows them"]


def test_it_stands_in_for_the_command():
    result = sandlock("why", "--", "sh", "-c", "cat; exit 9", input="in", user="staff1")
    assert (result.status, result.out) == (9, "in") and "not in a sandbox" in result.err
    assert sandlock("why", "--", "/nonexistent").status == 127
    job = start("exec sandlock why -- sleep 100", user="staff1")
    wait_until(lambda: processes("staff1", "sleep"))
    job.send_signal(signal.SIGTERM)
    assert job.finish().status == 128 + signal.SIGTERM


def test_job_control_under_a_throttle(policy):
    policy.confine(max_cpu=50)
    terminal = login("student1")
    terminal.sendline("sandlock why -- sh -c 'echo $((6*7)); read x; echo got $x'")
    terminal.expect("42")
    terminal.sendcontrol("z")
    assert "Stopped" in terminal.prompt().out
    terminal.sendline("fg")
    terminal.sendline("it")
    terminal.expect("got it")


def test_where_ptrace_is_closed(policy):
    policy.confine(deny_syscalls=["ptrace"])
    result = ssh("student1", "sandlock why -- echo ran")
    assert (result.status, result.out) == (125, "") and "deny_syscalls" in result.err
