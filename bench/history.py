"""Times opening a table, and committing to it, early and late in a long history of which nothing is cleaned."""

import statistics
import time
from pathlib import Path
from typing import Literal, NamedTuple

import pyarrow as pa

import parka
from answers import WrongAnswerError
from harness import Bench, cleared
from report import Target

TableType = Literal["cow", "mor"]
TABLE_TYPES: tuple[TableType, ...] = ("cow", "mor")
KEYS = 100
EARLY = 100
SAMPLES = 200


class Costs(NamedTuple):
    open_seconds: float
    commit_seconds: float


def _row(number: int) -> pa.Table:
    return pa.table({"id": [number % KEYS], "number": [number]})


def _grow(path: Path, table_type: TableType, commits: int) -> None:
    options = {"hoodie.clean.automatic": "false"}
    table = parka.HudiTable.create(path, _row(0).schema, record_key="id", table_type=table_type, options=options)
    table.append(pa.concat_tables(map(_row, range(KEYS))))
    made = [table.upsert(_row(number)) for number in range(1, commits)]
    number = commits // 3
    then = table.read_snapshot(made[number - 1], filter=f"id = {number % KEYS}").to_arrow()
    if then != _row(number) or table.read_incremental(made[number - 2], made[number - 1]).to_arrow() != then:
        raise WrongAnswerError(f"commit {number} of {commits} reads as {then.to_pylist()}")


def early_and_late(folder: Path, table_type: TableType, commits: int) -> list[Costs]:
    """The two tables take turns. Commits are averaged, so that the services that some of them run count."""
    paths = [folder / f"{table_type}-early", folder / f"{table_type}-late"]
    for path, count in zip(paths, (EARLY, commits), strict=True):
        _grow(path, table_type, count)
    opens: list[list[float]] = [[], []]
    writes: list[list[float]] = [[], []]
    for number in range(SAMPLES):
        for path, opened, written in zip(paths, opens, writes, strict=True):
            start = time.perf_counter()
            table = parka.HudiTable(path)
            table.read_snapshot()
            middle = time.perf_counter()
            table.upsert(_row(number))
            opened.append(middle - start)
            written.append(time.perf_counter() - middle)
    for path in paths:
        cleared(path)
    return [Costs(statistics.median(o), statistics.mean(w)) for o, w in zip(opens, writes, strict=True)]


def history(bench: Bench) -> None:
    for kind in TABLE_TYPES:
        early, late = early_and_late(bench.memory, kind, bench.commits)
        for step, ours, other in zip(("Open and plan a scan", "Commit one row"), late, early, strict=True):
            name = f"{step}, {kind.upper()}, after {bench.commits:,} commits"
            bench.add(name, ours, f"After {EARLY}", other, Target.within(1.5))
