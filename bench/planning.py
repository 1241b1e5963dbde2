"""Times opening a table of many file groups and planning a scan of it, from the metadata table and from a listing."""

import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pyarrow as pa

import parka
from answers import WrongAnswerError
from harness import Bench, cleared, timed
from report import Target

PARTITIONS = 100
COMMITS = 100  # Fewer in a run with a shorter history than the default.


def make_table(path: Path, commits: int) -> None:
    """Each commit gives every partition one more file group. Spark's default indexes are kept."""
    options = {
        "hoodie.metadata.index.column.stats.enable": "true",
        "hoodie.parquet.small.file.limit": "0",
        "hoodie.clustering.inline": "false",
    }
    for commit in range(commits):
        rows = pa.table({"id": range(commit * PARTITIONS, (commit + 1) * PARTITIONS), "part": range(PARTITIONS)})
        parka.write_hudi(path, rows, "append", record_key="id", partition_by="part", options=options)


def _parka_plans(path: Path, options: dict[str, str]) -> parka.Scan:
    return parka.HudiTable(path, options).read_snapshot()


def _hudi_rs_plans(path: Path) -> int:
    from hudi import HudiReadOptions, HudiTable

    return len(HudiTable(str(path)).get_file_slices(HudiReadOptions()))


def _median_seconds(plan: Callable[[], object], runs: int) -> float:
    plan()
    return statistics.median(timed(plan)[0] for _ in range(runs))


def planning(bench: Bench) -> None:
    commits = min(COMMITS, bench.commits // 20)
    groups, path = commits * PARTITIONS, bench.memory / "many-groups"
    make_table(path, commits)
    for source, options in (("the metadata table", {}), ("a listing", {"hoodie.metadata.enable": "false"})):
        ours = partial(_parka_plans, path, options)
        found = [ours().to_arrow().num_rows, *([_hudi_rs_plans(path)] if bench.peers else [])]
        if set(found) != {groups}:
            raise WrongAnswerError(f"the plans have {found} file groups, not {groups}")
        theirs = _median_seconds(partial(_hudi_rs_plans, path), bench.runs) if bench.peers else None
        step = f"Open and plan a scan of {groups:,} file groups, from {source}"
        target = None if options else Target.speedup(5)
        bench.add(step, _median_seconds(ours, bench.runs), "hudi-rs, same table", theirs, target)
    cleared(path)
