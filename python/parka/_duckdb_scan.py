"""Scans as DuckDB tables, with their columns and filters pushed down.

DuckDB offers each filter to its source, and applies only those that the source turns down. So a filter is accepted only
if the library takes the whole of it, and the two agree on nulls, on NaN and on the order of strings.

The protocol is that of `duckdb._sources`, which unlike a pyarrow dataset also carries a row count for the optimizer.
It is not public, so any other release than the tested one gets a plain stream, and filters for itself.
"""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, TypeVar

import pyarrow as pa

from ._errors import BadInputError
from ._extras import require
from ._filters import column_text, literal_text, type_at
from ._rows import Scan

_TESTED_RELEASE = "2.0."
_Source = TypeVar("_Source")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def _column(node: Any, schema: pa.Schema) -> str:
    if getattr(type_at(schema, node.parts), "unit", None) == "ns":
        raise BadInputError("DuckDB may round nanoseconds")
    return column_text(node.parts)


def _constant(node: Any) -> str:
    zoned = node.type == "TIMESTAMP WITH TIME ZONE"
    return literal_text(_EPOCH + timedelta(microseconds=node.value) if zoned else node.value)


def _condition(node: Any, schema: pa.Schema) -> str:
    match type(node).__name__, getattr(node, "op", None):
        case "Binary", "AND" | "OR":
            return f"({_condition(node.left, schema)} {node.op} {_condition(node.right, schema)})"
        case "Binary", "=" | "!=" | "<" | "<=" | ">" | ">=":
            return f"{_column(node.left, schema)} {node.op} {_constant(node.right)}"
        case "Unary", "NOT":
            return f"NOT {_condition(node.operand, schema)}"
        case "Postfix", "IS NULL" | "IS NOT NULL":
            return f"{_column(node.operand, schema)} {node.op}"
        case "In", None:
            return f"{_column(node.operand, schema)} IN ({', '.join(map(_constant, node.values))})"
    raise BadInputError("the filter is of an unknown kind")


class Pushdown:
    """A scan that DuckDB narrows. `opened` has each pass that it started, with the filter."""

    schema_is_stable = True

    def __init__(self, scan: Scan) -> None:
        self.obj = scan
        self.implied: list[str] = []  # Filters of the query that DuckDB will not offer.
        self.opened: dict[tuple[tuple[str, ...], str | None], Scan] = {}

    def __arrow_c_schema__(self) -> object:
        return self.obj.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        self.opened[(), None] = self.obj
        return self.obj.__arrow_c_stream__()

    def rows(self) -> int:
        """An estimate will do: DuckDB orders joins by it, and takes no answer from it."""
        return self.obj._estimate_rows()

    def accepts(self, predicate: Any) -> bool:
        try:
            # The parentheses use up the depth that joining it to other filters will.
            self.obj._narrow([], f"((({_condition(predicate, self.obj.schema)})))")
        except (BadInputError, OverflowError, RecursionError):
            return False
        return True

    def stream(self, columns: Sequence[int] | None, filters: Sequence[Any]) -> tuple[object, bool]:
        names = self.obj.schema.names
        exact = columns is not None and 0 < len(set(columns)) == len(columns)
        chosen = tuple(names[index] for index in columns or ()) if exact else tuple(names)
        condition = " AND ".join([*self.implied, *(_condition(node, self.obj.schema) for node in filters)]) or None
        narrow = self.opened[chosen, condition] = self.obj._narrow(chosen, condition)
        return narrow.__arrow_c_stream__(), exact


@cache
def with_protocol(source: type[_Source]) -> type[_Source]:
    """The class, as one whose `rows`, `accepts` and `stream` DuckDB calls, if this release is known to."""
    if not require("duckdb", "sql").__version__.startswith(_TESTED_RELEASE):
        return source
    return type("ParkaScan", (source, require("duckdb._sources", "sql").ArrowScanSource), {})


def as_source(scan: Scan) -> Pushdown:
    """What to register with DuckDB."""
    return (with_protocol(Pushdown) if scan._can_narrow() else Pushdown)(scan)
