"""docs/guides/teaching-server.md, followed from the first policy to the recovery from a
lock-out."""

import re
from pathlib import Path

from support import run, sandlock, ssh, wait_until
from support.documents import typed
from support.findings import following
from support.sandboxes import NO_SESSION
from support.walls import hold

GUIDE = Path("/src/docs/guides/teaching-server.md").read_text()
POLICY, TURN_ON, ENFORCE, RECOVER = re.findall(r"^```\n(.*?)^```", GUIDE, re.M | re.S)
DROP_IN = "/etc/sandlock.d/students.conf"


def shell(script):
    return run(["sh", "-ec", script], env={"DEBIAN_FRONTEND": "noninteractive"}, timeout=180).ok()


def has_small_machine(user):
    return "1048576 kB" in ssh(user, "head -1 /proc/meminfo").ok()


def test_the_teaching_server(files, syslog):
    for stack in Path("/etc/pam.d").iterdir():
        files.keep(stack)
    files.keep("/var/lib/pam/session")
    shell("pam-auth-update --disable sandlock")
    sandlock("edit", DROP_IN, env={"EDITOR": f"cp {files.write('/srv/typed', POLICY)}"}).ok()
    assert not has_small_machine("student1")

    shell(TURN_ON)
    assert has_small_machine("student1") and not has_small_machine("student2")
    early = hold("student2")
    assert "student2" in sandlock("top").ok()
    sandlock("edit", DROP_IN, env={"EDITOR": "sed -i 's/enforce = false;//'"}).ok()
    shell(ENFORCE)
    early.finish()
    assert has_small_machine("student2")

    module = Path(shell("dpkg -L libpam-sandlock | grep 'pam_sandlock.so$'"))
    files.keep(module).rename("/srv/module")
    assert ssh("root", "true").status == NO_SESSION
    syslog.wait("unable to dlopen.*pam_sandlock.so")
    shell(RECOVER)
    assert not has_small_machine("root") and not has_small_machine("student3")
    Path("/srv/module").rename(module)
    shell("pam-auth-update --force --enable sandlock")
    assert has_small_machine("student3")


def test_yama(policy):
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    before = scope.read_text()
    policy.confine()
    scope.write_text("2")
    try:
        assert "not permitted" in ssh("student1", "sandlock why -- true").err
        with following("ptrace_scope", "run `{}`, and put that setting in /etc/sysctl.d") as fix:
            run(*fix).ok()
        ssh("student1", "sandlock why -- true").ok()
    finally:
        scope.write_text(before)


def test_the_journal_has_what_the_guide_says(policy):
    policy.confine(max_logins=1, enforce=False)
    hold("student1")
    ssh("student1", "true").ok()
    wait_until(lambda: "would-refuse" in typed("journalctl -t").out, "the record")
    policy.confine(deny_login="Back soon")
    assert "Back soon" in ssh("student1", "true").text
    wait_until(lambda: "Back soon" in typed("journalctl -g").out, "the refusal")
