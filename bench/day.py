"""A table's working day: a load, 30 commits of scattered rows with a scan after every tenth, and then lookups.

The table is the orders without partitions. Every engine has its default options, and runs in a process of its own.
"""

import json
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import day_engine
from answers import Checksum, WrongAnswerError, check, checksum, checksum_of
from day_engine import COMMITS, ENGINES, SCAN_EVERY, commit_files, keys_to_look_up
from harness import Bench, cleared
from report import Target, Verdict, markdown_table
from workload import KEY, ORDERING, changes, save

ROWS_A_COMMIT = 10_000
ENVIRONMENTS = {"DuckLake": "ducklake", "Paimon": "paimon", "Lance": "lance"}  # Of peers.txt.
NO_LAKE_FORMAT = "DuckDB"
MOST_STORED = 1.25
STEPS = {
    "load": ("Load", Target.speedup(1.25)),
    "commit": ("Commit", Target.speedup(1.5)),
    "scan": ("Scan", Target.speedup(2)),
    "lookup": ("Lookup", Target.speedup(2)),
    "day": ("The whole day", Target.speedup(5)),
}


@dataclass(frozen=True)
class Answers:
    totals: list[list[int]]  # At each scan, the count of rows and the sum of their ordering values.
    scanned: Checksum
    found: Checksum


@dataclass(frozen=True)
class Day:
    seconds: dict[str, float]
    stored_bytes: int

    def cells(self) -> list[str]:
        return [*(f"{self.seconds[step]:.3g}" for step in STEPS), f"{self.stored_bytes / 1e6:,.0f}"]


def with_uuids(rows: pa.Table) -> pa.Table:
    """An integer always gives the same UUID, which looks random."""
    words = rows[KEY].to_numpy().astype(np.uint64)[:, None]
    words = words * np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], np.uint64)
    words = (words ^ (words >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    digits = np.frombuffer(words.byteswap().tobytes().hex().encode(), np.uint8).reshape(-1, 32)
    text = np.ascontiguousarray(np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1))
    return rows.set_column(0, KEY, pa.array(text.view("S36").ravel()).cast(pa.string()))


def generate(bench: Bench, folder: Path, uuids: bool) -> None:
    table = pq.read_table(bench.data.load).combine_chunks()
    batches = [changes(table, min(ROWS_A_COMMIT, len(table) // 10), 0, ts) for ts in range(1, COMMITS + 1)]
    for file, rows in zip([folder / "load.parquet", *commit_files(folder)], [table, *batches], strict=True):
        save(with_uuids(rows) if uuids else rows, file)


def after_commits(folder: Path, count: int) -> duckdb.DuckDBPyRelation:
    written = duckdb.read_parquet([str(file) for file in commit_files(folder)[:count]])
    latest = written.query("w", f"FROM w QUALIFY {ORDERING} = max({ORDERING}) OVER (PARTITION BY {KEY})")
    newer = duckdb.from_arrow(pa.table(latest))
    return duckdb.read_parquet(str(folder / "load.parquet")).join(newer, KEY, "anti").union(newer)


def right_answers(folder: Path) -> Answers:
    scans = [after_commits(folder, count) for count in range(SCAN_EVERY, COMMITS + 1, SCAN_EVERY)]
    totals = [list(rows.aggregate(f"count(*), sum({ORDERING})").fetchall()[0]) for rows in scans]
    keys = duckdb.from_arrow(pa.table({KEY: keys_to_look_up(folder)}))
    return Answers(totals, checksum_of(scans[-1]), checksum_of(scans[-1].join(keys, KEY, "semi")))


def run_engine(bench: Bench, name: str, folder: Path, wanted: Answers) -> Day:
    place = cleared(bench.memory / "day")
    place.mkdir()
    python = (
        Path(os.environ["PARKA_PEERS"], ENVIRONMENTS[name], "bin/python") if name in ENVIRONMENTS else sys.executable
    )
    command = [python, day_engine.__file__, name, folder, place, str(bench.runs)]
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)

    if result["totals"] != wanted.totals:
        raise WrongAnswerError(f"{name}'s scans gave {result['totals']}, not {wanted.totals}")
    for file, rows in {"scanned.arrows": wanted.scanned, "found.arrows": wanted.found}.items():
        check(name, checksum(pa.ipc.open_stream(pa.memory_map(str(place / file))).read_all()), rows)
    cleared(place)

    times = result["seconds"]
    seconds = {step: statistics.median(times[step]) for step in ("load", "scan", "lookup")}
    # The mean, so that table services count.
    seconds["commit"] = statistics.mean(times["commit"])
    seconds["day"] = seconds["load"] + sum(times["commit"]) + sum(times["scan"])
    return Day(seconds, result["stored_bytes"])


def compare_with_best(bench: Bench, keys: str, ours: Day, peers: dict[str, Day]) -> None:
    for step, (words, target) in STEPS.items():
        times = {name: day.seconds[step] for name, day in peers.items() if step != "scan" or name != NO_LAKE_FORMAT}
        best = min(times, key=times.__getitem__)
        bench.add(f"{words}, {keys} keys", ours.seconds[step], best, times[best], target)

    smallest = min(peers, key=lambda name: peers[name].stored_bytes)
    ratio = ours.stored_bytes / peers[smallest].stored_bytes
    step, figure = f"Stored, {keys} keys, against {smallest}", f"{ratio:.2f} times as large"
    bench.report.verdicts.append(Verdict(step, figure, f"at most {MOST_STORED} times as large", ratio <= MOST_STORED))


def working_day(bench: Bench, keys: str) -> None:
    folder = bench.disk / "day"
    generate(bench, folder, uuids=keys == "UUID")
    wanted = right_answers(folder)
    days = {name: run_engine(bench, name, folder, wanted) for name in ENGINES if bench.peers or name == "parka"}
    cleared(folder)

    header = [f"{keys} keys", *(f"{words}, s" for words, _ in STEPS.values()), "Stored, MB"]
    bench.report.notes.append(markdown_table(header, ([name, *day.cells()] for name, day in days.items())))
    if bench.peers:
        compare_with_best(bench, keys, days.pop("parka"), days)
