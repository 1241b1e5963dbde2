"""A table's rows go to a frame and back, and nothing changes: seeded random schemas, filled with edge values."""

import math
from decimal import Decimal
from random import Random
from uuid import UUID

import pyarrow as pa
import pytest

import parka
from support import soak_count

LONGS = [-(2**63), -1, 0, 2**53 + 1, 2**63 - 1]
REALS = [math.nan, math.inf, -0.0, 0.5]
# Times are bare numbers here, since Python has no objects for the far ones.
LEAVES = {
    pa.bool_(): [True, False],
    pa.int32(): [-(2**31), 2**24 + 1, 2**31 - 1],
    pa.int64(): LONGS,
    pa.float32(): REALS,
    pa.float64(): [*REALS, 5e-324],
    pa.decimal128(5, 2): [Decimal("0.00"), Decimal("-999.99")],
    pa.decimal128(38, 10): [Decimal("0E-10"), Decimal("1E-10"), Decimal(f"{'9' * 28}.{'9' * 10}")],
    pa.string(): ["", "nan", "None", "a\0é"],
    pa.binary(): [b"", b"\xff\0"],
    pa.binary(2): [b"\0\0", b"a\0"],
    pa.uuid(): [UUID(int=0).bytes, UUID(int=2**128 - 2).bytes],
    pa.date32(): [-719_163, -719_162, 0, 2_932_896, 2_932_897],
    pa.time64("us"): [0, 86_399_999_999],
    pa.timestamp("us"): LONGS,
    pa.timestamp("us", "UTC"): LONGS,
    pa.duration("us"): LONGS,
}


def random_column(rng, rows, null_share, depth=0):
    nulls = pa.array([rng.random() < null_share for _ in range(rows)], pa.bool_())
    shape = rng.choice(["list", "map", "struct", *["leaf"] * 4]) if depth < 3 else "leaf"
    if shape == "leaf":
        kind = rng.choice(list(LEAVES))
        values = rng.sample(LEAVES[kind], 2)
        return pa.array([None if null else rng.choice(values) for null in nulls.to_pylist()], kind)
    if shape == "struct":
        members = [random_column(rng, rows, null_share, depth + 1) for _ in range(rng.randint(1, 2))]
        return pa.StructArray.from_arrays(members, ["key", "value"][: len(members)], mask=nulls)

    sizes = [0 if null else rng.randint(0, 2) for null in nulls.to_pylist()]
    offsets = pa.array([sum(sizes[:row]) for row in range(rows + 1)], pa.int32())
    items = random_column(rng, sum(sizes), null_share, depth + 1)
    if shape == "list":
        return pa.ListArray.from_arrays(offsets, items, mask=nulls)
    keys = pa.array([key for size in sizes for key in ["b", ""][:size]], pa.string())
    return pa.MapArray.from_arrays(offsets, keys, items, mask=nulls)


def exact(scalar):
    """Tells NaN from null, and -0.0 from 0.0."""
    if not scalar.is_valid:
        return None
    if isinstance(scalar, pa.StructScalar):
        return [exact(member) for member in scalar.values()]
    if isinstance(scalar, pa.ListScalar):
        return [exact(item) for item in scalar.values]
    return scalar.value if pa.types.is_temporal(scalar.type) else repr(scalar.as_py())


def contents(rows):
    return sorted(([exact(column[row]) for column in rows.columns] for row in range(len(rows))), key=lambda row: row[0])


@pytest.mark.parametrize("seed", range(soak_count(20, 2000)))
def test_an_upsert_of_the_tables_own_frame_changes_nothing(tmp_path, seed):
    rng = Random(seed)
    rows = rng.choice([1, 8])
    columns = {f"c{number}": random_column(rng, rows, rng.choice([0, 0.3, 0.3, 1])) for number in range(12)}
    data = pa.table({"id": range(rows), **columns})
    table = parka.HudiTable.create(tmp_path, data.schema, "id", table_type=rng.choice(["cow", "mor"]))
    table.append(data)
    schema = table.schema

    for to_frame in (parka.Scan.to_pandas, parka.Scan.to_polars, parka.scan_polars):
        assert table.upsert(to_frame(table.read_snapshot())).num_updates == rows
        assert table.schema == schema
        assert contents(table.read_snapshot().to_arrow()) == contents(data), to_frame.__name__
        assert table.upsert(to_frame(table.read_snapshot(filter="id < 0"))).num_updates == 0


def test_pandas_gets_numpys_types_where_those_are_exact(tmp_path):
    columns = {"whole": [1, 2], "gap": [1, None], "real": [0.5, None], "nan": [math.nan, None], "list": [[1], None]}
    parka.write_hudi(tmp_path, pa.table(columns), mode="append")
    scan = parka.HudiTable(tmp_path).read_snapshot()
    wanted = ["int64", "Int64", "float64", "double[pyarrow]", "list<element: int64>[pyarrow]"]
    assert list(map(str, scan.to_pandas().dtypes)) == wanted
    assert scan.to_pandas(integer_object_nulls=True)["gap"].tolist() == [1, None]
