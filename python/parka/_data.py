"""Turns whatever holds rows into the library's input."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Protocol, TypeAlias, cast

import pyarrow as pa

from . import _pandas, _uuids
from ._arguments import Input, Location, Options, file_pairs, location, wrong_type
from ._errors import BadInputError, ParkaError
from ._filters import type_at
from ._objects import from_objects
from ._rows import Rows


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Paths: TypeAlias = Location | Iterable[Location]
"""One or more input files, or folders of them."""
Data: TypeAlias = ArrowStream | Paths
"""Rows to write: anything with `__arrow_c_stream__`, a pandas or Polars frame, a pyarrow dataset, or files."""
TableSchema: TypeAlias = Callable[[], pa.Schema | None]


def _is_instance(value: object, module: str, name: str) -> bool:
    """Tests for an optional package's class without importing the package.

    Another thread may be halfway through importing it, as DuckDB and pyarrow import pandas when they first want it.
    """
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _from_polars(frame: Any) -> Any:
    """Polars would export a column of Python objects, which is how it holds UUIDs, as their addresses."""
    objects = sys.modules["polars"].Object
    if objects not in frame.dtypes:
        return frame
    columns = [from_objects(each.name, each.to_list()) if each.dtype == objects else each.to_arrow() for each in frame]
    return pa.table(columns, frame.columns)


def _from_duckdb(relation: Any) -> Any:
    if "UUID" not in str(relation.types):
        return relation
    reader = pa.RecordBatchReader.from_stream(relation)
    schema = _uuids.schema_from_duckdb(relation.types, reader.schema)
    return pa.RecordBatchReader.from_batches(schema, (_uuids.cast_batch(batch, schema) for batch in reader))


def as_stream(data: Any, table_schema: TableSchema = lambda: None) -> ArrowStream | None:
    """The data as something that makes an Arrow stream, or None if it holds no rows itself.

    `table_schema` is called only if Python objects need it, and gives None if there is no table yet.
    """
    if _is_instance(data, "pandas", "DataFrame"):
        schema = cache(table_schema)
        data = _pandas.from_pandas(data, lambda name: type_at(schema() or pa.schema([]), [name]))
    elif _is_instance(data, "polars", "LazyFrame") or _is_instance(data, "polars", "DataFrame"):
        data = _from_polars(data.collect() if hasattr(data, "collect") else data)
    elif _is_instance(data, "duckdb", "DuckDBPyRelation"):
        data = _from_duckdb(data)
    elif _is_instance(data, "pyarrow.dataset", "Dataset"):
        data = data.scanner().to_reader()
    elif isinstance(data, pa.Table):
        data = _pandas.with_periods_as_text(data)
    return data if hasattr(data, "__arrow_c_stream__") else None


def file_input(paths: object, file_options: Options | None) -> Input:
    listed = list(paths) if isinstance(paths, Iterable) and not isinstance(paths, str | bytes | dict) else [paths]
    if not listed:
        raise BadInputError("the list of files is empty")
    if not all(isinstance(path, str | os.PathLike) for path in listed):
        raise wrong_type("data", "an Arrow stream, a pandas or Polars frame, a scan or paths of files", paths)
    return Input(None, tuple(location("a file's path", path) for path in listed), file_pairs(file_options))


@contextmanager
def relayed(source: ArrowStream) -> Iterator[object]:
    """A stream capsule whose batches pass through Python, so that Ctrl-C is noticed between them.

    An exception crosses Arrow's C interface only as text, so this keeps it, to raise or to name as the cause.
    """
    try:
        reader = source if isinstance(source, Rows | pa.RecordBatchReader) else pa.RecordBatchReader.from_stream(source)
    except pa.ArrowException as error:
        raise BadInputError(f"the data is no Arrow stream of named columns: {error}") from error
    raised: list[BaseException] = []

    def batches() -> Iterator[Any]:
        try:
            yield None
            yield from reader
        except GeneratorExit:
            raise
        except BaseException as error:
            raised.append(error)
            raise

    started = batches()
    next(started)  # Into its `try`, or a Ctrl-C that is pending at the first batch would be raised outside it.
    try:
        yield cast(Any, pa.RecordBatchReader.from_batches(reader.schema, started)).__arrow_c_stream__()
    except ParkaError:
        if not raised:
            raise
        cause = raised.pop()
        if isinstance(cause, ParkaError) or not isinstance(cause, Exception):
            raise cause from None
        raise BadInputError(f"the input stream failed: {type(cause).__name__}: {cause}") from cause


@contextmanager
def write_input(data: Data, file_options: Options | None, table_schema: TableSchema = lambda: None) -> Iterator[Input]:
    source = as_stream(data, table_schema)
    if source is None:
        yield file_input(data, file_options)
        return
    if file_options:
        raise BadInputError("file_options apply only when the data is paths of files")
    # A reader may run the caller's Python code.
    if isinstance(source, pa.RecordBatchReader):
        with relayed(source) as stream:
            yield Input(stream, None, ())
    else:
        yield Input(source.__arrow_c_stream__(), None, ())
