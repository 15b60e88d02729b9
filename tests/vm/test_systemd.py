"""Living with systemd: logind, restarts, and no way out through the user's own manager."""

import pwd
import re
from pathlib import Path

import pytest
from support import processes, run, sandlock_json, ssh, ssh_argv, start, supervisors, wait_until
from support.sandboxes import CUT_OFF

DETACH = "setsid -f sleep 600 &> /dev/null < /dev/null"
ESCAPE = "systemd-run --user --quiet --wait touch /home/{}/escaped"
UNIT = "[Service]\nExecStart=/usr/bin/touch %h/escaped\n[Install]\nWantedBy=default.target\n"


@pytest.fixture(params=["pam_systemd-first", "pam_systemd-last"])
def either_order(request, files):
    path = Path("/etc/pam.d/common-session")
    text = path.read_text()
    line = re.search(r"(?m)^session.*pam_systemd\.so.*\n", text)[0]
    assert text.index(line) < text.index("pam_sandlock.so")
    if request.param.endswith("last"):
        files.write(path, text.replace(line, "") + line)


def stay():
    job = start(ssh_argv("student1", "echo $XDG_SESSION_ID; exec cat"))
    return job, job.read_line()


def sleepers():
    return processes("student1", name="sleep")


def manager_of(user):
    return f"user@{pwd.getpwnam(user).pw_uid}.service"


def escaped(user):
    return Path(f"/home/{user}/escaped").exists()


def all_ends():
    wait_until(lambda: not processes("student1") and not supervisors(), "everything to end")


@pytest.mark.parametrize("cgroup", ["auto", "off"])
def test_terminate_user_ends_a_login_and_its_detached_jobs(policy, either_order, cgroup):
    policy.confine(cgroup=cgroup, stop_grace=1)
    start(ssh_argv("student1", f"{DETACH}; exec cat"))
    wait_until(sleepers)
    run("loginctl terminate-user student1").ok()
    all_ends()


def test_jobs_outlast_logout_and_stay_in_reach_of_logind(policy):
    policy.confine(stop_grace=1)
    ssh("student1", DETACH).ok()
    ssh("student1", "true").ok()
    assert len(sleepers()) == 1
    run("loginctl kill-user student1").ok()
    all_ends()


@pytest.mark.parametrize("cgroup", ["auto", "off"])
def test_ending_the_first_session_leaves_the_second(policy, cgroup):
    policy.confine(cgroup=cgroup, max_memory="100M", stop_grace=1)
    first, session = stay()
    second, _ = stay()
    run(["loginctl", "terminate-session", session]).ok()
    assert first.wait(60) == CUT_OFF
    assert second.finish("alive").ok() == "alive"


def test_a_restart_of_sshd_disturbs_nothing(policy):
    policy.confine(max_memory="100M")
    job, _ = stay()
    supervisor = sandlock_json("status", "student1")["supervisor_pid"]
    run("systemctl restart ssh").ok()
    assert ssh("student1", "eat malloc 200").ok() == "refused 0"
    assert sandlock_json("status", "student1")["supervisor_pid"] == supervisor
    assert job.finish("alive").ok() == "alive"


def test_systemd_run_is_no_way_out(policy, either_order):
    policy.confine()
    ssh("staff1", ESCAPE.format("staff1")).ok()
    assert escaped("staff1")
    ssh("student1", ESCAPE.format("student1")).fails("Failed to connect to")
    assert not escaped("student1")
    assert ssh("student1", "echo in").ok() == "in"


def state_of_host():
    return run("systemctl is-system-running").out.strip()


def test_a_confined_login_fails_no_unit_and_logs_no_warning(policy, syslog):
    policy.confine()
    assert ssh("student1", "test -d $XDG_RUNTIME_DIR && echo in").ok() == "in"
    assert state_of_host() == "running"
    # The last three bits of a line's priority are its level, and 5 is "notice".
    levels = {line: int(re.match(r"<(\d+)>", line)[1]) % 8 for line in syslog.lines("systemd")}
    assert levels and [line for line, level in levels.items() if level <= 5] == []


@pytest.mark.parametrize("freed_by", ["enforce", "exempt", "stack"])
def test_a_manager_starts_where_the_module_would_let_it(policy, pam, freed_by):
    policy.confine(enforce=freed_by != "enforce")
    if freed_by == "exempt":
        pam.arguments("exempt=student1")
    elif freed_by == "stack":
        pam.replace()
    run(["systemctl", "start", manager_of("student1")]).ok()
    assert processes("student1", name="systemd")


@pytest.fixture
def without_drop_in(files):
    """As on a host where only the module stands in the way."""
    files.write("/run/systemd/system/user@.service.d/sandlock.conf", "")
    run("systemctl daemon-reload").ok()
    yield
    run("rm /run/systemd/system/user@.service.d/sandlock.conf && systemctl daemon-reload").ok()


def test_the_module_alone_refuses_a_manager(policy, syslog, without_drop_in):
    policy.confine()
    run(["systemctl", "start", manager_of("student1")]).fails("failed because")
    syslog.wait("student1: a confined account has no systemd user manager")


def test_lingering_units_do_not_run(policy):
    policy.confine()
    folder = ".config/systemd/user"
    install = (
        f"mkdir -p {folder}/default.target.wants && cat > {folder}/out.service && "
        f"ln -s ../out.service {folder}/default.target.wants/"
    )
    for user in ("student3", "staff1"):
        run(install, user=user, input=UNIT).ok()
        run(["loginctl", "enable-linger", user]).ok()
        # As at boot. logind starts nothing for an account that it remembers from another test.
        run(["systemctl", "start", manager_of(user)])
    wait_until(lambda: escaped("staff1"))
    assert not escaped("student3") and not processes("student3")


def test_a_manager_older_than_the_policy_is_ended_at_login(policy):
    run("loginctl enable-linger student1").ok()
    run(["systemctl", "start", manager_of("student1")]).ok()
    policy.confine()
    ssh("student1", ESCAPE.format("student1")).fails("Failed to connect to")
    assert not escaped("student1")
    wait_until(lambda: not processes("student1", name="systemd"))
    assert state_of_host() == "running"
