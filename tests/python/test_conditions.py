"""DuckDB judges the conditions of CHECK constraints, on seeded random rows and expressions."""

import random
import re
from datetime import date, datetime, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

import parka
from support import add_properties, edit_properties, soak_count

ROWS = 90  # A finding names at most 100.
VALUES = {
    "i": (pa.int32(), [0, 1, -1, 2, 3, 7, -12, 100]),
    "l": (pa.int64(), [0, 1, -3, 7, 12, 2**40]),
    "m": (pa.decimal128(9, 2), [Decimal(text) for text in ("0", "1.5", "-2.25", "7", "0.1", "12.35", "-0.5")]),
    "d": (pa.float64(), [0.0, -0.0, 0.1, 1.5, -2.5, 7.0, 1e10, float("nan"), float("inf")]),
    "s": (pa.string(), ["", "a", "Oslo", "oslo", " a b ", "Ærø", "50%", "a_b", "日本語"]),
    "t": (pa.string(), ["", "a", "lo", "OSLO", "ø"]),
    "b": (pa.bool_(), [True, False]),
    "born": (pa.date32(), [date(2024, 2, 29), date(2024, 3, 1), date(1969, 12, 31)]),
    "seen": (pa.timestamp("us"), [datetime(2024, 2, 29, 12) + timedelta(hours=hours) for hours in (0, 12, -480_000)]),
    "tags": (pa.list_(pa.int32()), [[], [1], [None, 2]]),
    "r": (pa.struct({"n": pa.int32()}), [{"n": 1}, {"n": None}, {"n": 7}]),
}
# For each kind of value: its leaves, and then what makes it from others.
FORMS = {
    "int": (
        ["i", "l", "r.n", "0", "1", "-3", "7", "size(tags)", "year(seen)", "month(born)", "day(born)"],
        ["({int} + {int})", "{int} - {int}", "({int} * i)", "({int} % {int})", "abs({int})", "length({text})"],
    ),
    "exact": (
        ["m", "1.5", "-0.25", "{int}"],
        ["({exact} + {exact})", "({exact} * m)", "-({exact})", "round({exact}, 1)", "floor(m + {int})", "ceil(m)"],
    ),
    "number": (
        ["d", "1e0", "{exact}"],
        ["(d + {number})", "(({int}) / ({int}))", "(d * {number})", "coalesce({exact}, {exact})", "abs({number})"],
        ["greatest({exact}, {exact})", "least(d, {number})", "nullif({exact}, {int})"],
        ["CASE WHEN {bool} THEN {exact} WHEN {bool} THEN {int} END", "CASE i WHEN 1 THEN d ELSE {int} END"],
    ),
    "text": (
        ["s", "t", "'oslo'", "'a'", "''"],
        ["lower({text})", "upper({text})", "trim({text})", "ltrim(s)", "rtrim(s)", "({text} || {text})"],
        ["substr({text}, 2)", "substr({text}, 1, 2)", "substr(s, -1, 1)", "coalesce({text}, {text})"],
    ),
    "moment": (
        ["born", "seen", "DATE '2024-03-01'", "TIMESTAMP '2024-02-29 12:00:00'", "(born + i)", "(born - 1)"],
        ["({moment} + INTERVAL 12 HOURS)", "({moment} - INTERVAL '1' DAY)", "greatest(born, {moment})"],
    ),
    "bool": (
        ["b", "{number} {cmp} {number}", "{text} {cmp} {text}", "{moment} {cmp} {moment}", "born {cmp} '2024-02-29'"],
        ["({bool}) AND ({bool})", "{bool} OR {bool}", "NOT {bool}", "({bool}) IS NOT TRUE", "({bool}) IS FALSE"],
        ["{number} IS NULL", "r IS NOT NULL", "{exact} IS DISTINCT FROM {exact}", "isnan(d + {number})"],
        ["{exact} IN (0, 1.5, 7)", "{int} NOT IN (1, {int}, NULL)", "{text} IN ('a', 'oslo', t)"],
        ["{number} BETWEEN {int} AND {exact}", "{text} NOT BETWEEN 'a' AND t", "contains({text}, {text})"],
        ["{text} LIKE '%o'", "{text} NOT LIKE '_s%'", "s LIKE '%!%' ESCAPE '!'", "{text} ILIKE 'ær%'"],
        ["seen - {moment} {cmp} INTERVAL 12 HOURS", "{exact} {cmp} {exact}", "startswith(s, {text})"],
    ),
}
# DuckDB's own integers would overflow, and two functions have other names there.
IN_DUCKDB = {r"\bsize\(": "len(", r"\bstartswith\(": "starts_with(", r"\bl\b": "CAST(l AS DECIMAL(19, 0))"}


def generate(chooser, kind, depth):
    if kind == "cmp":
        return chooser.choice(["=", "<>", "<", "<=", ">", ">="])
    leaves, *others = FORMS[kind]
    forms = [form for group in others for form in group] if depth > 0 and chooser.random() < 0.7 else leaves
    return re.sub(r"\{(\w+)\}", lambda slot: generate(chooser, slot[1], depth - 1), chooser.choice(forms))


def broken_keys(folder, conditions):
    """For each condition, the rows for which it is false. `verify` tells that of constraints that nobody checked."""
    edit_properties(folder, lambda text: re.sub(r"(?m)^parka\.constraint\..*\n", "", text))
    escaped = ("".join(f"\\u{ord(letter):04x}" for letter in condition) for condition in conditions)
    add_properties(folder, *(f"parka.constraint.c{number}={text}" for number, text in enumerate(escaped)))

    found = [set() for _ in conditions]
    for finding in parka.HudiTable(folder).verify():
        assert " breaks " in finding.message, finding.message
        found[int(re.search(r"the constraint c(\d+)", finding.message)[1])] = set(map(int, finding.items))
    return found


def test_duckdb_gives_the_same_truth_for_every_row(tmp_path):
    chooser = random.Random(22)
    columns = {name: pa.array(chooser.choices([*some, None], k=ROWS), kind) for name, (kind, some) in VALUES.items()}
    rows = pa.table({"id": range(ROWS), **columns})
    parka.write_hudi(tmp_path, rows, record_key="id")
    judge = duckdb.connect()
    judge.execute(
        "SET ieee_floating_point_ops = false; SET error_on_division_by_zero = false; CREATE TABLE given AS FROM rows"
    )

    conditions = [generate(chooser, "bool", 3) for _ in range(soak_count(400, 4000))]
    false_rows = broken_keys(tmp_path, conditions)
    true_rows = broken_keys(tmp_path, [f"NOT ({condition})" for condition in conditions])
    judged = 0
    for condition, false, true in zip(conditions, false_rows, true_rows, strict=True):
        for ours, theirs in IN_DUCKDB.items():
            condition = re.sub(ours, theirs, condition)  # noqa: PLW2901
        try:
            truths = dict(judge.execute(f"SELECT id, {condition} FROM given").fetchall())
        except (duckdb.OutOfRangeException, duckdb.ConversionException):
            continue
        judged += 1
        assert false == {key for key, truth in truths.items() if truth is False}, condition
        assert true == {key for key, truth in truths.items() if truth is True}, condition
    assert judged > 0.9 * len(conditions)


@pytest.fixture(scope="module")
def one_row(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conditions")
    row = {"n": 2**62, "m": Decimal("0.3"), "f": pa.scalar(0.1, pa.float32()), "s": "ab", "born": date(2024, 1, 1)}
    parka.write_hudi(folder, pa.table({name: pa.array([value]) for name, value in row.items()}), mode="append")
    return parka.HudiTable(folder)


@pytest.mark.parametrize(
    "condition",
    [
        "n + n > n AND n * 4 = 18446744073709551616",
        "m / 0.1 = 3 AND f = 0.1",
        "(1 / 0) IS NULL AND (m % 0) IS NULL",
        "m < 99999999999999999999999999999999999999",
        "s = 'ab' OR n * n * n > 0",
        "CASE WHEN m > 0 THEN true ELSE n * n * n > 0 END",
        "n-1 < n --1",
        "datediff(born + 3, born) = 3",
        '`s` = "S" /* a name */',
        "substr(s, 0, 1) = 'a' AND substr(s, -5, 4) = 'a'",
    ],
)
def test_what_duckdb_cannot_judge_is_true(one_row, condition):
    one_row.add_constraint("c", f"({condition}\n) IS TRUE")
    one_row.drop_constraint("c")


@pytest.mark.parametrize(
    ("condition", "error", "words"),
    [
        ("n * n * n > 0", parka.BadInputError, "more than 38 digits"),
        ("born < current_date", parka.UnsupportedError, "current_date is not supported"),
        ("rand() < 1", parka.UnsupportedError, r"rand\(\) is not supported"),
        ("CAST(s AS INT) > 0", parka.UnsupportedError, "CAST"),
        ("s RLIKE 'a'", parka.UnsupportedError, "RLIKE"),
        ("n IN (SELECT 1)", parka.UnsupportedError, "SELECT"),
        ("born + INTERVAL 1 MONTH > born", parka.UnsupportedError, "MONTH"),
        ("born - born > 0", parka.UnsupportedError, "datediff"),
        ("(" * 200 + "true" + ")" * 200, parka.UnsupportedError, "limit of 100 levels"),
        ("nullif(" * 20 + "n" + ", 1)" * 20 + " > 0", parka.UnsupportedError, "operations"),
        ("s > 5", parka.BadInputError, r"column 's' \(string\) with a number"),
        ("born > 'soon'", parka.BadInputError, "'soon' is not"),
        ("n + 1", parka.BadInputError, "needs a condition"),
        ("bron IS NULL", parka.BadInputError, "no column 'bron'; the nearest is 'born'"),
        ("length(s, s) > 0", parka.BadInputError, "cannot take 2 arguments"),
        ("n >", parka.BadInputError, "expected a column or a value at its end"),
        ("", parka.BadInputError, "is empty"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_the_rest_is_refused_by_name(one_row, condition, error, words):
    with pytest.raises(error, match=words):
        one_row.add_constraint("c", condition)
    assert one_row.constraints == {}
