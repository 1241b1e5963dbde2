"""A statement casts each value to its column's type, as Spark does. Where that type was only inferred, the value goes
to the write as it is, and the write widens the column as it would for an upsert."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from .names import member_names, notes_of

_WHOLE_DOUBLES = 2**53
_MOST_DIGITS = 38


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def _holding_all(own: Any, given: Sequence[Any], mended: Mapping[str, str]) -> pa.DataType:
    """A type for the column's own values and the given ones."""
    if pa.types.is_list(own) and all(pa.types.is_list(kind) for kind in given):
        return pa.list_(_holding_all(own.value_type, [kind.value_type for kind in given], mended))
    if pa.types.is_struct(own) and all(pa.types.is_struct(kind) for kind in given):
        offered = [pair for kind in given for pair in zip(member_names(kind, own, mended), kind, strict=True)]
        return pa.struct(
            member.with_type(_holding_all(member.type, [m.type for name, m in offered if name == member.name], mended))
            for member in own
        )

    numbers = [kind for kind in given if _is_number(kind)]
    if not _is_number(own) or pa.types.is_floating(own) or not numbers:
        return own  # type: ignore[no-any-return]
    if any(map(pa.types.is_floating, numbers)):
        return pa.float64() if pa.types.is_integer(own) else own
    scales = [kind.scale for kind in (own, *numbers) if pa.types.is_decimal(kind)]
    if not scales:
        return pa.int64() if pa.int64() in numbers else own
    if pa.types.is_integer(own):
        return pa.decimal128(_MOST_DIGITS, max(scales))
    whole = max(kind.precision - kind.scale for kind in (own, *numbers) if pa.types.is_decimal(kind))
    return pa.decimal128(min(whole + max(scales), _MOST_DIGITS), max(scales))


def type_to_write(outline: Any, column: "pa.Field[Any]", given: Sequence[pa.DataType]) -> pa.DataType:
    """The type in which a statement hands the write a column that it gives values of these types."""
    notes = notes_of(outline, column.name)
    kinds = [kind for kind in given if not pa.types.is_null(kind)]
    in_layout = column.name in (*outline["record_key"], *outline["partition_by"], *outline["ordering_fields"])
    own: pa.DataType = column.type
    if not notes.get("inferred") or not kinds:
        return own
    if notes.get("untyped"):
        # DuckDB calls NULL an integer, so any other type says more.
        first = next((kind for kind in kinds if not pa.types.is_integer(kind)), pa.int64())
        return _holding_all(first, kinds, {})
    return own if in_layout else _holding_all(own, kinds, notes.get("original_names", {}))


def exactly(value: str, given: pa.DataType, wanted: pa.DataType, own: pa.DataType, column: str) -> str:
    """`value`, but an error if it is an integer that a column's step to double would round."""
    if not (pa.types.is_integer(given) and pa.types.is_floating(wanted) and wanted != own):
        return value
    reason = f"column ''{column}'' has an integer that a double would round; cast the new values to DECIMAL"
    rounds = f"({value}) NOT BETWEEN -{_WHOLE_DOUBLES} AND {_WHOLE_DOUBLES}"
    return f"CASE WHEN {rounds} THEN error('{reason}') ELSE ({value}) END"
