"""The benchmark's steps. Every timed write starts from the same stored table, and every timed answer is checked."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

import parka
from answers import Checksum, after_upserts, check, checksum
from engines import DeltaRs, Parka, Writer, base_files, hudi_rs_scan, polars_scan
from history import EARLY, TABLE_TYPES, early_and_late
from report import Comparison, Report, Target, megabytes
from text_load import duckdb_copy, save_as_csv, with_types_of
from workload import BATCHES, Workload, save_huge_batch, tenth_of

COW, MOR, DELTA = Parka("cow"), Parka("mor"), DeltaRs()
LEAST_MEMORY_LIMIT = 32 << 20


class Read(NamedTuple):
    who: str
    run: Callable[[], Any]
    wanted: Checksum


def timed(action: Callable[..., Any], *arguments: object) -> tuple[float, Any]:
    start = time.perf_counter()
    result = action(*arguments)
    return time.perf_counter() - start, result


def size_bytes(table: Path) -> int:
    return sum(file.stat().st_size for file in table.rglob("*") if file.is_file())


def cleared(path: Path) -> Path:
    shutil.rmtree(path, ignore_errors=True)
    return path


class Bench:
    def __init__(
        self, data: Workload, memory: Path, disk: Path, runs: int, peers: bool, commits: int, report: Report
    ) -> None:
        self.commits = commits
        self.data, self.memory, self.disk, self.runs, self.peers, self.report = data, memory, disk, runs, peers, report
        self._delta_seconds: dict[str | None, float] = {}

    def _stored(self, writer: Writer, place: Path) -> Path:
        table = place / writer.name.replace(" ", "-")
        if not table.exists():
            writer.load(table, self.data.load)
            self.report.sizes[f"{writer.name}, loaded"] = size_bytes(table)
        return table

    def _copy(self, writer: Writer, place: Path, name: str = "written") -> Path:
        """Neither format edits a file, so links will do. They leave no dirty pages for a timed sync to flush."""
        return shutil.copytree(self._stored(writer, place), cleared(place / name), copy_function=os.link)

    def _time_write(self, writer: Writer, place: Path, kind: str | None) -> float:
        """Times upserts of batches of one kind, or with no kind the load."""
        seconds = []
        for number in range(self.runs):
            if kind:
                table, batches = self._copy(writer, place), [self.data.batch(kind, number)]
                seconds.append(timed(writer.upsert, table, *batches)[0])
            else:
                table, batches = cleared(place / "written"), []
                seconds.append(timed(writer.load, table, self.data.load)[0])
            check(writer.name, checksum(writer.scan(table)), after_upserts(self.data.load, *batches))
        return statistics.median(seconds)

    def write(self, step: str, writer: Parka, kind: str | None, target: Target | None) -> None:
        if self.peers and kind not in self._delta_seconds:
            self._delta_seconds[kind] = self._time_write(DELTA, self.memory, kind)
        in_memory, on_disk = (self._time_write(writer, place, kind) for place in (self.memory, self.disk))
        self.report.comparisons.append(
            Comparison(step, in_memory, DELTA.name, self._delta_seconds.get(kind), target, on_disk)
        )

    def _time_reads(self, *reads: Read) -> list[float]:
        """Readers take turns, so that a busy spell slows them alike. The first round only warms up."""
        seconds: list[list[float]] = [[] for _ in reads]
        for _ in range(self.runs + 1):
            for read, times in zip(reads, seconds, strict=True):
                elapsed, rows = timed(read.run)
                times.append(elapsed)
                check(read.who, checksum(pa.table(rows)), read.wanted)
                del rows
        return [statistics.median(times[1:]) for times in seconds]

    def _compare(self, step: str, ours: Read, other: Read, target: Target, peer: bool = False) -> None:
        times = self._time_reads(ours) if peer and not self.peers else self._time_reads(ours, other)
        self.report.comparisons.append(Comparison(step, times[0], other.who, times[1] if times[1:] else None, target))

    def _full_scan(self, writer: Parka) -> Read:
        scan = partial(writer.scan, self._stored(writer, self.memory))
        return Read(f"{writer.name} scan", scan, after_upserts(self.data.load))

    def cow_scan(self) -> None:
        ours = self._full_scan(COW)
        files, columns = base_files(self._stored(COW, self.memory)), pq.read_schema(self.data.load).names
        polars = Read("Polars, same files", partial(polars_scan, files, columns), ours.wanted)
        self._compare("COW scan", ours, polars, Target.within(1.5), peer=True)

    def meta_scan(self) -> None:
        table = self._stored(COW, self.memory)
        wanted = checksum(pq.read_table(base_files(table), partitioning=None))
        ours = Read(COW.name, partial(COW.scan, table, meta=True), wanted)
        hudi_rs = Read("hudi-rs, same table", partial(hudi_rs_scan, table), wanted)
        self._compare("COW scan with meta columns", ours, hudi_rs, Target.speedup(1), peer=True)

    def mor_scan(self) -> None:
        table = self._copy(MOR, self.memory)
        batches = [self.data.batch("uniform", number) for number in range(BATCHES["uniform"])]
        for batch in batches:
            MOR.upsert(table, batch)
        self.report.sizes[f"{MOR.name}, after five upserts"] = size_bytes(table)
        ours = Read(MOR.name, partial(MOR.scan, table), after_upserts(self.data.load, *batches))
        self._compare("MOR scan after five upserts", ours, self._full_scan(COW), Target.within(1.5))

    @staticmethod
    def _read_of_new_commit(who: str, table: Path, batch: Path) -> Read:
        before = parka.HudiTable(table).latest_commit()
        MOR.upsert(table, batch)
        return Read(who, lambda: parka.HudiTable(table).read_incremental(before).to_arrow(), after_upserts(batch))

    def incremental(self) -> None:
        step = "Incremental read of a 1% MOR commit"
        ours = self._read_of_new_commit(MOR.name, self._copy(MOR, self.memory), self.data.batch("uniform", 0))
        self._compare(step, ours, self._full_scan(MOR), Target.speedup(10))
        tenth, table = tenth_of(self.data, self.memory / "tenth-input"), cleared(self.memory / "tenth")
        MOR.load(table, tenth.load)
        other = self._read_of_new_commit("The same on a tenth of the table", table, tenth.batch("uniform", 0))
        self._compare(step, ours, other, Target.within(1.5))

    def csv_load(self) -> None:
        csv, copy, wanted = self.memory / "load.csv", self.memory / "copy.parquet", after_upserts(self.data.load)
        save_as_csv(self.data.load, csv)
        ours, theirs = [], []
        for _ in range(self.runs):
            table = cleared(self.memory / "written")
            ours.append(timed(COW.load, table, csv)[0])
            check(COW.name, checksum(with_types_of(self.data.load, COW.scan(table))), wanted)
            if self.peers:
                theirs.append(timed(duckdb_copy, csv, copy)[0])
                check("DuckDB", checksum(with_types_of(self.data.load, pq.read_table(copy))), wanted)
        csv.unlink()
        other = statistics.median(theirs) if theirs else None
        self.report.comparisons.append(
            Comparison("Load from CSV", statistics.median(ours), "DuckDB, CSV to Parquet", other, Target.speedup(1))
        )

    def history(self) -> None:
        for kind in TABLE_TYPES:
            early, late = early_and_late(self.memory, kind, self.commits)
            for step, ours, other in zip(("Open and plan a scan", "Commit one row"), late, early, strict=True):
                name = f"{step}, {kind.upper()}, after {self.commits:,} commits"
                self.report.comparisons.append(Comparison(name, ours, f"After {EARLY}", other, Target.within(1.5)))

    def memory_limit(self) -> None:
        table, batch = self._copy(COW, self.disk), self.disk / "huge.parquet"
        input_bytes = save_huge_batch(self.data, batch)
        limit_bytes = max(input_bytes // 3, LEAST_MEMORY_LIMIT)
        command = [
            sys.executable,
            str(Path(__file__).with_name("limited.py")),
            str(table),
            str(batch),
            str(limit_bytes),
        ]
        figures = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        check(COW.name, checksum(COW.scan(table)), after_upserts(self.data.load, batch))
        verdict = "met" if input_bytes >= 3 * limit_bytes else "not tried, as this scale is too small"
        self.report.notes.append(
            f"One COW upsert on disk of {megabytes(input_bytes)} of shuffled rows, with a memory_limit of "
            f"{megabytes(limit_bytes)}, took {figures['seconds']:.2f} s. Peak RSS was "
            f"{megabytes(figures['peak_bytes'])}, of which the idle interpreter held "
            f"{megabytes(figures['idle_bytes'])}. Target, to succeed with three times the limit: {verdict}."
        )


STEPS: dict[str, Callable[[Bench], None]] = {
    "load": lambda bench: bench.write("Load", COW, None, Target.speedup(1)),
    "csv-load": Bench.csv_load,
    "cow-uniform": lambda bench: bench.write("COW upsert of 1%, keys anywhere", COW, "uniform", Target.speedup(1.5)),
    "cow-recent": lambda bench: bench.write("COW upsert of 1%, recent keys", COW, "recent", Target.speedup(5)),
    "mor-uniform": lambda bench: bench.write("MOR upsert of 1%, keys anywhere", MOR, "uniform", Target.speedup(10)),
    "cow-small": lambda bench: bench.write("COW upsert of 1,000 rows", COW, "small", None),
    "mor-small": lambda bench: bench.write("MOR upsert of 1,000 rows", MOR, "small", None),
    "cow-scan": Bench.cow_scan,
    "meta-scan": Bench.meta_scan,
    "mor-scan": Bench.mor_scan,
    "incremental": Bench.incremental,
    "history": Bench.history,
    "memory": Bench.memory_limit,
}
