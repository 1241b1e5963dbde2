"""The steps that write, beyond a plain load or upsert."""

import statistics
from dataclasses import replace
from functools import partial

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

import parka
from answers import check, checksum
from engines import base_files, polars_copy
from harness import COW, DELTA, MOR, Bench, Read, cleared, linked_copy, size_bytes, timed
from report import Target, Verdict, megabytes
from workload import save, small_batches

MOST_BYTES_OF_DELTA = 1.15


def load(bench: Bench) -> None:
    bench.write("Load", COW, None, Target.speedup(2))
    if bench.peers:
        ours, theirs = size_bytes(bench.stored(COW)), size_bytes(bench.stored(DELTA))
        figure = f"{ours / theirs:.2f} times the bytes of delta-rs's"
        bench.report.notes.append(f"The loaded table takes {megabytes(ours)}, {figure}.")
        met = ours <= MOST_BYTES_OF_DELTA * theirs
        bench.report.verdicts.append(Verdict("Size after the load", figure, f"at most {MOST_BYTES_OF_DELTA}", met))


def csv_load(bench: Bench) -> None:
    """CSV has no types, so each engine's are cast to the workload's before the check."""
    csv, copy, schema = bench.memory / "load.csv", bench.memory / "copy.parquet", pq.read_schema(bench.data.load)
    duckdb.read_parquet(str(bench.data.load)).to_csv(str(csv))
    ours, theirs = [], []
    for _ in range(bench.runs):
        table = cleared(bench.memory / "written")
        ours.append(timed(COW.load, table, csv)[0])
        check(COW.name, checksum(COW.scan(table).cast(schema)), bench.wanted())
        if bench.peers:
            theirs.append(timed(lambda: duckdb.connect().read_csv(str(csv)).to_parquet(str(copy)))[0])
            check("DuckDB", checksum(pq.read_table(copy).cast(schema)), bench.wanted())
    csv.unlink()
    copy.unlink(missing_ok=True)
    other = statistics.median(theirs) if theirs else None
    bench.add("Load from CSV", statistics.median(ours), "DuckDB, CSV to Parquet", other, Target.speedup(1))


def commit_stream(bench: Bench) -> None:
    count = bench.commits // 2
    batches, path, newest = small_batches(bench.data, count), bench.copy(MOR), bench.memory / "newest.parquet"
    table = parka.HudiTable(path)
    seconds, _ = timed(lambda: [table.upsert(batch) for batch in batches])
    last_of_each_key = "QUALIFY ts = max(ts) OVER (PARTITION BY o_orderkey, o_year)"
    save(pa.table(duckdb.from_arrow(pa.concat_tables(batches)).query("b", f"FROM b {last_of_each_key}")), newest)
    check(MOR.name, checksum(MOR.scan(path)), bench.wanted(newest))
    step = f"MOR commit of 1,000 rows on an open handle, mean of {count:,}, services included"
    bench.add(step, seconds / count, DELTA.name, bench.delta_seconds("small"), Target.speedup(100))


def compaction(bench: Bench) -> None:
    (logged, wanted), copy = bench.after_five_upserts(), bench.memory / "copy.parquet"
    ours, theirs = [], []
    for _ in range(bench.runs):
        table = linked_copy(logged, bench.memory / "written")
        ours.append(timed(parka.HudiTable(table).compact)[0])
        check(MOR.name, checksum(parka.HudiTable(table).read_optimized().to_arrow()), wanted)
        if bench.peers:
            theirs.append(timed(polars_copy, base_files(table), list(wanted.columns), copy)[0])
            check("Polars", checksum(pq.read_table(copy)), wanted)
    copy.unlink(missing_ok=True)
    other = statistics.median(theirs) if theirs else None
    step = "Compaction after five upserts"
    bench.add(step, statistics.median(ours), "Polars, copying the rows", other, Target.speedup(1))


def two_threads(bench: Bench) -> None:
    writers, target = [replace(COW, threads=count) for count in (2, 1)], Target.speedup(1.7)
    for step, kind in (("Load", None), ("COW upsert of 1%", "uniform")):
        two, one = bench.time_writes(writers, bench.memory, kind)
        bench.add(f"{step}, two threads", two, "One thread", one, target)
    scans = (Read("One thread", partial(writer.scan, bench.stored(COW)), bench.wanted()) for writer in writers)
    bench.compare("COW scan, two threads", next(scans), next(scans), target)
