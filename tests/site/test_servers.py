"""The host's database and print servers, from inside the class policy."""

import contextlib
import glob
import shutil

import pytest
from support import run, ssh, start, wait_until
from support.allow import image_of_the_host, shell_under, the_class
from support.packages import unpacked
from support.walls import way_in


class Server:
    """Its folder in /run is there only while it runs, as with systemd's RuntimeDirectory."""

    def start(self):
        run(["install", "-d", "-o", "staff1", self.folder]).ok()
        self.job = start(f"exec {self.command} &>> /srv/server/log", user=self.user)
        wait_until(lambda: self.works(lambda line: run(line, user="student1")), "the server", 90)

    def stop(self):
        self.job.terminate()
        self.job.finish()
        shutil.rmtree(self.folder)

    def works(self, shell):
        return self.answer in shell(self.question).text


class Postgresql(Server):
    packages, folder, user = ["postgresql"], "/run/postgresql", "staff1"
    answer, refusal = "I am student1", "Permission denied"

    def __init__(self, files):
        programs = max(glob.glob("/usr/lib/postgresql/*/bin"))
        self.command = f"{programs}/postgres -D /srv/server/data -h '' -F"
        self.question = f"{programs}/psql -Atc \"select 'I am ' || user\" postgres"
        run(f"{programs}/initdb -N -A peer /srv/server/data", user=self.user).ok()
        single = f"{programs}/postgres --single -D /srv/server/data -F postgres"
        run(single, user=self.user, input="create user student1\n").ok()


class Mysql(Server):
    packages, folder, user = ["mariadb-server-core", "mariadb-client-core"], "/run/mysqld", "staff1"
    question = "mariadb --no-defaults -Ne \"select concat('I am ', current_user)\""
    answer, refusal = "I am student1@localhost", "through socket '/run/mysqld/mysqld.sock' (13)"

    def __init__(self, files):
        options = "--no-defaults --datadir=/srv/server/data --innodb-log-file-size=4M"
        files.write(
            "/srv/server/init",
            "create or replace user student1@localhost identified via unix_socket;",
        )
        self.command = f"mariadbd {options} --skip-networking --init-file=/srv/server/init"
        run(f"mariadb-install-db {options} --skip-test-db --force", user=self.user).ok()


class Printing(Server):
    packages, folder, user = ["cups-daemon", "cups-client"], "/run/cups", None
    command = "cupsd -f -c /srv/server/cupsd.conf -s /srv/server/files.conf"
    question = "echo page | lp -d paper"
    answer, refusal = "request id is paper-", "lp: "

    def __init__(self, files):
        files.write("/srv/server/cupsd.conf", "Listen /run/cups/cups.sock\nBrowsing No\n")
        folders = "".join(f"{key} /srv/server\n" for key in ("ServerRoot", "CacheDir"))
        logs = "".join(f"{key}Log stderr\n" for key in ("Access", "Error", "Page"))
        files.write("/srv/server/files.conf", f"{folders}{logs}FileDevice Yes\nSystemGroup root\n")
        printer = "DeviceURI file:///dev/null\nState Idle\nAccepting Yes"
        files.write("/srv/server/printers.conf", f"<Printer paper>\n{printer}\n</Printer>\n")


@pytest.fixture(params=[Postgresql, Mysql, Printing], ids=lambda kind: kind.__name__.lower())
def server(request, files):
    kind = request.param
    run("install -d -o staff1 /srv/server").ok()
    with unpacked(*kind.packages):
        server = kind(files)
        server.name = kind.__name__.lower()
        yield server
        with contextlib.suppress(FileNotFoundError):
            server.stop()


@pytest.mark.sample
def test_a_server_through_its_restarts(policy, sshd, server):
    the_class(policy, allow=[server.name])
    early = shell_under()
    assert not server.works(early)
    server.start()
    late = shell_under()
    assert server.works(early) and server.works(late)
    server.stop()
    server.start()
    wait_until(lambda: server.works(early), "the new folder to be shown")
    assert server.works(late)

    the_class(policy, allow=list({"postgresql", "mysql", "printing"} - {server.name}))
    ssh("student1", server.question).fails(server.refusal)
    the_class(policy, allow=[server.name], fs_denied=[server.folder])
    ssh("student1", server.question).fails(server.refusal)

    early.job.finish()
    late.job.finish()
    others = [
        ("ssh", {"fs_base": "full", "network": "none"}),
        ("ssh", {"network": "private"} if shutil.which("pasta") else {}),
        ("ssh", {"fs_base": False, "fs_readable": ["/usr", "/etc", "/dev/null"]}),
        ("ssh", image_of_the_host()),
        ("run", {}),
    ]
    for way, settings in others:
        run("sandlock stop student1")
        confine = way_in(way, policy, sshd)
        assert server.works(confine(fs_writable=["~"], allow=[server.name], **settings)), settings
