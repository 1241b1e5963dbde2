"""A partial upsert changes only the columns that it has. A dictionary judges every query, whatever the files are."""

import random
import struct

import pyarrow as pa
import pytest
import task_pools
from rowsets import FLAG, assert_changes_rebuild, assert_same_rows, rows_of

import parka
from stored_bytes import files_holding
from support import soak_count, stored_properties
from view_readers import assert_views_hold

SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "ts": pa.int64(),
        "city": pa.string(),
        "n": pa.int32(),
        "note": pa.string(),
        "tags": pa.list_(pa.string()),
    }
)
VALUES = ["n", "note", "tags"]
CITIES = ["lima", "oslo"]
BY_HAND = {"hoodie.compact.inline": False, "hoodie.clustering.inline": False}
PER_PARTITION = {"hoodie.index.type": "SIMPLE"}
ALWAYS = {"parka.partial.logs": "always"}
MOR = {"hoodie.table.type": "MERGE_ON_READ"}
STATISTICS = "hoodie.metadata.index.column.stats.enable"


def arrow(rows, names=None):
    schema = SCHEMA.append(pa.field(FLAG, pa.bool_()))
    return pa.Table.from_pylist(rows, pa.schema([schema.field(name) for name in names or rows[0]]))


def whole(key, ts=1):
    return {"id": key, "ts": ts, "city": CITIES[key % 2], "n": -key, "note": f"note {key}", "tags": [f"t{key}"]}


def create(folder, options=PER_PARTITION, keys=6, schema=SCHEMA):
    table = parka.HudiTable.create(folder, schema, "id", "ts", "city", options=MOR | BY_HAND | options)
    table.append(arrow([whole(key) for key in range(keys)]))
    return table


def partial_logs(folder):
    """Those of the latest slices, found by the bytes of Hudi's header IS_PARTIAL."""
    header = struct.pack(">ii", 7, 4) + b"true"
    logs = (folder / each.partition / name for each in parka.HudiTable(folder).file_slices() for name in each.log_files)
    return [log for log in logs if header in log.read_bytes()]


class Model:
    """Applies rows one at a time."""

    def __init__(self, rows):
        self.rows, self.tombstones = {row["id"]: row for row in rows}, {}

    def apply(self, row):
        key, ts = row["id"], row.get("ts")
        stored = self.rows.get(key)
        if ts is not None and ts < (stored["ts"] if stored else self.tombstones.get(key, ts)):
            return
        if row.get(FLAG):
            self.rows.pop(key, None)
            self.tombstones[key] = ts
        else:
            given = {name: value for name, value in row.items() if name != FLAG}
            self.rows[key] = (stored or dict.fromkeys(SCHEMA.names)) | given


def draw_rows(rng, model, step, is_global):
    """Only stored keys can do without the ordering or the partition column."""
    names = ["id", "ts", "city", *rng.sample(VALUES, rng.randint(0, 3))]
    keys = range(16)
    if model.rows and rng.random() < 0.3:
        names.remove(rng.choice(["ts", "city"] if is_global else ["ts"]))
        keys = list(model.rows)
    elif rng.random() < 0.4:
        names.append(FLAG)

    def draw(key):
        number = rng.randrange(1000)
        values = {"n": number, "note": f"s{number}", "tags": [f"t{number}"] * (number % 3)}
        row = {name: None if rng.random() < 0.2 else value for name, value in values.items()}
        moves = is_global and rng.random() < 0.1
        return row | {"id": key, "ts": step + rng.randint(-3, 2), "city": CITIES[(key + moves) % 2], FLAG: number < 300}

    return [{name: row[name] for name in names} for row in map(draw, rng.choices(keys, k=rng.randint(1, 8)))]


KINDS = {
    "cow": {"hoodie.table.type": "COPY_ON_WRITE", "hoodie.table.cdc.enabled": True},
    "mor": PER_PARTITION,
    "avro": PER_PARTITION | {"hoodie.logfile.data.block.format": "avro", "hoodie.table.version": 8},
    "cached": PER_PARTITION | {"parka.key.cache": "always", "hoodie.table.cdc.enabled": True},
    "statistics": PER_PARTITION | {STATISTICS: True},
    "buckets": {"hoodie.bucket.index.num.buckets": 2},
    "tasks": PER_PARTITION,
    "global": {},
    "global_always": ALWAYS,
    "global_tasks": ALWAYS,
    "record_index": {"hoodie.index.type": "RECORD_INDEX", "hoodie.metadata.record.index.min.filegroup.count": 1},
    "version_6": PER_PARTITION | {"hoodie.table.version": 6},
}
LOG_WHOLE_ROWS = {"cow", "global", "record_index", "statistics", "version_6"}


@pytest.mark.parametrize("seed", range(soak_count(1, 40)))
@pytest.mark.parametrize("kind", KINDS)
def test_random_histories(tmp_path, kind, seed):
    rng, table = random.Random(f"{kind} {seed}"), create(tmp_path, KINDS[kind], 12)
    model, had_partial_logs = Model(whole(key) for key in range(12)), False
    is_global = kind in ("cow", "record_index") or kind.startswith("global")
    history = [(table.latest_commit(), list(model.rows.values()))]
    for step in range(4, soak_count(16, 40)):
        rows = draw_rows(rng, model, step, is_global)
        for row in rows:
            model.apply(row)
        if kind.endswith("tasks"):
            commit = task_pools.write(tmp_path, arrow(rows), num_parts=2, partial=True)
        else:
            commit = table.upsert(arrow(rows), partial=True)
        history.append((commit, wanted := list(model.rows.values())))
        had_partial_logs |= bool(partial_logs(tmp_path))
        if kind != "cow" and rng.random() < 0.25:
            table.compact(logs=rng.random() < 0.7)

        assert_same_rows(table.read_snapshot(), wanted, f"step {step}")
        keys = [row["id"] for row in rows]
        assert_same_rows(table.lookup(keys), [row for row in wanted if row["id"] in keys], "lookup")
        if chosen := rng.choice([row for row in wanted if row["note"] and row["n"] is not None] or [None]):
            found = table.read_snapshot(filter=f"note = '{chosen['note']}' AND n = {chosen['n']}")
            assert chosen in rows_of(found)

        start, before = rng.choice(history[-4:-1])
        assert_same_rows(table.read_snapshot(start), before, "time travel")
        assert_changes_rebuild(table, start, commit, before, wanted, ["id", "city"])
    assert had_partial_logs == (kind not in LOG_WHOLE_ROWS)
    assert table.verify() == []


def test_only_the_given_columns_are_logged(tmp_path):
    table = create(tmp_path)
    base_rows = table.read_optimized().to_arrow()
    rows = [{"id": 0, "city": "lima", "n": None}, {"id": 2, "city": "lima", "n": 7}]
    commit = table.upsert(arrow(rows), partial=True)

    assert (commit.num_inserts, commit.num_updates, commit.num_late) == (0, 2, 0)
    assert_same_rows(table.read_snapshot(filter="n IS NULL OR n > 0"), [whole(0) | {"n": None}, whole(2) | {"n": 7}])
    assert_same_rows(table.read_optimized(), base_rows)
    [log] = partial_logs(tmp_path)
    assert b"note" not in log.read_bytes()


def test_log_compaction_keeps_each_keys_own_columns(tmp_path):
    table = create(tmp_path)
    changes = [(0, {"n": 5}), (2, {"note": None}), (0, {"note": "new"}), (4, {"n": 6})]
    for key, change in changes:
        table.upsert(arrow([{"id": key, "city": "lima"} | change]), partial=True)
    table.delete_keys([4])

    [step] = table.compact(logs=True)
    assert list(tmp_path.glob(f"lima/.*_{step.instant}.log*"))
    assert table.compact(logs=True) == []
    wanted = [whole(0) | {"n": 5, "note": "new"}, whole(2) | {"note": None}]
    assert_same_rows(table.read_snapshot(filter="city = 'lima'"), wanted)


def test_a_late_row_is_not_logged_blind_after_a_partial_one(tmp_path):
    table = create(tmp_path, ALWAYS)
    table.upsert(arrow([{"id": 0, "ts": 5, "city": "lima", "n": 7}]), partial=True)
    indexed = parka.HudiTable(tmp_path, KINDS["record_index"])
    for _ in range(2):  # The first builds the index.
        indexed.upsert(arrow([whole(0, 3) | {"note": "late"}]))
    assert_same_rows(table.lookup([0]), [whole(0, 5) | {"n": 7}])


def test_a_new_type_renews_the_file_groups_that_have_partial_logs(tmp_path):
    table = create(tmp_path)
    table.upsert(arrow([{"id": 0, "city": "lima", "n": -5}]), partial=True)
    wider = pa.table({"id": [1], "city": ["oslo"], "n": [2**40]})
    with pytest.raises(parka.UnsupportedError, match="parka compact"):
        task_pools.write(tmp_path, wider, num_parts=1, partial=True)

    table.upsert(wider, partial=True)
    assert not partial_logs(tmp_path)
    assert_same_rows(table.read_snapshot(filter="id < 2"), [whole(0) | {"n": -5}, whole(1) | {"n": 2**40}])


def has_statistics(table):
    return "column_stats" in [index.name for index in table.indexes()]


def test_statistics_wait_until_partial_logs_are_compacted(tmp_path):
    table = create(tmp_path)
    assert STATISTICS not in stored_properties(tmp_path)
    partial = table.upsert(arrow([{"id": 0, "city": "lima", "n": 5}]), partial=True)
    assert stored_properties(tmp_path)[STATISTICS] == "false"

    with pytest.raises(parka.UnsupportedError, match="parka compact"):
        table.build_index()
    asking = parka.HudiTable(tmp_path, {STATISTICS: True})
    asking.upsert(arrow([whole(1, 2)]))
    assert (has_statistics(table), stored_properties(tmp_path)[STATISTICS]) == (False, "false")

    table.compact()
    asking.upsert(arrow([whole(1, 3)]))
    assert (has_statistics(table), stored_properties(tmp_path)[STATISTICS]) == (True, "true")

    with pytest.raises(parka.BadInputError, match="index drop TABLE column_stats"):
        table.restore(partial)
    table.drop_index("column_stats")
    table.restore(partial)
    assert stored_properties(tmp_path)[STATISTICS] == "false"
    assert_same_rows(table.read_snapshot(filter="n > 0"), [whole(0) | {"n": 5}])


def test_statistics_that_are_built_during_the_write_get_whole_rows(tmp_path):
    table, rows = create(tmp_path), arrow([{"id": 0, "city": "lima", "n": 5}])

    def batches():
        yield from rows.to_batches()
        table.build_index()

    parka.HudiTable(tmp_path).upsert(pa.RecordBatchReader.from_batches(rows.schema, batches()), partial=True)
    assert (has_statistics(table), partial_logs(tmp_path), table.verify()) == (True, [], [])
    assert_same_rows(table.read_snapshot(filter="n > 0"), [whole(0) | {"n": 5}])


def test_a_new_column_from_another_writer_is_kept(tmp_path):
    table, rows = create(tmp_path), arrow([{"id": 0, "ts": 3, "city": "lima", "n": 5}])

    def batches():
        yield from rows.to_batches()
        table.upsert(arrow([whole(0, 2) | {"note": "theirs"}]).append_column("tip", [[9]]))

    parka.HudiTable(tmp_path).upsert(pa.RecordBatchReader.from_batches(rows.schema, batches()), partial=True)
    assert_same_rows(table.lookup([0]), [whole(0, 3) | {"n": 5, "note": "theirs", "tip": 9}])


@pytest.mark.parametrize(
    ("options", "row", "message"),
    [
        (PER_PARTITION, {"ts": 2, "city": "lima"}, "lacks the key column 'id'"),
        (PER_PARTITION, {"id": 0, "n": 1}, "lacks the partition column 'city'"),
        (PER_PARTITION, {"id": 9, "city": "oslo"}, "key 9 is not in the table.*'ts'"),
        ({}, {"id": 9, "ts": 2}, "key 9 is not in the table.*'city'"),
        (PER_PARTITION, {"id": 9, "ts": 2, "city": "oslo"}, "key 9 is not in the table.*'note'"),
        ({}, {"id": 0, "note": None}, "'note' is null"),
    ],
)
def test_refusals(tmp_path, options, row, message):
    table = create(tmp_path, options, schema=SCHEMA.set(4, SCHEMA.field("note").with_nullable(False)))
    before = table.latest_commit()
    with pytest.raises(parka.ParkaError, match=message):
        table.upsert(arrow([row]), partial=True)
    assert table.latest_commit() == before

    table.upsert(arrow([{"id": 0, "city": "lima", "n": 1}]), partial=True)
    assert_same_rows(table.lookup([0]), [whole(0) | {"n": 1}])


def test_an_empty_table_refuses_a_row_without_a_partition(tmp_path):
    table = parka.HudiTable.create(tmp_path, SCHEMA, "id", "ts", "city")
    with pytest.raises(parka.BadInputError, match="key 1 is not in the table"):
        table.upsert(arrow([{"id": 1, "ts": 1}]), partial=True)


def test_only_a_plain_upsert_can_be_partial(tmp_path):
    table, rows = create(tmp_path), arrow([whole(9)])
    with pytest.raises(parka.BadInputError, match="only an upsert"):
        parka.write_hudi(tmp_path, rows, "append", partial=True)
    with pytest.raises(parka.BadInputError, match="unique keys"):
        table.upsert(rows, partial=True, unique_keys=True)


def test_the_command_takes_csv_and_json(tmp_path, cli):
    table = create(tmp_path, {})
    cli("upsert", tmp_path, "-", "--partial", stdin="id,n\n0,\n1,8\n")
    cli("upsert", tmp_path, "-", "--partial", stdin=f'{{"id":2,"note":null}}\n{{"id":3,"{FLAG}":true}}\n')
    wanted = [whole(0) | {"n": None}, whole(1) | {"n": 8}, whole(2) | {"note": None}, whole(4), whole(5)]
    assert_same_rows(table.read_snapshot(), wanted)

    uneven = cli("upsert", tmp_path, "-", "--partial", stdin='{"id":4,"n":1}\n{"id":5,"note":"x"}\n', status=1)
    assert "the record lacks 'note'" in uneven.stderr
    assert_same_rows(table.read_snapshot(), wanted)


def test_views_show_whole_rows(tmp_path):
    table = create(tmp_path, ALWAYS)
    table.publish(["iceberg", "delta"])
    for change in ({"n": 5}, {"note": None}):
        table.upsert(arrow([{"id": 0, "city": "lima"} | change]), partial=True)
    assert partial_logs(tmp_path)
    assert_views_hold(tmp_path, [whole(0) | {"n": 5, "note": None}, *map(whole, range(1, 6))])


def test_erasing_finds_a_row_by_values_from_two_files(tmp_path):
    table = create(tmp_path)
    table.upsert(arrow([{"id": key, "city": "lima", "note": f"secret {key}"} for key in (2, 4)]), partial=True)
    assert files_holding(tmp_path, "secret 2")

    table.erase("note = 'secret 2' AND n = -2")
    assert not files_holding(tmp_path, "secret 2")
    assert_same_rows(table.read_snapshot(filter="city = 'lima'"), [whole(0), whole(4) | {"note": "secret 4"}])


@pytest.mark.parametrize("choice", ["auto", "always"])
def test_statements_log_partially_if_the_table_says_so(tmp_path, choice):
    table = create(tmp_path, PER_PARTITION | {"parka.partial.logs": choice})
    table.update({"n": "n - 10"}, predicate="id = 0")
    parka.sql(
        "MERGE INTO t USING (VALUES (1, 'x'), (3, NULL)) s(id, note) ON t.id = s.id "
        "WHEN MATCHED AND s.note IS NULL THEN DELETE WHEN MATCHED THEN UPDATE SET note = s.note",
        tables={"t": table},
    )
    assert len(partial_logs(tmp_path)) == (2 if choice == "always" else 0)

    table.update({"city": "'oslo'"}, predicate="id = 2")
    wanted = [whole(0) | {"n": -10}, whole(1) | {"note": "x"}, whole(2) | {"city": "oslo"}, whole(4), whole(5)]
    assert_same_rows(table.read_snapshot(), wanted)
