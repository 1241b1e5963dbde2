"""What each write does to the rows, and how it spells keys and partition paths."""

from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parka

HIVE = "hoodie.datasource.write.hive_style_partitioning"
URL = "hoodie.datasource.write.partitionpath.urlencode"
SCHEMA = pa.schema({"id": pa.int64(), "ts": pa.int64(), "v": pa.string()})
FLAGGED = SCHEMA.append(pa.field("_hoodie_is_deleted", pa.bool_()))


def batch(*rows):
    """Rows are (id, ts, v), and a delete has no v."""
    return pa.table(list(zip(*((*row, row[2] is None) for row in rows), strict=True)), schema=FLAGGED)


def counts(commit):
    return commit.num_inserts, commit.num_updates, commit.num_deletes, commit.num_late


def stored(table, *columns, **options):
    rows = table.read_snapshot(columns=columns or None, **options).to_arrow().to_pylist()
    return sorted((tuple(row.values()) for row in rows), key=repr)


@pytest.fixture(params=["cow", "mor"])
def table(request, tmp_path):
    return parka.HudiTable.create(
        tmp_path / "t", SCHEMA, record_key="id", ordering_fields="ts", table_type=request.param
    )


def test_a_batch_is_applied_as_if_row_by_row(table):
    table.upsert(batch((1, 5, "old"), (2, 5, "old"), (3, 5, "old")))
    ties = [(1, 5, "first"), (1, 5, "second"), (1, 4, "lower")]
    back_after_a_delete = [(2, None, None), (2, 1, "back")]
    outranked_delete = [(3, 7, "kept"), (3, 6, None)]
    commit = table.upsert(batch(*ties, *back_after_a_delete, *outranked_delete, (9, 1, None)))
    assert stored(table) == [(1, 5, "second"), (2, 1, "back"), (3, 7, "kept")]
    assert counts(commit) == (0, 3, 0, 2)  # The lower row and the outranked delete came too late.


@pytest.mark.parametrize("write", ["upsert", "append"])
def test_a_deleted_key_comes_back_once_whatever_its_ordering_value(table, write):
    table.upsert(batch((1, 5, "old"), (2, 5, "old")))
    table.delete_keys([1])
    assert counts(getattr(table, write)(batch((1, 3, "back")))) == (1, 0, 0, 0)
    assert stored(table) == [(1, 3, "back"), (2, 5, "old")]
    assert sorted(table.read_optimized().to_arrow()["id"].to_pylist()) == [1, 2]


@pytest.mark.parametrize("kind", [pa.int64(), pa.string()])
@pytest.mark.parametrize("partition_by", [None, "ts"])
def test_a_streamed_load_in_no_order_refuses_only_a_repeated_key(tmp_path, kind, partition_by):
    def load(ids):
        rows = pa.table({"id": pa.array(ids).cast(kind), "ts": [row % 2 for row in range(len(ids))]})
        return parka.write_hudi(tmp_path, rows.to_reader(50_000), "append", record_key="id", partition_by=partition_by)

    ids = list(range(300_000, 0, -1))
    with pytest.raises(parka.BadInputError, match=r"key '?105'? is repeated"):
        load([*ids, 105])
    assert load(ids).num_inserts == len(ids)


@pytest.mark.parametrize("rows", [10, 300_000])
def test_append_refuses_a_key_that_is_repeated_or_stored(table, rows):
    def fresh(*more):
        ids = [*range(100, 100 + rows), *more]
        return pa.table([ids, [0] * len(ids), ["x"] * len(ids)], schema=SCHEMA)

    table.append(batch((7, 9, "a"), (8, 9, "b")))
    with pytest.raises(parka.BadInputError, match="key 105 is repeated"):
        table.append(fresh(105))
    with pytest.raises(parka.BadInputError, match="key 7 is already in the table"):
        table.append(fresh(7))
    table.delete_keys([7])
    assert counts(table.append(fresh(7))) == (rows + 1, 0, 0, 0)
    assert stored(table, filter="id < 100") == [(7, 0, "x"), (8, 9, "b")]
    assert table.read_optimized(filter="id = 7").to_arrow().num_rows == 1


def test_an_empty_write_commits_and_changes_nothing(table):
    table.upsert(batch((1, 1, "a")))
    assert counts(table.upsert(SCHEMA.empty_table())) == (0, 0, 0, 0)
    assert counts(table.overwrite(SCHEMA.empty_table(), only_partitions=True)) == (0, 0, 0, 0)
    assert stored(table) == [(1, 1, "a")]
    assert counts(table.overwrite(SCHEMA.empty_table())) == (0, 0, 1, 0)
    assert stored(table) == []


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_a_table_without_a_key_keeps_every_row(tmp_path, table_type):
    table = parka.HudiTable.create(tmp_path, SCHEMA, table_type=table_type)
    for _ in range(3):
        table.append(batch((1, 1, "a"), (1, 1, "a"), (2, 2, "b")))
    assert len(set(stored(table, "_hoodie_record_key"))) == 9
    assert table.delete("v = 'b'").num_deletes == 3
    assert stored(table) == [(1, 1, "a")] * 6
    with pytest.raises(parka.BadInputError, match="no record key"):
        table.upsert(batch((1, 1, "a")))


@pytest.mark.parametrize(
    ("value", "spelt"),
    [
        (-7, "-7"),
        (True, "true"),
        (1e7, "1.0E7"),
        (pa.scalar(0.1, pa.float32()), "0.1"),
        (Decimal("1.50"), "1.50"),
        (date(2024, 1, 2), "2024-01-02"),
        (datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC), "1000000"),
        ("a:b,é", "a:b,é"),
    ],
)
def test_keys_and_paths_are_spelt_as_java_does(tmp_path, value, spelt):
    rows = pa.table({"k": pa.array([value]), "e": [""], "n": pa.array([None], pa.int32())})
    for name, key, partition, expected in [
        ("simple", "k", "k", (spelt, spelt)),
        ("complex", ["k", "e", "n"], "n", (f"k:{spelt},e:__empty__,n:__null__", "__HIVE_DEFAULT_PARTITION__")),
        ("two_paths", "k", ["e", "k"], (f"k:{spelt}", f"__HIVE_DEFAULT_PARTITION__/{spelt}")),
    ]:
        for inserts in (1, 0):
            layout = {"record_key": key, "partition_by": partition, "options": {URL: "false"}}
            assert parka.write_hudi(tmp_path / name, rows, **layout).num_inserts == inserts
        assert stored(parka.HudiTable(tmp_path / name), "_hoodie_record_key", "_hoodie_partition_path") == [expected]


@pytest.mark.parametrize(
    ("options", "path"),
    [({URL: "false"}, "a b/c%:é"), ({HIVE: "true", URL: "false"}, "p=a b/c%:é"), ({HIVE: "true"}, "p=a b%2Fc%25%3Aé")],
)
def test_a_partition_keeps_its_identity_through_writes(tmp_path, options, path):
    rows = pa.table({"id": [1], "p": ["a b/c%:é"]})
    for _ in range(2):
        parka.write_hudi(tmp_path, rows, record_key="id", partition_by="p", options=options)
    table = parka.HudiTable(tmp_path)
    assert [piece.partition for piece in table.file_slices()] == [path]
    assert f"partitionDepth={path.count('/') + 1}" in (tmp_path / path / ".hoodie_partition_metadata").read_text()
    assert stored(table, filter="p = 'a b/c%:é'") == [(1, "a b/c%:é")]
    assert table.drop_partitions(path).num_deletes == 1


def test_keys_without_their_partition_are_deleted_everywhere(tmp_path):
    rows = pa.table({"id": [1, 1, 2, 2], "p": ["a", "b", "a", "b"]})
    parka.write_hudi(tmp_path, rows, record_key="id", partition_by="p", options={"hoodie.index.type": "SIMPLE"})
    table = parka.HudiTable(tmp_path)
    assert table.delete_keys(pa.table({"id": [2], "p": ["a"]})).num_deletes == 1
    assert table.delete_keys(pa.table({"id": [1]})).num_deletes == 2
    assert stored(table) == [(2, "b")]


def test_a_rewrite_keeps_the_stamps_of_untouched_rows(tmp_path):
    first = parka.write_hudi(tmp_path, batch((1, 1, "a"), (2, 1, "b"), (3, 1, "c")), record_key="id")
    table = parka.HudiTable(tmp_path)
    second = table.upsert(batch((2, 1, "B"), (3, 1, None), (10, 1, "d")))
    (piece,) = table.file_slices()
    path = tmp_path / piece.base_file
    assert duckdb.sql(
        f"select id, _hoodie_commit_time, _hoodie_record_key, _hoodie_file_name from '{path}'"
    ).fetchall() == [
        (1, first.requested_time, "1", piece.base_file),
        (2, second.requested_time, "2", piece.base_file),
        (10, second.requested_time, "10", piece.base_file),
    ]
    footer = pq.read_metadata(path).metadata
    assert footer[b"hoodie_min_record_key"] == b"1"
    assert footer[b"hoodie_max_record_key"] >= b"2"


def test_options_given_at_creation_bind_later_writers(tmp_path):
    options = {"hoodie.parquet.compression.codec": "zstd", "hoodie.logfile.data.block.format": "avro"}
    parka.HudiTable.create(tmp_path, SCHEMA, record_key="id", table_type="mor", options=options)
    for value in "ab":
        parka.HudiTable(tmp_path).upsert(batch((1, 1, value)))
    (piece,) = parka.HudiTable(tmp_path).file_slices()
    assert pq.read_metadata(tmp_path / piece.base_file).row_group(0).column(5).compression == "ZSTD"
    assert (tmp_path / piece.log_files[0]).read_bytes()[18:22] == (3).to_bytes(4)
    with pytest.raises(parka.BadInputError, match="fixed when a table is created"):
        parka.HudiTable(tmp_path, options={HIVE: "true"})
