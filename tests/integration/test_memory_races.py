"""Growth that the meter can miss only by bad luck, tried many times over."""

from support import run
from support.lazy_memory import reuse_program

RUNS = 64


def test_pages_reused_just_before_a_sleep_are_caught(files):
    program = files.write("/srv/reuse.py", reuse_program(3, pause=0.6, linger=20))
    each = f"sandlock run -m 128M -- /usr/bin/python3 {program}"
    result = run(f"seq {RUNS} | xargs -P8 -n1 {each}", user="student1", timeout=400)
    assert (result.out.count("alive"), result.out.count("still alive")) == (RUNS, 0)
