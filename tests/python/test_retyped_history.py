"""A file from before changes of a column's type gives what those changes made of its values, or a named error."""

from decimal import Decimal

import pyarrow as pa
import pytest
from rowsets import values

import parka

LAYOUTS = pytest.mark.parametrize("layout", [{}, {"cdc": True}, {"table_type": "mor"}], ids=["cow", "cdc", "mor"])


def rows(*held):
    return pa.table({"id": [1, 2], "a": pa.array(*held)})


def create(path, first, **layout):
    table = parka.HudiTable.create(path, first.schema, "id", **layout)
    table.upsert(first)
    return table


def changes(scan, column):
    found = scan.to_arrow().to_pylist()
    return [row[side][column] for row in found for side in ("before", "after") if row[side] and row[side]["id"] == 1]


@LAYOUTS
@pytest.mark.parametrize("member", [False, True])
@pytest.mark.parametrize(
    ("first", "middle", "last"),
    [
        (pa.array([1, 2], pa.int32()), pa.array([3.0, 4.0]), pa.string()),
        (pa.array([1, 2], pa.int32()), pa.array(["2020-01-01"] * 2), pa.date32()),
        (pa.array(["1.5", "2"]), pa.array([Decimal("3.25")] * 2), pa.string()),
    ],
    ids=["double", "date", "back"],
)
def test_a_change_query_does_not_skip_a_type(tmp_path, layout, member, first, middle, last):
    def wrapped(held):
        return rows(pa.StructArray.from_arrays([held], ["x"]) if member else held)

    table = create(tmp_path, wrapped(first), **layout)
    start = table.latest_commit()
    table.set_column_type("a.x" if member else "a", middle.type)
    table.rename_column("a", "b")
    table.upsert(wrapped(middle).rename_columns(["id", "b"]))
    table.compact()
    renewed = table.latest_commit()
    table.set_column_type("b.x" if member else "b", last)
    table.delete_keys([1])

    for query in (table.read_cdc, lambda: table.read_replaced(start)):
        with pytest.raises(parka.UnsupportedError, match=r"'b(\.x)?' is \w+ in files from before the change of type"):
            query().to_arrow()
    with pytest.raises(parka.UnsupportedError, match="before the change of type"):
        table.read(
            {
                "hoodie.datasource.query.type": "incremental",
                "hoodie.datasource.read.begin.instanttime": "0",
                "hoodie.datasource.read.end.instanttime": start.completion_time,
            }
        ).to_arrow()
    assert changes(table.read_cdc(columns=["id"]), "id") == [1] * 4
    assert len(changes(table.read_cdc(None, renewed), "b")) == 3
    assert changes(table.read_cdc(renewed), "b") == values(table.read_replaced(renewed), "b")


@LAYOUTS
def test_a_type_that_changes_no_value_is_skipped(tmp_path, layout):
    table = create(tmp_path, rows([1, 2], pa.int32()), **layout)
    table.set_column_type("a", pa.int64())
    table.upsert(rows([3, 4]))
    table.set_column_type("a", pa.string())
    assert changes(table.read_cdc(), "a") == ["1", "1", "3"]


def test_a_write_does_not_bring_back_lost_digits(tmp_path):
    table = create(tmp_path, rows([2**24 + 1, 2]))
    table.set_column_type("a", pa.float32())
    wider = pa.table({"id": [3], "a": [0.1]})
    with pytest.raises(parka.UnsupportedError, match="still int64 in older files"):
        table.upsert(wider)

    table.cluster(sort_by="id")
    table.upsert(wider)
    assert sorted(values(table.read_snapshot(), "a")) == [0.1, 2, 2**24]


def test_a_write_gives_a_converted_decimal_more_digits(tmp_path):
    table = create(tmp_path, rows([1.256, 2]))
    table.set_column_type("a", pa.decimal128(4, 2))
    table.append(pa.table({"id": [3], "a": [Decimal("12345.67")]}))
    assert sorted(map(str, values(table.read_snapshot(), "a"))) == ["1.26", "12345.67", "2.00"]


@LAYOUTS
@pytest.mark.parametrize("by_way_of_a_drop", [False, True])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (rows(["7", "8"]), rows([5, 6])),
        (rows([1, 2], pa.int32()), rows([5, 6], pa.date32())),
        (rows(["x", "y"]), rows([5, 6], pa.date32())),
        (rows([{"x": 1}] * 2), rows([[5], [6]])),
    ],
    ids=["number", "relabelled", "misfit", "nested"],
)
def test_changes_across_an_overwrite_that_retypes(tmp_path, layout, by_way_of_a_drop, old, new):
    table = create(tmp_path, old, **layout)
    table.upsert(old)
    if by_way_of_a_drop:
        table.overwrite(old.select(["id"]), replace_schema=True)
    start = table.upsert(new) if by_way_of_a_drop else table.overwrite(new, replace_schema=True)
    table.delete_keys([1])

    with pytest.raises(parka.UnsupportedError, match="ends before that change"):
        table.read_cdc().to_arrow()
    assert set(changes(table.read_cdc(columns=["id"]), "id")) == {1}
    assert changes(table.read_cdc(start), "a") == new["a"].to_pylist()[:1]
    table.erase("id = 2")
    assert values(table.read_snapshot(), "id") == []
