"""With SELinux enforcing: `make test-selinux`. Every test also fails on any denial."""

import pwd
import re
import shutil
from pathlib import Path

import pytest
from support import login, run, sandlock, sandlock_json, ssh, su, supervisors, wait_until
from support.findings import following, levels
from support.images import make_system, pack
from support.modes import IN_CGROUP
from support.network import MIRROR, OK, OTHER, REFUSED, campus_network, named, reaches
from support.sandboxes import hold, local_time, make_workdir

pytestmark = pytest.mark.skipif(
    not Path("/sys/fs/selinux/enforce").exists(), reason="SELinux is off: see `make test-selinux`"
)

# Each confined account, with its SELinux user and a free account that has the same.
USERS = {"student1": ("unconfined_u", "staff1"), "student2": ("user_u", "student3")}
both_users = pytest.mark.parametrize("user", USERS)
REPORT = "id -Z; grep NoNewPrivs /proc/self/status; head -1 /proc/meminfo; id -u > /tmp/new$$"
REPORT += "; stat -c %C /tmp/new$$"
OLD, NEW = "old-Secret-17", "quite-Another-93"
CAUSE = "SELinux is enforcing, and sandlock's policy module is missing"


# What Debian's policy denies with or without us, as "SOURCE TARGET CLASS".
DEBIANS_OWN = re.compile(
    r"""(udev_t|getty_t|user_systemd_t|staff_systemd_t)\ .*
    | staff_sudo_t\ (init_t\ dir|staff_sudo_t\ capability|systemd_logind_t\ dbus)
    | useradd_t\ useradd_t\ capability
    | systemd_logind_t\ user_su_t\ .* | user_su_t\ systemd_logind_t\ fd
    | \w+\ (sshd_t|local_login_t|user_su_t|crond_t)\ key
    | user_t\ crond_tmp_t\ file""",
    re.VERBOSE,
)


def denials():
    """Those since the last call. Type 1401 is a change of domain that the kernel has refused."""
    found = []
    for line in run("dmesg --read-clear").ok().splitlines():
        names = re.findall(r"[st]context=\w+:\w+:(\w+)", line) + re.findall(r"tclass=(\w+)", line)
        if re.search(r"avc: +denied|type=1401", line) and not DEBIANS_OWN.fullmatch(
            " ".join(names)
        ):
            found.append(line)
    return found


@pytest.fixture(autouse=True)
def enforcing(files, policy):
    files.append("/etc/selinux/default/seusers", "student2:user_u:s0\nstudent3:user_u:s0\n")
    policy.write(Path("/src/etc/examples/student.conf").read_text())
    run("gpasswd -d student3 students; install -d -g crontab -m 1730 /var/spool/cron/crontabs").ok()
    # The clean-up after each test makes these anew.
    run("restorecon -RF /etc/{passwd,shadow,group,gshadow,sandlock.conf} /home /var/spool").ok()
    run("chcon -R -u user_u /home/student[23]").ok()
    assert run("getenforce").ok() == "Enforcing"
    denials()
    yield
    assert denials() == []


def from_file(user, start):
    """Calls start(), which has the account run ~/job, and returns what that printed."""
    output = Path(f"/home/{user}/out")
    ssh(user, f"echo '({REPORT}) > out.new 2>&1; mv out.new out' > job").ok()
    start()
    wait_until(output.exists, "the job", 120)
    return output.read_text()


def at_a_console(files, user):
    ssh(user, "echo '. ./job; exit' > .bash_profile").ok()
    getty = f"systemd-run --wait --collect /sbin/agetty --autologin {user} tty2 linux"
    return from_file(user, lambda: run(getty).ok())


def from_cron(files, user):
    ssh(user, "printf 'MAILTO=\"\"\\n@reboot sh job\\n' | crontab -").ok()
    Path("/run/crond.reboot").unlink(missing_ok=True)
    try:
        return from_file(user, lambda: run("systemctl start cron").ok())
    finally:
        run(f"systemctl stop cron; crontab -u {user} -r").ok()


def by_su_from_a_login(files, user):
    run("chpasswd", input=f"{user}:{OLD}\n").ok()
    shell = login(USERS.get(user, (None, user))[1])
    shell.sendline(f"su - {user} -c '{REPORT}'")
    shell.expect("Password: ")
    shell.sendline(OLD)
    return shell.prompt().ok()


WAYS = {
    "command": lambda _, user: ssh(user, REPORT).ok(),
    "shell": lambda _, user: login(user).run(REPORT).ok(),
    "su": by_su_from_a_login,
    "su-by-root": lambda _, user: su(user, REPORT, "-").ok(),
    "login": at_a_console,
    "cron": from_cron,
}


@both_users
@pytest.mark.parametrize("way", WAYS)
def test_a_login_is_confined_and_has_the_context_of_a_free_one(files, way, user):
    selinux_user, free_user = USERS[user]
    confined, free = (WAYS[way](files, name).strip().splitlines() for name in (user, free_user))
    assert confined[1].split() == ["NoNewPrivs:", "1"] and free[1].split() == ["NoNewPrivs:", "0"]
    assert confined[2].split() == ["MemTotal:", "1048576", "kB"] != free[2].split()
    assert (confined[0], confined[3]) == (free[0], free[3])
    assert way == "su-by-root" or confined[0].startswith(f"{selinux_user}:")


@both_users
def test_sftp(user):
    run(
        f"sftp -s /usr/lib/openssh/sftp-server -b - {user}@lab",
        input="put /etc/hostname\nget hostname /srv/back\n",
    ).ok()
    assert Path("/srv/back").read_text() == "lab\n"


@pytest.mark.parametrize("place", ["before", "after"])
def test_the_line_may_stand_on_either_side_of_pam_selinux(files, pam, place):
    pam.replace()
    stack, ours = Path("/etc/pam.d/sshd").read_text(), "session required pam_sandlock.so\n"
    files.write("/etc/pam.d/sshd", ours + stack if place == "before" else stack + ours)
    assert ssh("student2", "id -Z; nproc; echo $SANDLOCK").ok().startswith("user_u:user_r:user_t:")
    assert ssh("student2", "grep -c 'NoNewPrivs:.1' /proc/self/status").ok() == "1"


def domain_of(process):
    return Path(f"/proc/{process.pid}/attr/current").read_text().split(":")[2]


@pytest.mark.parametrize(
    "user, cgroup", [("student1", "auto"), ("student2", "auto"), ("student2", "off")]
)
def test_the_budget_binds_and_the_commands_answer(policy, user, cgroup):
    policy.confine(cgroup=cgroup, max_memory="64M", max_processes=12, max_cpu=50, max_terminals=4)
    shell = login(user)
    assert shell.run("python3 -c 'bytearray(8 << 20)'").status == 0
    assert re.search("MemoryError|Killed", shell.run("python3 -c 'b\"x\" * (200 << 20)'").out)
    assert "max_memory" in shell.run("sandlock history").ok()
    assert user in shell.run("sandlock status").ok()
    assert "max_memory" in shell.run("sandlock explain").ok()
    assert shell.run("script -qec tty /dev/null").ok().startswith("/dev/pts/")
    assert shell.run("sandlock run --timeout 60s -- echo nested").ok() == "nested"
    status = sandlock_json("status", user)
    assert status["mode"] == ("cgroup" if IN_CGROUP and cgroup == "auto" else "supervisor")
    assert {domain_of(p) for p in supervisors()} == {"sandlock_supervisor_t"}
    for command in (["pause", user], ["resume", user], ["reload"], ["stop", user]):
        sandlock(*command).ok()
    wait_until(lambda: not supervisors(), "the supervisor to end")


def test_staff_u_and_its_sudo(files):
    files.append("/etc/selinux/default/seusers", "student1:staff_u:s0\nstaff1:staff_u:s0\n")
    files.write("/etc/sudoers.d/test", "staff1 ALL=(ALL) NOPASSWD: ALL\n", 0o440)
    run("chcon -R -u staff_u /home/student1 /home/staff1; restorecon -R /etc/sudoers.d").ok()
    for said in (ssh("student1", REPORT), ssh("staff1", f"sudo -i -u student1 sh -c '{REPORT}'")):
        assert said.ok().startswith("staff_u:staff_r:staff_t:") and "NoNewPrivs:\t1" in said.out


def test_programs_with_domains_of_their_own_still_enter_them():
    line = "tmux new -d 'id -Z > inside; tmux wait -S done' \\; wait done; cat inside; "
    line += "ssh-agent sh -c 'cat /proc/$SSH_AGENT_PID/attr/current'"
    assert ssh("student2", line).ok() == ssh("student3", line).ok()


@both_users
def test_passwd_and_crontab(user):
    run("chpasswd", input=f"{user}:{OLD}\n").ok()
    shell = login(user)
    shell.sendline("passwd")
    for prompt, answer in (("Current", OLD), ("New", NEW), ("Retype new", NEW)):
        shell.expect(f"{prompt} password: ")
        shell.sendline(answer)
    assert "updated successfully" in shell.prompt().ok()
    assert "shadow_t" in run("stat -c %C /etc/shadow").ok()
    line = "echo '0 0 1 1 * true' > table; crontab table; crontab -l > back; crontab -r; cat back"
    assert shell.run(line).ok() == "0 0 1 1 * true"
    assert {domain_of(p) for p in named("sandlock-broker")} == {"sandlock_broker_t"}


@both_users
def test_a_private_network_and_address_rules(files, policy, user):
    with campus_network(files):
        policy.confine(network="private", net_allow=[MIRROR], fs_base="full", fs_writable=["~"])
        shell = login(user)
        outcomes = {f"{MIRROR}:8001": OK, f"udp:{MIRROR}:8001": OK, f"{OTHER}:8001": REFUSED}
        reaches(lambda line: ssh(user, line), outcomes)
        assert shell.run("id -Z").ok().startswith(USERS[user][0])
        assert {domain_of(p) for p in named("pas")} == {"sandlock_relay_t"}
        assert {domain_of(p) for p in named("sandlock-fire")} == {"sandlock_firewall_t"}


@both_users
@pytest.mark.parametrize("cap", [{}, {"max_disk": "16M"}], ids=["folder", "image"])
def test_a_workspace(policy, user, cap):
    course = make_workdir()
    policy.confine(workdir=course, fs_base="full", fs_writable=["~"], **cap)
    line = f"cd {course}; echo more >> task.txt; mkdir d; cp /bin/true d; d/true && cat task.txt"
    assert ssh(user, line).ok() == "the task\nmore"
    assert ssh(user, f"cd {course}; rm task.txt; ls").ok() == "d"
    assert Path(course, "task.txt").read_text() == "the task\n"
    assert "task.txt" in sandlock("workspace", user, "--diff").out


@pytest.mark.parametrize("kind", ["folder", "squashfs"])
def test_an_image_needs_no_labels(policy, kind):
    policy.confine(root=pack(make_system(), kind), fs_base="full", fs_writable=["~"])
    said = ssh("student2", "cat /etc/release /proc/self/attr/current").ok()
    assert said.startswith("first\nuser_u:user_r:user_t:")


def test_a_run_by_root_and_by_a_free_account():
    walls = ["--max-memory=64M", "--private-tmp=8M", "--network=none", "--fs-writable=/tmp"]
    line = ["--", "sh", "-c", "touch /tmp/x && head -1 /proc/meminfo"]
    assert "65536" in sandlock("run", "--user=student1", *walls, *line, cwd="/").ok()
    assert "65536" in ssh("staff1", f"sandlock run {' '.join(walls)} -- head -1 /proc/meminfo").ok()


def test_user_u_may_not_mount_so_its_runs_have_only_the_other_walls():
    ssh("student3", "sandlock run --private-tmp=8M true").fails(
        "SELinux lets this account mount nothing"
    )
    ssh("student3", "sandlock run --fs-writable=/tmp -- touch here").fails("Permission denied")
    ssh("student3", "sandlock run --fs-writable=. -- touch here").ok()
    ssh("student3", "sandlock run --max-memory=32M -- python3 -c 'b\"x\" * 10**8'").fails(
        "max_memory"
    )
    assert all("scontext=user_u:user_r:user_t:" in line for line in denials())


def test_the_walls_of_an_exam(policy):
    secret = Path(make_workdir(), "task.txt")
    walls = {"network": "none", "max_terminals": 4, "fs_noexec": True, "hide_processes": True}
    policy.confine(
        fs_base="full", fs_writable=["~"], fs_readable=["/srv"], fs_denied=[secret], **walls
    )
    shell = login("student1")
    assert shell.run("id -Z").ok().startswith("unconfined_u:unconfined_r:unconfined_t:")
    shell.run(f"cat {secret}").fails("Permission denied")
    assert login("student2").run("id -Z").ok().startswith("user_u:user_r:user_t:")


def test_containers(policy):
    policy.confine(fs_base="full", fs_writable=["~"], max_memory="256M", allow=["containers"])
    line = "unshare -rm sh -c 'mount -t tmpfs none /tmp && echo in > /tmp/x && cat /tmp/x'"
    assert ssh("student1", line).ok() == "in"
    assert levels("SELinux user may mount") == {"note"}


def test_a_manager_inside_a_sandbox(policy):
    policy.confine(not_after=local_time(3600), managers=["student2"])
    hold("student1")
    ssh("student2", "sandlock status student1 && sandlock extend student1 1m").ok()
    assert sandlock_json("explain", "student1")["extensions"][0]["by"] == "student2"


def test_a_reused_uid_is_cleared_at_its_login():
    ssh("student1", "true").ok()
    run("sed -i s/^student1:/newcomer:/ /etc/passwd /etc/shadow").ok()
    ssh("newcomer", "true").ok()
    uid = pwd.getpwnam("newcomer").pw_uid
    assert "newcomer" in str(Path(f"/var/lib/sandlock/.uids/{uid}").readlink())


def test_useradd_and_userdel_run_the_hook_from_their_own_domain():
    """A service or a package's script starts them in useradd_t."""
    hold("student1")
    uid = pwd.getpwnam("student1").pw_uid
    for command in ("userdel --force student1", f"useradd --no-create-home --uid {uid} newcomer"):
        run(f"systemd-run --wait --collect {command}").ok()
    wait_until(lambda: not supervisors(), "the deleted account's sandbox to end")


def test_a_login_without_the_base_is_refused_by_name(policy):
    walls = {"fs_readable": ["/usr", "/etc"], "fs_writable": ["~", "/dev"]}
    policy.confine(**walls, fs_base=False)
    ssh("student2", "true").fails("under SELinux no login can start with fs_base = false")
    with following("under SELinux no login can start", "set it to true"):
        policy.confine(**walls, fs_base=True)
    ssh("student2", "true").ok()


def test_files_that_have_lost_their_labels_and_a_missing_module():
    """In one test, since the guest takes long to compile a policy."""
    programs = Path(shutil.which("sandlock")).parents[1] / "libexec/sandlock"
    run([programs / "selinux-module", "remove"], timeout=600).ok()
    with following("SELinux policy module is missing", "run `{}/selinux-module install`") as (at,):
        assert levels("SELinux policy module") == {"problem"}
        # sshd may not run the programs at all. Root's su runs them, but in its own domain.
        ssh("student1", "true").fails(CAUSE)
        su("student1", "true").fails(CAUSE)
        ssh("root", "true").ok()
        run(f"{at}/selinux-module install", timeout=600).ok()
    denials()
    ssh("student1", "true").ok()
    run(["chcon", "-t", "bin_t", programs / "sandlock-helper"]).ok()
    assert levels("sandlock-helper lacks its label") == {"problem"}
    ssh("student1", "true").fails(CAUSE)
    run("setenforce 0").ok()
    assert levels("sandlock-helper lacks its label") == {"warning"}
    ssh("student1", "true").ok()
    run(["restorecon", programs / "sandlock-helper"]).ok()
    run("setenforce 1; sandlock stop student1").ok()
    denials()
    assert levels("SELinux policy module") == {"ok"}


def test_another_state_dir(policy):
    Path("/srv/state").mkdir()
    policy.write(f'state_dir = "/srv/state";\n{policy.path.read_text()}')
    with following(
        "/srv/state lacks its label", "run `semanage fcontext -a -e {} {} && restorecon -R {}`"
    ) as (usual, ours, again):
        run(f"semanage fcontext -a -e {usual} {ours} && restorecon -R {again}", timeout=600).ok()
    assert "login" in ssh("student2", "sandlock history").ok()
