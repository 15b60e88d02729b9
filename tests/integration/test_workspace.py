"""workdir, max_disk and `sandlock workspace`."""

import os
import signal
from pathlib import Path

import pytest
from support import run, sandlock, sandlock_json, ssh, supervisors, wait_until
from support.walls import as_student, expect, hold

COURSE = "/srv/course"
CAPS = {"plain": {}, "capped": {"max_disk": "16M"}}


@pytest.fixture(autouse=True)
def course():
    run(
        f"mkdir -p {COURSE}/{{src,marking}} && cd {COURSE} && echo task > README && "
        "echo code > src/main.c && echo old > old && echo fixed > readonly && "
        "chmod 444 readonly && "
        "echo secret | tee solution src/solution marking/key > team && ln -s README link && "
        "chmod 600 solution src/solution && chmod 700 marking && chmod 640 team && "
        "chgrp students team"
    ).ok()


@pytest.fixture(params=CAPS.values(), ids=CAPS)
def settings(request, policy):
    if request.param and not os.path.exists("/dev/loop-control"):
        pytest.skip("max_disk needs loop devices")
    settings = {"workdir": COURSE, **request.param}
    policy.confine(**settings)
    return settings


needs_loop = pytest.mark.skipif(not os.path.exists("/dev/loop-control"), reason="no loop devices")


def work(line, user="student1"):
    return ssh(user, f"cd {COURSE} && {line}")


def sandboxes_end():
    wait_until(lambda: not supervisors(), "the sandboxes to end")


def snapshot(folder):
    """Each file's text, and each link's target."""
    return {
        str(path.relative_to(folder)): path.readlink() if path.is_symlink() else path.read_text()
        for path in Path(folder).rglob("*")
        if path.is_symlink() or path.is_file()
    }


def test_what_was_readable_is_editable_and_nobody_else_sees_it(settings):
    before = snapshot(COURSE)
    work("echo mine | tee -a README readonly team src/main.c > src/new && rm old").ok()
    work("mv src code && chmod +x code/main.c && sed -i s/task/done/ README").ok()
    assert work("cat link code/main.c; ls old").out.split() == ["done", "mine", "code", "mine"]
    assert work("cat README old src/main.c", "student2").ok().split() == ["task", "old", "code"]
    assert snapshot(COURSE) == before


def test_private_files_stay_private(settings):
    outcomes = {
        "open('team')": "ok",
        "open('solution')": "EACCES",
        "open('marking/key')": "EACCES",
        "os.chmod('solution', 0o644)": "EPERM",
        "os.chmod('marking', 0o755)": "EPERM",
        "os.rename('src', 'mine'); open('mine/solution')": "EACCES",
        "os.rename('solution', 'taken'); open('taken')": "EACCES",
        "os.listdir('/var/lib/sandlock/workspaces')": "EACCES",
    }
    expect(work, outcomes)


def test_what_is_made_private_later_closes(settings):
    work("touch src/new").ok()
    sandboxes_end()
    run(f"chmod 700 {COURSE}/src && echo secret > {COURSE}/src/answers").ok()
    expect(work, {"open('src/new')": "ok", "open('src/answers')": "ENOENT"})


def test_a_folder_that_can_no_longer_be_listed_closes(settings):
    assert work("chmod 640 src/main.c && cat src/main.c").ok() == "code"
    sandboxes_end()
    run(f"cd {COURSE} && echo secret > src/main.c && chmod 600 src/main.c && chmod 711 src").ok()
    result = work("cat README; cat src/main.c; ls src")
    assert "task" in result.out and "secret" not in result.out and "solution" not in result.out


def test_it_is_writable_under_an_allow_list_and_a_denied_path_in_it_is_closed(settings, policy):
    policy.confine(**settings, fs_writable=[], fs_denied=[f"{COURSE}/src"])
    expect(work, {"open('README', 'a')": "ok", "open('src/main.c')": "EACCES"})


def test_logins_share_it_and_it_outlasts_the_sandbox(settings):
    first = hold("student1", f"echo one > {COURSE}/notes")
    assert work("cat notes && echo two >> notes").ok() == "one"
    first.finish().ok()
    sandboxes_end()
    # All that a reboot leaves is the state folder.
    run("rm -rf /run/sandlock").ok()
    image = sandlock("workspace", "student1").ok() + "/image"
    wait_until(lambda: not run(["losetup", "-j", image]).ok(), "the image to be released")
    assert work("cat notes").ok().split() == ["one", "two"]


def test_it_survives_a_killed_supervisor(settings):
    hold("student1", f"echo kept > {COURSE}/notes")
    for process in supervisors():
        os.kill(process.pid, signal.SIGKILL)
    assert work("cat notes && echo more > other").ok() == "kept"
    assert sandlock("workspace", "student1", "--diff").ok().splitlines() == ["A notes", "A other"]


def test_each_folder_has_a_workspace_of_its_own(settings, policy):
    run(f"mkdir /srv/next && ln -s {COURSE} /srv/current").ok()
    policy.confine(**{**settings, "workdir": "/srv/current"})
    hold("student1", "touch /srv/current/answer")
    run("ln -sfn /srv/next /srv/current").ok()
    assert as_student("ls /srv/current/").ok() == ""
    assert sandlock("workspace", "student1", "--diff").ok() == ""
    assert sandlock("workspace", "student1", "--diff", "--workdir", COURSE).ok() == "A answer"
    policy.confine()
    assert "--workdir" in sandlock("workspace", "student1", "--diff").err
    policy.confine(**settings)
    work("test -e answer").ok()


@pytest.mark.parametrize(
    "workdir, cause",
    [
        ("/etc", "system folder"),
        ("/srv/to-etc", "system folder"),
        ("/srv/gone", "No such file"),
        (f"{COURSE}/marking", "may not read"),
        ("~/link", "symbolic link that the account controls"),
    ],
)
def test_unfit_folders_are_refused(policy, workdir, cause):
    run(f"ln -s /etc /srv/to-etc && ln -s {COURSE} /home/student1/link").ok()
    policy.confine(workdir=workdir)
    result = as_student("true")
    assert result.status != 0 and "workdir" in result.text and cause in result.text


def test_odd_characters_in_its_path_are_no_mount_options(policy):
    folder = Path("/srv/a,upperdir=x:b \\ c")
    folder.mkdir()
    policy.confine(workdir=folder)
    as_student(f"touch '{folder}/new'").ok()
    assert sandlock("workspace", "student1", "--diff").ok() == "A new"


def test_max_disk_needs_a_workdir(policy):
    policy.confine(max_disk="8M")
    sandlock("explain", "student1").fails("set workdir too")
    as_student("true").fails("set workdir too")


def megabytes_that_fit():
    result = work("head -c 100M /dev/zero > filler; stat -c %s filler; rm filler")
    assert "No space left on device" in result.err
    return round(int(result.ok()) / 2**20)


@needs_loop
def test_max_disk_is_kept_and_can_be_changed(policy):
    policy.confine(workdir=COURSE)
    checksum = work("head -c 4M /dev/urandom > data && mv src code && rm old && md5sum data").ok()
    for cap in (8, 32, 6):
        sandboxes_end()
        policy.confine(workdir=COURSE, max_disk=f"{cap}M")
        assert megabytes_that_fit() == cap - 4
        assert work("md5sum data && test -s code/main.c -a ! -e old").ok() == checksum
    sandboxes_end()
    assert round(sandlock_json("workspace", "student1")["used_bytes"] / 2**20) == 4
    policy.confine(workdir=COURSE, max_disk="2M")
    assert "max_disk: 2M is below the 4M" in work("true").text
    policy.confine(workdir=COURSE)
    assert work("head -c 40M /dev/zero > more && md5sum data").ok() == checksum


@needs_loop
def test_in_a_running_sandbox_it_shrinks_at_once_and_grows_later(policy, syslog):
    policy.confine(workdir=COURSE, max_disk="16M")
    first = hold("student1")
    for cap, fits in ((8, 8), (12, 12), (64, 16)):
        policy.confine(workdir=COURSE, max_disk=f"{cap}M")
        assert fits <= megabytes_that_fit() <= fits + (cap > fits) * 2
    syslog.wait("max_disk: .*grows once the sandbox has ended")
    first.finish()
    sandboxes_end()
    assert megabytes_that_fit() == 64


@needs_loop
def test_its_space_is_reserved_or_the_login_is_refused(policy):
    run("mkdir -m 700 /var/lib/sandlock/workspaces", cwd="/").ok()
    run("mount -t tmpfs -o size=20m,mode=700 small /var/lib/sandlock/workspaces").ok()
    policy.confine(workdir=COURSE, max_disk="8M")
    work("true").ok()
    assert "cannot reserve" in work("true", "student2").text
    run("cat /dev/zero > /var/lib/sandlock/workspaces/full").fails("No space left")
    work("dd if=/dev/urandom of=data bs=1M count=7 conv=fsync").ok()


def test_the_path_is_known_before_it_exists_and_has_a_format(settings):
    path = Path(sandlock("workspace", "student1", "--path").ok())
    assert path.is_relative_to("/var/lib/sandlock") and not path.exists()
    assert sandlock("workspace", "student1", "--diff").ok() == ""
    work("true").ok()
    sandboxes_end()
    record = path / "record"
    record.write_text(record.read_text().replace("format=1\n", "format=2\n"))
    assert "has format 2" in work("true").text


def test_remove_keeps_a_workspace_whose_record_it_cannot_read(policy):
    policy.confine(workdir=COURSE)
    hold("student1", f"echo mine > {COURSE}/answer")
    stored = Path(sandlock("workspace", "student1").ok())
    (stored / "record").write_text("format=2\n")
    result = sandlock("remove", "student1")
    assert result.status == 1 and "--force" in result.err
    assert (stored / "data/upper/answer").read_text() == "mine\n"
    sandlock("remove", "student1", "--force").ok()
    assert not stored.exists()


def test_a_new_account_of_the_same_name_does_not_inherit_it(policy):
    policy.confine(workdir=COURSE)
    work("touch mine").ok()
    sandboxes_end()
    run("usermod -u 59999 student1").ok()
    assert "an earlier student1" in work("true").text


EDITS = (
    "echo mine >> README && rm old && touch readonly && mv src code && mkdir -p a/b && "
    "echo new > a/b/new && ln -s /etc/shadow leak && ln -s /etc etc && mkfifo pipe"
)
CHANGED = {
    "README": "task\nmine\n",
    "code/main.c": "code\n",
    "a/b/new": "new\n",
    "leak": Path("/etc/shadow"),
    "etc": Path("/etc"),
}


@pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])
def test_diff_and_export(settings, running):
    login = hold("student1", f"cd {COURSE} && {EDITS}")
    if not running:
        login.finish()
        sandboxes_end()
    assert sandlock("workspace", "student1", "--diff").ok().splitlines() == [
        *["M README", "A a/", "A a/b/", "A a/b/new", "A code/", "A code/main.c"],
        *["A etc", "A leak", "A pipe", "D old", "D src/"],
    ]
    sandlock("workspace", "student1", "--export", "/srv/changes").ok()
    assert snapshot("/srv/changes") == CHANGED
    sandlock("workspace", "student1", "--export", "/srv/whole", "--full").ok()
    unchanged = {"readonly": "fixed\n", "team": "secret\n", "link": Path("README")}
    assert snapshot("/srv/whole") == {**CHANGED, **unchanged}
    assert Path("/srv/whole").stat().st_mode & 0o777 == 0o700


def test_a_group_is_exported_even_after_the_course_is_gone(settings, policy):
    policy.rules({"groups": ["students", "staff"], **settings})
    for user in ("student1", "student2", "staff1"):
        work(f"echo {user} > answer", user).ok()
    changes = sandlock_json("workspace", "--all", "--diff")
    assert [entry["changes"] for entry in changes] == [[{"change": "added", "path": "answer"}]] * 3
    sandboxes_end()
    run(f"rm -r {COURSE}").ok()
    sandlock("workspace", "--group", "students", "--export", "/srv/out").ok()
    assert snapshot("/srv/out") == {f"student{n}/answer": f"student{n}\n" for n in (1, 2)}


def test_an_export_is_safe_from_what_the_user_made(policy):
    policy.confine(workdir=COURSE)
    export = ["workspace", "student1", "--export", "/srv/out"]
    run("mkdir /srv/victim && echo kept > /srv/victim/file").ok()
    work("ln -s /srv/victim dir && ln -s /srv/victim/file file").ok()
    sandlock(*export).ok()
    work(
        "rm dir file && mkdir dir && echo x | tee dir/file file && touch $'\\e[2J\\nx' && "
        "cp /bin/true setuid && chmod 6777 setuid && truncate -s 10G sparse && "
        "head -c 1M /dev/urandom > one && for n in {1..50}; do ln one link$n; done"
    ).ok()
    sandlock(*export).ok()
    assert snapshot("/srv/victim") == {"file": "kept\n"}
    assert Path("/srv/out/setuid").stat().st_mode & 0o7777 == 0o755
    assert int(run("du -sm /srv/out").ok().split()[0]) < 5
    assert "A \\x1b[2J\\x0ax\n" in sandlock("workspace", "student1", "--diff").out
    assert "lies in the workdir" in sandlock(*export[:3], f"{COURSE}/out").err


@pytest.mark.parametrize(
    "trap, target, cause",
    [
        ("ln -s /srv/victim /tmp/out", "/tmp/out", "symbolic link"),
        ("ln -s /srv/victim /tmp/out", "/tmp/out/new", "symbolic link"),
        ("mkdir -p /tmp/out/student1", "/tmp/out", "others than root"),
        ("mkdir /tmp/student1", "/tmp", "others than root"),
    ],
)
def test_root_does_not_export_to_a_place_that_a_user_prepared(policy, trap, target, cause):
    policy.confine(workdir=COURSE)
    os.mkdir("/srv/victim", 0o700)
    work("echo mine > answer").ok()
    run(trap, user="student2").ok()
    result = sandlock("workspace", "--all", "--export", target)
    assert result.status == 1 and cause in result.err
    assert not os.listdir("/srv/victim") and not list(Path("/tmp").rglob("answer"))
    for fresh in ("/tmp/fresh/", "relative", "/tmp/fresh"):
        run(["sandlock", "workspace", "--all", "--export", fresh], cwd="/srv").ok()
        assert snapshot(Path("/srv", fresh)) == {"student1/answer": "mine\n"}


def test_a_bottomless_tree_does_not_stop_the_rest(policy):
    policy.confine(workdir=COURSE)
    work("mkdir -p $(printf 'd/%.0s' {1..300}) && echo x > last").ok()
    result = sandlock("workspace", "student1", "--export", "/srv/out")
    assert result.status == 1 and "incomplete" in result.err
    assert Path("/srv/out/last").read_text() == "x\n"


def test_only_root_reaches_anothers_workspace(policy):
    policy.confine(workdir=COURSE)
    work("touch answer").ok()
    for arguments in (["student1"], ["--all"]):
        result = sandlock("workspace", *arguments, "--diff", user="student2")
        assert result.status == 1 and "only root" in result.err


@pytest.mark.parametrize("user", ["root", "student1"])
def test_run_has_a_workspace_for_each_name(user):
    def job(name, line):
        argv = ["run", "--name", name, "--workdir", ".", "--", "sh", "-c", line]
        return sandlock(*argv, user=user, cwd=COURSE)

    before = snapshot(COURSE)
    job("one", "echo mine >> src/main.c && rm old").ok()
    assert job("one", "cat src/main.c").ok() == "code\nmine"
    assert job("two", "cat src/main.c").ok() == "code"
    changes = sandlock("workspace", "one", "--diff", user=user).ok()
    assert changes.splitlines() == ["M src/main.c", "D old"]
    sandlock("workspace", "one", "--export", "/tmp/out", user=user).ok()
    assert snapshot("/tmp/out") == {"src/main.c": "code\nmine\n"} and snapshot(COURSE) == before


def test_an_ordinary_users_run_keeps_private_files_private_and_has_no_max_disk():
    flags = ["run", "--workdir", COURSE]
    result = sandlock(*flags, "--", "cat", f"{COURSE}/solution", user="student1")
    assert "Permission denied" in result.err
    result = sandlock(*flags, "--max-disk", "8M", "--", "true", user="student1")
    assert result.status == 125 and "max_disk: only root" in result.err


@needs_loop
def test_a_resize_that_outlasts_the_login_goes_on(policy, files):
    policy.confine(workdir=COURSE, max_disk="8M")
    work("echo kept > notes").ok()
    sandboxes_end()
    os.mkfifo("/srv/gate")
    files.write("/usr/sbin/cp", '#!/bin/sh\nread _ < /srv/gate; exec /bin/cp "$@"\n', 0o755)
    policy.confine(workdir=COURSE, max_disk="16M")
    assert "still being prepared" in work("true").text
    Path("/srv/gate").write_text("\n")
    assert work("cat notes").ok() == "kept" and megabytes_that_fit() == 16
