"""What the last release offered means the same in the checkout, which may offer more.

Each test makes the same observations of both, so the expected values are the release's own.
"""

import json
import os
import re
from pathlib import Path

import pytest
from support import run, sandlock, sandlock_json, ssh, su, supervisors, wait_until
from support.hosts import MARK, PROBE, confined
from support.release import (
    LAST,
    VARYING,
    before_and_after,
    departures,
    each_release,
    install_release,
)
from support.sandboxes import hold, hold_run, listed, make_workdir, wait_gone
from support.walls import python, run_flags

# A value other than the default for every released setting that can be combined with the others.
SETTINGS = {
    "allow_syscalls": ["keyctl"],
    "best_effort": ["tcp_bind", "tcp_connect"],
    "cgroup": "off",
    "cpu_burst": "30s",
    "cpu_cores": [0],
    "deny_syscalls": ["sync_file_range", "mkdirat", "mkdir"],
    "env": {"COURSE": "~/%u"},
    "fs_denied": ["/srv/open/denied"],
    "fs_readable": ["/srv/open"],
    "fs_writable": ["/srv/drop"],
    "gpu_devices": [1],
    "hide_processes": True,
    "idle_spares_commands": False,
    "idle_timeout": "1h30m",
    "max_address_space": "3G",
    "max_core_size": 0,
    "max_cpu": "150%",
    "max_cpu_time": "15m",
    "max_disk": "8M",
    "max_file_size": "1.5M",
    "max_lifetime": "2 days",
    "max_logins": 9,
    "max_memory": "200 mb",
    "max_open_files": MARK,
    "max_processes": 12,
    "max_tasks": 500,
    "max_terminals": 3,
    "max_total_cpu_time": "90.5s",
    "network": "none",
    "nice": 19,
    "not_after": "2099-01-15 11:00",
    "num_cpus": 1,
    "on_logout": "stop",
    "private_tmp": "4MiB",
    "stop_grace": 3,
    "tcp_bind": [8000],
    "tcp_connect": [443],
    "timeout": "1w",
    "workdir": "/srv/course",
}
OTHERS = {
    "account_tools": ["passwd", "crontab"],
    "binds": ["/srv/open:/mnt", "/srv/drop:/opt:rw"],
    "deny_login": "Closed",
    "drop_capabilities": False,
    "enforce": False,
    "fs_base": False,
    "fs_noexec": True,
    "greeting": "Good luck",
    "managers": ["staff1", "@staff"],
    "max_io_read": "20M",
    "max_io_write": "10M",
    "max_swap": 0,
    "net_allow": ["127.0.0.1:443", "udp:10.0.0.53:53", "[2001:db8::1]:80"],
    "net_deny": ["127.0.0.1:22"],
    "no_new_privs": False,
    "on_exec": [{"program": "/usr/bin/env", "max_memory": "32M", "max_processes": 5}],
    "pool": "class",
    "root": "/srv/image",
    "start_in": "/srv/course",
    "virtual_proc": False,
    "weight": 50,
}
# What a policy can say besides settings.
GRAMMAR = """
history = "30d";
pools = { class = { max_memory = "50%"; max_cpu = 200; weight = 20; }; };
defaults = { max_open_files = 200; };
profiles = { small = { max_memory = "64M"; fs_base = "full"; fs_readable = [ "/opt" ]; }; };
rules = (
  { users = [ "*" ]; nice = 3; network = "private"; },
  { groups = [ "students" ]; profile = "small"; add = { fs_readable = [ "/srv" ]; }; },
  { users = [ "student1" ]; from = "2001-01-15 09:00"; until = "2099-01-15 09:00"; max_cpu = 50; },
  { users = [ "student2" ]; final = true; hours = "Mon-Sun"; max_processes = 9; }
);
"""
HAS_LOOP_DEVICES = os.path.exists("/dev/loop-control")


@pytest.fixture
def release():
    return LAST


@pytest.fixture(autouse=True)
def released(files, release):
    install_release(files, release)


def assert_kept(observe, varying=VARYING):
    """Returns the release's observations."""
    before, after = before_and_after(observe)
    assert departures(before, after, varying) == []
    return before


def test_a_loss_or_a_change_is_a_departure_and_an_addition_is_none():
    old = {"a": [{"b": 1, "pid": 2}]}
    assert departures(old, {"a": [{"b": 1, "pid": 3, "c": 4}], "d": 5}) == []
    for entry in ({"pid": 2}, {"b": 2, "pid": 2}, {"b": True, "pid": 2}, {"b": 1, "pid": "2"}):
        assert len(departures(old, {"a": [entry]})) == 1
    assert departures(old, {"a": []})


def test_every_command_and_flag_is_still_offered():
    def flags(command):
        """Each long flag, with its letter and whether it needs an argument."""
        pattern = r"(?m)^ +(?:(-\w), )?(--[a-z-]+)( \S)?"
        found = re.findall(pattern, sandlock(command, "--help").ok())
        offered = {flag: {"needs argument": bool(argument)} for _, flag, argument in found}
        return offered | {letter: flag for letter, flag, _ in found if letter}

    def observe():
        return {
            name: flags(name) for name in re.findall(r"(?m)^  ([\w-]+) ", sandlock("--help").ok())
        }

    assert assert_kept(observe, ())["run"]["-m"] == "--max-memory"


@each_release
def test_every_setting_and_example_policy_is_read_alike(files, policy, release):
    make_workdir()
    files.append("/etc/hosts", "192.0.2.1 mirror.example.edu\n")
    paths = release.glob("root/**/examples/*.conf")
    examples = [path.read_text() for path in paths if path.name != "sandlock.conf"]
    for names in re.findall(r"groups = \[(.*?)\]", "".join(examples)):
        for group in re.findall(r'"(.*?)"', names):
            run(["groupadd", "--force", group]).ok()
            run(["usermod", "--append", "--groups", group, "student1"]).ok()

    policy.confine()
    known = {*sandlock_json("explain", "student1")["settings"], "exempt"}
    assert examples and known <= {*SETTINGS, *OTHERS, "exempt"}
    assert release != LAST or known == {*SETTINGS, *OTHERS, "exempt"}

    def observe():
        seen = []
        for settings in ({}, SETTINGS, *({k: v} for k, v in OTHERS.items()), {"exempt": True}):
            policy.confine(**{key: value for key, value in settings.items() if key in known})
            if "pool" in settings.keys() & known:
                files.append(policy.path, "pools = { class = { weight = 20; }; };")
            seen.append(sandlock_json("explain", "student1"))
        for text in examples:
            policy.write(text)
            seen.append(sandlock_json("explain", "student1"))
        return seen

    assert_kept(observe, ())


def test_the_rest_of_the_policy_is_read_alike(policy):
    policy.write(GRAMMAR)
    users = ("student1", "student2", "student3", "staff1")
    seen = assert_kept(lambda: [sandlock_json("explain", user) for user in users], ())
    assert [entry["settings"]["max_cpu"]["value"] for entry in seen] == [50, None, None, None]


# What each setting does to a program. It binds to an address of its own, because connections of
# earlier tests hold these ports on 127.0.0.1 for a minute after they have closed.
EFFECTS = r"""
import ctypes, errno, json, os, re, resource, socket, subprocess
def read(path): return open(path).read()
def attempt(statement):
    try: exec(statement)
    except OSError as error: return errno.errorcode[error.errno]
    except MemoryError: return "MemoryError"
    return "ok"
def call(name, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments) < 0:
        raise OSError(ctypes.get_errno(), name)
print(json.dumps({
    "rlimits": {name: resource.getrlimit(getattr(resource, "RLIMIT_" + name))[1]
                for name in "AS CORE CPU FSIZE NOFILE NPROC".split()},
    "nice": os.nice(0),
    "cpus": [os.cpu_count(), sorted(os.sched_getaffinity(0))],
    "memory": read("/proc/meminfo").split()[1],
    "status": dict(re.findall(r"(NoNewPrivs|CapBnd|CapEff):\s+(\w+)", read("/proc/self/status"))),
    "sees init": os.path.exists("/proc/1"),
    "interfaces": socket.if_nameindex(),
    "env": os.environ.get("COURSE", "").rpartition("/")[2],
    "tmp": os.statvfs("/tmp").f_blocks,
    **{statement: attempt(statement) for statement in [
        "read('/srv/open/file')", "read('/srv/open/denied/file')", "read('/srv/closed')",
        "open('/srv/open/file', 'a')", "open('/srv/drop/file', 'w')",
        "open('/srv/course/task.txt', 'a')", "os.mkdir('/srv/drop/new'); os.rmdir('/srv/drop/new')",
        "socket.socket().bind(('127.0.0.9', 8000))", "socket.socket().bind(('127.0.0.9', 8001))",
        "socket.socket().connect(('127.0.0.1', 443))", "socket.socket().connect(('127.0.0.1', 22))",
        "call('unshare', 0x10000000)", "bytearray(50 << 20)", "bytearray(250 << 20)",
        "[os.openpty() for _ in range(4)]", "subprocess.run('/srv/drop/true')",
    ]},
    "binds": [attempt(f"open('{folder}/file', 'r+')")
              for folder in ("/mnt", "/opt") if os.path.isfile(folder + "/file")],
}))
"""


def test_settings_and_their_flags_have_the_same_effects(policy):
    make_workdir()
    run("mkdir -p open/denied drop; touch closed open/{,denied/}file; chmod -R a+w *", cwd="/srv")
    run("cp /bin/true /srv/drop").ok()
    line = python(EFFECTS)
    loose = {key: OTHERS[key] for key in ("drop_capabilities", "no_new_privs", "virtual_proc")}
    whole = {k: v for k, v in SETTINGS.items() if k != "max_disk" or HAS_LOOP_DEVICES}
    cases = [{}, whole, {"max_memory": "200M", "allow_syscalls": ["unshare"], **loose}]
    cases += [{"max_memory": "200M", "enforce": False}]
    cases += [{"fs_base": "full", "fs_writable": ["/srv/drop"], "fs_noexec": True}]
    cases += [{key: OTHERS[key] for key in ("binds", "net_deny")}]

    def observe():
        seen = []
        for settings in cases:
            policy.confine(**settings)
            seen.append(json.loads(su("student1", line).ok()))
            wait_gone("student1")
            run("rm -f /srv/drop/file").ok()
            flags = run_flags(settings | {"env": ["COURSE=%u"]})
            seen.append(json.loads(sandlock("run", *flags, "sh", "-c", line).ok()))
            run("rm -f /srv/drop/file").ok()
        return seen

    plain, _, strict, *_ = assert_kept(observe, ())
    assert (plain["read('/srv/closed')"], strict["read('/srv/closed')"]) == ("ok", "EACCES")


def test_the_modules_arguments_mean_the_same(files, pam, policy):
    policy.confine(max_open_files=MARK)
    files.write("/etc/other.conf", "rules = ();")
    cases = ["debug", "exempt=student1", "exempt=staff1,@students", "exempt=staff1"]
    cases += ["minimum_uid=1000", "minimum_uid=60000", "conf=/etc/other.conf", "nonsense"]
    cases += ["on_error=last_good", "on_error=refuse", "on_error=nonsense"]

    def observe():
        seen = {}
        for arguments in cases:
            pam.arguments(arguments)
            result = su("student1", PROBE)
            seen[arguments] = confined(result.out) if result.status == 0 else "refused"
        return seen

    assert set(assert_kept(observe).values()) == {True, False, "refused"}


def test_exit_codes_are_the_same(files, policy):
    policy.confine()
    files.write("/srv/sandlock.conf", "rules = (")
    lines = [
        *("--version", "--help", "", "nonsense", "list", "list --nonsense", "sweep", "reload"),
        *("status student1", "stop student1", "pause student1", "remove student1", "remove"),
        *("restrict staff1 -m 1G", "restrict student1 -m x", "workspace student1 --diff"),
        *("explain student1", "explain no-such-account", "top -n 1", "top -s nonsense"),
        *("check --candidate /etc/sandlock.conf", "check --candidate /etc/broken.conf"),
        *("reload --conf /etc/broken.conf", "run true", "run sh -c 'exit 7'", "run"),
        *("run sh -c 'kill $$'", "run -t 1 sleep 60", "run -m x true", "run -p none true"),
        *("run /etc/passwd", "run no-such-command", "run --not-after '2001-01-01 00:00' true"),
        *("history", "history --since x", "history no-such-account", "report", "report --by x"),
        *("extend student1 1h", "extend student1 x", "extend student1 --reset", "ready", "manage"),
        *("ready student1", "manage collect --all", "user-manager student1", "user-manager staff1"),
        *("restrict student2 -P 9 --for 1h", "restrict student2 --reset", "stop --all --dry-run"),
        *("why true", "why false", "why", "learn true", "learn --output /srv/learnt true"),
        *("check --login student1", "check --login no-such-account", "run --user student1 true"),
        *("explain student1 --path /etc", "explain student1 --connect 127.0.0.1:22"),
        *("workspace student1 --commit", "run --max-total-cpu-time 0.1s sha256sum /dev/zero"),
    ]

    def observe():
        seen = {line: run(f"sandlock {line}").status for line in lines}
        run("rm /srv/learnt").ok()
        for line in ("list", "list --all", "reload", "pause student2", "run true"):
            seen[f"as a user: {line}"] = run(f"sandlock {line}", user="student1").status
        return seen

    assert set(assert_kept(observe).values()) >= {0, 1, 2, 7, 124, 125, 126, 127, 143}


def metrics():
    """Each metric's type, and each sample's value. Figures of use are only said to be there."""
    text = sandlock("list", "--prometheus").ok()
    seen = dict(re.findall(r"(?m)^(# TYPE \w+) (\w+)$", text))
    for name, labels, value in re.findall(r"(?m)^(\w+)(\{.*\}|) (\S+)$", text):
        moves = re.fullmatch(r"sandlock_((peak_)?memory_bytes|\w+_seconds(_total)?)", name)
        seen[name + labels] = "there" if moves else float(value)
    return seen


def test_json_and_metrics_are_the_same(policy):
    settings = {"max_memory": "64M", "max_cpu": 150, "max_logins": 5, "idle_timeout": "1h"}
    settings |= {key: SETTINGS[key] for key in ("max_lifetime", "not_after", "timeout", "workdir")}
    make_workdir()

    def observe():
        policy.confine(**settings)
        ssh("student2", "echo mine > /srv/course/answer; rm /srv/course/task.txt").ok()
        wait_gone("student2")
        refused = "/usr/bin/python3 -c 'bytearray(99 << 20)' 2>&-"
        jobs = [hold("student1", f"{refused}; echo ready; exec cat")]
        jobs += [hold_run("--name=job", "-m32M", user="staff1")]
        for user in ("student1", "staff1"):
            wait_until(lambda: run(["pgrep", "-xu", user, "cat"]).out, "the command")

        seen = {"metrics": metrics()}
        for line in (
            *("list", "status student1", "status --group students", "top -n 1 -s name"),
            *("workspace student2", "workspace student2 --diff"),
            *("workspace student2 --export /srv/out --manifest /srv/out/list",),
            *("workspace student3 --import /srv/out", "extend student1 10m"),
            *("explain student1 --path /srv/course", "explain student1 --connect 127.0.0.1:22"),
            *(
                "explain student1 --at '2098-01-01 09:00'",
                "extend student1 --reset",
                "reload --dry-run",
            ),
            *("stop --all --dry-run", "restrict student1 -m 48M -P 9 -c 50"),
            *("restrict student1 -m 1G", "restrict student1 --reset", "reload", "pause student1"),
            *("resume student1", "sweep", "stop --all", "remove --all --force"),
        ):
            result = run(f"sandlock {line} --json")
            assert result.out, (line, result.err)
            seen[line] = {"status": result.status, "json": json.loads(result.out)}
            in_order(seen[line])
        for job in jobs:
            job.finish()
        seen["manifest"] = json.loads(Path("/srv/out/list").read_text())
        # The counters and the losses of the second round start from nothing too.
        wait_until(lambda: not supervisors(), "the sandboxes to end")
        run("rm -r /srv/out /var/lib/sandlock/history").ok()
        assert listed() == {}
        return seen

    before = assert_kept(observe, VARYING | {"size_bytes", "modified"})
    assert before["status student1"]["json"]["refusals"][0]["limit"] == "max_memory"
    assert sum(name.startswith("# TYPE") for name in before["metrics"]) == 16


def test_the_verdicts_of_run_and_ready_keep_their_fields(policy):
    policy.confine(workdir=make_workdir(), not_after="2099-01-15 11:00")

    def observe():
        seen = []
        for line in ("true", "sh -c 'kill $$'", "-t 0.2s sleep 9", "no-such-command"):
            run(f"sandlock run --report /srv/verdict {line}")
            seen.append(json.loads(Path("/srv/verdict").read_text()))
        ready = json.loads(sandlock("ready", "student1", "--json").out)
        return [*seen, {key: type(value).__name__ for key, value in ready.items()}]

    assert_kept(observe, VARYING | {"wall_seconds"})


def in_order(value):
    """Sorts each list of processes, which comes in the order of their sizes."""
    if isinstance(value, dict):
        value.get("process_list", []).sort(key=lambda process: process["command"])
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        in_order(item)


def test_the_findings_of_check_keep_their_fields(files):
    files.write("/srv/sandlock.conf", 'defaults = { max_memory = "much"; };')

    def observe():
        return json.loads(sandlock("check", "--candidate", "/srv/sandlock.conf", "--json").out)

    assert assert_kept(observe, VARYING | {"fix"})["findings"][0]["level"] == "problem"
