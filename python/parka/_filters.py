"""Spells hudi-rs's (column, operator, value) triples as the SQL text that the library parses."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any, TypeAlias
from uuid import UUID

import pyarrow as pa

from ._arguments import text, wrong_type
from ._errors import BadInputError

Triple: TypeAlias = tuple[str, str, Any]
"""A column, an operator and a value, such as `("fare", ">", 20)`."""
Filter: TypeAlias = str | Triple | Sequence[Triple]
"""A condition in SQL, or triples that must all hold."""

_COMPARISONS = ("=", "!=", "<>", "<", "<=", ">", ">=")
_MEMBERSHIPS = ("IN", "NOT IN")


def _quoted(value: str, mark: str) -> str:
    return mark + value.replace(mark, mark * 2) + mark


def column_text(path: Iterable[str]) -> str:
    return ".".join(_quoted(part, "`") for part in path)


def type_at(schema: pa.Schema, path: Iterable[str]) -> Any:
    """The type of a column or of a struct's member, or None if there is none."""
    kind: Any = schema
    for name in path:
        has_member = isinstance(kind, pa.Schema | pa.StructType) and kind.get_field_index(name) >= 0
        kind = kind.field(name).type if has_member else None
    return kind


def _from_numpy(scalar: Any) -> object:
    """`item` would turn a time in nanoseconds into a bare number."""
    if scalar.dtype.kind == "m":
        whole = scalar.astype("timedelta64[us]")
        return whole.item() if whole == scalar else scalar
    return str(scalar) if scalar.dtype.kind == "M" else scalar.item() if scalar.ndim == 0 else scalar


def _duration_text(value: timedelta) -> str:
    size = abs(value)
    nanos = size.microseconds * 1000 + getattr(size, "nanoseconds", 0)
    return f"INTERVAL '{'-' * (value < timedelta())}P{size.days}DT{size.seconds}.{nanos:09}S'"


def literal_text(value: object) -> str:
    if type(value).__module__ == "numpy":
        value = _from_numpy(value)
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, int | float | Decimal):
        return str(value) if isinstance(value, int) or math.isfinite(value) else f"'{value}'"
    if isinstance(value, date | time):
        return f"'{value.isoformat()}'"
    if isinstance(value, timedelta):
        return _duration_text(value)
    if isinstance(value, UUID):
        return f"UUID '{value}'"
    if isinstance(value, bytes):
        return f"X'{value.hex()}'"
    if isinstance(value, str):
        return _quoted(value, "'")
    if value is None:
        raise BadInputError("a filter triple cannot compare with None; write the filter as SQL, with IS NULL")
    raise wrong_type("a filter's value", "a string, number, boolean, date, time, timedelta, UUID or bytes", value)


def _members(value: object) -> list[object]:
    """hudi-rs lists them in one string, between commas, and a backslash takes the next character as it is."""
    if isinstance(value, str):
        items = (item.strip() for item in re.findall(r"(?:\\.|[^,])+", value, re.DOTALL))
        return [re.sub(r"\\([,\\])", r"\1", item) for item in items if item]
    return list(value) if isinstance(value, Iterable) and not isinstance(value, bytes) else [value]


def _condition(triple: object) -> str:
    match triple:
        case (str(name), str(operator), value):
            operator = "=" if operator == "==" else " ".join(operator.upper().split())
        case _:
            raise BadInputError(f"a filter is SQL text or a list of (column, operator, value), not {triple!r}")
    # No Avro name has a dot, so a dot leads into a struct.
    column = column_text(name.split("."))
    if operator in _COMPARISONS:
        return f"{column} {operator} {literal_text(value)}"
    if operator not in _MEMBERSHIPS:
        raise BadInputError(f"unknown filter operator {operator!r}; use {', '.join(_COMPARISONS + _MEMBERSHIPS)}")
    if not (members := _members(value)):
        raise BadInputError(f"the filter {name} {operator} needs at least one value")
    return f"{column} {operator} ({', '.join(map(literal_text, members))})"


def filter_text(condition: Filter | None) -> bytes | None:
    """The SQL for a filter, or None if it sets no condition. All triples must hold."""
    if condition is None:
        return None
    if isinstance(condition, str):
        return text("filter", condition)
    if not isinstance(condition, Sequence):
        raise wrong_type("filter", "SQL text or a list of (column, operator, value)", condition)
    triples = [condition] if condition and isinstance(condition[0], str) else condition
    return text("filter", " AND ".join(_condition(triple) for triple in triples)) or None
