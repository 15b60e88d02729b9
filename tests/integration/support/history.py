"""Reading the history, and writing a past in its stored form, which no later release may break."""

import json
import struct
from pathlib import Path

from .commands import sandlock

STORE = Path("/var/lib/sandlock/history")
DAY = 86400
USE, LIMITS, TRIAL_LIMITS = 0x10, 0x11, 0x12
DETAILS, NAME, STEADY = 0x20, 0x27, 0x2E


def records(*arguments, event=None, **how):
    lines = sandlock("history", *arguments, "--json", **how).ok().splitlines()
    return [each for each in map(json.loads, lines) if event in (None, each["event"])]


def event_line(time, pairs):
    body = f"{int(time)} event={pairs}".encode()
    checksum = 2166136261
    for byte in body:
        checksum = (checksum ^ byte) * 16777619 & 0xFFFFFFFF
    return b"v1 %08x %s\n" % (checksum, body)


def record(payload, kind):
    time, kib, cpu, processes = struct.unpack("=IIIH", payload)
    mixed = time * 0x9E3779B1 ^ kib * 0x85EBCA6B ^ cpu * 0xC2B2AE35
    mixed ^= (processes << 8 | kind) * 0x27D4EB2F
    return payload + bytes((kind, mixed >> 24 & 0xFF))


def sample(time, memory, cpu, processes, seconds=60, kind=USE):
    """Bytes, hundredths of a second (of limits: percent), and processes."""
    figures = int(time), int(memory) >> 10, int(cpu) | seconds << 24, processes
    return record(struct.pack("=IIIH", *figures), kind)


def packed(number, unit=1):
    if number is None:
        return b"\xff\xff"
    number = int(number) // unit
    shifts = max(number.bit_length() - 12, 0)
    return struct.pack("<H", (number >> shifts) + 2048 * shifts)


def details(read=0, written=0, host_cpu=None, available=None, load=0.0, pressures=(None,) * 3):
    """Goes right before a sample(). It refers to the latest named() and steady()."""
    payload = packed(read, 1024) + packed(written, 1024) + packed(host_cpu)
    payload += packed(available, 1024) + packed(round(load * 100))
    return record(payload + b"".join(packed(each)[:1] for each in pressures) + b"\0", DETAILS)


def named(command):
    """Up to 14 bytes. A supervisor writes it when it changes, and after each record of limits."""
    return record(command.encode().ljust(14, b"\0"), NAME)


def steady(logins=1, cores=8, host_memory=32 << 30, idle=(0, 0, 0), sandbox=1):
    """Written as named() is. `idle` is the logins, bytes and processes that stay afterwards."""
    payload = packed(logins) + packed(cores) + packed(host_memory, 1024) + packed(idle[0])
    return record(payload + packed(idle[1], 1024) + packed(idle[2]) + packed(sandbox), STEADY)


def store(account, events=(), samples=()):
    """Appends to an account's files."""
    STORE.mkdir(parents=True, exist_ok=True)
    (STORE / account).mkdir(0o700, exist_ok=True)
    for name, items in (("events", events), ("samples", samples)):
        with (STORE / account / name).open("ab") as file:
            file.write(b"".join(items))
