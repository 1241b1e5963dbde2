"""Writes a small table of each kind, with its answers from a plain model."""

import json
import random
from datetime import date
from decimal import Decimal
from pathlib import Path

import pyarrow as pa

import parka

FOLDER = Path(__file__).with_name("tables")
SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "ts": pa.int64(),
        "city": pa.string(),
        "fare": pa.decimal128(9, 2),
        "day": pa.date32(),
        "stops": pa.list_(pa.struct({"name": pa.string(), "km": pa.float64()})),
    }
)
CITIES = ["oslo", "são paulo"]
MOR = {"hoodie.table.type": "MERGE_ON_READ"}
STATISTICS = {"hoodie.metadata.index.column.stats.enable": True}
# Whenever the tests run, no age makes a write clean the history.
KEEP_HISTORY = {"hoodie.clean.commits.retained": 100}
KINDS = {
    "cow": {},
    "cow_cdc": {"hoodie.table.cdc.enabled": True, "hoodie.parquet.compression.codec": "zstd"},
    "mor_parquet_logs": MOR,
    "mor_avro_logs": MOR | {"hoodie.logfile.data.block.format": "avro"},
    "mor_archived": MOR | {"hoodie.keep.min.commits": 2, "hoodie.keep.max.commits": 3},
    "mor_record_index": MOR
    | STATISTICS
    | {
        "hoodie.index.type": "RECORD_INDEX",
        "hoodie.metadata.record.index.min.filegroup.count": 2,
        "hoodie.metadata.compact.max.delta.commits": 4,
    },
    "mor_buckets": MOR | {"hoodie.bucket.index.num.buckets": 2},
    "mor_version_8": MOR | {"hoodie.table.version": 8},
    "mor_version_6": MOR | {"hoodie.table.version": 6, "hoodie.metadata.enable": True},
}


def ride(key, ts):
    """Every column follows from these two, so the answers need hold no more."""
    draw = random.Random(f"{key} {ts}").random
    return {
        "id": key,
        "ts": ts,
        "city": CITIES[key % 2],
        "fare": None if key % 7 == 0 else Decimal(int(draw() * 10_000)) / 100,
        "day": date(2025, 2, 1 + key % 28),
        "stops": [{"name": f"stop {number}", "km": draw()} for number in range(key % 3)],
    }


def rides(keys, ts):
    return pa.Table.from_pylist([ride(key, ts) for key in keys], SCHEMA)


def write_table(folder, options):
    """The answers are each commit, with the ordering value of each key after it."""
    table = parka.HudiTable.create(folder / "table", SCHEMA, "id", "ts", "city", options=KEEP_HISTORY | options)
    model, history = {}, []

    def note(commit):
        history.append({"commit": f"{commit.requested_time}_{commit.completion_time}", "rows": sorted(model.items())})

    def upsert(keys, ts):
        model.update({key: max(ts, model.get(key, ts)) for key in keys})
        note(table.upsert(rides(keys, ts)))

    def delete(keys):
        for key in keys:
            del model[key]
        note(table.delete_keys(keys))

    upsert(range(20), 100)
    upsert(range(15, 24), 200)
    delete([3, 16])
    table.compact()
    compacted = len(history) - 1
    # From here no key is new, so the base files of a merge-on-read table stay as they are.
    upsert([0, 1, 15], 150)
    delete([4, 21])
    upsert([1, 2], 300)
    table.hold("reader", history[1]["commit"])
    table.savepoint()
    return {"history": history, "base_files_at": compacted if MOR.items() <= options.items() else len(history) - 1}


PIPELINE = """
[[hop]]
name = "bronze"
source = { folder = "landing" }
table = "bronze"
on_error = "quarantine"

[[hop]]
name = "gold"
source = { table = "bronze" }
sql = "SELECT customer, max(amount) AS most, count(*) AS orders FROM source GROUP BY customer"
table = "gold"
table_type = "mor"
record_key = "customer"
"""


def write_pipeline(folder):
    """It stores checkpoints, a hold, ingested names and a quarantine. Bronze has no key, so repeats would show."""
    (folder / "orders.toml").write_text(PIPELINE)
    (folder / "landing").mkdir()
    days = [[("ann", 10), ("bob", 30)], [("ann", 15), ("cy", "ten")]]
    for number, orders in enumerate(days):
        lines = "".join(f"{customer},{amount}\n" for customer, amount in orders)
        (folder / f"landing/{number}.csv").write_text(f"customer,amount\n{lines}")
        parka.Pipeline.load(folder / "orders.toml").run(once=True)
    return {"orders": [order for orders in days for order in orders if order[1] != "ten"], "bad_records": ["cy,ten"]}


def write(kind, folder):
    answers = write_pipeline(folder) if kind == "pipeline" else write_table(folder, KINDS[kind])
    (folder / "answers.json").write_text(json.dumps(answers))
