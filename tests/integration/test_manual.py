"""The manual and the completions keep up with the program, and the examples are valid."""

import functools
import os
import re
import shlex
from pathlib import Path

import pytest
from support import Terminal, processes, run, sandlock, sandlock_json, ssh, wait_until
from support.sandboxes import wait_at_rest
from support.walls import hold

TOP = Path(__file__).parents[2]
GUIDES = [
    TOP / f"docs/guides/{name}.md"
    for name in ("teaching-server", "recipes", "courses", "exams", "servers")
]
SHARE = Path("/usr/local/share")
PAGES = {p.name: SHARE / f"man/man{p.suffix[1:]}/{p.name}" for p in (TOP / "docs/man").iterdir()}


@functools.cache
def helps():
    commands = re.findall(r"(?m)^  ([a-z][a-z-]*) ", sandlock("--help").ok())
    assert "run" in commands
    return {command: sandlock(command, "--help").ok() for command in commands}


def flags_in(text):
    return set(re.findall(r"(?<![\w-])(--[a-z][a-z-]*|-[A-Za-z]\b)", text))


def rendered(name):
    text = run(["mandoc", "-Tascii", "-Owidth=500", PAGES[name]]).ok()
    return re.sub(".\b", "", text)


def fenced(text):
    return re.findall(r"^```\w*\n(.*?)^```", text, re.M | re.S)


def blocks(path):
    """The examples of a guide or of a man page."""
    text = path.read_text()
    return fenced(text) + re.findall(r"^\.Bd -literal.*?\n(.*?)^\.Ed", text, re.M | re.S)


def is_policy(block):
    return re.search(r"(?m)^(defaults|profiles|rules) = ", block)


def test_pages_are_installed_and_clean(files):
    for page in PAGES.values():
        # Only there does the linter look for the pages that they refer to.
        files.write("/usr/share" / page.relative_to(SHARE), page.read_text())
    # Which other pages exist depends on the host.
    not_ours = r".*(manual not found: Xr (?!\S*sandlock)|outdated mandoc\.db).*\n"
    complaints = run(["mandoc", "-Tlint", *PAGES.values()]).text
    assert len(PAGES) == 3 and re.sub(not_ours, "", complaints) == ""


def documented():
    """The name, the default and the flag of each row of the table of settings."""
    row = r"(?m)^\| `(\w+)` \|.*?[^\\]\| (.*?) \| ?(.*?) \|"
    return re.findall(row, (TOP / "docs/reference/settings.md").read_text())


def explained():
    return {
        name: s["value"] for name, s in sandlock_json("explain", "student1")["settings"].items()
    }


def test_every_setting_has_one_entry_and_no_entry_is_stale(policy):
    policy.confine()
    names = [name for name, _, _ in documented()]
    assert sorted(names) == sorted({*explained(), "exempt"})
    section = rendered("sandlock.conf.5").partition("\nSETTINGS")[2].partition("\nEXAMPLES")[0]
    assert re.findall(r"(?m)^ {5}(\w+) = ", section) == names


def test_the_documented_defaults_are_the_built_in_ones(policy):
    policy.confine()
    built_in = explained()
    literal = {name: text[1:-1] for name, text, _ in documented() if re.fullmatch("`[^`]*`", text)}
    assert literal
    given = "".join(f"{name} = {text}; " for name, text in literal.items())
    policy.write(f'rules = ({{ groups = ["students"]; {given} }});')
    assert explained() == built_in
    off = [name for name, text, _ in documented() if text == "off"]
    assert off and [name for name in off if built_in[name]] == []


def test_the_documented_short_flags_stand_for_their_settings():
    short = {name: flag[1:-1] for name, _, flag in documented() if re.fullmatch(r"`-\w`", flag)}
    assert short
    for name, flag in short.items():
        assert f"{flag}, --{name.replace('_', '-')}" in helps()["run"]


@pytest.mark.parametrize(
    "row, complaint",
    [("| `x` | n | off | Means. |", "five cells"), ("| `x` | n | off | | A `b. |", "backquote")],
)
def test_a_malformed_entry_stops_the_build(files, row, complaint):
    table = files.write("/srv/settings.md", f"## Some\n\n{row}\n")
    result = run(["awk", "-f", TOP / "packaging/settings-to-mdoc.awk", table, "/dev/null"])
    assert result.status == 1 and f"{table}:3: " in result.err and complaint in result.err


def test_every_command_and_flag_is_described_and_no_other():
    page = rendered("sandlock.1")
    assert [name for name in helps() if not re.search(rf"(?m)^ {{5}}{name} ", page)] == []
    assert flags_in(page) == flags_in("\n".join(helps().values())) | {"--version"}


def test_every_module_argument_is_described():
    source = next(TOP.glob("helper/**/arguments.c")).read_text()
    arguments = re.findall(r'words\[i\], "(\w+=?)"', source)
    options = rendered("pam_sandlock.8").partition("\nOPTIONS")[2]
    assert arguments and [name for name in arguments if f"\n     {name}" not in options] == []


@pytest.mark.parametrize("path", [TOP / "docs/man/sandlock.conf.5", *GUIDES], ids=lambda p: p.name)
def test_every_example_policy_is_valid(files, path):
    examples = list(filter(is_policy, blocks(path)))
    assert examples
    for text in examples:
        for names in re.findall(r"groups = \[(.*?)\]", text):
            for group in re.findall(r'"(.*?)"', names):
                run(["groupadd", "--force", group]).ok()
        for folder in re.findall(r'workdir += "(.*?)"', text):
            os.makedirs(folder, exist_ok=True)
        sandlock("check", "--candidate", files.write("/etc/example.conf", text)).ok()


@pytest.mark.parametrize("path", [TOP / "docs/man/sandlock.1", *GUIDES], ids=lambda p: p.name)
def test_every_example_command_has_real_flags(path):
    lines = re.findall(r"(?m)^(?:[#$] )?sandlock (.*)", "".join(blocks(path)))
    assert lines
    for line in lines:
        command, *words = shlex.split(line.partition(" -- ")[0], comments=True)
        assert flags_in(" ".join(words)) <= flags_in(helps()[command]), line


SHELLS = {
    "bash": ("bash --norc", f". {SHARE}/bash-completion/completions/sandlock"),
    "zsh": (
        "zsh -f",
        f"fpath+=({SHARE}/zsh/site-functions); autoload compinit; compinit -uD; "
        "unsetopt prompt_cr prompt_sp",
    ),
}
COMPLETIONS = {
    "expl\t": "explain",
    "explain --hos\tla\t": "explain --host lab",
    "manage coll\t--work\t": "manage collect --workdir",
    "manage ext\t--res\t": "manage extend --reset",
    "manage restr\tstaff\t": "manage restrict staff1",
    "manage resu\t": "manage resume",
    "manage rea\t": "manage ready",
    "explain staff\t": "explain staff1",
    "stop --group shado\t": "stop --group shadow",
    "run --max-mem\t1G --network no\t": "run --max-memory 1G --network none",
    "run --allow postg\t--allow mail_\t": "run --allow postgresql --allow mail_forwarding",
    "run -m 1G -- whoam\t": "run -m 1G -- whoami",
    "check --candidate /etc/sandlock.c\t": "check --candidate /etc/sandlock.conf",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_the_tab_key_completes(shell):
    start, load = SHELLS[shell]
    terminal = Terminal(start.split(), env={"TERM": "xterm", "PS1": "$ "})
    terminal.sendline(load)
    for typed, completed in COMPLETIONS.items():
        # Ctrl-A, to turn the completed line into one that prints itself.
        terminal.sendline(f"sandlock {typed}\x01echo line$((1 + 1)) ")
        terminal.expect(r"line2 sandlock (.*?)\r")
        assert terminal.match[1].replace("=", " ") == completed


def section(guide, heading):
    """The examples under a heading of a guide."""
    text = (TOP / f"docs/guides/{guide}.md").read_text().partition(f"# {heading}\n")[2]
    return fenced(text.partition("\n## ")[0])


@pytest.fixture
def recipe(files):
    """Installs a recipe's policy, and returns its other examples."""

    def install(heading):
        policy, *commands = section("recipes", heading)
        files.write("/etc/sandlock.d/recipe.conf", policy)
        return commands

    return install


def test_the_hand_in_recipe(recipe):
    run("groupadd -U student1 cs101 && mkdir /srv/cs101 && echo notes > /srv/cs101/notes").ok()
    run("install -d -m 700 -o student1 /srv/handin/student1").ok()
    recipe("Course material and a hand-in folder")
    ssh("student1", "cp /srv/cs101/notes /srv/handin/student1").ok()
    assert "Permission denied" in ssh("student2", "cat /srv/cs101/notes").err


def test_the_staff_recipe(recipe, add_user):
    recipe("Everyone but the staff")
    assert "2097152 kB" in ssh(add_user("forgotten"), "head -1 /proc/meminfo").ok()
    assert "2097152 kB" not in ssh("staff1", "head -1 /proc/meminfo").ok()


def test_the_exam_recipe(files):
    text = (TOP / "docs/guides/exams.md").read_text()
    setup, policy, before, findings, after, collected = fenced(text)
    run(["bash", "-ec", setup]).ok()
    files.write("/etc/sandlock.d/recipe.conf", policy)
    run(["bash", "-ec", before]).ok()
    run("cd /srv/exam && touch README solutions/key").ok()
    printed = run(["bash", "-ec", before]).ok()
    assert [line for line in findings.splitlines() if line.split(" UTC")[0] not in printed] == []
    ssh("student1", "cat /srv/exam/README").fails("Permission denied")
    policy = policy.replace('from = "2099', 'from = "2020').replace("10.1.2.", "127.1.2.")
    files.write("/etc/sandlock.d/recipe.conf", policy)
    ssh("student1", "true").fails("cannot log in from your address")
    in_room = ssh("student1", "echo 42 > /srv/exam/answer; free -m", "-4", "-b127.1.2.3")
    assert in_room.ok().split()[7] == "1024"
    wait_at_rest()
    assert run(["bash", "-ec", after.replace("/root/", "/srv/")]).ok() == collected.strip()
    assert Path("/srv/answers/student1/answer").read_text() == "42\n"


def test_the_maintenance_recipe(recipe):
    recipe("Closing for maintenance")
    assert "Closed for an upgrade" in ssh("student1", "true").text
    ssh("staff1", "true").ok()


def test_the_logout_recipe(recipe):
    recipe("Clearing up after logout")
    for user in ("staff1", "student1"):
        ssh(user, "nohup sleep 100 > /dev/null 2>&1 &").ok()
    wait_until(lambda: not processes("student1"), "the job to be stopped")
    assert processes("staff1", "sleep")


def test_the_marking_and_metrics_recipes(policy, files):
    run("mkdir work", user="staff1").ok()
    files.write("/home/staff1/work/Makefile", "test:\n\ttouch inside\n\ttouch ../outside\n")
    [line] = section("recipes", "Marking a submission")
    assert "Read-only" in run(line, user="staff1", cwd="/home/staff1/work").err
    assert Path("/home/staff1/work/inside").exists()

    policy.confine()
    hold("student1")
    run(*section("recipes", "Metrics"), cwd="/srv").ok()
    assert "student1" in Path("/srv/sandlock.prom").read_text()


def test_the_translation_of_limits_conf_gives_the_same_limits(files, policy):
    old, new = section("recipes", "Moving from limits.conf")
    probe = "ulimit -H -n -f -t -c; nice"
    files.write("/etc/security/limits.d/old.conf", old)
    before = ssh("student1", probe).ok()
    files.remove("/etc/security/limits.d/old.conf")
    policy.write(new)
    assert ssh("student1", probe).ok() == before != ssh("staff1", probe).ok()
