"""A device that the host unmounts is not kept in use by a login."""

import errno
import os
from pathlib import Path

import pytest
from support import run, ssh, wait_until
from support.walls import hold

DISK = "/srv/disk"
HOME = {"fs_writable": ["~"]}
# The settings, and where the login sees the disk's file.
WALLS = {
    "budget": ({"max_memory": "1G"}, f"{DISK}/data/tool"),
    "noexec": ({"fs_noexec": True}, f"{DISK}/data/tool"),
    "noexec, denied at the top": ({"fs_noexec": True, "fs_denied": ["/mnt"]}, f"{DISK}/data/tool"),
    "noexec, not listed": ({"fs_noexec": True, "fs_base": "full", **HOME}, None),
    "noexec, beneath a list": ({"fs_noexec": True, "fs_writable": ["/srv"]}, f"{DISK}/data/tool"),
    "listed": ({"fs_readable": [DISK], **HOME}, f"{DISK}/data/tool"),
    "a file listed": ({"fs_readable": [f"{DISK}/data/tool"], **HOME}, f"{DISK}/data/tool"),
    "beside a denied path": ({"fs_denied": ["/srv/keys"]}, f"{DISK}/data/tool"),
    "with a denied path": (
        {"fs_readable": ["/srv"], "fs_denied": [f"{DISK}/keys"], **HOME},
        f"{DISK}/data/tool",
    ),
    "bound": ({"binds": [f"{DISK}/data:/mnt"]}, "/mnt/tool"),
    "bound from above": ({"binds": ["/srv:/mnt"]}, "/mnt/disk/data/tool"),
}


@pytest.fixture
def device():
    if not Path("/dev/loop-control").exists():
        pytest.skip("this host has no loop devices")
    run(f"mkdir {DISK} /srv/keys && truncate -s 4M /var/tmp/image").ok()
    loop = run("mkfs.ext4 -q /var/tmp/image && losetup --find --show /var/tmp/image").ok()
    run(f"mount {loop} {DISK} && mkdir {DISK}/{{data,keys}} && cp /bin/true {DISK}/data/tool").ok()
    yield loop
    run(f"umount {DISK}; losetup --detach {loop}").ok()


def is_free(device):
    try:
        os.close(os.open(device, os.O_RDONLY | os.O_EXCL))
    except OSError as error:
        assert error.errno == errno.EBUSY
        return False
    return True


@pytest.mark.parametrize("name", WALLS)
def test_an_unmounted_device_is_freed(policy, device, name):
    settings, seen = WALLS[name]
    policy.confine(**settings)
    look = f"cmp -s /bin/true {seen} && echo there || echo absent"
    job = hold("student1", f"echo ready; while read; do {look}; done")
    # Another change of the host's mounts takes nothing away.
    run("mount -t tmpfs other /home/student2 && umount /home/student2").ok()
    job.send_line("")
    assert job.read_line() == ("there" if seen else "absent") and not is_free(device)
    run(f"umount {DISK}").ok()
    wait_until(lambda: is_free(device), "the device to be free")
    job.send_line("")
    assert job.read_line() == "absent"
    run(f"mount {device} {DISK}").ok()
    assert ssh("student1", look).ok() == ("there" if seen else "absent")


def test_what_is_mounted_again_does_not_run(policy, device):
    policy.confine(fs_noexec=True)
    job = hold("student1", f"echo ready; read; {DISK}/data/tool")
    run(f"umount {DISK}").ok()
    wait_until(lambda: is_free(device), "the device to be free")
    run(f"mount {device} {DISK} && {DISK}/data/tool").ok()
    job.finish("\n").fails("Permission denied")


@pytest.mark.parametrize("name", ["listed", "a file listed", "beside a denied path"])
def test_an_unmount_during_a_login_does_not_refuse_it(files, policy, device, name):
    """The disk goes, as it does in `umount -l`, between being opened and being copied."""
    library = files.keep("/usr/lib/unmount.so")
    source = f"""
        #include <dlfcn.h>
        #include <sys/mount.h>
        #include <sys/stat.h>
        #include <sys/syscall.h>
        long syscall(long n, long a, long b, long c, long d, long e, long f) {{
            long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
            struct stat file;
            if (n == SYS_open_tree && !fstat(a, &file) && file.st_dev == {os.stat(DISK).st_dev})
                umount2("{DISK}", MNT_DETACH);
            return real(n, a, b, c, d, e, f);
        }}"""
    run(f"cc -D_GNU_SOURCE -shared -fPIC -o {library} -xc -", input=source).ok()
    files.write("/etc/ld.so.preload", f"{library}\n")
    settings, seen = WALLS[name]
    policy.confine(**settings)
    assert ssh("student1", f"cmp -s /bin/true {seen} || echo absent").ok() == "absent"
