"""The alert on a full pool, which needs cgroups. `make test-fleet` brings it Prometheus."""

import os

from sharing import Shell
from support import run, start
from support.prometheus import EXPORTER, KIT, Prometheus

FULL = ("SandlockPoolFull", "lab")


def test_a_full_pool_fires_and_clears(policy, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.environ["PATH"] + ":/src/job/carried")
    policy.write(
        'pools = { class = { max_memory = "128M"; max_tasks = 100; }; };\n'
        'rules = ( { groups = [ "students" ]; pool = "class"; max_processes = 200; } );'
    )
    shell = Shell("student1", ["su", "-", "student1", "-c", "bash"])
    start(f"exec {EXPORTER} --web.listen-address=127.0.0.1:9100")
    prometheus = Prometheus(
        tmp_path, ["lab"], lambda: run([KIT / "sandlock-metrics"]).ok(), interval="1s", window="10s"
    )
    prometheus.expect()
    hog = "python3 -c 'import time; x = b\"x\" * (%d << 20); time.sleep(600)' < /dev/null"

    for cause, figure in (
        ("for i in {1..90}; do sleep 600 & done", "sandlock_pool_tasks > 90"),
        (hog % 115 + " & :", "sandlock_pool_memory_bytes > 0.9 * 128 * 2^20"),
        (hog % 200, "sandlock_pool_out_of_memory_total > 0"),
    ):
        assert not prometheus.query(figure)
        assert shell.ask(f"{{ {cause}; }} 2> /dev/null; echo begun") == "begun"
        prometheus.expect(FULL)
        assert prometheus.query(figure)
        assert shell.ask("{ kill $(jobs -p); wait; } 2> /dev/null; echo ended") == "ended"
        prometheus.expect()
