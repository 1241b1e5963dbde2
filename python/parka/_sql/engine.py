"""DuckDB: one database for the process, and a connection for each pass over a query."""

import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import duckdb
import pyarrow as pa

from .. import _duckdb, _progress, _uuids
from .._duckdb_scan import Pushdown
from .._errors import BadInputError, OutOfMemoryError, ParkaError, StorageError, UnsupportedError
from .._result import Result
from .._rows import Rows
from .spark import callbacks
from .spark.functions.time_zones import duckdb_zone
from .spark.types import Kind, Type

_T = TypeVar("_T")
_BATCH_ROWS = 122_880
_CALLBACK_ERROR = re.compile(r"executing the UDF: (BadInput|Unsupported)Error: (.*?)(?:\n\nAt:|\Z)", re.DOTALL)
_ERROR_CLASSES: dict[str, type[ParkaError]] = {
    "Out of Memory": OutOfMemoryError,
    "IO": StorageError,
    "Not implemented": UnsupportedError,
    "Parser": UnsupportedError,
}


@dataclass
class Engine:
    """The settings and the sources of one statement."""

    memory_limit_bytes: int
    threads: int
    time_zone: str | None
    standard: bool = False
    sources: dict[str, object] = field(default_factory=dict)

    def add(self, source: object) -> str:
        name = f"$table{len(self.sources) + 1}"
        self.sources[name] = source
        return name

    def schemas(self) -> list[pa.Schema]:
        sources = (source.obj if isinstance(source, Pushdown) else source for source in self.sources.values())
        return [source.schema for source in sources if isinstance(source, Rows | pa.Table)]

    def has_durations(self) -> bool:
        """Whether a source has any. To DuckDB they are intervals, which then stand for durations in the result too."""
        return any(_uuids.holds(kind, pa.types.is_duration) for schema in self.schemas() for kind in schema.types)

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
            if "failed: KeyboardInterrupt" in message:
                raise KeyboardInterrupt from None
            if re.search(r"registered as '\$table\d+' failed", message):
                self._reread_sources()
            if isinstance(error, duckdb.InterruptException) or message.startswith("INTERRUPT"):
                raise KeyboardInterrupt from None
            if own := _CALLBACK_ERROR.search(message):
                raise (UnsupportedError if own[1] == "Unsupported" else BadInputError)(own[2]) from None
            unknown = re.match(r"Catalog Error: \w+ Function with name", message)
            error_class = UnsupportedError if unknown else _ERROR_CLASSES.get(kind[1] if kind else "", BadInputError)
            raise error_class(message[kind.end() :] if kind else message) from None
        except RuntimeError as error:
            if str(error) != "Query interrupted":
                raise
            raise (error.__cause__ or KeyboardInterrupt()) from None

    @contextmanager
    def connect(self) -> Iterator["Connection"]:
        with (
            self._errors(),
            _duckdb.connect(self.memory_limit_bytes, self.threads, callbacks.install, autoloads=True) as cursor,
        ):
            cursor.execute("SET enable_progress_bar = false")
            if self.time_zone is not None:
                cursor.execute("SET TimeZone = ?", [duckdb_zone(self.time_zone) or self.time_zone])
            for name, source in self.sources.items():
                cursor.register(name, source)
            yield Connection(self, cursor)

    def result(self, query: str, schema: pa.Schema) -> Result:
        def batches() -> Iterator[pa.RecordBatch]:
            with self.connect() as connection:
                yield from connection.batches(query, schema)

        return Result(schema, batches)


def _with_durations_as_micros(query: str, schema: pa.Schema) -> str:
    """DuckDB would export an interval in nanoseconds, which wrap around after 292 years."""
    if not any(map(pa.types.is_duration, schema.types)):
        return query
    refusal = "error('an interval of months has no fixed length, so it is no duration; cast it to STRING')"
    columns = (
        f"CASE WHEN year(#{n}) != 0 OR month(#{n}) != 0 THEN {refusal} ELSE epoch_us(#{n}) END"
        if pa.types.is_duration(kind)
        else f"#{n}"
        for n, kind in enumerate(schema.types, 1)
    )
    return f"SELECT {', '.join(columns)} FROM ({query})"


@dataclass
class Connection:
    engine: Engine
    cursor: duckdb.DuckDBPyConnection

    def _compute(self, work: Callable[[], _T], shown: bool = True) -> _T:
        if not shown:
            return _duckdb.compute(self.cursor, work, lambda: None)
        try:
            return _duckdb.compute(self.cursor, work, lambda: _progress.report("computing", 0, -1))
        finally:
            _progress.finish()

    def schema(self, query: str, in_spark: Sequence[Type] = ()) -> pa.Schema:
        """Binds the query without running it. `in_spark` has the columns' types, where the query was translated."""
        relation = self.cursor.sql(query)
        exported = self.cursor.sql(f"FROM ({query}) WHERE false").to_arrow_table().schema
        kinds = _uuids.schema_from_duckdb(relation.types, exported).types
        for position, own in enumerate(relation.types):
            # DuckDB has one type for all intervals.
            is_duration = in_spark[position].kind == Kind.DAY_TIME if in_spark else self.engine.has_durations()
            if str(own) == "INTERVAL" and is_duration:
                kinds[position] = pa.duration("us")
            elif str(own) == "HUGEINT":
                kinds[position] = pa.int64()
        return pa.schema(zip(relation.columns, map(self._with_arrow_zone, kinds), strict=True))

    def _with_arrow_zone(self, kind: pa.DataType) -> Any:
        """DuckDB calls a session's zone 'GMT+05:30', which Arrow knows only as '+05:30'."""
        zone = duckdb_zone(self.engine.time_zone or "") or ""
        if not zone.startswith("GMT") or ":" not in zone:
            return kind
        return _uuids.replaced(kind, pa.timestamp("us", zone).equals, pa.timestamp("us", zone[3:9]))

    def follow_sources(self) -> None:
        """Takes up the sources that the engine has been given in place of others."""
        for name, source in self.engine.sources.items():
            if not isinstance(source, Pushdown | pa.Table):
                self.cursor.register(name, source)

    def store(self, name: str, query: str) -> None:
        """In a temporary table, which spills to disk and ends with the connection."""
        self._compute(lambda: self.cursor.execute(f"CREATE TEMP TABLE {name} AS {query}"))

    def plan(self, query: str) -> str:
        return str(self.cursor.execute(f"EXPLAIN {query}").fetchall()[0][1])

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        table = self._compute(lambda: self.cursor.sql(query).to_arrow_table())
        return list(zip(*(column.to_pylist() for column in table.columns), strict=True))

    def batches(self, query: str, schema: pa.Schema) -> Generator[pa.RecordBatch]:
        query = _with_durations_as_micros(query, schema)
        with self.engine._errors(), _duckdb.stopped_if_left(self.cursor):
            reader = iter(self._compute(lambda: self.cursor.sql(query).to_arrow_reader(_BATCH_ROWS)))
            batch = self._compute(lambda: next(reader, None))
            while batch is not None:
                yield _uuids.cast_batch(batch, schema)
                batch = self._compute(lambda: next(reader, None), shown=False)

    def reader(self, *queries: str) -> pa.RecordBatchReader:
        """The rows of each query in turn."""
        schema = self.schema(queries[0])
        return pa.RecordBatchReader.from_batches(schema, (b for query in queries for b in self.batches(query, schema)))
