"""Lookups and small upserts among random UUID keys, with the record index. At scale 4 the table has 20,000,000 rows."""

import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

import parka
from answers import WrongAnswerError
from engines import DeltaRs
from harness import DELTA, Bench, cleared, linked_copy, size_bytes, timed
from report import Target
from workload import Layout

LAYOUT = Layout(("id",), "region")
BATCH_ROWS = 1000
UPSERTS_PER_RUN = 3

# What each engine imports, and then how it gets `rows` from `table` and `key`.
LOOKUPS = {
    "parka": ("import parka", "rows = parka.HudiTable(table).lookup(key).to_arrow()"),
    DELTA.name: (
        "from deltalake import DeltaTable, QueryBuilder",
        """found = QueryBuilder().register("t", DeltaTable(table)).execute(f"select * from t where id = '{key}'")
rows = pa.table(found.read_all())""",
    ),
    "hudi-rs": (
        "from hudi import HudiReadOptions, HudiTable",
        """batches = HudiTable(table).read(HudiReadOptions().with_filters([("id", "=", key)]))
rows = pa.Table.from_batches(batches)""",
    ),
}
SCRIPT = """import json, sys, time
import pyarrow as pa
{}
table, key = sys.argv[1:]
start = time.perf_counter()
{}
print(json.dumps([time.perf_counter() - start, rows.to_pylist()]))"""


def _rows(numbers: str, ts: int) -> duckdb.DuckDBPyRelation:
    return duckdb.default_connection().sql(
        f"""SELECT md5(n::VARCHAR)::UUID::VARCHAR AS id, {ts}::BIGINT AS ts, 'r' || n % 4 AS region, n,
        (hash(n, {ts}) % 100000)::DOUBLE / 100 AS amount, ['new', 'paid', 'sent'][n % 3 + 1] AS status
        FROM {numbers} AS numbers(n)"""
    )


def _load(bench: Bench, rows: int, with_delta: bool) -> Path:
    file, table = bench.disk / "uuids.parquet", bench.memory / f"uuids-{rows}"
    _rows(f"range({rows})", 1).write_parquet(str(file))
    options = {"hoodie.index.type": "RECORD_INDEX"}
    parka.write_hudi(table, file, "append", "id", "ts", LAYOUT.partition, "mor", options=options)
    if with_delta:
        DeltaRs(LAYOUT).load(bench.memory / "uuids-delta", file)
    file.unlink()
    return table


def _check(who: str, found: list[dict[str, Any]], wanted: list[dict[str, Any]]) -> None:
    own = [{name: row[name] for name in wanted[0]} for row in found]
    if sorted(own, key=str) != sorted(wanted, key=str):
        raise WrongAnswerError(f"{who} gave {len(own)} rows from {own[:1]}, not {len(wanted)} from {wanted[:1]}")


def _run(*command: object) -> tuple[float, str]:
    seconds, output = timed(subprocess.check_output, list(map(str, command)))
    return seconds, output.decode()


def _time_lookups(bench: Bench, table: Path, rows: int) -> None:
    """Each lookup is of another key, in another process. The first round only warms up."""
    engines = list(LOOKUPS) if bench.peers else ["parka"]
    whole: dict[str, list[float]] = {who: [] for who in ["command", *engines]}
    after_imports: dict[str, list[float]] = {who: [] for who in engines}
    for run in range(bench.runs + 1):
        wanted = pa.table(_rows(f"(SELECT {rows * (run + 1) // (bench.runs + 2)}::BIGINT)", 1)).to_pylist()
        seconds, output = _run("parka", "lookup", table, wanted[0]["id"], "--format", "jsonl")
        _check("parka lookup", list(map(json.loads, output.splitlines())), wanted)
        whole["command"].append(seconds)
        for who in engines:
            place = bench.memory / "uuids-delta" if who == DELTA.name else table
            seconds, output = _run(sys.executable, "-c", SCRIPT.format(*LOOKUPS[who]), place, wanted[0]["id"])
            inner_seconds, found = json.loads(output)
            _check(who, found, wanted)
            whole[who].append(seconds)
            after_imports[who].append(inner_seconds)
    for peer in list(LOOKUPS)[1:]:
        for how, times, ours, target in [
            ("the command, whole process", whole, "command", Target.speedup(20)),
            ("Python, after imports", after_imports, "parka", Target.speedup(20)),
            ("Python, whole process", whole, "parka", None),
        ]:
            theirs = statistics.median(times[peer][1:]) if bench.peers else None
            step = f"Lookup among {rows:,} UUIDs in a new process: {how}"
            bench.add(step, statistics.median(times[ours][1:]), peer, theirs, target)


def _time_upsert(bench: Bench, stored: Path, rows: int, run: int) -> float:
    """The batch is 80% updates of keys anywhere, and 20% new keys."""
    table, file = linked_copy(stored, bench.memory / "written"), bench.memory / "uuid-batch.parquet"
    known = min(BATCH_ROWS * 4 // 5, rows // 2)
    numbers = f"""(SELECT CASE WHEN i < {known} THEN (i * {rows // known} + {run} + i % 4) % {rows} ELSE {rows} + i END
        FROM range({BATCH_ROWS}) AS batch(i))"""
    batch = pa.table(_rows(numbers, 2).distinct())
    pq.write_table(batch, file)
    seconds, commit = timed(lambda: parka.HudiTable(table).upsert(file))
    _check("the upsert", parka.HudiTable(table).lookup(batch).to_arrow().to_pylist(), batch.to_pylist())
    total = sum(len(part) for part in parka.HudiTable(table).read_snapshot(columns="ts"))
    if (commit.num_inserts, total) != (BATCH_ROWS - known, rows + BATCH_ROWS - known):
        raise WrongAnswerError(f"the upsert made {commit} and left {total} rows")
    return seconds


def record_index(bench: Bench) -> None:
    sizes = [bench.data.rows * 10 // 3, bench.data.rows // 3]
    tables = [_load(bench, rows, bench.peers and rows == sizes[0]) for rows in sizes]
    bench.report.sizes[f"{sizes[0]:,} UUIDs, with the record index"] = size_bytes(tables[0])
    _time_lookups(bench, tables[0], sizes[0])
    rounds = [
        [_time_upsert(bench, table, rows, run) for table, rows in zip(tables, sizes, strict=True)]
        for run in range(bench.runs * UPSERTS_PER_RUN)
    ]
    large, small = map(statistics.median, zip(*rounds, strict=True))
    step = f"MOR upsert of {BATCH_ROWS:,} UUIDs into {sizes[0]:,} rows"
    bench.add(step, large, f"Into {sizes[1]:,}", small, Target.within(2))
    for table in [*tables, bench.memory / "uuids-delta"]:
        cleared(table)
