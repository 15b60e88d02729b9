"""`sandlock announce` shows a line on terminals, and says whom it reached."""

import json
import pwd

import pytest
from support import control_client as wire
from support import login, processes, sandlock, sandlock_json, ssh, wait_until
from support.documents import TOP
from support.sandboxes import hold, hold_run, socket_of


@pytest.fixture(autouse=True)
def course(policy, files):
    files.write("/etc/sandlock.d/student.conf", (TOP / "etc/examples/student.conf").read_text())
    policy.rules({"users": ["student1", "student2"], "managers": ["staff1"]})


def reach(*arguments, **how):
    entries = sandlock_json("announce", *arguments, **how)
    return {e["name"]: (e["terminals"], e["blocked_terminals"]) for e in entries}


def test_it_says_who_sent_it_and_whom_it_reached(syslog):
    first, other = login("student1"), login("student3")
    hold("student2")
    hold_run("--name=job")
    assert sandlock("announce", "Ten minutes left").ok().splitlines() == [
        "student1: shown on 1 terminal",
        "student2: not shown, as it has no terminal",
        "student3: shown on 1 terminal",
    ]
    for terminal in (first, other):
        terminal.expect("sandlock: message from root: Ten minutes left")
    assert reach("--group=students", "Five", user="staff1") == {
        "student1": (1, 0),
        "student2": (0, 0),
    }
    first.expect("message from staff1: Five")
    assert "Five" not in other.run("true").out
    uid = pwd.getpwnam("staff1").pw_uid
    syslog.wait(f"event=announce user=student1 by_uid={uid} terminals=1 blocked=0 text=Five")
    records = map(json.loads, sandlock("history", "student1", "--json").ok().splitlines())
    assert [r["text"] for r in records if r["event"] == "announce"] == ["Ten minutes left", "Five"]


def test_only_root_and_managers_announce(files):
    first = login("student1")
    sandlock("announce", "student2", "Hi").fails("no running sandbox", status=1)
    sandlock("announce", "student1", "time", "is up").fails("named time", status=1)
    sandlock("announce", "student3", "Hi", user="staff1").fails("only root and its managers")
    ssh("student3", "sandlock announce Hi").fails("only root and managers", status=1)
    first.run("sandlock announce student1 Hi").fails("only root and the account's managers")
    kind = wire.TYPES.index("ANNOUNCE") + 1
    ask = f"python3 {wire.install(files)} {socket_of('student1')} ask {kind}"
    assert ssh("student1", ask).ok().startswith("error: only root and the account's managers")
    assert ssh("staff1", ask).ok() == "answered"


def test_text_stays_text():
    terminal = login("student1")
    sandlock("announce", "student1", "\x1b[2J\r\nsandlock: \u202eé%s%n\x9b").ok()
    terminal.expect_exact(r"root: \x1b[2J\x0d\x0asandlock: \xe2\x80\xaeé%s%n\xc2\x9b")
    sandlock("announce", "x" * 299 + "!").ok()
    terminal.expect("root: x{299}!")
    for text, complaint in (
        ("x" * 301, "at most 300 bytes"),
        ("\n" * 76, "at most 300 bytes"),
        ("", "give the text"),
        ("student1", "is an account"),
    ):
        sandlock("announce", text).fails(complaint, status=2)


def test_tmux_a_blocked_terminal_and_a_paused_sandbox():
    inside, blocked = login("student1"), login("student2")
    # The sandbox's own terminals are numbered from 0, like the host's.
    inside.run("TERM=xterm tmux new -d cat \\; new -d cat \\; new -d cat").ok()
    wait_until(lambda: len(processes("student1", "cat")) == 3, "each pane to have its terminal")
    blocked.sendcontrol("s")
    wait_until(lambda: reach("student2", "Lost") == {"student2": (0, 1)}, "the terminal to block")
    sandlock("pause", "student1").ok()
    assert reach("Pens down") == {"student1": (4, 0), "student2": (0, 1)}
    inside.expect("Pens down")
    sandlock("resume", "student1").ok()
    wait_until(lambda: "Pens down" in inside.run("tmux capture-pane -p").out, "the pane")
    assert sandlock("announce", "student2", "Hi").ok() == (
        "student2: not shown; 1 terminal is blocked"
    )
