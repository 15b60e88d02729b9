"""A file server that never answers."""

import os
from contextlib import contextmanager

import pytest

from . import run

needs_fuse = pytest.mark.skipif(not os.path.exists("/dev/fuse"), reason="the kernel has no FUSE")


@contextmanager
def dead_file_server(folder):
    """Whoever looks up a name in the folder waits until they are killed, or the block ends."""
    fuse = os.open("/dev/fuse", os.O_RDWR)
    os.set_inheritable(fuse, True)
    options = f"fd={fuse},rootmode=40000,user_id=0,group_id=0,allow_other"
    try:
        assert os.system(f"mount -ci -t fuse.dead -o {options} dead {folder}") == 0
        os.set_inheritable(fuse, False)
        yield
    finally:
        os.close(fuse)
        run(["umount", "-cl", folder])
