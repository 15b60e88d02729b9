"""The servers that tests/fleet/enter starts, and the plays that are run against them."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

from support import run, start
from support.documents import TOP
from support.packages import PACKAGES
from support.prometheus import TEXTFILES

HOSTS = ("shell1", "shell2", "gpu1")
BUILD = TOP / os.environ["BUILD"]
KIT = TOP / "packaging/ansible"
POLICY = {
    "sandlock.conf": "defaults = { max_logins = 100; };\n",
    "sandlock.d/student.conf": (TOP / "etc/examples/student.conf").read_text(),
    # Only gpu1 has this group.
    "sandlock.d/w-gpu.conf": 'rules = ( { groups = [ "ml" ]; hosts = [ "gpu1.cs.example" ];\n'
    '  at_least = { max_memory = "2G"; }; } );\n',
}
# As on a server that never had the product, with a folder as its only source of packages.
BARE = """
sed -i /pam_sandlock/d /etc/pam.d/*
make -s -C /src BUILD={build} uninstall > /dev/null
rm -rf /etc/sandlock.conf /etc/sandlock.d /etc/apt/sources.list* /var/lib/apt/lists/*
userdel sandlock
mkdir /srv/repository && cd /srv/repository && tar -x
apt-ftparchive packages . > Packages 2> /dev/null || dpkg-scanpackages . > Packages
echo 'deb [trusted=yes] file:/srv/repository ./' > /etc/apt/sources.list
echo force-unsafe-io > /etc/dpkg/dpkg.cfg.d/quick
rm -f /var/lib/man-db/auto-update
apt-get -qq update
"""


def argv(host, line, user="root"):
    shared = ["-oControlMaster=auto", "-oControlPath=/run/ssh-%h", "-oControlPersist=600"]
    return ["ssh", *(shared if user == "root" else []), f"{user}@{host}", line]


def on(host, line, user="root", **how):
    return run(argv(host, line, user), **how)


def on_all(line, hosts=HOSTS):
    jobs = [start(argv(host, line)) for host in hosts]
    return [job.finish(timeout=300).ok() for job in jobs]


def package_file(folder):
    """The one from `make deb`; or with REPACK the present build, with the package's scripts."""
    if not os.environ.get("REPACK"):
        [built] = BUILD.glob("deb/libpam-sandlock_*.deb")
        return built
    script = rf"""
    make -s -C {TOP} BUILD={os.environ["BUILD"]} DESTDIR=$PWD/tree install
    install -D -m 644 -t tree/usr/share/pam-configs {TOP}/packaging/pam-configs/sandlock
    install -D -t tree/DEBIAN {TOP}/packaging/debian/{{postinst,prerm,postrm}}
    echo /etc/sandlock.conf > tree/DEBIAN/conffiles
    printf '%s\n' 'Package: libpam-sandlock' 'Version: 1' 'Maintainer: nobody' 'Description: test' \
        "Architecture: $(dpkg --print-architecture)" 'Depends: {library().name}' \
        > tree/DEBIAN/control
    dpkg-deb -Znone --build tree libpam-sandlock_1.deb
    """
    run(["bash", "-ec", script], cwd=folder).ok()
    return folder / "libpam-sandlock_1.deb"


def library():
    return max(PACKAGES.glob("libconfig[0-9]*"))


def make_bare(package):
    debs = [package, *library().glob("*.deb")]
    pack = ["tar", "-c", *(word for deb in debs for word in ("-C", deb.parent, deb.name))]
    script = "set -e" + BARE.format(build=os.environ["BUILD"])
    lines = [f"{shlex.join(map(str, pack))} | {shlex.join(argv(host, script))}" for host in HOSTS]
    for job in [start(line) for line in lines]:
        job.finish(timeout=300).ok()
    on("gpu1", f"dpkg --purge libconfig-dev {library().name}").ok()
    on("gpu1", "groupadd --users student1 ml").ok()
    on("shell2", "echo 'staff1 ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/ansible").ok()


class Fleet:
    def __init__(self, folder, package):
        self.folder, self.logins = folder, []
        # One host gets the package as a file, and one is managed through sudo.
        hosts = f"shell1 sandlock_package={package}\nshell2 ansible_user=staff1\ngpu1\n"
        variables = (
            f"ansible_python_interpreter=/usr/bin/python3\nsandlock_metrics_dir={TEXTFILES}\n"
            f"sandlock_policy={folder}/policy/sandlock.conf\n"
        )
        (folder / "hosts").write_text(f"[servers]\n{hosts}[all:vars]\n{variables}")

    def write_policy(self, changes={}):
        """The usual files on the control node, with these changed. None leaves one out."""
        shutil.rmtree(self.folder / "policy", ignore_errors=True)
        for name, text in {**POLICY, **changes}.items():
            if text is not None:
                (self.folder / "policy/sandlock.d").mkdir(parents=True, exist_ok=True)
                Path(self.folder, "policy", name).write_text(text)

    def set_up(self):
        """The role installs the product once. After that it is quicker to copy the usual policy."""
        self.write_policy()
        if on("gpu1", "test -f /etc/cron.d/sandlock-metrics").status:
            self.play("install").ok()
        script = "cd /etc && rm -f sandlock.d/* && tar -x && chmod -R go-w sandlock.*"
        for host in HOSTS:
            run(
                f"tar -c sandlock.* | {shlex.join(argv(host, script))}", cwd=self.folder / "policy"
            ).ok()

    def play(self, name, *options, **variables):
        """The result gains `changed`, `failed` and `unreachable`, each a set of hosts."""
        command = ["ansible-playbook", "-i", "hosts", KIT / f"{name}.yml", *options]
        settings = {"ANSIBLE_PIPELINING": "1", "PWD": str(self.folder)}
        result = run(
            [*command, "-e", json.dumps(variables)], cwd=self.folder, env=settings, timeout=600
        )
        print(result.text)
        for count in ("changed", "failed", "unreachable"):
            setattr(
                result, count, set(re.findall(rf"(?m)^(\w+) +: ok=.* {count}=[1-9]", result.out))
            )
        return result

    def log_in(self, host, user="student1"):
        job = start(argv(host, "echo in; cat", user))
        assert job.read_line() == "in"
        self.logins.append(job)
        return job

    def end_logins(self):
        on_all("sandlock stop --all > /dev/null")
        while self.logins:
            self.logins.pop().kill()
