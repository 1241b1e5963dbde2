"""DuckDB, set up so that a query's answer depends on its source alone."""

import json
import os
import tempfile
import uuid
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any, cast

import duckdb
import pyarrow as pa

from .._duckdb_scan import with_protocol
from .._errors import BadInputError, OutOfMemoryError
from .change import View

BATCH_ROWS = 120_000
_connecting = Lock()


@cache
def _database(memory_limit_bytes: int, threads: int) -> duckdb.DuckDBPyConnection:
    """Hops with the same limits share one. What each registers is its own connection's."""
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "temp_directory": os.path.join(tempfile.gettempdir(), f"parka-{uuid.uuid4().hex}"),
    }
    if memory_limit_bytes:
        config["memory_limit"] = f"{max(memory_limit_bytes, 128 << 20)}B"
    if threads:
        config["threads"] = threads
    database = duckdb.connect(config=config)
    for setting in ("TimeZone = 'UTC'", "Calendar = 'gregorian'", "enable_external_access = false"):
        database.execute(f"SET GLOBAL {setting}").fetchall()
    return database


@cache
def volatile_functions() -> frozenset[str]:
    with duckdb.connect() as connection:
        names = connection.execute("SELECT function_name FROM duckdb_functions() WHERE stability = 'VOLATILE'")
        return frozenset(name for (name,) in names.fetchall())


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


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
    """One hop's connection."""

    def __init__(self, memory_limit_bytes: int, threads: int) -> None:
        with _connecting:
            self._connection = _database(memory_limit_bytes, threads).cursor()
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
            for name, view in views.items():
                self._connection.register(name, with_protocol(_Source)(view, self._raised))
            yield
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            if self._raised:
                raise self._raised[0] from None
            kind = OutOfMemoryError if isinstance(error, duckdb.OutOfMemoryException) else BadInputError
            raise kind(f"its SQL failed: {error}") from None
        finally:
            self._connection.abort()
            for name in views:
                self._connection.unregister(name)

    def execute(self, statement: str, **views: View) -> None:
        with self._running(views):
            self._connection.execute(statement).fetchall()

    def table(self, sql: str, **views: View) -> pa.Table:
        with self._running(views):
            rows: pa.Table = self._connection.sql(sql).to_arrow_table()
            return rows

    def batches(self, sql: str, **views: View) -> Iterator[pa.RecordBatch]:
        """The query starts when its first batch is asked for, and no other may until its last has been."""

        def stream() -> Generator[pa.RecordBatch, None, None]:
            with self._running(views), self._connection.sql(sql).to_arrow_reader(BATCH_ROWS) as reader:
                yield from reader

        self._streams.append(stream())
        return self._streams[-1]

    def _call(self, function: str, argument: str, options: str = "") -> str:
        with self._running({}):
            return str(self._connection.execute(f"SELECT {function}(?{options})", [argument]).fetchall()[0][0])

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
