"""Asking `sandlock why` in a login, and doing what it prints."""

import re
from pathlib import Path

from .commands import ssh, ssh_argv, start, wait_until
from .processes import supervisors

RULE = re.compile(r"(?ms)^sandlock: an administrator can put this in (\S+); .*?:\n(.*^\);\n)")


def findings(result):
    """What `why` said, without the rule."""
    return re.findall(r"(?m)^sandlock: (.*)", RULE.sub("", result.err))


def stay_logged_in(line="cat", user="student1"):
    job = start(ssh_argv(user, f"echo ready; {line}"))
    assert job.read_line() == "ready"
    return job


def why(command, user="student1", **how):
    return ssh(user, f"sandlock why -- {command}", **how)


def apply_rule(files, result):
    """Saves the printed rule, as it stands, in the file that was named. Returns it."""
    found = RULE.search(result.err)
    assert found, f"no rule was proposed\n{result.text}"
    assert not Path(found[1]).exists()
    files.write(found[1], found[2])
    return " ".join(found[2].split())


def follow(files, command, user="student1", **how):
    """The command fails, and works after one round of advice. Returns the rule.

    The account stays logged in meanwhile, as the one who asks would.
    """
    stay_logged_in(user=user)
    result = why(command, user, **how)
    assert result.status != 0, result.text
    assert "stood in the way of nothing" not in result.err
    rule = apply_rule(files, result)
    if "then run `sandlock stop`" in result.err:
        ssh(user, "sandlock stop")
        wait_until(lambda: not supervisors(), "the sandbox to end")
    after = ssh(user, command, **how)
    assert after.status == 0, f"{result.err}\nand then\n{after.text}"
    return rule
