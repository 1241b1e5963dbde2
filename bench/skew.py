"""Runs the command on skewed inputs, which are far larger than its memory limit, and reports its peak memory."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import parka
from harness import Bench, cleared
from limits import BY_HAND, LEAST_LIMIT_BYTES, Peaks
from report import megabytes

FULL_SIZE_FROM_ROWS = 100_000  # Only a smoke test's workload is smaller, and its inputs shrink with it.
PARTIAL = ("-o", "hoodie.table.partial.update.mode=IGNORE_DEFAULTS")
ONE_INDEX_GROUP = (
    *("-o", "hoodie.metadata.record.index.enable=true"),
    *("-o", "hoodie.metadata.record.index.min.filegroup.count=1"),
)


def texts(count: int, size: int) -> "pa.Array[Any]":
    """Distinct, and in no order."""
    return pc.utf8_rpad(pa.array(np.arange(count) * 7919 % 100_000_007).cast(pa.string()), size, "k")


class Skewed(Peaks):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench.disk / "skewed", LEAST_LIMIT_BYTES)
        self.table, self.share = self.folder / "table", min(bench.data.rows / FULL_SIZE_FROM_ROWS, 1)

    def count(self, rows: int) -> int:
        return max(int(rows * self.share), 4)

    def save(self, rows: pa.Table) -> Path:
        """In small pages, since a reader holds a whole one."""
        path = self.folder / "input.parquet"
        page_rows = max(rows.num_rows * (1 << 16) // rows.nbytes, 1)
        pq.write_table(rows, path, use_dictionary=False, data_page_size=1 << 16, write_batch_size=page_rows)
        return path

    def create(self, step: str | None, command: str, rows: pa.Table, *flags: str) -> None:
        self.run(step, command, cleared(self.table), self.save(rows), "--key", "id", "--type", "mor", *BY_HAND, *flags)

    def scan(self, step: str) -> None:
        self.run(step, "read", self.table, "--format", "parquet", "--output", self.folder / "output.parquet")

    def check(self, rows: int, total: int) -> None:
        found = parka.HudiTable(self.table).read_snapshot(columns="n").to_arrow()["n"]
        if (len(found), pc.sum(found).as_py()) != (rows, total):
            raise SystemExit("parka gave a wrong answer for a skewed input")

    def growing_rows(self) -> None:
        short, long = self.count(200_000), self.count(4000)
        rows = pa.table({"id": np.arange(short), "doc": pa.repeat("a", short), "n": pa.repeat(0, short)})
        grown = pa.table({"id": np.arange(long), "doc": texts(long, 100_000), "n": pa.repeat(1, long)})
        self.create(None, "append", rows, *PARTIAL)
        self.run(f"Partial update that gives {long:,} short rows 100 KB each", "upsert", self.table, self.save(grown))
        self.scan("Scan of that")

        sparse = pa.table({"id": np.arange(long), "doc": pa.nulls(long, pa.string()), "n": pa.repeat(2, long)})
        self.run("Another, of a short column of those rows", "upsert", self.table, self.save(sparse))
        self.check(short, 2 * long)

    def hot_key(self) -> None:
        count = self.count(10_000_000)
        rows = pa.table({"id": np.zeros(count, "int64"), "n": np.arange(count)})
        self.create(f"Upsert of one key {count:,} times", "upsert", rows, "--ordering", "n")
        self.check(1, count - 1)
        self.create("The same as partial updates", "upsert", rows, "--ordering", "n", *PARTIAL)
        self.check(1, count - 1)

    def long_keys(self) -> None:
        count = self.count(30_000)
        rows = pa.table({"id": texts(count, 4000), "n": pa.repeat(1, count)})
        self.create(f"Load of {count:,} keys of 4 KB", "append", rows)
        self.run("Upsert of them all", "upsert", self.table, self.folder / "input.parquet")
        self.scan("Scan of that")
        self.check(count, count)

    def record_index(self) -> None:
        count = self.count(2_000_000)
        rows = pa.table({"id": texts(count, 36), "n": pa.repeat(1, count)})
        self.create(f"Load of {count:,} keys into one file group of a record index", "append", rows, *ONE_INDEX_GROUP)
        self.run("Building that index again", "index", "build", self.table, "record_index")

        deletes = rows[: count // 4].append_column("_hoodie_is_deleted", pa.repeat(True, count // 4))
        self.run("Delete of a quarter of the keys", "upsert", self.table, self.save(deletes))
        self.run("Compaction of the index", "archive", self.table)
        self.check(count - count // 4, count - count // 4)


def skewed_inputs(bench: Bench) -> None:
    trial = Skewed(bench)
    trial.growing_rows()
    trial.hot_key()
    trial.long_keys()
    trial.record_index()
    trial.report(bench, f"The command on skewed inputs on disk, with a memory limit of {megabytes(trial.limit)}.")
