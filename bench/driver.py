"""What the driver of tasks spends on each file group and commit. Each action gets a fresh driver, with a worker in
another process, so that its CPU time and memory are the driver's alone."""

import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

import parka
from answers import WrongAnswerError, check, checksum
from harness import COW, MOR, Bench, cleared, timed
from parka import tasks
from report import markdown_table

GROUPS_PER_PARTITION = 100
GROUPS_PER_TASK = 10
PARTS = 4
# A file for each row, and no service but those that are timed.
OPTIONS: dict[str, object] = {
    "hoodie.parquet.max.file.size": 1,
    "hoodie.parquet.small.file.limit": 0,
    "hoodie.compact.inline": False,
    "hoodie.log.compaction.inline": False,
    "hoodie.clustering.inline": False,
    "hoodie.clean.automatic": False,
}
SCHEMA = pa.schema([(name, pa.int64()) for name in ("id", "day", "version")])
SPAWN = multiprocessing.get_context("spawn")


class Cost(NamedTuple):
    cpu_seconds: float
    memory_bytes: int
    message_bytes: int


def _rows(keys: range, version: int) -> pa.Table:
    days = [key // GROUPS_PER_PARTITION for key in keys]
    return pa.table([list(keys), days, [version] * len(keys)], schema=SCHEMA)


def _work(keys: range, version: int, task: tasks.Task) -> bytes:
    rows = None if task.part is None else _rows(keys[task.part :: PARTS], version)
    return tasks.Worker(threads=1).run(task, rows)


class Driver:
    def __init__(self, table: Path, groups: int, pool: ProcessPoolExecutor) -> None:
        self.table, self.groups, self.pool, self.message_bytes = table, groups, pool, 0

    def executor(self, keys: range, version: int) -> tasks.Executor:
        def run(listed: list[tasks.Task]) -> list[bytes]:
            results = list(self.pool.map(partial(_work, keys, version), listed, chunksize=100))
            self.message_bytes += sum(len(task.data) for task in listed) + sum(map(len, results))
            return results

        return tasks.Executor(run, max(len(keys) // GROUPS_PER_TASK, 1))

    def write(self, keys: range, version: int, options: dict[str, object] = OPTIONS) -> None:
        executor = self.executor(keys, version)
        tasks.write_hudi(self.table, SCHEMA, PARTS, executor, "upsert", "id", None, "day", "mor", options=options)

    def load(self) -> None:
        self.write(range(self.groups), 0)

    def load_with_statistics(self) -> None:
        self.table = cleared(self.table.with_suffix(".statistics"))
        self.write(range(self.groups), 0, OPTIONS | {"hoodie.metadata.index.column.stats.enable": True})

    def plan(self) -> None:
        listed = tasks.split(parka.HudiTable(self.table).read_snapshot(), self.groups // GROUPS_PER_TASK)
        self.message_bytes += sum(len(task.data) for task in listed)

    def upsert_all(self) -> None:
        self.write(range(self.groups), 1)

    def compact(self) -> None:
        parka.HudiTable(self.table).compact(executor=self.executor(range(self.groups), 0))

    def upsert_one(self) -> None:
        self.write(range(1), 2)


ACTIONS: list[tuple[str, Callable[[Driver], None]]] = [
    ("Load, a new file group for each row", Driver.load),
    ("The same with a metadata table and column statistics", Driver.load_with_statistics),
    ("Open, plan a snapshot and split it", Driver.plan),
    ("Upsert into every file group", Driver.upsert_all),
    ("Compact every file group", Driver.compact),
    ("Open and plan after the load, upsert and compaction", Driver.plan),
    ("Open and upsert one row after them", Driver.upsert_one),
]


def _peak_bytes() -> int:
    """Unlike ru_maxrss, this starts anew in a spawned process."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) << 10


def _measure(action: Callable[[Driver], None], table: Path, groups: int) -> Cost:
    with ProcessPoolExecutor(1, SPAWN) as pool:
        pool.submit(int).result()
        _rows(range(1), 0)
        driver, peak, start = Driver(table, groups, pool), _peak_bytes(), time.process_time()
        action(driver)
        return Cost(time.process_time() - start, _peak_bytes() - peak, driver.message_bytes)


def _costs(table: Path, groups: int) -> list[Cost]:
    costs = []
    for _, action in ACTIONS:
        with ProcessPoolExecutor(1, SPAWN) as fresh:
            costs.append(fresh.submit(_measure, action, table, groups).result())
    written = parka.HudiTable(table)
    found = len(written.file_slices()), pc.sum(written.read_snapshot().to_arrow()["version"]).as_py()
    if found != (groups, groups + 1):
        raise WrongAnswerError(f"{groups} file groups gave the groups and the sum {found}")
    return costs


def _upsert_by_tasks(table: Path, batch: Path) -> None:
    rows, workers, worker = parka.read_files(batch).to_arrow(), os.cpu_count() or 1, tasks.Worker(threads=1)
    size = rows.num_rows // PARTS + 1

    def run_one(task: tasks.Task) -> bytes:
        return worker.run(task, None if task.part is None else rows.slice(task.part * size, size))

    with ThreadPoolExecutor(workers) as pool:
        tasks.write_hudi(table, rows.schema, PARTS, tasks.Executor(partial(pool.map, run_one), workers))


def _overhead(bench: Bench) -> None:
    """What the rounds and the scratch files cost, on the same cores."""
    for writer in (COW, MOR):
        seconds = []
        for number in range(bench.runs):
            table, batch = bench.copy(writer), bench.data.batch("uniform", number)
            seconds.append(timed(_upsert_by_tasks, table, batch)[0])
            check("tasks", checksum(writer.scan(table)), bench.wanted(batch))
        alone = bench.time_write(writer, bench.memory, "uniform")
        bench.add(f"{writer.name} upsert of 1% as tasks", statistics.median(seconds), "the thread pool", alone, None)


def driver(bench: Bench) -> None:
    """The cost of a file group is the slope between a small table and one with as many groups as --commits says."""
    _overhead(bench)
    few, many = GROUPS_PER_TASK, max(bench.commits, 2 * GROUPS_PER_TASK)
    table = bench.memory / "driver"
    small, large = (_costs(cleared(table), groups) for groups in (few, many))
    commit_bytes = max(path.stat().st_size for path in table.glob(".hoodie/timeline/*_*.deltacommit"))
    cleared(table)

    cleared(table.with_suffix(".statistics"))

    def cells(name: str, fixed: Cost, grown: Cost) -> list[str]:
        cpu, memory, messages = ((high - low) / (many - few) for low, high in zip(fixed, grown, strict=True))
        return [name, f"{1e3 * fixed.cpu_seconds:.1f}", f"{1e6 * cpu:.0f}", f"{memory:,.0f}", f"{messages:,.0f}"]

    header = ["The driver", "CPU for the call, ms", "CPU a group, µs", "Memory a group, B", "Messages a group, B"]
    rows = [cells(name, *costs) for (name, _), *costs in zip(ACTIONS, small, large, strict=True)]
    bench.report.notes.append(markdown_table(header, rows))
    bench.report.notes.append(f"Measured at {many:,} file groups. A commit takes {commit_bytes / many:.0f} B for each.")
