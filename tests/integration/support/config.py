"""Changes to the throwaway host's configuration that last for one test."""

import itertools
import json
import os
import re
import shutil
from pathlib import Path

from .commands import run, wait_until


class Files:
    """Writes files, and puts back what was there."""

    def __init__(self):
        self.saved = {}

    def keep(self, path):
        """Remembers a file, or that there is none, before something else changes it."""
        path = Path(path)
        if path not in self.saved:
            self.saved[path] = (path.read_bytes(), path.stat()) if path.exists() else None
        return path

    def write(self, path, text, mode=0o644, owner="root"):
        path = self.keep(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        shutil.chown(path, owner)
        path.chmod(mode)
        return path

    def append(self, path, text):
        with self.keep(path).open("a") as file:
            file.write(text)

    def remove(self, path):
        self.keep(path).unlink()

    def restore(self):
        for path, saved in self.saved.items():
            path.unlink(missing_ok=True)
            if saved:
                content, stat = saved
                path.write_bytes(content)
                os.chown(path, stat.st_uid, stat.st_gid)
                path.chmod(stat.st_mode)


def libconfig(value):
    """A Python value in the policy's syntax."""
    if isinstance(value, dict):
        return "{ " + "".join(f"{key} = {libconfig(v)}; " for key, v in value.items()) + "}"
    if isinstance(value, (list, tuple)):
        items = ", ".join(map(libconfig, value))
        return f"( {items} )" if value and isinstance(value[0], dict) else f"[ {items} ]"
    return json.dumps(str(value) if isinstance(value, Path) else value, ensure_ascii=False)


class Policy:
    path = Path("/etc/sandlock.conf")

    def __init__(self, files):
        self.files = files

    def write(self, text):
        self.files.write(self.path, text)

    def rules(self, *rules):
        """A policy of these rules, each a dictionary."""
        self.write("rules = (\n" + ",\n".join(map(libconfig, rules)) + "\n);\n")

    def confine(self, **settings):
        """A policy that gives the group `students` these settings."""
        self.rules({"groups": ["students"], **settings})


class Pam:
    def __init__(self, files):
        self.files = files

    def replace(self, *lines):
        """Puts these lines wherever a stack has the module's session line."""
        for path in Path("/etc/pam.d").iterdir():
            text = path.read_text()
            changed = re.sub(r"(?m)^session\s.*pam_sandlock\.so.*$", "\n".join(lines), text)
            if changed != text:
                self.files.write(path, changed)

    def arguments(self, arguments):
        self.replace(f"session required pam_sandlock.so {arguments}")

    def append(self, service, line):
        self.files.append(f"/etc/pam.d/{service}", f"{line}\n")


_ports = itertools.count(2200)


def start_sshd(*lines, wrapper=()):
    """Another sshd, with these lines added or replaced. Returns the ssh option that reaches it."""
    port = next(_ports)
    config, pid_file = Path(f"/run/sshd-{port}.conf"), Path(f"/run/sshd-{port}.pid")
    given = {line.split()[0] for line in lines}
    base = Path("/etc/ssh/sshd_config").read_text().splitlines()
    kept = [line for line in base if line.split()[0] not in given]
    config.write_text("\n".join([f"Port {port}", f"PidFile {pid_file}", *kept, *lines, ""]))
    run([*wrapper, "/usr/sbin/sshd", "-f", config]).ok()
    wait_until(pid_file.exists, "sshd to listen")
    return f"-oPort={port}"
