#!/usr/bin/python3
"""Builds each folder in SUBMISSIONS, and runs it on each NAME.in in TESTS to compare with NAME.out.
RESULTS is made, and gets summary.csv and the logs. Flags after -- go to `sandlock run`:

  python3 grade.py submissions tests results --build 'cc -O2 -o main main.c' -- -m 64M
"""

import argparse
import csv
import json
import os
import pwd
import re
import shlex
import stat
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

LIMITS = """-m 256M -P 16 -t 20 --max-total-cpu-time 2 --max-stack 64M --max-file-size 8M
    --max-core-size 0 --stop-grace 0 --clear-env --env PATH=/usr/local/bin:/usr/bin:/bin
    --env LANG=C.UTF-8""".split()
BUILD_LIMITS = "-m 512M -P 64 -t 120 --max-total-cpu-time 30 --max-file-size 64M".split()
MAX_COPY = 64 << 20
MAX_LOG = 1 << 20

SYSTEM = [path for path in "/usr /bin /lib /lib64 /etc /proc /sys".split() if os.path.exists(path)]
NAMESPACES = "--private-tmp 64M --network none --fs-denied /dev/pts".split()
# Inside a login a run has no namespaces. It then gets fewer files, and none of the calls that pass
# by file rules: those for sockets, shared memory, and the modes, times and attributes of files.
READABLE = [*SYSTEM, "/dev/zero", "/dev/random", "/dev/urandom"]
CALLS = """socket socketcall connect bind ipc shmget shmat shmctl semget semctl msgget msgctl
    mq_open truncate truncate64 chmod fchmod fchmodat fchmodat2 chown chown32 lchown lchown32 fchown
    fchown32 fchownat utime utimes futimesat utimensat utimensat_time64 setxattr lsetxattr fsetxattr
    setxattrat removexattr lremovexattr fremovexattr removexattrat file_setattr""".split()
NO_NAMESPACES = ["--fs-base=false", "-w/dev/null", "--deny-syscalls", ",".join(CALLS)]
NO_NAMESPACES += [f"-r{path}" for path in READABLE]


class TooLarge(Exception):
    pass


def read_text(path):
    """Without a byte order mark, and with each line ended by \\n."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        sys.exit(f"{path} is not UTF-8 text: save it as that")
    return (text + "\n" if text and text[-1] != "\n" else text).encode()


def lines(output):
    """White space at the end of a line, or of the output, does not count."""
    return [line.rstrip() for line in output.rstrip().splitlines()]


def as_text(name):
    """An apostrophe keeps a spreadsheet from taking a name for a formula, or 007 for 7."""
    return name if re.match(r"[^\W\d]|[1-9][0-9]{0,10}\Z", name) else "'" + name


def copy(source, target, left_out, room=MAX_COPY, folder=None):
    """Follows no link, even if the source changes meanwhile. Returns the room that is left."""
    found = os.lstat(source, dir_fd=folder)
    kind = stat.S_IFMT(found.st_mode)
    wanted = kind in (stat.S_IFDIR, stat.S_IFREG, stat.S_IFLNK) and found.st_size < MAX_COPY
    room -= 4096 + (found.st_size if wanted else 0)
    if room < 0 or len(target.parts) > 40 or len(bytes(target)) > 4000:
        raise TooLarge
    if not wanted:
        left_out.append(source)
        return room
    if kind == stat.S_IFLNK:
        target.symlink_to(os.readlink(source, dir_fd=folder))
        return room
    with ExitStack() as stack:
        fd = os.open(source, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        stack.callback(os.close, fd)
        if kind == stat.S_IFDIR:
            target.mkdir()
            for name in os.listdir(fd):
                room = copy(name, target / name, left_out, room, fd)
        else:
            target.write_bytes(os.read(fd, found.st_size))
    target.chmod(0o700)
    os.utime(target, ns=(found.st_atime_ns, found.st_mtime_ns))
    os.chown(target, *owner)
    return room


def unlock(folder):
    subprocess.run(["chmod", "-Rf", "u+rwX", folder])


def remove(folder):
    """Unlike shutil.rmtree, this copes with any depth."""
    unlock(folder)
    subprocess.run(["rm", "-rf", folder])


def run(command, box, log, flags=(), given=b""):
    """Runs it in box/work. Returns "ok" or what went wrong, and its output."""
    work, report = box / "work", box / "report"
    argv = ["sandlock", "run", *options.flags, *flags, "-w", work, "--report", report]
    # Through env, so that the command, which may always be read, is no file of the submission's.
    # Only env enters the folder: an empty entry in LD_LIBRARY_PATH or PATH would load code from it.
    argv += ["--", "env", "-C", work, f"HOME={work}", f"TMPDIR={work}", *command]
    with ExitStack() as stack:
        # The streams are throwaway files, since a program can change what it holds open.
        files = [stack.enter_context(tempfile.NamedTemporaryFile(dir=box)) for _ in range(3)]
        for file in files:
            os.fchown(file.fileno(), *owner)
        os.pwrite(files[0].fileno(), given, 0)
        streams = dict(zip(("stdin", "stdout", "stderr"), files))
        subprocess.run(argv, cwd="/", start_new_session=True, **streams)
        out, err = (os.pread(f.fileno(), os.fstat(f.fileno()).st_size, 0) for f in files[1:])
    text = report.read_bytes() if report.exists() else b'{"verdict": "error"}'
    report.unlink(missing_ok=True)
    for suffix, content in ("out", out), ("err", err), ("json", text):
        Path(f"{log}.{suffix}").write_bytes(content[:MAX_LOG])
    end = json.loads(text)
    for warning in end.get("warnings", []):
        print(f"warning: {warning}", file=sys.stderr)
    if end["verdict"] not in ("exited", "signaled"):
        return end["verdict"], out
    if limits := [limit for limit in end["limits_hit"] if limit != "max_cpu"]:
        return limits[0], out
    if end["signal"]:
        return f"signal {end['signal']}", out
    return f"exit {end['exit_code']}" if end["exit_code"] else "ok", out


def grade(submission):
    """The outcome of the build, and then of each test."""
    logs = options.results / "logs" / submission.name
    logs.mkdir(parents=True)
    if submission.is_symlink() or not submission.is_dir():
        return ["not a folder"]
    box = Path(tempfile.mkdtemp(prefix="grade.")).resolve()
    box.chmod(0o711)
    left_out = []
    try:
        copy(submission, box / "work", left_out)
        outcomes = [run(["sh", "-c", options.build], box, logs / "build", BUILD_LIMITS)[0]]
        unlock((box / "work").rename(box / "built"))
        for name, (given, expected) in tests.items() if outcomes == ["ok"] else ():
            copy(box / "built", box / "work", left_out)
            outcome, out = run(shlex.split(options.run), box, logs / f"test-{name}", given=given)
            outcomes.append("wrong" if outcome == "ok" and lines(out) != expected else outcome)
            remove(box / "work")
        return outcomes
    except TooLarge:
        return ["too large"]
    except OSError as error:
        print(f"{submission.name!r}: {error}", file=sys.stderr)
        return ["error"]
    finally:
        remove(box)
        if left_out:
            (logs / "left-out.json").write_text(json.dumps(left_out))


def refusal(flags):
    """Why nothing can be run with these flags, or None."""
    result = subprocess.run(
        ["sandlock", "run", *flags, "true"], cwd="/", capture_output=True, text=True
    )
    return result.stderr.strip() or f"status {result.returncode}" if result.returncode else None


def parse_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in "submissions", "tests", "results":
        parser.add_argument(name, type=Path, metavar=name.upper())
    parser.add_argument("--build", default="make", help="a shell command (make); '' for none")
    parser.add_argument("--run", default="./main", help="a program and its arguments (./main)")
    parser.add_argument("--user", default="nobody", help="for root: whom to run them as (nobody)")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    end = [*sys.argv, "--"].index("--")
    options = parser.parse_args(sys.argv[1:end])
    for folder in options.submissions, options.tests, options.results:
        if any(folder.resolve().is_relative_to(path) for path in SYSTEM):
            parser.error(f"every submission could read {folder}: keep it out of system folders")
    options.flags = LIMITS + (NO_NAMESPACES if refusal(NAMESPACES) else NAMESPACES)
    options.flags += ["--user", options.user] if os.getuid() == 0 else []
    options.flags += sys.argv[end + 1 :]
    if message := refusal([*options.flags, "-r/usr"]):
        sys.exit(message)
    return options


try:
    options = parse_options()
    owner = pwd.getpwnam(options.user)[2:4] if os.getuid() == 0 else (-1, -1)
    names = {path.stem for path in options.tests.iterdir() if path.suffix in (".in", ".out")}
    tests = {}
    for name in sorted((n for n in names if n[0] != "."), key=lambda n: (len(n), n)):
        given, expected = (read_text(options.tests / f"{name}.{end}") for end in ("in", "out"))
        tests[name] = given, lines(expected)
    if not tests:
        sys.exit(f"{options.tests} has no NAME.in and NAME.out")
    submissions = sorted(options.submissions.iterdir())
    options.results.mkdir(mode=0o700)
except OSError as error:
    sys.exit(f"{error.filename}: {error.strerror}")

with ThreadPoolExecutor(max(1, options.jobs)) as pool:
    graded = list(pool.map(grade, submissions))
summary = options.results / "summary.csv"
with summary.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
    table = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    table.writerow(["submission", "passed", "build", *map(as_text, tests)])
    for submission, (build, *ends) in zip(submissions, graded):
        ends = ends or [""] * len(tests)
        table.writerow([as_text(submission.name), ends.count("ok"), build, *ends])
if any("error" in outcomes for outcomes in graded):
    sys.exit(f"some could not be graded: look for `error` in {summary}")
