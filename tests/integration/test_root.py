"""root and binds: another system as /, and the host's paths in other places."""

import os
import shutil
from pathlib import Path

import pytest
from support import login, run, sandlock, sandlock_json, ssh, wait_until
from support.findings import mentioned
from support.hosts import INTERACTIVE_HOSTS
from support.images import KINDS, make_system, pack
from support.sandboxes import make_workdir
from support.walls import CONTAINER, as_student, expect, hold, stand_in_gpus, way_in

FULL = {"fs_base": "full", "fs_writable": ["~"]}
RELEASE = "cat /etc/release"


@pytest.fixture
def system():
    return make_system()


def outcomes(shell, wanted):
    """Each shell command prints nothing, or an error that ends as given."""
    line = "\n".join(f'echo "=$({{ {command}; }} 2>&1 || echo ": failed")"' for command in wanted)
    got = [text.strip().removesuffix(": failed").strip() for text in shell(line).ok().split("=")]
    assert {c: text.rpartition(": ")[2] for c, text in zip(wanted, got[1:])} == wanted


READ_ONLY, MISSING, DENIED = (
    "Read-only file system",
    "No such file or directory",
    "Permission denied",
)


def refused(cause):
    result = as_student("echo ran")
    assert "ran" not in result.out.split() and cause in result.text, result
    assert cause in sandlock("check").text


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("walls", [{}, {"fs_writable": ["~", "/tmp"]}, FULL], ids=str)
def test_a_login_sees_the_image(policy, system, kind, walls):
    shutil.copy("/usr/bin/id", system / "usr/bin/setuid-id")
    run("chmod 4755 usr/bin/setuid-id; cp -a /dev/null usr/null; touch usr/open", cwd=system).ok()
    os.chmod(system / "usr/open", 0o666)
    Path("/srv/outside").touch()
    privileges = {"no_new_privs": False, "drop_capabilities": False}
    policy.confine(root=pack(system, kind), max_memory="64M", num_cpus=1, **privileges, **walls)
    wanted = {
        RELEASE: "first",
        "id -Gn": run("id -Gn student1").ok(),
        "setuid-id -un": "student1",
        "touch ~/mine /tmp/mine; echo $PWD": "/home/student1",
        "nproc; cat /etc/hosts /etc/resolv.conf > /dev/null": "1",
        "read -r _ total _ < /proc/meminfo; echo $total": "65536",
        "touch /usr/open": READ_ONLY,
        "cat /usr/null": DENIED,
        "ls /usr/bin/gcc": MISSING,
        "ls /srv/outside": MISSING,
        "ls /home/student2": MISSING,
    }
    outcomes(as_student, wanted)
    assert Path("/home/student1/mine").exists()
    assert "student1" in as_student("sandlock status").ok()
    assert ssh("staff1", "ls /srv/outside").ok()


@pytest.mark.parametrize("host", ["su-l", "runuser", "sudo", "login"])
def test_other_hosts_get_it(policy, files, system, host):
    policy.confine(root=system)
    assert "first" in INTERACTIVE_HOSTS[host](files, "student1", RELEASE).ok()


def test_run(system):
    image = pack(system, "squashfs")
    assert run(f"sandlock run --root {image} --user student1 -- {RELEASE}", cwd="/").ok() == "first"
    assert run(f"sandlock run --root {system} -w . -- {RELEASE}", user="student1").ok() == "first"
    assert "only root can mount" in run(f"sandlock run --root {image} true", user="student1").err


def test_the_other_settings_work_inside(policy, files, system):
    run("install -d -g crontab -m 1730 /var/spool/cron/crontabs").ok()
    Path("/tmp/hosts").touch()
    (system / "etc/secret").touch()
    (system / "etc/profile").write_text(". /etc/profile.d/sandlock.sh\nPS1='$ '\n")
    for name in (".bashrc", ".profile"):
        os.unlink(f"/home/student1/{name}")
    policy.confine(
        root=pack(system, "squashfs"),
        workdir=make_workdir(),
        start_in="/srv/course",
        account_tools=["crontab"],
        fs_denied=["/etc/secret"],
        fs_noexec=True,
        max_terminals=2,
        network="none",
        private_tmp="4M",
    )
    wanted = {
        "echo mine > /srv/course/task.txt; cat /srv/course/task.txt": "mine",
        "ls /tmp/hosts": MISSING,
        "ls /sys/class/net/lo/mtu": "/sys/class/net/lo/mtu",
        "cat /etc/secret": DENIED,
        "echo '0 0 * * * true' | crontab -": "",
    }
    for folder in ("~", "/tmp", "/srv/course"):
        wanted[f"cp /bin/id {folder}; {folder}/id"] = DENIED
    outcomes(as_student, wanted)
    assert Path("/srv/course/task.txt").read_text() == "the task\n"
    assert run("crontab -lu student1").ok().endswith("* true")
    terminal = login("student1")
    assert terminal.run("tty").ok() == terminal.run("echo $SSH_TTY").ok()
    assert terminal.run("pwd").ok() == "/srv/course"


def test_a_private_network_resolves_through_its_relay(policy, files, system):
    files.write("/etc/resolv.conf", "nameserver 127.0.0.53\n")
    policy.confine(network="private")
    relayed = as_student("cat /etc/resolv.conf").ok()
    policy.confine(network="private", root=system)
    assert as_student(f"{RELEASE} /etc/resolv.conf").ok() == f"first\n{relayed}"
    assert "127.0.0.53" not in relayed


def test_gpus_keep_their_guard_and_bring_their_libraries(policy, files, system):
    library = Path(run("ldd /bin/true | grep -o '/.*libc.so.6'").ok()).resolve()
    library = files.write(library.with_name("libcuda.so.1"), "driver\n")
    policy.confine(root=system, gpu_devices=[1])
    with stand_in_gpus():
        wanted = {"cat /dev/nvidia1": "", "cat /dev/nvidia0": DENIED, f"cat {library}": "driver"}
        outcomes(as_student, wanted)


@pytest.mark.parametrize("protocol", ["-s", "-O"])
def test_files_can_be_copied_though_the_image_has_no_server(policy, sshd, system, protocol):
    port = sshd("Subsystem sftp /usr/lib/openssh/sftp-server")
    policy.confine(root=system, **FULL)
    run(["scp", port, protocol, "student1@lab:/etc/release", "/srv/copy"]).ok()
    run(["scp", port, protocol, "/srv/copy", "student1@lab:"]).ok()
    assert Path("/home/student1/copy").read_text() == "first\n"


def test_the_hosts_loader_need_not_be_beside_its_libc(policy, system):
    """As on arm64 Fedora."""
    link = Path(run("ldd /bin/true | grep -o '/.*/ld-linux[^ ]*'").ok())
    link = link.parent.resolve() / link.name
    shutil.copy(link, "/usr/lib/moved-loader")
    version = sandlock("--version").ok()
    os.link(link, "/usr/lib/kept-loader", follow_symlinks=False)
    os.symlink("/usr/lib/moved-loader", "/usr/lib/new-loader")
    os.rename("/usr/lib/new-loader", link)
    try:
        policy.confine(root=system)
        # Only the host has the other libraries that the command needs.
        assert as_student("sandlock --version").ok() == version
    finally:
        os.rename("/usr/lib/kept-loader", link)
        os.remove("/usr/lib/moved-loader")


def test_an_account_from_a_directory_is_known(policy, files, system):
    """libnss-db stands for the directory."""
    moved = {}
    for name, wanted in (("passwd", "student1:"), ("group", "students:")):
        lines = Path(f"/etc/{name}").read_text().splitlines(keepends=True)
        moved[name] = next(line for line in lines if line.startswith(wanted))
        files.write(f"/etc/{name}", "".join(line for line in lines if line != moved[name]))
    before = "student1 students"
    for name, line in moved.items():
        key, _, number, *_ = line.split(":")
        entries = f"00 {line}.{key} {line}={number} {line}"
        if name == "group":
            entries += f":student1 student1 {number}\n"
        run(["makedb", "-o", files.keep(f"/var/lib/misc/{name}.db"), "-"], input=entries).ok()
    files.write("/etc/nsswitch.conf", "passwd: files db\ngroup: files db\nshadow: files\n")
    policy.confine(root=system)
    assert run("runuser -u student1 -- id -Gn", cwd="/").ok() == before


def test_links_in_the_image_lead_nowhere_outside(policy, system):
    os.mkdir("/srv/target")
    (system / "srv/target").mkdir(parents=True)
    (system / "home").symlink_to("../../../srv/target")
    for name in ("tmp", "var", "etc/passwd", "etc/resolv.conf", "data"):
        (system / name).symlink_to("/srv/target/absent")
    policy.confine(root=system, binds=["/usr/share:/data/share"])
    wanted = {
        "touch ~/mine; ls /srv/target": "student1",
        "id -un; ls /data/share/man /tmp /var/tmp > /dev/null": "student1",
    }
    outcomes(as_student, wanted)
    assert os.listdir("/srv/target") == os.listdir(system / "srv/target") == []


def devices_of(image):
    return run(["losetup", "--noheadings", "--associated", image]).ok().splitlines()


def test_one_mount_serves_all_and_a_new_file_serves_new_logins(policy, system):
    image = pack(system, "squashfs")
    policy.confine(root=image, private_tmp="1M")
    first = hold("student1", f"echo ready; read; {RELEASE} /bin/sleep > /dev/null; {RELEASE}")
    second = hold("student2")
    assert len(devices_of(image)) == 1
    os.link(image, "/srv/old")
    os.rename(pack(make_system("/srv/next", "second"), "erofs"), image)
    assert as_student(RELEASE).ok() == "second"
    assert first.finish("\n").ok().split() == ["first", "ready"]
    second.finish()
    wait_until(lambda: not devices_of("/srv/old") + devices_of(image), "the devices to go")


@pytest.mark.parametrize(
    "kind, change",
    [
        ("squashfs", "chown student2 $image"),
        ("squashfs", "chmod g+w $image"),
        ("squashfs", "chmod o+w /srv/images"),
        ("squashfs", "mv $image /home/student2/x; ln -s /home/student2/x $image"),
        ("folder", "chown student2 $image"),
        ("folder", "chmod o+w $image/usr/bin"),
    ],
)
def test_only_an_image_that_is_roots_alone_is_accepted(policy, kind, change):
    image = pack(make_system("/srv/images/system"), kind)
    policy.confine(root=image)
    assert as_student(RELEASE).ok() == "first"
    run(change, env={"image": str(image)}).ok()
    refused("others than root can write")


def test_every_link_on_the_way_to_an_image_is_roots_alone(policy):
    make_system("/srv/images/system")
    run("mkdir /srv/between; ln -s ../images/system /srv/between/now").ok()
    os.symlink("/srv/between/now", "/srv/current")
    policy.confine(root="/srv/current")
    assert as_student(RELEASE).ok() == "first"
    shutil.chown("/srv/between", "student2")
    refused("others than root can write /srv/between")


def test_check_looks_through_a_folder(policy, system):
    policy.confine(root=system)
    assert not mentioned("root:")
    shutil.chown(system / "usr/bin/ls", "student2")
    assert f"others than root can write {system}/usr/bin/ls" in sandlock("check").text


@pytest.mark.parametrize(
    "kind, change, cause",
    [
        ("squashfs", "truncate -s 100K $image", "is damaged"),
        ("erofs", "truncate -s 100K $image", "is damaged"),
        ("squashfs", ": > $image", "neither a folder nor a squashfs or erofs"),
        ("squashfs", "rm $image; mkfifo $image", "neither a folder nor a file"),
        ("squashfs", "rm $image", "cannot open /srv/system.squashfs"),
        ("folder", "rm $image/bin/bash", "lacks the account's shell; install /bin/bash"),
        ("folder", "chmod 700 $image/bin/bash", "lacks the account's shell"),
    ],
)
def test_a_bad_image_refuses_with_the_cause(policy, system, kind, change, cause):
    image = pack(system, kind)
    policy.confine(root=image)
    run(change, env={"image": str(image)}).ok()
    refused(cause)


def test_explain_looks_inside(policy, files, system):
    files.write("/srv/data/notes", "", 0o666)
    policy.confine(root=pack(system, "erofs"), binds=["/srv/data:/data", "/srv/data:/own:rw"])
    for path, closed_by in (
        ("/etc/release", "root"),
        ("/data/notes", "binds"),
        ("/own/notes", None),
        ("/home/student1/.bashrc", None),
    ):
        question = ["explain", "student1", "--path", path]
        answer = sandlock_json(*question)
        assert answer["read"] and answer["write"] == (closed_by is None), answer
        assert answer["reasons"]["write"]["setting"] == closed_by
        assert answer["write"] == (as_student(f": >> {path}").status == 0)
    assert "root shows it read-only" in as_student("sandlock explain --path /etc/release").ok()
    assert "only root can look" in sandlock(*question, user="student1").err


@pytest.mark.parametrize("way", ["ssh", "run"])
@pytest.mark.parametrize("walls", [{}, {"fs_writable": ["~"]}, FULL], ids=str)
def test_binds(policy, sshd, files, way, walls):
    for name in ("shared/notes", "shared/key", "shared/answers", "student1/work"):
        files.write(f"/srv/{name}", "text", 0o666)
    os.mkdir("/srv/place")
    binds = ["/srv/shared:~/course/now", "/srv/%u:/srv/place:rw", "/srv/shared/notes:~/notes:ro"]
    denied = ["/srv/shared/key", "~/course/now/answers"]
    shell = way_in(way, policy, sshd)(binds=binds, fs_denied=denied, **walls)
    wanted = {
        "assert open('course/now/notes').read() == open('notes').read() == 'text'": "ok",
        "open('course/now/notes', 'a')": "EROFS",
        "open('notes', 'a')": "EROFS",
        "open('course/now/key')": "EACCES",
        "open('course/now/answers')": "EACCES",
        "open('/srv/shared/answers')": "EACCES",
        "open('/srv/place/work', 'w').write('mine')": "ok",
    }
    expect(shell, wanted)
    assert Path("/srv/student1/work").read_text() == "mine"
    assert os.listdir("/srv/place") == os.listdir("/home/student1/course/now") == []


def test_no_bind_lets_a_written_program_run(policy, system):
    run("install -d -m 777 /srv/open /srv/a /srv/b /srv/c /srv/tools; cp /bin/id /srv/tools").ok()
    binds = ["/srv/open:/srv/a:rw", "/srv/open:/srv/b", "/srv/tools:/srv/c"]
    for settings in ({"root": system}, {"fs_readable": ["/srv"]}):
        policy.confine(binds=binds, fs_noexec=True, **settings)
        wanted = {"cp /bin/id /srv/a; /srv/a/id": DENIED, "/srv/b/id": DENIED}
        wanted["/srv/open/id"] = MISSING if "root" in settings else DENIED
        outcomes(as_student, {**wanted, "/srv/c/id -un": "student1"})


def test_a_bind_is_not_steered_by_the_account(policy):
    run("ln -s /etc from; ln -s /etc to; mkdir plain", user="student1").ok()
    for bind in ("~/from:/mnt:rw", "~/plain:~/to"):
        policy.confine(binds=[bind])
        refused("a symbolic link that the account controls")


def test_check_knows_that_no_place_for_a_bind_is_made_through_a_link(policy):
    run("mkdir -m 777 /srv/open; ln -s open /srv/link").ok()
    policy.confine(binds=["/usr:/srv/link/new"])
    assert "there is no /srv/link/new to mount on" in sandlock("check").text
    refused("there is no /srv/link/new to mount on")
    policy.confine(binds=["/usr:/srv/open/new"])
    assert "to mount on" not in sandlock("check").text
    as_student("test -d /srv/open/new/bin").ok()


@pytest.mark.parametrize(
    "bind, cause",
    [
        ("/srv/absent:/mnt", "cannot reach /srv/absent"),
        ("/usr:/srv/absent", "there is no /srv/absent to mount on"),
        ("/etc/hosts:/mnt", "/mnt is a folder"),
        ("/usr", 'is not "/host/path:/inside"'),
        ("/usr:/mnt:wr", 'is not "/host/path:/inside"'),
        ("usr:/mnt", "must start with /"),
        ("/usr:/", "would cover /"),
    ],
)
def test_a_bad_bind_refuses_with_the_cause(policy, bind, cause):
    policy.confine(binds=[bind])
    assert "ran" not in as_student("echo ran").out.split()
    assert cause in sandlock("check").text


def test_they_are_refused_by_name_where_they_cannot_be_enforced(policy, sshd, system):
    container = sshd(wrapper=CONTAINER)
    for name, value in (("root", system), ("binds", ["/usr:/mnt"])):
        policy.confine(**{name: value})
        assert f"cannot enforce {name}" in as_student("echo ran", container).text
        policy.confine(**{name: value}, best_effort=[name])
        assert as_student("echo ran", container).ok() == "ran"


@pytest.mark.skipif("DEBIAN_ROOT" not in os.environ, reason="`make test-debian-root` runs it")
def test_debian_13_under_the_shipped_policies(files):
    examples = Path(__file__).parents[2] / "etc/examples"
    os.makedirs("/srv/images")
    os.makedirs("/srv/cs101")
    shutil.copy(os.environ["DEBIAN_ROOT"], "/srv/images/cs101.sqfs")
    run("groupadd --users student1 course-image").ok()
    for name in ("student.conf", "course-image.conf"):
        files.write(f"/etc/sandlock.d/{name}", (examples / name).read_text())
    program = '#include <stdio.h>\nint main(void) { printf("%d\\n", __GNUC__); }\n'
    line = "gcc -xc - && ./a.out && . /etc/os-release && echo $VERSION_ID && ls -d /course"
    assert ssh("student1", line, input=program).ok().split() == ["14", "13", "/course"]
    assert "student1" in login("student1").run("sandlock status").ok()
    run("sftp -b - student1@lab", input="get /etc/os-release /srv/copy\n").ok()
    assert "trixie" in Path("/srv/copy").read_text()
