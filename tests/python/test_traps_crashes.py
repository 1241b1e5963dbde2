"""What failed writes, retried tasks and damage leave in a table must never become, or hide, a row."""

import pyarrow as pa
import pytest
from forged_blocks import HFILE, MAGIC, Data, Deletes, Rollback, Torn, at
from forged_tables import OLD_VERSIONS, VERSIONS, Base, Forge, Log, Place, row, shown
from rowsets import changes
from upkeep import NO_PACKING, SHORT_TIMELINE, fares, rides

import parka

old_versions = pytest.mark.parametrize("version", OLD_VERSIONS)
both_layouts = pytest.mark.parametrize("version", [6, 9])


def loaded(root, version=9, **arguments):
    forge = Forge(root, version, **arguments)
    forge.commit(1, Base([row(1, 1, "a"), row(2, 1, "b")]))
    return forge


@pytest.mark.parametrize("version", VERSIONS)
def test_a_pending_write_is_not_seen(tmp_path, version):
    forge = loaded(tmp_path, version)
    forge.begin(2, Log(Data([row(1, 9, "failed")]), Deletes({2: None})), Base([row(3, 1, "failed")], "g2"))
    forge.commit(3, Log(Data([row(1, 2, "A")])))
    assert shown(forge.open().read_snapshot()) == "A b"
    forge.forget(2)
    assert shown(forge.open().read_snapshot()) == "A b"


@old_versions
@pytest.mark.parametrize("append", [True, False])
def test_a_rollback_block_from_the_future_does_not_end_the_scan(tmp_path, version, append):
    forge = loaded(tmp_path, version)
    forge.put(2, Log(Data([row(1, 9, "failed"), row(2, 9, "failed")])))
    forge.put(6, Log(Rollback(2), append=append))
    forge.commit(5, Log(Data([row(1, 2, "A")]), append=append))
    assert shown(forge.open().read_snapshot(at(5))) == "A b"
    assert changes(forge.open().read_cdc(at(1)), "v") == [("u", "a", "A")]


@old_versions
def test_a_rolled_back_block_stays_dead_once_the_timeline_is_archived_past_it(tmp_path, version):
    """The rollback block shares a log with a commit that the time travel does not see."""
    forge = loaded(tmp_path, version)
    forge.put(2, Log(Data([row(1, 9, "failed")])))
    forge.commit(3, Base([row(3, 1, "c")], "g2"))
    forge.put(4, Log(Rollback(2)))
    forge.commit(5, Log(Data([row(2, 2, "B")]), append=True))
    forge.archive(1)
    assert (shown(forge.open().read_snapshot()), shown(forge.open().read_snapshot(at(3)))) == ("B a c", "a b c")


@old_versions
def test_a_rollback_block_spares_a_later_attempt_with_the_same_instant(tmp_path, version):
    forge = loaded(tmp_path, version)
    forge.put(2, Log(Data([row(1, 9, "failed")])))
    forge.put(3, Log(Rollback(2)))
    forge.commit(2, Log(Data([row(2, 2, "B")])))
    assert shown(forge.open().read_snapshot()) == "B a"


@old_versions
@pytest.mark.parametrize("filler", ["x", MAGIC.decode()])
@pytest.mark.parametrize("missing", [1, 8, 30, "as long as the next block"])
def test_only_the_torn_span_is_skipped(tmp_path, version, filler, missing):
    forge = loaded(tmp_path, version)
    good = Data([row(2, 2, "B")])
    if isinstance(missing, str):
        missing = len(good.encode(Place(forge, at(3), "", "g1")))
    forge.put(2, Log(Torn(Data([row(1, 9, filler * 3000)]), missing)))
    forge.commit(3, Log(good, append=True))
    forge.put(4, Log(Torn(Data([row(1, 9, filler * 3000)]), missing), append=True))
    assert shown(forge.open().read_snapshot()) == "B a"


@old_versions
def test_a_retried_task_makes_up_for_its_torn_block(tmp_path, version):
    forge = loaded(tmp_path, version)
    update = Data([row(1, 2, "A")])
    forge.put(2, Log(Torn(update, 12)))
    forge.commit(2, Log(update))
    assert shown(forge.open().read_snapshot()) == "A b"


@both_layouts
def test_a_failed_first_write_does_not_hide_a_group_of_logs(tmp_path, version):
    forge = Forge(tmp_path, version)
    forge.begin(1, Log(Data([row(1, 1, "failed")])))
    forge.commit(2, Log(Data([row(2, 1, "b"), row(3, 1, "c")])))
    forge.commit(3, Log(Data([row(3, 2, "C")])))
    table = forge.open()
    assert (shown(table.read_snapshot()), shown(table.read_snapshot(at(2)))) == ("C b", "b c")
    assert (shown(table.read_optimized()), shown(table.read_snapshot(at(1)))) == ("", "")


@both_layouts
@pytest.mark.parametrize("token", ["0-0-0", "9-9-9"])
@pytest.mark.parametrize("archived", [False, True])
def test_of_two_base_files_the_commit_names_one(tmp_path, version, token, archived):
    forge = loaded(tmp_path, version)
    forge.commit(2, Base([row(1, 1, "a", since=1)], token="5-5-5"), operation="COMPACT")
    (tmp_path / f"g1_{token}_{at(2)}.parquet").write_bytes(b"PAR1")
    forge.commit(3, Base([row(3, 1, "c")], "g2"))
    if archived:
        forge.archive(1, 2)
    assert shown(forge.open().read_snapshot()) == "a c"


def test_files_that_a_commit_does_not_name_are_not_its_own(tmp_path):
    forge = loaded(tmp_path)
    forge.put(2, Log(Data([row(2, 9, "stray")])))
    forge.put(2, Base([row(3, 1, "stray")], "g2"))
    forge.commit(2, Log(Data([row(1, 2, "A")])))
    assert shown(forge.open().read_snapshot()) == "A b"


@both_layouts
def test_what_only_looks_like_an_instant_or_a_data_file_is_passed_over(tmp_path, version):
    forge = loaded(tmp_path, version)
    forge.put(0.5, Base([row(3, 1, "elsewhere")], "g2", ".hoodie/metadata/files"))
    (forge.timeline / ".bucket_index").mkdir()
    for name in (f".bucket_index/{at(0)}.commit", f".{at(1)}.deltacommit.crc", f"{at(2)}.deltacommit.tmp"):
        (forge.timeline / name).write_text("not a commit")
    for name in ("_SUCCESS", "notes.parquet", f".g1_0-0-0_{at(1)}.parquet.crc", f"..g1_{at(1)}.log.1_0-0-0.crc"):
        (tmp_path / name).write_text("not data")
    assert shown(forge.open().read_snapshot()) == "a b"
    assert [instant.requested_time for instant in forge.open().timeline()] == [at(1)]


@both_layouts
@pytest.mark.parametrize("victim", ["base", "log"])
@pytest.mark.parametrize("damage", ["removed", "emptied", "cut", "cut at a block's end", "zeroed"])
def test_a_damaged_committed_file_is_an_error_that_names_it(tmp_path, version, victim, damage):
    forge = Forge(tmp_path, version)
    (base,) = forge.commit(1, Base([row(1, 1, "a"), row(2, 1, "b")]))
    (log,) = forge.commit(2, Log(Data([row(1, 2, "A")]), Deletes({2: None})))
    path = base if victim == "base" else log
    whole = path.read_bytes()
    path.unlink()
    left = {"emptied": b"", "cut": whole[:-5], "cut at a block's end": whole[: whole.rfind(MAGIC)]}
    if damage != "removed":
        path.write_bytes(left.get(damage, bytes(len(whole))))
    for query in ("read_snapshot", "read_incremental", "read_cdc"):
        with pytest.raises(parka.CorruptTableError, match=path.name):
            getattr(forge.open(), query)().to_arrow()


@old_versions
@pytest.mark.parametrize("damage", ["the first block", "the second block", "cut off"])
def test_damage_inside_an_appended_commit_is_no_crash_scar(tmp_path, version, damage):
    forge = loaded(tmp_path, version)
    (log,) = forge.commit(2, Log(Data([row(1, 2, "A")])))
    start = log.stat().st_size
    forge.commit(3, Log(Data([row(1, 3, "AA")]), Deletes({2: None}), append=True))
    whole = log.read_bytes()
    middle = whole.rfind(MAGIC)
    left = {"the first block": whole[: middle - 8] + bytes(8) + whole[middle:], "cut off": whole[:start]}
    log.write_bytes(left.get(damage, whole[:-8] + bytes(8)))
    with pytest.raises(parka.CorruptTableError, match=log.name):
        forge.open().read_snapshot().to_arrow()


@both_layouts
def test_a_half_written_commit_file_is_an_error_that_names_it(tmp_path, version):
    path = loaded(tmp_path, version).completed_file(1)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(parka.CorruptTableError, match=path.name):
        parka.HudiTable(tmp_path).read_snapshot()


@both_layouts
def test_an_empty_commit_file_still_commits_its_files(tmp_path, version):
    forge = loaded(tmp_path, version)
    forge.commit(2, Log(Data([row(1, 2, "A")])))
    forge.completed_file(2).write_bytes(b"")
    assert shown(forge.open().read_snapshot()) == "A b"
    assert shown(forge.open().read_incremental(at(1.5))) == "A"
    assert changes(forge.open().read_cdc(at(1.5)), "v") == [("u", "a", "A")]


def test_the_properties_are_read_from_their_backup_while_they_are_replaced(tmp_path):
    forge = loaded(tmp_path)
    (tmp_path / ".hoodie/hoodie.properties").rename(tmp_path / ".hoodie/hoodie.properties.backup")
    assert shown(forge.open().read_snapshot()) == "a b"


@pytest.mark.parametrize(
    ("version", "properties", "name"),
    [
        (6, {"table.base.file.format": "ORC"}, "ORC"),
        (9, {"table.base.file.format": "LANCE"}, "Lance"),
        (6, {"bootstrap.base.path": "/old/table"}, "bootstrap"),
        (6, {"compaction.payload.class": "com.example.DefaultHoodieRecordPayload"}, "com.example.Default"),
        (6, {"compaction.record.merger.strategy": "my-merger"}, "my-merger"),
        (8, {"record.merge.mode": "CUSTOM", "compaction.payload.class": "com.example.Sum"}, "com.example.Sum"),
        (9, {"record.merge.mode": "CUSTOM", "record.merge.strategy.id": "my-merger"}, "my-merger"),
        (9, {"record.merge.mode": "CUSTOM"}, "CUSTOM"),
        (9, {"table.partial.update.mode": "AVERAGE"}, "AVERAGE"),
        (9, {"table.version": 10}, "version 10"),
        (6, {"table.version": "six"}, "version six"),
    ],
)
def test_an_unsupported_table_is_refused_by_name(tmp_path, version, properties, name):
    forge = loaded(tmp_path, version, properties=properties)
    with pytest.raises(parka.UnsupportedError, match=name):
        forge.open().read_snapshot()


def test_an_orc_file_among_parquet_files_is_refused_before_any_row(tmp_path):
    forge = loaded(tmp_path)
    forge.commit(2, Base([row(3, 1, "c")], "g2", suffix="orc"))
    with pytest.raises(parka.UnsupportedError, match="ORC"):
        forge.open().read_snapshot()


def test_an_hfile_block_is_merged(tmp_path):
    forge = loaded(tmp_path)
    forge.commit(2, Log(Data([row(1, 2, "A")], HFILE)))
    assert shown(forge.open().read_snapshot()) == "A b"


def test_a_first_write_sees_keys_whose_commit_was_archived_meanwhile(tmp_path):
    options = {**SHORT_TIMELINE, **NO_PACKING}
    table = parka.HudiTable.create(tmp_path, rides([0], 0).schema, "id", partition_by="city", options=options)

    def slow_rows():
        for fare in range(8):
            parka.HudiTable(tmp_path).upsert(rides([1], fare))
        yield from rides([1], 99).to_batches()

    table.upsert(pa.RecordBatchReader.from_batches(table.schema, slow_rows()))
    assert fares(table) == [(1, 99.0)]
