"""`sandlock learn`: a command passes under what was learned, and little else does."""

import re
import socket
from pathlib import Path

import pytest
from support import run, ssh

HOME = Path("/home/staff1")
MAKEFILE = "answer: main.o\n\tcc -o $@ $^\nmain.o: main.c\n\tcc -I/srv/kit/include -c main.c\n"
MAIN_C = '#include <stdio.h>\n#include <kit.h>\nint main(void) { printf("%d", KIT); }\n'
NUMPY = """import numpy, tempfile
data = numpy.loadtxt("/srv/kit/data/input.txt")
big = numpy.ones((3000, 3000))
with tempfile.NamedTemporaryFile() as scratch:
    numpy.save(scratch, big[:100])
print(int((big[:2, :2] @ data).sum() * 7), file=open("result", "w"))
"""
JAVA = """import java.nio.file.*;
public class Main {
    public static void main(String[] a) throws Exception {
        byte[][] kept = new byte[150][1 << 20];
        String text = Files.readString(Path.of("/srv/kit/data/input.txt"));
        Files.writeString(Path.of("result"), "" + (text.length() + kept.length - 112));
    }
}
"""
PROJECTS = {
    "c": ({"Makefile": MAKEFILE, "main.c": MAIN_C}, "sh -c 'make && ./answer > result'"),
    "numpy": ({"main.py": NUMPY}, "/usr/bin/python3 main.py"),
    "java": ({"Main.java": JAVA}, "sh -c 'javac Main.java && java Main'"),
}
UNRELATED = ["/srv/kit/data/other.txt", "/srv/other/x", "/home/staff1/private/x", "/tmp/other/x"]


def learn(command, cwd=HOME):
    run(f"sandlock learn --output {HOME}/learned -- {command}", user="staff1", cwd=cwd).ok()
    return (HOME / "learned").read_text()


def confined(command, cwd=HOME):
    return run(f"sandlock run --settings {HOME}/learned -- {command}", user="staff1", cwd=cwd)


def listed(text, setting):
    return re.findall(r'"(.*)"', re.search(rf"{setting} = \[(.*?)\];", text, re.S)[1])


@pytest.mark.parametrize(
    "kind, folder",
    [("c", "/tmp/project"), ("numpy", HOME / "project"), ("java", HOME / "project")],
)
def test_real_programs_pass_and_unrelated_folders_stay_closed(kind, folder, files):
    sources, command = PROJECTS[kind]
    files.write("/srv/kit/include/kit.h", "#define KIT 42\n")
    files.write("/srv/kit/data/input.txt", "1 2\n")
    for path in UNRELATED:
        files.write(path, "secret")
    for name, text in sources.items():
        files.write(f"/srv/pristine/{name}", text)
    reset = f"rm -rf {folder}; cp -R /srv/pristine {folder}"
    run(reset, user="staff1").ok()
    learned = learn(command, folder)
    run(reset, user="staff1").ok()
    result = confined(command, folder)
    assert (result.status, result.err) == (0, ""), learned
    assert Path(folder, "result").read_text().strip() == "42"
    assert listed(learned, "fs_writable") == [str(folder).replace(str(HOME), "~")], learned
    assert confined(f"cat {' '.join(UNRELATED)}", folder).out == "", learned
    assert run(["cat", *UNRELATED], user="staff1").ok() == "secret" * len(UNRELATED)
    assert 'network = "none"' in learned


def test_it_can_be_pasted_into_a_profile(policy, files):
    files.write("/srv/data/a", "a")
    files.write("/srv/data/b", "b")
    profile = learn("cat /srv/data/a")
    policy.write(
        f"profiles = {{ p = {{ {profile} }}; }};"
        'rules = ({ users = ["student1"]; profile = "p"; });'
    )
    assert ssh("student1", "cat /srv/data/a /srv/data/b").out == "a"


def test_folding(files):
    for path in [*(f"set/{d}/{n}" for d in "abc" for n in "123"), *(f"big/{n}" for n in range(30))]:
        files.write(f"/srv/{path}", "")
    run("touch 1 2 3", user="staff1").ok()
    learned = learn("cat /srv/set/*/* /srv/big/{1,2,3} 1 2 3")
    assert listed(learned, "fs_readable") == [
        *("~/1", "~/2", "~/3"),
        *("/srv/big/1", "/srv/big/2", "/srv/big/3", "/srv/set"),
    ]
    assert listed(learned, "fs_writable") == []


@pytest.mark.parametrize("name", ['a"b\\c', "line\nbreak", "100%u", "$HOME*", "\udcff", "é ü"])
def test_odd_names(name, files):
    files.write(f"/srv/odd/in/{name}", "found")
    files.write("/srv/odd/other", "other")
    learn("cat /srv/odd/in/*")
    assert confined("cat /srv/odd/in/* /srv/odd/other").out == "found"


def test_peaks_have_headroom_and_still_bind():
    learned = learn("submission 3 30 0 exit:0")
    assert "max_processes = 8;  # it had 3" in learned
    assert 135 <= int(re.search(r'max_memory = "(\d+)M"', learned)[1]) <= 200
    assert confined("submission 3 40 0 exit:0").ok()
    assert confined("submission 1 600 20000 exit:0").status == 137


def test_a_result_left_in_tmp_stays_there():
    learn("touch /tmp/result")
    Path("/tmp/result").unlink()
    confined("touch /tmp/result").ok()
    assert Path("/tmp/result").exists()


def test_ports_and_calls():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        command = f"unshare -U bash -c ': < /dev/tcp/127.0.0.1/{port}'"
        learned = learn(command)
        assert f"tcp_connect = [ {port} ];" in learned and "tcp_bind = [ ];" in learned
        assert f'"tcp:127.0.0.1:{port}"' in learned and 'allow = [ "containers" ]' in learned
        confined(command).ok()


def test_inside_a_login(policy, files):
    files.write("/srv/a", "a")
    files.write("/srv/b", "b")
    policy.confine(max_memory="256M")
    line = "sandlock learn -o s -- cat /srv/a && sandlock run --settings s -- cat /srv/[ab]"
    assert ssh("student1", line).out == "aa"


def test_failures_lose_nothing(files):
    files.write(HOME / "learned", "earlier", owner="staff1")
    assert run("sandlock learn -o learned -- /nonexistent", user="staff1").status == 127
    assert (HOME / "learned").read_text() == "earlier"
    result = run("sandlock learn -o /srv/x -- echo ran", user="staff1")
    assert (result.status, result.out) == (125, "")
    result = run("sandlock learn -o learned -- sh -c 'exit 3'", user="staff1")
    assert result.status == 3 and "may lack" in result.err
