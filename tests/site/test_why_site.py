"""The advice of `sandlock why` for a site's servers, and what `learn` makes of them."""

import shutil
from pathlib import Path

import pytest
from support import run, sandlock, ssh
from support.advice import apply_rule, follow
from support.documents import TOP
from support.site.kerberos import GSSAPI, PASSWORD, kdc, kerberos_packages  # noqa: F401
from support.site.slurm import slurm, slurm_packages  # noqa: F401

POSTGRESQL = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)


@pytest.fixture(autouse=True)
def classroom(files):
    shutil.copy(TOP / "etc/examples/student.conf", "/etc/sandlock.d")


def only(name):
    return f'rules = ( {{ users = [ "student1" ]; add = {{ allow = [ "{name}" ]; }}; }} );'


@pytest.mark.parametrize("cache", ["KEYRING:persistent:%{uid}", "KCM:"])
def test_kinit(kdc, files, cache):  # noqa: F811
    kdc.keep_tickets_in(cache)
    if cache == "KCM:":
        kdc.start_kcm()
    assert follow(files, "kinit", input=PASSWORD + "\n") == only("kerberos")
    assert "krbtgt/LAB.TEST" in ssh("student1", "klist").ok()
    ssh("student2", "kinit", input=PASSWORD + "\n").fails("kinit: ")


def test_a_forwarded_ticket(kdc, files):  # noqa: F811
    options, laptop = (kdc.start_sshd(), *GSSAPI), kdc.client("student1")
    result = ssh("student1", "sandlock why -- klist", *options, env=laptop)
    result.fails("No credentials cache found")
    assert apply_rule(files, result) == only("kerberos")
    assert "krbtgt/LAB.TEST" in ssh("student1", "klist", *options, env=laptop).ok()


@pytest.mark.sample
def test_squeue(slurm, files):  # noqa: F811
    assert follow(files, "squeue") == only("slurm")
    ssh("student2", "squeue").fails("munge")
    sandlock("learn", "--output=/tmp/learnt", "squeue", user="staff1").ok()
    learnt = run("cat /tmp/learnt").ok()
    assert 'allow = [ "slurm" ];' in learnt and "munge" not in learnt


@pytest.mark.skipif(not POSTGRESQL, reason="this host has no PostgreSQL")
def test_psql(files):
    run("install -d -o staff1 /run/postgresql").ok()
    server = "initdb --no-sync data && pg_ctl -D data -l log start && createuser student1"
    run(f"PATH={POSTGRESQL}:$PATH; {server}", user="staff1").ok()
    command = f"{POSTGRESQL}/psql -Atc 'select 1' postgres"
    assert follow(files, command) == only("postgresql")
    ssh("student2", command).fails("Permission denied")
