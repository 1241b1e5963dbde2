"""Times what the Iceberg and Delta views add to a commit, and what a reader pays for a merge-on-read view."""

import statistics
from collections.abc import Sequence
from pathlib import Path

import duckdb
import pyarrow as pa

import parka
from answers import Checksum, check, checksum
from engines import DeltaRs
from harness import MOR, Bench, Read, cleared, linked_copy, timed
from history import EARLY
from report import Target
from workload import KEY, PARTITION, save, small_batches

MOST_SAMPLES = 200


def _polars_scan(table: Path) -> object:
    import polars

    return polars.scan_iceberg(parka.HudiTable(table).iceberg_metadata()).collect()


def _after_commits(bench: Bench, name: str, batches: Sequence[pa.Table], published: bool) -> parka.HudiTable:
    table = parka.HudiTable(bench.copy(MOR, name=name))
    if published:
        table.publish(["iceberg", "delta"])
    for batch in batches:
        table.upsert(batch)
    return table


def _rows_after(bench: Bench, batches: Sequence[pa.Table]) -> Checksum:
    newest = bench.memory / f"newest-{len(batches)}.parquet"
    last_of_each_key = f"FROM b QUALIFY ts = max(ts) OVER (PARTITION BY {KEY}, {PARTITION})"
    save(pa.table(duckdb.from_arrow(pa.concat_tables(batches)).query("b", last_of_each_key)), newest)
    return bench.wanted(newest)


def commit(bench: Bench) -> None:
    """The tables take turns at the same batches. Commits are averaged, so that services and checkpoints count."""
    batches = small_batches(bench.data, bench.commits + min(MOST_SAMPLES, bench.commits // 5))
    samples = batches[bench.commits :]
    histories = {"plain": (EARLY, False), "early": (EARLY, True), "late": (bench.commits, True)}
    tables = {name: _after_commits(bench, name, batches[:count], views) for name, (count, views) in histories.items()}
    rounds = [[timed(table.upsert, batch)[0] for table in tables.values()] for batch in samples]
    plain, early, late = map(statistics.mean, zip(*rounds, strict=True))

    for name, (count, published) in histories.items():
        path, wanted = bench.memory / name, _rows_after(bench, [*batches[:count], *samples])
        check(MOR.name, checksum(MOR.scan(path)), wanted)
        if published:
            check("The Iceberg view", checksum(pa.table(_polars_scan(path))), wanted)
            check("The Delta view", checksum(DeltaRs().scan(path)), wanted)
        cleared(path)

    step = "MOR commit of 1,000 rows with both views"
    bench.add(step, early, "Without views", plain, Target.within(1.5))
    bench.add(f"{step}, after {bench.commits:,} commits", late, f"After {EARLY}", early, Target.within(1.5))


def scan(bench: Bench) -> None:
    logged, compacted, batches = bench.copy(MOR), bench.memory / "compacted", bench.data.batches("uniform")
    linked_copy(logged, compacted)
    for table in (logged, compacted):
        parka.HudiTable(table).publish(["iceberg"])
        for batch in batches:
            MOR.upsert(table, batch)
    parka.HudiTable(compacted).compact()

    wanted = bench.wanted(*batches)
    ours = Read("Polars", lambda: _polars_scan(logged), wanted)
    other = Read("Polars, after compaction", lambda: _polars_scan(compacted), wanted)
    bench.compare("Polars scan of the Iceberg view, MOR after five upserts", ours, other, Target.within(2))
    cleared(compacted)
