"""What a delete does to the rows of its key that come after it. A negative number here deletes with that ordering."""

import pyarrow as pa
import pytest
from rowsets import FLAG, values

import parka

SWEEP = None  # A delete with no ordering value.


def events(orders, key=1):
    ts = pa.array([order and abs(order) for order in orders], pa.int64())
    return pa.table({"id": [key] * len(orders), "ts": ts, FLAG: [order is SWEEP or order < 0 for order in orders]})


def loaded(folder, table_type):
    table = parka.HudiTable.create(folder, events([5]).drop_columns(FLAG).schema, "id", "ts", table_type=table_type)
    table.upsert(events([5]))
    return table


@pytest.mark.parametrize("table_type", ["cow", "mor"])
@pytest.mark.parametrize(
    ("commits", "in_cow", "in_mor"),
    [
        ([[-9], [7]], [7], []),
        ([[-9], [9]], [9], [9]),
        ([[-6], [-9], [7]], [7], []),
        ([[-9], [-6], [7]], [7], []),
        ([[-4], [3]], [5], [5]),
        ([[SWEEP], [3]], [3], [3]),
        ([[8], [SWEEP], [3], [4]], [4], [4]),
        ([[-9], [SWEEP], [3]], [3], [3]),
        ([[-9, 7]], [], []),
        ([[SWEEP, 3]], [3], [3]),
        ([[9, SWEEP]], [], []),
        ([[SWEEP, -4]], [], []),
        ([[SWEEP, -9, 7]], [], []),
        ([[SWEEP, -9], [7]], [7], [7]),
    ],
    ids=str,
)
def test_what_is_left(tmp_path, table_type, commits, in_cow, in_mor):
    table = loaded(tmp_path, table_type)
    for orders in commits:
        table.upsert(events(orders))
    assert values(table.read_snapshot(), "ts") == (in_mor if table_type == "mor" else in_cow)


def test_a_tombstone_ends_when_its_base_file_is_rewritten(tmp_path):
    table = loaded(tmp_path, "mor")
    table.upsert(events([5], key=2))
    table.upsert(events([-9]))
    assert table.upsert(events([7])).num_late == 1
    table.upsert(events([SWEEP, 3], key=2))  # A log would fold to the old row, so this writes a base file.
    assert [piece.log_files for piece in table.file_slices()] == [[]]
    assert table.upsert(events([7])).num_inserts == 1
    assert values(table.read_snapshot(), "id", "ts") == [(1, 7), (2, 3)]
