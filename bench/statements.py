"""SQL's own costs: how soon `parka sql` answers, and how a statement's cost grows with the table's columns."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa

import parka
from answers import WrongAnswerError
from harness import Bench, cleared, timed
from report import Target, Verdict, markdown_table

IMPORTS = "import duckdb, pyarrow, sqlglot"
MOST_GROWTH = 12
LEAST_ROWS_OF_FULL_RUN = 100_000  # A run of a smaller scale takes a tenth of the columns.


def _output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def sql_start(bench: Bench) -> None:
    """Each is a new process. They take turns, and the first round only warms up."""
    table = cleared(bench.memory / "short")
    parka.write_hudi(table, pa.table({"id": [1, 2, 3], "city": list("aab"), "fare": [5, 7, 9]}), record_key="id")
    query = "SELECT city, sum(fare) AS fares FROM t WHERE id > 1 GROUP BY city ORDER BY city"
    sql = ("parka", "sql", "--format", "csv")
    commands = [
        ((sys.executable, "-c", IMPORTS), []),
        ((*sql, "SELECT 1 AS one"), ["one", "1"]),
        ((*sql, "--table", f"t={table}", query), ["city,fares", "a,7", "b,9"]),
    ]

    seconds: list[list[float]] = [[] for _ in commands]
    for _ in range(bench.runs + 1):
        for (command, wanted), times in zip(commands, seconds, strict=True):
            elapsed, output = timed(_output, *command)
            times.append(elapsed)
            if output.split() != wanted:
                raise WrongAnswerError(f"{command[-1]} gave {output}")
    cleared(table)

    imports, constant, short = (statistics.median(times[1:]) for times in seconds)
    other = "Importing DuckDB, pyarrow and sqlglot"
    bench.add("`parka sql` of `SELECT 1`", constant, other, imports, Target.within(1.2))
    bench.add("`parka sql` of a short query on a table", short, other, imports, None)


class Statement(NamedTuple):
    name: str
    columns: int  # Of the narrower table.
    run: Callable[[parka.HudiTable], object]
    cells: list[int]  # What the column c1 holds afterwards.


def _sql(text: str) -> Callable[[parka.HudiTable], object]:
    return lambda table: parka.sql(text, t=table).to_arrow()


def _merge(table: parka.HudiTable) -> object:
    merger = table.merge(pa.table({"id": [1, 3], "c1": [5, 6]}), "t.id = s.id", source_alias="s", target_alias="t")
    return merger.when_matched_update_all().when_not_matched_insert_all().execute()


MERGE = """MERGE INTO t USING (SELECT 1 AS id, 5 AS new) s ON t.id = s.id
    WHEN MATCHED AND new < 0 THEN DELETE WHEN MATCHED THEN UPDATE SET c1 = new"""
STATEMENTS = [
    Statement("`update` of one cell", 300, lambda table: table.update({"c1": "5"}, predicate="id = 1"), [2, 5]),
    Statement("`UPDATE` of one cell", 100, _sql("UPDATE t SET c1 = 5 WHERE id = 1"), [2, 5]),
    Statement("`merge` of two rows", 100, _merge, [2, 5, 6]),
    Statement("`MERGE` with two clauses", 100, _sql(MERGE), [2, 5]),
    Statement("`DELETE` of one row", 100, _sql("DELETE FROM t WHERE id = 1"), [2]),
    Statement("`SELECT *` of one row", 100, _sql("SELECT * FROM t WHERE id = 1"), [1, 2]),
]


def _cpu_seconds(bench: Bench, statement: Statement, columns: int) -> float:
    path = cleared(bench.memory / "wide")
    parka.write_hudi(path, pa.table({"id": [1, 2], **{f"c{n}": [1, 2] for n in range(columns)}}), record_key="id")
    table = parka.HudiTable(path, threads=1)

    start = time.process_time()
    statement.run(table)
    seconds = time.process_time() - start

    cells = table.read_snapshot(columns=["c1"]).to_arrow()["c1"].sort().to_pylist()
    cleared(path)
    if cells != statement.cells:
        raise WrongAnswerError(f"{statement.name} left {cells}")
    return seconds


def wide_statements(bench: Bench) -> None:
    lines = []
    for statement in STATEMENTS:
        _cpu_seconds(bench, statement, 2)  # For the imports.
        fewest = statement.columns if bench.data.rows >= LEAST_ROWS_OF_FULL_RUN else statement.columns // 10
        widths = (fewest, 10 * fewest)
        rounds = [[_cpu_seconds(bench, statement, columns) for columns in widths] for _ in range(bench.runs)]
        narrow, wide = map(statistics.median, zip(*rounds, strict=True))

        figure, target = f"{wide / narrow:.1f} times the cost", f"at most {MOST_GROWTH}"
        step = f"{statement.name}, at 10 times the columns"
        bench.report.verdicts.append(Verdict(step, figure, target, wide <= MOST_GROWTH * narrow))
        lines.append([statement.name, f"{fewest}", f"{narrow:.3f}", f"{wide:.3f}", f"{wide / narrow:.1f}"])
    header = ["Statement", "Columns", "CPU, s", "At 10 times the columns", "Times the cost"]
    bench.report.notes += ["Statements on a table of two rows, with one thread.", markdown_table(header, lines)]
