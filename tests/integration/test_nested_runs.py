"""A run inside a login gets none of the login's authority over sandboxes."""

from support import login, run, ssh
from support.sandboxes import MIB, hold, status

CLASS = {"groups": ["students"], "max_memory": "256M", "stop_grace": 1}
# Waits for a timer on its thread's CPU time, as a profiler does, then runs its arguments.
PROFILED = """
#include <signal.h>
#include <time.h>
#include <unistd.h>
static volatile int fired;
static void note(int number) { fired |= number == SIGALRM; }
int main(int argc, char **argv) {
    timer_t timer;
    signal(SIGALRM, note);
    signal(SIGXCPU, note);
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, 0, &timer) ||
        timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 20000000 }, 0))
        return 9;
    while (!fired);
    return execvp(argv[1], argv + 1);
}
"""


def test_a_run_sees_its_login_and_cannot_change_it(policy):
    policy.rules(CLASS)
    shell = login("student1")
    assert "256M" in shell.run("sandlock run -- sandlock status").ok()
    for line in ("stop", "stop --others", "restrict -m 64M"):
        result = shell.run(f"sandlock run -- sh -c 'ulimit -r 0; sandlock {line}'")
        assert result.status == 1 and "a run cannot change or stop" in result.out
    assert "not permitted" in shell.run("sandlock run -- prlimit --rttime=2 true").out
    assert status("student1")["limits"]["max_memory"] == 256 * MIB
    shell.run("sandlock restrict -m 64M").ok()
    assert status("student1")["limits"]["max_memory"] == 64 * MIB


def test_what_a_confined_manager_runs_is_no_manager(policy):
    policy.rules({**CLASS, "managers": ["@staff"]}, {"groups": ["staff"], "max_memory": "256M"})
    hold("student1")
    ssh("staff1", "sandlock run -- sandlock pause student1").fails(
        "it has no running sandbox", status=1
    )
    assert status("student1")["state"] != "paused"
    ssh("staff1", "sandlock pause student1").ok()
    assert status("student1")["state"] == "paused"


def test_a_run_can_use_cpu_timers_and_they_do_not_unmark_it(policy):
    policy.rules(CLASS)
    run("gcc -xc - -o /srv/profiled", input=PROFILED).ok()
    assert ssh("student1", "sandlock run -- sandlock run -- /srv/profiled echo ok").ok() == "ok"
    # The kernel raises a soft limit that has been reached.
    raised = "sandlock run -- prlimit --rttime=0:1 /srv/profiled"
    assert "1000000" in ssh("student1", f"{raised} grep realtime.timeout /proc/self/limits").ok()
    assert "a run cannot change or stop" in ssh("student1", f"{raised} sandlock stop").err
