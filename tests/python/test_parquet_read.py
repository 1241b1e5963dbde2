"""The Parquet decoder, judged by pyarrow on other writers' files and on random ones."""

import random

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from randomdata import random_table, widened

import parka
from support import soak_count

REFUSED = {"large_string_map.brotli.parquet": "brotli"}
MISREAD_BY_PYARROW = {"incorrect_map_schema.parquet", "int96_from_spark.parquet"}
ENCODINGS = {
    "BOOLEAN": ["PLAIN", "RLE"],
    "INT32": ["PLAIN", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
    "INT64": ["PLAIN", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
    "FLOAT": ["PLAIN", "BYTE_STREAM_SPLIT"],
    "DOUBLE": ["PLAIN", "BYTE_STREAM_SPLIT"],
    "BYTE_ARRAY": ["PLAIN", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"],
    "FIXED_LEN_BYTE_ARRAY": ["PLAIN", "DELTA_BYTE_ARRAY", "BYTE_STREAM_SPLIT"],
}


def read(path):
    table = parka.read_files([path]).to_arrow()
    table.validate(full=True)
    return table


def as_parka_holds(table):
    return table.cast(pa.schema(field.with_type(widened(field.type)) for field in table.schema))


def assert_same(got, expected, context):
    """Compares floating-point columns as text, in which NaN equals NaN."""
    assert got.column_names == expected.column_names, context
    for name, ours, theirs in zip(got.column_names, got.columns, expected.columns, strict=True):
        assert ours.type == theirs.type, (context, name)
        if pa.types.is_floating(ours.type):
            assert repr(ours.to_pylist()) == repr(theirs.to_pylist()), (context, name)
        else:
            assert ours.equals(theirs), (context, name)


def read_with_pyarrow(path):
    file = pq.ParquetFile(path, coerce_int96_timestamp_unit="us", arrow_extensions_enabled=False)
    table = as_parka_holds(file.read())
    table = table.rename_columns([name.removesuffix(":").replace(" ", "_") for name in table.column_names])  # Mended.
    for name in (leaf.name for leaf in file.schema if leaf.logical_type.type == "UUID"):
        table = table.set_column(table.column_names.index(name), name, table[name].cast(pa.uuid()))
    for name in (leaf.name for leaf in file.schema if leaf.physical_type == "INT96"):
        table = table.set_column(table.column_names.index(name), name, table[name].cast(pa.timestamp("us", "UTC")))
    return table


def test_public_files_equal_pyarrow(shared):
    paths = sorted((shared / "public/parquet").glob("*.parquet"))
    assert len(paths) > 50
    for path in paths:
        if path.name not in REFUSED.keys() | MISREAD_BY_PYARROW:
            assert_same(read(path), read_with_pyarrow(path), path.name)


@pytest.mark.parametrize(("name", "cause"), REFUSED.items())
def test_unsupported_public_files_are_refused_by_name(shared, name, cause):
    with pytest.raises(parka.UnsupportedError, match=cause):
        read(shared / "public/parquet" / name)


def test_map_with_optional_keys_equals_duckdb(shared):
    path = shared / "public/parquet/incorrect_map_schema.parquet"
    expected = [row[0] for row in duckdb.read_parquet(str(path)).fetchall()]
    assert [dict(entries) for entries in read(path)[0].to_pylist()] == expected


def test_int96_from_spark_reaches_the_last_years(shared):
    micros = read(shared / "public/parquet/int96_from_spark.parquet")[0].cast(pa.int64()).to_pylist()
    assert micros == [
        1704141296123456,
        1704070800000000,
        253402225200000000,
        1735599600000000,
        None,
        9089380393200000000,
    ]


@pytest.mark.parametrize("use_dictionary", [False, True])
def test_int96_is_read_only_without_loss(tmp_path, use_dictionary):
    def read_nanos(values):
        table = pa.table({"at": pa.array(values, pa.timestamp("ns"))})
        pq.write_table(
            table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, use_dictionary=use_dictionary
        )
        return read(tmp_path / "t.parquet")["at"]

    got = read_nanos([-1000, None, 0, 1_700_000_000_123_456_000])
    assert got.equals(pa.chunked_array([[-1, None, 0, 1_700_000_000_123_456]], pa.timestamp("us", "UTC")))
    assert read_nanos([1000, -1001]).equals(pa.chunked_array([[1000, -1001]], pa.timestamp("ns", "UTC")))


def test_decimal_of_over_38_digits_is_refused_by_name(tmp_path):
    pq.write_table(pa.table({"price": pa.array([1], pa.decimal256(39, 0))}), tmp_path / "t.parquet")
    with pytest.raises(parka.UnsupportedError, match=r"'price'.*38 digits"):
        read(tmp_path / "t.parquet")


def test_changed_page_fails_its_checksum(tmp_path):
    path = tmp_path / "t.parquet"
    options = {"compression": "none", "write_statistics": False, "write_page_checksum": True}
    pq.write_table(pa.table({"word": ["right"]}), path, **options)
    path.write_bytes(path.read_bytes().replace(b"right", b"wrong"))
    with pytest.raises(parka.ParkaError, match=r"'word'.*checksum"):
        read(path)


def random_options(rng, table, path):
    options = {"store_decimal_as_integer": rng.random() < 0.5, "use_compliant_nested_type": rng.random() < 0.8}
    pq.write_table(table.slice(0, 0), path, **options)
    leaves = list(pq.ParquetFile(path).schema)
    coded = [leaf.path for leaf in leaves if rng.random() < 0.4]
    return options | {
        "use_dictionary": coded,
        "column_encoding": {c.path: rng.choice(ENCODINGS[c.physical_type]) for c in leaves if c.path not in coded},
        "dictionary_pagesize_limit": rng.choice([200, 1 << 20]),
        "compression": rng.choice(["none", "snappy", "snappy", "gzip", "zstd", "lz4"]),
        "data_page_version": rng.choice(["1.0", "2.0"]),
        "data_page_size": rng.choice([50, 2000, 1 << 20]),
        "write_batch_size": rng.choice([7, 100, 4096]),
        "row_group_size": rng.choice([max(table.num_rows // 3, 1), 1 << 20]),
        "write_page_index": rng.random() < 0.5,
        "write_page_checksum": rng.random() < 0.5,
    }


@pytest.mark.parametrize("seed", range(soak_count(80, 2000)))
def test_random_tables_written_by_pyarrow(tmp_path, seed):
    rng = random.Random(seed)
    table = random_table(seed, rng.choice([0, 1, 70, 700, 2500, 4500]))
    path = tmp_path / "t.parquet"
    pq.write_table(table, path, **random_options(rng, table, path))
    assert_same(read(path), as_parka_holds(table), seed)


def write_with_duckdb(table, path, version):
    duckdb.from_arrow(table).query("t", f"COPY t TO '{path}' (FORMAT parquet, PARQUET_VERSION {version})")


@pytest.mark.parametrize("seed", range(soak_count(12, 300)))
def test_random_tables_written_by_duckdb_and_polars(tmp_path, seed):
    table = random_table(seed, 2100, hudi_types_only=True)
    path = tmp_path / "t.parquet"
    if seed % 3:
        write_with_duckdb(table, path, f"V{seed % 3}")
        # Some fixed-width binaries in structs reach the file as zeros, and pyarrow cannot read all that DuckDB writes.
        table = duckdb.read_parquet(str(path)).to_arrow_table()
    else:
        pl.from_arrow(table).write_parquet(path, compression="snappy", data_page_size=3000)
    got = read(path)
    assert_same(got, table.cast(got.schema), seed)
