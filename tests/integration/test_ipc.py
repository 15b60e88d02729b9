"""A sandbox's own System V objects, message queues and /dev/shm."""

import re
from pathlib import Path

import pytest
from support import run, sandlock, sandlock_json, ssh, wait_until
from support.findings import mentioned
from support.release import install_release, upgrade
from support.sandboxes import HOLD, MIB, echoes, hold, hold_run, local_time, reload, wait_gone

PUT = (
    "umask 0; for kind in queue segment semaphore mqueue; do ipc put $kind note; done > /dev/null;"
    " echo note > /dev/shm/note"
)
GET = (
    "for kind in queue segment semaphore mqueue; do ipc get $kind; done;"
    ' cat /dev/shm/note 2>&1 | sed "s/.*No such file or directory/ENOENT/"'
)
FOUND = ["note", "note", "4", "note", "note"]
NOTHING = ["ENOENT"] * 5
MOUNT_QUEUES = "mkdir /dev/mqueue && mount -t mqueue mqueue /dev/mqueue"
WALLS = {
    "budget": {"max_memory": "128M"},
    "list": {"max_memory": "128M", "fs_writable": ["~"]},
    "full": {"fs_base": "full", "fs_writable": ["~"]},
    "noexec": {"max_memory": "128M", "fs_noexec": True},
}


@pytest.fixture(autouse=True)
def queues_folder():
    """The host has /dev/mqueue, as under systemd."""
    made = not Path("/dev/mqueue").exists()
    if made:
        run(MOUNT_QUEUES).ok()
    yield
    run("ipcrm --all && rm -f /dev/mqueue/note").ok()
    if made:
        run("umount /dev/mqueue && rmdir /dev/mqueue").ok()


def found(user="student1", *options):
    return ssh(user, GET, *options).ok().split()


def leave(user="student1", line=PUT):
    """A login that runs the line and stays."""
    return hold(user, f"{line}; {HOLD}")


def memory_in_use():
    return sandlock_json("status", "student1")["memory_bytes"]


def sysctl(name, user="student1"):
    return [int(word) for word in ssh(user, f"cat /proc/sys/{name}").ok().split()]


@pytest.mark.parametrize("walls", WALLS)
def test_logins_share_them_nobody_else_does_and_they_go_with_the_sandbox(policy, walls):
    policy.confine(**WALLS[walls])
    first = leave()
    assert found("student2") == found("staff1") == NOTHING
    assert ssh("student1", "ls /dev/mqueue").ok() == "note"
    assert found() == FOUND
    first.finish().ok()
    wait_gone("student1")
    assert found() == NOTHING


@pytest.mark.parametrize("walls", WALLS)
def test_the_hosts_are_hidden_unless_host_ipc_is_allowed(policy, walls):
    policy.confine(**WALLS[walls], allow=["host_ipc"])
    ssh("student1", PUT).ok()
    wait_gone("student1")
    policy.confine(**WALLS[walls])
    assert found() == NOTHING
    assert ssh("student1", "ls -A /dev/mqueue /dev/shm | grep -c note").out.strip() == "0"
    policy.confine(**WALLS[walls], allow=["host_ipc"])
    assert found("student2") == FOUND


def test_every_enforced_policy_has_the_namespace(policy):
    policy.confine(max_open_files=99)
    run(PUT).ok()
    assert found() == ["ENOENT"] * 4 + ["note"]
    assert ssh("student1", "ls /dev/mqueue").ok() == ""
    policy.confine(max_open_files=99, enforce=False)
    assert found() == FOUND


@pytest.mark.parametrize(
    "walls",
    [
        {},
        {"fs_writable": ["~"]},
        {"fs_writable": ["~"], "fs_base": "full"},
        {"fs_readable": ["/usr", "/proc"], "fs_writable": ["~"], "fs_base": False},
        {"fs_readable": ["/"], "fs_writable": ["~"], "fs_base": False},
    ],
    ids=["budget", "list", "full", "bare", "bare with /"],
)
def test_the_hosts_mounts_are_replaced(policy, walls):
    policy.confine(max_memory="64M", **walls)
    mounted = ssh("student1", "findmnt -rno TARGET").ok().split()
    assert mounted.count("/dev/shm") == mounted.count("/dev/mqueue") == 1


def test_message_queues_work_on_a_host_that_has_no_folder_for_them(policy):
    policy.confine(fs_writable=["~"])
    run("umount /dev/mqueue && rmdir /dev/mqueue").ok()
    result = ssh("student1", "ipc put mqueue a && ipc get mqueue")
    run(MOUNT_QUEUES).ok()
    assert result.ok().split() == ["a", "a"]


@pytest.mark.parametrize(
    "caller, flags", [(None, []), ("student1", []), ("student1", ["-r", "/usr"])]
)
def test_runs_are_apart(caller, flags):
    def look(*more):
        return sandlock("run", *flags, "-m", "64M", *more, "--", "sh", "-c", GET, user=caller)

    first = hold_run(*flags, "-m", "64M", "--name", "one", user=caller, line=f"{PUT}; {HOLD}")
    assert look().ok().split() == run(GET).ok().split() == NOTHING
    assert look("--name", "one").ok().split() == FOUND
    first.finish().ok()
    run(PUT).ok()
    assert look().ok().split() == NOTHING
    assert look("--allow", "host_ipc").ok().split() == FOUND


def test_two_runs_as_one_account_neither_see_nor_pay_for_each_others():
    flags = ["--user", "nobody", "-m", "64M"]
    other = hold_run(*flags, line=f"eat segments 40 < /dev/null > /dev/null; {HOLD}")
    assert sandlock("run", *flags, "--", "eat", "segments", "40").ok() == "done 40"
    assert "nobody" not in sandlock("run", *flags, "--", "ipcs").ok()
    assert echoes(other)


@pytest.mark.parametrize(
    "flags", [["--max-processes", "20"], ["-m", "64M", "--virtual-proc=false"]]
)
def test_ipc_alone_brings_an_ordinary_user_no_user_namespace(flags):
    line = "id; stat -c %U /etc/passwd; readlink /proc/self/ns/user /proc/self/ns/ipc"
    inside = sandlock("run", *flags, "--", "sh", "-c", line, user="student1")
    assert inside.ok() == run(line, user="student1").ok()


@pytest.fixture
def job():
    """A folder in the host's /dev/shm, with a program that copies `in` to `out`."""
    run(
        "mkdir -m 777 /dev/shm/job && cd /dev/shm/job && echo data > in && touch ../beside"
        " && printf '#!/bin/sh\\ncat in > out' > prog && chmod 755 prog"
    ).ok()
    yield Path("/dev/shm/job")
    run("rm -rf /dev/shm/job /dev/shm/beside /dev/shm/out").ok()


@pytest.mark.parametrize("caller", [None, "student1"])
@pytest.mark.parametrize("flags", [[], ["-r", "/usr"], ["-w", "."]])
def test_a_run_keeps_its_working_folder_in_dev_shm(job, caller, flags):
    def start(*command, cwd):
        return sandlock("run", "-m", "64M", *flags, "--", *command, user=caller, cwd=cwd).ok()

    start("./prog", cwd=job)
    assert (job / "out").read_text() == "data\n"
    assert start("ls", "/dev/shm", cwd=job) == "job"
    start("cp", "job/in", "out", cwd="/dev/shm")
    assert Path("/dev/shm/out").read_text() == "data\n"


@pytest.mark.parametrize("cwd", ["/dev/shm", "/dev/shm/job"])
def test_the_working_folder_is_no_more_open_than_the_list_says(job, cwd):
    def start(readable, *command):
        flags = ["-m", "64M", "--fs-base=false", "-r", "/usr", "-r", readable]
        return sandlock("run", *flags, "--", *command, user="student1", cwd=cwd)

    assert start("/", "cat", job / "in").ok() == "data"
    assert re.search("Permission denied|Read-only", start("/", "touch", job / "out").err)
    assert re.search("Permission denied|No such file", start("/etc", "cat", job / "in").err)


@pytest.mark.parametrize("caller", [None, "student1"])
@pytest.mark.parametrize("path", ["/dev/shm", "/dev/shm/job/../"])
def test_a_run_that_names_dev_shm_writes_to_the_hosts(job, caller, path):
    sandlock("run", "-m", "64M", "-w", path, "--", "touch", "/dev/shm/out", user=caller).ok()
    assert Path("/dev/shm/out").exists()


def test_a_host_that_has_run_out_of_namespaces_refuses_and_one_without_any_does_not():
    def start(most):
        """The limit is that of a user namespace which is made for the purpose."""
        line = f"sysctl -qw user.max_ipc_namespaces={most} && {'unshare -i' * bool(most)}"
        return run(["unshare", "-Ur", "sh", "-c", f"{line} sandlock run -- echo in"])

    refused = start(1)
    assert refused.status == 125 and "raise the sysctl user.max_ipc_namespaces" in refused.err
    assert start(2).ok() == start(0).ok() == "in"


def test_a_run_inside_a_login_has_the_logins(policy):
    policy.confine(**WALLS["full"])
    leave()
    assert ssh("student1", f"sandlock run -r /usr -- sh -c '{GET}'").ok().split() == FOUND
    refused = ssh("student1", "sandlock run --allow host_ipc -- true")
    assert refused.status == 125 and "cannot open what that sandbox closes" in refused.err


def test_dev_shm_is_capped_and_counted(policy, syslog):
    policy.confine(max_memory="64M")
    first = leave(line="true")
    result = ssh("student1", "head -c 200M /dev/zero > /dev/shm/fill")
    assert "No space left on device" in result.err
    assert 48 * MIB <= memory_in_use() <= 54 * MIB
    assert ssh("student1", "eat malloc 30").ok() == "refused 0"
    assert ssh("student1", "rm /dev/shm/fill; eat malloc 30").ok() == "done 30"
    assert echoes(first) and not syslog.lines("action=killed")
    assert not list(Path("/dev/shm").iterdir())


def test_a_mapped_file_in_dev_shm_counts_once(policy):
    policy.confine(max_memory="128M")
    program = (
        "import mmap, sys; f = open('/dev/shm/m', 'w+b'); f.truncate(80 << 20);"
        " m = mmap.mmap(f.fileno(), 0); [m.write(bytes(1 << 20)) for _ in range(80)];"
        " print('ready', flush=True); sys.stdin.read()"
    )
    hold("student1", f'/usr/bin/python3 -c "{program}"')
    wait_until(lambda: 80 * MIB <= memory_in_use() <= 100 * MIB, "80M and Python")


def test_the_writer_ends_when_files_and_segments_together_pass_the_cap(policy, syslog):
    policy.confine(max_memory="128M")
    first = leave(line="eat segments 80 < /dev/null > /dev/null")
    slowly = "for i in $(seq 100); do head -c 1M /dev/zero || break; sleep 0.01; done"
    ssh("student1", f"{slowly} | dd of=/dev/shm/fill bs=1M")
    syslog.wait("limit=max_memory action=killed.* command=dd")
    assert memory_in_use() <= (128 + 32) * MIB
    assert echoes(first) and ssh("student1", "rm /dev/shm/fill; eat malloc 20").ok() == "done 20"


def test_private_tmp_keeps_its_own_cap_for_dev_shm(policy):
    policy.confine(max_memory="64M", private_tmp="128M")
    line = "head -c 100M /dev/zero > /dev/shm/fill && eat malloc 40"
    assert ssh("student1", line).ok() == "done 40"


def test_a_budget_opens_no_dev_shm_that_the_allow_list_closes(policy):
    closed = {"max_memory": "64M", "fs_base": False, "fs_readable": ["/"]}
    policy.confine(**closed, fs_writable=["/dev/null"])
    assert re.search("Permission denied|Read-only", ssh("student1", "touch /dev/shm/a").err)
    policy.confine(**closed, fs_writable=["/dev/null", "/dev/shm"])
    ssh("student1", "touch /dev/shm/a").ok()
    assert not Path("/dev/shm/a").exists()


@pytest.mark.parametrize("kind, least", [("semaphore", 7), ("queue", 20), ("segment", 0)])
def test_each_kind_is_bounded_and_counted_and_others_notice_nothing(policy, kind, least):
    policy.confine(max_memory="64M")
    first = leave(line="true")
    made, errno = ssh("student1", f"ipc fill {kind} 5000").out.split()
    assert errno == "ENOSPC" and int(made) >= 4
    assert ssh("student1", f"ipc fill {kind} 5000").out.split() == ["0", "ENOSPC"]
    wait_until(lambda: least * MIB <= memory_in_use() <= 48 * MIB, "the objects to count")
    for other in ("student2", "staff1"):
        assert ssh(other, f"ipc fill {kind} 2").ok() == "2 done"
    first.finish().ok()
    wait_gone("student1")
    assert ssh("student1", f"ipc fill {kind} 2").ok() == "2 done"


def test_an_ordinary_users_run_ends_when_its_semaphores_pass_the_cap():
    def fill(sets, linger):
        line = f"for i in $(seq {sets}); do ipc fill semaphore 1; done > /dev/null; sleep {linger}"
        return sandlock("run", "-m", "64M", "--", "sh", "-c", line, user="student1")

    fill(10, linger=0.5).ok()
    over = fill(150, linger=20)
    assert over.status == 137 and "max_memory is 64M" in over.err


MANY_SETS = """/usr/bin/python3 -uc '
import ctypes, sys, time
libc = ctypes.CDLL(None)
sets = [libc.semget(0, 1, 0o600) for _ in range(16000)]
assert min(sets) >= 0
print("ready")
for line in sys.stdin:
    for _ in range(200):
        time.sleep(0.005)
    print(len(open("/proc/sysvipc/sem").read()))'"""


def test_a_long_table_of_semaphores_is_not_read_at_every_poll(policy):
    def bytes_read():
        return int(Path(f"/proc/{supervisor}/io").read_text().split()[1])

    policy.confine(max_memory="1G", max_cpu=50)
    sleeper = hold("student1", MANY_SETS)
    supervisor = sandlock_json("status", "student1")["supervisor_pid"]
    before = bytes_read()
    sleeper.send_line("")
    table = int(sleeper.read_line())
    assert bytes_read() - before < 6 * table


def test_removed_semaphores_make_room_at_once(policy):
    policy.confine(max_memory="64M")
    leave(line="ipc fill semaphore 5000 > /dev/null")
    assert ssh("student1", "eat malloc 56").ok() == "refused 0"
    assert ssh("student1", "ipcrm --all && eat malloc 56").ok() == "done 56"


def test_the_limits_are_the_hosts_lowered_by_the_budget(policy):
    before = Path("/proc/sys/kernel/msgmax").read_text()
    run("sysctl -qw kernel.msgmax=9000").ok()
    try:
        policy.confine(max_memory="128M")
        first = leave(line="head -c 50M /dev/zero > /dev/shm/fill")
        assert sysctl("kernel/msgmax") == [9000]
    finally:
        Path("/proc/sys/kernel/msgmax").write_text(before)
    assert sysctl("kernel/shmmax") == [128 * MIB]
    policy.confine(max_memory="512M")
    assert sysctl("kernel/shmmax") == [512 * MIB]
    assert ssh("student1", "df -m --output=size /dev/shm").ok().split()[1] == "496"
    # The files no longer fit, and the login that can remove them is still let in.
    reload(policy, max_memory="60M")
    assert sysctl("kernel/shmmax") == [60 * MIB]
    assert echoes(first)


def test_reload_moves_the_limits_of_a_running_login(policy):
    look = "cat /proc/sys/kernel/shmmax; df -B1 --output=size /dev/shm | tail -1"
    host = run("cat /proc/sys/kernel/shmmax").ok()
    policy.confine(max_memory="64M")
    job = hold("student1", f"echo ready; while read line; do {look}; done")

    def limits(cap):
        reload(policy, max_memory=cap)
        job.send_line("")
        return [int(job.read_line()), int(job.read_line())]

    assert limits("512M") == [512 * MIB, 496 * MIB]
    assert limits("32M") == [32 * MIB, 24 * MIB]
    assert limits("unlimited")[0] == int(host) == int(run("cat /proc/sys/kernel/shmmax").ok())


def test_a_restriction_binds_segments_at_once(policy):
    policy.confine(max_memory="256M")
    leave(line="true")
    sandlock("restrict", "student1", "--max-memory", "32M").ok()
    assert ssh("student1", "eat segments 16").ok() == "done 16"
    assert ssh("student1", "eat segments 64").ok().startswith("refused")


@pytest.mark.parametrize("way", ["host_ipc", "no namespaces"])
def test_segments_on_the_host_stay_bounded_from_one_sandbox_to_the_next(policy, sshd, syslog, way):
    if way == "host_ipc":
        policy.confine(max_memory="128M", allow=["host_ipc"])
        options = []
    else:
        policy.confine(max_memory="128M")
        options = [sshd(wrapper=["setpriv", "--bounding-set=-sys_admin"])]
    assert ssh("student1", "eat segments 64", *options).ok() == "done 64"
    wait_gone("student1")
    word, more = ssh("student1", "eat segments 256", *options).ok().split()
    assert word == "refused" and 40 <= int(more) <= 64
    assert bool(syslog.lines("shares the host's System V objects")) == (way != "host_ipc")


def test_a_sandbox_from_before_the_upgrade_says_that_it_shares_and_no_exam_joins_it(
    files, policy, syslog
):
    install_release(files)
    policy.confine(max_memory="64M")
    leave(line="true")
    upgrade()
    run(PUT).ok()
    assert found() == FOUND
    syslog.wait("shares the host's System V objects: its sandbox was started before an upgrade")
    policy.confine(
        max_memory="64M", private_tmp="8M", final=True, stop_grace=1, **{"from": local_time(0)}
    )
    assert wait_until(lambda: ssh("student1", GET).out.split(), "the exam's first login") == NOTHING


def test_why_names_the_setting_and_its_advice_works(policy):
    def why(command):
        return ssh("student1", f"sandlock why {command}").err

    policy.confine(max_memory="64M")
    budget = r": max_memory \(.*\) is 64M"
    assert re.search("more in /dev/shm/a" + budget, why("-- fallocate -l 99M /dev/shm/a"))
    assert re.search(r"with semget\(\)" + budget, why("-- ipc fill semaphore 50"))
    assert "stood in the way of nothing" in why("-- dd if=/dev/zero of=/dev/full count=1")
    run(PUT).ok()
    assert 'adding "host_ipc" to allow' in why("--all -- ipc get segment")
    policy.confine(max_memory="64M", allow=["host_ipc"])
    assert ssh("student1", "ipc get segment").ok() == "note"


@pytest.mark.parametrize("walls", ["budget", "list", "full"])
@pytest.mark.parametrize("path", ["/dev/shm/note", "/dev/mqueue/note"])
def test_explain_agrees_with_a_login(policy, walls, path):
    run(PUT).ok()
    for allow in ([], ["host_ipc"]):
        policy.confine(**WALLS[walls], allow=allow)
        answer = sandlock_json("explain", "student1", "--path", path)
        assert answer["read"] == (ssh("student1", f"cat {path}").status == 0) == bool(allow)


@pytest.mark.parametrize("path", ["/dev/shm/note", "/dev/mqueue/note"])
def test_explain_names_host_ipc(policy, path):
    policy.confine(fs_writable=["~"], allow=["host_ipc"])
    text = sandlock("explain", "student1", "--path", path).ok()
    assert re.search("write +allowed +allow has host_ipc", text) and "mail" not in text


def test_check_says_what_is_shared(policy):
    policy.confine(max_memory="64M")
    assert not mentioned("share the host's System V")
    assert (
        "share the host's System V" in run("setpriv --bounding-set=-sys_admin sandlock check").text
    )
    policy.confine(max_memory="64M", allow=["host_ipc"])
    assert "with host_ipc, max_memory does not bound" in sandlock("check").text


MULTIPROCESSING = """/usr/bin/python3 -c '
from multiprocessing import Pool, shared_memory
block = shared_memory.SharedMemory(create=True, size=1 << 20)
with Pool(2) as pool:
    print(sum(pool.map(abs, range(-3, 0))))
block.unlink()'"""
POSTGRES = (
    "PATH=$(echo /usr/lib/postgresql/*/bin):$PATH; initdb -N db > /dev/null"
    " && echo 'select 2 * 3 as six' | postgres --single -D db postgres | grep -o '\"6\"'"
)


@pytest.mark.parametrize(
    "needs, line, expected",
    [
        ("usr/bin/python3", MULTIPROCESSING, "6"),
        ("usr/bin/fakeroot", "fakeroot sh -c 'touch a; chown 7 a; stat -c %u a'", "7"),
        ("usr/lib/postgresql/*/bin/initdb", POSTGRES, '"6"'),
    ],
    ids=["multiprocessing", "fakeroot", "postgresql"],
)
def test_ordinary_programs_work(policy, needs, line, expected):
    if not list(Path("/").glob(needs)):
        pytest.skip(f"/{needs} is not installed")
    policy.confine(max_memory="256M", fs_writable=["~"])
    assert ssh("student1", line).ok() == expected
