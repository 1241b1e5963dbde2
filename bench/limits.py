"""Runs the command on ten copies of the orders, on disk and under a memory limit, and reports its peak memory."""

import subprocess
import sys
from pathlib import Path

import duckdb

import parka
from answers import check, checksum_of
from harness import Bench, cleared, size_bytes
from report import Verdict, markdown_table, megabytes
from workload import KEY, ORDERING, PARTITION

COPIES = 10
UPDATED_COPIES = 4
REWRITES_OF_ONE_GROUP = 7
LIMIT_BYTES_PER_ROW = (512 << 20) / 60_000_000
LEAST_LIMIT_BYTES = 64 << 20
MOST_RESIDENT = 1.25
LAYOUT = ("--key", KEY, "--ordering", ORDERING)
BY_HAND = ("-o", "hoodie.compact.inline=false", "-o", "hoodie.log.compaction.inline=false")


class Peaks:
    """Runs the command under a memory limit, and notes its peak for each step that has a name."""

    def __init__(self, folder: Path, limit: int) -> None:
        self.folder, self.limit = folder, limit
        self.lines: list[list[str]] = []
        self.verdicts: list[Verdict] = []
        self.folder.mkdir()

    def run(self, step: str | None, *arguments: object) -> None:
        command = [sys.executable, str(Path(__file__).with_name("peak.py")), "parka", *map(str, arguments)]
        done = subprocess.run(
            [*command, "--memory-limit", str(self.limit)], capture_output=True, text=True, check=False
        )
        if done.returncode:
            sys.exit(done.stderr)
        seconds, peak = map(float, done.stdout.split())
        if step:
            self.lines.append([step, f"{seconds:.1f}", megabytes(peak), f"{peak / self.limit:.2f}"])
            figure, met = f"{peak / self.limit:.2f} of the memory limit", peak <= MOST_RESIDENT * self.limit
            self.verdicts.append(Verdict(step, figure, f"at most {MOST_RESIDENT}", met))

    def report(self, bench: Bench, note: str) -> None:
        cleared(self.folder)
        bench.report.verdicts += self.verdicts
        bench.report.notes += [note, markdown_table(["Step", "Seconds", "Peak resident", "Of the limit"], self.lines)]


class Limited(Peaks):
    def __init__(self, bench: Bench) -> None:
        self.rows = COPIES * bench.data.rows
        super().__init__(bench.disk / "limited", max(int(self.rows * LIMIT_BYTES_PER_ROW), LEAST_LIMIT_BYTES))
        self.sql = duckdb.connect()
        self.sql.read_parquet(str(bench.data.load)).create_view("orders")

    def copies(self, first: int, end: int, ts: int, where: str = "true") -> str:
        """Each copy has keys of its own. A later `ts` changes the customer."""
        changed = f"{KEY} + copy * 1000000000 AS {KEY}, {ts}::BIGINT AS {ORDERING}, o_custkey + {ts} AS o_custkey"
        return f"SELECT orders.* REPLACE ({changed}) FROM range({first}, {end}) AS copies(copy), orders WHERE {where}"

    def after_the_batch(self) -> str:
        return f"{self.copies(0, UPDATED_COPIES, 1)} UNION ALL {self.copies(UPDATED_COPIES, COPIES, 0)}"

    def save(self, name: str, query: str) -> Path:
        self.sql.sql(query).to_parquet(str(self.folder / name))
        return self.folder / name

    def query(self, step: str, *arguments: object) -> duckdb.DuckDBPyRelation:
        output = self.folder / "output.parquet"
        self.run(step, *arguments, "--format", "parquet", "--output", output)
        return self.sql.read_parquet(str(output))

    def check(self, found: duckdb.DuckDBPyRelation, query: str) -> None:
        check("parka", checksum_of(found), checksum_of(self.sql.sql(query)))

    def check_table(self, table: Path, query: str) -> None:
        self.check(self.sql.from_arrow(parka.HudiTable(table).read_snapshot()), query)

    def whole_table(self, table_type: str, load: Path, batch: Path, *flags: str) -> None:
        table, name = self.folder / "table", table_type.upper()
        changed, wanted = self.copies(0, UPDATED_COPIES, 1), self.after_the_batch()
        layout = (*LAYOUT, "--partition-by", PARTITION, "--type", table_type, *flags, *BY_HAND)
        self.run(f"{name} load", "append", table, load, *layout)
        loaded = parka.HudiTable(table).timeline()[0].completion_time
        self.run(f"{name} upsert of the large batch{', CDC on' if flags else ''}", "upsert", table, batch)
        changes = self.query(f"{name} CDC of that commit", "changes", table, "--cdc", "--from", loaded)
        self.check(changes.select("after.*"), changed)
        self.check(self.query(f"{name} scan", "read", table), wanted)
        if table_type == "mor":
            self.run("Compaction", "compact", table)
        else:
            self.run("Sorted clustering", "cluster", table, "--sort-by", "o_clerk")
        self.check_table(table, wanted)
        cleared(table)

    def one_group(self) -> None:
        table, where = self.folder / "table", f"{PARTITION} % 2 = 0"
        self.run(
            None,
            "append",
            table,
            self.save("part", self.copies(0, 1, 0, where)),
            *LAYOUT,
            "--type",
            "mor",
            *BY_HAND,
            "-o",
            "hoodie.parquet.max.file.size=1GB",
        )
        base_bytes = size_bytes(table)
        for ts in range(1, REWRITES_OF_ONE_GROUP + 1):
            last = ts == REWRITES_OF_ONE_GROUP
            batch = self.save("part", self.copies(0, 1, ts, where))
            self.run("Upsert into one file group, on top of those logs" if last else None, "upsert", table, batch)
        wanted = self.copies(0, 1, REWRITES_OF_ONE_GROUP, where)
        step = f"Scan of one file group with {megabytes(size_bytes(table) - base_bytes)} of logs"
        self.check(self.query(step, "read", table), wanted)
        self.run("Compaction of that group", "compact", table)
        self.check_table(table, wanted)
        cleared(table)

    def indexed(self, load: Path, batch: Path) -> None:
        table, layout = self.folder / "table", (*LAYOUT, "--partition-by", PARTITION, "--type", "mor", *BY_HAND)
        self.run("Ingest of a folder, as one commit", "ingest", table, "--folder", load.parent, "--once", *layout)
        self.run("Building the record index", "index", "build", table, "record_index")
        by_index = ("-o", "hoodie.index.type=RECORD_INDEX")
        self.run("MOR upsert of the large batch through that index", "upsert", table, batch, *by_index)
        self.check_table(table, self.after_the_batch())

    def inputs(self) -> tuple[Path, Path]:
        (self.folder / "landing").mkdir()
        load = self.save("landing/load.parquet", self.copies(0, COPIES, 0))
        return load, self.save("batch.parquet", f"{self.copies(0, UPDATED_COPIES, 1)} ORDER BY hash({KEY}, copy)")

    def conclude(self, bench: Bench, batch: Path) -> None:
        batch_bytes = sum(rows.nbytes for rows in parka.read_files(batch))
        self.report(
            bench,
            f"The command on {self.rows:,} rows on disk, with a memory limit of {megabytes(self.limit)}. "
            f"The large batch is shuffled, and takes {megabytes(batch_bytes)} as Arrow, "
            f"{batch_bytes / self.limit:.1f} times the limit.",
        )


def memory_limit(bench: Bench) -> None:
    trial = Limited(bench)
    load, batch = trial.inputs()
    trial.whole_table("cow", load, batch, "--cdc")
    trial.whole_table("mor", load, batch)
    trial.one_group()
    trial.conclude(bench, batch)


def memory_limit_with_index(bench: Bench) -> None:
    trial = Limited(bench)
    load, batch = trial.inputs()
    trial.indexed(load, batch)
    trial.conclude(bench, batch)
