"""Submitting and watching Slurm jobs under the class policy."""

from pathlib import Path

import pytest
from support import run, ssh, wait_until
from support.allow import image_of_the_host, shell_under, the_class
from support.findings import advice, following, levels
from support.site.slurm import CONF, Slurm, slurm_packages  # noqa: F401
from support.walls import python, way_in


@pytest.fixture
def slurm(slurm_packages, files):  # noqa: F811
    yield Slurm(files)
    run("rm -rf /run/munge").ok()


@pytest.mark.sample
def test_jobs_before_and_after_munged_restarts(policy, slurm):
    the_class(policy)
    ssh("student1", "munge -n").fails("Permission denied")
    with following("uses Slurm", 'add "{}" to allow') as (name,):
        the_class(policy, allow=[name])
    shell = shell_under()
    for result in map(Path, ("/home/student1/first", "/home/student1/second")):
        assert shell("srun id -un").ok() == "student1"
        assert "JOBID" in shell("squeue").ok()
        shell(f"sbatch --wrap 'touch {result}'").ok()
        wait_until(result.exists, "the batch job", 90)
        wait_until(lambda: not run("squeue -h").ok(), "the queue to empty")
        slurm.stop_munge()
        slurm.start_munge()


def test_under_other_walls(policy, sshd, slurm):
    image = image_of_the_host()
    bare = {"fs_base": False, "fs_readable": ["/usr", "/etc/passwd", "/dev/null"]}
    for way, settings in [("ssh", {}), ("ssh", bare), ("ssh", image), ("run", {})]:
        shell = way_in(way, policy, sshd)(fs_writable=["~"], allow=["slurm"], **settings)
        assert "JOBID" in shell("squeue").ok()


def test_check_says_that_srun_needs_the_hosts_network(policy, slurm):
    the_class(policy, allow=["slurm"], network="none")
    assert "MUNGE:" in ssh("student1", "munge -n").ok()
    with following("connect back", 'set network = "host" for the accounts that use Slurm'):
        the_class(policy, allow=["slurm"], network="host")
    assert ssh("student1", "srun id -un").ok() == "student1"


@pytest.mark.sample
def test_our_rlimits_follow_a_job_until_slurm_is_told(policy, files, slurm):
    the_class(policy, allow=["slurm"])
    job = "srun bash -c 'ulimit -u; ulimit -m'"
    assert ssh("student1", job).ok().split() == ["4096", "838860"]
    with following("rlimits into each job", "set PropagateResourceLimits=NONE in {}") as (path,):
        files.append(path, "PropagateResourceLimits=NONE\n")
        slurm.restart()
    assert not {"4096", "838860"} & set(ssh("student1", job).ok().split())


@pytest.mark.parametrize(
    "line, follows",
    [
        ("PropagateResourceLimitsExcept=MEMLOCK", True),
        ("propagateresourcelimitsexcept = NPROC,RSS", False),
        ("PropagateResourceLimits=CORE,NPROC", True),
        ("PropagateResourceLimits=CORE # not NPROC", False),
        ("#PropagateResourceLimits=NONE", True),
    ],
)
def test_check_reads_which_limits_follow(policy, files, line, follows):
    the_class(policy, allow=["slurm"])
    files.write(CONF, f"{line}\n")
    assert bool(levels("rlimits into each job")) == follows


def test_jobs_run_unconfined_until_slurm_bounds_them(policy, files, slurm):
    the_class(policy, allow=["slurm"], max_memory="128M")
    hog = "import sys, time; held = b'x' * (200 << 20); time.sleep(int(sys.argv[1])); print('held')"
    assert ssh("student1", f"srun {python(hog, 0)}").ok() == "held"
    with following(
        "jobs run unconfined",
        "in {}, set SelectType=select/cons_tres, SelectTypeParameters=CR_Core_Memory, "
        "DefMemPerNode and MaxMemPerNode, and enforce them with "
        "JobAcctGatherType=jobacct_gather/linux and JobAcctGatherParams=OverMemoryKill, or with "
        'task/cgroup; to keep the walls, take "slurm" out of allow',
    ) as (path,):
        text = CONF.read_text().replace("CPUs=1", "CPUs=1 RealMemory=1000")
        text += "SelectType=select/cons_tres\nSelectTypeParameters=CR_Core_Memory\n"
        text += "DefMemPerNode=100\nMaxMemPerNode=100\nJobAcctGatherFrequency=1\n"
        text += "JobAcctGatherType=jobacct_gather/linux\nJobAcctGatherParams=OverMemoryKill\n"
        files.write(path, text)
        slurm.restart()
    assert levels("jobs run unconfined") == {"ok"}
    ssh("student1", f"srun {python(hog, 45)}").fails("exceeded memory limit")
    the_class(policy)
    assert not levels("jobs run unconfined")
    assert advice("uses Slurm", 'add "{}" to allow') == ("slurm",)
