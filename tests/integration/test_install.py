"""`make install` and `make uninstall`, and what they put on the disk."""

import os
import pwd
import re
import shutil
import stat
from pathlib import Path

import pytest
from support import run, ssh, start
from support.hosts import MARK, PROBE, confined

PAM_FOLDER = Path(run("pkg-config --variable=libdir pam").ok(), "security")
MODULE = PAM_FOLDER / "pam_sandlock.so"
HELPER = Path("/usr/local/libexec/sandlock/sandlock-helper")
COMPILER = HELPER.with_name("sandlock-compiler")
COMMAND = Path("/usr/local/bin/sandlock")
STAGE = Path("/srv/stage")


def staged(target):
    """Runs make for another prefix. The build folder outlasts the test, so it compiles once."""
    variables = ["BUILD=/root/staged", "CFLAGS=-O0", "PREFIX=/opt/lab", f"DESTDIR={STAGE}"]
    return run(["make", "-j4", *variables, "FORTIFY=", target], cwd="/src", timeout=300)


def staged_files():
    return {Path("/", p.relative_to(STAGE)) for p in STAGE.rglob("*") if not p.is_dir()}


def test_prefix_and_destdir_are_honoured():
    accounts = Path("/etc/passwd").read_text()
    staged("install").ok()
    expected = {
        MODULE,
        Path("/etc/sandlock.conf"),
        Path("/etc/profile.d/sandlock.sh"),
        Path("/etc/shadow-maint/useradd-post.d/sandlock"),
        Path("/etc/shadow-maint/userdel-post.d/sandlock"),
        Path("/opt/lab/bin/sandlock"),
        Path("/opt/lab/lib/systemd/system/user@.service.d/sandlock.conf"),
        Path("/opt/lab/libexec/sandlock/sandlock-broker"),
        Path("/opt/lab/libexec/sandlock/sandlock-compiler"),
        Path("/opt/lab/libexec/sandlock/sandlock-deputy"),
        Path("/opt/lab/libexec/sandlock/sandlock-expire"),
        Path("/opt/lab/libexec/sandlock/sandlock-firewall"),
        Path("/opt/lab/libexec/sandlock/sandlock-helper"),
        Path("/opt/lab/libexec/sandlock/sandlock-supervisor"),
        Path("/opt/lab/libexec/sandlock/selinux-module"),
    }
    assert expected <= staged_files()
    assert all(path.is_relative_to("/opt/lab/share") for path in staged_files() - expected)
    module = Path(f"{STAGE}{MODULE}").read_bytes()
    assert b"/opt/lab/libexec/sandlock/sandlock-helper" in module and bytes(STAGE) not in module
    assert not Path("/opt/lab").exists() and Path("/etc/passwd").read_text() == accounts


def test_nothing_installed_is_privileged_or_writable_by_others():
    staged("install").ok()
    unsafe = stat.S_ISUID | stat.S_ISGID | stat.S_IWGRP | stat.S_IWOTH
    assert [path for path in STAGE.rglob("*") if path.stat().st_mode & unsafe] == []
    assert run(["getcap", "-r", STAGE]).ok() == ""


def test_the_policy_survives_reinstalling_and_uninstalling():
    staged("install").ok()
    (STAGE / "etc/sandlock.conf").write_text("# edited\n")
    staged("install").ok()
    staged("uninstall").ok()
    assert staged_files() == {Path("/etc/sandlock.conf")}
    assert (STAGE / "etc/sandlock.conf").read_text() == "# edited\n"


def test_uninstall_refuses_while_a_stack_needs_the_module(files):
    staged("install").ok()
    stack = files.write(STAGE / "etc/pam.d/sshd", "session required pam_sandlock.so\n")
    result = staged("uninstall")
    assert result.status != 0 and str(stack) in result.text and MODULE in staged_files()
    stack.write_text("# session required pam_sandlock.so\n")
    staged("uninstall").ok()
    assert MODULE not in staged_files()


def test_installing_on_a_busy_host_refuses_no_login(policy):
    policy.confine(max_open_files=MARK, fs_writable=["~"], account_tools=["passwd"])
    # The slow motion holds open each moment at which a file is missing or half written.
    slowly = "strace -f -qq -o /dev/null --seccomp-bpf -e trace=unlinkat,fchmodat,fsetxattr "
    slowly += "-e inject=all:delay_exit=60000"
    build = Path("/src", os.environ.get("BUILD", "build"))
    before = MODULE.stat().st_ino
    installing = start(f"{slowly} make -s -o all BUILD={build} install", cwd="/src")
    logins = []
    while installing.poll() is None:
        logins.append(run(["runuser", "-u", "student1", "--", *PROBE.split()], cwd="/"))
    installing.finish().ok()
    assert MODULE.stat().st_ino != before and len(logins) > 1
    assert all(confined(login.ok()) for login in logins)


def test_an_installation_that_does_not_fit_replaces_nothing():
    staged("install").ok()
    before = {path: Path(f"{STAGE}{path}").stat().st_ino for path in staged_files()}
    small = STAGE / "opt/lab/share/zsh"
    run(["mount", "-t", "tmpfs", "-o", "nr_inodes=1", "small", small]).ok()
    assert "No space left" in staged("install").err
    run(["umount", small]).ok()
    assert {path: Path(f"{STAGE}{path}").stat().st_ino for path in staged_files()} == before


def test_the_installed_policy_confines_nobody():
    assert Path("/etc/sandlock.conf").read_text() == Path("/src/etc/sandlock.conf").read_text()
    assert not confined(ssh("student1", PROBE).ok())


def test_the_system_account_cannot_log_in():
    account = pwd.getpwnam("sandlock")
    assert 0 < account.pw_uid < 1000 and account.pw_shell == shutil.which("nologin")
    assert run("passwd --status sandlock").ok().split()[1] == "L"


@pytest.mark.parametrize("path", [MODULE, HELPER, COMPILER, COMMAND], ids=lambda path: path.name)
def test_binaries_are_hardened(path):
    elf = run(["readelf", "--wide", "-h", "-l", "-d", "--dyn-syms", path]).ok()
    assert re.search(r"Type:\s+DYN", elf)
    assert "GNU_RELRO" in elf and "BIND_NOW" in elf
    assert re.search(r"GNU_STACK.* RW ", elf)
    assert "__stack_chk_fail" in elf and "printf_chk" in elf
    assert not re.search("RPATH|RUNPATH|TEXTREL", elf)


def symbols(which):
    listing = run(["nm", "--dynamic", which, "--format=just-symbols", MODULE]).ok()
    return {symbol.partition("@")[0] for symbol in listing.split()}


def test_the_module_exports_only_its_hooks():
    hooks = {"pam_sm_acct_mgmt", "pam_sm_open_session", "pam_sm_close_session"}
    assert symbols("--defined-only") == hooks
    assert "NODELETE" in run(["readelf", "-d", MODULE]).ok()


def test_the_module_stays_thin():
    needed = re.findall(r"NEEDED.*\[(lib\w+)", run(["readelf", "-d", MODULE]).ok())
    assert set(needed) == {"libpam", "libc"} and "dlopen" not in symbols("--undefined-only")
    setting = b"max_address_space\0"
    assert setting in HELPER.read_bytes() and setting not in MODULE.read_bytes()
    code = int(re.search(r"(?m)^\.text +(\d+)", run(["size", "-A", MODULE]).ok())[1])
    assert code <= 47 * 1024 or os.uname().machine != "x86_64"


def test_the_module_calls_nothing_that_would_upset_its_host():
    called = symbols("--undefined-only")
    assert "pam_get_item" in called or "pam_get_user" in called
    rude = {"exit", "openlog", "closelog", "stdout", "puts", "__printf_chk", "wait", "system"}
    static_buffers = {"getpwnam", "getpwuid", "getgrnam", "getgrgid", "strtok", "localtime"}
    assert called & (rude | static_buffers) == set()


def test_the_pam_folder_is_found_without_pkg_config():
    """Linux-PAM before 1.5.2 has no file for it."""
    show = ["make", "-s", "PKG_CONFIG=false", "--eval=show: ; @echo $(PAMDIR)", "show"]
    assert Path(run(show, cwd="/src").ok()).resolve() == PAM_FOLDER.resolve()
