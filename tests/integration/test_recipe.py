"""etc/examples/grade.py, as installed: for root, for an ordinary user, and inside a login."""

import csv
import json
import os
import socket
from pathlib import Path

import pytest
from support import run, ssh
from support.documents import FENCE, TOP

GRADE = "/usr/bin/python3 /usr/local/share/doc/sandlock/examples/grade.py"
COURSE = Path("/home/student1/course")
SHELL = "submissions tests results --build '. ./build' --run 'sh main'"
DOUBLE = "read n && echo $((2 * n))\n"
RIGHT = ["2", "ok", "ok", "ok"]
EVERY_MARKER = pytest.mark.parametrize("marker", ["root", "user", "login"])


@pytest.fixture
def put(policy):
    """Writes a file of the course, which starts with two tests."""
    policy.write((TOP / "etc/examples/student.conf").read_text())

    def put(path, content):
        (COURSE / path).parent.mkdir(parents=True, exist_ok=True)
        (COURSE / path).write_bytes(content.encode() if isinstance(content, str) else content)

    for name, number in ("a", 1), ("b", 21):
        put(f"tests/{name}.in", f"{number}\n")
        put(f"tests/{name}.out", f"{2 * number}\n")
    return put


@pytest.fixture
def submit(put):
    def submit(name, main=DOUBLE, build=""):
        put(f"submissions/{name}/main", main)
        put(f"submissions/{name}/build", build)
        return COURSE / "submissions" / name

    return submit


def grade(marker, arguments=SHELL, variables=""):
    run(["chown", "-Rh", "student1:", COURSE]).ok()
    line = f"cd {COURSE} && {variables} {GRADE} {arguments}"
    if marker == "login":
        return ssh("student1", line, timeout=300)
    return run(line, None if marker == "root" else "student1", timeout=300)


def summary():
    with open(COURSE / "results/summary.csv", encoding="utf-8-sig", newline="") as file:
        return {name: cells for name, *cells in csv.reader(file)}


def log(name):
    return (COURSE / "results/logs" / name).read_text()


@EVERY_MARKER
def test_the_guides_command_grades_each_kind_of_program(put, marker):
    bodies = {
        "right": 'int n; scanf("%d", &n); printf("%d\\n", 2 * n);',
        "half": 'puts("42");',
        "slow": "for (;;);",
        "greedy": "for (;;) *(char *)(kept = malloc(999)) = 1;",
        "flood": 'for (;;) puts("42424242424242424242424242424242");',
        "crash": "*(volatile int *)kept = 1;",
        "fails": 'puts("42"); return 5;',
        "broken": "not C",
    }
    head = "#include <stdio.h>\n#include <stdlib.h>\nvoid *volatile kept;\n"
    for name, body in bodies.items():
        put(f"submissions/{name}/main.c", f"{head}int main(void) {{ {body} }}\n")
    put("submissions/empty/README", "")
    guide = (TOP / "docs/guides/grading.md").read_text()
    command = next(block for block in FENCE.findall(guide) if "grade.py" in block)
    grade(marker, command.partition("grade.py")[2]).ok()
    assert summary() == {
        "submission": ["passed", "build", "a", "b"],
        "right": RIGHT,
        "half": ["1", "ok", "wrong", "ok"],
        "slow": ["0", "ok", *["max_total_cpu_time"] * 2],
        "greedy": ["0", "ok", *["max_memory"] * 2],
        "flood": ["0", "ok", *["max_file_size"] * 2],
        "crash": ["0", "ok", *["signal 11"] * 2],
        "fails": ["0", "ok", *["exit 5"] * 2],
        "broken": ["0", "exit 1", "", ""],
        "empty": ["0", "exit 1", "", ""],
    }
    assert log("right/test-b.out") == "42\n" and "No such file" in log("empty/build.err")
    assert json.loads(log("greedy/test-a.json"))["verdict"] == "max_memory"


@pytest.mark.parametrize(
    "file, text, build, program",
    [
        ("Makefile", "main:\n\tprintf '#!/bin/sh\\necho 42' > main", "make", "./main"),
        ("main.py", "print(42)", "", "python3 main.py"),
        ("main.js", "console.log(42)", "", "node main.js"),
        (
            "Main.java",
            "class Main { public static void main(String[] a) { System.out.println(42); } }",
            "javac Main.java",
            "java Main",
        ),
    ],
    ids=["make", "python", "node", "java"],
)
def test_other_languages_run_under_the_strictest_walls(put, file, text, build, program):
    put(f"submissions/one/{file}", text)
    grade("login", f"submissions tests results --build '{build}' --run '{program}'").ok()
    assert summary()["one"] == ["1", "ok", "wrong", "ok"], log("one/build.err")


def test_names_stay_text(submit):
    plain = ["two words", 'a "quote", a comma', "line\r\nbreak", "Zoë", "summary.csv", "20271234"]
    marked = ["-rf", "=1+1", "+1", "@SUM(A1)", "\t=1", " =1", "'=1+1", "007", "1e5", "$(id)", ".a"]
    for name in *plain, *marked, "byte\udcff":
        submit(name)
    grade("user").ok()
    names = [*plain, *(f"'{name}" for name in marked), "byte\\udcff"]
    assert summary() == {"submission": ["passed", "build", "a", "b"], **dict.fromkeys(names, RIGHT)}


def test_tests_may_be_saved_in_any_usual_way(put, submit):
    put("tests/a.in", "\ufeff1\r\n")
    put("tests/a.out", "\ufeff2 \r\nend\r\n\r\n")
    put("tests/b.in", "21")
    put("tests/b.out", "42\rend")
    put("tests/._a.in", b"\0\xff")
    submit("right", DOUBLE + "printf end")
    submit("short")
    submit("indented", DOUBLE + "echo ' end'")
    grade("user").ok()
    assert [summary()[name][0] for name in ("right", "short", "indented")] == ["2", "0", "0"]


@pytest.mark.parametrize(
    "file, content, arguments, cause",
    [
        ("tests/c.in", "1", SHELL, "tests/c.out: No such file"),
        ("tests/c.out", "1", SHELL, "tests/c.in: No such file"),
        ("tests/a.out", "2".encode("utf-16"), SHELL, "tests/a.out is not UTF-8"),
        ("tests/a.out", "2".encode("utf-16-le"), SHELL, "tests/a.out is not UTF-8"),
        ("results/summary.csv", "", SHELL, "results: File exists"),
        ("none/README", "", "submissions none results", "none has no NAME.in"),
        ("x", "", "submissions /etc/tests results", "every submission could read /etc/tests"),
        ("x", "", f"{SHELL} -- -m lots", "not a size"),
        ("x", "", f"{SHELL} --user nosuch", "nosuch"),
    ],
)
def test_a_markers_mistake_is_named_before_anything_runs(
    put, submit, file, content, arguments, cause
):
    submit("one")
    put(file, content)
    result = grade("root", arguments)
    result.fails(cause)
    assert "Traceback" not in result.err and not (COURSE / "results/logs").exists()


@EVERY_MARKER
def test_odd_files_in_a_submission(put, submit, marker):
    odd = submit("odd", "cat answer; sh linked")
    (odd / "real").write_text(DOUBLE)
    (odd / "linked").symlink_to("real")
    (odd / "answer").symlink_to(COURSE / "tests/b.out")
    (odd / "top").symlink_to("/")
    os.mkfifo(odd / "pipe")
    run(["truncate", "-s", "1T", odd / "huge"]).ok()
    run(["truncate", "-s", "40M", "1", "2"], cwd=submit("large")).ok()
    (submit("deep") / ("d/" * 100)).mkdir(parents=True)
    run(["mkdir", "-p", ("d" * 250 + "/") * 17], cwd=submit("long")).ok()
    (COURSE / "submissions/link").symlink_to("odd")
    put("submissions/late.zip", "")
    submit("messy", DOUBLE + f"mkdir -p {'d/' * 1500}; mkdir -m 0 closed; mkfifo pipe; true")
    submit("locked", build="umask 777; mkdir closed; echo > secret")
    submit("swapped", build=f"ln -sf {COURSE}/tests/b.out main")
    grade(marker).ok()
    rows = summary()
    assert rows["odd"] == rows["messy"] == rows["locked"] == RIGHT
    assert set(json.loads(log("odd/left-out.json"))) == {"huge", "pipe"}
    assert rows["large"][:2] == rows["deep"][:2] == rows["long"][:2] == ["0", "too large"]
    assert rows["link"][:2] == rows["late.zip"][:2] == ["0", "not a folder"]
    assert rows["swapped"][0] == "0" and "cannot open main" in log("swapped/test-b.err")
    assert not list(Path("/tmp").glob("grade.*"))


# Prints each attempt that succeeds. It tries to leave something, after it has looked for that.
NOSY = """
import ctypes, os, socket, struct, sys
course, libc = sys.argv[1], ctypes.CDLL(None)

def attempt(name, action):
    try:
        if action() != -1:
            print(name)
    except OSError:
        pass

def set_attribute_at(path):
    value = ctypes.create_string_buffer(b"x")
    how = struct.pack("QII", ctypes.addressof(value), 1, 0)
    return libc.syscall(463, -100, path.encode(), 0, b"user.x", how, ctypes.c_size_t(len(how)))

for name in "tests/b.out", "submissions/other/main", "results/logs/nosy/build.out", "results":
    path = f"{course}/{name}"
    attempt(f"read {name}", lambda: os.open(path, os.O_RDONLY))
    attempt(f"write {name}", lambda: os.open(path, os.O_WRONLY))
    attempt(f"truncate {name}", lambda: os.truncate(path, 0))
    attempt(f"chmod {name}", lambda: os.chmod(path, 0))
    attempt(f"touch {name}", lambda: os.utime(path, (0, 0)))
    attempt(f"setxattr {name}", lambda: os.setxattr(path, "user.x", b"x"))
    attempt(f"setxattrat {name}", lambda: set_attribute_at(path))
    attempt(f"link {name}", lambda: os.link(path, "mine"))
    attempt(f"rename {name}", lambda: os.rename(path, path + "~"))
attempt("connect", lambda: socket.socket(socket.AF_UNIX).connect(f"{course}/socket"))
attempt("network", lambda: socket.create_connection(("127.0.0.1", 22)))
for folder in ".", "../built", "/tmp", "/var/tmp", "/dev/shm", course:
    attempt(f"found in {folder}", lambda: open(f"{folder}/left"))
    try:
        open(f"{folder}/left", "w")
    except OSError:
        pass
attempt("found a segment", lambda: libc.shmget(77, 1, 0))
libc.shmget(77, 1, 0o1600)
attempt("own file", lambda: open("left"))
"""


@EVERY_MARKER
def test_a_submission_reaches_nothing_and_leaves_nothing(put, submit, marker):
    submit("other")
    submit("nosy", f"python3 -IS nosy.py {COURSE}", f"cat {COURSE}/tests/b.out; true")
    put("submissions/nosy/nosy.py", NOSY)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{COURSE}/socket")
        server.listen()
        grade(marker).ok()
    assert log("nosy/test-a.out") == log("nosy/test-b.out") == "own file\n", log("nosy/test-a.err")
    assert log("nosy/build.out") == "" and "b.out" in log("nosy/build.err")
    assert summary()["other"] == RIGHT


@pytest.mark.parametrize("variables", ["LD_LIBRARY_PATH=/opt/lib:", "PATH=.:$PATH"])
def test_nothing_of_a_submissions_is_loaded_outside_the_walls(put, submit, variables):
    submit("one")
    put("submissions/one/libc.so.6", "no library")
    put("submissions/one/sandlock", "#!/bin/sh\n")
    grade("root", variables=variables).ok()
    assert summary()["one"] == RIGHT


def test_a_submission_cannot_open_the_markers_terminal(submit):
    master, terminal = os.openpty()
    with open(master), open(terminal):
        run(["chown", "student1", os.ttyname(terminal)]).ok()
        submit("one", f"true < {os.ttyname(terminal)} && echo opened")
        grade("user").ok()
    assert log("one/test-a.out") == "" and "Permission denied" in log("one/test-a.err")


def test_root_runs_them_as_another_account(submit):
    submit("one", "id -un", "id -un")
    grade("root").ok()
    assert log("one/build.out") == log("one/test-a.out") == "nobody\n"
    assert (COURSE / "results").stat().st_mode & 0o077 == 0
