"""The role and the plays, run by Debian's Ansible over ssh. The first tests need bare servers."""

import json
import re

import pytest
from fleet import HOSTS, argv, on, on_all
from support import run, sandlock, sandlock_json, start
from support.sandboxes import local_time

ALL = set(HOSTS)
EXTRA = "sandlock.d/x-extra.conf"
STUDENTS = 'rules = ( {{ groups = [ "students" ]; {} }} );\n'.format
GIB = 1 << 30


def states(hosts=HOSTS):
    """All that the role could change. Folders' times change with its temporary files."""
    places = (
        "/etc /usr/local /var/lib/dpkg/status /var/lib/sandlock /var/cache/apt /var/cache/sand*"
    )
    return on_all(f"find {places} ! -type d -printf '%p %C@\\n' 2> /dev/null | sort", hosts)


def memory_seen(host, user="student1"):
    return int(on(host, "head -1 /proc/meminfo", user).ok().split()[1]) * 1024


def test_check_mode_on_bare_servers_changes_nothing(bare):
    bare.write_policy()
    before = states()
    result = bare.play("install", "--check", "--diff")
    assert "needs: package" in result.ok() and result.changed == ALL
    assert states() == before


@pytest.mark.sample
def test_a_bad_policy_leaves_bare_servers_untouched(bare):
    bare.write_policy({EXTRA: STUDENTS('max_memroy = "1G";')})
    before = states()
    result = bare.play("install")
    result.fails("/etc/sandlock.d/x-extra.conf:1: unknown setting max_memroy")
    assert result.failed == ALL and not result.changed and states() == before


@pytest.mark.sample
def test_it_installs_and_confines_and_then_changes_nothing(bare):
    bare.write_policy()
    first = bare.play("install")
    assert first.ok() and first.changed == ALL
    before = states()
    second = bare.play("install")
    assert second.ok() and not second.changed and states() == before

    assert [memory_seen(host) for host in HOSTS] == [GIB, GIB, 2 * GIB]
    assert memory_seen("gpu1", "student2") == GIB != memory_seen("gpu1", "staff1")
    digests = {json.loads(text)["digest"] for text in on_all("sandlock check --json")}
    at_home = sandlock_json("check", "--host=gpu1", f"--conf={bare.folder}/policy/sandlock.conf")
    assert digests == {at_home["digest"]}


def test_a_change_reaches_running_sandboxes_and_stale_drop_ins_go(fleet):
    fleet.log_in("shell1")
    on("shell2", "echo '# by hand' > '/etc/sandlock.d/old one.conf'").ok()
    on("gpu1", "chmod g+w /etc/sandlock.d /etc/sandlock.conf").ok()
    before = states()
    checked = fleet.play("install", "--check")
    assert checked.ok() and checked.changed == {"shell2", "gpu1"} and states() == before

    fleet.write_policy({EXTRA: STUDENTS('max_memory = "512M";'), "sandlock.d/w-gpu.conf": None})
    fleet.play("install").ok()
    status = json.loads(on("shell1", "sandlock status student1 --json").ok())
    assert status["limits"]["max_memory"] == GIB // 2 == memory_seen("gpu1")
    assert on_all("ls -A /etc/sandlock.d") == ["student.conf\nx-extra.conf"] * 3


def test_only_the_hosts_on_which_a_policy_is_bad_refuse_it(fleet):
    rules = (
        'rules = ( { groups = [ "misspelt" ]; hosts = [ "gpu*" ]; max_cpu = 50; },\n'
        '{ groups = [ "staff" ]; max_cpu = 50; } );\n'
    )
    fleet.write_policy({EXTRA: rules})
    before = states(["shell2", "gpu1"])
    result = fleet.play("install")
    result.fails("does not resolve")
    result.fails("The policy confines staff1, so Ansible could never use sudo")
    assert result.changed == {"shell1"} and states(["shell2", "gpu1"]) == before

    exempt = ', { users = [ "staff1" ]; exempt = true; } );'
    fleet.write_policy({EXTRA: rules.replace("} );", "}" + exempt)})
    assert fleet.play("install", "--limit=shell2").ok()


def test_no_login_follows_half_of_a_new_policy(fleet):
    """The class's rule moves to another file, and the installation is slowed in between."""
    script = "/src/packaging/ansible/roles/sandlock/files/install-policy"
    stage = "mkdir -p /srv/new/sandlock.d && cd /srv/new && cp /etc/sandlock.conf ."
    on("shell1", "cd /etc && cat sandlock.d/student.conf > /srv/class").ok()
    on(
        "shell1",
        f"{stage} && cp /srv/class sandlock.d/z.conf && echo '#' > sandlock.d/student.conf",
    ).ok()
    slow = 'mv() { command mv "$@"; sleep 0.4; }; export -f mv'
    installing = start(argv("shell1", f"{slow}; STAGE=/srv/new {script}"))
    while installing.poll() is None:
        seen = on("shell1", "head -1 /proc/meminfo", "student1")
        assert "1048576 kB" in seen.out or "the policy is wrong" in seen.text
    installing.finish().ok()
    assert memory_seen("shell1") == GIB


def test_a_stack_that_was_edited_by_hand_is_reported(fleet):
    stack = "/etc/pam.d/common-session"
    on("shell1", f"cp {stack} /srv/stack && echo 'session required pam_unix.so' > {stack}").ok()
    result = fleet.play("install", "--limit=shell1")
    left = fleet.play("install", "--limit=shell1", sandlock_enable=False)
    on("shell1", f"cp /srv/stack {stack}").ok()
    result.fails(f"did not change {stack}")
    assert left.ok() and not left.changed


def test_extra_time_is_given_wherever_there_is_a_deadline(fleet):
    def extra(user):
        answers = map(json.loads, on_all(f"sandlock explain {user} --json"))
        return [sum(e["seconds"] for e in answer.get("extensions") or []) for answer in answers]

    exam = STUDENTS(f'hosts = [ "shell*" ]; not_after = "{local_time(7200)}";')
    on_all(f"echo '{exam}' > /etc/{EXTRA}")
    result = fleet.play("extend", sandlock_accounts="student1,student2", sandlock_time="20m")
    assert result.ok() and result.changed == {"shell1", "shell2"}
    fleet.play("extend", "--limit=shell1", sandlock_group="students", sandlock_time="1m").ok()
    assert extra("student1") == [1260, 1200, 0] and extra("student3") == [60, 0, 0]
    alone = fleet.play("extend", "--limit=gpu1", sandlock_accounts="student1", sandlock_time="1m")
    alone.fails("nobody got more time")

    for name in ("--all", "$HOME;touch hacked", "student1\nstudent2"):
        result = fleet.play(
            "extend", "--limit=shell1", sandlock_accounts=[name], sandlock_time="1m"
        )
        result.fails(name.split("\n")[0])
        assert result.failed == {"shell1"} and not result.changed
    assert extra("student1") == [1260, 1200, 0]


def test_the_histories_are_gathered_and_merged(fleet):
    def logins():
        copies = [f"--state-dir={folder}" for folder in (fleet.folder / "all copies").iterdir()]
        lines = sandlock("history", "student3", "--json", *copies).ok().splitlines()
        records = map(json.loads, lines)
        return sorted(r["host"].split(".")[0] for r in records if r["event"] == "open")

    for host in HOSTS:
        on(host, "true", "student3").ok()
    fleet.play("gather", sandlock_dest="all copies").ok()
    assert logins() == sorted(HOSTS)
    assert run(["stat", "-c%a", fleet.folder / "all copies"]).ok() == "700"

    for host in HOSTS:
        on(host, "true", "student3").ok()
    inventory = fleet.folder / "down"
    inventory.write_text("shell1 ansible_port=2\n")
    result = fleet.play("gather", "-i", inventory, sandlock_dest="all copies")
    assert result.unreachable == {"shell1"} and not result.failed
    assert logins() == ["gpu1", "gpu1", "shell1", "shell2", "shell2"]
    assert not re.search("sandlock-history", "".join(on_all("ls /var/tmp")))
