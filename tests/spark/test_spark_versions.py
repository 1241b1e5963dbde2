"""Tables of versions 6 and 8, judged by Hudi 0.15.0 and by 1.2.0 writing version 8."""

import json

import pytest

from judged_table import assert_same_rows
from spark_judge import QUERY_TYPE, WRITE
from support import soak_cases
from trip_rows import TRIPS, churn, trips

PAYLOAD, MODELS = WRITE + "payload.class", "org.apache.hudi.common.model."
BY_EVENT_TIME = {PAYLOAD: MODELS + "DefaultHoodieRecordPayload", "hoodie.payload.ordering.field": "ts"}
NO_PACKING = {"hoodie.parquet.small.file.limit": "0"}


def properties(table):
    lines = (table.path / ".hoodie/hoodie.properties").read_text().splitlines()
    return sorted(line for line in lines if not line.startswith("#"))


@pytest.mark.parametrize(("version", "storage"), soak_cases(1, (6, "mor"), (8, "mor"), (6, "cow"), (8, "cow")))
def test_each_engine_goes_on_from_the_other_s_writes_and_services(old_table, version, storage):
    table = old_table(version, TRIPS, storage, spark_options=BY_EVENT_TIME)
    table.spark_upsert(trips(range(100, 106), 10))
    before = properties(table)
    churn(table)
    table.check()
    table.spark_upsert(trips([1, 100, 200], 50))
    if storage == "mor":
        table.parka.compact(schedule_only=True)
        table.upsert(trips([1, 2, 101], 51))
        table.check()
        table.spark_upsert(trips([2, 3], 52))
        table.parka.compact()
        table.record()
        table.upsert(trips([3, 4], 53))
    table.parka.cluster(sort_by="fare")
    table.record()
    table.overwrite(trips([0, 3, 300], 54), only_partitions=True)
    table.upsert(trips([1, 300], 55))
    assert table.parka.clean(retain_commits=1)
    table.check()
    archiving = {"hoodie.keep.min.commits": "2", "hoodie.keep.max.commits": "3", "hoodie.cleaner.commits.retained": "1"}
    compacting = {"hoodie.compact.inline": str(storage == "mor"), "hoodie.compact.inline.max.delta.commits": "1"}
    table.spark_write(trips([1, 2], 56), options=archiving | compacting)
    table.record(put=trips([1, 2], 56), newest=-2 if storage == "mor" else -1)
    assert len(table.parka.timeline()) < len(table.parka.timeline(archived=True))
    table.upsert(trips([2, 400], 57))
    table.check()
    assert table.parka.verify() == []
    assert [line for line in properties(table) if "version" in line] == [line for line in before if "version" in line]


@pytest.mark.parametrize("version", [6, 8])
def test_spark_takes_over_a_table_that_parka_made_in_an_older_version(old_table, version):
    table = old_table(
        version, TRIPS, "mor", options={"hoodie.write.table.version": version}, spark_options=BY_EVENT_TIME
    )
    table.append(trips(range(9), 10))
    table.upsert(trips(range(4), 20))
    table.spark_upsert(trips([0, 10], 30) + trips([1], 15))
    for reader in ("parka", "spark"):  # Under a global index, Spark stamps a stored row anew when a late one loses.
        table.check_reader(reader, commit_times=False)
    assert f"hoodie.table.version={version}" in properties(table)


def crash_before_commit(table, rows):
    """Leaves what a writer killed just before it published would: the files, their markers and the pending instant."""
    commit = table.parka.upsert(table.arrow(rows))
    completed = table.path / f".hoodie/{commit.requested_time}.deltacommit"
    for stats in json.loads(completed.read_text())["partitionToWriteStats"].values():
        for path in (stat["path"] for stat in stats):
            marker = table.path / f".hoodie/.temp/{commit.requested_time}/{path}.marker"
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.with_suffix(".marker.APPEND" if ".log." in path else ".marker.CREATE").touch()
    completed.unlink()


def test_either_engine_undoes_the_other_s_logs_in_version_6(old_table):
    table = old_table(6, TRIPS, "mor", spark_options=BY_EVENT_TIME)
    table.spark_upsert(trips(range(9), 10))
    table.upsert(trips([0, 1], 11))
    saved = table.versions[-1]
    table.parka.savepoint(saved.requested)
    crash_before_commit(table, trips([0, 1, 2, 20], 90))
    table.spark_upsert(trips([1], 12))
    assert len(table.instants("rollback")) == 1
    table.upsert(trips([0], 13))
    table.check()

    kept = table.data_files()
    table.spark_write(trips([0, 2, 21], 90))
    pending = table.instants("deltacommit")[-1]
    (table.path / f".hoodie/{pending}.deltacommit").unlink()
    table.parka.rollback(pending, pending=True)
    assert table.data_files() == kept

    table.parka.compact()
    table.spark_write(trips([3], 90))
    table.parka.restore(saved.requested)
    table.rewind(saved)
    table.spark_upsert(trips([4], 14))
    table.check()
    table.upsert(trips([0, 5, 22], 90))
    table.call("rollback_to_savepoint", instant_time=saved.requested)
    table.rewind(saved)
    table.upsert(trips([5], 15))
    table.check()


def test_the_later_write_wins_for_hudi_0_15_though_it_orders_logs_by_the_precombine_field(old_table):
    table = old_table(6, TRIPS, "mor")
    table.spark_upsert(trips(range(6), 5))
    table.ordering = []
    table.upsert(trips([0, 1], 4))
    table.upsert(trips([0], 3) + trips([1], 6))
    table.check()
    assert len(table.files(f"*_{table.versions[-1].requested}.parquet")) == 1


def test_a_complex_key_of_one_field_keeps_the_spelling_of_hudi_0_15(old_table):
    complex_key = {WRITE + "keygenerator.class": "org.apache.hudi.keygen.ComplexKeyGenerator"}
    table = old_table(6, TRIPS, spark_options=complex_key)
    table.spark_upsert(trips(range(3), 10))
    table.upsert(trips(range(2, 6), 20))
    table.spark_upsert(trips(range(5, 7), 30))
    table.check()
    assert sorted(table.read("parka")["_hoodie_record_key"].to_pylist()) == list("0123456")


@pytest.mark.parametrize("storage", soak_cases(1, "mor", "cow"))
def test_hudi_0_15_reads_the_changes_of_parka_s_commits(old_table, storage):
    table = old_table(6, TRIPS, storage, partition="", spark_options={"hoodie.table.cdc.enabled": "true"})
    table.spark_upsert(trips(range(3), 10))
    table.upsert(trips([0], 20))
    table.delete(trips([1], 0))
    since = {QUERY_TYPE: "incremental", "hoodie.datasource.read.begin.instanttime": table.versions[0].requested}
    changes = table.spark.read(table.path, since | {"hoodie.datasource.query.incremental.format": "cdc"}).to_pylist()
    assert sorted((change["op"], json.loads(change["before"])["id"]) for change in changes) == [("d", 1), ("u", 0)]
    assert_same_rows("spark", table.spark.read(table.path, since).to_pylist(), table.where(lambda row: row["id"] == 0))
