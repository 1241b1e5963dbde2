"""DuckDB: one database for the process, and a connection for each pass over a query."""

import os
import re
import tempfile
import uuid
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

import duckdb
import pyarrow as pa

from .. import _progress
from .._duckdb_scan import Pushdown
from .._errors import BadInputError, OutOfMemoryError, ParkaError, StorageError, UnsupportedError
from .._result import Result
from .._rows import Rows
from .functions import MACROS

_T = TypeVar("_T")
_BATCH_ROWS = 122_880
_TICK_SECONDS = 0.1
_ERROR_CLASSES: dict[str, type[ParkaError]] = {
    "Out of Memory": OutOfMemoryError,
    "IO": StorageError,
    "Not implemented": UnsupportedError,
    "Parser": UnsupportedError,
}


@cache
def _database(_process: int, memory_limit_bytes: int, threads: int) -> duckdb.DuckDBPyConnection:
    """A forked child has none of its parent's threads, so it gets a database of its own."""
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
        "temp_directory": os.path.join(tempfile.gettempdir(), f"parka-sql-{uuid.uuid4().hex}"),
    }
    if memory_limit_bytes:
        config["memory_limit"] = f"{memory_limit_bytes}B"
    if threads:
        config["threads"] = threads
    database = duckdb.connect(config=config)
    database.execute(MACROS)
    return database


@dataclass
class Engine:
    """The settings and the sources of one statement."""

    memory_limit_bytes: int
    threads: int
    time_zone: str | None
    sources: dict[str, object] = field(default_factory=dict)

    def add(self, source: object) -> str:
        name = f"$table{len(self.sources) + 1}"
        self.sources[name] = source
        return name

    def _reread_sources(self) -> None:
        """A scan's failure crosses DuckDB as text. Reading the scan again raises it with its class."""
        for source in self.sources.values():
            for rows in source.opened.values() if isinstance(source, Pushdown) else [source]:
                for _ in rows if isinstance(rows, Rows) else ():
                    pass

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            # What follows the message quotes the translated query.
            message = str(error).partition("\n\nLINE ")[0].strip()
            kind = re.match(r"([\w ]+) Error: ", message)
            if re.search(r"registered as '\$table\d+' failed", message):
                self._reread_sources()
            if isinstance(error, duckdb.InterruptException) or message.startswith("INTERRUPT"):
                raise KeyboardInterrupt from None
            unknown = re.match(r"Catalog Error: \w+ Function with name", message)
            error_class = UnsupportedError if unknown else _ERROR_CLASSES.get(kind[1] if kind else "", BadInputError)
            raise error_class(message[kind.end() :] if kind else message) from None
        except RuntimeError as error:
            if str(error) != "Query interrupted":
                raise
            raise (error.__cause__ or KeyboardInterrupt()) from None

    @contextmanager
    def connect(self) -> Iterator["Connection"]:
        with self._errors(), _database(os.getpid(), self.memory_limit_bytes, self.threads).cursor() as cursor:
            cursor.execute("SET enable_progress_bar = false")
            if self.time_zone is not None:
                cursor.execute("SET TimeZone = ?", [self.time_zone])
            for name, source in self.sources.items():
                cursor.register(name, source)
            yield Connection(self, cursor)

    def result(self, query: str) -> Result:
        with self.connect() as connection:
            schema = connection.schema(query)

        def batches() -> Iterator[pa.RecordBatch]:
            with self.connect() as connection:
                yield from connection.batches(query, schema)

        return Result(schema, batches)


@dataclass
class Connection:
    engine: Engine
    cursor: duckdb.DuckDBPyConnection

    def _compute(self, work: Callable[[], _T], shown: bool = True) -> _T:
        """On another thread, since DuckDB can miss a Ctrl-C on its own, or wait for ever for its workers after one."""
        with ThreadPoolExecutor(1) as pool:
            result = pool.submit(work)
            try:
                while wait([result], _TICK_SECONDS).not_done:
                    if shown:
                        _progress.report("computing", 0, -1)
            except BaseException:
                self.cursor.interrupt()
                while wait([result], _TICK_SECONDS).not_done:  # The first may have come before the query began.
                    self.cursor.interrupt()
                raise
            finally:
                if shown:
                    _progress.finish()
            return result.result()

    @contextmanager
    def _stopped_if_left(self) -> Iterator[None]:
        """Freeing a reader waits for DuckDB's workers, which go on until they are told to stop."""
        try:
            yield
        except BaseException:
            with suppress(duckdb.ConnectionException):
                self.cursor.interrupt()
            raise

    def schema(self, query: str) -> pa.Schema:
        """Binds the query without running it. A sum of integers is a BIGINT, as in Spark."""
        relation = self.cursor.sql(query)
        types = self.cursor.sql(f"FROM ({query}) WHERE false").to_arrow_table().schema.types
        described = zip(relation.columns, relation.types, types, strict=True)
        return pa.schema([(name, pa.int64() if str(own) == "HUGEINT" else kind) for name, own, kind in described])

    def store(self, name: str, query: str) -> None:
        """In a temporary table, which spills to disk and ends with the connection."""
        self._compute(lambda: self.cursor.execute(f"CREATE TEMP TABLE {name} AS {query}"))

    def plan(self, query: str) -> str:
        return str(self.cursor.execute(f"EXPLAIN {query}").fetchall()[0][1])

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        table = self._compute(lambda: self.cursor.sql(query).to_arrow_table())
        return list(zip(*(column.to_pylist() for column in table.columns), strict=True))

    def batches(self, query: str, schema: pa.Schema) -> Generator[pa.RecordBatch]:
        with self.engine._errors(), self._stopped_if_left():
            reader = iter(self._compute(lambda: self.cursor.sql(query).to_arrow_reader(_BATCH_ROWS)))
            batch = self._compute(lambda: next(reader, None))
            while batch is not None:
                columns = [column.cast(kind) for column, kind in zip(batch.columns, schema.types, strict=True)]
                yield pa.RecordBatch.from_arrays(columns, schema=schema)
                batch = self._compute(lambda: next(reader, None), shown=False)

    def reader(self, *queries: str) -> pa.RecordBatchReader:
        """The rows of each query in turn."""
        schema = self.schema(queries[0])
        return pa.RecordBatchReader.from_batches(schema, (b for query in queries for b in self.batches(query, schema)))
