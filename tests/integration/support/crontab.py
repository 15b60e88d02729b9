"""A cron job that an account installs for itself."""

from pathlib import Path

from .commands import ssh, start, wait_until


def run_from_crontab(user, line):
    """The output of a job that the account installs in a login, and that needs only its home."""
    out = Path(f"/home/{user}/job.out")
    Path("/run/crond.reboot").unlink(missing_ok=True)
    ssh(user, "crontab -", input=f"@reboot ({line}) > job.new; mv job.new {out}\n").ok()
    job = start(["cron", "-f"])
    wait_until(out.exists, "the job")
    job.terminate()
    return out.read_text()
