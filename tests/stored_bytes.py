"""Searches every file under a folder, and whatever is compressed in it, without parka's help."""

import zlib
from pathlib import Path

import pyarrow as pa

SNAPPY, GZIP, ZSTD = 1, 2, 6
GZIP_MAGIC = b"\x1f\x8b\x08"


class Thrift:
    """Reads the compact protocol. A struct is a dictionary by field id."""

    def __init__(self, data, at):
        self.data, self.at = data, at

    def byte(self):
        self.at += 1
        return self.data[self.at - 1]

    def varint(self):
        value, shift = 0, 0
        while (byte := self.byte()) & 0x80:
            value, shift = value | (byte & 0x7F) << shift, shift + 7
        return value | byte << shift

    def integer(self):
        value = self.varint()
        return (value >> 1) ^ -(value & 1)

    def value(self, kind):
        if kind in (1, 2, 3):
            return self.byte()
        if kind in (4, 5, 6):
            return self.integer()
        if kind in (7, 8):
            size = 8 if kind == 7 else self.varint()
            self.at += size
            return self.data[self.at - size : self.at]
        if kind in (9, 10):
            head = self.byte()
            return [self.value(head & 15) for _ in range(self.varint() if head >> 4 == 15 else head >> 4)]
        assert kind == 12
        fields, number = {}, 0
        while head := self.byte():
            number = number + (head >> 4) if head >> 4 else self.integer()
            fields[number] = head & 15 == 1 if head & 15 in (1, 2) else self.value(head & 15)
        return fields


def pages(parquet):
    """Dictionaries too, whose unused entries no reader would show."""
    footer = Thrift(parquet, len(parquet) - 8 - int.from_bytes(parquet[-8:-4], "little")).value(12)
    for chunk in (column[3] for group in footer.get(4, []) for column in group[1]):
        start = min(offset for offset in (chunk[9], chunk.get(11)) if offset)
        reader = Thrift(parquet, start)
        while reader.at < start + chunk[7]:
            header = reader.value(12)
            levels = header[8][5] + header[8][6] if 8 in header else 0
            body = parquet[reader.at + levels : reader.at + header[3]]
            reader.at += header[3]
            if chunk[4] and header.get(8, {}).get(7, True):
                codec = {SNAPPY: "snappy", GZIP: "gzip", ZSTD: "zstd"}[chunk[4]]
                body = pa.decompress(body, header[2] - levels, codec, asbytes=True)
            yield body


def log_contents(log):
    at = 0
    while at < len(log):
        end = at + 14 + int.from_bytes(log[at + 6 : at + 14], "big")
        entries, at = int.from_bytes(log[at + 22 : at + 26], "big"), at + 26
        for _ in range(entries):
            at += 8 + int.from_bytes(log[at + 4 : at + 8], "big")
        yield log[at + 8 : at + 8 + int.from_bytes(log[at : at + 8], "big")]
        at = end


def gzip_members(data):
    """The blocks of an HFile are such members."""
    at = -1
    while (at := data.find(GZIP_MAGIC, at + 1)) >= 0:
        try:
            yield zlib.decompressobj(31).decompress(data[at:])
        except zlib.error:
            continue


def unpacked(data):
    yield data
    yield from gzip_members(data)
    if data[:4] == data[-4:] == b"PAR1":
        yield from pages(data)
    elif data.startswith(b"#HUDI#"):
        for content in log_contents(data):
            yield from unpacked(content)


def files_holding(folder, *secrets):
    """The files that have any of the texts, by their path from the folder."""
    files = (path for path in sorted(Path(folder).rglob("*")) if path.is_file())
    return [
        str(path.relative_to(folder))
        for path in files
        if any(secret.encode() in part for part in unpacked(path.read_bytes()) for secret in secrets)
    ]
