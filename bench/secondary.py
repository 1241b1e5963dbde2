"""One value of an unsorted column, with a secondary index and without. At scale 4 the table has 20,000,000 rows."""

import duckdb
import pyarrow as pa

import parka
from answers import checksum
from harness import Bench, Read, cleared, linked_copy, size_bytes, timed
from report import Target


def _rows(numbers: str) -> duckdb.DuckDBPyRelation:
    return duckdb.default_connection().sql(
        f"""SELECT n AS id, 1::BIGINT AS ts, 'r' || n % 4 AS region, md5(n::VARCHAR)::UUID::VARCHAR AS receipt,
        (hash(n) % 100000)::DOUBLE / 100 AS amount FROM {numbers} AS numbers(n)"""
    )


def secondary_index(bench: Bench) -> None:
    """Each read opens the table anew, so nothing is cached from the one before."""
    rows, file, plain = bench.data.rows * 10 // 3, bench.disk / "receipts.parquet", bench.memory / "receipts"
    _rows(f"range({rows})").write_parquet(str(file))
    parka.write_hudi(cleared(plain), file, "append", "id", "ts", "region", "mor")
    file.unlink()

    indexed = linked_copy(plain, bench.memory / "receipts-indexed")
    seconds, _ = timed(parka.HudiTable(indexed).create_index, "by_receipt", "receipt")
    bench.add(f"CREATE INDEX on {rows:,} rows, with the record index", seconds, "", None, None)
    bench.report.sizes[f"{rows:,} rows, with no index"] = size_bytes(plain)
    bench.report.sizes[f"{rows:,} rows, with a secondary index"] = size_bytes(indexed)

    row = pa.table(_rows(f"(SELECT {rows // 3}::BIGINT)"))
    where, wanted = f"receipt = '{row['receipt'][0]}'", checksum(row)
    bench.compare(
        f"One value of an indexed, unsorted column among {rows:,} rows",
        Read("parka", lambda: parka.HudiTable(indexed).read_snapshot(filter=where).to_arrow(), wanted),
        Read("Without the index", lambda: parka.HudiTable(plain).read_snapshot(filter=where).to_arrow(), wanted),
        Target.speedup(20),
    )
    cleared(plain)
    cleared(indexed)
