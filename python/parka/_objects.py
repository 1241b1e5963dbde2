"""Python objects as an Arrow column, where pyarrow alone would refuse them or lose a part.

No value is converted to the table's type here, since pyarrow would round it. The library does that, and checks.
"""

from collections.abc import Callable, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

import pyarrow as pa

from ._errors import BadInputError
from ._uuids import holds


def _is_missing(value: object) -> bool:
    return value is None or type(value).__name__ in ("NAType", "NaTType") or (type(value) is float and value != value)


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1


def _is_pair(value: object) -> bool:
    return isinstance(value, tuple) and len(value) == 2


def _plain(value: Any, kind: Any) -> Any:
    """With UUIDs as text, and with a list of entries wherever `kind`, which may be None, has a map."""
    if isinstance(value, UUID):
        return str(value)
    is_entries = isinstance(value, list) and all(map(_is_pair, value))
    if isinstance(kind, pa.MapType) and (isinstance(value, dict) or is_entries):
        entries = value.items() if isinstance(value, dict) else value
        return [{"key": _plain(key, None), "value": _plain(item, kind.item_type)} for key, item in entries]
    if isinstance(value, dict):
        members = {member.name: member.type for member in kind} if isinstance(kind, pa.StructType) else {}
        return {name: _plain(member, members.get(name)) for name, member in value.items()}
    if _is_list(value):
        return [_plain(item, kind.value_type if isinstance(kind, pa.ListType) else None) for item in value]
    return value


def _can_only_be_map(value: object) -> bool:
    if isinstance(value, dict):
        return not all(isinstance(key, str) for key in value)
    return (
        isinstance(value, list) and bool(value) and all(_is_pair(item) and isinstance(item[0], str) for item in value)
    )


def _as_map(entries: Any) -> Any:
    keys, items = entries.values.flatten()
    kind = pa.map_(keys.type, items.type)
    pairs = pa.StructArray.from_arrays([keys, items], fields=[kind.key_field, kind.item_field])
    return pa.Array.from_buffers(kind, len(entries), entries.buffers()[:2], children=[pairs])


def _times(values: Sequence[Any], inferred: Any, from_pandas: bool) -> Any:
    """pyarrow goes by the first value, and drops the time of day, zone or nanoseconds of the others."""
    present = [value for value in values if not _is_missing(value)]
    zones = {getattr(value, "tzinfo", None) is not None for value in present}
    if len(zones) > 1 or (True in zones and pa.types.is_time(inferred.type)):
        raise ValueError("times of day cannot have a time zone, and timestamps must all have one or all have none")

    kind = inferred.type
    if pa.types.is_date(kind) and any(isinstance(value, datetime) for value in present):
        kind = pa.timestamp("us")
        values = [datetime.combine(value, time()) if type(value) is date else value for value in values]
    if any(getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0) for value in present):
        kind = pa.duration("ns") if pa.types.is_duration(kind) else pa.timestamp("ns", kind.tz)
    return inferred if kind == inferred.type else pa.array(values, kind, from_pandas=from_pandas)


def _column(values: Sequence[Any], table_type: Callable[[], Any], from_pandas: bool) -> Any:
    first = next((value for value in values if not _is_missing(value)), None)
    if isinstance(first, UUID) and all(isinstance(value, UUID) or _is_missing(value) for value in values):
        storage = pa.array([value.bytes if isinstance(value, UUID) else None for value in values], pa.binary(16))
        return pa.ExtensionArray.from_storage(pa.uuid(), storage)
    if type(first).__name__ == "Period":
        return pa.array([None if _is_missing(value) else str(value) for value in values])

    # A dict could be a struct or a map, and as a struct it would not tell a missing key from a null.
    kind = table_type() if isinstance(first, dict) or _is_list(first) else None
    if kind is None and _can_only_be_map(first):
        any_map = pa.map_(pa.string(), pa.null())
        return _as_map(pa.array([_plain(value, any_map) for value in values], from_pandas=from_pandas))
    if isinstance(first, UUID) or (kind is not None and holds(kind, pa.types.is_map)):
        values = [_plain(value, kind) for value in values]

    try:
        column = pa.array(values, from_pandas=from_pandas)
    except OverflowError:
        column = pa.array([Decimal(v) if type(v) is int else v for v in values], from_pandas=from_pandas)
    except pa.ArrowException:
        column = pa.array([_plain(value, None) for value in values], from_pandas=from_pandas)
    return _times(values, column, from_pandas) if pa.types.is_temporal(column.type) else column


def from_objects(
    name: str, values: Sequence[Any], table_type: Callable[[], Any] = lambda: None, *, from_pandas: bool = False
) -> Any:
    """`table_type` gives the type that the table has for the column, or None. `from_pandas` makes NaN a null."""
    try:
        return _column(values, table_type, from_pandas)
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        raise BadInputError(f"column '{name}': {error}; convert its values to one type, such as str") from error
