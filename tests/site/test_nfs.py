"""Homes and shares on real NFS servers that take root for nobody, behind autofs."""

import json
import re
from pathlib import Path

import pytest
from support import login, run, sandlock, sandlock_json, ssh, ssh_argv, start, wait_until
from support.documents import TOP
from support.sandboxes import local_time
from support.site.kerberos import kdc, kerberos_packages, kinit  # noqa: F401
from support.site.nfs import HOMES, SHARES, nfs  # noqa: F401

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


def test_a_share_that_expires_stays_as_it_was(nfs, home, policy):  # noqa: F811
    for share in COURSE, TEAM:
        nfs.add(share, "student1:", fill=FILL)
    failures = {}
    for name, (settings, outcomes, kept) in EXPIRING.items():
        policy.confine(**settings)
        run(f"ls {COURSE} {TEAM}").ok()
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


def install_exam(files, start=-60):
    """The shipped policy, for the group `exam` and a folder on the file server."""
    text = (TOP / "etc/examples/exam.conf").read_text().replace("/srv/exam", str(EXAM))
    for hour, seconds in ("09", start), ("11", 7200), ("14", 9000):
        text = text.replace(f"2099-01-15 {hour}:00", local_time(seconds))
    files.write("/etc/sandlock.d/exam.conf", text)


PAPER = (
    "mkdir -m 750 part && mkdir -m 700 solutions && "
    "echo task | tee paper part/two solutions/key && chmod 640 paper part/two"
)


def test_an_exam_in_a_folder_that_only_its_group_may_read(nfs, home, files):  # noqa: F811
    run("groupadd exam && gpasswd -M student1,student2 exam").ok()
    folder = nfs.add(EXAM, "staff1:exam", "750", fill=PAPER)
    install_exam(files, start=3600)
    ready = ("ready", "--group", "exam", "--solutions", EXAM / "solutions")
    assert f"{EXAM} is open, and the solutions are closed" in sandlock(*ready).ok()
    (folder / "solutions").chmod(0o750)
    nfs.expire()
    sandlock(*ready).fails("solutions/key can be read during the exam")
    sandlock(*ready[:-1], EXAM / "solutions/key").fails("key can be read during the exam")
    (folder / "solutions").chmod(0o700)
    nfs.expire()

    install_exam(files)
    outcomes = {
        f"cd {EXAM} && grep task paper && echo answer >> part/two && mv paper done": "ok",
        f"cat {EXAM}/solutions/key": DENIED,
    }
    expect(as_student, outcomes)
    sandlock("workspace", "--group", "exam", "--export", "/srv/all", "--full").ok()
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
    plain.run("ls ~").fails(DENIED)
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
    # Its share is not mounted, so the automounter waits too.
    refused = start(ssh_argv("student3", "true"))
    start(["stat", f"{HOMES}/student3/."])
    wait_until(lambda: run("pgrep mount.nfs").out, "the automounter to try")

    assert as_student("cat notes").ok() == "text"
    policy.confine(fs_denied=["~/keep/keys"], max_memory="256M")
    expect(as_student, {"cat notes": "ok", "ls keep/keys": DENIED})
    policy.confine(**{**walls, "max_memory": "200M"})
    sandlock("reload").ok()
    assert "student2" in sandlock("list").ok()
    assert sandlock_json("status", "student2")["limits"]["max_memory"] == 200 << 20
    findings = json.loads(sandlock("check", "--json").out)["findings"]
    assert any("files2 does not answer" in finding["message"] for finding in findings)
    other = login("student1")
    sandlock("stop", "student1").ok()
    other.finish()

    far.come_back()
    stuck.expect("back-0", timeout=180)
    refused.finish(timeout=180)
    assert ssh("student3", f"cat {COURSE}/notes").ok() == "text"


def test_a_sandbox_is_stopped_before_its_home_goes(home, policy):
    policy.confine(max_memory="256M")
    shell = login("student1")
    unit = shell.run("grep -o 'sandlock[^/]*scope' /proc/self/cgroup").ok()
    after = run(["systemctl", "show", "--value", "--property=After", unit]).ok()
    for earlier in "systemd-user-sessions.service", "autofs.service", "nfs-home-student1.mount":
        assert earlier in after.split()
