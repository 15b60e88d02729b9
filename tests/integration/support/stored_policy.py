"""The compiled copy of the policy."""

from pathlib import Path

from .commands import su, wait_until

STORED_FOLDER = Path("/var/lib/sandlock/.policy")


def wait_for_the_stored_policy():
    """Logs in until a login uses the stored copy as it is."""

    def times():
        return [copy.stat().st_ctime_ns for copy in STORED_FOLDER.glob("*")]

    def reused():
        before = times()
        su("staff1", "true").ok()
        return before and before == times()

    wait_until(reused, "the copy to be reused")
