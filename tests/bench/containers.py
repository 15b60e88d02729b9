"""What allow = ["containers"] costs, on top of the class policy."""

from dataclasses import replace
from pathlib import Path
from statistics import median

import host
from contenders import CLASS, CONTROL, MODULE, UNCONFINED
from rounds import heading, ms, ratio, row, take_turns, verdict
from support import run
from support.containers import BUBBLEWRAP

POLICY = Path("/etc/containers.conf")
CONTAINERS = replace(CLASS, name="containers", module=f"{MODULE} conf={POLICY}")
GREP = "grep -rc sandlock /usr/include || test $? = 1"
STARTS = f"for i in {{1..20}}; do {BUBBLEWRAP} true; done"
# systemd mounts one for each user who is logged in. The throwaway host has few mounts without them.
RUNTIME_FOLDERS = "/run/user/{1..30}"


def compare(label: str, line: str, goal: float, rounds: int) -> None:
    entrants = (UNCONFINED, CONTROL, CONTAINERS)
    base, control, ours = take_turns(entrants, lambda who: who.time_work(line), rounds).values()
    cost = ratio(ours, base)
    judged = verdict(cost, goal, f"{cost:.2f}x, against {goal}x")
    row(label, ms(median(base)), f"{ratio(control, base):.2f}x", judged)


def containers(rounds: int = 35) -> None:
    profile = "classroom = {\n"
    shipped = host.SHIPPED_POLICY.read_text()
    POLICY.write_text(shipped.replace(profile, profile + 'allow = [ "containers" ];\n'))
    CONTAINERS.verify()
    heading("Under `containers`", "Unconfined", "Control", "Class policy with containers")
    compare("`grep -r` over /usr/include", GREP, 1.02, rounds)
    compare("20 starts of bubblewrap", STARTS, 1.15, rounds)
    run(f"for each in {RUNTIME_FOLDERS}; do mount --mkdir -t tmpfs tmpfs $each; done").ok()
    compare("The same, with 30 more mounts on the host", STARTS, 1.15, rounds)
    run(f"umount {RUNTIME_FOLDERS}").ok()
    host.end_logins([])
