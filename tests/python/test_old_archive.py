"""The archive of table version 6. fastavro judges its files here, and Spark does in test_spark_old_archive.py."""

import io
import json
import random
import shutil
import struct

import fastavro
import hudi
import pyarrow as pa
import pytest
from rowsets import assert_changes_rebuild, assert_same_rows, rows_of, values

import parka

SHORT_TIMELINE = {"hoodie.keep.min.commits": 2, "hoodie.keep.max.commits": 3}
BY_HAND = {"hoodie.compact.inline": False, "hoodie.archive.automatic": False}
SCHEMA_KEY = 2
both_types = pytest.mark.parametrize("table_type", ["cow", "mor"])


def rides(ts, *keys):
    return pa.table({"id": keys, "ts": [ts] * len(keys), "city": [("oslo", "lima")[key % 2] for key in keys]})


def create(folder, table_type, options=None):
    options = SHORT_TIMELINE | {"hoodie.table.version": 6} | (options or {})
    table = parka.HudiTable.create(folder, rides(0, 0).schema, "id", "ts", "city", table_type, options=options)
    table.upsert(rides(1, 0, 1, 2, 3))
    return table


def archive_files(folder):
    return sorted(folder.glob(".hoodie/archived/.commits_.archive.*"), key=lambda f: int(f.name[18:].split("_")[0]))


def entries_of(path):
    stream = io.BytesIO(path.read_bytes())

    def number(form):
        return struct.unpack(form, stream.read(struct.calcsize(form)))[-1]

    while stream.read(6) == b"#HUDI#":
        header = {number(">i"): stream.read(number(">i")) for _ in range(number(">qiii"))}
        schema = fastavro.parse_schema(json.loads(header[SCHEMA_KEY]))
        for _ in range(number(">qii")):
            yield fastavro.schemaless_reader(io.BytesIO(stream.read(number(">i"))), schema)
        number(">iq")


def entries(folder):
    return [entry for path in archive_files(folder) for entry in entries_of(path)]


def without_nulls(value):
    if isinstance(value, dict):
        return {name: without_nulls(each) for name, each in value.items() if each is not None}
    return [without_nulls(each) for each in value] if isinstance(value, list) else value


def stored_commits(folder):
    commits = {path.name: json.loads(path.read_text()) for path in folder.glob(".hoodie/[0-9]*commit")}
    return {name: {key: body[key] for key in body if key != "parka.crc32"} for name, body in commits.items()}


def test_each_state_of_an_instant_has_an_entry_and_a_commit_keeps_its_body(tmp_path):
    table = create(tmp_path, "mor", BY_HAND)
    table.upsert(rides(2, 0))
    table.compact()
    table.rollback(table.upsert(rides(3, 1)))
    table.overwrite(rides(4, 1), only_partitions=True)
    table.upsert(rides(5, 1))
    table.clean(retain_commits=1)
    for ts in (6, 7):
        table.upsert(rides(ts, 0))
    commits, timeline = stored_commits(tmp_path), table.timeline()
    table.archive()

    found = entries(tmp_path)
    completed = [entry for entry in found if entry["actionState"] == "COMPLETED"]
    assert [(e["commitTime"], e["actionType"]) for e in completed] == [
        (i.requested_time, i.action) for i in timeline[:-2]
    ]
    assert [entry["actionState"] for entry in found] == ["REQUESTED", "INFLIGHT", "COMPLETED"] * len(completed)
    for entry in completed:
        if body := entry["hoodieCommitMetadata"] or entry["hoodieReplaceCommitMetadata"]:
            assert without_nulls(body) == commits.pop(f"{entry['commitTime']}.{entry['actionType']}") | {"version": 1}
    assert commits == stored_commits(tmp_path) and len(commits) == 2
    for name in ("hoodieCompactionPlan", "hoodieCleanMetadata", "hoodieRollbackMetadata"):
        assert sum(entry[name] is not None for entry in found) == 1


@pytest.mark.parametrize("options", [{}, {"hoodie.metadata.enable": True}], ids=["listed", "metadata table"])
def test_with_default_limits_every_timeline_stays_short(tmp_path, options):
    table = create(tmp_path, "cow", options | {"hoodie.keep.min.commits": 20, "hoodie.keep.max.commits": 30})
    for ts in range(2, 80):
        table.upsert(rides(ts, 0))
    assert 20 <= len(table.timeline()) <= 31 and len(table.timeline(archived=True)) == 79
    assert len(list(tmp_path.glob(".hoodie/metadata/.hoodie/*.deltacommit"))) <= 45
    assert (table.doctor(), table.verify(), values(table.read_snapshot(), "ts")) == ([], [], [1, 1, 1, 79])


@both_types
def test_hudi_rs_reads_the_files_of_archived_commits(tmp_path, table_type):
    table = create(tmp_path, table_type, {"hoodie.compact.inline": False})
    table.upsert(rides(2, 1))
    for ts in range(3, 10):
        table.upsert(rides(ts, 0))
    rows = pa.Table.from_batches(hudi.HudiTable(str(tmp_path)).read(hudi.HudiReadOptions()))
    assert rows.sort_by("id")["ts"].to_pylist() == [9, 2, 1, 1]


@both_types
@pytest.mark.parametrize("seed", range(3))
def test_history_outlasts_archival_with_and_without_the_cache(tmp_path, table_type, seed):
    rng = random.Random(seed)
    table = create(tmp_path, table_type, {"hoodie.metadata.enable": seed == 2, "hoodie.compact.inline": False})
    table.upsert(rides(1, 4), checkpoint={"source": (checkpoint := table.read_incremental().checkpoint)})
    history = []
    for ts in range(2, 26):
        keys = rng.sample(range(8), 2)
        commit = table.delete_keys([*keys, 8]) if ts % 5 == 0 else table.upsert(rides(ts, *keys, 8))
        history.append((commit, rows_of(table.read_snapshot())))
        if rng.random() < 0.2:
            table.compact()
    assert history[5][0].requested_time < table.timeline()[0].requested_time

    for _ in range(2):
        table = parka.HudiTable(tmp_path)
        for commit, rows in history:
            assert_same_rows(table.read_snapshot(commit), rows)
        for start, before in (history[0], *rng.sample(history[:-1], 3), history[-2]):
            assert_changes_rebuild(table, start, history[-1][0], before, history[-1][1], ["id", "city"])
        assert table.checkpoint("source") == checkpoint
        shutil.rmtree(tmp_path / ".hoodie/.aux", ignore_errors=True)


@both_types
def test_a_recent_query_and_a_write_read_only_the_newest_files(tmp_path, table_type):
    table = create(tmp_path, table_type, {"hoodie.compact.inline": False})
    commits = [table.upsert(rides(ts, 0)) for ts in range(2, 16)]
    oldest = archive_files(tmp_path)[0]
    oldest.write_bytes(oldest.read_bytes()[:-40])

    table = parka.HudiTable(tmp_path)
    commits += [table.upsert(rides(ts, 0)) for ts in range(16, 20)]
    assert len(table.timeline()) <= 3
    assert values(table.read_incremental(commits[-2]), "ts") == [19]
    with pytest.raises(parka.CorruptTableError, match=r"archive\.1_.*cut short"):
        table.read_snapshot(commits[0])


@both_types
def test_a_restore_brings_an_archived_commit_back(tmp_path, table_type):
    table = create(tmp_path, table_type, BY_HAND)
    commits = [table.upsert(rides(ts, 0)) for ts in range(2, 5)]
    body = stored_commits(tmp_path)[name := f"{commits[1].requested_time}.{table.timeline()[-1].action}"]
    for ts in range(5, 12):
        table.upsert(rides(ts, 1))
        if ts > 6:
            table.archive()
    table.restore(commits[1])

    assert stored_commits(tmp_path) == {name: body}
    assert max(entry["commitTime"] for entry in entries(tmp_path)) == commits[0].requested_time
    assert values(table.read_snapshot(), "ts") == [1, 1, 1, 3]
    for ts in range(20, 24):
        table.upsert(rides(ts, 2))
    table.archive()
    assert table.timeline()[0].action == "restore"  # Hudi 0.x has no entry for one.
    assert (values(table.read_snapshot(commits[0]), "ts"), table.verify()) == ([1, 1, 1, 2], [])


@both_types
def test_a_hold_keeps_the_history_of_an_archived_commit(tmp_path, table_type):
    table = create(tmp_path, table_type)
    held = table.upsert(rides(2, 0))
    table.hold("reader", held)
    for ts in range(3, 12):
        table.upsert(rides(ts, 0))
        table.compact()
    table.clean(retain_commits=1)
    assert values(table.read_snapshot(held), "ts") == [1, 1, 1, 2]
    table.hold("reader", table.latest_commit())
    table.clean(retain_commits=1)
    with pytest.raises(parka.HistoryCleanedError):
        table.read_snapshot(held)


@pytest.mark.parametrize("keeps_cache", [True, False])
@pytest.mark.parametrize(
    ("pattern", "damage", "message"),
    [
        ("*.parquet", lambda path: path.unlink(), "is missing"),
        (".*.log.*", lambda path: path.unlink(), "is missing"),
        (".*.log.*", lambda path: path.write_bytes(b""), "is cut short"),
        (".*.log.*", lambda path: path.write_bytes(path.read_bytes()[:-1] + b"?"), "is damaged"),
    ],
)
def test_damage_to_a_file_of_an_archived_commit_is_noticed(tmp_path, keeps_cache, pattern, damage, message):
    table = create(tmp_path, "mor", {"hoodie.compact.inline": False})
    table.upsert(rides(2, 1))
    for ts in range(3, 12):
        table.upsert(rides(ts, 0))
    (path,) = (tmp_path / "lima").glob(pattern)
    damage(path)
    if not keeps_cache:
        shutil.rmtree(tmp_path / ".hoodie/.aux")
    with pytest.raises(parka.CorruptTableError, match=message):
        parka.HudiTable(tmp_path).read_snapshot().to_arrow()


def test_a_log_that_appears_after_its_rollback_never_counts_as_archived(tmp_path):
    table = create(tmp_path, "mor", BY_HAND)
    undone = table.upsert(rides(99, 1))
    (log,) = (tmp_path / "lima").glob(".*.log.*")
    content = log.read_bytes()
    table.rollback(undone)
    log.write_bytes(content)
    for ts in range(3, 7):
        table.upsert(rides(ts, 0))
    table.archive()
    assert values(table.read_snapshot(), "ts") == [1, 1, 1, 6]


def test_an_archival_that_was_cut_short_adds_no_instant_twice(tmp_path):
    table = create(tmp_path, "cow", BY_HAND)
    for ts in range(2, 6):
        table.upsert(rides(ts, 0))
    active = {path: path.read_bytes() for path in tmp_path.glob(".hoodie/[0-9]*")}
    table.archive()
    for path, content in active.items():
        path.write_bytes(content)
    table.upsert(rides(6, 0))
    table.archive()
    states = [(entry["commitTime"], entry["actionState"]) for entry in entries(tmp_path)]
    assert len(states) == len(set(states)) == 3 * 4
