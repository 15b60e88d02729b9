"""Two NFSv4 servers, each in a network namespace of its own, and autofs. For the virtual machine.

A test file imports the fixture `nfs`. Homes are in /nfs/home and other shares in /nfs/share. Root
is nobody there, so a test prepares files on the server's own disk.
"""

import os
import shutil
import signal
from pathlib import Path

import pytest

from ..commands import run, sandlock, start, wait_until
from ..exam import EXAMPLE
from ..sandboxes import local_time

HOMES, SHARES = Path("/nfs/home"), Path("/nfs/share")
# A share of each map that only expire() uses.
SPARE = "spare"

SERVER = """
hostname {name}
mount --bind /dev/null /etc/nfs.conf
mount -t tmpfs state /var/lib/nfs
mkdir /var/lib/nfs/rpc_pipefs && touch /var/lib/nfs/etab
mount -t rpc_pipefs pipes /var/lib/nfs/rpc_pipefs
mount -t nfsd nfsd /proc/fs/nfsd
exportfs -i -o rw,fsid=0,root_squash,no_subtree_check,sec={security} '*:{disk}'
rpc.mountd --no-tcp --no-udp
nfsdcld
rpc.nfsd -N 3 --grace-time 10 4
if [ {security} = krb5 ]; then
    rpc.idmapd -S
    rpc.svcgssd -p nfs/{name}@LAB.TEST || timeout 2 rpc.svcgssd -f -vvv -p nfs/{name}@LAB.TEST
fi
until grep -q Y /proc/fs/nfsd/v4_end_grace; do sleep 0.2; done
echo ready
read -r _
rpc.nfsd 0
"""


class FileServer:
    def __init__(self, files, number, security):
        self.name, self.address, self.security = f"files{number}", f"10.9.{number}.2", security
        self.disk = Path("/export", self.name)
        shutil.rmtree(self.disk, ignore_errors=True)
        files.append("/etc/hosts", f"{self.address} {self.name}\n")
        there = f"ip -n {self.name}"
        run(
            f"ip netns add {self.name} && "
            f"ip link add {self.name} type veth peer name eth0 netns {self.name} && "
            f"ip address add 10.9.{number}.1/24 dev {self.name} && ip link set {self.name} up && "
            f"{there} address add {self.address}/24 dev eth0 && {there} link set eth0 up"
        ).ok()
        self.disk.mkdir(parents=True)
        script = SERVER.format(**vars(self))
        self.job = start(["ip", "netns", "exec", self.name, "unshare", "-u", "sh", "-ec", script])
        assert self.job.read_line() == "ready"

    def go_down(self):
        """Its packets go nowhere, and no error tells the client."""
        nowhere = "lladdr 02:00:00:00:00:01 nud permanent"
        run(f"ip neighbour replace {self.address} dev {self.name} {nowhere}").ok()

    def come_back(self):
        run(f"ip neighbour flush dev {self.name} nud permanent").ok()

    def stop(self):
        self.job.send_line()
        self.job.wait()
        run(f"ip link delete {self.name} && ip netns delete {self.name}").ok()


class Nfs:
    def __init__(self, files):
        self.files, self.servers = files, []
        self.maps = {HOMES: {}, SHARES: {}}
        run("modprobe -a nfsd nfsv4 rpcsec_gss_krb5 autofs4").ok()
        files.append("/etc/idmapd.conf", "[General]\nDomain = lab.test\n")
        files.write("/etc/auto.master", "".join(f"{m} /etc/auto.{m.name}\n" for m in self.maps))

    def add_server(self, kdc=None):
        """With a KDC it takes only Kerberos. The first has whatever is not put on another."""
        number = len(self.servers) + 1
        if kdc:
            kdc.add_services(f"nfs/files{number}")
            run("systemctl restart rpc-gssd").ok()
        server = FileServer(self.files, number, "krb5" if kdc else "sys")
        self.servers.append(server)
        if number == 1:
            for folder in self.maps:
                self.add(folder / SPARE)
                self._map(folder / "*", server, "&")
            run("systemctl start autofs").ok()
            self.daemon = int(Path("/run/autofs.pid").read_text())
            self.idle_threads = self._threads()
        return server

    def _map(self, path, server, name):
        source = f"-fstype=nfs4,sec={server.security} {server.name}:/{path.parent.name}/{name}"
        entries = self.maps[path.parent]
        entries[path.name] = f"{path.name} {source}\n"
        lines = [entries[key] for key in sorted(entries, key=lambda key: key == "*")]
        self.files.write(f"/etc/auto.{path.parent.name}", "".join(lines))

    def add(self, path, owner="root:root", mode="755", server=None, fill="true"):
        """Makes a share, in which `fill` runs first. Returns its folder on the server's disk."""
        folder = (server or self.servers[0]).disk / path.parent.name / path.name
        folder.mkdir(parents=True)
        run(f"{fill} && chown -R {owner} . && chmod {mode} .", cwd=folder).ok()
        if server:
            self._map(path, server, path.name)
            run("systemctl reload autofs").ok()
        return folder

    def add_home(self, user, server=None, fill="true"):
        """A home of mode 700. A local account is moved there."""
        if f"\n{user}:" in Path("/etc/passwd").read_text():
            run(["usermod", "--home", HOMES / user, user]).ok()
        return self.add(HOMES / user, f"{user}:", "700", server, f"cp -rT /etc/skel . && {fill}")

    def mounted(self):
        """The shares that the host has mounted now."""
        rows = map(str.split, Path("/proc/self/mounts").read_text().splitlines())
        return {Path(row[1]) for row in rows if row[2] == "nfs4"}

    def expire(self):
        """As five idle minutes would. Returns the shares that stay."""
        spares = [folder / SPARE for folder in self.maps]
        run(["stat", *(f"{spare}/." for spare in spares)]).ok()
        before = None
        while (now := self.mounted()) != before:
            before = now
            wait_until(self.is_idle, "the automounter to be idle")
            os.kill(self.daemon, signal.SIGUSR1)
            wait_until(lambda: not self.mounted() & {*spares}, "idle shares to expire")
            # Each round is a thread of the daemon's, and nothing else says that it is over.
            wait_until(self.is_idle, "the round to end")
        return now

    def is_idle(self):
        return self._threads() <= self.idle_threads

    def _threads(self):
        return len(os.listdir(f"/proc/{self.daemon}/task"))

    def stop(self):
        for server in self.servers:
            server.come_back()
        run("systemctl kill -s KILL user.slice 'sandlock_*.slice'; sandlock stop --all")
        run("umount --all --lazy --types nfs4; systemctl stop autofs rpc-gssd")
        run("umount --lazy /nfs/*")
        for server in self.servers:
            server.stop()


def install_exam(files, folder, start=-60):
    """The shipped policy for the group `exam`, in that folder, from that many seconds ahead."""
    text = EXAMPLE.read_text().replace("/srv/exam", str(folder))
    for hour, seconds in ("09", start), ("11", 7200), ("14", 9000):
        text = text.replace(f"2099-01-15 {hour}:00", local_time(seconds))
    files.write("/etc/sandlock.d/exam.conf", text)
    sandlock("reload").ok()


@pytest.fixture
def nfs(files):
    if not (os.path.exists("/run/systemd/system") and shutil.which("automount")):
        pytest.skip("NFS and autofs need the site's virtual machine: `make test-site`")
    site = Nfs(files)
    yield site
    site.stop()
