"""The Parquet encoder, judged by pyarrow, Polars and DuckDB. None shows a page index, so that is parsed here."""

import io
import math
import random
import struct
import zlib
from itertools import pairwise

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from randomdata import random_table, widened

import parka
from support import soak_count

CODECS = ["snappy", "none", "gzip", "zstd", "lz4_raw"]
PLAIN_FORMATS = {"BOOLEAN": "?", "INT32": "<i", "INT64": "<q", "FLOAT": "<f", "DOUBLE": "<d"}


def varint(stream):
    value = shift = 0
    while (byte := stream.read(1)[0]) >= 0x80:
        value, shift = value | (byte & 0x7F) << shift, shift + 7
    return value | byte << shift


def thrift(stream, kind=12):
    """One value in Thrift's compact protocol. A struct becomes a dict by field number."""
    if kind in (1, 2):
        return stream.read(1) == b"\x01"
    if kind == 8:
        return stream.read(varint(stream))
    if kind == 9:
        count, item = divmod(stream.read(1)[0], 16)
        return [thrift(stream, item) for _ in range(varint(stream) if count == 15 else count)]
    if kind != 12:
        value = varint(stream)
        return value >> 1 ^ -(value & 1)
    fields, number = {}, 0
    while head := stream.read(1)[0]:
        step, kind = divmod(head, 16)
        number = number + step if step else thrift(stream, 4)
        fields[number] = kind == 1 if kind in (1, 2) else thrift(stream, kind)
    return fields


def struct_at(stream, offset):
    stream.seek(offset)
    return thrift(stream)


def comparable(column):
    """Values as the numbers or bytes that statistics hold."""
    if pa.types.is_temporal(column.type):
        column = column.cast(pa.int32() if column.type.bit_width == 32 else pa.int64())
    elif pa.types.is_string(column.type):
        column = column.cast(pa.binary())
    elif pa.types.is_decimal(column.type):
        return [None if v is None else int(f"{v:f}".replace(".", "")) for v in column.to_pylist()]
    return column.to_pylist()


def check_bounds(leaf, values, low, high, nulls):
    present = [v for v in values if v is not None]
    assert nulls == len(values) - len(present)
    if not present:
        assert not low
        assert not high
        return
    if leaf.physical_type in PLAIN_FORMATS:
        low, high = (struct.unpack(PLAIN_FORMATS[leaf.physical_type], b)[0] for b in (low, high))
    elif leaf.converted_type == "DECIMAL":
        low, high = (int.from_bytes(b, "big", signed=True) for b in (low, high))
    elif leaf.converted_type == "UTF8":
        assert low.decode() <= high.decode()
    for bound, extreme in ((low, min(present)), (high, max(present))):
        assert bound == extreme or 64 <= len(bound) < len(extreme)
    assert low <= min(present)
    assert high >= max(present)


def check_pages(stream, chunk):
    """The offset index leads to every data page, and the pages add up to what the footer says."""
    meta, locations = chunk[3], struct_at(stream, chunk[4])[1]
    start = meta.get(11, meta[9])
    offsets, values, uncompressed = [], 0, 0
    stream.seek(start)
    while (offset := stream.tell()) < start + meta[7]:
        header = thrift(stream)
        uncompressed += stream.tell() - offset + header[2]
        assert zlib.crc32(stream.read(header[3])) == header[4] % 2**32
        if header[1] == 0:
            offsets.append((offset, stream.tell() - offset))
            values += header[5][1]
    assert offsets == [(location[1], location[2]) for location in locations]
    assert (values, uncompressed, stream.tell()) == (meta[5], meta[6], start + meta[7])
    return [location[3] for location in locations]


def check_metadata(path):
    file, data = pq.ParquetFile(path), path.read_bytes()
    stream = io.BytesIO(data)
    footer = struct_at(stream, len(data) - 8 - int.from_bytes(data[-8:-4], "little"))
    for number, group in enumerate(footer[4]):
        rows = file.read_row_group(number)
        for leaf, chunk in zip(file.schema, group[1], strict=True):
            first_rows = check_pages(stream, chunk)
            if leaf.path not in rows.column_names:
                continue
            values, statistics, index = comparable(rows[leaf.path]), chunk[3][12], struct_at(stream, chunk[6])
            check_bounds(leaf, values, statistics.get(6), statistics.get(5), statistics[3])
            for page, (first, end) in enumerate(pairwise([*first_rows, len(rows)])):
                check_bounds(leaf, values[first:end], index[2][page], index[3][page], index[5][page])
                assert index[1][page] == (index[5][page] == end - first)


def written(table, folder, **options):
    path = folder / "ours.parquet"
    assert parka.export(table, path, **options) == len(table)
    return path


def assert_engines_agree(table, path):
    """Polars and DuckDB have types of their own, so each must make the same of our file as of pyarrow's."""
    assert pq.read_table(path, page_checksum_verification=True).equals(table)
    reference = path.with_name("pyarrow.parquet")
    pq.write_table(table, reference, store_schema=False)
    assert pl.read_parquet(path).equals(pl.read_parquet(reference))
    ours, theirs = (pa.table(duckdb.read_parquet(str(p))) for p in (path, reference))
    assert ours.equals(theirs)


@pytest.mark.parametrize("seed", range(soak_count(40, 1500)))
def test_random_tables_are_read_by_other_engines(tmp_path, seed):
    table = random_table(seed, [1, 70, 600, 2000][seed % 4])
    table = table.cast(pa.schema(field.with_type(widened(field.type)) for field in table.schema))
    if seed % 8 == 7:
        table = table.take(sorted(random.Random(seed).choices(range(len(table)), k=36_000)))
    path = written(table, tmp_path, compression=CODECS[seed % len(CODECS)])
    assert_engines_agree(table, path)
    check_metadata(path)


def test_every_encoding_is_read_by_other_engines(tmp_path):
    rng, rows = random.Random(0), 40_000
    columns = {
        "PLAIN": [rng.random() for _ in range(rows)],
        "RLE_DICTIONARY": [rng.choice(["", "red", "a colour with a long name"]) for _ in range(rows)],
        "DELTA_BINARY_PACKED": [i * 7 + rng.randrange(7) for i in range(rows)],
        "DELTA_BYTE_ARRAY": [f"order-{i}" for i in range(rows)],
        "DELTA_LENGTH_BYTE_ARRAY": [rng.randbytes(rng.randrange(9)).hex() for _ in range(rows)],
    }
    # So many nulls in a row that a whole page has no value.
    table = pa.table({name: values[:1000] + [None] * 35_000 + values[1000:] for name, values in columns.items()})
    path = written(table, tmp_path)
    assert_engines_agree(table, path)
    check_metadata(path)
    metadata = pq.read_metadata(path)
    assert metadata.created_by == f"parka version {parka.__version__} (build 1)"
    for chunk in map(metadata.row_group(0).column, range(len(columns))):
        assert chunk.path_in_schema in chunk.encodings
        assert chunk.compression == "SNAPPY"
        assert chunk.statistics.min == pc.min(table[chunk.path_in_schema]).as_py()


def test_polars_reads_a_rising_required_member_of_a_nullable_struct(tmp_path):
    point = pa.struct([pa.field("n", pa.int32(), nullable=False)])
    table = pa.table({"point": pa.array([{"n": i} if i > 100 else None for i in range(40_000)], point)})
    assert_engines_agree(table, written(table, tmp_path))


def test_later_row_groups_are_indexed_like_the_first(tmp_path):
    table = pa.table({"n": pa.array(range(1_100_000), pa.int32())})
    path = written(table, tmp_path)
    assert pq.read_metadata(path).num_row_groups > 1
    assert_engines_agree(table, path)
    check_metadata(path)


def test_decimals_and_lists_have_the_layout_that_hudi_needs(tmp_path):
    schema = pa.schema({"d": pa.decimal128(9, 2), "l": pa.list_(pa.int32()), "m": pa.map_(pa.string(), pa.date32())})
    file = pq.ParquetFile(written(schema.empty_table(), tmp_path))
    assert [(leaf.path, leaf.physical_type, leaf.length, leaf.converted_type) for leaf in file.schema] == [
        ("d", "FIXED_LEN_BYTE_ARRAY", 4, "DECIMAL"),
        ("l.list.element", "INT32", 0, "NONE"),
        ("m.key_value.key", "BYTE_ARRAY", 0, "UTF8"),
        ("m.key_value.value", "INT32", 0, "DATE"),
    ]
    assert file.read().num_rows == 0


def test_no_engine_prunes_a_nan_or_a_zero_away(tmp_path):
    path = written(pa.table({"x": [1.0, math.nan], "zero": [-0.0, -0.0], "nothing": [None, None]}), tmp_path)
    assert duckdb.read_parquet(str(path)).filter("x > 5 AND zero >= 0").count("*").fetchall() == [(1,)]
    assert pl.scan_parquet(path).filter(pl.col("x") > 5, pl.col("zero") >= 0).collect().height == 1
    assert pq.read_table(path, filters=pc.field("x") != 1)["nothing"].to_pylist() == [None]
