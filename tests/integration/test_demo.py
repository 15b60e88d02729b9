"""The demo shows what it says it does."""

from support import Terminal, run

DEMO = "/src/tests/demo/demo"


def test_without_a_terminal_it_runs_the_tour():
    text = run([DEMO]).ok()
    for seen in ("MemoryError", "104857600 bytes", "answers.txt: Permission denied", "Cannot fork"):
        assert seen in text
    assert "\nmy notes\n" in text and "The answers to the exam" not in text
    assert "256M" in text.partition("$ sandlock status")[2]


def test_on_a_terminal_it_opens_a_confined_shell():
    shell = Terminal([DEMO])
    shell.expect("Logging in")
    shell.shell()
    assert shell.run("id -un; nproc").ok() == "student1\n1"
    assert "Permission denied" in shell.run("cat /srv/answers.txt").out
    shell.sendline("exit")
    assert shell.finish().status == 0
