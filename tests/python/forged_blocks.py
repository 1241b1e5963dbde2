"""Log blocks as other engines write them, built with pyarrow, fastavro and struct, and with nothing of parka's."""

import io
import json
import struct
from dataclasses import dataclass, field

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

MAGIC = b"#HUDI#"
COMMAND, DELETE, AVRO, HFILE, PARQUET = 0, 1, 3, 4, 5
INSTANT, TARGET, SCHEMA, COMMAND_TYPE, COMPACTS, POSITIONS, PARTIAL, POSITIONS_BASE = 0, 1, 2, 3, 4, 5, 7, 8
META = [f"_hoodie_{name}" for name in ("commit_time", "commit_seqno", "record_key", "partition_path", "file_name")]
PLAIN_TYPES = {"bool": "boolean", "int32": "int", "int64": "long", "binary": "bytes"}


def at(step):
    """The instant of a step of a forged history: that many seconds into 2024."""
    millis = round(step * 1000)
    return f"2024010100{millis // 60000:02}{millis % 60000:05}"


def avro_type(kind, name):
    if isinstance(kind, pa.Schema) or pa.types.is_struct(kind):
        members = [(member.name, avro_type(member.type, f"{name}_{member.name}")) for member in kind]
        return record(name, **dict(members))
    if pa.types.is_map(kind):
        return {"type": "map", "values": ["null", avro_type(kind.item_type, name)]}
    if pa.types.is_list(kind):
        return {"type": "array", "items": ["null", avro_type(kind.value_type, name)]}
    if pa.types.is_timestamp(kind):
        unit = {"ms": "millis", "us": "micros"}[kind.unit]
        return {"type": "long", "logicalType": f"{'' if kind.tz else 'local-'}timestamp-{unit}"}
    if pa.types.is_decimal(kind):
        digits = {"precision": kind.precision, "scale": kind.scale}
        return {"type": "fixed", "name": name, "size": 16, "logicalType": "decimal", **digits}
    if pa.types.is_date(kind):
        return {"type": "int", "logicalType": "date"}
    return PLAIN_TYPES.get(str(kind), str(kind))


def record(name, /, **members):
    fields = [{"name": member, "type": ["null", kind], "default": None} for member, kind in members.items()]
    return {"type": "record", "name": name, "fields": fields}


def with_meta(schema):
    return pa.schema([*((name, pa.string()) for name in META), *schema])


def datum(schema, value):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, value)
    return out.getvalue()


def sized(data):
    return struct.pack(">i", len(data)) + data


def frame(kind, header, content):
    entries = b"".join(struct.pack(">i", key) + sized(text.encode()) for key, text in header.items())
    body = struct.pack(">iii", 1, kind, len(header)) + entries + struct.pack(">q", len(content)) + content + bytes(4)
    size = len(body) + 8
    return MAGIC + struct.pack(">q", size) + body + struct.pack(">q", size + len(MAGIC))


def avro_block(schema, rows, header):
    content = struct.pack(">ii", 3, len(rows)) + b"".join(sized(datum(schema, row)) for row in rows)
    return frame(AVRO, {**header, SCHEMA: json.dumps(schema)}, content)


def parquet_bytes(rows, schema, **options):
    out = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows, schema), out, store_schema=False, **options)
    return out.getvalue()


@dataclass
class Data:
    """Rows. With `only`, a partial block of those columns."""

    rows: list
    kind: int = AVRO
    only: list | None = None
    schema: pa.Schema | None = None
    header: dict = field(default_factory=dict)

    def encode(self, place):
        schema = self.schema or place.schema
        header = {INSTANT: place.instant, **self.header}
        if self.only:
            schema = pa.schema([schema.field(name) for name in self.only])
            header[PARTIAL] = "true"
        rows, schema = place.stamp(self.rows, schema)
        avro = avro_type(schema, "row")
        if self.kind == AVRO:
            return avro_block(avro, rows, header)
        content = hfile_bytes(avro, rows) if self.kind == HFILE else parquet_bytes(rows, schema)
        return frame(self.kind, {**header, SCHEMA: json.dumps(avro)}, content)


def hfile_bytes(avro, rows):
    """One data block whose row keys count up, as Hudi's do where the schema has no field called `key`."""

    def block(magic, payload):
        return (
            magic
            + struct.pack(">iiqBii", len(payload) + 4, len(payload), -1, 0, 16384, 33 + len(payload))
            + payload
            + bytes(4)
        )

    cells = b""
    for number, values in enumerate(rows):
        value = datum(avro, values)
        cells += struct.pack(">iih4s10x", 16, len(value), 4, b"%4d" % number) + value
    data = block(b"DATABLK*", cells)
    indexes = block(b"IDXROOT2", struct.pack(">qiBh4s", 0, len(data), 6, 4, b"   0")) + block(b"IDXROOT2", b"")
    fields = {1: len(data + indexes), 2: len(data), 5: 1, 7: len(rows), 8: 1, 12: 2}
    message = b"".join(varint(field << 3) + varint(value) for field, value in fields.items())
    trailer = (b'TRABLK"$' + varint(len(message)) + message).ljust(4095, b"\0") + b"\x03"
    return data + indexes + block(b"FILEINF2", b"PBUF\0") + trailer


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def kryo_ascii(text):
    return text[:-1].encode() + bytes([ord(text[-1]) | 0x80])


def kryo_text(text):
    return b"\x01" + (kryo_ascii(text) if len(text) > 1 else bytes([0x80 | (len(text) + 1)]) + text.encode())


def kryo_deletes(entries, partition, version):
    """Version 1 is an array of HoodieKey, and version 2 of DeleteRecord, which adds the ordering value."""
    named = []

    def new(name):
        known = name in named
        if not known:
            named.append(name)
        return b"\x01" + varint(named.index(name)) + (b"" if known else kryo_ascii(name)) + b"\x01"

    package = "org.apache.hudi.common.model."
    element = package + ("HoodieKey" if version == 1 else "DeleteRecord")
    out = new(f"[L{element};") + varint(len(entries) + 1)
    for key, ordering in entries:
        out += (new(element) if version == 2 else b"") + new(package + "HoodieKey")
        out += kryo_text(partition) + kryo_text(key)
        if version == 2:
            out += b"\x02\x00" if ordering is None else b"\x09" + datum("long", ordering)
    return out


def avro_deletes(entries, partition):
    """A missing ordering value is int 0, as Spark's delete operation writes it."""
    out = datum("long", len(entries))
    for key, ordering in entries:
        out += datum(["null", "string"], key) + datum(["null", "string"], partition)
        out += datum("long", 2 if ordering is None else 3) + datum("long", ordering or 0)
    return out + b"\x00"


@dataclass
class Deletes:
    """Keys, each with a long ordering value or None, in the layout of the table's version."""

    keys: dict
    header: dict = field(default_factory=dict)

    def encode(self, place):
        version = {3: 1, 4: 2, 5: 2}.get(place.version, 3)
        entries = [(str(key), ordering) for key, ordering in self.keys.items()]
        if version == 3:
            content = avro_deletes(entries, place.partition)
        else:
            content = kryo_deletes(entries, place.partition, version)
        return frame(DELETE, {INSTANT: place.instant, **self.header}, struct.pack(">i", version) + sized(content))


@dataclass
class Rollback:
    """Cancels the earlier blocks of a step."""

    target: int

    def encode(self, place):
        return frame(COMMAND, {INSTANT: place.instant, TARGET: at(self.target), COMMAND_TYPE: "0"}, b"")


@dataclass
class Torn:
    """A block that lacks its last bytes."""

    block: Data
    missing: int

    def encode(self, place):
        return self.block.encode(place)[: -self.missing]
