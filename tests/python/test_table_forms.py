"""A table goes between its types and versions, and keeps its rows, its history and all that rests on that history."""

import random
import tarfile
import threading
from pathlib import Path

import pyarrow as pa
import pytest

import parka
from stored_bytes import files_holding
from support import soak_count, stored_properties
from view_readers import assert_views_hold

GOLDEN = Path(__file__).parents[1] / "golden"
SHORT_TIMELINE = {"hoodie.keep.min.commits": 4, "hoodie.keep.max.commits": 6, "hoodie.clean.commits.retained": 1000}
INDEXES = {
    "hoodie.index.type": "RECORD_INDEX",
    "hoodie.metadata.record.index.min.filegroup.count": 1,
    "hoodie.metadata.index.column.stats.enable": True,
    "hoodie.metadata.compact.max.delta.commits": 3,
}
SCHEMA = pa.schema({"id": pa.int64(), "ts": pa.int64(), "part": pa.string()})


def rows(keys, ts):
    return pa.table({"id": list(keys), "ts": [ts] * len(keys), "part": [f"p{key % 2}" for key in keys]}, SCHEMA)


def create(path, table_type="mor", options=None, **layout):
    table = parka.HudiTable.create(path, SCHEMA, "id", "ts", "part", table_type, options=options, **layout)
    table.upsert(rows(range(8), 1))
    return table


def held(scan):
    return {row["id"]: row["ts"] for row in scan.to_arrow().to_pylist()}


def check_history(table, history):
    for commit, wanted in history:
        assert held(table.read_snapshot(commit)) == wanted

    start, first = history[len(history) // 3]
    last = history[-1][1]
    assert held(table.read_incremental(start)) == {key: ts for key, ts in last.items() if first.get(key) != ts}
    replayed = dict(first)
    for change in table.read_cdc(start).to_arrow().to_pylist():
        if change["before"]:
            assert replayed.pop(change["before"]["id"]) == change["before"]["ts"]
        if change["after"]:
            replayed[change["after"]["id"]] = change["after"]["ts"]
    assert replayed == last


def play(uri, seed, steps):
    """The writer and the reader are long-lived handles, and neither is the one that changes the table."""
    draw = random.Random(seed)
    options = SHORT_TIMELINE | (INDEXES if seed % 2 else {}) | {"hoodie.table.version": draw.choice([6, 8, 9])}
    writer, reader = create(uri, options=options), parka.HudiTable(uri)
    model = dict.fromkeys(range(8), 1)
    history = [(writer.latest_commit(), dict(model))]
    for ts in range(2, steps + 2):
        keys = draw.sample(range(16), 3)
        match draw.randrange(8):
            case 0:
                commit = writer.delete_keys(keys)
                model = {key: value for key, value in model.items() if key not in keys}
            case 1:
                commit, model = writer.overwrite(rows(keys, ts)), dict.fromkeys(keys, ts)
            case _:
                commit, model = writer.upsert(rows(keys, ts)), model | dict.fromkeys(keys, ts)
        history.append((commit, model))
        if draw.randrange(4) == 0:
            draw.choice([writer.compact, lambda: writer.compact(logs=True), lambda: writer.cluster("ts")])()
        if draw.randrange(3) == 0:
            form = {"hoodie.table.version": draw.choice([6, 6, 8, 9]), "type": draw.choice(["cow", "mor", "mor"])}
            parka.HudiTable(uri).set_properties(form)
            described = reader.describe()
            assert [described["table_version"], described["table_type"]] == list(form.values())
            check_history(reader, history)

    check_history(parka.HudiTable(uri), history)
    assert reader.verify() == []
    assert ("record_index" in reader.describe()["properties"].get("hoodie.table.metadata.partitions", "")) == seed % 2


@pytest.mark.parametrize("seed", range(soak_count(4, 60)))
def test_history_stays_through_random_changes(tmp_path, seed):
    play(tmp_path, seed, 24)


def test_history_stays_on_s3(lake):
    play(lake.uri, 3, soak_count(9, 40))


def answers(table):
    def content(scan):
        return sorted(map(repr, scan.to_arrow().to_pylist()))

    found = {"now": content(table.read_snapshot(meta=True))}
    for instant in table.timeline(archived=True):
        if instant.completion_time and instant.action.endswith("commit"):
            time = f"{instant.requested_time}_{instant.completion_time}"
            try:
                found[time] = content(table.read_snapshot(time))
            except parka.HistoryCleanedError:
                found[time] = None
    return found


@pytest.mark.parametrize(
    "name",
    [
        "cow_archived",
        "cow_out_of_order",
        "cow_schema_on_read",
        "mor_cdc",
        "mor_partial_updates",
        "v6_cow_cdc",
        "v6_mor",
    ],
)
def test_spark_s_tables_keep_their_history_in_every_form(tmp_path, name):
    with tarfile.open(GOLDEN / f"{name}.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    path = next(tmp_path.rglob(".hoodie/hoodie.properties")).parents[1]
    path = next(folder for folder in [*reversed(path.parents), path] if (folder / ".hoodie").exists())
    table = parka.HudiTable(path, {"parka.timeline.timezone": "UTC", "hoodie.schema.on.read.enable": True})
    table.rollback()
    before = answers(table)
    for form in (8, "mor"), (6, "mor"), (9, "cow"), (6, "cow"), (9, "mor"):
        table.set_properties(dict(zip(["hoodie.table.version", "type"], form, strict=True)))
        after = answers(parka.HudiTable(path))
        assert {time: after[time] for time in before if time != "now"} == {t: before[t] for t in before if t != "now"}
        assert len(after["now"]) == len(before["now"])
    assert table.verify() == []


def test_checkpoints_holds_savepoints_and_tombstones_outlast_a_round_trip(tmp_path):
    source, copy = create(tmp_path / "source", options={"hoodie.clean.commits.retained": 1}), create(tmp_path / "copy")
    scan = source.read_incremental()
    copy.upsert(scan, checkpoint={"source": scan.checkpoint})
    first = source.latest_commit()
    source.hold("reader", first)
    source.upsert(rows([7], 50).append_column("_hoodie_is_deleted", [[True]]))
    source.compact()
    source.savepoint()

    for ts, version in enumerate([6, 9, 8, 6], 2):
        source.set_version(version)
        copy.set_version(version)
        assert source.upsert(rows([0, 7], ts)).num_late == 1
        scan = source.read_incremental(copy.checkpoint("source"))
        assert held(scan) == {0: ts}
        scan = source.read_incremental(copy.checkpoint("source"))
        copy.upsert(scan, checkpoint={"source": scan.checkpoint})
        assert held(source.read_snapshot(first)) == dict.fromkeys(range(8), 1)

    source.restore()
    assert held(source.read_snapshot()) == dict.fromkeys(range(7), 1)


@pytest.mark.parametrize(
    ("start", "change", "way_back"),
    [
        ({}, {"type": "cow"}, "set-type mor"),
        ({}, {"hoodie.table.version": 6}, "set-version 9"),
        ({"hoodie.table.version": 6}, {"hoodie.table.version": 9}, "set-version 6"),
    ],
)
def test_a_restore_to_logs_of_another_form_needs_that_form_back(tmp_path, cli, start, change, way_back):
    table = create(tmp_path, options=start | {"hoodie.parquet.small.file.limit": 0})
    logged = table.upsert(rows([0], 2))
    table.set_properties(change)
    compaction = table.latest_commit()
    for undo in lambda: table.restore(logged), lambda: table.rollback(compaction):
        with pytest.raises(parka.BadInputError, match=way_back):
            undo()

    table.upsert(rows([1], 3))
    cli("alter", tmp_path, *way_back.split())
    table.restore(logged)
    assert held(table.read_snapshot()) == dict.fromkeys(range(8), 1) | {0: 2}
    assert table.verify() == []


def test_a_restore_revives_no_deltacommit_in_a_copy_on_write_table(tmp_path):
    table = create(tmp_path, options=SHORT_TIMELINE)
    first = table.latest_commit()
    for ts in range(2, 12):
        table.upsert(rows([0], ts))
    table.set_type("cow")
    table.restore(first)
    assert [instant.action for instant in table.timeline()] == ["commit", "restore"]


@pytest.mark.parametrize(
    "merging",
    [{}, {"hoodie.record.merge.mode": "COMMIT_TIME_ORDERING"}, {"hoodie.table.partial.update.mode": "IGNORE_DEFAULTS"}],
)
def test_merging_keeps_its_meaning(tmp_path, merging):
    schema = pa.schema({"id": pa.int64(), "ts": pa.int64(), "v": pa.int64()})
    found = []
    for number, versions in enumerate([[], [6], [8], [6, 8, 9]]):
        table = parka.HudiTable.create(tmp_path / str(number), schema, "id", "ts", table_type="mor", options=merging)
        table.upsert(pa.table([[1, 2], [5, 5], [1, 1]], schema))
        for version in versions:
            table.set_version(version)
        table.upsert(pa.table([[1, 2], [4, 6], [2, None]], schema))
        found.append(table.read_snapshot().to_arrow().sort_by("id").to_pylist())
    assert found[1:] == found[:1] * 3


@pytest.mark.parametrize("change", [{"hoodie.table.version": 6}, {"hoodie.table.version": 8}, {"type": "cow"}])
def test_partial_upserts_go_on_through_a_change(tmp_path, change):
    whole = pa.table({"id": [1], "ts": [1], "a": [1], "b": [1]})
    table = parka.HudiTable.create(tmp_path, whole.schema, "id", "ts", table_type="mor")
    table.upsert(whole)
    before = table.upsert(pa.table({"id": [1], "ts": [2], "a": [2]}), partial=True)
    table.set_properties(change)
    table.upsert(pa.table({"id": [1], "ts": [3], "b": [3]}), partial=True)
    assert table.read_snapshot().to_arrow().to_pylist() == [{"id": 1, "ts": 3, "a": 2, "b": 3}]
    assert table.read_snapshot(before).to_arrow().to_pylist() == [{"id": 1, "ts": 2, "a": 2, "b": 1}]


def test_a_renamed_column_goes_to_version_6_only_if_the_readers_are_vouched_for(tmp_path):
    table = create(tmp_path)
    table.upsert(rows([1], 2).append_column("a", [[7]]))
    table.rename_column("a", "b")
    with pytest.raises(parka.UnsupportedError, match="would silently misread"):
        table.set_version(6)

    for version in (6, 9):
        parka.HudiTable(tmp_path, {"hoodie.schema.on.read.enable": True}).set_version(version)
        table.upsert(rows([version], 3).append_column("b", [[0]]))
        assert table.read_snapshot(filter="b = 7").to_arrow()["id"].to_pylist() == [1]


@pytest.mark.parametrize(
    ("layout", "words"),
    [
        ({"ordering_fields": ["ts", "part"]}, "several ordering fields"),
        ({"partition_by": ["ts", "part"]}, "a complex key of one field"),
    ],
)
def test_what_an_older_version_cannot_state_is_refused(tmp_path, layout, words):
    table = parka.HudiTable.create(tmp_path, SCHEMA, "id", table_type="mor", **layout)
    table.upsert(rows([1], 1))
    table.upsert(rows([1], 1))
    before = stored_properties(tmp_path), table.timeline()
    with pytest.raises(parka.UnsupportedError, match=words):
        table.set_version(8)
    assert (stored_properties(tmp_path), table.timeline()) == before


@pytest.mark.parametrize("versions", [[6], [6, 9]])
def test_an_erasure_reaches_the_files_of_earlier_forms(tmp_path, versions):
    people = pa.table({"id": ["ada-lovelace", "bob"], "ts": [1, 1]})
    table = parka.HudiTable.create(tmp_path, people.schema, "id", "ts", None, "mor", options=SHORT_TIMELINE | INDEXES)
    for version in versions:
        for _ in range(7):
            table.upsert(people)
        table.set_version(version)
    table.set_type("cow")
    table.erase("id = 'ada-lovelace'")
    assert (held(table.read_snapshot()), files_holding(tmp_path, "ada-lovelace")) == ({"bob": 1}, [])


def test_another_engine_s_pending_write_is_named(tmp_path):
    table = create(tmp_path, options={"hoodie.write.lock.wait_time_ms": 60})
    (tmp_path / ".hoodie/timeline/20200101000000000.deltacommit.requested").touch()
    with pytest.raises(parka.CommitConflictError, match="the deltacommit 20200101000000000 has to finish first"):
        table.set_version(6)
    assert table.describe()["table_version"] == 9


def test_writers_and_readers_go_on_through_changes(tmp_path):
    table, done, latest, failures = create(tmp_path, options=SHORT_TIMELINE), threading.Event(), {}, []

    def write(key):
        own = parka.HudiTable(tmp_path, threads=1)
        try:
            while not done.wait(0.005):
                own.upsert(rows([key], ts := latest.get(key, 1) + 1))
                latest[key] = ts
                found = held(own.read_snapshot())
                assert (len(found), found[key]) == (8, ts)
        except (AssertionError, parka.ParkaError) as error:
            failures.append(error)

    writers = [threading.Thread(target=write, args=[key]) for key in range(2)]
    for writer in writers:
        writer.start()
    try:
        for change in [("type", "cow"), ("hoodie.table.version", 6), ("type", "mor"), ("hoodie.table.version", 9)] * 2:
            table.set_properties(dict([change]))
            done.wait(0.03)
    finally:
        done.set()
        for writer in writers:
            writer.join()
    assert failures == []
    assert held(table.read_snapshot()) == dict.fromkeys(range(8), 1) | latest
    assert table.verify() == []


def test_the_views_follow(tmp_path):
    table, model = create(tmp_path, "cow", publish=["iceberg", "delta"]), dict.fromkeys(range(8), 1)
    for ts, change in enumerate([{"type": "mor"}, {"hoodie.table.version": 6}, {"type": "cow"}], 2):
        table.set_properties(change)
        for keys in [], [ts]:
            table.upsert(rows(keys, ts))
            model |= dict.fromkeys(keys, ts)
        assert_views_hold(tmp_path, [{"id": key, "ts": value, "part": f"p{key % 2}"} for key, value in model.items()])


@pytest.mark.parametrize("version", [6, 8])
def test_a_repeated_key_stops_a_new_version_before_anything_changes(tmp_path, version):
    table = create(tmp_path, options={"hoodie.index.type": "SIMPLE"})
    table.upsert(rows([1], 2))
    properties = tmp_path / ".hoodie/hoodie.properties"
    unindexed = properties.read_bytes()
    table.build_index("record_index")
    indexed = properties.read_bytes()

    # As another engine's insert would, this stores a key again without asking the index.
    properties.write_bytes(unindexed)
    parka.HudiTable(tmp_path).upsert(rows([2], 2).set_column(2, "part", [["p1"]]))
    properties.write_bytes(indexed)

    table = parka.HudiTable(tmp_path)
    timeline = table.timeline()
    with pytest.raises(parka.BadInputError, match=r"^the key '2' is in two file groups"):
        table.set_version(version)
    assert (properties.read_bytes(), table.timeline()) == (indexed, timeline)

    table.drop_index("record_index")
    table.set_version(version)
    assert table.read_snapshot().to_arrow().num_rows == 9
