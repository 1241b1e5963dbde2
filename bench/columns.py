"""Renaming and dropping a column, and what scans and upserts cost afterwards."""

import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

import parka
from answers import check, checksum
from engines import Parka
from harness import COW, MOR, Bench, Read, cleared, linked_copy, timed
from report import Target
from workload import save, tenth_of

OLD, NEW = "o_comment", "o_remark"
SAMPLES = 15
CHANGES: dict[str, Callable[[parka.HudiTable], object]] = {
    "Rename a column": lambda table: table.rename_column(OLD, NEW),
    "Drop a column": lambda table: table.drop_column(OLD),
}


def _medians(bench: Bench, *runs: tuple[Path, Callable[[Path], object]]) -> list[float]:
    """Each action works on a fresh copy of its table. They take turns."""
    seconds = [
        [timed(action, linked_copy(table, bench.memory / "written"))[0] for table, action in runs]
        for _ in range(SAMPLES)
    ]
    return [statistics.median(times) for times in zip(*seconds, strict=True)]


def _change(change: Callable[[parka.HudiTable], object], table: Path) -> None:
    change(parka.HudiTable(table))


def _changes(bench: Bench) -> None:
    tenth, small = tenth_of(bench.data, bench.memory / "tenth-input"), cleared(bench.memory / "tenth")
    COW.load(small, tenth.load)
    for step, change in CHANGES.items():
        ours, other = _medians(bench, *((table, partial(_change, change)) for table in (bench.stored(COW), small)))
        bench.add(step, ours, "The same on a tenth of the table", other, Target.within(1.1))


def _afterwards(bench: Bench, writer: Parka) -> None:
    renamed, batch = bench.copy(writer, name="renamed"), bench.data.batch("uniform", 0)
    parka.HudiTable(renamed).rename_column(OLD, NEW)
    save(pq.read_table(batch).rename_columns({OLD: NEW}), renamed_batch := bench.memory / "renamed-batch.parquet")

    scan = Read(writer.name, lambda: writer.scan(renamed).rename_columns({NEW: OLD}), bench.wanted())
    bench.compare(f"{writer.name} scan after a rename", scan, bench.full_scan(writer), Target.within(1.1))

    other, ours = _medians(
        bench,
        (bench.stored(writer), partial(writer.upsert, file=batch)),
        (renamed, partial(writer.upsert, file=renamed_batch)),
    )
    check(writer.name, checksum(writer.scan(bench.memory / "written").rename_columns({NEW: OLD})), bench.wanted(batch))
    bench.add(f"{writer.name} upsert of 1% after a rename", ours, "With no rename", other, Target.within(1.1))


def columns(bench: Bench) -> None:
    _changes(bench)
    for writer in (COW, MOR):
        _afterwards(bench, writer)
