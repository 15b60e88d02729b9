"""The streams of `sandlock run`, and the terminal that a command gets with --user."""

import json
import os
import signal
import termios
from pathlib import Path

import pytest
from support import Terminal, processes, run, ssh, start, the_process, wait_until

TOP = Path("/srv/marking")
USER = "sandlock run --user student1"
REPORT = f"--report {TOP}/report"
WAYS = {
    "plain": ("sandlock run", "staff1"),
    "list": (f"sandlock run -r /usr -m 64M {REPORT}", "staff1"),
    "user": (USER, None),
    "user-list": (f"{USER} -r /usr -m 64M --network none {REPORT}", None),
    "user-unenforced": (f"{USER} --enforce=false", None),
}
every_way = pytest.mark.parametrize("prefix, caller", WAYS.values(), ids=WAYS)


@pytest.fixture(autouse=True)
def folder():
    """It is staff1's, as when a marker uses sudo."""
    run(f"install -d -m 755 -o staff1 {TOP}").ok()
    run("umask 077; echo 1 2 >in; echo old >out", user="staff1", cwd=TOP).ok()


def sh(line, user=None):
    return run(f"umask 077; {line}", user=user, cwd=TOP)


def report():
    return json.loads((TOP / "report").read_text())


@every_way
def test_streams_open_again_by_name(prefix, caller):
    for name in "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0":
        assert sh(f"echo 3 4 | {prefix} sort {name}", caller).ok() == "3 4"
        assert sh(f"{prefix} sort {name} {name} <in", caller).ok() == "1 2\n1 2"
    both = "sh -c 'echo a >/dev/stdout; echo b >>/dev/stderr'"
    assert sh(f"{prefix} {both} 2>&1 | cat", caller).ok() == "a\nb"
    assert sh(f"{prefix} {both} >>out 2>&1; cat out", caller).ok() == "a\nb"
    fifo = f"mkfifo fifo; cat fifo & {prefix} tee /dev/fd/1 <in >fifo; wait"
    assert sh(fifo, caller).ok() == "1 2\n1 2"


@pytest.mark.parametrize("way", ["list", "user", "user-list"])
def test_a_name_gives_no_more_than_the_descriptor(way):
    prefix, caller = WAYS[way]
    sh(f"{prefix} sh -c 'echo x >>/dev/stdin' <in", caller).fails("Permission denied")
    sh(f"{prefix} sh -c 'exec 3<>/dev/stdin' <in >>out", caller).fails("Permission denied")
    sh(f"{prefix} sh -c 'cat /dev/fd/3 3>&1 >&2' >>out", caller).fails("Permission denied")
    sh(f"{prefix} cat /dev/stdin/../out <in", caller).fails("Not a directory")
    assert sh("cat in out; stat -c %a in out").ok() == "1 2\nold\n600\n600"


def test_the_supervisor_opens_no_file_but_the_streams():
    opener = "import os; os.dup2(os.open('/etc/shadow', os.O_PATH), 0); open('/dev/stdin')"
    sh(f'{USER} /usr/bin/python3 -c "{opener}" <in').fails("Permission denied")


# A signal waits for a call to end, or else for 30 ms. On a slow machine one signal takes longer
# than 0.3 ms to pass the supervisor, and a steady stream would leave no time for anything else.
UNDER_SIGNALS = """
import ctypes, itertools, mmap, os, signal
libc = ctypes.CDLL(None)
signal.signal(signal.{0}, lambda *_: None)
parent, ended = os.getpid(), mmap.mmap(-1, 1)
if os.fork() == 0:
    for tick in itertools.count():
        if ended[0] or tick % 100 == 0:
            ended[0] = 0
            os.kill(parent, signal.{0})
        libc.usleep(300)
def fails(result):
    ended[0] = 1
    return result < 0
failed = sum(fails(libc.close(libc.open(b"/etc/passwd", 0))) for _ in range(2000))
print(failed + sum(fails(libc.access(b"/etc/passwd", os.R_OK)) for _ in range(2000)), flush=True)
if {1}:
    print(libc.open(b"fifo", 0), libc.open(os.path.abspath(b"fifo"), 0), flush=True)
os._exit(0)
"""


def test_a_signal_fails_no_open_of_a_reported_run_unless_it_waits():
    (TOP / "main.py").write_text(UNDER_SIGNALS.format("SIGUSR1", True))
    line = f"chmod 644 main.py; mkfifo -m 644 fifo; {USER} {REPORT} /usr/bin/python3 main.py <in"
    assert sh(line).ok() == "0\n-1 -1"


def test_sigchld_fails_no_open():
    (TOP / "main.py").write_text(UNDER_SIGNALS.format("SIGCHLD", False))
    assert sh(f"chmod 644 main.py; {USER} -P unlimited /usr/bin/python3 main.py <in").ok() == "0"


def test_further_descriptors_open_by_name_also_inside_a_login(policy):
    policy.confine(max_memory="256M")
    line = "echo hi >f; sandlock run -r /usr sh -c 'cat /dev/fd/3 >/dev/fd/4' 3<f 4>g; cat g"
    assert run(line, user="staff1").ok() == ssh("student1", line).ok() == "hi"


@every_way
def test_an_input_is_the_callers_own_file(prefix, caller):
    mapper = "import mmap, os; os.lseek(0, 2, 0); print(mmap.mmap(0, 0, prot=1)[:3])"
    line = f'{{ {prefix} /usr/bin/python3 -Ic "{mapper}"; cat; }} <in'
    assert sh(line, caller).ok() == "b'1 2'\n2"
    assert sh(f"echo unread | {{ {prefix} true; cat; }}", caller).ok() == "unread"


@pytest.mark.parametrize("way", ["list", "user", "user-list"])
def test_max_file_size_binds_an_output_that_was_opened_again(way):
    prefix, caller = WAYS[way]
    sh(f"{prefix} --max-file-size 4K dd if=/dev/zero of=/dev/stdout count=99 >out", caller)
    assert (TOP / "out").stat().st_size == 4096


@every_way
@pytest.mark.parametrize("more", ["", "2>&1 3>&1", "--callback ./yes 2>&1 3>&1"])
def test_closing_a_stream_is_seen_at_once(prefix, caller, more):
    sh("printf '#!/bin/sh\nwhile read x; do echo {}; done' >yes; chmod 700 yes", "staff1").ok()
    command = "sh -c 'echo a; exec sleep 600 <&- >&- 2>&- 3>&-'"
    job = start(f"exec {prefix} {more} {command}", user=caller, cwd=TOP)
    assert job.read_line() == "a"
    os.set_blocking(job.stdout.fileno(), False)
    wait_until(lambda: job.stdout.read() == b"", "the end of file")
    with pytest.raises(BrokenPipeError):
        job.send_line()
    assert job.poll() is None


@every_way
@pytest.mark.parametrize("work", ["sleep 600", "yes"])
def test_closing_a_separate_stderr_is_seen(prefix, caller, work):
    command = f"sh -c 'echo a >&2; exec {work} 2>&-'"
    job = start(f"exec {prefix} {command} 2>&1 >/dev/null", user=caller, cwd=TOP)
    assert job.read_line() == "a"
    os.set_blocking(job.stdout.fileno(), False)
    wait_until(lambda: job.stdout.read() == b"", "the end of file")
    assert job.poll() is None


def test_a_limit_is_told_although_the_command_has_redirected_its_stderr():
    sh("sandlock run -t 0.2 sh -c 'exec sleep 600 2>/dev/null'").fails("timeout", 124)


def test_closing_stderr_on_the_way_out_hides_no_failure():
    """The stop stands for a busy host."""
    command = "sh -c 'rmdir gone; exec 2>&-; kill -STOP $$'"
    line = f"mkdir gone; sandlock run -t 0.3 --stop-grace 0 --report gone/report {command}"
    sh(line, "staff1").fails("gone/report", 125)


def test_a_callbacks_errors_follow_a_merged_output():
    sh("printf '#!/bin/sh\necho note >&2; while read x; do echo {}; done' >yes").ok()
    sh("printf '#!/bin/sh\necho broken >&2' >no; chmod 700 yes no").ok()
    assert sh("sandlock run --callback ./yes echo a 2>&1").ok() == "a\nnote"
    assert sh(f"sandlock run {REPORT} --callback ./yes echo a 2>&1").ok() == "a"
    sh(f"sandlock run {REPORT} --callback ./no sleep 600 2>&1").fails("broken", 125)


def test_a_pipe_between_two_accounts_opens_in_one_direction_for_each():
    writer = "sh -c 'echo a >/dev/stdout; sleep 0.2; true 3</dev/stdout'"
    reader = "sh -c 'cat /dev/stdin; true 3>/dev/stdin'"
    result = sh(f"{USER} {writer} | sandlock run --user nobody {reader}")
    assert result.out == "a\n" and result.err.count("Permission denied") == 2


@every_way
def test_a_reader_that_leaves_sends_sigpipe(prefix, caller):
    assert sh(f"{prefix} yes | head -1; echo $PIPESTATUS", caller).ok() == "y\n141"


def test_two_runs_talk_through_fifos():
    judge = "sh -c 'echo 20; exec >&-; read x; echo got $x >&2'"
    answer = "sh -c 'echo $(($(cat) + 1)) >/dev/stdout'"
    result = sh(f"mkfifo a b; {USER} {judge} >a <b & {USER} {REPORT} {answer} <a >b; wait")
    assert result.text == "got 21\n"


def test_with_a_report_only_failures_are_printed():
    line = "-r /usr -r /nowhere -t 0.1 sleep 600"
    told = sh(f"sandlock run {line}").err
    assert "/nowhere is left out" in told and "timeout" in told
    assert sh(f"sandlock run {REPORT} {line}").text == ""
    assert report()["verdict"] == "timeout" and "/nowhere is left out" in report()["warnings"][0]
    sh(f"sandlock run {REPORT} /nowhere 2>&1").fails("cannot run /nowhere", 127)
    assert json.loads(sh("sandlock run --report /dev/stdout true").ok())["verdict"] == "exited"


@pytest.mark.parametrize("flags", ["", REPORT])
def test_another_account_leaves_nothing_running(flags):
    sh(f"{USER} {flags} sh -c 'trap \"\" HUP TERM; setsid sleep 600 &'").ok()
    assert not processes("student1")


@pytest.fixture
def shell():
    return Terminal(["bash", "--norc", "--noediting"], cwd="/").shell()


def is_raw(terminal):
    return not termios.tcgetattr(terminal.child_fd)[3] & termios.ICANON


def test_the_command_has_a_terminal_of_its_own(shell):
    own, modes = shell.run("tty").ok(), shell.run("stty -g").ok()
    links = shell.run(f"{USER} sh -c 'readlink /proc/$$/fd/[012]; ps -o tty= $$'").ok().split()
    assert {links[0]} == {*links[:3], f"/dev/{links[3]}"} != {own}
    shell.sendline(
        f"{USER} -r /usr sh -c 'stty size; head -1 /dev/stdin >/dev/tty; read x; stty size'"
    )
    shell.expect("50 500\r\n")
    shell.sendline("typed")
    shell.expect("^typed\r\ntyped\r\n")
    shell.setwinsize(30, 90)
    wait_until(lambda: run(["stty", "-F", links[0], "size"]).out == "30 90\n", "the new size")
    shell.sendline()
    assert shell.prompt().ok() == "30 90"
    assert shell.run("stty -g").ok() == modes and not os.path.exists(links[0])


def test_without_a_terminal_as_input_nothing_typed_reaches_the_command(shell):
    shell.run(f"{USER} cat /dev/tty </dev/null 2>&1 | cat; (exit $PIPESTATUS)").fails(
        "No such device"
    )
    shell.sendline(
        f"{USER} -t 0.5 sh -c 'echo re\"\"ady; cat /dev/tty' </dev/null; read x; echo [$x]"
    )
    shell.expect("ready\r\n")
    shell.sendline("secret")
    assert shell.prompt().ok().endswith("[secret]")


@pytest.mark.parametrize("streams", ["", "| cat", "</dev/null &>/dev/null"])
@pytest.mark.parametrize("flags", ["", REPORT])
def test_job_control(shell, flags, streams):
    shell.sendline(f"{USER} {flags} sh -c 'sleep 600; true' {streams}")
    sleeper = the_process("student1", "sleep").pid

    def state():
        return Path(f"/proc/{sleeper}/stat").read_text().split()[2]

    shell.sendcontrol("z")
    assert "Stopped" in shell.prompt().out
    wait_until(lambda: state() in "Tt", "the stop")
    assert not is_raw(shell)
    shell.sendline("fg")
    wait_until(lambda: state() == "S" and is_raw(shell) == (not streams), "it to go on")
    shell.sendcontrol("c")
    assert shell.prompt().status == 130 and not is_raw(shell)
    wait_until(lambda: not processes("student1"), "the end")


def test_in_the_background_and_in_a_pipeline(shell):
    shell.run(f"{USER} sed 's/^/got /;q' &")
    the_process("student1", "sed")
    assert shell.run("echo mine").ok() == "mine" and not is_raw(shell)
    shell.sendline("fg")
    wait_until(lambda: is_raw(shell), "the foreground")
    shell.sendline("it")
    assert shell.prompt().ok().endswith("got it")
    shell.sendline(f"{USER} cat | tr a-z A-Z")
    the_process("student1", "cat")
    shell.send("one\ntwo\x04\x04")
    assert shell.prompt().ok().endswith("ONE\nTWO")


@pytest.mark.parametrize("xargs", ["xargs", "xargs -o"])
def test_four_at_once_leave_the_terminal_as_it_was(shell, xargs):
    modes = shell.run("stty -g").ok()
    lines = shell.run(f"seq 12 | {xargs} -n 1 -P 4 {USER} echo").ok().split()
    assert sorted(map(int, lines)) == list(range(1, 13)) and shell.run("stty -g").ok() == modes


@pytest.mark.parametrize("end", ["timeout", "term", "hangup"])
def test_the_modes_are_restored_however_the_run_ends(end):
    limit = "-t 0.3" if end == "timeout" else ""
    terminal = Terminal(f"{USER} {limit} sleep 600; echo status $?; read", cwd="/")
    if end != "timeout":
        wait_until(lambda: is_raw(terminal) and processes("student1"), "the start")
    if end == "hangup":
        terminal.close()
    else:
        if end == "term":
            os.kill(the_process("root", "sandlock").pid, signal.SIGTERM)
        terminal.expect("status 143" if end == "term" else "status 124")
        assert not is_raw(terminal)
    wait_until(lambda: not processes("student1"), "the end")
