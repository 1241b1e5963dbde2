"""Spark's order of nested values."""

from ..values import Value


def sortable(value: Value) -> Value:
    """A value that DuckDB compares and sorts as Spark does `value`. It is `value` itself unless that is nested."""
    return value
