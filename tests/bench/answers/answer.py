"""tests/programs/answer.c in Python, which ignores SIGXFSZ."""

import os
import sys
import time

REFUSED = 3


def status_bytes(key):
    with open("/proc/self/status", "rb") as file:
        return 1024 * int(file.read().partition(key)[2].split(None, 1)[0])


def memory():
    kept = []
    while status_bytes(b"RssAnon:") + status_bytes(b"VmPTE:") < amount:
        kept.append(b"x" * (256 << 10))


def stack(depth=0):
    """Only a call that passes through C, as this does through map, uses the process's stack."""
    if depth % 64 or status_bytes(b"VmStk:") < amount:
        sum(map(stack, [depth + 1]))
    return 0


def cpu(share=1):
    while time.process_time() < amount * share:
        sum(range(2000))


def total():
    if not os.fork():
        cpu(1 / 4)
        os._exit(0)
    os.wait()
    cpu(3 / 4)


def output():
    for _ in range(int(amount) // 100):
        print("x" * 99)
    sys.stdout.flush()


def processes():
    for _ in range(1, int(amount)):
        if not os.fork():
            time.sleep(60)
            os._exit(0)


def wall():
    time.sleep(max(0, float(sys.argv[3]) + amount - time.time()))


amount = float(sys.argv[2])
sys.setrecursionlimit(1 << 30)
try:
    globals()[sys.argv[1]]()
except OSError:
    os._exit(REFUSED)
os._exit(0)
