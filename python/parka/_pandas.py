"""pandas frames to Arrow and back, so that a table's rows make the round trip unchanged."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import pyarrow as pa

from ._errors import BadInputError
from ._extras import require
from ._objects import from_objects
from ._uuids import is_uuid

if TYPE_CHECKING:
    import pandas

_DAYS_OF_PYTHON = range(-719_162, 2_932_897)  # The years 1 to 9999.
_NOT_A_TIME = -(2**63)


def _from_series(name: str, series: Any, table_type: Callable[[], Any]) -> Any:
    pd = require("pandas", "pandas")
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy()
        return _from_series(name, dtype.categories.to_series(), table_type).take(pa.array(codes, mask=codes < 0))
    if isinstance(dtype, pd.SparseDtype):
        return _from_series(name, series.sparse.to_dense(), table_type)
    if isinstance(dtype, pd.PeriodDtype):
        return pa.array(series.astype(str).to_numpy(object), pa.string(), mask=series.isna().to_numpy())
    if isinstance(dtype, pd.IntervalDtype):
        ends = [pa.array(end, from_pandas=True) for end in (series.array.left, series.array.right)]
        members = [*ends, pa.repeat(dtype.closed, len(series))]
        return pa.StructArray.from_arrays(members, ["left", "right", "closed"], mask=pa.array(series.isna()))
    if pd.api.types.is_object_dtype(dtype):
        return from_objects(name, series.to_numpy(), table_type, from_pandas=True)

    try:
        return pa.array(series, from_pandas=True)
    except pa.ArrowException as error:
        raise BadInputError(f"column '{name}' is {dtype}, which a table cannot hold; convert it with astype") from error


def from_pandas(frame: Any, table_type: Callable[[str], Any]) -> pa.Table:
    """A named index is data. An unnamed one is only what filtering or sorting left behind."""
    named_levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if named_levels:
        frame = frame.reset_index(named_levels)
    columns = [_from_series(str(name), series, partial(table_type, str(name))) for name, series in frame.items()]
    return pa.Table.from_arrays(columns, list(map(str, frame.columns)))


def with_periods_as_text(table: pa.Table) -> pa.Table:
    """For a table that pyarrow made of a frame, in which a period is a bare count."""
    for number, field in enumerate(table.schema):
        if getattr(field.type, "extension_name", None) == "pandas.period":
            periods = table.select([number]).replace_schema_metadata().to_pandas()[field.name]
            table = table.set_column(number, field.name, _from_series(field.name, periods, lambda: None))
    return table


def _numpy_would_change(column: Any) -> bool:
    """NumPy has no null but NaN and NaT, so pyarrow makes floats of integers that have one, also in a list."""
    import pyarrow.compute as pc

    kind = column.type
    if column.null_count == len(column) or pa.types.is_nested(kind):
        return pa.types.is_nested(kind)
    if pa.types.is_floating(kind):
        return bool(pc.any(pc.is_nan(column)).as_py())
    if pa.types.is_date32(kind):
        days = column.cast(pa.int32())
        return any(end.as_py() not in _DAYS_OF_PYTHON for end in (pc.min(days), pc.max(days)))
    if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        return bool(pc.min(column.cast(pa.int64())).as_py() == _NOT_A_TIME)
    return False


def _exact_array(column: Any) -> Any:
    """The column for pandas, or None if pyarrow's own conversion is exact."""
    pd = require("pandas", "pandas")
    if is_uuid(column.type):
        return pd.array(column.to_pylist(), object)
    if pa.types.is_integer(column.type) and column.null_count:
        return column.to_pandas(types_mapper=lambda kind: pd.api.types.pandas_dtype(_nullable_name(kind))).array
    return pd.arrays.ArrowExtensionArray(column) if _numpy_would_change(column) else None


def _nullable_name(kind: Any) -> str:
    return f"{'Int' if pa.types.is_signed_integer(kind) else 'UInt'}{kind.bit_width}"


def to_pandas(table: pa.Table, options: dict[str, Any]) -> pandas.DataFrame:
    """An option that chooses how a type converts has the last word on it."""
    chosen = options.get("types_mapper") or (lambda _: None)
    exact = {}
    for number, column in enumerate(table.columns):
        kind = column.type
        is_chosen = (
            chosen(kind) is not None
            or (pa.types.is_integer(kind) and options.get("integer_object_nulls"))
            or (pa.types.is_nested(kind) and options.get("maps_as_pydicts"))
        )
        if not is_chosen and (array := _exact_array(column)) is not None:
            exact[number] = array
            table = table.set_column(number, table.field(number).name, pa.repeat(False, len(table)))

    frame = table.to_pandas(**options)
    for number, array in exact.items():
        frame.isetitem(number, array)
    return cast("pandas.DataFrame", frame)
