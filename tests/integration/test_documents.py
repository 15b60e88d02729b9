"""The commands of the README, the guide and the examples' headers, taken from there and run."""

import os
import re
from pathlib import Path

import pytest
from support import Terminal, run, sandlock, sandlock_json, ssh, su
from support.crontab import run_from_crontab
from support.documents import FOLLOWED, TOP, command, commands, literals, policies, sessions, typed
from support.images import make_system, pack
from support.sandboxes import (
    NO_SESSION,
    alive,
    assert_ended,
    echoes,
    hold,
    leave_job,
    local_time,
    status,
)

README, GUIDE = FOLLOWED[:2]
EXAMPLES = TOP / "etc/examples"
DROP_IN = "/etc/sandlock.d/students.conf"
MIB = 1 << 20
# What the throwaway host cannot run, and the file that does, with the words by which it does.
ELSEWHERE = {
    "make test": (".ci/run", "make test"),
    "loginctl terminate-user": ("tests/vm/test_guide.py", "shell(ENFORCE)"),
}
# A heading, and what is said not to work.
ONLY_NAMED = {"sandlock run", "systemctl --user", "systemd --user"}


def test_every_command_has_a_test():
    assert all(words in (TOP / path).read_text() for path, words in ELSEWHERE.values())
    tested = {*map(command, literals({"typed"}, 0)), *map(command, ELSEWHERE)}
    assert set().union(*map(commands, FOLLOWED)) - tested - ONLY_NAMED == set()


def editor(files, text):
    return {"EDITOR": f"cp {files.write('/srv/typed', text)}"}


def memory_seen(user):
    return int(ssh(user, "head -1 /proc/meminfo").ok().split()[1]) * 1024


def is_confined(user):
    return memory_seen(user) <= 1024 * MIB


def as_student(line, **how):
    return ssh("student1", line, **how)


def test_the_readme_on_a_server(files, pam, policy):
    pam.replace()
    files.remove(policy.path)
    files.remove("/usr/local/libexec/sandlock/sandlock-helper")
    files.write("/etc/sudoers.d/test", 'Defaults env_keep += "BUILD EDITOR"\n', 0o440)
    typed("make && ", cwd="/src", env={"BUILD": os.environ["BUILD"]}, timeout=600).ok()
    assert "nobody is confined" in sandlock("check").ok()
    typed("sudo cp", cwd="/src").ok()
    assert not is_confined("student1")
    typed("echo 'session").ok()
    for service in ("su", "sudo", "login", "cron", "atd", "runuser", "runuser-l"):
        seen = sandlock_json("check", "--login", "student1", "--service", service)["login"]
        assert seen["limits"]["max_memory"] == 1024 * MIB
    assert memory_seen("student1") == 1024 * MIB and not is_confined("staff1")
    assert "lacks the module" not in typed("sudo sandlock check").ok()

    files.remove("/etc/sandlock.d/student.conf")
    typed("sudo sandlock edit", env=editor(files, *policies(README))).ok()
    assert memory_seen("student2") == 512 * MIB


def test_the_readmes_session(files, policy):
    policy.write((EXAMPLES / "student.conf").read_text())
    files.write("/home/student2/hw1.c", "", 0o644, "student2")
    os.chmod("/home/student2", 0o755)
    [session] = [each for page in FOLLOWED for each in sessions(page)]
    terminal = Terminal(["ssh", "student1@lab"], env={"TERM": "dumb"})
    for step in ("\n" + session).split("student1@lab:~$ "):
        line, *shown = step.splitlines()
        if line:
            terminal.expect_exact("$ ")
            terminal.sendline(line)
        for text in shown:
            # The memory in use and the pid differ from one login to the next.
            parts = re.split(r"\S+(?= is in use)|(?<=pid )\d+", text)
            terminal.expect(r"\S+".join(map(re.escape, parts)) + r"\r")


def test_the_readme_on_other_ways_in(policy):
    policy.write(*policies(README))
    line = "head -1 /proc/meminfo"
    by_sudo = typed("sudo -u", by=lambda start, **how: run(f"{start} student1 {line}", cwd="/"))
    assert by_sudo.ok() == su("student1", line).ok() and "524288 kB" in by_sudo.out


def test_the_readme_on_one_command(files, policy):
    files.remove(policy.path)
    script = "#!/bin/sh\nhead -1 /proc/meminfo\ncat .profile\n"
    files.write("/home/staff1/compute.sh", script, 0o755, "staff1")
    result = typed("sandlock run -m", user="staff1")
    assert "524288 kB" in result.out and ".profile: Permission denied" in result.err


def test_the_readme_on_the_demo():
    # tests/demo/demo has tests of its own, and a throwaway host cannot hold another.
    plan = typed("make demo", cwd="/src", env={"MAKEFLAGS": "n"}).ok()
    assert re.search(r"tests/rig/enter tests/demo/demo$", plan, re.M)


@pytest.fixture
def package(files, pam):
    """The stacks and the profile as the package leaves them."""
    for path in (*Path("/etc/pam.d").iterdir(), *Path("/var/lib/pam").iterdir()):
        files.keep(path)
    run("sed -i /pam_sandlock/d /etc/pam.d/*").ok()
    profile = (TOP / "packaging/pam-configs/sandlock").read_text()
    files.write("/usr/share/pam-configs/sandlock", profile)


def test_the_guide_from_watching_to_rolling_back(package, files, syslog):
    typed("sandlock edit /etc", env=editor(files, *policies(GUIDE))).ok()
    assert not is_confined("student1")
    typed("pam-auth-update --enable").ok()
    typed("sandlock check").ok()
    assert "student1 is confined" in typed("sandlock explain student1").ok()
    assert "max_memory = 1G" in typed("sandlock check --login student1").ok()
    assert is_confined("student1") and not is_confined("student2")

    early = hold("student2")
    assert "student2" in typed("sandlock top").ok()
    assert "student2" in typed("sandlock report").ok()
    assert "sshd" in typed("sandlock history").ok()

    typed("sandlock edit", file=DROP_IN, by=with_file, env=sed("s/enforce = false;//")).ok()
    typed("sandlock stop --group").ok()
    assert_ended(early, syslog, "student2", "stop")
    assert is_confined("student2")
    run("install -d -g crontab -m 1730 /var/spool/cron/crontabs").ok()
    assert "1048576 kB" in run_from_crontab("student2", "head -1 /proc/meminfo")

    files.write("/etc/sandlock.d/closed.conf", 'defaults = { deny_login = "Back soon"; };')
    assert "Back soon" in ssh("student1", "true").text
    assert "Back soon" in typed("sandlock explain NAME").out
    files.remove("/etc/sandlock.d/closed.conf")
    typed("pam-auth-update --disable").ok()
    assert not is_confined("student1")


def with_file(line, **how):
    return run(f"{line} {DROP_IN}", **how)


def sed(script):
    return {"EDITOR": f"sed -i '{script}'"}


@pytest.fixture
def class_policy(files):
    files.write(DROP_IN, policies(GUIDE)[0].replace("enforce = false;", ""))


def test_what_the_guide_tells_students(class_policy):
    job = leave_job("student1")
    assert re.search(r"max_memory +1G", typed("sandlock status", by=as_student).ok())
    typed("sandlock stop --others", by=as_student).ok()
    assert not alive(job)
    for file, cause in ("/home/student2/.profile", "fs_writable"), (
        "/etc/shadow",
        "no wall denies it",
    ):
        assert cause in typed("sandlock explain $USER", file=file, by=as_student).out
    assert "mode" in typed("sandlock why", file="/etc/shadow", by=as_student).err


def test_the_guide_from_day_to_day(class_policy, syslog):
    job = hold("student1")
    typed("sandlock restrict").ok()
    assert status("student1")["limits"]["max_cpu"] == 10
    typed("sandlock pause").ok()
    assert "paused" in typed("sandlock status NAME").ok()
    typed("sandlock resume").ok()
    assert echoes(job)

    typed("sandlock edit FILE", env=sed('s/"1G"/"2G"/; s/"256M"/"64M"/')).ok()
    typed("sandlock reload").ok()
    assert status("student1")["limits"]["max_memory"] == 2048 * MIB
    later = hold("student2")
    typed("sandlock stop --all --stale").ok()
    assert_ended(job, syslog, "student1", "stale")
    assert echoes(later)


def test_the_guide_on_a_lock_out(package, class_policy, files, syslog):
    typed("pam-auth-update --enable").ok()
    module = Path(run("pkg-config --variable=libdir pam").ok(), "security/pam_sandlock.so")
    content = module.read_bytes()
    files.remove(module)
    assert ssh("root", "true").status == NO_SESSION
    syslog.wait("unable to dlopen.*pam_sandlock.so")

    # The root that init=/bin/sh gives: read-only, here a small one that has the stacks.
    root = "mkdir /srv/root && mount -t tmpfs boot /srv/root && cd /srv/root"
    parts = "mkdir etc proc usr && cp -a /etc/pam.d etc && cp -P /bin /lib* . 2> /dev/null"
    mounts = "mount --bind /usr usr && mount -t proc proc proc && mount -o remount,ro ."
    run(f"{root} && {parts}; {mounts}").ok()

    def at_boot(line, **how):
        return run(["chroot", "/srv/root", "sh", "-c", line], **how)

    assert "Read-only" in typed("sed -i", by=at_boot).err
    typed("mount -o", by=at_boot).ok()
    typed("sed -i", by=at_boot).ok()
    typed("sed -i").ok()
    run("diff -r /etc/pam.d /srv/root/etc/pam.d").ok()
    assert not is_confined("root") and not is_confined("student1")
    files.write(module, content)
    typed("pam-auth-update --force").ok()
    assert is_confined("student1")


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.conf")), ids=lambda path: path.stem)
def test_every_line_of_an_examples_header(example, files, policy, add_user, sshd):
    policy.write((TOP / "etc/sandlock.conf").read_text())
    files.append("/etc/hosts", "127.0.0.8 mirror.example.edu\n")
    files.keep("/etc/ssh/sshd_config")
    run(f"groupdel students && cp -r {EXAMPLES} /srv/examples").ok()
    for name in "alice", "bob":
        add_user(name)
    text = example.read_text()
    header = re.findall(r"(?m)^#   (\S.*)", text.partition("\n\n")[0])
    if example.stem == "exam":
        for key, seconds in ("from", -60), ("not_after", 3600), ("until", 7200):
            text = re.sub(rf'\b({key} *= )".*?"', rf'\1"{local_time(seconds)}"', text)
        files.write("/srv/examples/exam.conf", text)
    # Without systemd, the sshd that is started below reads the new configuration.
    stand_ins = 'systemctl() { [ "$*" = "reload ssh" ]; }; '
    # The throwaway host has no mirror to fetch a system from.
    if example.stem == "course-image":
        stand_ins += f'mmdebstrap() {{ cp {pack(make_system(), "squashfs")} "${{@: -1}}"; }}; '
    assert len(header) >= 2
    for line in header:
        if "--solutions" in line:
            run("echo task > /srv/exam/paper").ok()
        if "--export" in line:
            ssh("alice", "echo 42 > /srv/exam/answer").ok()
        run(stand_ins + line.replace("/root/", "/srv/"), cwd="/srv/examples").ok()
    run(["usermod", "-aG", re.search(r"groupadd ([\w-]+)", text)[1], "alice"]).ok()
    seen = sandlock_json("check", "--login", "alice")["login"]
    assert seen["confined"] and seen["enforce"]
    if example.stem == "exam":
        assert Path("/srv/answers/alice/answer").read_text() == "42\n"
    if example.stem == "sftp-only":
        assert "sftp connections only" in ssh("alice", "true", sshd()).text
