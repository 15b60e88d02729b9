"""Homes and shares on real NFS servers that take root for nobody, behind autofs."""

import os
import re
from pathlib import Path

import pytest
from support import login, run, sandlock, sandlock_json, ssh, start, wait_until
from support.findings import following, levels
from support.site.kerberos import kdc, kerberos_packages, kinit  # noqa: F401
from support.site.nfs import HOMES, SHARES, install_exam, nfs  # noqa: F401

pytestmark = pytest.mark.machine

HOME, COURSE, TEAM, EXAM = HOMES / "student1", SHARES / "course", SHARES / "team", SHARES / "exam"
DENIED, READ_ONLY = "Permission denied", "Read-only file system"
FULL = {"fs_base": "full", "private_tmp": "16M"}
FILL = "mkdir -p work keep/keys && echo text | tee notes keep/notes keep/keys/key"


def expect(shell, outcomes):
    """Each line has to succeed, or to fail with the given message. One shell runs them all."""
    script = "".join(f"({line}) 2>&1 > /dev/null; echo @$?; " for line in outcomes)
    answers = re.findall(r"(?s)(.*?)@(\d+)", shell(script).ok())
    seen = {
        line: "ok" if status == "0" else wanted if wanted in said and wanted != "ok" else said
        for (line, wanted), (said, status) in zip(outcomes.items(), answers, strict=True)
    }
    assert seen == outcomes


def as_student(line):
    return ssh("student1", line)


@pytest.fixture
def mail_server(files):
    """Logins look only for the program. tests/integration/test_mail.py has real servers."""
    files.write("/usr/sbin/sendmail", "", 0o755)


@pytest.fixture
def home(nfs, mail_server):  # noqa: F811
    nfs.add_server()
    return nfs.add_home("student1", fill=FILL)


WALLS_IN_A_HOME = {
    "writable-in-readable": (
        {**FULL, "fs_readable": ["~"], "fs_writable": ["~/work"]},
        {"cat notes; touch work/new": "ok", "touch new": READ_ONLY},
    ),
    "denied": (
        {**FULL, "fs_writable": ["~"], "fs_denied": ["~/keep/keys"]},
        {"cat keep/notes; touch new": "ok", "ls keep/keys": DENIED, "echo > .forward": READ_ONLY},
    ),
    "denied-in-readable": (
        {"fs_denied": ["~/keep/keys", f"{COURSE}/keep/keys"]},
        {f"cat {COURSE}/keep/notes": "ok", f"ls {COURSE}/keep/keys": DENIED},
    ),
    "denied-behind-a-closed-home": (
        {"fs_denied": [f"{HOMES}/staff1/keep/keys"]},
        {"touch new": "ok", f"ls {HOMES}/staff1/keep/keys": DENIED},
    ),
    "noexec": (
        {**FULL, "fs_readable": ["~"], "fs_writable": ["~/work"], "fs_noexec": True},
        {"cp /bin/true work": "ok", "work/true": DENIED},
    ),
    "containers": (
        {**FULL, "fs_readable": ["~"], "fs_writable": ["~/work"], "allow": ["containers"]},
        {"unshare -rm touch work/new": "ok", "unshare -rm touch new": READ_ONLY},
    ),
    "bind": (
        {"binds": [f"{COURSE}/keep:{HOME}/work/course"]},
        {"cat work/course/notes": "ok", "touch work/course/new": READ_ONLY},
    ),
    "workdir": (
        {**FULL, "fs_writable": ["~"], "workdir": "~/keep"},
        {"grep text keep/notes && echo more >> keep/notes": "ok"},
    ),
    "root": (
        {"root": "/", "workdir": "~/keep"},
        {"grep more keep/notes && touch new": "ok", "touch /usr/new": READ_ONLY},
    ),
}


@pytest.mark.sample
def test_root_need_not_enter_a_home(nfs, home, policy):  # noqa: F811
    nfs.add_home("staff1", fill=FILL)
    nfs.add(COURSE, "staff1:students", "750", fill=FILL)
    run(f"ls {HOME}").fails(DENIED)
    failures = {}
    for name, (settings, outcomes) in WALLS_IN_A_HOME.items():
        if name == "root":
            run("mkdir /srv/image && mount --bind / /srv/image").ok()
            settings = {**settings, "root": "/srv/image"}
        policy.confine(**settings)
        try:
            expect(as_student, outcomes)
        except AssertionError as failure:
            failures[name] = str(failure)
    assert not failures, "\n".join(f"{name}: {text}" for name, text in failures.items())
    sandlock("workspace", "student1", "--export", "/srv/out").ok()
    assert Path("/srv/out/notes").read_text() == "text\nmore\n"
    assert (home / "keep/notes").read_text() == "text\n"

    policy.confine(max_memory="256M")
    assert "256M" in login("student1").greeting
    as_student("touch .hushlogin").ok()
    assert "256M" not in login("student1").greeting


SHARE_OUTCOMES = {
    f"cat {COURSE}/notes": "ok",
    f"touch {COURSE}/new": READ_ONLY,
    f"chmod 600 {COURSE}/notes": READ_ONLY,
    f"touch {TEAM}/work/new": "ok",
}
HOME_OUTCOMES = {"touch ~/new": "ok", "echo > ~/.forward": READ_ONLY}
# The settings, what has to hold before and after, and the shares that the host has to keep.
EXPIRING = {
    "named": (
        {**FULL, "fs_readable": [COURSE], "fs_writable": ["~", TEAM]},
        {**SHARE_OUTCOMES, **HOME_OUTCOMES},
        set(),
    ),
    "beneath-a-listed-folder": (
        {**FULL, "fs_readable": ["/nfs"], "fs_writable": ["~", TEAM / "work"]},
        {**SHARE_OUTCOMES, **HOME_OUTCOMES, f"touch {TEAM}/new": READ_ONLY},
        {HOME, COURSE, TEAM},
    ),
    "no-list": ({"max_memory": "256M"}, {**HOME_OUTCOMES, f"touch {COURSE}/new": "ok"}, {HOME}),
    "containers": (
        {**FULL, "allow": ["containers"], "fs_readable": [SHARES], "fs_writable": ["~", TEAM]},
        {**SHARE_OUTCOMES, **HOME_OUTCOMES, "unshare -rm true": "ok"},
        {COURSE, TEAM},
    ),
    "noexec": (
        {"fs_noexec": True},
        {**HOME_OUTCOMES, f"cp /bin/true {TEAM}": "ok", f"{TEAM}/true": DENIED},
        {HOME, COURSE, TEAM},
    ),
    "denied": (
        {"fs_denied": [COURSE, "~/keep/keys"]},
        {**HOME_OUTCOMES, f"ls {COURSE}": DENIED, "ls ~/keep/keys": DENIED, f"ls {TEAM}": "ok"},
        set(),
    ),
    "workdir": (
        {"workdir": TEAM},
        {f"grep -q workspace /proc/mounts && touch {TEAM}/mine": "ok"},
        {HOME, TEAM},
    ),
}


@pytest.mark.sample
def test_a_share_that_expires_stays_as_it_was(nfs, home, policy):  # noqa: F811
    for share in COURSE, TEAM:
        nfs.add(share, "student1:", fill=FILL)
    failures = {}
    for name, (settings, outcomes, kept) in EXPIRING.items():
        policy.confine(**settings)
        run(f"ls {COURSE} {TEAM}").ok()
        print("==", name)
        shell = login("student1")
        try:
            shell.run("cd /").ok()
            expect(shell.run, outcomes)
            stayed = nfs.expire()
            expect(shell.run, outcomes)
            assert stayed == kept
        except AssertionError as failure:
            failures[name] = str(failure)
        sandlock("stop", "student1").ok()
    assert not failures, "\n".join(f"{name}: {text}" for name, text in failures.items())
    assert nfs.expire() == set()


def test_check_says_when_later_shares_are_hidden(nfs, home, policy):  # noqa: F811
    nfs.add(COURSE, fill=FILL)
    walls = {"fs_writable": ["~"], "fs_readable": [SHARES]}
    policy.confine(**walls)
    assert not levels("only those shares")
    assert as_student(f"cat {COURSE}/notes").ok() == "text"
    for cause in {"fs_denied": [SHARES / "spare"]}, {"allow": ["containers"]}, {"fs_noexec": True}:
        policy.confine(**walls, **cause)
        assert levels(f"under {[*cause][0]}, .* only those shares of {SHARES}") == {"warning"}
    assert nfs.expire() == set()
    as_student(f"cat {COURSE}/notes").fails("Too many levels of symbolic links")
    nfs.expire()
    with following(
        "only those shares",
        "name the shares themselves in fs_readable or fs_writable, and no folder above them",
    ):
        policy.confine(fs_writable=["~"], fs_readable=[COURSE], fs_noexec=True)
    assert as_student(f"cat {COURSE}/notes").ok() == "text"


PAPER = (
    "mkdir -m 750 part && mkdir -m 700 solutions && "
    "echo task | tee paper part/two solutions/key && chmod 640 paper part/two"
)


def test_an_exam_in_a_folder_that_only_its_group_may_read(nfs, home, files):  # noqa: F811
    run("groupadd exam && gpasswd -M student1,student2 exam").ok()
    folder = nfs.add(EXAM, "staff1:exam", "750", fill=PAPER)
    install_exam(files, EXAM, start=3600)
    ready = ("ready", "--group", "exam", "--solutions", EXAM / "solutions")
    assert f"{EXAM} is open, and the solutions are closed" in sandlock(*ready).ok()
    (folder / "solutions").chmod(0o750)
    nfs.expire()
    sandlock(*ready).fails("solutions/key can be read during the exam")
    sandlock(*ready[:-1], EXAM / "solutions/key").fails("key can be read during the exam")
    (folder / "solutions").chmod(0o700)
    nfs.expire()

    install_exam(files, EXAM)
    outcomes = {
        f"cd {EXAM} && grep task paper && echo answer >> part/two && mv paper done": "ok",
        f"cat {EXAM}/solutions/key": DENIED,
    }
    expect(as_student, outcomes)
    os.mkdir("/srv/all")
    for user in "student1", "student2":
        sandlock("workspace", user, "--export", f"/srv/all/{user}", "--full").ok()
    found = {str(p): p.read_text() for p in Path("/srv/all").rglob("*") if p.is_file()}
    assert found == {
        "/srv/all/student1/done": "task\n",
        "/srv/all/student1/part/two": "task\nanswer\n",
        "/srv/all/student2/paper": "task\n",
        "/srv/all/student2/part/two": "task\n",
    }
    marking = ("run", "--user", "student1", "--workdir", EXAM, "--", "cat", EXAM / "done")
    assert sandlock(*marking, cwd="/").ok() == "task"

    sandlock("stop", "student1")
    sandlock("workspace", "student1", "--commit").fails(f"{EXAM}: {DENIED}")
    folder.chmod(0o700)
    nfs.expire()
    sandlock("workspace", "student1", "--export", "/srv/late").fails("closed to the account")
    assert Path("/srv/late/part/two").read_text() == "task\nanswer\n"


def test_a_kerberos_home_without_a_ticket(nfs, kdc, mail_server, policy, syslog):  # noqa: F811
    nfs.add_server(kdc)
    nfs.add_home("student1", fill=FILL)
    walls = {"fs_base": "full", "fs_writable": ["~", "/tmp"], "allow": ["kerberos"]}
    policy.confine(**walls)
    plain = login("student1")
    syslog.wait("the home stays read-only for this login; after kinit, log in again")
    policy.confine(**walls, fs_denied=["~/keep/keys"])
    denying = login("student1")
    syslog.wait(f"the file server refuses {HOME}, so all of it stays closed")
    plain.run("cat ~/notes").fails(DENIED)
    plain.run(kinit()).ok()
    expect(plain.run, {"cat ~/notes": "ok", "echo '|id' > ~/.forward": READ_ONLY})
    expect(denying.run, {"ls ~/keep/keys": DENIED})
    expect(as_student, {**HOME_OUTCOMES, "cat keep/notes": "ok", "ls keep/keys": DENIED})


def test_a_dead_server_delays_only_those_who_need_it(nfs, home, policy):  # noqa: F811
    far = nfs.add_server()
    for user in "student2", "student3":
        nfs.add_home(user, far)
    nfs.add(COURSE, server=far, fill=FILL)
    walls = {**FULL, "max_memory": "256M", "fs_writable": ["~"], "fs_readable": [COURSE]}
    policy.confine(**walls)
    stuck = login("student2")
    stuck.run("exec 7> open").ok()
    far.go_down()
    stuck.sendline("cat .profile > copy; echo back-$?")
    # This home is not mounted, so the automounter waits too.
    waiting = start(["stat", f"{HOMES}/student3/."])
    wait_until(lambda: not nfs.is_idle(), "the automounter to try")
    policy.confine(fs_denied=["~/keep/keys"], max_memory="256M")
    expect(as_student, {"cat notes": "ok", "ls keep/keys": DENIED})
    assert waiting.poll() is None
    policy.confine(**walls)
    assert as_student("cat notes").ok() == "text"
    ssh("student2", "true").fails("file server that does not answer")
    policy.confine(**{**walls, "max_memory": "200M"})
    sandlock("reload").ok()
    assert "student2" in sandlock("list").ok()
    assert sandlock_json("status", "student2")["limits"]["max_memory"] == 200 << 20
    assert "automounter" in sandlock("check").ok()
    other = login("student1")
    sandlock("stop", "student1").ok()
    other.finish()

    far.come_back()
    stuck.expect("back-0", timeout=180)
    assert ssh("student2", f"cat {COURSE}/notes").ok() == "text"


def test_a_sandbox_is_stopped_before_its_home_goes(home, policy):
    policy.confine(max_memory="256M")
    shell = login("student1")
    unit = shell.run("grep -o 'sandlock[^/]*scope' /proc/self/cgroup").ok()
    after = run(["systemctl", "show", "--value", "--property=After", unit]).ok()
    for earlier in "systemd-user-sessions.service", "autofs.service", "nfs-home-student1.mount":
        assert earlier in after.split()
