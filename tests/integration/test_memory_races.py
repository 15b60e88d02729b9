"""Growth that the meter can miss only by bad luck, tried many times over."""

from support import run

RUNS = 64
REUSES_AND_SLEEPS = """
import ctypes, mmap, time
areas = [mmap.mmap(-1, 60 << 20, flags=mmap.MAP_PRIVATE | 0x4000) for _ in range(3)]
def fill(area):
    ctypes.memset(ctypes.byref(ctypes.c_char.from_buffer(area)), 1, len(area))
for area in areas:
    fill(area)
    area.madvise(mmap.MADV_FREE)
print("within", flush=True)
time.sleep(0.6)
for area in areas:
    fill(area)
time.sleep(5)
print("missed")
"""


def test_pages_reused_just_before_a_sleep_are_caught(files):
    program = files.write("/srv/reuse.py", REUSES_AND_SLEEPS)
    each = f"sandlock run -m 128M -- /usr/bin/python3 {program}"
    result = run(f"seq {RUNS} | xargs -P8 -n1 {each}", user="student1", timeout=100)
    assert (result.out.count("within"), result.out.count("missed")) == (RUNS, 0)
