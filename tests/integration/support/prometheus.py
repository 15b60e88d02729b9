"""Debian's Prometheus with the shipped alert rules, in which only the times are shortened."""

import json
import re
import time
import urllib.request
from pathlib import Path

from .commands import start
from .documents import TOP

KIT = TOP / "packaging/prometheus"
RULES = KIT / "sandlock.rules.yml"
TEXTFILES = "/var/lib/prometheus/node-exporter"
EXPORTER = (
    "prometheus-node-exporter --collector.disable-defaults --collector.textfile "
    f"--web.disable-exporter-metrics --collector.textfile.directory={TEXTFILES} --log.level=error"
)


class Prometheus:
    """`refresh` writes the hosts' metrics, as cron would each minute."""

    def __init__(self, folder, hosts, refresh, interval="250ms", window="5s"):
        self.refresh = refresh
        rules = re.sub(r"for: \w+", f"for: {interval}", RULES.read_text())
        Path(folder, "rules.yml").write_text(rules.replace("[10m]", f"[{window}]"))
        targets = [{"targets": [f"{host}:9100"], "labels": {"instance": host}} for host in hosts]
        config = {
            "global": {"scrape_interval": interval, "evaluation_interval": interval},
            "rule_files": ["rules.yml"],
            "scrape_configs": [{"job_name": "node", "static_configs": targets}],
        }
        Path(folder, "prometheus.yml").write_text(json.dumps(config))
        self.job = start(
            "exec prometheus --config.file=prometheus.yml --storage.tsdb.path=data "
            "--web.listen-address=127.0.0.1:9090 > log 2>&1",
            cwd=folder,
        )
        self.wait(lambda: len(self.query("sandlock_policy_valid")) == len(hosts), "all hosts")

    def query(self, expression):
        address = "http://127.0.0.1:9090/api/v1/query?query=" + urllib.parse.quote(expression)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as answer:
            return json.load(answer)["data"]["result"]

    def firing(self):
        """Pairs of an alert and its host, which is None for an alert on all hosts."""
        found = [alert["metric"] for alert in self.query('ALERTS{alertstate="firing"}')]
        return {(alert["alertname"], alert.get("instance")) for alert in found}

    def wait(self, condition, what, refresh=None):
        deadline = time.monotonic() + 120
        while True:
            (refresh or self.refresh)()
            try:
                if condition():
                    return
            except OSError:
                assert self.job.poll() is None, "Prometheus has ended"
            assert time.monotonic() < deadline, f"waited for {what}; firing: {self.firing()}"
            time.sleep(0.4)

    def expect(self, *alerts, refresh=None):
        """Waits until just these fire."""
        self.wait(lambda: self.firing() == set(alerts), alerts, refresh)
