"""A connection to DuckDB whose queries can be stopped, and fail with parka's errors."""

import atexit
import os
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, Self, TypeVar
from weakref import WeakKeyDictionary

import duckdb
import pyarrow as pa
from duckdb.sqltypes import DuckDBPyType

from .. import _uuids
from .._errors import ParkaError
from .database import Database
from .errors import QUERY_ERRORS, classified
from .source import Pushdown, Readable, as_source
from .worker import Worker

_T = TypeVar("_T")
_TICK_SECONDS = 0.1
_BATCH_ROWS = 122_880  # A row group of DuckDB's.

# The queries that were started and may be half read, each with its process.
_streams: WeakKeyDictionary[Generator[pa.RecordBatch, None, None], int] = WeakKeyDictionary()


@atexit.register
def _end_streams() -> None:
    """DuckDB's workers read ahead by calling Python, which they cannot do once the interpreter is shutting down."""
    for stream, process in list(_streams.items()):
        if process == os.getpid():
            with suppress(ValueError):  # Another thread is reading it.
                stream.close()


class Connection:
    """Runs one query at a time. What it registers, and its temporary tables, are private to it.

    A subclass follows the work through `on_tick`, which may raise to stop it, and words the errors in `describe`.
    """

    def __init__(self, database: Database) -> None:
        self.database = database
        self._cursor = database.cursor()
        self._worker = Worker()
        self._source_failures: list[Exception] = []

    def close(self) -> None:
        self._worker.dismiss()
        self._cursor.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def before_query(self, query: str) -> None:
        """Called before DuckDB sees the text."""

    def on_tick(self, has_given_rows: bool) -> None:
        """Called ten times a second while DuckDB works."""

    def on_idle(self) -> None:
        """Called when a step that ticked has ended."""

    def describe(self, message: str) -> str:
        return message

    def _on_thread(self, work: Callable[[], _T], has_given_rows: bool) -> _T:
        """Runs `work` until it ends, or until a signal's handler or `on_tick` raises.

        On another thread, since DuckDB can miss a Ctrl-C on its own, take one within a source for the source's
        failure, or wait for ever for its workers after one.
        """
        if self._worker.is_current():
            return work()
        result: Future[_T] = Future()
        ticked = False

        def run() -> None:
            try:
                if result.set_running_or_notify_cancel():
                    result.set_result(work())
            except BaseException as error:
                result.set_exception(error)

        try:
            self._worker.submit(run)
            while wait([result], _TICK_SECONDS).not_done:
                ticked = True
                self.on_tick(has_given_rows)
        except BaseException:
            result.cancel()
            while not result.done():  # An interrupt may come before the query begins.
                self._cursor.interrupt()
                wait([result], _TICK_SECONDS)
            raise
        finally:
            if ticked:
                self.on_idle()
        return result.result()

    def _step(self, work: Callable[[], _T], has_given_rows: bool = False) -> _T:
        """A source's exception crosses DuckDB only as text, so the source keeps it, and it is raised as it was."""
        try:
            return self._on_thread(work, has_given_rows)
        except ParkaError:
            raise
        except QUERY_ERRORS as error:
            if self._source_failures:
                raise self._source_failures[0] from None
            error_class, message = classified(error)
            raise error_class(self.describe(message)) from None

    def _start(self, work: Callable[[], _T], query: str = "") -> _T:
        self.before_query(query)
        self._source_failures.clear()
        return self._step(work)

    def together(self, calls: Callable[[], _T]) -> _T:
        """Makes several short calls on this connection for the price of one thread."""
        return self._on_thread(calls, False)

    def register(self, name: str, rows: object) -> None:
        """`rows` are parka's own, or any Arrow data."""
        source = as_source(rows) if isinstance(rows, Readable) else rows
        watched = source.reporting_to(self._source_failures) if isinstance(source, Pushdown) else source
        self._start(lambda: self._cursor.register(name, watched))

    def unregister(self, *names: str) -> None:
        """Also ends a query that may still be reading them."""
        self._cursor.abort()
        for name in names:
            self._cursor.unregister(name)

    def execute(self, statement: str, parameters: Sequence[object] | None = None) -> list[tuple[Any, ...]]:
        return self._start(lambda: self._cursor.execute(statement, parameters).fetchall(), statement)

    def bind(self, query: str) -> tuple[list[str], list[DuckDBPyType]]:
        """The names and DuckDB's types of a query's columns. The query does not run."""
        relation = self._start(lambda: self._cursor.sql(query), query)
        return relation.columns, relation.types

    def columns(self, query: str) -> tuple[pa.Schema, list[str]]:
        """Binds the query without running it. Gives its columns as they are exported, and DuckDB's type for each."""

        def bind() -> tuple[pa.Schema, list[str]]:
            relation = self._cursor.sql(query)
            exported = self._cursor.sql(f"FROM ({query}) WHERE false").to_arrow_table().schema
            types = _uuids.schema_from_duckdb(relation.types, exported).types
            return pa.schema(zip(relation.columns, types, strict=True)), list(map(str, relation.types))

        return self._start(bind, query)

    def table(self, query: str) -> pa.Table:
        def fetch() -> pa.Table:
            relation = self._cursor.sql(query)
            rows = relation.to_arrow_table()
            return _uuids.cast_table(rows, _uuids.schema_from_duckdb(relation.types, rows.schema))

        return self._start(fetch, query)

    def stream(self, query: str) -> Generator[pa.RecordBatch, None, None]:
        """The query starts when its first batch is asked for, and no other may until it has ended or been closed."""
        batches = self._batches(query)
        _streams[batches] = os.getpid()
        return batches

    def _batches(self, query: str) -> Generator[pa.RecordBatch, None, None]:
        with self._start(lambda: self._cursor.sql(query).to_arrow_reader(_BATCH_ROWS), query) as reader:
            rest, has_given_rows = iter(reader), False
            try:
                while (batch := self._step(lambda: next(rest, None), has_given_rows)) is not None:
                    has_given_rows = True
                    yield batch
            except BaseException:
                # Freeing a reader waits for DuckDB's workers, which go on until they are told to stop.
                with suppress(duckdb.ConnectionException):
                    self._cursor.interrupt()
                raise
