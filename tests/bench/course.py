"""A large class: how soon a rule's start reaches every sandbox, and what `list` then costs."""

import argparse
import time
from pathlib import Path
from statistics import median

import host
from rounds import heading, ms, row
from support import sandlock, supervisors, wait_until
from support.sandboxes import listed

MANAGED = {"groups": ["students"], "managers": ["@staff"]}
LOG = Path("/var/log/syslog")


def command(rounds: int, *arguments: str, user: str | None = None) -> float:
    def once() -> float:
        began = time.monotonic()
        sandlock(*arguments, user=user).ok()
        return time.monotonic() - began

    return median(once() for _ in range(rounds))


def announce(rule: host.Rule, lead: float) -> int:
    """Tells the sandboxes of a rule that starts soon, and sleeps until it does."""
    start = int(time.time() + lead) + 2
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(start))
    host.write_policy([MANAGED, {**rule, "from": when}])
    sandlock("reload").ok()
    assert time.time() < start, "the reload outlasted the lead"
    time.sleep(start - time.time())
    return start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--accounts", type=int, default=300)
    parser.add_argument("--rounds", type=int, default=11)
    options = parser.parse_args()
    host.require_throwaway()
    names, rounds = host.add_students(options.accounts), options.rounds
    host.write_policy()
    held = [host.hold_login(name) for name in names]
    plain_list, plain_reload = command(rounds, "list"), command(rounds, "reload")

    delays = []
    for cap in range(2, 2 + min(rounds, 3)):
        start = announce({"users": names, "max_memory": f"{cap}G"}, 4 * plain_reload)
        logged = f"max_memory={cap << 30} ".encode()
        wait_until(lambda: LOG.read_bytes().count(logged) >= len(names), "the new budget")
        delays.append(time.time() - start)
        assert {entry["limits"]["max_memory"] for entry in listed().values()} == {cap << 30}
    timed_list, timed_reload = command(rounds, "list"), command(rounds, "reload")
    managers_list = command(rounds, "list", "--group=students", user="staff1")
    pss = host.pss_kib(supervisors()) / len(names)
    start = announce({"groups": ["students"], "final": True}, 4 * plain_reload)
    wait_until(lambda: all(job.poll() is not None for job in held), "the logins to end")
    ended = time.time() - start

    print(f"{host.describe()}; {len(names)} sandboxes")
    heading("", "Plain policy", "With a timed rule and managers", "Ratio")
    for label, plain, timed in (
        ("`sandlock list`", plain_list, timed_list),
        ("`sandlock list --group`, by a manager", plain_list, managers_list),
        ("`sandlock reload`", plain_reload, timed_reload),
        ("A rule's start reaches the last, against a `reload`", plain_reload, max(delays)),
    ):
        row(label, ms(plain), ms(timed), f"{timed / plain:.2f}x")
    row("A final rule has ended the last", "", ms(ended), "")
    row("PSS for each sandbox", "", f"{pss:.0f} KiB", "")


if __name__ == "__main__":
    main()
