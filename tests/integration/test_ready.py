"""`sandlock ready` finds beforehand what would spoil an exam."""

import json
import pwd
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import login, processes, run, sandlock, ssh, start, the_process, wait_until
from support.exam import EXAMPLE, schedule
from support.hosts import HOSTS
from support.sandboxes import HOLD, echoes, hold, hold_run, leave_job, local_time, wait_gone

TERM = {"groups": ["students"], "fs_writable": ["~"]}


def exam(**changes):
    times = {"from": local_time(3600), "not_after": local_time(7200), "until": local_time(20000)}
    limits = {"max_memory": "256M", "max_cpu": 100, "max_disk": "8M", "fs_writable": []}
    return {
        "groups": ["students"],
        "final": True,
        "workdir": "/srv/exam",
        **times,
        **limits,
        **changes,
    }


def ready():
    return sandlock("ready", "--group=students", "--solutions=/srv/exam/key")


def problems(*arguments):
    result = sandlock("ready", "--json", *arguments or ["--group=students"])
    found = [f for f in json.loads(result.out)["findings"] if f["level"] == "problem"]
    assert result.status == bool(found)
    return found


def fix_of(pattern, *arguments):
    """Requires that this is the one problem."""
    (problem,) = problems(*arguments)
    assert re.search(pattern, problem["message"])
    return problem["fix"].replace("NAME", " ".join(problem["accounts"]))


@pytest.fixture(autouse=True)
def paper(policy):
    run("mkdir -p /srv/exam/key && cd /srv/exam && touch paper key/1 && chmod 700 key").ok()
    policy.rules(TERM, exam())


def test_a_sound_exam_is_ready_and_nothing_is_left_behind():
    job = hold("student1")
    said = ready().ok()
    assert "Ready for 3 candidates" in said and "the solutions are closed" in said
    assert not list(Path("/var/lib/sandlock").glob("[tw]*")) and echoes(job)
    assert "only root" in sandlock("ready", "student1", user="student1").err


@pytest.mark.parametrize(
    "slip, finding",
    [
        ("chmod 755 /srv/exam/key", "the solution /srv/exam/key/1 can be read during the exam"),
        ("chmod 700 /srv/exam", "/srv/exam"),
        ("usermod -s /usr/sbin/nologin student2", "lets nobody in"),
        ("chage -E 2 student2", "will have expired"),
        ("chage -d 0 student2", "password will have to be changed"),
        ({"max_disk": "900T"}, "has only"),
        ({"until": local_time(5000)}, "the rule ends before its not_after"),
        ({"workdir": "/srv/missing"}, "/srv/missing"),
        ({"deny_login": "closed"}, "deny_login"),
    ],
)
def test_each_slip_is_found(policy, slip, finding):
    run(slip).ok() if isinstance(slip, str) else policy.rules(TERM, exam(**slip))
    result = ready()
    assert result.status == 1 and finding in result.out and "Not ready" in result.out


def test_it_tries_the_walls_of_today_too(policy):
    policy.rules({"groups": ["students"]}, exam())
    assert "add it to its fs_denied" in fix_of("/srv/exam/paper can be read before the exam")
    policy.rules({"groups": ["students"], "fs_denied": ["/srv/exam"]}, exam())
    assert problems() == []
    policy.rules(exam(fs_denied=["/srv/exam/key"]))
    run("chmod 755 /srv/exam/key").ok()
    said = ready().out
    assert "can be read now" in said and "can be read during" not in said
    assert "not confined before the exam" in said


def test_a_sandbox_that_has_not_heard_of_the_exam_is_found(policy):
    policy.rules(TERM)
    hold("student1")
    policy.rules(TERM, exam())
    assert "has not heard of the exam" in ready().out
    sandlock("reload").ok()
    ready().ok()


@pytest.mark.parametrize("before", ["none", "ends", "watched"])
def test_candidates_must_be_confined_all_the_way_to_the_start(policy, before):
    term = {"none": {"groups": ["staff"]}, "ends": {"until": local_time(600)}}
    policy.rules({**TERM, **term.get(before, {"enforce": False})}, exam())
    unconfined, paper = problems()
    assert "not confined before the exam" in unconfined["message"]
    assert "add a standing rule" in unconfined["fix"] and "paper can be read" in paper["message"]
    policy.rules({"groups": ["students"], "fs_denied": ["/srv/exam"]}, exam())
    assert problems() == problems("student1", f"--at={local_time(4000)}") == []


def test_a_login_from_before_the_shipped_exam_was_installed_is_found(policy, files):
    run("groupadd --users student1,student2 exam").ok()
    policy.rules({"users": ["student2"]})
    shells = [login("student1"), login("student2")]
    schedule(files, 3000, 3600)
    for shell in shells:
        shell.run("cat /srv/exam/paper").ok()
    older, outside = problems("--group=exam")
    assert "behind older walls" in older["message"] and older["accounts"] == ["student2"]
    assert re.search(r"student1 has 2 processes outside .*\(bash\)", outside["message"])
    run(outside["fix"])
    run(fix_of("behind older walls", "--group=exam")).ok()
    assert not processes("student1") and not processes("student2")
    for user in ("student1", "student2"):
        assert "Permission denied" in login(user).run("cat /srv/exam/paper").out
    assert problems("--group=exam") == []


def test_a_shared_connection_with_no_session_is_found(policy):
    policy.rules({"groups": ["students"]}, exam())
    run(["ssh", "-fNM", "-oControlPath=/srv/shared", "-l", "student1", "lab"]).ok()
    # An edit before this point would make the login start over, with the new walls.
    wait_until(lambda: processes("student1"), "the connection to enter its walls")
    policy.rules(TERM, exam())
    run(fix_of("behind older walls")).ok()
    wait_until(lambda: not Path("/srv/shared").exists(), "the connection to close")
    assert problems() == []


FIRST_THREAD_GONE = """exec python3 -uc '
import ctypes, threading
threading.Thread(target=input).start()
print("ready")
ctypes.CDLL(None).pthread_exit(None)'"""


@pytest.mark.parametrize("kind", ["run", "first thread gone", "copied tag", "setuid"])
def test_each_kind_of_outsider_is_found(kind):
    inside = hold("student1")
    uid = {user: pwd.getpwnam(user).pw_uid for user in ("student1", "staff1")}
    if kind == "run":
        job = hold_run("--user=student1")
    elif kind == "first thread gone":
        job = start(FIRST_THREAD_GONE, user="student1")
    elif kind == "copied tag":
        limits = Path(f"/proc/{the_process('student1', 'cat').pid}/limits").read_text()
        tag = re.search(r"Max file locks +(\d+)", limits)[1]
        job = start(["prlimit", f"--locks={tag}", "sh", "-c", HOLD], user="student1")
    else:
        ids = [f"--ruid={uid['staff1']}", f"--euid={uid['student1']}"]
        job = start(["setpriv", *ids, "sh", "-pc", HOLD])
    assert kind == "run" or job.read_line() == "ready"
    run(fix_of("student1 has 1 process outside the account's sandbox")).ok()
    assert problems() == [] and echoes(inside)


def test_confined_logins_through_every_host_raise_no_alarm(policy, files):
    policy.write(EXAMPLE.with_name("student.conf").read_text())
    script = '{ users = [ "student1" ]; add = { fs_readable = [ "/srv/job" ]; }; }'
    files.write("/etc/sandlock.d/job.conf", f"rules = ({script});")
    Path("/srv/job").touch()
    run("groupadd --users student1,student2 exam").ok()
    schedule(files, 3000, 3600)
    leave_job("student2")
    changing = login("student2")
    changing.sendline("passwd")
    changing.expect("assword")
    bystander = start(HOLD, user="student3")
    assert bystander.read_line() == "ready"
    hosts = ["ssh", "su", "runuser", "sudo-pty", "login", "at"]
    line = "until test -e /home/student1/go; do touch /home/student1/in.$$; sleep 0.1; done"
    with ThreadPoolExecutor(len(hosts)) as pool:
        try:
            for count, host in enumerate(hosts, 1):
                pool.submit(HOSTS[host], files, "student1", line)
                wait_until(lambda: len(list(Path("/home/student1").glob("in.*"))) == count, host)
            assert problems("--group=exam") == []
        finally:
            Path("/home/student1/go").touch()


@pytest.mark.parametrize("service", ["cron", "atd"])
def test_a_scheduler_that_lacks_the_module_is_found(files, pam, service):
    files.write(f"/etc/pam.d/{service}", "session required pam_unix.so\n")
    fix = fix_of(f"the jobs of {service} would run unconfined during the exam")
    pam.append(*re.match("end /etc/pam.d/(.*) with the same `(.*)` line", fix).groups())
    assert problems() == []


def test_a_workspace_from_an_earlier_exam_is_found(policy):
    policy.rules(TERM, exam(**{"from": local_time(-60)}))
    ssh("student1", "echo crib > /srv/exam/notes").ok()
    assert problems("student1", f"--at={local_time(600)}") == []
    wait_gone("student1")
    policy.rules(TERM, exam())
    fix = fix_of("there is a workspace for /srv/exam already")
    sandlock("workspace", "student1", "--export=/srv/earlier").ok()
    run(fix.split("`")[1]).ok()
    assert problems() == []


def test_what_weakens_the_seal_is_a_warning(policy):
    weak = exam(account_tools=["crontab"])
    del weak["from"]
    policy.rules(TERM, weak)
    said = ready().ok()
    assert "give the exam's rule a `from`" in said and "account_tools = [ ]" in said
    policy.rules(TERM, exam(account_tools=[]))
    said = ready().ok()
    assert "has no start" not in said and "crontab -l" not in said
