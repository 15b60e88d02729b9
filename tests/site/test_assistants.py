"""An exam whose candidates and confined assistant are all in the directory."""

import tarfile

import pytest
from support import login, sandlock, ssh
from support.documents import TOP
from support.sandboxes import local_time, make_workdir
from support.site.directory import directory, directory_packages  # noqa: F401


@pytest.mark.sample
def test_a_confined_assistant_runs_an_exam(directory, files, policy):  # noqa: F811
    directory.add_group("cs101-ta", "s003")
    directory.add_group("exam", "s001", "s002")
    student = (TOP / "etc/examples/student.conf").read_text()
    files.write("/etc/sandlock.d/student.conf", student.replace('"students"', '"enrolled"'))
    standing = {"groups": ["exam"], "managers": ["@cs101-ta"]}
    exam = {**standing, "final": True, "workdir": make_workdir(), "login_from": ["127.1.2.0/24"]}
    exam["not_after"] = local_time(3600)

    policy.rules(standing, {**exam, "from": local_time(1800)})
    ta = login("s003")
    assert ta.run("sandlock extend --group exam 30m").ok().count("30m later") == 2
    ta.run("sandlock extend s004 30m").fails("only root and its managers", status=1)

    policy.rules(standing, {**exam, "from": local_time(-1)})
    sandlock("reload").ok()
    ssh("s001", "true").fails("cannot log in from your address")
    candidate = login("s001", "-4", "-b127.1.2.3")
    candidate.run("echo 42 > /srv/course/answer").ok()
    assert ta.run("sandlock announce 'Pens down'").ok() == "s001: shown on 1 terminal"
    candidate.expect("message from s003: Pens down")
    ta.run("sandlock manage collect --group exam > answers.tar").ok()
    with tarfile.open("/home/s003/answers.tar") as archive:
        assert archive.extractfile("work/s001/answer").read() == b"42\n"

    directory.leave("cs101-ta", "s003")
    directory.expire_cache()
    ta.run("sandlock manage collect --group exam > again.tar").fails("nobody's manager", status=1)
