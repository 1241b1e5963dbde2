"""What the tests of hops' outputs share."""

import random
import signal
import subprocess
import time

import pyarrow as pa
from processes import read_line, started

import parka

ORDERS = pa.schema({"id": pa.int64(), "city": pa.string(), "amount": pa.int64()})


def orders(*rows):
    return pa.Table.from_pylist([dict(zip(ORDERS.names, row, strict=True)) for row in rows], ORDERS)


def new_orders(*rows, name="orders", **settings):
    table = parka.HudiTable.create(name, ORDERS, "id", **settings)
    if rows:
        table.append(orders(*rows))
    return table


def hop(name, sql=None, record_key="id", **more):
    """Reads `orders`, unless it is given `reads`: the names of tables, or of files."""
    reads = more.pop("reads", None)
    if reads is None:
        return parka.Hop(name, {"table": "orders"}, name, sql=sql, record_key=record_key, **more)
    sources = {
        each.rpartition("/")[2].removesuffix(".csv"): {"file" if ".csv" in each else "table": each} for each in reads
    }
    return parka.Hop(name, table=name, sources=sources, sql=sql, record_key=record_key, **more)


def run(*hops, **options):
    return parka.Pipeline(hops).run(once=True, **options)


def counts(commit):
    return commit.num_inserts, commit.num_updates, commit.num_deletes


def read(name, *columns):
    rows = parka.HudiTable(name).read_snapshot(columns=columns or None).to_arrow().to_pylist()
    return sorted((tuple(row.values()) for row in rows), key=repr)


def change_at_random(table, rng):
    if rng.random() < 0.25:
        return table.delete_keys(rng.sample(range(12), 3))
    cities = ["oslo", "rome", "lima", None]
    return table.upsert(orders(*((id, rng.choice(cities), rng.randrange(-3, 6)) for id in rng.sample(range(12), 4))))


def kill_after_a_commit(cli, file, rng: random.Random):
    with started(cli, "pipeline", "run", file, "--once", stderr=subprocess.PIPE) as process:
        while (line := read_line(process.stderr)) and b"committed" not in line:
            assert b"error" not in line, line
        time.sleep(rng.random() * 0.1)
        process.send_signal(signal.SIGKILL)
        process.wait()
