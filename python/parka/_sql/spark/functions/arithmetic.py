"""Arithmetic."""

from ..coercion import ANY
from ..registry import Call, function
from ..values import Value


@function("+ - * /", ANY)
def _arithmetic(call: Call, left: Value, right: Value) -> Value:
    return call.context.by_duckdb(f"{{0}} {call.name} {{1}}", left, right)
