"""One session line confines every way in, and nothing but the user's work."""

import os
import socket
from pathlib import Path

import pytest
from support import login, processes, run, ssh, ssh_argv, start, su, supervisors, wait_until
from support.hosts import HOSTS, MARK, PROBE, confined, probe
from support.processes import Process
from support.stored_policy import wait_for_the_stored_policy

SESSION_LINE = "session required pam_sandlock.so"
EXTERNAL_SFTP = "Subsystem sftp /usr/lib/openssh/sftp-server"


@pytest.fixture(autouse=True)
def marked_policy(policy):
    policy.confine(max_open_files=MARK)


@pytest.mark.parametrize("host", HOSTS)
def test_a_matched_account_is_confined(files, host):
    assert confined(HOSTS[host](files, "student1", PROBE).ok())


@pytest.mark.parametrize("host", HOSTS)
def test_an_unmatched_account_is_not(files, host):
    assert not confined(HOSTS[host](files, "staff1", PROBE).ok())


@pytest.mark.parametrize("host", HOSTS)
def test_every_host_works_behind_file_walls_and_under_a_budget(files, policy, host):
    files.write("/mnt/closed", "secret")
    policy.confine(
        max_processes=12, max_memory="128M", fs_writable=["~", "/tmp"], fs_readable=["/srv"]
    )
    line = "cat /mnt/closed; /usr/local/bin/forks fill 100 < /dev/null"
    text = HOSTS[host](files, "student1", line).text
    assert "/mnt/closed: Permission denied" in text
    assert any(f"{total} EAGAIN" in text for total in range(9, 13)), text


def test_an_interactive_login_is_confined():
    assert confined(login("student1").run(PROBE).ok())


def test_an_unmatched_account_starts_no_process_and_keeps_its_limits(pam):
    line = "cat /proc/self/limits; grep -E '^(Cap|NoNew|Seccomp|Sig(Blk|Ign))' /proc/self/status"
    wait_for_the_stored_policy()
    traced = run(["strace", "-f", "-e", "trace=execve", "su", "staff1", "-c", line], cwd="/")
    assert "/bin/bash" in traced.err and "sandlock" not in traced.err
    assert not supervisors() and not Path("/run/sandlock").exists()
    pam.replace()
    assert traced.ok() == su("staff1", line).ok()


def test_each_channel_of_a_connection_is_confined():
    shared = ("-S", "/run/master")
    master = start(ssh_argv("student1", None, "-M", "-N", *shared))
    wait_until(Path("/run/master").exists, "the shared connection")
    channels = [start(ssh_argv("student1", f"echo in; read; {PROBE}", *shared)) for _ in range(5)]
    assert [channel.read_line() for channel in channels] == ["in"] * 5
    assert len({shell.parent for shell in processes("student1", "bash")}) == 1
    assert all(confined(channel.finish("\n").ok()) for channel in channels)
    assert confined(login("student1", *shared).run(PROBE).ok())
    run(ssh_argv("student1", None, "-O", "exit", *shared)).ok()
    master.finish()


def test_concurrent_logins_are_all_confined():
    users = ["student1", "student2", "student3"] * 8
    jobs = [start(ssh_argv(user, PROBE)) for user in users]
    assert all(confined(job.finish().ok()) for job in jobs)


@pytest.mark.parametrize("hook", [".ssh/rc", ".bashrc"])
def test_start_up_files_are_confined(files, hook):
    files.write(f"/home/student1/{hook}", f"{PROBE} > /tmp/seen\n", owner="student1")
    ssh("student1", "true").ok()
    assert confined(Path("/tmp/seen").read_text())


@pytest.mark.parametrize(
    "tool", ["scp", "scp -O", "rsync"], ids=["scp", "scp-old-protocol", "rsync"]
)
def test_copies_arrive_intact_and_obey_the_policy(policy, files, tool):
    # Missing paths earn a warning, which must stay out of the stream.
    policy.confine(fs_writable=["~", "/no/such/folder"])
    data = files.write("/srv/data", os.urandom(3 << 20))
    run(f"{tool} {data} student1@lab:copy && {tool} student1@lab:copy /srv/back").ok()
    assert Path("/srv/back").read_bytes() == data.read_bytes()
    denied = run(f"{tool} student1@lab:{data} /srv/stolen")
    # scp's sftp mode words every failed lookup as a missing file.
    assert denied.status != 0
    assert ("No such file" if tool == "scp" else "Permission denied") in denied.err
    run(f"{tool} staff1@lab:{data} /srv/fetched").ok()


def sftp_server(user, option):
    """Opens an sftp session, and returns it with the process that serves it."""
    session = start(["sftp", option, "-b", "-", f"{user}@lab"])
    session.send_line("@pwd")
    assert session.read_line().startswith("Remote working directory")
    owned = [process for process in processes(user) if process.name != "systemd"]
    (server,) = (p for p in owned if p.parent in {other.pid for other in owned})
    return session, server


@pytest.mark.parametrize("subsystem", ["Subsystem sftp internal-sftp", EXTERNAL_SFTP])
def test_sftp_is_confined(sshd, subsystem):
    option = sshd(subsystem)
    assert confined(probe(sftp_server("student1", option)[1].pid))
    assert not confined(probe(sftp_server("staff1", option)[1].pid))


def test_sftp_under_chroot_is_confined(policy, sshd):
    run("mkdir -p /srv/jail && install -d -o student1 /srv/jail/{in,other}").ok()
    policy.confine(max_open_files=MARK, fs_readable=["/srv/jail"], fs_writable=["/srv/jail/in"])
    option = sshd("Match Group students", "ChrootDirectory /srv/jail", "ForceCommand internal-sftp")
    session, server = sftp_server("student1", option)
    assert confined(probe(server.pid))
    result = session.finish("put /etc/hosts /in/file\nput /etc/hosts /other/file\n")
    assert Path("/srv/jail/in/file").read_text() == Path("/etc/hosts").read_text()
    # The protocol has no word for EROFS.
    assert '"/other/file": Failure' in result.err and not Path("/srv/jail/other/file").exists()


def test_port_forwarding_works():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        tunnel = start(ssh_argv("student1", None, "-W", "%s:%d" % server.getsockname()))
        with server.accept()[0] as peer:
            peer.sendall(b"through the tunnel\n")
            assert tunnel.read_line() == "through the tunnel"


def test_agent_forwarding_works():
    line = "ssh-add -q && ssh -A student1@lab ssh-add -l"
    assert "ED25519" in run(["ssh-agent", "sh", "-c", line]).ok()


def test_sshd_meets_no_limit(policy):
    policy.confine(max_open_files=MARK, max_cpu_time=77, max_file_size="1M", nice=7)
    shell = login("student1")
    (network,) = (p for p in processes("student1") if p.name.startswith("sshd"))
    monitor = Process.read(network.parent)
    assert shell.run("ulimit -t; nice").ok() == "77\n7"
    assert monitor.uid == 0 and not monitor.confined
    assert network.confined, "forwarding would escape the walls"
    for carrier in (network, monitor):
        limits = Path(f"/proc/{carrier.pid}/limits").read_text().splitlines()
        ours = [line for line in limits if line.startswith(("Max cpu", "Max file size"))]
        assert [line.count("unlimited") for line in ours] == [2, 2]
        assert f" {MARK} " not in "".join(limits)
        assert os.getpriority(os.PRIO_PROCESS, carrier.pid) == os.getpriority(os.PRIO_PROCESS, 0)


@pytest.mark.parametrize("host", ["su", "runuser"])
def test_the_host_is_not_confined_and_keeps_no_stray_child(host):
    job = start([host, "student1", "-c", "echo up; exec cat"], cwd="/")
    assert job.read_line() == "up"
    assert not confined(probe(job.pid))
    children = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
    assert [confined(probe(child)) for child in children] == [True]
    job.finish().ok()


@pytest.mark.parametrize("host", ["ssh", "su", "sudo-pty", "login", "cron"])
def test_other_modules_are_not_confined_at_open_or_close(files, pam, host):
    hook = files.write("/srv/hook", f"#!/bin/sh\n{PROBE} > /srv/$1-$PAM_TYPE\n", 0o755)
    before, after = (f"session required pam_exec.so {hook} {at}" for at in ("before", "after"))
    pam.replace(before, SESSION_LINE, after)
    assert confined(HOSTS[host](files, "student1", PROBE).ok())
    for name in ("before-open", "after-open", "before-close", "after-close"):
        seen = Path(f"/srv/{name}_session")
        wait_until(lambda: seen.exists() and "realtime timeout" in seen.read_text(), seen)
        assert not confined(seen.read_text())


def test_a_file_size_limit_does_not_kill_the_host_as_it_writes_its_records(files, pam, policy):
    policy.confine(max_file_size="4K")
    log = files.write("/srv/sessions.log", "earlier sessions\n" * 1000)
    pam.replace(SESSION_LINE, f"session required pam_exec.so log={log} /usr/bin/printenv PAM_TYPE")
    assert su("student1", "ulimit -f").ok() == "4"
    assert "close_session" in log.read_text()
    assert HOSTS["login"](files, "student1", "echo limit $(ulimit -f)").ok().endswith("limit 4")


def test_the_line_twice_in_a_stack_does_no_harm(pam):
    pam.replace(SESSION_LINE, SESSION_LINE)
    assert confined(ssh("student1", PROBE).ok())
    assert confined(su("student1", PROBE).ok())


def test_a_host_that_was_upgraded_while_it_ran_still_hands_off(pam):
    run("cp /usr/bin/su /srv/su").ok()
    pam.replace("session required pam_exec.so /usr/bin/rm -f /srv/su", SESSION_LINE)
    job = start(["/srv/su", "student1", "-c", f"echo up; read; {PROBE}"], cwd="/")
    assert job.read_line() == "up"
    assert os.readlink(f"/proc/{job.pid}/exe").endswith("(deleted)")
    assert not confined(probe(job.pid))
    assert confined(job.finish("\n").ok())


def test_a_host_that_is_killed_leaves_its_work_confined(policy):
    policy.confine(max_processes=6)
    job = start(["su", "student1", "-c", "echo up; read; exec forks fill 100"], cwd="/")
    assert job.read_line() == "up"
    job.kill()
    job.wait()
    assert job.finish("\n").out == "6 EAGAIN\n"


@pytest.mark.parametrize("style", ["exec", "child", "parent"])
def test_an_unknown_host_never_runs_unconfined(files, style):
    files.write("/etc/pam.d/pamhost", f"session required pam_permit.so\n{SESSION_LINE}\n")
    assert confined(run(["pamhost", "student1", style, PROBE], cwd="/").ok())
    assert not confined(run(["pamhost", "staff1", style, PROBE], cwd="/").ok())


def test_su_keeps_the_working_directory(policy):
    policy.confine(max_memory="256M", num_cpus=1)
    assert su("student1", "pwd -P", cwd="/usr/share").ok() == "/usr/share"


def test_the_callers_environment_does_not_reach_the_helper():
    result = su("student1", PROBE, env={"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": "/tmp/loaded"})
    assert confined(result.ok())
    loaded = "".join(path.read_text() for path in Path("/tmp").glob("loaded.*"))
    assert "pam_sandlock.so" in loaded and "sandlock-helper" not in loaded


def test_a_host_with_closed_streams_and_ignored_sigchld_still_confines():
    line = f"trap '' CHLD; exec su student1 -c '{PROBE} > /tmp/seen' <&- >&- 2>&-"
    run(line, cwd="/")
    assert confined(Path("/tmp/seen").read_text())


@pytest.mark.parametrize("host", ["ssh", "su", "sudo", "login"])
def test_the_work_inherits_nothing_of_ours(files, policy, pam, host):
    policy.confine(max_memory="256M", fs_writable=["~"])
    line = "echo begin; ls /proc/self/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status; umask"
    inside = HOSTS[host](files, "student1", line).ok().partition("begin")[2]
    pam.replace()
    assert "SigBlk" in inside
    assert inside == HOSTS[host](files, "student1", line).ok().partition("begin")[2]


def test_the_way_back_to_the_working_folder_follows_no_link(policy):
    run("mkdir -p /srv/course/sub /srv/private/in /srv/course/kept && chmod 700 /srv/private").ok()
    policy.confine(workdir="/srv/course")
    ssh("student1", "rmdir /srv/course/sub && ln -s /srv/private/in /srv/course/sub").ok()
    assert su("student1", "pwd -P", cwd="/srv/course/kept").ok() == "/srv/course/kept"
    assert su("student1", "pwd -P", cwd="/srv/course/sub").ok() == "/"
