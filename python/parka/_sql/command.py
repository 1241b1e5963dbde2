"""`parka sql`: one script from the arguments or standard input, or a shell on a terminal."""

import argparse
import sys
from typing import Any

from .._extras import lasting_imports
from .._statements import sql_module
from .._terminal import DiscreetParser

_EXAMPLES = """examples:
  parka sql --table trips=lake/trips "SELECT city, sum(fare) FROM trips GROUP BY city"
  parka sql --warehouse lake < nightly.sql
  parka sql --param least=20 "SELECT * FROM 'lake/trips' WHERE fare > :least" --output dear.csv
"""


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError("expected NAME=VALUE")  # The text may be a secret.
    return name, value


def _parser() -> argparse.ArgumentParser:
    parser = DiscreetParser(
        prog="parka sql",
        description="Query and change tables with Hudi's Spark SQL.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    pairs: dict[str, Any] = {"type": _pair, "action": "append", "default": []}
    add("query", nargs="?", metavar="QUERY", help="statements; by default standard input, or a shell on a terminal")
    add("--table", metavar="NAME=PATH", help="name a table or a file; may be repeated", **pairs)
    add("--warehouse", metavar="DIR", default=".", help="where tables go by their folders' names (default: here)")
    add("--consistent", action="store_true", help="read a mirror's tables as of one source transaction")
    add("--param", metavar="NAME=TEXT", help="the value of :NAME, as a string; may be repeated", **pairs)
    add("--format", choices=["table", "csv", "jsonl", "parquet"], help="of the rows (default: table, or by --output)")
    add("--output", metavar="FILE", help="write the last statement's rows there")
    add("--escape-formulas", action="store_true", help="for CSV: keep a spreadsheet from computing any text")
    add("-o", "--option", metavar="KEY=VALUE", help="a Hudi option for every table; may be repeated", **pairs)
    add("--storage-option", metavar="KEY=VALUE", help="an option of the storage; may be repeated", **pairs)
    add("--memory-limit", metavar="SIZE", help="such as 512MB, for parka and for DuckDB each")
    add("--threads", type=int, metavar="N", help="default: one for each core")
    return parser


def main(arguments: list[str]) -> int:
    parser = _parser()
    given = parser.parse_args(arguments)
    interactive = given.query is None and sys.stdin.isatty()
    if interactive and (given.output or given.format == "parquet"):
        parser.error("--output and --format parquet need a QUERY or a script")
    if given.format == "parquet" and given.output is None and sys.stdout.isatty():
        parser.error("--format parquet needs --output, or a pipe")
    is_csv = given.format == "csv" if given.format else (given.output or "").lower().endswith(".csv")
    if given.escape_formulas and not is_csv:
        parser.error("--escape-formulas is only for CSV")

    with lasting_imports():
        sessions, consoles = sql_module("session"), sql_module("console")
    session = sessions.Session(
        dict(given.table),
        given.warehouse,
        dict(given.option),
        dict(given.storage_option),
        given.memory_limit,
        given.threads,
        consistent=given.consistent,
    )
    console = consoles.Console(
        session, dict(given.param), given.format, given.escape_formulas, dict(given.storage_option)
    )
    if interactive:
        console.converse()
    else:
        script = (
            given.query
            if given.query not in (None, "-")
            else sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape")
        )
        console.run(script, given.output)
    return 0
