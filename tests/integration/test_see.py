"""list, status and top; the greeting; what syslog records."""

import json
import os
import re
import signal
import termios

import pytest
from support import Terminal, login, run, sandlock, sandlock_json, ssh, start, su, wait_until
from support.sandboxes import MIB, hold, hold_run, hung, listed, make_workdir, status, wait_gone

ESCAPE = "\x1b"
XTERM = {"TERM": "xterm"}
TOO_MUCH = "python3 -c 'bytearray(400 << 20)'"
COMMANDS = "list status top restrict pause resume reload stop remove sweep".split()


def names_in(table):
    return re.findall(r"(?m)^(student\d) ", table)


def test_list_shows_use_against_limits(policy):
    policy.confine(max_memory="256M", max_processes=40)
    assert sandlock_json("list") == []
    hold("student1")
    hold("student1", 'python3 -c \'b = b"x" * (50 << 20); print("ready", flush=1); input()\'')
    hold("student2")
    hold("staff1")

    sandboxes = listed()
    assert list(sandboxes) == ["student1", "student2"]
    entry = sandboxes["student1"]
    assert (entry["user"], entry["state"]) == ("student1", "running")
    assert (entry["logins"], entry["processes"]) == (2, 2)
    assert 50 * MIB < entry["memory_bytes"] < 80 * MIB
    assert entry["cpu_seconds"] > 0
    assert run(f"ps -o user= {entry['supervisor_pid']}").ok() == "sandlock"
    limits = entry["limits"]
    assert (limits["max_memory"], limits["max_processes"]) == (256 * MIB, 40)
    assert limits["max_cpu"] is None
    assert re.search(r"(?m)^student1 +running +2 +2/40 +[\d.]+M/256M ", sandlock("list").ok())


def test_a_group_picks_its_members(policy):
    policy.rules({"groups": ["students", "staff"]})
    hold("student1")
    hold("staff1")
    assert list(listed("--group", "staff")) == ["staff1"]
    assert [entry["name"] for entry in sandlock_json("status", "--all")] == ["staff1", "student1"]
    assert "does not resolve" in sandlock("list", "--group", "nowhere").err


def test_a_stopped_sandbox_is_listed_while_it_has_a_workspace(policy):
    policy.rules({"groups": ["students"]}, {"users": ["student1"], "workdir": make_workdir()})
    for user in ("student1", "student2"):
        ssh(user, "true").ok()
        wait_gone(user)
    (entry,) = sandlock_json("list")
    assert (entry["name"], entry["state"], entry["processes"]) == ("student1", "stopped", 0)
    assert "Workspace: /srv/course" in sandlock("status", "student1").ok()
    assert "student2 has no running sandbox" in sandlock("status", "student2").err


def test_a_hung_supervisor_hides_no_other(policy):
    policy.confine()
    hold("student1")
    hold("student2")
    with hung("student1"):
        for entries in (sandlock_json("list"), sandlock_json("top")):
            states = [(entry["name"], entry["state"]) for entry in entries]
            assert states == [("student1", "unresponsive"), ("student2", "running")]
            assert entries[0]["memory_bytes"] is None
        assert "does not answer" in sandlock("status", "student1").ok()
        metrics = sandlock("list", "--prometheus").ok()
        assert 'sandlock_up{name="student1",user="student1",kind="login"} 0' in metrics
    assert status("student1")["state"] == "running"


def test_more_sandboxes_than_the_soft_limit_on_open_files():
    for number in range(8):
        hold_run("--name", f"job{number}")
    entries = json.loads(run("ulimit -Sn 8; sandlock list --json").ok())
    assert [entry["state"] for entry in entries] == ["running"] * 8


@pytest.mark.parametrize("trouble", ["missing", "unreadable", "broken"])
def test_the_commands_do_without_the_policy(policy, files, trouble):
    policy.confine()
    job = hold("student1", "echo ready; read; sandlock status --json; exec cat")
    if trouble == "missing":
        files.remove(policy.path)
    else:
        files.write(policy.path, "rules = (" if trouble == "broken" else "#", 0o600)
    result = sandlock("list")
    assert names_in(result.ok()) == ["student1"]
    assert ("warning" in result.err) == (trouble == "broken")
    job.send_line()
    assert [job.read_line(), job.read_line()] == ["{", '"name": "student1",']
    sandlock("stop", "student1").ok()
    wait_gone("student1")


def test_fleets_do_not_see_each_other(policy, files):
    policy.confine()
    other = files.write("/etc/other.conf", 'runtime_dir = "/srv/run"; state_dir = "/srv/state";')
    hold("student1")
    hold_run("--name", "mine", user="staff1")
    hold_run("--conf", other, "--name", "apart")
    assert list(listed()) == ["mine", "student1"]
    assert list(listed("--conf", other)) == ["apart"]
    # A mistake in naming the other policy must not stop this one.
    files.write(other, "runtime_dir = ")
    sandlock("stop", "--all", "--conf", other).fails("syntax error", status=1)
    sandlock("stop", "--all", "--conf", "/etc/typo.conf").fails("No such file", status=1)
    assert list(listed()) == ["mine", "student1"]


def test_prometheus_metrics(policy, add_user):
    odd = add_user('o"d\\d', "--badname", "--home-dir=/home/odd", "--groups=students")
    policy.confine(max_memory="256M", max_cpu=50, max_processes="unlimited")
    hold("student1")
    assert start(["runuser", "-u", odd, "--", "sh", "-c", "echo ready; cat"], cwd="/").read_line()

    samples, typed = {}, []
    label = r'\w+="(?:[^"\\\n]|\\["\\n])*"'
    for line in sandlock("list", "--prometheus").ok().splitlines():
        if line.startswith("# TYPE"):
            typed.append(line.split()[2])
        elif not line.startswith("# HELP"):
            sample = re.fullmatch(rf"((\w+)(?:\{{{label}(?:,{label})*\}})?) (\S+)", line)
            assert sample and sample[2] == typed[-1] and sample[1] not in samples, line
            samples[sample[1]] = float(sample[3])
    student = '{name="student1",user="student1",kind="login"}'
    assert samples[f"sandlock_max_memory_bytes{student}"] == 256 * MIB
    assert samples[f"sandlock_max_cpu_cores{student}"] == 0.5
    assert samples[f"sandlock_logins{student}"] == 1
    assert f"sandlock_max_processes{student}" not in samples
    assert samples['sandlock_sandboxes{state="running"}'] == 2


def test_status_inside_gives_limits_use_and_refusals(policy):
    policy.confine(max_memory="128M", idle_timeout="1h", fs_writable=["~"], private_tmp="8M")
    assert "Recent refusals: none" in ssh("student2", "sandlock status").ok()
    hold("student1")
    text = ssh("student1", f"{TOO_MUCH}; sandlock status").ok()
    assert "Mode: " in text
    assert re.search(r"max_memory +128M +[\d.]+[KM] \(peak", text)
    assert re.search(r"idle_timeout +1h +\w+ left", text)
    assert re.search(r"(?m)^ *\d+ .* cat$", text)
    assert re.search(r"Recent refusals:\n.*refused 400M more to python3", text)
    (refusal,) = json.loads(ssh("student1", "sandlock status --json").ok())["refusals"]
    assert (refusal["limit"], refusal["action"]) == ("max_memory", "refused")


@pytest.mark.parametrize("user", [None, "staff1"])
def test_status_inside_a_run_means_that_run(user):
    hold_run("--name", "other", user=user)
    inside = sandlock("run", "-P", "9", "--", "sandlock", "status", "--json", user=user).ok()
    entry = json.loads(inside)
    assert re.fullmatch(r"run\+\d+\.\d+", entry["name"])
    assert entry["limits"]["max_processes"] == 9


def test_a_process_name_stays_text(policy):
    policy.confine(max_memory="128M")
    rename = r'open("/proc/self/comm", "wb", 0).write(b"\033]0;x\a\n\377\302\233")'
    hold("student1", f"python3 -c '{rename}; print(\"ready\", flush=1); input()'")
    shown = r"\x1b]0;x\x07\x0a\xff\xc2\x9b"
    text = sandlock("status", "student1").ok()
    assert shown in text and text.replace("\n", "").isprintable()
    assert [process["command"] for process in status("student1")["process_list"]] == [shown]


def test_colour_goes_only_to_a_terminal_that_wants_it(policy):
    policy.confine()
    hold("student1")
    assert ESCAPE in Terminal(["sandlock", "list"], env=XTERM).finish().ok()
    plain = Terminal(["sandlock", "list"], env={**XTERM, "NO_COLOR": "1"}).finish().ok()
    for text in (plain, sandlock("list", env=XTERM).ok(), sandlock("top", env=XTERM).ok()):
        assert "student1" in text and ESCAPE not in text


@pytest.fixture
def busy_class(policy):
    """student1 computes and writes; student2 holds memory."""
    policy.confine(max_memory="128M", max_cpu=30)
    hold("student1", "echo ready; exec timeout 60 yes > /dev/null")
    hold("student2", 'python3 -c \'b = b"x" * (70 << 20); print("ready", flush=1); input()\'')


def test_top_gives_rates_and_bars_in_the_chosen_order(busy_class):
    lines = sandlock("top", "--json", "--iterations=2", "--interval=1").ok().splitlines()
    assert len(lines) == 2
    busy, quiet = json.loads(lines[1])
    assert (busy["name"], quiet["name"]) == ("student1", "student2")
    assert 0 < busy["cpu_percent"] <= 110 and busy["written_bytes_per_second"] > MIB
    assert quiet["cpu_percent"] == quiet["written_bytes_per_second"] == 0

    by_memory = sandlock("top", "--sort", "memory").ok()
    assert names_in(by_memory) == ["student2", "student1"]
    assert re.search(r"student2 .*M/128M +#{5,6}\.{4,5} ", by_memory)
    assert names_in(sandlock("top", "--sort=name", "--reverse").ok()) == ["student2", "student1"]


def test_top_is_live_and_sorts_by_key(busy_class):
    top = Terminal(["sandlock", "top", "--interval=0.2"], env=XTERM)
    top.send("m")
    top.expect(r"by memory[^\n]*\n[^\n]*\nstudent2")
    top.send("n")
    top.expect(r"by name[^\n]*\n[^\n]*\nstudent1")
    hold("student3")
    top.expect("student3")
    top.send("q")
    assert top.finish().status == 0


@pytest.mark.parametrize("ending", ["q", signal.SIGINT, signal.SIGTERM])
def test_top_puts_the_terminal_back(ending):
    line = "sh -c 'echo pid $$.; exec sandlock top'; echo over $?.; read"
    top = Terminal(["env", "--default-signal", "sh", "-c", f"{line} _"], env=XTERM)
    top.expect(r"pid (\d+)\.")
    pid = int(top.match[1])
    top.expect("q: quit")
    assert not termios.tcgetattr(top.child_fd)[3] & termios.ICANON
    if ending == "q":
        top.send(ending)
    else:
        os.kill(pid, ending)
    top.expect_exact(f"{ESCAPE}[?25h{ESCAPE}[?1049l")
    top.expect_exact(f"over {0 if ending == 'q' else 128 + ending}.")
    wanted = termios.ICANON | termios.ECHO
    assert termios.tcgetattr(top.child_fd)[3] & wanted == wanted


@pytest.mark.parametrize("command", COMMANDS)
def test_misuse_exits_2(command):
    assert "--json" in sandlock(command, "--help").ok()
    for arguments in (["--nonsense"], ["student1", ""], ["student1", "--all"], [""]):
        result = sandlock(command, *arguments)
        assert (result.status, result.out) == (2, "") and "Usage:" in result.err


def test_an_interactive_login_is_told_its_limits(policy, files):
    policy.confine(max_memory="256M", max_processes=40, max_cpu=50)
    line = "your limits: 256M of memory, 40 processes, 50% of a CPU"
    terminal = login("student1")
    assert terminal.greeting.count(line) == 1
    assert line not in terminal.run("bash -lic true").text
    assert "your limits" not in login("staff1").greeting
    assert "your limits" not in ssh("student1", "true", "-tt").ok()
    assert ssh("student1", "echo only this").text == su("student1", "echo only this", "-").text
    files.write("/home/student2/.hushlogin", "", owner="student2")
    assert "your limits" not in login("student2").greeting


def test_syslog_records_open_limit_and_close(policy, syslog):
    policy.confine(max_memory="128M")
    ssh("student1", f"python3 -c 'b\"x\" * (60 << 20); sum(range(9**7))'; ! {TOO_MUCH}").ok()
    syslog.wait(rf"event=open user=student1 login=1 service=sshd max_memory={128 * MIB} ")
    syslog.wait(r"event=limit user=student1 limit=max_memory action=refused .*command=python3")
    close = dict(re.findall(r"(\w+)=(\S+)", syslog.wait("event=close user=student1")))
    assert 30 * MIB < int(close["peak_memory"]) < 128 * MIB
    assert float(close["cpu_seconds"]) > 0
    wait_until(lambda: syslog.lines("event=exit user=student1"))


def test_every_administrative_action_prints_json_and_is_logged(policy, syslog):
    policy.confine(workdir=make_workdir())
    hold("student1")
    for event, *command in (
        ("restrict", "restrict", "--max-processes=9"),
        ("reset", "restrict", "--reset"),
        ("pause", "pause"),
        ("resume", "resume"),
        ("reload", "reload"),
        ("stop", "stop"),
        ("remove", "remove"),
    ):
        (result,) = sandlock_json(*command, "student1")
        assert (result["name"], result["ok"]) == ("student1", True)
        syslog.wait(f"event={event} user=student1 by_uid=0")
