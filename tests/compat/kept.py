"""Writes a small table of each kind, with its answers from a plain model."""

import json
import random
import shutil
import warnings
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pyarrow as pa
import pytest
from postgres_server import Postgres

import parka
from parka import tasks
from payments import payments_table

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
    "mor_record_index_in_small_logs": MOR
    | {"hoodie.index.type": "RECORD_INDEX", "hoodie.metadata.record.index.min.filegroup.count": 1},
    "mor_buckets": MOR | {"hoodie.bucket.index.num.buckets": 2},
    "mor_version_8": MOR | {"hoodie.table.version": 8},
    "mor_version_6": MOR | {"hoodie.table.version": 6, "hoodie.metadata.enable": True},
    "mor_version_6_archived": MOR
    | {"hoodie.table.version": 6, "hoodie.keep.min.commits": 2, "hoodie.keep.max.commits": 3},
}
# With so little, a commit gives a file group of the index several logs.
MEMORY_LIMITS = {"mor_record_index_in_small_logs": 512}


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


def spelt(commit):
    return f"{commit.requested_time}_{commit.completion_time}"


def write_table(folder, options, memory_limit):
    """The answers are each commit, with the ordering value of each key after it."""
    table = parka.HudiTable.create(
        folder / "table", SCHEMA, "id", "ts", "city", options=KEEP_HISTORY | options, memory_limit=memory_limit
    )
    model, history = {}, []

    def note(commit):
        history.append({"commit": spelt(commit), "rows": sorted(model.items())})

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


HOPS = """
[[hop]]
name = "checked"
source = { table = "orders" }
table = "checked"
record_key = "id"
expect = [{ name = "positive", check = "amount > 0", on_failure = "quarantine" }]

[[hop]]
name = "history"
sources = { orders = { table = "orders" }, checked = { table = "checked" }, rates = { file = "rates.csv" } }
sql = "SELECT id, orders.amount AS given, checked.amount * rate AS euros FROM orders JOIN checked USING (id), rates"
table = "history"
record_key = "id"
history = true
"""


def write_hops(folder):
    """They store origins, counts of failures, a file's digest, the time of a history, and a view's definition."""
    (folder / "hops.toml").write_text(HOPS)
    (folder / "rates.csv").write_text("rate\n2\n")
    for amounts in [1, -1], [2, -1]:
        parka.write_hudi(folder / "orders", pa.table({"id": [1, 2], "amount": amounts}), record_key="id")
        parka.Pipeline.load(folder / "hops.toml").run(once=True)
    parka.sql("CREATE MATERIALIZED VIEW total AS SELECT sum(amount) AS amount FROM orders", warehouse=folder)
    return {}


SALES = """
[[hop]]
name = "sales"
sources = { orders = { table = "orders" }, customers = { table = "customers" } }
sql = "SELECT city, sum(amount) AS revenue FROM orders JOIN customers USING (customer) GROUP BY city"
table = "sales"
record_key = "city"
"""


def write_joins(folder):
    """It stores a checkpoint for each source, and the groups of its sums."""
    (folder / "sales.toml").write_text(SALES)
    parka.write_hudi(
        folder / "customers", pa.table({"customer": [7, 8], "city": ["oslo", "rome"]}), record_key="customer"
    )
    for number, customer in enumerate([7, 8, 7]):
        order = pa.table({"id": [number], "customer": [customer], "amount": [10**number]})
        parka.write_hudi(folder / "orders", order, record_key="id")
        parka.Pipeline.load(folder / "sales.toml").run(once=True)
    return {}


def visits(*rows):
    """Each is (id, ts, city)."""
    return pa.Table.from_pylist([dict(zip(["id", "ts", "city"], row, strict=True)) for row in rows])


def deletes(*rows):
    return visits(*rows).append_column("_hoodie_is_deleted", [[True] * len(rows)])


def create_visits(folder, first, options):
    table = parka.HudiTable.create(folder / "table", first.schema, "id", "ts", "city", options=KEEP_HISTORY | options)
    return table, table.upsert(first)


def write_tombstones(folder):
    """Key 1 moves, 2 is deleted, and 3 is deleted before it has a row. After the compaction no log knows of that."""
    table, _ = create_visits(folder, visits((1, 10, "oslo"), (2, 10, "oslo"), (4, 10, "oslo")), MOR)
    table.upsert(deletes((2, 30, "oslo")))
    table.upsert(deletes((3, 30, "lima")))
    moved = table.upsert(visits((1, 20, "lima")))
    table.compact()
    return {"moved": moved.requested_time}


def write_secondary_index(folder):
    """The index has a base file with key 1's old city, and a log that moves it to its new one."""
    table, _ = create_visits(folder, visits((1, 10, "oslo"), (2, 10, "oslo"), (3, 10, "lima")), MOR)
    table.create_index("by_city", "city")
    table.upsert(visits((1, 20, "lima")))
    return {}


def write_partitioned_record_index(folder):
    """Key 1 is in two partitions."""
    options = {"hoodie.index.type": "RECORD_LEVEL_INDEX"}
    table, _ = create_visits(folder, visits((1, 10, "oslo"), (1, 10, "são-paulo")), options)
    table.build_index("bloom_filters")
    table.upsert(visits((2, 10, "lima")))
    return {}


def write_overlap(folder):
    """In version 6, key 1's write begins first and completes last."""
    table, _ = create_visits(folder, visits((1, 10, "oslo"), (2, 10, "lima")), {"hoodie.table.version": 6})
    update, worker, fast = visits((1, 20, "oslo")), tasks.Worker(threads=1), []

    def run(listed):
        if not fast and any(instant.state == "inflight" for instant in table.timeline()):
            fast.append(table.upsert(visits((2, 20, "lima"))))
        return [worker.run(task, None if task.part is None else update) for task in listed]

    slow = tasks.write_hudi(folder / "table", update.schema, 1, tasks.Executor(run, workers=1))
    return {"slow": spelt(slow), "fast": spelt(*fast)}


def write_non_blocking(folder):
    """Key 1 is in two logs that overlap, and the later loses. Key 2 has a partial log. All three are folded."""
    options = {
        "hoodie.bucket.index.num.buckets": 1,
        "hoodie.write.concurrency.mode": "NON_BLOCKING_CONCURRENCY_CONTROL",
    }
    table = parka.HudiTable.create(folder / "table", SCHEMA, "id", "ts", options=KEEP_HISTORY | MOR | options)
    table.append(rides([1, 2], 10))
    passed = []

    def batches():
        yield from rides([1], 20).to_batches()
        passed.append(table.upsert(rides([1], 30)))

    parka.HudiTable(folder / "table").upsert(pa.RecordBatchReader.from_batches(SCHEMA, batches()))
    table.upsert(rides([2], 40).select(["id", "fare"]), partial=True)
    table.compact(logs=True)
    return {"passed": spelt(*passed)}


def write_erased(folder):
    """Key 2 is erased. Key 3's tombstone was in one file with its own."""
    table, before = create_visits(folder, visits((1, 10, "oslo"), (3, 10, "lima")), MOR)
    table.upsert(deletes((2, 5, "rome"), (3, 30, "lima"), (4, 30, "lima")))
    ended = table.upsert(visits((2, 10, "rome"), (5, 10, "rome")))
    table.erase("id IN (2, 4)")
    return {"before": spelt(before), "ended": spelt(ended)}


def write_inferred(folder):
    """Only the column `Fixed` has a declared type. `Soon` has no type yet."""
    (folder / "first.csv").write_text("Order ID,Größe,a b,a-b,Soon,Fixed\n1,10,x,y,,5\n")
    declared = {"column-types": "Fixed:int64"}
    parka.write_hudi(
        folder / "table", folder / "first.csv", record_key="Order ID", file_options=declared, options=KEEP_HISTORY
    )
    return {}


# The last is too long for a folder's name.
PLACES = ["a/b", "..", "50%2F", "é" * 200]
TYPED = pa.schema(
    {"token": pa.uuid(), "raw": pa.binary(), "big": pa.uint64(), "wait": pa.duration("us"), "place": pa.string()}
)


def typed_rows():
    return [
        {
            "token": UUID(int=0xABCDEF << 100 | number),
            "raw": bytes([number, 0, 0xFF]),
            "big": 2**64 - 1 - number,
            "wait": timedelta(seconds=90 * number, microseconds=-1),
            "place": place,
        }
        for number, place in enumerate(PLACES)
    ]


def write_types(folder):
    """Every column but the partition's is a part of the key. The rows are exported too."""
    rows = pa.Table.from_pylist(typed_rows(), TYPED)
    parka.write_hudi(folder / "table", rows, record_key=TYPED.names[:-1], partition_by="place", options=KEEP_HISTORY)
    parka.export(parka.HudiTable(folder / "table").read_snapshot(), folder / "export.parquet")
    return {}


def land(path, *lines):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in ["id,n", *lines]))


def ingest(folder, source, **settings):
    return parka.ingest(folder / "table", folder=folder / source, on_error="quarantine", **settings)


def write_ingest(folder):
    """Two folders feed a table with no key, where a repeat would show."""
    land(folder / "first/a.csv", "1,1")
    ingest(folder, "first", once=True, options=KEEP_HISTORY)
    land(folder / "first/b.csv", "2,2", "3,free", "4,ten")
    land(folder / "first/gone.csv", "5,5")
    ingest(folder, "first", once=True)
    land(folder / "second/a.csv", "6,6")
    ingest(folder, "second", once=True)

    # Neither change makes a commit, so only the file `observed` has them.
    (folder / "first/a.csv").rename(folder / "first/renamed.csv")
    (folder / "first/gone.csv").unlink()
    ingest(folder, "first", once=True)

    # The retry commits row 3, and is cut short before it can take that record out of the quarantine.
    obstacle = folder / "table_quarantine/.hoodie/.heartbeat"
    shutil.rmtree(obstacle, ignore_errors=True)
    obstacle.touch()
    with pytest.raises(parka.ParkaError, match="the quarantine table"):
        ingest(folder, "first", retry_quarantine=True, file_options={"null": "free"})
    obstacle.unlink()
    return {}


def write_published(folder):
    """Both views have log rows and dead positions."""
    table, _ = create_visits(folder, visits(*[(key, 10, "oslo") for key in range(1, 5)]), MOR)
    table.publish(["iceberg", "delta"])
    table.upsert(visits((1, 20, "oslo"), (2, 20, "oslo")))
    table.upsert(deletes((2, 30, "oslo")))
    return {}


def write_codecs(folder):
    """The base file and the log have Huffman-coded zstd in some columns, and Snappy in the others."""
    first = payments_table(range(800), 1)
    table = parka.HudiTable.create(folder / "table", first.schema, "id", "ts", options=KEEP_HISTORY | MOR)
    table.upsert(first)
    table.upsert(payments_table(range(200), 2))
    return {}


def write_mirror(folder):
    """A keyed table with a log and a column that became text, a table with no key, their changelogs, one skipped."""
    with Postgres() as server:
        server.run("""
            CREATE TYPE mood AS ENUM ('calm', 'glad');
            CREATE TABLE orders (id int PRIMARY KEY, amount numeric(9,2), due date, mood mood, secret text);
            CREATE TABLE clicks (page text); ALTER TABLE clicks REPLICA IDENTITY FULL;
            CREATE TABLE notes (body text);
            INSERT INTO orders VALUES (1, 1.5, 'infinity', 'calm', 'x'), (2, 2.5, '2024-01-02', 'calm', 'y');
            INSERT INTO clicks VALUES ('a'), ('a'), ('b');""")
        settings = {"once": True, "options": KEEP_HISTORY}
        parka.mirror(server.uri(), folder / "lake", exclude="orders.secret", changelog=True, **settings)
        server.run("UPDATE orders SET mood = 'glad' WHERE id = 2; UPDATE clicks SET page = 'c' WHERE page = 'b'")
        parka.mirror(server.uri(), folder / "lake", **settings)
    return {}


def write_closed(folder):
    """Two archived overwrites. The first one's file groups are cleaned and retired, and the second's are kept."""
    options = KEEP_HISTORY | {"hoodie.keep.min.commits": 2, "hoodie.keep.max.commits": 3}
    table = parka.HudiTable.create(folder / "table", SCHEMA, "id", "ts", "city", options=options)
    table.append(rides(range(4), 100))
    kept = table.overwrite(rides(range(4, 8), 200))
    table.overwrite(rides([8, 9], 300))
    for ts in range(301, 306):
        table.upsert(rides([8], ts))
    table.clean(retain_commits=6)
    return {"kept": spelt(kept)}


def write_moved(folder):
    """It began in version 6 and is there again, as copy on write. Its history has logs of both kinds."""
    options = MOR | {"hoodie.table.version": 6, "hoodie.keep.min.commits": 3, "hoodie.keep.max.commits": 4}
    table, first = create_visits(folder, visits((1, 10, "oslo"), (2, 10, "lima")), options)
    commits = [first]
    for version in 9, 6:
        for _ in range(3):
            commits.append(table.upsert(visits((1, 10 + len(commits), "oslo"))))
        table.set_version(version)
    table.set_type("cow")
    return {"commits": list(map(spelt, commits))}


def write_altered(folder):
    """The column `b` was called `a`, whose name a new column has. The first base file and log have the old names."""
    first = visits((1, 10, "oslo"), (2, 10, "oslo")).append_column("a", [[1, 2]]).append_column("gone", [["x", "y"]])
    table, _ = create_visits(folder, first, MOR | STATISTICS)
    before = table.upsert(first.slice(1))
    table.rename_column("a", "b")
    table.set_column_type("b", "string")
    table.drop_column("gone")
    table.add_column("a", "int64", comment="new")
    table.upsert(visits((3, 10, "oslo")).append_column("b", [["3"]]).append_column("a", [[30]]))
    return {"before": spelt(before)}


def write_constrained(folder):
    """A table that has replaced one with another layout, with a vector, a CHECK and a NOT NULL."""
    vectors = pa.array([[0.5, 1], None], pa.list_(pa.float32(), 2))
    rows = pa.table({"id": [1, 2], "fare": [5, 7], "embedding": vectors})
    parka.write_hudi(folder / "table", rows, mode="append")
    with warnings.catch_warnings(action="ignore"):
        parka.replace_hudi(folder / "table", rows, "id", options={"parka.constraint.paid": "fare > 0"})
    parka.HudiTable(folder / "table").set_not_null("fare")
    return {}


# Each of these has a test of its own.
CASES = {
    "pipeline": write_pipeline,
    "hops": write_hops,
    "joins": write_joins,
    "tombstones": write_tombstones,
    "secondary_index": write_secondary_index,
    "partitioned_record_index": write_partitioned_record_index,
    "overlap_version_6": write_overlap,
    "moved": write_moved,
    "non_blocking": write_non_blocking,
    "erased": write_erased,
    "inferred": write_inferred,
    "types": write_types,
    "ingest": write_ingest,
    "published": write_published,
    "codecs": write_codecs,
    "mirror": write_mirror,
    "closed": write_closed,
    "altered": write_altered,
    "constrained": write_constrained,
}


def write(kind, folder):
    answers = CASES[kind](folder) if kind in CASES else write_table(folder, KINDS[kind], MEMORY_LIMITS.get(kind))
    (folder / "answers.json").write_text(json.dumps(answers))
