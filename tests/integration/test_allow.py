"""The names of `allow`. The real servers, Kerberos and Slurm are in tests/site."""

import os
import platform
import re
import shutil
import socket
import time
from pathlib import Path

import pytest
from support import processes, run, sandlock, ssh, wait_until
from support.allow import shell_under, the_class
from support.documents import TOP
from support.findings import following, levels
from support.images import make_system
from support.network import named
from support.sandboxes import wait_gone
from support.walls import as_student, attempts, expect, python, way_in

CALLS = {"x86_64": (298, 248, 249, 250), "aarch64": (241, 217, 218, 219)}
PERF_EVENT_OPEN, ADD_KEY, REQUEST_KEY, KEYCTL = CALLS[platform.machine()]
SOCKETS = {
    "postgresql": "/run/postgresql/.s.PGSQL.5432",
    "mysql": "/run/mysqld/mysqld.sock",
    "printing": "/run/cups/cups.sock",
    "slurm": "/run/munge/munge.socket.2",
    "kerberos": "/run/.heim_org.h5l.kcm-socket",
}
NEIGHBOUR = "/run/neighbour/socket"
WALLS = {
    "full": {"fs_base": "full", "fs_writable": ["~"]},
    "base": {"fs_writable": ["~"], "network": "none"},
    "bare": {"fs_base": False, "fs_readable": ["/usr", "/etc", "/dev/null"], "fs_noexec": True},
}


def test_the_manual_has_the_tables_rows():
    rows = re.findall(r"(?m)^ {8}(\w+)  +(.*)", sandlock("run", "--help").ok())
    assert {"containers", "perf", "kvm", *SOCKETS} < dict(rows).keys()
    section = (TOP / "docs/guides/opening.md").read_text().partition("\n## Opening one thing")[2]
    guide = section.partition("\n#")[0].replace("`", "")
    assert re.findall(r"(?m)^\| \[?([a-z_]+)(?:]\S+)? \| (.*?) \|", guide) == rows
    setting = re.search(r"(?m)^\| `allow` .*", (TOP / "docs/reference/settings.md").read_text())[0]
    assert re.findall(r'`"(\w+)"`', setting) == [name for name, _ in rows]
    source = (TOP / "helper/lib/spec/allow.c").read_text()
    opened = re.findall(r'"(/[^"]+)"', source.partition("allow_table")[2].partition("};")[0])
    assert opened and [path for path in opened if path not in guide] == []


class Servers(dict):
    """Sockets that come and go with their folders, as under systemd."""

    def start(self, *paths):
        for path in paths:
            Path(path).parent.mkdir(exist_ok=True)
            self[path] = socket.create_server(path, family=socket.AF_UNIX)
            os.chmod(path, 0o666)

    def stop(self, *paths):
        for path in paths:
            self.pop(path).close()
            os.unlink(path)
            if Path(path).parent != Path("/run"):
                shutil.rmtree(Path(path).parent)


@pytest.fixture
def servers():
    servers = Servers()
    yield servers
    servers.stop(*servers)


def connect(path):
    return f"socket(AF_UNIX).connect('{path}')"


def test_each_name_opens_its_own_socket_and_no_other(policy, servers):
    servers.start(*SOCKETS.values(), NEIGHBOUR)
    for name in (None, *SOCKETS):
        the_class(policy, allow=[name] if name else [])
        wanted = {path: "ok" if path == SOCKETS.get(name) else "EACCES" for path in servers}
        expect(as_student, {connect(f"/var{path}"): said for path, said in wanted.items()})


@pytest.mark.parametrize("walls", [*WALLS, "containers"])
def test_a_server_may_start_after_the_login_and_restart(policy, servers, walls):
    more = [] if walls in WALLS else [walls]
    policy.confine(**WALLS.get(walls, WALLS["full"]), allow=[*SOCKETS, *more])
    first, second = shell_under(), shell_under()
    connects = [connect(f"/var{path}") for path in SOCKETS.values()]
    for shell in (first, second):
        servers.start(*SOCKETS.values(), NEIGHBOUR)
        wait_until(lambda: set(attempts(shell, connects)) == {"ok"}, "the sockets")
        expect(shell, {connect(NEIGHBOUR): "ENOENT", "open('/run/cups/note', 'w')": "EROFS"})
        servers.stop(*servers)
        assert set(attempts(shell, connects)) == {"ENOENT", "ECONNREFUSED"}
        first.job.kill()


@pytest.mark.parametrize("user", ["student1", None])
def test_a_run_follows_a_server_too(servers, user):
    path = SOCKETS["postgresql"]
    shell = shell_under("sandlock run -r /usr --allow postgresql --network none --", user=user)
    servers.start(path)
    wait_until(lambda: attempts(shell, [connect(path)]) == ["ok"], "the socket")
    closed = run(f"sandlock run -r /usr -- {python('from socket import *;' + connect(path))}")
    closed.fails("Permission denied")
    shell.job.finish().ok()
    wait_until(lambda: not named("sandlock-mounts"), "the watcher to end")


@pytest.mark.parametrize("denied", ["/var/run/postgresql", SOCKETS["postgresql"]])
def test_fs_denied_has_the_last_word(policy, servers, denied):
    paths = [SOCKETS["postgresql"], SOCKETS["mysql"]]
    servers.start(*paths)
    the_class(policy, allow=["postgresql", "mysql"], fs_denied=[denied])
    shell = shell_under()
    # The cover of a socket is no socket.
    closed = "ECONNREFUSED" if denied in paths else "EACCES"
    expect(shell, dict(zip(map(connect, paths), [closed, "ok"])))
    servers.stop(*paths)
    servers.start(*paths)
    wait_until(lambda: attempts(shell, [connect(paths[1])]) == ["ok"], "the socket")
    assert attempts(shell, [connect(paths[0])])[0] in ("EACCES", "ENOENT")


def test_a_name_that_is_taken_away_is_closed_to_later_logins(policy, servers):
    servers.start(*SOCKETS.values())
    the_class(policy, allow=["postgresql"])
    earlier = shell_under()
    the_class(policy, allow=["mysql"])
    connects = [connect(SOCKETS["postgresql"]), connect(SOCKETS["mysql"])]
    assert attempts(as_student, connects) == ["EACCES", "ok"]
    assert attempts(earlier, connects) == ["ok", "EACCES"]


def test_the_watchers_are_few_unprivileged_and_end_with_the_sandbox(policy, syslog):
    def watchers():
        return [str(watcher.pid) for watcher in named("sandlock-mounts") + named("sandlock-krb5")]

    the_class(policy)
    first = shell_under()
    assert not watchers()
    the_class(policy, allow=["kerberos", "printing"])
    shells = [first, shell_under(), shell_under()]
    wait_until(lambda: len(watchers()) == 2, "one of each")
    status = run(f"grep -h CapEff /proc/{{{','.join(watchers())}}}/status").ok().split()
    assert sorted(int(mask, 16) for mask in status[1::2]) == [0, 1 << 21]
    expect(shells[1], {f"os.kill({pid}, 0)": "EPERM" for pid in watchers()})
    assert not syslog.lines("allow: ")
    assert not levels("outside a sandbox") - {"ok"}
    for shell in shells:
        shell.job.finish()
    wait_gone("student1")
    wait_until(lambda: not watchers() and not processes("student1"), "the watchers to end")


def test_explain_names_the_row(policy):
    the_class(policy, allow=["postgresql"])
    said = sandlock("explain", "student1", "--path", "/run/postgresql").text
    assert "allow has postgresql" in said
    said = sandlock("explain", "student1", "--path", "/run/cups/cups.sock").text
    assert 'allow lacks "printing"' in said


def test_a_root_image_gets_the_hosts_configuration(policy, files):
    files.write("/etc/krb5.conf", "the host's\n")
    policy.confine(root=make_system())
    ssh("student1", "cat /etc/krb5.conf").fails("No such file")
    policy.confine(root="/srv/system", allow=["kerberos"])
    assert ssh("student1", "cat /etc/release /etc/krb5.conf").ok() == "first\nthe host's"


@pytest.fixture
def perf():
    if not shutil.which("perf") or run("perf stat -e task-clock true", user="staff1").status:
        pytest.skip("perf does not work for ordinary users on this host")


def test_perf_samples_on_every_core(policy, perf):
    """num_cpus shows one core, while the work runs on any."""
    the_class(policy)
    ssh("student1", "perf stat -e task-clock true").fails("No permission to enable")
    the_class(policy, allow=["perf"])
    work = "awk 'BEGIN { for (i = 0; i < 2e6; i++); }'"
    shell = shell_under()
    assert shell("nproc").ok() == "1"
    assert "task-clock" in shell("perf stat -e task-clock true 2>&1").ok()
    last = max(os.sched_getaffinity(0))
    run(["taskset", "-cp", last, shell("echo $PPID").ok()]).ok()
    shell(f"perf record -q -N -o perf.data -e cpu-clock {work}").ok()
    assert "awk" in shell("perf report -i perf.data --stdio --sort comm").ok()


def test_perf_sees_only_the_accounts_processes(policy):
    """Each is refused before the kernel would find that the event is missing."""
    the_class(policy, allow=["perf"])
    calls = {"0 -1 -1 0": "EFAULT", "-1 0 -1 0": "EACCES", "0xffffffff 0 -1 0": "EACCES"}
    calls["3 0 -1 4"] = "EACCES"
    line = "; ".join(f"rawcall {PERF_EVENT_OPEN} 0 {arguments}" for arguments in calls)
    assert ssh("student1", line).ok().split() == list(calls.values())
    the_class(policy, allow=["perf"], allow_syscalls=["perf_event_open"])
    assert set(ssh("student1", line).ok().split()) == {"EFAULT"}
    the_class(policy, allow=["perf"], deny_syscalls=["perf_event_open"])
    assert set(ssh("student1", line).ok().split()) == {"EPERM"}


def test_perf_cannot_attach_to_another_account(policy, perf):
    the_class(policy, allow=["perf"])
    other = shell_under(user="student2")("echo $PPID").ok()
    ssh("student1", f"perf stat -e task-clock -p {other} true").fails("Access to performance")


def test_check_finds_a_kernel_that_forbids_perf(policy, files):
    the_class(policy, allow=["perf"])
    sysctl = "/proc/sys/kernel/perf_event_paranoid"
    run(["mount", "--bind", files.write("/srv/level", "3\n"), sysctl]).ok()
    try:
        with following("allow has perf", "set the sysctl kernel.perf_event_paranoid to 2"):
            Path("/srv/level").write_text("2\n")
    finally:
        run(["umount", sysctl]).ok()


@pytest.fixture
def kvm():
    """A node on the throwaway host's own /dev. Returns a statement that uses it."""
    made = not os.path.exists("/dev/kvm")
    run("test -e /dev/kvm || mknod -m 600 /dev/kvm c 10 232").ok()
    # KVM_GET_API_VERSION, which is always 12.
    use = "import fcntl; assert fcntl.ioctl(os.open('/dev/kvm', os.O_RDWR), 0xae00) == 12"
    try:
        if attempts(run, [use]) != ["ok"]:
            pytest.skip("this kernel has no KVM")
        yield use
    finally:
        if made:
            os.unlink("/dev/kvm")


def test_kvm_as_its_mode_allows(policy, kvm):
    the_class(policy, allow=["kvm"])
    expect(as_student, {kvm: "EACCES"})
    with following(
        "mode of /dev/kvm", "give /dev/kvm the mode 660, and a group that the accounts are in"
    ):
        run("chgrp students /dev/kvm && chmod 660 /dev/kvm").ok()
    expect(as_student, {kvm: "ok"})
    the_class(policy, allow=["kvm"], fs_denied=["/dev/kvm"])
    expect(as_student, {kvm: "EACCES"})
    the_class(policy)
    expect(as_student, {kvm: "EACCES"})


def test_the_systems_course(perf, kvm):
    run("groupadd systems && gpasswd -a student1 systems && chmod 666 /dev/kvm").ok()
    shutil.copy(TOP / "etc/examples/systems.conf", "/etc/sandlock.d")
    expect(as_student, {kvm: "ok", "os.listdir('/home/student2')": "EACCES"})
    assert "task-clock" in ssh("student1", "perf stat -e task-clock true 2>&1").ok()
    assert ssh("student1", "unshare -rm sh -c 'mount -t tmpfs x /tmp && id -u'").ok() == "0"


@pytest.mark.parametrize("way, walls", [("ssh", "bare"), ("run", "base")])
def test_kvm_under_other_walls(policy, sshd, kvm, way, walls):
    os.chmod("/dev/kvm", 0o666)
    confine = way_in(way, policy, sshd)
    expect(confine(**WALLS[walls], allow=["kvm"]), {kvm: "ok"})
    expect(confine(**WALLS[walls]), {kvm: "EACCES"})


def test_check_finds_that_there_is_no_kvm(policy):
    if os.path.exists("/dev/kvm"):
        pytest.skip("this host has /dev/kvm")
    the_class(policy, allow=["kvm"])
    assert levels("has no /dev/kvm") == {"warning"}


def test_keys_can_be_kept_but_not_given_away(policy):
    own = f"rawcall {ADD_KEY} user note x 1 -2; rawcall {KEYCTL} 0 -2 1"
    rest = [f"rawcall {KEYCTL} {operation} -2" for operation in (4, 5, 18, 23, 0x100000005)]
    line = "; ".join([own, *rest, f"rawcall {REQUEST_KEY} user note 0 0"])
    the_class(policy)
    assert set(ssh("student1", line).ok().split()) == {"EPERM"}
    the_class(policy, allow=["kerberos"])
    assert ssh("student1", line).ok().split() == ["ok", "ok", *["EACCES"] * 5, "EPERM"]
    nested = ssh("student1", f"sandlock run -r /usr -- sh -c '{own}'")
    assert nested.ok().split() == ["EPERM", "EPERM"]
    the_class(policy, allow_syscalls=["add_key", "keyctl"])
    assert ssh("student1", f"sandlock run -r /usr -- sh -c '{own}'").ok().split() == ["ok", "ok"]


def cache_of(user):
    return Path(f"/tmp/krb5cc_{run(['id', '-u', user]).ok()}")


def test_only_the_accounts_own_caches_cross_the_private_tmp(policy, files):
    own, others = cache_of("student1"), cache_of("student2")
    secret = files.write("/srv/secret", "secret", owner="student1")
    files.write(f"{own}_login", "from sshd", 0o600, "student1")
    files.write(f"{own}_roots", "root's")
    run(f"ln -s {secret} {own}_link; mkfifo {own}_pipe", user="student1").ok()
    the_class(policy)
    assert ssh("student1", "ls /tmp").ok() == ""
    the_class(policy, allow=["kerberos"])
    shell = shell_under()
    assert shell("ls /tmp; cat /tmp/*").ok() == f"{own.name}_login\nfrom sshd"

    shell(f"echo x | tee {others} {own}0 /tmp/note; ln -s {secret} {own}_out").ok()
    shell(f"head -c 200K /dev/zero > big; mv big {own}_big; echo new | tee {own}_link {own}").ok()
    wait_until(lambda: own.exists() and own.read_text() == "new\n", "the copy")
    assert own.stat().st_mode & 0o777 == 0o600 and own.owner() == "student1"
    assert secret.read_text() == "secret"

    def without_a_draft():
        paths = list(Path("/tmp").iterdir())
        return not any(path.name.startswith(".sandlock") for path in paths) and paths

    paths = wait_until(without_a_draft, "the last copy to be in place")
    left = {path.name.removeprefix(own.name) for path in paths}
    # mv is a copy here, so the first part of the big file may have crossed.
    assert left - {"_big"} == {"", "_login", "_roots", "_link", "_pipe"}
    assert all(path.lstat().st_size <= 128 << 10 for path in paths)

    os.unlink(f"{own}_login")
    wait_until(lambda: shell(f"test -e {own}_login").status == 1, "sshd's to go")
    shell(f"for n in {{1..200}}; do : > {own}_$n; done; rm {own}").ok()
    wait_until(lambda: not own.exists(), "the copy to go")
    assert len(list(Path("/tmp").iterdir())) < 140


def test_a_crowded_tmp_gets_little_work_from_the_watcher(policy):
    own = cache_of("student1")
    the_class(policy, allow=["kerberos"])
    shell = shell_under()
    shell(f"echo {own}_{{1..8000}} | xargs touch").ok()
    (copier,) = named("sandlock-krb5")

    def seconds_used():
        fields = Path(f"/proc/{copier.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    start = time.monotonic()
    before = seconds_used()
    shell(f"for n in {{1..100}}; do : > {own}_1; sleep 0.02; done").ok()
    assert seconds_used() - before < 0.3 + (time.monotonic() - start) / 10


def test_a_denied_cache_is_not_copied(policy, files):
    own = files.write(cache_of("student1"), "ticket", 0o600, "student1")
    files.write(f"{own}_other", "ticket", 0o600, "student1")
    the_class(policy, allow=["kerberos"], fs_denied=[own])
    assert ssh("student1", "ls /tmp").ok() == f"{own.name}_other"
