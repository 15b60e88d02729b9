"""`sandlock run --name`: joining, replacing, and whose name it is."""

import json
import pwd
from pathlib import Path

import pytest
from support import processes, run, sandlock, sandlock_json, ssh, wait_until
from support.sandboxes import (
    alive,
    detached,
    echoes,
    ends,
    hold,
    hold_run,
    hung,
    listed,
    local_time,
    make_workdir,
    status,
)

USER = "staff1"
FIRST = ["-m256M", "-P30", "-c80", "--idle-timeout=1h", "--max-lifetime=1h", "--max-open-files=200"]
# Each is added to FIRST, and replaces its setting there.
SERVED = ["-m256M", "-m128M", "-P10", "-c50", "--idle-timeout=2h", "--max-lifetime=2h", "-t1h"]
NOT_SERVED = {
    "--max-open-files=100": "other walls",
    "-m512M": "less capacity",
    "-P31": "less capacity",
    "--max-cpu=unlimited": "less capacity",
    "--idle-timeout=30m": "later deadlines",
    "--max-lifetime=30m": "later deadlines",
    f"--not-after={local_time(86400)}": "later deadlines",
}


def named(line, *flags, name="job", user=USER):
    return sandlock("run", "--name", name, *flags, "--", "sh", "-c", line, user=user)


def supervisor_of(*flags):
    return json.loads(named("sandlock status --json", *flags).ok())["supervisor_pid"]


def leave_job(*flags):
    named(detached("sleep 300"), *flags).ok()
    return wait_until(lambda: processes(USER, "sleep"), "the job")[0]


def test_a_run_joins_the_sandbox_that_still_serves():
    job = leave_job(*FIRST)
    first = status("job", user=USER)["supervisor_pid"]
    for flag in SERVED:
        assert supervisor_of(*FIRST, flag) == first, flag
    assert alive(job)
    assert status("job", user=USER)["limits"]["max_processes"] == 30


def test_runs_of_one_name_share_the_budget():
    hold_run("--name=job", "-P10", user=USER)
    assert named("exec forks fill 40", "-P10").ok().split()[0] == "9"
    assert named("exec forks fill 40", "-P10", name="other").ok().split()[0] == "10"


@pytest.mark.parametrize("flag", NOT_SERVED, ids=lambda flag: flag.partition(" ")[0][:12])
def test_one_that_does_not_serve_is_replaced_but_never_under_a_command(flag):
    job = leave_job(*FIRST)
    command = hold_run("--name=job", *FIRST, user=USER)
    first = status("job", user=USER)["supervisor_pid"]
    refused = named("true", *FIRST, flag)
    assert refused.status == 125 and NOT_SERVED[flag] in refused.err
    assert echoes(command) and alive(job)

    command.finish().ok()
    assert supervisor_of(*FIRST, flag) != first
    assert ends(job)


def test_a_restricted_sandbox_no_longer_serves():
    job = leave_job(*FIRST)
    sandlock("restrict", "job", "-m128M", user=USER).ok()
    named("true", *FIRST, "-m128M").ok()
    assert alive(job)
    named("python3 -c 'bytearray(200 << 20)'", *FIRST).ok()
    assert ends(job)


@pytest.mark.parametrize("user", [None, USER])
def test_the_workspace_outlasts_the_sandbox_until_replace_or_remove(user):
    flags = ["--workdir", make_workdir()]
    run(["chown", "-R", user or "root", "/srv/course"]).ok()
    write, look = "echo > /srv/course/note", "ls /srv/course"
    named(f"{write}; {detached('sleep 300')}", *flags, user=user).ok()
    assert "note" in named(look, *flags, "-P100", user=user).ok()
    assert "note" not in named(look, *flags, name="other", user=user).ok()
    wait_until(lambda: status("job", user=user)["state"] == "stopped", "the sandbox to end")
    assert "note" not in named(f"{look}; {write}", *flags, "--replace", user=user).ok()

    assert "not been exported" in sandlock("remove", "job", user=user).err
    sandlock("remove", "job", "--force", user=user).ok()
    assert list(listed(user=user)) == ["other"]
    assert not Path("/srv/course/note").exists()


@pytest.mark.parametrize("user", [None, USER])
def test_unnamed_runs_are_to_take_turns_with_their_workspace(user):
    flags = ["--workdir", make_workdir(), "-r", "/usr"]
    run(["chown", "-R", user or "root", "/srv/course"]).ok()

    def warning():
        result = sandlock("run", *flags, "--", "true", user=user)
        result.ok()
        return result.err

    assert (warning(), warning()) == ("", "")
    first = hold_run(*flags, user=user)
    assert "another unnamed run" in warning() and "--name" in warning()
    assert named("true", *flags, user=user).err == ""
    refusal = sandlock("remove", user or "root", user=user)
    assert refusal.status == 1 and "an unnamed run is using" in refusal.err
    first.finish().ok()
    assert warning() == ""
    assert "with 1 workspace" in sandlock("remove", user or "root", user=user).ok()


def test_remove_all_stops_an_unnamed_run_and_then_takes_its_workspace():
    job = hold_run("--workdir", make_workdir())
    assert "root: removed, with 1 workspace" in sandlock("remove", "--all").ok()
    job.finish().fails("stopping the sandbox: you asked for it")
    assert not listed()


def test_a_timeout_ends_one_run_and_leaves_the_others():
    other = hold_run("--name=job", user=USER)
    assert named(f"{detached('sleep 300')}; sleep 300", "-t1").status == 124
    assert all(map(ends, processes(USER, "sleep"))) and echoes(other)


def test_names_are_each_accounts_own(policy):
    policy.confine()
    login = hold("student1")
    mine, theirs = (hold_run("--name=job", user=user) for user in (USER, "student2"))
    hold_run("--name=student1", user=USER)
    assert [(entry["user"], entry["name"]) for entry in sandlock_json("list")] == [
        (USER, "job"),
        (USER, "student1"),
        ("student1", "student1"),
        ("student2", "job"),
    ]
    assert f"{USER}/job " in sandlock("list").ok()
    sandlock("stop", "job").fails("no running sandbox is named job", status=1)
    assert "only root" in sandlock("stop", "student2/job", user=USER).err
    sandlock("stop", "student1", user=USER).ok()
    sandlock("stop", "student2/job").ok()
    theirs.wait(30)
    theirs.finish().fails("stopping the sandbox: the administrator asked for it")
    assert echoes(mine) and echoes(login)


@pytest.mark.parametrize("name", ["../x", "a/b", "..", ".a", "-a", "a b", "a\n", "run+1", "x" * 49])
def test_a_name_cannot_leave_the_state_folder(name):
    workdir = make_workdir()
    kept = Path("/var/lib/sandlock/x")
    kept.mkdir()
    result = sandlock("run", f"--name={name}", "--replace", "--workdir", workdir, "true")
    assert result.status == 125 and "a name starts with" in result.err
    sandlock("remove", "--force", "--", name)
    assert list(kept.parent.iterdir()) == [kept]


def test_a_folder_made_by_somebody_else_is_not_used():
    folder = f"/tmp/sandlock-{pwd.getpwnam(USER).pw_uid}"
    run(["mkdir", "-m777", folder], user="student1").ok()
    refused = named("true")
    assert refused.status == 125 and "must belong to" in refused.err
    run(["rmdir", folder]).ok()
    named("true").ok()


def test_a_login_cannot_reach_its_accounts_runs_outside(policy):
    policy.confine()
    outside = hold_run("--name=job", user="student1")
    result = ssh("student1", "sandlock stop job")
    assert result.status == 1 and "from inside" in result.err
    assert echoes(outside)


def test_root_stops_a_users_run_whose_supervisor_hangs():
    job = leave_job()
    other = hold_run("--name=other", user=USER)
    with hung(f"{USER}/job"):
        assert "by force" in sandlock("stop", f"{USER}/job").ok()
    assert ends(job) and echoes(other)
