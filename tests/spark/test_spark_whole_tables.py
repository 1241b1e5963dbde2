"""Spark reads and then writes tables that parka constrained, cloned, replaced or set aside, and their vectors."""

import warnings

import pyarrow as pa

import parka
from spark_judge import HUDI_DEFAULTS


def rides(*ids):
    return pa.table({"id": ids, "fare": [10 * key for key in ids], "city": [("oslo", "rome")[key % 2] for key in ids]})


def assert_both_read(spark, path, *names):
    ours = parka.HudiTable(path).read_snapshot().to_arrow().select(names).sort_by("id").to_pylist()
    assert spark.read(path).select(names).sort_by("id").to_pylist() == ours
    return [tuple(row.values()) for row in ours]


def test_a_table_goes_through_each_change_and_spark_follows(spark, tmp_path):
    path = tmp_path / "changed"
    schema = rides(0).schema.set(1, pa.field("fare", pa.int64(), nullable=False))
    table = parka.HudiTable.create(tmp_path / "source", schema, "id", partition_by="city")
    table.upsert(rides(1, 2))
    table.add_constraint("paid", "fare > 0 AND city <> 'å=\\'")
    table = table.clone(path, table_type="mor")
    table.drop_not_null("fare")

    spark.write(path, rides(0, 3).set_column(1, "fare", pa.array([0, None])), HUDI_DEFAULTS)
    assert assert_both_read(spark, path, "id", "fare") == [(0, 0), (1, 10), (2, 20), (3, None)]
    assert table.constraints == {"paid": "fare > 0 AND city <> 'å=\\'"}
    assert [(finding.kind, finding.items) for finding in table.verify()] == [("broken_constraint", ["0"])]

    renamed = rides(4, 5).rename_columns(["id", "price", "city"])
    parka.replace_hudi(
        path, renamed, "id", partition_by="city", table_type="mor", options={"parka.not.null.price": True}
    )
    spark.write(path, renamed.slice(0, 1).set_column(1, "price", pa.array([1])), HUDI_DEFAULTS)
    assert assert_both_read(spark, path, "id", "price") == [(4, 1), (5, 50)]

    with warnings.catch_warnings(action="ignore"):
        table.clone(path, partition_by=[], table_type="cow", replace=True)
    spark.write(path, rides(6).rename_columns(["id", "price", "city"]), HUDI_DEFAULTS)
    assert assert_both_read(spark, path, "id", "price") == [(4, 1), (5, 50), (6, 60)]
    assert (table.describe()["not_null"], table.verify()) == (["price"], [])

    assert len(assert_both_read(spark, table.drop(), "id")) == 3
    assert not path.exists()


def test_vectors_go_both_ways(spark, tmp_path):
    kinds = {"f": pa.float32(), "d": pa.float64(), "b": pa.int8()}
    columns = {name: pa.array([[1, -2], None], pa.list_(kind, 2)) for name, kind in kinds.items()}
    rows = pa.table({"id": [1, 2], **columns})
    path = tmp_path / "vectors"
    parka.write_hudi(path, rows, record_key="id", table_type="mor")
    parka.write_hudi(path, rows.set_column(0, "id", pa.array([2, 3])))

    values = "array(float(0.5), float(4)), array(0.25D, 4D), array(-128Y, 127Y)"
    spark.sql(path, f"INSERT INTO {{table}} VALUES (4, {values})", HUDI_DEFAULTS)
    assert assert_both_read(spark, path, "id", *kinds) == [
        (1, [1, -2], [1, -2], [1, -2]),
        (2, [1, -2], [1, -2], [1, -2]),
        (3, None, None, None),
        (4, [0.5, 4], [0.25, 4], [-128, 127]),
    ]
    assert parka.HudiTable(path).schema == rows.schema
