"""A program that gives pages up with MADV_FREE, and then uses them again."""


def reuse_program(reused, pause, linger):
    """Gives up three areas of 60 MiB. After `pause` seconds it fills `reused`, and sleeps."""
    return f"""
import ctypes, mmap, time
areas = [mmap.mmap(-1, 60 << 20, flags=mmap.MAP_PRIVATE | 0x4000) for _ in range(3)]
def fill(area):
    ctypes.memset(ctypes.byref(ctypes.c_char.from_buffer(area)), 1, len(area))
for area in areas:
    fill(area)
    area.madvise(mmap.MADV_FREE)
print("alive", flush=True)
time.sleep({pause})
for area in areas[:{reused}]:
    fill(area)
time.sleep({linger})
print("still alive")
"""
