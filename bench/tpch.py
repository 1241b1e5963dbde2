"""TPC-H's 22 queries through `parka.sql`, beside DuckDB reading the base files of the same tables.

parka parses each query and opens its tables anew every time. DuckDB keeps one connection and its views.
"""

import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

import parka
from answers import WrongAnswerError
from engines import base_files
from harness import Bench, cleared
from report import Target

# The default workload has this many rows, and goes with scale 1. A smaller one makes a trial run.
ROWS_AT_FULL_SCALE = 6_000_000
QUERIES = Path(__file__).with_name("tpch_queries.sql").read_text().split(";")[:-1]
# Each table's key, and the change that the upsert makes.
TABLES = {
    "lineitem": ("l_orderkey, l_linenumber", "CAST(l_quantity + 1 AS DECIMAL(15, 2)) AS l_quantity"),
    "orders": ("o_orderkey", "'1-URGENT' AS o_orderpriority"),
    "partsupp": ("ps_partkey, ps_suppkey", "ps_availqty + 1 AS ps_availqty"),
    "part": ("p_partkey", "p_size + 1 AS p_size"),
    "customer": ("c_custkey", "'BUILDING' AS c_mktsegment"),
    "supplier": ("s_suppkey", "CAST(s_acctbal + 1 AS DECIMAL(15, 2)) AS s_acctbal"),
    "nation": ("n_nationkey", "upper(n_comment) AS n_comment"),
    "region": ("r_regionkey", "upper(r_comment) AS r_comment"),
}


def generate(folder: Path, scale: float, tables: Iterable[str] = TABLES) -> None:
    tool = Path(sys.executable).with_name("tpchgen-cli")
    chosen = f"--tables={','.join(tables)}"
    subprocess.run([tool, "parquet", "-s", str(scale), chosen, f"--output-dir={folder}"], check=True)


def load(source: Path, warehouse: Path, table_type: Literal["cow", "mor"]) -> None:
    for name, (key, _) in TABLES.items():
        file = source / f"{name}.parquet"
        # At the smallest scales the generator repeats a key of partsupp.
        mode: Any = "upsert" if pq.read_metadata(file).num_rows < 100_000 else "append"
        parka.write_hudi(warehouse / name, file, mode, key.split(", "), table_type=table_type)


def upsert_one_percent(source: Path, *warehouses: Path) -> None:
    for name, (key, change) in TABLES.items():
        rows = duckdb.read_parquet(str(source / f"{name}.parquet")).filter(f"hash({key}) % 100 = 0")
        batch = rows.project(f"* REPLACE ({change})").to_arrow_table()
        for warehouse in warehouses:
            parka.HudiTable(warehouse / name).upsert(batch)


def over_base_files(warehouse: Path) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect()
    for name in TABLES:
        connection.read_parquet([str(file) for file in base_files(warehouse / name)]).create_view(name)
    return connection


def agrees(found: object, wanted: object) -> bool:
    """A quotient of decimals is a double in DuckDB, and in parka a decimal with Spark's scale."""
    if isinstance(found, Decimal) and isinstance(wanted, float):
        last_digit = 10.0 ** int(found.as_tuple().exponent)
        return math.isclose(found, wanted, abs_tol=last_digit)
    if isinstance(found, float) and isinstance(wanted, float):
        return math.isclose(found, wanted)
    return found == wanted


def check_same(number: int, found: pa.Table, wanted: pa.Table) -> None:
    """Rows that tie may come in either order, and floating-point sums depend on theirs."""
    ours, theirs = (sorted(zip(*(c.to_pylist() for c in rows.columns), strict=True)) for rows in (found, wanted))
    if found.shape != wanted.shape:
        raise WrongAnswerError(f"TPC-H query {number} gave {found.shape} rows and columns, not {wanted.shape}")
    for row, right in zip(ours, theirs, strict=True):
        if not all(agrees(*pair) for pair in zip(row, right, strict=True)):
            raise WrongAnswerError(f"TPC-H query {number} gave {row}, not {right}")


def time_queries(
    warehouse: Path, peer: duckdb.DuckDBPyConnection, runs: int, clock: Callable[[], float] = time.perf_counter
) -> list[tuple[float, float]]:
    """For each query, the medians of parka and of DuckDB. They take turns, and the first round only warms up."""
    medians = []
    for number, query in enumerate(QUERIES, 1):
        ours, theirs = [], []
        for _ in range(runs + 1):
            start = clock()
            found = parka.sql(query, warehouse=warehouse).to_arrow()
            middle = clock()
            wanted = peer.sql(query).to_arrow_table()
            theirs.append(clock() - middle)
            ours.append(middle - start)
            check_same(number, found, wanted)
        medians.append((statistics.median(ours[1:]), statistics.median(theirs[1:])))
    return medians


def _record(bench: Bench, step: str, medians: list[tuple[float, float]], most: float) -> None:
    ours, theirs = map(sum, zip(*medians, strict=True))
    bench.add(step, ours, "DuckDB on the Parquet files", theirs, Target.within(most))
    ratios = ", ".join(f"Q{number} {own / other:.2f}" for number, (own, other) in enumerate(medians, 1))
    bench.report.notes.append(f"{step}, parka's time as a multiple of DuckDB's: {ratios}.")


def tpch(bench: Bench) -> None:
    """For merge-on-read, DuckDB reads the files of a copy-on-write table that took the same upsert."""
    scale, folder = min(1, bench.data.rows / ROWS_AT_FULL_SCALE), bench.memory / "tpch"
    source, cow, mor = folder / "source", folder / "cow", folder / "mor"
    generate(source, scale)
    load(source, cow, "cow")
    load(source, mor, "mor")
    _record(bench, f"TPC-H at scale {scale:g}, COW", time_queries(cow, over_base_files(cow), bench.runs), 1.3)
    upsert_one_percent(source, cow, mor)
    if not any(each.log_files for each in parka.HudiTable(mor / "lineitem").file_slices()):
        raise WrongAnswerError("the upsert left no log to merge")
    medians = time_queries(mor, over_base_files(cow), bench.runs)
    _record(bench, f"TPC-H at scale {scale:g}, MOR after a 1% upsert", medians, 1.6)
    cleared(folder)
