"""Spark's order of nested values.

Both engines compare arrays and structs part by part, take two nulls inside them for equal, and put NaN above every
number. But Spark puts a null part before any other value, and DuckDB puts it after.
"""

from dataclasses import replace

from ..types import Kind
from ..values import Value, each, member, packed
from .nested_parts import check_comparable, present, unless_null


def _with_null_first(part: Value) -> Value:
    return packed([("present", present(part)), ("value", sortable(part))])


def _sortable_members(whole: Value) -> Value:
    return packed((name, _with_null_first(member(whole, position))) for position, name in enumerate(whole.type.names))


def sortable(value: Value) -> Value:
    """A value that DuckDB compares and sorts as Spark does `value`. It is `value` itself unless that is nested."""
    check_comparable("a sort", value.type)
    if value.kind not in (Kind.ARRAY, Kind.STRUCT):
        return value
    key = each(value, _with_null_first) if value.kind == Kind.ARRAY else unless_null([value], _sortable_members)
    return replace(key, is_constant=value.is_constant)
