"""Writes docs/sql-functions.md from the tables that the translator itself goes by. parka must be importable."""

import textwrap
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path

from parka._sql.spark import functions
from parka._sql.spark.casts import RULES
from parka._sql.spark.functions.time_patterns import PATTERN_LETTERS
from parka._sql.spark.registry import ENTRIES, Role
from parka._sql.spark.spark_names import SPARK_FUNCTIONS
from parka._sql.spark.types import Kind

PAGE = Path(__file__).parents[1] / "docs" / "sql-functions.md"
WIDTH = 120
INTRODUCTION = """\
# SQL functions

These are the functions, operators, casts and date patterns of [parka's SQL](sql.md). Each gives the value and the type
that Spark 3.5 gives with ANSI mode off, or else [an error](sql.md#where-the-dialects-differ). Spark's own documentation
says what each one does. `tools/sql_reference.py` writes this page from the code."""
HEADINGS = {
    "Aggregates": [Role.AGGREGATE],
    "Window functions": [Role.WINDOW],
    "Functions that make rows": [Role.GENERATOR],
}


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def paragraph(names: Iterable[str]) -> str:
    return textwrap.fill(listed(names), WIDTH)


def table(*rows: Sequence[str]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (rows[0], ["---"] * len(rows[0]), *rows[1:]))


def having(roles: Sequence[Role]) -> list[str]:
    return sorted(name for name, entry in ENTRIES.items() if name.isidentifier() and entry.role in roles)


def function_sections() -> list[str]:
    by_initial = groupby(having([Role.SCALAR, Role.VOLATILE]), key=lambda name: name[0])
    parts = ["## Operators", paragraph(sorted(name for name in ENTRIES if not name.isidentifier()))]
    parts += ["## Scalar functions", *(paragraph(names) for _, names in by_initial)]
    for heading, roles in HEADINGS.items():
        parts += [f"## {heading}", paragraph(having(roles))]

    # `range` makes a table, so it has no entry.
    refused = sorted(SPARK_FUNCTIONS - set(ENTRIES) - {"range"})
    return [
        *parts,
        "These may also stand in `FROM`, as may `range`.",
        "## Refused functions",
        "Each of these raises an `UnsupportedError` that names it. A name that Spark lacks goes to DuckDB.",
        paragraph(refused),
    ]


def cast_section() -> list[str]:
    kinds = [kind for kind in Kind if kind not in (Kind.VOID, Kind.FOREIGN)]
    rows = []
    for source in kinds:
        targets = [target.value for target in kinds if target != source and (source, target) in RULES]
        rows.append([source.value, ", ".join(targets)])
    introduction = (
        "`CAST` and `TRY_CAST` take these pairs. An array, map or struct is also cast to another, part by part."
    )
    return ["## Casts", introduction, table(["From", "To"], *rows)]


def pattern_section() -> list[str]:
    rows = [
        [letter.field, listed(name * count for count in letter.prints), listed(name * count for count in letter.reads)]
        for name, letter in PATTERN_LETTERS.items()
        if letter.prints
    ]
    introduction = "`date_format`, `to_timestamp` and their kin take these runs of letters, and refuse any other."
    return ["## Date patterns", introduction, table(["Field", "In printing", "In reading"], *rows)]


def page() -> str:
    functions.import_all()
    return "\n\n".join([INTRODUCTION, *function_sections(), *cast_section(), *pattern_section()]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
