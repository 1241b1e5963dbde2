"""The codec that each column gets, and that every reader takes the files."""

import itertools
from pathlib import Path

import duckdb
import fastparquet
import hudi
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from rowsets import assert_same_rows

import parka
from payments import HUFFMAN_CODED, PAYMENTS, chunks_of, columns_in, payment_id, payments, payments_table
from stored_bytes import files_holding
from view_readers import assert_views_hold

CODEC = "hoodie.parquet.compression.codec"
ROWS = 6000
LOADED = payments_table(range(ROWS), 1)
each_type = pytest.mark.parametrize("table_type", ["cow", "mor"])


def create(folder, rows=LOADED, **arguments):
    parka.write_hudi(folder, rows, record_key="id", ordering_fields="ts", **arguments)
    return parka.HudiTable(folder)


def base_file(folder):
    (only,) = parka.HudiTable(folder).file_slices()
    return Path(folder, only.base_file)


def chunk_bytes(path, column):
    (chunk,) = (each for each in chunks_of(path) if each.path_in_schema == column)
    return path.read_bytes()[chunk.data_page_offset :][: chunk.total_compressed_size]


def change(table):
    """Gives the rows that are left."""
    table.upsert(payments_table(range(0, ROWS, 4), 2))
    table.delete_keys([payment_id(1), payment_id(ROWS - 1)])
    return payments(range(0, ROWS, 4), 2) + payments((n for n in range(2, ROWS - 1) if n % 4), 1)


def test_only_columns_that_gain_get_zstd(tmp_path):
    create(tmp_path)
    path = base_file(tmp_path)
    assert columns_in(path, "ZSTD") == HUFFMAN_CODED
    assert columns_in(path, "SNAPPY") >= {"ts", "note", "rate"}
    assert len(chunk_bytes(path, "id")) < ROWS * 18.8


def test_no_two_columns_share_their_bytes(tmp_path):
    """StarRocks refuses that, as does DuckDB on a remote file."""
    create(tmp_path)
    path = base_file(tmp_path)
    extents = [
        (each.dictionary_page_offset or each.data_page_offset, each.total_compressed_size) for each in chunks_of(path)
    ]
    assert all(start + size == following for (start, size), (following, _) in itertools.pairwise(extents))


@pytest.mark.parametrize(
    ("options", "codec"),
    [({CODEC: "snappy"}, "SNAPPY"), ({CODEC: "gzip"}, "GZIP"), ({"hoodie.table.version": 6}, "SNAPPY")],
)
def test_a_codec_that_is_given_and_version_6_have_one_codec(tmp_path, options, codec):
    change(create(tmp_path, options=options))
    assert {chunk.compression for path in tmp_path.glob("*.parquet") for chunk in chunks_of(path)} == {codec}


def test_a_write_that_gives_a_codec_rewrites_the_zstd_columns(tmp_path):
    create(tmp_path)
    parka.HudiTable(tmp_path, {CODEC: "snappy"}).upsert(payments_table([5], 2))
    assert columns_in(base_file(tmp_path), "ZSTD") == set()


@pytest.mark.parametrize(("options", "in_zstd"), [({}, HUFFMAN_CODED), ({CODEC: "snappy"}, set())])
def test_a_rewrite_copies_pages_in_the_codec_that_they_have(tmp_path, options, in_zstd):
    fills_small_files = {"hoodie.clustering.inline": "false"}
    table = parka.HudiTable.create(tmp_path, PAYMENTS, "id", "ts", options=fills_small_files)
    parka.HudiTable(tmp_path, options).append(LOADED)
    before = base_file(tmp_path)
    table.upsert(payments_table([ROWS - 1, ROWS], 2))

    after = base_file(tmp_path)
    assert columns_in(after, "ZSTD") == in_zstd
    for column in ["_hoodie_record_key", "id", "note"]:
        assert chunk_bytes(after, column)[:50_000] == chunk_bytes(before, column)[:50_000]
    wanted = payments(range(ROWS - 1), 1) + payments([ROWS - 1, ROWS], 2)
    assert pq.read_table(after, columns=PAYMENTS.names).to_pylist() == wanted


def test_later_pages_that_repeat_are_still_compressed(tmp_path):
    notes = [payment_id(n) for n in range(2000)] + [f"{'the same long words ' * 5}{n}" for n in range(ROWS - 2000)]
    rows = LOADED.set_column(3, "note", [notes])
    create(tmp_path, rows, options={"parka.parquet.encodings": "portable"})
    path = base_file(tmp_path)
    assert "note" in columns_in(path, "ZSTD")
    assert len(chunk_bytes(path, "note")) < 2000 * 23 + (ROWS - 2000) * 15
    assert pq.read_table(path)["note"].to_pylist() == notes


@pytest.mark.parametrize("encodings", ["compact", "portable"])
def test_parquet_readers_take_fresh_and_patched_files(tmp_path, encodings):
    table = create(tmp_path, options={"parka.parquet.encodings": encodings})
    fresh = base_file(tmp_path)
    changed = change(table)

    for path, rows in [(fresh, LOADED.to_pylist()), (base_file(tmp_path), changed)]:
        wanted = [row | {"_hoodie_record_key": row["id"]} for row in rows]
        columns = list(wanted[0])
        assert columns_in(path, "ZSTD") >= HUFFMAN_CODED
        assert_same_rows(pq.read_table(path, columns=columns, page_checksum_verification=True).to_pylist(), wanted)
        assert_same_rows(pl.read_parquet(path, columns=columns).to_dicts(), wanted)
        assert_same_rows(duckdb.read_parquet(str(path)).select(*columns).to_arrow_table().to_pylist(), wanted)
        if encodings == "portable":
            with path.open("rb") as file:
                assert set(fastparquet.ParquetFile(file).to_pandas(["id"])["id"]) == {row["id"] for row in rows}


@each_type
def test_hudi_rs_and_the_views_read_the_table(tmp_path, table_type):
    table = create(tmp_path, table_type=table_type)
    table.publish(["iceberg", "delta"])
    wanted = change(table)
    assert_same_rows(table.read_snapshot().to_arrow().to_pylist(), wanted)
    batches = hudi.HudiTableBuilder.from_base_uri(str(tmp_path)).build().read()
    assert_same_rows(pa.Table.from_batches(batches).select(PAYMENTS.names).to_pylist(), wanted)
    assert_views_hold(tmp_path, wanted)


@each_type
def test_an_erased_key_leaves_the_zstd_pages(tmp_path, table_type):
    table = create(tmp_path, table_type=table_type)
    table.upsert(payments_table(range(500), 2))
    assert len(files_holding(tmp_path, payment_id(77))) >= 2
    table.erase(f"id = '{payment_id(77)}'")
    assert files_holding(tmp_path, payment_id(77)) == []
    assert len(table.read_snapshot().to_arrow()) == ROWS - 1


@pytest.mark.parametrize("nullable", [True, False])
@pytest.mark.parametrize("index", ["SIMPLE", "RECORD_INDEX"])
def test_the_key_column_and_the_record_key_agree_in_every_row(tmp_path, nullable, index):
    """One is encoded for both, also where a row group is sorted or its rows are stored ones."""
    schema = PAYMENTS.set(0, pa.field("id", pa.string(), nullable))
    table = create(tmp_path, LOADED.cast(schema), options={"hoodie.index.type": index})
    loaded = base_file(tmp_path)
    assert table.cluster("rate")
    for path in loaded, base_file(tmp_path):
        rows = pq.read_table(path)
        assert rows["_hoodie_record_key"].to_pylist() == rows["id"].to_pylist()
        assert_same_rows(rows.select(PAYMENTS.names).to_pylist(), LOADED.to_pylist())
