"""On each kernel a setting holds, or the login is refused with its name. See
docs/reference/systems.md."""

import ctypes
import os
import re
from pathlib import Path

import pytest
from support import run, sandlock, ssh
from support.images import make_course_image
from support.walls import as_student, expect, gpus_seen, python, stand_in_gpus

LANDLOCK_CREATE_RULESET = 444
ABI = ctypes.CDLL(None).syscall(LANDLOCK_CREATE_RULESET, None, 0, 1)
LAST_CORE = os.cpu_count() - 1
EXAMPLES = Path("/src/etc/examples")

CONNECT = "socket().connect(('127.0.0.1', {}))".format
BIND = "socket().bind(('127.0.0.1', {}))".format
FILL = "open('{}', 'wb', 0).writelines([bytes(1 << 20)] * {})".format
OWN = "/srv/open/own"

# Settings, and the outcomes that they lead to. Without them, every statement succeeds.
WALLS = {
    "fs_readable,fs_writable": (
        {"fs_readable": ["/srv/open"], "fs_writable": ["~"]},
        {
            f"open('{OWN}')": "ok",
            f"open('{OWN}', 'w')": "EROFS",
            f"os.truncate('{OWN}', 0)": "EROFS",
            "os.listdir('/var')": "EACCES",
            "os.makedirs('a/b'); os.rename('a/b', 'b'); os.rmdir('a'); os.rmdir('b')": "ok",
        },
    ),
    "fs_denied,hide_processes,network": (
        {"fs_denied": ["/srv/open"], "hide_processes": True, "network": "none"},
        {
            f"open('{OWN}')": "EACCES",
            "os.listdir('/srv')": "ok",
            "open('/proc/1/stat')": "ENOENT",
            "open('/proc/self/stat')": "ok",
            CONNECT(22): "ECONNREFUSED",
            BIND(8000): "ok",
        },
    ),
    "fs_denied": (
        {"fs_denied": ["~/link"]},
        {
            "open('link')": "EACCES",
            "os.rename('link', 'moved'); os.rename('moved', 'link')": "EBUSY",
        },
    ),
    "private_tmp,workdir,max_disk": (
        {"private_tmp": "4M", "workdir": "/srv/open", "max_disk": "4M"},
        {
            FILL("/tmp/a", 1): "ok",
            FILL("/tmp/b", 8): "ENOSPC",
            FILL(OWN, 1): "ok",
            FILL(OWN, 8): "ENOSPC",
        },
    ),
    "deny_syscalls,max_file_size": (
        {"deny_syscalls": ["getpriority"], "max_file_size": "2M"},
        {
            "os.getpriority(0, 0)": "EPERM",
            FILL(OWN, 1): "ok",
            FILL(OWN, 8): "EFBIG",
        },
    ),
}


@pytest.mark.parametrize("name", WALLS)
def test_walls_hold(policy, name):
    settings, outcomes = WALLS[name]
    run(f"mkdir /srv/open && install -o student1 /dev/null {OWN}").ok()
    run(f"ln -s {OWN} link", user="student1").ok()
    expect(lambda line: run(line, user="student1"), dict.fromkeys(outcomes, "ok"))
    policy.confine(**settings)
    expect(as_student, outcomes)


def test_port_rules_hold_or_are_named(policy, syslog):
    ports = {"tcp_connect": [22], "tcp_bind": [8000]}
    policy.confine(**ports)
    if ABI >= 4:
        allowed = {CONNECT(22): "ok", BIND(8000): "ok"}
        expect(as_student, {**allowed, CONNECT(23): "EACCES", BIND(8001): "EACCES"})
        return
    for refusal in (as_student("echo ran"), sandlock("check")):
        assert refusal.status != 0 and re.search(r"(?s)tcp_(connect|bind).*6\.7", refusal.text)
    policy.confine(**ports, best_effort=list(ports))
    expect(as_student, {BIND(8001): "ok"})
    assert syslog.lines("warning.*tcp_bind")


def test_containers_work_or_are_named(policy):
    settings = {"allow": ["containers"], "fs_writable": ["~"]}
    mount = "unshare --map-root-user --mount mount -t tmpfs x ~"
    policy.confine(**settings)
    if ABI >= 4:
        as_student(mount).ok()
        return
    for refusal in (as_student("true"), sandlock("check")):
        refusal.fails("containers cannot be opened without the Landlock of Linux 6.7")
    policy.confine(**settings, best_effort=["allow"])
    as_student(mount).fails("Operation not permitted")


@pytest.mark.skipif(ABI < 4, reason="containers need Linux 6.7")
def test_with_containers_a_login_has_its_own_console_alone(policy, files):
    policy.confine(allow=["containers"], fs_writable=["~"])
    files.append("/etc/profile", "find $(tty) /dev/tty4 -type c > ~/consoles; exit\n")
    run("setsid --wait sh -c 'exec login -f student1 <> /dev/tty5 >&0 2>&0'").ok()
    assert Path("/home/student1/consoles").read_text() == "/dev/tty5\n"


def test_gpu_devices_hold(policy):
    policy.confine(gpu_devices=[1])
    with stand_in_gpus():
        assert {"nvidia0", "nvidia1"} & gpus_seen(as_student) == {"nvidia1"}


def test_the_budget_and_the_smaller_machine_hold(policy):
    policy.confine(max_memory="128M", max_processes=8, cpu_cores=[LAST_CORE])
    allocate = python("import mmap, sys; mmap.mmap(-1, int(sys.argv[1]) << 20)")
    result = as_student(
        f"nproc; taskset -cp $$; free -m; {allocate} 16 && echo small; {allocate} 256; "
        "sh -c 'for n in $(seq 20); do sleep 60 >&- 2>&- & echo forked $n; done'"
    )
    assert re.match(rf"1\n.*list: {LAST_CORE}\n.*\nMem: +128 ", result.out), result.text
    assert "small" in result.out and "Cannot allocate memory" in result.err
    assert "forked 4" in result.out and "forked 9" not in result.out


def test_an_ordinary_user_can_run():
    secret = Path("/home/student1/.profile")
    confined = ["run", "-m", "64M", "-r", "/etc", "--", "sh", "-c"]
    assert "65536 kB" in sandlock(*confined, "head -1 /proc/meminfo", user="student1").ok()
    assert "Permission denied" in sandlock(*confined, f"cat {secret}", user="student1").err


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.conf")), ids=lambda path: path.stem)
def test_each_example_policy_works(policy, files, sshd, example):
    text = example.read_text()
    groups = re.findall(r"groupadd ([\w-]+)", text)
    setup = [f"groupadd -f {group}" for group in groups] + re.findall(r"mkdir /\S+", text)
    run(" && ".join([*setup, f"usermod -aG {groups[0]} student1"])).ok()
    if example.stem == "course-image":
        make_course_image()
    policy.rules()
    files.write(f"/etc/sandlock.d/{example.name}", text)
    sandlock("check").ok()
    if example.stem == "sftp-only":
        server = sshd(*example.with_suffix(".sshd_config").read_text().splitlines())
        script = "put /etc/hosts\nget /etc/hosts /tmp/\n"
        assert "Permission denied" in run(["sftp", server, "-b-", "student1@lab"], input=script).err
        assert Path("/home/student1/hosts").exists()
    else:
        assert "Seccomp:\t2" in ssh("student1", "cat /proc/self/status").ok()
