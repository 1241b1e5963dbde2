"""Shows that with default options a table's space, and the cost of a commit, do not grow with its history."""

import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

import parka
from answers import WrongAnswerError
from harness import Bench, cleared, size_bytes, timed
from report import Target, Verdict, megabytes

EARLY = 100
SAMPLES = 66  # Six archivals.
NEW_ROWS, UPDATES = 1000, 10
MOST_TIMES_LIVE = 8


def _length(bench: Bench) -> int:
    """Half the benchmark's long history, since this step makes five of them."""
    return max(bench.commits // 2, 2 * EARLY)


def _rows(ids: "np.ndarray[tuple[int], np.dtype[np.int64]]", step: int) -> pa.Table:
    noise = np.random.default_rng(step).random((2, len(ids)))
    return pa.table({"id": ids, "ts": np.full(len(ids), step), "a": noise[0], "b": noise[1]})


def _space(bench: Bench) -> None:
    """Under copy-on-write an update rewrites its whole file, so there the updates are of the last commit's rows."""
    commits = _length(bench)
    for kind, reach, which in (("MERGE_ON_READ", sys.maxsize, "any"), ("COPY_ON_WRITE", NEW_ROWS, "recent")):
        path, schema = bench.memory / "space", _rows(np.arange(0), 0).schema
        table = parka.HudiTable.create(path, schema, "id", "ts", options={"hoodie.table.type": kind})
        for step in range(commits):
            first = NEW_ROWS * step
            back = np.random.default_rng(step).choice(min(first, reach), UPDATES if step else 0, replace=False)
            table.upsert(_rows(np.concatenate([np.arange(first, first + NEW_ROWS), first - 1 - back]), step))
        if (found := table.read_snapshot().to_arrow().num_rows) != NEW_ROWS * commits:
            raise WrongAnswerError(f"{commits} commits left {found} rows")

        stored, live = size_bytes(path), table.describe()["bytes"]
        name = f"Space of {commits:,} commits of {NEW_ROWS:,} new rows and {UPDATES} updates of {which} rows"
        name += ", MOR" if kind == "MERGE_ON_READ" else ", COW"
        figure, target = f"{stored / live:.1f} times the live bytes", f"at most {MOST_TIMES_LIVE} times"
        bench.report.notes.append(f"{name}: {megabytes(stored)} with all history, {figure}.")
        bench.report.verdicts.append(Verdict(name, figure, target, stored <= MOST_TIMES_LIVE * live))
        cleared(path)


def _row(number: int) -> pa.Table:
    return pa.table({"id": [0], "number": [number]})


def _grow(path: Path, commits: int, options: dict[str, str], overwrites: bool) -> list[parka.Commit]:
    table = parka.HudiTable.create(path, _row(0).schema, "id", options=options)
    return [(table.overwrite if overwrites and n % 10 == 1 else table.upsert)(_row(n)) for n in range(commits)]


def _compare(bench: Bench, step: str, early: Callable[[], object], late: Callable[[], object], first: int) -> None:
    """The two take turns. Times are averaged, so that the services that some commits run count."""
    pairs = [(timed(early)[0], timed(late)[0]) for _ in range(SAMPLES)]
    other, ours = (statistics.mean(each) for each in zip(*pairs, strict=True))
    bench.add(f"{step}, after {_length(bench):,} commits", ours, f"After {first}", other, Target.within(1.5))


def _commit(path: Path) -> None:
    parka.HudiTable(path).upsert(_row(0))


def _read_changes(path: Path, start: parka.Commit) -> None:
    if (found := parka.HudiTable(path).read_cdc(start).to_arrow().num_rows) < EARLY:
        raise WrongAnswerError(f"the last {EARLY} commits made {found} changes")


def _long_histories(bench: Bench) -> None:
    early, late = bench.memory / "early", bench.memory / "late"
    lengths = {early: 2 * EARLY, late: _length(bench)}
    queries = [partial(_read_changes, path, _grow(path, n, {}, True)[-EARLY - 1]) for path, n in lengths.items()]
    _compare(bench, f"CDC of the last {EARLY} commits", queries[0], queries[1], 2 * EARLY)

    _grow(cleared(early), EARLY, {}, True)
    _compare(bench, "Commit, every tenth an overwrite", partial(_commit, early), partial(_commit, late), EARLY)

    for path, count in ((early, EARLY), (late, _length(bench))):
        _grow(cleared(path), count, {"hoodie.clean.commits.retained": "50"}, False)
    _compare(bench, "Commit with 50 retained", partial(_commit, early), partial(_commit, late), EARLY)
    cleared(early)
    cleared(late)


def _old_table(bench: Bench) -> None:
    """A policy of 0 hours makes every write look for files to clean, as one after a pause does on day 8."""
    partitions, seconds = _length(bench), []
    for name, options in (("young", {}), ("old", {"hoodie.clean.hours.retained": "0"})):
        path = bench.memory / name
        rows = pa.table({"id": np.arange(partitions), "day": np.arange(partitions)})
        table = parka.HudiTable.create(path, rows.schema, partition_by="day", options=options)
        table.append(rows)
        new = [pa.table({"id": [day], "day": [day]}) for day in range(partitions, partitions + SAMPLES)]
        seconds.append(statistics.median(timed(_append, path, row)[0] for row in new))
        cleared(path)
    step = f"Commit to {partitions:,} partitions, past the retention, with nothing to clean"
    bench.add(step, seconds[1], "Within the retention", seconds[0], Target.within(1.5))


def _append(path: Path, rows: pa.Table) -> None:
    parka.HudiTable(path).append(rows)


def flat(bench: Bench) -> None:
    _space(bench)
    _long_histories(bench)
    _old_table(bench)
