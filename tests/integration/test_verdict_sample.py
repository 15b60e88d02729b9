"""A sample of `make bench-verdicts`, without the cases that need a program to be on time."""

import pytest
from support import answers

SAMPLE = [
    case
    for case in answers.CASES
    if case.limit in ("max_memory", "max_file_size", "max_stack")
    or (case.limit, case.percent) == ("max_cpu_time", 110)
]


@pytest.fixture(scope="module")
def built_answers():
    answers.install()


@pytest.mark.parametrize("case", SAMPLE, ids=str)
def test_a_limit_is_named_if_and_only_if_it_is_passed(built_answers, case):
    report = answers.report_of(case.line(), "staff1")
    assert case.is_right(report), (case.line(), report)
