"""DuckDB and Polars give the same rows whether or not their columns and filters go down to the scan."""

import math
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import polars as pl
import pyarrow as pa
import pytest

import parka
from support import soak_count

ZONES = ["UTC", "Asia/Kolkata", "America/St_Johns", "Europe/Oslo"]
# The hour at which Oslo's clocks go back.
FOLD = datetime(2024, 10, 27, 1, tzinfo=UTC)
MOMENTS = [FOLD + timedelta(minutes=minutes, microseconds=tick) for minutes in (-90, -30, 0, 30) for tick in (0, 1)]
REALS = [math.nan, math.inf, -math.inf, 0.0, -0.0, 0.1, 1.1, -2.5, 1e30, 16777217.0]
COLUMNS = {
    "small": (pa.int32(), [-(2**31), -1, 0, 1, 7, 2**31 - 1]),
    "big": (pa.int64(), [-(2**63), -1, 0, 2**53, 2**53 + 1, 2**63 - 1]),
    "single": (pa.float32(), REALS),
    "double": (pa.float64(), REALS),
    "price": (pa.decimal128(9, 2), [Decimal(text) for text in ("-0.01", "0.00", "1.00", "1.01", "9999999.99")]),
    "wide": (pa.decimal128(38, 10), [Decimal(text) for text in ("-1e20", "0", "0.0000000001", "1.005", "1e27")]),
    "text": (pa.string(), ["", "a", "a'b", "a%", "a_", "a\\", "ab", "A", "é", "z\0", "\U0001f600", "\uffff"]),
    "raw": (pa.binary(), [b"", b"\0", b"a", b"\xff"]),
    "flag": (pa.bool_(), [False, True]),
    "day": (pa.date32(), [date(1, 1, 1), date(1969, 12, 31), date(2024, 10, 27), date(9999, 12, 31)]),
    "clock": (pa.time64("us"), [time(0), time(12, 0, 0, 1), time(23, 59, 59)]),
    "instant": (pa.timestamp("us", "UTC"), MOMENTS),
    "wall": (pa.timestamp("us"), [moment.replace(tzinfo=None) for moment in MOMENTS]),
    "part": (pa.string(), ["x", "y z", ""]),
}
MEMBERS = ["small", "double"]
OPERATORS = {"=": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


def random_rows(rng, keys):
    """Values come in runs, so that statistics can skip pages."""
    columns = {"id": pa.array(keys, pa.int64())}
    for name, (kind, values) in COLUMNS.items():
        runs = [rng.sample([*values, None], 2) for _ in range(12)]
        picked = [values[key % 3] if name == "part" else rng.choice(runs[key // 50]) for key in keys]
        columns[name] = pa.array(picked, kind)
    missing = pa.array([rng.random() < 0.2 for _ in keys])
    columns["nest"] = pa.StructArray.from_arrays([columns[name] for name in MEMBERS], MEMBERS, mask=missing)
    return pa.table(columns)


@pytest.fixture(scope="module", params=["cow", "mor"])
def table(request, tmp_path_factory):
    rng, path = random.Random(request.param), tmp_path_factory.mktemp("pushdown")
    options = {"hoodie.parquet.page.size": 64, "hoodie.compact.inline": False}
    parka.write_hudi(path, random_rows(rng, range(600)), "append", "id", None, "part", request.param, options=options)
    table = parka.HudiTable(path)
    table.upsert(random_rows(rng, rng.sample(range(600), 60)))
    table.delete("id < 9 AND part = 'x'")
    return table


@pytest.fixture
def narrowed(monkeypatch):
    """The columns and filter of each narrower scan that could be read."""
    calls, narrow = [], parka.Scan._narrow

    def spy(scan, columns, condition):
        calls.extend([(list(columns), condition)] if columns else [])
        return narrow(scan, columns, condition)

    monkeypatch.setattr(parka.Scan, "_narrow", spy)
    return calls


def random_subject(rng):
    name = rng.choice(list(COLUMNS))
    values = COLUMNS[name][1]
    if name == "price":
        values = [*values, Decimal("1.005"), 1]
    if name == "instant":
        values = [moment.astimezone(ZoneInfo(rng.choice(ZONES))) for moment in values]
    return name, name in MEMBERS and rng.random() < 0.3, rng.choices(values, k=3)


def duckdb_literal(value):
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    if isinstance(value, bytes):
        return f"unhex('{value.hex()}')"
    finite = not isinstance(value, float) or math.isfinite(value)
    return str(value) if isinstance(value, int | float | Decimal) and finite else f"'{value}'"


def duckdb_filter(rng, depth=2):
    if depth and rng.random() < 0.5:
        sides = (duckdb_filter(rng, depth - 1) for _ in range(2))
        return f"{rng.choice(['', '', 'NOT '])}({rng.choice([' AND ', ' OR ']).join(sides)})"
    name, nested, values = random_subject(rng)
    column, negation = f'{"nest." * nested}"{name}"', rng.choice(["", "NOT "])
    first, second, third = map(duckdb_literal, values)
    shapes = [
        *(f"{column} {operator} {first}" for operator in OPERATORS),
        f"{column} {negation}IN ({first}, {second}, {rng.choice([third, third, 'NULL'])})",
        f"{column} {negation}BETWEEN {first} AND {second}",
        f"{column} IS {negation}NULL",
        f"{column} IS {negation}DISTINCT FROM {first}",
    ]
    shapes += [f"text {negation}LIKE {first} || '%'"] * 2 * (name == "text")
    shapes += [f"CAST(instant AS DATE) = CAST({first} AS DATE)"] * (name == "instant")
    return rng.choice(shapes)


def polars_filter(rng, depth=2):
    if depth and rng.random() < 0.5:
        left, right = (polars_filter(rng, depth - 1) for _ in range(2))
        return rng.choice([left & right, left & right, left | right, ~(left & right), ~(left | right)])
    name, nested, values = random_subject(rng)
    column = pl.col("nest").struct.field(name) if nested else pl.col(name)
    if name == "instant":
        zone = rng.choice(["UTC"] * 4 + ZONES)
        column = column if zone == "UTC" else column.dt.convert_time_zone(zone)
        values = [pl.lit(value.astimezone(UTC)).dt.convert_time_zone(zone) for value in values]
    members = pl.from_arrow(pa.array([*rng.sample(COLUMNS[name][1], 2), None], COLUMNS[name][0]))
    shapes = [
        *(getattr(column, method)(values[0]) for method in OPERATORS.values()),
        column.is_between(
            *(value if name == "instant" else pl.lit(value) for value in values[:2]),
            rng.choice(["both", "left", "right", "none"]),
        ),
        column.is_null(),
        column.is_not_null(),
        column.ne_missing(values[0]),
    ]
    if name != "instant":
        shapes += [column.is_in(members.implode(), nulls_equal=equal) for equal in (False, False, True)]
    shapes += [column.str.starts_with(values[0])] * 3 if name == "text" else [column] * (name == "flag")
    chosen = rng.choice(shapes)
    return ~chosen if rng.random() < 0.25 else chosen


def test_duckdb_gives_the_same_rows(table, narrowed):
    rounds, sizes = soak_count(250, 3000), set()
    with duckdb.connect(config={"threads": 1}) as connection:
        table.register(connection, "pushed")
        connection.register("whole", table.read_snapshot().to_arrow())
        for seed in range(rounds):
            rng = random.Random(seed)
            connection.execute("SET TimeZone = ?", [rng.choice(ZONES)])
            condition = duckdb_filter(rng)
            wanted = connection.sql(f"SELECT id FROM whole WHERE {condition} ORDER BY id").fetchall()
            assert connection.sql(f"SELECT id FROM pushed WHERE {condition} ORDER BY id").fetchall() == wanted, (
                condition
            )
            sizes.add(len(wanted))
    assert len(sizes) > 50
    assert rounds / 3 < sum(condition is not None for _, condition in narrowed) < rounds


def test_polars_gives_the_same_rows(table, narrowed):
    rounds, sizes = soak_count(250, 3000), set()
    pushed, whole = parka.scan_polars(table), table.read_snapshot().to_polars()
    for seed in range(rounds):
        predicate = polars_filter(random.Random(seed))
        wanted = sorted(whole.filter(predicate)["id"])
        assert sorted(pushed.filter(predicate).select("id").collect()["id"]) == wanted, str(predicate)
        sizes.add(len(wanted))
    assert len(sizes) > 50
    assert rounds / 5 < sum(condition is not None for _, condition in narrowed) < rounds


def test_duckdb_pushes_what_it_can_and_applies_the_rest(table, narrowed):
    with duckdb.connect() as connection:
        table.register(connection, 'odd "name"')
        found = connection.sql('SELECT id FROM "odd ""name""" WHERE part = \'x\' AND id % 100 = 0').fetchall()
    assert found == [(300,)]
    assert narrowed[-1] == (["id"], "`part` = 'x'")


def test_polars_pushes_what_it_can_and_applies_the_rest(table, narrowed):
    frame = parka.scan_polars(table._uri)
    assert frame.filter(pl.col("part") == "x", pl.col("id") % 100 == 0).select("id").collect().rows() == [(300,)]
    assert narrowed[-1] == (["id", "part"], "`part` = 'x'")
    assert frame.select(pl.len()).collect().item() == 597
    assert frame.head(250).collect().shape == (250, len(table.schema))
    first = frame.head(250).collect().filter(pl.col("flag"))["id"]
    assert frame.head(250).filter(pl.col("flag")).collect()["id"].equals(first)


def test_any_scan_can_be_handed_over_and_stays_pinned(tmp_path):
    first = parka.write_hudi(tmp_path, pa.table({"id": [1, 2, 3], "n": [0, 0, 0]}), record_key="id")
    table = parka.HudiTable(tmp_path)
    table.upsert(pa.table({"id": [2, 3], "n": [1, 2]}))
    scans = {
        table.read_snapshot(columns=["id"], filter="n = 0 OR n = 2"): ("id", [3]),
        table.read_snapshot(first): ("n", [0, 0]),
        table.read_incremental(first, filter="n < 2"): ("n", [1]),
        table.read_incremental(first, deletes=True): ("n", [1, 2]),
    }
    table.delete("id > 0")
    for scan, (column, wanted) in scans.items():
        with duckdb.connect() as connection:
            scan.register(connection, "t")
            assert [
                value for (value,) in connection.sql(f"SELECT {column} FROM t WHERE id > 1 ORDER BY 1").fetchall()
            ] == wanted
        assert sorted(parka.scan_polars(scan).filter(pl.col("id") > 1).collect()[column]) == wanted


def test_the_row_estimate_decides_no_answer(table, monkeypatch):
    query = "SELECT count(*), sum(a.id), max(n) FROM (SELECT id, row_number() OVER () n FROM t) a JOIN t USING (id)"
    wanted = parka.sql(query, t=table.read_snapshot().to_arrow()).to_arrow()
    for estimate in (0, 1, 10**12):
        monkeypatch.setattr(parka.Scan, "_estimate_rows", lambda _, estimate=estimate: estimate)
        assert parka.sql(query, t=table).to_arrow() == wanted
