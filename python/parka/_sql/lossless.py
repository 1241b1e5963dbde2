"""Refuses what a cast to a column's type would lose, where an upsert would refuse it.

That is so for all text, for every key, partition and ordering value, and for whatever passes unchanged from a file or a
frame. Other values are cast as Spark assigns them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from .names import notes_of

_NUMBER = r"(?i)\s*[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)\s*"
_IDENTIFIER = r"^\s*([-+]?0\d|\+\d[^.]*$)"
_ZONE = r":\d\d(\.\d*)?\s*[-+A-Za-z]"
_TIME_OF_DAY = r"\d[ T][0:.]*[1-9]"
_NANOSECONDS = r"\.\d{6}0*[1-9]"


@dataclass(frozen=True)
class Care:
    """What a value's way into one of the table's columns calls for. Fields are dotted paths in lower case."""

    passes_unchanged: bool = False
    is_inferred: bool = False
    key_fields: frozenset[str] = frozenset()
    layout_fields: frozenset[str] = frozenset()
    original_names: Mapping[str, str] = field(default_factory=dict)  # Of the members whose names were mended.
    may_lack_members: bool = False  # They are then null.

    @classmethod
    def of(cls, outline: Any, column: str, passes_unchanged: bool = False) -> "Care":
        notes = notes_of(outline, column)
        layout = (*outline["record_key"], *outline["partition_by"], *outline["ordering_fields"])
        keys, fields = (frozenset(map(str.lower, names)) for names in (outline["record_key"], layout))
        mended = notes.get("original_names", {})
        return cls(passes_unchanged, bool(notes.get("inferred")), keys, fields, mended, passes_unchanged)

    def must_survive(self, column: str) -> bool:
        """Whether a number or a timestamp is refused, rather than rounded, on its way into the field."""
        return self.passes_unchanged or column.lower() in self.layout_fields


Loss = tuple[str, str]  # DuckDB's test for a value that would be changed, and what to say of it.


def _is_exact_number(kind: Any) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_decimal(kind)


def _is_wall_clock(kind: Any) -> bool:
    return pa.types.is_timestamp(kind) and kind.tz is None


def _text_is_rounded(text: str, wanted: Any, type_name: str) -> Loss:
    beyond_scale = rf"\.\d{{{getattr(wanted, 'scale', 0)}}}0*[1-9]"
    printed = f"CAST(TRY_CAST({text} AS {type_name}) AS VARCHAR)"
    test = (
        f"CASE WHEN regexp_matches({text}, '[eE]') THEN TRY_CAST({printed} AS DOUBLE) != TRY_CAST({text} AS DOUBLE) "
        f"ELSE regexp_matches({text}, '{beyond_scale}') END"
    )
    return test, "would be rounded"


def _losses_of_text(text: str, wanted: Any, type_name: str, path: str, care: Care) -> list[Loss]:
    def has(pattern: str) -> str:
        return f"regexp_matches({text}, '{pattern}')"

    losses = []
    if _is_exact_number(wanted) or pa.types.is_floating(wanted):
        losses.append((f"NOT regexp_full_match({text}, '{_NUMBER}')", "is not a number"))
        if care.is_inferred or path in care.key_fields:
            losses.append((has(_IDENTIFIER), "would lose its leading zero or plus"))
    if pa.types.is_integer(wanted) and (path in care.key_fields or (care.is_inferred and path in care.layout_fields)):
        losses.append((has("[.eE]" if care.is_inferred else "[eE]"), "would lose its spelling"))
    if _is_exact_number(wanted):
        losses.append(_text_is_rounded(text, wanted, type_name))
    if pa.types.is_date(wanted):
        losses.append((has(_TIME_OF_DAY), "would lose its time of day"))
    if pa.types.is_date(wanted) or pa.types.is_time(wanted) or _is_wall_clock(wanted):
        losses.append((has(_ZONE), "would lose its zone"))
    if pa.types.is_temporal(wanted) and path in care.layout_fields:
        losses.append((has(_NANOSECONDS), "would lose its digits below a microsecond"))
    return losses


def _losses_of_number(value: str, given: Any, wanted: Any, type_name: str) -> list[Loss]:
    text = f"CAST({value} AS VARCHAR)"
    if pa.types.is_boolean(wanted):
        return [(f"{value} NOT IN (0, 1)", "is neither 0 nor 1")]
    if _is_exact_number(wanted) and _is_exact_number(given):
        scale = getattr(wanted, "scale", 0)
        return (
            [(f"{value} != round({value}, {scale})", "would be rounded")] if getattr(given, "scale", 0) > scale else []
        )
    if pa.types.is_integer(wanted):
        return [(f"{value} != trunc({value})", "would be rounded")]
    if pa.types.is_decimal(wanted):
        return [_text_is_rounded(text, wanted, type_name)]
    if not pa.types.is_floating(wanted) or (pa.types.is_floating(given) and given.bit_width <= wanted.bit_width):
        return []

    # A fraction survives if the float prints as it.
    real = f"CAST({text if pa.types.is_decimal(given) else value} AS {type_name})"
    if pa.types.is_integer(given):
        return [(f"TRY_CAST({real} AS HUGEINT) != {value}", "would be rounded")]
    own = f"DECIMAL({given.precision}, {given.scale})" if pa.types.is_decimal(given) else "DOUBLE"
    test = f"TRY_CAST(CAST({real} AS VARCHAR) AS {own}) IS DISTINCT FROM {value}"
    return [(test if pa.types.is_decimal(given) else f"{test} AND {real} != {value}", "would be rounded")]


def _losses_of_timestamp(value: str, given: Any, wanted: Any, path: str, care: Care) -> list[Loss]:
    losses = []
    if given.tz and care.passes_unchanged and (_is_wall_clock(wanted) or pa.types.is_date(wanted)):
        losses.append((f"{value} IS NOT NULL", "would lose its zone"))
    if pa.types.is_date(wanted):
        losses.append((f"{value} != date_trunc('day', {value})", "would lose its time of day"))
    if pa.types.is_time(wanted):
        losses.append((f"{value} IS NOT NULL", "would lose its date"))
    if given.unit == "ns" and path in care.layout_fields:
        losses.append((f"epoch_ns({value}) % 1000 != 0", "would lose its digits below a microsecond"))
    return losses


def lossless(value: str, given: Any, wanted: Any, type_name: str, column: str, care: Care) -> str:
    """`value`, which is not nested, ready for its cast to `type_name`; or an error if that would change it."""
    value, path, losses = f"({value})", column.lower(), []
    is_number = _is_exact_number(given) or pa.types.is_floating(given)
    must_survive = care.must_survive(column)
    if pa.types.is_string(given):
        losses = _losses_of_text(value, wanted, type_name, path, care)
    elif must_survive and is_number:
        losses = _losses_of_number(value, given, wanted, type_name)
    elif must_survive and pa.types.is_timestamp(given):
        losses = _losses_of_timestamp(value, given, wanted, path, care)
    if not losses:
        return value

    start = f"column '{column}' has the value '".replace("'", "''")
    end = f"in {type_name}; CAST it if that is meant"
    refusals = (f"WHEN {test} THEN error(concat('{start}', {value}, ''', which {why} {end}'))" for test, why in losses)
    # DuckDB's casts between floats and decimals go by arithmetic, which can miss the last digit.
    by_text = is_number and pa.types.is_decimal(wanted if pa.types.is_floating(given) else given)
    by_text = by_text and (pa.types.is_floating(given) or pa.types.is_floating(wanted))
    return f"CASE {' '.join(refusals)} ELSE {f'CAST({value} AS VARCHAR)' if by_text else value} END"
