"""Writes may add columns and widen types. Anything else is refused, with the column's name."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from rowsets import assert_same_rows, changes, values

import parka
from support import files_under

table_kinds = pytest.mark.parametrize("kind", ["cow", "parquet", "avro"])
INT, LONG, TEXT = pa.int32(), pa.int64(), pa.string()


def rows(ids, kind, value):
    return pa.table({"id": ids, "x": pa.array([value] * len(ids), kind)})


def created(folder, kind, data, **layout):
    """`kind` is "cow", or the log format of a merge-on-read table."""
    options = {"hoodie.parquet.small.file.limit": 0} | (
        {} if kind == "cow" else {"hoodie.logfile.data.block.format": kind}
    )
    layout = {"record_key": "id", "table_type": "cow" if kind == "cow" else "mor", "cdc": True, **layout}
    parka.write_hudi(folder, data, options=options, **layout)
    return parka.HudiTable(folder)


@table_kinds
@pytest.mark.parametrize(
    ("narrow", "old", "wide", "new", "widened"),
    [
        (INT, -7, LONG, 2**40, -7),
        (INT, -7, pa.float64(), 0.5, -7.0),
        (pa.float32(), 1.5, pa.float64(), 1e300, 1.5),
        (pa.decimal128(5, 2), Decimal("-1.25"), pa.decimal128(30, 4), Decimal("1e20"), Decimal("-1.25")),
        (pa.list_(INT), [1, None], pa.list_(LONG), [2**40], [1, None]),
        (pa.map_(TEXT, INT), [("k", 1)], pa.map_(TEXT, LONG), [("k", 2**40)], [("k", 1)]),
        (pa.struct({"a": INT}), {"a": 1}, pa.struct({"a": LONG, "b": TEXT}), {"a": 2, "b": "b"}, {"a": 1, "b": None}),
        (
            pa.list_(pa.struct({"a": INT})),
            [{"a": 1}],
            pa.list_(pa.struct({"a": INT, "b": pa.list_(INT)})),
            [{"a": 2, "b": [3]}],
            [{"a": 1, "b": None}],
        ),
    ],
    ids=str,
)
def test_types_widen(tmp_path, kind, narrow, old, wide, new, widened):
    table = created(tmp_path, kind, rows([1, 2, 3], narrow, old))
    before = table.upsert(rows([2], narrow, old))
    table.upsert(rows([3, 4], wide, new))
    table.upsert(rows([5], narrow, old) if narrow.num_fields == 0 else rows([5], wide, widened))
    assert table.schema.field("x").type == wide
    assert values(table.read_snapshot(), "id", "x") == [(1, widened), (2, widened), (3, new), (4, new), (5, widened)]
    assert ("u", widened, new) in changes(table.read_cdc(), "x")
    assert table.read_snapshot(before).schema.field("x").type == narrow
    assert values(table.read_snapshot(before), "x") == [old] * 3


@table_kinds
def test_a_new_column_is_null_in_older_rows(tmp_path, kind):
    table = created(tmp_path, kind, rows([1, 2], INT, 7))
    schema = pa.schema([pa.field("y", TEXT, nullable=False), ("x", INT), ("ID", LONG)])
    table.upsert(pa.table({"y": ["new"], "x": [8], "ID": [2]}, schema))
    assert (table.schema.names, table.schema.field("y").nullable) == (["id", "x", "y"], True)
    assert_same_rows(table.read_snapshot(), [{"id": 1, "x": 7, "y": None}, {"id": 2, "x": 8, "y": "new"}])
    assert values(table.read_snapshot(filter="y IS NULL"), "id") == [1]


@table_kinds
def test_a_key_widens_and_the_ordering_keeps_its_type(tmp_path, kind):
    def events(width, ids, ts, deleted):
        return pa.table({"id": pa.array(ids, width), "ts": pa.array(ts, width), "_hoodie_is_deleted": deleted})

    table = created(
        tmp_path,
        kind,
        events(INT, [1, 2, 3], [5] * 3, [False] * 3).drop_columns("_hoodie_is_deleted"),
        ordering_fields="ts",
    )
    table.upsert(events(INT, [2, 3], [6, 6], [False, True]))
    commit = table.upsert(events(LONG, [1, 2, 2**40], [9, 5, 1], [False] * 3))
    assert (commit.num_inserts, commit.num_updates, commit.num_late) == (1, 1, 1)
    assert sorted(values(table.read_snapshot(), "id", "ts")) == [(1, 9), (2, 6), (2**40, 1)]
    assert table.schema.types == [LONG, INT]


@table_kinds
def test_an_integer_key_does_not_become_a_double_and_lose_its_spelling(tmp_path, kind):
    table = created(tmp_path, kind, pa.table({"id": pa.array([1], INT), "x": [1]}))
    assert table.upsert(pa.table({"id": [1.0], "x": [2]})).num_updates == 1
    assert values(table.read_snapshot(meta=True), "_hoodie_record_key", "x") == [("1", 2)]


@pytest.mark.parametrize(
    ("stored", "old", "given", "new", "column"),
    [
        (LONG, 1, TEXT, "one", "'x'"),
        (TEXT, "one", LONG, 1, "'x'"),
        (LONG, 1, pa.bool_(), True, "'x'"),
        (pa.date32(), date(2024, 1, 1), LONG, 1, "'x'"),
        (pa.timestamp("us"), datetime(2024, 1, 1), pa.timestamp("us", "UTC"), datetime(2024, 1, 1, tzinfo=UTC), "'x'"),
        (LONG, 1, pa.list_(LONG), [1], "'x'"),
        (pa.list_(LONG), [1], pa.list_(TEXT), ["one"], "'x"),
        (pa.map_(TEXT, LONG), [], pa.struct({"k": TEXT}), {"k": "one"}, "'x.k'"),
        (pa.struct({"a": LONG}), {"a": 1}, pa.struct({"a": TEXT}), {"a": "one"}, "'x.a'"),
        (pa.struct({"a": LONG, "b": LONG}), {"a": 1}, pa.struct({"a": LONG}), {"a": 1}, "'x.b'"),
    ],
    ids=str,
)
@pytest.mark.parametrize("write", ["upsert", "append"])
def test_other_changes_are_refused(tmp_path, write, stored, old, given, new, column):
    table = created(tmp_path, "cow", rows([1], stored, old))
    schema, files = table.schema, files_under(tmp_path)
    with pytest.raises(parka.SchemaMismatchError, match=column):
        getattr(table, write)(rows([2], given, new).append_column("added", [[1]]))
    assert (table.schema, files_under(tmp_path)) == (schema, files)


def test_a_missing_column_is_refused_unless_nulls_are_asked_for(tmp_path):
    table = created(tmp_path, "cow", rows([1, 2], INT, 7))
    with pytest.raises(parka.SchemaMismatchError, match="'x'"):
        table.upsert(pa.table({"id": [2]}))
    parka.HudiTable(tmp_path, {"hoodie.write.set.null.for.missing.columns": True}).upsert(pa.table({"id": [2]}))
    assert values(table.read_snapshot(), "id", "x") == [(1, 7), (2, None)]


def test_a_value_that_the_column_cannot_hold_exactly_is_refused(tmp_path):
    table = parka.HudiTable.create(tmp_path, rows([1], LONG, 7).schema, "id")
    table.upsert(rows([1], LONG, 7))
    table.upsert(rows([2], pa.float64(), 8.0))
    with pytest.raises(parka.BadInputError, match=r"'x'.*8\.5"):
        table.upsert(rows([3], pa.float64(), 8.5))
    assert (table.schema.field("x").type, values(table.read_snapshot(), "x")) == (LONG, [7, 8])


def test_a_delete_of_keyless_rows_outlasts_a_new_column(tmp_path):
    parka.write_hudi(tmp_path, rows([1, 2], INT, 1), mode="append")
    table = parka.HudiTable(tmp_path)
    doomed = table.read_snapshot(filter="id = 1", meta=True).to_arrow()

    def batches():
        yield from doomed.to_batches()
        parka.HudiTable(tmp_path).append(rows([3], INT, 1).append_column("y", pa.array(["new"])))

    assert table.delete_keys(pa.RecordBatchReader.from_batches(doomed.schema, batches())).num_deletes == 1
    assert values(table.read_snapshot(), "id") == [2, 3]
