"""`--state-dir`: one view of several hosts, from copies that may hold anything."""

import csv
import json
import os
import re
import socket
import time
from pathlib import Path

from support import run, sandlock, sandlock_json, su
from support.documents import FENCE, TOP
from support.history import DAY, LIMITS, STORE, event_line, records, sample
from support.sandboxes import MIB, wait_gone

COPIES = Path("/srv/copies")
THEN = int(time.time()) // 60 * 60 - DAY
HOSTILE = '=<script>"\x1b[2J\u202e,'
VIEWS = ("history --samples", "report", f"top --at @{THEN + 30}")


def copy(folder, accounts, origin=""):
    """Each account logs in once, and uses that many mebibytes for a minute."""
    store = COPIES / folder / "history"
    store.mkdir(parents=True)
    if origin is not None:
        (store / ".host").write_text(origin or f"{folder}\n1\n")
    for name, memory in accounts.items():
        (store / name).mkdir()
        (store / name / "events").write_bytes(event_line(THEN, "open login=1 service=sshd"))
        limits = sample(THEN, 1024 * MIB, 200, 50, kind=LIMITS)
        (store / name / "samples").write_bytes(limits + sample(THEN + 60, memory * MIB, 600, 3))
    return store


def of(*folders):
    return [f"--state-dir={COPIES / folder}" for folder in folders]


def peaks(*arguments, **how):
    rows = sandlock_json("report", *arguments, **how)
    return [(row.get("user"), row["host"], row["peak_memory_bytes"] // MIB) for row in rows]


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def test_a_copy_names_the_host_on_which_it_was_recorded(policy):
    policy.confine()
    own = socket.gethostname()
    COPIES.mkdir()
    try:
        for folder, host in (("one", "shell1"), ("two", "shell2")):
            socket.sethostname(host)
            su("student1", "true").ok()
            wait_gone("student1")
            assert {record["host"] for record in records()} == {host}
            assert [row["host"] for row in sandlock_json("report")] == [host]
            run(f"cp -r {STORE.parent} {COPIES / folder} && rm -r {STORE}").ok()
    finally:
        socket.sethostname(own)
    run(["chown", "-R", "staff1", COPIES]).ok()
    policy.path.unlink()
    for user in (None, "staff1"):
        logins = records(*of("two", "one"), event="open", user=user)
        assert [(r["host"], r["user"]) for r in logins] == [
            ("shell1", "student1"),
            ("shell2", "student1"),
        ]


def test_the_manual_s_way_of_copying(policy):
    policy.confine()
    su("student1", "true").ok()
    (script,) = [
        block
        for block in FENCE.findall((TOP / "docs/reference/history.md").read_text())
        if "rsync" in block
    ]
    said = run(["sh", "-ec", re.sub(r"@shell\d", "@lab", script)], cwd="/srv")
    assert "student1  open" in said.ok() and "is left out" in said.err


def test_each_host_is_summed_up_by_itself(policy):
    policy.write('history = "1h";')
    copy("a", {"ann": 100, "student1": 200})
    events = copy("b", {"ann": 700}) / "ann/events"
    events.write_bytes(event_line(1, "open login=1") + events.read_bytes())
    both = of("b", "a")
    assert peaks(*both) == [("ann", "a", 100), ("ann", "b", 700), ("student1", "a", 200)]
    assert peaks(*both, "--by=host") == [(None, "a", 300), (None, "b", 700)]
    assert peaks(*both, "ann", user="staff1") == peaks(*both)[:2]
    assert peaks(*both, "--group=students") == [("student1", "a", 200)]
    assert sandlock_json("report", *both, "--by=host")[:1] == sandlock_json(
        "report", *of("a"), "--by=host"
    )
    assert "no copy has records of nobody9" in sandlock("report", *both, "nobody9").err
    served = re.findall(r"(on [\w ]+):\n.*max_memory = \"(\w+)\"", sandlock("report", *both).ok())
    assert served == [("on a", "208M"), ("on b", "704M"), ("on every host", "704M")]
    page = sandlock("report", *both, "--html=-").ok()
    assert "1970" not in page
    assert "Use of 2 hosts" in page and len(set(re.findall(r'id="(a\d+)"', page))) == 3
    merged = records(*both, "--samples")
    assert [(r["time"] - THEN, r["host"]) for r in merged if r["time"] > 1] == [
        (t, h) for t in (0, 60) for h in "aab"
    ]
    for command in ("history", "report"):
        rows = csv.DictReader(sandlock(command, *both, "--csv").ok().splitlines())
        assert {row["host"] for row in rows} == {"a", "b"}
        assert re.search(r"\bb +ann\b|\bann +b\b", sandlock(command, *both).ok())
    frame = sandlock_json("top", f"--at=@{THEN + 30}", *both)
    assert sorted((row["user"], row["host"]) for row in frame) == [row[:2] for row in peaks(*both)]
    sandlock("history", *both, "--follow").fails("takes no --state-dir", status=2)


def test_a_pool_is_that_of_the_copy_s_host(policy):
    rule = '{{ groups = ["students"]; hosts = ["{0}"]; pool = "of-{0}"; }}'.format
    pools = 'pools = { of-a = { max_memory = "1G"; }; of-b = { max_memory = "2G"; }; };'
    policy.write(f"{pools} rules = ({rule('a')}, {rule('b')});")
    for host in "ab":
        copy(host, {"student1": 1, "ann": 2})
    rows = sandlock_json("report", "--by=pool", *of("a", "b"))
    assert [(row["pool"], row["host"]) for row in rows] == [("of-a", "a"), ("of-b", "b")]
    assert "none of these accounts" in sandlock("report", "--by=group", "ann", *of("a")).err


def test_no_store_is_counted_twice_and_none_is_mistaken_for_another():
    copy("old", {"ann": 1, "gone": 2}, "a\n1\n")
    append(copy("new", {"ann": 1}, "a\n1\n") / "ann/samples", sample(THEN + 120, 5 * MIB, 1, 1))
    copy("twin", {"ann": 9}, "a\n2\n")
    copy("b/var/lib/sandlock", {"ann": 3}, None)
    copy("c", {"ann": 4}, None)
    (COPIES / "link").symlink_to("c")
    for order in (of("old", "new"), of("new", "old", "new")):
        assert peaks(*order) == [("ann", "a", 5)]
        assert f"{COPIES}/old is left out" in sandlock("report", *order).err
    assert peaks(*of("twin", "new")) == [("ann", "a", 5), ("ann", "a~2", 9)]
    assert peaks(*of("c", "link", "c/", "b/var/lib/sandlock")) == [("ann", "b", 3), ("ann", "c", 4)]


def test_the_modes_of_a_copy_say_who_reads_it():
    (copy("a", {"ann": 1, "ben": 2}) / "ben").chmod(0o700)
    assert peaks(*of("a"), user="staff1") == [("ann", "a", 1)]
    assert "1 of the accounts" in sandlock("report", *of("a"), user="staff1").err
    sandlock("report", *of("a"), "ben", user="staff1").fails("Permission denied")


NO_STORE, LINK = "it has no folder `history`", "reached by a link"
CROWD = "import os\nfor n in range(20001): os.link('ben/events', str(n))"
FAULTS = {
    "cd /; rm -r $BAD": "No such file or directory",
    "cd $BAD; rm -r history": NO_STORE,
    "cd $BAD; rm -r history; mkfifo history": NO_STORE,
    "cd $BAD; rm -r history; ln -s ../good/history history": NO_STORE,
    f'python3 -c "{CROWD}"': "more than 20000 entries",
    "ln -s ../../good/history/ann eve": LINK,
    "mkdir eve; ln -s ../../../good/history/ann/samples eve": LINK,
    "mkdir eve; mkfifo eve/samples": "not a regular file",
    "mkdir eve; mknod eve/samples c 1 5": "not a regular file",
    "mkdir -p eve/samples/$(seq -s/ 200)": "Is a directory",
    "touch eve": "Not a directory",
    "mkdir eve; fallocate -l 257M eve/samples": "more than 256M",
}


def test_a_bad_store_or_file_is_named_and_spoils_nothing_else():
    copy("good", {"ann": 1})
    bad = COPIES / "bad"
    for fault, message in FAULTS.items():
        run(fault, cwd=copy("bad", {"ben": 2}), env={"BAD": str(bad)}).ok()
        for view in VIEWS:
            result = sandlock(*view.split(), *of("bad", "good"))
            result.fails(message)
            assert str(bad) in result.err and "ann" in result.out and "eve " not in result.out
            assert ("ben" in result.out) == bool(re.search(r"\beve\b", fault))
        run(["rm", "-rf", bad]).ok()
    sandlock("report", *of("bad")).fails("there is no history to read")


def test_holes_torn_records_and_a_useless_name_lose_nothing_else():
    store = copy("a", {"ann": 1, "ben": 2}, None)
    os.mkfifo(store / ".host")
    for file in ("events", "samples"):
        os.truncate(store / "ann" / file, 1 << 40)
        append(store / "ben" / file, b"\xff" * 40000 + b"\nv1 torn")
    assert peaks(*of("a")) == [("ann", "a", 1), ("ben", "a", 2)]
    said = sandlock("report", *of("a")).err
    assert "the folder's name is used" in said and f"in the events of ben in {COPIES}/a" in said


def test_forged_records_and_names_stay_text():
    store = copy("a", {HOSTILE: 1}, HOSTILE)
    huge = "9" * 400
    forged = [
        "open user=root host=other time=1 event=close",
        f"limit limit=max_memory action=killed command={HOSTILE} suppressed={huge} cap={huge}",
        f"exit cpu_seconds=007.5 seconds={huge}.5 peak_memory=-1",
        'open \x1b[2J"<b>=1',
        "\x1b[2J",
    ]
    for when in (THEN, 0, 2**32 - 1, 2**63, -1):
        append(store / HOSTILE / "events", b"".join(event_line(when, line) for line in forged))
    most = sample(THEN + 60, (2**32 - 1) << 10, 2**24 - 1, 2**16 - 1, seconds=1)
    append(store / HOSTILE / "samples", most * 60000)
    outputs = [f"{view} {form}" for view in ("history", *VIEWS[1:]) for form in ("", "--json")]
    for words in (*outputs, "history --csv", "report --csv", "report --by=host", "report --html=-"):
        result = sandlock(*words.split(), *of("a"))
        text = result.ok()
        assert "script" in text and not re.search("[\x1b\u202e]", result.text), words
        if "csv" in words:
            hosts = {row["host"] for row in csv.DictReader(text.splitlines())}
            assert hosts == {r"""'=<script>"\x1b[2J\xe2\x80\xae,"""}, words
        if "html" in words:
            assert "<script" not in text and not re.search(r"\b(nan|inf)\b", text)
        elif "json" in words and "history" not in words:
            assert json.loads(text)[0]["host"].startswith("=<script>")
    read = records(*of("a"))
    assert len(read) == 13 and len({r["user"] for r in read} | {r["host"] for r in read}) == 1
