"""The filters that DuckDB offers to a source, in the library's SQL.

DuckDB applies only those that the source turns down. So a filter is translated only if the library takes the whole of
it, and the two agree on nulls, on NaN and on the order of strings. Any other raises BadInputError.
"""

from datetime import UTC, datetime, timedelta
from typing import Any

import pyarrow as pa

from .._errors import BadInputError
from .._filters import column_text, literal_text, type_at

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def _column(node: Any, schema: pa.Schema) -> str:
    if getattr(type_at(schema, node.parts), "unit", None) == "ns":
        raise BadInputError("DuckDB may round nanoseconds")
    return column_text(node.parts)


def _constant(node: Any) -> str:
    zoned = node.type == "TIMESTAMP WITH TIME ZONE"
    return literal_text(_EPOCH + timedelta(microseconds=node.value) if zoned else node.value)


def condition_text(node: Any, schema: pa.Schema) -> str:
    match type(node).__name__, getattr(node, "op", None):
        case "Binary", "AND" | "OR":
            return f"({condition_text(node.left, schema)} {node.op} {condition_text(node.right, schema)})"
        case "Binary", "=" | "!=" | "<" | "<=" | ">" | ">=":
            return f"{_column(node.left, schema)} {node.op} {_constant(node.right)}"
        case "Unary", "NOT":
            return f"NOT {condition_text(node.operand, schema)}"
        case "Postfix", "IS NULL" | "IS NOT NULL":
            return f"{_column(node.operand, schema)} {node.op}"
        case "In", None:
            return f"{_column(node.operand, schema)} IN ({', '.join(map(_constant, node.values))})"
    raise BadInputError("the filter is of an unknown kind")
