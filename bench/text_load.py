"""Loads the workload from CSV, beside DuckDB's copy of the same file to Parquet."""

from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq


def save_as_csv(parquet: Path, csv: Path) -> None:
    duckdb.read_parquet(str(parquet)).to_csv(str(csv))


def duckdb_copy(csv: Path, parquet: Path) -> None:
    duckdb.connect().read_csv(str(csv)).to_parquet(str(parquet))


def with_types_of(parquet: Path, rows: pa.Table) -> pa.Table:
    """CSV has no types, so each engine chose its own."""
    schema = pq.read_schema(parquet)
    return rows.select(schema.names).cast(schema)
