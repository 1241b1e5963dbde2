"""Turns whatever holds rows into the library's input."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol, TypeAlias, cast

import pyarrow as pa

from ._arguments import Input, Location, Options, file_pairs, location, wrong_type
from ._errors import BadInputError, ParkaError
from ._rows import Rows


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Paths: TypeAlias = Location | Iterable[Location]
Data: TypeAlias = ArrowStream | Paths


def _is_instance(value: object, module: str, name: str) -> bool:
    """Tests for an optional package's class without importing the package."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _from_pandas(frame: Any) -> pa.Table:
    """A named index is data. An unnamed one is only what filtering or sorting left behind."""
    named_levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    try:
        return pa.Table.from_pandas(frame.reset_index(named_levels) if named_levels else frame, preserve_index=False)
    except (pa.ArrowException, OverflowError, ValueError) as error:
        raise BadInputError("; ".join(map(str, error.args))) from error


def as_stream(data: Any) -> ArrowStream | None:
    """The data as something that makes an Arrow stream, or None if it holds no rows itself."""
    if _is_instance(data, "pandas", "DataFrame"):
        data = _from_pandas(data)
    elif _is_instance(data, "polars", "LazyFrame"):
        data = data.collect()
    elif _is_instance(data, "pyarrow.dataset", "Dataset"):
        data = data.scanner().to_reader()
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
def write_input(data: Data, file_options: Options | None) -> Iterator[Input]:
    source = as_stream(data)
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
