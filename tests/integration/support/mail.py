"""Real mail servers and delivery agents, unpacked on the throwaway host for one test."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest

from .commands import run, start, wait_until
from .packages import unpacked
from .syslog import Syslog

MESSAGE = "Subject: test\n\nhello\n"
EXIM_SETTINGS = """
dc_eximconfig_configtype=local dc_other_hostnames=lab dc_local_interfaces=127.0.0.1
dc_use_split_config=false dc_localdelivery={} dc_minimaldns=true CFILEMODE=644
"""


def _prepare(files, account):
    files.write("/etc/mailname", "lab\n")
    files.write("/etc/aliases", "")
    run(f"id {account} || useradd --system --user-group {account}").ok()
    run("rm -rf /var/mail; install -d -g mail -m 2775 /var/mail").ok()


class Postfix:
    """With the settings of Debian's package, but for the network."""

    package = "postfix"

    def __init__(self, files):
        _prepare(files, "postfix")
        run("groupadd --force --system postdrop && chgrp postdrop /usr/sbin/postdrop").ok()
        run("chmod 2755 /usr/sbin/postdrop && chown postfix /var/lib/postfix").ok()
        shutil.copy("/usr/share/postfix/main.cf.debian", "/etc/postfix/main.cf")
        shutil.copy("/usr/share/postfix/master.cf.dist", "/etc/postfix/master.cf")
        settings = "myhostname=lab.test mydestination=lab,lab.test recipient_delimiter=+"
        self.configure(f"postconf -e {settings} alias_maps= inet_protocols=ipv4")
        self.configure("postconf -F '*/*/chroot=n'")
        self.configure("postconf -MX smtp/inet")
        # `postfix start` would first spend seconds on checking the installation.
        queues = "active bounce defer deferred flush hold incoming private trace"
        make = "cd /var/spool/postfix && install -d -o postfix"
        run(f"{make} -m 700 {queues} && {make} -g postdrop -m 1730 maildrop public").ok()
        run("mkdir /var/spool/postfix/pid").ok()

    def configure(self, line):
        """Postfix's programs wait for a file that has just changed, so the change is backdated."""
        backdate = "touch -d '1 minute ago' /etc/postfix/*.cf"
        run(f"{backdate} && {line} && {backdate}").ok()

    def send(self, address):
        """Delivers under the present settings, and returns once that is over."""
        log = Syslog()
        run(["/usr/sbin/sendmail", "-f", "<>", address], input=MESSAGE).ok()
        master = start(["/usr/lib/postfix/sbin/master", "-s"])
        log.wait("postfix/qmgr.*: removed")
        wait_until(lambda: not run("find /var/spool/postfix/{incoming,active} -type f").out, "mail")
        master.terminate()
        master.finish()


class Exim:
    """With the configuration of Debian's package, for local mail."""

    package = "exim4-daemon-light"

    def __init__(self, files):
        _prepare(files, "Debian-exim")
        run("install -d -o Debian-exim -g Debian-exim /var/{spool,log}/exim4").ok()
        self.deliver_to("mail_spool")

    def deliver_to(self, transport):
        settings = "\n".join(EXIM_SETTINGS.format(transport).split())
        Path("/etc/exim4/update-exim4.conf.conf").write_text(settings + "\n")
        run("update-exim4.conf").ok()

    def send(self, address):
        """Returns the log of the delivery."""
        return run(["/usr/sbin/sendmail", "-v", "-odf", "-f", "<>", address], input=MESSAGE).err


@contextlib.contextmanager
def mail_server(kind, files):
    if os.path.lexists("/usr/sbin/sendmail"):
        pytest.skip("this machine has a mail server of its own")
    with unpacked(kind.package):
        yield kind(files)


def inbox(user):
    """How many messages the account's mailbox holds."""
    path = Path("/var/mail", user)
    return path.read_text().count("\nhello\n") if path.exists() else 0
