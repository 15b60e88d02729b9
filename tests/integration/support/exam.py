"""A class that sits the shipped exam. The virtual machine's test uses it too."""

import hashlib
import json
import pwd
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .commands import run, sandlock, ssh
from .sandboxes import local_time

EXAMPLE = Path(__file__).parents[3] / "etc/examples/exam.conf"
CANDIDATES = [f"candidate{number}" for number in range(30)]


def enrol():
    """The candidates, one who never comes, and the exam's folder."""
    names = [*CANDIDATES, "absentee"]
    first = 1_000_000 + pwd.getpwnam("student1").pw_uid * 100
    with open("/etc/passwd", "a") as passwd, open("/etc/shadow", "a") as shadow:
        for uid, name in enumerate(names, first):
            passwd.write(f"{name}:x:{uid}:100::/home/{name}:/bin/bash\n")
            shadow.write(f"{name}:*:20000::::::\n")
    run(f"for name in {' '.join(names)}; do install -d -m 700 -o $name /home/$name; done").ok()
    run(["groupadd", "--users", ",".join(names), "exam"]).ok()
    run("mkdir -p /srv/exam/solutions && chmod 700 /srv/exam/solutions").ok()
    Path("/srv/exam/paper").write_text("the question\n")
    Path("/srv/exam/solutions/key").write_text("42\n")


def schedule(files, start, end):
    """Installs the example, with a small disk and with dates that many seconds ahead."""
    text = EXAMPLE.read_text().replace('"100M"', '"2M"')
    for key, ahead in (("from", start), ("not_after", end), ("until", end + 7200)):
        text, count = re.subn(rf'({key} *= )"[^"]+"', rf'\1"{local_time(ahead)}"', text)
        assert count == 1
    files.write("/etc/sandlock.d/exam.conf", text)
    sandlock("reload").ok()


def answer(name):
    return hashlib.sha256(name.encode()).hexdigest() * 100


def each(action, names=CANDIDATES, at_once=4):
    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(action, names))


def save(name, file="answer", **how):
    """Logs in, and saves as an editor does."""
    ssh(name, f"cd /srv/exam && cat > {file} && sync {file}", input=answer(name), **how).ok()


def collect(expected, **how):
    """`expected` has the text of each file, by its path in the export."""
    export = ["--export=/srv/answers", "--manifest=/srv/answers.json"]
    sandlock("workspace", "--group=exam", *export, **how).ok()
    found = (path for path in Path("/srv/answers").rglob("*") if path.is_file())
    assert {str(p.relative_to("/srv/answers")): p.read_text() for p in found} == expected
    manifest = json.loads(Path("/srv/answers.json").read_text())
    assert manifest["absent"] == ["absentee"]
    assert {
        f"{account['user']}/{file['path']}": file["sha256"]
        for account in manifest["accounts"]
        for file in account["files"]
    } == {path: hashlib.sha256(text.encode()).hexdigest() for path, text in expected.items()}
