"""Writes the Parquet files beside it with pyarrow, for C tests that need each encoding from another writer."""

import random
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

HERE = Path(__file__).parent
rng = random.Random(1)


def column(rows, type_, make):
    """Has stretches with no nulls, with some and with nothing else."""
    shares = [0, 0.3, 0, 1, 0.05]
    return pa.array([None if rng.random() < shares[i * 5 // rows] else make(i) for i in range(rows)], type_)


def some(make):
    return [None if rng.random() < 0.1 else make() for _ in range(rng.randrange(4))]


def flat(rows):
    return {
        "flag": column(rows, pa.bool_(), lambda i: i % 7 < 3),
        "int": column(rows, pa.int32(), lambda i: i * i % 61 - 30),
        "long": column(rows, pa.int64(), lambda i: i // 9 << (i // 40 % 50)),
        "unsigned": column(rows, pa.uint64(), lambda i: 2**63 - 20 + i % 40),
        "double": column(rows, pa.float64(), lambda i: i % 23 / 4),
        "price": column(rows, pa.decimal128(15, 2), lambda i: Decimal(i % 50 - 25) / 4),
        "fixed": column(rows, pa.binary(3), lambda i: b"%03d" % (i // 5 % 30)),
        "key": column(rows, pa.string(), lambda i: f"key-{i // 4}"),
        "text": column(rows, pa.string(), lambda i: "word " * (i // 3 % 30 if i > rows // 2 else i % 5)),
        "constant": pa.array(["same"] * rows),
    }


def nested(rows):
    point = pa.struct([("x", pa.int32()), ("tags", pa.list_(pa.string())), ("nothing", pa.null())])
    return {
        "grid": column(rows, pa.list_(pa.list_(pa.int32())), lambda i: some(lambda: some(lambda: i % 5))),
        "point": column(rows, point, lambda i: {"x": i % 9 or None, "tags": some(lambda: "t" * (i % 4))}),
        "map": column(
            rows, pa.map_(pa.string(), pa.int64()), lambda i: list(zip("abc", some(lambda: i % 3), strict=False))
        ),
    }


def write(name, columns, page_rows, **options):
    options |= {"max_rows_per_page": page_rows, "store_schema": False}
    pq.write_table(pa.table(columns), HERE / f"{name}.parquet", **options)


DELTAS = {
    "use_dictionary": False,
    "column_encoding": {
        "flag": "RLE",
        "int": "DELTA_BINARY_PACKED",
        "long": "DELTA_BINARY_PACKED",
        "double": "BYTE_STREAM_SPLIT",
        "price": "BYTE_STREAM_SPLIT",
        "fixed": "DELTA_BYTE_ARRAY",
        "key": "DELTA_BYTE_ARRAY",
        "text": "DELTA_BYTE_ARRAY",
        "constant": "DELTA_LENGTH_BYTE_ARRAY",
    },
}
FALLBACK = {"dictionary_pagesize_limit": 200, "write_batch_size": 50}
INDEXED = {"write_page_index": True}
V2 = {"data_page_version": "2.0"}

write("small_plain", flat(100) | nested(100), 40, compression="none", use_dictionary=False, **INDEXED)
write("small_coded", flat(100) | nested(100), 40, compression="none", row_group_size=70)
write("small_deltas", flat(300), 200, compression="none", **DELTAS, **V2)
write("small_snappy", flat(200), 150, compression="snappy", use_dictionary=False, **V2)
write("small_lz4", nested(200), 150, compression="lz4")
write("large_fallback", flat(7000), 1100, compression="zstd", **FALLBACK, **INDEXED)
write("large_deltas", flat(7000), 3000, compression="gzip", **DELTAS)
write("large_nested", nested(5000), 1500, compression="zstd", **INDEXED, **V2)

# Types that only the Arrow schema in the footer tells, and others that are converted as they are read.
ARROW_TYPES = {
    "wait": pa.array([1, None], pa.duration("s")),
    "waits": pa.array([[1], []], pa.list_(pa.duration("ns"))),
    "half": pa.array([1.5, None], pa.float16()),
    "token": pa.array([bytes(16), None], pa.uuid()),
    "moment": pa.array([1000, 2000], pa.timestamp("ns")),
}
pq.write_table(
    pa.table(ARROW_TYPES), HERE / "input/arrow_types.parquet", compression="none", use_deprecated_int96_timestamps=True
)
