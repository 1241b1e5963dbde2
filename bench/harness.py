"""What the steps share. Every timed write starts from the same stored table, and every timed answer is checked."""

import os
import shutil
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from answers import Checksum, after_upserts, check, checksum
from engines import DeltaRs, Parka, Writer
from report import Comparison, Report, Target
from workload import Workload

COW, MOR, DELTA = Parka("cow"), Parka("mor"), DeltaRs()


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


def linked_copy(table: Path, path: Path) -> Path:
    """Neither format edits a file, so links will do. They leave no dirty pages for a timed sync to flush."""
    return shutil.copytree(table, cleared(path), copy_function=os.link)


@dataclass
class Bench:
    data: Workload
    memory: Path
    disk: Path
    runs: int
    peers: bool
    commits: int
    report: Report
    _delta_seconds: dict[str | None, float] = field(default_factory=dict)

    def on(self, data: Workload) -> "Bench":
        """For another workload. Its tables go in its own folder, and their sizes are not reported."""
        report = Report(self.report.heading)
        report.comparisons = self.report.comparisons
        return replace(self, data=data, memory=data.folder, report=report, _delta_seconds={})

    def add(self, step: str, seconds: float, other: str, other_seconds: float | None, target: Target | None) -> None:
        self.report.comparisons.append(Comparison(step, seconds, other, other_seconds, target))

    def wanted(self, *batches: Path) -> Checksum:
        return after_upserts(self.data.load, *batches, layout=self.data.layout)

    def stored(self, writer: Writer, place: Path | None = None) -> Path:
        table = (place or self.memory) / writer.name.replace(" ", "-")
        if not table.exists():
            writer.load(table, self.data.load)
            self.report.sizes[f"{writer.name}, loaded"] = size_bytes(table)
        return table

    def copy(self, writer: Writer, place: Path | None = None, name: str = "written") -> Path:
        return linked_copy(self.stored(writer, place), (place or self.memory) / name)

    def time_writes(self, writers: Sequence[Writer], place: Path, kind: str | None) -> list[float]:
        """Times upserts of batches of one kind, or with no kind the load. Writers take turns."""
        seconds: list[list[float]] = [[] for _ in writers]
        for number in range(self.runs):
            for writer, times in zip(writers, seconds, strict=True):
                if kind:
                    table, batches = self.copy(writer, place), [self.data.batch(kind, number)]
                    times.append(timed(writer.upsert, table, *batches)[0])
                else:
                    table, batches = cleared(place / "written"), []
                    times.append(timed(writer.load, table, self.data.load)[0])
                check(writer.name, checksum(writer.scan(table)), self.wanted(*batches))
        return [statistics.median(times) for times in seconds]

    def time_write(self, writer: Writer, place: Path, kind: str | None) -> float:
        return self.time_writes([writer], place, kind)[0]

    def delta_seconds(self, kind: str | None) -> float | None:
        if self.peers and kind not in self._delta_seconds:
            self._delta_seconds[kind] = self.time_write(DeltaRs(self.data.layout), self.memory, kind)
        return self._delta_seconds.get(kind)

    def write(self, step: str, writer: Parka, kind: str | None, target: Target | None, on_disk: bool = True) -> None:
        theirs, ours = self.delta_seconds(kind), self.time_write(writer, self.memory, kind)
        disk_seconds = self.time_write(writer, self.disk, kind) if on_disk else None
        self.report.comparisons.append(Comparison(step, ours, DELTA.name, theirs, target, disk_seconds))

    def time_reads(self, *reads: Read) -> list[float]:
        """Readers take turns, so that a busy spell slows them alike. The first round only warms up."""
        seconds: list[list[float]] = [[] for _ in reads]
        for _ in range(self.runs + 1):
            for read, times in zip(reads, seconds, strict=True):
                elapsed, rows = timed(read.run)
                times.append(elapsed)
                check(read.who, checksum(pa.table(rows)), read.wanted)
                del rows
        return [statistics.median(times[1:]) for times in seconds]

    def compare(self, step: str, ours: Read, other: Read, target: Target, peer: bool = False) -> None:
        times = self.time_reads(ours) if peer and not self.peers else self.time_reads(ours, other)
        self.add(step, times[0], other.who, times[1] if times[1:] else None, target)

    def full_scan(self, writer: Writer) -> Read:
        return Read(f"{writer.name} scan", partial(writer.scan, self.stored(writer)), self.wanted())

    def after_five_upserts(self) -> tuple[Path, Checksum]:
        """The MOR table, and its rows."""
        table, batches = self.copy(MOR, name="five-upserts"), self.data.batches("uniform")
        for batch in batches:
            MOR.upsert(table, batch)
        self.report.sizes[f"{MOR.name}, after five upserts"] = size_bytes(table)
        return table, self.wanted(*batches)
