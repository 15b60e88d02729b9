"""A limit is in the verdict if the program passed it, however briefly, and only then."""

import json
import os
from pathlib import Path

import pytest
from support import run, sandlock_json, ssh, start, the_process, wait_until

CALLERS = {"user": ("staff1", ""), "root": ("root", "--user staff1")}
HOME = Path("/home/staff1")
if os.path.exists("/run/systemd/system"):
    CALLERS["cgroup"] = ("root", "--user staff1 --cgroup required")


@pytest.fixture(params=CALLERS)
def grade(request):
    user, flags = CALLERS[request.param]

    def grade(line, before=""):
        command = f"{before} sandlock run {flags} --max-core-size 0 --report /dev/fd/3 {line}"
        result = run(f"{command} 3>&1 >&2", user=user, cwd=HOME)
        return json.loads(result.out) | {"status": result.status, "text": result.err}

    return grade


def named(report):
    return report.get("message", report["verdict"]), report["limits_hit"]


def over(limit):
    return limit, [limit]


WITHIN = ("exited", [])


@pytest.mark.parametrize("how", ["array", "abort", "exec", "unmap", "advise", "brk"])
def test_memory_that_is_held_for_a_moment(grade, how):
    report = grade(f"-m 64M -- excess {how} {66 << 10}")
    assert (named(report), report["status"] > 128) == (over("max_memory"), True)
    within = ("signaled", []) if how == "abort" else WITHIN
    assert named(grade(f"-m 64M -- excess {how} {60 << 10}")) == within


def test_memory_of_a_child_and_of_two_together(grade):
    for line in ("sh -c 'excess array %d; true'", "sh -c 'excess brk %d; true'", "excess two %d"):
        assert grade("-m 64M -- " + line % (66 << 10))["limits_hit"] == ["max_memory"], line
        assert named(grade("-m 64M -- " + line % (58 << 10))) == WITHIN, line


def test_mapped_files_and_shared_pages_are_free(grade):
    assert named(grade(f"-m 32M -- excess file {48 << 10}")) == WITHIN
    assert named(grade(f"-m 32M -- excess shared {26 << 10}")) == WITHIN


def test_a_signal_does_not_fail_a_trapped_call(grade):
    report = grade("-m 32M -- excess signals 1024")
    assert report["exit_code"] == 0, report["text"]


@pytest.mark.parametrize("how", ["write", "ignore", "handle", "block", "once"])
def test_file_size_whatever_becomes_of_the_signal(grade, how):
    assert named(grade(f"--max-file-size 100K -- excess {how} 101")) == over("max_file_size")
    assert named(grade(f"--max-file-size 100K -- excess {how} 100")) == WITHIN
    child = grade(f"--max-file-size 100K -- sh -c 'excess {how} 101; true'")
    assert named(child) == ("exited", ["max_file_size"])


def test_a_flood_that_ignores_its_errors_is_ended(grade):
    flood = "trap '' XFSZ; exec > flood; while :; do echo flood; done 2> /dev/null"
    assert named(grade(f'-t 30 --max-file-size 4K -- sh -c "{flood}"')) == over("max_file_size")
    assert (HOME / "flood").stat().st_size == 4096


@pytest.mark.parametrize("limit", ["max_cpu_time", "max_total_cpu_time"])
def test_cpu_time_of_a_program_that_ends_before_the_meter_looks(grade, limit):
    flag = "--" + limit.replace("_", "-")
    assert named(grade(f"{flag} 100ms -- submission 1 0 101 exit:0")) == over(limit)
    assert named(grade(f"{flag} 200ms -- submission 1 0 100 exit:0")) == WITHIN


def test_whole_seconds_go_by_the_exact_clock_and_the_rlimit_only_backs_it_up(grade):
    assert grade("--max-cpu-time 1 -- sh -c 'ulimit -t'")["text"].strip() == "2"
    report = grade("--max-cpu-time 1 -- submission 1 0 1900 exit:0")
    assert named(report) == over("max_cpu_time")


@pytest.mark.parametrize("soft", [1024, "unlimited"])
def test_the_stack_is_max_stack_whatever_the_callers(grade, soft):
    before = f"ulimit -Ss {soft};"
    assert named(grade("--max-stack 32M -- excess stack 28000", before)) == WITHIN
    report = grade("--max-stack 32M -- excess stack 36000", before)
    assert (named(report), report["signal"]) == (("signaled", ["max_stack"]), 11)
    assert named(grade("--max-stack 32M -- excess crash 0", before)) == ("signaled", [])


def test_max_stack_in_a_login_and_a_plain_run(policy):
    policy.confine(max_stack="64M")
    assert ssh("student1", "ulimit -Ss; ulimit -Hs").ok().split() == ["65536"] * 2
    assert sandlock_json("explain", "student1")["settings"]["max_stack"]["value"] == 64 << 20
    line = "ulimit -Ss 1024; sandlock run %s -- sh -c 'ulimit -s'"
    assert run(line % "--max-stack 64M", user="staff1").ok() == "65536"
    assert run(line % "", user="staff1").ok() == "1024"


def test_a_lower_hard_limit_is_an_error_and_no_verdict():
    line = "ulimit -s 4096; sandlock run --report /dev/stdout --max-stack %s -- true"
    report = json.loads(run(line % "8M", user="staff1").out)
    assert report["verdict"] == "error" and "hard limit" in report["message"]
    assert json.loads(run(line % "4M", user="staff1").ok())["verdict"] == "exited"


def test_the_callers_soft_limits_and_signals_are_not_passed_on(grade):
    line = "--max-file-size 1M -- grep -hE '^(Max [cdsoa]|Max file s|Sig[BI])'"
    line += " /proc/self/limits /proc/self/status"
    odd = "for l in s:512 f:1 t:9 n:50 v:900000 d:900000; do ulimit -S -${l%:*} ${l#*:}; done; env"
    usual = grade(line)["text"]
    assert "SigBlk" in usual and "Max stack size" in usual
    assert grade(line, f"{odd} --ignore-signal=PIPE,XFSZ,CHLD --block-signal")["text"] == usual


def test_a_full_private_tmp(grade):
    line = "--private-tmp 1M -- sh -c 'head -c %s /dev/zero > /tmp/f; rm /tmp/f'"
    assert named(grade(line % "1100K")) == ("exited", ["private_tmp"])
    assert named(grade(line % "900K")) == WITHIN


def test_debuggers_and_leak_checkers_still_trace(grade):
    (HOME / "leak.c").write_text("void *malloc(unsigned long); int main() { return !malloc(9); }")
    run("gcc -fsanitize=leak -o leak leak.c", user="staff1", cwd=HOME).ok()
    assert "detected memory leaks" in grade("-m 256M -- ./leak")["text"]
    assert "exited normally" in grade("-m 256M -- gdb -nx -batch -ex run /bin/true")["text"]


def test_a_stopped_process_stays_stopped_until_it_is_continued():
    job = start(
        "sandlock run --report /dev/null -- dash -c 'echo; kill -STOP $$; echo on'", user="staff1"
    )
    job.read_line()
    pid = the_process("staff1", "dash").pid
    wait_until(lambda: "stop" in Path(f"/proc/{pid}/status").read_text())
    wait_until(lambda: run(f"kill -CONT {pid}").status != 0)
    assert job.finish().ok() == "on"
