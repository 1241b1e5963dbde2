"""Spark reads and then writes tables whose settings, type and version parka has changed."""

import pytest
from py4j.protocol import Py4JJavaError

from spark_judge import HUDI_DEFAULTS, QUERY_TYPE, WRITE
from support import soak_cases, stored_properties
from trip_rows import TRIPS, churn, trips

SHORT_TIMELINE = {"hoodie.keep.min.commits": 4, "hoodie.keep.max.commits": 5}
INDEXES = {
    "hoodie.metadata.index.column.stats.enable": True,
    "hoodie.index.type": "RECORD_INDEX",
    "hoodie.metadata.record.index.min.filegroup.count": 1,
    "hoodie.metadata.compact.max.delta.commits": 2,
}


def change(table, properties):
    table.parka.set_properties(properties)
    table.storage = table.parka.describe()["table_type"]


def commits(table):
    return [each.requested_time for each in table.parka.timeline(archived=True) if each.action.endswith("commit")]


def spark_upsert(table, keys, ts, options=None):
    table.spark_write(trips(keys, ts), options=HUDI_DEFAULTS | (options or {}))
    table.record(put=trips(keys, ts))


def check(table):
    """Under a global index, Spark stamps rows anew."""
    for reader in ("parka", "spark"):
        table.check_reader(reader, commit_times=False)


def with_history(table):
    """The archive has writes and a clustering. The last base file of one group is later than all its logs."""
    churn(table)
    table.parka.cluster(sort_by="fare")
    table.upsert(trips([1, 2, 3], 41))
    table.parka.compact()
    table.upsert(trips([1, 2, 3], 42))
    table.delete(trips([2], 0))
    table.upsert(trips([2, 1000], 7))
    table.upsert(trips([1, 3], 43))


@pytest.mark.parametrize(
    ("storage", "indexes"), soak_cases(1, ("mor", INDEXES), ("cow", {}), ("mor", {}), ("cow", INDEXES))
)
def test_each_release_goes_on_from_a_downgrade_and_an_upgrade(new_table, spark, old_spark, storage, indexes):
    table = new_table(TRIPS, storage, options=SHORT_TIMELINE | indexes)
    with_history(table)
    change(table, {"hoodie.table.version": 6})
    check(table)

    table.spark = old_spark
    table.spark_options = {name: value for name, value in table.layout().items() if "ordering" not in name}
    table.spark_options |= {WRITE + "precombine.field": "ts", "hoodie.payload.ordering.field": "ts"}
    assert sorted(set(old_spark.commits(table.path))) == commits(table)
    check(table)
    spark_upsert(table, [1, 4, 2000], 50)
    table.upsert(trips([4, 5], 51))
    check(table)

    change(table, {"hoodie.table.version": 9})
    table.spark, table.spark_options = spark, {}
    assert sorted(set(spark.commits(table.path))) == commits(table)
    spark_upsert(table, [1, 5, 3000], 60)
    check(table)
    assert table.parka.verify() == []
    assert ("record_index" in stored_properties(table.path)["hoodie.table.metadata.partitions"]) == bool(indexes)


def test_spark_s_own_upgrade_finds_no_old_log_in_a_live_slice(new_table):
    """It takes each commit's completion time from its file. Under commit time ordering a stale log would win."""
    table = new_table(TRIPS, "mor", ordering=None, options=SHORT_TIMELINE)
    table.upsert(trips(range(9), 1))
    table.upsert(trips(range(3), 2))
    change(table, {"type": "cow"})
    table.upsert(trips(range(3), 3))
    change(table, {"type": "mor", "hoodie.table.version": 6})
    spark_upsert(table, [4], 4)
    assert table.parka.describe()["table_version"] == 9
    check(table)


@pytest.mark.parametrize("version", soak_cases(1, 9, 8))
def test_spark_goes_on_from_either_type_and_from_version_8(new_table, version):
    table = new_table(TRIPS, "mor", options={"hoodie.parquet.small.file.limit": 0})
    table.upsert(trips(range(9), 1))
    table.upsert(trips(range(3), 2))
    table.parka.compact()
    table.upsert(trips([20, 21], 3))  # Base files of a deltacommit, which lies between two compactions.
    table.upsert(trips([1, 2], 4))
    table.parka.compact(logs=True)
    change(table, {"type": "cow", "hoodie.table.version": 17 - version})
    keeping = {"hoodie.write.table.version": str(17 - version), "hoodie.write.auto.upgrade": "false"}
    check(table)
    spark_upsert(table, [1, 20, 30], 5, keeping)

    change(table, {"type": "mor", "hoodie.table.version": version})
    spark_upsert(table, [2, 21], 6, keeping | {"hoodie.write.table.version": str(version)})
    assert table.instants("deltacommit") == [table.versions[-1].requested]
    check(table)
    assert table.parka.verify() == []


def test_spark_s_cdc_query_is_right_after_the_switch_and_refuses_the_time_before(new_table):
    table = new_table(TRIPS, "mor")
    table.upsert(trips(range(6), 1))
    table.upsert(trips([0], 2))
    table.upsert(trips([0], 3))
    change(table, {"hoodie.table.cdc.enabled": True})
    switched = table.parka.latest_commit().completion_time
    table.upsert(trips([0], 4))
    spark_upsert(table, [0], 5)

    def query(start):
        options = {QUERY_TYPE: "incremental", "hoodie.datasource.query.incremental.format": "cdc"}
        return table.spark.read(table.path, options | {"hoodie.datasource.read.begin.instanttime": start})

    found = sorted(query(switched).to_pylist(), key=lambda row: row["ts_ms"])
    assert [(row["op"], '"ts":' + str(ts) in row["before"]) for ts, row in enumerate(found, 3)] == [("u", True)] * 2
    with pytest.raises(Py4JJavaError, match="CDC"):
        query(table.versions[0].completed)


def test_spark_cleans_by_the_retention_that_was_set(new_table):
    table = new_table(TRIPS)
    for ts in range(1, 5):
        table.upsert(trips([0], ts))
    change(table, {"hoodie.clean.commits.retained": 1})
    spark_upsert(table, [0], 5)
    assert len(table.data_files()) == 2
