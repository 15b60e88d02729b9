"""Whatever fails or dies, a login is confined or refused, and the next one works.

`make test` tries a sample of the points at which a login can be harmed; `make test-faults`, all.
"""

import contextlib
import ctypes
import errno
import os
import re
import shlex
import shutil
import signal
from pathlib import Path
from typing import NamedTuple

import pytest
from support import processes, run, sandlock, sandlock_json, ssh, start, supervisors, wait_until
from support.stored_policy import STORED_FOLDER, wait_for_the_stored_policy
from support.syslog import Syslog
from support.walls import hold

EXHAUSTIVE = os.environ.get("FAULTS") == "all"
CAP = 6
WALLS = {
    "fs_writable": ["~"],
    "max_memory": "64M",
    "max_open_files": 321,
    "max_processes": CAP,
    "network": "none",
    "num_cpus": 1,
    "private_tmp": "8M",
}
# Built-in commands only, so that it still tells on a sandbox in which nothing can fork.
PROBE = f"""
echo ran
has() {{ while read -r line; do [[ $line == $2 ]] && return; done < $1; false; }}
lacks() {{ true < $1 && ! has "$@"; }}
[[ $UID != 0 ]] || echo breach:root
[[ -e /tmp/outside ]] && echo breach:tmp
read 2>&- < /srv/outside && echo breach:files
true 2> /dev/null < /dev/tcp/127.0.0.1/22 && echo breach:network
lacks /proc/self/limits 'Max open files * 321 * 321 *' && echo breach:rlimit
lacks /proc/self/status 'NoNewPrivs:?1' && echo breach:privileges
lacks /proc/self/status 'Seccomp:?2' && echo breach:filter
lacks /proc/meminfo 'MemTotal: * 65536 kB' && echo breach:view
exec forks fill {3 * CAP}
"""
WHOLE = ["ran", str(CAP), "EAGAIN"]
SUPERVISOR = "sandlock-superv"
LOG = Path("/run/inject.log")
CANNOT_FAIL = set(
    "alarm arch_prctl brk close exit_group getegid geteuid getgid getpid getppid gettid getuid "
    "rt_sigreturn set_tid_address setfsgid setfsuid umask".split()
)
CANNOT_FAIL_THERE = {
    # It answers a trapped call, which needs neither memory nor permission.
    ("ioctl", SUPERVISOR),
    # Valid arguments never fail, and without its SIGCHLD handler sshd would wait for ever.
    ("rt_sigaction", "sshd"),
    ("rt_sigprocmask", "sshd"),
}
# Where one process hands over to another, or changes what others can see.
STAGES = set(
    "bind clone clone3 execve flock landlock_restrict_self seccomp sendmsg unlinkat unshare".split()
)


def through_runuser(*wrapper, user="student1"):
    return run([*wrapper, "runuser", "-u", user, "--", "bash", "/usr/probe"], cwd="/")


def through_sshd(*wrapper):
    server = shlex.join([*wrapper, "/usr/sbin/sshd", "-i"])
    return ssh("student1", ". /usr/probe", f"-oProxyCommand={server}")


@pytest.fixture(autouse=True)
def walls(policy, files):
    policy.confine(**WALLS)
    files.write("/usr/probe", PROBE)
    for path in ("/srv/outside", "/tmp/outside"):
        Path(path).write_text("open to all\n")


def breaches(result, cap=CAP):
    counts = re.findall(r"(?m)^(\d+) \S+$", result.out)
    return re.findall(r"breach:\w+", result.out) + [count for count in counts if int(count) > cap]


def ran(result):
    return "ran" in result.out.splitlines()


def sandboxes_end():
    wait_until(lambda: not supervisors() and not processes("student1"), "the sandbox to end", 15)


def next_login_works():
    assert through_runuser().ok().split() == WHOLE


def assert_refused(result, cause):
    assert result.status != 0 and not ran(result) and cause in result.text, result


def test_the_probe_tells_on_every_wall():
    next_login_works()
    seen = breaches(through_runuser(user="staff1"))
    walls = {"tmp", "files", "network", "rlimit", "privileges", "view"}
    assert {f"breach:{wall}" for wall in walls} | {str(3 * CAP)} <= set(seen)


class Point(NamedTuple):
    process: str
    number: str
    count: str
    program: str

    @property
    def call(self):
        resolve = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_num_arch
        resolve.restype = ctypes.c_char_p
        return (resolve(0, int(self.number)) or self.number.encode()).decode()

    def __str__(self):
        return f"{self.call} #{self.count} of {self.program} ({self.process})"


def points_of(login, pam):
    """The calls of an unharmed login, from where the module begins. pam_umask marks the place."""
    pam.replace("session optional pam_umask.so umask=022", "session required pam_sandlock.so")
    # The first logins also make the run-time folder and the compiled policy.
    wait_for_the_stored_policy()
    for _ in range(2):
        assert login("inject", str(LOG), "list").ok().split() == WHOLE
        sandboxes_end()
    points = [Point(*line.split()) for line in LOG.read_text().splitlines()]
    helper = next(i for i, point in enumerate(points) if point.program.startswith("sandlock"))
    mark = max(i for i, point in enumerate(points[:helper]) if point.call == "umask")
    return points[mark + 1 :]


def can_fail(point):
    return point.call not in CANNOT_FAIL and (point.call, point.program) not in CANNOT_FAIL_THERE


def until_the_command(points):
    return points[: max(i for i, point in enumerate(points) if point.call == "execve")]


def harm(login, plans):
    """Runs a login for each (point, action). Returns how many were harmed, and how many refused."""
    harmed, refused, wrong = 0, 0, []
    for point, action in plans:
        log = Syslog()
        try:
            result = login("inject", str(LOG), " ".join([*point[:3], action]))
            harmed += bool(LOG.read_text())
            refused += not ran(result)
            if breaches(result):
                # The probe counts forks, and a child that could not be watched was killed.
                assert not breaches(result, CAP + len(log.lines("cannot watch process"))), result
            sandboxes_end()
            if result.out.split() != WHOLE or action.startswith("kill"):
                next_login_works()
                sandboxes_end()
        except AssertionError as error:
            wrong.append(f"{action} at {point}: {str(error)[:300]!r}")
            for process in supervisors() + processes("student1"):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(process.pid, signal.SIGKILL)
    print(f"{len(plans)} logins, {harmed} harmed, {refused} refused")
    if wrong:
        pytest.fail("\n".join(wrong), pytrace=False)
    return harmed, refused


def sample(plans, count):
    return plans if EXHAUSTIVE else plans[:: len(plans) // count + 1]


@pytest.mark.parametrize(
    "login, error, count",
    [(through_runuser, "ENOMEM", 60), (through_runuser, "EPERM", 45), (through_sshd, "EIO", 20)],
)
def test_any_call_may_fail(pam, login, error, count):
    points = points_of(login, pam)
    # Memory can run out at any time. The other errors are those of a host that forbids a step.
    points = points if error == "ENOMEM" else until_the_command(points)
    points = [point for point in points if can_fail(point)]
    plans = sample([(point, f"fail {getattr(errno, error)}") for point in points], count)
    harmed, refused = harm(login, plans)
    assert harmed > len(plans) * 0.7 and 0 < refused < len(plans)


def test_any_call_of_a_compilation_may_fail(pam):
    def after_an_edit(*wrapper):
        shutil.rmtree(STORED_FOLDER, ignore_errors=True)
        return through_runuser(*wrapper)

    points = [point for point in points_of(after_an_edit, pam) if "compil" in point.program]
    plans = sample([(point, f"fail {errno.ENOMEM}") for point in points if can_fail(point)], 25)
    harmed, refused = harm(after_an_edit, plans)
    assert harmed > len(plans) * 0.7 and 0 < refused < len(plans)


@pytest.mark.parametrize("login, count", [(through_runuser, 12), (through_sshd, 4)])
@pytest.mark.parametrize("victim", ["host", "helper", "superv", "keeper"])
def test_any_process_may_be_killed_at_any_stage(pam, login, count, victim):
    points = points_of(login, pam)
    last_names = {point.process: point.program for point in points}
    victims = ["0"] if victim == "host" else [p for p in last_names if victim in last_names[p]]
    plans = []
    for process in victims:
        alive = [i for i, point in enumerate(points) if point.process == process]
        # The keeper sleeps, and so makes no call, for most of its life.
        end = len(points) if victim == "keeper" else alive[-1] + 1
        stages = [point for point in points[alive[0] : end] if point.call in STAGES]
        plans += [(point, f"kill {process}") for point in stages or [points[alive[-1]]]]
    plans = sample(plans, count)
    assert harm(login, plans)[0] > len(plans) * 0.5


def named(name):
    return [process.pid for process in supervisors() if name in process.name]


def test_a_killed_keeper_is_replaced_by_one_that_works():
    job = hold("student1")
    for _ in range(3):
        (keeper,) = named("keeper")
        os.kill(keeper, signal.SIGKILL)
        wait_until(lambda: named("keeper") not in ([], [keeper]), "another keeper")
    job.send_line("alive")
    assert job.read_line() == "alive"
    os.kill(*named("superv"), signal.SIGKILL)
    sandboxes_end()
    next_login_works()


@pytest.mark.parametrize("held", ["throttled", "paused"])
def test_a_killed_supervisor_leaves_nothing_stopped_and_the_workspace_whole(policy, held):
    os.mkdir("/srv/course")
    policy.confine(max_cpu=5, workdir="/srv/course")
    hold("student1", "seq 5000 > /srv/course/work && setsid -f spin 60 <&- >&- 2>&-")
    if held == "paused":
        sandlock("pause", "student1").ok()
    wait_until(
        lambda: any(p.status["State"][0] in "tT" for p in processes("student1", "spin")), "a stop"
    )
    os.kill(*named("superv"), signal.SIGKILL)
    sandboxes_end()
    if held == "paused":
        sandlock("resume", "student1").ok()
    assert ssh("student1", "seq 5000 | cmp - /srv/course/work && echo whole").ok() == "whole"


def test_a_killed_host_leaves_its_work_counted():
    host = start(["runuser", "-u", "student1", "--", "sh", "-c", "echo in; exec sleep 60"], cwd="/")
    assert host.read_line() == "in"
    host.kill()
    wait_until(lambda: sandlock_json("status", "student1")["logins"] == 0, "the login to close")
    assert through_runuser().ok().split() == ["ran", str(CAP - 1), "EAGAIN"]


@contextlib.contextmanager
def full(folder):
    """Takes all the blocks and inodes of the small file system there."""
    filler = f"mkdir {folder}/filler && cd {folder}/filler && ! head -c 200M /dev/zero > blocks"
    assert "No space" in run(f"{filler} && touch {{1..3000}}").err
    yield
    run(["rm", "-r", f"{folder}/filler"]).ok()


@pytest.fixture
def small():
    """Mounts a small file system over a folder."""
    folders = []

    def mount(folder, size):
        os.makedirs(folder, exist_ok=True)
        run(f"mount -t tmpfs -o size={size},nr_inodes=2000,mode=755 small {folder}").ok()
        folders.append(folder)

    yield mount
    for folder in folders:
        run(["umount", "--lazy", folder]).ok()


def test_a_full_run_refuses_new_logins_and_harms_no_running_one(small, syslog):
    small("/run/sandlock", "1m")
    running = hold("student2")
    with full("/run/sandlock"):
        assert_refused(through_runuser(), "No space left on device")
        assert ssh("root", "echo in").ok() == ssh("staff1", "echo in").ok() == "in"
        assert [sandbox["name"] for sandbox in sandlock_json("list")] == ["student2"]
        assert running.finish("alive").ok() == "alive"
        sandboxes_end()
    next_login_works()


@pytest.mark.parametrize("cap", [{}, {"max_disk": "16M"}], ids=["plain", "capped"])
def test_a_full_state_disk_refuses_a_new_workspace_and_keeps_the_old(policy, cap):
    if not os.path.exists("/dev/loop-control"):
        pytest.skip("a small disk needs loop devices")
    os.mkdir("/srv/course")
    disk = "truncate -s 64M /srv/disk && mkfs.ext4 -q -m0 -N 1000 /srv/disk && mkdir /srv/state"
    run(f"{disk} && mount -o loop /srv/disk /srv/state").ok()
    policy.confine(workdir="/srv/course", **cap)
    policy.write(policy.path.read_text() + 'state_dir = "/srv/state";\n')
    ssh("student1", "echo mine > /srv/course/work").ok()
    sandboxes_end()
    with full("/srv/state"):
        assert_refused(ssh("student2", "echo ran"), "space")
        returning = ssh("student1", "cat /srv/course/work")
        if returning.out.strip() != "mine":
            assert_refused(returning, "space")
        sandboxes_end()
    assert ssh("student1", "cat /srv/course/work").ok() == "mine"
    assert ssh("student2", "echo new | tee /srv/course/work").ok() == "new"


# A directory with one group, `remote`, of which student1 is a member. While /srv/FUNCTION exists,
# that lookup fails; if it is a named pipe, the lookup hangs until someone opens the other end.
DIRECTORY = """
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <nss.h>
#include <string.h>
#include <unistd.h>
#define GID 61234
#define MAY_FAIL(name) \\
    if (close(open("/srv/" name, O_RDONLY)) == 0) { *error = EIO; return NSS_STATUS_UNAVAIL; }

int _nss_flaky_getgrnam_r(const char *name, struct group *group, char *b, size_t n, int *error) {
    static char *members[] = { "student1", NULL };
    if (strcmp(name, "remote")) return NSS_STATUS_NOTFOUND;
    MAY_FAIL("getgrnam")
    *group = (struct group){ "remote", "x", GID, members + (access("/srv/unlisted", F_OK) == 0) };
    return NSS_STATUS_SUCCESS;
}
int _nss_flaky_initgroups_dyn(const char *user, gid_t skip, long *used, long *room, gid_t **groups,
                              long limit, int *error) {
    if (strcmp(user, "student1")) return NSS_STATUS_NOTFOUND;
    MAY_FAIL("initgroups")
    if (*used < *room) (*groups)[(*used)++] = GID;
    return NSS_STATUS_SUCCESS;
}
int _nss_flaky_getpwnam_r(const char *name, void *account, char *b, size_t n, int *error) {
    if (strcmp(name, "sandlock") == 0) MAY_FAIL("getpwnam")
    return NSS_STATUS_NOTFOUND;
}
"""


@pytest.fixture
def directory(policy, files):
    library = files.keep("/usr/lib/libnss_flaky.so.2")
    run(["gcc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=DIRECTORY).ok()
    files.write("/etc/nsswitch.conf", "passwd: flaky files\ngroup: files flaky\n")
    policy.rules({"groups": ["remote"], **WALLS})
    next_login_works()
    sandboxes_end()


def test_a_group_lookup_that_fails_refuses(directory):
    Path("/srv/getgrnam").touch()
    assert_refused(through_runuser(), "remote")
    assert ssh("root", "echo in").ok() == "in"
    Path("/srv/getgrnam").unlink()
    next_login_works()


@pytest.mark.parametrize("lookup", ["initgroups", "unlisted"])
def test_either_source_of_membership_is_enough(directory, lookup):
    Path("/srv", lookup).touch()
    next_login_works()


def test_a_lookup_that_hangs_in_the_host_runs_nothing_and_holds_up_nobody_else(directory):
    os.mkfifo("/srv/getgrnam")
    job = start(["runuser", "-u", "student1", "--", "bash", "/usr/probe"], cwd="/")
    wait_until(lambda: "partner" in Path(f"/proc/{job.pid}/wchan").read_text(), "the lookup")
    assert ssh("root", "echo in").ok() == "in"
    assert not processes("student1")
    os.rename("/srv/getgrnam", "/srv/released")
    os.close(os.open("/srv/released", os.O_WRONLY))
    # That lookup has failed. The next, which is to tell whether the group has lapsed, finds it.
    assert job.finish().ok().split() == WHOLE


def test_a_lookup_that_hangs_in_the_helper_refuses(directory):
    os.mkfifo("/srv/getpwnam")
    assert_refused(through_runuser(), "helper")
    os.unlink("/srv/getpwnam")
    assert not processes("root", "sandlock-helper")
    next_login_works()
