"""max_memory: what is refused, what is killed, and what is free."""

import re
import textwrap

import pytest
from support import login, processes, run, sandlock, sandlock_json, ssh, ssh_argv, start, su
from support import wait_until
from support.cores import milliseconds_waited
from support.lazy_memory import reuse_program

MIB = 1 << 20
# How fast one core can fill huge pages, as the meter assumes.
HUGE_MIB_PER_MILLISECOND = 6


def python(program):
    return f"/usr/bin/python3 - <<'END'\n{textwrap.dedent(program)}\nEND"


def outcome(line):
    word, mebibytes = line.split()
    return word, int(mebibytes)


def eat(arguments, user="student1"):
    return outcome(ssh(user, f"eat {arguments}").ok())


def hold(arguments):
    """A login that takes the memory and keeps it."""
    job = start(ssh_argv("student1", f"eat {arguments}"))
    assert outcome(job.read_line())[0] == "done"
    return job


def memory_in_use():
    return sandlock_json("status", "student1")["memory_bytes"]


@pytest.mark.parametrize("road", ["malloc", "mremap"])
def test_a_request_that_cannot_fit_is_refused(policy, road):
    policy.confine(max_memory="128M")
    assert eat(f"{road} 100") == ("done", 100)
    assert eat(f"{road} 200") == ("refused", 0)


def test_python_raises_memory_error_and_goes_on(policy):
    policy.confine(max_memory="128M")
    program = """
        try:
            bytearray(300 << 20)
        except MemoryError:
            print("refused")
        print(len([str(i) for i in range(100000)]), len(bytearray(64 << 20)) >> 20)
    """
    assert ssh("student1", python(program)).ok().split() == ["refused", "100000", "64"]


def test_run_refuses_too_and_says_why():
    small = sandlock("run", "-m", "128M", "--", "eat", "malloc", "100", user="student1")
    assert (small.ok(), small.err) == ("done 100", "")
    large = sandlock("run", "-m", "128M", "--", "eat", "malloc", "200", user="student1")
    assert large.ok() == "refused 0"
    assert re.fullmatch(r"sandlock: max_memory is 128M .* refused 200M more to eat .*\n", large.err)


def test_requests_at_one_moment_do_not_share_the_same_room(policy):
    policy.confine(max_memory="256M")
    assert eat("reserve 100 2") == ("done", 200)
    assert eat("reserve 100 8") == ("refused", 200)


def test_an_untouched_request_stops_counting(policy):
    policy.confine(max_memory="256M")
    hold("reserve 200")
    wait_until(lambda: eat("malloc 200")[0] == "done", "the claim to lapse")


def test_one_budget_for_all_logins_and_detached_jobs(policy):
    policy.confine(max_memory="256M")
    ssh("student1", "setsid -f sh -c 'sleep 100 | eat malloc 100 > held' &> /dev/null").ok()
    wait_until(lambda: run("cat ~student1/held").out == "done 100\n")
    second = hold("malloc 100")
    assert outcome(su("student1", "eat malloc 100").ok()) == ("refused", 0)
    assert eat("malloc 100", user="student2") == ("done", 100)
    second.finish()
    assert outcome(su("student1", "eat malloc 100").ok()) == ("done", 100)


def test_cron_jobs_share_the_budget(policy, files):
    policy.confine(max_memory="256M")
    hold("malloc 180")
    job = "(eat malloc 180; eat malloc 20) < /dev/null > /home/student1/out"
    files.write("/etc/cron.d/budget", f"PATH={run('echo $PATH').ok()}\n@reboot student1 {job}\n")
    run(["rm", "-f", "/run/crond.reboot"]).ok()
    start(["cron", "-f"])
    wait_until(lambda: run("cat ~student1/out").out.count("\n") == 2, "the job")
    assert run("cat ~student1/out").out == "refused 0\ndone 20\n"


ROADS = "brk small shared noreserve mprotect stack filemap memfd mapfd dropped closed".split()


@pytest.mark.parametrize("road", ROADS)
def test_growth_by_any_road_is_caught(policy, road):
    policy.confine(max_memory="256M")
    assert eat(f"{road} 200") == ("done", 200)
    word, peak = eat(f"{road} 1024")
    assert word == "killed"
    assert 230 <= peak <= 256 * 1.1 + 32


def test_huge_pages_pass_the_bound_only_while_the_supervisor_waits_for_a_core(policy):
    policy.confine(max_memory="256M")
    hold("malloc 1")
    supervisor = sandlock_json("status", "student1")["supervisor_pid"]
    assert eat("huge 200") == ("done", 200)
    before = milliseconds_waited(supervisor)
    word, peak = eat("huge 1024")
    unwatched = HUGE_MIB_PER_MILLISECOND * (milliseconds_waited(supervisor) - before)
    assert word == "killed"
    assert 230 <= peak <= 256 * 1.1 + 32 + unwatched


def test_many_growing_at_once_are_caught(policy):
    policy.confine(max_memory="256M")
    assert eat("small 10 20") == ("done", 200)
    assert eat("small 50 20")[0] == "killed"
    hog = start(ssh_argv("student1", "eat small 50 20"))
    hog.read_line()
    wait_until(lambda: len(processes("student1", name="eat")) <= 1 + 256 // 50)
    assert memory_in_use() <= 256 * MIB


def test_pages_copied_after_fork_are_caught(policy, syslog):
    policy.confine(max_memory="256M")
    assert eat("copy 100") == ("done", 200)
    assert not ssh("student1", "eat copy 200").out.startswith("done")
    use = int(re.search(r"use=(\d+)", syslog.wait("action=killed"))[1])
    assert 256 * MIB < use <= (256 * 1.1 + 32) * MIB


def test_system_v_segments_are_bounded_and_outlast_the_login(policy):
    policy.confine(max_memory="128M")
    hold("malloc 1")
    assert eat("segments 64") == ("done", 64)
    assert eat("malloc 100") == ("refused", 0)
    word, more = eat("segments 256")
    assert word == "refused" and 40 <= more <= 64
    ssh("student1", "ipcrm --all=shm").ok()
    assert eat("malloc 100") == ("done", 100)


def test_file_mappings_reservations_and_idle_stacks_are_free(policy):
    policy.confine(max_memory="128M")
    program = """
        import mmap, os, threading
        with open("big", "wb") as file:
            file.truncate(4 << 30)
        data = mmap.mmap(os.open("big", os.O_RDONLY), 0, prot=mmap.PROT_READ)
        read = sum(data[i] == 0 for i in range(0, 400 << 20, 4096))
        closed = mmap.mmap(-1, 64 << 30, flags=mmap.MAP_PRIVATE, prot=0)
        noreserve = mmap.mmap(-1, 8 << 30, flags=mmap.MAP_PRIVATE | 0x4000)
        go = threading.Event()
        for _ in range(500):
            threading.Thread(target=go.wait).start()
        print(read, threading.active_count())
        go.set()
    """
    assert ssh("student1", python(program)).ok() == "102400 501"


def test_pages_shared_after_fork_count_once(policy):
    policy.confine(max_memory="512M")
    program = """
        import multiprocessing, subprocess, time
        data = b"x" * (300 << 20)
        def work(i):
            time.sleep(0.3)
            return data.count(b"x")
        with multiprocessing.Pool(4) as pool:
            print(sum(pool.map(work, range(8))) >> 20)
        print(sum(subprocess.run("true").returncode == 0 for _ in range(200)))
    """
    assert ssh("student1", python(program)).ok().split() == ["2400", "200"]


def test_freed_memory_is_available_at_once(policy):
    policy.confine(max_memory="256M")
    program = """
        for _ in range(10):
            data = b"x" * (200 << 20)
            del data
        for _ in range(100):
            bytes(200 << 20)
        print("fine")
    """
    assert ssh("student1", python(program)).ok() == "fine"
    assert ssh("student1", "for i in {1..5}; do eat malloc 200; done").out == "done 200\n" * 5


@pytest.mark.parametrize("load", ["churn 70", "churn 100", "churn 50 2"])
def test_memory_that_comes_and_goes_is_never_refused(policy, load):
    policy.confine(max_memory="256M")
    assert eat(load) == ("done", 0)


@pytest.mark.parametrize("private_tmp", [None, "400M"])
def test_nobody_pays_for_another_accounts_files(policy, syslog, private_tmp):
    policy.confine(max_memory="64M", **({"private_tmp": private_tmp} if private_tmp else {}))
    program = """
        import os, resource, select, sys
        resource.setrlimit(resource.RLIMIT_NOFILE, (10000, 10000))
        held = [os.dup(1) for _ in range(9000)]
        print("ready", flush=True)
        while not os.path.exists("/srv/over"):
            select.select([], [], [], 0.01)
        print("alive")
    """
    bystander = start(ssh_argv("student1", python(program)))
    assert bystander.read_line() == "ready"
    if private_tmp:
        fill = "head -c 200M /dev/zero > /tmp/file; echo ready; exec cat"
        assert start(ssh_argv("student2", fill)).read_line() == "ready"
    else:
        run("head -c 200M /dev/zero > /dev/shm/file").ok()
    assert memory_in_use() < 32 * MIB
    run("touch /srv/over").ok()
    assert bystander.finish().ok() == "alive" and not syslog.lines("action=killed")


def test_confined_work_goes_first_when_the_host_runs_out(policy):
    policy.confine(max_memory="64M")
    score = "cat /proc/self/oom_score_adj"
    assert (ssh("student1", score).ok(), su("student1", score).ok()) == ("1000", "1000")
    assert int(ssh("staff1", score).ok()) < 1000


def test_a_refusal_leaves_no_limit_behind(policy):
    policy.confine(max_memory="128M")
    program = """
        import resource, subprocess, time
        try:
            bytearray(300 << 20)
        except MemoryError:
            child = subprocess.Popen(["sleep", "60"])
        while any(resource.prlimit(pid, resource.RLIMIT_DATA)[0] != -1 for pid in (0, child.pid)):
            time.sleep(0.05)
        child.kill()
    """
    ssh("student1", python(program)).ok()


def test_use_returns_to_its_baseline(policy):
    policy.confine(max_memory="128M")
    shell = login("student1")
    baseline = memory_in_use()
    shell.run("for i in {1..5}; do eat small 300; eat malloc 300; eat brk 50; done < /dev/null")
    shell.run('/usr/bin/python3 -c \'import os; b = b"x" * (80 << 20); os.execlp("true", "x")\'')
    wait_until(lambda: abs(memory_in_use() - baseline) < 2 * MIB, "the baseline")
    assert "done 110" in shell.run("eat malloc 110 < /dev/null").out


def test_the_largest_process_dies_alone_and_the_user_is_told(policy, syslog):
    policy.confine(max_memory="128M")
    shell = login("student1")
    shell.run("tmux new-session -d 'sleep 100 | eat malloc 30'").ok()
    wait_until(lambda: len(processes("student1", name="eat")) == 2)
    result = shell.run("eat small 500 < /dev/null")
    told = re.findall(r"sandlock: max_memory is 128M and \S+ is in use: killed eat \(", result.out)
    assert len(told) == 1
    assert len(processes("student1", name="eat")) == 2
    shell.run("tmux has-session").ok()
    syslog.wait(r"event=limit user=student1 limit=max_memory action=killed cap=134217728 use=\d+")


def test_a_process_that_hides_its_detail_still_pays():
    def grow(mebibytes):
        program = f"""
            import ctypes
            ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)
            data = [b"x" * (1 << 19) + bytes(i % 2) for i in range({2 * mebibytes})]
        """
        return sandlock("run", "-m", "128M", "--", "sh", "-c", python(program), user="student1")

    grow(64).ok()
    grow(512).fails("max_memory is 128M", status=128 + 9)


def test_a_memfd_behind_many_descriptors_is_caught(policy):
    policy.confine(max_memory="256M")
    assert eat("buried 100") == ("done", 100)
    assert eat("buried 1024")[0] == "killed"


def test_lazily_freed_pages_are_free_and_hide_nothing(policy, syslog):
    policy.confine(max_memory="128M")
    program = """
        import mmap, os, time
        def fill(mebibytes):
            area = mmap.mmap(-1, mebibytes << 20, flags=mmap.MAP_PRIVATE | 0x4000)
            for i in range(0, len(area), 4096):
                area[i] = 1
            return area
        lazy = []
        for _ in range(3):
            lazy.append(fill(80))
            lazy[-1].madvise(mmap.MADV_FREE)
        print("alive", flush=True)
        for _ in range(4):
            if os.fork() == 0:
                own = fill(60)
                time.sleep(3)
                os._exit(0)
        time.sleep(3)
    """
    assert ssh("student1", python(program)).out == "alive\n"
    syslog.wait("action=killed")


@pytest.mark.parametrize("reused, outcome", [(1, "alive\nstill alive\n"), (3, "alive\n")])
def test_pages_given_up_count_again_when_they_are_reused(policy, reused, outcome):
    policy.confine(max_memory="128M")
    program = reuse_program(reused, pause=1, linger=3 if reused == 1 else 20)
    assert ssh("student1", python(program)).out == outcome
