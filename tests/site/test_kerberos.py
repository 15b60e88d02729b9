"""Kerberos tickets under the class policy, with a real KDC."""

import os
import pwd
import shutil
from pathlib import Path

import pytest
from support import Terminal, exam, run, ssh, ssh_argv, wait_until
from support.allow import image_of_the_host, shell_under, the_class
from support.findings import following, levels
from support.sandboxes import wait_gone
from support.site.directory import Directory, directory_packages  # noqa: F401
from support.site.kerberos import GSSAPI, KCM_SOCKET, PASSWORD, Kdc, kinit
from support.site.kerberos import kerberos_packages  # noqa: F401
from support.walls import way_in

CACHES = {
    "keyring": "KEYRING:persistent:%{uid}",
    "kcm": "KCM:",
    "file": "FILE:/tmp/krb5cc_%{uid}",
    "dir": "DIR:/tmp/krb5cc_%{uid}_dir",
    "runtime": "DIR:/run/user/%{uid}/krb5cc",
}
TGT = "krbtgt/LAB.TEST@LAB.TEST"


@pytest.fixture
def kdc(kerberos_packages, files):  # noqa: F811
    uid = pwd.getpwnam("student1").pw_uid
    run(f"install -d -m 755 /run/user && install -d -m 700 -o student1 /run/user/{uid}").ok()
    yield Kdc(files)
    # The kernel's keyrings are not the throwaway host's alone.
    run("kdestroy -A -c KEYRING:persistent:$(id -u)", user="student1")
    run(f"rm -rf /run/user/{uid} {KCM_SOCKET} /var/lib/sss/secrets/*").ok()


def use(kdc, kind):
    kdc.keep_tickets_in(CACHES[kind])
    return kdc.start_kcm() if kind == "kcm" else None


def on_the_host(line="klist -f", user="student1"):
    """As rpc.gssd looks: with the account's uid, outside the sandbox."""
    return run(line, user=user).text


@pytest.mark.sample
@pytest.mark.parametrize("kind", CACHES)
def test_a_tickets_life(policy, kdc, kind):
    use(kdc, kind)
    the_class(policy)
    closed = ssh("student1", kinit())
    if kind in ("keyring", "kcm"):
        closed.fails("persistent keyring" if kind == "keyring" else "Permission denied")
    assert TGT not in on_the_host()
    wait_gone("student1")

    with following("uses Kerberos", 'add "{}" to allow') as (name,):
        the_class(policy, allow=[name])
    shell = shell_under()
    assert TGT in shell(f"{kinit()} && klist").ok()
    wait_until(lambda: TGT in on_the_host(), "the host to see the ticket")
    assert "host/lab" not in on_the_host()
    shell("kvno host/lab").ok()
    wait_until(lambda: "host/lab" in on_the_host(), "the host to see the service's ticket")
    # A renewal starts the cache afresh.
    shell("kinit -R").ok()
    wait_until(lambda: TGT in (now := on_the_host()) and "host/lab" not in now, "the renewal")
    assert TGT in ssh("student1", "klist").ok()
    assert TGT not in ssh("student2", "klist").text
    shell("kdestroy -A").ok()
    wait_until(lambda: TGT not in on_the_host(), "the host's ticket to go")


@pytest.mark.sample
def test_a_delegated_ticket(policy, kdc):
    options, laptop = (kdc.start_sshd(), *GSSAPI), kdc.client("student1")
    the_class(policy)
    ssh("student1", "klist", *options, env=laptop).fails("No credentials cache found")
    the_class(policy, allow=["kerberos"])
    shells = [shell_under(None, *options, env=laptop) for _ in range(2)]
    caches = [Path(shell("echo ${KRB5CCNAME#FILE:}").ok()) for shell in shells]
    assert caches[0] != caches[1]
    for shell, cache in zip(shells, caches):
        assert TGT in shell("klist").ok()
        before = cache.read_bytes()
        shell("kinit -R").ok()
        wait_until(lambda: cache.read_bytes() != before, "the renewal to reach the host")
        assert cache.read_bytes().hex() == shell(f"od -Anv -tx1 {cache} | tr -d ' \\n'").ok()
    # rpc.gssd adds to the host's copy.
    on_the_host(f"kvno -c {caches[1]} nfs/lab")
    wait_until(lambda: "nfs/lab" in shells[1]("klist").text, "the host's change")
    shells[0].job.finish()
    wait_until(lambda: shells[1](f"test -e {caches[0]}").status == 1, "sshd to remove it")
    shells[1].job.finish()
    wait_gone("student1")
    wait_until(lambda: not os.listdir("/tmp"), "no ticket to be left")


def by_password(user, line):
    options = ["-oBatchMode=no", "-oPreferredAuthentications=password"]
    terminal = Terminal(ssh_argv(user, line, *options))
    terminal.expect("password:")
    terminal.sendline(PASSWORD)
    return terminal.finish().ok()


def test_pam_krb5s_ticket(policy, kdc, files, pam):
    files.write("/etc/pam.d/common-auth", "auth required pam_krb5.so\n")
    pam.replace("session optional pam_krb5.so", "session required pam_sandlock.so")
    the_class(policy, allow=["kerberos"])
    assert TGT in by_password("student1", "kinit -R && klist")


@pytest.mark.parametrize("kind", ["file", "keyring"])
def test_pam_sss_ticket(policy, kdc, files, directory_packages, kind):  # noqa: F811
    use(kdc, kind)
    Directory(files, accounts=1).use_kerberos(kdc.realm, krb5_renewable_lifetime="1d")
    kdc.add_users("s001")
    policy.rules(
        {"users": ["s001"], "fs_base": "full", "fs_writable": ["~"], "allow": ["kerberos"]}
    )
    assert TGT in by_password("s001", "kinit -R && klist && kdestroy -A")


def test_kcm_may_restart(policy, kdc):
    the_class(policy, allow=["kerberos"])
    shell = shell_under()
    server = use(kdc, "kcm")
    shell(kinit()).ok()
    server.terminate()
    server.finish()
    kdc.start_kcm()
    assert TGT in shell("klist").ok()


@pytest.mark.parametrize("kind", CACHES)
def test_under_other_walls(policy, sshd, kdc, kind):
    """Without the host's network there is no KDC to reach, but a ticket from before is there."""
    use(kdc, kind)
    image = image_of_the_host()
    bare = {"fs_base": False, "fs_readable": ["/usr", "/etc/passwd", "/dev/null"]}
    others = [("ssh", {}), ("ssh", bare), ("ssh", image), ("run", {}), ("su", {})]
    others += [("ssh", {"network": "none"})]
    others += [("ssh", {"network": "private"})] if shutil.which("pasta") else []
    for way, settings in others:
        run(f"{kinit()} && kvno host/lab", user="student1").ok()
        shell = way_in(way, policy, sshd)(fs_writable=["~"], allow=["kerberos"], **settings)
        if (way, kind) == ("run", "keyring"):
            # An ordinary user's run has a user namespace, and so keyrings of its own.
            assert "host/lab" not in shell(f"{kinit()} && klist").ok()
            continue
        assert "host/lab" in shell("klist").text, (way, settings)
        if "network" not in settings:
            shell("kinit -R").ok()
            wait_until(lambda: "host/lab" not in on_the_host(), f"the renewal under {settings}")
        wait_gone("student1")


def test_a_run_for_another_account_gets_none_of_roots_keys(kdc):
    add = "key=$(keyctl add user crown jewels @s)"
    read = "sandlock run --user student1 --allow kerberos -- keyctl print $key"
    run(["keyctl", "session", "-", "sh", "-c", f"{add} && {read}"]).fails("Permission denied")
    plain = "setpriv --reuid student1 keyctl print $key"
    assert run(["keyctl", "session", "-", "sh", "-c", f"{add} && {plain}"]).ok() == "jewels"


@pytest.mark.parametrize("kind", ["keyring", "kcm", "file"])
def test_an_exam_gets_no_tickets_unless_it_asks(policy, files, kdc, kind):
    use(kdc, kind)
    the_class(policy, allow=["kerberos"])
    ssh("student1", kinit()).ok()
    wait_gone("student1")
    run("groupadd exam && gpasswd -M student1 exam && mkdir /srv/exam").ok()
    exam.schedule(files, -60, 3600)
    said = ssh("student1", "klist").text
    assert "klist: " in said and TGT not in said and TGT in on_the_host()
    assert not levels("Kerberos|kerberos")

    (path,) = Path("/etc/sandlock.d").iterdir()
    sealed = path.read_text()
    path.write_text(sealed.replace("final = true;", 'final = true; allow = [ "kerberos" ];'))
    assert TGT in ssh("student1", "klist").ok()
    with following("notes can pass", "take it out of allow in the final rule"):
        path.write_text(sealed)


def test_check_is_silent_on_a_host_that_only_has_the_package(policy, files):
    the_class(policy)
    files.write("/etc/krb5.conf", "[libdefaults]\n\tdefault_realm = ATHENA.MIT.EDU\n")
    assert not levels("Kerberos")
    files.write("/etc/krb5.conf", "[libdefaults]\n\tdefault_realm = LAB.TEST\n")
    assert levels("Kerberos") == {"warning"}
