"""Scans as lazy Polars frames, with their columns and filters pushed down.

Polars' own predicate is applied to every batch, so what is pushed only saves work. The predicate is read from its JSON
form, and any part that has an unknown shape, or a constant of another type than its column's, stays behind.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import TYPE_CHECKING, Any, cast
from uuid import UUID

import pyarrow as pa

from ._arguments import Location, Options, Time
from ._errors import BadInputError
from ._extras import require
from ._filters import column_text, literal_text, type_at
from ._rows import Scan, empty_batch
from ._table import HudiTable
from ._uuids import is_uuid, with_text

if TYPE_CHECKING:
    import polars

_COMPARISONS = {"Eq": "=", "NotEq": "!=", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}
_BOUNDS = {"Both": (">=", "<="), "Left": (">=", "<"), "Right": (">", "<="), "None": (">", "<")}
_UNITS = {"Milliseconds": "ms", "Microseconds": "us"}
_PLAIN_TYPES: dict[str, pa.DataType] = {
    "Boolean": pa.bool_(),
    "Int32": pa.int32(),
    "Int64": pa.int64(),
    "Float32": pa.float32(),
    "Float64": pa.float64(),
    "String": pa.string(),
    "Date": pa.date32(),
}


class _StaysBehindError(Exception):
    pass


def _path(node: Any) -> list[str]:
    match node:
        case {"Column": str(name)}:
            return [name]
        case {"Function": {"input": [parent], "function": {"StructExpr": {"FieldByName": str(name)}}}}:
            return [*_path(parent), name]
    raise _StaysBehindError


def _scalar(node: Any) -> Any:
    match node:
        case {"Literal": {"Scalar": dict(scalar)}}:
            return scalar
    raise _StaysBehindError


def _uuid_text(text: str) -> str:
    """Polars compares the text, so only the spelling that it was given means the same to the library."""
    if text != str(UUID(text)):
        raise _StaysBehindError
    return literal_text(text)


def _constant(node: Any, kind: Any) -> str:
    match next(iter(_scalar(node).items())):
        case "String", str(text) if is_uuid(kind):
            return _uuid_text(text)
        case "Decimal", [int(digits), _, int(scale)] if pa.types.is_decimal(kind):
            return literal_text(Decimal(f"{digits}E{-scale}"))
        case "Datetime", [int(ticks), unit, zone] if kind == pa.timestamp(
            cast(Any, _UNITS.get(unit, "s")), zone and "UTC"
        ):
            return literal_text(pa.scalar(ticks, kind).as_py())
        case name, value if value is not None and _PLAIN_TYPES.get(name) == kind:
            return literal_text(pa.scalar(value, kind).as_py())
    raise _StaysBehindError


def _members(node: Any, kind: Any) -> str:
    """A list is serialized as an Arrow IPC stream. A null in it matches nothing."""
    match _scalar(node):
        case {"List": list(stream)}:
            values = pa.ipc.open_stream(bytes(stream)).read_all().column(0)
            same = values.type == kind or ((kind == pa.string() or is_uuid(kind)) and values.type == pa.string_view())
            as_text = _uuid_text if is_uuid(kind) else literal_text
            if same and (members := [as_text(value) for value in values.to_pylist() if value is not None]):
                return ", ".join(members)
    raise _StaysBehindError


def _test(function: Any, inputs: list[Any], schema: pa.Schema) -> str:
    path = _path(inputs[0])
    column, kind = column_text(path), type_at(schema, path)
    match function, inputs[1:]:
        case str(operator), [value] if operator in _COMPARISONS:
            return f"{column} {_COMPARISONS[operator]} {_constant(value, kind)}"
        case {"Boolean": "IsNull" | "IsNotNull" as name}, []:
            return f"{column} IS {'NULL' if name == 'IsNull' else 'NOT NULL'}"
        case {"Boolean": {"IsIn": {"nulls_equal": False}}}, [values]:
            return f"{column} IN ({_members(values, kind)})"
        case {"Boolean": {"IsBetween": {"closed": closed}}}, [low, high] if closed in _BOUNDS:
            above, below = _BOUNDS[closed]
            return f"({column} {above} {_constant(low, kind)} AND {column} {below} {_constant(high, kind)})"
        case {"StringExpr": "StartsWith"}, [{"Literal": {"Scalar": {"String": str(prefix)}}}]:
            pattern = "".join(f"\\{letter}" if letter in "\\%_" else letter for letter in prefix)
            return f"{column} LIKE {literal_text(pattern + '%')}"
    raise _StaysBehindError


def _condition(node: Any, schema: pa.Schema) -> str:
    match node:
        case {"BinaryExpr": {"left": left, "op": "And" | "Or" as operator, "right": right}}:
            return f"({_condition(left, schema)} {operator.upper()} {_condition(right, schema)})"
        case {"BinaryExpr": {"left": left, "op": operator, "right": right}}:
            return _test(operator, [left, right], schema)
        case {"Function": {"input": [operand], "function": {"Boolean": "Not"}}}:
            return f"NOT {_condition(operand, schema)}"
        case {"Function": {"input": [_, *_] as inputs, "function": function}} if "StructExpr" not in function:
            return _test(function, inputs, schema)
    return column_text(_path(node))


def _conjuncts(node: Any) -> list[Any]:
    match node:
        case {"BinaryExpr": {"left": left, "op": "And", "right": right}}:
            return [*_conjuncts(left), *_conjuncts(right)]
    return [node]


def pushed_filter(scan: Scan, predicate: polars.Expr) -> str | None:
    """A filter that passes at least the rows that `predicate` does."""
    pushed = []
    # Not every predicate can be serialized.
    with suppress(require("polars", "polars").exceptions.PolarsError, RecursionError):
        for node in _conjuncts(json.loads(predicate.meta.serialize(format="json"))):
            with suppress(_StaysBehindError, BadInputError, OverflowError, ValueError, pa.ArrowException):
                condition = _condition(node, scan.schema)
                scan._narrow([], f"({condition})")
                pushed.append(condition)
    return " AND ".join(pushed) or None


def _frame(batch: pa.RecordBatch) -> polars.DataFrame:
    from_arrow = require("polars", "polars").from_arrow
    return cast("polars.DataFrame", from_arrow(with_text(pa.Table.from_batches([batch])), rechunk=False))


def _frames(
    scan: Scan, columns: list[str] | None, predicate: polars.Expr | None, limit: int | None
) -> Iterator[polars.DataFrame]:
    names = scan.schema.names
    wanted = names if columns is None else columns
    if scan._can_narrow():
        needed = {*wanted, *([] if predicate is None else predicate.meta.root_names())}
        # The limit counts rows before the predicate.
        condition = pushed_filter(scan, predicate) if predicate is not None and limit is None else None
        scan = scan._narrow([name for name in names if name in needed] or names[:1], condition)
    for batch in scan:
        frame = _frame(batch if limit is None else batch.slice(0, limit))
        yield (frame if predicate is None else frame.filter(predicate))[wanted or frame.columns]
        if limit is not None and (limit := limit - len(batch)) <= 0:
            return


def scan_polars(
    source: Location | HudiTable | Scan,
    timestamp: Time | None = None,
    *,
    meta: bool = False,
    storage_options: Options | None = None,
) -> polars.LazyFrame:
    """A lazy Polars frame over a table, now or as of `timestamp`, or over any scan.

    It is pinned to the table's present state. Polars' columns, filters and row limits are pushed down.
    """
    require("polars", "polars")
    if storage_options is not None and isinstance(source, Scan | HudiTable):
        raise BadInputError("storage_options go with a table's path")
    if not isinstance(source, Scan):
        table = source if isinstance(source, HudiTable) else HudiTable(source, storage_options=storage_options)
        scan = table.read_snapshot(timestamp, meta=meta)
    elif timestamp is not None or meta:
        raise BadInputError("a scan has its time and columns already; give timestamp and meta where it is made")
    else:
        scan = source
    frame: polars.LazyFrame = require("polars.io.plugins", "polars").register_io_source(
        lambda columns, predicate, limit, _batch_size: _frames(scan, columns, predicate, limit),
        schema=_frame(empty_batch(scan.schema)).schema,
        is_pure=True,
    )
    return frame
