"""The compiled copy of the policy: it follows every edit, and serves on_error=last_good."""

import os
import stat

import pytest
from support import run, sandlock, sandlock_json, ssh, su
from support.stored_policy import STORED_FOLDER as FOLDER
from support.stored_policy import wait_for_the_stored_policy as settle

BROKEN = "rules = ( {"


def limit(user="student1"):
    return int(su(user, "ulimit -Hn").ok())


def stored():
    (copy,) = FOLDER.iterdir()
    return copy


@pytest.fixture
def fallback(policy, pam):
    pam.arguments("on_error=last_good")
    policy.confine(max_open_files=111)


def test_a_broken_policy_is_served_from_the_last_good_one(fallback, policy, syslog):
    assert limit() == 111
    assert not syslog.lines("last good")
    policy.write(BROKEN)
    assert ssh("student1", "ulimit -Hn").ok() == "111"
    assert limit("staff1") > 111
    assert len(syslog.lines("using the last good policy.*sandlock.conf:1: syntax error")) == 2
    check = sandlock("check")
    assert check.status == 1 and "logins get the last good policy" in check.out
    assert "logins get the last good policy" in sandlock("list").err
    assert sandlock_json("explain", "student1")["settings"]["max_open_files"]["value"] == 111
    policy.path.unlink()
    assert limit() == 111
    policy.confine(max_open_files=222)
    assert limit() == 222 and "last good" not in sandlock("list").text


def test_it_follows_groups_that_change_meanwhile(fallback, policy):
    settle()
    policy.write(BROKEN)
    run("usermod -aG students staff1").ok()
    assert limit("staff1") == 111


def test_reload_stores_a_policy_that_no_login_has_seen(fallback, policy):
    sandlock("reload").ok()
    policy.write(BROKEN)
    assert limit() == 111


@pytest.mark.parametrize("cause", ["default", "none", "damaged", "foreign", "writable", "folder"])
def test_without_a_copy_to_trust_it_refuses(fallback, policy, pam, cause):
    settle()
    policy.write(BROKEN)
    assert limit() == 111
    copy = stored()
    {
        "default": lambda: pam.arguments(""),
        "none": copy.unlink,
        "damaged": lambda: copy.write_bytes(copy.read_bytes().replace(b"111", b"999")),
        "foreign": lambda: os.chown(copy, 1, 1),
        "writable": lambda: policy.path.chmod(0o666),
        "folder": lambda: os.chmod("/etc/sandlock.d", 0o777),
    }[cause]()
    try:
        result = su("student1", "true")
    finally:
        os.chmod("/etc/sandlock.d", 0o755)
    assert result.status != 0 and "the policy is wrong" in result.text


def test_the_copy_is_roots_alone_and_spares_the_parser(policy, files):
    policy.confine(max_open_files=111)
    settle()
    assert (stored().stat().st_uid, stat.S_IMODE(stored().stat().st_mode)) == (0, 0o600)
    trace = run("strace -f -e trace=execve,openat su staff1 -c true", cwd="/").err
    assert "pam_sandlock.so" in trace
    assert "libconfig" not in trace and "sandlock-compile" not in trace


def test_every_change_binds_the_next_login(policy, files):
    policy.confine(max_open_files=100)
    settle()
    times = policy.path.stat()
    for number in range(101, 105):
        policy.path.write_text(policy.path.read_text().replace(str(number - 1), str(number)))
        os.utime(policy.path, ns=(times.st_atime_ns, times.st_mtime_ns))
        assert limit() == number
    settle()
    files.write(
        "/etc/sandlock.d/a.conf", 'rules = ({ users = ["student1"]; max_open_files = 77; });'
    )
    assert limit() == 77
    settle()
    run("usermod -aG students staff1").ok()
    assert limit("staff1") == 104
    settle()
    os.chmod("/etc", 0o777)
    try:
        assert "chmod go-w /etc" in su("student1", "true").text
    finally:
        os.chmod("/etc", 0o755)


def test_a_damaged_copy_is_rebuilt(policy):
    policy.confine(max_open_files=111)
    for damage in (
        lambda b: b[:-40],
        lambda b: bytes(len(b)),
        lambda b: b.replace(b"o\0\0\0", b"p\0\0\0"),
    ):
        settle()
        damaged = damage(stored().read_bytes())
        stored().write_bytes(damaged)
        assert limit() == 111
    assert stored().read_bytes() != damaged


def test_damage_that_only_the_helper_reads_is_rebuilt(policy):
    policy.write(
        "profiles = { p = { max_open_files = 111; }; };"
        'rules = ({ users = ["student1"]; profile = "p"; });'
    )
    settle()
    good = stored().read_bytes()
    damaged = good.replace(b"max_open_files\0", b"max_open_filez\0")
    assert damaged != good
    stored().write_bytes(damaged)
    assert limit() == 111
    assert stored().read_bytes() != damaged


def test_a_disk_that_takes_no_copy_refuses_nobody(policy, syslog):
    policy.confine(max_open_files=111)
    run(f"mkdir -p {FOLDER} && mount -t tmpfs -o ro,mode=700 none {FOLDER}").ok()
    assert limit() == 111
    syslog.wait("the policy was not stored.*Read-only")


def test_too_many_groups_to_look_up_are_refused_at_once(policy, files):
    policy.rules(*({"groups": [f"g{n}"], "missing_ok": True} for n in range(20000)))
    assert "the limit is 2000" in su("student1", "true").text
    groups = (f"g{n}:x:{100000 + n}:{'student1' * (n == 7)}\n" for n in range(20000))
    files.append("/etc/group", "".join(groups))
    assert su("student1", "grep NoNewPrivs /proc/self/status").ok().endswith("1")
    assert su("student2", "grep NoNewPrivs /proc/self/status").ok().endswith("0")


def test_a_missing_compiler_is_named(policy, files):
    policy.confine(max_open_files=111)
    assert limit() == 111
    compiler = "/usr/local/libexec/sandlock/sandlock-compiler"
    files.remove(compiler)
    assert f"cannot run the policy's compiler {compiler}" in su("student1", "true").text
    assert f"{compiler} is missing" in sandlock("check").out
    assert f"not stored for on_error=last_good: {compiler}" in sandlock("reload").err
