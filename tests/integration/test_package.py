"""Installing as an administrator would: the Debian package, the RPM, and a fresh clone."""

import os
import pwd
import re
import shutil
from pathlib import Path

import pytest
from support import run, sandlock, sandlock_json, ssh, ssh_argv, start, su
from support.documents import typed
from support.hosts import MARK, PROBE, confined
from support.sandboxes import assert_ended

PACKAGE = "libpam-sandlock"
BUILD = Path("/root/packages")
MODULE = Path(run("pkg-config --variable=libdir pam").ok(), "security/pam_sandlock.so")
QUIET = {"DEBIAN_FRONTEND": "noninteractive"}
COMPILING = 600


def make(target, *variables):
    """Builds a package, and returns its path."""
    argv = ["make", "-s", f"BUILD={BUILD}", *variables, target]
    return Path(run(argv, cwd="/src", timeout=COMPILING).ok().splitlines()[-1])


def dpkg(*arguments):
    return run(["dpkg", "--no-triggers", "--force-unsafe-io", *arguments], env=QUIET)


def switch(option):
    run(["pam-auth-update", option, "sandlock"], env=QUIET).ok()


def is_confined(user):
    return confined(ssh(user, PROBE).ok())


@pytest.fixture(scope="module")
def deb():
    env = {"BUILD": str(BUILD), "DEB_BUILD_OPTIONS": "nocheck"}
    built = typed("make deb", cwd="/src", env=env, timeout=COMPILING).ok()
    return Path(built.splitlines()[-1])


@pytest.fixture
def bare_host(files, pam):
    """The throwaway host without its own copy of the product."""
    pam.replace()
    for stack in Path("/etc/pam.d").glob("common-*"):
        files.keep(stack)
    for path in ("bin/sandlock", "libexec/sandlock/sandlock-helper"):
        files.remove(f"/usr/local/{path}")
    files.remove(MODULE)
    files.remove("/etc/sandlock.conf")
    account = pwd.getpwnam("sandlock")
    run("userdel sandlock").ok()
    yield
    # The clean-up needs the account, even if the test failed before it was made again.
    run(f"id sandlock || useradd --system --uid {account.pw_uid} sandlock").ok()


@pytest.fixture
def installed(bare_host, deb):
    dpkg("--install", deb).ok()
    yield
    run("sed -i '/pam_sandlock.so$/d' /etc/pam.d/*").ok()
    dpkg("--purge", PACKAGE).ok()
    Path("/etc/sandlock.d").mkdir(exist_ok=True)


def test_lintian_finds_nothing(deb):
    changes = next(deb.parent.glob("*.changes"))
    argv = ["lintian", "--allow-root", "--display-info", "--pedantic", changes]
    assert run(argv, timeout=COMPILING).ok() == ""


def test_the_autopkgtest_passes_only_if_logins_are_confined(installed, files):
    script = "/src/packaging/debian/tests/login"
    env = {**QUIET, "AUTOPKGTEST_TMP": "/srv"}
    assert run([script], env=env).ok().endswith("All passed.")
    profile = Path("/usr/share/pam-configs/sandlock")
    files.write(profile, profile.read_text().replace("minimum_uid=1000", "minimum_uid=999999"))
    run([script], env=env).fails("FAIL: open files")


def test_the_manual_is_whole_and_its_links_work(deb):
    run(["dpkg-deb", "--extract", deb, "/srv/deb"]).ok()
    doc = Path("/srv/deb/usr/share/doc", PACKAGE)
    for page in [Path("/src/README.md"), *Path("/src/docs").rglob("*.md")]:
        assert (doc / page.relative_to("/src")).exists()
    for page in doc.rglob("*.md"):
        for target in re.findall(r"\]\((?!\w+://)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
        for path in re.findall(rf"/usr/share/doc/{PACKAGE}/([\w./-]*\w)", page.read_text()):
            assert (doc / path).exists(), f"{page.name} names {path}"
    assert run(["grep", "-rE", "/usr/local/(bin|lib|share)[a-z/]*sandlock", "/srv/deb"]).text == ""
    assert os.access(doc / "examples/prometheus/sandlock-metrics", os.X_OK)


def test_what_is_opened_or_started_is_declared(deb):
    sources = "".join(path.read_text() for path in Path("/src/helper").rglob("*.c"))
    libraries = re.findall(r'dlopen\("([^"]+)"', sources)
    programs = re.findall(r'(?:TOOL\(|\{ BROKER_\w+, |define PASTA )"(?:/usr/bin/)?(\w+)"', sources)
    assert "libsystemd.so.0" in libraries and {"mke2fs", "crontab", "pasta"} <= set(programs)

    def declared(*fields):
        return re.findall(r"[\w.+-]+", run(["dpkg-deb", "--field", deb, *fields]).ok())

    def owner(*patterns):
        return re.search(r"(?m)^([\w.+-]+):", run(["dpkg", "--search", *patterns]).out)[1]

    for library in libraries:
        assert owner(f"*/{library}") in declared("Depends")
    for package in {owner(f"*bin/{program}") for program in set(programs)}:
        essential = run(["dpkg-query", "-Wf", "${Essential}", package]).ok() == "yes"
        assert essential or package in declared("Depends", "Recommends", "Suggests")


def test_the_packages_have_the_programs_version(deb):
    version = sandlock("--version").ok().split()[1]
    assert run(["dpkg-deb", "--field", deb, "Version"]).ok() == version
    spec = Path("/src/packaging/rpm/pam_sandlock.spec").read_text()
    assert re.search(r"Version: +(\S+)", spec)[1] == version


def test_it_confines_only_once_enabled_and_never_administrators(installed, policy):
    account = pwd.getpwnam("sandlock")
    assert account.pw_uid < 1000 and account.pw_shell.endswith("nologin")
    policy.rules({"users": ["*"], "max_open_files": MARK})
    run("usermod -aG sudo staff1").ok()
    assert not is_confined("student1")

    switch("--enable")
    assert is_confined("student1") and not is_confined("staff1")
    for stack in ("common-session", "common-session-noninteractive"):
        modules = re.findall(r"(?m)^session.*(pam_\w+)", Path("/etc/pam.d", stack).read_text())
        assert modules[-1] == "pam_sandlock"
    sandlock("check").ok()

    policy.write("broken")
    assert is_confined("student1")
    run("rm -r /var/lib/sandlock/.policy").ok()
    assert "the policy is wrong" in ssh("student1", "true").text
    assert not is_confined("staff1")
    su("daemon", "true", "-s", "/bin/sh").ok()
    switch("--disable")
    assert not is_confined("student1")


def next_version(deb):
    tree = Path("/srv/next")
    run(["dpkg-deb", "--raw-extract", deb, tree]).ok()
    run(["sed", "-i", "s/^Version: .*/&+1/", tree / "DEBIAN/control"]).ok()
    run(["dpkg-deb", "-Znone", "--build", tree]).ok()
    return tree.with_suffix(".deb")


def test_upgrade_and_removal_spare_the_policy_the_work_and_live_logins(installed, deb, policy):
    run("mkdir /srv/exam").ok()
    policy.confine(max_open_files=MARK, workdir="/srv/exam")
    written = policy.path.read_text()
    switch("--enable")
    shell = start(ssh_argv("student1", "bash"))

    def live(line):
        shell.send_line(f"{line} 2>&1")
        return shell.read_line()

    assert live("echo work | tee /srv/exam/answer") == "work"
    supervisor = sandlock_json("status", "student1")["supervisor_pid"]

    dpkg("--install", next_version(deb)).ok()
    assert live("sh -c 'ulimit -n'") == str(MARK)
    assert ssh("student1", "cat /srv/exam/answer").ok() == "work"
    assert sandlock_json("status", "student1")["supervisor_pid"] == supervisor

    dpkg("--remove", PACKAGE).ok()
    assert not MODULE.exists() and policy.path.read_text() == written
    assert not is_confined("student1") and not is_confined("staff1")
    assert live("cat /srv/exam/answer") == "work"
    shell.finish().ok()

    assert "Kept the workspaces" in dpkg("--purge", PACKAGE).ok()
    assert not policy.path.exists()
    assert [path.read_text() for path in Path("/var/lib/sandlock").rglob("answer")] == ["work\n"]


def test_the_guides_last_step_back(installed, policy, syslog):
    policy.confine(max_open_files=MARK)
    switch("--enable")
    shell = start(ssh_argv("student1", "echo in; exec cat"))
    shell.read_line()
    typed("sandlock stop --all").ok()
    typed("apt remove", input="y\n", timeout=COMPILING).ok()
    assert_ended(shell, syslog, "student1", "stop")
    assert not MODULE.exists() and not is_confined("student1")


def test_removal_is_refused_while_a_line_added_by_hand_needs_the_module(installed, policy, pam):
    policy.confine(max_open_files=MARK)
    switch("--enable")
    pam.append("runuser", "session required pam_sandlock.so")
    result = dpkg("--remove", PACKAGE)
    assert result.status != 0 and "/etc/pam.d/runuser" in result.err
    assert is_confined("student1") and not is_confined("staff1")


def test_the_rpm_builds_installs_and_confines(bare_host, policy, pam):
    package = make("rpm", "RPMFLAGS=--nocheck --define 'optflags -O0'")
    lint = ["rpmlint", "--strict", "--config=/src/packaging/rpm/rpmlint.toml", package]
    assert "0 errors, 0 warnings" in run([*lint, *package.parents[2].glob("SRPMS/*.rpm")]).ok()
    assert "/usr/share/man/man1/sandlock.1.gz" in run(["rpm", "-qlp", package]).ok()
    rpm = ["rpm", "--dbpath=/srv/rpm", "--force-debian", "--nodeps"]
    stacks = run("cat /etc/pam.d/*").ok()
    run([*rpm, "--install", package]).ok()
    assert run("cat /etc/pam.d/*").ok() == stacks
    module = re.search(r".*/pam_sandlock\.so", run(["rpm", "-qlp", package]).ok())[0]
    pam.append("sshd", f"session required {module}")
    policy.confine(max_open_files=MARK)
    assert is_confined("student1") and not is_confined("staff1")

    assert "/etc/pam.d/sshd" in run([*rpm, "--erase", "pam_sandlock"]).err
    run("sed -i /pam_sandlock/d /etc/pam.d/sshd").ok()
    run([*rpm, "--erase", "pam_sandlock"]).ok()
    assert not Path(module).exists() and not is_confined("student1")
    Path("/etc/sandlock.d").mkdir(exist_ok=True)


@pytest.mark.skipif(not Path("/src/.git").is_dir(), reason="the checkout is no git repository")
def test_a_fresh_clone_installs_and_then_needs_no_sources(bare_host, policy, pam):
    run("git -c safe.directory='*' clone -q /src /srv/clone").ok()
    run("make -j2 CFLAGS=-O0 FORTIFY= install", cwd="/srv/clone", timeout=COMPILING).ok()
    shutil.rmtree("/srv/clone")
    pam.append("sshd", "session required pam_sandlock.so")
    assert not is_confined("student1")
    policy.confine(max_open_files=MARK)
    assert is_confined("student1") and not is_confined("staff1")
    assert "SANDLOCK.CONF(5)" in run("man sandlock.conf").ok()
