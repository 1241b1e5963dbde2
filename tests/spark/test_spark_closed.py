"""Spark on tables whose overwrites and clusterings parka has archived, with the replaced files still there."""

import shutil

import pytest

from judged_table import assert_same_rows
from past_queries import check_as_of
from spark_judge import WRITE
from support import soak_cases
from trip_rows import TRIPS, trips

CLOSING = "*_999999999-0-0_*"
SHORT_TIMELINE = {"hoodie.keep.min.commits": "2", "hoodie.keep.max.commits": "3"}
METADATA = {"hoodie.metadata.enable": "true"}
COMPACTED = {"hoodie.metadata.compact.max.delta.commits": "1"}
BY_EVENT_TIME = {
    WRITE + "payload.class": "org.apache.hudi.common.model.DefaultHoodieRecordPayload",
    "hoodie.payload.ordering.field": "ts",
}


def write_and_archive(table, first_ts):
    for ts in range(first_ts, first_ts + 5):
        table.upsert(trips([0], ts))
        table.parka_with(SHORT_TIMELINE | COMPACTED).maintain()


def replace_and_archive(table):
    """Gives the version before the replacing commits, and one between them."""
    table.append(trips(range(12), 10))
    table.upsert(trips(range(4), 11))
    before = table.versions[-1]
    table.parka.cluster(sort_by="fare")
    table.record()
    table.upsert(trips([1, 2], 12))
    between = table.versions[-1]
    table.overwrite(trips([13, 16], 13), only_partitions=True)
    write_and_archive(table, 20)
    assert table.instants("replacecommit") == []
    return before, between


def check(table, has_metadata):
    table.check()
    if has_metadata:
        found = table.spark.read(table.path, {"hoodie.metadata.enable": "false"})
        assert_same_rows("Spark by listing", found.to_pylist(), table.rows.values())


@pytest.mark.parametrize(
    ("storage", "version", "has_metadata"),
    soak_cases(2, ("mor", 9, True), ("mor", 6, False), ("cow", 9, False), ("cow", 6, True), ("mor", 6, True)),
)
def test_spark_reads_each_row_once_until_the_last_closing_file_is_gone(old_table, storage, version, has_metadata):
    options = {"hoodie.table.version": str(version)} | (METADATA if has_metadata else {})
    table = old_table(version, TRIPS, storage, options=options)
    for past in replace_and_archive(table):
        check_as_of(table, past)
    check(table, has_metadata)

    table.parka.clean(retain_commits=1)
    table.record()
    assert table.files(CLOSING)
    check(table, has_metadata)

    write_and_archive(table, 30)
    assert (table.files(CLOSING), table.instants("replacecommit")) == ([], [])
    check(table, has_metadata)
    assert table.parka.verify() == []


@pytest.mark.parametrize("storage", soak_cases(1, "cow", "mor"))
def test_spark_may_fill_a_closed_file_group_or_replace_it_again(new_table, storage):
    table = new_table(TRIPS, storage, options={"hoodie.index.type": "SIMPLE"})
    before, _ = replace_and_archive(table)
    table.parka.drop_partitions(["pune"])
    table.record(remove=table.where(lambda row: row["city"] == "pune"))
    write_and_archive(table, 30)
    closed = {file.name.split("_")[0] for file in table.files(CLOSING)}

    dropped = table.versions[-1]
    table.spark_upsert(trips([50, 53], 40))
    assert closed & {piece.file_id for piece in table.parka.file_slices()}
    table.spark_write(trips([22], 41), "insert_overwrite")
    table.record(put=trips([22], 41), remove=table.where(lambda row: row["city"] == "oslo"))
    table.upsert(trips([50], 42))
    table.check()

    for _ in range(2):
        table.check_reader("parka")
        for past in (before, dropped):
            found = table.parka.read_snapshot(past.requested, meta=True).to_arrow().to_pylist()
            assert_same_rows("parka", found, past.rows.values())
        changes = table.parka.read_cdc(dropped.completed).to_arrow()["op"].to_pylist()
        assert sorted(changes) == ["d", "d", "i", "i", "i", "u"]
        shutil.rmtree(table.path / ".hoodie/.aux", ignore_errors=True)
        table.parka_with(SHORT_TIMELINE).archive()

    table.parka.clean(retain_commits=1)
    write_and_archive(table, 50)
    shutil.rmtree(table.path / ".hoodie/.aux")
    table.check()
    assert table.parka.verify() == []
