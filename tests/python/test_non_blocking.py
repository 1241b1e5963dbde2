"""Under non-blocking concurrency writers share file groups, and the rows are still those of one write after another."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from rowsets import FLAG, assert_changes_rebuild, assert_same_rows, rows_of
from test_precedence import request, start

import parka
from parka import tasks
from support import soak_count, stored_properties
from view_readers import assert_views_hold

SCHEMA = pa.schema({"id": pa.int64(), "ts": pa.int64(), "a": pa.string(), "b": pa.string()})
MODE = "hoodie.write.concurrency.mode"
BUCKETS = {"hoodie.bucket.index.num.buckets": 1}
NON_BLOCKING = BUCKETS | {MODE: "NON_BLOCKING_CONCURRENCY_CONTROL"}
NO_RETRY = {"hoodie.write.num.retries.on.conflict.failures": 0}


def rows(keys, ts, text="x"):
    return pa.Table.from_pylist([{"id": key, "ts": ts, "a": text, "b": text} for key in keys], SCHEMA)


def create(folder, options=None, ordering="ts"):
    return parka.HudiTable.create(folder, SCHEMA, "id", ordering, None, "mor", options=NON_BLOCKING | (options or {}))


def after_reading(folder, data, meanwhile, options=None, partial=False):
    """The other write commits once this one has read the table, so this one's log is the later."""

    def batches():
        yield from data.to_batches()
        meanwhile()

    stream = pa.RecordBatchReader.from_batches(data.schema, batches())
    return parka.HudiTable(folder, options).upsert(stream, partial=partial)


def while_inflight(folder, data, meanwhile, options=None, partial=False):
    """The other write begins and commits while this one is inflight, so this one's log is the earlier."""
    worker, waiting = tasks.Worker(threads=1), [meanwhile]

    def run(listed):
        results = [worker.run(task, None if task.part is None else data) for task in listed]
        if waiting and any(instant.state == "inflight" for instant in parka.HudiTable(folder).timeline()):
            waiting.pop()()
        return results

    return tasks.write_hudi(folder, data.schema, 1, tasks.Executor(run, 1), options=options, partial=partial)


@pytest.mark.parametrize("overlap", [after_reading, while_inflight])
@pytest.mark.parametrize("stored", [[], [1, 2]], ids=["new_bucket", "stored"])
def test_whole_rows_share_a_file_group_and_keys_without_a_retry(tmp_path, overlap, stored):
    table, theirs = create(tmp_path), pa.concat_tables([rows([1, 3], 9, "theirs"), rows([2, 4], 3, "theirs")])
    table.upsert(rows(stored, 1))
    commit = overlap(tmp_path, rows([1, 2, 3, 4, 5], 5, "ours"), lambda: table.upsert(theirs), NO_RETRY)

    assert_same_rows(table.read_snapshot(), pa.concat_tables([rows([1, 3], 9, "theirs"), rows([2, 4, 5], 5, "ours")]))
    assert commit.num_late is None
    assert [each.file_id for each in table.file_slices()] == ["00000000-0000-0000-0000-000000000000-0"]


def deletes(ts):
    return rows([1], ts).append_column(FLAG, [[True]])


# Each is data for key 1, and whether it is partial.
WRITES = {
    "old": (rows([1], 3, "old"), False),
    "tie": (rows([1], 5, "tie"), False),
    "new": (rows([1], 7, "new"), False),
    "a": (rows([1], 5, "a").drop_columns("b"), True),
    "b": (rows([1], 6, "b").drop_columns("a"), True),
    "delete": (deletes(6), False),
    "any_delete": (deletes(None), False),
}


def pairs_of_writes(seed):
    pairs = list(itertools.product(WRITES, repeat=2))
    return [("tie", "a"), ("tie", "tie"), *random.Random(seed).sample(pairs, soak_count(4, len(pairs)))]


def one_after_another(stored, *names):
    """Key 1's rows afterwards."""
    row, tombstone = stored, 0
    for name in names:
        [given] = WRITES[name][0].to_pylist()
        if given["ts"] is not None and given["ts"] < (row["ts"] if row else tombstone):
            continue
        if given.pop(FLAG, False):
            row, tombstone = None, given["ts"] or 0
        else:
            row = (row or dict.fromkeys(SCHEMA.names)) | given
    return [row] if row else []


@pytest.mark.parametrize("overlap", [after_reading, while_inflight])
@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.parametrize("compacts", [False, True])
def test_any_two_writes_of_a_key_give_the_rows_of_one_order(tmp_path, overlap, is_stored, compacts):
    for ours, theirs in dict.fromkeys(pairs_of_writes(f"{overlap.__name__} {is_stored} {compacts}")):
        table = create(folder := tmp_path / f"{ours}-{theirs}")
        table.append(rows([0, 1] if is_stored else [0], 2))
        stored, seen = rows([1], 2).to_pylist()[0] if is_stored else None, []

        def meanwhile(table=table, theirs=theirs, seen=seen):
            commit = table.upsert(WRITES[theirs][0], partial=WRITES[theirs][1])
            seen += [commit, rows_of(table.read_snapshot())]
            if compacts:
                table.compact(schedule_only=True)

        commit = overlap(folder, WRITES[ours][0], meanwhile, partial=WRITES[ours][1])
        if not seen:  # A delete of an absent key writes no file, so no task ran while it was inflight.
            continue
        found = rows_of(table.read_snapshot(filter="id = 1"))
        assert found in [one_after_another(stored, *order) for order in ((ours, theirs), (theirs, ours))], folder.name
        assert_changes_rebuild(table, seen[0], commit, seen[1], rows_of(table.read_snapshot()), ["id"])
        table.compact()
        assert rows_of(table.read_snapshot(filter="id = 1")) == found, folder.name


@pytest.mark.parametrize("overlap", [after_reading, while_inflight])
@pytest.mark.parametrize("name", ["a", "delete"])
def test_other_kinds_of_write_pass_each_other_on_different_keys(tmp_path, overlap, name):
    table, (data, partial) = create(tmp_path), WRITES[name]
    table.append(rows([1, 2, 3], 2))
    overlap(tmp_path, data, lambda: (table.delete_keys([2]), table.append(rows([4], 2))), NO_RETRY, partial)
    wanted = one_after_another(rows([1], 2).to_pylist()[0], name) + rows([3, 4], 2).to_pylist()
    assert_same_rows(table.read_snapshot(), wanted)


def test_partial_upserts_of_one_key_in_order_do_not_retry(tmp_path):
    table = create(tmp_path)
    table.append(rows([1], 2))
    after_reading(tmp_path, WRITES["b"][0], lambda: table.upsert(WRITES["a"][0], partial=True), NO_RETRY, True)
    assert rows_of(table.read_snapshot()) == [{"id": 1, "ts": 6, "a": "a", "b": "b"}]


@pytest.mark.parametrize("is_pending", [False, True])
def test_a_partial_upsert_takes_nothing_from_a_logged_row_that_lost(tmp_path, is_pending):
    table = create(tmp_path)
    table.append(rows([1], 1))

    def meanwhile():
        table.upsert(rows([1], 5, "won"))
        table.compact(schedule_only=is_pending)

    after_reading(tmp_path, rows([1], 3, "lost"), meanwhile, NO_RETRY)
    table.upsert(WRITES["b"][0], partial=True)
    for _ in range(2):
        assert rows_of(table.read_snapshot()) == [{"id": 1, "ts": 6, "a": "won", "b": "b"}]
        table.compact(schedule_only=is_pending)
        table.maintain()


def test_an_older_row_after_a_delete_survives_a_pending_compaction(tmp_path):
    table = create(tmp_path)
    table.upsert(rows([1], 6))
    table.compact(schedule_only=True)
    table.delete_keys([1])
    table.upsert(rows([1], 3))
    table.compact()
    assert_same_rows(table.read_snapshot(), rows([1], 3))


def test_automatic_compaction_leaves_a_log_that_overtook_a_pending_write(tmp_path):
    table = create(tmp_path, {"hoodie.compact.inline.max.delta.commits": 1}, ordering=None)
    table.append(rows([1], 1))

    def meanwhile():
        table.upsert(rows([1], 1, "later"))
        assert table.file_slices()[0].log_files

    while_inflight(tmp_path, rows([1], 1, "earlier"), meanwhile, NO_RETRY)
    assert not table.file_slices()[0].log_files
    assert_same_rows(table.read_snapshot(), rows([1], 1, "later"))


def test_changes_by_requested_time_and_views_leave_out_the_row_that_lost(tmp_path, cli):
    table = create(tmp_path)
    table.append(rows([1, 2], 1))
    table.publish(["iceberg", "delta"])
    earlier = while_inflight(tmp_path, rows([1], 9), lambda: table.upsert(rows([1, 2], 5)), NO_RETRY)

    found = cli("changes", tmp_path, "--from", earlier.requested_time, "--clock", "requested", "--format", "csv")
    assert found.stdout.splitlines() == ["id,ts,a,b", "2,5,x,x"]
    assert_views_hold(tmp_path, rows([1], 9).to_pylist() + rows([2], 5).to_pylist())


@pytest.mark.parametrize("metadata", [False, True])
def test_racing_writers_never_retry_beside_their_services(tmp_path, metadata):
    options = {"hoodie.bucket.index.num.buckets": 2, "hoodie.compact.inline.max.delta.commits": 5}
    table = create(tmp_path, options | NO_RETRY | {"hoodie.metadata.index.column.stats.enable": metadata})
    first, writers, commits = table.upsert(rows([0], 0)), 3, soak_count(15, 300)
    times = random.Random(1).sample(range(1, 10_000), writers * commits)
    batches = [rows(random.Random(ts).sample(range(30), 8), ts, f"at {ts}") for ts in times]

    def write(number):
        own = parka.HudiTable(tmp_path)
        for batch in batches[number::writers]:
            own.upsert(batch)

    with ThreadPoolExecutor(writers) as pool:
        list(pool.map(write, range(writers)))

    written = sorted(pa.concat_tables([rows([0], 0), *batches]).to_pylist(), key=lambda row: row["ts"])
    wanted = list({row["id"]: row for row in written}.values())
    assert_same_rows(table.read_snapshot(), wanted)
    assert_changes_rebuild(table, first, None, rows([0], 0).to_pylist(), wanted, ["id"])
    assert table.verify() == []


def test_only_a_write_that_depends_on_stored_rows_waits_for_another_engine(tmp_path):
    table = create(tmp_path, {"hoodie.write.lock.wait_time_ms": 0})
    table.upsert(rows([1, 2], 1))
    start(tmp_path, request(tmp_path), updates=table.file_slices())

    table.upsert(rows([1], 2))
    table.delete_keys([2])
    assert table.compact() == []
    with pytest.raises(parka.CommitConflictError, match="another engine's write"):
        table.append(rows([3], 1))
    assert_same_rows(table.read_snapshot(), rows([1], 2))


def test_one_write_turns_the_mode_on_for_every_writer(tmp_path):
    table = parka.HudiTable.create(tmp_path, SCHEMA, "id", "ts", None, "mor", options=BUCKETS)
    table.append(rows([1], 1))
    parka.HudiTable(tmp_path, NON_BLOCKING).upsert(rows([1], 2))
    options = NO_RETRY | {MODE: "OPTIMISTIC_CONCURRENCY_CONTROL"}
    after_reading(tmp_path, rows([1], 4), lambda: table.upsert(rows([1], 3)), options)

    stored = stored_properties(tmp_path)
    assert stored[MODE] == NON_BLOCKING[MODE]
    assert stored["hoodie.write.lock.provider"].endswith("FileSystemBasedLockProvider")
    assert_same_rows(table.read_snapshot(), rows([1], 4))


@pytest.mark.parametrize(
    ("table_type", "options", "message"),
    [
        ("mor", NON_BLOCKING | {"hoodie.table.cdc.enabled": True}, "hoodie.table.cdc.enabled"),
        ("cow", NON_BLOCKING, "needs a merge-on-read table"),
        ("mor", {MODE: NON_BLOCKING[MODE]}, "with a bucket index"),
        ("mor", NON_BLOCKING | {"hoodie.table.version": 6}, "version 8 or later"),
        ("mor", NON_BLOCKING | {"hoodie.metadata.record.index.enable": True}, "record index"),
    ],
)
def test_tables_that_cannot_have_the_mode(tmp_path, table_type, options, message):
    with pytest.raises(parka.BadInputError, match=message):
        parka.HudiTable.create(tmp_path, SCHEMA, "id", "ts", None, table_type, options=options)


def test_the_table_keeps_to_the_forms_that_have_the_mode(tmp_path):
    table = create(tmp_path)
    while_inflight(tmp_path, rows([1, 2], 5, "ours"), lambda: table.upsert(rows([1], 5)))
    before = table.read_snapshot().to_arrow().sort_by("id")
    for version in (8, 9):
        table.set_version(version)
        assert table.read_snapshot().to_arrow().sort_by("id") == before
    for change in ({"type": "cow"}, {"hoodie.table.version": 6}, {"hoodie.table.cdc.enabled": True}):
        with pytest.raises(parka.BadInputError, match="non-blocking"):
            table.set_properties(change)


def test_the_mode_and_a_record_index_refuse_each_other(tmp_path):
    indexed = parka.HudiTable.create(tmp_path / "indexed", SCHEMA, "id", "ts", None, "mor", options=BUCKETS)
    non_blocking = create(tmp_path / "non_blocking")
    for table in indexed, non_blocking:
        table.append(rows([1], 1))

    indexed.build_index("record_index")
    with pytest.raises(parka.BadInputError, match="record index"):
        parka.HudiTable(tmp_path / "indexed", NON_BLOCKING).upsert(rows([1], 2))
    with pytest.raises(parka.UnsupportedError, match="non-blocking"):
        non_blocking.build_index("record_index")


def test_no_write_may_end_a_bucket(tmp_path):
    table = parka.HudiTable.create(tmp_path, SCHEMA, "id", "ts", "a", "mor", options=NON_BLOCKING)
    table.overwrite(rows([1], 1))
    for work in (lambda: table.overwrite(rows([2], 1)), lambda: table.drop_partitions(["x"])):
        with pytest.raises(parka.UnsupportedError, match="delete the rows instead"):
            work()
    assert_same_rows(table.read_snapshot(), rows([1], 1))
