"""A notebook server under Debian's JupyterHub is one more login of its user's sandbox."""

import os
import resource
import signal
import time
import urllib.request
from pathlib import Path

import pytest
from support import processes, run, sandlock, sandlock_json, ssh, wait_until
from support.exam import schedule
from support.findings import following, levels
from support.sandboxes import hold
from support.site.hub import CONFIG, EXAMPLES, SLOW, Hub, UnitHub, installed

CLASS = (EXAMPLES / "student.conf").read_text()
PRIVATE = CLASS.replace("# network =", "network =")
# The hub's proxy and its API, on the host's loopback.
REACH = "import socket; print([socket.socket().connect_ex(('127.0.0.1', p)) for p in (8000, 8081)])"
OPEN, CLOSED = "[0, 0]", "[111, 111]"


@pytest.fixture(scope="module", autouse=True)
def packages():
    with installed():
        yield


@pytest.fixture(autouse=True)
def classroom(policy):
    policy.write(CLASS)
    run("echo secret > /srv/closed; echo student1:in-the-browser | chpasswd").ok()


def server(user="student1"):
    (found,) = processes(user, name="jupyterhub-sing")
    return found.pid


@pytest.mark.sample
def test_one_sandbox_for_ssh_and_the_browser(policy):
    policy.write(CLASS.replace('"1G";', '"600M"; env = { COURSE = "policy"; };'))
    hub = Hub('c.Spawner.environment = {"COURSE": "hub", "ODD": "a \'b\'\\n$c"}')
    hub.start_server("student1")
    ssh("student1", "echo shared > /tmp/note; echo mine > page.txt").ok()
    assert hub.browse("student1", "in-the-browser", "page.txt") == "mine\n"

    cell, terminal = hub.kernel("student1"), hub.terminal("student1")
    assert cell("print(open('/tmp/note').read())") == "shared"
    assert "'/srv/closed'" in cell("open('/srv/closed')")
    assert "secret" not in terminal("cat /tmp/note /srv/closed", "cat: /srv/closed: ")
    assert cell("import os; print(os.getcwd(), os.environ['COURSE'])") == "/home/student1 policy"
    assert cell("print(os.environ['ODD'])") == "a 'b'\n$c"
    assert cell(REACH) == OPEN

    # Nothing of the server's is on a command line, or in the environment of root's runuser.
    token = cell("print(os.environ['JUPYTERHUB_API_TOKEN'])")
    assert len(token) > 20 and token not in run("cat /proc/[0-9]*/cmdline").out
    (runuser,) = processes("root", name="runuser")
    assert Path(f"/proc/{runuser.pid}/environ").read_text() == ""

    # What an ssh login holds is not there for the kernel to take.
    take = "held = b'x' * (300 << 20); print('ready')"
    assert cell(f"{take}; del held") == "ready"
    job = hold("student1", f'/usr/bin/python3 -uc "{take}; input()"')
    assert cell(take) in ("MemoryError:", "the kernel died")
    assert "sandlock: " in terminal("", "max_memory")
    assert "max_memory" in sandlock("history", "student1").ok()

    # A server that is stopped, and so hears nothing, is ended too. The ssh login goes on.
    os.kill(server(), signal.SIGSTOP)
    hub.stop_server("student1")
    assert not processes("student1", name="jupyterhub-sing") and job.poll() is None
    assert not processes("root", name="runuser")


def test_an_account_that_no_rule_confines():
    hub = Hub()
    hub.start_server("staff1")
    assert hub.kernel("staff1")("print(open('/srv/closed').read())") == "secret"
    assert not sandlock_json("list")
    hub.stop_server("staff1")
    wait_until(lambda: not processes("staff1"), "the kernel to end with its server")


def test_a_private_network_and_a_restart_of_the_hub(policy):
    policy.write(PRIVATE)
    hub = Hub("c.JupyterHub.cleanup_servers = False")
    hub.start_server("student1")
    cell = hub.kernel("student1")
    assert cell(REACH) == CLOSED
    network = cell("import os; kept = 42; print(os.readlink('/proc/self/ns/net'))")
    assert ssh("student1", "echo mine > page.txt; readlink /proc/self/ns/net").ok() == network
    assert hub.browse("student1", "in-the-browser", "page.txt") == "mine\n"
    hub.stop()
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard - 1, hard))
    try:
        hub.start()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert cell("print(kept)") == "42"
    assert resource.prlimit(hub.job.pid, resource.RLIMIT_NOFILE) == (hard, hard)
    hub.stop_server("student1")
    wait_until(lambda: not processes("student1"), "the sandbox to end")
    assert network not in run(f"readlink /proc/{hub.job.pid}/fd/*").out


def test_the_student_is_told_why_there_is_no_server(policy, files):
    hub = Hub('c.Spawner.cmd = ["sh", "-c", "echo broken; exit 3"]')

    def refusal():
        event = hub.try_server("student1")
        assert event["failed"]
        wait_until(lambda: not hub.has_server("student1"), "the hub to give up")
        return event["message"]

    assert "ended with status 3; see ~/.jupyterhub.log" in refusal()
    assert Path("/home/student1/.jupyterhub.log").read_text() == "broken\n"
    policy.confine(deny_login="See the office.")
    assert "sandlock: login refused: See the office." in refusal()
    assert "See the office." in sandlock("history", "student1").ok()
    policy.confine(login_from=["127.0.0.1"])
    assert "login_from" in refusal()
    policy.confine(login_from=["local"])
    assert "ended with status 3" in refusal()
    policy.confine(net_allow=["192.0.2.1"])
    assert "could not reach the hub at 127.0.0.1:8081, which is refused by net_allow" in refusal()
    policy.confine(net_allow=["192.0.2.1", "localhost"])
    assert "ended with status 3" in refusal()
    files.keep("/etc/pam.d/runuser")
    run("sed -i /pam_sandlock/d /etc/pam.d/runuser").ok()
    assert "would not be confined" in refusal()
    files.write("/etc/security/limits.d/locks.conf", "student1 - locks 100\n")
    assert "would not be confined" in refusal()


def test_a_server_that_accepts_nothing_does_not_stall_the_hub():
    full = (
        "import os, socket, time, urllib.parse as parse; "
        "url = parse.urlsplit(os.environ['JUPYTERHUB_SERVICE_URL']); "
        "address = url.hostname, url.port; "
        "links = socket.create_server(address, backlog=0), socket.create_connection(address); "
        "open('full', 'w'); time.sleep(600)"
    )
    hub = Hub(f"c.Spawner.cmd = ['/usr/bin/python3', '-c', {full!r}]")
    hub.ask("POST", "hub/api/users/student1")
    hub.ask("POST", "hub/api/users/student1/server")
    wait_until(Path("/home/student1/full").exists, "the queue to fill")
    # The hub tries the port five times a second.
    time.sleep(0.5)
    urllib.request.urlopen("http://127.0.0.1:8081/hub/api/", timeout=30).close()
    assert hub.has_server("student1")


def test_an_exam_begins(files):
    run("groupadd -U student1 exam && mkdir /srv/exam && echo question > /srv/exam/paper").ok()
    run("echo notes > notes", user="student1").ok()
    schedule(files, 3600, 7200)
    hub = Hub()
    hub.start_server("student1")
    cell = hub.kernel("student1")
    assert cell("print(open('notes').read())") == "notes"
    assert "'/srv/exam/paper'" in cell("open('/srv/exam/paper')")

    schedule(files, 3, 7200)
    wait_until(lambda: not hub.has_server("student1"), "the exam to end the server", SLOW)
    wait_until(lambda: not processes("student1"), "its kernel to end")
    hub.start_server("student1")
    cell = hub.kernel("student1")
    assert cell("print(open('paper').read()); open('answer', 'w').write('42');") == "question"
    assert "'/home/student1/notes'" in cell("open('/home/student1/notes')")
    assert cell(REACH) == CLOSED
    assert ssh("student1", "cat /srv/exam/answer").ok() == "42"


def test_check_finds_a_hub_that_passes_us_by(files):
    run("groupadd -U student1 exam && mkdir /srv/exam").ok()
    schedule(files, 3600, 7200)
    hub = Hub(sandlock=False)
    hub.start_server("student1")
    assert not processes("student1")[0].confined
    assert levels("JupyterHub would start") == levels("JupyterHub runs") == {"problem"}
    sandlock("ready", "--group=exam").fails("JupyterHub would start servers unconfined", status=1)
    with following(
        "JupyterHub runs a server of student1",
        "mend the hub's configuration, then stop that server from the hub",
    ):
        hub.stop_server("student1")
    with following(
        "JupyterHub would start",
        "copy the example sandlock_spawner.py to /etc/jupyterhub, append the example "
        "jupyterhub_config.py to {}, and restart the hub",
    ) as (config,):
        assert config == str(CONFIG)
        hub.add_example()
        hub.stop()
        hub.start()
    hub.start_server("student1")
    assert processes("student1")[0].confined and not levels("JupyterHub")


@pytest.mark.parametrize(
    "text, found",
    [
        ("", {"warning"}),
        ("# c.JupyterHub.spawner_class = 'sandlock_spawner.SandlockSpawner'", {"warning"}),
        ("c.JupyterHub.spawner_class = 'jupyterhub.spawner.LocalProcessSpawner'", {"warning"}),
        ("{example}c.JupyterHub.spawner_class='systemdspawner.SystemdSpawner'", {"warning"}),
        ("c.JupyterHub.spawner_class = 'batchspawner.SlurmSpawner'", {"note"}),
        ("c.JupyterHub.spawner_class = 'simple'\n{example}", set()),
    ],
)
def test_check_reads_the_configuration_of_a_hub_that_is_not_running(text, found):
    CONFIG.write_text(text.format(example=(EXAMPLES / "jupyterhub_config.py").read_text()))
    assert levels("JupyterHub") == found


@pytest.mark.machine
def test_debians_unit(files):
    hub = UnitHub()
    with following(
        "JupyterHub has mounts of its own",
        "install the example jupyterhub.override, and restart the hub",
    ):
        hub.start_server("student1")
        assert not Path(f"/proc/{server()}/root/dev/fuse").exists()
        hub.stop_server("student1")
        override = (EXAMPLES / "jupyterhub.override").read_text()
        files.write("/etc/systemd/system/jupyterhub.service.d/sandlock.conf", override)
        hub.start()
    hub.start_server("student1")
    assert Path(f"/proc/{server()}/root/dev/fuse").exists()
    assert sandlock_json("status", "student1")["mode"] == "cgroup"
    job = hold("student1")
    cgroup = ssh("student1", "cat /proc/self/cgroup").ok()
    assert Path(f"/proc/{server()}/cgroup").read_text().strip() == cgroup
    hub.stop()
    assert not processes("student1", name="jupyterhub-sing") and job.poll() is None
