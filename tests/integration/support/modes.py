"""Which of the budget's two back ends a login gets on this host."""

from pathlib import Path

import pytest

_CONTROLLERS = Path("/sys/fs/cgroup/cgroup.controllers")
IN_CGROUP = _CONTROLLERS.exists() and "memory" in _CONTROLLERS.read_text().split()
needs_cgroup = pytest.mark.skipif(not IN_CGROUP, reason="this host has no cgroup controllers")
