"""allow = ["containers"] under the class policy: containers work, and every wall holds in them."""

import os
import pwd
import re
import shlex
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest
from support import processes, run, sandlock, sandlock_json, wait_until
from support.containers import ABI, BUBBLEWRAP, NESTED, class_policy, in_bubblewrap
from support.containers import needs_containers, nested
from support.file_server import dead_file_server, needs_fuse
from support.hosts import HOSTS
from support.images import make_course_image
from support.network import DROPPED, MIRROR, OK, OTHER, REFUSED, campus_network, reaches
from support.walls import CONTAINER, as_student, expect, gpus_seen, hold, python, stand_in_gpus

pytestmark = needs_containers
CLOSED = "containers cannot be opened"
CALL = "import ctypes; c = ctypes.CDLL(None, use_errno=True)\n"
CALL += "if c.{} < 0: raise OSError(ctypes.get_errno(), '')"
SQUASHED = "mkdir d m; echo inside > d/f; mksquashfs d image -quiet -no-progress -processors 1; "


def explained(path):
    answer = sandlock_json("explain", "student1", "--path", path)
    return answer["read"], answer["write"]


def test_bubblewrap_with_all_its_namespaces(files):
    kinds = "cd /proc/self/ns; readlink cgroup ipc mnt net pid user uts"
    class_policy(files, allow=[])
    in_bubblewrap("true").fails("No permissions to creat")
    class_policy(files)
    # In one login, since the kernel gives the numbers of namespaces that have ended to new ones.
    seen = as_student(f"({kinds}) && {BUBBLEWRAP} bash -c {shlex.quote(kinds)}").ok().split()
    outside, inside = seen[:7], seen[7:]
    assert len(inside) == 7 and not set(inside) & set(outside)
    work = "echo $$; echo a > /tmp/a; script -qc tty /dev/null; " + BUBBLEWRAP + "echo again"
    assert in_bubblewrap(work).ok().split() == ["2", "/dev/pts/0", "again"]
    # The login itself is as it was.
    assert as_student("nproc; grep MemTotal /proc/meminfo").ok().split()[::2] == ["1", "1048576"]
    expect(as_student, {CALL.format("mount(b'x', b'/tmp', b'tmpfs', 0, 0)"): "EPERM"})


@needs_fuse
def test_squashfuse(files):
    class_policy(files, allow=[])
    expect(as_student, {"open('/dev/fuse')": "EACCES"})
    class_policy(files)
    assert nested(SQUASHED + "squashfuse image m && cat m/f && umount m").ok() == "inside"


@needs_fuse
def test_a_stopped_fuse_server_does_not_stop_the_supervisor(files):
    """The supervisor reads a new mount's type, here from a page that waits for that server."""
    class_policy(files)
    code = """if True:
        import ctypes, mmap, os, signal, sys, time
        page = mmap.mmap(os.open("m/f", os.O_RDONLY), 0, mmap.MAP_PRIVATE)
        os.kill(int(sys.argv[1]), signal.SIGSTOP)
        time.sleep(0.1)
        os.fork() or page[0]
        print("ready")
        input()
        ctypes.CDLL(None).mount(0, 0, ctypes.byref(ctypes.c_char.from_buffer(page)), 0, 0)"""
    line = SQUASHED + "squashfuse -f image m & until mountpoint -q m; do sleep .05; done; "
    job = hold("student1", NESTED + shlex.join(["bash", "-c", line + python(code) + " $!"]))

    def waiting():
        places = (
            Path(f"/proc/{p.pid}/wchan").read_text() for p in processes("student1", "python3")
        )
        return sum(bool(re.search("request|fuse|folio", place)) for place in places)

    wait_until(lambda: waiting() == 1, "the first to wait for the server")
    job.send_line()
    wait_until(lambda: waiting() == 2, "the supervisor to let the mount go on")
    assert as_student("sh -c 'true & wait'; echo answered").ok() == "answered"
    sandlock("stop", "student1").ok()
    wait_until(lambda: not processes("student1"), "the processes to end")


@pytest.mark.parametrize("shell", [as_student, nested])
def test_the_file_walls(files, shell):
    run("chmod 755 /home/student2; mkdir -m 777 /srv/{course,course/keys,closed}").ok()
    for folder in ("/home/student2", "/srv/course", "/srv/course/keys", "/srv/closed", "/dev"):
        files.write(f"{folder}/note", "note", 0o666)
    for node in ("/srv/course/node", "/dev/node"):
        run(["cp", "-a", "/dev/null", files.keep(node)]).ok()
    class_policy(files, fs_readable=["/srv/course"], fs_denied=["/srv/course/keys"])
    closed = ["/home/student2/note", "/srv/closed/note", "/srv/course/keys/note"]
    closed += ["/srv/course/node", "/dev/node", "/dev/note"]
    expect(
        shell,
        {
            **{f"open('{path}')": "EACCES" for path in closed},
            "open('/srv/course/node', 'w')": "EACCES",
            "open('/srv/course/note')": "ok",
            "open('/srv/course/note', 'a')": "EROFS",
            "open('note', 'w'); open('/dev/null', 'w'); os.openpty(); os.listdir('/dev')": "ok",
        },
    )
    assert {explained(path) for path in closed} == {(False, False)}
    assert explained("/srv/course/note") == (True, False) and explained("/dev/null") == (True, True)


def test_a_container_cannot_undo_the_mounts(files):
    files.write("/srv/course/keys/note", "note", 0o666)
    class_policy(files, fs_readable=["/srv/course"], fs_denied=["/srv/course/keys"])
    bind, remount = 4096, 32
    outcomes = {
        "umount2(b'/srv/course/keys', 2)": "EINVAL",
        "umount2(b'/', 2)": "EINVAL",
        f"mount(b'/srv/course', b'/tmp', 0, {bind}, 0)": "EINVAL",
        f"mount(0, b'/usr', 0, {bind | remount}, 0)": "EPERM",
        "mount(b'x', b'/tmp', b'overlay', 0, b'lowerdir=/srv/course:/opt')": "EINVAL",
        f"mount(b'/opt', b'/tmp', 0, {bind}, 0)": "ok",
        # NS_GET_USERNS and NS_GET_NSTYPE.
        "ioctl(c.open(b'/proc/self/ns/mnt', 0), 0xB701)": "EPERM",
        "ioctl(c.open(b'/proc/self/ns/mnt', 0), 0xB703)": "ok",
        "chroot(b'/usr')": "ok",
    }
    steps = {CALL.format(call): outcome for call, outcome in outcomes.items()}
    steps["os.chdir('../' * 9); open('srv/course/keys/note')"] = "EACCES"
    expect(nested, steps)


@pytest.mark.parametrize("listed", [True, False])
def test_a_cover_stays_in_a_container_that_leaves_it_behind(files, policy, listed):
    """Linux lets a mount point be renamed from a namespace that lacks the mount."""
    files.write("/usr/sbin/sendmail", "#!/bin/sh\n", 0o755)
    run("mkdir keys other", user="student1").ok()
    lists = {"fs_writable": ["~"]} if listed else {}
    policy.confine(allow=["containers"], fs_denied=["~/keys"], **lists)
    elsewhere = BUBBLEWRAP.replace("--bind ~ ~", "")
    outcomes = {
        "os.rename('keys', 'open', src_dir_fd=3, dst_dir_fd=3)": "EBUSY",
        "os.unlink('.forward', dir_fd=3)": "EBUSY",
        "os.rename('other', 'moved', src_dir_fd=3, dst_dir_fd=3)": "ok",
        # UNSHARE_EMPTY_MNTNS, and clone3(), which has such a flag too.
        CALL.format("unshare(0x10100000)"): "EINVAL",
        CALL.format("syscall(435, 0, 0)"): "ENOSYS",
        CALL.format("syscall(428, -100, b'/', 2)"): "ENOSYS",
    }
    expect(lambda line: as_student(f"{elsewhere} {line} 3< ~"), outcomes)


def test_allow_syscalls_brings_no_namespace_without_the_covers(files):
    class_policy(files, allow_syscalls=["open_tree"])
    outcomes = {"syscall(428, -100, b'/opt', 2)": "EINVAL", "syscall(428, -100, b'/opt', 1)": "ok"}
    expect(nested, {CALL.format(call): outcome for call, outcome in outcomes.items()})


def test_a_later_mount_of_the_hosts_is_not_writable(files):
    run("mkdir -p /srv/course/later").ok()
    class_policy(files, fs_readable=["/srv/course"])
    job = hold("student1", "echo ready && read && touch /srv/course/later/note 2>&1; false")
    run("mount -t tmpfs later /srv/course/later").ok()
    try:
        assert "Read-only file system" in job.finish("\n").out
        as_student("touch /srv/course/later/note").fails("Read-only file system")
    finally:
        run("umount /srv/course/later").ok()


def test_sockets_and_pipes_in_a_readable_folder(files):
    run("mkdir /srv/course /srv/open; mkfifo -m 666 /srv/course/pipe").ok()
    paths = ["/srv/course/socket", "/srv/open/socket"]
    servers = [socket.create_server(path, family=socket.AF_UNIX) for path in paths]
    run(["chmod", "666", *paths]).ok()
    # Any account can list such a name, which only seems to lie in a readable folder.
    servers.append(socket.create_server("\0 /srv/course/../open/socket", family=socket.AF_UNIX))
    class_policy(files, fs_readable=["/srv/course"], add={"fs_writable": ["/srv/open"]})
    connects = [f"socket(AF_UNIX).connect('{path}')" for path in paths]
    expect(nested, dict(zip(connects, ["ECONNREFUSED" if ABI >= 9 else "ok", "ok"])))
    expect(nested, {"os.open('/srv/course/pipe', os.O_RDWR)": "ok"})
    assert explained("/srv/course/pipe") == (True, True)
    assert "only their modes close the named pipes" in sandlock("check").text


@needs_fuse
def test_a_sockets_name_on_a_dead_file_server_stalls_no_login(files):
    run("mkdir -p /srv/course/dead").ok()
    class_policy(files, fs_readable=["/srv/course"])
    names = ["\0 /srv/course/dead/socket", "/srv/course/socket"]
    with dead_file_server("/srv/course/dead"), ExitStack() as servers:
        for name in names:
            servers.enter_context(socket.create_server(name, family=socket.AF_UNIX))
        os.chmod(names[1], 0o666)
        connect = f"socket(AF_UNIX).connect('{names[1]}')"
        expect(as_student, {connect: "ECONNREFUSED" if ABI >= 9 else "ok"})


@pytest.mark.parametrize("abi", [None, 4])
def test_the_accounts_processes_outside_lead_nowhere(files, abi):
    """Before Linux 6.12 the domain that closes them handles TCP ports, and allows every one."""
    class_policy(files)
    if abi:
        pretend_abi(files, abi)
    outside = run("setsid sleep 60 &> /dev/null & echo $!", user="student1").ok()
    outcomes = {f"os.listdir('/proc/{outside}/{name}')": "EACCES" for name in ("root", "cwd")}
    outcomes["os.listdir('/proc/self/root')"] = "ok"
    outcomes["for port in 0, 65535: socket().bind(('127.0.0.1', port))"] = "ok"
    expect(as_student, outcomes)


def pretend_abi(files, abi):
    """Every program is told that this is Landlock's version, and is refused the later rights."""
    rights, ports = {2: (14, 0), 4: (15, 3)}[abi]
    library = files.keep("/usr/lib/pretend-abi.so")
    source = f"""
        #include <dlfcn.h>
        #include <errno.h>
        long syscall(long n, long a, long b, long c, long d, long e, long f) {{
            long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
            const unsigned long *asked = n == 444 && b >= 24 ? (void *)a : 0;
            if (asked && (asked[0] >> {rights} || asked[1] & ~{ports} || asked[2]))
                return errno = EINVAL, -1;
            return n == 444 && c == 1 ? {abi} : real(n, a, b, c, d, e, f);
        }}"""
    run(f"cc -D_GNU_SOURCE -shared -fPIC -o {library} -xc -", input=source).ok()
    files.write("/etc/ld.so.preload", f"{library}\n")


def test_an_old_kernel_refuses_or_keeps_them_closed(files):
    class_policy(files)
    pretend_abi(files, 2)
    for refusal in (as_student("true"), sandlock("check")):
        refusal.fails(f"{CLOSED} without the Landlock of Linux 6.7")
    run("rm /etc/sandlock.d/*; groupadd -U student1 ide").ok()
    run("cp /src/etc/examples/ide.conf /etc/sandlock.d").ok()
    outcomes = {CALL.format("unshare(0x10000000)"): "EPERM", "open('/dev/net/tun')": "EACCES"}
    expect(as_student, outcomes)
    assert explained("/dev/net/tun") == (False, False)
    files.remove("/etc/ld.so.preload")
    expect(as_student, dict.fromkeys(outcomes, "ok"))


def test_gpus(files):
    class_policy(files, gpu_devices=[1])
    with stand_in_gpus():
        chosen = {"nvidiactl", "nvidia-uvm", "nvidia1", "dri/card1", "dri/renderD129"}
        assert gpus_seen(nested) == chosen
        class_policy(files, fs_readable=["/"])
        assert gpus_seen(nested) == set()
        expect(nested, {"open('/dev/null', 'w'); os.openpty()": "ok"})


def test_without_a_base_or_a_cap_on_terminals(policy):
    policy.confine(allow=["containers"], fs_writable=["~"])
    expect(nested, {"os.openpty(); open('/dev/stdout', 'a')": "ok", "open('/opt/x')": "EACCES"})
    policy.confine(allow=["containers"], fs_base=False, fs_readable=["/usr", "/etc"])
    flags = "--allow=containers --fs-base=false -r /usr -r /etc"
    outcomes = {"open('/proc/version')": "ok", "open('/dev/zero', 'w')": "EROFS"}
    expect(lambda line: run(f"sandlock run {flags} -- {NESTED}{line}", user="student1"), outcomes)
    assert explained("/proc/version")[0] and not explained("/dev/zero")[0]


@pytest.mark.parametrize("network", ["host", "private"])
def test_address_and_port_rules(files, network):
    with campus_network(files):
        class_policy(files, network=network, net_allow=[MIRROR], tcp_connect=[8001])
        outcomes = {f"{MIRROR}:8001": OK, f"{MIRROR}:8002": "EACCES", f"{OTHER}:8001": REFUSED}
        reaches(nested, {**outcomes, f"udp:{OTHER}:8001": DROPPED})
        nested("ip link set lo down").fails("Operation not permitted")


def test_subordinate_uids_stay_closed(files):
    class_policy(files)
    files.write("/etc/subuid", "student1:100000:65536\n")
    uid = pwd.getpwnam("student1").pw_uid
    assert nested("cat /proc/self/uid_map").ok().split() == ["0", str(uid), "1"]
    expect(nested, {"os.setuid(1)": "EINVAL", "os.setgroups([])": "EPERM"})
    assert "NoNewPrivs:\t1" in nested("cat /proc/self/status").ok()


def test_the_broker_a_run_inside_and_a_workdir(files):
    files.write("/srv/lab/start", "start\n")
    class_policy(files, workdir="/srv/lab")
    run("install -d -g crontab -m 1730 /var/spool/cron/crontabs").ok()
    line = f"echo done > /srv/lab/start; {NESTED} crontab -l 2>&1; "
    line += "sandlock run -r /usr -- touch ~/x 2>&1; "
    line += f"sandlock run --max-processes=4 -- {NESTED} cat /srv/lab/start"
    said = as_student(line).ok()
    assert "no crontab" in said and "Permission denied" in said and said.endswith("done")
    assert Path("/srv/lab/start").read_text() == "start\n"
    as_student("sandlock run --allow=containers true").fails("cannot open what that sandbox closes")


def test_a_root_image(files):
    make_course_image("/usr/bin/unshare", "/usr/bin/mount")
    class_policy(files, root="/srv/images/cs101.sqfs")
    line = "unshare -rmpf --mount-proc sh -c 'echo $$'"
    assert as_student(line).ok() == "1"


def test_a_later_login_gets_them_and_an_earlier_one_does_not(files):
    class_policy(files, allow=[])
    first = hold("student1", "echo shared > /tmp/note && echo ready && read && unshare -U true")
    class_policy(files)
    assert nested("cat /tmp/note").ok() == "shared"
    assert "Operation not permitted" in first.finish("\n").err


@pytest.mark.parametrize("host", ["su", "sudo-pty", "login", "ssh-t"])
def test_other_ways_in(files, host):
    class_policy(files)
    line = f"{NESTED} mount -t tmpfs x /tmp && echo mounted-$?"
    if host == "login":
        files.append("/etc/profile", f"{line}; exit\n")
    assert "mounted-0" in HOSTS[host](files, "student1", line).out


def test_a_runs_descriptors_do_not_lead_outside():
    def start(redirection):
        line = f"sandlock run --allow=containers -w ~/work -- {NESTED} cat {redirection}"
        return run(line, user="student1")

    run("mkdir work; echo a > work/in; echo b > out", user="student1").ok()
    assert start("< work/in").ok() == "a" and start("< <(cat out)").ok() == "b"
    start("< out").fails("could write through descriptor 0")
    start("7< /srv").fails("could write through descriptor 7")


CONFLICTS = {
    "fs_noexec": {"fs_noexec": True},
    "hide_processes": {"hide_processes": True},
    "no_new_privs": {"no_new_privs": False},
    "fs_denied": {"fs_denied": ["/proc/kallsyms"]},
    "gpu_devices": {"gpu_devices": "none", "fs_writable": ["/"]},
    "max_terminals": {"network": "none"},
}


@pytest.mark.parametrize("name", CONFLICTS)
def test_what_would_not_hold_is_refused_by_name(files, name):
    class_policy(files, **CONFLICTS[name])
    for refusal in (as_student("true"), sandlock("check")):
        refusal.fails(CLOSED)
        assert name in next(line for line in refusal.text.splitlines() if CLOSED in line)
    assert name in sandlock_json("explain", "student1")["containers_closed"]
    assert ", so logins are refused" in sandlock("explain", "student1").ok()
    class_policy(files, **CONFLICTS[name], add={"best_effort": ["allow"]})
    expect(as_student, {CALL.format("unshare(0x10000000)"): "EPERM", "os.listdir('.')": "ok"})


def test_root_gets_none():
    sandlock("run", "--allow=containers", "true").fails(f"{CLOSED} for root")
    sandlock("run", "--allow=containers", "--user=student1", *NESTED.split(), "true").ok()


def test_a_host_without_namespaces(policy, sshd):
    policy.confine(allow=["containers"])
    as_student("true", sshd(wrapper=CONTAINER)).fails(f"{CLOSED}: the host allows no mount")
    run([*CONTAINER, "sandlock", "check"]).fails(f"{CLOSED} without mount, user and IPC")
    assert CLOSED in run([*CONTAINER, "sandlock", "explain", "student1"]).ok()
    assert CLOSED not in sandlock("explain", "student1").ok()
