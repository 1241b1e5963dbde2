"""Tombstones outlast Spark's writes and services, and Spark carries on after an erasure."""

import pytest

from judged_table import assert_same_rows
from past_queries import check_as_of
from stored_bytes import files_holding
from trip_rows import TRIPS, flagged, trips

RIDER = "龍 Quagmire"  # The greatest, so statistics hold it too.
INDEXED = {
    "hoodie.metadata.enable": "true",
    "hoodie.metadata.record.index.enable": "true",
    "hoodie.metadata.record.index.min.filegroup.count": "1",
}
SPARK_TIDIES = {
    "hoodie.clean.automatic": "true",
    "hoodie.clean.commits.retained": "1",
    "hoodie.keep.min.commits": "2",
    "hoodie.keep.max.commits": "3",
}


@pytest.mark.parametrize("version", ["9", "6"])
def test_a_tombstone_outlasts_sparks_archival(new_table, version):
    table = new_table(TRIPS, "cow", partition="", options={"hoodie.write.table.version": version})
    table.spark_options = {"hoodie.write.table.version": version, "hoodie.write.auto.upgrade": "false"}
    table.spark_upsert(trips(range(6), 10))
    table.upsert(flagged(trips([1, 50], 30)))
    for ts in (11, 12, 13):
        table.spark_upsert(trips([2], ts), SPARK_TIDIES)
    assert table.versions[1].requested not in table.instants("commit")
    assert table.parka.upsert(table.arrow(trips([1, 50], 20))).num_late == 2
    table.check()


def test_sparks_logged_delete_holds(new_table):
    table = new_table(TRIPS, "mor", partition="")
    table.upsert(trips(range(6), 10))
    table.spark_upsert(flagged(trips([1], 30)))
    assert table.parka.upsert(table.arrow(trips([1], 20))).num_late == 1
    table.check()


@pytest.mark.parametrize("storage", ["cow", "mor"])
def test_spark_carries_on_after_an_erasure(new_table, storage):
    table = new_table(TRIPS, storage, options={"hoodie.table.cdc.enabled": "true"})
    table.spark_options = INDEXED
    table.spark_upsert(trips(range(9), 10))
    table.spark_upsert(trips([3], 20, rider=RIDER))
    assert any("column_stats" in name for name in files_holding(table.path, RIDER))

    erasure = table.parka.erase(f"rider = '{RIDER}'")
    table.record(remove=trips([3], 0))
    assert (erasure.rows, files_holding(table.path, RIDER)) == (1, [])
    assert_same_rows(
        "Spark", table.spark.read(table.path, {"hoodie.metadata.enable": "true"}).to_pylist(), table.rows.values()
    )
    with pytest.raises(Exception, match="Cleaner cleaned up"):
        check_as_of(table, table.versions[1])

    table.spark_upsert(trips([0, 3, 20], 40))
    table.check()
    assert table.parka.verify() == []
