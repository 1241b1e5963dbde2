"""Spark reads and writes a table whose columns parka has changed."""

from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

import parka
from judged_table import assert_same_rows
from spark_judge import HUDI_DEFAULTS, WRITE
from support import soak_cases

ON_READ = {"hoodie.schema.on.read.enable": "true"}
POINT = pa.struct({"x": pa.int32(), "y": pa.string()})
SCHEMA = pa.schema(
    {"id": pa.int64(), "ts": pa.int64(), "fare": pa.int32(), "tip": pa.int64(), "at": POINT, "city": pa.string()}
)
LAYOUT = {WRITE + "recordkey.field": "id", WRITE + "partitionpath.field": "city", WRITE + "precombine.field": "ts"}


def trips(keys, ts):
    return [
        {"id": key, "ts": ts, "fare": key * 10, "tip": key, "at": {"x": key, "y": "y"}, "city": f"c{key % 2}"}
        for key in keys
    ]


def create(path, storage, options):
    table = parka.HudiTable.create(path, SCHEMA, "id", "ts", "city", table_type=storage, options=options)
    table.upsert(pa.Table.from_pylist(trips(range(6), 1), SCHEMA))
    table.upsert(pa.Table.from_pylist(trips([0], 2), SCHEMA))
    return table


def read(spark, table, path, options, **more):
    return spark.read(path, options, **more).select(table.schema.names).to_pylist()


@pytest.mark.parametrize(
    ("version", "storage"), soak_cases(2, (9, "cow"), (9, "mor"), (8, "mor"), (6, "cow"), (6, "mor"))
)
@pytest.mark.usefixtures("set_zone")
def test_spark_reads_and_writes_after_each_kind_of_change(request, tmp_path_factory, version, storage):
    spark, path = request.getfixturevalue("old_spark" if version == 6 else "spark"), tmp_path_factory.mktemp("altered")
    options = {"hoodie.table.version": version} | (ON_READ if version == 6 else {})
    table = create(path, storage, options | {"hoodie.metadata.index.column.stats.enable": version != 6})
    table.set_column_type("fare", "int64")  # Before there is a history.
    table.rename_column("fare", "price")
    table.drop_column("tip")
    table.add_column("tip", "int64", after="ts", comment="new")
    table.rename_column("at.x", "east")
    table.move_column("at.y", first=True)
    rows = {
        row["id"]: row | {"price": row.pop("fare"), "tip": None, "at": {"y": "y", "east": row["id"]}}
        for row in trips(range(6), 1)
    }
    rows = {key: {name: row[name] for name in table.schema.names} for key, row in rows.items()}
    rows[0]["ts"] = 2

    def check():
        assert_same_rows("parka", table.read_snapshot().to_arrow().to_pylist(), rows.values())
        assert_same_rows("Spark", read(spark, table, path, ON_READ, vectorized=False), rows.values())

    def check_refused():
        if version > 6:
            with pytest.raises(Exception, match=r"Read it with hoodie\.schema\.on\.read\.enable=true"):
                spark.read(path)

    check()
    check_refused()
    found = read(spark, table, path, ON_READ, vectorized=False, where="price = 30 AND tip IS NULL AND id > 1")
    assert found == [rows[3]]
    if version > 6:  # A table in the catalog has the option by itself.
        spark.session.conf.set("spark.sql.parquet.enableVectorizedReader", False)
        found = spark.sql(path, "SELECT id, price, tip FROM {table}")
        assert sorted(map(tuple, found)) == [(key, key * 10, None) for key in range(6)]

    # Spark's writers are not given the option.
    writing = HUDI_DEFAULTS | LAYOUT | {"hoodie.table.name": path.name, "hoodie.write.table.version": str(version)}
    writing |= {"hoodie.write.auto.upgrade": "false"}
    spark.write(
        path, pa.Table.from_pylist([rows.pop(1) | {"ts": 3}], table.schema), writing | {WRITE + "operation": "delete"}
    )
    rows[2] |= {"ts": 3, "tip": 7}
    spark.write(path, pa.Table.from_pylist([rows[2]], table.schema), writing)
    check()

    rows[3] |= {"ts": 4, "price": 33}
    table.upsert(pa.Table.from_pylist([rows[3]], table.schema))
    check_refused()
    if storage == "mor":
        compacting = writing | {"hoodie.compact.inline": "true", "hoodie.compact.inline.max.delta.commits": "1"}
        spark.write(path, pa.Table.from_pylist([rows[2]], table.schema), compacting)
        assert table.timeline()[-1].operation == "COMPACT" or "COMPACT" in {each.operation for each in table.timeline()}
    check()
    assert table.verify() == []


PROMOTIONS = [
    (pa.int32(), 7, ["int64", "float", "double", "decimal(12,2)", "string"]),
    (pa.int64(), 2**24 + 1, ["float", "double", "decimal(20,1)", "string"]),
    (pa.float32(), 0.1, ["double", "decimal(5,2)", "string"]),
    (pa.float64(), 1.005e7, ["decimal(9,1)", "string"]),
    (pa.decimal128(5, 2), Decimal("1.50"), ["decimal(9,2)", "decimal(7,4)", "string"]),
    (pa.date32(), date(2025, 2, 3), ["string"]),
    (pa.binary(), b"ok", ["string"]),
    (pa.string(), "2025-02-03", ["date", "binary"]),
    (pa.string(), "12.345", ["decimal(5,2)"]),
]


@pytest.mark.parametrize("storage", soak_cases(1, "cow", "mor"))
@pytest.mark.usefixtures("set_zone")
def test_spark_gives_parka_s_values_after_every_promotion(spark, tmp_path_factory, storage):
    path = tmp_path_factory.mktemp("promoted")
    cases = [(kind, value, target) for kind, value, targets in PROMOTIONS for target in targets]
    columns = {f"c{number}": pa.array([value] * 2, kind) for number, (kind, value, _) in enumerate(cases)}
    rows = pa.table({"id": [1, 2]} | columns)
    table = parka.HudiTable.create(path, rows.schema, "id", table_type=storage)
    table.upsert(rows)
    table.upsert(rows.slice(1))
    for number, (_, _, target) in enumerate(cases):
        table.set_column_type(f"c{number}", target)

    wanted = table.read_snapshot().to_arrow().to_pylist()
    for options in (ON_READ, {}):
        for vectorized in (True, False):
            assert_same_rows(f"Spark with {options}", read(spark, table, path, options, vectorized=vectorized), wanted)
