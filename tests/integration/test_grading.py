"""`sandlock run` for graders: verdicts, CPU totals, fractions, identity, files and callbacks."""

import json
import os
import re
from pathlib import Path

import pytest
from support import processes, run, sandlock, sandlock_json, ssh, ssh_argv, start, wait_until

PAGE = (Path(__file__).parents[2] / "docs/reference/run.md").read_text()
MIB = 1 << 20
HOME = Path("/home/staff1")


def block(heading, index):
    return re.findall(r"```\w*\n(.*?)```", PAGE.partition(f"## {heading}\n")[2], re.S)[index]


def graded(line, user="staff1"):
    result = run(f"sandlock run --report verdict.json {line}", user=user, cwd=HOME)
    return result, json.loads((HOME / "verdict.json").read_text())


def fate(report):
    return report["verdict"], report["exit_code"], report["signal"]


@pytest.mark.parametrize(
    "flags, program, status, wanted",
    [
        ("-t 50 -m 64M", "1 8 0 exit:0", 0, ("exited", 0, None)),
        ("-t 50", "1 0 0 exit:124", 124, ("exited", 124, None)),
        ("", "1 0 0 exit:127", 127, ("exited", 127, None)),
        ("-m 64M --max-cpu-time 1", "4 0 300 signal:9", 137, ("signaled", None, 9)),
        ("--max-core-size 0", "1 0 0 signal:11", 139, ("signaled", None, 11)),
        ("-t 0.2", "1 0 0 sleep", 124, ("timeout", None, 1)),
        ("-m 32M", "1 256 20000 exit:0", 137, ("max_memory", None, 9)),
        ("--max-cpu-time 1", "1 0 20000 exit:0", 137, ("max_cpu_time", None, 9)),
        ("--max-cpu-time 100ms", "1 0 900 exit:0", 137, ("max_cpu_time", None, 9)),
        ("--max-total-cpu-time .2", "4 0 190 exit:0", 137, ("max_total_cpu_time", None, 9)),
        ("--max-total-cpu-time 0.9", "4 0 20 exit:0", 0, ("exited", 0, None)),
        ("--max-file-size 1M --max-core-size 0", "1 0 0 write", 153, ("max_file_size", None, 25)),
    ],
)
def test_verdicts(flags, program, status, wanted):
    result, report = graded(f"{flags} -- submission {program}")
    assert (result.status, fate(report)) == (status, wanted), result.text
    assert report["limits_hit"] == ([] if wanted[0] in ("exited", "signaled") else [wanted[0]])


@pytest.mark.parametrize("nested", ["", "sandlock run --"])
def test_a_command_that_stops_itself_still_times_out(nested):
    # timeout(1) gives it a process group in which SIGTSTP stops, as a terminal's shell would.
    line = "sandlock run --report verdict.json -t 2 -- sh -c 'while :; do kill -TSTP $$; done'"
    result = run(f'{nested} sh -c "$LINE"', "staff1", {"LINE": f"timeout -sKILL 30 {line}; exit"})
    assert result.status == 124
    assert json.loads((HOME / "verdict.json").read_text())["verdict"] == "timeout"


def test_a_refusal_is_a_limit_hit_and_no_verdict():
    _, report = graded("-P 5 -- submission 20 0 0 exit:0")
    assert fate(report) == ("exited", 3, None)
    assert (report["limits_hit"], report["peak_processes"]) == (["max_processes"], 5)
    assert not processes("staff1", "submission")


@pytest.mark.parametrize("name", ["", "--name joined"])
@pytest.mark.parametrize("count", [1, 3])
def test_the_figures_are_the_kernels(count, name):
    if name:
        first = start(f"sandlock run {name} -- sh -c 'echo in; exec cat'", user="staff1")
        first.read_line()
    result, report = graded(f"{name} -- submission {count} 24 200 exit:0")
    seconds, size = map(float, result.ok().split())
    assert report["cpu_seconds"] == pytest.approx(seconds, rel=0.15)
    assert report["peak_memory_bytes"] == pytest.approx(size, rel=0.1)
    assert report["peak_processes"] == count and report["wall_seconds"] >= 0.2


@pytest.mark.parametrize(
    "line, status, cause",
    [("-- /nonexistent", 127, "No such file"), ("-m lots -- true", 125, "not a size")],
)
def test_our_own_failure_is_an_error(line, status, cause):
    result, report = graded(line)
    assert (result.status, fate(report)) == (status, ("error", None, None))
    assert cause in report["message"] and cause in result.err


def test_a_report_that_cannot_be_written_stops_the_run_from_starting():
    result = sandlock("run", "--report", "/srv/v.json", "--", "echo", "ran", user="staff1")
    assert (result.status, result.out) == (125, "") and "Permission denied" in result.err


@pytest.mark.parametrize(
    "meddling",
    [
        "echo forged > verdict.json",
        "mkdir -p verdict.json/x",
        "ln -s other verdict.json",
        "echo forged > verdict.json; chmod 500 .",
        'setsid sh -c "trap : HUP TERM; for i in \\$(seq 999); do echo > verdict.json; done" &',
    ],
)
def test_the_report_replaces_what_the_command_left(meddling):
    result, report = graded(f"-- sh -c '{meddling}\nexit 7'")
    assert (result.status, fate(report)) == (7, ("exited", 7, None))
    assert not processes("staff1", "sh") and not (HOME / "other").exists()


def test_the_command_cannot_take_away_the_room_for_its_report():
    line = "sandlock run %s -- sh -c 'prlimit --pid $$ --fsize=0 && echo lowered; ulimit -n 50'"
    assert run(line % "", user="staff1").ok() == "lowered"
    result = run(line % "--report verdict.json", user="staff1")
    assert result.ok() == "" and "not permitted" in result.err


def test_the_command_does_not_inherit_the_reports_descriptor():
    line = "sandlock run --report /dev/fd/%d -- sh -c 'echo forged >&3' 3>&1 4>/dev/null"
    assert json.loads(run(line % 3, user="staff1").out)["exit_code"] == 2
    assert run(line % 4, user="staff1").ok() == "forged"


def test_a_report_inside_a_login(policy):
    policy.confine(max_memory="256M")
    line = "sandlock run --report /dev/stdout %s -- submission 1 0 0 %s | tail -n 1"
    assert fate(json.loads(ssh("student1", line % ("", "exit:4")).ok())) == ("exited", 4, None)
    assert json.loads(ssh("student1", line % ("-t 0.2", "sleep")).ok())["verdict"] == "timeout"
    slow = line.replace("1 0 0", "1 0 20000") % ("--max-cpu-time 1", "exit:0")
    assert json.loads(ssh("student1", slow).ok())["verdict"] == "max_cpu_time"


def test_short_and_orphaned_processes_count_towards_the_total():
    loop = "for i in $(seq 100); do (submission 1 0 10 exit:0 &) | cat; done"
    _, report = graded(f"--max-total-cpu-time 0.2 -- sh -c '{loop}'")
    assert report["verdict"] == "max_total_cpu_time" and 0.15 <= report["cpu_seconds"] < 0.9


def test_each_login_has_a_total_of_its_own(policy, syslog):
    policy.confine(max_total_cpu_time=0.6)
    other = start(ssh_argv("student1", "echo in; read go; submission 1 0 100 exit:0"))
    other.read_line()
    assert ssh("student1", "submission 3 0 590 exit:0").out == ""
    syslog.wait("event=end .*reason=max_total_cpu_time")
    assert other.finish("\n").ok()


def test_a_trial_only_records_the_total():
    result, report = graded(
        "--enforce=false --max-total-cpu-time 50ms -- submission 1 0 300 exit:0"
    )
    assert (result.status, report["limits_hit"]) == (0, ["max_total_cpu_time"])


def test_fractions_stay_whole_seconds_in_json(policy):
    policy.confine(timeout="1m0.5s")
    assert sandlock_json("explain", "student1")["settings"]["timeout"]["value"] == 61
    assert "1m0.5s" in sandlock("explain", "student1").ok()


def test_a_fraction_is_not_rounded():
    result, report = graded("-t 0.05 -- sleep 50")
    assert result.status == 124 and 0.05 <= report["wall_seconds"] < 1
    assert "timeout of 0.05s" in sandlock("run", "-t", "0.05", "sleep", "100").err


@pytest.mark.parametrize("text", ["1.2.3", "1,5", "0.5x", "1s0.5", "-0.5", "1e3"])
def test_what_is_no_duration(text):
    result = sandlock("run", f"--timeout={text}", "--", "true")
    assert result.status == 125 and "timeout: " in result.err


def test_root_runs_it_as_another_account():
    script = "id; echo $HOME $USER; grep CapEff /proc/self/status; ls /proc/self/fd | xargs"
    lines = run(f"sandlock run --user student1 -- sh -c '{script}' 9</etc/shadow").ok().splitlines()
    assert lines[:2] == [run("id student1").ok(), "/home/student1 student1"]
    assert int(lines[2].split()[1], 16) == 0 and "9" not in lines[3].split()
    refused = sandlock("run", "--user", "student1", "--", "true", user="staff1")
    assert refused.status == 125 and "only root" in refused.err
    assert "nosuch" in sandlock("run", "--user", "nosuch", "--", "true").err


def test_that_accounts_orphans_are_in_the_budget_and_the_run_is_roots():
    script = "(submission 1 99 9000 exit:0 &) | cat; echo over; cat"
    job = start(f"sandlock run --user student1 -m 32M -- sh -c '{script}'", cwd="/")
    assert job.read_line() == "over"
    assert "run+" in sandlock("list").ok() and "run+" not in sandlock("list", user="student1").ok()
    assert "killed submission" in job.finish().err


def test_the_environment(files):
    files.write("/srv/bin/show", "#!/bin/sh\necho $A\n", 0o755)
    env = {"KEPT": "k"}
    assert (
        sandlock("run", "--clear-env", "--env", "A=1 2=3", "--", "env", env=env).ok() == "A=1 2=3"
    )
    assert "KEPT=k" in sandlock("run", "--env", "A=1", "--", "env", env=env).ok()
    assert sandlock("run", "--clear-env", "--", "submission", "1", "0", "0", "exit:0").ok()
    found = sandlock("run", "-r", "/usr", "--env", "PATH=/srv/bin", "--env", "A=a", "--", "show")
    assert found.out == "a\n"


def test_later_files_replace_earlier_ones_and_flags_come_last(files):
    files.write("/srv/a", "max_open_files = 50;\nmax_core_size = 0;\n")
    files.write("/srv/b", "\ufeffmax_open_files = 60;\r\n")
    files.write("/srv/bad", "\nmax_opne_files = 1;\n")
    line = "sandlock run %s -- sh -c 'echo $(ulimit -Hn) $(ulimit -Hc)'"
    assert run(line % "--settings /srv/a --settings /srv/b").ok() == "60 0"
    assert run(line % "--max-open-files 70 --settings /srv/b --settings /srv/a").ok() == "70 0"
    result = run(line % "--settings /srv/bad")
    assert result.status == 125 and "/srv/bad:2: unknown setting" in result.err


def callback(files, body):
    files.write("/srv/callback", f"#!/bin/bash\n{body}\n", 0o755)
    return "--callback /srv/callback"


def answering(files, pattern, answer):
    body = f"""while read -r line; do
        printf '%s\\n' "$line" >> events
        [[ $line == {pattern} ]] && echo '{answer}' || echo '{{}}'; done"""
    return callback(files, body)


def events():
    return [json.loads(line) for line in (HOME / "events").read_text().splitlines()]


def test_a_callback_hears_execs_and_limits_and_narrows(files):
    flag = answering(files, "*fill*", '{"max_processes": 4}')
    script = "import os; os.execve(os.open('%s', 0), ['forks', 'fill', '30'], {})"
    files.write("/srv/x.py", script % run("command -v forks").ok())
    result, report = graded(f"{flag} -r /srv -- /usr/bin/python3 /srv/x.py $'\"\\n\\xff'")
    assert result.ok() == "4 EAGAIN" and report["limits_hit"] == ["max_processes"]
    first, second, third = events()[:3]
    assert (first["path"], first["argv"][1:]) == ("/usr/bin/python3", ["/srv/x.py", '"\\x0a\\xff'])
    assert (second["argv"][0], second["pid"]) == ("forks", first["pid"])
    assert (third["event"], third["limit"], third["action"]) == (
        "limit",
        "max_processes",
        "refused",
    )


@pytest.mark.parametrize("answer", ["20", '"unlimited"', "0"])
def test_a_callback_cannot_widen(files, answer):
    flag = answering(files, "*", f'{{"max_processes": {answer}}}')
    assert graded(f"{flag} -P 5 -- forks fill 30")[0].ok() == "5 EAGAIN"


def test_a_callback_stops_a_program_before_it_starts(files):
    flag = answering(files, '*\'"/bin/echo","two"\'*', '{"stop": "not that"}')
    result, report = graded(f"{flag} -- sh -c '/bin/echo one; /bin/echo two; echo three'")
    assert (result.status, result.out, fate(report)) == (137, "one\n", ("signaled", None, 9))
    assert "not that" in report["message"] and result.err == ""


def test_a_killed_script_does_not_go_on_to_its_next_line(files):
    """The crowd takes time to kill, in which the shell could see its newest child die."""
    flag = answering(files, '*\'"/bin/echo","two"\'*', '{"stop": true}')
    os.mkfifo(HOME / "never", 0o644)
    script = "for i in $(seq 50); do read line < never & done; /bin/echo two; echo went on"
    for _ in range(20):
        result, report = graded(f"{flag} -- sh -c '{script}'")
        assert (result.out, fate(report)) == ("", ("signaled", None, 9))


@pytest.mark.parametrize(
    "body, cause",
    [
        ("exit", "ended before"),
        ("exec sleep 100", "did not answer"),
        ("read; echo yes; cat", "not a JSON object"),
        ("read; echo '{} {}'; cat", "not a JSON object"),
        ("read; echo '{\"timeout\": 99}'; cat", "timeout is not one of"),
        ("read; echo '{\"max_memory\": -1}'; cat", "negative"),
        ("read; head -c 9000 /dev/zero; cat", "longer than"),
    ],
)
def test_a_broken_callback_ends_the_run(files, body, cause):
    result, report = graded(f"{callback(files, body)} -- /bin/echo ran")
    assert (result.status, result.out, report["verdict"]) == (125, "", "error")
    assert cause in result.err and cause in report["message"]
    wait_until(lambda: not processes("staff1"), "the callback to be gone")


def test_execs_whose_process_has_gone_do_not_pile_up_before_a_slow_callback(files):
    body = "while read -r line; do echo $line >> events; [ -e done ] || sleep 1; echo {}; done"
    script = """import os, signal
for _ in range(250):
    if not os.fork():
        signal.setitimer(signal.ITIMER_REAL, 0.004)
        os.execv("/bin/true", ["true"])
    os.wait()
open("done", "w")
os.execv("/bin/echo", ["echo", "last"])"""
    files.write("/srv/x.py", script)
    assert graded(f"{callback(files, body)} -- /usr/bin/python3 /srv/x.py")[0].ok() == "last"
    assert len(events()) < 130 and events()[-1]["argv"] == ["echo", "last"]


def test_a_callback_that_dies_between_events_ends_the_run(files):
    result, _ = graded(f"{callback(files, 'read; echo {}')} -- /bin/sleep 50")
    assert result.status == 125 and "ended before" in result.err


def test_the_manuals_callback(files):
    files.write("/srv/narrow", block("A callback", 1), 0o755)
    run("cp $(command -v submission) answer", user="staff1").ok()
    line = "submission 1 64 0 exit:0 && exec ./answer 1 64 20000 exit:0"
    result, report = graded(f"--callback /srv/narrow -m 256M -- sh -c '{line}'")
    assert len(result.out.splitlines()) == 1 and report["verdict"] == "max_memory"
