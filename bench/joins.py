"""Times hops that keep TPC-H queries fresh, beside DuckDB computing each from plain Parquet and writing the result.

A pipeline is running while a step is timed: from the end of the sources' commits until the hop reports its own.
"""

import re
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import duckdb
import pyarrow as pa

import parka
from answers import WrongAnswerError
from harness import Bench, cleared, linked_copy, timed
from report import Target, Verdict
from tpch import QUERIES, TABLES, check_same, generate

ORDERS_AT_SCALE_1 = 1_500_000
CHANGED_ROWS = 1000
WARM_UP_STEPS = 3
DELETED = "_hoodie_is_deleted"
# The names of each query's columns. A star marks those of its key.
COLUMNS = {
    1: "*flag *status quantity price discounted charge mean_quantity mean_price mean_discount items",
    3: "*order_key revenue day priority",
    5: "*nation revenue",
    10: "*customer_key name revenue balance nation address phone comment",
    12: "*mode urgent others",
    18: "name customer_key *order_key day price quantity",
}
# For each table that changes: the unused key that an insert takes, and what an update sets.
CHANGES = {
    "lineitem": (
        "l_linenumber + 7 AS l_linenumber",
        "l_quantity + 1 AS l_quantity, l_extendedprice + 1 AS l_extendedprice, 'MAIL' AS l_shipmode",
    ),
    "orders": (
        "o_orderkey + 8 AS o_orderkey",
        "o_custkey // 2 + 1 AS o_custkey, o_totalprice + 1 AS o_totalprice, '1-URGENT' AS o_orderpriority",
    ),
    "customer": (
        "-c_custkey AS c_custkey",
        "upper(c_name) AS c_name, (c_nationkey + 1) % 25 AS c_nationkey, c_acctbal + 1 AS c_acctbal, "
        "if(c_mktsegment = 'BUILDING', 'MACHINERY', 'BUILDING') AS c_mktsegment",
    ),
}
USED = (*CHANGES, "supplier", "nation", "region")
Change = dict[str, pa.Table]


def query_of(number: int) -> str:
    unordered, names = QUERIES[number - 1].partition(" ORDER BY ")[0], COLUMNS[number].replace("*", "").split()
    return f"SELECT * FROM ({unordered}) AS answer({', '.join(names)})"


@dataclass
class Lake:
    """TPC-H at one scale, as plain Parquet and as merge-on-read tables."""

    folder: Path
    scale: float

    def load(self) -> None:
        generate(self.folder / "input", self.scale, USED)
        for name in USED:
            key = TABLES[name][0].split(", ")
            parka.write_hudi(self.folder / "loaded" / name, self.file(name), "append", key, table_type="mor")

    def file(self, name: str) -> Path:
        return self.folder / "input" / f"{name}.parquet"

    def peer(self, changes: list[Change]) -> duckdb.DuckDBPyConnection:
        """With views of the plain files, after changes that each touch other keys."""
        connection = duckdb.connect()
        for name in USED:
            rows = f"FROM '{self.file(name)}'"
            if changes and name in CHANGES:
                connection.register(f"changed_{name}", pa.concat_tables(change[name] for change in changes))
                rows += f" ANTI JOIN changed_{name} USING ({TABLES[name][0]})"
                rows += f" UNION ALL SELECT * EXCLUDE ({DELETED}) FROM changed_{name} WHERE NOT {DELETED}"
            connection.execute(f"CREATE VIEW {name} AS {rows}")
        return connection

    def _changed(self, name: str, chosen: str) -> pa.Table:
        """As many inserts as updates and deletes, of rows from anywhere in the table."""
        new_key, update = CHANGES[name]
        with duckdb.connect() as connection:
            connection.execute(
                f"CREATE TABLE chosen AS SELECT *, hash({TABLES[name][0]}) AS luck FROM '{self.file(name)}' {chosen}"
            )
            kinds = (f"REPLACE ({new_key}), false", f"REPLACE ({update}), false", ", true")
            parts = (
                f"SELECT * {kind} AS {DELETED} FROM chosen WHERE luck // 2 % 3 = {n}" for n, kind in enumerate(kinds)
            )
            rows = connection.sql(
                f"SELECT * EXCLUDE (luck) FROM ({' UNION ALL '.join(parts)}) ORDER BY luck"
            ).to_arrow_table()
            stored = connection.sql(f"FROM '{self.file(name)}' LIMIT 0").to_arrow_table().schema
        changed: pa.Table = rows.cast(stored.append(pa.field(DELETED, pa.bool_())))
        return changed

    def small_changes(self, count: int) -> list[Change]:
        each = min(-(-CHANGED_ROWS // len(CHANGES)), int(self.scale * ORDERS_AT_SCALE_1 / 10 / count))
        rows = {name: self._changed(name, f"ORDER BY luck LIMIT {each * count}") for name in CHANGES}
        return [{name: rows[name].slice(number * each, each) for name in CHANGES} for number in range(count)]

    def half(self) -> Change:
        return {name: self._changed(name, "WHERE luck % 2 = 0") for name in CHANGES}

    def hop(self, number: int) -> parka.Hop:
        """Over fresh copies of the tables."""
        sql, lake = query_of(number), cleared(self.folder / "lake")
        sources = {
            name: {"table": linked_copy(self.folder / "loaded" / name, lake / name)} for name in USED if name in sql
        }
        key = re.findall(r"\*(\w+)", COLUMNS[number])
        return parka.Hop(
            f"q{number}",
            table=lake / "answer",
            sources=sources,
            sql=sql,
            record_key=key,
            table_type="mor",
            commit_every="1ms",
        )


def apply(hop: parka.Hop, change: Change) -> None:
    for name in change.keys() & hop.inputs.keys():
        parka.HudiTable(hop.inputs[name]["table"]).upsert(change[name])


def check_table(lake: Lake, hop: parka.Hop, changes: list[Change]) -> None:
    with lake.peer(changes) as judge:
        wanted = judge.sql(hop.sql or "").to_arrow_table()
    check_same(int(hop.name[1:]), parka.HudiTable(hop.table).read_snapshot().to_arrow(), wanted)


def time_steps(hop: parka.Hop, changes: list[Change]) -> list[float]:
    """Each change is made while the hop reports the commit before, so that one step takes the whole of it."""
    waiting: Iterator[Change] = iter(changes)
    stop, starts, ends = Event(), [], []

    def on_commit(_name: str, _commit: parka.Commit) -> None:
        ends.append(time.perf_counter())
        if (change := next(waiting, None)) is None:
            stop.set()
        else:
            apply(hop, change)
            starts.append(time.perf_counter())

    parka.Pipeline([hop]).run(stop=stop, on_commit=on_commit)
    return [end - start for start, end in zip(starts, ends[1:], strict=True)]


def time_small_changes(lake: Lake, runs: int) -> dict[int, list[float]]:
    changes, seconds = lake.small_changes(WARM_UP_STEPS + runs), {}
    for number in COLUMNS:
        hop = lake.hop(number)
        seconds[number] = time_steps(hop, changes)
        check_table(lake, hop, changes)
    return seconds


def time_peer(lake: Lake, number: int, runs: int) -> float:
    with lake.peer([]) as peer:
        statement = f"COPY ({query_of(number)}) TO '{lake.folder / 'answer.parquet'}'"
        return statistics.median(timed(peer.execute, statement)[0] for _ in range(runs))


def time_half(lake: Lake, number: int, half: Change) -> tuple[float, float]:
    """The step that takes the change, and a rebuild of the same rows from the same old table."""
    hop = lake.hop(number)
    pipeline = parka.Pipeline([hop])
    pipeline.run(once=True)
    apply(hop, half)
    before = linked_copy(Path(hop.table), lake.folder / "before")

    rebuild_seconds = timed(pipeline.run, True, True)[0]
    linked_copy(before, Path(hop.table))
    step_seconds = timed(pipeline.run, True)[0]
    check_table(lake, hop, [half])
    return step_seconds, rebuild_seconds


def is_idle_without_files(lake: Lake) -> bool:
    """With every data file gone, a run that read one would fail."""
    hop = lake.hop(3)
    parka.Pipeline([hop]).run(once=True)
    timeline = parka.HudiTable(hop.table).timeline()
    for file in [*(lake.folder / "lake").rglob("*.parquet"), *(lake.folder / "lake").rglob("*.log.*")]:
        file.unlink()
    try:
        return parka.Pipeline([hop]).run(once=True) == {} and parka.HudiTable(hop.table).timeline() == timeline
    except parka.ParkaError as error:
        raise WrongAnswerError(f"a run in which nothing had changed failed: {error}") from error


def _mean(seconds: dict[int, float]) -> float:
    return statistics.geometric_mean(seconds.values())


def join_hops(bench: Bench) -> None:
    scale = bench.data.rows / ORDERS_AT_SCALE_1
    large, small = Lake(bench.memory / "joins", scale), Lake(bench.memory / "joins-small", scale / 10)
    large.load()
    steps = time_small_changes(large, bench.runs)
    ours = {number: statistics.median(times[WARM_UP_STEPS:]) for number, times in steps.items()}
    theirs = {number: time_peer(large, number, bench.runs) for number in COLUMNS}
    cleared(large.folder)

    peer, title = "DuckDB, from plain Parquet", f"after {CHANGED_ROWS:,} changed rows at scale {scale:g}"
    for number in COLUMNS:
        bench.add(f"Hop of TPC-H query {number} {title}", ours[number], peer, theirs[number], Target.speedup(1))
    step = f"Hops of six TPC-H queries {title}, geometric mean"
    bench.add(step, _mean(ours), peer, _mean(theirs), Target.speedup(10))
    first = _mean({number: times[0] for number, times in steps.items()})
    bench.add("The same, for the first step after the pipeline started", first, peer, _mean(theirs), None)

    small.load()
    steps = time_small_changes(small, bench.runs)
    smaller = {number: statistics.median(times[WARM_UP_STEPS:]) for number, times in steps.items()}
    bench.add(step, _mean(ours), f"At scale {small.scale:g}", _mean(smaller), Target.within(2))

    half = small.half()
    times = {number: time_half(small, number, half) for number in COLUMNS}
    taken, rebuilt = (_mean({number: pair[side] for number, pair in times.items()}) for side in (0, 1))
    step = f"Hops of six TPC-H queries after half of the rows changed at scale {small.scale:g}, geometric mean"
    bench.add(step, taken, "Their rebuilds", rebuilt, Target.within(1.3))

    is_idle, goal = is_idle_without_files(small), "no data file read, nothing committed"
    bench.report.verdicts.append(
        Verdict("A hop's run in which nothing changed", goal if is_idle else "a commit", goal, is_idle)
    )
    cleared(small.folder)
