"""Seeded random changes to a source: each hop's table always equals DuckDB's answer to its SQL."""

import random
from datetime import datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from pipeline_judge import assert_promise
from rowsets import FLAG

import parka
from support import soak_count

COLUMNS = {
    "id": pa.int64(),
    "city": pa.string(),
    "ts": pa.int64(),
    "status": pa.string(),
    "customer": pa.int32(),
    "amount": pa.decimal128(9, 2),
    "placed": pa.timestamp("us", "UTC"),
    "tags": pa.list_(pa.string()),
}
INDEXES = [
    {"hoodie.index.type": "BUCKET", "hoodie.bucket.index.num.buckets": 3},
    {"hoodie.index.type": "SIMPLE"},
]
ROW = "id || '/' || coalesce(city, '')"  # Unique even where an id is in two partitions.

# The strategy, the SQL, and the table's key, partition and ordering fields.
QUERIES = [
    ("row-wise", "SELECT *, amount * 2 AS twice FROM source WHERE status != 'cancelled'", "id", "city", None),
    ("row-wise", "SELECT id AS n, city AS town, -ts AS falling FROM source WHERE amount > 3;", "n", "town", "falling"),
    ("row-wise", f"SELECT {ROW} AS k, status, amount FROM source WHERE customer < 9 -- few", "k", "status", None),
    ("row-wise", f"SELECT {ROW} || status AS k, customer FROM source WHERE status IS NOT NULL", "k", None, None),
    ("row-wise", f"SELECT {ROW} AS k, unnest(tags) AS tag, ts FROM source", ["k", "tag"], None, "ts"),
    ("row-wise", "SELECT status, amount FROM source WHERE customer IS NOT NULL ORDER BY ts", None, None, None),
    (
        "row-wise",
        f"WITH source AS (SELECT {ROW}, placed::DATE, amount FROM source),"
        " big(k, day) AS (FROM source WHERE amount > 1) SELECT * FROM (FROM big) WHERE day > '2025-01-01'",
        "k",
        "day",
        None,
    ),
    (
        "grouped",
        "SELECT customer, count(*) AS n, sum(amount) AS total, max(ts) AS latest FROM source"
        " WHERE customer IS NOT NULL GROUP BY customer",
        "customer",
        None,
        "latest",
    ),
    (
        "grouped",
        "SELECT concat(status, '/', customer) AS k, status, customer, median(ts) AS middle, count(DISTINCT city) AS n"
        " FROM source GROUP BY status, customer HAVING count(*) > 1",
        "k",
        "n",
        None,
    ),
    (
        "grouped",
        "SELECT 'c' || coalesce(customer, -1) AS k, list(id ORDER BY id) AS ids FROM source s GROUP BY s.customer",
        "k",
        None,
        None,
    ),
    (
        "grouped",
        "SELECT placed::DATE AS day, coalesce(city, 'none') AS town, min(amount) AS least FROM source"
        " WHERE status = 'paid' GROUP BY ALL ORDER BY 3",
        "day",
        "town",
        None,
    ),
    (
        "grouped",
        "WITH kept AS (SELECT id % 7 AS slot, unnest(tags) AS tag, amount FROM source),"
        " sums AS (SELECT tag, slot AS s, sum(amount) AS total FROM kept GROUP BY 1, s)"
        " SELECT * FROM sums WHERE total > 4",
        ["tag", "s"],
        None,
        None,
    ),
    ("grouped", "SELECT id % 5 AS id, sum(ts) AS total FROM source GROUP BY id % 5", "id", None, None),
    ("grouped", "SELECT count(*) AS n, sum(amount) AS total FROM source", None, None, None),
    ("grouped", "SELECT status, count(*) AS n FROM source GROUP BY status", None, None, None),
    ("whole", f"SELECT {ROW} AS k, rank() OVER (ORDER BY amount) AS place FROM source", "k", None, None),
    ("incremental", f"SELECT {ROW} AS k FROM source WHERE amount > (SELECT avg(amount) FROM source)", "k", None, None),
    ("whole", f"SELECT {ROW} AS k, status FROM source ORDER BY ts DESC, k LIMIT 5", "k", "status", None),
    ("grouped", "SELECT DISTINCT id % 11 AS slot FROM source", "slot", None, None),
    ("whole", "SELECT coalesce(id % 3, -1) AS k, count(*) AS n FROM source GROUP BY ROLLUP (id % 3)", "k", None, None),
    (
        "incremental",
        "SELECT n, count(*) AS m FROM (SELECT count(*) AS n FROM source GROUP BY city) GROUP BY n",
        "n",
        None,
        None,
    ),
]


class Orders:
    """A source that takes every kind of write and service, and cleans as hard as it may."""

    def __init__(self, folder, rng, table_type, is_keyed):
        self.rng, self.columns, self.clock, self.is_keyed = rng, dict(COLUMNS), 0, is_keyed
        self.is_partitioned, self.next_id = rng.random() < 0.6, 0
        self.options = options = {
            "hoodie.clean.commits.retained": 1,
            "hoodie.write.table.version": rng.choice([6, 8, 9, 9, 9]),
            "hoodie.keep.min.commits": 2,
            "hoodie.keep.max.commits": 4,
            "hoodie.parquet.small.file.limit": rng.choice(["0", "100MB"]),
        }
        options |= rng.choice([{}, {}, *INDEXES]) if is_keyed else {}
        self.has_key_per_partition = not is_keyed or "hoodie.index.type" in options
        layout = "id" if is_keyed else None, rng.choice(["ts", None]) if is_keyed else None
        partition = "city" if self.is_partitioned else None
        schema = pa.schema(self.columns)
        self.table = parka.HudiTable.create(folder, schema, *layout, partition, table_type, options=options)

    def row(self):
        rng = self.rng
        self.next_id += 1
        return {
            "id": rng.randrange(40) if self.is_keyed else self.next_id,
            "city": rng.choice(["oslo", "oslo", "it's lima", None]),
            "ts": self.clock + rng.randrange(4),
            "status": rng.choice(["paid", "paid", "new", "cancelled", None]),
            "customer": rng.choice([None, *range(14)]),
            "amount": rng.choice([None, *(Decimal(n) / 4 for n in range(30))]),
            "placed": datetime(2025, 1, 1) + timedelta(hours=rng.randrange(90)),
            "tags": rng.choice([None, rng.sample("abcd", rng.randrange(3))]),
            "note": rng.choice(["a", None]),
        }

    def rows(self):
        rows = [self.row() for _ in range(self.rng.choice([1, 2, 10, 40]))]
        return pa.Table.from_pylist(rows, pa.schema(self.columns))

    def write(self):
        rows = self.rows()
        if not self.is_keyed:
            return self.table.append(rows)
        return self.table.upsert(rows.append_column(FLAG, [[self.rng.random() < 0.2 for _ in range(len(rows))]]))

    def grow(self):
        self.columns |= self.rng.choice([{"note": pa.string()}, {"customer": pa.int64()}])
        return self.write()

    def change(self):
        rng, table = self.rng, self.table
        rare = [
            self.grow,
            table.compact,
            lambda: "hoodie.bucket.index.num.buckets" in self.options or table.cluster("amount"),
            lambda: table.delete(f"customer = {rng.randrange(14)} OR amount > {rng.randrange(9)}"),
            lambda: table.delete(f"customer = {rng.randrange(14)}"),
            lambda: table.overwrite(self.rows(), self.is_partitioned and self.has_key_per_partition),
        ]
        self.clock += rng.randrange(2)
        (self.write if rng.random() < 0.6 else rng.choice(rare))()


def hop(folder, name, query, rng, source="orders", keys_repeat=False):
    """With `keys_repeat` the source may have an id in two partitions, which a table-wide key would refuse."""
    _, sql, key, partition, ordering = query
    indexes = [{}] if key is None else INDEXES if keys_repeat and key != "k" else [{}, {}, *INDEXES]
    more = {"table_type": rng.choice(["cow", "mor"]), "options": rng.choice(indexes)}
    layout = {"record_key": key, "partition_by": partition, "ordering_fields": ordering}
    return parka.Hop(name, {"table": folder / source}, folder / name, sql=sql, **layout, **more)


@pytest.mark.parametrize("seed", range(soak_count(4, 40)))
def test_each_table_equals_its_sql_after_every_run(tmp_path, seed):
    rng = random.Random(seed)
    orders = Orders(tmp_path / "orders", rng, ["mor", "cow"][seed % 2], is_keyed=seed % 5 != 2)
    queries = [QUERIES[0], *QUERIES[1 + seed % 4 :: 4]]
    hops = [
        hop(tmp_path, f"t{n}", query, rng, keys_repeat=orders.has_key_per_partition) for n, query in enumerate(queries)
    ]
    queries.append(QUERIES[7])
    hops.append(hop(tmp_path, "gold", queries[-1], rng, source="t0", keys_repeat=orders.has_key_per_partition))
    pipeline = parka.Pipeline(hops)
    for _ in range(soak_count(5, 12)):
        for _ in range(rng.choice([0, 1, 1, 1, 2, 7])):
            orders.change()
        pipeline.run(once=True)
        for each in hops:
            assert_promise(each)
    assert [(each.strategy, each.lag) for each in pipeline.status()] == [(query[0], 0) for query in queries]


def paid(rows):
    kept = rows.filter(pc.field("status") == "paid")
    return pa.Table.from_pylist(
        [{"k": f"{row['id']}/{row['city'] or ''}", "customer": row["customer"] or 0} for row in kept.to_pylist()],
        pa.schema({"k": pa.string(), "customer": pa.int64()}),
    )


@pytest.mark.parametrize("seed", range(soak_count(2, 10)))
def test_a_function_gives_what_the_same_sql_does(tmp_path, seed):
    orders = Orders(tmp_path / "orders", random.Random(seed), ["mor", "cow"][seed % 2], is_keyed=True)
    sql = f"SELECT {ROW} AS k, coalesce(customer, 0) AS customer FROM source WHERE status = 'paid'"
    source, layout = {"table": tmp_path / "orders"}, {"record_key": "k", "partition_by": "customer"}
    hops = [
        parka.Hop(f"t{row_wise}", source, tmp_path / f"t{row_wise}", function=paid, row_wise=row_wise, **layout)
        for row_wise in (False, True)
    ]
    for _ in range(8):
        parka.Pipeline(hops).run(once=True)
        for each in hops:
            assert_promise(each, sql)
        orders.change()
