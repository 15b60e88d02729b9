"""Speaks to a supervisor's socket without the command's own checks. Run as a program.

    control_client.py SOCKET ask TYPE HEX   one request; prints the answer's kind and any error
    control_client.py SOCKET garble         many bad requests; prints how many were carried out
    control_client.py SOCKET stall          prints `ready`, and stays silent until its input ends
    control_client.py SOCKET serve REAL     answers there with the report of the supervisor at REAL
"""

import contextlib
import os
import random
import re
import socket
import struct
import sys
from pathlib import Path

VERSION = 2
HEADER = "/src/helper/lib/wire/wire.h"
TYPES = re.findall(r"(?m)^\tWIRE_(\w+)", Path(HEADER).read_text())
ERROR, STATUS, RESTRICT, PAUSE, RESUME, STOP = (
    TYPES.index(name) + 1 for name in "ERROR STATUS RESTRICT PAUSE RESUME STOP".split()
)


def install(files):
    """A copy that works behind any walls."""
    files.write("/etc/wire.h", Path(HEADER).read_text())
    return files.write("/etc/client.py", Path(__file__).read_text().replace(HEADER, "/etc/wire.h"))


def packet(kind, body=b"", version=VERSION):
    return struct.pack("HH", version, kind) + body


def field(name, value, essential=False):
    if isinstance(value, int):
        value = struct.pack("q", value)
    return struct.pack("BBH", essential, len(name), len(value)) + name.encode() + value


def connect(path):
    link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    link.settimeout(30)
    link.connect(path)
    return link


def exchange(path, data, fds=()):
    try:
        with connect(path) as link:
            socket.send_fds(link, [data], fds) if fds else link.send(data)
            return link.recv(1 << 16)
    except (BrokenPipeError, ConnectionResetError):
        return b""


def describe(answer):
    if not answer:
        return "closed"
    if answer.startswith(packet(ERROR)):
        return "error: " + answer[8:].rstrip(b"\0").decode()
    return "answered"


def ask(path, kind, body=""):
    try:
        print(describe(exchange(path, packet(int(kind), bytes.fromhex(body)))))
    except PermissionError:
        print("EACCES")


def garble(path):
    chance = random.Random(1)
    bad = [b"", b"\1", packet(STATUS, b"", VERSION + 1), packet(STATUS, b"\0")]
    bad += [packet(STOP, field("scope", scope)) for scope in (3, -1, 1 << 32, b"\0")]
    bad += [packet(STOP, field("scope", 1)[:cut]) for cut in range(1, 17)]
    bad += [packet(RESTRICT, field("budget", field("memory", figure))) for figure in (0, -1)]
    for kind in (*range(32), 0xFFFF):
        bad += [packet(kind, chance.randbytes(size)) for size in (3, 1001, 100_000)]
    answers = [exchange(path, data) for data in bad]
    answers.append(exchange(path, packet(STATUS), [0] * 200))
    assert describe(exchange(path, packet(STATUS))) == "answered"
    print(sum(describe(answer) == "answered" for answer in answers))


def stall(path):
    links = [connect(path) for _ in range(100)]
    # Half say nothing, and half ask without reading the answers.
    for link in links[::2]:
        link.setblocking(False)
        with contextlib.suppress(OSError):
            for _ in range(100):
                link.send(packet(STATUS, field("with_processes", 1)))
    print("ready", flush=True)
    sys.stdin.read()


def serve(path, real):
    """The copy names another account, and has vast figures."""
    report = exchange(real, packet(STATUS))
    report += field("name", b"\x1b[2J" * 15) + field("user", b"student1")
    for figure in ("started", "idle", "memory", "peak_memory", "cpu", "bytes_read"):
        report += field(figure, (1 << 63) - 1)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
        os.umask(0)
        server.bind(path)
        server.listen()
        server.settimeout(120)
        print("ready", flush=True)
        while True:
            with server.accept()[0] as link, contextlib.suppress(OSError):
                link.recv(1 << 16)
                link.send(report)


if __name__ == "__main__":
    modes = {"ask": ask, "garble": garble, "stall": stall, "serve": serve}
    modes[sys.argv[2]](sys.argv[1], *sys.argv[3:])
