"""DuckDB, set up so that a query's answer depends on its source alone."""

import json
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from threading import Lock
from typing import Any, TypeVar, cast

import duckdb
import pyarrow as pa

from .. import _duckdb, _uuids
from .._duckdb_scan import with_protocol
from .._errors import BadInputError, OutOfMemoryError, ParkaError
from .change import View

_T = TypeVar("_T")
_BATCH_ROWS = 120_000
_LEAST_MEMORY_BYTES = 128 << 20
_SETUP = "SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'; SET GLOBAL enable_external_access = false"
_connecting = Lock()


@cache
def volatile_functions() -> frozenset[str]:
    with duckdb.connect() as connection:
        names = connection.execute("SELECT function_name FROM duckdb_functions() WHERE stability = 'VOLATILE'")
        return frozenset(name for (name,) in names.fetchall())


def _failure(error: Exception) -> ParkaError:
    if unknown := re.match(r"Catalog Error: Table with name (.+?) does not exist", str(error)):
        return BadInputError(f"its SQL names the table {unknown[1]}, but a hop's SQL reads the table `source`")
    kind = OutOfMemoryError if isinstance(error, duckdb.OutOfMemoryException) else BadInputError
    return kind(f"its SQL failed: {error}")


class _Source:
    """A view that DuckDB scans. By the protocol of `duckdb._sources`, it asks for just the columns that it needs."""

    schema_is_stable = True

    def __init__(self, view: View, raised: list[BaseException]) -> None:
        self.obj, self._raised = view, raised

    def _open(self, names: list[str]) -> object:
        def batches() -> Iterator[pa.RecordBatch]:
            try:
                yield from self.obj.batches(names)
            except Exception as error:
                self._raised.append(error)
                raise

        schema = pa.schema(map(self.obj.schema.field, names))
        return cast(Any, pa.RecordBatchReader.from_batches(schema, batches())).__arrow_c_stream__()

    def __arrow_c_schema__(self) -> object:
        return cast(Any, self.obj.schema).__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._open(self.obj.schema.names)

    def rows(self) -> int:
        """Only for the optimizer, which would otherwise take a scan for the small side of a join."""
        return 10_000_000

    def stream(self, columns: Sequence[int] | None, filters: Sequence[Any]) -> tuple[object, bool]:
        names = self.obj.schema.names
        if columns and len(set(columns)) == len(columns):
            return self._open([names[index] for index in columns]), True
        return self._open(names), False


class Duck:
    """One hop's connection, to which what it registers is private. `check_stop` raises to end a query."""

    def __init__(self, memory_limit_bytes: int, threads: int, check_stop: Callable[[], None]) -> None:
        limit_bytes = memory_limit_bytes and max(memory_limit_bytes, _LEAST_MEMORY_BYTES)
        with _connecting:
            self._connection = _duckdb.connect(limit_bytes, threads, _SETUP, autoloads=False)
        self._check_stop = check_stop
        self._raised: list[BaseException] = []
        self._streams: list[Generator[pa.RecordBatch, None, None]] = []

    def end_streams(self) -> None:
        """One that a failed write left half read would otherwise end whenever it is collected, amid another query."""
        while self._streams:
            self._streams.pop().close()

    def close(self) -> None:
        self.end_streams()
        self._connection.close()

    @contextmanager
    def _running(self, views: dict[str, View]) -> Iterator[None]:
        """A scan's error crosses DuckDB only as text, so it is kept and raised as it was."""
        self._raised.clear()
        try:
            for name, view in views.items():  # DuckDB calls the source, and would take a Ctrl-C there for its failure.
                self._compute(partial(self._connection.register, name, with_protocol(_Source)(view, self._raised)))
            yield
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            if self._raised:
                raise self._raised[0] from None
            raise _failure(error) from None
        finally:
            self._connection.abort()
            for name in views:
                self._connection.unregister(name)

    def _compute(self, work: Callable[[], _T]) -> _T:
        return _duckdb.compute(self._connection, work, self._check_stop)

    def execute(self, statement: str, **views: View) -> None:
        with self._running(views):
            self._compute(lambda: self._connection.execute(statement).fetchall())

    def table(self, sql: str, **views: View) -> pa.Table:
        with self._running(views):
            relation = self._compute(lambda: self._connection.sql(sql))
            rows = self._compute(relation.to_arrow_table)
            return _uuids.cast_table(rows, _uuids.schema_from_duckdb(relation.types, rows.schema))

    def batches(self, sql: str, **views: View) -> Iterator[pa.RecordBatch]:
        """The query starts when its first batch is asked for, and no other may until its last has been."""

        def stream() -> Generator[pa.RecordBatch, None, None]:
            with (
                self._running(views),
                self._compute(lambda: self._connection.sql(sql).to_arrow_reader(_BATCH_ROWS)) as reader,
                _duckdb.stopped_if_left(self._connection),
            ):
                rest = iter(reader)
                while (batch := self._compute(lambda: next(rest, None))) is not None:
                    self._check_stop()
                    yield batch

        self._streams.append(stream())
        return self._streams[-1]

    def _call(self, function: str, argument: str, options: str = "") -> str:
        query = f"SELECT {function}(?{options})"
        with self._running({}):
            return str(self._compute(lambda: self._connection.execute(query, [argument]).fetchall())[0][0])

    def syntax(self, sql: str) -> Any:
        """DuckDB's parse tree, or an object with `error` set."""
        return json.loads(self._call("json_serialize_sql", sql))

    def spelling(self, node: Any) -> str:
        return self._call("json_deserialize_sql", json.dumps({"statements": [{"node": node}]}))

    def as_subquery(self, sql: str) -> str:
        """Without the semicolon or comment that may end it."""
        return self.spelling(self.syntax(sql)["statements"][0]["node"])

    def plan(self, sql: str) -> Any:
        """The bound and unoptimized plan, or None if DuckDB cannot make or describe it."""
        reply = json.loads(self._call("json_serialize_plan", sql, ", optimize := false, skip_null := true"))
        return None if reply["error"] else reply["plans"][0]

    @contextmanager
    def empty_table(self, name: str, schema: pa.Schema) -> Iterator[None]:
        """DuckDB describes plans only over tables of its own."""
        self.execute(f"CREATE OR REPLACE TEMP TABLE {name} AS FROM parka_shape", parka_shape=View(schema, lambda _: ()))
        try:
            yield
        finally:
            self.execute(f"DROP TABLE {name}")
