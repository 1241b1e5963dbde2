"""What Spark's answers cannot show of dates and times: that the table of pattern letters is whole, that no pattern
crashes, that constants reach the scan, and how the types that Spark lacks behave."""

import random
import re
import string
from datetime import UTC, date, datetime

import pyarrow as pa
import pytest

import parka
from parka._sql.spark.functions.time_patterns import PATTERN_LETTERS
from parka_answers import Verdict, having, judge
from spark_answers import kept_answers
from sql_cases import kept_cases

USES = {"prints": "date_format(now(), ?)", "reads": "to_timestamp('1', ?)"}
ONE_RUN = re.compile(r"(?:^|; )(date_format|to_timestamp)\(.*, '(\w+)'\)$")


def supported(use):
    return {letter * count for letter, counts in PATTERN_LETTERS.items() for count in getattr(counts, use)}


def test_each_supported_run_of_letters_has_given_sparks_value():
    cases = [case for case in kept_cases("times") if ONE_RUN.search(case.text)]
    agreed = having(judge(cases, kept_answers("times"), set()), Verdict.SAME)
    shown = {ONE_RUN.search(each.case.text).groups() for each in agreed if each.spark.value is not None}
    assert {("date_format", run) for run in supported("prints")} <= shown
    assert {("to_timestamp", run) for run in supported("reads")} <= shown


@pytest.mark.parametrize("use", USES)
def test_each_other_run_of_letters_is_refused_by_name(use):
    runs = {
        letter * count for letter in string.ascii_letters for count in range(1, 11 if letter in PATTERN_LETTERS else 2)
    }
    for run in sorted(runs - supported(use)):
        with pytest.raises(parka.ParkaError, match=f"'{run}'"):
            parka.sql(f"SELECT {USES[use]}", [run])


def test_a_random_pattern_gives_a_result_or_an_error_about_the_pattern():
    chance = random.Random(17)
    pieces = [*sorted(supported("reads")), *"[[]]'' -:.%\\$(*{0é\n\0", "'T'", "''", "E", "G", "lambda "]
    results = 0
    for _ in range(60):
        pattern = "".join(
            chance.choice(pieces if chance.random() < 0.6 else "[] -/") for _ in range(chance.randrange(7))
        )
        query = "SELECT to_timestamp(date_format(at, :p), :p) FROM VALUES (TIMESTAMP '2024-02-09 13:04:05.6') t(at)"
        try:
            results += parka.sql(query, {"p": pattern}).to_arrow().num_rows
        except parka.ParkaError as error:
            assert "pattern" in str(error), pattern
    assert results > 15


@pytest.mark.parametrize("zone", ["UTC", "Europe/Oslo"])
@pytest.mark.parametrize(
    "condition",
    [
        "day <= DATE '2024-03-01' - INTERVAL '30' DAY",
        "day < DATE '2023-02-01' + INTERVAL '1' YEAR",
        "day < '2024-2'",
        "day < to_date('01/02/2024', 'dd/MM/yyyy')",
        "day < TIMESTAMP '2024-02-01 00:00:00'",
        "zoned < TIMESTAMP '2024-02-01 10:00:00' - INTERVAL 1 DAY 2 HOURS",
        "day < date_add(DATE '2024-02-01', '2')",
        "zoned < TIMESTAMP '2024-02-01' + INTERVAL 1 DAY / 2",
        "zoned < to_utc_timestamp('2024-02-01', 'Asia/Tokyo')",
        "zoned < DATE '2024-02-01'",
        "zoned BETWEEN '2024-01-01' AND date_trunc('month', '2024-02-10')",
        "plain < TIMESTAMP '2024-02-01 10:00:00'",
    ],
)
def test_a_constant_time_is_pushed_into_the_scan(tmp_path, zone, condition):
    rows = {
        "id": [1, 2],
        "day": [date(2024, 1, 15), date(2024, 6, 15)],
        "zoned": [datetime(2024, 1, 15, tzinfo=UTC), datetime(2024, 6, 15, tzinfo=UTC)],
        "plain": [datetime(2024, 1, 15), datetime(2024, 6, 15)],
    }
    table = parka.HudiTable.create(tmp_path / "t", pa.table(rows).schema, record_key="id")
    table.upsert(pa.table(rows))
    start = f"SET TIME ZONE '{zone}';"

    plan = "\n".join(
        parka.sql(f"{start} EXPLAIN SELECT id FROM t WHERE {condition}", t=table).to_arrow()[0].to_pylist()
    )
    assert "Filters:" in plan
    assert parka.sql(f"{start} SELECT id FROM t WHERE {condition}", t=table).to_arrow()["id"].to_pylist() == [1]


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_nanoseconds_are_kept_by_a_sum_and_never_rounded_up(zone):
    frame = pa.table({"at": pa.array([-1], pa.timestamp("ns", zone))})
    query = "SET TIME ZONE 'UTC'; SELECT at + INTERVAL 1 DAY, year(at), CAST(at AS DATE) FROM frame"
    later, year, day = parka.sql(query, frame=frame).to_arrow().columns
    assert (later[0].value, year[0].as_py(), day[0].as_py()) == (86_400 * 10**9 - 1, 1969, date(1969, 12, 31))


@pytest.mark.parametrize("zone", ["+05:30", "UTC+5:30", "asia/kolkata"])
def test_python_can_read_a_timestamp_in_the_sessions_zone(zone):
    (at,) = parka.sql(f"SET TIME ZONE '{zone}'; SELECT timestamp_seconds(0)").to_arrow()[0].to_pylist()
    assert at.isoformat() == "1970-01-01T05:30:00+05:30"


def test_an_interval_may_count_a_column():
    query = "SELECT DATE '2024-01-31' + INTERVAL n MONTH, DATE '2024-01-31' - INTERVAL n DAYS FROM VALUES (1L) t(n)"
    assert [column[0].as_py() for column in parka.sql(query).to_arrow().columns] == [
        date(2024, 2, 29),
        date(2024, 1, 30),
    ]
