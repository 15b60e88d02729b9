"""Work leaves and enters a workspace whole: exports, manifests, imports and commits."""

import hashlib
import json
import os
from pathlib import Path

import pytest
from support import run, sandlock, sandlock_json, ssh, ssh_argv, start, wait_until
from test_workspace import (  # noqa: F401
    COURSE,
    course,
    needs_loop,
    sandboxes_end,
    settings,
    snapshot,
    work,
)

both_stores = pytest.mark.usefixtures("settings")
CHANGES = "echo mine >> README && mv src/main.c main.c && rm old && mkdir -p a/b && echo n > a/b/n"


@pytest.fixture
def plain(policy):
    policy.confine(workdir=COURSE)


def changed(line=CHANGES):
    work(line).ok()
    sandboxes_end()


def commit():
    return sandlock("workspace", "student1", "--commit")


@needs_loop
@pytest.mark.parametrize(
    "fill", ["for i in {1..9999}; do : > f$i || break; done", "cat /dev/zero > f1"]
)
def test_a_full_workspace_lets_its_user_in_and_keeps_its_cap(policy, fill):
    policy.confine(workdir=COURSE, max_disk="8M")
    for _ in range(2):
        assert "No space" in work(fill).err
        sandboxes_end()
        work("rm f* old README; echo x > README; echo x > old").ok()
    work("cat /dev/zero > big")
    assert 7 << 20 < int(work("stat -c %s big").ok()) <= 8 << 20


@needs_loop
def test_a_full_image_of_the_first_release_opens_too(policy):
    policy.confine(workdir=COURSE, max_disk="8M")
    changed("echo mine > answer")
    image = sandlock("workspace", "student1").ok() + "/image"
    wait_until(lambda: not run(["losetup", "-j", image]).ok(), "the image to be released")
    run(
        f"set -e; mount -o loop {image} /mnt; mkdir /srv/old; "
        "cp -a /mnt/{upper,work,ballast} /srv/old; umount /mnt; "
        f"mke2fs -qF -t ext4 -b 4096 -i 8192 -m 0 -d /srv/old {image}; mount -o loop {image} /mnt; "
        "for i in {1..9999}; do echo -n > /mnt/upper/f$i || break; done; umount /mnt"
    ).ok()
    assert work("rm f* && cat answer").ok() == "mine"


@both_stores
def test_a_write_through_a_mapping_counts_as_unexported():
    script = (
        f"import mmap; f = open('{COURSE}/m', 'w+b'); f.truncate(9); m = mmap.mmap(f.fileno(), 9); "
        "m[0] = 1; print(flush=True); input(); m[0] = 2"
    )
    job = start(ssh_argv("student1", f'python3 -c "{script}"'))
    job.read_line()
    sandlock("workspace", "student1", "--export", "/srv/out").ok()
    job.finish("\n").ok()
    assert "have not been exported" in sandlock("remove", "student1").err
    sandlock("workspace", "student1", "--export", "/srv/out").ok()
    assert Path("/srv/out/m").read_bytes()[0] == 2
    sandlock("remove", "student1").ok()


@needs_loop
def test_work_can_be_collected_from_a_full_disk(plain):
    run(
        "truncate -s 16M /srv/disk && mkfs.ext4 -q -m0 /srv/disk && mkdir /mnt/state && "
        "mount -o loop /srv/disk /mnt/state && "
        "echo 'state_dir = \"/mnt/state\";' >> /etc/sandlock.conf"
    ).ok()
    changed("echo mine > answer")
    run("cd /mnt/state; cat /dev/zero > big; sync; for i in {1..999}; do echo > f$i || break; done")
    sandlock("workspace", "student1", "--export", "/srv/out").ok()
    assert snapshot("/srv/out") == {"answer": "mine\n"}
    sandlock("remove", "student1").ok()


def test_a_second_export_follows_changes_of_kind(plain):
    for line, wanted in (
        ("mkdir x && echo 1 > x/y", {"x/y": "1\n"}),
        ("rm -r x && echo 2 > x", {"x": "2\n"}),
        ("rm x && mkdir x && echo 3 > x/z", {"x/z": "3\n"}),
    ):
        work(line).ok()
        sandlock("workspace", "student1", "--export", "/srv/out").ok()
        assert snapshot("/srv/out") == wanted


@pytest.mark.parametrize("which", [["--group", "students"], ["--all"]])
def test_the_manifest_has_hashes_deletions_and_those_who_never_came(plain, which):
    changed("echo mine > 'a \"b' && touch -d @1000 a* && rm old && ln -s /etc/shadow l")
    changed("truncate -s 1T holes")
    run("mkdir /srv/extra && echo x > /srv/extra/x").ok()
    sandlock("workspace", "student2", "--import", "/srv/extra").ok()
    export = ["workspace", *which, "--export", "/srv/out", "--manifest", "/srv/out/list.json"]
    sandlock(*export).ok()
    manifest = json.loads(Path("/srv/out/list.json").read_text())
    assert manifest["absent"] == ["student2", "student3"]
    entry = manifest["accounts"][0]
    assert (entry["user"], entry["deleted"]) == ("student1", ["old"])
    file, holes, link = entry["files"]
    digest = hashlib.sha256(b"mine\n").hexdigest()
    assert file == {"path": 'a "b', "sha256": digest, "size": 5, "modified": 1000}
    assert (holes["sha256"], holes["size"]) == (None, 1 << 40)
    assert link["link"] and link["sha256"] == hashlib.sha256(b"/etc/shadow").hexdigest()
    work("true", "student2").ok()
    sandlock(*export).ok()
    assert json.loads(Path("/srv/out/list.json").read_text())["absent"] == ["student3"]


def test_the_manifest_hashes_a_file_of_any_length(plain):
    changed("for n in 0 65535 65536 65537 1000000; do head -c $n /dev/urandom > $n; done")
    sandlock("workspace", "student1", "--export", "/srv/out", "--manifest", "/srv/list").ok()
    listed = json.loads(Path("/srv/list").read_text())["accounts"][0]["files"]
    assert len(listed) == 5
    for file in listed:
        copy = next(Path("/srv/out").rglob(file["path"]))
        assert file["sha256"] == hashlib.sha256(copy.read_bytes()).hexdigest()


@both_stores
def test_an_import_is_the_users_own_also_before_the_first_login():
    run("mkdir -p /srv/in/src && cd /srv/in && echo v | tee README src/v && chmod 4755 src/v").ok()
    before = snapshot(COURSE)
    report = sandlock_json("workspace", "--group", "students", "--import", "/srv/in")
    assert [entry["imported_files"] for entry in report] == [2, 2, 2]
    assert work("cat README src/*.c; stat -c %U:%a src/v").ok().split() == [
        "v",
        "code",
        "student1:755",
    ]
    work("echo more >> src/v").ok()
    assert snapshot(COURSE) == before


def test_an_import_follows_no_link_and_waits_for_the_sandbox_to_end(plain):
    run("mkdir -p /srv/in/d /srv/safe && echo new | tee /srv/in/f /srv/in/d/f").ok()
    job = start(ssh_argv("student1", f"cd {COURSE}; ln -s /srv/safe d; ln -s d/f f; echo; cat"))
    job.read_line()
    assert "is running" in sandlock("workspace", "student1", "--import", "/srv/in").err
    job.finish().ok()
    sandlock("workspace", "student1", "--import", "/srv/in").ok()
    assert work("cat f d/f").ok().split() == ["new", "new"] and not os.listdir("/srv/safe")


@needs_loop
def test_an_import_that_does_not_fit_loses_nothing(policy):
    policy.confine(workdir=COURSE, max_disk="8M")
    changed("echo mine > big")
    run("mkdir /srv/in && head -c 9M /dev/urandom > /srv/in/big").ok()
    result = sandlock("workspace", "student1", "--import", "/srv/in")
    assert result.status == 1 and "big: No space" in result.err
    assert work("cat big; ls -A | grep -c draft").out.split() == ["mine", "0"]


@both_stores
def test_a_commit_makes_the_folder_what_the_user_saw():
    run(f"mkdir {COURSE}/dir && echo in > {COURSE}/dir/in").ok()
    wanted = snapshot(COURSE)
    changed(f"{CHANGES} && mv dir moved && echo f > dir && chmod 6777 a/b/n && ln -s /etc l")
    commit().ok()
    for gone in ("old", "src/main.c", "dir/in"):
        del wanted[gone]
    wanted |= {"README": "task\nmine\n", "main.c": "code\n", "a/b/n": "n\n", "l": Path("/etc")}
    assert snapshot(COURSE) == wanted | {"moved/in": "in\n", "dir": "f\n"}
    assert run(f"find {COURSE} ! -user root -o ! -type l -perm /6022 -o -name '.s*'").ok() == ""
    assert sandlock("workspace", "student1", "--diff").ok() == ""
    changed("echo again >> README")
    commit().ok()
    assert Path(COURSE, "README").read_text() == "task\nmine\nagain\n"


@pytest.mark.parametrize(
    "theirs, ours, said",
    [
        ("echo x >> README", "echo y >> README", "README has changed"),
        ("echo x > new", "echo y > new", "new has changed"),
        ("rm old", "echo y >> old", "old has changed"),
        ("echo x >> old", "rm old", "old may have been deleted"),
        ("rm -r open", "echo y > open/late", "open/late has changed"),
        ("mv src code", "true", "src/solution would be lost"),
        ("ln -s /srv/safe d", "mkdir d; echo y > d/y", "d/y has changed"),
    ],
)
def test_a_commit_is_refused_where_it_would_destroy_something(plain, theirs, ours, said):
    run(f"mkdir /srv/safe {COURSE}/open && touch {COURSE}/open/x").ok()
    changed(f"{theirs} && echo z > other")
    run(ours, cwd=COURSE).ok()
    before = snapshot(COURSE)
    result = commit()
    assert result.status == 1 and said in result.err
    assert snapshot(COURSE) == before and work("cat other").ok() == "z"


def test_a_commit_goes_ahead_beside_changes_under_other_paths(plain):
    changed()
    run("echo y >> readonly; echo y > src/late", cwd=COURSE).ok()
    commit().ok()
    assert {"src/late", "a/b/n"} <= set(snapshot(COURSE))


@pytest.mark.parametrize("call", ["/^rename", "unlinkat", "syncfs"])
def test_a_commit_that_is_killed_at_any_step_can_be_finished(plain, call):
    run(f"mkdir {COURSE}/dir && echo in > {COURSE}/dir/in && cp -a {COURSE} /srv/fresh").ok()
    outcomes, refused = [], False
    for nth in range(1, 40):
        changed("echo mine >> README && rm old && mv dir moved")
        inject = f"inject={call}:signal=KILL:when={nth}"
        cut = run(f"strace -o /dev/null -e '{inject}' sandlock workspace student1 --commit").status
        refused |= "cut short" in ssh("student1", "true").text
        commit().ok()
        outcomes.append(snapshot(COURSE))
        if not cut:
            break
        run(f"rm -r {COURSE} && cp -a /srv/fresh {COURSE}").ok()
    assert refused and not cut and outcomes[-1]["moved/in"] == "in\n"
    assert all(outcome == outcomes[-1] for outcome in outcomes)


@pytest.mark.parametrize("written", ["README", "dir/notes"])
def test_a_resumed_commit_loses_nothing_that_was_written_meanwhile(plain, written):
    run(f"mkdir {COURSE}/dir && echo in > {COURSE}/dir/in").ok()
    changed("echo mine >> README && rm -r dir")
    # As it opens the list of deletions again, to carry it out.
    inject = "-P deleted -e inject=openat:signal=KILL:when=2"
    assert run(f"strace -o /dev/null {inject} sandlock workspace student1 --commit").status < 0
    assert "cut short" in ssh("student1", "true").text
    # File times are coarse.
    run(f"sleep 0.05; echo theirs > {COURSE}/{written}").ok()
    assert f"{written} has changed" in commit().err
    assert run(f"mv {COURSE}/{written} /srv/kept && cat /srv/kept").ok() == "theirs"
    commit().ok()
    assert not os.path.exists(f"{COURSE}/dir") and "mine" in snapshot(COURSE)["README"]


def test_an_ordinary_user_imports_and_commits_their_own():
    line = (
        "mkdir p in && echo 1 > p/a && echo 2 > in/b && cd p && "
        "sandlock workspace job --workdir . --import ../in && "
        "sandlock run --name job --workdir . -- sh -c 'cat b >> a' && test ! -e b && "
        "sandlock workspace job --commit && cat a b"
    )
    assert ssh("staff1", line).ok().split()[-3:] == ["1", "2", "2"]


def test_a_file_with_many_names_is_hashed_once(plain):
    changed("truncate -s 2M f && echo x >> f && for i in {1..600}; do link f f$i; done; echo o > g")
    sandlock("workspace", "student1", "--export", "/srv/out", "--manifest", "/srv/list").ok()
    files = json.loads(Path("/srv/list").read_text())["accounts"][0]["files"]
    # Hashed for each name, its holes would pass the account's allowance.
    linked, other = (hashlib.sha256(text).hexdigest() for text in (bytes(2 << 20) + b"x\n", b"o\n"))
    assert [file["sha256"] for file in files] == [linked] * 601 + [other]


def test_root_imports_through_no_link(plain):
    run("mkdir -m 700 /srv/private && echo secret > /srv/private/key").ok()
    run("ln -s /srv/private /home/student1/handin", user="student1").ok()
    result = sandlock("workspace", "student1", "--import", "/home/student1/handin")
    assert result.status == 1 and "symbolic link" in result.err
    work("cat key").fails("No such file")
    sandboxes_end()
    sandlock("workspace", "student1", "--import", "/srv/private").ok()
    assert work("cat key").ok() == "secret"


def test_a_commit_keeps_files_readable_whatever_the_callers_umask(plain):
    changed(f"umask 022; {CHANGES}")
    run("umask 077; sandlock workspace student1 --commit").ok()
    assert work("cat README a/b/n", "student2").out == "task\nmine\nn\n"
