"""munge, and a Slurm cluster whose one node is this host.

A test file imports the fixtures `slurm_packages` and `slurm`.
"""

import os
import shutil
from pathlib import Path

import pytest

from ..commands import run, start, wait_until
from ..packages import unpacked
from .kerberos import listens

PACKAGES = ("munge", "slurm-client", "slurmctld", "slurmd")
FOLDER = Path("/run/test-slurm")
CONF = Path("/etc/slurm/slurm.conf")

SLURM_CONF = f"""
ClusterName=lab
SlurmctldHost=lab(127.0.0.1)
SlurmUser=root
StateSaveLocation={FOLDER}/state
SlurmdSpoolDir={FOLDER}/spool
SlurmctldPidFile={FOLDER}/slurmctld.pid
SlurmdPidFile={FOLDER}/slurmd.pid
SlurmctldLogFile={FOLDER}/slurmctld.log
SlurmdLogFile={FOLDER}/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
ReturnToService=2
MessageTimeout=60
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
NodeName=lab NodeAddr=127.0.0.1 CPUs=1
PartitionName=all Nodes=lab Default=YES OverSubscribe=FORCE:8
"""


class Slurm:
    def __init__(self, files):
        self.files = files
        shutil.rmtree(FOLDER, ignore_errors=True)
        (FOLDER / "spool").mkdir(parents=True)
        files.write(FOLDER / "munge.key", os.urandom(128), mode=0o600)
        files.write(CONF, SLURM_CONF)
        # slurmd loads a cgroup plug-in even if it uses none, and this one needs no systemd.
        files.write("/etc/slurm/cgroup.conf", "CgroupPlugin=cgroup/v1\n")
        # The packages' scripts would make these.
        for program in Path("/usr/sbin").glob("slurm*-wlm"):
            if not (link := Path(str(program).removesuffix("-wlm"))).exists():
                files.keep(link).symlink_to(program)
        # Slurm resolves nothing on a host whose only address is 127.0.0.1.
        run("ip address replace 127.0.0.2/32 dev lo").ok()
        self.start_munge()
        self.start()

    def start_munge(self):
        """It makes its folder and, in stop_munge(), removes it, as systemd would."""
        shutil.rmtree("/run/munge", ignore_errors=True)
        os.mkdir("/run/munge", 0o755)
        own = [f"--{name}-file={FOLDER}/munge.{name}" for name in ("key", "pid", "seed")]
        self.munged = start(f"exec munged --foreground {' '.join(own)} 2> {FOLDER}/munge.log")
        wait_until(lambda: run(["munge", "-n"]).status == 0, "munged to answer")

    def stop_munge(self):
        self.munged.terminate()
        self.munged.finish()
        shutil.rmtree("/run/munge")

    def start(self):
        self.daemons = [start("exec slurmctld -D &> /dev/null")]
        wait_until(lambda: listens(6817), "slurmctld to listen")
        self.daemons.append(start("exec slurmd -D &> /dev/null"))
        wait_until(lambda: run("sinfo -ho %t").out.strip() == "idle", "the node to be idle", 90)

    def restart(self):
        """After a change to CONF."""
        # srun returns before its job is over, and one that is cut off then holds the node.
        wait_until(lambda: not run("squeue -h").ok(), "the queue to empty", 90)
        for daemon in self.daemons:
            daemon.terminate()
            daemon.finish()
        self.start()


@pytest.fixture(scope="module")
def slurm_packages():
    with unpacked(*PACKAGES):
        yield


@pytest.fixture
def slurm(slurm_packages, files):
    return Slurm(files)
