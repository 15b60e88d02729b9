"""A command that is killed at any call loses no work, and leaves a state in which the others work.

A kill between two calls that change nothing is the same as one at the next that does, so only
those are tried. `make test` tries a sample; `make test-faults`, all.
"""

import fcntl
import os
import pwd
import shutil
import tarfile
import time
from pathlib import Path

import pytest
from support import run, sandlock, sandlock_json, supervisors, wait_until
from support.history import DAY, STORE, event_line, records, store
from support.stored_policy import STORED_FOLDER, wait_for_the_stored_policy
from test_faults import EXHAUSTIVE, LOG, Point
from test_workspace import COURSE, needs_loop, snapshot

CHANGE_NOTHING = set(
    "access arch_prctl brk capget clock_getres clock_gettime clock_nanosleep close dup dup2 "
    "epoll_pwait epoll_wait faccessat faccessat2 fadvise64 fchdir fcntl fgetxattr fstat fstatfs "
    "futex getcwd getdents64 getegid geteuid getgid getgroups getpid getppid getrandom getsockopt "
    "gettid getuid getxattr lgetxattr listxattr llistxattr lseek mmap mprotect munmap newfstatat "
    "openat2 poll ppoll prctl pread64 prlimit64 read readlink readlinkat recvfrom recvmsg rseq "
    "rt_sigaction rt_sigprocmask set_robust_list set_tid_address setfsgid setfsuid setgroups "
    "socket connect statfs statx sysinfo umask uname landlock_add_rule".split()
)
FOLDER = {"README": "task\n", "old": "old\n", "dir/in": "in\n", "dir/too": "too\n"}
WORK = "echo mine >> README && rm old && mv dir moved && mkdir new && echo 42 > new/answer"
CHANGES = {"README": "task\nmine\n", "moved/in": "in\n", "moved/too": "too\n", "new/answer": "42\n"}
HANDOUT = {"README": "v2\n", "hints/deep/one": "1\n", "new/two": "2\n"}
WORKSPACES = Path("/var/lib/sandlock/workspaces")
ENVIRONMENT = {}
CAP = {"max_disk": "8M"}
stores = pytest.mark.parametrize(
    "cap", [{}, pytest.param(CAP, marks=needs_loop)], ids=["plain", "capped"]
)


def kill_everywhere(command, prepare, check, only=lambda point: True):
    """Runs check() after each kill. Where it has children, it also dies alone, and they go on."""

    def attempt(plan):
        prepare()
        result = run(["inject", LOG, plan, *command], cwd="/", env=ENVIRONMENT)
        if plan == "writes":
            result.ok()
        calls = [Point(*line.split()) for line in LOG.read_text().splitlines()]
        check()
        return calls

    points = [p for p in attempt("writes") if p.call not in CHANGE_NOTHING and only(p)]
    plans = [(point, "all") for point in points]
    plans += [(point, "0") for point in points if point.process != "0" and point.call == "execve"]
    killed = 0
    # A call that depends on timing may not come again, so a sample goes on to the next.
    for point, victim in plans if EXHAUSTIVE else plans[len(plans) * 3 // 5 :] + plans:
        try:
            killed += bool(attempt(" ".join([*point[:3], "crash", victim])))
        except AssertionError as error:
            raise AssertionError(f"after a kill of {victim} at {point}") from error
        if killed and not EXHAUSTIVE:
            return
    print(f"{len(plans)} points, {killed} kills")
    assert killed > len(plans) * 0.7


def fill(folder, texts):
    shutil.rmtree(folder, ignore_errors=True)
    for name, text in texts.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)


def as_user(line, user="student1"):
    return ["runuser", "-u", user, "--", "sh", "-c", line]


def work(line):
    result = run(as_user(f"cd {COURSE} && {line}"), cwd="/")
    wait_until(lambda: not supervisors(), "the sandbox to end")
    return result


def workspace(*arguments):
    return sandlock("workspace", "student1", *arguments)


def exported(folder="/srv/check"):
    shutil.rmtree(folder, ignore_errors=True)
    workspace("--export", folder).ok()
    return snapshot(folder)


def begin():
    sandlock("remove", "student1", "--force").ok()
    shutil.rmtree("/srv/out", ignore_errors=True)
    fill(COURSE, FOLDER)


def begin_with_work():
    begin()
    work(WORK).ok()


def commit_gives(wanted):
    workspace("--commit").ok()
    assert snapshot(COURSE) == wanted and not list(Path(COURSE).glob(".*"))


def work_is_whole():
    assert exported() == CHANGES
    assert work("cat new/answer").ok() == "42"
    commit_gives(CHANGES)


@stores
@pytest.mark.parametrize("before", [{}, CHANGES], ids=["first", "later"])
def test_import(policy, cap, before):
    def check():
        for name, text in exported().items():
            assert text in (before.get(name), HANDOUT.get(name)), name
        assert set(before) <= set(snapshot("/srv/check"))
        assert work("find . -name '.s*' -o ! -user student1").ok() == ""
        workspace("--import", "/srv/in").ok()
        commit_gives((before or FOLDER) | HANDOUT)

    policy.confine(workdir=COURSE, **cap)
    fill("/srv/in", HANDOUT)
    command = ["sandlock", "workspace", "student1", "--import", "/srv/in"]
    kill_everywhere(command, begin_with_work if before else begin, check)


def test_an_import_that_is_killed_in_a_file_leaves_none_of_it(policy):
    def check():
        workspace("--diff").ok()
        wanted = FOLDER | exported()
        assert wanted.items() <= FOLDER.items() | HANDOUT.items()
        commit_gives(wanted)

    policy.confine(workdir=COURSE)
    fill("/srv/in", HANDOUT)
    command = ["sandlock", "workspace", "student1", "--import", "/srv/in"]
    kill_everywhere(command, begin, check, lambda p: EXHAUSTIVE or p.call == "sendfile")


def test_a_file_is_exported_though_it_is_named_like_a_draft(policy):
    policy.confine(workdir=COURSE)
    begin()
    work("echo 1 | tee .sandlock-draft dir/.sandlock-unfinished-copy > dir/z").ok()
    assert set(exported()) == {".sandlock-draft", "dir/.sandlock-unfinished-copy", "dir/z"}
    work("echo 1 > .sandlock-unfinished-copy").ok()
    assert ".sandlock-unfinished-copy is left out" in workspace("--export", "/srv/out").err


@stores
def test_export(policy, cap):
    def check():
        if sandlock("remove", "student1", "--dry-run").status == 0:
            assert snapshot("/srv/out") == CHANGES
        run(command).ok()
        assert snapshot("/srv/out") == CHANGES and "new/answer" in Path("/srv/list").read_text()
        work_is_whole()

    policy.confine(workdir=COURSE, **cap)
    command = "sandlock workspace student1 --export /srv/out --manifest /srv/list".split()
    kill_everywhere(command, begin_with_work, check)


@stores
def test_commit(policy, cap):
    def check():
        login = work("cat new/answer")
        if login.status:
            assert "finish it with `sandlock workspace --commit`" in login.text
            assert "finish it with" in sandlock("remove", "student1").err
        else:
            assert login.ok() == "42" and exported() in (CHANGES, {})
        commit_gives(CHANGES)

    policy.confine(workdir=COURSE, **cap)
    kill_everywhere(["sandlock", "workspace", "student1", "--commit"], begin_with_work, check)


@pytest.mark.parametrize(
    "cap, command",
    [
        ({}, "remove student1"),
        pytest.param(CAP, "remove student1", marks=needs_loop),
        ({}, f"run --name job --replace --workdir {COURSE} -- true"),
    ],
    ids=["remove", "capped", "replace"],
)
def test_deleting(policy, cap, command):
    name = "student1" if command.startswith("remove") else "job"

    def prepare():
        begin()
        if name == "job":
            sandlock("run", "--name", name, "--workdir", COURSE, "--", "sh", "-c", line).ok()
        else:
            work(WORK).ok()
        wait_until(lambda: not supervisors(), "the sandbox to end")
        sandlock("workspace", name, "--export", "/srv/out").ok()

    def check():
        changes = sandlock_json("workspace", name, "--workdir", COURSE, "--diff")["changes"]
        assert len(changes) in (0, 8)
        sandlock("remove", name).ok()
        wait_until(lambda: not list(WORKSPACES.glob(".*")), "all of it to be deleted")

    line = f"cd {COURSE} && {WORK}"
    policy.confine(workdir=COURSE, **cap)
    kill_everywhere(
        ["sandlock", *command.split()], prepare, check, lambda p: EXHAUSTIVE or p.program == "rm"
    )


def test_sweep(policy):
    def prepare():
        begin_with_work()
        fill(WORKSPACES / ".deleted-1", FOLDER)

    def check():
        sandlock("sweep").ok()
        assert not list(WORKSPACES.glob(".*"))
        work_is_whole()

    policy.confine(workdir=COURSE)
    kill_everywhere(["sandlock", "sweep"], prepare, check)


def test_collect(policy, monkeypatch):
    def check():
        run("sandlock manage collect student1 > /srv/all.tar", env=ENVIRONMENT).ok()
        with tarfile.open("/srv/all.tar") as archive:
            assert archive.extractfile("work/new/answer").read() == b"42\n"
        assert "have not been exported" in sandlock("remove", "student1").err

    policy.confine(workdir=COURSE, managers=["staff1"])
    monkeypatch.setitem(ENVIRONMENT, "SUDO_UID", str(pwd.getpwnam("staff1").pw_uid))
    begin_with_work()
    kill_everywhere(["sandlock", "manage", "collect", "student1"], lambda: None, check)
    work_is_whole()


def test_collect_deletes_only_the_copies_that_a_killed_one_has_left(policy):
    policy.confine(workdir=COURSE, managers=["staff1"])
    begin_with_work()
    folders = [Path(f"/var/tmp/sandlock-collect.{name}") for name in ("killed", "busy", "users")]
    for folder in folders:
        fill(folder, {"work/answer": "42"})
        folder.chmod(0o700)
    shutil.chown(folders[2], "student2")
    held = os.open(folders[1], os.O_RDONLY)
    fcntl.flock(held, fcntl.LOCK_SH)
    manager = {"SUDO_UID": str(pwd.getpwnam("staff1").pw_uid)}
    run("sandlock manage collect student1 > /srv/all.tar", env=manager).ok()
    os.close(held)
    assert sorted(Path("/var/tmp").glob("sandlock-collect.*")) == folders[1:]
    for folder in folders[1:]:
        shutil.rmtree(folder)


def of_the_helper(point):
    return "helper" in point.program or point.program in ("mke2fs", "cp", "rm")


@stores
def test_the_login_that_makes_a_workspace(policy, cap):
    def check():
        assert exported() == {}
        work(WORK).ok()
        work_is_whole()

    policy.confine(workdir=COURSE, **cap)
    wait_for_the_stored_policy()
    kill_everywhere(as_user("true"), begin, check, of_the_helper)


@needs_loop
@pytest.mark.parametrize("old, new", [({}, CAP), (CAP, {})], ids=["capped", "freed"])
def test_the_login_that_moves_a_workspace(policy, old, new):
    def prepare():
        policy.confine(workdir=COURSE, **old)
        begin_with_work()
        policy.confine(workdir=COURSE, **new)
        wait_for_the_stored_policy()

    kill_everywhere(as_user("true"), prepare, work_is_whole, of_the_helper)


def open_files():
    return run(as_user("ulimit -Hn"), cwd="/").ok()


def test_edit(policy, monkeypatch):
    def check():
        assert open_files() in ("111", "222")
        sandlock("edit", env=ENVIRONMENT).ok()
        assert open_files() == "222" and not list(Path("/etc").glob(".sandlock.conf*"))

    monkeypatch.setitem(ENVIRONMENT, "EDITOR", "sed -i s/111/222/")
    kill_everywhere(["sandlock", "edit"], lambda: policy.confine(max_open_files=111), check)


def test_the_compiler(policy, pam):
    def prepare():
        policy.confine(max_open_files=111)
        assert open_files() == "111"
        policy.confine(max_open_files=222)

    def check():
        assert open_files() == "222"

    pam.arguments("on_error=last_good")
    kill_everywhere(as_user("true"), prepare, check, lambda point: "compil" in point.program)
    assert len(list(Path(STORED_FOLDER).iterdir())) == 1


def test_expiry(policy):
    def prepare():
        shutil.rmtree(STORE / "kept", ignore_errors=True)
        for user, ages in (("kept", (100, 95, 2, 1)), ("left", (100,))):
            store(user, [event_line(time.time() - age * DAY, f"open age={age}") for age in ages])

    def check():
        assert len(records("kept")) == 2 and sandlock("history").err == ""
        sandlock("reload").ok()
        assert (STORE / "kept/events").read_bytes().count(b"age=") == 2
        assert not (STORE / "left").exists()

    policy.confine(max_open_files=111)
    open_files()
    kill_everywhere(["sandlock", "reload"], prepare, check)


def test_a_report_to_a_file(policy):
    def check():
        assert page.read_text() == "old" or page.read_text().rstrip().endswith("</html>")

    page = Path("/srv/report.html")
    policy.confine(max_open_files=111)
    open_files()
    kill_everywhere(["sandlock", "report", "--html", page], lambda: page.write_text("old"), check)


@pytest.mark.parametrize(
    "command", ["extend student1 10m", "restrict student1 -P30 --for=1h"], ids=lambda c: c[:8]
)
def test_overrides(policy, command):
    def prepare():
        shutil.rmtree("/var/lib/sandlock/overrides", ignore_errors=True)
        sandlock("extend", "student1", "1h").ok()
        sandlock("restrict", "student1", "-m64M", "--for=1h").ok()

    def check():
        for _ in range(2):
            explained = sandlock_json("explain", "student1")
            assert explained["extension"]["seconds"] in (3600, 4200, 4800)
            assert "max_memory" in str(explained["restrictions"])
            sandlock(*command.split()).ok()
        open_files()
        assert records("student1", event="open")[-1]["max_memory"] == 64 << 20
        wait_until(lambda: not supervisors(), "the sandbox to end")

    tomorrow = time.strftime("%F %H:%M", time.localtime(time.time() + DAY))
    policy.confine(max_memory="256M", not_after=tomorrow)
    kill_everywhere(["sandlock", *command.split()], prepare, check)


def test_account_changed(policy):
    """student1 has been deleted, and made again with the same uid."""
    uid = pwd.getpwnam("student1").pw_uid
    holder = Path(f"/var/lib/sandlock/.uids/{uid}")

    def prepare():
        for folder in (*WORKSPACES.glob("*"), *STORE.glob("*~*")):
            shutil.rmtree(folder)
        begin_with_work()
        holder.unlink()
        os.symlink(":student1", holder)

    def check():
        assert work("cat README").ok() == "task"
        shutil.rmtree("/srv/out", ignore_errors=True)
        sandlock("workspace", f"student1~{uid}", "--export", "/srv/out").ok()
        assert snapshot("/srv/out") == CHANGES
        assert len(records("student1", event="open")) == 1

    policy.confine(workdir=COURSE)
    kill_everywhere(["sandlock", "account-changed", "student1"], prepare, check)
