"""fs_readable, fs_writable, fs_base, fs_denied and private_tmp."""

import os
from pathlib import Path

import pytest
from support import run, sandlock, ssh, ssh_argv, start, su, wait_until
from support.walls import CHROOT, CONTAINER, as_student, expect, hold, python, way_in

HOME = "/home/student1"


@pytest.fixture(autouse=True)
def tree():
    """Modes allow student1 all of it, so that only the walls can say no."""
    run(
        "cd /srv && mkdir -p read/sub write/sub closed && "
        "for d in read read/sub write write/sub closed; do echo text > $d/file; done && "
        "cp /bin/true read/ && cp /bin/true closed/ && chown -R student1: read write closed"
    ).ok()


@pytest.fixture(params=["ssh", "su", "run", "container", "run-without-namespaces"])
def way(request):
    return request.param


@pytest.fixture
def confine(way, policy, sshd):
    return way_in(way, policy, sshd)


def has_namespace(way):
    return way in ("ssh", "su", "run")


def writes(folder):
    return [
        f"open('{folder}/file', 'a')",
        f"open('{folder}/new', 'w')",
        f"os.truncate('{folder}/file', 1)",
        f"os.mkdir('{folder}/dir')",
        f"os.symlink('file', '{folder}/link')",
        f"os.mkfifo('{folder}/fifo')",
        f"os.unlink('{folder}/sub/file')",
    ]


def test_the_allow_list(confine, way):
    refusal = "EROFS" if has_namespace(way) else "EACCES"
    expect(
        confine(fs_readable=["/srv/read"], fs_writable=["/srv/write"]),
        {
            "open('/srv/read/sub/file')": "ok",
            "os.listdir('/srv/read')": "ok",
            "os.posix_spawn('/srv/read/true', ['true'], {})": "ok",
            "open('/srv/closed/file')": "EACCES",
            "open('/srv/read/../closed/file')": "EACCES",
            "os.listdir('/srv')": "EACCES",
            "os.posix_spawn('/srv/closed/true', ['true'], {})": "EACCES",
            **dict.fromkeys(writes("/srv/write"), "ok"),
            **dict.fromkeys(writes("/srv/read"), refusal),
        },
    )


@pytest.mark.parametrize("way", ["ssh", "run"])
def test_modes_and_times_change_only_where_it_is_writable(confine):
    calls = ["os.chmod('%s', 0o777)", "os.utime('%s', (0, 0))", "os.setxattr('%s', 'user.a', b'')"]
    outcomes = {"write": "ok", "read": "EROFS", "closed": "EACCES"}
    expect(
        confine(fs_readable=["/srv/read"], fs_writable=["/srv/write"]),
        {call % f"/srv/{name}/file": outcomes[name] for call in calls for name in outcomes},
    )


def test_a_read_only_root_and_a_single_writable_file(policy):
    policy.confine(fs_readable=["/"], fs_writable=["/srv/write/file"])
    outcomes = {"open('/srv/write/file', 'w')": "ok", "open('/srv/write/new', 'w')": "EROFS"}
    expect(as_student, {"open('/srv/closed/file')": "ok", **outcomes})


def test_what_the_host_mounted_read_only_stays_so(policy):
    run("mount --bind -o ro /srv/write/sub /srv/write/sub").ok()
    policy.confine(fs_writable=["/srv/write"])
    expect(as_student, {"os.mkdir('/srv/write/a')": "ok", "os.mkdir('/srv/write/sub/a')": "EROFS"})


def test_everyday_things_work(confine):
    shell = confine(fs_writable=["~", "~/nested"])
    run("mkdir nested", user="student1").ok()
    work = [
        "os.chdir(os.environ['HOME']); os.makedirs('a/b'); open('a/file', 'w')",
        "os.link('a/file', 'a/b/link')",
        "os.rename('a/b', 'nested/b')",
        "os.close(os.open(os.ttyname(os.openpty()[1]), os.O_RDWR))",
        "import multiprocessing; multiprocessing.Semaphore()",
        "open('/dev/urandom', 'rb').read(1); open('/dev/null', 'w')",
        "open('/proc/thread-self/comm', 'w').write('renamed')",
        "import pwd; pwd.getpwnam('student2'); gethostbyname('localhost')",
    ]
    expect(shell, dict.fromkeys(work, "ok"))
    line = "echo a | cat /dev/stdin <(echo b); sh -c 'sh -c \"head -1 /proc/self/status\"'"
    assert shell(line).ok().split() == ["a", "b", "Name:", "head"]


def test_a_debugger_can_set_breakpoints(policy):
    policy.confine(fs_writable=["~"])
    line = "gdb -batch -ex 'set breakpoint pending on' -ex 'break exit' -ex run /bin/true"
    assert "Breakpoint 1, " in as_student(line).ok()


def test_syslog_is_reachable_and_other_sockets_are_not(policy, syslog):
    if int(run(python("import ctypes; print(ctypes.CDLL(None).syscall(444, 0, 0, 1))")).ok()) < 9:
        pytest.skip("Landlock governs pathname sockets from ABI 9")
    serve = "import socket, sys; s = socket.socket(socket.AF_UNIX); s.bind(sys.argv[1]); s.listen()"
    for folder in ("read", "write"):
        start(python(f"{serve}; print(); input()", f"/srv/{folder}/s"), "student1").read_line()
    policy.confine(fs_readable=["/srv/read"], fs_writable=["/srv/write"])
    connect = "socket(AF_UNIX).connect('/srv/%s/s')"
    expect(as_student, {connect % "read": "EACCES", connect % "write": "ok"})
    as_student("logger from-the-inside").ok()
    syslog.wait("from-the-inside")


def test_without_fs_base_only_the_list_counts():
    flags = ["run", "-r", "/usr", "-r", "/lib"]
    sandlock(*flags, "--", "cat", "/etc/passwd", user="student1").ok()
    result = sandlock(*flags, "--fs-base=false", "--", "cat", "/etc/passwd", user="student1")
    assert result.status == 1 and "Permission denied" in result.err


def test_a_missing_path_is_a_warning(policy, syslog):
    policy.confine(fs_readable=["/srv/gone", "/srv/read"])
    assert as_student("cat /srv/read/file").ok() == "text"
    syslog.wait("fs_readable: /srv/gone .*No such file")


@pytest.mark.parametrize(
    "setup, rule",
    [
        ("runuser -u student1 -- ln -s /srv/closed link", "~/link"),
        ("runuser -u student1 -- ln -s /srv link", "~/link/closed"),
        ("ln -s /srv/closed link", "~/link"),
        ("mkdir roots && ln -s /srv/closed roots/link", "~/roots/link"),
        ("runuser -u student2 -- ln -s /srv/closed /tmp/link", "/tmp/link"),
        (f"ln -s /srv/closed link && ln -s {HOME}/link /srv/link", "/srv/link"),
    ],
    ids=["own", "on-the-way", "roots-in-home", "in-a-movable-folder", "in-tmp", "behind-roots"],
)
def test_a_link_that_the_user_controls_widens_nothing(policy, syslog, setup, rule):
    policy.confine()
    run(setup, cwd=HOME).ok()
    policy.confine(fs_writable=["~", rule])
    expect(as_student, {"open('/srv/closed/file')": "EACCES", "open('new', 'w')": "ok"})
    # Under systemd the kernel itself does not follow another account's link in /tmp.
    protected = rule == "/tmp/link" and run("sysctl -n fs.protected_symlinks").ok() == "1"
    cause = "/tmp/link .*Permission denied"
    syslog.wait(cause if protected else "symbolic link that the account controls")


def test_the_administrators_links_are_followed(policy):
    run("ln -s write /srv/relative && ln -s /srv/relative /srv/absolute").ok()
    policy.confine(fs_writable=["/srv/absolute/sub"])
    expect(
        as_student, {"open('/srv/write/sub/new', 'w')": "ok", "open('/srv/write/file')": "ENOENT"}
    )


def test_paths_are_looked_up_with_the_users_rights(policy, syslog):
    run("mkdir -p -m 700 /srv/locked && mkdir /srv/locked/inner").ok()
    policy.confine(fs_readable=["/srv/locked/inner"])
    as_student("true").ok()
    syslog.wait("/srv/locked/inner .*Permission denied")


def test_sftp_obeys_the_list(policy):
    policy.confine(fs_writable=["/srv/write"])
    sftp = ["sftp", "-b-", "student1@lab"]
    run(sftp, input="put /etc/passwd /srv/write/\nget /srv/write/file /tmp/\n").ok()
    assert "not found" in run(sftp, input="get /srv/closed/file /tmp/closed\n").err
    assert "Permission denied" in run(sftp, input="put /etc/passwd /srv/closed/\n").err
    assert os.listdir("/tmp") == ["file"] and not os.path.exists("/srv/closed/passwd")


def test_run_allows_a_script_its_interpreter_and_its_streams(files):
    run("install -D /bin/dash /srv/tools/shell").ok()
    files.write("/srv/closed/job", "#!/usr/bin/env shell\necho done > /dev/stdout\n", 0o755)
    line = "PATH=/srv/tools:$PATH; sandlock run -r /usr -- ./job > out; cat out"
    assert run(line, user="student1", cwd="/srv/closed").ok() == "done"


def test_roots_run_cannot_write_kernel_settings():
    def shell(line):
        return sandlock("run", "-r", "/usr", "--", "sh", "-c", line)

    opens = "os.open('/proc/%s', os.O_WRONLY)"
    expect(shell, {opens % "self/comm": "ok", opens % "sys/kernel/hostname": "EROFS"})


def test_a_kernel_without_landlock_is_refused_by_name(policy, sshd):
    old = sshd(wrapper=["nolandlock"])
    policy.confine(fs_writable=["~"])
    assert "cannot enforce fs_writable" in as_student("true", old).text
    policy.confine(fs_writable=["~"], best_effort=["fs_writable"])
    as_student("touch new /srv/closed/new", old).ok()


def test_a_nested_run_narrows_the_list_and_refuses_mounts(policy):
    policy.confine(fs_readable=["/srv"])
    expect(
        lambda line: as_student(f"sandlock run -r /srv/read -- {line}"),
        {"open('/srv/read/file')": "ok", "open('/srv/write/file')": "EACCES"},
    )
    for flag in ("private-tmp=8M", "fs-denied=/srv", "num-cpus=1", "workdir=/srv"):
        result = as_student(f"sandlock run --{flag} -- true")
        assert result.status == 125 and flag.split("=")[0].replace("-", "_") in result.err


@pytest.mark.parametrize("way", ["ssh", "run"])
@pytest.mark.parametrize("allowed", [{}, {"fs_writable": ["/srv"]}], ids=["alone", "in-a-list"])
def test_fs_denied(confine, allowed):
    expect(
        confine(fs_denied=["/srv/write/sub", "/srv/write/sub/file", "/srv/read/file"], **allowed),
        {
            "open('/srv/write/file', 'a')": "ok",
            "open('/srv/write/sub/file')": "EACCES",
            "os.listdir('/srv/write/sub')": "EACCES",
            "os.chmod('/srv/write/sub', 0o777)": "EROFS",
            "os.rename('/srv/write/sub', '/srv/write/moved')": "EBUSY",
            "open('/srv/read/file')": "EACCES",
            "open('/srv/read/file', 'w')": "EACCES",
            "os.link('/srv/read/file', '/srv/read/link')": "EXDEV",
        },
    )
    assert Path("/srv/write/sub/file").read_text() == "text\n"


def test_a_denied_path_cannot_be_moved_or_locked_out_of_the_way(policy):
    run("mkdir -p a/secret other && echo text > a/secret/file", user="student1").ok()
    policy.confine(fs_denied=["~/a/secret"])
    expect(as_student, {"os.rename('a', 'b')": "EBUSY", "os.rename('other', 'c')": "ok"})
    as_student("chmod 0 a").ok()
    expect(as_student, {"os.chmod('a', 0o700)": "ok", "open('a/secret/file')": "EACCES"})


def test_a_denied_path_may_lead_through_roots_link_to_a_closed_folder(policy):
    run("mkdir -m 700 /srv/locked && touch /srv/locked/key && ln -s /srv /srv/alias").ok()
    policy.confine(fs_denied=["/srv/alias/locked/key"])
    login = hold("student1")
    os.chmod("/srv/locked", 0o755)
    expect(as_student, {"os.listdir('/srv/locked')": "ok", "open('/srv/locked/key')": "EACCES"})
    login.finish().ok()


def test_a_denied_path_is_not_reached_through_another_process(policy):
    outside = start("echo; exec sleep 600", user="student1")
    outside.read_line()
    through = f"open('/proc/{outside.pid}/root/srv/closed/file')"
    policy.confine()
    expect(as_student, {through: "ok"})
    policy.confine(fs_denied=["/srv/closed"])
    expect(as_student, {through: "EACCES"})


def test_a_users_link_can_close_their_own_files_but_not_the_systems(policy):
    policy.confine(fs_denied=["~/link"])
    run("ln -s /srv/closed link", user="student1").ok()
    expect(as_student, {"open('/srv/closed/file')": "EACCES"})
    run("ln -sfn /etc/security link", user="student1").ok()
    assert f"fs_denied: cannot close {HOME}/link" in as_student("true").text


def test_a_users_link_on_the_way_to_a_denied_path_stays_put(policy):
    run(
        "mkdir -p dot/keys && touch dot/keys/id && ln -s ../student1/dot/keys keys", user="student1"
    ).ok()
    run("ln -s dot other", user="student1").ok()
    policy.confine(fs_denied=["~/keys"])
    outcomes = {
        "open('keys/id')": "EACCES",
        "open('dot/keys/id')": "EACCES",
        "os.rename('keys', 'moved')": "EBUSY",
        "os.unlink('keys')": "EBUSY",
        "os.rename('dot', 'moved')": "EBUSY",
        "os.rename('other', 'moved')": "ok",
        "open('dot/new', 'w')": "ok",
    }
    expect(as_student, outcomes)


def test_a_winding_link_makes_no_more_mounts_than_a_straight_one(policy):
    def mounts(turns):
        run(f"mkdir -p a/b/c t; ln -sfn {'a/b/c/../../../' * turns}t link", user="student1").ok()
        return as_student("wc -l < /proc/self/mountinfo").ok()

    policy.confine(fs_denied=["~/link"])
    assert mounts(1) == mounts(8)


def test_a_users_link_in_a_denied_folder_does_not_refuse_the_login(policy):
    run("mkdir closed && ln -s /etc/passwd closed/link", user="student1").ok()
    policy.confine(fs_denied=["~/closed/link", "~/closed"])
    expect(as_student, {"open('closed/link')": "EACCES", "open('/etc/passwd')": "ok"})


def test_a_run_can_be_denied_the_file_behind_its_input():
    line = "sandlock run --fs-denied {} -- cat /srv/closed/file < /srv/closed/file"
    run(line.format("/var/log"), user="student1").ok()
    assert "Permission denied" in run(line.format("/dev/stdin"), user="student1").err


def test_a_missing_denied_path_behind_a_users_link_is_only_a_warning(policy, syslog):
    run("mkdir -p dot/config && ln -s dot/config .config", user="student1").ok()
    policy.confine(fs_denied=["~/.config/rclone"])
    assert as_student("echo in").ok() == "in"
    syslog.wait("rclone does not exist")


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("link", ["/srv/links/out", "/srv/l"])
def test_a_denied_link_through_a_denied_folder_closes_its_target(policy, link, order):
    run("mkdir /srv/links && ln -s /srv/closed /srv/links/out && ln -s links/out /srv/l").ok()
    policy.confine(fs_denied=["/srv/links", link, "/srv/closed/file"][::order])
    outcomes = {"os.listdir('/srv/closed')": "EACCES", "os.listdir('/srv/links')": "EACCES"}
    expect(as_student, {**outcomes, "os.listdir('/srv')": "ok"})


TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm")


def test_private_tmp_is_one_for_each_user(policy):
    policy.confine(private_tmp="8M", fs_writable=["~"])
    listing = f"find {' '.join(TEMPORARY)} -type f"
    run("touch /tmp/hosts").ok()
    first = hold("student1", "touch /tmp/a /var/tmp/b /dev/shm/c")
    assert as_student(listing).ok().split() == ["/tmp/a", "/var/tmp/b", "/dev/shm/c"]
    assert ssh("student2", listing).ok() == ""
    assert run(listing).ok() == "/tmp/hosts"
    first.finish().ok()
    wait_until(lambda: as_student(listing).ok() == "", "it to go with the sandbox")


@pytest.mark.parametrize("way", ["ssh", "run"])
def test_the_three_folders_share_one_cap(confine):
    fill = "open('%s/file', 'wb', 0).write(bytes(3 << 20))"
    outcomes = {fill % folder: "ok" for folder in TEMPORARY}
    expect(confine(private_tmp="8M"), {**outcomes, "open('/tmp/a', 'wb', 0).write(b'x')": "ENOSPC"})


def test_a_full_tmp_is_only_its_owners_problem_and_can_be_raised(policy):
    policy.confine(private_tmp="4M")
    hold("student1", "! head -c 9M /dev/zero > /tmp/full")
    write = "open('/tmp/new', 'wb', 0).write(b'x')"
    expect(as_student, {write: "ENOSPC", "[open(f'/tmp/{n}', 'w') for n in range(9999)]": "ENOSPC"})
    expect(lambda line: ssh("student2", line), {write: "ok"})
    policy.confine(private_tmp="1M")
    assert "private_tmp: cannot change its size to 1M" in as_student("true").text
    policy.confine(private_tmp="16M")
    expect(as_student, {write: "ok", "open('/tmp/full')": "ok"})


def test_tmux_attaches_from_a_second_login_under_a_changed_policy(policy):
    policy.confine(private_tmp="8M", fs_writable=["~", "/srv/write"])
    as_student("tmux new-session -d -s work").ok()
    policy.confine(private_tmp="8M", fs_writable=["~"])
    assert as_student("tmux list-sessions -F '#S'").ok() == "work"
    expect(as_student, {"open('/srv/write/file')": "EACCES"})


def test_agent_forwarding_works(policy):
    policy.confine(private_tmp="8M", fs_writable=["~"])
    run("ssh-keygen -q -t ed25519 -N '' -C forwarded -f /srv/key").ok()
    client = " ".join(ssh_argv("student1", "ssh-add -l", "-A"))
    assert "forwarded" in run(["ssh-agent", "sh", "-c", f"ssh-add -q /srv/key && {client}"]).ok()


def test_paths_named_inside_tmp_show_through_the_private_one(files):
    files.write("/tmp/job/run", "#!/bin/sh\nfind /tmp -type f | sort\n", 0o755)
    files.write("/tmp/data/input", "")
    files.write("/tmp/other", "")
    result = sandlock("run", "--private-tmp=8M", "-r", "/tmp/data", "/tmp/job/run", user="student1")
    assert result.ok().split() == ["/tmp/data/input", "/tmp/job/run"]


def test_su_says_when_the_working_directory_is_not_in_the_sandbox(policy):
    policy.confine(private_tmp="8M")
    os.mkdir("/tmp/build")
    lost, kept = (su("student1", "pwd", cwd=folder) for folder in ("/tmp/build", "/srv"))
    assert lost.ok() == "/" and "/tmp/build, cannot be entered" in lost.err
    assert (kept.ok(), kept.err) == ("/srv", "")


@pytest.mark.parametrize("out", ["/var/tmp/data/out", "/srv/link"])
def test_a_readable_path_in_a_private_folder_stays_read_only(policy, out):
    run("mkdir -p /var/tmp/data/out && touch /var/tmp/data/file && chmod -R 777 /var/tmp/data").ok()
    os.symlink("/var/tmp/data/out", "/srv/link")
    policy.confine(fs_readable=["/var/tmp/data"], fs_writable=[out], private_tmp="8M")
    outcomes = {
        "open('/var/tmp/data/file')": "ok",
        "open('/var/tmp/data/file', 'a')": "EROFS",
        "open('/var/tmp/data/new', 'w')": "EROFS",
        "open('/var/tmp/data/out/new', 'w')": "ok",
        "open('/var/tmp/new', 'w')": "ok",
    }
    expect(as_student, outcomes)


@pytest.mark.parametrize("wrapper", [CONTAINER, CHROOT], ids=["container", "chroot"])
def test_run_names_what_it_cannot_have_without_a_namespace(wrapper):
    result = run([*wrapper, "sandlock", "run", "--private-tmp=8M", "--", "true"])
    assert result.status == 125 and "cannot enforce private_tmp" in result.err


def test_consoles_are_open_to_a_login_and_other_devices_are_not(policy):
    policy.confine(fs_writable=["~"])
    outcomes = {"tty7": "ok", "ttyS1": "ok", "ttyUSB0": "EACCES", "video0": "EACCES"}
    run(f"for name in {' '.join(outcomes)}; do cp -a null $name; done", cwd="/dev").ok()
    try:
        expect(as_student, {f"open('/dev/{name}', 'rb+')": outcomes[name] for name in outcomes})
    finally:
        run(["rm", *outcomes], cwd="/dev").ok()
