"""Hudi 0.15.0 and 1.2.0 on a table of version 6 that parka has archived."""

import shutil

import pytest

from spark_judge import WRITE
from support import soak_cases
from trip_rows import TRIPS, trips

BY_EVENT_TIME = {
    WRITE + "payload.class": "org.apache.hudi.common.model.DefaultHoodieRecordPayload",
    "hoodie.payload.ordering.field": "ts",
}
SHORT_TIMELINE = {"hoodie.keep.min.commits": "2", "hoodie.keep.max.commits": "3"}
METADATA_COMPACTS = {"hoodie.metadata.compact.max.delta.commits": "1"}
# Hudi archives no commit that its cleaner retains, or that counts towards a compaction.
SPARK_ARCHIVES = (
    SHORT_TIMELINE
    | METADATA_COMPACTS
    | {
        "hoodie.cleaner.commits.retained": "1",
        "hoodie.clean.automatic": "false",
        "hoodie.compact.inline.max.delta.commits": "1",
        "hoodie.compact.inline": "false",
    }
)


def commits_of(table):
    return [each.requested_time for each in table.parka.timeline(archived=True) if each.action.endswith("commit")]


def count_archive_files(table):
    return len(table.files(".commits_.archive.*"))


def upsert_and_archive(table, first_ts):
    for ts in range(first_ts, first_ts + 4):
        table.upsert(trips([1, ts % 5], ts))
    table.parka_with(SHORT_TIMELINE | METADATA_COMPACTS).maintain()
    table.parka_with(SHORT_TIMELINE).archive()


@pytest.mark.parametrize("storage", soak_cases(1, "mor", "cow"))
def test_both_releases_go_on_from_parka_s_archive(old_table, spark, tmp_path_factory, storage):
    table = old_table(6, TRIPS, storage, spark_options=BY_EVENT_TIME)
    table.spark_upsert(trips(range(9), 10))
    table.upsert(trips(range(3), 11))
    table.parka.rollback(table.parka.upsert(table.arrow(trips([4], 99))))
    table.parka.compact()
    table.parka.cluster(sort_by="fare")
    table.record()
    table.upsert(trips([2], 12))
    table.parka.clean(retain_commits=1)
    upsert_and_archive(table, 20)
    archived = {each.action for each in table.parka.timeline(archived=True) if each.archived}
    assert archived >= {"commit", "replacecommit", "clean", "rollback"}
    table.check()
    table.spark_options |= {"hoodie.metadata.enable": "true"}
    for judge in (table.spark, spark):
        assert judge.commits(table.path) == commits_of(table)

    # The figures come from the bodies of the entries.
    shown = table.call("show_archived_commits", limit=100, start_ts="0", end_ts="9")
    written = {row["commit_time"]: row["total_records_written"] for row in shown}
    assert (written[table.versions[0].requested], written[table.versions[1].requested] > 0) == (9, True)

    # parka restores to a commit that Spark archived, and Spark goes on from the commit that came back.
    kept, files = table.versions[-1], count_archive_files(table)
    for ts in (30, 31):
        table.upsert(trips([3], ts))
    table.spark_upsert(trips([1, 200], 32), SPARK_ARCHIVES)
    assert count_archive_files(table) > files
    assert kept.requested < table.parka.timeline()[0].requested_time
    table.parka.restore(kept.requested)
    table.rewind(kept)
    table.spark_upsert(trips([2, 300], 40))
    upsert_and_archive(table, 50)
    table.check()
    assert table.spark.commits(table.path) == commits_of(table)
    assert table.parka.verify() == []

    # The upgrade by Hudi 1.2.0 turns every entry into a row of the newer archive.
    commits = commits_of(table)
    table.path = shutil.copytree(table.path, tmp_path_factory.mktemp("upgraded") / table.path.name)
    table.spark = spark
    table.check()
    table.spark_upsert(trips([2, 400], 60))
    assert "hoodie.table.version=9" in (table.path / ".hoodie/hoodie.properties").read_text()
    assert set(commits) < set(commits_of(table))
    table.check()
