"""Choosing an index, and what the bucket and global indexes refuse."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from forged_tables import Base, Forge, row, shown
from rowsets import FLAG, assert_same_rows, changes, rows_of, values
from test_golden import golden  # noqa: F401

import parka
from support import files_under

TYPE, BUCKETS, FIELDS = "hoodie.index.type", "hoodie.bucket.index.num.buckets", "hoodie.bucket.index.hash.field"
GLOBALS = ["GLOBAL_SIMPLE", "RECORD_INDEX"]
both_types = pytest.mark.parametrize("table_type", ["cow", "mor"])


def trips(ids, city, ts=1):
    return pa.table({"id": ids, "city": [city] * len(ids), "ts": [ts] * len(ids)})


def create(path, options, table_type="cow", key="id"):
    return parka.HudiTable.create(path, trips([1], "").schema, key, "ts", "city", table_type, options=options)


def places(table):
    return values(table.read_snapshot(meta=True), "id", "_hoodie_partition_path")


@both_types
@pytest.mark.parametrize("index", GLOBALS)
def test_a_row_moves_unless_it_is_late(tmp_path, table_type, index):
    create(tmp_path, {TYPE: index}, table_type).append(trips([1, 2, 3], "oslo", 5))
    table = parka.HudiTable(tmp_path)
    commit = table.upsert(pa.concat_tables([trips([1], "lima", 5), trips([2], "lima", 4)]))
    assert (commit.num_inserts, commit.num_deletes, commit.num_late) == (1, 1, 1)
    assert places(table) == [(1, "lima"), (2, "oslo"), (3, "oslo")]
    table.upsert(trips([1], "oslo", 6))
    table.delete_keys(trips([3], "pune"))
    assert places(table) == [(1, "oslo"), (2, "oslo")]
    assert values(table.lookup([1, 2, 3]), "ts") == [5, 6]


@pytest.mark.parametrize("index", GLOBALS)
def test_a_key_of_another_partition_is_refused_where_it_cannot_move(tmp_path, index):
    table = create(tmp_path, {TYPE: index})
    table.append(trips([1], "oslo"))
    before = files_under(tmp_path)
    with pytest.raises(parka.BadInputError, match="key 1 is already in the table"):
        table.append(trips([1], "lima"))
    with pytest.raises(parka.BadInputError, match="key 2 is repeated"):
        table.append(pa.concat_tables([trips([2], "oslo"), trips([2], "lima")]))
    with pytest.raises(parka.BadInputError, match="key 1 is in partition 'oslo', which is not overwritten"):
        table.overwrite(trips([1], "lima"), only_partitions=True)
    assert files_under(tmp_path) == before


@pytest.mark.parametrize("index", GLOBALS)
def test_a_streamed_append_is_checked_across_partitions(tmp_path, index):
    create(tmp_path, {TYPE: index})
    table = parka.HudiTable(tmp_path, memory_limit="1MB")
    first, second = list(range(30_000)), list(range(29_999, 60_000))
    with pytest.raises(parka.BadInputError, match="key 29999 is repeated"):
        table.append(pa.concat_tables([trips(first, "oslo"), trips(second, "lima")]))
    assert table.append(pa.concat_tables([trips(first, "oslo"), trips(second[1:], "lima")])).num_inserts == 60_000
    assert table.upsert(trips(second, "pune")).num_deletes == len(second)
    assert table.read_snapshot().to_arrow().num_rows == 60_000


@pytest.mark.parametrize("index", GLOBALS)
def test_writers_to_different_partitions_cannot_both_add_a_key(tmp_path, index):
    create(tmp_path, {TYPE: index})

    def add(city):
        for key in range(8):
            parka.HudiTable(tmp_path).upsert(trips([key], city))

    with ThreadPoolExecutor() as pool:
        list(pool.map(add, ["oslo", "lima", "pune"]))
    assert values(parka.HudiTable(tmp_path).read_snapshot(), "id") == list(range(8))


@pytest.mark.parametrize("index", GLOBALS)
def test_statements_move_rows_and_empty_partitions(tmp_path, index):
    table = create(tmp_path, {TYPE: index}, "mor")
    table.append(pa.concat_tables([trips([1, 2], "oslo"), trips([3], "pune")]))
    parka.sql("UPDATE t SET city = 'lima' WHERE id = 1", t=table)
    parka.sql("INSERT OVERWRITE t PARTITION (city = 'pune') SELECT 7, 1 WHERE false", t=table)
    assert places(table) == [(1, "lima"), (2, "oslo")]


def test_the_record_index_lets_an_update_go_to_a_log_unread(tmp_path):
    table = create(tmp_path, {TYPE: "RECORD_INDEX"}, "mor")
    loaded = table.append(trips([1, 2, 3], "oslo", 5))
    batch = pa.concat_tables([trips([1], "oslo", 6), trips([2], "oslo", 4)])
    commit = table.upsert(batch)
    assert (commit.num_updates, commit.num_late, table.latest_commit()) == (2, None, commit)
    assert values(table.read_snapshot(), "id", "ts") == [(1, 6), (2, 5), (3, 5)]
    assert values(table.read_incremental(loaded), "id") == [1]
    assert changes(table.read_cdc(loaded), "ts") == [("u", 5, 6)]
    assert parka.HudiTable(tmp_path, {"hoodie.metadata.enable": False}).upsert(batch).num_late == 1
    table.compact()
    assert values(table.read_optimized(), "id", "ts") == [(1, 6), (2, 5), (3, 5)]


def test_a_deleted_key_that_the_record_index_forgot_comes_back_to_its_group(tmp_path):
    table = create(tmp_path, {TYPE: "RECORD_INDEX", "hoodie.parquet.small.file.limit": 0}, "mor")
    table.append(trips([1, 2], "oslo", 5))
    table.delete_keys([1])
    table.upsert(trips([2], "lima", 5))
    table.upsert(trips([1, 2], "oslo", 6))
    assert [piece.partition for piece in table.file_slices()] == ["lima", "oslo"]
    assert places(table) == [(1, "oslo"), (2, "oslo")]


@pytest.mark.parametrize(
    "options", [{TYPE: "GLOBAL_RECORD_LEVEL_INDEX"}, {"hoodie.metadata.record.index.enable": True}]
)
def test_the_write_that_asks_for_a_record_index_builds_it_and_is_global(tmp_path, options):
    table = create(tmp_path, {})
    table.append(trips([1, 2], "oslo"))
    parka.HudiTable(tmp_path, options).upsert(trips([1], "lima"))
    table.upsert(trips([2], "pune"))
    assert places(table) == [(1, "lima"), (2, "pune")]
    assert "by the record index" in table.lookup(1).explain()


def test_a_table_stays_global_when_its_record_index_is_dropped(tmp_path, cli):
    table = create(tmp_path, {TYPE: "RECORD_INDEX"})
    table.append(trips([1], "oslo"))
    cli("index", "drop", tmp_path, "record_index")
    table = parka.HudiTable(tmp_path)
    table.upsert(trips([1], "lima"))
    assert places(table) == [(1, "lima")]
    assert "by key ranges" in table.lookup(1).explain()


def test_a_later_choice_is_remembered_and_verify_finds_the_keys_that_break_it(tmp_path):
    create(tmp_path, {TYPE: "SIMPLE"})
    table = parka.HudiTable(tmp_path)
    table.upsert(pa.concat_tables([trips([1, 2], "oslo"), trips([1], "lima")]))
    assert not table.verify()
    parka.HudiTable(tmp_path, {TYPE: "global_bloom"}).upsert(trips([3], "oslo"))
    assert [(finding.kind, finding.items) for finding in table.verify()] == [("duplicate_keys", ["1"])]
    table.upsert(trips([1, 3], "pune"))
    assert places(table) == [(1, "pune"), (2, "oslo"), (3, "pune")]


@both_types
def test_the_changes_of_a_move_can_be_applied_to_a_global_table(tmp_path, table_type):
    source, target = (create(tmp_path / name, {TYPE: "GLOBAL_SIMPLE"}, table_type) for name in ("source", "target"))
    for table in (source, target):
        table.upsert(pa.concat_tables([trips([1], "lima"), trips([2], "oslo")]))
    start = source.latest_commit()
    source.upsert(pa.concat_tables([trips([1], "oslo"), trips([2], "lima")]))
    target.upsert(source.read_incremental(start, deletes=True))
    assert places(target) == [(1, "oslo"), (2, "lima")]


@pytest.mark.parametrize(
    ("options", "key", "words"),
    [
        ({TYPE: "HBASE"}, "id", "not among the supported"),
        ({TYPE: "RECORD_LEVEL_INDEX"}, None, "needs a record key"),
        ({TYPE: "BUCKET", "hoodie.index.bucket.engine": "CONSISTENT_HASHING"}, "id", "not among the supported"),
        ({"hoodie.simple.index.update.partition.path": "false"}, "id", "not among the supported"),
        ({TYPE: "BUCKET", FIELDS: "ts"}, "id", "not part of the record key"),
        ({BUCKETS: 10**6}, "id", "from 1 to"),
        ({TYPE: "GLOBAL_SIMPLE"}, None, "needs a record key"),
    ],
)
def test_a_wrong_choice_makes_no_table(tmp_path, options, key, words):
    with pytest.raises(parka.ParkaError, match=words):
        create(tmp_path, options, key=key)
    assert not files_under(tmp_path)


@pytest.mark.parametrize("options", [{TYPE: "SIMPLE"}, {BUCKETS: 8}, {FIELDS: "id"}])
def test_buckets_cannot_change(tmp_path, options):
    create(tmp_path, {TYPE: "BUCKET", BUCKETS: 4}, key="id,ts")
    with pytest.raises(parka.BadInputError, match="4 buckets on 'id,ts', and that cannot change"):
        parka.HudiTable(tmp_path, options).upsert(trips([1], "oslo"))


def test_a_table_with_rows_cannot_take_up_buckets(tmp_path):
    create(tmp_path, {}).append(trips([1], "oslo"))
    with pytest.raises(parka.BadInputError, match="not written with a bucket index"):
        parka.HudiTable(tmp_path, {BUCKETS: 4}).upsert(trips([2], "lima"))


def test_a_bucket_is_one_group_through_logs_and_services(tmp_path):
    table = create(tmp_path, {BUCKETS: 12, "hoodie.parquet.max.file.size": "2KB"}, "mor")
    table.upsert(trips(range(100), "oslo"))
    groups = [piece.file_id for piece in table.file_slices()]
    assert [(int(piece.file_id[:8]), piece.base_file) for piece in table.file_slices()] == [
        (n, None) for n in range(12)
    ]
    table.append(trips(range(100, 5000), "oslo"))
    table.compact()
    assert not table.cluster()
    assert not table.doctor()
    with pytest.raises(parka.UnsupportedError, match="bucket index"):
        table.cluster("ts")
    assert [piece.file_id for piece in table.file_slices()] == groups
    assert sorted(values(table.read_optimized(), "id")) == list(range(5000))


def test_a_foreign_bucket_table_is_written_only_with_its_count(golden, tmp_path):  # noqa: F811
    path = shutil.copytree(golden / "mor_bucket_log_only" / "table", tmp_path / "table")
    table, before = parka.HudiTable(path), files_under(path)
    rows = table.read_snapshot().to_arrow()
    more = rows.set_column(0, "id", pa.array([key + 1000 for key in rows["id"].to_pylist()]))
    for options, words in [
        ({}, f"give {BUCKETS}"),
        ({TYPE: "BUCKET"}, f"give {BUCKETS}"),
        ({TYPE: "GLOBAL_SIMPLE"}, f"give {BUCKETS}"),
        ({BUCKETS: 1}, "not written with 1 buckets"),
        ({BUCKETS: 4}, "would be in bucket"),
    ]:
        with pytest.raises(parka.ParkaError, match=words):
            parka.HudiTable(path, options).upsert(more)
    assert files_under(path) == before
    table.compact()
    with pytest.raises(parka.UnsupportedError, match=f"give {BUCKETS}"):
        table.append(more)

    assert parka.HudiTable(path, {BUCKETS: 2}).upsert(rows).num_updates == len(rows)
    assert table.upsert(more).num_inserts == len(more)
    assert len(table.file_slices()) == 6
    assert_same_rows(table.read_snapshot(), rows_of(rows) + rows_of(more))


@pytest.mark.parametrize(
    ("folder", "words"),
    [("consistent_hashing_metadata", "consistent hashing"), ("partition_bucket_index_meta", "each")],
)
def test_other_kinds_of_bucket_are_refused_by_name(tmp_path, folder, words):
    Forge(tmp_path).commit(1, Base([row(1, 1, "a")]))
    (tmp_path / ".hoodie/.bucket_index" / folder).mkdir(parents=True)
    with pytest.raises(parka.UnsupportedError, match=words):
        parka.HudiTable(tmp_path, {BUCKETS: 2}).delete_keys([1])


def test_a_key_stays_in_the_bucket_that_an_old_release_gave_it(tmp_path):
    """Old releases cut a key at its colons, and piled all such keys in one bucket."""
    schema = pa.schema({"id": pa.string(), "ts": pa.int64(), "v": pa.string()})
    keys = [f"2024-01-02 10:00:0{n}" for n in range(6)]
    forge = Forge(tmp_path, schema=schema)
    forge.commit(1, Base([row(key, 1, "old") for key in keys], "00000001-aaaa-4aaa-8aaa-aaaaaaaaaaaa-0"))
    table = parka.HudiTable(tmp_path, {BUCKETS: 4})
    commit = table.upsert(pa.Table.from_pylist([row(key, 2, "new") for key in keys], schema))
    assert (commit.num_updates, len(table.file_slices())) == (6, 1)
    assert [shown(table.lookup(key)) for key in keys] == ["new"] * 6


@both_types
@pytest.mark.parametrize("options", [{}, {BUCKETS: 3}, {TYPE: "GLOBAL_SIMPLE"}])
def test_every_write_spells_null_and_empty_parts_of_a_key_alike(tmp_path, table_type, options):
    rows = pa.table({"id": [1, None, 1], "city": [None, "oslo", ""], "ts": [1, 1, 1]})
    table = create(tmp_path, options, table_type, "id,city")
    spelt = ["id:1,city:__empty__", "id:1,city:__null__", "id:__null__,city:oslo"]
    for write in (table.append, table.upsert, table.overwrite):
        write(rows)
        assert values(table.lookup(rows, meta=True), "_hoodie_record_key") == spelt
    assert table.delete_keys(rows[:1]).num_deletes == 1
    assert table.upsert(rows.append_column(FLAG, [[True] * 3])).num_deletes == 2
