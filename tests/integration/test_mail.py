"""The mail server runs no command of a confined account's outside the walls."""

import os
from pathlib import Path

import pytest
from support import login, run, sandlock, ssh, start, wait_until
from support.documents import TOP
from support.findings import advice, following, levels, matching
from support.images import make_system
from support.mail import Exim, Postfix, inbox, mail_server
from support.packages import unpacked

HOME = Path("/home/student1")
RAN = Path("/srv/drop/ran")
COMMAND = f'"|touch {RAN}"'
RECIPES = {
    "procmail": (".procmailrc", f":0\n| touch {RAN}\n"),
    "maildrop": (".mailfilter", f'to "|touch {RAN}"\n'),
}


@pytest.fixture(autouse=True)
def classroom(policy):
    policy.write((TOP / "etc/examples/student.conf").read_text())
    run("install -d -m 1777 /srv/drop").ok()


@pytest.fixture
def postfix(files):
    with mail_server(Postfix, files) as server:
        yield server


@pytest.fixture
def exim(files):
    with mail_server(Exim, files) as server:
        yield server


@pytest.fixture(params=["postfix", "exim"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def sendmail(files):
    """Enough of a mail server for the tests that deliver nothing."""
    return files.write("/usr/sbin/sendmail", "#!/bin/sh\n", 0o755)


def outside(line):
    """What the account did before it was confined."""
    run(line, user="student1").ok()


def errors(*lines, user="student1"):
    """The last words of each command's error, in one login; "" for one that works."""
    script = "; ".join(f"echo $( ({line}) 2>&1 | tail -1)" for line in lines)
    return [line.split(": ")[-1] for line in ssh(user, script).out.splitlines()]


READ_ONLY, BUSY, CROSS = (
    "Read-only file system",
    "Device or resource busy",
    "Invalid cross-device link",
)


def assert_sealed(name):
    assert errors(
        f"echo '{COMMAND}' >> {name}",
        f"chmod 666 {name}",
        f"rm {name}",
        f"mv {name} old",
        f"echo '{COMMAND}' > new; mv -T new {name}",
        f"ln {name} alias",
        "mv new newer",
    ) == [READ_ONLY, READ_ONLY, BUSY, BUSY, BUSY, CROSS, ""]


def test_a_login_cannot_leave_a_command_and_mail_still_arrives(server):
    assert_sealed(".forward")
    server.send("student1")
    assert not RAN.exists() and inbox("student1") == 1
    ssh("staff1", f"echo '{COMMAND}' > .forward").ok()
    server.send("staff1")
    assert RAN.owner() == "staff1"


def test_forwarding_that_was_set_up_goes_on(server):
    outside("echo student2@lab, :include:$HOME/lists/more > .forward; mkdir lists")
    outside("echo student3@lab > lists/more")
    assert_sealed(".forward")
    assert_sealed("lists/more")
    assert errors("mv lists other", "touch lists/new") == [BUSY, ""]
    server.send("student1")
    assert [inbox(f"student{n}") for n in (1, 2, 3)] == [0, 1, 1]
    assert levels("~/.forward [chl]") == set()


@pytest.mark.parametrize("agent", RECIPES)
def test_a_delivery_agent_gets_no_recipe_and_no_mail_that_it_did_not(exim, agent):
    name, recipe = RECIPES[agent]
    exim.deliver_to("maildir_home")
    with unpacked(agent):
        assert errors(f"echo > {name}", f"rm {name}", f"mv .profile {name}") == [
            "No such file or directory",
            BUSY,
            BUSY,
        ]
        exim.send("student1")
        assert len(list((HOME / "Maildir/new").iterdir())) == 1
        assert levels("mail server") == set()
        run(f"rm {name}; umask 077; cat > {name}", user="student1", input=recipe).ok()
        assert_sealed(name)
        exim.send("student1")
        assert RAN.owner() == "student1"
        with following(
            f"{name} can hold a command",
            "run `sandlock stop NAME` for each account, then rename its ~/{}",
        ) as (named,):
            sandlock("stop", "student1")
            (HOME / named).rename(HOME / "old-recipes")
        assert errors(f"rm {name}") == [BUSY]


def test_postfix_delivers_through_procmail_past_the_stand_in(postfix):
    postfix.configure("postconf -e 'mailbox_command=procmail -a \"$EXTENSION\"'")
    with unpacked("procmail"):
        assert errors("rm .procmailrc") == [BUSY]
        postfix.send("student1")
        assert inbox("student1") == 1
        # Mail that a forwarding file appends to .procmailrc would be a recipe.
        postfix.configure("postconf -e allow_mail_to_commands=alias")
        assert levels("Postfix runs") == {"problem"}
    assert levels("Postfix runs") == set()


def test_only_its_settings_keep_postfix_from_other_forwarding_files(postfix, policy):
    ssh("student1", f"echo '{COMMAND}' > .forward+x; echo student2 > .forward+y").ok()
    postfix.send("student1+x")
    assert RAN.owner() == "student1" and levels("Postfix runs") == {"problem"}
    assert levels("Postfix runs", "--candidate", policy.path) == {"warning"}
    RAN.unlink()
    with following(
        "Postfix runs .*forward.NAME",
        "run `{}`, and reload Postfix; forwarding to addresses goes on working",
    ) as (fix,):
        assert fix == "postconf -e allow_mail_to_commands=alias allow_mail_to_files=alias"
        postfix.configure(fix)
    postfix.send("student1+x,student1+y")
    assert not RAN.exists() and inbox("student2") == 1


def test_other_settings_of_postfix_that_close_those_files(postfix, policy):
    run("cp -p /etc/postfix/main.cf /srv").ok()
    for setting, level in [
        ("'forward_path=$home/.forward'", set()),
        ("'forward_path=/var/forward/$user'", set()),
        ("'forward_path=$home/.mail/forward'", {"problem"}),
        ("recipient_delimiter=", set()),
        ("local_transport=error:none", set()),
        ("allow_mail_to_commands=alias,include", {"problem"}),
    ]:
        postfix.configure(f"cp -p /srv/main.cf /etc/postfix && postconf -e {setting}")
        assert levels("Postfix runs") == level, setting
    postfix.configure("cp /srv/main.cf /etc/postfix")
    policy.confine(fs_writable=["~/work"])
    assert levels("Postfix runs") == set()


@pytest.mark.parametrize("setting", [{"allow": ["mail_forwarding"]}, {"no_new_privs": False}])
def test_forwarding_can_be_left_to_the_account(postfix, policy, setting):
    policy.confine(**setting)
    postfix.configure("postconf -e recipient_delimiter=")
    with following(
        "Postfix runs the commands in ~/.forward outside",
        "run `postconf -e allow_mail_to_commands=alias allow_mail_to_files=alias`, and reload "
        "Postfix; forwarding to addresses goes on working",
    ):
        postfix.configure("postconf -e allow_mail_to_commands=alias allow_mail_to_files=alias")
    ssh("student1", f"echo 'student2, {COMMAND}' > .forward").ok()
    postfix.send("student1")
    assert not RAN.exists() and inbox("student2") == 1 and levels("~/.forward") == set()


def test_the_warnings_where_check_cannot_read_the_settings(exim, policy):
    policy.confine(no_new_privs=False)
    ssh("student1", f"echo '{COMMAND}' > .forward").ok()
    advice(
        "can write ~/.forward",
        "unless the account is trusted, forbid those commands in the server's settings",
    )
    run("sed -i 's/^  allow_filter/  forbid_pipe/' /etc/exim4/exim4.conf.template").ok()
    exim.deliver_to("mail_spool")
    assert "pipe forbidden" in exim.send("student1") and not RAN.exists()
    with unpacked("procmail"):
        advice(
            "can write ~/.procmailrc",
            "unless the account is trusted, uninstall the delivery agent that reads that file",
        )
    assert levels("procmailrc") == set()


def test_a_command_that_is_there_already_fails_the_check(exim):
    outside(f"echo '{COMMAND}' > .forward")
    exim.send("student1")
    assert RAN.owner() == "student1"
    RAN.unlink()
    assert [f["accounts"] for f in matching("forward can hold")] == [["student1"]]
    with following(
        "forward can hold a command",
        "run `sandlock stop NAME` for each account, then rename its ~/.forward, or put only "
        "addresses there",
    ):
        sandlock("stop", "student1")
        (HOME / ".forward").rename(HOME / "old-forward")
    assert_sealed(".forward")
    exim.send("student1")
    assert not RAN.exists() and inbox("student1") == 1


@pytest.mark.parametrize(
    "line, fault",
    [
        ("printf '# a | b\\nstudent2\\n' > .forward", None),
        ("echo ' #a, |id' > .forward", "can hold a command"),
        ("printf '# Exim filter\\npipe id\\n' > .forward", "can hold a command"),
        ("echo '|id' > a; echo :INCLUDE: $HOME/a > .forward", "can hold a command"),
        ("echo :include:$HOME/later > .forward", "leads to a file that is missing"),
        ("echo :include:$HOME/.forward > .forward", "cannot be examined"),
        ("ln -s later .forward", "leads to a file that is missing"),
        ("touch a; ln a .forward", "has another name"),
        ("ln -s /etc/shadow .forward", "cannot be examined"),
        ("yes student2 | head -10000 > .forward", "cannot be examined"),
        ("mkfifo .forward", None),
        ("mkdir .forward", None),
        ("ln -s / .forward", None),
    ],
)
def test_no_file_stops_a_login_and_check_names_those_that_stay_open(sendmail, line, fault):
    outside(line)
    assert errors("mv .forward old", "touch new") == [BUSY, ""]
    found = matching("^~/.forward")
    assert [(f["level"], fault in f["message"]) for f in found] == [("problem", True)] * bool(fault)
    assert not (HOME / "later").exists()


def test_a_link_and_the_way_to_its_file_are_sealed(sendmail):
    outside("mkdir dots; echo student2 > dots/forward; ln -s dots/forward .forward")
    assert_sealed("dots/forward")
    assert errors("rm .forward", "mv dots other", "cat .forward") == [BUSY, BUSY, "student2"]


def test_a_home_that_was_locked_is_no_way_around(sendmail):
    outside("chmod 500 .")
    assert errors("stat -c %a .", "chmod 700 .") == ["500", ""]
    outside("rm .forward; chmod 500 .")
    assert errors("chmod 700 .", "rm .forward") == ["", BUSY]


@pytest.mark.parametrize(
    "line", ["ln -s dots/forward .forward", "echo :include:$HOME/dots/forward > .forward"]
)
@pytest.mark.parametrize("locked", ["~", "~/dots"])
def test_a_folder_that_was_locked_hides_no_file(sendmail, line, locked):
    outside(f"mkdir dots; echo student2 > dots/forward; {line}")
    shell = login("student1")
    shell.run(f"chmod 0 {locked}").ok()
    attempts = f"chmod 700 {locked}", "echo > ~/dots/forward", "rm ~/.forward"
    assert errors(*attempts) == ["", READ_ONLY, BUSY]


def test_a_link_opens_no_locked_folder_of_anothers(sendmail):
    run("install -d -m 700 /srv/closed; install -m 666 /dev/null /srv/closed/secret").ok()
    outside("mkdir dots; ln -s /srv/closed/secret dots/to; ln -s dots/to .forward; chmod 0 dots")
    mounts = ssh("student1", "cat /proc/self/mountinfo").ok()
    assert "dots/to" in mounts and "secret" not in mounts


@pytest.mark.parametrize("settings", [None, {"max_open_files": 99}], ids=["class", "no walls"])
def test_a_full_home_lets_the_account_in_to_make_room(sendmail, syslog, policy, settings):
    if settings:
        policy.confine(**settings)
    run(f"mount -t tmpfs -o nr_inodes=5,mode=700,uid=$(id -u student1) full {HOME}").ok()
    outside("mkdir work; touch work/a work/b; echo text > big")
    room = "rm work/a work/b", ": > big"
    attempts = "echo > .forward", "mv big .forward", f"echo > ../{HOME.name}/work/../.forward"
    assert errors(*room, *attempts) == ["", "", READ_ONLY, READ_ONLY, READ_ONLY]
    syslog.wait("No space left on device; so this login can add or remove no name")
    assert errors("rm big", "rm .forward") == ["", BUSY]


def test_a_home_without_symbolic_links_gets_an_empty_file(sendmail, files):
    files.write("/usr/bin/procmail", "")
    start(["unshare", "--ipc", "sh", "-c", f"mount -t mqueue linkless {HOME} && exec sleep 60"])
    wait_until(HOME.is_mount, "the home")
    run(f"chown student1 {HOME}").ok()
    assert errors("ln -s a b", "rm .procmailrc") == ["Operation not permitted", BUSY]


def test_an_immutable_home_needs_no_stand_in(sendmail):
    run(f"mount -t tmpfs -o mode=700,uid=$(id -u student1) fixed {HOME}").ok()
    if run(f"chattr +i {HOME}").status:
        pytest.skip("this kernel's tmpfs has no immutable folders")
    assert errors("echo > .forward") == ["Operation not permitted"]


@pytest.mark.parametrize(
    "settings, path",
    [
        ({"max_open_files": 99}, ".forward"),
        ({"fs_writable": ["/home"]}, ".forward"),
        ({"fs_writable": [], "binds": ["/home/%u:/mnt:rw"]}, "/mnt/.forward"),
    ],
    ids=["no walls", "folder above", "bind"],
)
def test_every_policy_that_opens_the_home_seals_it(sendmail, policy, settings, path):
    policy.confine(**settings)
    assert errors(f"echo > {path}", f"rm {path}", f"touch {path}2") == [READ_ONLY, BUSY, ""]
    assert (HOME / ".forward").owner() == "student1"


def test_a_root_image_shows_the_home_sealed(sendmail, policy):
    policy.confine(root=make_system(), fs_writable=["~"])
    assert READ_ONLY in ssh("student1", "echo > new && echo > .forward").err


def test_an_upload_cannot_replace_it(sendmail, policy, sshd):
    policy.write((TOP / "etc/examples/sftp-only.conf").read_text())
    run("groupadd sftp-only && usermod -aG sftp-only student1").ok()
    batch = "-put /etc/hosts .forward\nput /etc/hosts new\n-rename new .forward\n"
    sftp = ["sftp", "-b-", sshd("Subsystem sftp internal-sftp"), "student1@lab"]
    assert run(sftp, input=batch).err.count("Failure") == 2
    assert (HOME / ".forward").read_text() == "" and (HOME / "new").exists()


def test_a_home_that_root_cannot_enter_is_sealed(sendmail, policy, sshd):
    """As under root_squash."""
    policy.confine(max_open_files=99)
    HOME.chmod(0o700)
    squashed = sshd(wrapper=["setpriv", "--bounding-set=-dac_override,-dac_read_search"])
    assert READ_ONLY in ssh("student1", "echo > new && echo > .forward", squashed).err
    outside("mkdir dots; touch dots/forward; ln -sf dots/forward .forward; chmod 0 dots")
    assert "should run `chmod u+rwx` on that folder" in ssh("student1", "id", squashed).text
    policy.confine(fs_writable=[])
    assert ssh("student1", "echo in", squashed).ok() == "in"
    policy.confine(max_open_files=99)
    outside("chmod u+rwx dots")
    assert READ_ONLY in ssh("student1", "echo > .forward", squashed).err


def test_why_and_explain_name_what_opens_it(sendmail, policy):
    assert "mail_forwarding" in sandlock("explain", "student1", "--path", HOME / ".forward").out
    advised = ssh("student1", "sandlock why -- sh -c 'echo > .forward'").err
    assert 'adding "mail_forwarding" to allow' in advised
    policy.confine(fs_writable=["~"], allow=["mail_forwarding"])
    assert errors("echo > .forward") == [""]


def test_nothing_is_left_in_a_home_where_it_has_no_point(files, policy):
    before = set(os.listdir(HOME))
    assert errors("touch .forward", "rm .forward") == ["", ""] and levels("mail server") == set()
    files.write("/usr/bin/msmtp", "")
    files.keep("/usr/sbin/sendmail").symlink_to("../bin/msmtp")
    ssh("student1", "true").ok()
    files.write("/usr/sbin/sendmail", "")
    assert levels("neither Postfix nor Exim") == {"warning"}
    for settings in {"fs_writable": [], "fs_readable": ["~"]}, {"enforce": False}:
        policy.confine(**settings)
        ssh("student1", "true").ok()
    assert set(os.listdir(HOME)) - {".cache"} == before
    policy.confine(fs_writable=["~"])
    ssh("student1", "true").ok()
    assert set(os.listdir(HOME)) - {".cache"} == before | {".forward"}
