"""The comparison with Spark can fail, and its cases stay as they are when a family grows."""

import math

import pytest

from families import Ordered, Template, numbers
from parka_answers import Verdict, judge
from spark_answers import Answer
from sql_cases import Case, kept_cases

FAILURE = Answer(error="SOME_ERROR")
NEXT_TO_HALF = math.nextafter(0.5, 1)
TWO_ROWS = "SELECT x FROM VALUES (1), (2) t(x) ORDER BY x DESC"


@pytest.mark.parametrize(
    ("text", "spark", "verdict"),
    [
        ("1", Answer("int", 1, "1"), Verdict.SAME),
        ("1", Answer("int", 2, "1"), Verdict.DIFFERENT),
        ("1", Answer("bigint", 1, "1"), Verdict.DIFFERENT),
        ("1", Answer("int", 1, "1.0"), Verdict.DIFFERENT),
        ("1", FAILURE, Verdict.DIFFERENT),
        ("0D", Answer("double", -0.0, "0.0"), Verdict.DIFFERENT),
        ("0.5D", Answer("double", NEXT_TO_HALF, "0.5"), Verdict.DIFFERENT),
        ("1.50", Answer("decimal(3,2)", "1.5", "1.50"), Verdict.DIFFERENT),
        ("no_such_column", Answer("int", 1, "1"), Verdict.REFUSED),
        ("no_such_column", FAILURE, Verdict.BOTH_FAIL),
        (TWO_ROWS, Answer("int", [[1], [2]]), Verdict.SAME),
        (TWO_ROWS, Answer("bigint", [[1], [2]]), Verdict.DIFFERENT),
        (Ordered(TWO_ROWS), Answer("int", [[1], [2]]), Verdict.DIFFERENT),
    ],
)
def test_verdicts(text, spark, verdict):
    (outcome,) = judge([Case.of_text(text)], {text: spark})
    assert outcome.verdict == verdict, str(outcome)


def test_a_tolerance_covers_only_the_last_digits():
    case = Case("0.5D", template=Template("", ulps=1))
    for value, verdict in ((NEXT_TO_HALF, Verdict.SAME), (math.nextafter(NEXT_TO_HALF, 1), Verdict.DIFFERENT)):
        assert judge([case], {case.text: Answer("double", value, repr(value))})[0].verdict == verdict


def test_an_error_costs_no_other_case_of_its_batch():
    cases = [Case("no_such_column" if number == 13 else str(number)) for number in range(30)]
    wanted = {case.text: Answer("int", number, str(number)) for number, case in enumerate(cases)}
    assert [each.case.text for each in judge(cases, wanted) if each.verdict != Verdict.SAME] == ["no_such_column"]


def test_a_new_template_changes_no_other_case(monkeypatch):
    before = set(kept_cases("numbers"))
    monkeypatch.setattr(numbers, "TEMPLATES", [Template("{int} + 12345", "int"), *numbers.TEMPLATES])
    assert before < set(kept_cases("numbers"))
