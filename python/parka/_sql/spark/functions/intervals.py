"""Intervals."""

from collections.abc import Callable

from sqlglot import exp

from .. import types
from ..values import Value, sql, string


def interval_literal(node: exp.Interval, translate: Callable[[exp.Expr], Value]) -> Value:
    unit = node.text("unit").lower().removesuffix("s")
    return sql("CAST({0} AS INTERVAL)", types.interval(unit, unit), string(f"{node.name} {unit}"))
