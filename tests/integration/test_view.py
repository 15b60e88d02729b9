"""The smaller machine, with a mount namespace and without, and hide_processes."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support import Terminal, run, sandlock, ssh, ssh_argv, start, wait_until
from support.walls import CHROOT, CONTAINER, as_student, expect, hold, python, way_in

MIB = 1 << 20
CORES = sorted(os.sched_getaffinity(0))
HOST_MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
TOTAL = "awk '/MemTotal/ { print $2 / 1024 }' /proc/meminfo"

pytestmark = pytest.mark.skipif(len(CORES) < 2, reason="one core cannot look smaller")

CPU_COUNTS = [
    "nproc",
    "getconf _NPROCESSORS_ONLN",
    "grep -c ^processor /proc/cpuinfo",
    "grep -c '^cpu[0-9]' /proc/stat",
    "lscpu | awk '/^CPU.s.:/ { print $2 }'",
    "top -bn1 -1 | grep -o '%Cpu[0-9]' | wc -l",
    python("import os; print(os.cpu_count())"),
    python("import os; print(len(os.sched_getaffinity(0)))"),
]
MEGABYTES = [
    TOTAL,
    "cd /proc && awk '/MemTotal/ { print $2 / 1024 }' meminfo",
    "free -m | awk '/^Mem/ { print $2 }'",
    "top -bn1 | awk '/MiB Mem/ { print $4 + 0 }'",
    "vmstat -s -S M | awk '/total memory/ { print $1 }'",
    "awk -v page=$(getconf PAGESIZE) '/managed/ { print $2 * page / 2^20 }' /proc/zoneinfo",
    "awk '/MemTotal/ { print $4 / 1024 }' /sys/devices/system/node/node0/meminfo",
]
# Only mounts can show these: they list folders, or need the folders to be there.
OWN_CGROUP = "/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)"
MOUNTED_MEGABYTES = [
    "lsmem -b --summary=only | awk '/Total online/ { print $4 / 2^20 }'",
    f"echo $(($(< {OWN_CGROUP}/memory.max) >> 20))",
]
MOUNTED_CPU_COUNTS = [
    "ls -d /sys/devices/system/cpu/cpu[0-9]* | wc -l",
    "lscpu | awk '/^Thread/ { print $4 }'",
    "lscpu | awk '/^Core/ { print $4 }'",
    "lscpu | awk '/^NUMA node.s/ { print $3 }'",
]
# The virtual machine lacks these tools.
if shutil.which("numactl") and shutil.which("hwloc-calc"):
    MOUNTED_MEGABYTES += [
        "numactl -H | awk '/size:/ { print $4 }'",
        "hwloc-info machine:0 | awk '/total memory/ { print $4 / 2^20 }'",
    ]
    MOUNTED_CPU_COUNTS += [
        "numactl -H | awk '/cpus:/ { print NF - 3 }'",
        "hwloc-calc --number-of pu all",
        "hwloc-calc --number-of core all",
    ]


@pytest.fixture(params=["ssh", "container", "run", "run-without-namespaces"])
def confine(request, policy, sshd):
    return way_in(request.param, policy, sshd)


def answers(shell, commands):
    return dict(zip(commands, shell("; ".join(commands)).ok().split(), strict=True))


@pytest.mark.parametrize("cpus", [{"num_cpus": 1}, {"cpu_cores": CORES[-1:]}], ids=str)
def test_every_source_agrees(confine, cpus):
    shell = confine(max_memory="300M", **cpus)
    assert answers(shell, CPU_COUNTS) == dict.fromkeys(CPU_COUNTS, "1")
    assert answers(shell, MEGABYTES) == dict.fromkeys(MEGABYTES, "300")
    line = "grep ^processor /proc/cpuinfo; cd /sys/devices/system/cpu; cat online possible"
    possible = Path("/sys/devices/system/cpu/possible").read_text().strip()
    number = str(cpus.get("cpu_cores", [0])[0])
    assert shell(line).ok().split() == ["processor", ":", number, number, possible]
    numbers = [
        python("import os; print(*os.sched_getaffinity(0))"),
        "sed -n 's/^cpu\\([0-9]\\+\\).*/\\1/p' /proc/stat",
        "lscpu -p=cpu | grep -v '#'",
        f"taskset -c {number} echo {number}",
    ]
    assert answers(shell, numbers) == dict.fromkeys(numbers, number)


@pytest.mark.parametrize("cpus", [{"num_cpus": 1}, {"cpu_cores": CORES[-1:]}], ids=str)
@pytest.mark.parametrize("way", ["ssh", "run"])
def test_the_devices_and_the_cgroup_agree(policy, sshd, way, cpus):
    shell = way_in(way, policy, sshd)(max_memory="300M", **cpus)
    assert answers(shell, MOUNTED_CPU_COUNTS) == dict.fromkeys(MOUNTED_CPU_COUNTS, "1")
    assert answers(shell, MOUNTED_MEGABYTES) == dict.fromkeys(MOUNTED_MEGABYTES, "300")
    number = cpus.get("cpu_cores", [0])[0]
    line = (
        f"cd /sys/devices/system; cat node/node0/cpu{{map,list}} cpu/cpu{number}/topology/*s_list"
    )
    mask, *lists = shell(line).ok().split()
    assert int(mask.replace(",", ""), 16) == 1 << number and set(lists) == {str(number)}
    pages = shell("awk '/^nr_(free|anon)_pages / { n += $2 } END { print n }' /proc/vmstat").ok()
    assert int(pages) * os.sysconf("SC_PAGE_SIZE") == pytest.approx(300 * MIB, abs=MIB)
    assert shell("tail -n +2 /proc/swaps; stat -f -c %T /proc/swaps").ok() == "tmpfs"


def test_an_array_for_each_possible_cpu_has_room_for_the_one_in_use(policy):
    policy.confine(cpu_cores=CORES[-1:])
    in_use = python("import ctypes; print(ctypes.CDLL(None).sched_getcpu())")
    assert int(as_student(in_use).ok()) < int(as_student("getconf _NPROCESSORS_CONF").ok())


@pytest.mark.parametrize("cpus", [{"num_cpus": 1}, {"cpu_cores": CORES[-1:]}], ids=str)
def test_a_host_with_more_cpus_than_a_cpu_set_holds(policy, cpus):
    policy.confine(**cpus)
    assert run(["manycpus", "su", "student1", "-c", "nproc"]).ok() == "1"


def test_others_see_the_real_machine(policy):
    policy.confine(max_memory="300M", num_cpus=1)
    hold("student1")
    assert ssh("staff1", "nproc").ok() == str(len(CORES))
    assert float(ssh("staff1", TOTAL).ok()) == pytest.approx(HOST_MEMORY / MIB, abs=1)
    assert "/proc/meminfo" not in Path("/proc/self/mountinfo").read_text()


def test_virtual_proc_false_turns_it_off(policy):
    policy.confine(max_memory="300M", num_cpus=1, virtual_proc=False)
    line = "; ".join([*CPU_COUNTS, *MEGABYTES, "ulimit -m"])
    assert as_student(line).ok() == run(line).ok()


def test_it_never_looks_larger_than_the_host(policy):
    policy.confine(max_memory="900T", num_cpus=1000)
    line = f"nproc; grep -c ^processor /proc/cpuinfo; {TOTAL}; getconf _PHYS_PAGES"
    assert as_student(line).ok() == run(line).ok()


JAVA = """class M { public static void main(String[] a) {
    var os = (com.sun.management.OperatingSystemMXBean)
        java.lang.management.ManagementFactory.getOperatingSystemMXBean();
    if (Runtime.getRuntime().maxMemory() <= os.getTotalMemorySize() / 4)
        System.out.println(os.getAvailableProcessors() + " " + (os.getTotalMemorySize() >> 20));
} }"""
GO = """package main
import ("fmt"; "os"; "runtime")
func main() {
    var total int
    text, _ := os.ReadFile("/proc/meminfo")
    fmt.Sscanf(string(text), "MemTotal: %d", &total)
    println(runtime.NumCPU(), total >> 10)
}"""
NODE = "const os = require('os'); console.log(os.cpus().length, os.totalmem() / 2 ** 20)"


@pytest.fixture(scope="module")
def runtimes():
    folder = Path("/opt/runtimes")
    folder.mkdir()
    for name, text in {"M.java": JAVA, "m.go": GO, "m.js": NODE}.items():
        (folder / name).write_text(text)
    run("javac M.java && go build -o native m.go", cwd=folder).ok()
    commands = [f"java -cp {folder} M", f"node {folder}/m.js", f"{folder}/native 2>&1"]
    if os.uname().machine == "x86_64":
        run("GOARCH=386 go build -o compat m.go", cwd=folder, timeout=180).ok()
        commands.append(f"{folder}/compat 2>&1")
    return commands


def test_runtimes_size_themselves_by_it(confine, runtimes):
    shell = confine(max_memory="512M", num_cpus=1)
    assert {line: shell(line).ok() for line in runtimes} == dict.fromkeys(runtimes, "1 512")


def test_htop_shows_it(policy):
    policy.confine(max_memory="300M", num_cpus=1)
    htop = Terminal(ssh_argv("student1", "TERM=vt100 timeout --foreground 1 htop -C", "-t"))
    screen = re.sub(r"\x1b[\[(][0-9;?]*[A-Za-z]|[\x0e\x0f]", "", htop.finish().text)
    # It numbers its meters only if there are several.
    assert "/300M" in screen and re.findall(r"(\w+)\[", screen.split("Mem")[0]) == ["CPU"]


FOLLOW = """
import time
kept = open("/proc/meminfo", "rb", 0)
def free():
    kept.seek(0)
    in_node = open("/sys/devices/system/node/node0/meminfo").read().split()[8]
    return int(kept.read().split()[4]) >> 10, int(in_node) >> 10
def until(condition):
    deadline = time.monotonic() + 20
    while not all(map(condition, free())):
        assert time.monotonic() < deadline, free()
until(lambda megabytes: 250 < megabytes < 300)
block = b"x" * (150 << 20)
until(lambda megabytes: 100 < megabytes < 150)
del block
until(lambda megabytes: 250 < megabytes < 300)
"""


def test_free_memory_follows_use(confine):
    confine(max_memory="300M")(python(FOLLOW)).ok()


def test_a_changed_cap_shows_in_a_login_that_is_already_there(policy):
    policy.confine(max_memory="300M")
    first = start(ssh_argv("student1", f"while read; do {TOTAL}; done"))

    def total():
        first.send_line()
        return first.read_line()

    assert total() == "300"
    policy.confine(max_memory="200M")
    assert as_student(TOTAL).ok() == "200"
    wait_until(lambda: total() == "200", "the first login to see the new cap")


@pytest.mark.parametrize("how", ["restrict", "reload"])
def test_every_source_follows_a_new_cap(policy, how):
    commands = [*MEGABYTES, *MOUNTED_MEGABYTES]
    policy.confine(max_memory="300M")
    first = start(ssh_argv("student1", f"while read; do echo $({'; '.join(commands)}); done"))

    def sizes():
        first.send_line()
        return first.read_line().split()

    assert sizes() == ["300"] * len(commands)
    if how == "restrict":
        sandlock("restrict", "student1", "--max-memory", "200M").ok()
    else:
        policy.confine(max_memory="200M")
        sandlock("reload").ok()
    wait_until(lambda: sizes() == ["200"] * len(commands), "the new cap in every file")
    assert answers(as_student, commands) == dict.fromkeys(commands, "200")


def test_cpu_time_advances_in_proc_stat(confine):
    line = "was=$(head -1 /proc/stat); until [[ $(head -1 /proc/stat) != $was ]]; do :; done"
    confine(num_cpus=1)(f"timeout 20 bash -c '{line}'").ok()


def test_a_later_login_gets_a_changed_count(policy):
    line = "nproc; grep -c ^processor /proc/cpuinfo; getconf _NPROCESSORS_ONLN"
    policy.confine(num_cpus=1)
    hold("student1")
    policy.confine(num_cpus=2)
    assert as_student(line).ok().split() == ["2"] * 3


def test_num_cpus_does_not_pile_users_onto_core_0(policy):
    policy.confine(num_cpus=1)
    true_cores = "grep Cpus_allowed_list /proc/self/status"
    assert as_student(f"taskset -c 0 {true_cores}").ok() == run(true_cores).ok()
    assert as_student("taskset -c 0,1 nproc").ok() == "1"
    expect(as_student, {"os.sched_setaffinity(0, {1})": "EINVAL"})


def test_num_cpus_stays_within_cpu_cores(policy):
    policy.confine(num_cpus=2, cpu_cores=CORES[-1:])
    line = "nproc; awk '/Cpus_allowed_list/ { print $2 }' /proc/self/status"
    assert as_student(line).ok().split() == ["1", str(CORES[-1])]


def test_the_files_cannot_be_written(confine):
    shell = confine(max_memory="300M")
    line = "exec 3< /proc/meminfo; ! echo x > /proc/meminfo && ! echo x > /proc/self/fd/3"
    result = shell(f"{line} && {TOTAL}")
    assert result.ok() == "300"
    assert len(re.findall("Read-only file|Permission denied|not permitted", result.err)) == 2
    line = "{ echo x > /proc/zoneinfo; } 2>&1; grep -c managed /proc/zoneinfo"
    assert re.search(r"(Read-only file system|Permission denied)\n1$", shell(line).ok())


def test_with_a_namespace_the_files_are_mounted_and_without_one_served(policy, sshd):
    policy.confine(max_memory="300M")
    line = "readlink /proc/self/fd/0 < /proc/meminfo"
    assert as_student(line).ok() == "/proc/meminfo"
    assert as_student(line, sshd(wrapper=CONTAINER)).ok().startswith("/memfd:")


def test_a_home_that_is_mounted_later_appears(policy):
    policy.confine(max_memory="300M", fs_writable=["/home"])
    first = start(ssh_argv("student1", "echo ready; read; cd; cat late && touch new"))
    first.read_line()
    run("mount -t tmpfs home /home/student1 && echo here > /home/student1/late").ok()
    assert first.finish("\n").ok() == "here"


def test_a_host_in_a_chroot_keeps_its_logins_there(policy):
    policy.confine(max_memory="300M")
    inside = "mount -t tmpfs x /srv; touch /srv/chroot; su student1 -c 'ls /srv; free -m'"
    assert re.match(r"chroot\n.*\nMem: +300 ", run([*CHROOT, "sh", "-c", inside]).ok())


def test_hide_processes(policy):
    start(["sleep", "600"], user="student2")
    line = "sleep 5 > /dev/null 2>&1 & ps -eo user:20= | sort -u"
    policy.confine(max_memory="300M")
    assert {"root", "student2"} < set(as_student(line).ok().split())
    policy.confine(max_memory="300M", hide_processes=True)
    assert as_student(f"{line}; {TOTAL}").ok().split() == ["student1", "300"]


def test_hide_processes_in_a_run_takes_root():
    assert sandlock("run", "--hide-processes", "--", "ps", "-eo", "comm=").ok() == "ps"
    refused = sandlock("run", "--hide-processes", "--", "true", user="staff1")
    assert refused.status == 125 and "hide_processes" in refused.err


@pytest.mark.parametrize(
    "name, value",
    {"hide_processes": True, "private_tmp": "8M", "fs_denied": ["/srv"], "workdir": "/srv"}.items(),
)
def test_what_needs_a_namespace_is_refused_by_name(policy, sshd, syslog, name, value):
    container = sshd(wrapper=CONTAINER)
    policy.confine(**{name: value})
    refused = as_student("echo in", container)
    assert refused.status != 0 and f"cannot enforce {name}" in refused.text
    syslog.clear()
    policy.confine(**{name: value}, best_effort=[name])
    assert as_student("echo in", container).ok() == "in"
    syslog.wait(name)
