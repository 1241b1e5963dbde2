"""Checkpoints live in the commit that holds their rows."""

import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import fastavro
import pyarrow as pa
import pytest
from forged_blocks import at
from forged_tables import Base, Forge, row
from upkeep import BY_HAND, NO_PACKING, SHORT_TIMELINE, fares, make_table, rides

import parka
from support import files_under, soak_count

SINK = "_hudi_streaming_sink_checkpoint"


def target_of(folder, key="id", table_type="mor", options=None):
    schema = rides([0], 0).schema
    return parka.HudiTable.create(folder, schema, key, None, "city", table_type, options=options)


def hop(source, target, name="source"):
    changes = source.read_incremental(target.checkpoint(name), deletes=True)
    return target.upsert(changes, checkpoint={name: changes.checkpoint})


@pytest.fixture
def source(tmp_path):
    return make_table(tmp_path / "source")


@pytest.fixture
def target(tmp_path):
    return target_of(tmp_path / "target")


def test_a_hop_reads_each_change_once(source, target):
    assert target.checkpoint("source") is None
    assert hop(source, target).num_inserts == 10
    source.upsert(rides([1, 20], 5))
    source.delete_keys([2])
    commit = hop(source, target)
    assert (commit.num_inserts, commit.num_updates, commit.num_deletes) == (1, 1, 1)
    idle = hop(source, target)
    assert (idle.num_inserts, idle.num_updates, idle.num_deletes) == (0, 0, 0)
    assert fares(target) == fares(source)
    assert target.describe()["checkpoints"] == {"source": target.checkpoint("source")}


def test_a_checkpoint_advances_though_no_row_passes(source, target):
    nothing = source.read_incremental(filter="fare < 0")
    target.upsert(nothing, checkpoint={"source": nothing.checkpoint})
    assert target.checkpoint("source") == nothing.checkpoint
    assert hop(source, target).num_inserts == 0


def test_a_commit_after_the_scan_is_left_for_the_next(source, target):
    changes = source.read_incremental()
    source.upsert(rides([30], 1))
    target.upsert(changes, checkpoint={"source": changes.checkpoint})
    assert hop(source, target).num_inserts == 1


def test_a_range_is_not_applied_twice_or_out_of_turn(source, target, tmp_path):
    first = source.read_incremental()
    source.upsert(rides([30], 1))
    second = source.read_incremental(first.checkpoint)
    with pytest.raises(parka.CommitConflictError, match="has no checkpoint 'source'"):
        target.upsert(second, checkpoint={"source": second.checkpoint})
    target.upsert(first, checkpoint={"source": first.checkpoint})
    before = files_under(tmp_path / "target")
    with pytest.raises(parka.CommitConflictError, match="stands at"):
        target.upsert(first, checkpoint={"source": first.checkpoint})
    assert files_under(tmp_path / "target") == before
    target.upsert(second, checkpoint={"source": second.checkpoint})


def test_of_racing_runners_one_applies_each_range(source, tmp_path):
    target = target_of(tmp_path / "keyless", key=None, options=NO_PACKING)

    def run(scan):
        try:
            return parka.HudiTable(tmp_path / "keyless").append(scan, checkpoint={"source": scan.checkpoint})
        except parka.CommitConflictError:
            return None

    with ThreadPoolExecutor(4) as runners:
        for turn in range(5):
            source.upsert(rides([100 + turn], 1))
            scan = source.read_incremental(target.checkpoint("source"))
            assert sum(commit is not None for commit in runners.map(run, [scan] * 4)) == 1
    assert fares(target) == fares(source)


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_checkpoints_outlast_services_and_archival(source, tmp_path, table_type):
    options = {**SHORT_TIMELINE, **NO_PACKING, "hoodie.clean.commits.retained": 1}
    target = target_of(tmp_path / "target", table_type=table_type, options=options)
    setter = hop(source, target)
    hop(source, target, "other")
    stored = target.describe()["checkpoints"]
    for turn in range(12):
        target.upsert(rides([0, 50 + turn], turn))
        [target.cluster, target.compact if table_type == "mor" else target.clean, target.archive][turn % 3]()
    assert setter.requested_time not in [instant.requested_time for instant in target.timeline()]
    shutil.rmtree(tmp_path / "target/.hoodie/timeline/history")
    assert {name: parka.HudiTable(tmp_path / "target").checkpoint(name) for name in ("source", "other")} == stored


def test_a_checkpoint_follows_a_restore_or_rollback_of_its_table(source, target):
    empty = target.upsert(rides([99], 0))
    first = hop(source, target)
    stored = target.checkpoint("source")
    source.upsert(rides([1], 5))
    target.rollback(hop(source, target))
    assert target.checkpoint("source") == stored
    hop(source, target)
    target.restore(first)
    assert target.checkpoint("source") == stored
    target.restore(empty)
    assert target.checkpoint("source") is None


@pytest.mark.parametrize("later_commits", [0, 12])
def test_a_restored_source_stops_the_hop_until_it_is_rebuilt(tmp_path, target, later_commits):
    source = make_table(tmp_path / "source", options={**SHORT_TIMELINE, "hoodie.clean.automatic": False})
    start = source.latest_commit()
    source.upsert(rides([77], 7))
    hop(source, target)
    source.restore(start)
    for turn in range(later_commits):
        source.upsert(rides([1], turn))
    with pytest.raises(parka.HistoryCleanedError, match="restored or replaced"):
        hop(source, target)
    snapshot = source.read_snapshot()
    target.overwrite(snapshot, checkpoint={"source": snapshot.checkpoint})
    source.upsert(rides([2], 8))
    assert hop(source, target).num_updates == 1
    assert fares(target) == fares(source)


def test_a_checkpoint_is_tied_to_its_source(source, target, tmp_path):
    hop(source, target)
    other = make_table(tmp_path / "other")
    with pytest.raises(parka.BadInputError, match="of the source source, not of the table other"):
        hop(other, target)
    shutil.rmtree(tmp_path / "source")
    with pytest.raises(parka.HistoryCleanedError, match="restored or replaced"):
        hop(make_table(tmp_path / "source"), target)


def last_notes(folder):
    with max(folder.glob(".hoodie/timeline/*_*.deltacommit")).open("rb") as file:
        return next(fastavro.reader(file))["extraMetadata"]


def test_sparks_checkpoints_outlast_our_commits_and_archival(tmp_path):
    forge, notes = (
        Forge(tmp_path),
        {"streamer.checkpoint.key.v2": "orders,0:17", "streamer.checkpoint.reset.key.v2": "r"},
    )
    for step, forge.notes in enumerate([{SINK: '{"a":"4"}'}, notes, {SINK: '{"b":"9"}'}, {}], 1):
        forge.commit(step, Base([row(1, step, "v")]))
    table = parka.HudiTable(tmp_path, options=SHORT_TIMELINE)
    for turn in range(8):
        table.upsert(pa.Table.from_pylist([row(1, 10 + turn, "w")]))
    assert table.describe()["archived_commits"] >= 4
    carried = last_notes(tmp_path)
    assert carried.items() >= notes.items()
    assert json.loads(carried[SINK]) == {"a": "4", "b": "9"}


def test_streamers_position_moves_only_with_its_own_topic(tmp_path):
    positions = ("deltastreamer.checkpoint.key", "streamer.checkpoint.key.v2")
    others = {"deltastreamer.checkpoint.reset_key": "a,0:1", "deltastreamer.checkpoint.ignore_key": "once"}
    forge = Forge(tmp_path)
    forge.notes = dict.fromkeys(positions, "a,0:17") | others
    forge.commit(1, Base([row(1, 1, "v")]))

    def ingest(start, end):
        topic = end.split(",")[0]
        checkpoint = json.dumps({"source": f"kafka:{topic}", "from": start, "to": end})
        forge.open().upsert(pa.Table.from_pylist([row(1, 2, end)]), checkpoint={topic: checkpoint})
        return {key: value for key, value in last_notes(tmp_path).items() if "streamer." in key}

    assert ingest(None, "ab,0:5") == forge.notes
    assert ingest(None, "a,0:20") == dict.fromkeys(positions, "a,0:20") | others
    assert ingest("ab,0:5", "ab,0:6") == dict.fromkeys(positions, "a,0:20") | others


@pytest.mark.parametrize("archived", [False, True])
def test_a_checkpoint_outlasts_the_commits_of_others(tmp_path, source, archived):
    forge, checkpoint = Forge(tmp_path / "shared"), source.read_snapshot().checkpoint
    entry = {"parka/source": {"commit": at(1), "value": checkpoint}}
    forge.notes = {"parka.num.late": "0", "parka.checkpoints": json.dumps(entry)}
    forge.commit(1, Base([row(1, 1, "v")]))
    (forge.root / ".hoodie/parka.checkpoints").touch()
    forge.notes = {}
    forge.commit(2, Base([row(1, 2, "v")]))
    if archived:
        forge.archive(1)
    assert forge.open().checkpoint("source") == checkpoint
    forge.open().upsert(pa.Table.from_pylist([row(1, 3, "w")]))
    assert json.loads(last_notes(forge.root)["parka.checkpoints"]) == entry


def test_a_slow_writer_is_read_once(tmp_path):
    forge = Forge(tmp_path)
    forge.commit(1, Base([row(1, 1, "first")]))
    forge.commit(3, Base([row(3, 1, "quick")], group="g3"))
    checkpoint = forge.open().read_snapshot().checkpoint
    forge.commit(2, Base([row(2, 1, "slow")], group="g2"), done=4)
    changes = forge.open().read_incremental(checkpoint)
    assert changes.to_arrow()["v"].to_pylist() == ["slow"]
    assert forge.open().read_incremental(changes.checkpoint).to_arrow().num_rows == 0
    with pytest.raises(parka.BadInputError, match="overlapped"):
        assert forge.open().read_snapshot(at(2)).checkpoint


def test_a_checkpoint_is_a_time(source):
    checkpoint, then = source.read_snapshot().checkpoint, fares(source)
    source.upsert(rides([1], 5))
    assert fares(source, checkpoint) == fares(source, checkpoint, "completion") == then
    assert source.read_cdc(checkpoint).to_arrow()["op"].to_pylist() == ["u"]


@pytest.mark.parametrize("text", ["", "20250214", "{", '{"to": "0"}', None])
def test_only_a_checkpoint_can_be_stored(target, text):
    with pytest.raises(parka.BadInputError, match="checkpoint|source"):
        target.upsert(rides([1], 1), checkpoint={"source": text})
    assert target.latest_commit() is None


def test_a_query_that_leaves_changes_out_has_no_checkpoint(source):
    with pytest.raises(parka.BadInputError, match="read-optimized"):
        assert source.read_optimized().checkpoint


@pytest.mark.parametrize("seed", range(soak_count(4, 100)))
def test_a_target_equals_its_source_at_its_checkpoint(tmp_path, seed):
    draw = random.Random(seed)
    options = {**BY_HAND, **SHORT_TIMELINE, **NO_PACKING}
    source = make_table(tmp_path / "source", draw.choice(["cow", "mor"]), options=options)
    target = target_of(tmp_path / "target", options=SHORT_TIMELINE)
    for turn in range(25):
        keys = draw.sample(range(30), 4)
        write = draw.choices([source.upsert, source.delete_keys, source.overwrite], [6, 3, 1])[0]
        write(rides(keys, turn, draw.choice(["oslo", "lima"])))
        draw.choice([source.archive, source.cluster, source.maintain, target.compact])()
        if draw.random() < 0.3:
            hop(source, target)
        if checkpoint := target.checkpoint("source"):
            assert fares(target) == fares(source, checkpoint, "completion")
