"""Files and frames on their way into a table: their columns are matched, and their text is read, as a write would."""

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
from sqlglot import exp

from .. import _arguments as arguments
from .. import _native
from .._errors import BadInputError
from .._files import Files
from .._table import HudiTable
from .engine import Engine
from .lineage import Traced

Use = tuple[Traced, "pa.Field[pa.DataType]"]  # A value, and the table's column that it goes into or is matched with.


def matching_columns(table: HudiTable, offered: Sequence[Traced]) -> list[str | None]:
    """For each, the name of the table's column that it stands for."""
    names = arguments.names("names", [each.original_name for each in offered])
    positions, columns = _native.table_match_names(table._handle, names), table._outline()["columns"]
    return [None if position is None else columns[position]["name"] for position in positions]


def _passes_over_rows(statement: exp.Expr) -> bool:
    has_conditions = any(when.args.get("condition") for when in statement.find_all(exp.When))
    return has_conditions or statement.find(exp.Where, exp.Join, exp.Qualify, exp.Limit) is not None


def _may_differ(own: Any, column: "pa.Field[Any]", engine: Engine) -> bool:
    """Even with the same type, the table's earlier files may say how to read a date or a fraction, or name a member."""
    wanted = column.type
    if engine.time_zone and pa.types.is_timestamp(own) and pa.types.is_timestamp(wanted) and wanted.tz:
        return False  # A write would take a time without a zone as UTC, and the user has set another.
    return not any(
        same(own) and same(wanted) for same in (pa.types.is_integer, pa.types.is_string, pa.types.is_boolean)
    )


def _read_again(files: Files, table: HudiTable, columns: dict[int, "pa.Field[pa.DataType]"], filtered: bool) -> Files:
    """Only strings and keys need their spelling. Other values are checked as they are cast too, which has to do for a
    pipe, and where one that does not fit may be in a row that the statement leaves out."""
    outline = table._outline()
    keys = {*outline["record_key"], *outline["partition_by"]}
    names = {at: column.name for at, column in columns.items()}
    as_written = {
        at: column.name
        for at, column in columns.items()
        if column.type == pa.string() or (column.name in keys and pa.types.is_floating(files.schema.types[at]))
    }
    if names == as_written or files._pipe():
        return files._bound_for(table._handle, as_written)
    if not filtered:
        return files._bound_for(table._handle, names)
    try:
        typed = files._bound_for(table._handle, names)
        for _ in typed:
            pass
    except BadInputError:
        return files._bound_for(table._handle, as_written)
    return typed


def read_for_table(engine: Engine, statement: exp.Expr, table: HudiTable, uses: Iterable[Use]) -> None:
    """Has files read again whose columns may be other by themselves than on their way into the table."""
    wanted: dict[str, dict[int, pa.Field[pa.DataType]]] = {}
    for value, column in uses:
        for origin in value.origins:
            chosen = wanted.setdefault(origin.source, {})
            # Of two uses, only a string keeps all that the other needs.
            if origin.position >= 0 and (origin.position not in chosen or column.type == pa.string()):
                chosen[origin.position] = column

    for name, chosen in wanted.items():
        files = engine.sources[name]
        if not isinstance(files, Files):
            continue
        differing = {at: column for at, column in chosen.items() if _may_differ(files.schema.types[at], column, engine)}
        engine.sources[name] = _read_again(files, table, differing, _passes_over_rows(statement))


def read_as_keys(engine: Engine, keys: Iterable[Traced]) -> None:
    """Has files read again whose fractions are to be a new table's keys or partitions, as 1.1 is not 1.10."""
    wanted: dict[str, dict[int, str]] = {}
    for origin in (origin for key in keys for origin in key.origins if origin.position >= 0):
        files = engine.sources[origin.source]
        kind = files.schema.types[origin.position] if isinstance(files, Files) else pa.null()
        if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            wanted.setdefault(origin.source, {})[origin.position] = ""
    for name, columns in wanted.items():
        files = engine.sources[name]
        assert isinstance(files, Files)
        engine.sources[name] = files._bound_for(None, columns)
