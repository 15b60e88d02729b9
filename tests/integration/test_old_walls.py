"""A shell whose walls are no longer the policy's is told so."""

import pytest
from support import login, run, sandlock, ssh, wait_until

TOLD = "the policy has changed, and this shell keeps its older walls"
GREETED = "earlier logins keep their older walls, also in tmux; `sandlock stop --stale` ends their"
IN_STATUS = "This shell is one of them"


def pane(window=0):
    return ssh("student1", f"tmux capture-pane -pJt :{window}").ok()


@pytest.mark.parametrize("news", ["login", "reload"])
def test_a_tmux_from_before_a_rule_is_told(policy, news):
    run("mkdir /srv/data").ok()
    walls = {"fs_base": "full", "fs_writable": ["~"]}
    policy.confine(**walls)
    old = login("student1")
    old.run("tmux new -d \\; neww 'sleep 999'").ok()
    policy.confine(**walls, max_memory="1G")
    same = login("student1")
    old.run("sandlock status").ok()
    assert "older walls" not in same.greeting + pane() + old.before
    same.sendline("exit")

    policy.confine(**walls, fs_readable=["/srv/data"])
    if news == "reload":
        sandlock("reload").ok()
        old.expect(TOLD)
    new = login("student1")
    assert GREETED in new.greeting and TOLD not in new.greeting
    wait_until(lambda: TOLD in pane(), "the line in the old shell")
    new.run("tmux neww").ok()
    wait_until(lambda: TOLD in pane(2), "the line in a new shell of the old tmux")
    assert pane().count(TOLD) == 1 and TOLD not in pane(1)
    assert IN_STATUS in old.run("sandlock status").ok()
    status = new.run("sandlock status").ok()
    assert "Stale: " in status and IN_STATUS not in status

    new.run("sandlock stop --stale").ok()
    new.run("tmux new -d 'ls /srv/data && echo reached; bash'").ok()
    wait_until(lambda: "reached" in pane(), "the new tmux")
    assert "older walls" not in login("student1").greeting + pane()
