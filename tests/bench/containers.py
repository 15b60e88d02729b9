"""What allow = ["containers"] costs, on top of the class policy."""

from dataclasses import replace
from pathlib import Path
from statistics import median

import host
from contenders import CLASS, CONTROL, MODULE, UNCONFINED
from rounds import heading, ms, ratio, row, take_turns, verdict
from support.containers import BUBBLEWRAP

POLICY = Path("/etc/containers.conf")
CONTAINERS = replace(CLASS, name="containers", module=f"{MODULE} conf={POLICY}")
# Each with its goal.
WORK = {
    "`grep -r` over /usr/include": ("grep -rc sandlock /usr/include || test $? = 1", 1.02),
    "50 starts of bubblewrap": (f"for i in {{1..50}}; do {BUBBLEWRAP} true; done", 1.15),
}


def containers(rounds: int = 35) -> None:
    profile = "classroom = {\n"
    shipped = host.SHIPPED_POLICY.read_text()
    POLICY.write_text(shipped.replace(profile, profile + 'allow = [ "containers" ];\n'))
    CONTAINERS.verify()
    heading("Under `containers`", "Unconfined", "Control", "Class policy with containers")
    for label, (line, goal) in WORK.items():
        entrants = (UNCONFINED, CONTROL, CONTAINERS)
        base, control, ours = take_turns(entrants, lambda who: who.time_work(line), rounds).values()
        cost = ratio(ours, base)
        judged = verdict(cost, goal, f"{cost:.2f}x, against {goal}x")
        row(label, ms(median(base)), f"{ratio(control, base):.2f}x", judged)
    host.end_logins([])
