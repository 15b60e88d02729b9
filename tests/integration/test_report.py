"""sandlock report, and what `top` says of commands and of the host."""

import csv
import io
import re
import time
from html.parser import HTMLParser
from pathlib import Path

from support import run, sandlock, sandlock_json, ssh, supervisors, wait_until
from support.history import DAY, LIMITS, event_line, sample, store
from support.sandboxes import MIB, hold

HOSTILE = '=1+1,"<img src=x>&'


def test_a_trial_ends_in_a_policy(policy):
    work = "python3 -c 'b = b\"x\" * (80 << 20); import time; time.sleep(1)'; sleep 0"
    policy.confine(enforce=False, max_memory="32M", max_processes=40)
    ssh("student1", work).ok()
    wait_until(lambda: not supervisors())
    [row] = sandlock_json("report")
    assert row.items() >= dict(user="student1", logins=1, refusals=0, kills=0).items()
    assert row["would_refuse"] + row["would_kill"] > 0 and row["enforce"] is False
    assert 80 * MIB < row["peak_memory_bytes"] < 120 * MIB and row["max_memory"] == 32 * MIB
    assert row["cpu_seconds"] > 0 and row["peak_processes"] >= 2
    [limits] = re.findall(r"99%: (.*)", sandlock("report").ok())
    assert "max_memory" in limits
    policy.write(f'rules = ({{ groups = ["students"]; {limits} }});')
    sandlock("check", "--candidate", policy.path).ok()


def test_the_suggested_limits_serve_their_share_and_little_more():
    for n in range(1, 101):
        store(f"user{n}", samples=[sample(time.time() - DAY, n * 10 * MIB, n * 600, n)])
    [host] = sandlock_json("report", "--by", "host")
    assert host["accounts"] == 100 and host["cpu_seconds"] == 5050 * 6
    for share in (95, 99):
        for name, unit in (("max_memory", 10 * MIB), ("max_cpu", 10), ("max_processes", 1)):
            assert share * unit <= host[f"{name}_p{share}"] <= share * unit * 1.13


def test_groups_and_pools_sum_what_was_used_at_once(policy):
    policy.write(
        'pools = { lab = { max_memory = "1G"; }; };'
        'rules = ({ users = ["student1", "staff1"]; pool = "lab"; });'
    )
    now = time.time()
    kill = event_line(now - 600, "limit limit=max_memory action=killed suppressed=2")
    store(
        "student1", [kill], [sample(now - 3 * DAY, 9 * MIB, 600, 1), sample(now - 600, MIB, 0, 1)]
    )
    store("student2", samples=[sample(now - 600, 10 * MIB, 600, 2)])
    store("staff1", samples=[sample(now - 3 * DAY, 20 * MIB, 600, 4)])
    staff, students = sandlock_json("report", "--by", "group")
    assert (staff["group"], students["group"]) == ("staff", "students")
    assert students.items() >= dict(accounts=2, peak_memory_bytes=11 * MIB, kills=3).items()
    [pool] = sandlock_json("report", "--by", "pool")
    assert pool.items() >= dict(pool="lab", peak_memory_bytes=29 * MIB, cpu_seconds=12).items()
    recent = sandlock_json("report", "--since", "1d")
    assert [(row["user"], row["cpu_seconds"]) for row in recent] == [
        ("student1", 0),
        ("student2", 6),
    ]
    assert [row["user"] for row in sandlock_json("report", "--group", "staff")] == ["staff1"]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_names_stay_text():
    now = time.time()
    kill = 'limit limit=max_memory action=killed pid=7 command="@<script>\\x1b\\x22"'
    samples = [sample(now, 64 * MIB, 100, 9, kind=LIMITS), sample(now, MIB, 1, 1)]
    store(HOSTILE, [event_line(now, kill)], samples)
    for command in ("history", "report"):
        [row] = csv.DictReader(io.StringIO(sandlock(command, "--csv").ok()))
        assert row["user"] == f"'{HOSTILE}" and None not in row
        assert row.get("command", "'@<script>\\x1b\"") == "'@<script>\\x1b\""
        assert "\x1b" not in sandlock(command).ok()
    run("install -m 600 /dev/null /srv/page.html").ok()
    sandlock("report", "--html", "/srv/page.html").ok()
    assert Path("/srv/page.html").stat().st_mode & 0o777 == 0o600
    page = Page(Path("/srv/page.html").read_text())
    assert HOSTILE in page.text and "@<script>" in page.text and "svg" in page.tags
    assert not page.tags & {"script", "img", "link"} and page.links == ["#a0"]


def test_no_records_make_an_empty_report():
    assert sandlock_json("report") == [] and sandlock("report").ok() == "No records."
    assert sandlock("report", "--csv").ok().startswith("user,logins,cpu_seconds,")
    assert "No records" in Page(sandlock("report", "--html", "-").ok()).text


def test_top_names_the_busiest_command_and_not_the_largest(policy):
    policy.confine(max_memory="128M", max_cpu=30)
    large = 'python3 -c \'b = b"x" * (30 << 20); print("ready", flush=1); input()\''
    hold("student1", f"timeout 60 yes > /dev/null & {large}")
    wait_until(lambda: sandlock_json("top")[0]["busiest_command"] == "yes")
    table = wait_until(lambda: re.search(r"(?s).* 0 +yes$", sandlock("top").ok()))[0]
    assert re.match(r"Host: memory: [\d.]+[MGT] of [\d.]+[MGT], CPU: \d+% of \d+00%\n", table)


def test_a_short_job_shows_while_its_sandbox_idles(policy):
    policy.confine(max_memory="256M")
    hold("student1", 'python3 -c \'b = b"x" * (70 << 20); print("ready", flush=1); input()\'')
    wait_until(lambda: sandlock_json("report")[0]["peak_memory_bytes"] > 32 * MIB)
