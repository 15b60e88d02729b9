"""Real container runtimes through ssh, under the class policy with allow = ["containers"].

`make compat` runs these on the throwaway host, and Podman's again in the virtual machine. Every
image is made here, and neither host has an outside network.
"""

import os
import re
import shlex
import socket
from pathlib import Path

import pytest
from support import processes, run, sandlock, ssh, ssh_argv, start, wait_until
from support.containers import class_policy, needs_containers
from support.documents import TOP

pytestmark = needs_containers
FETCHED = TOP / os.environ.get("BUILD", "build") / "bench/fetched"
CARRIED = Path("/src/job/carried/packages.tar")
PROGRAMS = {"apptainer": "bin/apptainer", "codex": "node_modules/.bin/codex"}
# The throwaway host's /sys is read-only, so there crun cannot mount one for a network namespace.
IN_VM = CARRIED.exists()
NETWORK = "--network slirp4netns:allow_host_loopback=true" if IN_VM else "--network host"
# Each runs a shell line, sees /home and /srv if it can, and has all the rights that it offers.
BINDS = "/home:/home", "/srv/course:/srv/course"
APPTAINER = f"apptainer -s exec --fakeroot --ignore-fakeroot-command --bind {','.join(BINDS)}"
RUNTIMES = {
    "bubblewrap": "bwrap --unshare-all --share-net --uid 0 --cap-add ALL --ro-bind /opt/image / "
    "--proc /proc --dev /dev --bind /home /home --bind /srv/course /srv/course",
    "apptainer-folder": f"{APPTAINER} /opt/image",
    "apptainer-image": f"{APPTAINER} /opt/image.sif",
    "podman": f"podman run --rm --cap-add ALL {NETWORK} -v {' -v '.join(BINDS)} course",
    "codex": "codex sandbox --permission-profile :workspace -- busybox",
}
SLOW = 300 if IN_VM else 60
SLEEPERS = "trap 'kill $all' EXIT; for i in $(seq {}); do sleep 60 & all=$all\\ $!; done"


def student(line):
    return ssh("student1", line, timeout=SLOW)


@pytest.fixture(scope="module", autouse=True)
def software():
    if IN_VM:
        run(f"tar -C / --skip-old-files --keep-directory-symlink -xf {CARRIED}", timeout=SLOW).ok()
    for name, program in PROGRAMS.items():
        if (FETCHED / name).exists():
            run(f"mkdir /opt/{name} && mount --bind {FETCHED / name} /opt/{name}").ok()
            Path("/usr/local/bin", name).symlink_to(f"/opt/{name}/{program}")
    run(
        "mkdir -p /opt/image/{bin,dev,etc,home,proc,srv/course,sys,tmp} && cd /opt/image && "
        "cp /bin/busybox bin && chroot . /bin/busybox --install -s /bin && "
        # Most real images have files of several owners.
        "install -o 42 -g 42 /dev/null etc/shadow && tar -cf ../image.tar . && rm etc/shadow"
    ).ok()
    if Path("/opt/apptainer").exists():
        run("apptainer -s build /opt/image.sif /opt/image").ok()
    run("install podman /usr/local/bin/", cwd=TOP / "etc/examples").ok()


@pytest.fixture(autouse=True)
def course(files):
    """File modes close nothing here. The account has subordinate ids, as useradd gives them."""
    for name in "subuid", "subgid":
        files.write(f"/etc/{name}", "student1:100000:65536\n")
    run(
        "mkdir -p /srv/course/solutions && echo task > /srv/course/task && "
        "echo key > /srv/course/solutions/key && echo work > /home/student2/work && "
        "chmod -R a+rwX /srv/course /home/student2"
    ).ok()

    def confine(**settings):
        walls = {"fs_readable": ["/srv/course"], "fs_denied": ["/srv/course/solutions"]}
        class_policy(files, max_memory="500M", add=walls, **settings)

    confine()
    return confine


def require(name):
    program = RUNTIMES[name].split()[0]
    if program in PROGRAMS and not Path("/opt", program).exists():
        pytest.skip(f"{program} has not been downloaded; tests/bench/fetch-runtimes does that")
    if name == "podman":
        student("podman import /opt/image.tar course").ok()


def inside(name, line):
    return f"mkdir -p project && cd project && {RUNTIMES[name]} sh -c {shlex.quote(line)}"


@pytest.mark.parametrize("name", RUNTIMES)
def test_the_walls_and_the_budget_hold_inside(name, course):
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(
        ("127.0.0.1", 0)
    ) as two:
        allowed, denied = (server.getsockname()[1] for server in (one, two))
        course(net_deny=[f"127.0.0.1:{denied}"])
        require(name)
        host = "10.0.2.2" if name == "podman" and IN_VM else "127.0.0.1"
        tries = {
            "echo mine > /home/student1/project/made": "ok",
            "cat /srv/course/task": "ok",
            "mount -o remount,rw,bind /srv/course": "(?i)permission denied",
            "echo more >> /srv/course/task": "Read-only file system",
            "umount -l /srv/course/solutions": "Invalid argument|not permitted",
            "cat /srv/course/solutions/key": "Permission denied|No such file",
            "cat /home/student2/work": "Permission denied",
            # The agent's own sandbox leaves it no network.
            f"nc {host} {allowed} -e true": "not permitted" if name == "codex" else "ok",
            f"nc {host} {denied} -e true": "not permitted|refused|unreachable",
            "dd if=/dev/zero of=/dev/null bs=20M count=1": "ok",
            "dd if=/dev/zero of=/dev/null bs=600M count=1": "out of memory",
            SLEEPERS.format(20): "ok",
            SLEEPERS.format(140): "can't fork",
        }
        script = "; ".join(
            f"echo; echo TRY; sh -c {shlex.quote(line)} 2>&1 && echo ok" for line in tries
        )
        result = student(inside(name, script))
    outcomes = dict(zip(tries, result.out.split("\nTRY\n")[1:]))
    assert list(outcomes) == list(tries), result.text
    wrong = {line: said for line, said in outcomes.items() if not re.search(tries[line], said)}
    assert not wrong
    assert Path("/home/student1/project/made").owner() == "student1"
    history = sandlock("history", "student1").ok()
    assert "max_memory" in history and "max_processes" in history
    # Outside the walls, the account can do what was refused.
    line = "cat /srv/course/solutions/key /home/student2/work && echo more >> /srv/course/task"
    assert run(line, user="student1").ok() == "key\nwork"


@pytest.mark.parametrize("name", RUNTIMES)
def test_a_container_is_a_member_and_ends_with_the_sandbox(name, course):
    course(stop_grace=1)
    require(name)
    job = start(ssh_argv("student1", inside(name, "echo ready; exec /bin/sleep 600")))
    assert job.read_line(SLOW) == "ready"
    (sleeper,) = wait_until(lambda: processes("student1", "sleep"), "the container's process")
    assert os.readlink(f"/proc/{sleeper.pid}/ns/user") != os.readlink("/proc/self/ns/user")
    assert re.search(rf"\b{sleeper.pid}\b.*sleep", sandlock("status", "student1").ok())
    sandlock("stop", "student1").ok()
    wait_until(lambda: not processes("student1"), "all of it to end")


@pytest.mark.parametrize("name", [name for name in RUNTIMES if name != "podman"])
def test_the_class_policy_alone_leaves_it_closed(name, files):
    require(name)
    class_policy(files, allow=[])
    student(inside(name, "true")).fails("not permitted" if "apptainer" in name else "namespace")


def test_apptainer_builds_an_image_and_squashfuse_mounts_one():
    require("apptainer-image")
    recipe = "Bootstrap: localimage\nFrom: /opt/image.sif\n%post\necho built > /made\n"
    student(f"echo {shlex.quote(recipe)} > new.def").ok()
    student("apptainer -s build --ignore-fakeroot-command new.sif new.def").ok()
    everything = "--containall --net --network none"
    assert student(f"apptainer -s exec {everything} new.sif cat /made").ok() == "built"
    student("PATH=/opt/apptainer/bin; mksquashfs /srv/course/task task.sqfs").ok()
    mount = "/opt/apptainer/bin/squashfuse task.sqfs m && cat m/task && umount m"
    assert student(f"mkdir m && unshare -rm sh -c '{mount}'").ok() == "task"


def test_the_agents_own_walls_hold_too():
    require("codex")
    student(inside("codex", "touch ../beside")).fails("Read-only file system", status=1)


def test_podman_builds_and_its_logins_share_containers(course):
    course(stop_grace=1)
    require("podman")
    network = "" if IN_VM else NETWORK
    student("mkdir b; printf 'FROM course\\nRUN echo built > /made\\n' > b/Containerfile").ok()
    student(f"podman build {network} -t new b").ok()
    student(f"podman run {network} -d --name kept new sleep 600").ok()
    assert student("podman exec kept cat /made").ok() == "built"
    assert len(processes("student1", "catatonit")) == 1
    # Without the example's script, a login cannot reach another's containers.
    student("/usr/bin/podman ps").fails("invalid internal status")
    student(f"podman run {network} --rm --user 42 new true").fails("Invalid argument")
    student("sandlock stop --others").ok()
    assert "kept" not in student("podman ps").ok()
    student("sandlock stop --others").ok()
    assert student(f"/usr/bin/podman run {network} --rm new cat /made").ok() == "built"
