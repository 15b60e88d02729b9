"""The mount tree of every allow-list, and denied paths that the host changes later."""

import os
from collections import Counter

import pytest
from support import login, run, sandlock, ssh, start, su
from support.walls import as_student, attempts, expect, python, way_in

BASES = [True, "full", False]
# What Python needs where fs_base gives nothing.
SYSTEM = ["/usr", "/etc", "/bin", "/lib", "/lib64", "/dev/null"]


@pytest.fixture(autouse=True)
def folders():
    """Modes allow everyone to read all of it."""
    run(
        "cd /srv && mkdir -p open closed && for d in open closed; do echo text > $d/file; "
        "ln -s secret $d/link; done"
    ).ok()
    for folder in ("open", "closed"):
        os.setxattr(f"/srv/{folder}/file", "user.note", b"secret")


@pytest.mark.parametrize("way", ["ssh", "run"])
@pytest.mark.parametrize("base", BASES, ids=str)
def test_links_attributes_and_names_are_closed_with_their_folder(policy, sshd, way, base):
    shell = way_in(way, policy, sshd)(fs_base=base, fs_readable=[*SYSTEM, "/srv/open"])
    looks = ["os.readlink('%s/link')", "os.getxattr('%s/file', 'user.note')", "os.stat('%s/file')"]
    outcomes = {"/srv/open": "ok", "/srv/closed": "EACCES"}
    expect(shell, {look % folder: outcomes[folder] for look in looks for folder in outcomes})


def test_a_closed_home_shows_neither_names_nor_links(policy):
    run("mkdir public && touch notes && ln -s secret link", user="student1").ok()
    looks = ["os.readlink('link')", "os.stat('notes')"]
    policy.confine(fs_readable=["~"])
    expect(as_student, dict.fromkeys(looks, "ok"))
    policy.confine(fs_readable=["~/public"])
    expect(as_student, {**dict.fromkeys(looks, "ENOENT"), "os.listdir('public')": "ok"})
    assert as_student("true").text == ""
    assert "denied" not in login("student1").greeting
    assert "lacks it" in as_student("sandlock why cat notes").err


def test_without_fs_base_links_through_dev_and_proc_lead_on_and_nothing_opens(policy):
    run("ln -s secret /dev/shm/link").ok()
    policy.confine(fs_base=False, fs_readable=SYSTEM, fs_writable=["/dev/ptmx", "/dev/pts"])
    outcomes = {
        "os.readlink('/proc/self/exe'); os.stat('/dev/stdin'); os.openpty()": "ok",
        "open('/proc/self/status')": "EACCES",
        "open('/dev/zero')": "EACCES",
        "os.readlink('/dev/shm/link')": "ENOENT",
    }
    expect(as_student, outcomes)


def test_a_run_follows_links_to_its_command_and_from_its_folder():
    run("mkdir -p venv/bin && ln -s /bin/cat venv/bin/cat && ln -s open/file in", cwd="/srv").ok()
    flags = ["run", "-r", "/srv/open", "--", "venv/bin/cat"]
    assert sandlock(*flags, "in", user="student1", cwd="/srv").ok() == "text"
    assert "Permission denied" in sandlock(*flags, "closed/file", user="student1", cwd="/srv").err


def test_a_terminal_can_be_opened_as_a_stream(policy):
    policy.confine(fs_writable=["~"], max_terminals=4)
    assert login("student1").run("echo a > /dev/stderr; echo b > $(tty)").ok() == "a\nb"


BUDGET = {"max_memory": "256M", "num_cpus": 1, "max_terminals": 4, "private_tmp": "8M"}


@pytest.mark.parametrize(
    "settings",
    [
        {"fs_base": "full", "fs_writable": ["~"]},
        {"fs_writable": [], "workdir": "/srv/open", "network": "none", "hide_processes": True},
        {"fs_readable": ["/"], "fs_writable": ["/srv", "/var"]},
        {"fs_denied": ["/srv/closed"], "network": "none", "hide_processes": True},
        {"fs_noexec": True},
    ],
    ids=lambda settings: "+".join(settings),
)
def test_each_place_is_mounted_once(policy, settings):
    run("mkdir -p /srv/a/b && mount -t tmpfs x /srv/a/b").ok()
    policy.confine(**BUDGET, **settings)
    listing = "findmnt --raw --noheadings -o TARGET"
    places, hosts = (Counter(shell(listing).ok().split()) for shell in (as_student, run))
    # Where the host has no cgroups, one that only Java looks for lies beneath the virtual limit.
    hosts["/sys/fs/cgroup"] = hosts["/sys/fs/cgroup"] or 2
    # The host's terminals can lie beneath the sandbox's links to them, and keep their names so.
    hosts["/dev/pts"] += 1
    # Under systemd the host itself has an automounter beneath one mount.
    assert places["/proc"] and [p for p, count in places.items() if count > max(1, hosts[p])] == []
    df = as_student("df")
    assert (df.status, df.err) == (0, "")


DENIED = "/srv/net/share/keys"
FILL = f"mkdir -p {DENIED} && echo text | tee {DENIED}/file /srv/net/share/notes"
MOUNT = "mkdir -p {0} && mount -t tmpfs -o mode=755 x {0}"
EXPIRE = "umount {0} && rmdir {0}"


def automounted(path):
    return MOUNT.format(path), f"{EXPIRE.format(path)} && {MOUNT.format(path)}"


# What the host does before the login, and after it. It fills the folders after each.
CHANGES = {
    "automounted": automounted(DENIED),
    "in-an-automount": automounted("/srv/net/share"),
    "mounted-on": ("true", MOUNT.format(DENIED)),
    "mounted-above": ("true", MOUNT.format("/srv/net")),
    "removed": ("true", f"rm -r {DENIED}"),
    "all-removed": ("true", "rm -r /srv/net"),
    "renamed": ("true", f"mv {DENIED} /srv/net/share/old"),
}


@pytest.mark.parametrize("lists", [{}, {"fs_readable": ["/srv"]}], ids=["alone", "in-a-list"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_denied_path_stays_denied(policy, lists, change):
    before, after = CHANGES[change]
    run(f"{before} && {FILL} && {MOUNT.format('/srv/late')} && umount /srv/late").ok()
    policy.confine(fs_denied=[DENIED], **lists)
    shell = login("student1")
    run(f"{after} && {FILL} && {MOUNT.format('/srv/late')} && touch /srv/{{late,open}}/new").ok()
    outcomes = {
        f"open('{DENIED}/file')": "EACCES",
        "open('/srv/net/share/notes'); os.listdir('/srv/net')": "ok",
        "open('/srv/open/new'); open('/srv/late/new')": "ok",
    }
    expect(shell.run, outcomes)


def test_a_denied_file_stays_denied_when_it_is_replaced_or_made(policy):
    policy.confine(fs_denied=["/srv/open/file", "/srv/open/later"])
    shell = login("student1")
    run("sed -i s/text/new/ /srv/open/file && touch /srv/open/later").ok()
    assert attempts(lambda line: ssh("staff1", line), ["open('/srv/open/later')"]) == ["ok"]
    expect(shell.run, {"open('/srv/open/file')": "EACCES", "open('/srv/open/later')": "ENOENT"})


def test_a_denied_folder_at_the_top_stays_denied(policy):
    policy.confine(fs_denied=["/keys"])
    os.mkdir("/keys")
    try:
        shell = login("student1")
        run("rmdir /keys && mkdir /keys").ok()
        expect(
            shell.run, {"os.listdir('/keys')": "EACCES", "os.listdir('/'); open('a', 'w')": "ok"}
        )
    finally:
        os.rmdir("/keys")


def test_a_denied_path_stays_denied_behind_a_bind(policy):
    run(f"{FILL} && mkdir /mnt/course").ok()
    policy.confine(binds=["/srv/net/share:/mnt/course"], fs_denied=["/mnt/course/keys"])
    shell = login("student1")
    run(f"rm -r {DENIED} && {FILL}").ok()
    outcomes = dict.fromkeys([f"open('{DENIED}/file')", "open('/mnt/course/keys/file')"], "EACCES")
    expect(shell.run, {**outcomes, "open('/mnt/course/notes')": "ok"})


def test_a_folder_that_cannot_be_listed_tells_no_names_and_a_huge_one_is_logged(policy, syslog):
    run(f"{FILL} && chmod 711 /srv/net && touch /srv/net/hidden /srv/net/share/{{1..600}}").ok()
    policy.confine(fs_denied=[DENIED])
    outcomes = {
        "os.listdir('/srv/net')": "EACCES",
        f"os.listdir('{DENIED}')": "EACCES",
        "open('/srv/net/share/600'); assert 'hidden' not in open('/proc/mounts').read()": "ok",
    }
    expect(as_student, outcomes)
    syslog.wait("fs_denied: /srv/net/share has too many entries")
    syslog.wait("fs_denied: /srv/net cannot be listed by the account")


def test_work_beside_a_denied_path_refuses_no_login(policy):
    policy.confine(fs_denied=["/srv/open/file"])
    replace = "while time.time() < end: open('new', 'w').close(); os.rename('new', 'log')"
    start(python(f"import os, time; end = time.time() + 30\n{replace}"), cwd="/srv/open")
    for _ in range(10):
        assert "Permission denied" in su("student1", "cat /srv/open/file").err


def test_a_home_that_is_made_after_the_walls_is_there(policy, pam):
    run("rm -r /home/student1").ok()
    pam.append("sshd", "session required pam_mkhomedir.so")
    policy.confine(fs_denied=["/home/staff1"])
    expect(as_student, {"open('/home/student1/.profile')": "ok", "open('../staff1/a')": "EACCES"})


def test_a_long_list_needs_no_higher_soft_limit_on_files():
    run("touch /srv/open/{1..300}").ok()
    line = "ulimit -Sn 256; sandlock run -r/srv/open/{1..300} -- cat /srv/open/{300,file}"
    assert run(line, user="student1").err == "cat: /srv/open/file: Permission denied\n"
