"""Each example policy, set up as its own header says, does what it is for."""

import os
import re
from pathlib import Path

import pytest
from support import run, sandlock, ssh, ssh_argv, start
from support.findings import levels
from support.images import make_course_image
from support.walls import as_student, expect, gpus_seen, python, stand_in_gpus

EXAMPLES = Path(__file__).parents[2] / "etc/examples"
NAMES = sorted(path.stem for path in EXAMPLES.glob("*.conf"))


@pytest.fixture
def install(files, policy):
    """Follows the header, beside the policy that the product installs."""
    policy.write((EXAMPLES.parent / "sandlock.conf").read_text())

    def install(name):
        text = (EXAMPLES / f"{name}.conf").read_text()
        if name == "course-image":
            make_course_image()
        steps = re.findall(r"(?m)^#   ((?:groupadd|cp) .*)", text)
        # This host has the group `students` already, and fails the check for reasons of its own.
        script = "\n".join(steps).replace("groupadd", "groupadd -f")
        run(["sh", "-ec", script.replace("&& sandlock check", "")], cwd=EXAMPLES).ok()
        run(["usermod", "-aG", re.search(r"groupadd ([\w-]+)", text)[1], "student1"]).ok()

    return install


@pytest.mark.parametrize("names", [*([name] for name in NAMES), NAMES], ids="+".join)
def test_they_can_be_installed_alone_and_together(install, names):
    for name in names:
        install(name)
    assert "student1 is confined" in sandlock("explain", "student1").ok()
    assert "problem" not in levels(r"sandlock\.d")
    # A login under that one needs a network with a mirror in it.
    if names != ["mirror-only"]:
        assert "sandlock" not in as_student("echo in").text
    assert ssh("staff1", "echo in").ok() == "in"


@pytest.mark.parametrize("name", ["student", "ide", "gpu-lab"])
def test_terminals_are_left_for_others(install, name):
    install(name)
    expect(
        as_student,
        {"held = [os.openpty() for _ in range(200)]": "ENOSPC", "os.openpty()": "ENOSPC"},
    )


def test_student(install):
    install("student")
    build = "echo 'int main() { return 0; }' > a.c && gcc a.c && ./a.out && man -w ls > /dev/null"
    result = as_student(f"{build}; nproc; free -m | awk '/Mem/ {{ print $2 }}'; ls a.out")
    assert result.ok().split() == ["1", "1024", "a.out"]
    expect(as_student, {"os.listdir('/home/student2')": "EACCES", "os.listdir('/')": "ok"})


def test_a_student_has_the_account_tools(install):
    install("student")
    run("install -d -m 1730 -g crontab /var/spool/cron/crontabs").ok()
    assert as_student("echo '@daily true' | crontab - && crontab -l").ok() == "@daily true"


def test_a_student_sees_and_ends_a_job_from_another_login(install):
    install("student")
    job = as_student("sleep 600 > /dev/null 2>&1 & echo $!").ok()
    assert job in as_student("ps -u $USER -o pid=").ok().split()
    as_student(f"kill {job}").ok()


def test_exam(install):
    install("student")
    install("exam")
    run("sed -i '/^ *from /s/2099/2020/' /etc/sandlock.d/exam.conf").ok()
    run("echo question > /srv/exam/paper; install -m 600 /dev/null /srv/exam/solution").ok()
    outcomes = {
        "open('/srv/exam/paper', 'a').write('answer')": "ok",
        "open('/srv/exam/solution')": "EACCES",
        "open('/home/student1/.profile')": "ENOENT",
        "socket().connect(('127.0.0.1', 22))": "ECONNREFUSED",
    }
    expect(as_student, outcomes)
    expect(lambda line: ssh("student2", line), {"open('/srv/exam/paper')": "EACCES"})
    sandlock("workspace", "--group", "exam", "--export", "/srv/answers").ok()
    assert Path("/srv/answers/student1/paper").read_text() == "question\nanswer"


def test_ide(install):
    install("ide")
    as_student("mkdir .server && cp $(command -v node) .server/node").ok()
    server = (
        "const s = require('net').createServer(c => c.end('editor'));"
        "require('fs').watch('.', () => {});"
        "s.listen(0, '127.0.0.1', () => console.log(s.address().port))"
    )
    port = start(ssh_argv("student1", f'.server/node -e "{server}"')).read_line()
    assert as_student(None, f"-W127.0.0.1:{port}").ok() == "editor"


def test_sftp_only(install, sshd):
    install("sftp-only")
    stanza = (EXAMPLES / "sftp-only.sshd_config").read_text().splitlines()
    server = sshd(*stanza)
    sftp = ["sftp", server, "-b-", "student1@lab"]
    run(sftp, input="put /etc/hosts upload\nmkdir a\nrename upload a/b\nget a/b /tmp/b\n").ok()
    assert Path("/tmp/b").read_text() == Path("/etc/hosts").read_text()
    for command in ("get /etc/hosts /tmp/", "ls /home/student2/", "put /etc/hosts /usr/bin/sh"):
        assert "Permission denied" in run(sftp, input=f"{command}\n").text
    assert "not found" in run(sftp, input="get /bin/sh /tmp/\n").text
    assert "sftp connections only" in as_student("touch ran", server).text
    # Without the stanza, there is no shell that it could run.
    as_student("touch ran").fails("Permission denied")
    assert not os.path.exists("/home/student1/ran")


def test_gpu_lab(install):
    install("gpu-lab")
    run("usermod -aG gpu-team-b student2").ok()
    with stand_in_gpus():
        assert gpus_seen(as_student) == set()
        seen = gpus_seen(lambda line: ssh("student2", line))
    assert {name for name in seen if re.fullmatch(r"nvidia\d", name)} == {"nvidia2", "nvidia3"}


CONTAINER = "unshare -Urmpf --mount-proc sh -c 'mount -t tmpfs x /mnt && echo $$'"


def test_limits_only_allows_rootless_containers(install):
    install("student")
    assert "Operation not permitted" in as_student(CONTAINER).err
    os.unlink("/etc/sandlock.d/student.conf")
    install("limits-only")
    assert as_student(CONTAINER).ok() == "1"
    assert "Cannot allocate" in as_student(python("import mmap; mmap.mmap(-1, 9 << 30)")).err


@pytest.mark.skipif(not os.path.exists("/dev/fuse"), reason="the kernel has no FUSE")
def test_limits_only_allows_fuse(install):
    install("limits-only")
    os.chmod("/dev/fuse", 0o666)
    line = "mkdir m && bindfs --no-allow-other /etc m && ls m/passwd && fusermount3 -u m"
    assert as_student(line).ok() == "m/passwd"
