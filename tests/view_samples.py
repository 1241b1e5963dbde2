"""Published tables whose values are hard on a view's types, statistics and partition values."""

import math
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
from upkeep import BY_HAND, NO_PACKING

import parka
from view_readers import Condition

# For each column: its type, and three rising values.
TYPES = {
    "flag": (pa.bool_(), [False, False, True]),
    "small": (pa.int32(), [-(2**31), 0, 2**31 - 1]),
    "large": (pa.int64(), [-(2**63) + 1, 2**53 + 1, 2**63 - 1]),
    "single": (pa.float32(), [-1.5, 0.10000000149011612, math.inf]),
    "fraction": (pa.float64(), [-1e300, 0.1, 1e22]),
    "price": (pa.decimal128(5, 2), [Decimal("-999.99"), Decimal("0.01"), Decimal("999.99")]),
    "wide": (pa.decimal128(38, 10), [Decimal(f"{n}.0000000001") for n in (-(10**27), 0, 10**27)]),
    "born": (pa.date32(), [date(1900, 1, 1), date(1969, 12, 31), date(9999, 12, 31)]),
    "seen": (pa.timestamp("us", "UTC"), [datetime(year, 1, 1, 0, 0, 0, 1000, UTC) for year in (1969, 2024, 2200)]),
    "wall": (pa.timestamp("us"), [datetime(year, 1, 1, 0, 0, 0, 1500) for year in (1969, 2024, 2200)]),
    "note": (pa.string(), ["", 'a"\n' + "é" * 200, "\U0001f600" * 100]),
    "blob": (pa.binary(), [b"", b"\0\1\0", b"\xff" * 100]),
    "tags": (pa.list_(pa.string()), [[], ["a", None], ["b"]]),
    "point": (pa.struct({"x": pa.int32(), "y": pa.list_(pa.int64())}), [{"x": n, "y": [n]} for n in range(3)]),
    "counts": (pa.map_(pa.string(), pa.int32()), [[], [("a", None)], [("a", 1), ("b", 2)]]),
}
PARTITION_VALUES = {
    "text": (pa.string(), ["a b", "50%", "%41", "a+b", "x=y", "12:30", "é", "a/b", "null", None]),
    "empty": (pa.string(), ["", None, "a"]),
    "default": (pa.string(), ["__HIVE_DEFAULT_PARTITION__", "a"]),
    "number": (pa.int64(), [-(2**62), 0, None]),
    "day": (pa.date32(), [date(1969, 12, 31), date(2024, 2, 29), None]),
    "flag": (pa.bool_(), [True, False, None]),
    "price": (pa.decimal128(5, 2), [Decimal("-1.50"), Decimal("0.00"), None]),
}


def _published(folder, schema, table_type, partition_by, catalog):
    table = parka.HudiTable.create(folder, schema, "id", None, partition_by, table_type, options=BY_HAND | NO_PACKING)
    table.publish(["iceberg", "delta"], **catalog)
    return table


def table_of_all_types(folder, table_type, **catalog):
    """Gives its rows, and conditions that a wrong bound would make a reader miss. Each row starts in a file of its own,
    and so is that file's bounds."""
    schema = pa.schema({"id": pa.int64()} | {name: kind for name, (kind, _) in TYPES.items()})
    rows = [{"id": n} | {name: values[n] for name, (_, values) in TYPES.items()} for n in range(3)]
    table = _published(folder, schema, table_type, None, catalog)
    for n, row in enumerate(rows):
        table.upsert(pa.Table.from_pylist([row, row | {"id": n + 10}], schema))
    changed = [rows[1] | {"id": 11}, {"id": 12}]
    table.upsert(pa.Table.from_pylist(changed, schema))
    table.delete_keys([10])

    flat = {name: values for name, (kind, values) in TYPES.items() if not pa.types.is_nested(kind) and name != "blob"}
    conditions = [Condition(name, "=", value) for name, values in flat.items() for value in values if value != math.inf]
    return rows + changed, [*conditions, Condition("small"), Condition("note")]


def table_of_partitions(folder, kind, table_type="mor", **catalog):
    """Gives its rows, and a condition for each partition."""
    column_type, values = PARTITION_VALUES[kind]
    schema = pa.schema({"id": pa.int64(), "part": column_type, "n": pa.int64()})
    rows = [{"id": n, "part": value, "n": 0} for n, value in enumerate(values * 2)]
    table = _published(folder, schema, table_type, "part", catalog)
    table.upsert(pa.Table.from_pylist(rows[::-1][:1], schema))
    table.upsert(pa.Table.from_pylist(rows, schema))
    rows[: len(values)] = [row | {"n": 1} for row in rows[: len(values)]]
    table.upsert(pa.Table.from_pylist(rows[: len(values)], schema))
    return rows, [Condition("part", "=", value) for value in values]
