"""Spark and hudi-rs read a table after each of parka's services, and Spark carries on with its own."""

import json
from contextlib import contextmanager

import pyarrow.parquet as pq
import pytest

from judged_table import assert_same_rows
from past_queries import check_as_of, check_cdc, check_incremental
from spark_judge import QUERY_TYPE
from support import add_properties, stored_properties
from trip_rows import TRIPS, churn, trips

WITH_CDC = {"hoodie.table.cdc.enabled": "true"}
BY_HAND = {"hoodie.clean.automatic": "false", "hoodie.archive.automatic": "false"}
SMALL_GROUPS = {"hoodie.parquet.small.file.limit": "0"}
KEEP_TWO = {"hoodie.keep.min.commits": "2", "hoodie.keep.max.commits": "3"}
CLEAN_ALL = ("automatic=true", "policy=KEEP_LATEST_COMMITS", "commits.retained=1")


@contextmanager
def spark_cleaning_all(table):
    """Spark takes no clean policy but the table's."""
    stored = {name: value for name, value in stored_properties(table.path).items() if name.startswith("hoodie.clean.")}
    add_properties(table.path, *(f"hoodie.clean.{setting}" for setting in CLEAN_ALL))
    yield
    add_properties(table.path, *(f"{name}={value}" for name, value in stored.items()))


def spark_tidies(table, rows):
    with spark_cleaning_all(table):
        table.spark_upsert(rows, KEEP_TWO)


def archive_files(table):
    history = table.path / ".hoodie/timeline/history"
    manifest = json.loads((history / f"manifest_{(history / '_version_').read_text()}").read_text())
    return sorted(history / file["fileName"] for file in manifest["files"])


def archive_levels(table):
    return [int(file.stem.rpartition("_")[2]) for file in archive_files(table)]


def check_whole_history(table):
    """Each of the model's commits is on the timeline once, as each engine sees it with its archive."""
    wanted = [version.requested for version in table.versions]
    timeline = table.parka.timeline(archived=True)
    assert [each.requested_time for each in timeline if each.action.endswith("commit")] == wanted
    assert table.spark.commits(table.path) == wanted


def test_compaction(new_table):
    table = new_table(TRIPS, "mor", options=WITH_CDC)
    churn(table)
    table.delete(table.where(lambda row: row["city"] == "pune"))  # Its new base file is empty.
    assert table.parka.compact()
    table.record()
    table.check("hudi-rs")
    optimized = table.spark.read(table.path, {QUERY_TYPE: "read_optimized"})
    assert_same_rows("Spark", optimized.to_pylist(), table.rows.values())
    check_as_of(table, table.versions[2])
    table.spark_upsert(trips([0, 1, 2, 90], 50))
    check_incremental(table, table.versions[2], table.versions[-1])
    check_cdc(table)
    table.spark_compact()
    table.check("hudi-rs")


def test_each_engine_completes_the_others_compaction(new_table):
    table = new_table(TRIPS, "mor", partition="")
    churn(table)
    [plan] = table.parka.compact(schedule_only=True)
    table.upsert(trips([1, 2], 50) + trips([9], 1))
    table.check("hudi-rs")
    table.call("run_compaction", op="run", timestamp=int(plan.instant))
    assert table.instants("commit") == [plan.instant]
    table.check()

    table.spark_compact("schedule")
    [planned] = table.instants("compaction", completed=False)
    table.spark_upsert(trips([2, 3], 60) + trips([1], 1))
    table.parka.maintain()
    assert table.instants("commit") == [plan.instant, planned]
    table.check("hudi-rs")


@pytest.mark.parametrize("storage", ["mor", "mor-avro"])
def test_log_compaction(new_table, storage):
    table = new_table(TRIPS, storage, partition="", options=WITH_CDC)
    churn(table)
    for ts in (50, 60):
        assert table.parka.compact(logs=True)
        table.record()
        table.check("hudi-rs")
        table.upsert(trips([1, 4, ts - 20], ts) + trips([9], 1))
        table.delete(trips([ts // 10 + 12], 0))
    table.check("hudi-rs")
    check_as_of(table, table.versions[2])
    check_incremental(table, table.versions[2], table.versions[-1])
    check_cdc(table)
    table.spark_upsert(trips([2, 17], 70) + trips([4], 55))
    assert table.parka.compact(logs=True)
    table.spark_compact()
    table.check("hudi-rs")


@pytest.mark.parametrize(("storage", "sort_by"), [("cow", None), ("mor", "fare")])
def test_clustering(new_table, storage, sort_by):
    table = new_table(TRIPS, storage, options=SMALL_GROUPS | WITH_CDC | BY_HAND)
    churn(table)
    before = table.data_files()
    assert table.parka_with({"hoodie.parquet.small.file.limit": "1MB"}).cluster(sort_by)
    table.record()
    clustered = [pq.ParquetFile(file).read()["fare"].to_pylist() for file in table.data_files() - before]
    assert len([fares for fares in clustered if fares]) == 3  # The others close the replaced file groups.
    assert not sort_by or all(fares == sorted(fares) for fares in clustered)
    table.check("hudi-rs")
    check_as_of(table, table.versions[2])
    table.spark_upsert(trips([1, 2, 3, 90], 50))
    check_incremental(table, table.versions[2], table.versions[-1])
    table.call("run_clustering", order="rider")
    table.record()
    table.check("hudi-rs")


def test_a_replacecommit_of_spark_s_is_archived_only_after_its_files_are_cleaned(new_table):
    table = new_table(TRIPS, options=BY_HAND | KEEP_TWO)
    table.append(trips(range(9), 10))
    table.upsert(trips(range(3), 20))
    replaced = {file for file in table.data_files() if file.parent.name == "lima"}
    table.spark_write(trips([300], 20), "insert_overwrite")
    table.record(put=trips([300], 20), remove=table.where(lambda row: row["city"] == "lima"))
    for ts in range(30, 35):
        table.upsert(trips([1, 300], ts))
    assert table.parka.archive()
    assert table.instants("replacecommit")
    table.check("hudi-rs")

    assert table.parka.clean(retain_commits=1)
    assert table.parka.archive()
    assert not table.instants("replacecommit")
    assert not replaced & table.data_files()
    table.check("hudi-rs")


@pytest.mark.parametrize(
    ("storage", "policy", "oldest_readable"),
    [
        ("cow", {"hoodie.clean.commits.retained": "2"}, -2),
        ("cow", {"hoodie.clean.hours.retained": "0"}, -1),
        ("mor", {"hoodie.clean.fileversions.retained": "1"}, -2),
    ],
    ids=["commits", "hours", "versions"],
)
def test_clean(new_table, storage, policy, oldest_readable):
    table = new_table(TRIPS, storage, partition="", options=BY_HAND)
    churn(table)
    if table.parka.compact():
        table.record()
    table.upsert(trips([1, 2], 50))
    before = table.data_files()
    assert table.parka_with(policy).clean()
    assert table.data_files() < before
    table.check("hudi-rs")
    check_as_of(table, table.versions[oldest_readable])

    kept = table.data_files()
    with spark_cleaning_all(table):
        table.spark_write(trips([2, 3], 60))
    table.record(put=trips([2, 3], 60))
    assert storage == "mor" or len(table.data_files()) == 2, kept
    table.check()


def test_both_engines_add_to_one_archive_and_merge_its_levels(new_table):
    table = new_table(TRIPS, partition="", options=BY_HAND | KEEP_TWO)
    churn(table)

    def archive_once_more():
        table.upsert(trips([len(table.versions)], 50))
        assert table.parka.archive()

    for _ in range(19):
        archive_once_more()
    assert archive_levels(table) == [1] + [0] * 9
    table.check("hudi-rs")
    check_whole_history(table)
    check_incremental(table, table.versions[3], table.versions[-1])

    table.upsert(trips([1], 60))
    spark_tidies(table, trips([2], 60))
    assert archive_levels(table) == [1, 1]
    for _ in range(9):
        archive_once_more()
    table.upsert(trips([1], 70))
    spark_tidies(table, trips([2], 70))
    check_whole_history(table)
    table.check("hudi-rs")


def test_parka_adds_to_an_archive_that_spark_began(new_table):
    table = new_table(TRIPS, partition="", options=BY_HAND | KEEP_TWO)
    churn(table)
    spark_tidies(table, trips([1], 50))
    assert archive_levels(table) == [0]
    for ts in range(60, 69):
        table.upsert(trips([ts], ts))
        assert table.parka.archive()
    assert archive_levels(table) == [1]
    check_whole_history(table)
    table.check("hudi-rs")


@pytest.mark.parametrize("storage", ["cow", "mor"])
def test_spark_keeps_a_savepoint_and_restores_to_it(new_table, storage):
    table = new_table(TRIPS, storage, partition="")
    churn(table)
    saved = table.versions[2]
    assert table.parka.savepoint(saved.requested)
    for ts in (50, 60, 70):
        table.upsert(trips([1, 2], ts))
        table.parka.compact()
    before = table.data_files()
    spark_tidies(table, trips([3], 80))
    assert before - table.data_files()

    table.call("rollback_to_savepoint", instant_time=saved.requested)
    table.rewind(saved)
    table.check("hudi-rs")
    table.upsert(trips([1, 5], 90))
    table.check()


@pytest.mark.parametrize("storage", ["cow", "mor"])
def test_restore_and_rollback(new_table, storage):
    table = new_table(TRIPS, storage, partition="", options=BY_HAND | KEEP_TWO)
    churn(table)
    table.parka.compact()
    table.spark_upsert(trips([1, 2, 90], 50))
    table.upsert(trips([2, 3], 60))
    table.parka.archive()
    target = table.versions[2]
    assert target.requested not in [each.requested_time for each in table.parka.timeline()]
    assert table.parka.restore(target.requested)
    table.rewind(target)
    table.check("hudi-rs")
    check_whole_history(table)

    table.spark_upsert(trips([1, 5, 91], 70))
    assert table.parka.rollback(table.versions[-1].requested)
    table.rewind(target)
    table.check("hudi-rs")
    for ts in (80, 81):
        table.upsert(trips([4, 5], ts))
    table.parka.compact()
    spark_tidies(table, trips([1, 91], 90))
    table.check("hudi-rs")
