"""The commands in the documents, and the tests that say they run them."""

import ast
import re
import shutil
from pathlib import Path

from .commands import run

TOP = Path(__file__).parents[3]
SITE_GUIDE = TOP / "docs/guides/site.md"
FOLLOWED = [TOP / "README.md", TOP / "docs/guides/teaching-server.md", SITE_GUIDE]
FENCE = re.compile(r"^```\w*\n(.*?)^```", re.M | re.S)
SESSION = re.compile(r"^```console\n(.*?)^```", re.M | re.S)


def policies(path):
    return [b for b in FENCE.findall(path.read_text()) if re.match(r"\w+ = [({]", b)]


def sessions(path):
    """The transcripts of a terminal, which a test replays whole."""
    return SESSION.findall(path.read_text())


def is_command(text):
    # systemd's programs need not be installed here.
    name = re.match(r"([\w.-]+) [^=]", text)
    return name and (name[1].endswith("ctl") or shutil.which(name[1]))


def commands(path):
    """Each line of an example that is no policy, and each quoted program that has arguments."""
    text = SESSION.sub("", path.read_text())
    scripts = [block for block in FENCE.findall(text) if block not in policies(path)]
    lines = [re.sub(r"\s+# .*", "", line) for block in scripts for line in block.splitlines()]
    spans = re.findall(r"`(.+?)`", text.replace("```", ""), re.S)
    quoted = [" ".join(span.split()) for span in spans]
    return {*filter(None, lines), *filter(is_command, quoted)}


def command(start):
    """The one command of the README and the guides that is this, or else begins so."""
    known = set().union(*map(commands, FOLLOWED))
    found = [start] if start in known else [line for line in known if line.startswith(start)]
    assert len(found) == 1, f"{start} stands for {found}"
    return found[0]


def typed(start, name="student1", file="/etc/sandlock.d/students.conf", by=run, env=(), **how):
    """Runs that command, with its placeholders filled in."""
    line = re.sub(r"\bFILE\b", file, re.sub(r"\bNAME\b", name, command(start)))
    return by(line, env={"DEBIAN_FRONTEND": "noninteractive", **dict(env)}, **how)


def literals(function_names, position):
    """That argument of every call of those functions in the tests, where it is written out."""
    for path in TOP.glob("tests/*/test_*.py"):
        text = path.read_text()
        if not re.search(r"support\.(documents|findings)", text):
            continue
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") in function_names:
                if isinstance(node.args[position], ast.Constant):
                    yield node.args[position].value
