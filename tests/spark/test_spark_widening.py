"""Spark reads the old files and logs of a table whose inferred columns have widened, and writes to it afterwards."""

from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

import parka
from spark_judge import HUDI_DEFAULTS
from support import soak_cases

BIG = 2**53 + 1
FIRST = {
    "größe": 9,
    "big": BIG,
    "was double": 0.1,
    "scale": Decimal("1.5"),
    "day": None,
    "n": None,
    "s": {"a": 1, "b": None},
}
LATER = {"größe": 10.5, "big": 0.5, "was double": BIG, "scale": Decimal("0.125"), "day": date(2024, 1, 31), "n": 7}
FILTERS = [f"big = {BIG}", "was_double < 0.2", "scale > 1"]

pytestmark = pytest.mark.usefixtures("set_zone")


@pytest.mark.parametrize(
    ("table_type", "metadata"), soak_cases(1, ("cow", True), ("mor", True), ("mor", False), ("cow", False))
)
def test_spark_reads_and_writes_through_every_widening(spark, tmp_path, table_type, metadata):
    options = {"hoodie.metadata.enable": metadata, "hoodie.parquet.small.file.limit": 0}
    if metadata:
        options["hoodie.metadata.index.column.stats.enable"] = True
    layout = {"record_key": "id", "partition_by": "p", "table_type": table_type, "options": options}

    def upsert(*rows):
        parka.write_hudi(tmp_path, pa.Table.from_pylist(rows), **layout)

    def check(*conditions):
        for condition in ("true", *conditions):
            ours = table.read_snapshot(filter=condition.replace("`", "")).to_arrow().sort_by("id")
            theirs = spark.read(tmp_path, {"hoodie.metadata.enable": str(metadata).lower()}, where=condition)
            assert theirs.select(ours.column_names).sort_by("id").to_pylist() == ours.to_pylist() != [], condition

    upsert(*({"id": key, "p": key % 2} | FIRST for key in range(4)))
    upsert({"id": 0, "p": 0} | FIRST | {"größe": 8})
    table = parka.HudiTable(tmp_path)
    upsert({"id": 3, "p": 1} | FIRST | {name: LATER[name] for name in ("größe", "day", "n")})
    check("`größe` < 9.5", "`größe` > 10.25", "n = 7", "day IS NULL", "day > '2024-01-01'")
    upsert({"id": 4, "p": 0} | FIRST | LATER)
    assert table.schema.types[2:8] == [
        pa.float64(), pa.decimal128(17, 1), pa.decimal128(17, 1), pa.decimal128(4, 3), pa.date32(), pa.int64()
    ]  # fmt: skip
    check(*FILTERS)

    upsert({"id": 6, "p": 0} | FIRST | LATER | {"s": {"a": 1.5, "b": True}})
    check()

    # Spark's commit keeps neither the original names nor which types were inferred.
    changed = table.read_snapshot(filter="id = 4").to_arrow().set_column(0, "id", [[2]])
    spark.write(tmp_path, changed, HUDI_DEFAULTS if metadata else {})
    check()
    upsert({"id": 5, "p": 1} | FIRST | LATER | {"n": 7.5})
    assert table.read_snapshot(filter="id IN (1, 5)").to_arrow().sort_by("id")["big"].to_pylist() == [BIG, 0.5]
    check("n > 7", "n < 7.25")
