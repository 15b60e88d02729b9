"""Names that users choose are escaped once, in a form that can be undone, wherever they show."""

import csv
import json
import os
import re
from pathlib import Path

from support import run, sandlock, sandlock_json, ssh, start, wait_until
from support.history import records
from support.sandboxes import hold, make_workdir, status, wait_gone
from support.walls import python

NAMES = [b"a\\xff", b"a\xff", b"a\\\xff", b"a\\x5cxff", b"a\\x0a", b"a\n", b"a\\b", "aé".encode()]
# Each of these takes a name, and asks for too much memory.
GREEDY = """
import ctypes, os
for name in %r:
    if not os.fork():
        ctypes.CDLL(None).prctl(15, name)
        try: bytearray(99 << 20)
        finally: os._exit(0)
    os.wait()
"""


def unescape(text):
    return re.sub(rb"\\x([0-9a-f]{2})", lambda m: bytes.fromhex(m[1].decode()), text.encode())


def test_names_of_files(policy):
    policy.confine(workdir=make_workdir())
    ssh("student1", python(f"for name in {NAMES}: open(b'/srv/course/' + name, 'x')")).ok()
    sandlock("workspace", "student1", "--export=/srv/out", "--manifest=/srv/list").ok()
    manifest = json.loads(Path("/srv/list").read_text())["accounts"][0]
    changes = sandlock_json("workspace", "student1", "--diff")["changes"]
    for paths in (
        [entry["path"] for entry in manifest["files"]],
        [entry["path"] for entry in changes],
        [line[2:] for line in sandlock("workspace", "student1", "--diff").ok().splitlines()],
    ):
        assert sorted(map(unescape, paths)) == sorted(NAMES) and {"a\\b", "aé"} < set(paths)
    assert sorted(os.listdir(b"/srv/out")) == sorted(NAMES)


def test_names_of_commands(policy, syslog):
    names = [b"a\\xff", b"a\xff", b"'=a"]
    policy.confine(max_memory="64M")
    held = hold("student1")
    ssh("student1", python(GREEDY % names)).ok()
    refusals = sorted(status("student1")["refusals"], key=lambda refusal: refusal["pid"])
    held.finish()
    wait_gone("student1")
    wait_until(lambda: len(syslog.lines("event=limit")) == len(names), "the records")

    def values(text):
        return [value.strip('"') for value in re.findall(r"command=(\S+)", text)]

    def in_prose(text):
        return re.findall(r"(\S+) \(pid \d+\)", text)

    rows = csv.DictReader(sandlock("history", "student1", "--csv").ok().splitlines())
    for shown in (
        [refusal["command"] for refusal in refusals],
        in_prose(" ".join(refusal["message"] for refusal in refusals)),
        in_prose(run(f"sandlock run -m 64M -- {python(GREEDY % names)}").err),
        [record["command"] for record in records("student1", event="limit")],
        values(sandlock("history", "student1").ok()),
        values("\n".join(syslog.lines("event=limit user=student1"))),
        [row["command"].removeprefix("'") for row in rows if row["event"] == "limit"],
    ):
        assert list(map(unescape, shown)) == names


def test_names_in_errors(policy):
    policy.confine()
    for name in NAMES:
        for command in ("status", "stop"):
            said = sandlock(command, os.fsdecode(name)).err
            assert name in unescape(said), said


def test_names_of_accounts(policy):
    name = "a\\x41"
    run(["useradd", "--badname", "-M", "-d/", "-p*", "-Gstudents", name]).ok()
    policy.confine()
    job = start(["su", name, "-c", "echo ready && exec cat"])
    assert job.read_line() == "ready"
    for command in (["list"], ["status", name], ["stop", name]):
        assert name.encode() in unescape(sandlock(*command).ok()), command
