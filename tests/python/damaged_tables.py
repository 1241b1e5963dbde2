"""Tables that between them have every kind of file that parka writes, and the ways to damage one."""

import re
from pathlib import Path

import pyarrow as pa
from metadata_tables import EVERY_INDEX
from upkeep import BY_HAND, SHORT_TIMELINE, leave_unfinished

import parka

OPTIONS = BY_HAND | SHORT_TIMELINE | {"hoodie.parquet.page.size": "4KB"}
AVRO_LOGS = {"hoodie.logfile.data.block.format": "avro"}
KEYS = 2600  # So that the footer's filter is one of the large values that a scan skips.


def rides(keys, ts):
    keys = list(keys)
    cities = ["lima" if key < 20 else "oslo" for key in keys]
    riders = [f"r{ts}-{key % 7}" if key % 5 else None for key in keys]
    return pa.table({"id": keys, "ts": [ts] * len(keys), "rider": riders, "city": cities})


def start(folder, table_type, options, cdc=False):
    table = parka.HudiTable.create(folder, rides([1], 0).schema, "id", "ts", "city", table_type, cdc, OPTIONS | options)
    table.append(rides(range(KEYS), 0))
    return table


def change(table, ts):
    table.upsert(rides([ts, 100 * ts, KEYS + ts], ts))
    return table.delete_keys(rides([30 + ts], ts))


def copy_on_write(folder):
    table = start(folder, "cow", EVERY_INDEX, cdc=True)
    change(table, 1)
    since = table.upsert(rides([2, 2000], 2))
    table.clean(1)
    change(table, 3)
    table.archive()
    table.overwrite(rides(range(10), 4), only_partitions=True)
    table.cluster("ts")
    table.savepoint()
    table.hold("reader", table.upsert(rides([5, 500, KEYS + 5], 5)))
    return table, since


def merge_on_read(folder):
    table = start(folder, "mor", {})
    since = change(table, 1)
    table.compact()
    table.archive()
    change(parka.HudiTable(folder, AVRO_LOGS), 2)
    table.archive()
    kept = change(table, 3)
    table.upsert(rides([400], 4))
    table.restore(kept)
    leave_unfinished(folder, table.upsert(rides([500], 5)))
    table.rollback()
    table.compact(logs=True)
    table.compact(schedule_only=True)
    table.upsert(rides([6, 600], 6))
    leave_unfinished(folder, table.upsert(rides([700], 7)))
    return table, since


def version_6(folder):
    table = start(folder, "mor", EVERY_INDEX | {"hoodie.table.version": 6})
    since = change(table, 1)
    table.compact()
    change(table, 2)
    return table, since


def files_by_kind(folder):
    """Files are of a kind if their paths differ only in times, numbers and file ids."""
    kinds = {}
    for path in sorted(path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file()):
        kind = re.sub(r"[0-9a-f]{8}-[0-9a-f-]{27,}|\d[\d_-]*|lima|oslo", "*", str(path))
        kinds.setdefault(kind, []).append(path)
    return kinds


def flip(content, chance):
    """Half the flips go near an end, where the bytes that describe the rest are."""
    near = min(len(content), 1500)
    at = chance.choice([chance.randrange(near), ~chance.randrange(near), *chance.choices(range(len(content)), k=2)])
    flipped = bytearray(content)
    flipped[at] ^= chance.choice([1, 1 << chance.randrange(8), chance.randrange(1, 256)])
    return bytes(flipped), f"byte {at} flipped from {content[at]} to {flipped[at]}"


def cut(content, chance):
    size = chance.choice([0, len(content) - 1, chance.randrange(len(content))])
    return content[:size], f"cut to {size} bytes"


def delete(_content, _chance):
    return None, "deleted"


def put(path, content):
    """As a new file, since the old one may be linked elsewhere. None leaves none."""
    path.unlink(missing_ok=True)
    if content is not None:
        path.write_bytes(content)
