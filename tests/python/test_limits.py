"""Each limit of docs/limits.md: a small file that passes it is refused by name, in little memory and time."""

import io
import json
import resource
import struct
import subprocess
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from forged_blocks import AVRO, DELETE, INSTANT, PARQUET, SCHEMA, datum, frame, kryo_deletes, sized, varint
from forged_tables import Base, Forge, Log, row

import parka

MB = 1 << 20
MEMORY_CAP, CPU_CAP_S = 1024 * MB, 10
RATIO = "over the limit of 2048 to 1 on expansion"


@pytest.fixture
def refused(cli):
    def run(words, *args, memory=MEMORY_CAP):
        def cap():
            resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
            resource.setrlimit(resource.RLIMIT_CPU, (CPU_CAP_S, CPU_CAP_S))

        command = [cli.path, *map(str, args), "--threads", "1", "--memory-limit", "64MB"]
        done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, timeout=300, check=False)
        assert done.returncode == 1, done.stderr
        assert words in done.stderr

    return run


# ---- Parquet ----


def thrift(fields):
    """A struct of Thrift's compact protocol, from ids and integers, bytes, structs or lists of encoded structs."""
    out, last = b"", 0
    for number, value in fields.items():
        if isinstance(value, int):
            kind, body = 6, varint(2 * value)
        elif isinstance(value, bytes):
            kind, body = 8, varint(len(value)) + value
        elif isinstance(value, dict):
            kind, body = 12, thrift(value)
        else:
            kind, body = 9, b"\xfc" + varint(len(value)) + b"".join(value)
        out += bytes([(number - last) << 4 | kind]) + body
        last = number
    return out + b"\0"


REQUIRED, OPTIONAL, REPEATED, INT64, FIXED, ZSTD = 0, 1, 2, 2, 7, 6
ROOT = thrift({4: b"root", 5: 1})
LONG = thrift({1: INT64, 3: REQUIRED, 4: b"a"})


def parquet(nodes, page=b"", rows=0, values=0, codec=0):
    chunk = thrift({3: {4: codec, 5: values or rows, 7: len(page), 9: 4}})
    footer = thrift({2: nodes, 3: rows, 4: [thrift({1: [chunk], 3: rows})] if rows else []})
    return b"PAR1" + page + footer + struct.pack("<I", len(footer)) + b"PAR1"


def page(body, values, plain_size=None):
    return thrift({1: 0, 2: plain_size or len(body), 3: len(body), 5: {1: values, 2: 0, 3: 3, 4: 3}}) + body


def zstd_zeros(megabytes):
    return pa.compress(bytes(MB), "zstd", asbytes=True) * megabytes


def one_long_list(rows):
    """The first row is a list of 2^26 null decimals, which take 16 bytes each, and the others are empty."""
    count = 1 << 26
    reps = b"\x02\x00" + varint(2 * (count - 1)) + b"\x01" + varint(2 * (rows - 1)) + b"\x00"
    defs = varint(2 * count) + b"\x01" + varint(2 * (rows - 1)) + b"\x00"
    body = b"".join(struct.pack("<I", len(levels)) + levels for levels in (reps, defs))
    leaf = thrift({1: FIXED, 2: 16, 3: OPTIONAL, 4: b"a"})
    nodes = [ROOT, thrift({3: REPEATED, 4: b"list", 5: 1}), leaf]
    return parquet(nodes, page(body, count + rows - 1), rows, count + rows - 1)


def nested_type(levels):
    return pa.struct({"a": nested_type(levels - 1)}) if levels > 1 else pa.int64()


INPUTS = {
    "nesting": ("over the limit of 63 levels", lambda: parquet([ROOT] * 64 + [LONG])),
    "columns": ("over the limit of 100000 columns", lambda: parquet([thrift({4: b"r", 5: 100001})] + [LONG] * 100001)),
    "footer items": ("over the limit of 1000000 items", lambda: parquet([ROOT] * 1000001)),
    "fixed": ("over the limit of 65536 bytes", lambda: parquet([ROOT, thrift({1: FIXED, 2: 65537, 3: 1, 4: b"a"})])),
    "page": (
        "page is over the limit of 1600 MB",
        lambda: parquet([ROOT, LONG], page(bytes(MB), 1, 1601 * MB), 1, codec=ZSTD),
    ),
    "page ratio": (RATIO, lambda: parquet([ROOT, LONG], page(zstd_zeros(1500), 1, 1500 * MB), 1, codec=ZSTD)),
    "page header": ("over the limit of 16 MB", lambda: parquet([ROOT, LONG], thrift({9: bytes(17 * MB)}), 1)),
    "row": ("a row is over the limit of 512 MB", lambda: one_long_list(1)),
    "packed text": (RATIO, lambda: zstd_zeros(4096)),
    "line": ("longer than 16 MB, which is the limit", lambda: b'a,b\n1,"' + b"x" * (40 * MB)),
    "JSON nesting": ("more than 40 deep, which is the limit", lambda: b'{"a":' + b"[" * MB + b"]" * MB + b"}"),
    "text columns": (
        "more than 20000 columns, which is the limit",
        lambda: json.dumps({f"s{i}": dict.fromkeys(map(str, range(200)), 1) for i in range(100)}).encode(),
    ),
}


@pytest.mark.parametrize("case", INPUTS)
def test_an_input_file_past_a_limit_is_refused(case, refused, tmp_path):
    words, make = INPUTS[case]
    (tmp_path / "input").write_bytes(make())
    refused(words, "append", tmp_path / "table", tmp_path / "input")
    assert not (tmp_path / "table").exists()


def test_a_long_footer_is_refused_unread(refused, tmp_path):
    with (tmp_path / "input.parquet").open("wb") as file:
        file.write(b"PAR1")
        file.seek(3000 * MB)
        file.write(struct.pack("<I", 2000 * MB) + b"PAR1")
    refused("footer is over the limit of 512 MB", "append", tmp_path / "table", tmp_path / "input.parquet")


def test_one_long_row_among_short_ones_is_refused(refused, tmp_path):
    """Only decoding shows this one, so it takes as much memory as a row may."""
    (tmp_path / "input.parquet").write_bytes(one_long_list(10))
    refused(
        "a row is over the limit of 512 MB",
        "append",
        tmp_path / "table",
        tmp_path / "input.parquet",
        memory=2 * MEMORY_CAP,
    )


# ---- A table's own files ----


@dataclass
class Block:
    kind: int
    content: bytes
    schema: object = None

    def encode(self, place):
        return frame(self.kind, {INSTANT: place.instant, SCHEMA: json.dumps(self.schema)}, self.content)


def record(name, *kinds):
    return {"type": "record", "name": name, "fields": [{"name": f"f{i}", "type": kind} for i, kind in enumerate(kinds)]}


def doubled(times, kind="int"):
    """Each level names the one below twice."""
    return record(f"r{times}", doubled(times - 1, kind), f"r{times - 1}") if times else record("r0", kind)


def nested_arrays(levels):
    return {"type": "array", "items": nested_arrays(levels - 1)} if levels else "int"


def avro_rows(kind, value=b"", count=1):
    return Block(AVRO, struct.pack(">ii", 3, count) + sized(value) * count, record("row", kind))


def repeated_key():
    """Every entry after the first is a reference to it."""
    first = kryo_deletes([("k" * 50000, None)], "p", 1)
    content = first.replace(b"\xbb\x01\x02", b"\xbb\x01" + varint(30001)) + b"\x01\x01\x03" * 29999
    return Block(DELETE, struct.pack(">i", 1) + sized(content))


BLOCKS = {
    "nesting": ("over the limit of 63 levels", lambda: avro_rows(nested_arrays(63))),
    "deep nesting": ("over the limit of 63 levels", lambda: avro_rows(nested_arrays(200))),
    "columns": ("over the limit of 100000 columns", lambda: avro_rows(doubled(17))),
    "types": ("over the limit of 1000000 types", lambda: avro_rows(doubled(60))),
    "fixed": ("over the limit of 65536 bytes", lambda: avro_rows({"type": "fixed", "name": "x", "size": 65537})),
    "empty values": ("over the limit of 256 values for each", lambda: avro_rows(doubled(15, "null"))),
    "empty items": ("items that can only be empty", lambda: avro_rows({"type": "array", "items": "null"})),
    "references": (RATIO, repeated_key),
    "rows": (RATIO, lambda: Block(PARQUET, parquet([ROOT, LONG], page(b"", 1), 1 << 40))),
}


@pytest.mark.parametrize("case", BLOCKS)
def test_a_log_block_past_a_limit_is_refused(case, refused, tmp_path):
    words, make = BLOCKS[case]
    forge = Forge(tmp_path)
    forge.commit(1, Base([row(1, 1, "a")]))
    forge.commit(2, Log(make()))
    refused(words, "read", tmp_path)


def test_nulls_that_would_fill_memory_are_refused(refused, tmp_path):
    forge = Forge(tmp_path, schema=pa.schema({"id": pa.int64(), "ts": pa.int64(), "v": pa.binary(65536)}))
    fields = {"id": "long", "ts": "long", "v": ["null", {"type": "fixed", "name": "x", "size": 65536}]}
    schema = {
        "type": "record",
        "name": "row",
        "fields": [{"name": name, "type": kind} for name, kind in fields.items()],
    }
    forge.notes["schema"] = json.dumps(schema)
    forge.commit(1, Base([row(1, 1, None)]))
    records = b"".join(sized(datum("long", key) + b"\x02\x00") for key in range(20000))
    forge.commit(2, Log(Block(AVRO, struct.pack(">ii", 3, 20000) + records, schema)))
    refused(RATIO, "read", tmp_path)


def container(schema, block, codec="null"):
    head = datum(
        {"type": "map", "values": "bytes"}, {"avro.schema": json.dumps(schema).encode(), "avro.codec": codec.encode()}
    )
    return b"Obj\x01" + head + bytes(16) + b"\x02" + datum("bytes", block) + bytes(16)


def many_symbols():
    symbols = {"type": "array", "items": {"type": "enum", "name": "e", "symbols": ["s" * 50000]}}
    return container(record("commit", symbols), datum("long", 50000) + bytes(50001))


@pytest.mark.parametrize("make", [lambda: container(record("c", "int"), zstd_zeros(1500), "zstandard"), many_symbols])
def test_a_commit_that_expands_is_refused(make, refused, tmp_path):
    forge = Forge(tmp_path)
    forge.commit(1, Base([row(1, 1, "a")]))
    forge.completed_file(1).write_bytes(make())
    refused(RATIO, "read", tmp_path)


def test_a_base_file_of_too_many_rows_is_refused(refused, tmp_path):
    (path,) = Forge(tmp_path).commit(1, Base([row(1, 1, "a")]))
    path.write_bytes(parquet([ROOT, LONG], page(path.read_bytes(), 1), 1 << 31))
    refused("over the limit of 2147483646 rows", "read", tmp_path)


def test_an_archive_of_too_many_instants_is_refused(refused, tmp_path):
    forge = Forge(tmp_path)
    for step in (1, 2):
        forge.commit(step, Base([row(1, step, "a")]))
    forge.archive(1)
    (path,) = forge.timeline.glob("history/*.parquet")
    path.write_bytes(parquet([ROOT, LONG], page(b"", 1), 1 << 30))
    refused(RATIO, "timeline", tmp_path, "--archived")


def test_too_many_properties_are_refused(refused, tmp_path):
    Forge(tmp_path, properties=dict.fromkeys(range(300000), ""))
    refused("over the limit of 10000 properties", "read", tmp_path)


def test_a_deep_filter_is_refused(refused, tmp_path):
    Forge(tmp_path).commit(1, Base([row(1, 1, "a")]))
    refused("more than 200 deep, which is the limit", "read", tmp_path, "--where", "(" * 100000)


# ---- Writes ----


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        (nested_type(64), "over the limit of 63 levels"),
        (pa.binary(65537), "over the limit of 65536 bytes"),
        (
            pa.struct({f"s{i}": pa.struct(dict.fromkeys(map(str, range(320)), pa.int8())) for i in range(320)}),
            "over the limit of 100000 columns",
        ),
    ],
)
def test_a_table_that_could_not_be_read_is_not_made(kind, words, tmp_path):
    with pytest.raises(parka.UnsupportedError, match=words):
        parka.HudiTable.create(tmp_path / "table", pa.schema({"id": pa.int64(), "v": kind}), record_key="id")


@pytest.mark.parametrize("log_format", ["avro", "parquet"])
def test_what_is_at_the_limits_is_written_and_read(log_format, tmp_path):
    deep = 7
    for _ in range(62):
        deep = {"a": deep}
    schema = pa.schema({"id": pa.int64(), "deep": nested_type(63), "wide": pa.binary(65536)})
    options = {"hoodie.logfile.data.block.format": log_format}
    table = parka.HudiTable.create(tmp_path, schema, record_key="id", table_type="mor", options=options)
    for filling in b"ab":
        rows = [{"id": 1, "deep": deep, "wide": bytes([filling]) * 65536}]
        table.upsert(pa.Table.from_pylist(rows, schema))
    assert table.read_snapshot().to_arrow().to_pylist() == rows


def test_a_page_of_equal_values_may_shrink_by_any_ratio(tmp_path):
    out = io.BytesIO()
    zeros = pa.table({"a": pa.repeat(0, 1 << 20)})
    pq.write_table(
        zeros, out, compression="zstd", use_dictionary=False, data_page_size=64 * MB, max_rows_per_page=1 << 20
    )
    assert zeros.nbytes > 2048 * out.tell()
    (tmp_path / "input.parquet").write_bytes(out.getvalue())
    assert parka.write_hudi(tmp_path / "table", tmp_path / "input.parquet", mode="append").num_inserts == len(zeros)
