"""What real container runtimes need of the walls. `make compat` runs the programs themselves."""

import pytest
from support import run, sandlock_json, ssh
from support.containers import class_policy, needs_containers
from support.walls import as_student, expect

pytestmark = needs_containers


@pytest.mark.parametrize("allow, outcome", [(["containers"], "ok"), ([], "EACCES")])
def test_the_way_to_a_home_can_be_opened_for_reading(files, allow, outcome):
    class_policy(files, allow)
    run("chmod 755 /home/student2; mkdir /srv/other").ok()
    opening = "os.open('{}', os.O_RDONLY | os.O_DIRECTORY)".format
    outcomes = {"/home": outcome, "/home/student2": "EACCES", "/srv": "EACCES"}
    expect(as_student, {opening(path): result for path, result in outcomes.items()})
    for path, result in outcomes.items():
        explained = sandlock_json("explain", "student1", "--path", path)
        assert explained["read"] == (result == "ok"), path


@pytest.mark.parametrize("allow, shown", [(["containers"], False), ([], True)])
def test_subordinate_ids_are_not_offered_where_they_cannot_be_used(files, allow, shown):
    class_policy(files, allow)
    for name in "subuid", "subgid":
        files.write(f"/etc/{name}", "student1:100000:65536\n")
    assert as_student("cat /etc/subuid /etc/subgid").ok().count("student1") == 2 * shown
    assert ssh("staff1", "cat /etc/subuid /etc/subgid").ok().count("student1") == 2
    files.remove("/etc/subuid")
    as_student("cat /etc/subuid").fails("No such file", status=1)
