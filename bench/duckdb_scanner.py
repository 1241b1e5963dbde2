"""Copies PostgreSQL's tables to Parquet with DuckDB's scanner, and prints the seconds. It runs in a peer's environment.

Takes the database's URI, a folder, and the tables.
"""

import importlib.resources
import sys
import time
from pathlib import Path

import duckdb

if __name__ == "__main__":
    uri, folder, *tables = sys.argv[1:]
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    package = Path(str(importlib.resources.files("duckdb_extension_postgres_scanner")))
    database.load_extension(str(next(package.rglob("*.duckdb_extension"))))

    start = time.perf_counter()
    database.sql(f"ATTACH '{uri}' AS source (TYPE postgres, READ_ONLY)")
    for table in tables:
        database.sql(f"COPY source.public.{table} TO '{folder}/{table}.parquet'")
    print(time.perf_counter() - start)
