"""The layer check finds files that call one another in a ring."""

import subprocess

from support.documents import TOP


def check_calls(folder, calls):
    """Compiles a file for each function, which calls those listed, and checks the objects."""
    for name, callees in calls.items():
        body = "".join(f"void {callee}(void); {callee}();" for callee in callees)
        (folder / f"{name}.c").write_text(f"void {name}(void) {{ {body} }}\n")
    subprocess.run(["cc", "-c", *(f"{name}.c" for name in calls)], cwd=folder, check=True)
    command = [TOP / "tests/lint/layers", *(f"{name}.o" for name in calls)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_calls_that_run_one_way_pass(tmp_path):
    result = check_calls(tmp_path, {"a": ["b", "c"], "b": ["c"], "c": ["elsewhere"]})
    assert (result.returncode, result.stderr) == (0, "")


def test_each_ring_of_calls_is_named(tmp_path):
    calls = {"a": ["b"], "b": ["c"], "c": ["a"], "d": ["a", "e"], "e": ["d"]}
    result = check_calls(tmp_path, calls)
    lines = result.stderr.splitlines()
    rings = [sorted(set(line.removeprefix("call cycle: ").split(" -> "))) for line in lines]
    assert (result.returncode, sorted(rings)) == (1, [["a.o", "b.o", "c.o"], ["d.o", "e.o"]])
