"""Privileges and the system call filter: what is closed, and what must go on working."""

import re
import shutil
import termios

import pytest
from support import login, run, sandlock, ssh
from support.calls import X86_64, needs_32_bits, number

only_x86_64 = pytest.mark.skipif(not X86_64, reason="only x86 has x32 and ipc()")
both_widths = pytest.mark.parametrize("bits", [64, pytest.param(32, marks=needs_32_bits)])
CLONE_NEWUSER, SIGCHLD, X32_BIT = 0x10000000, 17, 0x40000000


def call(name, *arguments, bits=64):
    """A command line that makes the call, and prints "ok" or the errno."""
    program = "rawcall-32" if bits == 32 else "rawcall"
    return " ".join(map(str, [program, number(name, bits), *arguments]))


def status_field(user, name):
    return re.search(rf"{name}:\s+(\w+)", ssh(user, "cat /proc/self/status").ok())[1]


@pytest.fixture(autouse=True)
def default_policy(policy):
    policy.confine()


@pytest.fixture
def setuid_id():
    run("install -m 4755 /usr/bin/id /srv/id").ok()
    return "/srv/id -un"


def test_a_setuid_program_gains_nothing(setuid_id):
    assert ssh("staff1", setuid_id).ok() == "root"
    assert ssh("student1", setuid_id).ok() == "student1"
    assert status_field("student1", "NoNewPrivs") == "1"


def test_no_new_privs_can_be_switched_off(policy, setuid_id):
    policy.confine(no_new_privs=False)
    assert ssh("student1", setuid_id).ok() == "root"
    assert ssh("student1", call("keyctl", 999)).ok() == "EPERM"


def test_a_program_with_file_capabilities_starts_without_them():
    shutil.copy("/usr/bin/grep", "/srv/grep")
    run("setcap cap_net_raw+ep /srv/grep").ok()
    line = "/srv/grep CapEff /proc/self/status"
    assert int(ssh("staff1", line).ok().split()[1], 16) != 0
    assert int(ssh("student1", line).ok().split()[1], 16) == 0


def test_work_that_root_starts_holds_no_capability():
    line = ["--", "sh", "-c", "touch /srv/file; chown student1 /srv/file"]
    assert "Operation not permitted" in sandlock("run", *line).err
    sandlock("run", "--drop-capabilities=false", *line).ok()
    held = sandlock("run", "--", "grep", "-E", "^Cap(Inh|Prm|Eff|Amb)", "/proc/self/status").ok()
    assert [int(line.split()[1], 16) for line in held.splitlines()] == [0] * 4


# The arguments are invalid or harmless, so the kernel's own answer is anything but EPERM.
OPEN_TO_USERS = [
    ("add_key", 0, 0, 0, 0, 0),
    ("keyctl", 999),
    ("request_key", 0, 0, 0, 0),
    ("perf_event_open", 0, 0, 0, 0, -1),
    ("userfaultfd", 1),
    ("bpf", 999, 0, 0),
    ("setns", -1, 0),
]
OPEN_TO_ROOT = [
    ("mount", 1, 1, 1, 0, 0),
    ("umount2", 1, 0),
    ("pivot_root", 1, 1),
    ("fsopen", 1, 0),
    ("open_by_handle_at", -1, 1, 0),
    ("swapoff", 1),
    ("delete_module", 1, 0),
]


@both_widths
@pytest.mark.parametrize("denied", OPEN_TO_USERS, ids=lambda denied: denied[0])
def test_kernel_attack_surface_is_closed_unless_allowed(policy, denied, bits):
    line = call(*denied, bits=bits)
    outside = run(line, user="staff1").ok()
    if outside == "EPERM":
        pytest.skip("this machine denies the call to every user")
    assert ssh("student1", line).ok() == "EPERM"
    policy.confine(allow_syscalls=[denied[0]])
    assert ssh("student2", line).ok() == outside


@pytest.mark.parametrize("denied", OPEN_TO_ROOT, ids=lambda denied: denied[0])
def test_administration_is_closed_even_with_capabilities(denied):
    line = call(*denied)
    outside = run(line).ok()
    if outside == "EPERM":
        pytest.skip("this machine denies the call even to root")
    confine = "sandlock run --drop-capabilities=false"
    assert run(f"{confine} -- {line}").ok() == "EPERM"
    assert run(f"{confine} --allow-syscalls {denied[0]} -- {line}").ok() == outside


@both_widths
def test_a_mount_call_that_libseccomp_may_not_know_is_closed(policy, bits):
    open_tree_attr = f"rawcall{'-32' * (bits == 32)} 467 -1 0 -1 0 0"
    assert ssh("student1", open_tree_attr).ok() == "EPERM"
    policy.confine(allow_syscalls=["open_tree", "mount_setattr"])
    assert ssh("student2", open_tree_attr).ok() == ssh("staff1", open_tree_attr).ok() != "EPERM"


@both_widths
def test_user_namespaces_are_closed_unless_allowed(policy, bits):
    ways = [("unshare", CLONE_NEWUSER), ("clone", CLONE_NEWUSER | SIGCHLD)]
    line = "; ".join(call(*way, bits=bits) for way in ways)
    if ssh("staff1", line).ok() != "ok\nok":
        pytest.skip("this machine gives no user namespace to ordinary users")
    assert ssh("student1", line).ok() == "EPERM\nEPERM"
    assert ssh("student1", call("clone", SIGCHLD, bits=bits)).ok() == "ok"
    policy.confine(allow_syscalls=["unshare"])
    assert ssh("student2", line).ok() == "ok\nok"


@both_widths
def test_nothing_can_be_typed_into_the_terminal(bits):
    # The kernel ignores the upper half of the request, so the filter must too.
    requests = [termios.TIOCSTI, termios.TIOCSTI | 1 << 32, termios.TIOCLINUX]
    inside, outside = login("student1"), login("staff1")
    for request in requests:
        line = call("ioctl", 0, request, "' '", bits=bits)
        assert outside.run(line).ok().split()[-1] in ("ok", "EIO", "ENOTTY")
        assert inside.run(line).ok() == "EPERM"
    assert inside.run("stty size").ok() == "50 500"


@both_widths
@pytest.mark.parametrize("name", ["clone3", "io_uring_setup", "io_uring_enter"])
def test_calls_that_a_filter_cannot_see_into_seem_absent(name, bits):
    assert ssh("student1", call(name, 0, 0, bits=bits)).ok() == "ENOSYS"
    if ssh("staff1", call(name, 0, 0, bits=bits)).ok() == "ENOSYS":
        pytest.skip("this kernel lacks the call anyway")


@both_widths
def test_aio_seems_absent_unless_it_is_allowed(policy, bits):
    assert ssh("student1", call("io_setup", 0, 0, bits=bits)).ok() == "ENOSYS"
    policy.confine(allow_syscalls=["io_setup"])
    line = call("io_setup", 0, 0, bits=bits)
    assert ssh("student1", line).ok() == ssh("staff1", line).ok() == "EFAULT"


@only_x86_64
def test_x32_calls_seem_absent_and_kill_nothing():
    assert ssh("student1", f"rawcall {number('getpid')}").ok() == "ok"
    assert ssh("student1", f"rawcall {number('getpid') | X32_BIT}").ok() == "ENOSYS"


def test_a_program_may_add_a_filter_but_not_a_listener(policy):
    policy.confine(max_processes="unlimited")
    set_filter, new_listener = 1, 8
    assert ssh("student1", call("seccomp", set_filter, 0, 0)).ok() == "EFAULT"
    assert ssh("staff1", call("seccomp", set_filter, new_listener, 0)).ok() == "EFAULT"
    assert ssh("student1", call("seccomp", set_filter, new_listener, 0)).ok() == "EBUSY"


@both_widths
def test_deny_syscalls_adds_to_the_list(policy, bits):
    line = call("getpriority", 0, 0, bits=bits)
    assert ssh("student1", line).ok() == "ok"
    policy.confine(deny_syscalls=["getpriority"])
    assert ssh("student2", f"{line}; {call('keyctl', 999)}").ok() == "EPERM\nEPERM"


def test_check_names_a_denied_call_that_the_architecture_lacks(policy):
    policy.confine(deny_syscalls=["chmod", "fchmodat"])
    warned = re.findall(r"has no call (\w+)", sandlock("check").text)
    assert warned == ([] if X86_64 else ["chmod"])
    line = "touch f; /usr/bin/python3 -Ic 'import os; os.chmod(\"f\", 0)'"
    ssh("student1", line).fails("Operation not permitted")


@both_widths
def test_deny_syscalls_knows_calls_that_are_newer_than_libseccomp(policy, bits):
    calls = {"fchmodat2": 452, "setxattrat": 463, "removexattrat": 466, "file_setattr": 469}
    line = "; ".join(f"rawcall{'-32' * (bits == 32)} {n} -1" for n in calls.values())
    assert "EPERM" not in ssh("student1", line).ok()
    policy.confine(deny_syscalls=list(calls))
    assert ssh("student2", line).ok().split() == ["EPERM"] * len(calls)


def test_allow_syscalls_opens_only_what_it_names(policy):
    policy.confine(allow_syscalls=["keyctl"])
    answers = ssh("student1", f"{call('keyctl', 999)}; {call('add_key')}").ok().split()
    assert answers == [ssh("staff1", call("keyctl", 999)).ok(), "EPERM"]


@pytest.mark.parametrize("setting", ["deny_syscalls", "allow_syscalls"])
def test_an_unknown_call_refuses_the_login(policy, setting):
    policy.confine(**{setting: ["ptrase"]})
    result = ssh("student1", "true")
    assert result.status != 0 and "ptrase" in result.text


@needs_32_bits
def test_a_32_bit_program_meets_the_same_process_cap(policy):
    policy.confine(max_processes=10)
    assert ssh("student1", "forks-32 fill 100").ok() == "10 EAGAIN"
    assert ssh("student2", "forks-32 threads 100").ok() == "100"
    assert ssh("student3", "forks-32 wait 200").ok() == "0"


@only_x86_64
@pytest.mark.parametrize("version", [0, 1, 0x8000])
def test_a_32_bit_program_meets_the_same_rules_through_ipc(policy, version):
    def segment(mib):
        line = call("ipc", version << 16 | 23, 0, mib << 20, 0o1600, bits=32)
        return ssh("student1", f"{line}; ipcrm --all=shm").ok()

    policy.confine(max_memory="64M")
    assert [segment(16), segment(128)] == ["ok", "ENOMEM"]
    for cap in ("64M", "unlimited"):
        policy.confine(max_memory=cap, deny_syscalls=["shmget"])
        assert segment(16) == "EPERM"


@pytest.mark.parametrize(
    "line, expected",
    [
        ("gdb -q -batch -ex 'catch syscall write' -ex run -ex bt --args echo x", r"(?m)^#0 "),
        ("strace -f sh -c 'echo traced | cat'", r'write\(1, "traced'),
        ("valgrind forks wait 2", "ERROR SUMMARY: 0 errors"),
        ("printf '.TH X 1\\n.SH NAME\\nx \\\\- a page\\n' | man -l -", "x - a page"),
        ("setarch -R cat /proc/self/personality", "00040000"),
    ],
    ids=["gdb", "strace", "valgrind", "man", "setarch"],
)
def test_development_tools_work(policy, line, expected):
    policy.confine(max_memory="512M", fs_writable=["~", "/tmp"])
    result = ssh("student1", line)
    assert result.status == 0 and re.search(expected, result.text), result.text
