"""Spark reads, writes and compacts beside parka's partial logs, and shares file groups with it without blocking."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

import parka
from judged_table import LOG_FORMAT, assert_same_rows
from spark_judge import HUDI_DEFAULTS, QUERY_TYPE
from support import soak_cases
from test_spark_defaults import wait_for_instant

SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "ts": pa.int64(),
        "n": pa.int32(),
        "tip": pa.decimal128(9, 2),
        "day": pa.date32(),
        "stop": pa.struct({"name": pa.string()}),
        "city": pa.string(),
    }
)
PER_PARTITION = {"hoodie.index.type": "SIMPLE"}
NON_BLOCKING = {
    "hoodie.bucket.index.num.buckets": 1,
    "hoodie.write.concurrency.mode": "NON_BLOCKING_CONCURRENCY_CONTROL",
}

pytestmark = pytest.mark.usefixtures("set_zone")


def whole(key, ts=1):
    values = {"n": key + ts, "tip": Decimal(f"{key}.25"), "day": date(2025, 1, ts), "stop": {"name": f"s{key}"}}
    return {"id": key, "ts": ts, **values, "city": "lima"}


class Shared:
    def __init__(self, spark, path, options, ordering="ts"):
        self.spark, self.path, self.rows = spark, path, {}
        self.table = parka.HudiTable.create(path, SCHEMA, "id", ordering, "city", "mor", options=options)

    def note(self, rows):
        for row in rows:
            self.rows[row["id"]] = self.rows.get(row["id"], {}) | row
        return pa.Table.from_pylist(rows, pa.schema([field for field in SCHEMA if field.name in rows[0]]))

    def change(self, keys, **values):
        return self.table.upsert(self.note([{"id": key, "city": "lima"} | values for key in keys]), partial=True)

    def check(self, where="true", keys=None):
        wanted = [self.rows[key] for key in keys or self.rows]
        found = self.spark.read(self.path, where=where).select(SCHEMA.names)
        assert_same_rows(f"Spark where {where}", found.to_pylist(), wanted)
        assert_same_rows("parka", self.table.read_snapshot(filter=where).to_arrow().to_pylist(), wanted)

    def spark_compact(self):
        options = HUDI_DEFAULTS | {"hoodie.compact.inline.max.delta.commits": "1"}
        assert self.spark.sql(self.path, "CALL run_compaction(table => '{table}', op => 'run')", options)
        assert not any(each.log_files for each in self.table.file_slices())


@pytest.mark.parametrize(
    ("options", "ordering"),
    soak_cases(
        1,
        (PER_PARTITION, "ts"),
        (PER_PARTITION | {LOG_FORMAT: "avro"}, None),
        ({"hoodie.bucket.index.num.buckets": 1}, "ts"),
        ({}, "ts"),
    ),
)
def test_spark_reads_and_writes_after_partial_upserts(spark, tmp_path_factory, options, ordering):
    shared = Shared(spark, tmp_path_factory.mktemp("partial"), options, ordering)
    shared.table.upsert(shared.note([whole(key) for key in range(6)]))
    shared.change([0, 1], n=-50, tip=None)
    shared.change([1, 2], ts=2, stop={"name": "new"}, day=date(2030, 1, 1))
    shared.table.delete_keys([5])
    del shared.rows[5]
    shared.check()
    shared.check("n = -50 AND day = '2030-01-01'", [1])

    shared.table.compact(logs=True)
    spark.write(shared.path, shared.note([whole(2, 3)]), HUDI_DEFAULTS)
    shared.check("n = -50 AND day = '2030-01-01'", [1])
    if options:  # With the default index the logs are whole.
        assert "column_stats" not in [index.name for index in shared.table.indexes()]
    shared.change([2, 3], tip=Decimal("0.50"))
    shared.check()
    shared.spark_compact()
    shared.check()
    assert shared.table.verify() == []


def test_sparks_cdc_query_gives_whole_rows(spark, tmp_path_factory):
    shared = Shared(spark, tmp_path_factory.mktemp("partial"), PER_PARTITION | {"hoodie.table.cdc.enabled": True})
    first = shared.table.upsert(shared.note([whole(0), whole(1)]))
    shared.change([0], n=-50)
    shared.change([0], stop={"name": "new"})

    options = {
        QUERY_TYPE: "incremental",
        "hoodie.datasource.query.incremental.format": "cdc",
        "hoodie.datasource.read.begin.instanttime": first.completion_time,
    }
    images = [json.loads(change["after"]) for change in spark.read(shared.path, options).to_pylist()]
    assert sorted((row["n"], row["stop"]["name"]) for row in images) == [(-50, "new"), (-50, "s0")]


@pytest.mark.parametrize("is_new", soak_cases(1, True, False))
def test_both_engines_log_to_one_bucket_at_once(spark, tmp_path_factory, is_new):
    """Spark is given no option, and parka may neither retry nor wait."""
    shared = Shared(spark, tmp_path_factory.mktemp("non_blocking"), NON_BLOCKING)
    options = {"hoodie.write.num.retries.on.conflict.failures": 0, "hoodie.write.lock.wait_time_ms": 20_000}
    table = parka.HudiTable(shared.path, options)
    if not is_new:
        table.append(shared.note([whole(key) for key in range(4)]))

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(
            spark.write, shared.path, shared.note([whole(key, 5) for key in (0, 1, 2)]), HUDI_DEFAULTS
        )
        wait_for_instant(shared.path, running, ".inflight")
        ours = table.upsert(pa.concat_tables([pa.Table.from_pylist([whole(0, 3)], SCHEMA), shared.note([whole(1, 7)])]))
        running.result()
    assert table.latest_commit().requested_time < ours.requested_time

    assert len(table.file_slices()) == 1
    shared.check()
    shared.change([2], n=-50)
    shared.spark_compact()
    table.upsert(shared.note([whole(9, 8)]))
    shared.check()
    assert table.verify() == []
