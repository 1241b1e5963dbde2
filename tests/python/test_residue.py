"""A newly written base file holds nothing of the rows that were deleted or replaced."""

import base64
import random
import re
import shutil
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from metadata_tables import STATISTICS

import parka
from support import ROOT, soak_count

FILTER, LEAST_KEY, GREATEST_KEY = b"org.apache.hudi.bloomfilter", b"hoodie_min_record_key", b"hoodie_max_record_key"
SCHEMA = pa.schema(
    {
        "key": pa.string(),
        "label": pa.string(),
        "essay": pa.string(),
        "number": pa.int64(),
        "digest": pa.binary(16),
        "tags": pa.list_(pa.string()),
        "home": pa.struct({"city": pa.string(), "notes": pa.map_(pa.string(), pa.string())}),
    }
)


def take_varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def take_struct(data, at):
    """The integer fields of a page header, which is in Thrift's compact protocol, and where it ends."""
    fields, number = {}, 0
    while head := data[at]:
        number, kind, at = number + (head >> 4), head & 15, at + 1
        if kind == 12:
            _, at = take_struct(data, at)
        elif kind > 2:
            value, at = take_varint(data, at)
            fields[number], at = value >> 1, at + (value if kind == 8 else 0)
    return fields, at + 1


def every_byte(path):
    """The file as stored, and then each of its pages decompressed."""
    data, footer = Path(path).read_bytes(), pq.read_metadata(path)
    parts = [data]
    for group in map(footer.row_group, range(footer.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            at = chunk.dictionary_page_offset or chunk.data_page_offset
            end = at + chunk.total_compressed_size
            while at < end:
                header, at = take_struct(data, at)
                parts.append(pa.Codec(chunk.compression).decompress(data[at : at + header[3]], header[2], asbytes=True))
                at += header[3]
    return b"".join(parts)


def base_file(folder):
    (file_slice,) = parka.HudiTable(folder).file_slices()
    return folder / file_slice.base_file


def bits_set(path):
    return int.from_bytes(base64.b64decode(pq.read_metadata(path).metadata[FILTER])[13:], "little")


class Rows:
    """Rows with a few common values, and here and there a secret: a value that no other row has."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.secrets = {}

    def secret(self, key, size):
        value = self.chance.randbytes(size)
        self.secrets[key].append(value)
        return value

    def text(self, key, rare, padding=""):
        if not rare or self.chance.random() < 0.3:
            return self.chance.choice(["n", "o", "p"]) + padding
        # The first letter makes it a page's bound, which is cut if it is long.
        self.secrets[key].append(word := self.chance.randbytes(8).hex().encode())
        return self.chance.choice("amz") + word.decode() + padding

    def make(self, key, rare):
        self.secrets[key] = []
        return {
            "key": key,
            "label": None if self.chance.random() < 0.1 else self.text(key, rare),
            "essay": self.text(key, rare, "." * 70) + str(self.chance.random()),
            "number": int.from_bytes(self.secret(key, 8), "little", signed=True) if rare else self.chance.randrange(3),
            "digest": self.secret(key, 16) if rare else bytes(16),
            "tags": [self.text(key, rare) for _ in range(self.chance.randrange(3))],
            "home": {"city": self.text(key, rare), "notes": [(self.text(key, rare), self.text(key, rare))]},
        }


@pytest.mark.parametrize("seed", range(soak_count(4, 100)))
def test_no_value_of_a_lost_row_is_in_the_new_file(tmp_path, seed):
    rows, table_type = Rows(seed), ("cow", "mor")[seed % 2]
    chance = rows.chance
    keys = sorted(chance.randbytes(10).hex() for _ in range(20_000 if seed % 4 == 0 else 1500))
    rare = [keys[0], keys[-1], *chance.sample(keys[1:-1], 40)]
    model = {key: rows.make(key, key in rare) for key in keys}
    parka.write_hudi(
        tmp_path, pa.Table.from_pylist(list(model.values()), SCHEMA), record_key="key", table_type=table_type
    )
    table = parka.HudiTable(tmp_path)

    lost = []
    for _ in range(3):
        deleted, replaced = [rare.pop(0), *(rare.pop() for _ in range(4))], chance.sample(rare, 5)
        lost += [secret for key in deleted + replaced for secret in rows.secrets[key]] + [
            key.encode() for key in deleted
        ]
        changed = [rows.make(key, chance.random() < 0.5) for key in replaced]
        table.upsert(pa.Table.from_pylist(changed, SCHEMA))
        table.delete_keys(deleted)
        table.compact()
        model = {key: row for key, row in model.items() if key not in deleted} | {row["key"]: row for row in changed}

        stored = every_byte(base_file(tmp_path))
        assert [secret for secret in lost if secret in stored] == []
        assert all(secret in stored for key in rare for secret in rows.secrets[key] if len(secret) > 8)

    # Pages that were copied and pages that were coded again now share one dictionary.
    path, wanted = base_file(tmp_path), pa.Table.from_pylist(list(model.values()), SCHEMA)
    assert pq.read_table(path, columns=SCHEMA.names).cast(SCHEMA) == wanted
    assert pq.read_table(path, read_dictionary=["label"])["label"].to_pylist() == wanted["label"].to_pylist()
    for name in ("label", "number", "tags"):
        assert pl.read_parquet(path, columns=[name])[name].to_list() == wanted[name].to_pylist()
        assert [
            value for (value,) in duckdb.execute(f"SELECT {name} FROM read_parquet(?)", [str(path)]).fetchall()
        ] == (wanted[name].to_pylist())


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_the_filter_and_key_range_are_those_of_the_rows_that_remain(tmp_path, table_type):
    def load(name, keys):
        parka.write_hudi(tmp_path / name, pa.table({"key": keys}), record_key="key", table_type=table_type)
        return tmp_path / name

    keys = [f"{number:06}" for number in range(300_000)]
    shrunk = load("shrunk", pa.chunked_array([keys[:150_000], keys[150_000:]]))
    assert pq.read_metadata(base_file(shrunk)).num_row_groups > 1
    table = parka.HudiTable(shrunk)
    table.delete_keys(keys[:100])
    table.compact()

    assert bits_set(base_file(shrunk)) == bits_set(base_file(load("fresh", keys[100:])))
    footer = pq.read_metadata(base_file(shrunk)).metadata
    assert (footer[LEAST_KEY], footer[GREATEST_KEY]) == (b"000100", b"299999")


def test_what_an_earlier_release_left_behind_goes_at_the_next_write(tmp_path):
    """0.1.0 wrote this table, and deleted from it the row that had all the secrets."""
    shutil.unpack_archive(ROOT / "tests/data/residue_0.1.0.tar.gz", tmp_path, filter="data")
    table = parka.HudiTable(tmp_path)
    secrets = [b"zz-secret-key", b"secret-label", b"secret-tag", b"zz-secret-essay"]
    assert all(secret in every_byte(base_file(tmp_path)) for secret in secrets)

    before = table.read_snapshot().to_arrow()
    table.upsert(before.slice(0, 1))
    assert b"secret" not in every_byte(base_file(tmp_path))
    assert table.read_snapshot().to_arrow() == before


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_a_partitions_statistics_forget_a_value_whose_files_were_cleaned(tmp_path, table_type):
    def rows(*labels):
        return pa.table({"key": range(len(labels)), "city": ["oslo"] * len(labels), "label": labels})

    def partitions_read(condition):
        return int(re.search(r"partitions: (\d+) read", table.read_snapshot(filter=condition).explain())[1])

    layout = {"record_key": "key", "partition_by": "city", "table_type": table_type}
    parka.write_hudi(tmp_path, rows("a", "b", "secret"), **layout, options=STATISTICS)
    table = parka.HudiTable(tmp_path)
    table.delete_keys([2])
    for label in "cd":
        table.compact()
        table.upsert(rows("a", label))
    table.compact()
    table.clean(retain_commits=1)
    assert partitions_read("label = 'secret'") == 1

    table.archive()
    assert [partitions_read(f"label = '{label}'") for label in ("secret", "a", "d")] == [0, 1, 1]
