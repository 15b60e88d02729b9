"""Reading the history, and writing a past in its stored form, which no later release may break."""

import json
import struct
from pathlib import Path

from .commands import sandlock

STORE = Path("/var/lib/sandlock/history")
DAY = 86400
USE, LIMITS, TRIAL_LIMITS = 0x10, 0x11, 0x12


def records(*arguments, event=None, **how):
    lines = sandlock("history", *arguments, "--json", **how).ok().splitlines()
    return [record for record in map(json.loads, lines) if event in (None, record["event"])]


def event_line(time, pairs):
    body = f"{int(time)} event={pairs}".encode()
    checksum = 2166136261
    for byte in body:
        checksum = (checksum ^ byte) * 16777619 & 0xFFFFFFFF
    return b"v1 %08x %s\n" % (checksum, body)


def sample(time, memory, cpu, processes, seconds=60, kind=USE):
    """Bytes, hundredths of a second (of limits: percent), and processes."""
    time, kib, cpu = int(time), int(memory) >> 10, int(cpu) | seconds << 24
    mixed = time * 0x9E3779B1 ^ kib * 0x85EBCA6B ^ cpu * 0xC2B2AE35
    mixed ^= (processes << 8 | kind) * 0x27D4EB2F
    return struct.pack("=IIIHBB", time, kib, cpu, processes, kind, mixed >> 24 & 0xFF)


def store(account, events=(), samples=()):
    """Appends to an account's files."""
    STORE.mkdir(parents=True, exist_ok=True)
    (STORE / account).mkdir(0o700, exist_ok=True)
    for name, items in (("events", events), ("samples", samples)):
        with (STORE / account / name).open("ab") as file:
            file.write(b"".join(items))
