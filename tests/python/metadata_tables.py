"""Small tables with a metadata table, and ways to look at one from outside."""

import re
import shutil
from pathlib import Path

import pyarrow as pa

import parka

STATISTICS = {"hoodie.metadata.index.column.stats.enable": True}
RECORD_INDEX = {"hoodie.metadata.record.index.enable": True, "hoodie.metadata.record.index.min.filegroup.count": 3}
EVERY_INDEX = STATISTICS | RECORD_INDEX
ALL_NAMES = ["files", "column_stats", "partition_stats", "record_index"]
BY_LISTING = {"hoodie.metadata.enable": False}
CITIES = ("lima", "oslo", "pune")


def rides(keys, ts):
    keys = list(keys)
    return pa.table(
        {
            "id": pa.array(keys, pa.int64()),
            "ts": pa.array([ts] * len(keys), pa.int64()),
            "rider": pa.array([f"r{ts:03}" if key % 5 else None for key in keys], pa.string()),
            "city": pa.array([CITIES[key % 3] for key in keys], pa.string()),
        }
    )


def make_table(folder, table_type="cow", options=EVERY_INDEX, **layout):
    layout = {"partition_by": "city"} | layout
    table = parka.HudiTable.create(
        folder, rides([], 0).schema, "id", "ts", table_type=table_type, options=options, **layout
    )
    table.append(rides(range(30), 0))
    return table


def stamps(table, **query):
    return sorted((row["id"], row["ts"]) for row in table.read_snapshot(**query).to_arrow().to_pylist())


def listed(folder):
    found = re.search(r"^hoodie.table.metadata.partitions=(.*)$", properties(folder).read_text(), re.MULTILINE)
    return found[1].split(",") if found and found[1] else []


def properties(folder):
    return Path(folder, ".hoodie/hoodie.properties")


def metadata_files(folder, pattern):
    return sorted(Path(folder, ".hoodie/metadata").glob(pattern))


def plant_unlisted_copy(folder):
    """A base file of an archived instant, which a listing takes for rows and the metadata table knows nothing of."""
    original = max(Path(folder, "oslo").glob("*.parquet"))
    return shutil.copy(original, original.with_name("planted-0_0-0-0_20200101000000000.parquet"))
