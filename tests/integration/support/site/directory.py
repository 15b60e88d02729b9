"""slapd with 600 accounts, behind sssd, which the host's name service and PAM stacks then use.

A test file imports the fixtures `directory_packages` and `directory`. One that needs other homes or
settings from the start imports only the first, and makes a `Directory` itself.
"""

import os
import pwd
import random
import re
import shutil
import socket
from pathlib import Path

import pytest

from ..commands import run, start, wait_until
from ..packages import unpacked

PACKAGES = ("slapd", "ldap-utils", "sssd-ldap", "sssd-krb5", "sssd-tools", "libpam-sss")
BASE = "dc=lab,dc=test"
URI = "ldap://127.0.0.1"
ADMIN = ("-x", "-H", URI, "-D", f"cn=admin,{BASE}", "-w", "admin")
PASSWORD = "correct horse"
FOLDER = Path("/run/test-slapd")
SSSD_SOCKETS = ("/var/lib/sss/pipes/nss", "/var/lib/sss/pipes/pam")

SLAPD_CONF = f"""
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
modulepath /usr/lib/ldap
moduleload back_mdb
sizelimit unlimited
database mdb
suffix "{BASE}"
rootdn "cn=admin,{BASE}"
rootpw admin
directory {FOLDER}
dbnosync
index objectClass,uid,cn,uidNumber,gidNumber,memberUid eq
access to attrs=userPassword by self write by anonymous auth by * none
access to * by * read
"""

DOMAIN = {
    "id_provider": "ldap",
    "auth_provider": "ldap",
    "ldap_uri": URI,
    "ldap_search_base": BASE,
    "ldap_id_use_start_tls": False,
    "ldap_auth_disable_tls_never_use_in_production": True,
    "cache_credentials": True,
}

# pam_sss answers for the directory's accounts, and the stack goes on as it was for the others.
PAM_LINES = {
    "auth": "auth [success=2 default=ignore] pam_unix.so nullok\n"
    "auth [success=1 default=ignore] pam_sss.so use_first_pass\n"
    "auth requisite pam_deny.so\nauth required pam_permit.so\n",
    "account": "account [success=1 new_authtok_reqd=done default=ignore] pam_unix.so\n"
    "account requisite pam_deny.so\naccount required pam_permit.so\n"
    "account [success=1 default=ignore] pam_localuser.so\n"
    "account [default=bad success=ok user_unknown=ignore] pam_sss.so\n",
    "password": "password [success=2 default=ignore] pam_unix.so obscure yescrypt\n"
    "password sufficient pam_sss.so\n"
    "password requisite pam_deny.so\npassword required pam_permit.so\n",
}


def _listens(family, address):
    with socket.socket(family) as probe:
        return probe.connect_ex(address) == 0


def _section(name, options):
    return f"[{name}]\n" + "".join(f"{key} = {value}\n" for key, value in options.items())


class Directory:
    """The accounts s001, s002 and so on are in `enrolled`, and `prof` and `ta` in `faculty`.

    All have the primary group `people`, and PASSWORD. Their homes are made beneath `homes`, unless
    `make_homes` is false. Other keywords are options of sssd's domain, as for configure().
    """

    def __init__(self, files, accounts=600, homes="/home", make_homes=True, nss=(), **options):
        self.files, self.homes, self.make_homes = files, Path(homes), make_homes
        self.options = {**DOMAIN, **options}
        # A name that was not found is asked for again at once, so that no test waits.
        self.nss = {"entry_negative_timeout": 0, **dict(nss)}
        self.slapd = self.sssd = None
        self.students = [f"s{number:03}" for number in range(1, accounts + 1)]
        # The kernel counts processes by uid across throwaway hosts, so each draws its own.
        self.last_id = 1_000_000 + random.randrange(500) * 10_000
        self.primary_gid = self._new_id()
        # This process outlives many an sssd, and must not keep one's answers.
        os.environ["SSS_NSS_USE_MEMCACHE"] = "NO"

        shutil.rmtree(FOLDER, ignore_errors=True)
        FOLDER.mkdir()
        (FOLDER / "slapd.conf").write_text(SLAPD_CONF)
        entries = [
            f"dn: {BASE}\nobjectClass: dcObject\nobjectClass: organization\no: lab\ndc: lab\n",
            self._group("people", [], self.primary_gid),
            self._group("enrolled", self.students),
            self._group("faculty", ["prof", "ta"]),
            *map(self._account, [*self.students, "prof", "ta"]),
        ]
        run(["slapadd", "-q", "-f", FOLDER / "slapd.conf"], input="\n".join(entries)).ok()
        self.start_server()
        self.start_sssd(cold=True)

        switch = Path("/etc/nsswitch.conf").read_text()
        switch = re.sub(r"(?m)^(passwd|group|shadow):.*", r"\1: files sss", switch)
        files.write("/etc/nsswitch.conf", switch)
        for kind, lines in PAM_LINES.items():
            files.write(f"/etc/pam.d/common-{kind}", lines)
        wait_until(lambda: run(["getent", "passwd", "prof"]).out, "sssd to answer")

    def _new_id(self):
        self.last_id += 1
        return self.last_id

    def _group(self, name, members, gid=None):
        entry = f"dn: cn={name},{BASE}\nobjectClass: posixGroup\ncn: {name}\n"
        entry += f"gidNumber: {gid or self._new_id()}\n"
        return entry + "".join(f"memberUid: {member}\n" for member in members)

    def _account(self, name, uid=None, gid=None):
        uid, gid, home = uid or self._new_id(), gid or self.primary_gid, self.homes / name
        if self.make_homes:
            home.mkdir(0o700, parents=True, exist_ok=True)
            os.chown(home, uid, gid)
        return (
            f"dn: uid={name},{BASE}\nobjectClass: account\nobjectClass: posixAccount\n"
            f"uid: {name}\ncn: {name}\nuidNumber: {uid}\ngidNumber: {gid}\n"
            f"homeDirectory: {home}\nloginShell: /bin/bash\nuserPassword: {PASSWORD}\n"
        )

    def start_server(self):
        line = f"exec slapd -f {FOLDER}/slapd.conf -h {URI} -s 0 -d stats 2>> {FOLDER}/log"
        self.slapd = start(line)
        wait_until(lambda: _listens(socket.AF_INET, ("127.0.0.1", 389)), "slapd to listen")

    def stop_server(self):
        """sssd then goes on from its cache, until go_online()."""
        self.slapd.terminate()
        self.slapd.finish()

    def start_sssd(self, cold=False):
        """With `cold`, it has forgotten everything."""
        sections = {
            "sssd": {"services": "nss, pam", "domains": "lab"},
            "nss": self.nss,
            "domain/lab": self.options,
        }
        text = "".join(_section(name, options) for name, options in sections.items())
        self.files.write("/etc/sssd/sssd.conf", text, mode=0o600)
        run("mkdir -p /var/log/sssd; rm -f /run/sssd.pid /var/lib/sss/mc/*").ok()
        if cold:
            run("rm -f /var/lib/sss/db/*").ok()
        self.sssd = start("exec sssd -i --logger=files &> /var/log/sssd/output")
        for path in SSSD_SOCKETS:
            wait_until(lambda: _listens(socket.AF_UNIX, path), f"sssd to listen on {path}", 90)
        # sss_cache needs it, and it is written last.
        wait_until(Path("/run/sssd.pid").exists, "sssd to finish starting", 90)

    def stop_sssd(self):
        """Its files of recent answers go too, as they would lapse after five minutes."""
        self.sssd.terminate()
        self.sssd.finish()
        run("rm -f /var/lib/sss/mc/*").ok()

    def configure(self, cold=True, **options):
        """Restarts sssd with these options of its domain, such as ignore_group_members=True."""
        self.options.update(options)
        self.stop_sssd()
        self.start_sssd(cold)

    def use_kerberos(self, realm, server="127.0.0.1", **options):
        """Passwords are checked and changed at that KDC, and a login gets a ticket."""
        providers = {"auth_provider": "krb5", "chpass_provider": "krb5"}
        self.configure(**providers, krb5_realm=realm, krb5_server=server, **options)

    def go_online(self):
        """After start_server(): sssd would try again only after a minute."""
        self.configure(cold=False)

    def expire_cache(self):
        """As an hour and a half would. Offline, sssd still answers with what has expired."""
        run(["sss_cache", "-E"]).ok()

    def change(self, ldif):
        run(["ldapmodify", "-a", *ADMIN], input=ldif).ok()
        self.expire_cache()

    def add_account(self, name, *groups, uid=None, gid=None):
        joins = [self._membership("add", group, [name]) for group in groups]
        self.change("\n".join([self._account(name, uid, gid), *joins]))
        return pwd.getpwnam(name)

    def add_group(self, name, *members, gid=None):
        self.change(self._group(name, members, gid))

    def _membership(self, verb, group, names):
        values = "".join(f"memberUid: {name}\n" for name in names)
        return f"dn: cn={group},{BASE}\nchangetype: modify\n{verb}: memberUid\n{values}"

    def join(self, group, *names):
        self.change(self._membership("add", group, names))

    def leave(self, group, *names):
        self.change(self._membership("delete", group, names))

    def delete_group(self, name):
        self.change(f"dn: cn={name},{BASE}\nchangetype: delete\n")

    def delete_account(self, name):
        self.change(f"dn: uid={name},{BASE}\nchangetype: delete\n")

    def rename_group(self, name, new):
        self.change(
            f"dn: cn={name},{BASE}\nchangetype: modrdn\nnewrdn: cn={new}\ndeleteoldrdn: 1\n"
        )

    def takes_password(self, name, password):
        """Asks slapd itself."""
        bind = ["-x", "-H", URI, "-D", f"uid={name},{BASE}", "-w", password]
        return run(["ldapwhoami", *bind]).status == 0

    def searches(self):
        """The filter of each search that slapd has had so far."""
        return re.findall(r' SRCH base=.* filter="(.*)"', (FOLDER / "log").read_text())


@pytest.fixture(scope="module")
def directory_packages():
    with unpacked(*PACKAGES):
        yield


@pytest.fixture
def directory(directory_packages, files):
    return Directory(files)
