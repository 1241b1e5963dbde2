"""What is peculiar to writing tables of versions 6 and 8. Spark judges the files in tests/spark."""

import json

import pyarrow as pa
import pytest
from forged_blocks import Data
from forged_tables import Base, Forge, Log, row
from rowsets import values

import parka

BY_HAND = {"hoodie.compact.inline": False}


def rides(ts, *keys):
    return pa.table({"id": keys, "ts": [ts] * len(keys)})


@pytest.fixture
def table(tmp_path):
    options = BY_HAND | {"hoodie.write.table.version": 6}
    parka.write_hudi(tmp_path, rides(1, 1, 2), record_key="id", ordering_fields="ts", table_type="mor", options=options)
    table = parka.HudiTable(tmp_path)
    table.upsert(rides(2, 1))
    return table


@pytest.mark.parametrize("version", [0, 1, 2, 3, 4, 5])
def test_older_versions_are_read_only(tmp_path, version):
    forge = Forge(tmp_path, version=version)
    forge.commit(1, Base([row(1, 1, "a")]))
    table = forge.open()
    for change in (lambda: table.delete("id = 1"), table.clean):
        with pytest.raises(parka.UnsupportedError, match=f"version {version} is read-only"):
            change()
    assert values(table.read_snapshot(), "id") == [1]


@pytest.mark.parametrize("package", ["org.apache.hudi", "com.uber.hoodie"])
def test_a_table_without_a_version_is_read(tmp_path, package):
    """Hudi 0.5 recorded little more than a table's name, type and payload class."""
    absent = ["table.version", "table.timeline.timezone", "timeline.layout.version"]
    absent += ["table.recordkey.fields", "table.precombine.field"]
    payload = {"compaction.payload.class": f"{package}.common.model.OverwriteWithLatestAvroPayload"}
    forge = Forge(tmp_path, version=0, properties=dict.fromkeys(absent) | payload)
    forge.commit(1, Base([row(1, 5, "a"), row(2, 5, "b")]))
    forge.commit(2, Log(Data([row(2, 1, "c"), row(3, 1, "d")])))
    assert values(forge.open().read_snapshot(), "v") == ["a", "c", "d"]


@pytest.mark.parametrize("version", [6, 8])
def test_an_older_version_has_one_ordering_field(tmp_path, version):
    with pytest.raises(parka.BadInputError, match="need table version 9"):
        parka.write_hudi(
            tmp_path,
            rides(1, 1),
            record_key="id",
            ordering_fields=["ts", "id"],
            options={"hoodie.write.table.version": version},
        )


def test_a_commit_is_json_with_one_time_and_its_log_is_named_for_the_slice(table, tmp_path):
    first, second = (instant.requested_time for instant in table.timeline())
    assert table.latest_commit().completion_time == second
    (stat,) = json.loads((tmp_path / f".hoodie/{second}.deltacommit").read_text())["partitionToWriteStats"][""]
    assert f"_{first}.log.1_" in stat["path"]
    assert not (tmp_path / ".hoodie/timeline").exists()


def test_a_compaction_that_logs_are_named_for_cannot_be_called_off(table, tmp_path):
    table.compact(schedule_only=True)
    plan = table.timeline()[-1].requested_time
    table.upsert(rides(3, 2))
    assert len(list(tmp_path.glob(f".*_{plan}.log.1_*"))) == 1
    with pytest.raises(parka.BadInputError, match="rests on the compaction"):
        table.rollback(plan)
    table.compact()
    assert values(table.read_snapshot(), "ts") == [2, 3]


def test_no_compaction_is_planned_past_a_pending_write(table, tmp_path):
    pending = table.upsert(rides(3, 2)).requested_time
    (tmp_path / f".hoodie/{pending}.deltacommit").unlink()
    with pytest.raises(parka.CommitConflictError, match="has to finish or be rolled back"):
        table.compact()
    table.rollback(pending, pending=True)
    assert len(list(tmp_path.glob(".*.log.*"))) == 1
    table.compact()
    assert values(table.read_optimized(), "ts") == [1, 2]


def test_a_log_that_two_commits_share_is_never_deleted(table, tmp_path):
    """Hudi appends where the file system can."""
    last = table.upsert(rides(3, 2)).requested_time
    first, second = sorted(tmp_path.glob(".*.log.*"))
    first.write_bytes(first.read_bytes() + second.read_bytes())
    with pytest.raises(parka.UnsupportedError, match="other commits have appended"):
        table.rollback(last)
    assert values(table.read_snapshot(), "ts") == [2, 3]


def test_a_write_starts_again_after_an_upgrade(table, tmp_path):
    def batches():
        parka.HudiTable(tmp_path).set_version(8)
        yield from rides(3, 2).to_batches()

    commit = table.upsert(pa.RecordBatchReader.from_batches(rides(3, 2).schema, batches()))
    assert (tmp_path / f".hoodie/timeline/{commit.requested_time}_{commit.completion_time}.deltacommit").exists()
    assert values(table.read_incremental(table.timeline()[-2].completion_time), "ts") == [3]
    assert table.verify() == []


def test_a_log_of_ours_that_spark_rolled_back_and_left_is_cleaned_with_its_group(table, tmp_path):
    """Once the overwrite was archived, it would be all that is left of the group, and show its rows."""
    for file in tmp_path.glob(f".hoodie/{table.upsert(rides(3, 2)).requested_time}.*"):
        file.unlink()
    table.overwrite(rides(4, 1))
    table.append(rides(4, 2))
    table.clean(retain_commits=1)
    assert list(tmp_path.glob(".*.log.*")) == []


@pytest.mark.parametrize(
    ("option", "value", "other", "kept"),
    [
        ("hoodie.record.merge.mode", "COMMIT_TIME_ORDERING", "EVENT_TIME_ORDERING", 1),
        ("hoodie.record.merge.mode", "EVENT_TIME_ORDERING", "COMMIT_TIME_ORDERING", 2),
        ("hoodie.table.keygenerator.type", "COMPLEX", "SIMPLE", 2),
    ],
)
def test_version_6_takes_the_options_that_it_stores_as_classes(tmp_path, option, value, other, kept):
    options = {"hoodie.write.table.version": 6, option: value}
    for ts in (2, 1):
        parka.write_hudi(tmp_path, rides(ts, 1), record_key="id", ordering_fields="ts", options=options)
    assert values(parka.HudiTable(tmp_path, options=options).read_snapshot(), "ts") == [kept]
    with pytest.raises(parka.BadInputError, match=f"has {option}='{value}', not '{other}'"):
        parka.HudiTable(tmp_path, options={option: other})
