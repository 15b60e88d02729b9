"""weight, max_io_read, max_io_write and max_swap. The guest's clock makes the figures steady."""

import pytest
from sharing import BUFFERED_WRITE, HAS_CONTROLLERS, MIB, READ, TREE, WITHOUT_SYSTEMD, WRITE
from sharing import Shell, cpu_shares
from support import run, sandlock, ssh, su
from support.findings import following, matching
from support.sandboxes import wait_gone

pytestmark = pytest.mark.skipif(not HAS_CONTROLLERS, reason="booted without controllers")


def weigh(policy, **weights):
    policy.rules(
        {"groups": ["students"]}, *({"users": [u], "weight": w} for u, w in weights.items())
    )


def odds(shells):
    first, second = cpu_shares(shells, 1.5)
    return first / second


@pytest.mark.parametrize("way_in", [[], WITHOUT_SYSTEMD], ids=["systemd", "no-systemd"])
def test_weights_share_a_core_and_follow_reload(policy, way_in):
    weigh(policy, student1=400)
    shells = [Shell(user, [*way_in, "su", user, "-c", "bash"]) for user in ("student1", "student2")]
    assert odds(shells) == pytest.approx(4, rel=0.25)
    weigh(policy, student2=200)
    run([*way_in, "sandlock", "reload"]).ok()
    assert odds(shells) == pytest.approx(0.5, rel=0.25)


def test_a_weight_is_taken_back_but_the_sites_own_is_left(policy):
    def weight_of(user):
        return su(user, f"cat {TREE}/user.slice/user-$UID.slice/cpu.weight").ok()

    run("systemctl set-property --runtime user-$(id -u student2).slice CPUWeight=77").ok()
    weigh(policy, student1=400)
    assert (weight_of("student1"), weight_of("student2")) == ("400", "77")
    wait_gone("student1")
    weigh(policy)
    assert weight_of("student1") == "100"


def test_io_caps_hold_and_follow_reload(policy):
    policy.confine(max_io_read="4M", max_io_write="2M")
    shell = Shell("student1")
    run("systemctl daemon-reload").ok()
    assert shell.rate(BUFFERED_WRITE, 4) < 2.4
    assert shell.rate(WRITE, 4) < 2.4
    assert shell.rate(READ, 4) < 4.8
    policy.confine(max_io_read="4M")
    sandlock("reload").ok()
    assert shell.rate(WRITE, 16) > 4.8 > shell.rate(READ, 4)


def test_root_caps_the_io_of_a_run_and_a_user_is_refused():
    line = ["run", "--max-io-write=2M", "--", "bash", "-c", f"time {WRITE.format(16)}"]
    seconds = sandlock(*line, cwd="/srv", env={"TIMEFORMAT": "%R"}).err
    assert float(seconds) > 1.6
    refused = sandlock(*line, user="student1")
    assert refused.status != 0 and "cannot enforce max_io_write: only root" in refused.err


@pytest.fixture
def swap():
    run("mkswap -q /dev/vdc 262144 && swapon /dev/vdc").ok()
    yield
    run("swapoff /dev/vdc").ok()


@pytest.mark.parametrize("max_swap, least, most", [("unlimited", 24, 64), ("8M", 4, 8), (0, 0, 0)])
def test_max_swap_bounds_what_is_swapped_out(policy, swap, max_swap, least, most):
    policy.confine(max_memory="128M", max_swap=max_swap)
    shell = Shell("student1")
    assert shell.ask("eat malloc 40") == "done 40"
    work = TREE / shell.place.lstrip("/").partition("/work")[0] / "work"
    run(f"echo 64M > {work}/memory.reclaim")
    assert least * MIB <= int((work / "memory.swap.current").read_text()) <= most * MIB


@pytest.mark.parametrize("cgroup", ["auto", "off"])
def test_nice_does_nothing_between_accounts_and_check_says_so(policy, cgroup):
    policy.confine(nice=19, cgroup=cgroup)
    assert "give it a weight below 100" in sandlock("check").out
    policy.confine(nice=19, weight=10, cgroup=cgroup)
    report = sandlock("check").out
    assert "give it a weight" not in report
    assert ('cannot enforce weight (cgroup is "off")' in report) == (cgroup == "off")


def test_max_tasks_binds_and_not_the_default_of_systemd(policy):
    policy.confine(max_tasks=5000)
    shell = Shell("student1")
    scope = shell.place.lstrip("/").partition("/work")[0]
    assert int(run("systemctl show --value -p DefaultTasksMax").ok()) < 5000
    assert (TREE / scope / "pids.max").read_text() == "max\n"
    assert "max_tasks is never reached" not in sandlock("check").out
    policy.confine(max_tasks=50000)
    run("systemctl start user-$(id -u student1).slice").ok()
    assert "max_tasks is never reached" in sandlock("check").out


def test_a_weight_with_cgroups_off(policy):
    policy.confine(weight=10, cgroup="off")
    assert "login refused" in ssh("student1", "true").text
    with following("enforce weight", 'set cgroup = "auto"; or name the setting in best_effort'):
        policy.confine(weight=10, cgroup="auto")
    ssh("student1", "true").ok()


def test_a_share_of_the_cpu_with_cgroups_off(policy):
    policy.confine(max_cpu=50, cgroup="off")
    with following("by ptrace", 'set cgroup = "auto"'):
        policy.confine(max_cpu=50, cgroup="auto")
    Shell("student1")
    assert "50000 100000\n" in [path.read_text() for path in TREE.glob("**/work/cpu.max")]


def test_the_pool_that_it_proposes(policy):
    policy.confine(max_memory="40G")
    with following(
        "no pool", 'add pools = { all = { max_memory = "80%"; }; }; and give them pool = "all"'
    ):
        pools = matching("no pool")[0]["fix"].removeprefix("add ").partition(" and ")[0]
        policy.confine(max_memory="40G", pool="all")
        policy.write(f"{pools}\n{policy.path.read_text()}")
    Shell("student1")
    (cap,) = TREE.glob("**/sandlock_all.slice/memory.max")
    assert 0.75 < int(cap.read_text()) / int(run("getconf _PHYS_PAGES").ok()) / 4096 <= 0.8


def test_the_tasks_of_a_slice(policy, files):
    policy.confine(max_tasks=50000)
    Shell("student1")
    try:
        with following(
            "never reached",
            "lower it, or raise TasksMax= in /etc/systemd/system/user-.slice.d",
        ):
            files.write(
                "/etc/systemd/system/user-.slice.d/50-tasks.conf", "[Slice]\nTasksMax=60000"
            )
            run("systemctl daemon-reload").ok()
    finally:
        files.restore()
        run("systemctl daemon-reload").ok()


def test_a_trial_login_is_in_a_cgroup(policy):
    policy.confine(max_memory="256M")
    assert matching("confined, in cgroup mode", "--login=student1")
    assert [f["level"] for f in matching("max_memory = 256M", "--login=student1")] == ["ok"]
