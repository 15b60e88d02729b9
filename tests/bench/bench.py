"""Measures the product beside its peers, and prints Markdown tables. Run it with `make bench`."""

import argparse
import os
import time

import containers
import contenders
import costs
import fleet
import growth
import host

WORK = (costs.ssh, costs.spawn, costs.grep, costs.scratch, costs.build, costs.python, costs.sftp)
PARTS = (
    costs.logins,
    *WORK,
    costs.idle,
    containers.containers,
    growth.rules,
    growth.processes,
    growth.users,
    fleet.fleet,
)


def main() -> None:
    names = [part.__name__ for part in PARTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, help="in place of each part's own count")
    parser.add_argument("only", nargs="*", help=f"any of: {' '.join(names)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.only) - set(names):
        parser.error(f"no such part: {' '.join(unknown)}; choose from {' '.join(names)}")
    chosen = [part for part in PARTS if part.__name__ in (arguments.only or names)]

    host.require_throwaway()
    began = time.monotonic()
    os.chdir("/")
    host.write_policy()
    contenders.CLASS_POLICY.write_text(host.SHIPPED_POLICY.read_text())
    for contender in (*contenders.LOGINS, contenders.LANDLOCK):
        contender.verify()
    host.end_logins([])
    print(host.describe())
    first_work = next((part for part in chosen if part in WORK), None)
    for part in chosen:
        if part is first_work:
            costs.work_heading()
        part(*([arguments.rounds] if arguments.rounds else []))
    print(f"\nLoad after {time.monotonic() - began:.0f} s: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
