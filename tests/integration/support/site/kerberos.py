"""An MIT KDC for the realm LAB.TEST, with this host's keys in /etc/krb5.keytab.

A test file imports the fixtures `kerberos_packages` and `kdc`.
"""

import os
import shutil
import socket
from pathlib import Path

import pytest

from ..commands import run, start, wait_until
from ..config import start_sshd
from ..packages import unpacked

PACKAGES = ("krb5-kdc", "krb5-admin-server", "krb5-user", "keyutils", "libpam-krb5", "sssd-kcm")
REALM = "LAB.TEST"
PASSWORD = "correct horse"
FOLDER = Path("/run/test-kdc")
KCM_SOCKET = "/run/.heim_org.h5l.kcm-socket"

KRB5_CONF = f"""
[libdefaults]
default_realm = {REALM}
dns_lookup_kdc = false
dns_canonicalize_hostname = false
qualify_shortname = ""
rdns = false
forwardable = true
renew_lifetime = 7d
%s

[realms]
{REALM} = {{
    kdc = 127.0.0.1
    admin_server = 127.0.0.1
}}
"""

KDC_CONF = f"""
[realms]
{REALM} = {{
    database_name = {FOLDER}/principal
    key_stash_file = {FOLDER}/stash
    acl_file = /dev/null
    max_renewable_life = 7d
    supported_enctypes = aes256-cts-hmac-sha1-96:normal
}}

[logging]
default = FILE:{FOLDER}/log
"""


def listens(address):
    """At a TCP port of the loopback, or at a socket's path."""
    by_port = isinstance(address, int)
    with socket.socket(socket.AF_INET if by_port else socket.AF_UNIX) as probe:
        return probe.connect_ex(("127.0.0.1", address) if by_port else str(address)) == 0


class Kdc:
    """Each of `users` is a principal with PASSWORD. The host has keys for ssh and NFS."""

    realm = REALM

    def __init__(self, files, users=("student1", "student2", "staff1")):
        self.files = files
        self.env = {"KRB5_KDC_PROFILE": str(FOLDER / "kdc.conf")}
        shutil.rmtree(FOLDER, ignore_errors=True)
        FOLDER.mkdir(0o700)
        (FOLDER / "kdc.conf").write_text(KDC_CONF)
        self.keep_tickets_in(None)
        run(["kdb5_util", "create", "-s", "-P", "master"], env=self.env).ok()
        files.keep("/etc/krb5.keytab").unlink(missing_ok=True)
        names = {"lab", "localhost", socket.gethostname(), socket.getfqdn()}
        self.add_services(*(f"{service}/{name}" for service in ("host", "nfs") for name in names))
        self.add_users(*users)
        self.start_server()

    def admin(self, *requests):
        """Requests of kadmin, such as "modprinc -maxlife 1m student1"."""
        return run(["kadmin.local"], env=self.env, input="\n".join(requests) + "\n").ok()

    def add_users(self, *names, password=PASSWORD):
        self.admin(*(f'addprinc -pw "{password}" {name}' for name in names))

    def add_services(self, *names):
        self.admin(*(f"addprinc -randkey {name}\nktadd {name}" for name in names))

    def start_server(self):
        self.server = start(["krb5kdc", "-n"], env=self.env)
        wait_until(lambda: listens(88), "the KDC to listen")

    def stop_server(self):
        self.server.terminate()
        self.server.finish()

    def serve_password_changes(self):
        start(["kadmind", "-nofork"], env=self.env)
        wait_until(lambda: listens(464), "kadmind to listen")

    def keep_tickets_in(self, cache):
        """Sets the host's default, such as "KEYRING:persistent:%{uid}". None is a file in /tmp."""
        line = f"default_ccache_name = {cache}" if cache else ""
        self.files.write("/etc/krb5.conf", KRB5_CONF % line)

    def start_kcm(self):
        """sssd's server for KCM: caches. Returns its Job."""
        if not os.path.exists("/etc/sssd/sssd.conf"):
            self.files.write("/etc/sssd/sssd.conf", "[sssd]\n[kcm]\n", mode=0o600)
        run("mkdir -p /var/log/sssd /var/lib/sss/{db,secrets}; sssd --genconf-section=kcm").ok()
        server = start("exec /usr/libexec/sssd/sssd_kcm --logger=files &> /var/log/sssd/kcm")
        wait_until(lambda: listens(KCM_SOCKET), "sssd-kcm to listen")
        return server

    def start_sshd(self, *lines):
        """An sshd that takes tickets. Returns the ssh option that reaches it."""
        return start_sshd("GSSAPIAuthentication yes", *lines)

    def client(self, user, *kinit_options):
        """A ticket on the user's own laptop. Returns the `env` for ssh(), which needs GSSAPI."""
        env = {"KRB5CCNAME": f"FILE:{FOLDER}/laptop-{user}"}
        run(["kinit", *kinit_options, user], env=env, input=PASSWORD + "\n").ok()
        return env


# The ssh options that log in by ticket alone, and pass it on.
GSSAPI = ("-K", "-oPreferredAuthentications=gssapi-with-mic")


def kinit(user=""):
    """A command line that gets a ticket."""
    return f"echo '{PASSWORD}' | kinit {user} > /dev/null"


@pytest.fixture(scope="module")
def kerberos_packages():
    with unpacked(*PACKAGES):
        yield


@pytest.fixture
def kdc(kerberos_packages, files):
    return Kdc(files)
