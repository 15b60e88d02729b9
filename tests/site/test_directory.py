"""Accounts and groups from slapd, through sssd."""

import os
import re
import signal
from collections import Counter
from pathlib import Path

import pytest
from support import Terminal, processes, run, sandlock, sandlock_json, ssh, ssh_argv, su
from support.config import libconfig
from support.documents import TOP
from support.findings import findings, following, levels, matching
from support.sandboxes import hold
from support.site.directory import PASSWORD, Directory, directory_packages  # noqa: F401

pytestmark = pytest.mark.usefixtures("directory_packages")

CLASS = {"groups": ["enrolled"], "max_open_files": 100}
COURSE = {"groups": ["os"], "max_open_files": 400}
HIDDEN = "ignore_group_members"
EITHER_WAY = pytest.mark.parametrize("hidden", [False, True], ids=["listed", "hidden"])


@pytest.fixture
def directory(files, request):
    """The course `os` has two of the twelve students."""
    hidden = getattr(request.node, "callspec", None) and request.node.callspec.params.get("hidden")
    made = Directory(files, accounts=12, ignore_group_members=bool(hidden))
    made.add_group("os", "s001", "s002")
    return made


def open_files(user):
    return int(ssh(user, "ulimit -n").ok())


def is_valid():
    return "\nsandlock_policy_valid 1" in sandlock("list", "--prometheus").ok()


def assert_refused(user, group="os"):
    ssh(user, "true").fails(f'group "{group}" does not resolve')


@pytest.mark.sample
@EITHER_WAY
def test_a_deleted_course_lapses(directory, policy, syslog, hidden):
    policy.rules(CLASS, COURSE)
    assert open_files("s001") == 400
    directory.delete_group("os")
    assert open_files("s001") == open_files("s003") == 100
    assert open_files("prof") > 400 and open_files("staff1") > 400
    syslog.wait('group "os" no longer exists, and has lapsed')
    assert levels('"os"') == {"warning"} and is_valid()
    directory.configure(cold=True)
    assert open_files("s002") == 100
    directory.stop_sssd()
    assert_refused("staff1", "enrolled")


@EITHER_WAY
def test_the_only_group_of_a_policy_lapses_after_the_cache_was_emptied(directory, policy, hidden):
    policy.rules(COURSE)
    assert open_files("s001") == 400
    directory.delete_group("os")
    directory.configure(cold=True)
    assert open_files("staff1") > 400 and open_files("s001") > 400


@EITHER_WAY
def test_a_renamed_course_refuses_only_its_members(directory, policy, hidden):
    policy.rules(CLASS, COURSE)
    assert open_files("s001") == 400
    directory.rename_group("os", "os-2027")
    assert_refused("s001")
    assert_refused("s002")
    assert open_files("s003") == 100 and open_files("prof") > 400


def test_a_misspelt_course_frees_nobody(directory, policy):
    policy.rules(CLASS, {**COURSE, "groups": ["so"]})
    assert_refused("s001", "so")
    assert not is_valid()


def stop_sssd(directory):
    directory.stop_sssd()


def kill_sssd_and_keep_some_answers(directory):
    directory.expire_cache()
    run("getent group people enrolled").ok()
    os.killpg(directory.sssd.pid, signal.SIGKILL)
    for process in processes("root"):
        if process.name.startswith("sssd_"):
            os.kill(process.pid, signal.SIGKILL)
    run("getent group people").ok()


def empty_the_cache_offline(directory):
    directory.stop_server()
    directory.configure(cold=True)


def half_fill_the_cache(directory, lookups="getent passwd s001; getent group enrolled"):
    directory.configure(cold=True)
    run(lookups).ok()
    directory.stop_server()


def list_the_homes_into_the_cache(directory):
    half_fill_the_cache(directory, "ls -l /home")


def take_groups_out_of_nsswitch(directory):
    run("sed -i 's/^group:.*/group: files/' /etc/nsswitch.conf").ok()


def end_the_search_at_files(directory):
    run("sed -i 's/^group:.*/group: files [NOTFOUND=return] sss/' /etc/nsswitch.conf").ok()


def search_for_groups_elsewhere(directory):
    directory.configure(cold=True, ldap_group_search_base="ou=nothing,dc=lab,dc=test")


@pytest.mark.parametrize(
    "outage",
    [
        stop_sssd,
        kill_sssd_and_keep_some_answers,
        empty_the_cache_offline,
        pytest.param(half_fill_the_cache, marks=pytest.mark.sample),
        list_the_homes_into_the_cache,
        take_groups_out_of_nsswitch,
        end_the_search_at_files,
        search_for_groups_elsewhere,
    ],
)
def test_a_directory_that_is_down_frees_nobody(directory, policy, outage):
    policy.rules({**CLASS, "missing_ok": True}, COURSE, {"users": ["staff1"], "exempt": True})
    assert open_files("s001") == 400
    outage(directory)
    assert_refused("student1")
    if run("getent passwd s001").out:
        su("s001", "true").fails('group "os" does not resolve')
    assert not is_valid() and levels('"os"') == {"problem"}
    assert open_files("staff1") > 400 and open_files("root") > 400


@EITHER_WAY
def test_offline_the_cache_serves(directory, policy, hidden):
    def by_password():
        options = ("-oPubkeyAuthentication=no", "-oBatchMode=no")
        terminal = Terminal(ssh_argv("s001", "ulimit -n", *options))
        terminal.expect("password:")
        terminal.sendline(PASSWORD)
        return terminal.finish().ok().split()[-1]

    policy.rules(CLASS, COURSE)
    assert by_password() == "400" and open_files("prof") > 400
    directory.stop_server()
    directory.expire_cache()
    assert by_password() == "400" and open_files("prof") > 400 and is_valid()


@pytest.fixture
def exam(directory, policy, pam):
    """Ten candidates, of whom one is logged in and one has been."""
    directory.add_group("exam", *directory.students[:10])
    run("mkdir /srv/exam /srv/paper && touch /srv/paper/q1").ok()
    rule = {"groups": ["exam"], "final": True, "from": "2020-01-01 00:00", "workdir": "/srv/exam"}
    policy.rules({**rule, "not_after": "2090-01-01 00:00", "managers": ["@faculty"]})
    ssh("s002", "echo answer > /srv/exam/a").ok()
    hold("s001")


def test_commands_find_the_members_that_a_group_lists(exam):
    assert "for 10 candidates" in sandlock("ready", "--group=exam").out
    assert len(sandlock_json("explain", "--group=exam")) == 10
    assert len(sandlock_json("extend", "--group=exam", "10m")) == 10
    assert sandlock_json("status", "s001", user="ta")["user"] == "s001"
    assert not matching(HIDDEN)


@pytest.mark.sample
@pytest.mark.parametrize("hidden", [True])
def test_commands_say_when_members_are_hidden(exam, hidden):
    ready = sandlock("ready", "--group=exam")
    ready.fails(HIDDEN, status=1)
    assert "Not ready for 2 candidates" in ready.out
    for command in (["explain"], ["extend", "10m"], ["restrict", "-P50"]):
        result = sandlock(*command, "--group=exam")
        result.fails(HIDDEN, status=1)
        assert "s001" in result.out and "s002" in result.out
    sandlock("workspace", "--import=/srv/paper", "--group=exam").fails(HIDDEN, status=1)
    collected = sandlock("workspace", "--group=exam", "--export=/srv/out", "--manifest=/srv/list")
    assert collected.status == 0 and HIDDEN in collected.err
    assert Path("/srv/out/s002/a").read_text() == "answer\n"
    for command in ("list", "history", "report", "pause", "resume", "stop"):
        assert "s001" in sandlock(command, "--group=exam").ok()
    assert HIDDEN not in sandlock("ready", "s001", "s009").text


def test_members_by_their_primary_group_are_not_taken_for_none(directory, policy):
    policy.rules({"groups": ["people"]})
    sandlock("ready", "--group=people").fails("it is their primary group", status=1)


@pytest.mark.parametrize("hidden", [True])
def test_managers_whom_the_directory_hides(directory, policy, hidden):
    policy.rules({**CLASS, "managers": ["@faculty"]})
    hold("s001")
    sandlock("status", "s001", user="ta").fails(HIDDEN)
    with following(
        f"managers: @faculty .*{HIDDEN}",
        "name the managers' accounts, or a group in /etc/group that lists them",
    ):
        assert levels("managers") == {"problem"}
        run("groupadd assistants && gpasswd -a ta assistants").ok()
        policy.rules({**CLASS, "managers": ["@assistants"]})
    sandlock("reload").ok()
    assert sandlock_json("status", "s001", user="ta")["user"] == "s001"


@pytest.mark.parametrize("hidden", [True])
def test_an_account_whose_groups_are_not_in_the_cache(directory, policy, hidden):
    policy.rules(CLASS)
    with following(
        "only groups confine", 'give the class\'s rule users = [ "*" ], and exempt the others'
    ):
        policy.rules({**CLASS, "users": ["*"]}, {"groups": ["faculty"], "exempt": True})
    assert open_files("prof") > 400
    run("getent passwd s005").ok()
    directory.stop_server()
    assert open_files("s005") == 100 and open_files("prof") > 400


def test_the_names_and_uids_of_a_directory(directory, policy):
    directory.add_group("Domain Users")
    directory.add_group("cs101")
    uids = {"first.last": None, "McLeod": 2_147_483_700, "0123456": 4_000_000_000}
    for name, uid in uids.items():
        directory.add_account(name, "Domain Users", "cs101", uid=uid)
    directory.configure(use_fully_qualified_names=True)
    names = [f"{name}@lab" for name in uids]
    run("mkdir -m 1777 /srv/work '/srv/Domain Users@lab'").ok()
    walls = {"fs_writable": ["~", "/srv/%g"], "fs_base": "full", "workdir": "/srv/work"}
    policy.rules(
        {
            "groups": ["Domain Users@lab"],
            "max_open_files": 100,
            "managers": ["first.last@lab"],
            **walls,
        },
        {"groups": ["cs101@lab"], "at_least": {"max_open_files": 200}},
    )
    for name in names:
        line = "touch ~/a /srv/work/a '/srv/Domain Users@lab'/$UID; id -un; ulimit -n"
        assert ssh(name, line).ok().split() == [name, "200"]
        hold(name)
        assert sandlock_json("status", name, user="first.last@lab")["user"] == name
        assert name in sandlock("history", name).ok()
    assert not [f for f in findings() if f["level"] == "problem"]
    sandlock("restrict", "--group=Domain Users@lab", "-P50").ok()
    assert len(sandlock_json("stop", "--group=cs101@lab")) == len(names)
    sandlock("workspace", "--group=Domain Users@lab", "--export=/srv/out").ok()
    assert all(Path("/srv/out", name, "a").exists() for name in names)


def test_names_in_another_case(directory, policy):
    directory.add_group("CS101-Team1", "s001")
    directory.configure(case_sensitive=False)
    policy.rules({"groups": ["ENROLLED"], "max_open_files": 100}, {**COURSE, "groups": ["CS101-*"]})
    assert open_files("S002") == 100 and open_files("S001") == 100
    with following('"CS101-\\*" does not match', "write the name as the host does"):
        policy.rules(CLASS, {**COURSE, "groups": ["cs101-*"]})
    assert open_files("S001") == 400


@pytest.fixture
def file_server():
    """A link to a mount whose server has gone."""
    run("mkdir /srv/homes && ln -s /srv/homes /home/net").ok()
    fuse = os.open("/dev/fuse", os.O_RDWR)
    os.set_inheritable(fuse, True)
    options = f"fd={fuse},rootmode=40000,user_id=0,group_id=0,allow_other"
    assert os.system(f"mount -ci -t fuse.homes -o {options} homes /srv/homes") == 0
    os.close(fuse)


@pytest.mark.sample
def test_check_tries_600_accounts_and_looks_into_no_home(files, policy, file_server):
    Directory(files, homes="/home/net", make_homes=False)
    text = (TOP / "etc/examples/student.conf").read_text().replace('"students"', '"enrolled"')
    more = {"fs_readable": ["~/notes", "/home/net/%u/x"], "binds": ["~/data:/opt"]}
    policy.write(text)
    rule = {"users": ["s001"], "add": more, "workdir": "~/work"}
    files.write("/etc/sandlock.d/more.conf", f"rules = {libconfig([rule])};")
    traced = run("strace -fqq --seccomp-bpf -e trace=%file -o /srv/trace sandlock check")
    assert re.search(r"it confines 600 of the \d+ accounts", traced.out), traced.text
    assert "accounts come from a directory, through sss" in traced.out
    assert "homes are on a file server (fuse.homes)" in traced.out
    assert not re.findall(r'.*"(?:/srv/homes|/home/net)/.*', Path("/srv/trace").read_text())


@EITHER_WAY
def test_with_a_warm_cache_a_login_asks_the_directory_nothing(directory, policy, hidden):
    def searches_of_a_login():
        before = len(directory.searches())
        assert run(["runuser", "s001", "-c", "ulimit -n"], cwd="/").ok() == "400"
        return directory.searches()[before:]

    policy.rules({**CLASS, "managers": ["@faculty"], "fs_writable": ["~"]}, COURSE)
    assert searches_of_a_login()
    assert searches_of_a_login() == []


def test_the_lookups_that_a_login_adds(files, policy, pam):
    def lookups():
        log = Path("/var/log/sssd/sssd_nss.log")
        before = len(log.read_text())
        run(["runuser", "s001", "-c", ":"], cwd="/").ok()
        return re.findall(r"Input (?:name|ID): (.*)", log.read_text()[before:])

    Directory(files, accounts=40, nss={"memcache_timeout": 0, "debug_level": 6})
    policy.rules({**CLASS, "fs_writable": ["~"]})
    # The first two may compile the policy.
    ours = [Counter(lookups()) for _ in range(3)][-1]
    pam.replace()
    assert ours - Counter(lookups()) == {"s001": 2, "enrolled": 3}


def test_check_does_not_wait_for_a_slow_directory(directory, policy):
    policy.rules({**CLASS, "max_processes": 200}, {"groups": ["late"], "max_processes": 100})
    directory.add_group("late", "s012")
    slowly = "strace -qqo /dev/null -e inject=sendto:delay_exit=400000 -e trace=sendto".split()
    found = {f["message"]: f for f in findings("--candidate", policy.path, under=slowly)}
    (hurried,) = [f for text, f in found.items() if "the directory is slow" in text]
    assert hurried["account_count"] > 3
    assert [f["accounts"] for text, f in found.items() if "disagree" in text] == [["s012"]]
    assert any(text.startswith("it confines 12 of") for text in found)
    assert not matching("the directory is slow")
