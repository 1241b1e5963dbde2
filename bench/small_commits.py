"""Commits of 100 random keys against commits of 10,000, on an open handle and from a new process."""

import json
import statistics
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import parka
from answers import WrongAnswerError
from day import with_uuids
from harness import Bench, cleared, linked_copy, timed
from report import Target
from workload import KEY, ORDERING, changes, save

FEW, MANY = 100, 10_000
WARM_UPS = 2  # They make the caches.
ROUNDS_PER_RUN = 2
SCRIPT = """import json, sys, time
import parka
start = time.perf_counter()
commit = parka.write_hudi(*sys.argv[1:], "upsert")
print(json.dumps([time.perf_counter() - start, commit.num_inserts, commit.num_updates]))"""


def _with_keys(rows: pa.Table, keys: str) -> pa.Table:
    return with_uuids(rows) if keys == "UUID" else rows


def _commit(table: Path, handle: parka.HudiTable | None, batch: pa.Table, file: Path) -> float:
    if handle is not None:
        seconds, commit = timed(handle.upsert, batch)
        counts = [commit.num_inserts, commit.num_updates]
    else:
        save(batch, file)
        seconds, *counts = json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT, table, file]))

    new = len(batch) // 5
    if counts != [new, len(batch) - new]:
        raise WrongAnswerError(f"a commit of {len(batch)} rows counted {counts} inserts and updates")
    return float(seconds)


def _median(bench: Bench, loaded: Path, batches: list[pa.Table], is_open: bool) -> float:
    table = linked_copy(loaded, bench.memory / "written")
    handle = parka.HudiTable(table) if is_open else None
    seconds = [_commit(table, handle, batch, bench.memory / "small-commit.parquet") for batch in batches]
    return statistics.median(seconds[WARM_UPS:])


def small_commits(bench: Bench) -> None:
    orders = pq.read_table(bench.data.load).combine_chunks()
    sizes = [min(rows, len(orders) // 100) for rows in (FEW, MANY)]
    stamps = range(1, WARM_UPS + bench.runs * ROUNDS_PER_RUN + 1)
    for keys in ("UUID", "integer"):
        loaded = cleared(bench.memory / "small-commits")
        parka.write_hudi(loaded, _with_keys(orders, keys), "append", KEY, ORDERING, table_type="mor")
        batches = [[_with_keys(changes(orders, size, 0, ts), keys) for ts in stamps] for size in sizes]
        for where, is_open in {"on an open handle": True, "in a new process": False}.items():
            few, many = (_median(bench, loaded, of_size, is_open) for of_size in batches)
            step = f"Commit of {sizes[0]:,} {keys} keys {where}"
            bench.add(step, few, f"Of {sizes[1]:,}", many, Target.speedup(2))
        cleared(loaded)
