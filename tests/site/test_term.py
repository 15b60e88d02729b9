"""A term at a whole site, set up as docs/guides/site.md says. CI lives through a shorter one."""

import os
import re
from pathlib import Path

import pytest
from support import Terminal, login, run, sandlock, sandlock_json, ssh, ssh_argv, wait_until
from support.documents import SITE_GUIDE, TOP, policies, typed
from support.sandboxes import detached
from support.site.directory import PASSWORD, Directory
from support.site.hub import Hub
from support.site.kerberos import GSSAPI, Kdc, kinit
from support.site.nfs import HOMES, SHARES, install_exam, nfs  # noqa: F401
from support.site.slurm import CONF, Slurm

pytestmark = pytest.mark.machine

GIB = 1 << 30
COURSE, EXAM = SHARES / "os", SHARES / "exam"
TGT = "krbtgt/LAB.TEST"
NEW_PASSWORD = "battery staple 9"
# The home of s001 is exported with root_squash, and that of s002 with Kerberos as well.
SAVED = {"s001": "/export/files1/home/s001/saved", "s002": "/export/files2/home/s002/saved"}
SAVER = """
import os, signal, time
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP, signal.SIGTERM})
os.chdir("/")
open(os.path.expanduser("~/waiting"), "w").close()
signal.sigwait({signal.SIGTERM})
time.sleep(5)
with open(os.path.expanduser("~/saved"), "w") as file:
    file.write("all of it")
"""
# What a network manager does at shutdown.
NETWORK_UNIT = """
[Unit]
DefaultDependencies=no
Wants=network.target
Before=network.target shutdown.target
Conflicts=shutdown.target
[Service]
RemainAfterExit=yes
ExecStart=true
ExecStop=sh -c 'ip link set files1 down; ip link set files2 down'
"""


def by_password(user, password=PASSWORD):
    options = ["-oBatchMode=no", "-oPreferredAuthentications=password"]
    terminal = Terminal(ssh_argv(user, None, *options))
    terminal.expect("password:")
    terminal.sendline(password)
    return terminal.shell()


def memory_cap(user):
    return sandlock_json("status", user)["limits"]["max_memory"]


class Term:
    def __init__(self, files, nfs):  # noqa: F811
        self.files, self.nfs = files, nfs
        self.kdc = Kdc(files, users=("s001", "s002", "s003", "s004"))
        self.kdc.serve_password_changes()
        kerberos = {"krb5_realm": self.kdc.realm, "krb5_server": "127.0.0.1"}
        kerberos.update(auth_provider="krb5", chpass_provider="krb5", krb5_renewable_lifetime="1d")
        self.directory = Directory(files, homes=HOMES, make_homes=False, **kerberos)
        self.near, self.far = nfs.add_server(), nfs.add_server(self.kdc)
        self.home = nfs.add_home("s001")
        nfs.add_home("s002", self.far)
        nfs.add_home("s003")
        nfs.add_home("s004", self.far)

    def enrol(self):
        self.directory.add_group("os", "s003")
        self.nfs.add(COURSE, "prof:people", "750", fill="echo lecture > notes")
        typed("sed 's/", cwd=TOP / "etc/examples").ok()
        self.files.write("/etc/sandlock.d/20-site.conf", *policies(SITE_GUIDE))
        report = typed("sandlock check").ok()
        assert "automounter" in report and "directory" in report
        assert not {share for share in self.nfs.mounted() if share.parent == HOMES}
        assert "max_memory = 1G" in typed("sandlock check --login s001").ok()

    def log_in(self):
        self.shell = by_password("s001")
        assert "1G" in self.shell.greeting and TGT in self.shell.run("klist").ok()
        self.shell.run("echo mine > work").ok()
        self.shell.run(f"ls {HOMES}/s003").fails("cannot access")
        options = (self.kdc.start_sshd(), *GSSAPI)
        self.ticket = Terminal(ssh_argv("s002", None, *options), env=self.kdc.client("s002"))
        assert self.ticket.shell().run("echo mine > work && cat work").ok() == "mine"
        run(f"ls {HOMES}/s002").fails("Permission denied")
        # A key brings no ticket. This one is made in the sandbox's own /tmp.
        by_key = login("s004")
        by_key.run("touch ~/work").fails("Permission denied")
        by_key.run(kinit()).ok()
        wait_until(lambda: by_key.run("touch ~/work").status == 0, "the home to open")

    def renew_a_ticket(self):
        cache = Path(self.ticket.run("echo ${KRB5CCNAME#FILE:}").ok())
        before = cache.read_bytes()
        typed("kinit -R", by=lambda line, env: self.ticket.run(line)).ok()
        wait_until(lambda: cache.read_bytes() != before, "the host to see the renewal")
        self.ticket.run("echo more >> work").ok()

    def change_a_password(self):
        self.shell.sendline("passwd")
        for answer in PASSWORD, NEW_PASSWORD, NEW_PASSWORD:
            self.shell.expect("[Pp]assword: ")
            self.shell.sendline(answer)
        assert "updated successfully" in self.shell.prompt().ok()
        self.shell = by_password("s001", NEW_PASSWORD)

    def join_a_course(self):
        self.shell.run(f"cat {COURSE}/notes").fails(str(COURSE))
        self.directory.join("os", "s001")
        typed("sss_cache").ok()
        typed("sandlock reload").ok()
        assert memory_cap("s001") == 2 * GIB
        assert ssh("s001", f"cat {COURSE}/notes").ok() == "lecture"

    def leave_a_tmux_while_the_mounts_expire(self):
        ssh("s001", "cd / && tmux new -d").ok()
        assert not {COURSE, HOMES / "s001"} & self.nfs.expire()
        line = f"(cat {COURSE}/notes; touch {COURSE}/new) &> ~/new; mv ~/new ~/seen"
        ssh("s001", f"tmux send-keys '{line}' Enter").ok()
        wait_until((self.home / "seen").exists, "the shell in tmux")
        assert re.fullmatch("lecture\n.*Read-only file system\n", (self.home / "seen").read_text())

    def lose_the_directory(self):
        self.directory.stop_server()
        self.kdc.stop_server()
        self.directory.expire_cache()
        assert "2G" in by_password("s001", NEW_PASSWORD).greeting
        assert "s001" in sandlock("list").ok()
        self.directory.start_server()
        self.kdc.start_server()
        self.directory.go_online()

    def lose_a_file_server(self):
        self.far.go_down()
        self.ticket.sendline("echo late >> work")
        assert ssh("s003", "echo mine > work && cat work").ok() == "mine"
        assert "s002" in sandlock("list").ok() and memory_cap("s002") == GIB
        self.far.come_back()
        self.ticket.prompt(timeout=180).ok()
        assert self.ticket.run("cat work").ok().split() == ["mine", "more", "late"]

    def submit_a_job(self):
        cluster = Slurm(self.files)
        assert "PropagateResourceLimits=NONE" in sandlock("check").text
        self.files.append(CONF, "PropagateResourceLimits=NONE\n")
        cluster.restart()
        ssh("s001", "sbatch --wrap 'id -un > new; mv new result'").ok()
        wait_until((self.home / "result").exists, "the job", 120)
        assert (self.home / "result").read_text() == "s001\n"

    def open_a_notebook(self):
        ssh("s001", "echo shared > /tmp/note").ok()
        hub = Hub()
        hub.start_server("s001")
        assert hub.browse("s001", NEW_PASSWORD, "work") == "mine\n"
        cell = hub.kernel("s001")
        assert cell("print(open('/tmp/note').read())") == "shared"
        assert cell(f"print(open('{COURSE}/notes').read())") == "lecture"
        assert "Read-only" in cell(f"open('{COURSE}/new', 'w')")
        hub.stop()

    def hide_the_members_of_groups(self):
        self.directory.configure(ignore_group_members=True)
        assert ssh("s003", "head -1 /proc/meminfo").ok().split()[1] == str(2 * GIB >> 10)
        assert "ignore_group_members" in sandlock("ready", "--group", "os").text
        self.directory.configure(ignore_group_members=False)

    def drop_a_course(self):
        self.directory.leave("os", "s001")
        ssh("s001", f"cat {COURSE}/notes").fails(str(COURSE))
        assert memory_cap("s001") == GIB
        self.directory.delete_group("os")
        ssh("s003", f"cat {COURSE}/notes").fails(str(COURSE))
        assert re.search(r'"os".*lapse|lapse.*"os"', sandlock("check").text)

    def sit_an_exam(self):
        self.directory.add_group("exam", "s003")
        paper = "echo task > paper && chmod 640 paper && mkdir -m 700 solutions"
        self.nfs.add(EXAM, "prof:exam", "750", fill=paper)
        install_exam(self.files, EXAM, start=3600)
        assert "the solutions are closed" in typed("sandlock ready").ok()
        ssh("s003", f"cat {EXAM}/paper").fails(f"{EXAM}/paper")
        install_exam(self.files, EXAM)
        candidate = login("s003")
        assert candidate.run("cat paper && echo answer >> paper").ok() == "task"
        candidate.run("cat ~/work").fails("work")
        typed("sandlock workspace").ok()
        assert Path("/root/answers/s003/paper").read_text() == "task\nanswer\n"
        run("rm -r /root/answers").ok()

    def leave_jobs_running(self):
        for shell, saved in zip((self.shell, self.ticket), SAVED.values()):
            Path(saved).with_name("saver").write_text(SAVER)
            shell.run(detached("python3 ~/saver")).ok()
            wait_until(Path(saved).with_name("waiting").exists, "the job to start", 90)
        Path("/run/systemd/system/site-network.service").write_text(NETWORK_UNIT)
        run("systemctl start site-network").ok()


# The steps, in order, and whether the shorter term has them.
STEPS = {
    Term.enrol: True,
    Term.log_in: True,
    Term.renew_a_ticket: True,
    Term.change_a_password: True,
    Term.join_a_course: True,
    Term.leave_a_tmux_while_the_mounts_expire: True,
    Term.lose_the_directory: True,
    Term.lose_a_file_server: True,
    Term.submit_a_job: False,
    Term.open_a_notebook: False,
    Term.hide_the_members_of_groups: False,
    Term.drop_a_course: True,
    Term.sit_an_exam: True,
    Term.leave_jobs_running: True,
}


@pytest.mark.parametrize("length", [pytest.param("short", marks=pytest.mark.sample), "whole"])
def test_a_term(length, files, nfs, request):  # noqa: F811
    # Only the virtual machine has this fixture, and elsewhere `nfs` has skipped the test.
    reboot = request.getfixturevalue("reboot")
    if not reboot.done:
        term = Term(files, nfs)
        for step, is_short in STEPS.items():
            if is_short or length == "whole":
                print(f"\n== {step.__name__}")
                step(term)
        reboot(orderly=True)
    assert [os.path.exists(path) and Path(path).read_text() for path in SAVED.values()] == [
        "all of it"
    ] * len(SAVED)
