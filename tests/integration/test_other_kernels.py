"""On an imitated kernel a setting holds or is refused by name, and `check` says the same."""

import json
import os
import re
from pathlib import Path

import pytest
from support import run, sandlock, sandlock_json, start
from support.findings import levels, matching
from support.images import make_course_image
from support.kernels import KERNELS, imitating
from support.walls import as_student, expect, hold, run_flags

# `make test` has a sample. `make test-kernels` sets this.
EVERYTHING = "EVERY_KERNEL" in os.environ
EXAMPLES = Path("/src/etc/examples")
SECRET = "/srv/closed/secret"
BIND = "socket().bind(('', {}))".format

# Settings, what Landlock must accept for them, and the outcomes that they lead to.
WALLS = {
    "fs_writable": (["~"], "files", {f"open('{SECRET}')": "EACCES", "open('own', 'w')": "ok"}),
    "fs_denied": (["/srv/closed"], "files", {f"open('{SECRET}')": "EACCES", "open('/')": "EISDIR"}),
    "tcp_bind": ([8000], "ports", {BIND(8001): "EACCES", BIND(8000): "ok"}),
}


def on_kernels(*sample):
    return pytest.mark.parametrize("kernel", KERNELS if EVERYTHING else sample, indirect=True)


@pytest.fixture
def kernel(request, files):
    os.mkdir("/srv/closed")
    files.write(SECRET, "secret", mode=0o644)
    with imitating(request.param):
        yield KERNELS[request.param]


def problems():
    return [f["message"] for f in matching("logins are refused") if f["level"] == "problem"]


@on_kernels("no-landlock", "claims-more")
@pytest.mark.parametrize("name", WALLS)
def test_a_wall_holds_or_is_refused_by_name(kernel, policy, name):
    value, needs, outcomes = WALLS[name]

    def as_run(line):
        flags = ["--user=student1", *run_flags({name: value})]
        return sandlock("run", *flags, "--", "sh", "-c", f"cd ~student1 && {line}")

    policy.confine(**{name: value})
    for shell in (as_student, as_run):
        if needs in kernel:
            expect(shell, outcomes)
        else:
            shell("true").fails(f"cannot enforce {name}: the kernel has no Landlock")
    assert [name in problem for problem in problems()] == ([] if needs in kernel else [True])


@on_kernels("landlock-off")
def test_a_denied_path_is_not_reached_through_a_process_outside(kernel, policy):
    outside = start("echo $$; exec cat", user="student1")
    peek = f"cat /proc/{outside.read_line()}/root{SECRET}"
    assert run(peek, user="student1").ok() == "secret"
    policy.confine(fs_denied=["/srv/closed"])
    as_student(peek).fails("Permission denied" if "files" in kernel else "enforce fs_denied")
    # An ordinary user's run has a user namespace, which closes that way without Landlock.
    own_run = f"sandlock run --fs-denied /srv/closed -- {peek}"
    run(own_run, user="student1").fails("Permission denied")


@on_kernels("el9-603")
def test_containers_work_or_are_refused_by_name(kernel, policy):
    policy.confine(allow=["containers"], fs_writable=["~"])
    result = as_student("unshare --map-root-user --mount mount -t tmpfs x ~")
    refusal = "containers cannot be opened without the Landlock"
    if "ports" in kernel:
        result.ok()
    else:
        result.fails(refusal)
    for told in (sandlock("explain", "student1").ok(), str(problems())):
        assert (refusal in told) == ("ports" not in kernel)


@on_kernels("el9-603", "no-landlock")
@pytest.mark.parametrize("user", ["root", "student1"])
def test_runs_work_and_are_graded(kernel, user):
    outside = start("echo $$; exec cat", user=user)
    signal = sandlock("run", "--", "sh", "-c", f"kill -0 {outside.read_line()}", user=user)
    if kernel.get("scopes", 0) & 2:
        signal.fails("Operation not permitted")
    else:
        signal.ok()
    graded = ["run", "--report=/dev/stdout", "--max-memory=32M", "--", "sh", "-c"]
    for mib, limits in ((4, []), (64, ["max_memory"])):
        report = sandlock(*graded, f"exec eat malloc {mib} > /dev/null", user=user, input="")
        assert json.loads(report.out)["limits_hit"] == limits
    # It cannot signal its account's other processes on any kernel.
    sandlock(*graded, f"kill -0 {outside.pid}", user=user).fails("No such process")


@on_kernels("el9-603")
def test_cpu_time_is_counted_after_an_idle_spell(kernel):
    """In a cgroup, a pressure file is what wakes the supervisor of an idle sandbox."""
    spin = "sleep 2; ulimit -t 20; while :; do :; done"
    report = sandlock(
        "run", "--report=/dev/stdout", "--max-total-cpu-time=1", "--", "sh", "-c", spin
    )
    assert json.loads(report.out)["limits_hit"] == ["max_total_cpu_time"]
    assert json.loads(report.out)["cpu_seconds"] < 19


@on_kernels("el9-603")
def test_check_names_a_missing_scope(kernel):
    lacks = "files" in kernel and not kernel.get("scopes", 0) & 2
    assert levels("a run can signal") == ({"note"} if lacks else set())


@on_kernels("el9-603", "no-landlock")
def test_the_commands_that_look_at_sandboxes_work(kernel, policy):
    policy.confine(max_memory="64M", max_processes=20, max_cpu=50)
    hold("student1", "sandlock run -m 32M true")
    assert [row["user"] for row in sandlock_json("top")] == ["student1"]
    assert "64M" in sandlock("status", "student1").ok()
    assert 'user="student1"' in sandlock("list", "--prometheus").ok()
    assert "student1 is confined" in sandlock("explain", "student1").ok()
    assert "student1" in sandlock("history").ok()
    assert sandlock("report").err == "" and problems() == []


@on_kernels("el9-603", "no-landlock")
@pytest.mark.parametrize(
    "name", sorted(path.stem for path in EXAMPLES.glob("*.conf")) if EVERYTHING else ["student"]
)
def test_check_and_a_login_agree_on_each_example(kernel, policy, files, syslog, name):
    text = (EXAMPLES / f"{name}.conf").read_text()
    groups = re.findall(r"groupadd ([\w-]+)", text)
    setup = [f"groupadd -f {group}" for group in groups] + re.findall(r"mkdir /\S+", text)
    run(" && ".join([*setup, f"usermod -aG {groups[0]} student1"])).ok()
    if name == "course-image":
        make_course_image()
    policy.rules()
    files.write(f"/etc/sandlock.d/{name}.conf", text)
    login = as_student("echo in")
    if refused := re.search(r"cannot enforce (\w+)", login.text):
        assert any(refused[1] in problem for problem in problems())
        assert "files" not in kernel
    else:
        syslog.wait("event=open user=student1")
        # That policy lets no shell start.
        assert (name == "sftp-only" or login.ok() == "in") and problems() == []
