"""parka and Spark take turns at writing one table."""

from datetime import UTC, datetime

import pytest

import parka
from judged_table import STORAGES, assert_same_rows
from spark_judge import QUERY_TYPE
from support import add_properties
from trip_rows import TRIPS, churn, flagged, trips


def write_on(table, ts):
    """parka updates, inserts and deletes in every partition, and both engines agree on the result."""
    table.upsert(trips([*range(0, 90, 7), ts + 100], ts))
    table.delete(table.where(lambda row: row["id"] % 13 == ts % 13))
    table.check()


@pytest.mark.parametrize("index", ["SIMPLE", "BLOOM"])
@pytest.mark.parametrize("storage", ["cow", "mor"])
def test_spark_finds_every_key_that_parka_wrote(new_table, storage, index):
    """Neither index looks in logs, so a key that parka had put there alone would now be in the table twice."""
    table = new_table(TRIPS, storage, options={"hoodie.index.type": index})
    churn(table)
    table.upsert(trips([200, 201], 40) + trips([202], 40, city="a new partition"))
    known = [row | {"ts": 50, "fare": -1.0} for row in table.where(lambda row: row["id"] % 10 != 3)]
    table.spark_upsert(known + trips([15, 64, 300], 50) + trips([3], 1))
    table.check_reader("parka")
    write_on(table, 60)


@pytest.mark.parametrize("storage", ["cow", "mor"])
def test_spark_sql_changes_rows_that_parka_carried_over(new_table, storage):
    """SQL finds a row's file group from its _hoodie_file_name."""
    per_partition = {"hoodie.index.type": "SIMPLE"} if storage == "mor" else {}  # Else Spark writes no partial block.
    table = new_table(TRIPS, storage, ordering="", options=per_partition)
    churn(table)
    table.sql("UPDATE {table} SET fare = fare + 100 WHERE id % 2 = 0")
    table.record(put=[row | {"fare": row["fare"] + 100} for row in table.where(lambda row: row["id"] % 2 == 0)])
    table.sql("DELETE FROM {table} WHERE id % 9 = 0")
    table.record(remove=table.where(lambda row: row["id"] % 9 == 0))
    # On MOR this writes partial blocks.
    source = "SELECT id, city, 'merged' AS rider FROM VALUES (1L, 'oslo'), (14L, 'pune') AS rows(id, city)"
    table.sql(f"MERGE INTO {{table}} t USING ({source}) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET rider = s.rider")
    table.record(put=[row | {"rider": "merged"} for row in table.where(lambda row: row["id"] in (1, 14))])
    table.upsert(trips([1, 2], 50))
    table.check()
    write_on(table, 60)  # Some deleted keys come back.


@pytest.mark.parametrize("storage", ["mor", "mor-avro"])
def test_spark_compacts_and_clusters(new_table, storage):
    table = new_table(TRIPS, storage)
    churn(table)
    table.spark_compact()
    optimized = table.spark.read(table.path, {QUERY_TYPE: "read_optimized"})
    assert_same_rows("Spark's compaction", optimized.to_pylist(), table.rows.values())
    write_on(table, 50)

    table.sql("CALL run_clustering(table => '{table}', order => 'fare')")
    table.record()
    table.check_reader("parka")
    write_on(table, 60)


@pytest.mark.parametrize("storage", ["mor", "mor-avro"])
def test_spark_compacts_logs(new_table, storage):
    table = new_table(TRIPS, storage, partition="")
    churn(table)
    inline = {"enable": "true", "inline": "true", "blocks.threshold": "1"}
    table.spark_write(trips([1], 50), options={f"hoodie.log.compaction.{name}": inline[name] for name in inline})
    table.record(put=trips([1], 50), newest=-2)
    assert table.files("*.logcompaction.requested")
    table.check_reader("parka")

    table.upsert(trips([*range(0, 90, 7), 200], 60) + trips([1], 45))
    table.delete(trips([2, 4, 11], 0))
    table.check_reader("parka")
    table.check_reader("spark", commit_times=False)  # It gives the log compaction's time, and parka the write's.


def test_spark_clusters_cleans_and_archives_parkas_commits(new_table):
    table = new_table(TRIPS, options={"hoodie.parquet.small.file.limit": "0"})
    churn(table)
    table.sql("CALL run_clustering(table => '{table}', order => 'fare')")
    table.record()
    write_on(table, 50)
    add_properties(table.path, "hoodie.clean.policy=KEEP_LATEST_COMMITS", "hoodie.clean.commits.retained=1")
    table.spark_upsert(trips(range(3), 60), {"hoodie.keep.min.commits": "2", "hoodie.keep.max.commits": "3"})
    assert table.files("manifest_*")
    assert not table.files(f"*_{table.versions[0].requested}.parquet")
    write_on(table, 70)


@pytest.mark.parametrize("storage", ["cow", "mor"])
def test_overwrites_and_dropped_partitions(new_table, storage):
    table = new_table(TRIPS, storage)
    churn(table)
    table.overwrite(trips([0, 3, 300], 5), only_partitions=True)
    table.parka.drop_partitions("oslo")
    table.record(remove=table.where(lambda row: row["city"] == "oslo"))
    table.check("hudi-rs")
    table.spark_upsert(trips(range(6), 50))
    table.overwrite(trips([2, 4], 1))
    table.check("hudi-rs")


@pytest.mark.parametrize("storage", STORAGES)
def test_a_filter_on_the_key_gives_only_the_newest_row(new_table, storage):
    """Spark gives the old row too if a log block carries positions that it misreads."""
    table = new_table(TRIPS, storage)
    churn(table)
    for where in ("id IN (9, 15, 16, 44)", "_hoodie_record_key IN ('9', '15', '16', '44')"):
        found = table.spark.read(table.path, where=where).to_pylist()
        assert_same_rows(where, found, table.where(lambda row: row["id"] in (9, 16, 44)))


@pytest.mark.parametrize("storage", ["cow", "mor"])
def test_parka_writes_into_a_table_that_spark_made(new_table, storage):
    table = new_table(TRIPS, storage)
    table.spark_upsert(trips(range(60), 10))
    table.spark_upsert(trips(range(0, 80, 4), 20))
    table.spark_delete(trips(range(0, 60, 5), 20))
    table.upsert(trips([4, 8], 15) + trips([1, 5], 30))
    write_on(table, 40)
    table.spark_upsert(trips(range(0, 90, 2), 50))
    table.check("hudi-rs")


def test_parka_writes_while_a_compaction_is_pending(new_table):
    table = new_table(TRIPS, "mor")
    table.spark_upsert(trips(range(60), 10))
    table.upsert(trips(range(0, 60, 4), 20))
    table.delete(trips([1, 2, 3], 0))
    table.spark_compact("schedule")
    table.upsert(trips([4, 8], 15) + trips([1, 5], 30))
    write_on(table, 40)
    table.spark_compact()
    table.check()
    write_on(table, 50)


def test_parka_leaves_a_group_in_a_pending_clustering_alone(new_table):
    table = new_table(TRIPS)
    table.append(trips(range(9), 10))
    table.sql("CALL run_clustering(table => '{table}', op => 'schedule', order => 'fare')")
    with pytest.raises(parka.CommitConflictError, match="pending clustering"):
        table.upsert(trips([0], 20))
    table.upsert(trips([100, 101], 20))
    table.sql("CALL run_clustering(table => '{table}', op => 'execute')")
    table.record()
    write_on(table, 30)


def test_spark_makes_the_first_commit_and_brings_its_delete_flag(new_table):
    table = new_table(TRIPS, "mor")
    assert table.parka.latest_commit() is None
    table.spark_upsert(trips(range(9), 10) + flagged(trips([50], 10)))
    table.upsert(trips([0, 20], 20) + flagged(trips([1, 21], 20) + trips([2], 5)))
    table.upsert(trips([3], 30))
    table.check()


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Asia/Tokyo"])
@pytest.mark.parametrize("creator", ["parka", "spark"])
def test_commits_stay_in_order_far_from_utc(new_table, set_zone, creator, zone):
    """parka's tables keep UTC and Spark's local time. An instant ahead of the clock would hide the next commits."""
    set_zone(zone)
    table = new_table(TRIPS, partition="", ordering="")
    writers = [table.upsert, table.spark_upsert] if creator == "parka" else [table.spark_upsert, table.upsert]
    for ts, write in enumerate([*writers, writers[0]]):
        write(trips(range(ts, 6), ts))
    now = datetime.now(UTC if creator == "parka" else None)
    times = [time for version in table.versions for time in (version.requested, version.completed)]
    assert times == sorted(times)
    assert times[-1] <= f"{now:%Y%m%d%H%M%S%f}"
    table.check()
