"""sandlock explain --path, held against what real logins can do."""

import os
import random
import shutil
from pathlib import Path

import pytest
from support import run, sandlock, sandlock_json
from support.walls import as_student, python, stand_in_gpus

ACCESSES = ("read", "write", "execute")
TRY = """
import os, subprocess, sys
def can(action):
    try:
        action()
        return 1
    except OSError:
        return 0
for path in sys.argv[1:]:
    if os.path.isdir(path):
        read = can(lambda: os.listdir(path))
        print(read, can(lambda: (os.mkdir(path + "/new"), os.rmdir(path + "/new"))), "-")
    else:
        opens = [can(lambda: os.close(os.open(path, how))) for how in (os.O_RDONLY, os.O_WRONLY)]
        print(*opens, can(lambda: subprocess.run([path])))
"""
ROOTS = ("/srv/a", "/srv/a/b", "/mnt/c", "/tmp/d", "/home/student1/e", "/home/student2/f")
SYSTEM = ["/", "/etc/hosts", "/etc/shadow", "/var/lib/dpkg/status", "/var/log/syslog", "/dev/null"]


def explain(path, user="student1"):
    return sandlock_json("explain", user, "--path", path)


def assert_true_of_a_login(paths):
    for path, line in zip(paths, as_student(python(TRY, *paths)).ok().split("\n"), strict=True):
        real = {access: did == "1" for access, did in zip(ACCESSES, line.split()) if did != "-"}
        said = explain(path)
        assert {access: said[access] for access in real} == real, said


def plant(chance):
    """Folders, a program in each, and links to some, with modes that vary."""
    paths = []
    os.chmod("/home/student2", 0o755)
    for number, root in enumerate(ROOTS):
        os.mkdir(root)
        os.chmod(root, chance.choice([0o777, 0o777, 0o755]))
        program = shutil.copy("/usr/bin/true", root)
        os.chmod(program, chance.choice([0o777, 0o777, 0o755, 0o666, 0o700]))
        link = f"{chance.choice(ROOTS[: number + 1])}/link{number}"
        os.symlink(program, link)
        paths += [root, program, link]
    return paths


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 12))))
def test_its_answers_are_those_of_a_real_login(policy, seed):
    chance = random.Random(seed)
    paths = plant(chance)
    names = [*ROOTS, *(f"{root}/true" for root in ROOTS), "/srv", "~"]
    settings = {"fs_base": (True, "full")[seed % 2]}
    for name, most in (("fs_readable", 4), ("fs_writable", 4), ("fs_denied", 2)):
        if chance.random() < 0.8:
            choices = names[:-1] if name == "fs_denied" else names
            settings[name] = chance.sample(choices, chance.randint(0, most))
    if chance.random() < 0.4:
        settings["private_tmp"] = "8M"
    print(settings)
    policy.confine(**settings)
    assert_true_of_a_login([*paths, *SYSTEM])


def test_gpus_mail_and_a_workspace(policy, files):
    for user in ("student1", "student2"):
        files.write(f"/var/mail/{user}", "", owner=user)
    files.write("/srv/exam/paper", "")
    files.write("/srv/exam/solution", "", mode=0o600)
    policy.confine(fs_base="full", fs_writable=["/dev"], workdir="/srv/exam", gpu_devices=[1])
    with stand_in_gpus():
        paths = ["/dev/nvidia0", "/dev/nvidia1", "/var/mail/student1", "/var/mail/student2"]
        assert_true_of_a_login([*paths, "/srv/exam", "/srv/exam/paper", "/srv/exam/solution"])
        assert explain("/dev/nvidia0")["reasons"]["read"]["setting"] == "gpu_devices"


POLICY = """rules = (
  { groups = [ "students" ]; fs_writable = [ "~", "/tmp" ];
    fs_denied = [ "~/.profile" ]; },
  { users = [ "student1" ]; add = { fs_writable = [ "/tmp", "/srv/%u" ]; }; },
  { users = [ "student1" ]; add = { fs_writable = [ "/mnt" ]; }; }
);
"""


def test_it_names_the_deciding_line(policy):
    run("install -do student1 /srv/student1").ok()
    policy.write(POLICY)
    lines = {"~/new": 2, "/tmp": 2, "~/.profile": 3, "/srv/student1/a": 4, "/mnt": 5, "/srv": 2}
    assert {path: explain(path)["source"] for path in lines} == {
        path: f"{policy.path}:{line}" for path, line in lines.items()
    }
    assert explain("/etc/hosts")["source"] == "default"
    assert explain("/srv", "staff1")["read"] and explain("/srv", "staff1")["source"] is None
    text = sandlock("explain", "student1", "--path", "/mnt").ok()
    assert f"fs_writable has /mnt ({policy.path}:5)" in text and "permissions" in text


def test_a_student_can_ask_from_inside_and_names_stay_text(policy):
    Path("/srv/notes").touch()
    policy.confine(fs_base="full", fs_writable=["~"])
    assert (
        "fs_readable does not have it"
        in as_student("sandlock explain student1 --path /srv/notes").ok()
    )
    assert "denied" not in as_student("sandlock explain student1 --path new").ok()
    assert "\x1b" not in sandlock("explain", "student1", "--path", "/srv/\x1b[2J").ok()
    assert "longer than" in sandlock("explain", "student1", "--path", "/a" * 3000).err
