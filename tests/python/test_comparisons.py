"""Each type of column against each kind of value: the comparison finds its row, or is an error that deletes nothing."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest

import parka

TOKEN = UUID("0190de80-0000-4bbc-a80e-efda686b910f")
NUMBERS = ["7", "7.0", "'7'"]
# A column's type, its two values, and the literals that equal the first.
COLUMNS = {
    "flag": (pa.bool_(), [True, False], ["TRUE"]),
    "whole": (pa.int64(), [7, 8], NUMBERS),
    "real": (pa.float64(), [7, 8], NUMBERS),
    "exact": (pa.decimal128(5, 2), [Decimal(7), Decimal(8)], NUMBERS),
    "day": (pa.date32(), [date(2024, 1, 2), date(2024, 1, 3)], ["DATE '2024-01-02'", "'2024-01-02'"]),
    "moment": (
        pa.timestamp("us", "UTC"),
        [datetime(2024, 1, 2, tzinfo=UTC), datetime(2024, 1, 3, tzinfo=UTC)],
        ["DATE '2024-01-02'", "'2024-01-02'"],
    ),
    "clock": (pa.time64("us"), [time(1, 2), time(3)], ["TIME '01:02:00'"]),
    "wait": (pa.duration("us"), [timedelta(seconds=7), timedelta(0)], ["INTERVAL 'PT7S'", "'PT7S'"]),
    "token": (
        pa.uuid(),
        [TOKEN.bytes, bytes(16)],
        [f"'{TOKEN}'", f"UUID '{TOKEN}'", f"X'{TOKEN.hex}'", f"'{TOKEN.hex}'"],
    ),
    "digest": (
        pa.binary(16),
        [TOKEN.bytes, bytes(16)],
        [f"'{TOKEN}'", f"UUID '{TOKEN}'", f"X'{TOKEN.hex}'", f"'{TOKEN.hex}'"],
    ),
    "tags": (pa.list_(pa.int64()), [[7], [8]], []),
}
LITERALS = sorted({literal for _, _, literals in COLUMNS.values() for literal in literals} | {"'word'"})


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    columns = {name: pa.array(values, kind) for name, (kind, values, _) in COLUMNS.items()}
    path = tmp_path_factory.mktemp("t")
    parka.write_hudi(path, pa.table({"id": [0, 1], "blob": [TOKEN.bytes, b"word"], **columns}), record_key="id")
    return parka.HudiTable(path)


def ids(rows):
    return rows.to_arrow()["id"].to_pylist()


@pytest.mark.parametrize("name", COLUMNS)
def test_every_literal(table, name):
    for literal in LITERALS:
        if literal in COLUMNS[name][2]:
            assert ids(table.read_snapshot(filter=f"{name} = {literal}")) == [0]
            assert ids(table.read_snapshot(filter=f"{name} NOT IN ({literal}, {literal})")) == [1]
        else:
            with pytest.raises(parka.BadInputError, match=f"column '{name}'"):
                table.delete(f"{name} != {literal}")


@pytest.mark.parametrize("pair", ["wait = whole", "token = blob", "day = whole", "flag = whole", "clock = wait"])
def test_columns_of_different_meanings(table, pair):
    with pytest.raises(parka.BadInputError, match="cannot be compared"):
        table.read_snapshot(filter=pair)


def test_text_against_bytes(table):
    assert ids(table.read_snapshot(filter="blob = 'word'")) == [1]
    assert ids(parka.sql("SELECT id FROM t WHERE blob = 'word'", t=table)) == [1]
    assert ids(table.read_snapshot(filter=[("blob", "=", TOKEN)])) == [0]
    for text in (TOKEN, TOKEN.hex, "776f7264"):
        with pytest.raises(parka.BadInputError, match="does not say which bytes"):
            table.delete(f"blob != '{text}'")


@pytest.mark.parametrize(
    "condition",
    [
        "token != 7",
        "token != 'word'",
        "wait != 7",
        "day != 7",
        "tags != 7",
        "digest != 'word'",
        f"blob NOT IN ('{TOKEN}')",
    ],
)
def test_sql_refuses_too(table, condition):
    with pytest.raises(parka.BadInputError):
        parka.sql(f"DELETE FROM t WHERE {condition}", t=table)
    assert ids(table.read_snapshot()) == [0, 1]


def test_in_sql_a_word_beside_a_number_is_null_as_in_spark(table):
    parka.sql("DELETE FROM t WHERE whole != 'word' OR whole = 'word'", t=table)
    assert ids(table.read_snapshot()) == [0, 1]
