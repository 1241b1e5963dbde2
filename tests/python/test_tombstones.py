"""What a delete does to the rows of its key that come after it. A negative number here deletes with that ordering."""

import io
import os
import shutil

import fastavro
import pyarrow as pa
import pytest
from rowsets import FLAG, values
from task_pools import SpreadTable
from upkeep import BY_HAND, PER_PARTITION, SHORT_TIMELINE, leave_unfinished

import parka

SWEEP = None  # A delete with no ordering value.
FOLDER = ".hoodie/parka.tombstones"
TWO_COMMITS = {"hoodie.clean.policy": "KEEP_LATEST_COMMITS", "hoodie.clean.commits.retained": 2}

both_types = pytest.mark.parametrize("table_type", ["cow", "mor"])


def events(orders, key=1, city="oslo"):
    ts = pa.array([order and abs(order) for order in orders], pa.int64())
    flags = [order is SWEEP or order < 0 for order in orders]
    keys = key if isinstance(key, list) else [key] * len(orders)
    return pa.table({"id": keys, "ts": ts, "city": [city] * len(orders), FLAG: flags})


def rows(orders, key=1, city="oslo"):
    return events(orders, key, city).drop_columns(FLAG)


def loaded(folder, table_type="cow", options=None, partition_by=None):
    table = parka.HudiTable.create(folder, rows([5]).schema, "id", "ts", partition_by, table_type, options=options)
    table.upsert(events([5, 5], [1, 100]))
    return table


def holds(table, key=1, city="oslo"):
    """Whether a row of that key at 7 is late. If it is not, it is now in the table."""
    commit = table.upsert(events([7], key, city))
    found = values(table.read_snapshot(filter=f"id = {key} AND city = '{city}'"), "ts")
    assert (commit.num_late, commit.num_inserts, found) in [(1, 0, []), (0, 1, [7])]
    return not found


def tombstone_files(folder):
    return sorted((folder / FOLDER).glob("2*"))


@both_types
@pytest.mark.parametrize("compacts", [False, True])
@pytest.mark.parametrize(
    ("commits", "left"),
    [
        ([[-9], [7]], []),
        ([[-9], [9]], [9]),
        ([[-6], [-9], [7]], []),
        ([[-9], [-6], [7]], []),
        ([[-4], [3]], [5]),
        ([[SWEEP], [3]], [3]),
        ([[8], [SWEEP], [3], [4]], [4]),
        ([[-9], [SWEEP], [3]], [3]),
        ([[-9], [10], [SWEEP], [3]], [3]),
        ([[-9], [SWEEP, 3]], [3]),
        ([[9, SWEEP]], []),
        ([[SWEEP], [-9], [7]], []),
        ([[SWEEP, -4], [3]], []),
    ],
    ids=str,
)
def test_commits_give_what_one_batch_does(tmp_path, table_type, compacts, commits, left):
    apart, together = loaded(tmp_path / "apart", table_type), loaded(tmp_path / "together", table_type)
    for orders in commits:
        apart.upsert(events(orders))
        if compacts:
            apart.compact()
    together.upsert(events([order for orders in commits for order in orders]))
    assert [values(table.read_snapshot(filter="id = 1"), "ts") for table in (apart, together)] == [left, left]


@both_types
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"hoodie.write.table.version": 6},
        {"hoodie.write.table.version": 8},
        PER_PARTITION,
        {"hoodie.index.type": "RECORD_INDEX"},
        {"hoodie.index.type": "BUCKET", "hoodie.bucket.index.num.buckets": 2},
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
def test_tombstones_outlast_every_service(tmp_path, table_type, options):
    table = loaded(tmp_path, table_type, options | SHORT_TIMELINE, "city")
    assert table.upsert(events([-9, -9], [1, 2])).num_deletes == 1  # The second comes before its key's first row.
    services = [
        lambda: table.compact(logs=True),
        table.compact,
        table.cluster,
        lambda: table.clean(retain_commits=1),
        table.maintain,
    ]
    for number, service in enumerate(services[options.get("hoodie.write.table.version") == 6 :]):
        table.upsert(events([6 + number], 100))
        service()
        shutil.rmtree(tmp_path / ".hoodie/.aux", ignore_errors=True)
        assert holds(parka.HudiTable(tmp_path), 1 + number % 2)
    assert table.upsert(events([9, 10], [1, 2])).num_inserts == 2
    assert table.verify() == []


@both_types
def test_a_tombstone_reaches_as_far_as_its_key(tmp_path, table_type):
    for index, elsewhere in [("SIMPLE", False), ("GLOBAL_SIMPLE", True)]:
        table = loaded(tmp_path / index, table_type, {"hoodie.index.type": index}, "city")
        table.upsert(events([-9]))
        assert (holds(table), holds(table, city="lima")) == (True, elsewhere)


@both_types
@pytest.mark.parametrize(
    ("write", "in_its_partition", "in_the_table"),
    [
        (lambda table: table.delete_keys(pa.table({"id": [1]})), False, False),
        (lambda table: table.delete_keys(pa.table({"id": [1], "city": ["oslo"]})), False, False),
        (lambda table: (table.append(rows([3])), table.delete("id = 1")), False, False),
        (lambda table: (table.upsert(rows([3]), unique_keys=True), table.delete("id = 1")), False, False),
        (lambda table: table.overwrite(rows([3], 2)), False, False),
        (lambda table: table.overwrite(rows([3], 2), True), False, True),
        (lambda table: table.overwrite(rows([3], 2, "lima"), True), True, True),
        (lambda table: (table.overwrite(rows([3]), True), table.delete("id = 1")), False, False),
        (lambda table: table.overwrite(events([-8])), True, True),
        (lambda table: table.drop_partitions("oslo"), False, True),
        (lambda table: table.delete("id = 1"), True, True),
    ],
)
def test_what_other_writes_do_to_a_tombstone(tmp_path, table_type, write, in_its_partition, in_the_table):
    for index, stands in [("SIMPLE", in_its_partition), ("GLOBAL_SIMPLE", in_the_table)]:
        table = loaded(tmp_path / index, table_type, {"hoodie.index.type": index}, "city")
        table.upsert(events([-9]))
        write(table)
        assert holds(table) == stands


@both_types
def test_sql_inserts_are_held_back_and_moves_are_not(tmp_path, table_type):
    table = loaded(tmp_path, table_type, PER_PARTITION, "city")
    table.upsert(events([-9, -9], [1, 2], "lima"))
    assert parka.sql("INSERT INTO t VALUES (2, 7, 'lima')", t=table).commit.num_late == 1
    assert parka.sql("UPDATE t SET city = 'lima' WHERE id = 1", t=table).commit.num_late == 0
    assert values(table.read_snapshot(), "id", "city") == [(1, "lima"), (100, "oslo")]


def test_an_ingest_counts_a_held_row_as_late(tmp_path, cli):
    table = loaded(tmp_path / "t")
    (tmp_path / "in").mkdir()
    for name, row in [("a", "1,9,oslo,true"), ("b", "1,7,oslo,false")]:
        (tmp_path / f"in/{name}.csv").write_text(f"id,ts,city,{FLAG}\n{row}\n")
        os.utime(tmp_path / f"in/{name}.csv", (0, 0))
        cli("ingest", tmp_path / "t", "--folder", tmp_path / "in", "--once")
    assert (table.latest_commit().num_late, values(table.read_snapshot(), "id")) == (1, [100])


def test_a_streamed_append_ends_tombstones(tmp_path):
    table = parka.HudiTable.create(tmp_path, rows([5]).schema, "id", "ts")
    table.upsert(events([-9, -9], [1, -1]))
    many = list(range(20_000))
    assert parka.HudiTable(tmp_path, memory_limit="1MB").append(rows([3] * len(many), many)).num_inserts == len(many)
    assert len(tombstone_files(tmp_path)) == 2
    assert holds(table, -1)


@both_types
def test_a_restore_or_rollback_takes_tombstones_back(tmp_path, table_type):
    table = loaded(tmp_path, table_type)
    deleted = table.upsert(events([-9, -9], [1, 2]))
    table.upsert(events([10, -9], [1, 3]))
    table.restore(deleted)
    assert len(tombstone_files(tmp_path)) == 1
    assert [holds(table, key) for key in (1, 2, 3)] == [True, True, False]

    leave_unfinished(tmp_path, table.upsert(events([-9], 4)))
    assert not holds(parka.HudiTable(tmp_path), 4)
    assert len(tombstone_files(tmp_path)) == 1


@both_types
@pytest.mark.parametrize("keeps", ["nothing", "hold", "savepoint"])
def test_a_tombstone_expires_with_its_history(tmp_path, table_type, keeps):
    table = loaded(tmp_path, table_type, BY_HAND | TWO_COMMITS)
    first = table.latest_commit()
    if keeps == "hold":
        table.hold("reader", first)
    if keeps == "savepoint":
        table.savepoint(first)
    table.upsert(events([-9]))
    table.upsert(events([6], 100))
    table.clean()
    assert holds(table)

    table.upsert(events([8], 100))
    table.clean()
    table.compact(logs=True)  # In a log, the delete is still there.
    assert len(tombstone_files(tmp_path)) == (keeps != "nothing")
    assert holds(table) == (keeps != "nothing")


@pytest.mark.parametrize("kind", [pa.int32(), pa.float64(), pa.string(), pa.binary(), pa.decimal128(30, 2)], ids=str)
@both_types
def test_any_ordering_value_holds(tmp_path, table_type, kind):
    def batch(order, deleted):
        ts = pa.array([str(order + 5)]) if kind in (pa.string(), pa.binary()) else pa.array([order])
        return pa.table({"id": ["secret-key"], "ts": ts.cast(kind), FLAG: [deleted]})

    table = parka.HudiTable.create(tmp_path, batch(0, False).drop_columns(FLAG).schema, "id", "ts", None, table_type)
    table.upsert(batch(-2, False))
    table.upsert(batch(0, True))  # A log cannot tell a 32-bit 0 from no value.
    assert [table.upsert(batch(order, False)).num_late for order in (-1, 0)] == [1, 0]
    assert all(b"secret-key" not in file.read_bytes() for file in tombstone_files(tmp_path))


@both_types
def test_a_late_row_fills_no_gap_of_a_newer_one(tmp_path, table_type):
    def batch(orders, notes):
        return events(orders).append_column("note", pa.array(notes, pa.string()))

    schema, options = (
        batch([1], ["a"]).drop_columns(FLAG).schema,
        {"hoodie.table.partial.update.mode": "IGNORE_DEFAULTS"},
    )
    table = parka.HudiTable.create(tmp_path, schema, "id", "ts", None, table_type, options=options)
    table.upsert(batch([-9], [None]))
    assert table.upsert(batch([6, 7], ["old", "older"])).num_late == 1  # The second row replaces the first.
    assert table.upsert(batch([7, 10], ["old", None])).num_late == 0
    assert values(table.read_snapshot(), "ts", "note") == [(10, None)]


@pytest.mark.parametrize("spread", [False, True])
def test_many_tombstones_in_little_memory(tmp_path, spread):
    loaded(tmp_path)
    table = (SpreadTable if spread else parka.HudiTable)(tmp_path, memory_limit="2MB")
    keys = list(range(1000, 41_000))
    for part in (keys[:15_000], keys[15_000:]):
        table.upsert(events([-9] * len(part), part))
    commit = table.upsert(events([8 + key % 2 for key in keys], keys))
    assert (commit.num_late, commit.num_inserts) == (20_000, 20_000)


def test_the_cost_of_a_delete_follows_the_change(tmp_path):
    table = loaded(tmp_path)
    assert not (tmp_path / FOLDER).exists()
    table.upsert(events([-9] * 5000, list(range(1000, 6000))))
    for key in range(200, 232):
        table.upsert(events([-9], key))
    large, *small = (file.stat().st_size for file in tombstone_files(tmp_path))
    assert sum(small) < large / 5
    assert all(holds(table, key) for key in (200, 215, 231, 1000))


@pytest.mark.parametrize("damage", ["flip", "cut", "delete"])
def test_a_damaged_file_is_an_error_until_an_overwrite(tmp_path, damage):
    table = loaded(tmp_path)
    table.upsert(events([-9]))
    (file,) = tombstone_files(tmp_path)
    whole = file.read_bytes()
    file.unlink()
    if damage != "delete":
        file.write_bytes(whole[:-9] if damage == "cut" else whole[:3] + bytes([whole[3] ^ 1]) + whole[4:])
    with pytest.raises(parka.CorruptTableError, match=file.name):
        table.upsert(events([7]))
    assert [file.name in str(finding) for finding in table.verify()] == [True]
    table.overwrite(rows([1], 100))
    assert not holds(table)


@both_types
@pytest.mark.parametrize("options", [{}, PER_PARTITION], ids=["global", "per partition"])
@pytest.mark.parametrize(
    ("source", "other_clauses", "is_ordered"),
    [
        ("id, ts", "", True),
        ("id, CAST(ts AS INT) AS TS", "", True),
        ("*", "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *", True),
        ("id, ts AS seen", "WHEN MATCHED THEN UPDATE SET ts = s.seen + 0", True),
        ("id, ts AS seen", "WHEN NOT MATCHED THEN INSERT VALUES (s.id, seen, 'oslo')", True),
        ("id", "", False),
        ("id", "WHEN MATCHED THEN UPDATE SET ts = t.ts - 1", False),
        ("id, NULL AS ts", "", False),
    ],
)
def test_a_merge_deletes_with_its_sources_ordering(tmp_path, table_type, options, source, other_clauses, is_ordered):
    table = loaded(tmp_path, table_type, options, "city")
    merge = f"MERGE INTO t USING (SELECT {source} FROM news) s ON t.id = s.id WHEN MATCHED AND s.id > 0 THEN DELETE"
    commit = parka.sql(f"{merge} {other_clauses}", t=table, news=rows([9, 4], [1, 100])).commit
    assert commit.num_deletes == (1 if is_ordered else 2)
    assert values(table.read_snapshot(), "id") == ([100] if is_ordered else [])
    assert holds(table) == is_ordered


@pytest.mark.parametrize("options", [{}, PER_PARTITION], ids=["global", "per partition"])
@pytest.mark.parametrize(("key", "ordering", "partition"), [("m.id", "m.ts", None), ("id", "ts", "ts")])
def test_a_merge_deletes_by_an_ordering_column_that_also_finds_the_row(tmp_path, options, key, ordering, partition):
    def versions(*pairs):
        return pa.Table.from_pylist([{"id": id, "ts": ts, "m": {"id": id, "ts": ts}} for id, ts in pairs])

    stored = versions((1, 5), (2, 5), (3, 5))
    table = parka.HudiTable.create(tmp_path, stored.schema, key, ordering, partition, options=options)
    table.upsert(stored)
    merge = table.merge(versions((1, 9), (2, 4)), predicate="t.id = s.id", source_alias="s", target_alias="t")
    merge.when_matched_delete().when_not_matched_by_source_delete().execute()
    assert values(table.read_snapshot(), "id") == [2]


@both_types
def test_copies_follow_a_row_that_comes_back_older(tmp_path, table_type):
    source = loaded(tmp_path / "source", table_type)
    copy = parka.HudiTable.create(tmp_path / "copy", source.schema, "id")
    layout = {"record_key": "id", "ordering_fields": "ts", "table_type": table_type}
    pipeline = parka.Pipeline([parka.Hop("hop", {"table": str(tmp_path / "source")}, tmp_path / "hop", **layout)])

    def follow():
        changes = source.read_incremental(copy.checkpoint("source"), deletes=True)
        copy.upsert(changes, checkpoint={"source": changes.checkpoint})
        pipeline.run(once=True)
        return [
            values(table.read_snapshot(filter="id = 1"), "ts") for table in (copy, parka.HudiTable(tmp_path / "hop"))
        ]

    assert follow() == [[5], [5]]
    source.delete_keys([1])
    source.upsert(rows([3]))
    assert follow() == [[3], [3]]
    source.overwrite(rows([2]))
    assert follow() == [[2], [2]]


def test_a_lost_file_is_found_and_can_be_given_up(tmp_path):
    table = loaded(tmp_path)
    table.upsert(events([-9] * 5, [1, 2, 3, 4, 5]))
    table.upsert(events([-9], 100))
    _, lost = tombstone_files(tmp_path)
    lost.unlink()
    table.repair("missing", dry_run=True)
    (finding,) = table.doctor()
    assert (finding.kind, finding.items) == ("missing_file", [f"{FOLDER}/{lost.name}"])
    assert finding.fix.endswith("--missing")

    table.repair("missing")
    assert (table.doctor(), table.verify()) == ([], [])
    assert holds(table, 1) and not holds(table, 100)


def test_tombstones_outlast_the_commits_of_a_release_that_had_none(tmp_path):
    table = loaded(tmp_path, options=SHORT_TIMELINE)
    deleting = table.upsert(events([-9]))
    for ts in range(10, 22):
        table.upsert(rows([ts], 100))
    assert deleting.requested_time not in [instant.requested_time for instant in table.timeline()]

    for commit in (tmp_path / ".hoodie/timeline").glob("*_*.commit"):
        reader = fastavro.reader(io.BytesIO(commit.read_bytes()))
        (record,) = reader
        del record["extraMetadata"]["parka.tombstones"]
        with commit.open("wb") as file:
            fastavro.writer(file, reader.writer_schema, [record])
    assert holds(parka.HudiTable(tmp_path))
