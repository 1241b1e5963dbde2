"""Times a pipeline's hops after a change to their source, beside their rebuilds. DuckDB checks each table."""

import shutil
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import parka
from answers import WrongAnswerError, check, checksum
from harness import MOR, Bench, linked_copy
from report import Target
from workload import KEY, ORDERING, PARTITION, save

SILVER = "SELECT *, o_totalprice * 1.08 AS price_usd FROM source WHERE o_orderstatus != 'P'"
GOLD = """
    SELECT o_custkey, count(*) AS orders, sum(o_totalprice) AS revenue, max(o_orderdate) AS latest
    FROM source GROUP BY o_custkey"""


class Timings(NamedTuple):
    step_seconds: float
    rebuild_seconds: float
    commits: list[parka.Commit]


def _timed_run(hop: parka.Hop, rebuild: bool) -> tuple[float, parka.Commit]:
    """From a new pipeline, so that opening the tables and analyzing the SQL count."""
    start = time.perf_counter()
    commit = parka.Pipeline([hop]).run(once=True, rebuild=rebuild)[hop.name]
    seconds = time.perf_counter() - start
    with duckdb.connect() as judge:
        judge.register("source", parka.HudiTable(hop.source["table"]).read_snapshot())
        wanted = checksum(judge.sql(hop.sql or "").to_arrow_table())
    check(f"the hop {hop.name}", checksum(parka.HudiTable(hop.table).read_snapshot().to_arrow()), wanted)
    return seconds, commit


def _time_hop(bench: Bench, hop: parka.Hop, change: Callable[[int], Path]) -> Timings:
    """Each change is taken in one step, and then by a rebuild."""
    source = Path(hop.source["table"])
    linked_copy(bench.stored(MOR), source)
    parka.Pipeline([hop]).run(once=True)
    steps, rebuilds = [], []
    for number in range(bench.runs):
        MOR.upsert(source, change(number))
        steps.append(_timed_run(hop, rebuild=False))
        rebuilds.append(_timed_run(hop, rebuild=True))
        parka.HudiTable(hop.table).clean(retain_commits=1)
    shutil.rmtree(source)
    shutil.rmtree(hop.table)
    step_seconds, rebuild_seconds = (statistics.median(seconds for seconds, _ in side) for side in (steps, rebuilds))
    return Timings(step_seconds, rebuild_seconds, [commit for _, commit in steps])


def silver(bench: Bench) -> None:
    data, folder = bench.data, bench.memory
    source, table = {"table": folder / "hop-source"}, folder / "hop-silver"
    hop = parka.Hop("silver", source, table, sql=SILVER, record_key=KEY, partition_by=PARTITION, table_type="mor")
    took = _time_hop(bench, hop, lambda number: data.batch("uniform", number))
    step = "Row-wise hop into MOR after a 1% change"
    bench.add(step, took.step_seconds, "Its rebuild", took.rebuild_seconds, Target.speedup(5))


def gold(bench: Bench) -> None:
    orders, folder = pq.read_table(bench.data.load), bench.memory
    customers = pc.unique(orders["o_custkey"])
    touched = max(len(customers) // 100, 1)

    def change(number: int) -> Path:
        """A new price for one order of each of some customers. Both are anywhere in the table."""
        rng, file = np.random.default_rng(number), folder / "hop-change.parquet"
        chosen = customers.take(rng.choice(len(customers), touched, replace=False))
        theirs = orders.filter(pc.is_in(orders["o_custkey"], chosen))
        theirs = theirs.take(rng.permutation(len(theirs)))
        rows = theirs.take(np.unique(theirs["o_custkey"].to_numpy(), return_index=True)[1])
        news = {"o_totalprice": orders["o_totalprice"][:touched], ORDERING: pa.array(np.full(touched, number + 1))}
        save(pa.table({name: news.get(name, rows[name]) for name in rows.column_names}), file)
        return file

    hop = parka.Hop("gold", {"table": folder / "hop-source"}, folder / "hop-gold", sql=GOLD, record_key="o_custkey")
    took = _time_hop(bench, hop, change)
    for commit in took.commits:
        if (commit.num_inserts, commit.num_updates, commit.num_deletes) != (0, touched, 0):
            raise WrongAnswerError(f"a change to {touched} groups made {commit}")
    step = f"GROUP BY hop that writes {touched:,} of {len(customers):,} groups"
    bench.add(step, took.step_seconds, "Its rebuild", took.rebuild_seconds, Target.speedup(2))
