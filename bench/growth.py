"""Times the same steps on a small table and on one with ten times the rows, file groups, partitions or columns."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

import parka
from answers import check, checksum
from harness import Bench, cleared, timed
from report import Target

CHANGED_ROWS = 100
READS = 5
FOLLOWS_THE_CHANGE = "Incremental read"


@dataclass(frozen=True)
class Size:
    rows: int
    file_groups: int = 10
    partitions: int = 1
    columns: int = 10


def _rows(size: Size, version: int) -> pa.Table:
    keys = np.arange(size.rows)
    values = {f"c{n}": (keys * (n + 7) + version) % 1009 for n in range(size.columns - 2)}
    return pa.table({"id": keys, "part": keys * size.partitions // size.rows, **values})


def _time_read(scan: Callable[[], parka.Scan]) -> tuple[float, pa.Table]:
    """The median of several, since the first finds the caches as a far larger step has left them."""
    seconds = [timed(lambda: scan().to_arrow())[0] for _ in range(READS)]
    return statistics.median(seconds), scan().to_arrow()


def _time_steps(path: Path, size: Size) -> dict[str, float]:
    """The small commit is of the first keys, so it touches one file group at any size."""
    first, second = _rows(size, 0), _rows(size, 1)
    spread, few = second.take(np.arange(0, size.rows, 100)), second.slice(0, min(CHANGED_ROWS, size.rows))
    options = {"hoodie.parquet.small.file.limit": 0, "hoodie.clustering.inline": False}
    table = parka.HudiTable.create(cleared(path), first.schema, "id", None, "part", "mor", options=options)
    loads = max(size.file_groups // size.partitions, 1)
    pieces = [first.filter(np.arange(size.rows) * loads // size.rows == n) for n in range(loads)]
    seconds = {"Load": timed(lambda: [table.append(piece) for piece in pieces])[0]}
    seconds["Upsert of 1%"], before = timed(table.upsert, spread)
    seconds["Scan"], scanned = _time_read(lambda: parka.HudiTable(path).read_snapshot())
    check("parka", checksum(scanned.filter(scanned["id"].to_numpy() % 100 == 0)), checksum(spread))
    seconds["Small commit"] = timed(table.upsert, few)[0]
    seconds[FOLLOWS_THE_CHANGE], changes = _time_read(lambda: table.read_incremental(before, columns=["id"]))
    check("parka", checksum(changes), checksum(few.select(["id"])))
    seconds["Compaction"] = timed(table.compact)[0]
    return seconds


def growth(bench: Bench) -> None:
    base = Size(bench.data.rows // 15)
    for name, small in {
        "rows": base,
        "file_groups": replace(base, file_groups=max(min(20, base.rows // 1000), 1)),
        "partitions": replace(base, partitions=max(min(100, base.rows // 1000), 10)),
        "columns": base,
    }.items():
        sizes = (replace(small, **{name: 10 * getattr(small, name)}), small)
        rounds = [[_time_steps(bench.memory / "growth", size) for size in sizes] for _ in range(bench.runs)]
        times = {step: [statistics.median(run[i][step] for run in rounds) for i in (0, 1)] for step in rounds[0][0]}
        worst = max(times, key=lambda step: times[step][0] / times[step][1])
        words = f"ten times the {name.replace('_', ' ')}"
        bench.add(
            f"{worst}, which grew most with {words}", times[worst][0], "Before", times[worst][1], Target.within(12)
        )
        if name != "columns":
            ours, before = times[FOLLOWS_THE_CHANGE]
            bench.add(
                f"{FOLLOWS_THE_CHANGE} of {CHANGED_ROWS} rows, {words}", ours, "Before", before, Target.within(1.5)
            )
    cleared(bench.memory / "growth")
