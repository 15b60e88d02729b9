"""The class policy under systemd, and on kernels whose Landlock does not govern sockets."""

from support import login, ssh
from support.coursework import CLASS_POLICY
from support.walls import as_student, expect

SYSTEM_BUS = "socket(AF_UNIX).connect('/run/dbus/system_bus_socket')"


def test_the_class_policy(files):
    files.write("/etc/sandlock.d/student.conf", CLASS_POLICY.read_text())
    expect(lambda line: ssh("staff1", line), {SYSTEM_BUS: "ok"})
    outcomes = {
        SYSTEM_BUS: "EACCES",
        "assert os.listdir(os.environ['XDG_RUNTIME_DIR']) == []": "ok",
        "open(os.environ['XDG_RUNTIME_DIR'] + '/x', 'w')": "ok",
        "os.listdir('/'); open('/var/lib/dpkg/status')": "ok",
        "socket(AF_UNIX, SOCK_DGRAM).connect('/dev/log')": "ok",
        "os.listdir('/home/student2')": "EACCES",
        "held = [os.openpty() for _ in range(33)]": "ENOSPC",
    }
    expect(as_student, outcomes)
    terminal = login("student1")
    assert terminal.run("tty").ok() == terminal.run("echo $SSH_TTY").ok()
