"""What `sandlock check` finds, and following its advice."""

import contextlib
import json
import re

from .commands import run


def findings(*arguments, under=(), **how):
    result = run([*under, "sandlock", "check", "--json", *arguments], **how)
    found = json.loads(result.out)["findings"]
    assert result.status == any(finding["level"] == "problem" for finding in found)
    return found


def matching(pattern, *arguments, **how):
    return [f for f in findings(*arguments, **how) if re.search(pattern, f["message"])]


def mentioned(text):
    """Whether any finding or fix has the text. A check that did not run fails the test."""
    return any(text in f"{finding['message']} {finding['fix']}" for finding in findings())


def levels(pattern, *arguments, **how):
    """The levels of the findings whose message matches."""
    return {finding["level"] for finding in matching(pattern, *arguments, **how)}


def advice(pattern, fix, *arguments, **how):
    """Requires a finding with that very fix, in which {} is any text. Returns those texts."""
    wanted = re.escape(fix).replace(r"\{\}", "(.+)")
    given = [finding["fix"] or "" for finding in matching(pattern, *arguments, **how)]
    matches = [match for text in given if (match := re.fullmatch(wanted, text))]
    assert matches, f"{pattern} has the fixes {given}"
    return matches[0].groups()


@contextlib.contextmanager
def following(pattern, fix, *arguments, **how):
    """The same around the steps that carry the fix out, after which the finding must be gone."""
    yield advice(pattern, fix, *arguments, **how)
    assert levels(pattern, *arguments, **how) <= {"ok"}
