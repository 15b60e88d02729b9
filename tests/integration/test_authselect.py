"""The PAM stacks of Fedora and RHEL, which authselect writes from a profile."""

import re
from pathlib import Path

import pytest
from support import run, sandlock_json
from support.findings import following, levels, matching
from support.hosts import HOSTS, MARK, PROBE, confined

GENERATED = Path("/etc/authselect")
SHARED = ("system-auth", "password-auth")
OPENING = (
    "auth sufficient pam_rootok.so\nauth required pam_permit.so\naccount required pam_unix.so\n"
)

# The session lines of the profile `sssd`, and of the services' own packages.
PROFILE = """
session optional pam_keyinit.so revoke
session required pam_limits.so
-session optional pam_systemd.so
session [success=1 default=ignore] pam_succeed_if.so service in crond cron quiet use_uid
session required pam_unix.so
-session optional pam_sss.so
"""
POSTLOGIN = """
session optional pam_umask.so silent
session [success=1 default=ignore] pam_succeed_if.so service !~ gdm* service !~ su* quiet
session [default=1] pam_lastlog.so nowtmp showfailed
session optional pam_lastlog.so silent noupdate showfailed
"""
LOGIN = """
session required pam_namespace.so
session optional pam_keyinit.so force revoke
session include {}
session include postlogin
""".format
SERVICES = {
    "sshd": LOGIN("password-auth"),
    "login": LOGIN("system-auth"),
    "su": "session include system-auth\nsession include postlogin\nsession optional pam_xauth.so\n",
    "su-l": "session optional pam_keyinit.so force revoke\nsession include su\n",
    "sudo": "session required pam_limits.so\nsession include system-auth\n",
    "crond": "session include system-auth\n",
    "atd": "session include password-auth\n",
}


def select(profile, folder=None):
    """What `authselect select` does."""
    (GENERATED / "authselect.conf").write_text(f"{profile}\nwith-sudo\n")
    for name in SHARED:
        (GENERATED / name).write_text((folder / name).read_text() if folder else PROFILE)


def add_the_line(folder):
    manual = Path("/src/docs/guides/installing.md").read_text()
    run(re.search(r"echo 'session .* system-auth password-auth", manual)[0], cwd=folder).ok()


def follow_the_manual():
    folder = GENERATED / "custom/sandlock"
    folder.mkdir(parents=True)
    for name in SHARED:
        (folder / name).write_text(PROFILE)
    add_the_line(folder)
    select("custom/sandlock", folder)


@pytest.fixture(autouse=True)
def stacks(files, pam, policy):
    policy.confine(max_open_files=MARK)
    pam.replace()
    run("groupadd wheel").ok()
    GENERATED.mkdir()
    select("sssd")
    for name in SHARED:
        Path("/etc/pam.d", name).symlink_to(GENERATED / name)
    files.write("/etc/pam.d/postlogin", POSTLOGIN)
    for service, lines in SERVICES.items():
        files.write(f"/etc/pam.d/{service}", OPENING + lines)
    yield
    run(["rm", "-r", GENERATED, *SHARED], cwd="/etc/pam.d").ok()


def test_the_manuals_profile_confines_each_way_in(files):
    assert not confined(HOSTS["ssh"](files, "student1", PROBE).ok())
    follow_the_manual()
    for host in ("ssh", "su-l", "sudo", "login"):
        assert confined(HOSTS[host](files, "student1", PROBE).text), host
    assert not confined(HOSTS["ssh"](files, "staff1", PROBE).ok())
    for service in SERVICES:
        assert levels(f"^{service} has the module") == {"ok"}
    assert matching("order|already|exempt|authselect") == []
    assert sandlock_json("check", "--login", "student1", "--service", "crond")["login"]


def test_a_line_that_authselect_would_drop_is_named():
    add_the_line(GENERATED)
    with following(
        "password-auth.*authselect can drop",
        "put it in a profile from `authselect create-profile`, and select that",
    ):
        follow_the_manual()
