"""The supervisor's records while syslog is flooded or stuck."""

import contextlib
import os
import re
import shlex
import signal
import socket
from pathlib import Path

from support import all_processes, run, sandlock, ssh, start, wait_until
from support.control_client import RESUME, describe, exchange, packet
from support.sandboxes import hold, socket_of, status, wait_gone

FLOOD = """
import os, syslog, time
end = time.monotonic() + 60
os.fork(), os.fork()
os.write(1, b"ready\\n")
while time.monotonic() < end:
    syslog.syslog("x")
"""
# Slower than any flood, so that its queue stays full.
SLOW_RELAY = """
import os, socket, time
relay, real = (socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) for _ in range(2))
real.connect("/dev/log.real")
relay.bind("/dev/log")
os.chmod("/dev/log", 0o666)
print("ready", flush=True)
while True:
    real.send(relay.recv(65536))
    time.sleep(0.005)
"""


@contextlib.contextmanager
def syslog_slow():
    # It belongs to the network namespace, and holds for sockets that are made from now on.
    queue_length = Path("/proc/sys/net/unix/max_dgram_qlen")
    usual = queue_length.read_text()
    os.rename("/dev/log", "/dev/log.real")
    try:
        queue_length.write_text("10")
        assert start(["/usr/bin/python3", "-c", SLOW_RELAY]).read_line() == "ready"
        yield
    finally:
        queue_length.write_text(usual)
        os.rename("/dev/log.real", "/dev/log")


@contextlib.contextmanager
def syslog_stuck():
    (daemon,) = (p for p in all_processes() if p.name == "syslogd")
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        wait_until(lambda: "T (stopped)" in run(f"cat /proc/{daemon.pid}/status").out)
        with contextlib.suppress(BlockingIOError):
            while True:
                with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as log:
                    log.sendto(b"marker:", socket.MSG_DONTWAIT, "/dev/log")
        yield
    finally:
        os.kill(daemon.pid, signal.SIGCONT)


def test_another_accounts_flood_loses_no_record(policy, syslog):
    policy.confine()
    with syslog_slow():
        hold("student2", shlex.join(["/usr/bin/python3", "-c", FLOOD]))
        for _ in range(5):
            ssh("student1", "true").ok()
            wait_gone("student1")
        wait_until(lambda: len(syslog.lines("event=(open|close|exit) user=student1")) == 15)


def test_a_stuck_syslog_stalls_nothing_and_is_told_what_it_lost(policy, syslog):
    policy.confine()
    hold("student1")
    with syslog_stuck():
        for _ in range(1500):
            assert describe(exchange(str(socket_of("student1")), packet(RESUME))) == "answered"
        assert status("student1")["state"] == "running"
    lost = int(re.search(r"records=(\d+)", syslog.wait("event=log-loss"))[1])
    assert 0 < lost < 1000 and len(syslog.lines("event=resume")) == 1500 - lost


def test_the_history_has_what_syslog_never_took(policy):
    policy.confine()
    hold("student1", "setsid -f sleep 300 >/dev/null 2>&1 </dev/null; echo ready").finish()
    with syslog_stuck():
        sandlock("stop", "student1").ok()
        wait_until(lambda: re.search(r"log-loss +records=[1-9]", sandlock("history").out))
