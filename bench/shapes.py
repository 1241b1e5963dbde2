"""Tables that the orders do not flatter. Each is a query over a part of the orders, and over their batches."""

from dataclasses import replace
from typing import NamedTuple

from engines import DeltaRs
from harness import COW, MOR, Bench, Read, cleared
from reads import meta_scan
from report import Target
from workload import KEY, ORDERS, Layout, reshaped

KINDS = ("(hash(o_orderkey + {n}) % 1000)::INT", "o_custkey * {n} / 7", "'w' || o_orderkey * {n} % 97")
WIDE = ", ".join(f"{KINDS[n % len(KINDS)].format(n=n)} AS c{n}" for n in range(189))
NESTED = """
    * EXCLUDE (o_orderstatus, o_totalprice, o_comment),
    {'status': o_orderstatus, 'price': {'total': o_totalprice, 'currency': 'USD'}} AS bill,
    string_split(o_comment, ' ') AS words,
    [{'part': o_custkey + n, 'quantity': n} FOR n IN range(o_orderkey % 5)] AS lines
"""
EVERY_COLUMN = """
    * REPLACE (o_custkey + ts AS o_custkey, o_orderdate + ts::INT AS o_orderdate, o_clerk || ts AS o_clerk,
               o_orderpriority || ts AS o_orderpriority, o_shippriority + ts::INT AS o_shippriority)
"""


class Shape(NamedTuple):
    columns: str
    layout: Layout = ORDERS
    one_row_in: int = 3


SHAPES = {
    "random UUID keys": Shape(f"* REPLACE (md5({KEY}::TEXT)::UUID::TEXT AS {KEY})"),
    "composite keys": Shape(
        f"* EXCLUDE ({KEY}), {KEY} // 1000 AS lot, 'n' || {KEY} % 1000 AS item", Layout(("lot", "item", "o_clerk"))
    ),
    "200 columns": Shape(f"*, {WIDE}", one_row_in=20),
    "nested rows": Shape(NESTED),
    "2,000 partitions": Shape("*, o_custkey % 2000 AS shard", Layout(partition="shard")),
    "every column changed": Shape(EVERY_COLUMN),
}


def time_shape(whole: Bench, name: str) -> None:
    shape, faster = SHAPES[name], Target.speedup(1)
    folder = whole.memory / name.replace(" ", "-")
    bench = whole.on(reshaped(whole.data, folder, whole.data.rows // shape.one_row_in, shape.columns, shape.layout))
    cow, mor, delta = replace(COW, layout=shape.layout), replace(MOR, layout=shape.layout), DeltaRs(shape.layout)
    bench.write(f"Load, {name}", cow, None, faster, on_disk=False)
    bench.write(f"COW upsert of 1%, {name}", cow, "uniform", faster, on_disk=False)
    bench.write(f"MOR upsert of 1%, {name}", mor, "uniform", faster, on_disk=False)
    theirs = Read(delta.name, lambda: delta.scan(bench.stored(delta)), bench.wanted())
    bench.compare(f"Scan, {name}", bench.full_scan(cow), theirs, faster, peer=True)
    meta_scan(bench, f"Scan with meta columns, {name}", cow)
    cleared(folder)


def shapes(bench: Bench) -> None:
    for name in SHAPES:
        time_shape(bench, name)
