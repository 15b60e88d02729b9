"""Each alert fires from its real cause, and clears. tests/vm/full_pool_alert.py has the pool's."""

import re

import pytest
from fleet import HOSTS, argv, on, on_all
from support import run, start
from support.packages import PACKAGES, unpacked
from support.prometheus import EXPORTER, RULES, TEXTFILES, Prometheus

pytestmark = pytest.mark.sample
EXTRA = "/etc/sandlock.d/x-extra.conf"
FILE = f"{TEXTFILES}/sandlock.prom"
# The line that the role has given cron, with its PATH.
CRON_JOB = "eval \"$(sed 's/^[* ]*root //' /etc/cron.d/sandlock-metrics)\""


def refresh(hosts=HOSTS):
    on_all(CRON_JOB, hosts)


@pytest.fixture(scope="module")
def prometheus(bare, tmp_path_factory):
    bare.set_up()
    [exporter] = (PACKAGES / "prometheus-node-exporter").glob("prometheus-node-exporter_*.deb")
    on_all(f"dpkg-deb --fsys-tarfile {exporter} | tar -C / -x ./usr/bin/prometheus-node-exporter")
    as_nobody = f"setpriv --reuid=nobody --regid=nogroup --clear-groups {EXPORTER}"
    exporters = [start(argv(host, f"{as_nobody} & read -r; kill $!")) for host in HOSTS]
    with unpacked("prometheus"):
        server = Prometheus(tmp_path_factory.mktemp("prometheus"), HOSTS, refresh)
        server.expect()
        yield server
        server.job.kill()
    for job in exporters:
        job.finish()


def test_promtool_accepts_the_rules_and_the_metrics(prometheus):
    count = len(re.findall("- alert:", RULES.read_text()))
    assert f"{count} rules found" in run(["promtool", "check", "rules", RULES]).ok()
    run("promtool check metrics", input=on("gpu1", f"cat {FILE}").out).ok()


def test_an_invalid_policy(prometheus):
    on("shell1", f"echo broken > {EXTRA}").ok()
    prometheus.expect(("SandlockPolicyInvalid", "shell1"))
    on("shell1", f"rm {EXTRA}").ok()
    prometheus.expect()


def test_hosts_that_disagree(prometheus):
    on("gpu1", f"echo 'history = 1000;' > {EXTRA}").ok()
    prometheus.expect(("SandlockPoliciesDisagree", None))
    on("gpu1", f"rm {EXTRA}").ok()
    prometheus.expect()


def test_a_degraded_sandbox_but_not_one_that_lacks_only_cgroups(prometheus, fleet):
    fleet.log_in("shell1")
    rule = 'rules = ( { users = [ "staff1" ]; hosts = [ "gpu1" ]; max_processes = %d; } );'
    on_all(f"echo '{rule % 0}' > {EXTRA}")
    # It begins with no budget, so its forks cannot be counted later.
    fleet.log_in("gpu1", "staff1")
    on_all(f"echo '{rule % 50}' > {EXTRA} && sandlock reload")
    prometheus.expect(("SandlockSandboxDegraded", "gpu1"))
    on("gpu1", "sandlock stop staff1").ok()
    on_all(f"rm {EXTRA}")
    prometheus.expect()
    degraded = 'sandlock_degraded{instance="shell1"} == 1'
    prometheus.wait(lambda: prometheus.query(degraded) and not prometheus.firing(), degraded)


def test_an_unresponsive_sandbox(prometheus, fleet):
    fleet.log_in("shell2")
    supervisors = on("shell2", "pgrep -u sandlock | xargs").ok()
    on("shell2", f"kill -STOP {supervisors}").ok()
    prometheus.expect(("SandlockSandboxUnresponsive", "shell2"))
    on("shell2", f"kill -CONT {supervisors}").ok()
    prometheus.expect()


def test_refused_logins(prometheus, fleet):
    def refuse():
        assert "paused" in on("shell2", "true", "student2").text
        refresh()

    fleet.log_in("shell2", "student2")
    on("shell2", "sandlock pause student2").ok()
    prometheus.expect(("SandlockLoginsRefused", "shell2"), refresh=refuse)
    on("shell2", "sandlock resume student2").ok()
    prometheus.expect()


def test_stale_and_missing_metrics(prometheus):
    def others():
        refresh(["shell2", "gpu1"])

    on("shell1", f"touch -d '6 minutes ago' {FILE}").ok()
    broken = "mkdir -p /srv/bin && ln -sf /bin/false /srv/bin/sandlock && PATH=/srv/bin:$PATH"
    on("shell1", f"{broken} sandlock-metrics").fails("sandlock list failed")
    prometheus.expect(("SandlockMetricsStale", "shell1"), refresh=others)
    on("shell1", f"rm {FILE}").ok()
    prometheus.expect(("SandlockMetricsMissing", "shell1"), refresh=others)
    prometheus.expect()
