"""A statement's settings and sources, and its connections to DuckDB: one for each pass over a query."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from .. import _duckdb, _progress, _uuids
from .._duckdb import Database, Pushdown
from .._errors import BadInputError
from .._result import Result
from .._rows import Rows
from .spark import callbacks
from .spark.functions.time_zones import duckdb_zone
from .spark.types import Kind, Type


@dataclass
class Engine:
    """The settings and the sources of one statement.

    `standard` says that its expressions came from Python's `update` or `merge`, and so are standard SQL, not Spark's.
    """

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

    @contextmanager
    def connect(self) -> Iterator["Connection"]:
        with Connection(self) as connection:
            connection.together(connection.prepare)
            yield connection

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


class Connection(_duckdb.Connection):
    """Gives results in Spark's types, and shows the progress of a query until its first rows."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(Database(engine.memory_limit_bytes, engine.threads))
        self.engine = engine
        self._is_shown = False

    def prepare(self) -> None:
        self.execute("SET enable_progress_bar = false")
        if self.engine.time_zone is not None:
            self.execute("SET TimeZone = ?", [duckdb_zone(self.engine.time_zone) or self.engine.time_zone])
        for name, source in self.engine.sources.items():
            self.register(name, source)

    def before_query(self, query: str) -> None:
        callbacks.install_those_in(query, self.database)

    def on_tick(self, has_given_rows: bool) -> None:
        self._is_shown = not has_given_rows
        if self._is_shown:
            _progress.report("computing", 0, -1)

    def on_idle(self) -> None:
        if self._is_shown:
            _progress.finish()

    def schema(self, query: str, in_spark: Sequence[Type] = ()) -> pa.Schema:
        """Binds the query without running it. `in_spark` has the columns' types, where the query was translated."""
        exported, own_types = self.columns(query)
        kinds = exported.types
        has_durations = not in_spark and "INTERVAL" in own_types and self.engine.has_durations()
        for position, own in enumerate(own_types):
            # DuckDB has one type for all intervals.
            is_duration = in_spark[position].kind == Kind.DAY_TIME if in_spark else has_durations
            if own == "INTERVAL" and is_duration:
                kinds[position] = pa.duration("us")
            elif own == "HUGEINT":
                kinds[position] = pa.int64()
        return pa.schema(zip(exported.names, self._with_arrow_zone(kinds), strict=True))

    def _with_arrow_zone(self, kinds: list[Any]) -> list[Any]:
        """DuckDB calls a session's zone 'GMT+05:30', which Arrow knows only as '+05:30'."""
        zone = duckdb_zone(self.engine.time_zone or "") or ""
        if not zone.startswith("GMT") or ":" not in zone:
            return kinds
        for unit in "ns", "us":
            own, in_arrow = pa.timestamp(unit, zone), pa.timestamp(unit, zone[3:9])
            kinds = [_uuids.replaced(kind, own.equals, in_arrow) for kind in kinds]
        return kinds

    def follow_sources(self) -> None:
        """Takes up the sources that the engine has been given in place of others."""
        for name, source in self.engine.sources.items():
            if not isinstance(source, Pushdown | pa.Table):
                self.register(name, source)

    def store(self, name: str, query: str) -> None:
        """In a temporary table, which spills to disk and ends with the connection."""
        self.execute(f"CREATE TEMP TABLE {name} AS {query}")

    def plan(self, query: str) -> str:
        return str(self.execute(f"EXPLAIN {query}")[0][1])

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return list(zip(*(column.to_pylist() for column in self.table(query).columns), strict=True))

    def batches(self, query: str, schema: pa.Schema) -> Generator[pa.RecordBatch]:
        with closing(self.stream(_with_durations_as_micros(query, schema))) as batches:
            for batch in batches:
                try:
                    yield _uuids.cast_batch(batch, schema)
                except pa.ArrowException as error:  # Such as a sum that no BIGINT holds.
                    raise BadInputError(str(error)) from None

    def reader(self, *queries: str) -> pa.RecordBatchReader:
        """The rows of each query in turn."""
        schema = self.schema(queries[0])
        return pa.RecordBatchReader.from_batches(schema, (b for query in queries for b in self.batches(query, schema)))
